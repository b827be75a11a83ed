"""`GLMRegressor` and `GLMRegressorCV`."""

from typing import Any

import jax
import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags, check_array, column_or_1d

from jaxreg import survival
from jaxreg._checks import Checks
from jaxreg.families import FAMILIES, Family
from jaxreg.inputs import response
from jaxreg.penalties import Penalty
from jaxreg.sklearn.glm import GLM, ChosenAlpha, GivenAlpha, named
from jaxreg.sklearn.protocol import row_weights


class _Regressor(RegressorMixin, GLM):
    def _target(self, y: Any, weights: np.ndarray | None) -> tuple[np.ndarray, Family, np.ndarray | None]:
        family = named(self.family)
        if family.response in ("classes", "two classes"):
            raise ValueError(f"family {family.name!r} predicts classes: use GLMClassifier or GLMClassifierCV")
        y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y", estimator=self)
        if family.response not in ("columns", "survival"):
            # The bounds keep two numbers outside [0, 1] from being taken for the labels of a binomial model.
            y = Checks().within("y", column_or_1d(y, warn=True), *family.bounds)
        return y, family, weights

    def _rows(self, values: np.ndarray) -> np.ndarray:
        return values

    def predict(self, X: Any, offset: Any = None) -> np.ndarray:
        """The response: the mean, the quantile or, for a Cox model, the relative risk."""
        return self._predict(X, offset, "response")

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """R² or, for a Cox model, the concordance index."""
        eta, family = self._predict(X, offset, "link"), self.model_.schema.family
        if family.response != "survival":
            return r2_score(y, family.mean(eta), sample_weight=sample_weight)
        y, weights = response.read(y, len(eta), family, Checks())[0], row_weights(sample_weight, eta)
        weights = np.ones(len(eta)) if weights is None else weights
        with jax.enable_x64(True):
            return survival.c_index(y[None], weights[None], eta[None, None]).item()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        family = FAMILIES.get(self.family) if isinstance(self.family, str) else self.family
        if isinstance(family, Family):  # A wrong one is for `fit` to report.
            tags.target_tags.multi_output = family.response in ("columns", "survival")
            tags.target_tags.positive_only = family.bounds[0] == 0
        return tags


class GLMRegressor(_Regressor, GivenAlpha):
    """`jaxreg.fit` as a regressor. X may be sparse, or a frame with categorical columns.

    Args:
        alpha: The lambda.
        family: Any but "multinomial" and "hinge". "binomial" fits proportions, and "cox" a y of (time, event).
        penalty: "l1", "l2" or any of jaxreg's penalties.
        fit_intercept: Whether to fit one.
        warm_start: Whether to start from the last fit.
        verbose: Whether to show a progress bar.

    The other parameters are those of `jaxreg.fit_path`.

    Attributes:
        model_: The `Fit`, with its `gap` and the `feature_names` of the coefficients.
        coef_: (p,), or (K, p) for K responses, where p counts each dummy.
        intercept_: A number, or (K,).
        n_iter_: The solver's steps.
    """

    def __init__(
        self,
        alpha: float = 0.01,
        *,
        family: str | Family = "gaussian",
        penalty: str | Penalty = "l1",
        fit_intercept: bool = True,
        standardize: bool = True,
        lower: Any = None,
        upper: Any = None,
        warm_start: bool = False,
        solver: str = "auto",
        tol: float | None = None,
        max_iter: int | None = None,
        verbose: bool = False,
    ) -> None:
        self._keep(locals())


class GLMRegressorCV(_Regressor, ChosenAlpha):
    """`jaxreg.cross_validate` as a regressor.

    Args:
        alphas: The size of the grid, or your own lambdas.
        eps: The grid's last lambda over its first, which is `lambda_min_ratio`. With None it may grow.
        cv: As everywhere in scikit-learn: by default 5 folds, not shuffled.

    `metric`, `rule` and `relax` are those of `jaxreg.cross_validate`. The other parameters and attributes are
    those of `GLMRegressor`.

    Attributes:
        alpha_: The lambda chosen.
        alphas_: The grid.
        cross_validation_: The `CrossValidation`, with the scores and the path.
    """

    def __init__(
        self,
        *,
        alphas: Any = 100,
        eps: float | None = None,
        cv: Any = None,
        metric: Any = "deviance",
        rule: str = "min",
        relax: Any = False,
        family: str | Family = "gaussian",
        penalty: str | Penalty = "l1",
        fit_intercept: bool = True,
        standardize: bool = True,
        lower: Any = None,
        upper: Any = None,
        solver: str = "auto",
        tol: float | None = None,
        max_iter: int | None = None,
        verbose: bool = False,
    ) -> None:
        self._keep(locals())
