from jaxreg._arrays import Array, namespace, pytree
from jaxreg.families.base import Family


@pytree
class Gaussian(Family):
    """Least squares: (y - eta)^2 / 2."""

    name = "gaussian"
    quadratic = True
    location = True

    def loss(self, y: Array, eta: Array) -> Array:
        return (y - eta) ** 2 / 2

    def derivatives(self, y: Array, eta: Array) -> tuple[Array, Array]:
        return eta - y, namespace(y).ones_like(y)

    def mean(self, eta: Array) -> Array:
        return eta

    def link(self, mean: Array) -> Array:
        return mean
