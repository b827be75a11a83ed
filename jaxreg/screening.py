"""Cross-validation in which a filter picks the columns anew on each fold's training rows."""

from collections.abc import Callable
from copy import copy
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxreg._arrays import Array, is_traced, namespace
from jaxreg._devices import on_host
from jaxreg._progress import progress_bar
from jaxreg.engine.implicit import frozen
from jaxreg.inputs import design
from jaxreg.inputs.folds import Splits
from jaxreg.inputs.sparse import is_sparse
from jaxreg.inputs.task import Task
from jaxreg.session import Session, Solved
from jaxreg.unpenalized.table import Table


def _mask(task: Task, screen: Callable[..., Any], rows: Array) -> Array:
    """The filter gets only these rows, so it cannot look at others even by mistake."""
    X, y, weights = (
        (a if is_sparse(a) else namespace(a, rows).asarray(a))[rows] for a in frozen((task.X, task.y, task.weights))
    )
    mask = screen(X, y, weights=weights) if task.has_weights else screen(X, y)
    if is_traced(mask) and not task.placement.traced:
        raise TypeError("screen can use traced values only if another argument of cross_validate is traced too")
    mask = mask if is_traced(mask) else on_host(mask)
    if mask.dtype != bool or mask.shape != (task.p,):
        raise ValueError(
            f"screen must return a boolean mask of the {task.p} columns, not {mask.dtype} of shape {mask.shape}"
        )
    return mask


class Screened:
    """Stands in for a `Session`. Each member is solved by itself, with zeros for the columns that it may not use."""

    def __init__(self, task: Task, count: int, splits: Splits, screen: Callable[..., Any]) -> None:
        if not callable(screen):
            raise TypeError(f"screen must be a function of X and y, so that each fold can call it, not {screen!r:.60}")
        if is_sparse(task.X) and task.placement.traced:
            raise TypeError("screen takes a sparse X only outside jit, vmap and grad")
        self.task, self.count, self.table = task, count, Table(task, splits)
        everyone = np.arange(task.n)
        rows = [
            jnp.flatnonzero(train, size=task.n - size) if is_traced(train) else everyone.repeat(train)
            for train, size in zip(splits.train, splits.sizes, strict=True)
        ]
        masks = [_mask(task, screen, own) for own in (everyone, *rows)]
        self.members, self.shift = (self.table.train[:, : task.n], namespace(*masks).stack(masks)), self.table.shift

    def _session(self, train: Array, mask: Array) -> Session:
        task, arrays = copy(self.task), self.table.arrays
        if is_sparse(task.X):
            task.X = design.read(design.shifted(task.X, self.table.encoding.origin) * mask)[0]
        else:
            task.X = (arrays.X if task.placement.traced else on_host(arrays.X))[: task.p, : task.n].T * mask
        task.weights = task.weights * train
        task.y, task.offset = arrays.y[: task.n], arrays.offset[: task.n]
        task.checks, task.progress = copy(task.checks), False
        return Session(task, self.count)

    def grid(self, count: int, ratio: Array | None) -> Array:
        return self._session(*(a[0] for a in self.members)).grid(count, ratio)

    def solve(self, lambdas: Array) -> Solved:
        def solve(member: Any) -> Solved:
            return jax.tree.map(lambda a: a[0], self._session(*member).solve(lambdas))

        if self.task.placement.traced:
            return self.table.stated(jax.lax.map(solve, self.members))
        parts = []
        with progress_bar(self.task.progress, len(self.table.train), "folds") as show:
            for member in zip(*self.members, strict=True):
                parts.append(solve(member))
                show(len(parts))
        return self.table.stated(jax.tree.map(lambda *parts: np.stack(parts), *parts))
