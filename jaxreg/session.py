"""One call's dealings with the engine: pad the task, lay out the grid, solve, and read the answers back."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh

from jaxreg import predictions
from jaxreg._arrays import Array, is_traced, masked, namespace
from jaxreg._checks import numbers, whole
from jaxreg._progress import progress_bar
from jaxreg._resources import require_memory
from jaxreg._watch import watched
from jaxreg.engine import implicit, plan
from jaxreg.engine.driver import Paths
from jaxreg.engine.implicit import frozen
from jaxreg.engine.prepare import Settings
from jaxreg.engine.window import Goal
from jaxreg.inputs import sparse
from jaxreg.inputs.encoding import Encoding, extended
from jaxreg.inputs.folds import Splits
from jaxreg.inputs.task import Task


class Solved(NamedTuple):
    """(members, lambdas, ...), with lambdas descending. `coef` may hold the first member alone."""

    coef: Array
    intercept: Array
    gap: Array
    n_iter: Array
    deviance_ratio: Array
    held_out: Array | None = None
    """(folds, lambdas, rows, *tail), the linear predictor less `Encoding.shift`. A joint loss has all rows."""
    errors: Array | None = None
    """(folds, lambdas), the mean squared errors, if they stand in for those."""

    def members(self, which: int | slice) -> "Solved":
        """The fits of some members, without what they make of held-out rows."""
        return jax.tree.map(lambda a: a[which], self._replace(held_out=None, errors=None))

    def blanked(self, exists: Array) -> "Solved":
        """With NaN for the fits, along the first axis, that do not exist."""
        coef, intercept, explained = (masked(exists, a) for a in (self.coef, self.intercept, self.deviance_ratio))
        return self._replace(coef=coef, intercept=intercept, deviance_ratio=explained)


@contextmanager
def precision(task: Task) -> Iterator[None]:
    """Run an eager call in its own precision and at once, even inside a caller's `jit`."""
    with ExitStack() as stack:
        if not task.placement.traced:
            stack.enter_context(jax.core.eval_context())
            stack.enter_context(jax.enable_x64(task.placement.dtype == np.float64))
        yield


def _largest_arrays(task: Task, shape: plan.Shape, splits: Splits | None, keep: bool) -> dict[str, float]:
    """In bytes."""
    size, gram = task.placement.dtype.itemsize, plan.uses_gram(shape)
    copy = shape.members * shape.p**2 if gram else task.X.nnz if shape.entries else shape.n * shape.p
    held_out = 0 if splits is None else splits.sizes.sum() * shape.outputs
    return {
        f"a copy of X ({task.n:,} x {task.p:,})": 0 if shape.sharded else size * copy,
        "the coefficients": size * shape.lambdas * shape.features * (shape.members if keep or gram else 1),
        "the held-out predictions": size * shape.lambdas * float(held_out),
        "the folds": 0 if splits is None else shape.members * (2 * shape.n + 4 * size * shape.features),
    }


class Session:
    """The engine's state for one task, with room for `count` lambdas at a time.

    `warm` holds coefficients and intercepts to start from, (members, p, *tail) and (members, *tail).
    The devices of `mesh` share out the members. With `squares`, only the folds' mean squared errors are wanted.
    """

    def __init__(
        self,
        task: Task,
        count: int,
        splits: Splits | None = None,
        keep: bool = False,
        warm: tuple[Array, Array] | None = None,
        mesh: Mesh | None = None,
        squares: bool = False,
    ) -> None:
        self.task, self.splits, self.keep, self.began = task, splits, keep, time.monotonic()
        self.encoding = encoding = Encoding(task)
        self.shape = shape = plan.Shape(
            encoding.n,
            encoding.p,
            count if count == 1 else -(-count // plan.WINDOW) * plan.WINDOW,
            1 if splits is None else 1 + len(splits.sizes),
            splits is None or splits.partition,
            task.family.quadratic,
            encoding.data.terms.lasso,
            task.solver,
            plan.platform(task.X) == "cpu" and not plan.is_sharded(task.X),
            plan.is_sharded(task.X),
            task.outputs,
            task.family.coupled,
            task.family.kinked,
            task.family.canonical,
            encoding.data.terms.spans_columns,
            1 << task.X.nnz.bit_length() if sparse.is_sparse(task.X) else 0,
        )
        self.shift = None if splits is None else encoding.shift(splits)
        gram, transformed = plan.uses_gram(shape), task.placement.traced
        rowless = gram and not transformed and namespace(task.X) is np
        # A fold's cross products then take less work to score than its rows.
        squares = squares and rowless and shape.n > 2 * shape.p * shape.members
        require_memory(_largest_arrays(task, shape, splits, keep), task.placement.device)
        self.folds = folds = None if splits is None else encoding.folds(splits)
        self.data = encoding.data if rowless else encoding.with_columns()
        data, blocks = (
            frozen(self.data._replace(X=None) if gram else self.data),
            encoding.products(folds) if gram else None,
        )
        self.blocks = blocks if squares else None
        start = None if warm is None else encoding.coefficients(*frozen(warm))
        traced = is_traced(data, blocks, folds, start, frozen(task.arguments))
        teams = mesh.size if mesh else 1 if traced else plan.teams(shape)
        self.settings = Settings(shape, encoding.scaling, keep or transformed, teams, not (traced or mesh))
        self.paths = Paths(self.settings, data, blocks, folds, start, traced, mesh)

    def _goal(self, lambdas: Array, aim: float = 1) -> Goal:
        task, dtype = self.task, self.task.placement.dtype
        count = namespace(task.checks.valid).where(task.checks.valid, len(lambdas), 0).astype(np.int32)
        tol = namespace(task.tol).minimum(frozen(task.tol), aim).astype(dtype)
        if task.placement.traced:
            sharp = jnp.minimum(tol, implicit.sharp_tolerance(self.paths.data))
            tol = jnp.where(implicit.is_differentiated((self.data, lambdas)), sharp, tol)
        return Goal(extended(frozen(lambdas), self.shape.lambdas, dtype), count, tol, np.int32(task.max_iter))

    def _differentiable(self, formula: Callable[..., Any], value: Any, *arguments: Any) -> Any:
        if not self.task.placement.traced:
            return value
        return implicit.with_derivative(
            partial(formula, self.settings), value, self.data, self.paths.members, *arguments
        )

    def grid(self, count: int, ratio: Array | None) -> Array:
        """Geometric, down from the smallest lambda that leaves only the unpenalized columns."""
        task, terms = self.task, frozen(self.task.terms)
        default = 1e-2 if task.n < task.p else 1e-4

        def sparse() -> tuple[Array, Array]:
            return top, namespace(top).full_like(top, default)

        def ridge() -> tuple[Array, Array]:
            return self._differentiable(implicit.ridge_ends, self.paths.ridge_range())

        is_sparse = (~terms.smooth).any()
        may_be_free = task.penalty.factors is not None and (is_traced(terms) or terms.free.any())
        top = self._differentiable(implicit.top, *self.paths.top(self._goal(np.ones(1)), may_be_free))
        if is_traced(is_sparse):
            top, natural = jax.lax.cond(is_sparse, sparse, ridge)
        else:
            top, natural = sparse() if is_sparse else ridge()
        top = namespace(top).where(top > 0, top, 1)
        return (top * (natural if ratio is None else ratio) ** np.linspace(0, 1, count)).astype(task.placement.dtype)

    def _held_out(self, test: Array, coef: Array) -> Array:
        """Each member's predictions for its rows of `test`, where the engine saw no rows."""
        columns = frozen(self.data.X)
        if columns is None or namespace(self.task.X, coef, test) is np:
            return predictions.on_host(self.encoding, test, coef)
        found = predictions.on_device(columns, test, coef)
        return found if self.task.placement.traced else self.paths.to_score(found)

    def solve(self, lambdas: Array, aim: float = 1) -> Solved:
        """Solve descending lambdas, going on from any solved before. `aim` is a gap to try for beyond `tol`."""
        task, encoding, count = self.task, self.encoding, len(lambdas)
        with progress_bar(task.progress, count * self.shape.members, "fits", self.began) as show:
            coef, report, held_out, _ = self.paths.solve(self._goal(lambdas, aim), show)
        if task.placement.traced:  # What lies past the last lambda was never written.
            coef, report = (namespace(a).where(np.arange(a.shape[1])[:, None] < count, a, 0) for a in (coef, report))
        gap, steps, explained = (report[..., k] for k in range(3))
        test = None if self.folds is None else self.folds.test
        errors = (
            None if self.blocks is None else predictions.squared_errors(encoding, test, coef[:, :count], self.blocks)
        )
        if test is not None and held_out is None and errors is None:
            held_out = self._held_out(test, coef)
        arguments = test, extended(lambdas, self.shape.lambdas, encoding.dtype), coef
        values = self._differentiable(implicit.fits, (coef, explained, held_out), *arguments)
        values = jax.tree.map(lambda a: a[:, :count], (*values, gap, steps, errors))
        coef, explained, held_out, gap, steps, errors = values

        coef, intercept = encoding.decoded(coef)
        if self.splits is not None and errors is None:
            rows = encoding.predicted(self.splits).shape[1]
            held_out = held_out[1:].reshape(len(held_out) - 1, count, -1, *task.tail)[:, :, :rows]
        if task.family.joint and self.keep and self.splits:  # What centring left there is no part of the model.
            held_out = held_out - encoding.level(coef, intercept)[1:, :, None]
        intercept = encoding.intercepts(coef, intercept)
        if task.family.relative:  # Of the unpenalized coefficients that give the same fit, take those that sum to 0.
            free = (task.terms.free | (lambdas == 0)[:, None, None]) & task.terms.unbounded
            coef = coef - free * coef.mean(-1, keepdims=True)
        solved = Solved(coef, intercept, gap, steps, explained, held_out, errors)
        if task.checks.valid is not True:
            solved = jax.tree.map(lambda a: jnp.where(task.checks.valid, a, jnp.nan), solved)
        if is_traced(solved.gap):
            solved = watched(task.converged(solved.gap).all(), solved)
        return solved._replace(n_iter=solved.n_iter.astype(np.int32))


class Grid:
    """The grid options of a call, checked."""

    def __init__(self, task: Task, lambdas: Any, n_lambdas: Any, lambda_min_ratio: Any) -> None:
        self.given, self.ratio, self.order = None, None, None
        self.count = whole("n_lambdas", n_lambdas, 1)
        self.automatic = lambdas is None and lambda_min_ratio is None and n_lambdas == 100
        if lambda_min_ratio is not None:
            self.ratio = task.checks.scalar("lambda_min_ratio", lambda_min_ratio, 0, 1)
            task.checks.require(self.ratio > 0, "lambda_min_ratio must be above 0")
        if lambdas is not None:
            given = numbers("lambdas", lambdas, ("position",))
            if given.ndim > 1 or not given.size:
                raise ValueError(f"lambdas must be a list of at least one number, but has shape {given.shape}")
            given = task.checks.within("lambdas", given.reshape(-1), 0, axes=("position",)).astype(task.placement.dtype)
            order = namespace(given).argsort(-given, stable=True)
            self.given, self.count = given[order], len(given)
            if is_traced(order) or (order[1:] < order[:-1]).any():
                self.order = order.argsort()

    def descending(self, session: Session) -> Array:
        return session.grid(self.count, self.ratio) if self.given is None else self.given

    def restored(self, values: Any, axis: int = 0) -> Any:
        """An array or a `Path`, back in the order in which the lambdas were given."""
        if self.order is None:
            return values
        return values[(slice(None),) * axis + (self.order,)] if axis else values[self.order]
