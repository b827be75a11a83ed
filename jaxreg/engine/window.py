"""One round on one member's path: solve a window of lambdas, certify it, and move on if all of it is done."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxreg._arrays import Array
from jaxreg.engine import certificate, interior, newton, working_set
from jaxreg.engine.linalg import total
from jaxreg.engine.plan import Plan
from jaxreg.engine.problem import Data, Member
from jaxreg.engine.solvers import Memory, trend, trend_factor
from jaxreg.engine.views import Rows, View, restrict
from jaxreg.penalties.terms import Terms

STRIKES = 4
"""Rounds without progress before a lambda is given up."""


class Goal(NamedTuple):
    lambdas: Array
    """Descending."""
    size: Array
    """How many of them to solve."""
    tol: Array
    max_iter: Array


class Tally(NamedTuple):
    """(window,), the history of each lambda."""

    steps: Array
    drift: Array
    strikes: Array
    gap: Array
    objective: Array
    """Infinite before the lambda's first round."""


class Window(NamedTuple):
    """How far a member has come."""

    position: Array
    """Lambdas done."""
    need: Array
    """The capacity that the next round needs."""
    priority: Array  # (p,)
    features: Array  # (capacity,), the working set of the last round
    b: Array  # (capacity, window)
    started: Array
    start: Array  # (p,), what stands for `b` until then
    top: Array
    """The smallest lambda at which the last round's gradient would hold every block at zero."""
    stalled: Array
    lacked: Array
    """Whether the last working set lacked a feature."""
    wary: Array
    """Whether one has ever lacked a feature after a round of scouting."""
    tally: Tally


class Block(NamedTuple):
    """The fits of a round, on the scale of X. The last `done` are final."""

    done: Array
    features: Array
    coef: Array  # (window, capacity); the intercepts are the last column's
    report: Array  # (window, 3): gap, steps, deviance ratio
    held_out: Array | None  # (window, m * K), the linear predictor


def blank_tally(width: int, like: Array) -> Tally:
    zeros, infinite = jnp.zeros(width, jnp.int32), jnp.full(width, jnp.inf, like.dtype)
    return Tally(zeros, zeros, zeros, infinite, infinite)


def advance(
    plan: Plan, data: Data, goal: Goal, member: Member, whole: View | None, window: Window, memory: Memory
) -> tuple[Window, Memory, Block]:
    """`whole` is the view of all features, if the working set holds them all."""
    p, slots, tally = len(member.mean), jnp.arange(plan.window, dtype=jnp.int32), window.tally

    def lambdas_from(position: Array) -> tuple[Array, Array]:
        """Small lambdas are the costly ones, so the window that is not full comes first, padded at its front."""
        places = position - (position - goal.size) % plan.window + slots
        return goal.lambdas[jnp.minimum(jnp.maximum(places, position), goal.size - 1)], (places >= position) & (
            places < goal.size
        )

    lam, wanted = lambdas_from(window.position)
    index = working_set.choose(data.terms, window.priority, plan.capacity)
    b = window.b
    if not plan.alone:
        source = working_set.places(window.features, index, p)
        b = b.at[source].get(mode="fill", fill_value=0)
        if memory.inverse is not None and whole is None:
            memory = memory._replace(inverse=memory.inverse.moved(source))
    b = jnp.where(window.started, b, window.start[index, None])
    view = restrict(data, member, index, plan.copied) if whole is None else whole
    all_terms = member.terms(data)
    unit_terms = all_terms.take(index)
    terms = unit_terms.at(lam, member.unit)

    fresh = tally.objective == jnp.inf
    tol, scouting = goal.tol * 0.8 * 0.2**tally.strikes, fresh | window.wary & window.lacked
    null, intercepts = member.null_fit(index)[:, None], member.intercepts(index)[:, None]
    retried = ~(fresh.any() | window.lacked)
    request = newton.Request(lam, tol, goal.max_iter, wanted, fresh, retried, scouting, null, intercepts)
    start = _start(view, member, terms, request.null, terms.clip(jnp.where(fresh & (lam == 0), 0, b)), tally)
    solve = interior.solve if data.family.kinked else newton.solve
    s, memory = solve(plan, view, member, terms, request, start, unit_terms.l2 * (lam == 0), memory)

    # The certificate, over all features.
    objective = s.loss + total(terms.value(s.b))
    noise = certificate.rounding(s.b, s.diagonal, s.loss, member.floor)
    if whole is None:
        everything, gradient = all_terms.at(lam, member.unit), view.full_gradient(s.dual, data, member, index)
        own = certificate.cleaned(terms, s.b, gradient[index], noise)
        gradient = gradient.at[index].set(own)
    else:
        everything, gradient = terms, (own := certificate.cleaned(terms, s.b, view.gradient(s.dual), noise))
    radius, mismatch = certificate.free_radius(s.b, s.diagonal, objective), partial(view.mismatch, s.eta, s.dual)
    gap = certificate.full_gap(mismatch, (everything, gradient), (terms, own), s.b, radius)
    cramped = (lam == 0) & (whole is None)  # Without a penalty every feature belongs in the working set.
    gap = jnp.where(cramped, 1, certificate.relative(gap, objective, member.floor))
    gap = jnp.where(s.drift > 0, jnp.inf, gap)

    strength = everything.strength(gradient)
    top = strength[:, -1].max() * lam[-1]
    strength = jnp.where(wanted, strength, 0).max(1)  # The padding is never solved, and would crowd out the rest.
    lacked = strength.at[index].set(0).max() > 1 if whole is None else jnp.array(False)
    missed = cramped | (s.gap <= request.tol) & lacked
    progress = missed | (gap <= goal.tol) | (gap < tally.gap / 2) | (objective < tally.objective * (1 - goal.tol / 100))
    tally = Tally(s.steps, s.drift, jnp.where(progress, 0, tally.strikes + 1), jnp.minimum(gap, tally.gap), objective)
    final = (gap <= goal.tol) | (s.steps >= goal.max_iter) | (tally.strikes >= STRIKES) | (s.drift >= newton.ESCAPED)
    over = (final | ~wanted).all()
    done = jnp.where(over, wanted.sum(dtype=jnp.int32), 0)

    # The next window continues the line through the last two solutions, and so does its gradient.
    following, _ = lambdas_from(window.position + done)
    before = max(plan.window - 2, 0)
    factor = trend_factor(following, lam[-1], lam[before])
    b = jnp.where(over, trend(s.b[:, -1:], s.b[:, before, None], factor), s.b)
    tally = jax.tree.map(partial(jnp.where, over), blank_tally(plan.window, b), tally)
    priority, need = window.priority, window.need
    if whole is None:
        expected = gradient[:, -1:] + factor[-1] * (gradient[:, -1:] - gradient[:, before, None])
        strength = jnp.where(over, data.terms.at(following[-1], member.unit).strength(expected)[:, 0], strength)
        support = jnp.zeros(p, bool).at[index].set((b != 0).any(1))
        priority, need = working_set.rank(data.terms, member.scale > 0, support, strength)
        need = jnp.where(following[-1] == 0, p, need)
    wary = window.wary | lacked & ~over & ~fresh.any()
    window = Window(
        window.position + done,
        need,
        priority,
        index,
        b,
        jnp.array(True),
        window.start,
        top,
        memory.stalled,
        lacked,
        wary,
        tally,
    )

    report = jnp.stack([gap, s.steps.astype(gap.dtype), member.explained(s.loss)], 1)
    held_out = None
    if member.test is not None:
        held_out = s.eta.reshape(len(data.weights), -1)[member.test].reshape(-1, plan.window).T
    return window, memory, Block(done, index, _unscaled(data, member, terms, index, s.b).T, report, held_out)


def _unscaled(data: Data, member: Member, terms: Terms, index: Array, b: Array) -> Array:
    """The coefficients of the columns of X as they are held. One that is at a bound equals it exactly."""
    coef, outputs = b * member.scale[index, None], terms.outputs
    if terms.box is not None and data.terms.box is not None:
        lower, upper = (bound[index] for bound in data.terms.box)
        coef = jnp.where(b <= terms.box[0], lower, jnp.where(b >= terms.box[1], upper, jnp.clip(coef, lower, upper)))
    means = (member.mean[index, None] * coef).reshape(-1, outputs, b.shape[1]).sum(0)
    return coef - jnp.where(member.intercepts(index)[:, None], jnp.tile(means, (len(b) // outputs, 1)), 0)


def _start(view: View, member: Member, terms: Terms, null: Array, b: Array, tally: Tally) -> newton.Solution:
    """Start from `b`, or from the null model where that is better: a poor guess can overflow."""
    eta = view.predictor(b)
    loss = view.loss(eta)
    poor = ~(loss + total(terms.value(b)) <= member.null + member.floor)
    b = jnp.where(poor, null, b)
    eta = jnp.where(poor, view.null_predictor(member.intercept), eta) if isinstance(view, Rows) else b
    loss = jnp.where(poor, member.null, loss)
    return newton.Solution(b, eta, loss, eta, b, tally.gap, tally.steps, tally.drift)
