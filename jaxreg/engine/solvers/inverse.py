"""The inverse Hessian on the support of one fit, kept up to date by rank-one pivots.

It only preconditions, so it may lag behind the Hessian or drift: that costs steps, never accuracy.
"""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.linalg import cho_factor, cho_solve
from jax.typing import DTypeLike

from jaxreg._arrays import dot
from jaxreg.engine.hessians import Matrix
from jaxreg.engine.linalg import inner, place_of_largest, total
from jaxreg.engine.solvers.model import Model
from jaxreg.penalties.terms import Terms

TURN = 0.3
"""How far a group may move, relative to its norm, before its curvature is taken again."""


def least_damping(dtype: DTypeLike) -> Array:
    return jnp.asarray(jnp.finfo(dtype).eps ** 0.75, dtype)


def factored(loss: Array, terms: Terms, b: Array, support: Array) -> tuple[Array, bool]:
    """The Cholesky factor of one fit's Hessian on its support, slightly damped, from that of the `loss`."""
    eye = jnp.eye(len(b), dtype=b.dtype)
    penalty = jax.jvp(terms.slope, (jnp.broadcast_to(b, loss.shape),), (eye,))[1]
    matrix = loss * (1 + least_damping(b.dtype) * eye) + penalty
    return cho_factor(jnp.where(support & support.T, matrix, eye), lower=True)


class Inverse(NamedTuple):
    matrix: Array  # (features, features); only the rows and columns that are `held` mean anything
    held: Array  # (features, 1)
    wear: Array  # steps that an exact inverse would have saved
    anchor: Array  # (features, 1), where each group was when its curvature was taken
    damping: Array  # the share of the Hessian's diagonal that is added to it

    @classmethod
    def empty(cls, features: int, dtype: DTypeLike) -> Self:
        return cls(
            jnp.zeros((features, features), dtype),
            jnp.zeros((features, 1), bool),
            jnp.int32(0),
            jnp.zeros((features, 1), dtype),
            least_damping(dtype),
        )

    @classmethod
    def of(cls, model: Model, b: Array) -> Self:
        """On the support of b, by a factorization, which is quicker than a pivot for each feature."""
        assert isinstance(model.hessian, Matrix)
        held, eye = model.terms.support(b) & (model.diagonal > 0), jnp.eye(len(b), dtype=b.dtype)
        matrix = cho_solve(factored(model.hessian.matrix, model.terms, b, held), eye)
        return cls(matrix, held & jnp.isfinite(matrix).all(), jnp.int32(0), b, least_damping(b.dtype))

    def moved(self, source: Array) -> Self:
        """For a new working set, whose features were at `source` (past the end if they are new)."""
        matrix = self.matrix.at[source[:, None], source].get(mode="clip")
        anchor = self.anchor.at[source].get(mode="clip")
        held = self.held.at[source].get(mode="fill", fill_value=False)
        return self._replace(matrix=matrix, held=held & (held.sum() == self.held.sum()), anchor=anchor)

    def times(self, v: Array) -> Array:
        return jnp.where(self.held, dot(self.matrix, jnp.where(self.held, v, 0)), 0)

    def after(self, energy: Array, plain: Array, wasted: Array) -> Self:
        """Take note of a step, whose residual had the squared norm `energy` under the inverse, and `plain` without.

        If the damping rules that out, rounding has broken the inverse. Dependent features that stay in the
        support would break it again, so it starts afresh with more damping.
        """
        sound = (energy >= 0) & (self.damping * energy <= 1e3 * plain)
        wear = self.wear + jnp.where(sound, wasted, 2 * len(self.held))
        return self._replace(wear=wear, damping=jnp.where(sound, self.damping, jnp.minimum(10 * self.damping, 1)))

    def on(self, support: Array, model: Model, b: Array) -> Self:
        """Pivot features out and in until the support is held. Start afresh once that has paid for itself."""
        slots = jnp.arange(len(b))[:, None]
        terms = model.terms

        def pivot(carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            """`due` counts the pivots that each feature awaits. Those that go out come first."""
            matrix, held, due = carry
            j = place_of_largest((due > 0) * (1 + held.astype(jnp.int32)))[0]
            here = slots == j
            column = model.hessian.column(j) + jax.jvp(terms.slope, (b,), (here.astype(b.dtype),))[1]
            solved = self._replace(matrix=matrix, held=held).times(column)
            schur = jnp.abs(column[j] - inner(column, solved)) + self.damping * column[j]
            v = jnp.where(held[j], matrix[j][:, None], solved - here)
            weight = 1 / jnp.where(held[j], -matrix[j, j], schur)
            kept = held & ~here
            return jnp.where(kept & kept.T, matrix, 0) + v * (weight * v).T, held != here, due - here

        worn = self.wear > 4 + self.held.sum()
        held, anchor = self.held & ~worn, self.anchor
        due = (held != support).astype(jnp.int32)
        if terms.group is not None:  # The penalty's curvature depends on b, so a group that has moved goes out and in.
            turned = (terms.norm(b - anchor) > TURN * terms.norm(b)) & (terms.total(jnp.ones_like(b)) > 1)
            due = jnp.where(held & support & turned & ~terms.smooth, 2, due)
            anchor = jnp.where(due > 0, b, anchor)
        matrix, held, _ = lax.while_loop(lambda carry: total(carry[2])[0] > 0, pivot, (self.matrix, held, due))
        return self._replace(matrix=matrix, held=held, wear=jnp.where(worn, 0, self.wear), anchor=anchor)
