"""The first rung for the least-squares lasso on a CPU: an exact active-set method, from lambda to lambda.

Its loops are as long as the support. Without a Gram matrix, each feature's row of the Hessian is computed
when it enters. It stops at the first lambda that it cannot certify or hold, or once it does not pay, and the ladder
takes over from there.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxreg._arrays import divide
from jaxreg.engine import certificate, working_set
from jaxreg.engine.hessians import Matrix, Product
from jaxreg.engine.linalg import place_of_largest, sums
from jaxreg.engine.plan import Walk
from jaxreg.engine.problem import Data, Member
from jaxreg.engine.solvers.finish import SHARPER
from jaxreg.engine.stage import Fits, Team, stored
from jaxreg.engine.views import Rows, restrict
from jaxreg.engine.window import Goal
from jaxreg.penalties.terms import Terms

UNROLL = 4
APART = 0.05
"""The share of a feature that the support must leave unexplained for it to follow another in. A pivot on less costs
the inverse digits, and such a feature often has to leave again."""
COLLINEAR = 0.125
"""A feature with less than this share unexplained when it enters is a sign that the ladder would be slow."""
REPEATS = 3
"""Further Newton steps on a support, which remove the rounding of its inverse."""


class _Support(NamedTuple):
    """Arrays over slots. An empty slot has the feature p, and zeros elsewhere."""

    features: Array
    b: Array
    pull: Array  # the penalty's slope at lambda = 1
    diagonal: Array  # of the Hessian
    inverse: Array  # (panels * slots, slots / panels), of the Hessian, one panel of its columns below the other
    rows: Any  # (slots, p), of the Hessian, unless it is held whole
    used: Array  # no slot from here on has been filled
    collinear: Array
    reach: Array  # (p,), one over the penalty of each feature that may enter
    gradient: Array  # (p,)
    held_out: Array | None  # (slots, m), each feature's values in those rows


def _at(array: Array, i: Array) -> Array:
    return lax.dynamic_index_in_dim(array, i, keepdims=False, allow_negative_indices=False)


def _loop[T](used: Array, width: int, body: Callable[[Array, T], T], start: T) -> T:
    """Over the pieces of `width` slots that are in use."""
    return lax.fori_loop(jnp.int32(0), lax.div(used + width - 1, jnp.int32(width)), body, start)


def _combine(row: Callable[[Array], Array], shares: Array, used: Array, start: Array) -> Array:
    """start + shares @ rows, for shares that are zero from `used` on."""

    def add(i: Array, total: Array) -> Array:
        for k in range(UNROLL):
            total += _at(shares, UNROLL * i + k) * row(UNROLL * i + k)
        return total

    return _loop(used, UNROLL, add, start)


def _times(inverse: Array, shares: Array, used: Array) -> Array:
    """inverse @ shares, for shares that are zero from `used` on."""
    start = jnp.zeros_like(shares)
    slots, width = len(shares), inverse.shape[1]

    def panel(j: Array, totals: Array) -> Array:
        total = _combine(lambda i: _at(inverse, j * slots + i), shares, used, _at(totals, j))
        return lax.dynamic_update_index_in_dim(totals, total, j, 0, allow_negative_indices=False)

    if width == slots:
        return _combine(partial(_at, inverse), shares, used, start)
    return _loop(used, width, panel, start.reshape(-1, width)).ravel()


def _pivot(inverse: Array, left: Array, right: Array, used: Array) -> Array:
    """inverse + outer(left, right) in its first rows and columns."""
    slots, width = len(left), inverse.shape[1]

    def panel(j: Any, inverse: Array) -> Array:
        part = _at(right.reshape(-1, width), j)

        def add(i: Array, inverse: Array) -> Array:
            first = j * slots + UNROLL * i
            rows = lax.dynamic_slice_in_dim(inverse, first, UNROLL)
            shares = lax.dynamic_slice_in_dim(left, UNROLL * i, UNROLL)
            return lax.dynamic_update_slice_in_dim(inverse, rows + shares[:, None] * part, first, 0)

        return _loop(used, UNROLL, add, inverse)

    return panel(0, inverse) if width == slots else _loop(used, width, panel, inverse)


def _walk(
    plan: Walk, data: Data, member: Member, goal: Goal, place: Array, fits: Fits
) -> tuple[Array, Array, Array, Fits]:
    """The lambdas done, and the last solution with its strengths at lambda = 1."""
    p, slots, dtype = len(member.mean), plan.slots, data.y.dtype
    info, numbers, zeros = jnp.finfo(dtype), jnp.arange(slots, dtype=jnp.int32), jnp.zeros(slots, dtype)
    view, l1 = restrict(data, member, jnp.arange(p)), data.terms.sparse[:, 0]
    origin = view.offset if isinstance(view, Rows) else jnp.zeros((p, 1), dtype)
    hessian = Product(view.columns, view.weights) if isinstance(view, Rows) and not plan.matrix else view.matrix(1)
    null_gradient, null_loss = view.gradient(view.derivatives(origin)[0])[:, 0], view.loss(origin)[0]
    none = jnp.int32(0)
    free = info.max**0.5  # The reach of an unpenalized feature, which enters at any lambda.
    reach = jnp.where(member.scale > 0, divide(1, l1, free), 0)
    barely = 1 + jnp.maximum(SHARPER * goal.tol / 10, 16 * info.eps)

    def pull_of(gradient: Array) -> Array:
        return jnp.abs(data.terms.open(-gradient[:, None]))[:, 0]

    def of_slots(values: Array, s: _Support) -> Array:
        return values.at[s.features].get(mode="fill", fill_value=0)

    def row_of(s: _Support, slot: Array) -> Array:
        return _at(hessian.matrix, _at(s.features, slot)) if isinstance(hessian, Matrix) else _at(s.rows, slot)

    def strongest(s: _Support, lam: Array) -> tuple[Array, Array]:
        """The feature to enter next, or -1, and the largest strength outside the support."""
        pull = pull_of(s.gradient) * s.reach
        j = place_of_largest(pull)
        strength = jnp.where(s.reach[j] < free, pull[j] / lam, jnp.inf)
        return jnp.where((strength > barely) & (s.features.max() == p), j, -1), strength

    def enter(lam: Array, carry: tuple[_Support, Array, Array, Array]) -> tuple[_Support, Array, Array, Array]:
        """Let j into a solved support, and add its part to the Newton step d.

        With `plan.crowds`, others follow before the gradient is renewed, until d has satisfied one.
        """
        s, j, d, count = carry
        slot, row = jnp.where(s.features == p, numbers, slots).min(), hessian.column(j)[:, 0]
        shared, pull = of_slots(row, s), -jnp.sign(s.gradient[j]) * l1[j]
        residual = s.gradient[j] + lam * pull + (shared * d).sum()
        wanted = (count == 0) | (residual * pull < 0)
        solved = _times(s.inverse, shared, s.used * wanted)
        schur = jnp.maximum(row[j] - (shared * solved).sum(), info.eps**0.75 * row[j])
        joins = (count == 0) | wanted & (schur > APART * row[j])
        here, used = (numbers == slot) & joins, jnp.maximum(s.used, (slot + 1) * joins)
        added = joins * (solved - here) / schur
        if s.held_out is not None and isinstance(view, Rows):
            s = s._replace(held_out=s.held_out.at[slot].set(view.columns.dense(j)[member.test]))
        s = s._replace(
            features=jnp.where(here, j, s.features),
            pull=jnp.where(here, pull, s.pull),
            diagonal=jnp.where(here, row[j], s.diagonal),
            inverse=_pivot(s.inverse, added, solved - here, used * joins),
            rows=None if plan.matrix else s.rows.at[slot].set(row),
            used=used,
            collinear=s.collinear | (schur < COLLINEAR * row[j]),
            reach=s.reach.at[j].multiply(~joins),
        )
        following = jnp.where(joins, strongest(s, lam)[0], -1) if plan.crowds else jnp.int32(-1)
        return s, following, d + residual * added, count + 1

    def step(
        lam: Array, carry: tuple[_Support, Array, Array, Array, Array]
    ) -> tuple[_Support, Array, Array, Array, Array]:
        """Let features in, take a Newton step as far as the first change of sign, and find the next to enter."""
        s, entering, _, _, steps = carry
        d = -_times(s.inverse, of_slots(s.gradient, s) + lam * s.pull, s.used * (entering < 0))
        s, _, d, _ = lax.while_loop(lambda carry: carry[1] >= 0, partial(enter, lam), (s, entering, d, none))
        nearness = jnp.where(d * s.pull < 0, jnp.abs(d / s.b), 0)  # One over the length at which b passes zero.
        slot = place_of_largest(nearness)
        blocked = nearness[slot] > 1
        stays = (s.features < p) & (~blocked | (numbers != slot))  # Rounding leaves traces in empty slots.
        b = jnp.where(stays, s.b + d / jnp.maximum(nearness[slot], 1), 0)
        own = s.inverse.reshape(plan.panels, slots, -1)[:, slot].ravel()
        leaving = jnp.where(blocked, s.features[slot], p)
        inverse = _pivot(s.inverse, -own / own[slot], own, s.used * blocked)
        gradient = _combine(partial(row_of, s), b, s.used, null_gradient)
        open_reach = jnp.where(jnp.arange(p) == leaving, reach, s.reach)
        s = s._replace(features=jnp.where(stays, s.features, p), b=b, pull=s.pull * stays)
        s = s._replace(inverse=inverse, reach=open_reach, gradient=gradient)
        entering, strength = strongest(s, lam)
        return s, jnp.where(blocked, -1, entering), strength, blocked | (entering >= 0), steps + 1

    def visit(carry: tuple[Any, ...]) -> tuple[Any, ...]:
        k, s, steps, repeats, fits = carry
        lam, most = goal.lambdas[k], jnp.minimum(goal.max_iter, 50 + 4 * slots)
        start = s, jnp.int32(-1), lam, jnp.array(True), steps
        s, _, outside, _, steps = lax.while_loop(
            lambda c: c[3] & (c[4] < most) | (c[4] == steps), lambda c: step(lam, c), start
        )

        terms = Terms(lam * jnp.abs(s.pull)[:, None], zeros[:, None])
        b, gradient, scale = s.b[:, None], of_slots(s.gradient, s)[:, None], of_slots(member.scale, s)
        shrink = jnp.minimum(certificate.dual_part(terms, gradient)[0], 1 / jnp.maximum(outside, 1))
        radius = certificate.free_radius(b, s.diagonal[:, None], null_loss)
        share = scale * jnp.where(s.features == p - 1, 1, -of_slots(member.mean, s))
        gain, penalty, gap, intercept = sums(
            b * (gradient + of_slots(null_gradient, s)[:, None]) / 2,
            terms.value(b),
            certificate.primal_part(terms, b, shrink * gradient, radius),
            b * share[:, None],
        )
        loss = jnp.maximum(null_loss + gain, 0)
        gap = certificate.relative(gap + (1 - shrink) ** 2 * loss, loss + penalty, member.floor)
        report = jnp.concatenate([gap, steps[None].astype(dtype), member.explained(loss)])
        index = jnp.append(jnp.where(s.features == p - 1, p, s.features), jnp.int32(p - 1))
        coef, features = stored(fits, p, index, jnp.append(s.b * scale, intercept))
        held_out = None
        if s.held_out is not None:
            held_out = _combine(partial(_at, s.held_out), s.b, s.used, origin[member.test, 0])
        fit = Fits(coef, report, held_out, features)
        fits = jax.tree.map(lambda a, new: a.at[place, k].set(new, mode="drop"), fits, fit)
        done = gap[0] <= goal.tol * jnp.where(repeats < REPEATS, SHARPER, 1)
        return k + done, s, steps * ~done, jnp.where(done, 0, repeats + 1), fits

    def goes_on(carry: tuple[Any, ...]) -> Array:
        k, s, steps, repeats, _ = carry
        pays = s.collinear | (s.used <= plan.trial)
        return pays & (k < goal.size) & (goal.lambdas[k] > 0) & (repeats <= REPEATS) & (steps < goal.max_iter)

    inverse = jnp.zeros((plan.panels * slots, slots // plan.panels), dtype)
    rows = None if plan.matrix else jnp.zeros((slots, p), dtype)
    held_out = None if member.test is None else jnp.zeros((slots, len(member.test)), dtype)
    features = jnp.full(slots, p, jnp.int32)
    empty = _Support(features, zeros, zeros, zeros, inverse, rows, none, none > 0, reach, null_gradient, held_out)
    k, s, _, _, fits = lax.while_loop(goes_on, visit, (none, empty, none, none, fits))
    b = jnp.zeros(p, dtype).at[s.features].set(jnp.nan_to_num(s.b), mode="drop")
    return k, b, jnp.nan_to_num(pull_of(s.gradient) * divide(1, l1)), fits


def run_walk(plan: Walk, data: Data, members: Member, goal: Goal, team: Team, places: tuple[Any, Any]) -> Team:
    """Walk the members of a team in the range `places`, and leave their windows ready for the ladder."""

    def one(place: Array, team: Team) -> Team:
        member = jax.tree.map(lambda a: a[team.numbers[place]], members)
        position, b, strength, fits = _walk(plan, data, member, goal, place, team.fits)
        top, strength = strength.max(), divide(strength, goal.lambdas[position])
        priority, need = working_set.rank(data.terms, member.scale > 0, b != 0, strength)
        found = dict(position=position, start=b, top=top, priority=priority, need=need, started=False)
        rows = {name: getattr(team.windows, name).at[place].set(value) for name, value in found.items()}
        return Team(team.numbers, team.windows._replace(**rows), fits)

    real = (team.numbers < len(members.mean)).sum(dtype=jnp.int32)
    return lax.fori_loop(jnp.int32(places[0]), jnp.minimum(places[1], real), one, team)
