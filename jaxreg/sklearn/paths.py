"""`enet_path` and `lasso_path`, which are also the estimators' `path`."""

from typing import Any

import numpy as np
from sklearn.utils import check_X_y

from jaxreg._checks import Checks, whole
from jaxreg.fitting import fit_path
from jaxreg.sklearn import conventions
from jaxreg.sklearn.protocol import ARRAY, warning_with

WITHOUT_EFFECT = frozenset(
    ["precompute", "Xy", "copy_X", "coef_init", "check_input", "random_state", "selection", "do_screening"]
) | {"early_stopping"}
"""These steer scikit-learn's solver, and leave the optimum as it is."""


def enet_path(
    X: Any,
    y: Any,
    *,
    l1_ratio: float = 0.5,
    eps: float = 1e-3,
    n_alphas: int = 100,
    alphas: Any = None,
    verbose: bool | int = False,
    return_n_iter: bool = False,
    positive: bool = False,
    tol: float = 1e-4,
    max_iter: int = 1000,
    **params: Any,
) -> tuple[Any, ...]:
    """As `sklearn.linear_model.enet_path`: no intercept, and the multi-task penalty if y is (n, K).

    Returns the alphas in descending order, the coefficients as (p, alphas) or (K, p, alphas), the duality gaps
    and, if asked, the counts of iterations.
    """
    if unknown := params.keys() - WITHOUT_EFFECT:
        raise ValueError(f"Unexpected parameters: {', '.join(sorted(unknown))}")
    Checks().scalar("l1_ratio", l1_ratio, 0, 1)
    Checks().require(eps > 0, f"eps must be above 0, not {eps}")
    X, y = check_X_y(X, y, multi_output=True, y_numeric=True, **ARRAY)
    dtype, X, y = X.dtype, conventions.widened(X), conventions.widened(y)
    if positive and y.ndim > 1:
        raise ValueError(f"positive=True needs a y of one dimension, but it has shape {y.shape}")

    (alphas,) = conventions.grids(n_alphas if alphas is None else alphas, eps, [l1_ratio], X, y, None, False, positive)
    options = conventions.options(l1_ratio, positive, tol, whole("max_iter", max_iter, 1), multi_task=y.size > len(y))
    with warning_with():
        path = fit_path(X, y, lambdas=alphas, **options | {"intercept": False, "progress": bool(verbose)})

    squared_error = (1 - path.deviance_ratio) * (y**2).sum() / len(y)
    sizes = np.linalg.norm(np.atleast_3d(path.coef), axis=-1)
    gaps = conventions.absolute_gap(path.gap, squared_error, sizes, alphas, l1_ratio)
    results = alphas, path.coef.reshape(len(alphas), -1, *y.shape[1:]).T.astype(dtype), gaps
    return (*results, conventions.iterations(path.n_iter)) if return_n_iter else results


def lasso_path(X: Any, y: Any, **options: Any) -> tuple[Any, ...]:
    """As `sklearn.linear_model.lasso_path`: `enet_path` with `l1_ratio=1`."""
    return enet_path(X, y, l1_ratio=1.0, **options)
