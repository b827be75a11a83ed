"""The walk, and its hand-over to the ladder."""

from dataclasses import replace

import numpy as np
import pytest
from reference import Problem, simulate, slow, uneven
from scipy import sparse

import jaxreg
from jaxreg.engine import driver, plan


@pytest.mark.parametrize("seed", range(12))
def test_awkward_designs(seed):
    """Copies, sums and constants among the columns, some unpenalized, until the support fills the rows."""
    X, y = simulate(n=30, p=60, seed=seed, rho=[0, 0.9, 0.9999][seed % 3])
    X[:, 10], X[:, 11], X[:, 12] = X[:, 0], X[:, 1] + X[:, 2], seed % 2
    model = dict(penalty=jaxreg.L1((np.arange(60) % 9 != 1) * 1.0), intercept=seed % 4 < 3, **uneven(30))
    path = jaxreg.fit_path(X, y, n_lambdas=16, lambda_min_ratio=1e-4, **model)
    Problem(X, y, **model).assert_certified(path)


@pytest.mark.parametrize(("n", "p", "slots"), [slow(600, 300, 128), (50, 400, 16), (90, 400, 72)])
def test_a_support_that_outgrows_it(n, p, slots, monkeypatch):
    monkeypatch.setattr(plan, "walk", lambda shape: plan.Walk(slots, 1, n > p, n > p, slots))
    X, y = simulate(n=n, p=p)
    path = jaxreg.fit_path(X, y, tol=1e-10)
    assert path.n_nonzero[-1] > slots and Problem(X, y).violation(path).max() < 1e-3


@pytest.mark.parametrize(("rho", "stays"), [slow(0, False), (0.95, True)])
def test_a_wide_walk_goes_on_only_among_collinear_columns(rho, stays, monkeypatch):
    stages, stage = [], driver._stage
    monkeypatch.setattr(driver, "_stage", lambda *arguments: stages.append(0) or stage(*arguments))
    X, y = simulate(n=150, p=2000, rho=rho)
    path = jaxreg.fit_path(X, y, lambda_min_ratio=3e-2 if rho == 0 else 3e-3)
    assert path.n_nonzero[-1] > 40 and bool(stages) != stays
    assert Problem(X, y).violation(path).max() < 1e-2


def test_folds_of_collinear_columns_with_a_large_support(monkeypatch):
    """Each fold forms its own Gram matrix, and each returns to Python."""
    monkeypatch.setattr(driver, "WORK", 1)
    X, y = simulate(n=360, p=300, rho=0.995)
    folds = np.arange(360) % 3
    cv = jaxreg.cross_validate(X, y, folds=folds, keep=True, lambda_min_ratio=2e-5)
    assert cv.path.n_nonzero[-1] > 256 and cv.path.n_iter.max() < 100
    Problem(X, y).assert_certified(cv.path)
    for k in range(3):
        own = replace(cv.path, coef=cv.fold_coef[k], intercept=cv.fold_intercept[k])
        assert Problem(X, y, weights=1.0 * (folds != k)).violation(own).max() < 1e-3
        np.testing.assert_allclose(cv.scores[k], ((own.predict(X) - y)[:, folds == k] ** 2).mean(1), rtol=1e-6)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_it_predicts_the_held_out_rows(form):
    X, y = simulate(n=30, p=200)
    X, folds = X * (abs(X) > 1), np.arange(30) % 4
    cv = jaxreg.cross_validate(form(X), y, folds=folds, n_lambdas=16)
    for k in range(4):
        path = jaxreg.fit_path(form(X), y, weights=folds != k, lambdas=cv.lambdas)
        np.testing.assert_allclose(cv.scores[k], ((path.predict(X) - y)[:, folds == k] ** 2).mean(1), rtol=1e-6)
