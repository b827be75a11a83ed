"""Refits as the caller sees them."""

import numpy as np

from jaxreg._arrays import Array, is_traced, namespace
from jaxreg._warnings import warn_unconverged
from jaxreg._watch import watched
from jaxreg.fitting import path_of
from jaxreg.inputs.task import Task
from jaxreg.results import Path
from jaxreg.session import Solved


def as_path(task: Task, solved: Solved, lambdas: Array, title: str) -> Path:
    """The first member's refits. Those that have no optimum hold NaN."""
    own = solved.members(0)
    return path_of(task, lambdas, own.blanked(namespace(own.gap).isfinite(own.gap)), title)


def watched_unless_absent(path: Path) -> Path:
    """A refit that is cut short fails a trial. One that has no optimum does not, unless its NaN is used."""
    return watched((path.converged | (path.gap == np.inf)).all(), path) if is_traced(path.gap) else path


def warn(task: Task, gap: Array, absent: bool = False) -> None:
    """Of the refits that did not converge and, if `absent`, of those that have no optimum."""
    if is_traced(gap):
        return
    none = np.isinf(gap)
    cure = "Try float64." if gap.dtype == np.float32 else "Raise max_iter, or drop columns that are nearly collinear."
    for count, fault in (
        (absent * none.sum(), "have no optimum, and hold NaN: there is separation, or as many coefficients as rows."),
        (np.sum(~task.converged(gap) & ~none), f"did not reach tol={task.tol:g}. {cure}"),
    ):
        if count:
            warn_unconverged(f"{count} of {gap.size} refits {fault}")
