"""Penalized regression in JAX: certified lambda paths and cross-validation."""

from jaxreg.crossval import cross_validate
from jaxreg.fitting import ConvergenceWarning, fit, fit_path
from jaxreg.penalties import L1, L2, ElasticNet, GroupLasso
from jaxreg.results import CrossValidation, Fit, Path

__all__ = [
    "L1",
    "L2",
    "ConvergenceWarning",
    "CrossValidation",
    "ElasticNet",
    "Fit",
    "GroupLasso",
    "Path",
    "cross_validate",
    "fit",
    "fit_path",
]
