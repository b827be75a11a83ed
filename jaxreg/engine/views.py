"""The loss of one member on a working set, seen through the rows of X or through their Gram matrix.

A view works on (anything, fits) arrays of its own kind: `eta` stands for the linear predictor and `slope`
for a dual point.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxreg._arrays import divide
from jaxreg.engine.columns import Columns, standardized
from jaxreg.engine.hessians import Matrix, Product
from jaxreg.engine.linalg import by_output, inner, left_transposed
from jaxreg.engine.problem import Data, Member
from jaxreg.families import Canonical, Family


class Rows(NamedTuple):
    """`eta` covers the rows without weight too, which predicts the held-out ones. It could overflow a loss there."""

    family: Family
    columns: Columns
    y: Array  # (n * K, 1), as are the next two
    offset: Array
    weights: Array
    square: Array | None = None
    """That of `matrix`, if it is kept from round to round."""

    @classmethod
    def of(cls, data: Data, train: Array | None, columns: Any = None) -> "Rows":
        y, weights = data.y[:, None], data.weights_of(train).repeat(data.terms.outputs)[:, None]
        return cls(data.family.weighted(y, weights), columns, y, data.offset[:, None], weights)

    def null_predictor(self, intercept: Array) -> Array:
        return (self.offset.reshape(-1, len(intercept)) + intercept).reshape(-1, 1)

    def predictor(self, b: Array) -> Array:
        return self.change(b) + self.offset

    def change(self, d: Array) -> Array:
        return self.columns.times(d)

    def counted(self, a: Array) -> Array:
        return jnp.where(self.weights > 0, a, 0)

    def loss(self, eta: Array) -> Array:
        return inner(self.weights, self.family.loss(self.y, self.counted(eta)))

    def derivatives(self, eta: Array) -> tuple[Array, Array]:
        return self.family.derivatives(self.y, self.counted(eta))

    def hessian(self, eta: Array, curvature: Array) -> Product:
        coupling = self.family.coupling(self.y, self.counted(eta), self.weights)
        return Product(self.columns, self.weights * curvature, coupling)

    def gradient(self, slope: Array) -> Array:
        return self.columns.back(self.weights * slope)

    def full_gradient(self, slope: Array, data: Data, member: Member, index: Array) -> Array:
        """The gradient of all features."""
        return member.columns(data).back(self.weights * slope)

    def feasible(self, slope: Array) -> Array:
        assert isinstance(self.family, Canonical)
        return self.family.feasible(self.y, self.counted(slope))

    def mismatch(self, eta: Array, slope: Array, shrink: Array | float) -> Array:
        """The loss's share of the duality gap, at the dual point `shrink * slope`."""
        return inner(self.weights, self.family.mismatch(self.y, self.counted(eta), slope, shrink))

    def rough_mismatch(self, eta: Array, slope: Array) -> Array:
        """The same to second order, at a third of the cost."""
        own, curvature = self.derivatives(eta)
        return inner(self.weights, divide((own - slope) ** 2, 2 * curvature + abs(own - slope)))

    def matrix(self, fits: int) -> Matrix:
        """The Hessian of least squares."""
        weights = self.weights.reshape(self.columns.raw.shape[1], -1)
        square = self.columns.gram(weights[:, 0], weights.dtype) if self.square is None else self.square
        return Matrix(square, jnp.ones(fits, weights.dtype), weights.shape[1])


class Gram(NamedTuple):
    """Least squares from cross products. Both `eta` and `slope` are the coefficients that produce them."""

    XX: Array  # (columns, columns)
    Xy: Array  # (features, 1)
    yy: Array

    def predictor(self, b: Array) -> Array:
        return b

    def change(self, d: Array) -> Array:
        return d

    def loss(self, eta: Array) -> Array:
        """NaN where the coefficients are so large that rounding leaves no digit, and could pass for a perfect fit."""
        lost = jnp.finfo(eta.dtype).eps * inner(self.matrix(1).diagonal() * eta, eta) > self.yy
        loss = jnp.maximum(self.yy + inner(eta, by_output(self.XX, eta) - 2 * self.Xy), 0) / 2
        return jnp.where(lost, jnp.nan, loss)

    def derivatives(self, eta: Array) -> tuple[Array, Array]:
        return eta, jnp.ones((1, 1), eta.dtype)

    def gradient(self, slope: Array) -> Array:
        return by_output(self.XX, slope) - self.Xy

    def full_gradient(self, slope: Array, data: Data, member: Member, index: Array) -> Array:
        assert member.products is not None
        rows = member.products.XX[columns_of(data, index)]
        gradient = left_transposed(rows, slope.reshape(len(rows), -1))
        return gradient.reshape(-1, slope.shape[1]) - member.products.Xy[:, None]

    def feasible(self, slope: Array) -> Array:
        return slope

    def mismatch(self, eta: Array, slope: Array, shrink: Array | float) -> Array:
        # The steps are exact, so `slope` is the residual of `eta`.
        return (1 - shrink) ** 2 * self.loss(eta)

    def matrix(self, fits: int) -> Matrix:
        return Matrix(self.XX, jnp.ones(fits, self.XX.dtype), len(self.Xy) // len(self.XX))


type View = Rows | Gram


def columns_of(data: Data, index: Array) -> Array:
    """The columns behind some features, among which each column is whole."""
    return index[:: data.terms.outputs] // data.terms.outputs


def raw_gram(data: Data) -> Array:
    """That of X as it is held, over all rows."""
    return Columns.plain(data.X, data.y.dtype).gram(data.weights, data.y.dtype)


def kept_square(data: Data, member: Member, view: Rows, index: Array, total: Array | None) -> Array:
    """The Hessian on all features. From the `raw_gram`, if given, it takes a pass over the held-out rows alone."""
    if total is None:
        return view.matrix(1).matrix
    held_out = raw_gram(data._replace(X=data.X[:, member.test], weights=data.weights[member.test]))
    left, columns = jnp.diagonal(total) - jnp.diagonal(held_out), member.columns(data)

    def subtracted() -> Array:
        average = Columns.plain(data.X, total.dtype).back(data.weights_of(member.train)[:, None])[:, 0]
        XX = (total - held_out) / (data.weights * member.train).sum()
        XX, own = standardized(XX, average, columns.mean[:, 0], columns.scale[:, 0]), columns_of(data, index)
        return XX[own][:, own] if data.terms.spans_columns else XX

    # The difference cancels where the held-out rows make up nearly all of a column.
    safe = (left >= 1e-2 * jnp.diagonal(total)) | (columns.scale[:, 0] == 0)
    return lax.cond(safe.all(), subtracted, lambda: view.matrix(1).matrix)


def restrict(data: Data, member: Member, index: Array, copied: bool = True) -> View:
    """The member's loss on the features `index`."""
    # A working set of all features keeps their order, unless it has to bring groups together.
    same = len(index) == len(member.mean) and not data.terms.spans_columns
    own = columns_of(data, index)
    if member.products is not None:
        XX, Xy, yy = member.products
        return Gram(XX, Xy[:, None], yy) if same else Gram(XX[own][:, own], Xy[index, None], yy)
    return Rows.of(data, member.train, member.columns(data) if same else member.columns(data).take(own, copied))
