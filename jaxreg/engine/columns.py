"""Columns of X, standardized as they are used, so that all members share one copy."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jax.typing import DTypeLike

from jaxreg._arrays import Array, dot, pytree
from jaxreg.engine.linalg import (
    PANEL,
    by_output,
    gram,
    inner,
    left_transposed,
    matrix_of,
    running_total,
    total,
    transposed,
)
from jaxreg.engine.plan import is_sharded
from jaxreg.engine.tiles import Tiles

type Map = Callable[[Array], Array]


class Columns(NamedTuple):
    """Z = (X - mean) * scale, with each column held as a row, which makes gathering them cheap.

    With K outputs, each column and each row stands for K neighbouring entries of a vector.
    """

    raw: Array  # (columns, n)
    mean: Array  # (columns, 1), as is the next
    scale: Array

    @staticmethod
    def of(X: Array, mean: Array, scale: Array) -> "Columns":
        return (SparseColumns if isinstance(X, Tiles) else Columns)(X, mean, scale)

    @staticmethod
    def plain(X: Array, dtype: DTypeLike) -> "Columns":
        """As they are held."""
        return Columns.of(X, jnp.zeros((len(X), 1), dtype), jnp.ones((len(X), 1), dtype))

    def take(self, index: Array, copied: bool) -> "Columns":
        if not copied:
            return PickedColumns(Picks(self.raw, index), self.mean[index], self.scale[index])
        return Columns(*(a.at[index].get(mode="promise_in_bounds") for a in self))

    def dense(self, index: Array | None = None) -> Array:
        """Z', (columns, n), or some of it."""
        raw, mean, scale = self if index is None else (a[index] for a in self)
        return (raw - mean) * scale

    def _raw_times(self, b: Array) -> Array:
        return left_transposed(self.raw, b)

    def _raw_back(self, r: Array) -> Array:
        return by_output(self.raw, r)

    def times(self, b: Array) -> Array:
        """Z b."""
        wide = b.reshape(len(self.raw), -1)
        return (self._raw_times(self.scale * wide) - inner(self.mean * self.scale, wide)).reshape(-1, b.shape[1])

    def back(self, r: Array) -> Array:
        """Z' r."""
        wide = r.reshape(self.raw.shape[1], -1)
        return ((self._raw_back(wide) - self.mean * total(wide)) * self.scale).reshape(-1, r.shape[1])

    def squares(self, weights: Array) -> Array:
        """(Z * Z)' weights."""
        return by_output(self.dense() ** 2, weights)

    def single(self, factor: Array, counted: Array) -> tuple[Map, Map]:
        """`times` and `back` in float32, with a factor on each column. Rows that are not `counted` may be huge."""
        # Z is copied in both orders, since each product is faster in one. Flat, the second takes one copy and not two.
        columns = jnp.where(counted, self.dense() * factor, 0).astype(jnp.float32)
        rows = lax.optimization_barrier(lax.optimization_barrier(columns).T.ravel()).reshape(columns.shape[::-1])
        return lambda b: by_output(rows, b), lambda r: by_output(columns, r)

    def gram(self, weights: Array, dtype: DTypeLike) -> Array:
        """Z' diag(weights) Z, with the products in `dtype`."""
        root = jnp.sqrt(weights)

        def chunk(first: Array, size: int) -> Array:
            raw, part = (lax.dynamic_slice_in_dim(a, first, size, -1) for a in (self.raw, root))
            return (self._replace(raw=raw).dense() * part).astype(dtype)

        return gram(chunk, len(weights), is_sharded(self.raw)).astype(self.raw.dtype)


@pytree
class Picks:
    """Stands for `X[index]`."""

    X: Array
    index: Array

    def __len__(self) -> int:
        return len(self.index)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.X.shape[1]

    def __getitem__(self, some: Array) -> Array:
        return self.X.at[self.index[some]].get(mode="promise_in_bounds")


class PickedColumns(Columns):
    """`raw` is `Picks`. Products gather a panel of them at a time, so no copy of them all is held."""

    def _panels(self) -> Array:
        return jnp.arange(len(self.raw), dtype=jnp.int32).reshape(-1, PANEL)

    def dense(self, index: Array | None = None) -> Array:
        return super().dense(slice(None) if index is None else index)

    def _raw_times(self, b: Array) -> Array:
        def add(sums: Array, panel: Array) -> tuple[Array, None]:
            return sums + dot(transposed(b[panel]), self.raw[panel]), None

        return lax.scan(add, jnp.zeros((b.shape[1], self.raw.shape[1]), b.dtype), self._panels())[0].T

    def _raw_back(self, r: Array) -> Array:
        return lax.map(lambda panel: by_output(self.raw[panel], r), self._panels()).reshape(-1, r.shape[1])

    def squares(self, weights: Array) -> Array:
        sums = lax.map(lambda panel: by_output(self.dense(panel) ** 2, weights), self._panels())
        return sums.reshape(-1, weights.shape[1])


class SparseColumns(Columns):
    """`raw` is `Tiles`. No mean is large beside its column's spread, so centring after a product loses nothing."""

    def take(self, index: Array, copied: bool) -> "Columns":
        raw = self.raw.take(index)
        return Columns.of(raw.unpacked() if copied else raw, self.mean[index], self.scale[index])

    def _raw_times(self, b: Array) -> Array:
        return self.raw.times(b)

    def _raw_back(self, r: Array) -> Array:
        return self.raw.back(r)

    def squares(self, weights: Array) -> Array:
        wide = weights.reshape(self.raw.n, -1)

        def beyond_zero(values: Array, owner: Array) -> Array:
            return values * (values - 2 * self.mean.at[owner].get(mode="clip"))

        sums = self.raw.back(wide, beyond_zero) + self.mean**2 * total(wide)
        return (jnp.maximum(sums, 0) * self.scale**2).reshape(-1, weights.shape[1])

    def single(self, factor: Array, counted: Array) -> tuple[Map, Map]:
        scale = self.scale * factor
        mean = (self.mean * scale).astype(jnp.float32)

        def entry(values: Array, owner: Array) -> Array:
            return jnp.clip(values * scale.at[owner].get(mode="clip"), -1e20, 1e20).astype(jnp.float32)

        def times(b: Array) -> Array:
            wide = b.reshape(len(mean), -1)
            return (self.raw.times(wide, entry) - running_total(mean * wide)).reshape(-1, b.shape[1])

        def back(r: Array) -> Array:
            wide = r.reshape(self.raw.n, -1)
            return (self.raw.back(wide, entry) - mean * running_total(wide)).reshape(-1, r.shape[1])

        return times, back

    def gram(self, weights: Array, dtype: DTypeLike) -> Array:
        return matrix_of(lambda b: self.back(weights[:, None] * self.times(b)), len(self.raw), weights.dtype)


def moments(X: Array, factors: Array) -> Array:
    """X' factors, for X as it is held."""
    return X.back(factors) if isinstance(X, Tiles) else dot(factors.T, X.T).T


def standardized(XX: Array, average: Array, mean: Array, scale: Array) -> Array:
    """The mean products of (X - mean) * scale, from those of X and its `average`."""
    return (XX - mean[:, None] * average + (mean - average)[:, None] * mean) * scale[:, None] * scale


def mean_squares(X: Array, weights: Array) -> Array:
    """Of each row of an array, or each column of `Tiles`."""
    return many_squares(X, weights[None])[0] if isinstance(X, Tiles) else (weights * X * X).sum(1)


def many_squares(X: Array, weights: Array) -> Array:
    """The same for each row of `weights`, in one pass of steps that suit a CPU's cache."""
    if isinstance(X, Tiles):
        return X.back(weights.T, lambda values, _: values * values).T
    size = next(size for size in range(max(2**17 // X.shape[1], 8), 0, -1) if len(X) % size == 0)
    across = transposed(weights)
    return lax.map(lambda part: dot(part * part, across), X.reshape(-1, size, X.shape[1])).reshape(len(X), -1).T
