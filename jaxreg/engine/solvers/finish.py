"""The second-order finish: an active-set method for fits on which a solver stalls.

On the support the problem is smooth, and conjugate gradients solve Newton's equations there. A step
ends where a coefficient reaches zero or a bound, and the worst violator enters once the support is solved. With
an `Inverse` as the preconditioner, one step solves a support. Each step costs one product.
"""

from dataclasses import replace
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxreg._arrays import divide
from jaxreg.engine.linalg import largest, place_of_largest, sums, total
from jaxreg.engine.solvers.inverse import Inverse, least_damping
from jaxreg.engine.solvers.model import FLAT, Iterate, Model

SHARPER = 1e-2
"""On collinear data a gap that is merely small leaves the wrong support, and a smaller one costs little here."""


class _State(NamedTuple):
    x: Iterate
    live: Array
    inverse: Inverse | None
    direction: Array  # of the last step, or 0 if it changed the support
    residual: Array  # the gradient on the support before that step
    energy: Array  # and its squared norm under the preconditioner
    trust: Array  # the share of a Newton step to take; below 1 after one that went uphill
    switched: Array
    credit: Array  # what the last step gained, if a group ended it
    blocker: Array  # that group
    taken: Array


def finish(
    model: Model, x: Iterate, live: Array, patience: int, inverse: Inverse | None
) -> tuple[Iterate, Inverse | None]:
    """Take at most `patience` steps on the fits that are `live`."""
    eps = jnp.finfo(x.b.dtype).eps
    model = model._replace(
        target=jnp.maximum(SHARPER * model.target, jnp.minimum(model.target, 100 * eps * model.objective))
    )
    terms, open_terms = model.terms, replace(model.terms, within=None, box=None)
    reach = divide(1, terms.total(model.diagonal))
    single = terms.total(jnp.ones_like(x.b)) == 1
    slots = jnp.arange(len(x.b))[:, None]
    # Nothing else would end a step along a null direction of the unpenalized features, which rounding sets off.
    tether = jnp.where(terms.free, least_damping(x.b.dtype) * model.diagonal, 0)

    def step(s: _State) -> _State:
        b, gradient, steps = s.x
        occupied = terms.norm(b) > 0
        support = terms.support(b) & (model.diagonal > 0)
        slope = terms.slope(b)
        residual = jnp.where(support, gradient + slope, 0)

        # A block enters, or a group leaves, by a coordinate step. A line only passes near a group's zero, so
        # the group that ended the last step is dropped, if that costs less than half of what the step gained.
        landing = terms.prox(b - reach * gradient, reach)
        credit = 0 if terms.group is None else s.credit
        if terms.group is not None:
            landing = jnp.where(s.blocker, 0, landing)
        gain = terms.total(jnp.where(support, 0, divide((landing - b) ** 2, reach)))
        leaves = occupied & ~single & (terms.norm(landing) == 0)
        merit = jnp.where(leaves & (s.blocker | (credit == 0)), jnp.inf, gain)
        chosen = terms.total((slots == place_of_largest(merit)).astype(b.dtype)) > 0

        if s.inverse is None:
            inverse, size = None, divide(1, terms.largest(model.diagonal))
            before = b + size * open_terms.slope(b)
            solved = jax.jvp(lambda v: open_terms.prox(v, size), (before,), (size * residual,))[1]
            solved = jnp.where(open_terms.smooth, open_terms.prox(size * residual, size), solved) * support
        else:
            inverse = s.inverse.on(support, model, b)
            solved = inverse.times(residual)
        energy, overlap, rest, steepness = sums(
            residual * solved, s.residual * solved, reach * residual**2, s.direction * residual
        )
        share = jnp.maximum(divide(energy - overlap, s.energy), 0)
        d = jnp.where(share * steepness < energy, share, 0) * s.direction - solved
        switch = ~s.switched & (largest(merit) > 100 * rest)
        d = jnp.where(switch, jnp.where(chosen, landing - b, 0), d)

        change = model.hessian.times(d)
        own_change = jax.jvp(terms.slope, (b,), (d,))[1] + tether * d
        bend, own_bend, steepness, size = sums(d * change, d * own_change, d * residual, model.diagonal * d * d)
        length = s.trust * jnp.where(bend + own_bend > FLAT * eps * size, divide(-steepness, bend + own_bend), jnp.inf)
        inward = jnp.where(open_terms.smooth, 0, -terms.total(b * d))
        nearness = divide(inward, terms.total(b * b))  # One over the length at which a block passes zero.
        nearest = largest(nearness)
        if terms.has_walls:
            wall = terms.wall(b, d)
            closeness = divide(jnp.abs(d), jnp.abs(wall - b))
            nearest = jnp.maximum(nearest, largest(closeness))
        blocked = ~switch & (length * nearest >= 1)
        length = jnp.where(switch, 1, jnp.where(blocked, 1 / nearest, length))
        new = jnp.where(blocked & single & (nearness >= (1 - 4 * eps) * nearest), 0, b + length * d)
        if terms.has_walls:
            new = jnp.where(blocked & (closeness >= (1 - 4 * eps) * nearest), wall, terms.clip(new))
            new = jnp.where(switch & chosen, landing, new)
        rise = total(terms.value(new) - terms.value(b) + length * gradient * d) + length**2 * bend / 2
        accept = s.live & (length > 0) & (length < jnp.inf) & (rise <= 8 * eps * model.objective + credit / 2)

        x = Iterate(jnp.where(accept, new, b), jnp.where(accept, gradient + length * change, gradient), steps + s.live)
        onward = accept & ~switch & ~blocked
        if inverse is not None:
            inverse = inverse.after(energy[0], rest[0], (onward & (s.energy > 0) | ~accept)[0])
        blocker = accept & blocked & ~single & (nearness == nearest) if terms.group is not None else s.blocker
        return _State(
            x,
            s.live & (accept | (s.trust > eps)) & (model.unsolved(x) | blocker.any(0) & (x.steps < model.limit)),
            inverse,
            jnp.where(onward, d, 0),
            residual,
            jnp.where(onward, energy, 0),
            jnp.where(accept, 1, s.trust / 4),
            switch,
            jnp.where(blocker.any(0), jnp.maximum(-rise, eps * model.objective), 0),
            blocker,
            s.taken + 1,
        )

    zeros, none = jnp.zeros_like(x.b), jnp.zeros_like(model.target)
    start = _State(x, live, inverse, zeros, zeros, none, none + 1, none > 0, none, zeros > 0, jnp.int32(0))
    s = lax.while_loop(lambda s: s.live.any() & (s.taken < patience), step, start)
    return s.x, s.inverse
