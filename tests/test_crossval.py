import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import FAMILIES, Problem, simulate, uneven
from sklearn import metrics
from sklearn.model_selection import KFold, ShuffleSplit, TimeSeriesSplit

import jaxreg

X, y = simulate()
FOLDS = np.arange(60) % 4
SHORT = dict(n_lambdas=16, tol=1e-12)


def by_hand(X, y, splits, lambdas, family="gaussian", **rows):
    """Each fold's held-out deviance and weight, from a loop over `fit_path`."""
    scores, totals = [], []
    for train, test in splits:
        weights = rows.get("weights", np.ones(len(y)))
        counted = weights * np.bincount(np.arange(len(y))[train], minlength=len(y))
        path = jaxreg.fit_path(X, y, lambdas=lambdas, family=family, tol=1e-12, **rows | dict(weights=counted))
        held = Problem(X[test], y[test], family, **{name: a[test] for name, a in rows.items()})
        scores.append(2 * held.loss(held.link(path.coef, path.intercept)) @ held.w)
        totals.append(weights[test].sum())
    return np.array(scores), np.array(totals)


@pytest.mark.parametrize("family", FAMILIES)
def test_it_equals_a_loop_over_the_folds(family):
    X, y = simulate(family)
    rows = uneven() | dict(offset=np.log(np.geomspace(0.1, 50, 60)) * (0.2 if family == "binomial" else 1))
    cv = jaxreg.cross_validate(X, y, family=family, folds=FOLDS, lambda_min_ratio=0.02, rule="1se", **rows, **SHORT)
    scores, totals = by_hand(X, y, [(k != FOLDS, k == FOLDS) for k in range(4)], cv.lambdas, family, **rows)
    mean = np.average(scores, 0, totals)
    se = np.sqrt(np.average((scores - mean) ** 2, 0, totals) / 3)
    assert_allclose(cv.scores, scores, rtol=1e-4)
    assert_allclose([cv.mean, cv.se], [mean, se], rtol=1e-4)
    assert cv.lambda_min == cv.lambdas[mean.argmin()]
    assert cv.best.lam == cv.lambda_1se == cv.lambdas[mean <= mean.min() + se[mean.argmin()]].max()
    assert_array_equal(cv.predict(X, rows["offset"]), cv.best.predict(X, rows["offset"]))


@pytest.mark.parametrize(
    "splitter",
    [KFold(4, shuffle=True, random_state=0), TimeSeriesSplit(4), ShuffleSplit(4, test_size=12, random_state=0)],
)
def test_splitters_and_lists(splitter):
    cv = jaxreg.cross_validate(X, y, folds=splitter, lambda_min_ratio=0.02, **SHORT)
    assert_allclose(cv.scores, by_hand(X, y, splitter.split(X), cv.lambdas)[0], rtol=1e-4)
    assert_array_equal(
        jaxreg.cross_validate(X, y, folds=list(splitter.split(X)), lambda_min_ratio=0.02, **SHORT).scores, cv.scores
    )


def test_counted_folds_are_shuffled_by_the_seed_and_stratified():
    labels = np.arange(60) < 8

    def folds(seed):
        return jaxreg.cross_validate(
            X, labels, family="binomial", folds=4, seed=seed, keep=True, lambdas=[0.1, 0.2]
        ).folds

    for seed in (0, jax.random.key(3)):
        assert_array_equal(np.bincount(folds(seed)), [15] * 4)
        assert_array_equal(np.bincount(folds(seed)[labels]), [2] * 4)
        assert_array_equal(folds(seed), folds(seed))
        assert (folds(seed) != folds(1)).any()


@pytest.mark.parametrize(
    ("metric", "peer"),
    [
        ("mse", metrics.mean_squared_error),
        ("mae", metrics.mean_absolute_error),
        ("auc", metrics.roc_auc_score),
        ("misclassification", lambda y, p, **w: metrics.zero_one_loss(y, p > 0.5, **w)),
        ("deviance", lambda y, p, **w: 2 * metrics.log_loss(y, p, **w)),
    ],
)
def test_metrics_match_scikit_learn_by_name_and_as_functions(metric, peer):
    X, y = simulate("binomial")
    options = dict(family="binomial", folds=FOLDS, weights=uneven()["weights"], lambda_min_ratio=0.02, **SHORT)
    named, own = (jaxreg.cross_validate(X, y, metric=m, **options) for m in (metric, peer))
    assert_allclose(named.scores, own.scores, atol=1e-12)
    best = named.mean.max() if metric == "auc" else named.mean.min()
    assert named.lambda_min == own.lambda_min == named.lambdas[np.isclose(named.mean, best, 1e-12)].max()


def test_whole_weights_are_repeated_rows():
    counts = np.random.default_rng(0).integers(0, 4, 60)
    rows = np.repeat(np.arange(60), counts)
    options = dict(penalty=jaxreg.ElasticNet(), lambda_min_ratio=1e-2, **SHORT)
    repeated = jaxreg.cross_validate(X[rows], y[rows], folds=FOLDS[rows], **options)
    for weights in (counts, 100 * counts):
        cv = jaxreg.cross_validate(X, y, folds=FOLDS, weights=weights, **options)
        for field in ("lambdas", "mean", "se", "lambda_min", "lambda_1se"):
            assert_allclose(getattr(cv, field), getattr(repeated, field), rtol=1e-5)
        assert_allclose(cv.path.coef, repeated.path.coef, atol=1e-5)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("wild", [500, 1e12])
def test_a_held_out_cell_does_not_leak_into_its_fold(family, wild):
    X, y = simulate(family)
    options = dict(family=family, folds=FOLDS, lambdas=[0.05, 0.2], keep=True, tol=1e-12)
    clean = jaxreg.cross_validate(X, y, **options)
    X[30, 0] = wild
    assert_allclose(jaxreg.cross_validate(X, y, **options).fold_coef[2], clean.fold_coef[2], atol=1e-5)


def test_keep_and_a_column_that_is_constant_in_one_fold():
    dummy = np.c_[X, np.arange(60) == 30]
    cv = jaxreg.cross_validate(dummy, y, folds=np.array(list("dcba"))[FOLDS], lambdas=[0.001, 1, 0.1], keep=True)
    assert_array_equal(cv.folds, 3 - FOLDS)
    assert_array_equal(cv.fold_coef[:, 0, -1] == 0, [False, True, False, False])
    expected = np.einsum("ilj,ij->li", cv.fold_coef[cv.folds], dummy) + cv.fold_intercept[cv.folds].T
    assert_allclose(cv.predictions, expected, atol=1e-10)
    assert_allclose(cv.mean, ((expected - y) ** 2).mean(1))


def test_the_grid_goes_on_while_the_error_falls():
    exact = X[:, 0] + 1e-7 * y
    assert jaxreg.cross_validate(X, exact, folds=FOLDS, lambda_min_ratio=1e-4).at_edge
    cv = jaxreg.cross_validate(X, exact, folds=FOLDS)
    assert len(cv.lambdas) == 175 and cv.converged.all()
    assert_allclose(cv.lambdas[-1] / cv.lambdas[0], 1e-7)
    assert_allclose(cv.scores, jaxreg.cross_validate(X, exact, folds=FOLDS, lambdas=cv.lambdas).scores, rtol=1e-2)
    assert len(jaxreg.cross_validate(X, y, folds=FOLDS).lambdas) == 100


def test_folds_that_are_cut_short_are_flagged():
    with pytest.warns(jaxreg.ConvergenceWarning, match="of 80 fits"):
        cv = jaxreg.cross_validate(X, y, folds=FOLDS, max_iter=1, **SHORT)
    assert not cv.converged.all(1).any() and "NOT CONVERGED" in str(cv)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (dict(folds=61), "only 60 rows"),
        (dict(folds=1), "at least 2"),
        (dict(folds=FOLDS[1:]), "folds must have one value for each"),
        (dict(folds=[([0, 1], [60])]), "test rows of fold 0"),
        (dict(rule="best"), "'min', '1se'"),
        (dict(metric="auc"), "needs family"),
        (dict(metric="rmse"), "'deviance', 'mse'"),
        (dict(y=np.arange(60) == 2, family="binomial", folds=FOLDS), "True is missing in the training rows of fold 2"),
        (dict(y=np.arange(60) < 3, family="binomial", folds=FOLDS, metric="auc"), "fold 3 holds out only one"),
    ],
)
def test_errors_name_the_cause(options, message):
    with pytest.raises(ValueError, match=message):
        jaxreg.cross_validate(**dict(X=X, y=y) | options)


def test_a_warm_start_saves_steps_and_changes_nothing():
    options = dict(folds=4, lambdas=[0.05], keep=True, tol=1e-12, penalty=jaxreg.ElasticNet(0.5))
    cold = jaxreg.cross_validate(X, y, **options)
    warm = jaxreg.cross_validate(X, y, warm_start=cold, **options)
    assert warm.best.n_iter < cold.best.n_iter
    assert_allclose(warm.scores, cold.scores, rtol=1e-5)
    with pytest.raises(ValueError, match="5 folds"):
        jaxreg.cross_validate(X, y, warm_start=cold, **options | dict(folds=5))


def test_an_accelerator_scores_a_y_far_from_zero_in_float32(accelerator):
    X, y = simulate()
    near, far = (jaxreg.cross_validate(X.astype(np.float32), y + level, n_lambdas=16) for level in (0, 1e8))
    assert isinstance(far.mean, np.ndarray)
    assert_allclose(far.mean, near.mean, rtol=1e-3)


@pytest.mark.parametrize("noise", [1, 1e-7])
@pytest.mark.parametrize("responses", [1, 2])
def test_tall_folds_are_scored_as_their_rows_would_be(noise, responses):
    """Cross products give the scores, except where a perfect fit would cancel them."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 5)) + 100
    y = (X @ rng.normal(size=(5, responses)) + noise * rng.normal(size=(400, responses))).squeeze()
    folds, weights, offset = np.arange(400) % 3, rng.integers(0, 3, 400), noise * rng.normal(size=y.shape)
    options = dict(folds=folds, weights=weights, offset=offset, lambdas=np.geomspace(1, 1e-8, 16))
    cv, kept = (jaxreg.cross_validate(X, y, keep=keep, **options) for keep in (False, True))
    errors = ((kept.predictions - y) ** 2).reshape(16, 400, -1).sum(2)
    assert_allclose(cv.scores, [np.average(errors, 1, weights * (folds == k)) for k in range(3)], rtol=1e-5)
