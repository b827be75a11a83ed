"""Products and sums, in the forms that XLA runs fastest."""

from collections.abc import Callable
from itertools import pairwise

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import DTypeLike

from jaxreg._arrays import dot

CHUNK = 1024
"""Rows in one step of a Gram matrix: few enough to stay in the cache, enough for a fast product."""
PANEL = 128
"""The least width of a panel that still multiplies at full speed."""


def transposed(a: Array) -> Array:
    """a.T, copied. As the left factor of a product on the CPU, a mere view is several times slower."""
    return lax.optimization_barrier(a.T)


def _paired(matrix: Array, vectors: Array) -> Array:
    """A lone vector twice. XLA's CPU code for one alone is up to ten times slower once the matrix leaves the cache."""
    return jnp.tile(vectors, (1, 2)) if vectors.shape[1] == 1 and matrix.size > 2**19 else vectors


def left_transposed(a: Array, b: Array) -> Array:
    """a.T @ b for a large `a` and a thin `b`, without transposing `a`."""
    return lax.optimization_barrier(dot(transposed(_paired(a, b)), a)).T[:, : b.shape[1]]


def by_output(matrix: Array, vectors: Array) -> Array:
    """`matrix` times each output's part of each vector."""
    wide = vectors.reshape(matrix.shape[1], -1)
    return dot(matrix, _paired(matrix, wide))[:, : wide.shape[1]].reshape(-1, vectors.shape[1])


def sums(*arrays: Array) -> tuple[Array, ...]:
    """The column sums of each array. For single columns this is one kernel, and so compiles faster."""
    if arrays[0].shape[1] > 1:
        return tuple(map(total, arrays))
    return lax.reduce(
        arrays, (jnp.zeros((), arrays[0].dtype),) * len(arrays), lambda a, b: tuple(map(lax.add, a, b)), (0,)
    )


def total(a: Array) -> Array:
    return a.sum(0)


def running_total(a: Array) -> Array:
    """`total`, of a multiple of 8 rows. On the CPU it is a plain loop, so a loop around it can be compiled whole."""

    def by_blocks(a: Array) -> Array:
        def add(k: Array, sums: Array) -> Array:
            return sums + lax.dynamic_slice_in_dim(a, 8 * k, 8, allow_negative_indices=False)

        return total(lax.fori_loop(0, len(a) // 8, add, jnp.zeros_like(a[:8])))

    return lax.platform_dependent(a, cpu=by_blocks, default=total)


def largest(a: Array) -> Array:
    return a.max(0)


def place_of_largest(a: Array) -> Array:
    """`a.argmax(0)` for entries from 0 up. Their bits sort as they do, and integer reductions are six times faster."""
    bits = lax.bitcast_convert_type(a, f"int{8 * a.dtype.itemsize}")
    return jnp.where(bits == bits.max(0), lax.broadcasted_iota(jnp.int32, a.shape, 0), len(a)).min(0)


def inner(a: Array, b: Array) -> Array:
    """The inner product of each column of `a` with the same column of `b`."""
    return total(a * b)


def matrix_of(times: Callable[[Array], Array], size: int, dtype: DTypeLike) -> Array:
    """The matrix of a symmetric map, a few columns at a time."""

    def part(first: Array) -> Array:
        return times((jnp.arange(size)[:, None] == first + jnp.arange(16)).astype(dtype)).T

    return lax.map(part, jnp.arange(0, size, 16)).reshape(-1, size)[:size]


def gram(chunk: Callable[[Array, int], Array], n: int, at_once: bool) -> Array:
    """Z Z' for a Z with n columns, of which `chunk(first, size)` makes a few at a time, or all `at_once`.

    Only the panels on and above the diagonal are multiplied.
    """
    steps = 1 if at_once else next(steps for steps in range(-(-n // CHUNK), n + 1) if n % steps == 0)
    like = jax.eval_shape(lambda: chunk(jnp.int32(0), n // steps))
    size = like.shape[0]
    count = min(max(size // PANEL, 1), 8)
    spans = list(pairwise([size * i // count // 16 * 16 for i in range(count)] + [size]))

    def panels(step: Array) -> list[Array]:
        Z = chunk(step * (n // steps), n // steps)
        return [dot(Z[low:high], Z[low:].T) for low, high in spans]

    if steps == 1:
        parts = panels(jnp.int32(0))
    else:
        zeros = [jnp.zeros((high - low, size - low), like.dtype) for low, high in spans]
        parts = lax.fori_loop(
            jnp.int32(0), jnp.int32(steps), lambda i, sums: list(map(jnp.add, sums, panels(i))), zeros
        )
    if count == 1:
        return parts[0]
    upper = jnp.concatenate([jnp.pad(part, ((0, 0), (low, 0))) for part, (low, _) in zip(parts, spans, strict=True)])
    return jnp.where(jnp.tri(size, dtype=bool), upper.T, upper)
