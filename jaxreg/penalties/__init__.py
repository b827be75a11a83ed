"""The penalties, one class each."""

from jaxreg.penalties.base import Penalty
from jaxreg.penalties.formula import Separable
from jaxreg.penalties.group import GroupLasso, SparseGroupLasso
from jaxreg.penalties.separable import L1, L2, ElasticNet

__all__ = ["L1", "L2", "ElasticNet", "GroupLasso", "Penalty", "Separable", "SparseGroupLasso"]
