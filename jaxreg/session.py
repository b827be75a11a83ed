"""One call's dealings with the engine: pad the task, lay out the grid, solve, and read the answers back."""

__lazy_modules__ = ["tqdm"]

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import tqdm

from jaxreg._arrays import Array, dot, is_traced, namespace
from jaxreg._checks import numbers, whole
from jaxreg.engine import plan
from jaxreg.engine.driver import Paths
from jaxreg.engine.prepare import Settings
from jaxreg.engine.problem import Data, Folds
from jaxreg.engine.window import Goal
from jaxreg.inputs import design
from jaxreg.inputs.folds import Splits
from jaxreg.inputs.task import Task

QUIET_SECONDS = 2


class Solved(NamedTuple):
    """(members, lambdas, ...), with lambdas descending. `coef` may hold the first member alone."""

    coef: Array
    intercept: Array
    gap: Array
    n_iter: Array
    deviance_ratio: Array
    held_out: Array | None


@contextmanager
def precision(task: Task) -> Iterator[None]:
    """Run an eager call in its own precision and at once, even inside a caller's `jit`."""
    with ExitStack() as stack:
        if not task.placement.traced:
            stack.enter_context(jax.core.eval_context())
            stack.enter_context(jax.enable_x64(task.placement.dtype == np.float64))
        yield


def _extended(array: Array, size: int, dtype: Any, value: Any = 0, axis: int = 0) -> Array:
    """A new array, filled out along one axis. JAX must never see the caller's own: it caches conversions."""
    xp = namespace(array)
    shape = (*array.shape[:axis], size - array.shape[axis], *array.shape[axis + 1 :])
    return xp.concatenate([array.astype(dtype), xp.full(shape, value, dtype)], axis)


class Session:
    """The engine's state for one task, with room for `count` lambdas at a time."""

    def __init__(self, task: Task, count: int, splits: Splits | None = None, keep: bool = False, warm: Array | None = None) -> None:
        self.task, self.splits, self.began = task, splits, time.monotonic()
        dtype, traced = task.placement.dtype, task.placement.traced
        # There is always a spare row, which pads the folds, and a spare column, for the intercept.
        n, p = plan.bucket(task.n + 1), plan.bucket(task.p + 1)
        self.shape = shape = plan.Shape(
            n,
            p,
            count if count == 1 else -(-count // plan.WINDOW) * plan.WINDOW,
            1 if splits is None else 1 + len(splits.sizes),
            splits is None or splits.partition,
            task.family.quadratic,
            task.solver,
            plan.platform(task.X) == "cpu",
        )

        y, offset, self.y_origin = task.y, task.offset, 0.0
        if task.family.location:
            y, offset = y - offset, np.zeros(task.n)
            if task.intercept:
                self.y_origin = design.typical(y, task.weights)
                y = y - self.y_origin
        self.origin = task.real(design.typical(task.X, task.weights)) if task.intercept else np.zeros(task.p)
        terms = jax.tree.map(lambda a: _extended(a, p, dtype) if a.ndim == 2 else np.r_[a, task.p : p].astype(a.dtype), task.terms)
        y, offset, weights = (_extended(a, n, dtype) for a in (y, offset, task.weights / task.weights.max()))

        folds = None
        if splits is not None:
            xp = namespace(splits.test)
            train = _extended(xp.concatenate([np.ones((1, task.n), np.int16), splits.train]), n, np.int16, axis=1)
            test = xp.concatenate([xp.full_like(splits.test[:1], task.n), splits.test])
            folds = Folds(train, _extended(test, plan.bucket(test.shape[1]), np.int32, task.n, axis=1))
        X = blocks = None
        if plan.uses_gram(shape):
            rows = None if folds is None else folds.test[1:]
            blocks = design.cross_products(task.X, self.origin, y, weights, rows, p, task.intercept, task.checks)
        else:
            X = design.columns(task.X, self.origin, (p, n), task.intercept, dtype, task.checks)
            X = X if traced else jax.device_put(X, task.placement.device)
        if warm is not None:
            intercept = warm[-1] - self.y_origin + (warm[:-1] * self.origin).sum()
            warm = namespace(warm, intercept).append(_extended(warm[:-1], p - 1, dtype), intercept).astype(dtype)
        unit_free = task.penalty.unit_free and task.standardize and task.family.location
        settings = Settings(shape, task.intercept, task.standardize, unit_free, keep or X is None, 1 if traced else plan.teams(shape))
        self.paths = Paths(settings, Data(task.family, terms, X, y, offset, weights), blocks, folds, warm, traced)

    def _goal(self, lambdas: Array) -> Goal:
        task, dtype = self.task, self.task.placement.dtype
        count = namespace(task.checks.valid).where(task.checks.valid, len(lambdas), 0).astype(np.int32)
        return Goal(_extended(lambdas, self.shape.lambdas, dtype), count, task.tol.astype(dtype), np.int32(task.max_iter))

    def grid(self, count: int, ratio: Array | None) -> Array:
        """Geometric, down from the smallest lambda that leaves only the unpenalized columns."""
        task, terms = self.task, self.task.terms
        default = 1e-2 if task.n < task.p else 1e-4

        def sparse() -> tuple[Array, Array]:
            return top, namespace(top).full_like(top, default)

        is_sparse = (terms.l1 > 0).any()
        may_be_free = task.penalty.factors is not None and (is_traced(terms) or terms.free.any())
        top = self.paths.top(self._goal(np.ones(1)), may_be_free)
        if is_traced(is_sparse):
            top, natural = jax.lax.cond(is_sparse, sparse, self.paths.ridge_range)
        else:
            top, natural = sparse() if is_sparse else self.paths.ridge_range()
        top = namespace(top).where(top > 0, top, 1)
        return (top * (natural if ratio is None else ratio) ** np.linspace(0, 1, count)).astype(task.placement.dtype)

    def _held_out(self, test: Array, coef: Array, intercept: Array) -> Array:
        """Each fold's predictions, where the engine saw no rows."""
        X, origin, xp = self.task.X, self.origin, namespace(self.task.X, test, coef)

        def predict(rows: Array, coef: Array) -> Array:
            return dot(coef, (xp.asarray(X)[xp.minimum(rows, len(X) - 1)] - origin).astype(coef.dtype).T)

        parts = np.stack(list(map(predict, test, coef[1:]))) if xp is np else jax.lax.map(lambda pair: predict(*pair), (test, coef[1:]))
        return parts + intercept[1:, :, None]

    def solve(self, lambdas: Array) -> Solved:
        """Solve descending lambdas, going on from any that were solved before."""
        task, bar = self.task, None

        def show(done: int) -> None:
            nonlocal bar
            if bar is None and (task.progress or (task.progress is None and time.monotonic() - self.began > QUIET_SECONDS)):
                bar = stack.enter_context(tqdm.tqdm(total=len(lambdas) * self.shape.members, initial=done, unit=" fits", leave=False))
            if bar is not None:
                bar.update(done - bar.n)

        with ExitStack() as stack:
            fits = self.paths.solve(self._goal(lambdas), show)
        coef, report, held_out = jax.tree.map(lambda a: a[:, : len(lambdas)], fits)
        coef = coef[..., : task.p]
        if self.splits is not None:
            test = self.splits.test
            held_out = self._held_out(test, coef, report[..., 0]) if held_out is None else held_out[1:, :, : test.shape[1]]
            if task.family.location:
                held_out = held_out + (namespace(task.offset, test).append(task.offset, 0)[test] + self.y_origin)[:, None]
        if task.checks.valid is not True:
            coef, report, held_out = jax.tree.map(lambda a: jnp.where(task.checks.valid, a, jnp.nan), (coef, report, held_out))
        intercept = (report[..., 0] + self.y_origin - dot(coef, self.origin)).astype(coef.dtype)
        return Solved(coef, intercept, report[..., 1], report[..., 2].astype(np.int32), report[..., 3], held_out)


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
        return values if self.order is None else values[:, self.order] if axis else values[self.order]
