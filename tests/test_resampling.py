import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import simulate

import jaxreg


def test_the_bootstrap_of_least_squares_has_the_sandwich_variance():
    X, y = simulate(n=400, p=4)
    fits = jaxreg.select.bootstrap(X, y, 1e-6)
    Z = X - X.mean(0)
    solver = np.linalg.pinv(Z)
    residual = y - y.mean() - Z @ solver @ y
    assert_allclose(fits.coef.std(0), np.linalg.norm(solver * residual, axis=1), rtol=0.1)


def test_stability_selection():
    X, y = simulate(n=200, p=100, rho=0)
    found = jaxreg.select.stability_selection(X, y)
    assert_array_equal(np.flatnonzero(found.selected), [0, 1, 2, 3])
    assert 0.5 < found.false_bound <= 1


def test_each_resample_is_a_weighted_fit_and_one_without_a_class_is_flagged():
    X, _ = simulate(n=30, p=4)
    frame, y = pd.DataFrame(X).assign(kind=list("abc") * 10), np.where(np.arange(30) < 2, "yes", "no")
    with pytest.warns(jaxreg.ConvergenceWarning, match="of 20 resamples"):
        fits = jaxreg.select.bootstrap(frame, y, 0.02, family="binomial", n_resamples=20, tol=1e-12)
    counts = np.random.default_rng(0).multinomial(30, np.full(30, 1 / 30), 20)
    assert_array_equal(fits.converged, counts[:, :2].any(1))
    assert np.isnan(fits.coef[~fits.converged]).all()
    for k in np.flatnonzero(fits.converged)[:4]:
        own = jax.tree.map(lambda a, k=k: a[k], fits)
        alone = jaxreg.fit(frame, y, 0.02, family="binomial", weights=counts[k], tol=1e-12)
        assert_allclose(own.predict(frame), alone.predict(frame), atol=1e-5)
        assert_allclose(own.schema.coding.means, alone.schema.coding.means)


def test_new_data_of_the_same_shape_compile_nothing(compilations):
    for seed in range(2):
        compilations.clear()
        jaxreg.select.bootstrap(*simulate(n=400, p=4, seed=seed), 0.1)
        jaxreg.select.stability_selection(*simulate(n=200, p=100, rho=0, seed=seed))
    assert not compilations
