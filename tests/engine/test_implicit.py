"""Derivatives at the default tol, against central differences of tight eager fits."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import MODELS, marked, model, penalties, simulate, slow, uneven

import jaxreg

X, y = simulate()


def arguments(family, name, p=12):
    X, y = simulate(family, p=p)
    penalty = penalties(p)[name]
    y = {"gaussian": y, "binomial": 0.05 + 0.9 * y, "poisson": y + 0.1}[family]  # Free to move both ways.
    return dict(X=X, y=y, penalty=penalty, **uneven())


def assert_matches_differences(function, point, close=1e-5, dtype=np.float64, noisy=False):
    """`function(point, tol)` gives some arrays. One gradient is checked along a random direction in each argument.

    With a ridge part, proximal gradient meets any gap once the coefficients have 7 digits. That is `noisy`.
    """
    size, noise = (1e-3, 2e-7) if noisy else (1e-5, 1e-12)
    rng = np.random.default_rng(0)
    leaves, tree = jax.tree.flatten(jax.tree.map(lambda a: np.asarray(a, float), point))
    mix = [rng.normal(size=np.shape(part)) for part in function(point, 1e-14)]

    def number(leaves, tol):
        return sum((m * part).sum() for m, part in zip(mix, function(tree.unflatten(leaves), tol), strict=True))

    with jax.enable_x64(dtype == np.float64):
        gradient = jax.grad(number)([jnp.asarray(a, dtype) for a in leaves], None)
    for i, leaf in enumerate(leaves):
        step = size * leaf * rng.uniform(-1, 1, leaf.shape) * (leaf.ndim > 0 or leaf != 1)
        up, down = (number([*leaves[:i], leaf + sign * step, *leaves[i + 1 :]], 1e-15) for sign in (1, -1))
        terms = np.asarray(gradient[i], float) * step
        assert abs(terms.sum() - (up - down) / 2) <= close * np.linalg.norm(terms) + noise, (
            i,
            terms.sum(),
            (up - down) / 2,
        )


@pytest.mark.parametrize(
    ("family", "name", "solver", "p"),
    [
        ("gaussian", "lasso", "auto", 12),
        slow("gaussian", "elastic net", "coordinate", 12),
        slow("gaussian", "group elastic net", "proximal_gradient", 12),
        ("binomial", "group lasso", "auto", 12),
        slow("poisson", "ridge", "proximal_gradient", 12),
        ("poisson", "elastic net", "auto", 300),
    ],
)
def test_fit(family, name, solver, p):
    def function(point, tol):
        fit = jaxreg.fit(**point, family=family, solver="auto" if tol else solver, tol=tol)
        return fit.coef, fit.intercept

    point = arguments(family, name, p) | dict(lam=0.03 if p == 12 else 0.4)
    assert_matches_differences(function, point, noisy=name == "group elastic net")
    if solver == "auto" and p == 12:
        assert_matches_differences(function, point, 1e-2, np.float32)


@pytest.mark.parametrize(
    "name", marked([name for name in MODELS if name not in ("quantile", "hinge")], ["multinomial", "bounds"])
)
def test_the_other_models(name):
    X, y, options = model(name)
    point = {key: value for key, value in options.items() if not isinstance(value, str)} | dict(X=X, lam=0.04)
    point |= {side: point[side].clip(-50, 50) for side in ("lower", "upper") if side in point}
    if "penalty" not in point:
        point["penalty"] = jaxreg.L1(np.r_[0, np.full(11, 1.1)])

    def function(point, tol):
        fit = jaxreg.fit(y=y, **options | point, tol=tol and 1e-13)
        return fit.coef, fit.intercept

    assert_matches_differences(function, point, 1e-4, noisy=name in ("responses", "breslow"))


@pytest.mark.parametrize(("family", "name"), [("gaussian", "elastic net"), slow("poisson", "ridge")])
def test_cross_validate_on_the_automatic_grid(family, name):
    def function(point, tol):
        cv = jaxreg.cross_validate(**point, family=family, folds=4, n_lambdas=7, tol=tol)
        return cv.mean[1:], cv.se[1:], cv.lambdas, cv.path.deviance_ratio[1:], cv.best.coef

    point = arguments(family, name)
    point["penalty"] = replace(point["penalty"], factors=point["penalty"].factors * (np.arange(12) != 1))
    assert_matches_differences(function, point)


def test_transforms_compose_and_the_derivative_is_zero_off_the_support(x64):
    def coef(lam):
        return jaxreg.fit(X, y, lam).coef

    lambdas = np.array([0.05, 0.5, 100])
    expected = np.array([(coef(lam + 1e-6) - coef(lam - 1e-6)) / 2e-6 for lam in lambdas])
    for derivative in (jax.jit(jax.vmap(jax.jacrev(coef))), lambda a: jax.jacfwd(jax.jit(jax.vmap(coef)))(a).sum(-1)):
        found = np.asarray(derivative(lambdas))
        assert_allclose(found, expected, atol=1e-6)
        assert not found[expected == 0].any() and not found[2].any()


def test_the_second_derivative(x64):
    def size(lam):
        return jaxreg.fit(X, y, lam, penalty=jaxreg.L2(), tol=1e-15).coef.sum()

    assert_allclose(jax.hessian(size)(0.3), (size(0.301) - 2 * size(0.3) + size(0.299)) / 1e-6, rtol=1e-4)


def test_copies_of_a_column_and_a_weight_of_zero(x64):
    twice, weights = np.c_[X, X[:, 0]], np.r_[0, np.ones(59)]

    def prediction(lam, weights):
        return jaxreg.fit(twice, y, lam, weights=weights, warm_start=np.ones(13)).predict(twice[:1])[0]

    by_lam, by_weights = jax.grad(prediction, (0, 1))(0.1, weights)
    assert np.isfinite(by_weights).all()
    assert_allclose(by_lam, (prediction(0.1001, weights) - prediction(0.1, weights)) / 1e-4, rtol=1e-3)
    assert_allclose(
        by_weights[0], (prediction(0.1, np.r_[1e-4, weights[1:]]) - prediction(0.1, weights)) / 1e-4, rtol=1e-3
    )
