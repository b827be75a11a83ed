"""The loss of one member on a working set, seen through the rows of X or through their Gram matrix.

Columns are standardized here, as they are gathered, so that all members share one X. A view works on
(anything, fits) arrays of its own kind: `eta` stands for the linear predictor and `slope` for a dual point.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxreg.engine.hessians import Product
from jaxreg.engine.linalg import dot, gram, inner, left_transposed, total
from jaxreg.engine.problem import Data, Member
from jaxreg.families import Family


def standardized(data: Data, member: Member, index: Array, rows: Array | None = None) -> Array:
    """The columns `index` of X, or of some of its rows, as the member sees them."""
    if rows is not None:
        X = data.X.at[rows[:, None], index].get(mode="promise_in_bounds")
    elif len(index) == data.X.shape[1] and data.terms.group is None:
        X = data.X  # A working set of all features keeps their order, unless it has to bring groups together.
    else:
        X = data.X.at[:, index].get(mode="promise_in_bounds")
    return (X - member.mean[index]) * member.scale[index]


class Rows(NamedTuple):
    """Rows without weight are zeroed, so nothing in them can overflow."""

    family: Family
    X: Array  # (n, features)
    y: Array  # (n, 1), as are the next two
    offset: Array
    weights: Array

    def predictor(self, b: Array) -> Array:
        return self.change(b) + self.offset

    def change(self, d: Array) -> Array:
        return dot(self.X, d)

    def loss(self, eta: Array) -> Array:
        return inner(self.weights, self.family.loss(self.y, eta))

    def derivatives(self, eta: Array) -> tuple[Array, Array]:
        return self.family.derivatives(self.y, eta)

    def gradient(self, slope: Array) -> Array:
        return left_transposed(self.X, self.weights * slope)

    def full_gradient(self, slope: Array, data: Data, member: Member, index: Array) -> Array:
        """The gradient of all features."""
        slope = self.weights * slope
        return (left_transposed(data.X, slope) - member.mean[:, None] * total(slope)) * member.scale[:, None]

    def feasible(self, slope: Array) -> Array:
        return self.family.feasible(self.y, slope)

    def mismatch(self, eta: Array, slope: Array, shrink: Array | float) -> Array:
        """The loss's share of the duality gap, at the dual point `shrink * slope`."""
        return inner(self.weights, self.family.mismatch(self.y, eta, shrink * slope))

    def matrix(self, curvature: Array) -> Array:
        return gram(self.X, jnp.arange(len(self.X)), (self.weights * curvature)[:, 0])

    def product(self, curvature: Array) -> Product:
        return Product(self.X, self.X.T, self.weights * curvature)


class Gram(NamedTuple):
    """Least squares from cross products. Both `eta` and `slope` are the coefficients that produce them."""

    XX: Array  # (features, features)
    Xy: Array  # (features, 1)
    yy: Array

    def predictor(self, b: Array) -> Array:
        return b

    def change(self, d: Array) -> Array:
        return d

    def loss(self, eta: Array) -> Array:
        return jnp.maximum(self.yy + inner(eta, dot(self.XX, eta) - 2 * self.Xy), 0) / 2

    def derivatives(self, eta: Array) -> tuple[Array, Array]:
        return eta, jnp.ones((1, 1), eta.dtype)

    def gradient(self, slope: Array) -> Array:
        return dot(self.XX, slope) - self.Xy

    def full_gradient(self, slope: Array, data: Data, member: Member, index: Array) -> Array:
        assert member.gram is not None
        return left_transposed(member.gram[index, :-1], slope) - member.gram[-1, :-1, None]

    def feasible(self, slope: Array) -> Array:
        return slope

    def mismatch(self, eta: Array, slope: Array, shrink: Array | float) -> Array:
        # The steps are exact, so `slope` is the residual of `eta`.
        return (1 - shrink) ** 2 * self.loss(eta)

    def matrix(self, curvature: Array) -> Array:
        return self.XX


type View = Rows | Gram


def restrict(data: Data, member: Member, index: Array) -> View:
    """The member's loss on the features `index`."""
    if member.gram is not None:
        rows = member.gram[index]
        return Gram(rows[:, index], rows[:, -1:], member.gram[-1, -1])
    weights = data.weights_of(member.train)[:, None]
    X, offset = (jnp.where(weights > 0, a, 0) for a in (standardized(data, member, index), data.offset[:, None]))
    return Rows(data.family, X, data.y[:, None], offset, weights)
