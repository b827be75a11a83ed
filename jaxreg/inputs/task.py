"""The arguments that all fitting calls share, checked and in one place."""

import math
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxreg._arrays import Array, is_traced, namespace
from jaxreg._checks import Checks, choice, numbers, one_each, whole
from jaxreg.engine.implicit import frozen
from jaxreg.engine.plan import SOLVERS
from jaxreg.families import FAMILIES, Family
from jaxreg.inputs import design, response
from jaxreg.inputs.folds import Splits
from jaxreg.penalties import L1, Penalty
from jaxreg.penalties.base import Variables, by_name
from jaxreg.penalties.terms import Terms

TOLERANCE = {"float64": 1e-6, "float32": 1e-3}
MAX_ITER = 100_000


@dataclass(frozen=True)
class Placement:
    """Where a call computes, and what kind of arrays it returns."""

    dtype: np.dtype
    traced: bool
    jax_out: bool
    device: Any
    """Of the JAX arrays given to an eager call."""

    @classmethod
    def of(cls, X: Array, given: Any, arrays: list[jax.Array]) -> "Placement":
        """`X` is `given` as an array."""
        traced = any(isinstance(a, jax.core.Tracer) for a in arrays)
        floats = [a.dtype for a in arrays if jnp.issubdtype(a.dtype, jnp.floating)]
        if (
            jnp.issubdtype(X.dtype, jnp.floating)
            and X.dtype.itemsize < 8
            and (X.dtype == np.float32 or isinstance(given, jax.Array))
        ):
            single = True
        elif arrays:
            single = np.float64 not in floats and not jax.config.jax_enable_x64
        else:
            single = False
        device = None if traced or not arrays else min(arrays[0].sharding.addressable_devices, key=attrgetter("id"))
        return cls(np.dtype(np.float32 if single else np.float64), traced, bool(arrays), device)

    def deliver[T](self, result: T) -> T:
        if self.traced:
            return jax.tree.map(jnp.asarray, result)
        return jax.device_put(result, self.device) if self.jax_out else result


class Task:
    """A problem as the caller stated it. Arrays are NumPy's unless they are traced, or X on an accelerator."""

    def __init__(
        self,
        X: Any,
        y: Any,
        extras: Any,
        *,
        penalty: Penalty = L1(),
        family: str | Family = "gaussian",
        weights: Any = None,
        offset: Any = None,
        intercept: bool = True,
        standardize: bool = True,
        lower: Any = None,
        upper: Any = None,
        solver: str = "auto",
        tol: Any = None,
        max_iter: int | None = None,
        progress: bool | None = None,
    ) -> None:
        """`extras` holds the call's other arguments that may be JAX arrays."""
        if not isinstance(penalty, Penalty):
            raise TypeError(f"penalty must be one such as L1(), L2(), ElasticNet() or GroupLasso(), not {penalty!r}")
        self.penalty = penalty
        self.family = family if isinstance(family, Family) else FAMILIES[choice("family", family, FAMILIES)]
        for own in penalty, self.family:
            if jax.tree_util.all_leaves([own]):
                raise TypeError(f"the class {type(own).__name__} needs the decorator @jaxreg.extend.pytree")
        self.solver = choice("solver", solver, SOLVERS)
        self.centred = bool(choice("intercept", intercept, (True, False))) or self.family.joint
        self.intercept = self.centred and not self.family.joint
        self.standardize = bool(choice("standardize", standardize, (True, False)))
        self.progress = choice("progress", progress, (None, True, False))
        self.max_iter = MAX_ITER if max_iter is None else min(whole("max_iter", max_iter, 1), 2**30)
        self.checks = checks = Checks()
        self.family.check(checks)

        self.X, self.coding = design.read(X)
        self.names = self.coding.names if self.coding else None
        self.n, self.p = n, p = self.X.shape
        if n < 1:
            raise ValueError("X has no rows")
        others = jax.tree.leaves(
            (
                y,
                weights,
                offset,
                penalty,
                self.family,
                *(list(b.values()) if isinstance(b, dict) else b for b in (lower, upper)),
                tol,
                extras,
            ),
            is_leaf=lambda a: isinstance(a, list) and len(a) > 1000,
        )
        self.arguments = [a for a in (X, *others) if isinstance(a, jax.Array)]
        """Those that are JAX arrays."""
        self.placement = Placement.of(self.X, X, self.arguments)
        self.tol = checks.scalar("tol", TOLERANCE[self.placement.dtype.name] if tol is None else tol, 0)
        for name, value in dict(y=y, weights=weights, offset=offset).items():
            _same_index(X, name, value)
        y, self.classes = response.read(y, n, self.family, checks)
        self.y = self.real(y)
        self.tail: tuple[int, ...] = () if self.family.joint else y.shape[1:]
        """The axis of the outputs, if there are several."""
        self.outputs = math.prod(self.tail)
        self.has_weights, self.has_offset = weights is not None, offset is not None
        self.weights = np.ones(n)
        if weights is not None:
            self.weights = checks.within(
                "weights", self.real(one_each("weights", numbers("weights", weights), n, "row")), 0
            )
        self.offset = (
            np.zeros((n, *self.tail)) if offset is None else self.real(response.offset(offset, n, self.tail, checks))
        )
        self.variables = Variables(range(p), np.ones(p, int))
        if self.coding:
            self.variables = Variables(self.coding.variables, self.coding.widths)
        self.terms: Terms = penalty.terms(self.variables, checks)
        if lower is not None or upper is not None:
            box = _box(lower, upper, self.variables, checks)
            signs = penalty.factors is None and not is_traced(box) and bool(np.isin(np.abs(box), (0, np.inf)).all())
            self.terms = replace(self.terms, box=box, lasso=self.terms.lasso and signs)
        self.check_rows(self.weights[None], None)
        if self.coding and self.coding.has_dummies:
            self.coding = self.coding.averaged(self.X, frozen(self.weights))

    @property
    def strata(self) -> Array | None:
        """The class of each row, which random folds keep in balance."""
        return None if not self.family.classifies else self.y.argmax(1) if self.tail else self.y > 0.5

    def real(self, array: Array) -> Array:
        """In the call's precision, or in float64 on the host."""
        return array.astype(self.placement.dtype if isinstance(array, jax.Array) else np.float64)

    def converged(self, gap: Array) -> Array:
        return gap <= self.tol.astype(gap.dtype)

    def row_rules(self, weights: Array) -> list[tuple[Array, str]]:
        """Which rows of `weights` leave something to fit, and what is wrong with the others.

        At an end of y's range the intercept is infinite.
        """
        counted = weights > 0
        rules = [(counted.any(1), "weights are all zero")]
        labels = self.classes.fixed if self.classes else ()
        if self.family.joint:
            rules.append(((counted & (self.y[:, 1] > 0)).any(1), "y has no events"))
        elif self.tail:
            rules += [
                ((counted & (own > 0)).any(1), f"y lacks the class {label!r}")
                for label, own in zip(labels, self.y.T, strict=False)
            ]
        for end, bound in enumerate(() if self.tail else self.family.bounds):
            if np.isfinite(bound) and (self.intercept or self.classes is not None):
                message = (
                    f"y has only one class: {labels[1 - end]!r} is missing" if labels else f"y is always {bound:g}"
                )
                rules.append(((counted & (self.y != bound)).any(1), message))
        return rules

    def check_rows(self, weights: Array, splits: Splits | None) -> None:
        for holds, message in self.row_rules(weights):
            if splits is not None and namespace(holds) is np:
                message += f" in the training rows of fold {splits.names[holds.argmin()]!r}"
            self.checks.require(holds.all(), message)


def _box(lower: Any, upper: Any, variables: Variables, checks: Checks) -> tuple[Array, Array]:
    bounds, names = [], variables.names
    for name, values, sign, side in (("lower", lower, -1, "most"), ("upper", upper, 1, "least")):
        bound = by_name(name, values, sign * np.inf, names, "column")
        good = sign * bound >= 0
        where = "" if is_traced(good) else f", but is {bound[good.argmin()]} for column {names[good.argmin()]!r}"
        checks.require(good.all(), f"the bounds must have 0 between them, so {name} must be at {side} 0{where}")
        bounds.append(variables.spread(bound)[:, None])
    return bounds[0], bounds[1]


def _same_index(X: Any, name: str, value: Any) -> None:
    """Rows are matched by position, so two pandas indexes must agree."""
    if hasattr(X, "iloc") and hasattr(value, "iloc") and len(X) == len(value) and not X.index.equals(value.index):
        raise ValueError(f"the index of {name} differs from that of X: align them, or pass {name}.to_numpy()")
