"""Accelerated proximal gradient, on all fits at once, each with its own step size and momentum.

The momentum is chosen to make each step conjugate to the last, and a line search sets the length. Once the
support has settled, that is the method of conjugate gradients, which needs half the steps of Nesterov's.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxreg._arrays import divide
from jaxreg.engine.hessians import ROUNDING, is_sparse
from jaxreg.engine.linalg import running_total, total
from jaxreg.engine.solvers.model import Iterate, Model

BURST = 8
"""Steps between tests of the gap. On an accelerator each test is a round trip to the host."""


class _State(NamedTuple):
    """All but `x` is in float32, in units that make the Hessian's diagonal and the objective about 1."""

    x: Iterate  # where the last proximal step landed, and so with exact zeros
    move: Array  # that step
    change: Array  # the Hessian times that
    length: Array  # the multiple of it that the line search prefers
    momentum: Array
    lipschitz: Array


def descend(model: Model, x: Iterate, patience: Array, lipschitz: Array) -> tuple[Iterate, Array]:
    """Take at most `patience` steps. `lipschitz`, (fits,), is the curvature relative to the Hessian's diagonal."""
    terms, single = model.terms, jnp.float32
    weight = jnp.sqrt(terms.largest(terms.by_column("max", model.diagonal.mean(1, keepdims=True))))
    reach, size = divide(1, weight), jnp.sqrt(jnp.where(model.objective > 0, model.objective, 1))
    times, unit = model.hessian.single(reach), 1 / size
    kinkless, tether = terms.smooth, jnp.where(terms.free, single(ROUNDING), 0)

    def inner(a: Array, b: Array) -> Array:
        """Only a sparse product lets a step be one kernel, which then waits for none of XLA's threads."""
        return (running_total if is_sparse(model.hessian) else total)(a * b)

    def along(s: _State, share: Array) -> Iterate:
        return Iterate(
            s.x.b + reach * (share * size) * s.move, s.x.gradient + weight * (share * size) * s.change, s.x.steps
        )

    def step(s: _State, live: Array) -> _State:
        live &= s.x.steps < model.limit
        lean, momentum = (
            jnp.where(live | (s.x.steps >= model.limit) & (s.length < 0.5), s.length - 1, 0),
            s.momentum * live,
        )
        b, gradient, steps = along(s, lean)
        stride = reach**2 * (live / s.lipschitz)
        new = terms.prox(b + reach * (momentum * size) * s.move - stride * gradient, stride)
        move = ((new - b) * weight * unit).astype(single)
        change = times(move) + tether * move

        descent = s.lipschitz * (move - momentum * s.move)
        bend = inner(move, change)
        length = jnp.clip(divide(inner(descent, move), bend, 1.0), 0, 1.5)
        lipschitz = jnp.clip(s.lipschitz * lax.rsqrt(jnp.sqrt(jnp.maximum(length, 0.01))), 1e-2, 100 * len(b))
        moving = ((new != 0) | kinkless) & (True if terms.box is None else ~terms.pinned(new))
        overlap = inner(jnp.where(moving, change, 0), length * change - descent)
        momentum = jnp.clip(divide(overlap, lipschitz * bend), 0, 2 * length)
        x = Iterate(new, gradient + weight * size * change, steps + live)
        return _State(x, move, change, length, momentum, jnp.where(live, lipschitz, s.lipschitz))

    def burst(carry: tuple[_State, Array, Array]) -> tuple[_State, Array, Array]:
        s, live, count = carry
        s = lax.fori_loop(0, BURST, lambda _, s: step(s, live), s)
        return s, model.unsolved(s.x), count + BURST

    rest = jnp.zeros(x.b.shape, single)
    start = _State(x, rest, rest, rest[0] + 1, rest[0], lipschitz), model.unsolved(x), jnp.int32(0)
    s, live, _ = lax.while_loop(lambda carry: carry[1].any() & (carry[2] < patience), burst, start)
    return along(s, jnp.where(live & (s.length < 0.5), s.length - 1, 0)), s.lipschitz
