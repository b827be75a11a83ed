"""`ElasticNetCV` and `LassoCV`."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn import linear_model
from sklearn.utils.validation import validate_data

from jaxreg._checks import Checks, numbers
from jaxreg.crossval import cross_validate
from jaxreg.sklearn import conventions
from jaxreg.sklearn.paths import enet_path, lasso_path
from jaxreg.sklearn.protocol import ARRAY, row_weights, splits, warning_with


def _search(estimator: Any, l1_ratios: np.ndarray, X: Any, y: Any, sample_weight: Any, metadata: dict[str, Any]) -> int:
    """Fit the estimator, and return the place of the best of `l1_ratios`."""
    estimator._validate_params()
    Checks().within("l1_ratio", numbers("l1_ratio", l1_ratios), 0, 1, axes=("position",))
    X, y = validate_data(estimator, X, y, y_numeric=True, **ARRAY)
    weights = row_weights(sample_weight, X)
    folds = splits(estimator, X, y, weights, metadata)
    dtype, X, y = X.dtype, conventions.widened(X), conventions.widened(y)
    intercept, positive = bool(estimator.fit_intercept), estimator.positive
    grids = conventions.grids(estimator.alphas, estimator.eps, l1_ratios, X, y, weights, intercept, positive)

    scores, candidates = [], []
    for l1_ratio, alphas in zip(l1_ratios, grids, strict=True):
        options = conventions.options(l1_ratio, positive, estimator.tol, estimator.max_iter)
        options.update({"weights": weights, "intercept": intercept, "progress": bool(estimator.verbose)})
        with warning_with():
            result = cross_validate(X, y, folds=folds, lambdas=alphas, **options)
        # Unlike in `result.mean`, all folds count alike. One that holds out no weight has no score.
        errors = np.nanmean(result.scores, 0)
        place = errors.argmin()
        scores.append(result.scores.T)
        candidates.append((errors[place], alphas[place], result.path[place], options))

    best = int(np.argmin([error for error, *_ in candidates]))
    _, estimator.alpha_, start, options = candidates[best]
    model = conventions.solved(X, y, estimator.alpha_, start, options)
    estimator.alphas_ = grids if isinstance(estimator.alphas, Integral) and len(grids) > 1 else grids[0]
    estimator.mse_path_ = np.squeeze(scores).astype(dtype)
    conventions.store(estimator, [conventions.attributes(model, X, y, weights, l1_ratios[best])], (), dtype)
    return best


class ElasticNetCV(linear_model.ElasticNetCV):
    """`sklearn.linear_model.ElasticNetCV`, solved by jaxreg: the same parameters, grid, folds and fitted attributes.

    `precompute`, `copy_X`, `selection`, `random_state` and `n_jobs` have no effect, and `verbose` shows a
    progress bar. An iteration, in `max_iter` and `n_iter_`, is 100 solver steps.
    """

    path = staticmethod(enet_path)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Choose `alpha_` and `l1_ratio_`, and fit all rows. `params` is metadata for the splitter."""
        l1_ratios = np.atleast_1d(self.l1_ratio)
        self.l1_ratio_ = l1_ratios[_search(self, l1_ratios, X, y, sample_weight, params)]
        return self


class LassoCV(linear_model.LassoCV):
    """`sklearn.linear_model.LassoCV`, solved by jaxreg. See `ElasticNetCV`."""

    path = staticmethod(lasso_path)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Choose `alpha_`, and fit all rows. `params` is metadata for the splitter."""
        _search(self, np.ones(1), X, y, sample_weight, params)
        return self
