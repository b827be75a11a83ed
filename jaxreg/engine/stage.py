"""The compiled program of one rung: rounds on each member until its path ends or outgrows the rung."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxreg.engine import working_set
from jaxreg.engine.plan import Plan
from jaxreg.engine.problem import Data, Member
from jaxreg.engine.solvers import Memory
from jaxreg.engine.views import kept_square, restrict
from jaxreg.engine.window import Block, Goal, Window, advance


class Fits(NamedTuple):
    """(members, lambdas, ...), filled in as they are done."""

    coef: Array
    """Of the team's first member only, unless all are kept. The others write past its end."""
    report: Array
    held_out: Array | None
    features: Array | None = None
    """Those of each coefficient, if `coef` holds only the working set's."""


class Team(NamedTuple):
    """Some members, and the work on them so far."""

    numbers: Array
    """Those past the last member only make the teams equal in size."""
    windows: Window
    fits: Any
    """`Fits`, until they are handed over."""


def _each(function: Callable[..., Any], batch: int) -> Callable[..., Any]:
    """`vmap`, except that the loops and branches of a batch of one stay as they are."""
    if batch > 1:
        return jax.vmap(function)
    return lambda *args: jax.tree.map(lambda a: a[None], function(*jax.tree.map(lambda a: a[0], args)))


def stored(fits: Fits, p: int, index: Array, coef: Array) -> tuple[Array, Array | None]:
    """The coefficients, (..., len(index)), of some of p features, and those features, as `fits` holds them."""
    width = fits.coef.shape[2]
    blank = jnp.zeros((*coef.shape[:-1], width), coef.dtype)
    if fits.features is None:
        return blank.at[..., index].set(coef, mode="drop"), None
    return blank.at[..., : len(index)].set(coef), jnp.pad(index, (0, width - len(index)), constant_values=p)


def _record(fits: Fits, p: int, places: Array, position: Array, block: Block) -> Fits:
    slots = jnp.arange(block.coef.shape[1])
    ahead = slots - len(slots) + block.done[:, None]
    rows = jnp.where(ahead >= 0, position[:, None] + ahead, fits.report.shape[1])

    def write(store: Array | None, values: Any) -> Any:
        return None if store is None else store.at[places[:, None], rows].set(values, mode="drop")

    coef, index = jax.vmap(partial(stored, fits, p))(block.features, block.coef)
    return Fits(*map(write, fits, (coef, block.report, block.held_out, None if index is None else index[:, None])))


def run_stage(
    plan: Plan, data: Data, members: Member, goal: Goal, team: Team, budget: Array | int, total: Array | None
) -> Team:
    """Stop early once `budget` solver steps, roughly, are spent. The team's size is a multiple of the batch.

    `total` is as for `kept_square`.
    """
    each, dtype = partial(_each, batch=plan.batch), data.y.dtype

    def can_go(numbers: Array, windows: Window) -> Array:
        unfinished = (windows.position < goal.size) & (numbers < len(members.mean))
        return unfinished.any() & ~(unfinished & (windows.need > plan.capacity)).any()

    def batch(number: Array, carry: tuple[Team, Array]) -> tuple[Team, Array]:
        team, spent = carry
        places = number * plan.batch + jnp.arange(plan.batch, dtype=jnp.int32)
        numbers, windows = jax.tree.map(lambda a: a[places], team[:2])
        own = jax.tree.map(lambda a: a.at[numbers].get(mode="clip"), members)
        whole = None
        if plan.capacity == members.mean.shape[1]:
            index = working_set.choose(data.terms, windows.priority[0], plan.capacity)
            whole = each(lambda member: restrict(data, member, index))(own)
            if plan.kept:
                form = partial(each(partial(kept_square, data, index=index, total=total)), own, whole)
                skip = partial(jnp.zeros, (plan.batch, *[len(data.X)] * 2), dtype)
                whole = whole._replace(square=lax.cond(can_go(numbers, windows) & (spent < budget), form, skip))

        def one_round(carry: tuple[Window, Memory, Fits, Array]) -> tuple[Window, Memory, Fits, Array]:
            windows, memory, fits, spent = carry
            after, memory, block = each(partial(advance, plan, data, goal))(own, whole, windows, memory)
            steps = (block.report[..., 1] - windows.tally.steps).max(1).sum().astype(jnp.int32)
            fits = _record(fits, members.mean.shape[1], places, windows.position, block)
            return after, memory, fits, spent + 10 + steps

        memory = each(lambda stalled: Memory.blank(plan, stalled, dtype))(windows.stalled)
        windows, _, fits, spent = lax.while_loop(
            lambda carry: can_go(numbers, carry[0]) & (carry[3] < budget),
            one_round,
            (windows, memory, team.fits, spent),
        )
        windows = jax.tree.map(
            lambda a, new: lax.dynamic_update_slice_in_dim(a, new, places[0], 0), team.windows, windows
        )
        return Team(team.numbers, windows, fits), spent

    return lax.fori_loop(jnp.int32(0), jnp.int32(len(team.numbers) // plan.batch), batch, (team, jnp.int32(0)))[0]


def widen(team: Team, capacity: int) -> Team:
    """Make room in the working sets."""
    windows, fits = team.windows, team.fits
    more, p = capacity - windows.features.shape[1], windows.priority.shape[1]
    index = jnp.pad(windows.features, ((0, 0), (0, more)), constant_values=p)
    if fits.features is not None:
        room = (0, 0), (0, 0), (0, max(capacity - fits.coef.shape[2], 0))
        fits = fits._replace(coef=jnp.pad(fits.coef, room), features=jnp.pad(fits.features, room, constant_values=p))
    return Team(team.numbers, windows._replace(features=index, b=jnp.pad(windows.b, ((0, 0), (0, more), (0, 0)))), fits)
