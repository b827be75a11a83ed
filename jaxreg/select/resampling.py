"""Refits on resampled rows. A resample is a vector of weights, so all share one X."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from jaxreg._arrays import Array, pytree
from jaxreg._checks import Checks, whole
from jaxreg._warnings import warn_unconverged
from jaxreg.batch import batched
from jaxreg.fitting import fit, fit_path
from jaxreg.inputs.task import Task
from jaxreg.results import Fit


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
    task: Task, refit: Callable[[Array], Any], counts: np.ndarray, devices: Sequence[Any] | None
) -> tuple[Any, np.ndarray]:
    """`refit(weights)` gives a value and whether it converged."""
    run = batched(
        lambda count: refit(count * task.weights), dtype=task.placement.dtype, devices=devices, progress=task.progress
    )
    values, good = run(counts)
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
    task.checks.scalar("lam", lam, 0)
    counts = np.random.default_rng(seed).multinomial(
        task.n, np.full(task.n, 1 / task.n), whole("n_resamples", n_resamples, 1)
    )

    def refit(weights: Array) -> Any:
        model = fit(X, y, lam, **common | dict(weights=weights))
        return model, model.converged

    with jax.enable_x64(task.placement.dtype == np.float64):
        return task.placement.deliver(_refits(task, refit, counts, devices)[0])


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

    def refit(weights: Array) -> Any:
        half = fit_path(X, y, lambdas=lambdas, **common | dict(weights=weights))
        return half.selected, half.converged.all()

    selected, good = _refits(task, refit, halves, devices)
    if not good.any():
        raise ValueError("no half of the rows could be fitted")
    used = np.logical_or.accumulate(selected[good], 1).sum(2).mean(0)
    count = max(np.sum(used <= size), 1)
    frequency = selected[good, :count].mean(0)
    bound = used[count - 1] ** 2 / (task.p * (2 * threshold - 1))
    return task.placement.deliver(Stability(lambdas[:count], frequency, frequency.max(0) >= threshold, bound))
