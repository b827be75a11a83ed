"""Hyperparameters by gradient descent."""

from jaxreg.tuning.descent import History, Tuning, tune

__all__ = ["History", "Tuning", "tune"]
