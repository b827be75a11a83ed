"""A sparse X, in a form that XLA multiplies quickly.

Each column's entries are cut into tiles of one length, so a product is a loop over blocks of tiles with fixed
shapes. The tiles are sorted by their rows, which keeps the rows in use in the cache. A working set is a list
of tiles, and costs what its entries do.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import jax
import jax.numpy as jnp
from jax import lax

from jaxreg._arrays import Array, pytree, static

LENGTH = 8
"""Entries in a tile. Fewer are slower for each entry, and more leave short columns mostly padding."""

_TRUSTED: dict[str, Any] = dict(mode="promise_in_bounds", wrap_negative_indices=False)


@pytree
class Tiles:
    """Stands for a (columns, n) array. Padding has the value 0, and the last tile is all padding."""

    rows: Array  # (tiles, LENGTH), as is the next
    values: Array
    owner: Array
    """(tiles,), the column. Those past the last own nothing."""
    by_column: Array
    """(tiles,), the tiles in the order of their columns."""
    spans: Array
    """(columns, 2), where each column starts and ends in that."""
    n: int = static()
    block: int = static()
    """Tiles in one step of a product."""
    chosen: tuple[Array, Array] | None = None
    """The tiles of a working set and then padding, and how many blocks they fill."""

    def __len__(self) -> int:
        return len(self.spans)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.n

    @property
    def dtype(self) -> Any:
        return self.values.dtype

    def take(self, index: Array) -> Self:
        """Some different columns of the whole."""
        count, size = len(index), len(self.owner)
        place = jnp.full(len(self) + 1, count, jnp.int32).at[index].set(jnp.arange(count, dtype=jnp.int32))
        owner = place.at[self.owner].get(**_TRUSTED)
        rank = jnp.cumsum(owner < count, dtype=jnp.int32)
        tiles = jnp.full(size, size - 1, jnp.int32)
        tiles = tiles.at[jnp.where(owner < count, rank - 1, size)].set(jnp.arange(size, dtype=jnp.int32), mode="drop")
        return replace(self, owner=owner, spans=self.spans[index], chosen=(tiles, -(-rank[-1] // self.block)))

    def __getitem__(self, index: Array) -> Array:
        """Some columns, dense."""

        def column(span: Array) -> Array:
            def add(k: Array, dense: Array) -> Array:
                return dense.at[self.rows[self.by_column[k]]].add(self.values[self.by_column[k]], **_TRUSTED)

            return lax.fori_loop(span[0], span[1], add, jnp.zeros(self.n, self.values.dtype))

        return (jax.vmap(column) if jnp.ndim(index) else column)(self.spans[index])

    def _sum(self, add: Callable[[Array, Array, Array, Array], Array], shape: tuple[int, int], dtype: Any) -> Array:
        """Start from zeros, and `add(total, rows, values, owner)` each block."""

        def step(k: Array, total: Array) -> Array:
            def block(a: Array) -> Array:
                return lax.dynamic_slice_in_dim(a, k * self.block, self.block, allow_negative_indices=False)

            whole = self.rows, self.values, self.owner
            if self.chosen is None:
                return add(total, *map(block, whole))
            return add(total, *(a.at[block(self.chosen[0])].get(**_TRUSTED) for a in whole))

        blocks = len(self.owner) // self.block if self.chosen is None else self.chosen[1]
        return lax.fori_loop(0, blocks, step, jnp.zeros(shape, dtype))

    def unpacked(self) -> Array:
        """As a dense array."""

        def add(total: Array, rows: Array, values: Array, owner: Array) -> Array:
            return total.at[owner[:, None], rows].add(values, mode="drop")

        return self._sum(add, (len(self), self.n), self.dtype)

    def times(self, b: Array, entry: Callable[[Array, Array], Array] = lambda values, owner: values) -> Array:
        """X b. `entry` changes a block's values as they are used."""

        def add(total: Array, rows: Array, values: Array, owner: Array) -> Array:
            terms = entry(values, owner)[..., None] * b.at[owner].get(mode="clip")[:, None]
            return total.at[rows].add(terms, **_TRUSTED)

        return self._sum(add, (self.n, b.shape[1]), b.dtype)

    def back(self, r: Array, entry: Callable[[Array, Array], Array] = lambda values, owner: values) -> Array:
        """X' r."""

        def add(total: Array, rows: Array, values: Array, owner: Array) -> Array:
            values = entry(values, owner)  # Written out, the sum is one kernel. As a reduction it is 8 times slower.
            terms = sum(values[:, k, None] * r.at[rows[:, k]].get(**_TRUSTED) for k in range(LENGTH))
            return total.at[owner].add(terms, mode="drop")

        return self._sum(add, (len(self), r.shape[1]), r.dtype)
