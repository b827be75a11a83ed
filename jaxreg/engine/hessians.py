"""The Hessian of the loss on a working set, as the solvers see it: a matrix, or the rows behind one.

Vectors are (features, fits). `single` multiplies in float32, scaled on both sides by a number for each column. That is
twice as fast, and loses nothing that matters when it is applied to a step and not to a whole solution.

A coordinate sweep keeps a `trace` of its steps, from which the gradient of a few features is cheap to
read: `begin` makes it, `push` adds one step, `read` gives a gradient and `end` gives them all.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array

from jaxreg._arrays import dot
from jaxreg.engine.columns import Columns, SparseColumns
from jaxreg.engine.linalg import by_output

ROUNDING = 2e-6
"""A Hessian in float32 gains this share of its diagonal, or that of dependent columns could be indefinite."""


def _of_output(vector: Array, j: Array, outputs: int) -> Array:
    """A vector over columns or rows, as one over their outputs that is zero but for the output of feature j."""
    if outputs == 1:
        return vector[:, None]
    return (vector[:, None] * (jnp.arange(outputs) == j % outputs)).reshape(-1, 1)


class Matrix(NamedTuple):
    """One matrix for all fits and outputs, times a number for each fit."""

    matrix: Array  # (columns, columns)
    factor: Array  # (fits,)
    outputs: int = 1

    def diagonal(self) -> Array:
        return jnp.diagonal(self.matrix).repeat(self.outputs)[:, None] * self.factor

    def times(self, d: Array) -> Array:
        return by_output(self.matrix, d) * self.factor

    def single(self, scale: Array) -> Callable[[Array], Array]:
        own = scale[:: self.outputs]
        matrix, factor = (self.matrix * own * own.T).astype(jnp.float32), self.factor.astype(jnp.float32)
        return lambda d: by_output(matrix, d) * factor

    def fit(self, k: Array) -> Self:
        return self._replace(factor=self.factor[k, None])

    def column(self, j: Array) -> Array:
        return _of_output(self.matrix[j // self.outputs if self.outputs > 1 else j], j, self.outputs) * self.factor

    def begin(self, gradient: Array) -> Array:
        return gradient

    def push(self, trace: Array, j: Array, step: Array) -> Array:
        return trace + self._replace(factor=step * self.factor).column(j)

    def read(self, trace: Array, gradient: Array, index: Array) -> Array:
        return trace[index]

    def end(self, trace: Array, gradient: Array) -> Array:
        return trace


class Product(NamedTuple):
    """Z' C Z, never formed."""

    columns: Columns
    curvature: Array
    """(n * K, fits or 1), the diagonal of C, or a bound on it. It includes the row weights."""
    coupling: Any = None
    """The product with C, unless that is diagonal."""

    @property
    def outputs(self) -> int:
        return len(self.curvature) // self.columns.raw.shape[1]

    def bend(self, move: Array) -> Array:
        return self.curvature * move if self.coupling is None else self.coupling(move)

    def diagonal(self) -> Array:
        return self.columns.squares(self.curvature)

    def times(self, d: Array) -> Array:
        return self.columns.back(self.bend(self.columns.times(d)))

    def single(self, scale: Array) -> Callable[[Array], Array]:
        counted = self.curvature.reshape(self.columns.raw.shape[1], -1).any(1)
        times, back = self.columns.single(scale[:: self.outputs], counted)
        bend = self._replace(curvature=self.curvature.astype(jnp.float32)).bend
        return lambda d: back(bend(times(d)).astype(jnp.float32))

    def fit(self, k: Array) -> Self:
        def own(a: Array) -> Array:
            return a.at[:, k, None].get(mode="clip") if a.ndim == 2 else a

        return self._replace(curvature=own(self.curvature), coupling=jax.tree.map(own, self.coupling))

    def _move(self, j: Array) -> Array:
        """What a unit of feature j adds to the predictor."""
        return _of_output(self.columns.dense(j // self.outputs), j, self.outputs)

    def column(self, j: Array) -> Array:
        return self.columns.back(self.bend(self._move(j)))

    def begin(self, gradient: Array) -> Array:
        return jnp.zeros(self.curvature.shape, gradient.dtype)

    def push(self, trace: Array, j: Array, step: Array) -> Array:
        return trace + self.bend(self._move(j)) * step

    def read(self, trace: Array, gradient: Array, index: Array) -> Array:
        return gradient[index] + dot(jax.vmap(self._move)(index)[..., 0], trace)

    def end(self, trace: Array, gradient: Array) -> Array:
        return gradient + self.columns.back(trace)


type Hessian = Matrix | Product


def is_sparse(hessian: Hessian) -> bool:
    return isinstance(hessian, Product) and isinstance(hessian.columns, SparseColumns)
