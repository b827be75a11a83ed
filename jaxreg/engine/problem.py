"""What the engine is given, and what it works out once for each member.

A *member* is one weighting of the rows: all of them (member 0), or the training rows of a fold.
A *feature* is one of the K outputs of a column, and those of a column are neighbours, as are those of a row.
"""

from dataclasses import replace
from typing import NamedTuple

import jax.numpy as jnp

from jaxreg._arrays import Array, divide
from jaxreg.engine.columns import Columns
from jaxreg.families import Family
from jaxreg.penalties.terms import Terms


class Products(NamedTuple):
    """Weighted cross products, where y stands for y - offset."""

    XX: Array  # (p, p)
    Xy: Array  # (p * K,)
    yy: Array


class Data(NamedTuple):
    """What all members share. Rows that pad X have no weight, and columns that pad it are zero."""

    family: Family
    terms: Terms
    X: Array
    """(p, n): a row for each column, shifted so that its mean is small beside its spread.

    The last carries the intercept: an unpenalized feature of ones, or of zeros if there is none. It is
    None if the members hold cross products, and `Tiles` if X is sparse.
    """
    y: Array  # (n * K,), as is the next
    offset: Array
    weights: Array  # (n,)

    def weights_of(self, train: Array | None) -> Array:
        """A member's row weights, which sum to 1."""
        weights = self.weights if train is None else self.weights * train
        return divide(weights, weights.sum())


class Folds(NamedTuple):
    """The rows of each member, the first being the one that trains on all."""

    train: Array
    """(members, n), how often each row counts."""
    test: Array
    """(members, m), the held-out rows, padded with a row that has no weight."""


class Member(NamedTuple):
    """The engine's coefficient `b` multiplies `(X - mean) * scale`."""

    train: Array | None
    test: Array | None
    mean: Array  # (features,), as is the next
    scale: Array
    """0 for a constant column."""
    products: Products | None
    """Of the standardized columns, if that view is used."""
    unit: Array
    """What the ridge part of the penalty is divided by."""
    intercept: Array
    """(K,), that of the null model."""
    null: Array
    """The loss of the null model."""
    floor: Array
    """A difference in the objective that rounding alone can make."""

    def explained(self, loss: Array) -> Array:
        """The share of the null model's deviance that a fit with this loss explains."""
        return jnp.where(self.null > self.floor, 1 - loss / self.null, 0)

    def columns(self, data: Data) -> Columns:
        outputs = data.terms.outputs
        return Columns.of(data.X, self.mean[::outputs, None], self.scale[::outputs, None])

    def terms(self, data: Data) -> Terms:
        """The penalty, with its bounds on the scale of `b`."""
        if data.terms.box is None:
            return data.terms
        scale, (lower, upper) = self.scale[:, None], data.terms.box
        return replace(data.terms, box=(divide(lower, scale, -jnp.inf), divide(upper, scale, jnp.inf)))

    def intercepts(self, index: Array) -> Array:
        """Which of the features `index` are the intercept's."""
        return index >= len(self.mean) - len(self.intercept)

    def null_fit(self, index: Array) -> Array:
        """The null model's `b` at the features `index`."""
        return jnp.where(self.intercepts(index), self.intercept[index % len(self.intercept)], 0)
