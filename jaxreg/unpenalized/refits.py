"""The unpenalized fit on each of a list of supports, for each member.

A support's columns are gathered into a fixed capacity, so one program serves all. Least squares is
factored directly, and any other loss goes to the engine at lambda = 0.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxreg._arrays import Array, is_traced, namespace
from jaxreg._resources import require_memory
from jaxreg._watch import watching
from jaxreg.engine.implicit import frozen
from jaxreg.engine.plan import WINDOW
from jaxreg.engine.tiles import Tiles
from jaxreg.inputs.encoding import extended
from jaxreg.inputs.task import Task
from jaxreg.penalties import L2
from jaxreg.session import Session, Solved
from jaxreg.unpenalized.squares import Moments
from jaxreg.unpenalized.table import Arrays, Table

SMALLEST = 32
"""The least capacity that is worth a program of its own."""


class Settings(NamedTuple):
    capacity: int
    """No support that leaves a row to spare is larger."""
    width: int
    """More than the columns in all of a member's supports."""
    direct: bool
    intercept: bool
    solver: str
    max_iter: int


def _places(mask: Array, size: int) -> Array:
    """Of a mask's true entries, padded with the last place, whose column is zero."""
    return jnp.nonzero(mask, size=size, fill_value=len(mask) - 1)[0]


def _spread(coef: Array, index: Array, size: int) -> Array:
    return jnp.zeros((size, *coef.shape[1:]), coef.dtype).at[index].add(coef)


def _directly(moments: Moments, capacity: int, mask: Array, last: Solved) -> Solved:
    index = _places(mask, capacity)
    coef, intercept, gap, explained = moments.solve(index)
    coef, intercept = _spread(coef, index, len(mask)).reshape(last.coef.shape), intercept.reshape(last.intercept.shape)
    return Solved(coef, intercept, gap, jnp.int32(1), explained)


def absent(arrays: Arrays) -> Solved:
    """What stands for a refit that has no optimum."""
    zeros, tail = partial(jnp.zeros, dtype=arrays.X.dtype), arrays.offset.shape[1:]
    return Solved(zeros((len(arrays.X), *tail)), zeros(tail), zeros(()) + jnp.inf, jnp.int32(0), zeros(()))


def by_engine(settings: Settings, arrays: Arrays, tol: Array, mask: Array, last: Solved) -> Solved:
    """One refit, which starts from `last`."""
    index = _places(mask, settings.capacity)
    arrays = arrays.columns(index)
    options: dict[str, Any] = dict(intercept=settings.intercept, solver=settings.solver, max_iter=settings.max_iter)
    options |= dict(family=arrays.family, weights=arrays.weights, offset=arrays.offset, tol=tol, progress=False)
    options |= dict(zip(("lower", "upper"), arrays.box or (), strict=False))

    def solve(X: Array) -> Solved:
        task = Task(X, arrays.y, None, penalty=L2(), **options)
        solved = Session(task, 1, warm=(last.coef[index][None], last.intercept[None])).solve(np.zeros(1))
        return jax.tree.map(lambda a: a[0, 0], solved)

    # Whether a failure here fails a trial is for the caller to say.
    solved, _ = watching(solve, arrays.X.T)
    if arrays.family.kinked and arrays.family.classifies:  # Under separation, endless fits all have a loss of 0.
        separated = solved.deviance_ratio >= 1 - jnp.finfo(tol.dtype).eps ** (2 / 3)
        solved = solved._replace(gap=jnp.where(separated, jnp.inf, solved.gap))
    return solved._replace(coef=_spread(solved.coef, index, len(mask)))


def _member(settings: Settings, arrays: Arrays, masks: Array, tol: Array) -> Solved:
    used, p = None, masks.shape[1]
    if settings.width < p or isinstance(arrays.X, Tiles):
        used = _places(masks.any(0), settings.width)
        arrays, masks = arrays.columns(used), masks[:, used]
    solvers: list[Callable[[Array, Solved], Solved]]
    if settings.direct:
        moments = Moments.of(arrays, settings.intercept, settings.width <= 4 * settings.capacity)
        capacities = [size for size in (SMALLEST << k for k in range(20)) if size < 0.7 * settings.capacity]
        solvers = [partial(_directly, moments, size) for size in (*capacities, settings.capacity)]
    else:
        capacities, solvers = [], [partial(by_engine, settings, arrays, tol)]
    room, blank = (arrays.weights > 0).sum() - (settings.intercept or arrays.family.joint), absent(arrays)

    @jax.checkpoint  # Otherwise a gradient would store the columns once for each support.
    def step(carry: tuple[Array, Solved], mask: Array) -> tuple[tuple[Array, Solved], Solved]:
        before, last = carry
        size = mask.sum()
        # More columns cannot undo a separation.
        known = jnp.where(jnp.isinf(last.gap), mask >= before, mask == before).all()
        fills = (size >= room) & (size > 0)
        branch = jnp.where(known, 0, jnp.where(fills, 1, 2 + (size > jnp.array(capacities, int)).sum()))
        # Under `vmap` every branch runs, so those that are not wanted get nothing to do.
        wanted = mask & (branch > 1)
        found = lax.switch(branch, [lambda *_: last, lambda *_: blank, *solvers], wanted, frozen(last))
        found = jax.tree.map(partial(jnp.where, jnp.isinf(found.gap)), blank, found)
        return (mask, found), found

    solved = lax.scan(step, (jnp.ones_like(masks[0]), blank), masks)[1]
    if used is None:
        return solved
    return solved._replace(coef=jax.vmap(partial(_spread, index=used, size=p))(solved.coef))


def rounded(size: Array) -> int:
    return max(SMALLEST, 1 << (int(size) - 1).bit_length())


def refits(table: Table, masks: Array, largest: int | None = None, nested: bool = False) -> Solved:
    """The fits on (members, models, p) supports, none of over `largest` columns, and `nested` if each holds the last.

    Where there is separation, or as many coefficients as rows, the gap is infinite and the coefficients are 0.
    """
    task, (members, count, _) = table.task, masks.shape
    capacity, width = min(table.p - 1, len(table.arrays.y), rounded(largest or task.p)), table.p
    if nested:
        width = min(width, rounded((largest or task.p) + 1))
    if not is_traced(masks):
        masks = np.asarray(masks)
        capacity = min(capacity, rounded(masks.sum(2).max()))
        width = min(width, rounded(masks.any(1).sum(1).max() + 1))
    require_memory({"the selected columns": 2 * width * task.n * task.placement.dtype.itemsize}, task.placement.device)
    rows = np.arange(count if count == 1 else -(-count // WINDOW) * WINDOW).clip(max=count - 1)
    direct = task.family.quadratic and task.terms.box is None
    settings = Settings(capacity, width, direct, task.intercept, task.solver, task.max_iter)
    tol = namespace(task.tol).full(members, frozen(task.tol), task.placement.dtype)
    solved = table.map(_member, settings, extended(masks[:, rows], table.p, bool, axis=2), tol)
    solved = jax.tree.map(lambda a: a[:, :count], solved)
    if task.checks.valid is not True:
        solved = solved._replace(gap=jnp.where(task.checks.valid, solved.gap, jnp.nan))
    return table.stated(solved._replace(coef=solved.coef[:, :, : task.p]))
