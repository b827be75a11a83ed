"""A task as the engine's padded arrays."""

from dataclasses import replace
from typing import Any

import jax
import numpy as np

from jaxreg._arrays import Array, is_traced, linear, namespace
from jaxreg._checks import numbers
from jaxreg._devices import on_host
from jaxreg.engine.implicit import frozen
from jaxreg.engine.plan import bucket
from jaxreg.engine.problem import Data, Folds, Products
from jaxreg.engine.scaling import Scaling
from jaxreg.inputs import design
from jaxreg.inputs.folds import Splits
from jaxreg.inputs.task import Task


def extended(array: Array, size: int, dtype: Any, value: Any = 0, axis: int = 0) -> Array:
    """A new array, filled out along one axis. JAX must never see the caller's own: it caches conversions."""
    xp = namespace(array)
    shape = (*array.shape[:axis], size - array.shape[axis], *array.shape[axis + 1 :])
    return xp.concatenate([array.astype(dtype), xp.full(shape, value, dtype)], axis)


class Encoding:
    """`data` lacks X. The engine sees `X - origin` and, where the loss allows it, `y - offset - y_origin`."""

    def __init__(self, task: Task) -> None:
        self.task, self.dtype = task, task.placement.dtype
        # There is always a spare row, which pads the folds, and a spare column, for the intercept.
        self.n, self.p = bucket(task.n + 1), bucket(task.p + 1)
        unit_free = task.penalty.unit_free and task.standardize and task.family.location
        self.scaling = Scaling(task.centred, task.standardize, unit_free)

        y, offset, weights = task.y, task.offset, frozen(task.weights)
        self.y_origin: Array = 0.0
        if task.family.location:
            y, offset = y - offset, np.zeros(y.shape)
            if task.intercept:
                self.y_origin = design.typical(frozen(y), weights)
                y = y - self.y_origin
        origin = design.typical(frozen(task.X), weights) if task.centred else np.zeros(task.p)
        self.origin = task.real(origin if is_traced(origin) else on_host(origin))

        def pad(a: Array, value: float = 0) -> Array:
            return extended(a, self.p, self.dtype, value) if a.ndim == 2 else np.r_[a, task.p : self.p].astype(a.dtype)

        terms = replace(task.terms, box=None).mapped(pad)
        if task.terms.box is not None:
            terms = replace(terms, box=(pad(task.terms.box[0], -np.inf), pad(task.terms.box[1], np.inf)))
        family = jax.tree.map(lambda a: numbers("family", a).astype(self.dtype), task.family)
        # Times keep their precision, since rounding them would make ties.
        family, y = family.on(extended(y, self.n, y.dtype if family.joint else self.dtype))
        offset, weights = (extended(a, self.n, self.dtype) for a in (offset, task.weights / weights.max()))
        terms = terms.repeated(task.outputs, task.penalty.grouped, family.relative)
        self.data = Data(family, terms, None, y.astype(self.dtype), offset.reshape(-1), weights)

    def with_columns(self) -> Data:
        task = self.task
        X = design.columns(task.X, self.origin, (self.p, self.n), task.intercept, self.dtype, task.checks)
        return self.data._replace(X=X if isinstance(X, jax.Array) else jax.device_put(X, task.placement.device))

    def products(self, folds: Folds | None) -> Products:
        task, rows = self.task, None if folds is None else folds.test[1:]
        X, y, weights = frozen((task.X, self.data.y, self.data.weights))
        return design.cross_products(X, self.origin, y, weights, rows, self.p, task.intercept, task.checks)

    def predicted(self, splits: Splits) -> Array:
        """The rows that each fold predicts. A joint loss scores those that are held out beside all others."""
        return np.tile(np.arange(self.task.n), (len(splits.sizes), 1)) if self.task.family.joint else splits.test

    def folds(self, splits: Splits) -> Folds:
        xp, n = namespace(splits.test), self.task.n
        train = extended(xp.concatenate([np.ones((1, n), np.int16), splits.train]), self.n, np.int16, axis=1)
        test = self.predicted(splits)
        test = xp.concatenate([xp.full_like(test[:1], n), test])
        return Folds(train, extended(test, bucket(test.shape[1]), np.int32, n, axis=1))

    def coefficients(self, coef: Array, intercept: Array) -> Array:
        """Some fits, (fits, p, *tail), as the engine holds them: flat, with the intercepts last."""
        intercept = intercept - self.y_origin + linear(self.origin, coef, self.task.tail)
        parts = extended(coef, self.p - 1, self.dtype, axis=1), intercept[:, None].astype(self.dtype)
        return namespace(*parts).concatenate(parts, 1).reshape(len(coef), -1)

    def decoded(self, flat: Array) -> tuple[Array, Array]:
        """The reverse, for (members, lambdas, features). The intercepts are those of the shifted columns."""
        fits = flat.reshape(*flat.shape[:2], self.p, *self.task.tail)
        return fits[:, :, : self.task.p], fits[:, :, -1]

    def level(self, coef: Array, intercept: Array) -> Array:
        """What a fit to the shifted columns predicts where the caller's are 0."""
        return (intercept + self.y_origin - linear(self.origin, coef, self.task.tail)).astype(coef.dtype)

    def intercepts(self, coef: Array, intercept: Array) -> Array:
        """That as it is reported. A joint loss has no intercept, and those of a relative one sum to 0."""
        family, level = self.task.family, self.level(coef, intercept)
        if family.relative:
            return level - level.mean(-1, keepdims=True)
        return namespace(level).zeros_like(level) if family.joint else level

    def shift(self, splits: Splits) -> Array:
        """What was taken off y in the held-out rows, (folds, 1, rows, *tail). Adding it back would lose digits."""
        task = self.task
        return (splits.held_out(task.offset) + self.y_origin)[:, None] if task.family.location else 0
