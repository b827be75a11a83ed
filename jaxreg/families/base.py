"""What the engine needs to know about a loss."""

from abc import ABC, abstractmethod
from typing import ClassVar

from jaxreg._arrays import Array, namespace


class Family(ABC):
    """A smooth convex loss of a response `y` and a linear predictor `eta`, row by row.

    Subclasses are pytrees, and their methods broadcast and accept NumPy and JAX arrays alike.
    """

    name: ClassVar[str]
    quadratic: ClassVar[bool] = False
    """The loss is (y - eta)^2 / 2, so that one Gram matrix can stand for all rows."""
    location: ClassVar[bool] = False
    """The loss depends on y - eta alone, so that eta is in the unit of y."""
    classifies: ClassVar[bool] = False
    """The response is one of two labels, or the proportion of the second."""
    bounds: ClassVar[tuple[float, float]] = (-float("inf"), float("inf"))
    """The closed range of the response."""

    @abstractmethod
    def loss(self, y: Array, eta: Array) -> Array:
        """The loss above the saturated model's: half the deviance."""

    @abstractmethod
    def derivatives(self, y: Array, eta: Array) -> tuple[Array, Array]:
        """The first and second derivatives of the loss in eta."""

    @abstractmethod
    def mean(self, eta: Array) -> Array:
        """The predicted response."""

    @abstractmethod
    def link(self, mean: Array) -> Array:
        """The inverse of `mean`."""

    def feasible(self, y: Array, slope: Array) -> Array:
        """The nearest value to `slope` that the first derivative can take, or tend to."""
        low, high = self.bounds
        return namespace(y, slope).clip(slope, low - y, high - y)

    def mismatch(self, y: Array, eta: Array, slope: Array) -> Array:
        """The Fenchel-Young gap loss(eta) + conjugate(slope) - slope * eta, for a feasible slope.

        With a canonical link it is the loss that eta would have on the response y + slope.
        """
        return self.loss(y + slope, eta)


def log_or_zero(x: Array) -> Array:
    xp = namespace(x)
    return xp.log(xp.where(x > 0, x, 1))
