"""What the estimators for any family share. Each joins a kind of target with a way to set alpha."""

from abc import ABC, abstractmethod
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.model_selection import check_cv
from sklearn.utils import Tags, check_consistent_length
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping
from sklearn.utils.validation import check_is_fitted, validate_data

from jaxreg._checks import Checks, choice, whole
from jaxreg.crossval import cross_validate
from jaxreg.families import FAMILIES, Family
from jaxreg.fitting import Common, fit
from jaxreg.inputs.frames import is_frame
from jaxreg.penalties import L1, L2
from jaxreg.results import Fit
from jaxreg.sklearn.protocol import ARRAY, row_weights, splits, warning_with

PENALTIES = {"l1": L1(), "l2": L2()}
"""By scikit-learn's names. `SelectFromModel` keeps every nonzero coefficient if it finds "l1"."""


def named(family: Any) -> Family:
    return family if isinstance(family, Family) else FAMILIES[choice("family", family, FAMILIES)]


def _refined(model: Fit, X: Any, y: np.ndarray, options: Common) -> Fit:
    """The fit taken on toward the optimum, where the default `tol` is not enough for scikit-learn.

    It expects a weight and a repeated row to give the same predictions to 7 digits. Newton steps on one output
    overshoot `tol` by that much. Steps on the coupled outputs of a multinomial model do not.
    """
    applies = model.schema.family.response == "classes" and options["tol"] is None and model.coef.dtype == np.float64
    if not (applies and model.converged):
        return model
    further = options | {"tol": 1e-13, "max_iter": min(options["max_iter"] or 1000, 1000)}
    with warning_with(None):
        closer = fit(X, y, model.lam, warm_start=model, **further)
    if closer.gap < model.gap:
        return replace(closer, converged=model.converged, n_iter=model.n_iter + closer.n_iter)
    return model


class GLM(BaseEstimator, ABC):
    def _keep(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's `locals()`. scikit-learn reads the parameters off each class's own signature."""
        for name, value in arguments.items():
            if value is not self:
                setattr(self, name, value)

    @abstractmethod
    def _target(self, y: Any, weights: np.ndarray | None) -> tuple[np.ndarray, Family, np.ndarray | None]:
        """y as an array, its family and the weights of its rows."""

    @abstractmethod
    def _rows(self, values: np.ndarray) -> np.ndarray:
        """Coefficients or intercepts, with any axis of outputs first, in the shape that scikit-learn gives them."""

    def _design(self, X: Any, reset: bool) -> Any:
        """A frame stays one, so that its text and categorical columns are coded."""
        return validate_data(self, X, reset=reset, skip_check_array=is_frame(X), **ARRAY)

    def _problem(self, X: Any, y: Any, sample_weight: Any, offset: Any) -> tuple[Any, np.ndarray, Common]:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        X = self._design(X, reset=True)
        y = y if hasattr(y, "shape") else np.asarray(y)
        check_consistent_length(X, y)
        y, family, weights = self._target(y, row_weights(sample_weight, X))
        penalty = self.penalty
        options = Common(
            family=family,
            penalty=PENALTIES[choice("penalty", penalty, PENALTIES)] if isinstance(penalty, str) else penalty,
            weights=weights,
            offset=offset,
            intercept=choice("fit_intercept", self.fit_intercept, (True, False)),
            standardize=self.standardize,
            lower=self.lower,
            upper=self.upper,
            solver=self.solver,
            tol=self.tol,
            max_iter=self.max_iter,
            progress=bool(self.verbose),
        )
        return X, y, options

    def _store(self, model: Fit) -> Self:
        self.model_ = model
        self.coef_ = self._rows(np.asarray(model.coef).T)
        self.intercept_ = self._rows(np.asarray(model.intercept))[()]
        self.n_iter_ = int(model.n_iter)
        return self

    def _predict(self, X: Any, offset: Any, kind: str) -> np.ndarray:
        check_is_fitted(self, "model_")
        return np.asarray(self.model_.predict(self._design(X, reset=False), offset, kind))

    @property
    def feature_importances_(self) -> np.ndarray:
        """`(n_features_in_,)`, the sum of the absolute coefficients of each input column, over its dummies too."""
        check_is_fitted(self, "model_")
        sizes, coding = abs(np.atleast_2d(self.coef_)).sum(0), self.model_.schema.coding
        return sizes if coding is None else np.add.reduceat(sizes, coding.widths.cumsum() - coding.widths)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class GivenAlpha(GLM):
    def fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Self:
        """Fit at `alpha`. `offset` is added to the linear predictor."""
        alpha = Checks().scalar("alpha", self.alpha, 0)
        X, y, options = self._problem(X, y, sample_weight, offset)
        start = getattr(self, "model_", None) if self.warm_start else None
        with warning_with():
            model = fit(X, y, alpha, warm_start=start, **options)
        return self._store(_refined(model, X, y, options))


class ChosenAlpha(GLM):
    def fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, **params: Any) -> Self:
        """Choose `alpha_`, and fit all rows. `params` is metadata for the splitter."""
        counted = isinstance(self.alphas, Integral)
        grid: dict[str, Any] = {"n_lambdas": whole("alphas", self.alphas, 1)} if counted else {"lambdas": self.alphas}
        X, y, options = self._problem(X, y, sample_weight, offset)
        folds = splits(self, X, y, sample_weight, params)
        choosing = dict(folds=folds, metric=self.metric, rule=self.rule, relax=self.relax, lambda_min_ratio=self.eps)
        with warning_with():
            self.cross_validation_ = result = cross_validate(X, y, **choosing, **grid, **options)
        self.alphas_, self.alpha_ = np.asarray(result.lambdas), float(result.best.lam)
        return self._store(_refined(result.best, X, y, options) if result.gamma is None else result.best)

    def get_metadata_routing(self) -> MetadataRouter:
        """`fit` passes metadata, such as `groups`, on to the splitter."""
        to_split = MethodMapping().add(caller="fit", callee="split")
        router = MetadataRouter(owner=self).add_self_request(self)
        return router.add(splitter=check_cv(self.cv), method_mapping=to_split)
