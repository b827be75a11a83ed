"""What scikit-learn expects of any estimator: how it reads weights and folds, and how it warns."""

from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Number
from typing import Any

import numpy as np
from sklearn import exceptions, get_config
from sklearn.base import is_classifier
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import process_routing
from sklearn.utils.validation import _check_sample_weight

from jaxreg import _warnings

ARRAY = dict(accept_sparse=("csr", "csc", "coo"), dtype=(np.float64, np.float32))
"""How X is validated. The other sparse formats are converted, since scikit-learn cannot look for NaN in them."""


class ConvergenceWarning(_warnings.ConvergenceWarning, exceptions.ConvergenceWarning):
    """A filter for either library's warning applies to it."""


@contextmanager
def warning_with(category: type[Warning] | None = ConvergenceWarning) -> Iterator[None]:
    """Set the class that an unconverged fit warns with."""
    token = _warnings.CATEGORY.set(category)
    try:
        yield
    finally:
        _warnings.CATEGORY.reset(token)


def row_weights(sample_weight: Any, X: Any) -> np.ndarray | None:
    """(n,), or None for equal weights."""
    if sample_weight is None or isinstance(sample_weight, Number):
        return None
    return _check_sample_weight(sample_weight, X, dtype=np.float64, ensure_non_negative=True)


def splits(estimator: Any, X: Any, y: np.ndarray, weights: Any, metadata: dict[str, Any]) -> list[Any]:
    """The (train, test) indices of `estimator.cv`, whose splitter gets the metadata that it asks for."""
    if get_config()["enable_metadata_routing"]:
        metadata = process_routing(estimator, "fit", sample_weight=weights, **metadata).splitter.split
    elif metadata:
        raise ValueError(
            f"{type(estimator).__name__}.fit takes {', '.join(metadata)} only after "
            "sklearn.set_config(enable_metadata_routing=True)"
        )
    return list(check_cv(estimator.cv, y, classifier=is_classifier(estimator)).split(X, y, **metadata))
