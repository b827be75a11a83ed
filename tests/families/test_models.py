"""The families, penalties and bounds beyond the three plain GLMs, against a convex solver."""

import itertools
import re
import warnings
from dataclasses import replace

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import BOX, GROUPS, MODELS, Problem, marked, model, simulate, uneven
from scipy.optimize import nnls, root
from scipy.special import expit
from sklearn.datasets import load_wine
from sklearn.model_selection import train_test_split

import jaxreg

SHORT = dict(n_lambdas=16)
CASES = list(itertools.product(MODELS, ["auto", "proximal_gradient", "coordinate"]))
QUICK = [(name, "auto") for name in MODELS if name != "breslow"]
QUICK += [("breslow", "proximal_gradient"), ("bounded groups", "proximal_gradient"), ("multinomial", "coordinate")]


@pytest.mark.parametrize("case", marked(CASES, QUICK))
def test_the_gap_is_a_bound_whether_or_not_the_solver_is_cut_short(case):
    (X, y, options), solver = model(case[0]), case[1]
    problem = Problem(X, y, **options)
    path = jaxreg.fit_path(X, y, solver=solver, **SHORT, **options)
    assert path.converged.all() and path.n_nonzero[0] == 0 < path.n_nonzero[2]
    problem.assert_certified(path)
    for max_iter in (1, 4):
        with warnings.catch_warnings(record=True, action="always", category=jaxreg.ConvergenceWarning) as caught:
            cut = jaxreg.fit_path(
                X, y, lambdas=path.lambdas[::5], tol=1e-13, max_iter=max_iter, solver=solver, **options
            )
        assert any("max_iter" in str(w.message) for w in caught) != cut.converged.all()
        assert max_iter > 1 or not cut.converged.all()
        problem.assert_certified(cut, every=1)
    if case[0] != "hinge":  # There a whole class is at the kink, and the top of the grid is only an upper bound.
        assert jaxreg.fit_path(X, y, lambdas=path.lambdas[0] * np.r_[1, 0.99], solver=solver, **options)[
            1
        ].selected.any()


@pytest.mark.parametrize("name", marked(MODELS, []))
def test_wide_data(name):
    X, y, options = model(name, n=40, p=300)
    if getattr(options.get("penalty"), "groups", None) is not None:
        options["penalty"] = replace(options["penalty"], groups=np.arange(300) % 70)
    options |= {side: np.resize(options[side], 300) for side in BOX if side in options}
    path = jaxreg.fit_path(X, y, **SHORT, **options)
    assert path.converged.all()
    Problem(X, y, **options).assert_certified(path, every=8)


@pytest.mark.parametrize("name", marked(MODELS, ["multinomial", "efron"]))
def test_cross_validation_equals_a_loop_by_hand(name):
    X, y, options = model(name)
    folds, (weights, offset) = np.arange(60) % 3, uneven().values()
    cv = jaxreg.cross_validate(X, y, folds=folds, keep=True, lambda_min_ratio=0.03, **SHORT, **options)

    def total(rows, fits):
        problem = Problem(X, y, **options | dict(weights=weights * rows))
        return 2 * weights[rows].sum() * problem.mean_loss(problem.link(fits.coef, fits.intercept))

    for k in range(3):
        train, test = folds != k, folds == k
        fits = jaxreg.fit_path(X, y, lambdas=cv.lambdas, **options | dict(weights=weights * train))
        added = total(train | test, fits) - total(train, fits)
        assert_allclose(cv.scores[k], added / weights[test].sum(), rtol=2e-3)
        assert_allclose(cv.predictions[:, test], fits.predict(X[test], offset[test]), rtol=1e-2, atol=1e-2)
    assert "converged" in str(cv) and cv.path.plot()


@pytest.mark.parametrize("name", marked(MODELS, []))
def test_a_batch_in_float32(name):
    X, y, options = model(name)
    many = np.stack([y, np.roll(y, 1, 0), np.nan * y]).astype(np.float32)
    paths = jax.vmap(lambda y: jaxreg.fit_path(X, y, lambda_min_ratio=1e-2, **SHORT, **options))(many)
    assert_array_equal(paths.converged.all(1), [True, True, False])
    problem, path = Problem(X, many[1], **options), jax.tree.map(lambda a: a[1], paths)[::5]
    assert_allclose(problem.of(path), problem.optimum(path.lambdas), rtol=1e-3)


@pytest.mark.parametrize("name", marked(MODELS, []))
def test_the_method_of_an_accelerator(accelerator, name):
    X, y, options = model(name)
    cv = jaxreg.cross_validate(X, y, folds=2, lambda_min_ratio=1e-2, **SHORT, **options)
    assert cv.converged.all()
    Problem(X, y, **options).assert_certified(cv.path)


@pytest.mark.parametrize("name", marked(["multinomial", "efron", "quantile", "hinge"], []))
def test_tune_lowers_the_true_held_out_loss(name):
    X, y, options = model(name)
    tuned = jaxreg.tune(X, y, folds=3, lam=0.001, guard=0, **options)
    cv = jaxreg.cross_validate(X, y, folds=3, lambdas=[0.001, tuned.best.lam], **options)
    assert_allclose([tuned.history.score[0], tuned.score], cv.mean, rtol=1e-2)
    assert cv.mean[1] < cv.mean[0]


@pytest.mark.parametrize("name", marked(MODELS, []))
def test_no_product_on_an_accelerator_has_reduced_precision(accelerator, name):
    X, y, options = model(name)
    gradient = jax.jit(jax.grad(lambda X: jaxreg.cross_validate(X, y, folds=2, **SHORT, **options).mean.sum()))
    text = jax.export.export(gradient, platforms=["cuda", "tpu"])(X.astype(np.float32)).mlir_module()
    products = re.findall(r"stablehlo\.dot.*", text)
    assert products and all("precision = [HIGHEST, HIGHEST]" in line for line in products)


def test_multinomial_labels():
    X, y = simulate("multinomial")
    labels = np.array(["a", "b", "c"])[y.argmax(1)]
    path = jaxreg.fit_path(X, labels, family="multinomial", **SHORT)
    assert_array_equal(path.coef, jaxreg.fit_path(X, y, family="multinomial", **SHORT).coef)
    assert_allclose(path.intercept.sum(1), 0, atol=1e-12)
    assert_allclose(path.predict(X).sum(-1), 1)
    assert_array_equal(path[8].predict(X, kind="class"), path.classes[path[8].predict(X).argmax(1)])
    assert path[8].selected.shape == (12,) and str(path[8]).splitlines()[2].split() == ["a", "b", "c"]


def test_classes_that_nearly_separate_are_not_called_separated():
    X, _, y, _ = train_test_split(*load_wine(return_X_y=True), random_state=0)
    assert jaxreg.cross_validate(X, y, family="multinomial").converged.all()


def test_a_quantile_fit_is_certified_at_the_end_of_the_grid():
    X, y, options = model("quantile")
    for k in range(10):
        weights = options["weights"] * (np.arange(60) % 10 != k)
        assert jaxreg.fit_path(X, y, lambda_min_ratio=1e-5, **SHORT, **options | dict(weights=weights)).converged.all()


def test_plain_responses_are_separate_lassos():
    X, Y = simulate("responses")
    path = jaxreg.fit_path(X, Y, penalty=jaxreg.ElasticNet(1.0), tol=1e-12, **SHORT)
    for k, y in enumerate(Y.T):
        assert_allclose(path.coef[..., k], jaxreg.fit_path(X, y, lambdas=path.lambdas, tol=1e-12).coef, atol=1e-6)


def test_the_non_negative_lasso_ends_in_non_negative_least_squares():
    X, y = simulate()
    path = jaxreg.fit_path(X, -y, lower=0, **SHORT)
    assert_allclose(path.lambdas[0], ((X - X.mean(0)).T @ -y / X.std(0)).max() / 60)
    end = jaxreg.fit_path(X, -y, lower=0, lambdas=[1, 0], tol=1e-12)[1]
    assert_allclose(end.coef, nnls(X - X.mean(0), y.mean() - y)[0], atol=1e-7)
    coef = jaxreg.fit_path(X, y, upper={0: 0.3}, **SHORT).coef[:, 0]
    assert coef.max() == 0.3


@pytest.mark.parametrize(("mix", "twin"), [(0, jaxreg.GroupLasso(GROUPS)), (1, jaxreg.L1())])
def test_the_ends_of_the_sparse_group_lasso(mix, twin):
    X, y = simulate()
    path = jaxreg.fit_path(X, y, penalty=jaxreg.SparseGroupLasso(GROUPS, mix), tol=1e-12, **SHORT)
    assert Problem(X, y, penalty=twin).violation(path).max() < 1e-4


@pytest.mark.parametrize(("unit", "delta"), [(1e9, 1.0), (1e-9, 1.0), (1.0, 1e-4)])
def test_units_and_a_tiny_delta(unit, delta):
    X, y, options = model("huber")
    plain = options | dict(family=jaxreg.Huber(delta))
    path = jaxreg.fit_path(X, y, **SHORT, **plain)
    scaled = plain | dict(family=jaxreg.Huber(delta * unit), offset=options["offset"] * unit)
    assert_allclose(jaxreg.fit_path(X, y * unit, **SHORT, **scaled).coef / unit, path.coef, atol=1e-4)
    Problem(X, y, **plain).assert_certified(path)


def test_a_formula_that_is_not_measured_from_its_least_value():
    X, y = simulate("poisson")
    family = jaxreg.Loss(lambda y, eta: jax.numpy.exp(eta) - y * eta, inverse_link=jax.numpy.exp)
    path, known = (jaxreg.fit_path(X, y, family=own, tol=1e-10, **SHORT) for own in (family, "poisson"))
    assert_allclose(path.predict(X), known.predict(X), rtol=1e-4)
    assert_allclose(path.deviance_ratio, known.deviance_ratio, atol=1e-5)


def test_the_c_index_counts_pairs():
    X, y, options = model("efron")
    folds, weights = np.arange(60) % 3, options["weights"]
    cv = jaxreg.cross_validate(X, y, folds=folds, metric="c_index", keep=True, **SHORT, **options | dict(offset=None))
    (time, event), risk = y.T[:, :, None], np.sign(cv.predictions[:, :, None] - cv.predictions[:, None])
    earlier = event * ((time < time.T) | (time == time.T) & (event.T == 0)) * np.outer(weights, weights)
    for k in range(3):
        pairs = earlier * np.outer(folds == k, folds == k)
        assert_allclose(cv.scores[k], (pairs * (1 + risk) / 2).sum((1, 2)) / pairs.sum(), atol=1e-12)
    assert cv.mean[cv.lambdas == cv.lambda_min] == cv.mean.max() > 0.6


@pytest.mark.slow
def test_the_gradient_of_a_quantile_fit_is_that_of_the_documented_smoothed_problem(x64):
    X, y = simulate("heavy")
    options, lam = dict(family=jaxreg.Quantile(0.3), standardize=False), 0.05
    fit = jaxreg.fit(X, y, lam, tol=1e-9, **options)
    Z, start = np.c_[np.ones(60), X[:, fit.selected]], np.r_[fit.intercept, fit.coef[fit.selected]]
    signs = np.r_[0, np.sign(start[1:])]
    width = Problem(X, y, **options).mean_loss(Z @ start) / 60**0.2

    def slope(b, lam):
        return Z.T @ (expit((Z @ b - y) / width) - 0.3) / 60 + lam * signs

    def solution(new):
        return root(lambda b: slope(b, new) - slope(start, lam), start, tol=1e-13).x

    found = jax.jacfwd(lambda lam: jaxreg.fit(X, y, lam, tol=1e-9, **options).coef)(lam)
    assert_allclose(found[fit.selected], (solution(lam + 1e-6) - solution(lam - 1e-6))[1:] / 2e-6, rtol=1e-3)


X, y = simulate()
TIMES = simulate("cox")[1]


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (y, dict(family="cox"), "a time and an event"),
        (TIMES[:, ::-1], dict(family="cox"), "second column of y must be 1 for an event"),
        (TIMES * [1, 0], dict(family="cox"), "no events"),
        (TIMES, dict(family=jaxreg.Cox("exact")), "'efron', 'breslow'"),
        (TIMES, dict(family="cox", metric="mse"), "for cox, use 'deviance', 'c_index'"),
        (TIMES, dict(family="poisson"), "one value for each of the 60 rows"),
        (TIMES, dict(family="multinomial"), "between 0 and 1"),
        (np.full((60, 3), 0.5), dict(family="multinomial"), "sum to 1"),
        (y, dict(family="multinomial"), "class labels"),
        (
            ["a"] + ["b", "c"] * 29 + ["c"],
            dict(family="multinomial"),
            "lacks the class 'a' in the training rows of fold",
        ),
        (expit(y), dict(family="hinge"), "two classes"),
        (y, dict(family=jaxreg.Huber(0)), "delta"),
        (y, dict(family=jaxreg.Quantile(1)), "q must be"),
        (y, dict(metric="c_index"), "needs family='cox'"),
        (y, dict(penalty=jaxreg.SparseGroupLasso(mix=2)), "mix"),
        (y, dict(lower=1, upper=-1), "lower must be at most 0, but is 1.0 for column 0"),
        (y, dict(upper={3: np.nan}), "upper must be at least 0, but is nan for column 3"),
        (y, dict(lower=[0, 0]), "lower must have one number for each of the 12 columns"),
    ],
)
def test_errors(y, options, message):
    with pytest.raises(ValueError, match=message):
        jaxreg.cross_validate(X, y, **options)
