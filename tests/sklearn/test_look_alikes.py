"""The look-alikes beside scikit-learn's own estimators."""

import inspect
import warnings

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from reference import Problem, marked, real_data, simulate
from scipy import sparse
from sklearn import exceptions, linear_model
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit, TimeSeriesSplit

import jaxreg
import jaxreg.sklearn as ours

NAMES = ["Lasso", "ElasticNet", "LassoCV", "ElasticNetCV"]
TIGHT = dict(tol=1e-13, max_iter=1_000_000)
X, y = simulate()


def fitted(estimator):
    return {name: value for name, value in vars(estimator).items() if name.endswith("_")}


def assert_same(found, expected, tolerance=1e-6):
    """The same attributes, of the same types and shapes, and with the same values unless they describe the solver."""
    found, expected = fitted(found), fitted(expected)
    assert found.keys() == expected.keys()
    for name, value in expected.items():
        own = found[name]
        assert np.shape(own) == np.shape(value) and np.asarray(own).dtype == np.asarray(value).dtype, name
        assert np.isscalar(own) == np.isscalar(value), name
        if name not in ("n_iter_", "dual_gap_"):
            assert_allclose(own, value, rtol=tolerance, atol=tolerance * np.abs(value).max(), err_msg=name)


def both(name, X, y, weights=None, **parameters):
    return [getattr(module, name)(**parameters).fit(X, y, weights) for module in (ours, linear_model)]


def draw(name, seed):
    rng = np.random.default_rng([NAMES.index(name), seed])

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    X, Y = simulate("responses", seed=seed, **pick({}, {}, dict(n=30, p=45)))
    X, (n, p) = X * (rng.random(X.shape) < 0.6), X.shape
    parameters = TIGHT | dict(fit_intercept=pick(True, True, False), positive=pick(False, False, True))
    parameters |= dict(selection=pick("cyclic", "random"), precompute=pick(False, True), random_state=seed)
    if name.endswith("CV"):
        y = Y[:, 0]
        splitters = KFold(5, shuffle=True, random_state=seed), ShuffleSplit(5, random_state=seed), TimeSeriesSplit(5)
        parameters |= dict(cv=pick(None, 7, *splitters), eps=pick(1e-2, 0.1) if n < p else pick(1e-3, 1e-2))
        parameters["alphas"] = pick(100, 12, rng.uniform(0.05, 2, 9), [0.3])
        ratios = 0.5, 1.0, [0.7], [0.9, 0.2, 1.0]
    else:
        y = pick(Y[:, 0], Y[:, 1], Y[:, :1], Y, Y * [1, 1e-2, 10])
        parameters["alpha"] = 10 ** rng.uniform(-1.5, 0.5)
        ratios = rng.random(), rng.random(), 1.0, *[0.0] * (not parameters["positive"])
    if name.startswith("ElasticNet"):
        parameters["l1_ratio"] = pick(*ratios)
    weights = pick(None, 2.0, rng.uniform(0.1, 3, n), rng.integers(1, 4, n) * (np.arange(n) % 4 > 0))
    return pick(np.asarray, np.asarray, sparse.csr_array, sparse.csc_matrix)(X), y, weights, parameters


@pytest.mark.parametrize("seed", marked(range(30), [0]))
@pytest.mark.parametrize("name", NAMES)
def test_random_combinations_agree(name, seed):
    X, y, weights, parameters = draw(name, seed)
    found, expected = both(name, X, y, weights, **parameters)
    assert_same(found, expected)
    assert_allclose(found.predict(X), expected.predict(X), atol=1e-6 * abs(y).max())


@pytest.mark.parametrize("name", NAMES)
def test_every_parameter_is_accounted_for(name):
    """A parameter that a later scikit-learn adds would be inherited, and so ignored."""
    used = set("alpha alphas cv eps fit_intercept l1_ratio max_iter positive tol verbose warm_start".split())  # noqa: SIM905
    idle = {"copy_X", "n_jobs", "precompute", "random_state", "selection"}
    assert inspect.signature(getattr(ours, name)) == inspect.signature(getattr(linear_model, name))
    assert getattr(ours, name)().get_params().keys() <= used | idle


def excess(X, y, model, l1_ratio):
    """Of the objective, above the optimum."""
    alpha = getattr(model, "alpha_", None) or model.alpha
    best = linear_model.ElasticNet(alpha, l1_ratio=l1_ratio, precompute=True, **TIGHT).fit(X, y)
    problem = Problem(X, y, penalty=jaxreg.ElasticNet(l1_ratio), standardize=False)
    own, least = (problem.objective(m.coef_, m.intercept_, alpha) for m in (model, best))
    return own - least


@pytest.mark.parametrize("name", NAMES)
def test_defaults_are_no_less_accurate(name):
    found, expected = (excess(X, y, m, 1 if "Lasso" in name else 0.5) for m in both(name, X, y))
    assert found <= max(expected, 1e-14)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Objective did not converge")
def test_defaults_converge_on_spectra():
    data = real_data("corn")
    found = ours.LassoCV().fit(data["X"], data["y"][:, 0])
    expected = linear_model.Lasso(found.alpha_).fit(data["X"], data["y"][:, 0])
    problem = Problem(data["X"], data["y"][:, 0], standardize=False)
    own, other = (problem.objective(m.coef_, m.intercept_, found.alpha_) for m in (found, expected))
    assert own <= other


def test_a_gap_that_was_not_asked_for_may_be_missed(monkeypatch):
    monkeypatch.setattr(ours.conventions, "ATTEMPT", 1)
    assert_allclose(ours.Lasso(0.01).fit(X, y).coef_, linear_model.Lasso(0.01, **TIGHT).fit(X, y).coef_, atol=1e-6)


@pytest.mark.parametrize("name", NAMES)
def test_float32_stays_float32(name):
    single = X.astype(np.float32), y.astype(np.float32)
    found = getattr(ours, name)().fit(*single)
    assert_allclose(found.coef_, getattr(ours, name)().fit(X, y).coef_, atol=1e-5)
    assert_same(found, getattr(linear_model, name)(tol=1e-6).fit(*single), 1e-2)
    assert found.predict(single[0]).dtype == np.float32


def test_dual_gap_bounds_the_excess():
    loose = ours.ElasticNetCV(tol=0.5).fit(X, y)
    assert 0 < excess(X, y, loose, 0.5) <= loose.dual_gap_ <= 0.5 * y.var()


def test_warm_start_and_sparse_coef():
    Y = simulate("responses")[1]
    found, expected = both("Lasso", X, Y, alpha=0.1, warm_start=True, **TIGHT)
    for model in (found, expected):
        model.set_params(alpha=0.5, positive=True).fit(X, Y)
    assert_same(found, expected)
    assert type(found.sparse_coef_) is type(expected.sparse_coef_)
    assert found.sparse_coef_.nnz == expected.sparse_coef_.nnz
    with pytest.raises(ValueError, match="3 targets"):
        found.fit(X, y)


def test_running_out_of_iterations_warns_as_both_libraries(monkeypatch):
    monkeypatch.setattr(ours.conventions, "STEPS", 1)
    with pytest.warns(exceptions.ConvergenceWarning, match="max_iter") as caught:
        model = ours.Lasso(0.01, max_iter=2).fit(X, y)
    assert isinstance(caught[0].message, jaxreg.ConvergenceWarning) and caught[0].filename == __file__
    assert model.n_iter_ >= 2 and model.dual_gap_ >= excess(X, y, model, 1) > 0
    with pytest.warns(jaxreg.ConvergenceWarning) as caught:
        jaxreg.fit(X, y, 0.01, standardize=False, max_iter=2)
    assert caught[0].category is jaxreg.ConvergenceWarning


def test_no_penalty_is_least_squares():
    assert_allclose(ours.Lasso(0).fit(X, y).coef_, linear_model.LinearRegression().fit(X, y).coef_, atol=1e-8)


def test_constant_target():
    assert_same(*both("LassoCV", X, np.full(len(X), 2.0)))


def test_groups_are_routed_to_the_splitter():
    groups, weights = np.arange(len(X)) % 11, np.linspace(1, 2, len(X))
    with pytest.raises(ValueError, match="enable_metadata_routing"):
        ours.LassoCV(cv=GroupKFold()).fit(X, y, groups=groups)
    with sklearn.config_context(enable_metadata_routing=True):
        models = (module.LassoCV(cv=GroupKFold(), **TIGHT) for module in (ours, linear_model))
        assert_same(*(model.fit(X, y, weights, groups=groups) for model in models))


@pytest.mark.parametrize("case", marked(["lasso", "net", "positive", "given", "column", "tasks", "sparse"], ["lasso"]))
def test_paths_agree(case):
    Y = simulate("responses")[1]
    name, arguments, options = {
        "lasso": ("LassoCV", (X, y), {}),
        "net": ("Lasso", (X, y), dict(eps=0.01, alphas=7, precompute=True, coef_init=np.ones(12))),
        "positive": ("ElasticNetCV", (X, y), dict(positive=True, l1_ratio=0.8)),
        "given": ("ElasticNet", (X, y), dict(alphas=[0.1, 2, 0.5], l1_ratio=0)),
        "column": ("LassoCV", (X, y[:, None]), {}),
        "tasks": ("ElasticNet", (X, Y), dict(l1_ratio=0.7)),
        "sparse": ("LassoCV", (sparse.csc_array(X), y), {}),
    }[case]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Objective did not converge")
        found, expected = (
            getattr(module, name).path(*arguments, return_n_iter=True, **options, **TIGHT)
            for module in (ours, linear_model)
        )
    assert len(found[3]) == len(expected[3])
    for own, other in zip(found[:3], expected, strict=False):
        assert_allclose(own, other, atol=1e-6, strict=True)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ours.Lasso(-1).fit(X, y), "alpha"),
        (lambda: ours.Lasso(selection="greedy").fit(X, y), "selection"),
        (lambda: ours.Lasso().fit(X, y, -np.ones(len(y))), "sample_weight"),
        (lambda: ours.LassoCV(alphas=[1, -1]).fit(X, y), "alphas"),
        (lambda: ours.LassoCV().fit(X, np.c_[y, y]), "1d array"),
        (lambda: ours.ElasticNetCV(l1_ratio=[0.5, 0]).fit(X, y), "list of alphas"),
        (lambda: ours.ElasticNetCV(l1_ratio=[0.5, 2]).fit(X, y), "l1_ratio"),
        (lambda: ours.lasso_path(X, y, sample_weight=y), "sample_weight"),
        (lambda: ours.lasso_path(X, np.c_[y, y], positive=True), "positive"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
