"""What must not matter, over seeded random problems. All have one shape, so that they share programs."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import FAMILIES, marked, simulate
from scipy import sparse

import jaxreg

SEEDS = range(12)


def draw(family, seed):
    """The arguments that go by row, and those that go by column."""
    rng = np.random.default_rng(seed)
    X, y = simulate(family, seed=seed, rho=rng.uniform(0, 0.95))
    rows = dict(X=X * (rng.random(X.shape) < rng.uniform(0.4, 1.2, 12)), y=y, folds=rng.permutation(60) % 10)
    rows |= dict(weights=rng.uniform(0.2, 3, 60), offset=0.3 * rng.normal(size=60))
    return rows, dict(factors=rng.uniform(0.3, 3, 12), l1_ratio=rng.uniform(0.1, 1))


def run(family, rows, columns, **options):
    options |= dict(family=family, penalty=jaxreg.ElasticNet(**columns), lambda_min_ratio=1e-2, tol=1e-13)
    return jaxreg.cross_validate(**rows, **options)


def row_order(family, rows, columns, rng):
    order = rng.permutation(60)
    cv = run(family, {name: a[order] for name, a in rows.items()}, columns)
    return cv, cv.path.coef


def column_order(family, rows, columns, rng):
    order = rng.permutation(12)
    cv = run(family, rows | dict(X=rows["X"][:, order]), columns | dict(factors=columns["factors"][order]))
    return cv, cv.path.coef[:, order.argsort()]


def units(family, rows, columns, rng):
    unit = 10 ** rng.uniform(-9, 9, 12) * rng.choice([-1, 1], 12)
    cv = run(family, rows | dict(X=(rows["X"] + 100 * rng.normal(size=12)) * unit), columns)
    return cv, cv.path.coef * unit


def repeats(family, rows, columns, rng):
    count = 1 + (rng.permutation(60) < 3) * 1
    rows = {name: a.repeat(count, 0) for name, a in (rows | dict(weights=100 * rows["weights"] / count)).items()}
    cv = run(family, rows, columns)
    return cv, cv.path.coef


def sparsity(family, rows, columns, rng):
    cv = run(family, rows | dict(X=sparse.coo_array(rows["X"])), columns)
    return cv, cv.path.coef


def proximal_gradient(family, rows, columns, rng):
    cv = run(family, rows, columns, solver="proximal_gradient")
    return cv, cv.path.coef


def coordinate(family, rows, columns, rng):
    cv = run(family, rows, columns, solver="coordinate")
    return cv, cv.path.coef


compiled = jax.jit(
    lambda family, rows, columns: run(family, rows | dict(folds=np.arange(60) % 10), columns), static_argnums=0
)


def jit(family, rows, columns, rng):
    order = rows["folds"].argsort().reshape(10, 6).T.ravel()
    with jax.enable_x64(True):
        cv = compiled(family, {name: a[order] for name, a in rows.items() if name != "folds"}, columns)
    return cv, cv.path.coef


CHANGES = {
    f.__name__: f for f in (row_order, column_order, units, repeats, sparsity, proximal_gradient, coordinate, jit)
}
CASES = [(family, name) for family in FAMILIES for name in CHANGES]
QUICK = [("gaussian", name) for name in CHANGES if name != "coordinate"]


@pytest.mark.parametrize("case", marked(CASES, QUICK))
def test_it_changes_nothing(case):
    family, name = case
    for seed in SEEDS:
        rows, columns = draw(family, seed)
        plain = run(family, rows, columns)
        cv, coef = CHANGES[name](family, rows, columns, np.random.default_rng(seed))
        assert_allclose(coef, plain.path.coef, atol=1e-5 * abs(plain.path.coef).max())
        assert_allclose(cv.scores, plain.scores, rtol=1e-4)
        assert_allclose([cv.lambda_min, cv.lambda_1se], [plain.lambda_min, plain.lambda_1se], rtol=1e-9)
