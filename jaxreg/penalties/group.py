from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from jaxreg._arrays import pytree, static
from jaxreg._checks import Checks, labelled
from jaxreg.penalties.base import Penalty, mixed
from jaxreg.penalties.terms import Terms


@pytree
class GroupLasso(Penalty):
    """Keeps or drops each group of columns whole.

    A group of `size` columns costs `factor * (l1_ratio * sqrt(size) * norm(b) + (1 - l1_ratio) * norm(b)**2 / 2)`,
    with the ridge part scaled as in `ElasticNet`. `groups` has one label for each column, of any type and
    in any order; by default each column is a group. `factors` follows the sorted labels, or is
    `{label: number}`.
    """

    groups: Any = static(default=None)
    l1_ratio: Any = 1.0
    factors: Any = None
    unit_free = True

    def __post_init__(self) -> None:
        if isinstance(self.groups, jax.core.Tracer):
            raise TypeError(
                "groups cannot be traced: make the GroupLasso outside the transformed function, and pass it in"
            )
        if self.groups is not None and not isinstance(self.groups, tuple):  # Structure must be hashable.
            object.__setattr__(self, "groups", tuple(np.atleast_1d(self.groups).tolist()))

    def blocks(self, names: Sequence[Any]) -> tuple[Sequence[Any], str]:
        if self.groups is None:
            return super().blocks(names)
        return labelled("groups", self.groups, len(names), "column")[0].tolist(), "group"

    def terms(self, names: Sequence[Any], checks: Checks) -> Terms:
        if self.groups is None:
            return Terms(*mixed(self.l1_ratio, self.block_factors(names, checks), checks))
        _, group = labelled("groups", self.groups, len(names), "column")
        sizes = np.bincount(group)
        l1, l2 = mixed(self.l1_ratio, self.block_factors(names, checks)[group], checks)
        return Terms(l1 * np.sqrt(sizes)[group, None], l2, group.astype(np.int32), int(sizes.max()))
