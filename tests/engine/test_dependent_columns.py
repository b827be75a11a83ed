"""Columns that depend on each other and stay in a large support, whose Hessian is then singular."""

from dataclasses import replace

import numpy as np
import pytest
from reference import Problem, simulate, slow

import jaxreg
from jaxreg.engine import plan


def with_every_dummy(family, seed):
    """The unpenalized dummies of all five levels, which sum to the intercept."""
    X, y = simulate(family, n=400, p=200, rho=0.95, seed=seed)
    X[:, 10:15] = np.eye(5)[np.random.default_rng(seed).integers(5, size=400)]
    return X, y, 1.0 * (np.arange(200) // 5 != 2)


@pytest.mark.parametrize(
    ("family", "platform", "ratio"),
    [
        ("gaussian", "cpu", 1e-4),
        ("gaussian", "gpu", 1e-1),
        slow("poisson", "cpu", 1e-4),
    ],
)
def test_unpenalized_dummies_of_every_level(family, platform, ratio, monkeypatch):
    monkeypatch.setattr(plan, "platform", lambda X: platform)
    X, y, factors = with_every_dummy(family, 4)
    model = dict(family=family, penalty=jaxreg.ElasticNet(0.7, factors=factors))
    path = jaxreg.fit_path(X, y, lambda_min_ratio=ratio, max_iter=8000, **model)
    assert abs(path.coef[0] * factors).max() < 1e-6 < abs(path.coef[1] * factors).max() and abs(path.coef).max() < 100
    Problem(X, y, **model).assert_certified(path, every=60)


def test_unpenalized_copies():
    rng = np.random.default_rng(0)
    X, y = simulate(n=400, p=200, rho=0.95)
    X = X.round()
    X[:, 7] = -X[:, 8]
    y, factors = y + X @ rng.normal(size=200), rng.choice([0, 1, 1, 1, 1, 1, 1, 3.0], 200)
    factors[7:9] = 0
    path = jaxreg.fit_path(X, y, penalty=jaxreg.L1(factors), lambda_min_ratio=1e-3, max_iter=2500)
    assert Problem(X, y, penalty=jaxreg.L1(factors)).violation(path).max() < 1e-3


def test_a_warm_start_too_far_along_the_null_direction_is_not_certified_as_it_is():
    X, y, factors = with_every_dummy("gaussian", 4)
    model = dict(penalty=jaxreg.ElasticNet(0.7, factors=factors))
    exact = jaxreg.fit(X, y, 0.5, **model)
    far = replace(exact, coef=exact.coef + 1e18 * (factors == 0), intercept=exact.intercept - 1e18)
    np.testing.assert_allclose(jaxreg.fit(X, y, 0.5, warm_start=far, **model).predict(X), exact.predict(X), atol=1e-2)
