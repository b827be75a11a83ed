"""A task as arrays that a compiled function can pick columns from, and the loop over its members."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxreg._arrays import Array, linear, namespace
from jaxreg._checks import numbers
from jaxreg._devices import on_host
from jaxreg._progress import progress_bar
from jaxreg._resources import cores, threads
from jaxreg.engine.plan import platform
from jaxreg.families import Family
from jaxreg.inputs import design, sparse
from jaxreg.inputs.encoding import Encoding, extended
from jaxreg.inputs.folds import Splits
from jaxreg.inputs.task import Task
from jaxreg.session import Solved


class Arrays(NamedTuple):
    """Sizes are rounded up, so that similar tasks share programs. The rows that pad them have no weight."""

    family: Family
    X: Array
    """(p, n), a row for each column. The last, at least, is zero. If X is sparse, only `columns` makes it an array."""
    y: Array
    offset: Array
    weights: Array
    box: tuple[Array, Array] | None
    """(p,), the lower and the upper bounds."""

    def columns(self, index: Array) -> "Arrays":
        return self._replace(X=self.X[index], box=jax.tree.map(lambda a: a[index], self.box))


@partial(jax.jit, static_argnums=(0, 1))
def _mapped(function: Callable[..., Any], settings: Any, arrays: Arrays, train: Array, own: Any) -> Any:
    def one(part: Any) -> Any:
        return function(settings, arrays._replace(weights=arrays.weights * part[0]), *part[1])

    return jax.lax.map(one, (train, own))


class Table:
    """`arrays` holds `X - origin` and, where the loss allows it, `y - offset - y_origin`.

    Its members are all rows, and then the training rows of each fold.
    """

    def __init__(self, task: Task, splits: Splits | None = None) -> None:
        self.task, self.splits, dtype = task, splits, task.placement.dtype
        self.encoding = encoding = Encoding(task)
        self.shift = None if splits is None else encoding.shift(splits)
        n, self.p = encoding.n - 1, encoding.p  # The engine adds a row of its own.
        X = design.columns(task.X, encoding.origin, (self.p, n), False, dtype, task.checks)
        y, offset, box = task.y, task.offset, task.terms.box
        if task.family.location:
            y, offset = y - offset - encoding.y_origin, np.zeros(y.shape)
        if task.family.joint and isinstance(y, np.ndarray):  # Unlike the times, their ranks survive float32.
            y = np.c_[np.unique(y[:, 0], return_inverse=True)[1], y[:, 1]]
        rows = np.arange(n).clip(max=task.n - 1)
        self.arrays = Arrays(
            jax.tree.map(lambda a: numbers("family", a).astype(dtype), task.family),
            X if isinstance(X, jax.Array) else jax.device_put(X, task.placement.device),
            y[rows].astype(dtype),
            offset[rows].astype(dtype),
            encoding.data.weights[:n],
            box and (extended(box[0][:, 0], self.p, dtype, -np.inf), extended(box[1][:, 0], self.p, dtype, np.inf)),
        )
        train = np.ones((1, task.n), np.int16)
        if splits is not None:
            train = namespace(splits.train).concatenate([train, splits.train])
        self.train = extended(train, n, np.int16, axis=1)

    def map(self, function: Callable[..., Any], settings: Any, *own: Array) -> Any:
        """`function(settings, arrays, *own)` for each member, with its weights and its part of `own`, stacked."""
        if self.task.placement.traced:
            return _mapped(function, settings, self.arrays, self.train, own)
        count, parts = len(self.train), []

        def run(k: int) -> Any:
            train, *mine = (a[k : k + 1] for a in (self.train, *own))
            return jax.tree.map(on_host, _mapped(function, settings, self.arrays, train, mine))

        size = min(cores(), 8) if platform(self.task.X) == "cpu" else 1
        with threads(size) as pool, progress_bar(self.task.progress, count, "folds") as show:
            for part in pool.map(run, range(count)):
                parts.append(part)
                show(len(parts))
        return jax.tree.map(lambda *parts: np.concatenate(parts), *parts)

    def _held_out(self, coef: Array, intercept: Array) -> Array:
        """`Solved.held_out`, from the members' fits to `arrays`."""
        assert self.splits is not None
        task, X, offset = self.task, self.arrays.X, self.arrays.offset
        if task.family.joint:
            intercept = linear(self.encoding.origin, coef, ()).astype(coef.dtype)

        def predict(X: Array, offset: Array, part: Any) -> Array:
            rows, coef, intercept = part
            return linear(X[: task.p, rows].T, coef, task.tail) + intercept[:, None] + offset[rows]

        parts = self.encoding.predicted(self.splits).clip(max=task.n - 1), coef[1:], intercept[1:]
        if sparse.is_sparse(task.X):
            X, xp = design.shifted(task.X, self.encoding.origin).astype(coef.dtype), namespace(*parts)
            each = [
                xp.asarray(design.times(X, own, task.tail))[:, rows] + level[:, None] + xp.asarray(offset)[rows]
                for rows, own, level in zip(*parts, strict=True)
            ]
            return xp.stack(each)
        if task.placement.traced:
            return jax.lax.map(partial(predict, X, jnp.asarray(offset)), parts)
        return np.stack(list(map(partial(predict, on_host(X), offset), zip(*parts, strict=True))))

    def stated(self, solved: Solved) -> Solved:
        """Fits to `arrays` as a `Session` would return them."""
        held_out = None if self.splits is None else self._held_out(solved.coef, solved.intercept)
        return solved._replace(intercept=self.encoding.intercepts(solved.coef, solved.intercept), held_out=held_out)
