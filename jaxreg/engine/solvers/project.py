"""Minimize over the unpenalized features, which makes the dual point orthogonal to them."""

import jax.numpy as jnp
from jax import Array, lax

from jaxreg._arrays import divide
from jaxreg.engine.linalg import inner, sums
from jaxreg.engine.solvers.model import FLAT, Iterate, Model


def project(model: Model, x: Iterate, live: Array, noise: Array, metric: Array) -> Iterate:
    """Conjugate gradients, until the gradient there is below `noise` or has fallen by half its digits.

    Where the minimizer is not unique, this moves the least in the norm that `metric` weights.
    """
    reach = jnp.where(model.terms.free & live & (model.diagonal > 0), divide(1, metric), 0)

    def energy(gradient: Array) -> Array:
        return inner(reach * gradient, gradient)

    eps = jnp.finfo(x.b.dtype).eps
    enough = jnp.maximum(eps * energy(x.gradient), energy(noise))
    most = 4 * (reach > 0).sum(0).max()

    def step(carry: tuple[Iterate, Array, Array, Array]) -> tuple[Iterate, Array, Array, Array]:
        x, d, old, count = carry
        change = model.hessian.times(d)
        bend, size = sums(d * change, model.diagonal * d * d)
        going = (old > enough) & (bend > FLAT * eps * size)
        length = jnp.where(going, divide(old, bend), 0)
        x = x._replace(b=x.b + length * d, gradient=x.gradient + length * change)
        new = energy(x.gradient) * going
        return x, divide(new, old) * d - reach * x.gradient, new, count + 1

    start = x, -reach * x.gradient, energy(x.gradient), jnp.int32(0)
    return lax.while_loop(lambda carry: (carry[2] > enough).any() & (carry[3] < most), step, start)[0]
