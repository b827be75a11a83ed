"""Refits on resampled rows. A resample is a vector of weights, so the engine fits it as it does a fold."""

import math
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from jaxreg._arrays import Array, masked, pytree
from jaxreg._checks import Checks, whole
from jaxreg._devices import mesh_of
from jaxreg._progress import progress_bar
from jaxreg._warnings import warn_unconverged
from jaxreg.fitting import fit_path
from jaxreg.inputs.folds import Splits
from jaxreg.inputs.task import Task
from jaxreg.results import Fit, Schema, nonzero_columns
from jaxreg.session import Session, Solved, precision

CELLS = 2**21
"""Weights or coefficients of the resamples that are fitted together."""


@pytree
class Stability:
    """How often each column is chosen in half of the rows.

    `frequency` is (lambdas, p), and `selected` marks the columns that reach the threshold at some lambda.
    `false_bound` is Meinshausen and Bühlmann's (2010) bound on the expected number of false ones, which
    assumes that the irrelevant columns are exchangeable.
    """

    lambdas: Array
    frequency: Array
    selected: Array
    false_bound: Array


def _refits(
    task: Task, lambdas: Array, counts: np.ndarray, devices: Sequence[Any] | None, keep: Callable[[Solved], Any]
) -> tuple[Any, np.ndarray]:
    """What is kept of each resample's fits, and whether all converged. One that leaves nothing to fit holds NaN."""
    quiet, mesh = copy(task), None if devices is None else mesh_of(devices)
    quiet.progress = False
    most = np.clip(CELLS // max(task.n, len(lambdas) * task.p * task.outputs), 15, 255)
    size, parts = math.ceil(len(counts) / math.ceil(len(counts) / most)), []
    with precision(task), progress_bar(task.progress, len(counts), "resamples") as show:
        for first in range(0, len(counts), size):
            own = counts.take(range(first, first + size), 0, mode="clip")
            valid = np.all([holds for holds, _ in task.row_rules(own * task.weights)], 0)
            train, none = np.where(valid[:, None], own, 1), np.full((size, 1), task.n)
            splits = Splits(train, none, np.zeros(size, int), range(size), False)
            solved = Session(quiet, len(lambdas), splits, True, mesh=mesh).solve(lambdas)
            solved = solved.members(slice(1, None)).blanked(valid)
            solved = solved._replace(gap=masked(valid, solved.gap))
            parts.append((keep(solved), task.converged(solved.gap).all(1)))
            show(min(first + size, len(counts)))
    values, good = jax.tree.map(lambda *arrays: np.concatenate(arrays)[: len(counts)], *parts)
    if not good.all():
        warn_unconverged(f"{np.sum(~good)} of {len(good)} resamples have no converged fit")
    return values, good


def bootstrap(
    X: Any,
    y: Any,
    lam: Any,
    *,
    n_resamples: int = 1000,
    seed: int = 0,
    devices: Sequence[Any] | None = None,
    **common: Any,
) -> Fit:
    """A `Fit` whose fields have a leading axis, over resamples of the rows with replacement.

    The spread shows how stable the fit is. It does not undo the penalty's bias. The options are those of `fit`.
    """
    task = Task(X, y, lam, **common)
    lam = task.checks.scalar("lam", lam, 0).astype(task.placement.dtype)
    counts = np.random.default_rng(seed).multinomial(
        task.n, np.full(task.n, 1 / task.n), whole("n_resamples", n_resamples, 1)
    )
    solved, good = _refits(task, lam.reshape(1), counts, devices, lambda own: jax.tree.map(lambda a: a[:, 0], own))
    shared = Schema.of(task, type(task.penalty).__name__), lam
    schema, lams = jax.tree.map(lambda a: np.repeat(np.asarray(a)[None], len(counts), 0), shared)
    if task.coding and task.coding.has_dummies:
        schema = replace(schema, coding=task.coding.averaged(task.X, counts * task.weights))
    with precision(task):
        return task.placement.deliver(Fit(solved.coef, solved.intercept, solved.gap, good, solved.n_iter, schema, lams))


def stability_selection(
    X: Any,
    y: Any,
    *,
    threshold: float = 0.75,
    size: int | None = None,
    n_resamples: int = 100,
    seed: int = 0,
    devices: Sequence[Any] | None = None,
    **common: Any,
) -> Stability:
    """Keep the columns that are chosen in at least `threshold` of random halves of the rows.

    The lambdas go down until a half has used `size` columns on average. By default that is the size at
    which one false column is expected at most. The other options are those of `fit`.
    """
    task = Task(X, y, None, **common)
    Checks().require(0.5 < threshold <= 1, f"threshold must be above 0.5 and at most 1, not {threshold}")
    size = max(int((task.p * (2 * threshold - 1)) ** 0.5), 1) if size is None else whole("size", size, 1)
    halves = np.random.default_rng(seed).permuted(
        np.tile(np.arange(task.n) % 2, (whole("n_resamples", n_resamples, 1), 1)), axis=1
    )
    path = jax.device_get(fit_path(X, y, **common))
    lambdas = (
        path.lambdas[0]
        * 2
        * np.geomspace(1, path.lambdas[(path.n_nonzero <= size).sum() - 1] / path.lambdas[0] / 3, 48)
    )
    selected, good = _refits(
        task, lambdas.astype(task.placement.dtype), halves, devices, lambda own: nonzero_columns(own.coef, task.tail)
    )
    if not good.any():
        raise ValueError("no half of the rows could be fitted")
    used = np.logical_or.accumulate(selected[good], 1).sum(2).mean(0)
    count = max(np.sum(used <= size), 1)
    frequency = selected[good, :count].mean(0)
    bound = used[count - 1] ** 2 / (task.p * (2 * threshold - 1))
    return task.placement.deliver(Stability(lambdas[:count], frequency, frequency.max(0) >= threshold, bound))
