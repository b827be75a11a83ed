"""What a new family or penalty is made of."""

from jaxreg._arrays import namespace, pytree, static
from jaxreg._checks import Checks
from jaxreg.families import Family
from jaxreg.penalties import Separable

__all__ = ["Checks", "Family", "Separable", "namespace", "pytree", "static"]
