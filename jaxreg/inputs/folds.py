"""Every form of `folds`, as the rows that train and test each fold."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxreg._arrays import Array, namespace
from jaxreg._checks import labelled, whole
from jaxreg._resources import require_memory


class Splits(NamedTuple):
    train: Array
    """(folds, n), how often each row counts."""
    test: Array
    """(folds, largest size), the held-out rows, and n past each fold's own size."""
    sizes: np.ndarray
    names: Sequence[Any]
    partition: bool
    """Each row is held out by one fold and trains all others."""

    def held_out(self, array: Array) -> Array:
        """(folds, largest size, ...), each fold's rows of an array, and then zeros."""
        xp = namespace(array, self.test)
        return xp.concatenate([array, xp.zeros_like(array[:1])])[self.test]


def _scramble(bits: Array) -> Array:
    """A bijection of 32-bit words whose output looks random."""
    for factor in (0x85EBCA6B, 0xC2B2AE35):
        bits = (bits ^ (bits >> 16)) * np.uint32(factor)
    return bits ^ (bits >> 16)


def shuffled(seed: Any, n: int, strata: Array | None, stream: int = 1) -> Array:
    """The rows in random order, one class after the other. Each `stream` of a seed is independent.

    The order is the same on the host and under a transform, in any precision and any release.
    """
    if isinstance(seed, jax.Array) and (seed.shape or not jnp.issubdtype(seed.dtype, jnp.integer)):
        seed = jax.random.bits(seed, dtype=jnp.uint32)
    word: Array
    if isinstance(seed, jax.core.Tracer):
        word = jnp.asarray(seed).astype(jnp.uint32)[None]
    else:
        word = np.array([whole("seed", seed, 0) % 2**32], np.uint32)
    order = _scramble(_scramble(np.arange(stream * n, (stream + 1) * n, dtype=np.uint32)) + _scramble(~word)).argsort()
    xp = namespace(order, strata)
    return order if strata is None else xp.asarray(order)[xp.argsort(xp.asarray(strata)[order], stable=True)]


def _require_room(count: int, n: int) -> None:
    require_memory({f"{count:,} folds of {n:,} rows": 5 * count * n})


def _dealt(count: int, seed: Any, n: int, strata: Array | None) -> Splits:
    """Deal the shuffled rows out like cards, one class after the other."""
    if count > n:
        raise ValueError(f"folds is {count}, but X has only {n} rows")
    _require_room(count, n)
    order = shuffled(seed, n, strata)
    xp = namespace(order)
    test = xp.concatenate([order, np.full(-n % count, n)]).reshape(-1, count).T
    train = order.argsort() % count != np.arange(count)[:, None]
    return Splits(train, xp.sort(test), np.bincount(np.arange(n) % count), range(count), True)


def _indices(fold: int, part: str, rows: Any, n: int) -> np.ndarray:
    rows = np.asarray(rows)
    if rows.dtype == bool and rows.shape == (n,):
        rows = np.flatnonzero(rows)
    if not rows.size:
        raise ValueError(f"folds: fold {fold} has no {part} rows")
    if rows.ndim != 1 or rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= n:
        raise ValueError(f"folds: the {part} rows of fold {fold} must be integers from 0 to {n - 1}")
    return rows


def _listed(pairs: Sequence[Any], names: Sequence[Any], n: int) -> Splits:
    train = np.stack(
        [np.bincount(_indices(k, "training", pair[0], n), minlength=n).astype(np.int16) for k, pair in enumerate(pairs)]
    )
    tests = [_indices(k, "test", pair[1], n) for k, pair in enumerate(pairs)]
    sizes = np.array([len(rows) for rows in tests])
    test = np.full((len(tests), sizes.max()), n)
    test[np.arange(sizes.max()) < sizes[:, None]] = np.concatenate(tests)
    once = np.array_equal(np.sort(np.concatenate(tests)), np.arange(n))
    partition = once and (train.sum(1) + sizes == n).all() and train.max() == 1
    return Splits(
        train, test, sizes, names, bool(partition and not any(train[k, rows].any() for k, rows in enumerate(tests)))
    )


def read(folds: Any, seed: Any, X: Any, y: Any, n: int, strata: Array | None) -> Splits:
    """X and y are as the caller gave them, for a splitter to look at."""
    if isinstance(folds, jax.core.Tracer):
        raise TypeError("folds cannot be traced, since it sets the shapes: close over it, or trace seed")
    if isinstance(folds, Integral | float | str | None):
        return _dealt(whole("folds", folds, 2), seed, n, strata)
    if hasattr(folds, "split"):
        data = np.empty((n, 0)) if isinstance(X, jax.Array) else X, None if isinstance(y, jax.core.Tracer) else y
        if hasattr(folds, "get_n_splits"):
            _require_room(folds.get_n_splits(*data), n)
        folds = folds.split(*data)
    if not hasattr(folds, "shape"):
        folds = list(folds)
        if folds and all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in folds):
            return _listed(folds, range(len(folds)), n)
    names, label = labelled("folds", folds, n, "row")
    if len(names) < 2:
        raise ValueError("folds must have at least two different labels")
    _require_room(len(names), n)
    return _listed([(label != k, label == k) for k in range(len(names))], names.tolist(), n)
