"""The estimators for any family, beside the plain calls."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from reference import MODELS, marked, model, simulate
from scipy import sparse
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold, cross_val_score

import jaxreg
from jaxreg.sklearn import GLMClassifier, GLMClassifierCV, GLMRegressor, GLMRegressorCV

X, y = simulate()
LABELS = np.array(["no", "yes"])[simulate("binomial")[1].astype(int)]


@pytest.mark.parametrize("name", marked(MODELS, ["bounds"]))
def test_any_model_is_the_plain_fit(name):
    X, y, options = model(name)
    classifies = options.get("family") in ("binomial", "multinomial", "hinge")
    y = y.argmax(1) if options.get("family") == "multinomial" else y
    options["tol"] = 1e-6
    plain = jaxreg.fit(X, y, 0.05, **options)
    weights, offset = options.pop("weights"), options.pop("offset")
    estimator = (GLMClassifier if classifies else GLMRegressor)(0.05, **options).fit(X, y, weights, offset)
    assert_array_equal(estimator.coef_, np.atleast_2d(plain.coef.T) if classifies else plain.coef.T, strict=True)
    assert_array_equal(estimator.intercept_, plain.intercept)
    assert_array_equal(estimator.predict(X, offset), plain.predict(X, offset, "class" if classifies else "response"))
    assert estimator.score(X, y, weights, offset) > 0.3
    assert hasattr(estimator, "predict_proba") == (classifies and name != "hinge")


@pytest.mark.parametrize("case", marked(["regressor", "classifier", "relaxed"], ["regressor"]))
def test_cross_validation_is_the_plain_call(case):
    estimator, target, options = {
        "regressor": (GLMRegressorCV(rule="1se", metric="mae"), y, dict(folds=KFold(), rule="1se", metric="mae")),
        "classifier": (
            GLMClassifierCV(alphas=12, eps=0.1, metric="auc"),
            LABELS,
            dict(folds=StratifiedKFold(), family="binomial", n_lambdas=12, lambda_min_ratio=0.1, metric="auc"),
        ),
        "relaxed": (
            GLMRegressorCV(alphas=[0.1, 1], relax=True, cv=3),
            y,
            dict(folds=KFold(3), lambdas=[0.1, 1], relax=True),
        ),
    }[case]
    estimator.fit(X, target)
    plain = jaxreg.cross_validate(X, target, **options)
    assert estimator.alpha_ == plain.best.lam
    assert_array_equal(estimator.alphas_, plain.lambdas)
    assert_array_equal(estimator.cross_validation_.scores, plain.scores)
    assert_array_equal(estimator.coef_.ravel(), plain.best.coef)


@pytest.mark.parametrize("classes", marked([2, 3], [2]))
def test_probabilities_are_those_of_logistic_regression(classes):
    labels = LABELS if classes == 2 else simulate("multinomial")[1].argmax(1)
    found = GLMClassifier(0.1, penalty="l2", standardize=False, class_weight="balanced", tol=1e-13).fit(X, labels)
    expected = LogisticRegression(alpha=0.1 * len(X), class_weight="balanced", solver="newton-cg", tol=1e-12).fit(
        X, labels
    )
    assert_array_equal(found.predict(X), expected.predict(X), strict=True)
    for method in ("decision_function", "predict_proba", "predict_log_proba"):
        assert_allclose(getattr(found, method)(X), getattr(expected, method)(X), atol=1e-5, strict=True)
    for name in ("coef_", "intercept_"):
        assert_allclose(getattr(found, name), getattr(expected, name), atol=1e-5, strict=True)


@pytest.mark.slow
def test_a_multinomial_of_two_classes_has_one_row():
    estimator = GLMClassifier(family="multinomial").fit(X, LABELS)
    assert_allclose(estimator.decision_function(X), X @ estimator.coef_[0] + estimator.intercept_)
    assert_allclose(estimator.predict_proba(X), estimator.model_.predict(X))


@pytest.mark.slow
def test_a_multinomial_fit_is_refined_unless_tol_is_given():
    labels = simulate("multinomial")[1].argmax(1)
    refined, given = (GLMClassifier(tol=tol).fit(X, labels).model_ for tol in (None, 1e-6))
    assert refined.converged and refined.gap <= 1e-13 < given.gap and refined.n_iter > given.n_iter


@pytest.mark.slow
def test_cox_is_scored_by_concordance():
    X, y = simulate("cox")
    estimator = GLMRegressor(0.05, family="cox").fit(X, y)
    (time, event), risk = y.T, estimator.predict(X)
    outlived = (event[:, None] == 1) & ((time[:, None] < time) | ((time[:, None] == time) & (event == 0)))
    assert estimator.score(X, y) == pytest.approx((risk[:, None] > risk)[outlived].mean())


def test_categorical_columns():
    frame = pd.DataFrame(X[:, :9]).add_prefix("x").assign(site=np.array(list("abc"))[np.arange(60) % 3])
    target = y + 10 * (frame.site == "b")
    estimator = GLMRegressor(0.3).fit(frame, target)
    assert estimator.n_features_in_ == 10 and estimator.model_.feature_names[-1] == "site=c"
    assert_array_equal(estimator.predict(frame), jaxreg.fit(frame, target, 0.3).predict(frame))
    selector = SelectFromModel(GLMRegressor(0.3), importance_getter="feature_importances_").fit(frame, target)
    assert list(selector.get_feature_names_out()) == [*frame.columns[:9][estimator.coef_[:9] != 0], "site"]
    with pytest.raises(ValueError, match="feature names"):
        estimator.predict(frame.rename(columns={"x0": "z"}))


def test_warm_start_saves_steps():
    estimator = GLMClassifier(warm_start=True)
    cold = estimator.fit(X, LABELS).model_
    assert estimator.fit(X, LABELS).n_iter_ < cold.n_iter
    assert_allclose(estimator.coef_[0], cold.coef, atol=1e-3)


@pytest.mark.slow
def test_sparse_is_as_dense():
    found, expected = (GLMClassifier(tol=1e-12).fit(own, LABELS) for own in (sparse.coo_array(X), X))
    assert_allclose(found.predict_proba(sparse.csc_array(X)), expected.predict_proba(X), atol=1e-5)


def test_metadata_is_routed():
    offset, groups = np.linspace(0, 30, len(X)), np.arange(len(X)) % 5
    with sklearn.config_context(enable_metadata_routing=True):
        estimator = GLMRegressor().set_fit_request(offset=True).set_score_request(offset=True)
        assert cross_val_score(estimator, X, y + offset, params={"offset": offset}).min() > 0.7
        grouped = GLMRegressorCV(cv=GroupKFold()).fit(X, y, groups=groups)
    assert_allclose(grouped.cross_validation_.mean, jaxreg.cross_validate(X, y, folds=groups).mean)


@pytest.mark.parametrize(
    ("estimator", "target", "message"),
    [
        (GLMRegressor(-1), y, "alpha"),
        (GLMRegressor(family="gausian"), y, "'gaussian'"),
        (GLMRegressor(penalty="lasso"), y, "'l1', 'l2'"),
        (GLMRegressor(family="hinge"), y > 0, "use GLMClassifier"),
        (GLMRegressor(family="binomial"), 1 + (y > 0), "between 0 and 1"),
        (GLMRegressorCV(alphas=0), y, "alphas"),
        (GLMClassifier(family="poisson"), LABELS, "use GLMRegressor"),
        (GLMClassifier(family="hinge"), np.arange(60) % 3, "Only binary"),
        (GLMClassifierCV(), np.ones(60), "one class"),
    ],
)
def test_bad_input(estimator, target, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(X, target)
