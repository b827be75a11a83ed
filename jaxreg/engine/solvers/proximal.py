"""Accelerated proximal gradient, on all fits at once, each with its own step size and restarts."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxreg._arrays import divide
from jaxreg.engine.linalg import inner
from jaxreg.engine.solvers.model import Iterate, Model

BURST = 10
"""Steps between tests of the gap. On an accelerator each test is a round trip to the host."""


class _State(NamedTuple):
    x: Iterate
    move: Array  # the last step, in float32
    change: Array  # the Hessian times that
    run: Array  # steps since the last restart
    lipschitz: Array


def descend(model: Model, x: Iterate, patience: Array, lipschitz: Array) -> tuple[Iterate, Array]:
    """Take at most `patience` steps. `lipschitz`, (fits,), is the curvature relative to the Hessian's diagonal."""
    hessian, terms, single = model.hessian.single(), model.terms, jnp.float32
    metric = terms.largest(model.diagonal.mean(1, keepdims=True))
    reach = divide(1, metric)
    # Steps are scaled to about 1 before they are squared, to stay within the range of float32.
    weight, unit = jnp.sqrt(metric).astype(single), divide(1, jnp.sqrt(model.objective), 1.0).astype(single)

    def step(s: _State, live: Array) -> _State:
        b, gradient, steps = s.x
        momentum = s.run / (s.run + 1)
        size = reach * (1 / s.lipschitz)
        new = terms.prox(b + momentum * s.move - size * (gradient + momentum * s.change), size)
        move = (new - b).astype(single)
        change = hessian.times(move)
        d = (move - momentum * s.move) * unit
        excess = inner(d, (change - momentum * s.change) * unit - s.lipschitz.astype(single) * weight * (weight * d))
        uphill = inner(weight * d, weight * (move * unit)) < 0
        live &= steps < model.limit
        accept = live & (excess <= 0)
        return _State(
            Iterate(jnp.where(accept, new, b), jnp.where(accept, gradient + change, gradient), steps + live),
            jnp.where(accept, move, s.move),
            jnp.where(accept, change, s.change),
            jnp.where(uphill, 0, s.run + accept),
            # The curvature along the steps is far below the Hessian's largest, so keep trying longer ones.
            jnp.where(live, jnp.clip(s.lipschitz * jnp.where(accept, 0.96, 1.6), 1e-2, 100 * len(b)), s.lipschitz),
        )

    def burst(carry: tuple[_State, Array, Array]) -> tuple[_State, Array, Array]:
        s, live, count = carry
        s = lax.fori_loop(0, BURST, lambda _, s: step(s, live), s)
        return s, model.unsolved(s.x), count + BURST

    rest = jnp.zeros(x.b.shape, single)
    start = _State(x, rest, rest, rest[0], lipschitz), model.unsolved(x), jnp.int32(0)
    s, _, _ = lax.while_loop(lambda carry: carry[1].any() & (carry[2] < patience), burst, start)
    return s.x, s.lipschitz
