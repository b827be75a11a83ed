"""Problems that are too wide for one working set, and the plans of an accelerator."""

from dataclasses import replace

import numpy as np
import pytest
from reference import Problem, penalties, simulate, slow, uneven

import jaxreg
from jaxreg.engine import driver, plan


@pytest.mark.parametrize(
    ("family", "name", "solver"),
    [
        ("gaussian", "lasso", "auto"),
        slow("gaussian", "elastic net", "auto"),
        ("gaussian", "ridge", "auto"),
        slow("binomial", "group lasso", "auto"),
        ("poisson", "lasso", "proximal_gradient"),
        slow("binomial", "lasso", "coordinate"),
    ],
)
def test_wide(family, name, solver):
    X, y = simulate(family, n=60, p=300)
    model = dict(family=family, penalty=penalties(300)[name], **uneven())
    path = jaxreg.fit_path(X, y, n_lambdas=40, solver=solver, **model)
    assert path.converged.all()
    Problem(X, y, **model).assert_certified(path, every=13)
    with pytest.warns(jaxreg.ConvergenceWarning):
        cut = jaxreg.fit_path(X, y, n_lambdas=40, solver=solver, max_iter=1, tol=1e-12, **model)
    Problem(X, y, **model).assert_certified(cut, every=20)


def test_a_few_lambdas_far_below_the_largest():
    X, y = simulate(n=100, p=6000, rho=0)
    path = jaxreg.fit_path(X, y, lambdas=[0.1, 0.06], max_iter=10_000)
    assert path.converged.all()
    assert Problem(X, y).violation(path).max() < 1e-3


@pytest.mark.parametrize(
    ("family", "name", "p"),
    [("gaussian", "group lasso", 12), ("poisson", "elastic net", 12), ("binomial", "lasso", 300)],
)
def test_the_method_of_an_accelerator(accelerator, family, name, p):
    X, y = simulate(family, p=p)
    model = dict(family=family, penalty=penalties(p)[name])
    cv = jaxreg.cross_validate(X, y, folds=3, n_lambdas=20, keep=True, **model)
    assert cv.converged.all()
    Problem(X, y, **model).assert_certified(cv.path, every=9)
    fold = Problem(X[cv.folds != 2], y[cv.folds != 2], **model)
    found = fold.objective(cv.fold_coef[2, -1], cv.fold_intercept[2, -1], cv.lambdas[-1])
    np.testing.assert_allclose(found, fold.optimum(cv.lambdas[-1:]), rtol=1e-6)


@pytest.mark.parametrize("platform", ["cpu", slow("gpu")])
def test_folds_that_each_form_the_whole_hessian_and_resume(platform, monkeypatch):
    monkeypatch.setattr(plan, "platform", lambda X: platform)
    monkeypatch.setattr(driver, "WORK", 0)
    (X, y), penalty = simulate(n=400, p=330), jaxreg.ElasticNet(0.5)
    X[2, 0], folds = 1e9, np.arange(400) % 3  # The last fold holds it out, so a subtraction would cancel there.
    cv = jaxreg.cross_validate(
        X, y, penalty=penalty, folds=folds, n_lambdas=48, lambda_min_ratio=1e-2, keep=True, tol=1e-10
    )
    alone = jaxreg.fit_path(X[folds != 2], y[folds != 2], penalty=penalty, lambdas=cv.lambdas, tol=1e-10)
    np.testing.assert_allclose(cv.fold_coef[2], alone.coef, atol=1e-3 * abs(alone.coef).max())
    assert Problem(X, y, penalty=penalty).violation(cv.path).max() < 1e-2 and cv.converged.all()
    for k in range(3):
        own = replace(cv.path, coef=cv.fold_coef[k], intercept=cv.fold_intercept[k])
        assert Problem(X[folds != k], y[folds != k], penalty=penalty).violation(own).max() < 1e-2


@pytest.mark.slow
def test_folds_side_by_side_that_outgrow_a_rung_at_different_times(accelerator, monkeypatch):
    monkeypatch.setattr(plan, "_capacities", lambda shape: [64, shape.p])
    X, y = simulate(p=300)
    folds = [(np.arange(size), np.arange(50, 60)) for size in range(50, 14, -2)]
    cv = jaxreg.cross_validate(X, y, folds=folds, n_lambdas=48)
    assert cv.converged.all()
    Problem(X, y).assert_certified(cv.path, every=23)


@pytest.mark.parametrize("responses", [pytest.param(1, marks=pytest.mark.slow), 2])
def test_folds_whose_working_sets_are_read_from_x_in_place(responses, monkeypatch):
    monkeypatch.setattr(plan, "_capacities", lambda shape: [1280, shape.p])
    monkeypatch.setattr(plan, "cores", lambda: 2)
    X, y = simulate(n=40, p=1700)
    y, penalty = y if responses == 1 else np.c_[y, X[:, 9]], jaxreg.GroupLasso(np.arange(1700) // 2)
    cv = jaxreg.cross_validate(X, y, folds=2, penalty=penalty, n_lambdas=16)
    assert cv.converged.all()
    Problem(X, y, penalty=penalty).assert_certified(cv.path)
