"""Degrees of freedom and leave-one-out predictions of a fitted path."""

import math

import jax.numpy as jnp
import numpy as np

from jaxreg._arrays import Array, is_traced
from jaxreg._resources import require_memory
from jaxreg.engine.implicit import frozen
from jaxreg.engine.leverage import Method, influence, predictors
from jaxreg.inputs.encoding import Encoding
from jaxreg.inputs.task import Task
from jaxreg.results import Path

LARGEST = 16384
"""The most features in a support, whose Hessian then takes 2 GB."""


def require_plain(task: Task) -> None:
    if task.tail or task.family.coupled or task.family.kinked:
        kind = "several responses" if task.family.quadratic else f"the {task.family.name} family"
        raise ValueError(f"degrees of freedom and leave-one-out formulas do not cover {kind}: cross-validate instead")


class Influence:
    """`eta`, (lambdas, n), is the path's linear predictor. `softness` is that of `engine.leverage`."""

    def __init__(self, task: Task, path: Path) -> None:
        require_plain(task)
        self.task, self.lambdas, encoding = task, path.lambdas, Encoding(task)
        self.data, self.coef = encoding.with_columns(), encoding.coefficients(path.coef, path.intercept)
        self._eta = predictors(self.data, self.coef)
        self.eta = self._on_host(self._eta)[:, : task.n] + encoding.y_origin + task.offset * task.family.location

        size, kernel, (terms, coef) = encoding.p, False, frozen((task.terms, path.coef))
        if not is_traced(terms):
            ridge = terms.quadratic and terms.smooth.all() and not terms.free.all() and terms.box is None
            kernel = task.p > task.n and bool(ridge)
            if kernel or not is_traced(coef):
                size = 1 + int(
                    terms.free.sum() if kernel else ((coef != 0) | terms.smooth.T).sum(1).max() + terms.width
                )
        if max(size, task.n * kernel) > LARGEST:
            raise ValueError(
                f"this needs the Hessian of {max(size, task.n * kernel)} features, and the limit is {LARGEST}"
            )
        capacity = min(max(32, 1 << (size - 1).bit_length()), encoding.p)
        copied = (encoding.p if kernel else capacity) * task.n * encoding.dtype.itemsize
        require_memory({"the columns in the model": 2 * copied}, task.placement.device)
        self.method = Method(encoding.scaling, capacity, kernel, None)

    def _on_host(self, value: Array) -> Array:
        return value if self.task.placement.traced else np.asarray(value)

    def _run(self, method: Method, softness: float) -> Array:
        soft = jnp.array(softness, self._eta.dtype)
        return self._on_host(influence(method, self.data, self.lambdas, self.coef, self._eta, soft))

    def df(self, softness: float = 0) -> Array:
        """(lambdas,), with the intercept counted."""
        return self._run(self.method, softness)

    def left_out(self, softness: float = 0) -> Array:
        """(lambdas, n), each row's linear predictor from the fit without it."""
        weights, terms = frozen(self.task.weights), 8
        if self.task.terms.lasso and not softness:  # The series is in the penalty's curvature.
            terms = 0
        elif not is_traced(weights):
            share = np.asarray(weights[weights > 0] / weights.sum())
            rate = abs(share - share @ share).max() / max(1 - share @ share, 1e-3)
            terms = 0 if rate < 1e-12 else math.ceil(-12 / math.log10(min(rate, 0.9)))
        return self.eta + self._run(self.method._replace(refinements=terms), softness)[:, : self.task.n]
