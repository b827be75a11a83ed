"""jit, vmap, kinds of array, compilations, and the programs for accelerators."""

import re
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import Problem, penalties, simulate, slow

import jaxreg

X, y = simulate()


def test_jax_in_gives_jax_out():
    path = jaxreg.fit_path(jnp.asarray(X), y, n_lambdas=16)
    assert all(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(path))
    assert path.coef.dtype == jnp.float32 and path.converged.all()
    assert_allclose(Problem(X, y).of(path), Problem(X, y).optimum(path.lambdas), rtol=1e-3)
    assert isinstance(jaxreg.fit_path(X, y, n_lambdas=16).coef, np.ndarray) and not jax.config.jax_enable_x64


def test_numpy_beside_jax_is_centred_before_it_is_cast():
    fit = jaxreg.fit(X + 1e9, jnp.asarray(y), 0.1)
    assert_allclose(fit.coef, jaxreg.fit(X, y, 0.1).coef, atol=1e-2)


@pytest.mark.parametrize(
    ("family", "name", "p"),
    [("gaussian", "lasso", 12), slow("gaussian", "group elastic net", 12), slow("binomial", "lasso", 300)],
)
def test_jit_equals_eager(x64, family, name, p):
    X, y = simulate(family, p=p)

    def run(X, y, penalty, seed):
        return jaxreg.cross_validate(X, y, family=family, penalty=penalty, folds=3, seed=seed, n_lambdas=16, tol=1e-12)

    eager, traced = run(X, y, penalties(p)[name], 5), jax.jit(run)(X, y, penalties(p)[name], 5)
    assert traced.converged.all()
    for field in ("lambdas", "scores", "lambda_1se"):
        assert_allclose(getattr(traced, field), getattr(eager, field), rtol=1e-4)
    assert_allclose(traced.best.coef, eager.best.coef, atol=1e-5)


@pytest.mark.parametrize("side_by_side", [False, True])
def test_a_bad_member_of_a_batch_is_flagged_alone(x64, request, side_by_side):
    if side_by_side:
        request.getfixturevalue("accelerator")
    Y = np.stack([y, np.where(np.arange(60) == 3, np.nan, y), -2 * y])
    paths = jax.vmap(lambda y: jaxreg.fit_path(X, y, n_lambdas=16, tol=1e-12))(Y)
    assert_array_equal(paths.converged, np.tile([[True], [False], [True]], 16))
    assert np.isnan(paths.coef[1]).all() and "(3, 16, 12)" in str(paths)
    coef = jaxreg.fit_path(X, y, n_lambdas=16, tol=1e-12).coef
    assert_allclose(paths.coef[::2], [coef, -2 * coef], atol=1e-4)


def test_vmap_over_hyperparameters(x64):
    def coef(lam, ratio):
        return jaxreg.fit(X, y, lam, penalty=jaxreg.ElasticNet(ratio), tol=1e-12).coef

    lam, ratio = np.array([0.1, 0.5, -1, 0.1]), np.array([1, 0, 0.5, 2])
    found = jax.jit(jax.vmap(coef))(lam, ratio)
    assert_allclose(found[:2], [coef(0.1, 1), coef(0.5, 0)], atol=1e-5)
    assert np.isnan(found[2:]).all()


def test_the_same_array_again():
    own = X.copy()
    live = jax.jit(lambda v: own @ v)
    live(jnp.ones(12))
    inside = jax.jit(lambda: jaxreg.fit(own, y, 0.1).coef)()
    assert_array_equal(jaxreg.fit(own, y, 0.1).coef, jaxreg.fit(X, y, 0.1).coef)
    own *= 2
    assert_allclose(jaxreg.fit(own, y, 0.1).coef, jaxreg.fit(X, y, 0.1).coef / 2, rtol=1e-12)
    assert_allclose(inside, jaxreg.fit(X, y, 0.1).coef, rtol=1e-6)


def test_new_values_and_a_few_rows_less_compile_nothing(compilations):
    def run(seed):
        X, y = simulate(n=103 - seed % 6, p=20 + seed % 3, seed=seed)
        jaxreg.fit(X, y, 1 / (1 + seed), penalty=jaxreg.ElasticNet(1 / (1 + seed)), tol=1e-7 * (1 + seed))
        if seed % 20 == 0:
            jaxreg.cross_validate(X, y, seed=seed, folds=5)

    run(0)
    first, arrays = len(compilations), len(jax.live_arrays())
    for seed in range(1, 200):
        run(seed)
    assert 0 < first == len(compilations) <= 4
    assert len(jax.live_arrays()) <= arrays


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
@pytest.mark.parametrize(
    "call",
    [
        lambda X, y: jaxreg.fit(X, y, 0.1, family="poisson", solver="coordinate").predict(X),
        lambda X, y: jaxreg.fit_path(X[:, :12], y, penalty=penalties()["group elastic net"]),
        lambda X, y: jaxreg.cross_validate(X, y, family="binomial"),
        jax.grad(lambda X, y: jaxreg.cross_validate(X[:, :12], y).mean.sum(), (0, 1)),
    ],
    ids=["fit", "fit_path", "cross_validate", "gradient"],
)
def test_no_product_on_an_accelerator_has_reduced_precision(accelerator, platform, call):
    shapes = jax.ShapeDtypeStruct((100, 300), jnp.float32), jax.ShapeDtypeStruct((100,), jnp.float32)
    text = jax.export.export(jax.jit(lambda X, y: jax.tree.leaves(call(X, y))), platforms=[platform])(
        *shapes
    ).mlir_module()
    products = re.findall(r"stablehlo\.(?:dot|convolution).*", text)
    assert len(products) > 5 and "f64" not in text
    assert [line for line in products if "precision = [HIGHEST, HIGHEST]" not in line] == []


def test_importing_starts_no_backend():
    script = "import jaxreg, jax._src.xla_bridge as b; assert not b.backends_are_initialized()"
    subprocess.run([sys.executable, "-c", script], check=True)
