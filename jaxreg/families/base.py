"""What the engine needs to know about a loss."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp

from jaxreg._arrays import Array, namespace
from jaxreg._checks import Checks
from jaxreg._roots import crossing


class Family:
    """A convex loss of a response `y` and a linear predictor `eta`. A smooth one needs only `name` and `loss`.

    A subclass is a `pytree`, and its methods broadcast. `loss` and `mean` take NumPy and JAX arrays: see `namespace`.
    """

    # In the engine, arrays are (rows, fits), and the K outputs of a row lie in K neighbouring rows.

    name: ClassVar[str]
    """What summaries call it."""
    response: ClassVar[str] = "numbers"
    """What y holds: "numbers", "columns" (of them), "proportion", "two classes", "classes" or "survival"."""
    bounds: ClassVar[tuple[float, float]] = (-float("inf"), float("inf"))
    """The closed range of the response."""
    location: ClassVar[bool] = False
    """The loss depends on y - eta alone, so that eta is in the unit of y."""
    quadratic: ClassVar[bool] = False
    """The loss is (y - eta)^2 / 2, so that one Gram matrix can stand for all rows."""
    canonical: ClassVar[bool] = False
    """See `Canonical`."""
    kinked: ClassVar[bool] = False
    """See `Kinked`."""
    coupled: ClassVar[bool] = False
    """The Hessian in eta is not diagonal, and `coupling` applies it."""
    relative: ClassVar[bool] = False
    """Only the differences between a row's outputs matter."""
    joint: ClassVar[bool] = False
    """A row's loss depends on the other rows, and a shift of them all changes nothing."""
    separates: ClassVar[bool] = False
    """The curvature is positive, and the loss may keep falling as eta runs off to infinity."""

    @property
    def classifies(self) -> bool:
        return self.response in ("proportion", "two classes", "classes")

    def check(self, checks: Checks) -> None:
        """Check the family's own numbers."""

    def on(self, y: Array) -> tuple["Family", Array]:
        """The family and the response as the engine holds them, with all that depends on y alone worked out."""
        return self, y.reshape(-1)

    def weighted(self, y: Array, weights: Array) -> "Family":
        """That family, for one weighting of the rows."""
        return self

    def loss(self, y: Array, eta: Array) -> Array:
        """The loss above the saturated model's, which is the least that it can be: half the deviance."""
        raise NotImplementedError

    def derivatives(self, y: Array, eta: Array) -> tuple[Array, Array]:
        """The first and second derivatives of the loss in eta."""
        eta = eta + jnp.zeros_like(y)
        slope, curvature = jax.jvp(jax.grad(lambda eta: self.loss(y, eta).sum()), (eta,), (jnp.ones_like(eta),))
        return slope, jnp.where(jnp.isfinite(curvature), curvature, 0)

    def coupling(self, y: Array, eta: Array, weights: Array) -> Any:
        """A `jax.tree_util.Partial` that multiplies by the weighted Hessian in eta."""
        return None

    def mean(self, eta: Array) -> Array:
        """The predicted response."""
        return eta

    def null_intercept(self, y: Array, offset: Array, weights: Array) -> Array:
        """The best intercept for each output, if there is nothing else in the model. The arrays are (rows, 1)."""

        def slope(intercept: Array) -> Array:
            return (weights * self.derivatives(y, jnp.where(weights > 0, intercept + offset, 0))[0]).sum(0)

        return crossing(slope, jnp.zeros(1, y.dtype))

    def mismatch(self, y: Array, eta: Array, slope: Array, shrink: Array) -> Array:
        """At least the Fenchel-Young gap at the dual point `shrink * slope`.

        That gap is convex. It is 0 at `slope`, which is here the derivative at eta, and it is the loss at 0.
        """
        return (1 - shrink) * self.loss(y, eta)


def log_or_zero(x: Array) -> Array:
    xp = namespace(x)
    return xp.log(xp.where(x > 0, x, 1))
