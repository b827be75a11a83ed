import jax.numpy as jnp
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose
from reference import simulate, slow

import jaxreg

X, y = simulate()
X_new, y_new = X[::-1] + 0.5, y[::-1]


def own(fit):
    return jnp.mean((fit.predict(X_new) - y_new) ** 2)


def sure():
    found = jaxreg.select.information_criterion(X, y, "aic")
    return found.values * found.noise_variance / 60


CURVES = {
    "cv": lambda: jaxreg.cross_validate(X, y, folds=4).mean,
    "holdout": lambda: jaxreg.cross_validate(X, y, folds=[(np.arange(20, 60), np.arange(20))]).mean,
    "loo": lambda: jaxreg.select.leave_one_out(X, y).mean,
    "sure": sure,
    own: lambda: np.array([own(fit) for fit in jaxreg.fit_path(X, y)]),
}


@pytest.mark.parametrize("criterion", CURVES)
def test_each_criterion_comes_close_to_the_best_of_a_path(criterion):
    tuned = jaxreg.tune(X, y, criterion=criterion, folds=4, holdout=np.arange(20))
    assert tuned.score == tuned.history.score.min() and len(tuned.history.score) < 100
    assert_allclose(tuned.score, CURVES[criterion]().min(), rtol=0.02 if criterion in ("loo", "sure") else 0.002)
    assert isinstance(tuned.best.coef, np.ndarray) and tuned.best.coef.dtype == np.float64 and "steps" in str(tuned)


@pytest.mark.parametrize("optimizer", [optax.sgd(20.0), slow(optax.lbfgs())], ids=["sgd", "lbfgs"])
def test_other_optimizers_from_a_poor_start_in_any_unit(optimizer):
    tuned = jaxreg.tune(X, 1e6 * y, criterion="holdout", holdout=np.arange(20), lam=2e5, optimizer=optimizer)
    assert tuned.score < 1.01e12 * CURVES["holdout"]().min() < tuned.history.score[0]


@pytest.mark.slow
def test_factors_find_the_groups_that_matter():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2200, 60))
    y = X[:, :6].sum(1) + 2 * rng.normal(size=2200)
    penalty = jaxreg.GroupLasso(np.arange(60) // 3, factors={19: 0})
    tuned = jaxreg.tune(X[:200], y[:200], over=("lam", "factors"), penalty=penalty, folds=4)
    plain = jaxreg.cross_validate(X[:200], y[:200], penalty=penalty, folds=4)
    assert tuned.penalty.factors[:2].max() < np.median(tuned.penalty.factors) and tuned.penalty.factors[19] == 0
    assert np.var(tuned.predict(X[200:]) - y[200:]) < np.var(plain.predict(X[200:]) - y[200:])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (dict(over="alpha"), "'lam', 'l1_ratio', 'factors'"),
        (dict(over="l1_ratio", penalty=jaxreg.L1()), "needs an ElasticNet"),
        (dict(criterion="sure", y=y > 0, family="binomial"), "gaussian"),
        (dict(criterion="holdout", holdout=2), "between 0 and 1"),
        (dict(lam=0), "above 0"),
    ],
)
def test_errors(options, message):
    with pytest.raises(ValueError, match=message):
        jaxreg.tune(**dict(X=X, y=y) | options)
