"""The duality gap, as a sum of Fenchel-Young gaps: the loss's (`View.mismatch`) and the penalty's (here).

Every term is non-negative, so nothing large cancels. A dual point must also be orthogonal to the
unpenalized columns. `solvers.project` makes it so, and what it leaves is charged at `radius` a unit.
"""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array

from jaxreg._arrays import divide
from jaxreg.engine.linalg import inner, largest, total
from jaxreg.penalties.terms import Terms


def dual_part(terms: Terms, gradient: Array) -> tuple[Array, Array]:
    """The factor that makes the dual point behind `gradient` feasible, and the penalty's conjugate there."""
    shrink = 1 / jnp.maximum(largest(terms.overload(gradient)), 1)
    return shrink, terms.conjugate(-shrink * gradient)


def primal_part(terms: Terms, b: Array, gradient: Array, radius: Array) -> Array:
    """The rest of the penalty's gap, by feature, for the gradient of a feasible dual point."""
    return jnp.where(terms.free, jnp.abs(gradient) * radius, terms.value(b) + gradient * b)


def penalty_gap(terms: Terms, b: Array, gradient: Array, radius: Array, objective: Array, power: int) -> Array:
    """The gap on a working set. Shrinking the dual point costs the loss about that `power` of the shrinkage."""
    gradient = terms.released(b, gradient)
    shrink, conjugate = dual_part(terms, gradient)
    return total(conjugate + primal_part(terms, b, shrink * gradient, radius)) + (1 - shrink) ** power * objective


def free_radius(b: Array, diagonal: Array, objective: Array) -> Array:
    """A generous distance from each coefficient to its optimum."""
    return jnp.abs(b) + jnp.sqrt(divide(objective, diagonal))


def rounding(b: Array, diagonal: Array, loss: Array, floor: Array) -> Array:
    """The error that rounding leaves in each feature's gradient.

    No more is excused than would cost the objective its `floor`, however large the coefficients are.
    """
    size = jnp.sqrt(2 * jnp.abs(loss) + inner(diagonal * b, b))
    return jnp.sqrt(diagonal) * jnp.minimum(2 * jnp.finfo(b.dtype).eps * size, jnp.sqrt(floor))


def denoised(terms: Terms, b: Array, gradient: Array, noise: Array) -> Array:
    """The gradient moved toward stationarity by `noise`, without which a tiny lambda has no feasible dual point."""
    return gradient - jnp.clip(gradient + terms.slope(b), -noise, noise)


def cleaned(terms: Terms, b: Array, gradient: Array, noise: Array) -> Array:
    """The gradient as `dual_part` and `primal_part` take it."""
    return terms.released(b, denoised(terms, b, gradient, noise))


def full_gap(
    mismatch: Callable[[Array], Array], dual: tuple[Terms, Array], primal: tuple[Terms, Array], b: Array, radius: Array
) -> Array:
    """The gap itself. `dual` holds the terms and the `cleaned` gradient of all features, and `primal` those of `b`."""
    shrink, conjugate = dual_part(*dual)
    return mismatch(shrink) + total(conjugate) + total(primal_part(primal[0], b, shrink * primal[1], radius))


def relative(gap: Array, objective: Array, floor: Array) -> Array:
    """The gap as reported. It is at most 1, because no objective is below the saturated model's 0."""
    return jnp.where((gap <= floor) | (objective <= floor), 0, jnp.where(gap < objective, gap / objective, 1))
