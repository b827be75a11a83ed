"""The losses, one class each."""

from jaxreg.families.base import Family
from jaxreg.families.binomial import Binomial
from jaxreg.families.gaussian import Gaussian
from jaxreg.families.poisson import Poisson

FAMILIES: dict[str, Family] = {family.name: family for family in (Gaussian(), Binomial(), Poisson())}

__all__ = ["FAMILIES", "Binomial", "Family", "Gaussian", "Poisson"]
