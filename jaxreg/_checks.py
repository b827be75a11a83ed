"""Checks of the caller's values. A concrete value that is bad raises; a traced one is flagged."""

import math
import operator
from collections.abc import Collection
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxreg._arrays import Array, is_traced, namespace
from jaxreg._devices import on_host


def _place(index: Collection[Any], axes: tuple[str, ...]) -> str:
    return " at " + ", ".join(f"{axis} {i}" for axis, i in zip(axes, index, strict=False)) if len(index) else ""


def _unmasked(name: str, value: Any, axes: tuple[str, ...]) -> np.ndarray:
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        raise ValueError(
            f"{name} is masked{_place(np.argwhere(value.mask)[0], axes)}: drop or fill missing values first"
        )
    try:
        return on_host(value)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array: {error}") from None


def numbers(name: str, value: Any, axes: tuple[str, ...] = ("row", "column")) -> Array:
    """A real array, without a copy where none is needed. Unless it is traced, it is on the host."""
    if isinstance(value, jax.core.Tracer) or (isinstance(value, list | tuple) and is_traced(value)):
        return jnp.asarray(value)
    array = _unmasked(name, value, axes)
    if array.dtype.kind in "OUS":
        try:
            return array.astype(float)
        except (TypeError, ValueError):
            for index, cell in np.ndenumerate(array):
                try:
                    float(cell)
                except (TypeError, ValueError):
                    raise TypeError(f"{name} must be numeric, but holds {cell!r:.60}{_place(index, axes)}") from None
    if array.dtype.kind in "cmM" or array.dtype.names:
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}")
    return array


def one_each(name: str, array: Array, count: int, axis: str) -> Array:
    """A vector with one entry for each row or column of X. A single column counts as a vector."""
    if array.shape not in ((count,), (count, 1)):
        raise ValueError(
            f"{name} must have one value for each of the {count} {axis}s of X, but has shape {array.shape}"
        )
    return array.reshape(count)


def labelled(name: str, value: Any, count: int, axis: str) -> tuple[np.ndarray, np.ndarray]:
    """The sorted labels, and the number of each entry's label."""
    array = one_each(name, _unmasked(name, value, (axis,)), count, axis)
    if array.dtype.kind in "Of":
        for i, label in enumerate(array.tolist()):
            if label is None or ((label == label) is not True and not isinstance(label, np.generic)):
                raise ValueError(f"{name} is missing at {axis} {i}")
    try:
        return np.unique(array, return_inverse=True)
    except TypeError as error:
        raise TypeError(f"{name} has labels that cannot be sorted: {error}") from None


def whole(name: str, value: Any, least: int) -> int:
    try:
        count = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}") from None
    if count < least:
        raise ValueError(f"{name} must be at least {least}, not {count}")
    return count


def choice(name: str, value: Any, choices: Collection[Any]) -> Any:
    if not isinstance(value, str | bool | np.bool_ | None) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


class Checks:
    """The rules that a call's values must keep."""

    def __init__(self) -> None:
        self.valid: Array = True
        """False if a traced value broke one."""

    def require(self, holds: Array, message: str) -> None:
        """Raise a `ValueError` unless the rule `holds`. If that is traced, the fit gets NaN coefficients instead."""
        if isinstance(holds, jax.core.Tracer):
            self.valid &= holds
        elif not holds:
            raise ValueError(message)

    def within(
        self,
        name: str,
        array: Array,
        low: float = -math.inf,
        high: float = math.inf,
        axes: tuple[str, ...] = ("row", "column"),
    ) -> Array:
        """Every entry is finite and in the closed range."""
        good = namespace(array).isfinite(array)
        if low > -math.inf:
            good &= (array >= low) & (array <= high)
        if isinstance(good, jax.core.Tracer):
            self.valid &= good.all()
        elif not good.all():
            index = tuple(np.argwhere(~on_host(good))[0])
            rule = (
                "finite"
                if low == -math.inf
                else f"finite and at least {low:g}"
                if high == math.inf
                else f"between {low:g} and {high:g}"
            )
            raise ValueError(f"{name} must be {rule}, but is {array[index]}{_place(index, axes)}")
        return array

    def scalar(self, name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> Array:
        array = numbers(name, value)
        if array.shape:
            raise ValueError(f"{name} must be one number, but has shape {array.shape}")
        return self.within(name, array, low, high)
