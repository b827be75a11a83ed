"""Penalized regression in JAX: certified lambda paths and cross-validation."""

__lazy_modules__ = ["jaxreg.geometry", "jaxreg.studies"]

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

import jaxreg.geometry as geometry
import jaxreg.studies as studies
from jaxreg import extend, select, simulate
from jaxreg._warnings import ConvergenceWarning
from jaxreg.batch import MonteCarlo, batched, monte_carlo
from jaxreg.constrained import fit_constrained
from jaxreg.crossval import cross_validate
from jaxreg.families import Cox, Huber, Loss, Quantile
from jaxreg.fitting import fit, fit_path
from jaxreg.penalties import L1, L2, ElasticNet, GroupLasso, SparseGroupLasso
from jaxreg.results import CrossValidation, Fit, Path
from jaxreg.storage import load, save
from jaxreg.tuning import Tuning, tune

if TYPE_CHECKING:
    from jaxreg import plot as plot
    from jaxreg import sklearn as sklearn
else:

    def __getattr__(name: str) -> ModuleType:
        """These need an extra, so they stay out of `__all__` and `dir`, through which tools would import them."""
        if name in ("plot", "sklearn"):
            return import_module(f"jaxreg.{name}")
        raise AttributeError(f"module 'jaxreg' has no attribute {name!r}")


__all__ = [
    "L1",
    "L2",
    "ConvergenceWarning",
    "Cox",
    "CrossValidation",
    "ElasticNet",
    "Fit",
    "GroupLasso",
    "Huber",
    "Loss",
    "MonteCarlo",
    "Path",
    "Quantile",
    "SparseGroupLasso",
    "Tuning",
    "batched",
    "cross_validate",
    "extend",
    "fit",
    "fit_constrained",
    "fit_path",
    "geometry",
    "load",
    "monte_carlo",
    "save",
    "select",
    "simulate",
    "studies",
    "tune",
]
