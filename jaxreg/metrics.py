"""Scores of held-out rows.

Arrays are (folds, lambdas or 1, rows), and then any axis of outputs. Rows that pad a fold have no weight.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxreg import survival
from jaxreg._arrays import Array, divide, namespace
from jaxreg._checks import choice
from jaxreg.families import Family
from jaxreg.inputs.folds import Splits
from jaxreg.inputs.task import Task


def _auc(family: Family, y: Array, eta: Array, weights: Array) -> Array:
    """The weighted chance that a positive outranks a negative, a tie counting half."""
    xp = namespace(y, eta, weights)
    order = xp.argsort(eta)
    eta, positive, negative = (
        xp.take_along_axis(xp.broadcast_to(a, eta.shape), order, -1) for a in (eta, weights * y, weights * (1 - y))
    )
    through = xp.cumsum(negative, -1)
    edge = xp.ones_like(eta[..., :1], bool)
    rises = eta[..., 1:] != eta[..., :-1]
    below = xp.maximum.accumulate(xp.where(xp.concatenate([edge, rises], -1), through - negative, 0), axis=-1)
    up_to = xp.minimum.accumulate(xp.where(xp.concatenate([rises, edge], -1), through, np.inf)[..., ::-1], axis=-1)[
        ..., ::-1
    ]
    return divide((positive * (below + up_to) / 2).sum(-1), positive.sum(-1) * negative.sum(-1), np.nan)


def _mean_of(error: Callable[[Family, Array, Array], Array]) -> Callable[..., Array]:
    def score(family: Family, y: Array, eta: Array, weights: Array) -> Array:
        several = eta.ndim > weights.ndim
        errors = error(
            family, y, namespace(eta, weights).where((weights[..., None] if several else weights) > 0, eta, 0)
        )
        return divide((weights * (errors.sum(-1) if several else errors)).sum(-1), weights.sum(-1), np.nan)

    return score


def _misses(family: Family, y: Array, eta: Array) -> Array:
    if family.response != "classes":
        return abs(y - (eta > 0))
    return y * (eta.argmax(-1, keepdims=True) != np.arange(eta.shape[-1]))


METRICS = {
    "deviance": _mean_of(lambda family, y, eta: 2 * family.loss(y, eta)),
    "mse": _mean_of(lambda family, y, eta: (y - family.mean(eta)) ** 2),
    "mae": _mean_of(lambda family, y, eta: abs(y - family.mean(eta))),
    "misclassification": _mean_of(_misses),
    "auc": _auc,
}
_NUMERIC = ("deviance", "mse", "mae")
SUITED = {
    "numbers": _NUMERIC,
    "columns": _NUMERIC,
    "proportion": (*_NUMERIC, "misclassification", "auc"),
    "two classes": ("deviance", "misclassification", "auc"),
    "classes": (*_NUMERIC, "misclassification"),
    "survival": ("deviance", "c_index"),
}
"""The metrics of each kind of response."""


def mean_deviance(task: Task, eta: Array, weights: Array) -> Array:
    """Over all rows, for (lambdas, n, *tail) predictors."""
    if task.family.joint:
        return survival.deviance(*task.family.on(task.y), weights / weights.sum(), eta)
    return METRICS["deviance"](task.family, task.y, eta, weights[None])


class Scores(NamedTuple):
    scores: Array  # (folds, lambdas)
    mean: Array
    se: Array
    error: Array
    """`mean`, turned so that lower is better."""


def _summary(scores: Array, share: Array) -> tuple[Array, Array]:
    """The mean over the folds, and its standard error."""
    xp, share = namespace(scores, share), (share / share.sum())[:, None]
    counted = xp.where(share > 0, scores, 0)
    mean = (share * counted).sum(0)
    return mean, xp.sqrt(divide((share * (counted - mean) ** 2).sum(0), (share > 0).sum() - 1, np.nan))


# Outside `jit`, differentiating costs a millisecond for each operation, and little more for a whole program.
_compiled_summary = jax.jit(_summary)
_COMPILED = {name: jax.jit(score) for name, score in METRICS.items()}


class Metric:
    """A metric, and the held-out rows that it is applied to."""

    def __init__(self, metric: str | Callable[..., Any], task: Task, splits: Splits) -> None:
        self.task, self.splits = task, splits
        self.function = metric if callable(metric) else None
        self.name: str = (
            getattr(metric, "__name__", "metric")
            if callable(metric)
            else choice("metric", metric, (*METRICS, "c_index"))
        )
        xp = namespace(task.y, task.weights, splits.test)
        self.y, self.weights = (splits.held_out(a)[:, None] for a in (task.y, task.weights))
        self.share = self.weights.sum((1, 2))
        task.checks.require(self.share.sum() > 0, "weights are zero in all held-out rows")
        if not self.function and metric not in (suited := SUITED[task.family.response]):
            needs = "cox" if metric == "c_index" else "gaussian" if metric in _NUMERIC else "binomial"
            raise ValueError(
                f"metric {metric!r} needs family={needs!r} or one like it: "
                f"for {task.family.name}, use {', '.join(map(repr, suited))} or a function"
            )
        if metric == "auc":
            mixed = ((self.weights * self.y).any((1, 2)) & (self.weights * (1 - self.y)).any((1, 2))) | (
                self.share == 0
            )
            fold = splits.names[mixed.argmin()] if xp is np else None
            task.checks.require(mixed.all(), f"metric 'auc' needs both classes, but fold {fold!r} holds out only one")

    def _call(self, y: Array, prediction: Array, weights: Array) -> Array:
        assert self.function is not None
        return (
            self.function(y, prediction, sample_weight=weights)
            if self.task.has_weights
            else self.function(y, prediction)
        )

    def _settled(self, array: Array) -> Array:
        return array if self.task.placement.traced else np.asarray(array)

    def _survival_scores(self, eta: Array) -> Array:
        task, splits = self.task, self.splits
        if self.name == "deviance" and not self.function:
            parts = task.weights / task.weights.max(), splits.train, splits.test
            return self._settled(survival.held_out_deviance(*task.family.on(task.y), *parts, eta))
        eta = namespace(eta, splits.test).take_along_axis(eta, splits.test.clip(max=task.n - 1)[:, None], -1)
        if self.function:
            return self._own_scores(self._settled(eta))
        scores = self._settled(survival.c_index(self.y[:, 0], self.weights[:, 0], eta))
        fine = (scores[:, 0] >= 0) | (self.share == 0)
        if namespace(fine) is np and not fine.all():
            fold = splits.names[fine.argmin()]
            raise ValueError(f"metric 'c_index' needs an event and a row that outlives it, but fold {fold!r} has none")
        return scores

    def _named_scores(self, y: Array, eta: Array) -> Array:
        score = partial((METRICS if namespace(eta) is np else _COMPILED)[self.name], self.task.family)
        if namespace(eta) is np and eta[0].size > 10_000:  # A few lambdas of one fold stay in the cache.
            pieces = min(eta[0].size // 2**15 + 1, eta.shape[1])
            folds = zip(y, eta, self.weights, strict=True)
            return np.array(
                [np.concatenate([score(y, a, w) for a in np.array_split(own, pieces)]) for y, own, w in folds]
            )
        return self._settled(score(y, eta, self.weights))

    def _own_scores(self, eta: Array) -> Array:
        xp, rows = namespace(eta), []
        for k, size in enumerate(self.splits.sizes):
            y, weights, predictions = (
                self.y[k, 0, :size],
                self.weights[k, 0, :size],
                self.task.family.mean(eta[k, :, :size]),
            )
            if xp is not np:
                rows.append(jax.vmap(self._call, (None, 0, None))(y, predictions, weights))
                continue
            rows.append([self._call(y, prediction, weights) if self.share[k] else np.nan for prediction in predictions])
            if self.share[k] and np.isnan(rows[-1]).any():
                raise ValueError(f"metric {self.name} is NaN in fold {self.splits.names[k]!r}")
        return xp.asarray(rows)

    def _error(self, mean: Array) -> Array:
        if self.function is None:
            return 1 - mean if self.name in ("auc", "c_index") else mean
        # A function shows which way it points by how it scores good predictions against constant ones.
        y, weights = self.task.y, self.task.weights
        good = 1 - y[:, 0] / (2 * abs(y[:, 0]).max()) if self.task.family.joint else y
        constant = good * 0 + good.mean(0)
        rises = self._call(y, 0.9 * good + 0.1 * constant, weights) > self._call(y, constant, weights)
        return namespace(mean, rises).where(rises, -mean, mean)

    def __call__(self, eta: Array, shift: Array = 0) -> Scores:
        """Score the predictor `eta + shift`. A fold that holds out no weight has no score, and is not counted."""
        with np.errstate(over="ignore", invalid="ignore"):
            if self.task.family.joint:
                scores = self._survival_scores(eta)
            elif self.function:
                scores = self._own_scores(self._settled(eta) + shift)
            else:
                scores = self._named_scores(self.y - shift, eta)
        return self.summary(scores)

    def summary(self, scores: Array) -> Scores:
        with np.errstate(over="ignore", invalid="ignore"):
            mean, se = (_summary if namespace(scores) is np else _compiled_summary)(scores, self.share)
        return Scores._make(a.astype(self.task.placement.dtype) for a in (scores, mean, se, self._error(mean)))
