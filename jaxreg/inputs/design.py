"""The matrix X."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import DTypeLike

from jaxreg._arrays import Array, linear, namespace
from jaxreg._checks import Checks, numbers
from jaxreg._devices import partitioned
from jaxreg._resources import cores, require_memory, threads
from jaxreg.engine.plan import bucket, is_sharded, platform
from jaxreg.engine.prepare import block_products
from jaxreg.engine.problem import Products
from jaxreg.engine.tiles import Tiles
from jaxreg.inputs import frames, sparse

ALIGNMENT = 64
"""JAX uses host memory with this alignment in place."""
TILE = 2**16


def read(X: Any) -> tuple[Array, frames.Coding | None]:
    """X as an array, and its coding if it is a frame. It stays with JAX on an accelerator, or if sharded."""
    X, coding = frames.encode(X) if frames.is_frame(X) else (X, None)
    if sparse.is_sparse(X):
        X = sparse.read(X)
    elif is_sharded(X):
        X = partitioned(X)
    elif (
        not isinstance(X, jax.Array) or isinstance(X, jax.core.Tracer) or all(d.platform == "cpu" for d in X.devices())
    ):
        X = numbers("X", X)
    if X.ndim != 2 or not X.shape[1]:
        raise ValueError(f"X must be (rows, columns), with a column at least, but has shape {X.shape}")
    return X, coding


def typical(array: Array, weights: Array) -> Array:
    """The median of three spread-out rows that have weight.

    Taking it off does as much for precision as centring would, leaves a constant exactly 0, and is not
    moved by one wild value, which may be held out of a fold. It is 0 for a column that is mostly zeros.
    """
    total = np.arange(1.0, len(weights) + 1) if isinstance(weights, jax.core.Tracer) else np.cumsum(weights)
    rows = array[np.searchsorted(total, total[-1] * np.array([1, 3, 5]) / 6)]
    a, b, c = rows.toarray() * sparse.full_columns(array, weights) if sparse.is_sparse(array) else rows
    xp = namespace(array)
    return xp.maximum(xp.minimum(a, b), xp.minimum(xp.maximum(a, b), c))


def shifted(X: Array, origin: Array) -> Array:
    return sparse.shifted(X, origin) if sparse.is_sparse(X) else X - origin


def _require_squares(squares: Array, X: Array, checks: Checks) -> None:
    """A sum of squares vouches for all its terms, which spares X a pass of its own."""
    if not np.isfinite(squares).all():
        checks.within("X", X.data if sparse.is_sparse(X) else X)
        raise ValueError(f"X or y is too large to square in {squares.dtype}: rescale it")


def columns(
    X: Array, origin: Array, shape: tuple[int, int], intercept: bool, dtype: DTypeLike, checks: Checks
) -> Array:
    """The engine's own copy: `X - origin`, transposed, in the corner of zeros, with the intercept's column last."""
    n, p = X.shape
    if sparse.is_sparse(X):
        tiles = sparse.tiles(sparse.shifted(X, origin), shape, intercept, dtype, platform(X) == "cpu")
        _require_squares(np.einsum("ij,ij->", tiles.values, tiles.values), X, checks)
        return tiles
    if isinstance(X, jax.Array):
        inner = checks.within("X", X).astype(dtype) - origin.astype(dtype)
        return jnp.pad(inner.T, ((0, shape[0] - p), (0, shape[1] - n))).at[-1].set(intercept)
    size = shape[0] * shape[1] * np.dtype(dtype).itemsize
    require_memory({f"a copy of X ({n:,} x {p:,})": size})
    raw = np.empty(size + ALIGNMENT, np.uint8)
    first = -raw.ctypes.data % ALIGNMENT
    copy = raw[first : first + size].view(dtype).reshape(shape)
    copy[p:], copy[:p, n:], copy[-1] = 0, 0, intercept
    origin, width = origin.astype(np.float64)[:, None], min(max(TILE // n, 128), -(-p // 2))

    @np.errstate(all="ignore")
    def fill(j: int) -> None:
        """In tiles that stay in the cache, whatever X's order and type."""
        band = copy[j : min(j + width, p), :n]
        for i in range(0, n, TILE // 128):
            rows = slice(i, i + TILE // 128)
            np.subtract(X[rows, j : j + width].T, origin[j : j + width], out=band[:, rows])
        _require_squares(np.einsum("ij,ij->", band, band), X, checks)

    with threads(min(cores(), 8)) as pool:  # Under a million cells, starting a thread takes longer than it saves.
        list((pool.map if n * p > 2**20 else map)(fill, range(0, p, width)))
    return copy


def _products(X: Array, origin: Array, intercept: bool, y: Array, weights: Array, rows: Array | None) -> Array:
    """Of X, the intercept and y, on some rows or all. BLAS does half of a symmetric product, and X is not copied."""
    n, p = X.shape
    count, step = n if rows is None else len(rows), max(2**20 // p, 2 * p)
    Z, sums = np.empty((min(count, step), p + 1 + y.shape[1]), y.dtype), None
    for first in range(0, count, step):
        part = slice(first, min(first + step, n)) if rows is None else rows[first : first + step]
        Z = Z[: count - first]
        np.subtract(X[part], origin, out=Z[:, :p])
        Z[:, p], Z[:, p + 1 :] = intercept, y[part]
        if (weights[part] != 1).any():
            Z *= np.sqrt(weights[part, None])
        sums = Z.T @ Z if sums is None else Z.T @ Z + sums
    return sums


def times(X: Array, coef: Array, tail: tuple[int, ...]) -> Array:
    """`linear`, for an X that may be sparse."""
    if not sparse.is_sparse(X):
        return linear(X, coef, tail)
    (n, p), axis = X.shape, coef.ndim - 1 - len(tail)
    xp = namespace(coef)
    front = xp.moveaxis(coef, axis, 0)
    if xp is np:
        product = X @ front.reshape(p, -1)
    else:
        tiles = sparse.tiles(X, (p + 1, n), False, coef.dtype, platform(coef) == "cpu")
        product = jax.jit(Tiles.times)(tiles, front.reshape(p, -1))
    return xp.moveaxis(product.reshape(n, *front.shape[1:]), 0, axis)


def cross_products(
    X: Array, origin: Array, y: Array, weights: Array, blocks: Array | None, size: int, intercept: bool, checks: Checks
) -> Products:
    """Those of what `columns` would return, over all rows or over each of `blocks`, which n pads."""
    (n, p), y = X.shape, y.reshape(len(weights), -1)
    outputs = y.shape[1]
    if namespace(X, y, weights, blocks) is not np:
        Z = columns(X, origin, (size, bucket(n + 1)), intercept, y.dtype, checks)
        return block_products(Z, y, weights, blocks)
    origin, parts = origin.astype(np.float64), [None] if blocks is None else [block[block < n] for block in blocks]
    with np.errstate(all="ignore"):
        if sparse.is_sparse(X):
            sums = sparse.products(sparse.shifted(X, origin), np.c_[np.full(n, intercept), y[:n]], weights, parts)
        else:
            sums = [_products(X, origin, intercept, y, weights, rows) for rows in parts]
    full = np.zeros((len(sums), size + outputs, size), y.dtype)
    for own, products in zip(full, sums, strict=True):
        own[:p, :p], own[size - 1 :, :p], own[:p, -1], own[size - 1 :, -1] = (
            products[:p, :p],
            products[p:, :p],
            products[:p, p],
            products[p:, p],
        )
    _require_squares(np.array([products.trace() for products in sums]), X, checks)
    squares = np.array([products[p + 1 :, p + 1 :].trace() for products in sums])
    return Products(full[:, :size], full[:, size:].mT.reshape(len(full), -1), squares)
