"""Rows that the criterion never sees. They tell when it has begun to overfit."""

import jax
import numpy as np

from jaxreg._arrays import Array
from jaxreg.inputs.task import Task
from jaxreg.metrics import mean_deviance
from jaxreg.results import Fit

CAUTION = 1.5
"""The log likelihood that a step must gain for each unit that its farthest logarithm has moved."""


class Guard:
    """Weighs each step by its likelihood on these rows, and by a prior that favours the start.

    The rows are few, so the step with the lowest deviance is a noisy choice. The weighted mean step is steadier,
    and the two agree as the rows grow.
    """

    def __init__(self, task: Task, rows: np.ndarray) -> None:
        self.task, self.rows = task, np.flatnonzero(rows & (task.weights > 0))
        self.X, self.share = jax.device_get(task.X)[self.rows], task.weights * rows / task.weights[rows].sum()
        self.deviances: list[float] = []
        self.costs: list[float] = []

    def judge(self, model: Fit, point: dict[str, Array]) -> float:
        """Record a step, and return minus the log of its weight. The dispersion is estimated."""
        eta = self.task.offset.copy()
        eta[self.rows] += self.X @ np.asarray(model.coef) + np.asarray(model.intercept)
        self.deviances.append(float(mean_deviance(self.task, eta[None], self.share)[0]))
        rows, moved = 1 / (self.share @ self.share), max(np.abs(part).max() for part in point.values())
        self.costs.append(rows / 2 * np.log(np.clip(self.deviances[-1], 1e-300, 1e300)) + CAUTION * moved)
        return self.costs[-1]

    def best(self) -> int:
        weights = np.exp(min(self.costs) - np.array(self.costs))
        return round(np.average(np.arange(len(weights)), weights=weights))
