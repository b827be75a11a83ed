"""A root finder for the formulas that users give, whose scale is unknown."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import lax

from jaxreg._arrays import Array


def crossing(rising: Callable[[Array], Array], zeros: Array) -> Array:
    """Where each entry of a rising function reaches 0. Floats sort as their bits do, so this needs no scale."""
    side, whole = -jnp.sign(rising(zeros)), jnp.dtype(f"int{8 * zeros.dtype.itemsize}")

    def settle(bits: Array, bit: Array) -> tuple[Array, None]:
        size = lax.bitcast_convert_type(bits | bit, zeros.dtype)
        return jnp.where(jnp.isfinite(size) & (side * rising(side * size) < 0), bits | bit, bits), None

    places = jnp.arange(8 * whole.itemsize - 1, dtype=whole)[::-1]
    bits, _ = lax.scan(settle, jnp.zeros(zeros.shape, whole), jnp.ones_like(places) << places)
    return side * lax.bitcast_convert_type(bits + 1, zeros.dtype)
