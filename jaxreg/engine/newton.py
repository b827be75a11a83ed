"""Proximal Newton on a working set: expand the loss, let a solver minimize the expansion, search the line.

The minimizer of the expansion also gives the dual point: its residual meets the optimality conditions,
whatever curvature was used. For least squares the expansion is exact, and a repeat only removes rounding.
Where the loss's conjugate is not known, the dual point is the slope after the step, which takes a step longer.
"""

from functools import partial
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxreg._arrays import divide
from jaxreg.engine import certificate, solvers
from jaxreg.engine.hessians import ROUNDING, Hessian, Matrix, Product
from jaxreg.engine.linalg import inner, total
from jaxreg.engine.plan import Plan
from jaxreg.engine.problem import Member
from jaxreg.engine.solvers.model import Iterate, Model
from jaxreg.engine.solvers.project import project
from jaxreg.engine.views import Rows, View
from jaxreg.penalties.terms import Terms

STEPS = 10
"""Newton steps between two looks at all features."""
LOOSE = 0.03
"""The share of its gap that an inexact step leaves."""
ROUGH = 128
"""Above this capacity, a first Hessian in float32 repays its compilation."""
CAUTION = 0.3
"""The most of a secant's curvature that is added to a loss that may be straight in places."""
ESCAPED = 4
"""A fit has no optimum if this many steps in a row are long although its gap is small."""


class Request(NamedTuple):
    """(fits,) arrays."""

    lam: Array
    tol: Array
    limit: Array
    open: Array
    """Whether the fit is wanted at all."""
    fresh: Array
    """Whether its start is only a guess."""
    retried: Array
    """(), whether the last round fell short although its working set was complete."""
    scouting: Array
    """Whether the working set may well lack features, so that a rough answer will do to find them."""
    null: Array
    """(features, 1), the null model's `b`."""
    intercepts: Array
    """(features, 1)."""


class Solution(NamedTuple):
    b: Array
    eta: Array
    loss: Array
    dual: Array
    diagonal: Array
    gap: Array
    """Relative, on the working set."""
    steps: Array
    drift: Array
    """Counts toward `ESCAPED`."""


class _Shared(NamedTuple):
    """A Hessian formed at one fit, which serves all until progress slows."""

    matrix: Array
    curvature: Array
    stale: Array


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
    """Improve `start`, of which only `b`, `eta`, `loss`, `steps` and `drift` are read."""
    quadratic = not isinstance(view, Rows) or view.family.quadratic
    canonical = not isinstance(view, Rows) or view.family.canonical
    separates = isinstance(view, Rows) and view.family.separates
    power = 2 if canonical else 1
    scouting = request.scouting & (not plan.coordinate and plan.capacity < len(member.mean))
    if plan.inverse:  # On collinear data a rough answer is dense, and would outgrow the rungs that can solve it.
        scouting &= ~memory.stalled & (plan.capacity > 128 * terms.outputs)
    fixed = view.matrix(len(request.lam)) if quadratic and plan.matrix else None

    # On the scale that float32 holds, and neither retried nor unpenalized.
    ordinary = ~request.retried & (request.lam > 0).all() & (((member.scale != 1) & (member.scale > 0)).sum() > 1)

    def expand(
        eta: Array, curvature: Array, shared: _Shared | None, fit: Array, rough: Array
    ) -> tuple[Hessian, Array, _Shared | None]:
        if fixed is not None:
            return fixed, curvature, None
        assert isinstance(view, Rows)
        if shared is None:
            return view.hessian(eta, curvature), curvature, None
        own = curvature[:, fit, None]
        forms = [partial(view.columns.gram, (view.weights * own)[:, 0], own.dtype)]
        if plan.capacity > ROUGH:
            forms.append(partial(_rough_hessian, view, own))
        matrix = lax.switch(shared.stale * (1 + rough.astype(jnp.int32)), [lambda: shared.matrix, *forms])
        used = jnp.where(shared.stale, own, shared.curvature)
        factor = divide(inner(view.weights, curvature), inner(view.weights, used))
        return Matrix(matrix, factor), used * factor, _Shared(matrix, used, shared.stale)

    def step(carry: tuple) -> tuple:
        s, live, shared, memory, count = carry
        objective = s.loss + total(terms.value(s.b))
        slope, curvature = view.derivatives(s.eta)
        if not (canonical or separates):
            curvature += CAUTION * jnp.minimum(s.gap, 1) ** 0.5 * _secant(view, s.eta, slope)
        gradient = view.gradient(slope)
        middle = jnp.argmax(jnp.cumsum(live) * 2 > live.sum())
        fit = jnp.where(count == 0, middle, jnp.argmax(s.gap * live))
        hessian, curvature, shared = expand(s.eta, curvature, shared, fit, (count == 0) & ordinary & ~memory.stalled)
        diagonal = jnp.broadcast_to(hessian.diagonal(), s.b.shape)
        radius = certificate.free_radius(s.b, diagonal, objective)
        noise = certificate.rounding(s.b, diagonal, s.loss, member.floor)
        x = Iterate(s.b, certificate.denoised(terms, s.b, gradient, noise), s.steps)

        # With no penalty at all, `project` goes first: it finds the solution of least norm. With more features
        # than rows it goes alone, since a solver's long steps in the null space would hide separation.
        waits = (terms.free & terms.unbounded).all(0) & ((count == 0) | (separates and len(s.b) >= len(s.eta)))
        target = jnp.maximum(0.6 * request.tol * objective, member.floor / 4)
        limit = jnp.where(live & ~waits, request.limit, 0)
        model = Model(hessian, terms, power, diagonal, radius, objective, target, limit)
        chain = solvers.Chain(request.lam, live & ~waits & (count == 0) & (quadratic | request.fresh), quadratic)
        if plan.coordinate:
            x, memory = solvers.in_turn(plan, model, x, memory, chain)
        else:
            gap = jnp.minimum(model.gap(x), objective)
            share = jnp.where(scouting, LOOSE, 0 if quadratic else jnp.minimum(LOOSE, divide(gap, objective)))
            model = model._replace(target=jnp.maximum(target, share * gap))
            x, memory = solvers.side_by_side(plan, model, x, memory, chain)
        x = project(model, x, live, noise, jnp.where(metric > 0, metric, diagonal))

        end = terms.clip(x.b)
        move = view.change(end - s.b)
        b, eta, loss = _search(view, terms, s, end, move, objective + member.floor, quadratic)
        if not canonical:
            dual = view.derivatives(eta)[0]
            gradient = view.gradient(dual)
        elif isinstance(view, Rows) and isinstance(hessian, Product) and view.family.coupled:
            dual, gradient = view.feasible(slope + divide(hessian.bend(move), view.weights)), x.gradient
        else:
            dual, gradient = view.feasible(slope + curvature * move), x.gradient
        objective = loss + total(terms.value(b))
        gradient = certificate.denoised(terms, b, gradient, noise)
        gap = certificate.penalty_gap(terms, b, gradient, radius, objective, power)
        if isinstance(view, Rows) and canonical and not quadratic:
            gap += view.rough_mismatch(eta, dual)
        gap = certificate.relative(gap, objective, member.floor / 2)
        small = gap <= request.tol
        # Under separation the gap vanishes while unpenalized coefficients keep marching.
        d = jnp.where(terms.free & ~request.intercepts, end - s.b, 0)  # An intercept alone always has an optimum.
        escaping = _marching(view, d, move, small) if separates else jnp.zeros_like(small)
        new = Solution(b, eta, loss, dual, diagonal, gap, jnp.maximum(x.steps, s.steps + 1), (s.drift + 1) * escaping)
        new = Solution(*(jnp.where(live | (count == 0), *pair) for pair in zip(new, s, strict=True)))
        live &= ~scouting & (new.steps < request.limit) & jnp.where(escaping, new.drift < ESCAPED, ~small)
        if shared is not None:
            shared = shared._replace(stale=(count > 0) & (live & (new.gap > 0.2 * s.gap)).any())
        return new, live, shared, memory, count + 1

    shared = None
    if plan.matrix and not quadratic:
        shared = _Shared(jnp.zeros((plan.capacity,) * 2, start.b.dtype), start.eta[:, :1], jnp.array(True))
    carry = start, request.open & (start.steps < request.limit) & (start.drift < ESCAPED), shared, memory, jnp.int32(0)
    s, _, _, memory, _ = lax.while_loop(lambda c: (c[4] == 0) | c[1].any() & (c[4] < STEPS), step, carry)
    return s, memory


def _rough_hessian(view: Rows, curvature: Array) -> Array:
    matrix = view.columns.gram((view.weights * curvature)[:, 0], jnp.float32)
    return matrix * (1 + ROUNDING * jnp.eye(len(matrix), dtype=matrix.dtype))


def _secant(view: View, eta: Array, slope: Array) -> Array:
    """The curvature of the parabola that touches each row's loss, and has the same least value."""
    assert isinstance(view, Rows)
    return divide(slope**2, 2 * view.family.loss(view.y, view.counted(eta)))


def _marching(view: View, d: Array, move: Array, small: Array) -> Array:
    """Whether `d`, the unpenalized part of a step, changes some row's predictor by about 1."""
    assert isinstance(view, Rows)

    def long(move: Array) -> Array:
        return total((jnp.abs(view.counted(move)) > 0.5).astype(move.dtype)) > 0

    suspect = small & long(move)
    return lax.cond(suspect.any(), lambda: suspect & long(view.change(d)), lambda: suspect)


def _search(
    view: View, terms: Terms, s: Solution, end: Array, move: Array, ceiling: Array, exact: bool
) -> tuple[Array, Array, Array]:
    """Shorten the step to `end` until the objective is at most `ceiling`. Returns b, eta and the loss."""
    if exact:
        return end, s.eta + move, view.loss(s.eta + move)

    def point(length: Array) -> tuple[Array, Array]:
        return jnp.where(length == 1, end, s.b + length * (end - s.b)), s.eta + length * move

    def attempt(carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        length, _, found = carry
        length = jnp.where(found, length, length / 2)
        b, eta = point(length)
        loss = view.loss(eta)
        return length, loss, (loss + total(terms.value(b)) <= ceiling) | (length < 1e-12)

    start = jnp.full_like(ceiling, 2), s.loss, jnp.zeros(len(ceiling), bool)
    length, loss, _ = lax.while_loop(lambda carry: ~carry[2].all(), attempt, start)
    b, eta = point(length)
    failed = length < 1e-12
    return jnp.where(failed, s.b, b), jnp.where(failed, s.eta, eta), jnp.where(failed, s.loss, loss)
