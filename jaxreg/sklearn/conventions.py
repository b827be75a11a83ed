"""scikit-learn's elastic net, in the terms of the three calls."""

from numbers import Integral
from typing import Any

import numpy as np

from jaxreg._arrays import Array
from jaxreg._checks import Checks, numbers, whole
from jaxreg.fitting import Common, fit
from jaxreg.penalties import L1, ElasticNet, GroupLasso, Penalty
from jaxreg.results import Fit
from jaxreg.sklearn.protocol import warning_with

STEPS = 100
"""Solver steps that count as one iteration. A step may move one feature, where scikit-learn's sweep moves all."""
ATTEMPT = 10_000
"""The most steps spent on a gap that was not asked for."""
SMALLEST_ALPHA = 1e-15
"""scikit-learn's whole grid, if no column is correlated with y."""


def options(l1_ratio: float, positive: bool, tol: float, max_iter: int | None, multi_task: bool = False) -> Common:
    """The options that solve scikit-learn's problem, and no less accurately than it would."""
    penalty: Penalty = L1() if l1_ratio == 1 else ElasticNet(l1_ratio)  # `L1` has a faster method of its own.
    return Common(
        penalty=GroupLasso(l1_ratio=l1_ratio) if multi_task else penalty,
        standardize=False,
        lower=0 if positive else None,
        # scikit-learn's `tol` also bounds its coefficients' last change, and their error is the root of the gap.
        tol=min(tol, max(tol**2, 1e-10)),
        max_iter=None if max_iter is None else STEPS * max_iter,
    )


def solved(X: Any, y: Array, alpha: float, start: Any, options: Common) -> Fit:
    """The fit that an estimator keeps. `start` is coefficients, a `Fit` at this alpha, or None.

    On easy data scikit-learn ends far inside its `tol`, so a far smaller gap is tried first. Where the data are
    too ill-conditioned for that, the attempt is dropped. A whole path would lose too much time to such attempts.
    """
    sharp = min(options["tol"], max(options["tol"] ** 1.5, 1e-12))
    if isinstance(start, Fit) and start.gap <= sharp:
        return start
    attempt = options | {"tol": sharp, "max_iter": min(options["max_iter"] or ATTEMPT, ATTEMPT)}
    with warning_with(None):
        model = fit(X, y, alpha, warm_start=start, **attempt)
    with warning_with():
        return model if model.converged else fit(X, y, alpha, warm_start=start, **options)


def widened(array: Any) -> Any:
    """In float64, since no gap as small as scikit-learn's default can be certified in float32."""
    return array.astype(np.float64, copy=False)


def iterations(steps: Array) -> Any:
    """As Python's integers."""
    return (-(-np.asarray(steps) // STEPS)).tolist()


def largest_correlation(X: Any, y: Array, weights: Array | None, intercept: bool, positive: bool) -> float:
    """The smallest alpha at which the lasso, or the multi-task lasso, is 0."""
    shares = np.full(len(y), 1 / len(y)) if weights is None else weights / weights.sum()
    y = y.reshape(len(y), -1)
    for _ in range(2 * intercept):  # What rounding leaves of the mean would be multiplied by the columns' means.
        y = y - shares @ y
    products = X.T @ (shares[:, None] * y)
    return products.max() if positive else np.linalg.norm(products, axis=1).max()


def grids(alphas: Any, eps: float, l1_ratios: Array, *problem: Any) -> np.ndarray:
    """(l1_ratios, alphas), descending. `alphas` is a count or a list, and `problem` is for `largest_correlation`."""
    if not isinstance(alphas, Integral):
        Checks().within("alphas", numbers("alphas", alphas), 0, axes=("position",))
        return np.tile(np.sort(alphas)[::-1], (len(l1_ratios), 1))
    if 0 in l1_ratios:
        raise ValueError("Automatic alpha grid generation needs l1_ratio > 0: for a ridge, give a list of alphas")
    count, tops = whole("alphas", alphas, 1), largest_correlation(*problem) / np.asarray(l1_ratios)[:, None]
    return np.where(tops > SMALLEST_ALPHA, tops * np.geomspace(1, eps, count), SMALLEST_ALPHA)


def absolute_gap(gap: Array, squared_error: Array, sizes: Array, alpha: Array, l1_ratio: float) -> Array:
    """The duality gap in the unit of the objective. `sizes` is (..., p), the norm of each column's coefficients."""
    penalty = l1_ratio * sizes.sum(-1) + (1 - l1_ratio) * (sizes**2).sum(-1) / 2
    return gap * (squared_error / 2 + alpha * penalty)


def attributes(
    model: Fit, X: Any, y: Array, weights: Array | None, l1_ratio: float
) -> tuple[Array, Array, Array, Array]:
    """One target's coefficients, intercept, duality gap and steps."""
    squared_error = np.average((y - X @ model.coef - model.intercept) ** 2, weights=weights) if model.gap else 0
    gap = absolute_gap(model.gap, squared_error, abs(model.coef), model.lam, l1_ratio)
    return model.coef, model.intercept, gap, model.n_iter


def store(estimator: Any, targets: list[tuple[Array, ...]], tail: tuple[int, ...], dtype: np.dtype) -> None:
    """Set the fitted attributes from those of each target. `tail` is the shape of a row of y."""
    coef, intercept, gap, steps = (np.array(own[0] if len(own) == 1 else own) for own in zip(*targets, strict=True))
    estimator.coef_ = coef.astype(dtype)
    estimator.intercept_ = intercept.astype(dtype).reshape(tail)[()] if estimator.fit_intercept else 0.0
    estimator.dual_gap_ = gap.astype(dtype)[()]
    estimator.n_iter_ = iterations(steps)
