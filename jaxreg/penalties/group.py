from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from jaxreg._arrays import Array, pytree, static
from jaxreg._checks import Checks, labelled
from jaxreg.penalties.base import Penalty, Variables, mixed
from jaxreg.penalties.terms import Terms


class _Grouped(Penalty):
    groups: Any
    grouped = True

    def __post_init__(self) -> None:
        if isinstance(self.groups, jax.core.Tracer):
            raise TypeError(
                "groups cannot be traced: make the penalty outside the transformed function, and pass it in"
            )
        if self.groups is not None and not isinstance(self.groups, tuple):  # Structure must be hashable.
            object.__setattr__(self, "groups", tuple(np.atleast_1d(self.groups).tolist()))

    def blocks(self, names: Sequence[Any]) -> tuple[Sequence[Any], str]:
        if self.groups is None:
            return super().blocks(names)
        return labelled("groups", self.groups, len(names), "column")[0].tolist(), "group"

    def _columns(self, variables: Variables, checks: Checks) -> tuple[np.ndarray, np.ndarray, Array]:
        """For each column, its group's number, size and factor."""
        names = variables.names
        group = (
            np.arange(len(names)) if self.groups is None else labelled("groups", self.groups, len(names), "column")[1]
        )
        group = variables.spread(group)
        return group.astype(np.int32), np.bincount(group)[group], self.block_factors(names, checks)[group]


@pytree
class GroupLasso(_Grouped):
    """Keeps or drops each group of columns whole, for all outputs at once.

    A group of `size` columns costs `factor * (l1_ratio * sqrt(size) * norm(b) + (1 - l1_ratio) * norm(b)**2 / 2)`,
    with the ridge part scaled as in `ElasticNet`. `groups` has one label for each column, of any type and
    in any order; by default each column is a group, and so are the dummies of a categorical one. `factors` follows
    the sorted labels, or is `{label: number}`.
    """

    groups: Any = static(default=None)
    l1_ratio: Any = 1.0
    factors: Any = None
    unit_free = True

    def terms(self, variables: Variables, checks: Checks) -> Terms:
        group, size, factors = self._columns(variables, checks)
        l1, l2 = mixed(self.l1_ratio, factors, checks)
        return Terms(l1 * np.sqrt(size)[:, None], l2, None if size.max() == 1 else group, int(size.max()))


@pytree
class SparseGroupLasso(_Grouped):
    """Drops whole groups, and also single columns within the groups that it keeps.

    A group costs `factor * ((1 - mix) * sqrt(size) * norm(b) + mix * sum(abs(b)))`. `groups` and `factors`
    are as for `GroupLasso`.
    """

    groups: Any = static(default=None)
    mix: Any = 0.5
    factors: Any = None

    def terms(self, variables: Variables, checks: Checks) -> Terms:
        group, size, factors = self._columns(variables, checks)
        mix, factors = checks.scalar("mix", self.mix, 0, 1), factors[:, None]
        l1 = (1 - mix) * factors * np.sqrt(size)[:, None]
        return Terms(l1, np.zeros((len(group), 1)), group, int(size.max()), within=mix * factors)
