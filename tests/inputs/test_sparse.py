"""A sparse X gives what its dense copy does."""

import tracemalloc
from functools import partial

import jax
import numpy as np
import pytest
from reference import MODELS, marked, model, real_data, uneven
from scipy import sparse

import jaxreg
from jaxreg import select


def thinned(X, seed=0):
    """Mostly zeros, but for a full column with a huge mean, and an empty one."""
    thin = X * (np.random.default_rng(seed).random(X.shape) < 0.4)
    thin[:, 0], thin[:, -2] = X[:, 0] + 1e9, 0
    return thin


def counts(n, p, density, seed=0):
    rng = np.random.default_rng(seed)
    X = sparse.random_array((n, p), density=density, rng=rng, data_sampler=lambda size: rng.poisson(1, size) + 1.0)
    return X.tocsr(), X @ (rng.normal(size=p) * (np.arange(p) < 30)) + 0.3 * rng.normal(size=n)


def assert_same(one, other, close=1e-5):
    np.testing.assert_allclose(one.lambdas, other.lambdas, rtol=1e-6)
    np.testing.assert_allclose(one.path.coef, other.path.coef, atol=close * abs(other.path.coef).max())
    np.testing.assert_allclose(one.scores, other.scores, rtol=10 * close)


@pytest.mark.parametrize("form", ["csr_matrix", "csc_array", "coo_array", "lil_array", "dok_array", "bsr_array"])
def test_formats(form):
    X, y, options = model("bounds")
    X, options = thinned(X), dict(weights=options["weights"])
    cv, dense = (jaxreg.cross_validate(own, y, **options) for own in (getattr(sparse, form)(X), X))
    assert_same(cv, dense)
    np.testing.assert_allclose(cv.path.predict(getattr(sparse, form)(X)), dense.path.predict(X), atol=1e-4)


def test_duplicates_are_summed_and_the_callers_matrix_is_unchanged():
    X, y, _ = model("bounds")
    halves = np.random.default_rng(0).integers(0, 120, X.shape, np.int8)
    rows = np.tile(np.arange(60)[::-1].repeat(2), 12)
    twice = sparse.csc_array((halves[::-1].repeat(2, 0).T.ravel(), rows, np.arange(13) * 120))
    before = twice.copy()
    for own in twice, twice.tocoo():
        assert_same(jaxreg.cross_validate(own, y), jaxreg.cross_validate(2.0 * halves, y))
    assert (twice.indices == before.indices).all() and (twice.data == before.data).all()


@pytest.mark.parametrize("name", marked(MODELS, []))
def test_every_model(name):
    X, y, options = model(name)
    X, options = thinned(X), options | dict(folds=3, lambda_min_ratio=0.05, n_lambdas=16, tol=1e-9)
    assert_same(jaxreg.cross_validate(sparse.csr_array(X), y, **options), jaxreg.cross_validate(X, y, **options), 1e-3)


@pytest.mark.parametrize("solver", marked(["auto", "coordinate"], ["auto"]))
def test_a_wide_path_is_optimal_and_never_dense(solver):
    X, y = counts(2000, 20_000 if solver == "auto" else 5000, 0.003)
    weights = uneven(2000)["weights"] / uneven(2000)["weights"].sum()
    path = jaxreg.fit_path(X, y > 0, family="binomial", weights=weights, lambda_min_ratio=0.3, n_lambdas=16, tol=1e-9)
    tracemalloc.start()
    jaxreg.fit_path(X, y > 0, family="binomial", lambda_min_ratio=0.5, n_lambdas=16, solver=solver)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    spread = np.sqrt(weights @ X**2 - (weights @ X) ** 2)
    pull = ((y > 0) - path.predict(X)) * weights @ X / np.where(spread > 0, spread, 1) / path.lambdas[:, None]
    assert abs(pull).max() < 1 + 1e-4 and path.n_nonzero[-1] > 30 and peak < 2 * np.prod(X.shape)
    np.testing.assert_allclose(pull[path.selected], np.sign(path.coef[path.selected]), atol=1e-4)


@pytest.mark.parametrize("family", marked(["gaussian", "binomial"], ["gaussian"]))
def test_a_well_filled_matrix_whose_working_set_is_unpacked(family):
    X, y = counts(100, 3000, 0.2)
    y, options = y if family == "gaussian" else y > np.median(y), dict(folds=3, n_lambdas=16, family=family, tol=1e-11)
    assert_same(jaxreg.cross_validate(X, y, **options), jaxreg.cross_validate(X.toarray(), y, **options), 1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("n, p, close", [(60, 400, 1e-6), (400, 300, 1e-6), (1500, 4000, 0.2)])
def test_the_ridge_grid(n, p, close):
    X, y = counts(n, p, 0.1)
    ours, dense = (jaxreg.fit_path(own, y, penalty=jaxreg.L2(), n_lambdas=5) for own in (X, X.toarray()))
    np.testing.assert_allclose(ours.lambdas, dense.lambdas, rtol=close)


@pytest.mark.parametrize("p", marked([12, 600], [12]))
def test_transforms(x64, p):
    X, y = counts(60, p, 0.3)

    def error(X, lam, y):
        return jaxreg.fit(X[:40], y[:40], lam).predict(X[40:]).var()

    ours = jax.jit(jax.value_and_grad(lambda lam, y: error(X, lam, y), (0, 1)))(0.1, y)
    turn = np.random.default_rng(0).normal(size=60)
    up, down = (error(X.toarray(), 0.1 + step, y + step * turn) for step in (1e-5, -1e-5))
    np.testing.assert_allclose([ours[0], ours[1][0] + ours[1][1] @ turn], [up, (up - down) / 2e-5], rtol=1e-3)


@pytest.mark.slow
def test_on_an_accelerator(accelerator):
    X, y = counts(100, 4000, 0.05)
    options = dict(folds=3, lambda_min_ratio=0.1, n_lambdas=16, penalty=jaxreg.ElasticNet(), tol=1e-11)
    assert_same(jaxreg.cross_validate(X, y, **options), jaxreg.cross_validate(X.toarray(), y, **options), 1e-4)


@pytest.mark.slow
def test_we8there():
    data = real_data("we8there")
    X = sparse.csr_array((data["data"], data["indices"], data["indptr"]), tuple(data["shape"]))
    cv = jaxreg.cross_validate(X, data["y"])
    assert cv.converged.all() and cv.mean.min() < 0.7 * cv.mean[0]


def test_bad_cells_are_named():
    X = sparse.coo_array(([1, np.nan, np.inf], ([0, 2, 3], [0, 4, 1])), (5, 5))
    with pytest.raises(ValueError, match="X must be finite, but is nan at row 2, column 4"):
        jaxreg.fit_path(X, np.arange(5))
    with pytest.raises(TypeError, match="real numbers"):
        jaxreg.fit_path(X.astype(complex), np.arange(5))


WORKFLOWS = {
    "relax": lambda X, y: jaxreg.cross_validate(X, y, relax=True).mean,
    "screen": lambda X, y: jaxreg.cross_validate(X, y, screen=partial(select.correlation_filter, size=5)).mean,
    "variance": lambda X, y: select.variance_filter(X, size=4),
    "refit": lambda X, y: select.refit(X, y, [0, 1, 3]).coef,
    "leave one out": lambda X, y: select.leave_one_out(X, y).mean,
    "wide ridge": lambda X, y: select.leave_one_out(X[:9], y[:9], penalty=jaxreg.L2(), lambdas=[1, 0.1]).mean,
    "bic": lambda X, y: select.information_criterion(X, y).best.coef,
    "bootstrap": lambda X, y: select.bootstrap(X, y, 0.1, n_resamples=4).coef,
    "constrained": lambda X, y: jaxreg.fit_constrained(X, y, 1.0).coef,
    "tune": lambda X, y: jaxreg.tune(X, y, over=("lam", "factors"), folds=3, max_steps=2).best.coef,
    "batched": lambda X, y: jaxreg.batched(lambda y: jaxreg.cross_validate(X, y).mean)(np.stack([y, y**2])),
    "float32": lambda X, y: jaxreg.fit(X[:, 1:].astype(np.float32), y > 2, 0.02, family="binomial", tol=1e-5).coef,
}


@pytest.mark.parametrize("name", marked(WORKFLOWS, ["screen", "variance", "refit"]))
def test_workflows(name):
    X, y, _ = model("bounds")
    ours, dense = (WORKFLOWS[name](own, y) for own in (sparse.csr_array(thinned(X)), thinned(X)))
    np.testing.assert_allclose(ours, dense, rtol=1e-3, atol=1e-5)
    assert ours.dtype == dense.dtype


def test_what_cannot_be_sparse_says_so():
    X, y = counts(60, 12, 0.3)
    with pytest.raises(TypeError, match="X cannot be sparse"):
        select.forward(X, y)
    with pytest.raises(TypeError, match="close over it"):
        jaxreg.batched(jaxreg.fit_path, (None, 0))(X, y[None])
