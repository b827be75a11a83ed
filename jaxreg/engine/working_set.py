"""The working-set rule: the support, and then the features closest to entering it."""

import jax.numpy as jnp
from jax import Array, lax

from jaxreg._arrays import divide
from jaxreg.penalties.terms import Terms


def choose(terms: Terms, priority: Array, capacity: int) -> Array:
    """The `capacity` features of highest priority, each group's together."""
    index = jnp.arange(capacity, dtype=jnp.int32) if capacity == len(priority) else lax.top_k(priority, capacity)[1]
    return index if terms.group is None else lax.sort((terms.group[index], index), num_keys=1)[1]


def places(old: Array, new: Array, p: int) -> Array:
    """Where each feature of `new` is in `old`, or `len(old)` if it is not."""
    slots = jnp.arange(len(old), dtype=jnp.int32)
    return jnp.full(p, len(old), jnp.int32).at[old].set(slots, mode="drop")[new]


def rank(terms: Terms, usable: Array, support: Array, strength: Array) -> tuple[Array, Array]:
    """Each feature's priority, and the capacity that is needed. All arrays are (p,).

    `strength` is above 1 for the features that are expected to enter. Most of those never do, because
    the first to enter explain the others, so the capacity grows by a part of the support at a time.
    """
    inside = usable & (terms.total(support.astype(jnp.int32)) + terms.smooth[:, 0] > 0)
    priority = jnp.where(inside, 2, jnp.where(usable, divide(strength, strength.max()), -1))
    size = inside.sum(dtype=jnp.int32)
    waiting = (~inside & (strength > 1)).sum(dtype=jnp.int32)
    return priority.astype(jnp.float32), size + jnp.minimum(waiting, size // 6 + 16 + terms.width)
