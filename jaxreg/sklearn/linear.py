"""`ElasticNet` and `Lasso`. They inherit scikit-learn's parameters, tags and predictions, and replace its solver."""

from typing import Any, Self

import numpy as np
from sklearn import linear_model
from sklearn.utils.validation import validate_data

from jaxreg.sklearn import conventions
from jaxreg.sklearn.paths import enet_path
from jaxreg.sklearn.protocol import ARRAY, row_weights


class ElasticNet(linear_model.ElasticNet):
    """`sklearn.linear_model.ElasticNet`, solved by jaxreg: the same parameters, fitted attributes and optimum.

    `precompute`, `copy_X`, `selection` and `random_state` have no effect. An iteration, in `max_iter` and
    `n_iter_`, is 100 solver steps.
    """

    path = staticmethod(enet_path)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Fit y, (n,) or (n, K). The input is checked whatever `check_input` says."""
        self._validate_params()
        X, y = validate_data(self, X, y, multi_output=True, y_numeric=True, **ARRAY)
        dtype, X, weights = X.dtype, conventions.widened(X), row_weights(sample_weight, X)
        options = conventions.options(self.l1_ratio, self.positive, self.tol, self.max_iter)
        options.update({"weights": weights, "intercept": self.fit_intercept, "progress": False})

        # Each target has its own call, because under one gap for all, a large target would hide a small one's error.
        targets = conventions.widened(y).reshape(y.shape[0], -1).T
        warm = self.warm_start and hasattr(self, "coef_")
        starts = np.atleast_2d(self.coef_) if warm else [None] * len(targets)
        if len(starts) != len(targets):
            raise ValueError(f"warm_start needs the {len(starts)} targets of the last fit, but y has {len(targets)}")
        found = []
        for own, start in zip(targets, starts, strict=True):
            model = conventions.solved(X, own, self.alpha, start, options)
            found.append(conventions.attributes(model, X, own, weights, self.l1_ratio))
        conventions.store(self, found, y.shape[1:], dtype)
        return self


class Lasso(ElasticNet, linear_model.Lasso):
    """`sklearn.linear_model.Lasso`, solved by jaxreg. See `ElasticNet`."""
