"""`Study`, and what all studies share: running the trials, and checking the arguments."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import jax
import numpy as np

from jaxreg._arrays import Array, savable
from jaxreg._checks import Checks, numbers, whole
from jaxreg.batch import MonteCarlo, monte_carlo
from jaxreg.geometry import Estimate
from jaxreg.geometry.stream import share_se
from jaxreg.summary import table


@savable
@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """Estimates along the values `x` of a `knob`, as `curves[quantity][label]`. `trials` has every trial's values.

    `study[label]` is a curve of the first quantity, and `study[quantity, label]` is any curve.
    """

    title: str
    knob: str
    x: np.ndarray
    curves: dict[str, dict[str, Estimate]]
    trials: MonteCarlo
    log: str = ""
    """The axes that plots make logarithmic: "x", "y", both or neither."""

    def __getitem__(self, name: str | tuple[str, str]) -> Estimate:
        quantity, label = name if isinstance(name, tuple) else (next(iter(self.curves)), name)
        if label not in self.curves.get(quantity, {}):
            known = [(quantity, label) for quantity, curves in self.curves.items() for label in curves]
            raise KeyError(f"{name!r} is none of the curves {known}")
        return self.curves[quantity][label]

    def plot(self, ax: Any = None, quantity: str | None = None) -> Any:
        """Draw one quantity, by default the first, with bars of two standard errors, over the theory."""
        return import_module("jaxreg.studies.plot").curves(self, ax, quantity)

    def __repr__(self) -> str:
        lines = [f"{self.title}: {len(self.trials.failed)} trials, {self.trials.n_failed} failed"]
        for quantity, curves in self.curves.items():
            columns: list[Any] = [[self.knob, *self.x]]
            for label, curve in curves.items():
                columns.append([label, *(f"{a:.4g} ({b:.2g})" for a, b in zip(curve.value, curve.se, strict=True))])
                for name, theory in {"exact": curve.exact, "bound": curve.bound}.items():
                    if not np.isnan(theory).all():
                        columns.append([name, *("-" if np.isnan(a) else a for a in theory)])
            header, *rows = zip(*columns, strict=True)
            lines += ["", f"{quantity} (standard error)", *table(header, rows)]
        return "\n".join(lines)


def run(key: Array, trial: Callable[[Array], Any], n_trials: int, options: dict[str, Any]) -> MonteCarlo:
    # Larger chunks gain little on a CPU, and finding the best size would take a second compilation.
    defaults: dict[str, Any] = {"dtype": np.float64, "chunk_size": 16 if jax.default_backend() == "cpu" else None}
    return monte_carlo(key, trial, whole("n_trials", n_trials, 2), **defaults | options)


def kept(trials: MonteCarlo, name: str) -> np.ndarray:
    """A value of each trial that did not fail."""
    if trials.n_failed > len(trials.failed) - 2:
        raise ValueError(f"{trials.n_failed} of {len(trials.failed)} trials failed, which leaves nothing to average")
    return trials.values[name][~trials.failed]


def curve(samples: np.ndarray, exact: Any = math.nan, bound: Any = math.nan) -> Estimate:
    """The mean of (trials, x) samples."""
    mean, variance, count = samples.mean(0, dtype=float), samples.var(0, dtype=float, ddof=1), len(samples)
    se = share_se(mean, variance, count) if samples.dtype == bool else np.sqrt(variance / count)
    return Estimate(mean, se, np.full(mean.shape, exact, float), np.full(mean.shape, bound, float))


def amount(name: str, value: Any, *, positive: bool = False) -> float:
    value = float(Checks().scalar(name, value, 0))
    if positive and not value:
        raise ValueError(f"{name} must be above 0")
    return value


def grid(name: str, values: Any, low: float = 0, high: float = math.inf) -> np.ndarray:
    """One number or a list of them, within the closed range."""
    array = np.atleast_1d(numbers(name, values, ("entry",)))
    if array.ndim > 1 or not array.size:
        raise ValueError(f"{name} must be a list of one or more numbers, but has shape {array.shape}")
    return Checks().within(name, array, low, high, ("entry",))


def sizes(name: str, values: Any, low: int = 1, high: float = math.inf) -> np.ndarray:
    array = grid(name, values, low, high)
    if (array % 1).any():
        raise ValueError(f"{name} must be whole numbers, not {array[array % 1 != 0][0]}")
    return array.astype(int)
