"""Warnings, which point at the caller's line however deep in the package they arise."""

import warnings
from contextvars import ContextVar
from pathlib import Path


class ConvergenceWarning(UserWarning):
    """Some fit of an eager call has a gap above `tol`."""


CATEGORY: ContextVar[type[Warning] | None] = ContextVar("category", default=ConvergenceWarning)
"""The class to warn with, if any. Catching a warning, to drop it or reissue it, would not be safe among threads."""


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    warnings.warn(message, category, skip_file_prefixes=(str(Path(__file__).parent),))


def warn_unconverged(message: str) -> None:
    if category := CATEGORY.get():
        warn(message, category)
