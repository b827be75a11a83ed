"""The Hessian of the loss on a working set, as the solvers see it: a matrix, or the rows behind one.

Vectors are (features, fits). `single` multiplies by the Hessian, scaled on both sides, in float32. That is
twice as fast, and loses nothing that matters when it is applied to a step and not to a whole solution.

A coordinate sweep keeps a `trace` of its steps, from which the gradient of a few features is cheap to
read: `begin` makes it, `push` adds one step, `read` gives a gradient and `end` gives them all.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import jax.numpy as jnp
from jax import Array, lax

from jaxreg._arrays import dot
from jaxreg.engine.columns import Columns
from jaxreg.engine.linalg import transposed


class Matrix(NamedTuple):
    """One matrix for all fits, times a number for each."""

    matrix: Array  # (features, features)
    factor: Array  # (fits,)

    def diagonal(self) -> Array:
        return jnp.diagonal(self.matrix)[:, None] * self.factor

    def times(self, d: Array) -> Array:
        return dot(self.matrix, d) * self.factor

    def single(self, scale: Array) -> Callable[[Array], Array]:
        matrix, factor = (self.matrix * scale * scale.T).astype(jnp.float32), self.factor.astype(jnp.float32)
        return lambda d: dot(matrix, d) * factor

    def fit(self, k: Array) -> Self:
        return self._replace(factor=self.factor[k, None])

    def column(self, j: Array) -> Array:
        return self.matrix[j][:, None] * self.factor

    def begin(self, gradient: Array) -> Array:
        return gradient

    def push(self, trace: Array, j: Array, step: Array) -> Array:
        return trace + self.matrix[j][:, None] * (step * self.factor)

    def read(self, trace: Array, gradient: Array, index: Array) -> Array:
        return trace[index]

    def end(self, trace: Array, gradient: Array) -> Array:
        return trace


class Product(NamedTuple):
    """Z' diag(curvature) Z, never formed."""

    columns: Columns
    curvature: Array  # (n, fits) or (n, 1), times the row weights

    def diagonal(self) -> Array:
        return dot(self.columns.dense() ** 2, self.curvature)

    def times(self, d: Array) -> Array:
        return self.columns.back(self.curvature * self.columns.times(d))

    def single(self, scale: Array) -> Callable[[Array], Array]:
        # Z is copied in both orders, since each product is faster in one. Rows without weight may be huge.
        columns = jnp.where(self.curvature.any(1), self.columns.dense() * scale, 0).astype(jnp.float32)
        rows, curvature = transposed(lax.optimization_barrier(columns)), self.curvature.astype(jnp.float32)
        return lambda d: dot(columns, curvature * dot(rows, d))

    def fit(self, k: Array) -> Self:
        return self._replace(curvature=self.curvature.at[:, k, None].get(mode="clip"))

    def column(self, j: Array) -> Array:
        return self.columns.back(self.curvature * self.columns.take(j).dense()[:, None])

    def begin(self, gradient: Array) -> Array:
        return jnp.zeros(self.curvature.shape, gradient.dtype)

    def push(self, trace: Array, j: Array, step: Array) -> Array:
        return trace + self.curvature * self.columns.take(j).dense()[:, None] * step

    def read(self, trace: Array, gradient: Array, index: Array) -> Array:
        return gradient[index] + dot(self.columns.take(index).dense(), trace)

    def end(self, trace: Array, gradient: Array) -> Array:
        return gradient + self.columns.back(trace)


type Hessian = Matrix | Product
