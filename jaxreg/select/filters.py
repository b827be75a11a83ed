"""Filters, which judge each column by itself. Each returns a mask of the columns to keep."""

from typing import Any

import jax
import numpy as np

from jaxreg._arrays import Array, divide, dot, is_traced, namespace, root
from jaxreg._checks import whole
from jaxreg._devices import on_host
from jaxreg.engine.implicit import frozen
from jaxreg.inputs import design
from jaxreg.inputs.sparse import is_sparse
from jaxreg.inputs.task import Task

TILE = 2**20
"""Cells of X that the host centres at a time."""


def _centred(A: Array, weights: Array) -> Array:
    """Where the rows that have weight are all the same, this is exactly 0."""
    A = A - namespace(A, weights).asarray(A)[weights.argmax()]
    return A - dot(weights, A)


def _moments(task: Task, y: Array) -> tuple[Array, Array]:
    """Each column's variance, and its covariances with the columns of y."""
    X, y, weights = frozen((task.X, y, task.weights / task.weights.sum()))
    if is_sparse(X):
        X = design.shifted(X, design.typical(X, weights))
        factors = namespace(weights, y).concatenate([weights[None], weights * _centred(y, weights).T])
        sums = design.times(X.T, factors, ())
        return design.times(X.T.astype(float) ** 2, weights, ()) - sums[0] ** 2, sums[1:].T
    X = task.checks.within("X", X if is_traced(X) else on_host(X))
    weighted, width = weights * _centred(y, weights).T, task.p if is_traced(X, y, weights) else TILE // task.n + 1
    parts = []
    for j in range(0, task.p, width):
        Z = _centred(task.real(X[:, j : j + width]), weights)
        parts.append((dot(weights, Z * Z), dot(weighted, Z).T))
    return jax.tree.map(lambda *parts: namespace(*parts).concatenate(parts), *parts)


def _highest(task: Task, score: Array, size: Any, threshold: Array) -> Array:
    """Ties go to the earlier column. Under a transform, bad input keeps all columns, so that the fit sees it."""
    keep = score > threshold
    if size is not None:
        size = size if is_traced(size) else whole("size", size, 1)
        keep &= namespace(score).argsort(-score, stable=True).argsort() < size
    if task.checks.valid is not True:
        keep |= ~task.checks.valid
    return task.placement.deliver(keep)


def variance_filter(X: Any, y: Any = None, *, size: Any = None, threshold: Any = 0.0, weights: Any = None) -> Array:
    """Keep the columns whose variance is above `threshold`, and of those at most the `size` that vary most.

    By default it drops the constant columns. y is not used: it is there so that all filters are called alike.
    """
    task = Task(X, np.zeros(design.read(X)[0].shape[0]), (size, threshold), weights=weights)
    threshold = task.checks.scalar("threshold", threshold, 0)
    return _highest(task, _moments(task, np.zeros((task.n, 1)))[0], size, threshold)


def correlation_filter(
    X: Any, y: Any, *, size: Any = None, threshold: Any = None, weights: Any = None, family: Any = "gaussian"
) -> Array:
    """Keep the `size` columns most correlated with y, or those whose absolute correlation is above `threshold`.

    It looks at y, so a cross-validation on the columns that it kept from all rows understates the error.
    `family` says how to read y: "binomial" and "multinomial" take labels. For several responses or classes,
    the correlation is the root of the share of their pooled variance that the column explains.
    """
    if size is None and threshold is None:
        raise TypeError("correlation_filter needs size= or threshold=")
    task = Task(X, y, (size, threshold), weights=weights, family=family)
    if task.family.joint:
        raise ValueError("a censored time has no correlation: pass a numeric y")
    threshold = task.checks.scalar("threshold", 0.0 if threshold is None else threshold, 0, 1)
    y, share = frozen((task.y.reshape(task.n, -1), task.weights / task.weights.sum()))
    variance, covariance = _moments(task, y)
    spread = root(variance) * root(dot(share, _centred(y, share) ** 2).sum())
    return _highest(task, divide(root((covariance**2).sum(1)), spread), size, threshold)
