"""Every solver, family and penalty against a convex solver."""

import itertools

import numpy as np
import pytest
from reference import FAMILIES, Problem, marked, penalties, simulate, uneven

import jaxreg

CASES = list(itertools.product(["auto", "proximal_gradient", "coordinate"], FAMILIES, penalties()))
QUICK = [case for case in CASES if case[0] == "auto"]
QUICK += [("proximal_gradient", "gaussian", "lasso"), ("coordinate", "gaussian", "group lasso")]
QUICK += [("proximal_gradient", "binomial", "group elastic net"), ("coordinate", "poisson", "elastic net")]


@pytest.mark.parametrize("case", marked(CASES, QUICK))
def test_the_gap_is_a_bound_whether_or_not_the_solver_is_cut_short(case):
    solver, family, name = case
    X, y = simulate(family)
    model = dict(family=family, penalty=penalties()[name], **uneven())
    path = jaxreg.fit_path(X, y, n_lambdas=16, solver=solver, **model)
    assert path.converged.all() and path.gap.max() <= 1e-6
    Problem(X, y, **model).assert_certified(path)
    for max_iter in (1, 3):
        with pytest.warns(jaxreg.ConvergenceWarning, match="max_iter"):
            cut = jaxreg.fit_path(X, y, lambdas=path.lambdas[::5], tol=1e-13, max_iter=max_iter, solver=solver, **model)
        np.testing.assert_array_equal(cut.converged, cut.gap <= 1e-13)
        assert cut.n_iter.max() <= max_iter + 10
        Problem(X, y, **model).assert_certified(cut, every=1)


@pytest.mark.parametrize("seed", range(18))
def test_random_problems_meet_the_optimality_conditions(seed):
    rng = np.random.default_rng(seed)
    family = FAMILIES[seed % 3]
    X, y = simulate(family, n=rng.integers(56, 64), p=12, seed=seed, rho=rng.choice([0, 0.9, 0.999]))
    penalty = list(penalties().values())[seed % 5]
    model = dict(family=family, penalty=penalty, **uneven(len(y), seed))
    model |= dict(intercept=rng.random() < 0.5, standardize=rng.random() < 0.5)
    path = jaxreg.fit_path(X, y, n_lambdas=16, lambda_min_ratio=1e-3, tol=1e-13, **model)
    assert Problem(X, y, **model).violation(path).max() < 1e-3
    assert path.n_nonzero[0] == (12 if isinstance(penalty, jaxreg.L2) else 0)
    assert model["intercept"] or not path.intercept.any()
