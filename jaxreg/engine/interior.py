"""A kinked loss on a working set, by an interior-point method on the rows alone.

Each row's distance from its knot is split into two positive parts, and its slope stays strictly between the
loss's two. Newton's method on the products of the parts and the slacks leaves a weighted least-squares problem
with the penalty untouched, which the solvers take as it is. So their answer has exact zeros, and it is judged
by the true loss.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxreg._arrays import divide
from jaxreg.engine import certificate, solvers
from jaxreg.engine.hessians import Hessian, Matrix, Product
from jaxreg.engine.linalg import inner, largest, total
from jaxreg.engine.newton import Request, Solution
from jaxreg.engine.plan import Plan
from jaxreg.engine.problem import Member
from jaxreg.engine.solvers.inverse import Inverse
from jaxreg.engine.solvers.model import Iterate, Model
from jaxreg.engine.views import Rows, View
from jaxreg.families import Kinked
from jaxreg.penalties.terms import Terms

STEPS = 100
START = 0.1
"""The first barrier weight, as a share of the objective."""
INSIDE = 0.99
"""The share of the way to the boundary that a step may go."""


class _Point(NamedTuple):
    """(n, 1) positive numbers. The loss's slope is `high - headroom`, and also `low + legroom`."""

    above: Array
    below: Array
    headroom: Array
    legroom: Array


def _centred(distance: Array, barrier: Array) -> _Point:
    """The point whose products equal `barrier`, for slopes that are 1 apart."""
    size = jnp.abs(distance)
    small = barrier + 2 * barrier**2 / (size + jnp.hypot(size, 2 * barrier))
    above, below = small + jnp.maximum(distance, 0), small + jnp.maximum(-distance, 0)
    return _Point(above, below, barrier / above, barrier / below)


def solve(
    plan: Plan,
    view: View,
    member: Member,
    terms: Terms,
    request: Request,
    start: Solution,
    metric: Array,
    memory: solvers.Memory,
) -> tuple[Solution, solvers.Memory]:
    """As `newton.solve`, for one fit."""
    assert isinstance(view, Rows) and isinstance(view.family, Kinked)
    knot, low, high = view.family.lines(view.y)

    def judged(b: Array, eta: Array, dual: Array, diagonal: Array, steps: Array) -> tuple[Solution, Array]:
        loss = view.loss(eta)
        objective = loss + total(terms.value(b))
        gradient = certificate.cleaned(
            terms, b, view.gradient(dual), certificate.rounding(b, diagonal, loss, member.floor)
        )
        radius, mismatch = certificate.free_radius(b, diagonal, objective), partial(view.mismatch, eta, dual)
        gap = certificate.full_gap(mismatch, (terms, gradient), (terms, gradient), b, radius)
        gap = certificate.relative(gap, objective, member.floor)
        return Solution(b, eta, loss, dual, diagonal, gap, steps, start.drift), objective

    def step(carry: tuple) -> tuple:
        s, best, objective, point, memory, pace, count = carry
        above, below, headroom, legroom = point
        barrier = pace * inner(view.weights, above * headroom + below * legroom) / 2
        curvature = 1 / (above / headroom + below / legroom)
        push = curvature * (view.counted(s.eta - knot) - barrier / headroom + barrier / legroom)
        slope = jnp.where(headroom < legroom, high - headroom, low + legroom)

        hessian: Hessian = Product(view.columns, view.weights * curvature)
        if plan.inverse:
            hessian = Matrix(view.columns.gram((view.weights * curvature)[:, 0], s.b.dtype), jnp.ones_like(barrier))
        diagonal = hessian.diagonal()
        radius = certificate.free_radius(s.b, diagonal, objective)
        model = Model(hessian, terms, 1, diagonal, radius, objective, barrier / 10, request.limit[None])
        x = Iterate(s.b, view.gradient(slope + push), s.steps)
        if plan.inverse:
            memory = memory._replace(inverse=Inverse.of(model, s.b))
        x, memory = (solvers.in_turn if plan.coordinate else solvers.side_by_side)(plan, model, x, memory, None)

        b = terms.clip(x.b)
        move = view.change(b - s.b)
        turn = push + curvature * view.counted(move)
        change = _Point(
            (barrier + above * turn) / headroom - above, (barrier - below * turn) / legroom - below, -turn, turn
        )
        nearness = largest(view.counted(jnp.stack([-d / a for d, a in zip(change, point, strict=True)]).max(0)))
        length = 1 / jnp.maximum(nearness / INSIDE, 1)
        point = _Point(*(a + length * view.counted(d) for a, d in zip(point, change, strict=True)))
        dual = jnp.clip(slope + length * turn, low, high)
        s, objective = judged(b, s.eta + move, dual, diagonal, jnp.maximum(x.steps, s.steps + 1))
        better = (s.gap < best.gap) | (best.gap == 1) & (s.gap == 1) & jnp.isfinite(objective)
        best = jax.tree.map(lambda *pair: jnp.where(better, *pair), s, best)._replace(steps=s.steps)
        spent = ~(barrier > 1e-4 * request.tol * objective)  # Then only rounding keeps the gap open.
        pace = jnp.clip((1 - length) ** 2, 0.03, 0.8)
        return s, best, objective, point, memory, pace, jnp.where(spent[0], STEPS, count + 1)

    # At the top of the grid the null model is exact, and no interior point would give its zeros.
    b = request.null
    dual = view.family.null_slope(view.y, view.offset, view.weights, member.intercept)
    diagonal = Product(view.columns, view.weights * divide(1, member.null, 1.0)).diagonal()
    null, _ = judged(b, view.offset + member.intercept, dual, diagonal, start.steps)

    objective = start.loss + total(terms.value(start.b))
    point = _centred(view.counted(start.eta - knot), START * objective)
    carry = start, null, objective, point, memory, jnp.full_like(objective, 0.3), jnp.int32(0)

    def goes_on(carry: tuple) -> Array:
        return (request.open & (carry[1].gap > request.tol) & (carry[1].steps < request.limit))[0] & (carry[6] < STEPS)

    _, best, _, _, memory, _, _ = lax.while_loop(goes_on, step, carry)
    return best, memory
