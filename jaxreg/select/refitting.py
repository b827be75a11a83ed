"""`refit`: the unpenalized fit on the columns that a model selected."""

from typing import Any, Unpack

import jax
import numpy as np

from jaxreg._arrays import Array, is_traced, masked
from jaxreg.fitting import Common
from jaxreg.inputs.task import Task
from jaxreg.results import Path, Schema
from jaxreg.session import precision
from jaxreg.unpenalized.refits import refits
from jaxreg.unpenalized.reports import as_path, warn, watched_unless_absent
from jaxreg.unpenalized.table import Table


def _mask(support: Any, task: Task) -> Array:
    """From a mask, or from the columns' names or positions."""
    mask: Array
    if is_traced(support):
        mask = jax.numpy.asarray(support)
    elif (mask := np.asarray(support)).dtype != bool and mask.ndim == 1:
        variables = task.variables
        places = dict(zip(variables.names, np.split(np.arange(task.p), variables.widths.cumsum()[:-1]), strict=True))
        places |= {name: [place] for place, name in enumerate(task.names or ())}
        wanted = list(support) if isinstance(support, list | tuple) else mask.tolist()
        if task.p > 2 and len(wanted) == task.p and set(wanted) <= {0, 1}:
            raise TypeError("support looks like a mask, so it must be boolean: pass support != 0")
        if unknown := [name for name in wanted if name not in places]:
            raise ValueError(f"support names {unknown[0]!r}, which is not a column of X")
        mask = np.isin(np.arange(task.p), [place for name in wanted for place in places[name]])
    if mask.dtype != bool or mask.ndim not in (1, 2) or mask.shape[-1] != task.p:
        raise ValueError(
            f"support must be a fitted model, a list of columns, or a boolean mask of the {task.p} columns of X, "
            f"but is {mask.dtype} of shape {mask.shape}"
        )
    return mask


def refit(X: Any, y: Any, support: Any, **common: Unpack[Common]) -> Any:
    """Fit without a penalty, on some of the columns. The other coefficients are 0, and bounds still hold.

    A refit has no optimum if there is separation, or if it has as many coefficients as rows. It then holds
    NaN, with an infinite `gap`.

    Args:
        support: A `Fit`, a result with a `best` fit, a boolean mask, or a list of column names or positions:
            each gives a `Fit`. A `Path`, or a mask for each of several models, gives a `Path` that keeps its lambdas.
            A categorical column's name stands for all its dummies.
        common: The options of `fit`, less the penalty. The family is by default that of `support`.
    """
    if "penalty" in common:
        raise TypeError("refit takes no penalty")
    model = getattr(support, "best", support)
    schema = getattr(model, "schema", None)
    if isinstance(schema, Schema):
        common, support = {"family": schema.family, **common}, model.selected
        if schema.has_offset and common.get("offset") is None:
            raise ValueError("the model was fitted with an offset, so refit needs one: pass offset=")
    task = Task(X, y, support, **common)
    if isinstance(schema, Schema) and task.names and schema.feature_names not in (None, task.names):
        raise ValueError("X must have the columns that the model was fitted with, in the same order")
    mask = _mask(support, task)
    masks = mask.reshape(1, -1, task.p)
    with precision(task):
        solved = refits(Table(task), masks)
        if isinstance(schema, Schema) and is_traced(model.gap):  # A model of NaN selects every column.
            solved = solved._replace(gap=masked(model.gap.reshape(1, -1) >= 0, solved.gap))
        warn(task, solved.gap, absent=True)
        lambdas = model.lambdas if isinstance(model, Path) else np.zeros(masks.shape[1])
        lambdas = (lambdas if is_traced(lambdas) else np.asarray(lambdas)).astype(task.placement.dtype)
        path = watched_unless_absent(as_path(task, solved, lambdas, "refit"))
        return task.placement.deliver(path if mask.ndim == 2 else path[0])
