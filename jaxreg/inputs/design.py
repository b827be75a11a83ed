"""The matrix X."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import DTypeLike

from jaxreg._arrays import Array, namespace
from jaxreg._checks import Checks, numbers

ALIGNMENT = 64
"""JAX uses host memory with this alignment in place."""


def read(X: Any) -> tuple[Array, tuple[Any, ...] | None]:
    """X as an array, and the names of its columns if it has any. Only on an accelerator does it stay with JAX."""
    if hasattr(X, "nnz"):
        raise TypeError("X is sparse, which is not supported: pass X.toarray()")
    names = tuple(X.columns) if hasattr(X, "columns") else None
    if not isinstance(X, jax.Array) or isinstance(X, jax.core.Tracer) or all(d.platform == "cpu" for d in X.devices()):
        X = numbers("X", X)
    if X.ndim != 2 or not X.shape[1]:
        raise ValueError(f"X must be (rows, columns), with a column at least, but has shape {X.shape}")
    return X, names


def typical(array: Array, weights: Array) -> Array:
    """The median of three spread-out rows that have weight.

    Taking it off does as much for precision as centring would, leaves a constant exactly 0, and is not
    moved by one wild value, which may be held out of a fold.
    """
    total = np.arange(1.0, len(array) + 1) if isinstance(weights, jax.core.Tracer) else np.cumsum(weights)
    a, b, c = array[np.searchsorted(total, total[-1] * np.array([1, 3, 5]) / 6)]
    xp = namespace(array)
    return xp.maximum(xp.minimum(a, b), xp.minimum(xp.maximum(a, b), c))


def padded(X: Array, origin: Array, shape: tuple[int, int], intercept: bool, dtype: DTypeLike, checks: Checks) -> Array:
    """The engine's own copy: `X - origin` in the corner of zeros, with the intercept's column last."""
    n, p = X.shape
    if isinstance(X, jax.Array):
        inner = checks.within("X", X).astype(dtype) - origin.astype(dtype)
        return jnp.pad(inner, ((0, shape[0] - n), (0, shape[1] - p))).at[:, -1].set(intercept)
    size = shape[0] * shape[1] * np.dtype(dtype).itemsize
    raw = np.empty(size + ALIGNMENT, np.uint8)
    first = -raw.ctypes.data % ALIGNMENT
    copy = raw[first : first + size].view(dtype).reshape(shape)
    copy[n:], copy[:n, p:], copy[:, -1] = 0, 0, intercept
    origin, step = origin.astype(np.float64), max(2**15 // p, 16)
    with np.errstate(all="ignore"):
        for row in range(0, n, step):  # In pieces that stay in the cache, whatever X's order and type.
            piece = copy[row : min(row + step, n)]
            np.subtract(X[row : row + step], origin, out=piece[:, :p])
            if not np.isfinite(np.dot(piece.ravel(), piece.ravel())):
                checks.within("X", X)
                raise ValueError(f"X is too large to square in {np.dtype(dtype)} near row {row}: rescale it")
    return copy
