"""Ways to choose a model other than K-fold cross-validation."""

from jaxreg.select.criteria import Selection, information_criterion, leave_one_out
from jaxreg.select.resampling import Stability, bootstrap, stability_selection

__all__ = ["Selection", "Stability", "bootstrap", "information_criterion", "leave_one_out", "stability_selection"]
