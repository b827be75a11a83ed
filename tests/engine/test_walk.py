"""The walk, and its hand-over to the ladder."""

import numpy as np
import pytest
from reference import Problem, simulate, uneven
from scipy import sparse

import jaxreg


@pytest.mark.parametrize("seed", range(12))
def test_awkward_designs(seed):
    """Copies, sums and constants among the columns, some unpenalized, until the support fills the rows."""
    X, y = simulate(n=30, p=60, seed=seed, rho=[0, 0.9, 0.9999][seed % 3])
    X[:, 10], X[:, 11], X[:, 12] = X[:, 0], X[:, 1] + X[:, 2], seed % 2
    model = dict(penalty=jaxreg.L1((np.arange(60) % 9 != 1) * 1.0), intercept=seed % 4 < 3, **uneven(30))
    path = jaxreg.fit_path(X, y, n_lambdas=16, lambda_min_ratio=1e-4, **model)
    Problem(X, y, **model).assert_certified(path)


def test_a_support_that_outgrows_it():
    X, y = simulate(n=600, p=300)
    path = jaxreg.fit_path(X, y, tol=1e-10)
    assert path.n_nonzero[-1] > 280 and Problem(X, y).violation(path).max() < 1e-3


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_it_predicts_the_held_out_rows(form):
    X, y = simulate(n=30, p=200)
    X, folds = X * (abs(X) > 1), np.arange(30) % 4
    cv = jaxreg.cross_validate(form(X), y, folds=folds, n_lambdas=16)
    for k in range(4):
        path = jaxreg.fit_path(form(X), y, weights=folds != k, lambdas=cv.lambdas)
        np.testing.assert_allclose(cv.scores[k], ((path.predict(X) - y)[:, folds == k] ** 2).mean(1), rtol=1e-6)
