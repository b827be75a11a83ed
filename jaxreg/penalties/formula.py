"""A penalty that the user gives as a formula for one coefficient."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import field, replace
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxreg._arrays import Array, divide, is_traced, pytree
from jaxreg._checks import Checks
from jaxreg._roots import crossing
from jaxreg.penalties.base import Penalty, Variables
from jaxreg.penalties.terms import Terms


@pytree
class Separable(Penalty):
    """The base of your own penalty, `sum(factors * cost(abs(b)))`. `factors` is as for `L1`.

    A subclass is a `pytree` that defines `cost`. Each of its other fields is one number, which may be traced.
    """

    factors: Any = field(default=None, kw_only=True)

    @abstractmethod
    def cost(self, size: Array) -> Array:
        """A JAX function of `abs(b)`, entry by entry: convex, differentiable, and least at 0.

        If its slope at 0 is positive, the penalty selects columns.
        """

    def terms(self, variables: Variables, checks: Checks) -> Terms:
        factors = self.column_factors(variables, checks)[:, None]
        formula = jax.tree.map_with_path(
            lambda path, number: checks.scalar(jax.tree_util.keystr(path, simple=True), number) * 1.0,
            replace(self, factors=None),
        )
        if is_traced(formula):
            kink, convex = _examined(formula)
        else:
            with jax.core.eval_context(), jax.enable_x64(True):
                kink, convex = jax.device_get(_examined(formula))
        checks.require(convex, f"the cost of {formula} must be convex and least at 0, with a slope at every size")
        return _Curved(factors * kink, factors, formula=formula)


def _slope(formula: Separable, size: Array) -> Array:
    return jax.grad(lambda size: formula.cost(size).sum())(size)


def _far(dtype: Any) -> float:
    """A size that stands for infinity, and that a formula can still square."""
    return float(jnp.finfo(dtype).max) ** 0.4


@jax.jit
def _examined(formula: Separable) -> tuple[Array, Array]:
    """The slope at 0, and whether the slope keeps rising over a sample of sizes."""
    kink = _slope(formula, jnp.zeros(()))
    slopes = _slope(formula, jnp.asarray(np.r_[0, np.logspace(-15, 15, 3001), _far(kink.dtype)]))
    rising = (slopes[1:] >= slopes[:-1] * (1 - 1e-5)).all()
    return kink, rising & (kink >= 0) & (kink < np.inf) & (slopes[-1] > 0)


@pytree
class _Curved(Terms):
    """`l1 * abs(b) + l2 * curve(abs(b))`: what the formula has above its tangent at 0 takes the ridge part's place."""

    formula: Any = None
    quadratic = False

    def mapped(self, function: Callable[[Array], Array]) -> Self:
        return replace(Terms.mapped(replace(self, formula=None), function), formula=self.formula)

    def _formula(self, like: Array) -> Separable:
        return jax.tree.map(lambda number: jnp.asarray(number, like.dtype), self.formula)

    def _curve(self, size: Array) -> Array:
        formula, zero = self._formula(size), jnp.zeros((), size.dtype)
        return formula.cost(size) - formula.cost(zero) - _slope(formula, zero) * size

    def _rate(self, size: Array) -> Array:
        """The curve's slope. Its own derivative, which may be infinite at 0, counts as 0 there."""
        formula, away = self._formula(size), size > 0
        rate = _slope(formula, jnp.where(away, size, 1)) - _slope(formula, jnp.zeros((), size.dtype))
        return jnp.where(away, rate, 0)

    def _size(self, b: Array) -> Array:
        """An unpenalized coefficient may be so large that the formula overflows."""
        return jnp.where(self.ridge > 0, jnp.abs(b), 0)

    def _steepest(self, like: Array) -> Array:
        return self._rate(jnp.asarray(_far(like.dtype), like.dtype))

    def value(self, b: Array) -> Array:
        return self.l1 * jnp.abs(b) + self.l2 * self._curve(self._size(b))

    def slope(self, b: Array) -> Array:
        return jnp.sign(b) * (self.l1 + self.l2 * self._rate(self._size(b)))

    def prox(self, v: Array, step: Array) -> Array:
        left, stiffness = jnp.maximum(jnp.abs(v) - step * self.l1, 0), step * self.l2

        def excess(size: Array) -> Array:
            return size - left + jnp.where(stiffness > 0, stiffness * self._rate(size), 0)

        size = lax.custom_root(excess, jnp.zeros_like(left), crossing, lambda times, a: a / times(jnp.ones_like(a)))
        return self.clip(jnp.sign(v) * size)

    def overload(self, gradient: Array) -> Array:
        """A formula that ends in a straight line bounds the dual point, as the lasso does."""
        limit = self.l1 + jnp.where(self.l2 > 0, self.l2 * self._steepest(gradient), 0)
        return divide(jnp.abs(self.open(-gradient)), limit)

    def conjugate(self, z: Array) -> Array:
        far, eps = _far(z.dtype), jnp.finfo(z.dtype).eps
        rate = jnp.clip(divide(jnp.abs(self.open(z)) - self.l1, self.l2), 0, self._steepest(z))
        size = jnp.minimum(crossing(lambda size: self._rate(jnp.minimum(size, far)) - rate, jnp.zeros_like(rate)), far)
        return self.l2 * (rate * size * (1 + 2 * eps) - self._curve(size))  # Rounding must not lower the gap.
