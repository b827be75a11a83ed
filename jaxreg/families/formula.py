"""A loss that the user gives as a formula."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxreg._arrays import Array, namespace, pytree, static
from jaxreg._checks import Checks
from jaxreg._roots import crossing
from jaxreg.families.base import Family


@pytree
class Loss(Family):
    """Your own loss, `formula(y, eta, *parameters)`: a JAX function, entry by entry, smooth and convex in eta.

    `parameters` is a tuple of numbers, which may be traced. `inverse_link` maps eta to the predicted response.
    """

    formula: Callable[..., Any] = static()
    parameters: tuple[Any, ...] = ()
    inverse_link: Callable[[Any], Any] | None = static(default=None)
    name = "custom loss"

    def check(self, checks: Checks) -> None:
        if not callable(self.formula) or not isinstance(self.parameters, tuple | list):
            raise TypeError("Loss takes a function of y and eta, and then a tuple of its other arguments")

    def on(self, y: Array) -> tuple[Family, Array]:
        return _Measured(self, _saturated(self, y[:, None])), y

    def loss(self, y: Array, eta: Array) -> Array:
        loss = _loss(self, y, eta)
        return np.asarray(loss) if namespace(y, eta, *self.parameters) is np else loss

    def mean(self, eta: Array) -> Array:
        if self.inverse_link is None:
            return eta
        if namespace(eta) is jnp:
            return self.inverse_link(eta)
        with jax.core.eval_context(), jax.enable_x64(True):
            return np.asarray(self.inverse_link(eta))


@pytree
class _Measured(Family):
    """The formula, less its value at each row's own best eta."""

    given: Loss
    saturated: Array

    def loss(self, y: Array, eta: Array) -> Array:
        formula, parameters = self.given.formula, self.given.parameters
        return formula(y, eta, *parameters) - formula(y, self.saturated, *parameters)


@jax.jit
def _saturated(family: Loss, y: Array) -> Array:
    y, parameters = lax.stop_gradient((y, family.parameters))
    return crossing(jax.grad(lambda eta: family.formula(y, eta, *parameters).sum()), jnp.zeros_like(y))


@jax.jit
def _loss(family: Loss, y: Array, eta: Array) -> Array:
    return _Measured(family, _saturated(family, y)).loss(y, eta)
