"""Cyclic (block) coordinate descent on one fit. The loops are scalar, and XLA compiles them whole."""

import jax.numpy as jnp
from jax import Array, lax

from jaxreg._arrays import divide
from jaxreg.engine.hessians import Matrix
from jaxreg.engine.solvers.model import Iterate, Model


def descend(model: Model, x: Iterate, patience: Array) -> Iterate:
    """Take at most `patience` sweeps.

    A single feature is minimized over exactly. A group takes one proximal step, with the trace of its
    block of the Hessian as the curvature. A `Matrix` keeps the outputs apart, so one output's block will do.
    """
    hessian, terms = model.hessian, model.terms
    features = len(x.b)
    width = min(terms.width, features)
    reach = divide(1, terms.total(model.diagonal))
    if terms.group is not None and isinstance(hessian, Matrix):
        reach *= hessian.outputs
    sizes = terms.total(jnp.ones(features, jnp.int32))

    def sweep(x: Iterate) -> Iterate:
        def block(carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            first, b, trace = carry
            corner = jnp.minimum(first, features - width)
            index = corner + jnp.arange(width, dtype=jnp.int32)  # A fixed-size window around the block.
            old, size = b[index], reach[index]
            new = terms.take(index).prox(old - size * hessian.read(trace, x.gradient, index), size)
            inside = ((index >= first) & (index < first + sizes[first]))[:, None]
            step = jnp.where(inside, new - old, 0)
            trace = lax.fori_loop(
                first,
                first + sizes[first] * (step != 0).any(),
                lambda j, trace: hessian.push(trace, j, step[j - corner]),
                trace,
            )
            return (
                first + sizes[first],
                lax.dynamic_update_slice_in_dim(b, jnp.where(inside, new, old), corner, 0),
                trace,
            )

        start = jnp.int32(0), x.b, hessian.begin(x.gradient)
        _, b, trace = lax.while_loop(lambda carry: carry[0] < features, block, start)
        return Iterate(b, hessian.end(trace, x.gradient), x.steps + 1)

    last = x.steps + patience
    return lax.while_loop(lambda x: (model.unsolved(x) & (x.steps < last))[0], sweep, x)
