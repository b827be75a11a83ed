"""Data frames: names, dummy coding, and the way back to a frame."""

__lazy_modules__ = ["narwhals"]

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np

from jaxreg._arrays import Array, divide, dot, namespace, pytree, static
from jaxreg._checks import numbers
from jaxreg._resources import require_memory
from jaxreg._warnings import warn

MOST_LEVELS = 5000
"""Each level takes a dense column, and a column with more is nearly always an identifier."""


def is_frame(X: Any) -> bool:
    return hasattr(X, "columns")


def _coded(levels: tuple[Any, ...]) -> tuple[Any, ...]:
    """The levels that get a column. No reference level shapes the fit: with two, either one's column does."""
    return levels[1:] if len(levels) == 2 else levels


@pytree
class Coding:
    """How the columns of a frame, its `variables`, became those of X."""

    variables: tuple[Any, ...] = static()
    levels: tuple[tuple[Any, ...] | None, ...] = static()
    """Each variable's, or None if it is a number."""
    library: str = static()
    means: Array | None = None
    """(p,), the weighted mean of each column of the training data, if there are any dummies."""

    @property
    def widths(self) -> np.ndarray:
        return np.array([1 if levels is None else len(_coded(levels)) for levels in self.levels])

    @property
    def names(self) -> tuple[Any, ...]:
        pairs = zip(self.variables, self.levels, strict=True)
        own = ([name] if levels is None else [f"{name}={level}" for level in _coded(levels)] for name, levels in pairs)
        return tuple(name for names in own for name in names)

    @property
    def has_dummies(self) -> bool:
        return any(levels is not None for levels in self.levels)

    def averaged(self, X: Array, weights: Array) -> "Coding":
        """With the `means` under these weights, or under each row of them."""
        return replace(self, means=dot(divide(weights, weights.sum(-1, keepdims=True)), X))


def _is_text(frame: Any, name: Any, dtype: Any) -> bool:
    if dtype in (nw.String, nw.Categorical, nw.Enum):
        return True
    if dtype.is_numeric() or dtype == nw.Boolean:
        return False
    if dtype in (nw.Object, nw.Unknown):
        return any(isinstance(cell, str) for cell in frame.get_column(name).to_list())
    raise TypeError(f"column {name!r} of X holds {dtype}: turn it into numbers or text")


def _parts(frame: Any, text: Sequence[bool]) -> tuple[np.ndarray, dict[Any, list[Any]]]:
    """The numeric columns as one array, and the cells of the others."""
    names, numeric = frame.columns, np.flatnonzero(~np.array(text, bool)).tolist()
    values = (frame[:, numeric] if any(text) else frame).to_numpy() if numeric else np.empty((len(frame), 0))
    if values.dtype.kind == "O":  # Nullable columns, or several types.
        values = np.where(np.column_stack([frame[:, j].is_null().to_numpy() for j in numeric]), np.nan, values)
        values = np.column_stack(
            [numbers(f"column {names[j]!r} of X", own) for j, own in zip(numeric, values.T, strict=True)]
        )
    columns = {name: frame.get_column(name) for name, is_text in zip(names, text, strict=True) if is_text}
    counts = {name: column.null_count() for name, column in columns.items()}
    counts |= {names[j]: count for j, count in zip(numeric, np.isnan(values).sum(0), strict=True)}
    if missing := [f"{name!r} ({counts[name]})" for name in names if counts[name]]:
        more = f" and {len(missing) - 30} more columns" * (len(missing) > 30)
        raise ValueError(f"X has missing values in {', '.join(missing[:30])}{more}: drop or fill them first")
    return values, {name: column.to_list() for name, column in columns.items()}


def _levels(name: Any, cells: list[Any]) -> tuple[Any, ...]:
    """Those that occur, in sorted order, so that neither the library nor its list of categories matters."""
    levels = {cell.item() if isinstance(cell, np.generic) else cell for cell in set(cells)}
    if not all(isinstance(level, str | int | float) for level in levels):  # Such as the intervals of `pandas.cut`.
        levels = set(map(str, levels))
    if len(levels) > MOST_LEVELS:
        raise ValueError(f"column {name!r} of X has {len(levels)} levels, and the limit is {MOST_LEVELS}")
    try:
        return tuple(sorted(levels))
    except TypeError:
        text = next(level for level in levels if isinstance(level, str))
        raise TypeError(f"column {name!r} of X mixes numbers with text, such as {text!r}") from None


def _matrix(coding: Coding, values: np.ndarray, cells: Mapping[Any, list[Any]]) -> Array:
    if not cells:
        return values
    ends = np.cumsum(coding.widths)
    require_memory({f"X with its dummies ({len(values):,} x {ends[-1]:,})": 8 * len(values) * int(ends[-1])})
    X, unseen = np.zeros((len(values), ends[-1])), {}
    X[:, ends[[levels is None for levels in coding.levels]] - 1] = values
    for name, levels, end in zip(coding.variables, coding.levels, ends, strict=True):
        if levels is not None:
            places, own = {level: k for k, level in enumerate(levels)}, slice(end - len(_coded(levels)), end)
            codes = np.array([places.get(cell, places.get(str(cell), -1)) for cell in cells[name]], int)
            X[:, own] = codes[:, None] == np.arange(len(levels))[own.start - end :]
            if (codes < 0).any():
                X[codes < 0, own], unseen[name] = (
                    np.nan,
                    sorted({str(cells[name][i]) for i in np.flatnonzero(codes < 0)}),
                )
    if not unseen:
        return X
    listed = "; ".join(
        f"{name!r}: {', '.join(map(repr, new[:5]))}" + ", ..." * (len(new) > 5) for name, new in unseen.items()
    )
    message = f"levels that the model was not fitted with count as the training mean of the others ({listed})"
    warn(message)
    return namespace(coding.means).where(np.isnan(X), coding.means, X)


def encode(X: Any) -> tuple[np.ndarray, Coding]:
    frame = nw.from_native(X, eager_only=True)
    values, cells = _parts(frame, [_is_text(frame, *pair) for pair in frame.schema.items()])
    levels = tuple(_levels(name, cells[name]) if name in cells else None for name in frame.columns)
    coding = Coding(tuple(frame.columns), levels, str(frame.implementation))
    return _matrix(coding, values, cells), coding


def recode(X: Any, coding: Coding | None) -> Array:
    """New rows as the training data were coded. Without a coding, numeric columns are taken in their order."""
    frame = nw.from_native(X, eager_only=True)
    if coding is not None and tuple(frame.columns) != coding.variables:
        places = {name: j for j, name in enumerate(frame.columns)}
        if missing := [name for name in coding.variables if name not in places]:
            raise ValueError(f"X lacks the column {missing[0]!r}, which the model was fitted with")
        frame = frame[:, [places[name] for name in coding.variables]]
    text = [levels is not None for levels in coding.levels] if coding else [False] * len(frame.columns)
    for (name, dtype), was_text in zip(frame.schema.items(), text, strict=True):
        if not was_text and _is_text(frame, name, dtype):
            raise TypeError(f"column {name!r} of X holds text or categories, but the model was fitted with numbers")
    values, cells = _parts(frame, text)
    return values if coding is None else _matrix(coding, values, cells)


def table(columns: Mapping[str, Any], coding: Coding | None, library: str | None) -> Any:
    """A frame of `library`: by default that of the training data, or else pandas."""
    columns = {name: cells if isinstance(cells, list) else np.asarray(cells) for name, cells in columns.items()}
    backend: Any = library or (coding.library if coding else "pandas")
    try:
        return nw.from_dict(columns, backend=backend).to_native()
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f"to_frame needs {backend}: pip install {backend}", name=error.name) from error
