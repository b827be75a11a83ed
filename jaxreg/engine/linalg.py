"""Products. Every one in the engine goes through `dot`."""

import jax.numpy as jnp
from jax import Array, lax

CHUNK = 512
"""Rows in one step of a Gram matrix: few enough to stay in the cache, enough for a fast product."""
PANEL = 96
"""The least width of a panel that still multiplies at full speed."""


def dot(a: Array, b: Array) -> Array:
    """a @ b, without the rounding that accelerators apply to float32 by default."""
    return jnp.matmul(a, b, precision=lax.Precision.HIGHEST)


def transposed(a: Array) -> Array:
    """a.T, copied. As the left factor of a product on the CPU, a mere view is several times slower."""
    return lax.optimization_barrier(a.T)


def left_transposed(a: Array, b: Array) -> Array:
    """a.T @ b for a large `a` and a thin `b`, without transposing `a`."""
    return lax.optimization_barrier(dot(transposed(b), a)).T


def sums(*arrays: Array) -> tuple[Array, ...]:
    """The column sums of each array. For single columns this is one kernel, and so compiles faster."""
    if arrays[0].shape[1] > 1:
        return tuple(map(total, arrays))
    return lax.reduce(arrays, (jnp.zeros((), arrays[0].dtype),) * len(arrays), lambda a, b: tuple(map(lax.add, a, b)), (0,))


def total(a: Array) -> Array:
    return a.sum(0)


def largest(a: Array) -> Array:
    return a.max(0)


def inner(a: Array, b: Array) -> Array:
    """The inner product of each column of `a` with the same column of `b`."""
    return total(a * b)


def gram(X: Array, rows: Array, weights: Array, y: Array | None = None) -> Array:
    """Z' diag(weights) Z for Z = X[rows], or for Z = [X, y][rows].

    Only the panels on and above the diagonal are multiplied, and only a chunk of rows is ever copied.
    """
    size = X.shape[1] + (y is not None)
    count = min(max(size // PANEL, 1), 8)
    edges = [size * i // count // 8 * 8 for i in range(count)] + [size]
    spans = list(zip(edges, edges[1:], strict=False))

    def panels(index: Array, w: Array) -> list[Array]:
        Z = X.at[index].get(mode="promise_in_bounds")
        Z = (Z if y is None else jnp.column_stack([Z, y[index]])) * jnp.sqrt(w)[:, None]
        return [dot(transposed(Z[:, low:high]), Z[:, low:]) for low, high in spans]

    steps = -(-len(rows) // CHUNK)
    if steps == 1:
        parts = panels(rows, weights)
    else:
        chunks = tuple(jnp.pad(a, (0, -len(a) % steps)).reshape(steps, -1) for a in (rows, weights))
        zeros = [jnp.zeros((high - low, size - low), X.dtype) for low, high in spans]
        parts, _ = lax.scan(lambda sums, chunk: (list(map(jnp.add, sums, panels(*chunk))), None), zeros, chunks)
    if count == 1:
        return parts[0]
    upper = jnp.concatenate([jnp.pad(part, ((0, 0), (low, 0))) for part, (low, _) in zip(parts, spans, strict=True)])
    return jnp.where(jnp.tri(size, dtype=bool), upper.T, upper)
