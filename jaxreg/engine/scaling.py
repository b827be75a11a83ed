"""How a member standardizes X and y."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxreg._arrays import divide, dot, root
from jaxreg.engine.columns import Columns, mean_squares, moments
from jaxreg.engine.problem import Data


def _spread(mean: Array, square: Array) -> Array:
    """The standard deviation, or 0 where it is no more than the rounding of the moments."""
    variance = square - mean**2
    return root(jnp.where(variance > jnp.finfo(mean.dtype).eps ** 0.75 * square, variance, 0))


class Scaling(NamedTuple):
    intercept: bool
    standardize: bool
    unit_free: bool
    """The ridge part is divided by the spread of y."""

    def from_moments(self, average: Array, square: Array, ones: Array) -> tuple[Array, Array]:
        """Each column's mean and scale. `ones` marks the intercept's column."""
        mean = jnp.where(ones, 0, average * self.intercept)
        spread = _spread(mean, square)
        return mean, divide(1, spread) if self.standardize else (spread > 0).astype(spread.dtype)

    def columns(self, X: Array, weights: Array, ones: Array) -> Columns:
        mean, scale = self.from_moments(moments(X, weights[:, None])[:, 0], mean_squares(X, weights), ones)
        return Columns.of(X, mean[:, None], scale[:, None])

    def unit(self, data: Data, weights: Array) -> Array:
        """What the ridge part of the penalty is divided by."""
        if not self.unit_free:
            return jnp.ones((), weights.dtype)
        y = (data.y - data.offset).reshape(len(weights), -1).T
        unit = root((_spread(dot(y, weights) * self.intercept, mean_squares(y, weights)) ** 2).mean())
        return jnp.where(unit > 0, unit, 1)
