"""What every public penalty has in common."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from jaxreg._arrays import Array, namespace
from jaxreg._checks import Checks, numbers
from jaxreg.penalties.terms import Terms


class Penalty(ABC):
    """A penalty as the user states it. Subclasses are pytrees, and their numbers may be traced."""

    factors: Any
    unit_free: ClassVar[bool] = False
    """With standardizing, the ridge part is divided by the spread of y, so that the unit of y does not matter."""

    @abstractmethod
    def terms(self, names: Sequence[Any], checks: Checks) -> Terms:
        """The penalty of each of the columns `names` (their positions, if they have no names) at lambda = 1."""

    def blocks(self, names: Sequence[Any]) -> tuple[Sequence[Any], str]:
        """The names of what the factors belong to, and what kind of thing that is."""
        return names, "column"

    def block_factors(self, columns: Sequence[Any], checks: Checks) -> Array:
        """One factor for each block."""
        factors, (names, kind) = self.factors, self.blocks(columns)
        if factors is None:
            return np.ones(len(names))
        if isinstance(factors, Mapping):
            if unknown := factors.keys() - set(names):
                raise ValueError(f"factors names {unknown.pop()!r}, which is not a {kind} of X")
            values = [factors.get(name, 1.0) for name in names]
            factors = namespace(*values).asarray(values)
        factors = numbers("factors", factors)
        if factors.shape not in ((), (len(names),)):
            raise ValueError(
                f"factors must have one number for each of the {len(names)} {kind}s, but has shape {factors.shape}"
            )
        checks.within("factors", factors, 0, axes=(kind,))
        return factors * np.ones(len(names))


def mixed(l1_ratio: Any, factors: Array, checks: Checks) -> tuple[Array, Array]:
    """The sparse and the ridge share of each factor, as columns."""
    ratio = checks.scalar("l1_ratio", l1_ratio, 0, 1)
    return (factors * ratio)[:, None], (factors * (1 - ratio))[:, None]
