"""`GLMClassifier` and `GLMClassifierCV`."""

from typing import Any

import numpy as np
from scipy.special import log_softmax, softmax
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags, assert_all_finite, column_or_1d, compute_class_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets

from jaxreg.families import Family
from jaxreg.penalties import Penalty
from jaxreg.sklearn.glm import GLM, ChosenAlpha, GivenAlpha, named


def _name(estimator: Any) -> Any:
    return getattr(estimator.family, "name", estimator.family)


def _has_probabilities(estimator: Any) -> bool:
    return _name(estimator) != "hinge"


class _Classifier(ClassifierMixin, GLM):
    def _target(self, y: Any, weights: np.ndarray | None) -> tuple[np.ndarray, Family, np.ndarray | None]:
        y = column_or_1d(y, warn=True)
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
        classes, codes = np.unique(y, return_inverse=True)
        family = named(("multinomial" if len(classes) > 2 else "binomial") if self.family == "auto" else self.family)
        if not family.classifies:
            raise ValueError(f"family {family.name!r} predicts numbers: use GLMRegressor or GLMRegressorCV")
        if len(classes) < 2:
            raise ValueError(f"y has only one class: {classes.tolist()[0]!r}")
        if len(classes) > 2 and family.response != "classes":
            raise ValueError(
                f"Only binary classification is supported. For {len(classes)} classes, "
                f"use family='multinomial' and not {family.name!r}, or a OneVsRestClassifier"
            )
        if self.class_weight is not None:
            by_class = compute_class_weight(self.class_weight, classes=classes, y=y, sample_weight=weights)
            weights = by_class[codes] * (1 if weights is None else weights)
        self.classes_ = classes
        return y, family, weights

    def _rows(self, values: np.ndarray) -> np.ndarray:
        if not self.model_.schema.tail:
            return values[None]
        return np.diff(values, axis=0) if len(values) == 2 else values

    def decision_function(self, X: Any, offset: Any = None) -> np.ndarray:
        """The linear predictor: (n, K), or for two classes (n,), which is positive for the second."""
        scores = self._rows(self._predict(X, offset, "link").T)
        return scores[0] if len(scores) == 1 else scores.T

    def _logits(self, X: Any, offset: Any) -> np.ndarray:
        scores = self.decision_function(X, offset)
        return scores if scores.ndim == 2 else np.column_stack([np.zeros_like(scores), scores])

    def predict(self, X: Any, offset: Any = None) -> np.ndarray:
        """The likeliest of `classes_`."""
        places = self._logits(X, offset).argmax(1)
        return self.classes_[places]

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any, offset: Any = None) -> np.ndarray:
        """(n, K), the probability of each of `classes_`."""
        return softmax(self._logits(X, offset), axis=1)

    @available_if(_has_probabilities)
    def predict_log_proba(self, X: Any, offset: Any = None) -> np.ndarray:
        """The logarithm of `predict_proba`, finite where that underflows."""
        return log_softmax(self._logits(X, offset), axis=1)

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """The accuracy."""
        return accuracy_score(y, self.predict(X, offset), sample_weight=sample_weight)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = _name(self) not in ("binomial", "hinge")
        return tags


class GLMClassifier(_Classifier, GivenAlpha):
    """`jaxreg.fit` as a classifier.

    Args:
        family: "binomial", "multinomial" or "hinge". "auto" is binomial for two classes, and else multinomial.
        class_weight: "balanced" or `{class: weight}`, which multiplies `sample_weight`.

    The other parameters and attributes are those of `GLMRegressor`.

    Attributes:
        classes_: The sorted labels.
        coef_: (K, p), or (1, p) for two classes.
        intercept_: (K,), or (1,).
    """

    def __init__(
        self,
        alpha: float = 0.01,
        *,
        family: str | Family = "auto",
        penalty: str | Penalty = "l1",
        fit_intercept: bool = True,
        standardize: bool = True,
        lower: Any = None,
        upper: Any = None,
        class_weight: Any = None,
        warm_start: bool = False,
        solver: str = "auto",
        tol: float | None = None,
        max_iter: int | None = None,
        verbose: bool = False,
    ) -> None:
        self._keep(locals())


class GLMClassifierCV(_Classifier, ChosenAlpha):
    """`jaxreg.cross_validate` as a classifier. See `GLMClassifier` and `GLMRegressorCV`.

    A count of folds is stratified, and `class_weight` also weighs the held-out scores. `eps` is set by default,
    because on separable classes the grid would grow toward lambdas at which rounding moves the predictions.
    """

    def __init__(
        self,
        *,
        alphas: Any = 100,
        eps: float | None = 1e-3,
        cv: Any = None,
        metric: Any = "deviance",
        rule: str = "min",
        relax: Any = False,
        family: str | Family = "auto",
        penalty: str | Penalty = "l1",
        fit_intercept: bool = True,
        standardize: bool = True,
        lower: Any = None,
        upper: Any = None,
        class_weight: Any = None,
        solver: str = "auto",
        tol: float | None = None,
        max_iter: int | None = None,
        verbose: bool = False,
    ) -> None:
        self._keep(locals())
