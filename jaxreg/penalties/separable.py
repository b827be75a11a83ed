"""Penalties that treat each coefficient by itself."""

from typing import Any

from jaxreg._arrays import pytree
from jaxreg._checks import Checks
from jaxreg.penalties.base import Penalty, Variables, mixed
from jaxreg.penalties.terms import Terms


@pytree
class L1(Penalty):
    """The lasso: `sum(factors * abs(b))`.

    `factors` has one number for each column, or is `{name: number}`. The default is 1, and 0 leaves a
    column unpenalized. Factors are used as given, and not rescaled.
    """

    factors: Any = None

    def terms(self, variables: Variables, checks: Checks) -> Terms:
        return Terms(*mixed(1, self.column_factors(variables, checks), checks), lasso=True)


@pytree
class L2(Penalty):
    """Ridge: `sum(factors * b**2) / 2`. `factors` is as for `L1`."""

    factors: Any = None

    def terms(self, variables: Variables, checks: Checks) -> Terms:
        return Terms(*mixed(0, self.column_factors(variables, checks), checks))


@pytree
class ElasticNet(Penalty):
    """`sum(factors * (l1_ratio * abs(b) + (1 - l1_ratio) * b**2 / 2))`. `factors` is as for `L1`.

    With `standardize=True` and a Gaussian, Huber or quantile loss, the ridge part is divided by the standard
    deviation of y, so that the unit of y does not change the model.
    """

    l1_ratio: Any = 0.5
    factors: Any = None
    unit_free = True

    def terms(self, variables: Variables, checks: Checks) -> Terms:
        return Terms(*mixed(self.l1_ratio, self.column_factors(variables, checks), checks))
