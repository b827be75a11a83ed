"""Raw data at the defaults."""

import json
from pathlib import Path

import numpy as np
import pytest
from reference import REAL_MODELS, Problem, marked, real_data, real_problem, slow
from sklearn.linear_model import MultiTaskLasso, lars_path

import jaxreg


@pytest.mark.parametrize(
    ("name", "family", "grouped"),
    [
        ("gasoline", "gaussian", False),
        ("eyedata", "gaussian", False),
        slow("bardet", "gaussian", True),
        slow("colon_grouped", "binomial", True),
        ("birthwt", "gaussian", True),
    ],
)
def test_against_a_convex_solver(name, family, grouped):
    data = real_data(name)
    model = dict(family=family, penalty=jaxreg.GroupLasso(data["groups"]) if grouped else jaxreg.L1())
    cv = jaxreg.cross_validate(data["X"], data["y"], **model)
    assert cv.converged.all() and cv.path.converged.all()
    Problem(data["X"], data["y"], **model).assert_certified(cv.path, every=20)


@pytest.mark.parametrize(("name", "grouped"), [("bikeshare", False), slow("car_claims", True)])
def test_counts_against_the_optimality_conditions(name, grouped):
    data = real_data(name)
    model = dict(family="poisson", penalty=jaxreg.GroupLasso(data["groups"]) if grouped else jaxreg.L1())
    model |= {key: data[key] for key in ["offset"] if key in data}
    problem = Problem(data["X"], data["y"], **model)
    path, tight = (jaxreg.fit_path(data["X"], data["y"], tol=tol, **model) for tol in (None, 1e-14))
    assert path.converged.all()
    assert problem.violation(tight).max() < 1e-2
    np.testing.assert_allclose(problem.of(path), problem.of(tight), rtol=1e-6)


def test_the_support_on_corn_is_that_of_lars():
    data = real_data("corn")
    X, y = data["X"], data["y"][:, 0]
    path = jaxreg.fit_path(X, y, lambda_min_ratio=1e-3)
    knots, _, coef = lars_path((X - X.mean(0)) / X.std(0), y - y.mean(), method="lasso", alpha_min=path.lambdas[-1])
    exact = np.array([np.interp(-path.lambdas, -knots, column) for column in coef]).T
    np.testing.assert_array_equal(path.selected, abs(exact) > 1e-12)


def test_the_grid_goes_on_for_corn():
    data = real_data("corn")
    X, y, folds = data["X"], data["y"][:, 0], np.arange(80) % 10
    short = jaxreg.cross_validate(X, y, folds=folds, lambda_min_ratio=1e-2)
    cv = jaxreg.cross_validate(X, y, folds=folds)
    assert short.at_edge and "still improving" in str(short)
    assert len(cv.lambdas) > 100 and cv.mean.min() < short.mean.min() / 2
    np.testing.assert_allclose(cv.mean[:100], short.mean, rtol=1e-4)
    Problem(X, y).assert_certified(cv.path, every=50)


@pytest.mark.parametrize("name", marked(REAL_MODELS, quick=("srbct", "veteran")))
def test_objectives_against_glmnet(name):
    problem, model = real_problem(name)
    stored = json.loads((Path(__file__).parent / "fixtures/objectives.json").read_text())[name]
    ratio = stored["lambdas"][-1] / stored["lambdas"][0]
    path = jaxreg.fit_path(problem.X, problem.y, n_lambdas=16, lambda_min_ratio=ratio, **model)
    np.testing.assert_allclose(path.lambdas, stored["lambdas"], rtol=1e-6)
    np.testing.assert_allclose(problem.of(path), stored["objectives"], rtol=1e-6)


@pytest.mark.slow
def test_the_multi_task_lasso_on_corn_against_scikit_learn():
    data = real_data("corn")
    problem = Problem(data["X"], data["y"], penalty=jaxreg.GroupLasso())
    path = jaxreg.fit_path(problem.X, problem.y, penalty=problem.penalty)
    assert path.converged.all() and problem.violation(path).max() < 1e-2
    for fit in path[[10, 30, 50]]:
        peer = MultiTaskLasso(fit.lam, tol=1e-9, max_iter=10**6).fit(problem.X / problem.s, problem.y)
        np.testing.assert_allclose(
            problem.of(fit), problem.objective((peer.coef_ / problem.s).T, peer.intercept_, fit.lam), rtol=1e-6
        )
