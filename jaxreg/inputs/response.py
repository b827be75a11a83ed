"""The response y."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxreg._arrays import Array, pytree, static
from jaxreg._checks import Checks, labelled, numbers, one_each
from jaxreg.families import Family


@pytree
class Classes:
    """The two labels. Only traced ones are leaves: text cannot be, and others would change type."""

    traced: Array | None = None
    fixed: tuple[Any, ...] = static(default=())

    @property
    def labels(self) -> Array:
        return np.array(self.fixed) if self.traced is None else self.traced


def read(y: Any, n: int, family: Family, checks: Checks) -> tuple[Array, Classes | None]:
    """y as numbers in the family's range, and its labels if it has any."""
    if not family.classifies:
        return checks.within("y", one_each("y", numbers("y", y), n, "row"), *family.bounds), None
    if isinstance(y, jax.core.Tracer):
        values = checks.within("y", one_each("y", y, n, "row"))
        low, high = values.min(), values.max()
        proportions = (low >= 0) & (high <= 1)
        checks.require(proportions | ((values == low) | (values == high)).all(), "")
        pair = jnp.where(proportions, jnp.array([0, 1], values.dtype), jnp.stack([low, high]))
        return jnp.where(proportions, values, values == high), Classes(pair)

    labels, codes = labelled("y", y, n, "row")
    labels = np.array(labels.tolist())  # Numbers that were held as objects become numbers.
    if labels.dtype.kind in "biuf" and labels[0] >= 0 and labels[-1] <= 1:
        return labels[codes], Classes(fixed=tuple(np.array([0, 1], labels.dtype).tolist()))
    if len(labels) != 2:
        shown = ", ".join(map(repr, labels[:5].tolist())) + (", ..." if len(labels) > 5 else "")
        raise ValueError(f"y must have two classes, or be proportions from 0 to 1, but has {len(labels)}: {shown}")
    return codes, Classes(fixed=tuple(labels.tolist()))
