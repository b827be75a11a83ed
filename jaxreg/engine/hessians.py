"""The Hessian of the loss on a working set, as the solvers see it: a matrix, or the rows behind one.

Vectors are (features, fits). `single` is the Hessian in float32, which multiplies twice as fast, and
loses nothing that matters when it is applied to a step and not to a whole solution.

A coordinate sweep keeps a `trace` of its steps, from which the gradient of a few features is cheap to
read: `begin` makes it, `push` adds one step, `read` gives a gradient and `end` gives them all.
"""

from typing import NamedTuple, Self

import jax.numpy as jnp
from jax import Array

from jaxreg.engine.linalg import dot


class Matrix(NamedTuple):
    """One matrix for all fits, times a number for each."""

    matrix: Array  # (features, features)
    factor: Array  # (fits,)

    def diagonal(self) -> Array:
        return jnp.diagonal(self.matrix)[:, None] * self.factor

    def times(self, d: Array) -> Array:
        return dot(self.matrix, d) * self.factor

    def single(self) -> Self:
        return self._make(a.astype(jnp.float32) for a in self)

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
    """X' diag(curvature) X, never formed. X is held in both orders, since each product is faster in one."""

    rows: Array  # (n, features)
    columns: Array  # (features, n)
    curvature: Array  # (n, fits) or (n, 1), times the row weights

    def diagonal(self) -> Array:
        return dot(self.columns**2, self.curvature)

    def times(self, d: Array) -> Array:
        return dot(self.columns, self.curvature * dot(self.rows, d))

    def single(self) -> Self:
        return self._make(a.astype(jnp.float32) for a in self)

    def fit(self, k: Array) -> Self:
        return self._replace(curvature=self.curvature.at[:, k, None].get(mode="clip"))

    def column(self, j: Array) -> Array:
        return dot(self.columns, self.curvature * self.columns[j][:, None])

    def begin(self, gradient: Array) -> Array:
        return jnp.zeros(self.curvature.shape, gradient.dtype)

    def push(self, trace: Array, j: Array, step: Array) -> Array:
        return trace + self.curvature * self.columns[j][:, None] * step

    def read(self, trace: Array, gradient: Array, index: Array) -> Array:
        return gradient[index] + dot(self.columns[index], trace)

    def end(self, trace: Array, gradient: Array) -> Array:
        return gradient + dot(self.columns, trace)


type Hessian = Matrix | Product
