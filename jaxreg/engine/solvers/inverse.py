"""The inverse Hessian on the support of one fit, kept up to date by rank-one pivots.

It only preconditions, so it may lag behind the Hessian or drift: that costs steps, never accuracy.
"""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import DTypeLike

from jaxreg._arrays import dot
from jaxreg.engine.linalg import inner, total
from jaxreg.engine.solvers.model import Model


class Inverse(NamedTuple):
    matrix: Array  # (features, features); only the rows and columns that are `held` mean anything
    held: Array  # (features, 1)
    wear: Array  # steps that an exact inverse would have saved

    @classmethod
    def empty(cls, features: int, dtype: DTypeLike) -> Self:
        return cls(jnp.zeros((features, features), dtype), jnp.zeros((features, 1), bool), jnp.int32(0))

    def moved(self, source: Array) -> Self:
        """For a new working set, whose features were at `source` (past the end if they are new)."""
        matrix = self.matrix.at[source[:, None], source].get(mode="clip")
        held = self.held.at[source].get(mode="fill", fill_value=False)
        return self._replace(matrix=matrix, held=held & (held.sum() == self.held.sum()))

    def times(self, v: Array) -> Array:
        return jnp.where(self.held, dot(self.matrix, jnp.where(self.held, v, 0)), 0)

    def on(self, support: Array, model: Model, b: Array) -> Self:
        """Pivot features out and in until the support is held. Start afresh once that has paid for itself."""
        damping = jnp.finfo(b.dtype).eps ** 0.75
        slots = jnp.arange(len(b))[:, None]

        def pivot(inverse: Self) -> Self:
            matrix, held, _ = inverse
            j = jnp.argmax((held != support) * (1 + held.astype(jnp.int32)))
            here = slots == j
            column = model.hessian.column(j) + jax.jvp(model.terms.slope, (b,), (here.astype(b.dtype),))[1]
            solved = inverse.times(column)
            schur = jnp.maximum(jnp.abs(column[j] - inner(column, solved)), damping * column[j])
            v = jnp.where(held[j], matrix[j][:, None], solved - here)
            weight = 1 / jnp.where(held[j], -matrix[j, j], schur)
            kept = held & ~here
            matrix = jnp.where(kept & kept.T, matrix, 0) + v * (weight * v).T
            return inverse._replace(matrix=matrix, held=held != here)

        worn = self.wear > 4 + self.held.sum()
        start = self._replace(held=self.held & ~worn, wear=jnp.where(worn, 0, self.wear))
        return lax.while_loop(lambda inverse: total((inverse.held != support).astype(jnp.int32))[0] > 0, pivot, start)
