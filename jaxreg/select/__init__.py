"""Ways to choose a model other than K-fold cross-validation."""

from jaxreg.select.criteria import Selection, information_criterion, leave_one_out

__all__ = ["Selection", "information_criterion", "leave_one_out"]
