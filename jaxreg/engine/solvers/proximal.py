"""Accelerated proximal gradient, on all fits at once, each with its own step size and restarts."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxreg._arrays import divide
from jaxreg.engine.linalg import inner
from jaxreg.engine.solvers.model import Iterate, Model

BURST = 8
"""Steps between tests of the gap. On an accelerator each test is a round trip to the host."""


class _State(NamedTuple):
    x: Iterate
    previous: Iterate
    run: Array  # steps since the last restart
    lipschitz: Array


def descend(model: Model, x: Iterate, patience: Array, lipschitz: Array) -> tuple[Iterate, Array]:
    """Take at most `patience` steps. `lipschitz`, (fits,), is the curvature relative to the Hessian's diagonal."""
    hessian, terms = model.hessian.single(), model.terms
    metric = terms.largest(model.diagonal)
    reach = divide(1, metric)

    def step(s: _State, live: Array) -> _State:
        b, gradient, steps = s.x
        momentum = s.run / (s.run + 3)
        ahead = b + momentum * (b - s.previous.b)
        gradient_ahead = gradient + momentum * (gradient - s.previous.gradient)
        size = reach / s.lipschitz
        new = terms.prox(ahead - size * gradient_ahead, size)
        new_gradient = gradient + hessian.quick(new - b)
        d = new - ahead
        live &= steps < model.limit
        accept = live & (inner(d, new_gradient - gradient_ahead - s.lipschitz * metric * d) <= 0)
        uphill = inner(metric * d, new - b) < 0

        def either(moved: Iterate, stayed: Iterate) -> Iterate:
            return Iterate(*(jnp.where(accept, *pair) for pair in zip(moved[:2], stayed[:2], strict=True)), steps + live)

        return _State(
            either(Iterate(new, new_gradient, steps), s.x),
            either(s.x, s.previous),
            jnp.where(uphill, 0, s.run + accept),
            # The curvature along the steps is far below the Hessian's largest, so keep trying longer ones.
            jnp.where(live, jnp.clip(s.lipschitz * jnp.where(accept, 0.95, 1.8), 1e-2, 2 * len(b)), s.lipschitz),
        )

    def burst(carry: tuple[_State, Array, Array]) -> tuple[_State, Array, Array]:
        s, live, count = carry
        s = lax.fori_loop(0, BURST, lambda _, s: step(s, live), s)
        return s, model.unsolved(s.x), count + BURST

    start = _State(x, x, jnp.zeros_like(lipschitz), lipschitz), model.unsolved(x), jnp.int32(0)
    s, _, _ = lax.while_loop(lambda carry: carry[1].any() & (carry[2] < patience), burst, start)
    return s.x, s.lipschitz
