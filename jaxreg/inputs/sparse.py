"""A SciPy sparse X, which is never made dense."""

__lazy_modules__ = ["scipy.sparse"]

from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import DTypeLike

from jaxreg._arrays import Array, is_traced
from jaxreg._checks import numbers
from jaxreg.engine.plan import bucket
from jaxreg.engine.tiles import LENGTH, Tiles

BLOCK = {True: 256, False: 2**17}
"""The most tiles in one step of a product: on a CPU they stay in the cache, and elsewhere each step is a launch."""


def is_sparse(X: Any) -> bool:
    return hasattr(X, "nnz") and scipy.sparse.issparse(X)


def read(X: Any) -> Any:
    """By columns, with duplicates summed. It shares the caller's memory where nothing has to change."""
    if X.ndim != 2:
        return X
    dtype = X.dtype if numbers("X", np.empty(0, X.dtype)).dtype in (np.float32, bool) else np.float64
    X = scipy.sparse.csc_array(X.astype(dtype, copy=False))  # Small integers would overflow in the sums.
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    if not np.isfinite(X.data).all():
        cells = X.tocsr().tocoo()
        k = np.argmin(np.isfinite(cells.data))
        raise ValueError(f"X must be finite, but is {cells.data[k]} at row {cells.row[k]}, column {cells.col[k]}")
    return X if X.dtype != bool else X.astype(np.float64)


def full_columns(X: Any, weights: Array) -> np.ndarray:
    """Those with entries in most rows. Only they can have a mean that is large beside their spread."""
    if is_traced(weights) or np.ptp(weights) == 0:
        return np.diff(X.indptr) > X.shape[0] / 2
    return weights @ (X != 0) > weights.sum() / 2


def shifted(X: Any, origin: np.ndarray) -> Any:
    """X - origin, where few columns have one."""
    if not origin.any():
        return X
    return X - scipy.sparse.csc_array(np.ones((X.shape[0], 1))) @ scipy.sparse.csc_array(origin[None])


def tiles(X: Any, shape: tuple[int, int], intercept: bool, dtype: DTypeLike, on_cpu: bool) -> Tiles:
    """As `design.columns`. Padding is in the last row."""
    (n, p), (size, height) = X.shape, shape
    counts = np.zeros(size, np.int64)
    counts[:p], counts[-1] = np.diff(X.indptr), height * intercept
    each = -(-counts // LENGTH)
    ends, used = each.cumsum(), int(each.sum())
    block = min(BLOCK[on_cpu], 1 << used.bit_length())
    total = bucket(used // block + 1) * block if used > 8 * block else block << (used // block).bit_length()

    # Entries fill their column's tiles from the front. Sorting by a coarse row takes one pass of a radix sort.
    filled = (
        np.arange(LENGTH) < (counts.repeat(each) - LENGTH * (np.arange(used) - (ends - each).repeat(each)))[:, None]
    )
    rows, values = np.full((total, LENGTH), height - 1, np.int32), np.zeros((total, LENGTH), dtype)
    rows[:used][filled] = np.concatenate([X.indices, np.arange(counts[-1], dtype=X.indices.dtype)])
    with np.errstate(over="ignore"):
        values[:used][filled] = np.concatenate([X.data, np.ones(counts[-1], X.dtype)])
    owner = np.pad(np.arange(size, dtype=np.int32).repeat(each), (0, total - used), constant_values=size)
    order = np.r_[np.argsort((rows[:used, 0] * (255 / n)).clip(max=255).astype(np.uint8), stable=True), used:total]
    by_column = np.empty(total, np.int32)
    by_column[order] = np.arange(total)
    spans = np.stack([ends - each, ends], 1).astype(np.int32)
    return Tiles(rows.take(order, 0), values.take(order, 0), owner[order], by_column, spans, height, block)


def products(X: Any, others: np.ndarray, weights: np.ndarray, parts: list[Any]) -> list[np.ndarray]:
    """The weighted cross products of X beside `others`, on each part of the rows. None is all of them."""
    Z = scipy.sparse.diags_array(np.sqrt(weights[: len(others)])) @ scipy.sparse.hstack([X, others], format="csr")
    return [(own.T @ own).toarray() for own in (Z if rows is None else Z[rows] for rows in parts)]
