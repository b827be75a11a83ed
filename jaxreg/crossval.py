"""`cross_validate`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import jax
import jax.numpy as jnp
import numpy as np

from jaxreg._arrays import Array, namespace
from jaxreg._checks import choice
from jaxreg._devices import mesh_of
from jaxreg.engine.implicit import frozen
from jaxreg.fitting import Common, assemble
from jaxreg.inputs import folds as fold_input
from jaxreg.inputs.task import Task
from jaxreg.metrics import Metric, Scores
from jaxreg.relaxing import Relaxation, blends, joined
from jaxreg.results import CrossValidation, Path
from jaxreg.screening import Screened
from jaxreg.session import Grid, Session, Solved, precision

EXTRA_DECADES = 3


def choose(scores: Scores) -> tuple[Array, Array]:
    """The places of the best lambda and of the largest within one standard error, on a descending grid."""
    scores = frozen(scores)
    xp = namespace(scores.error)
    error = xp.where(xp.isnan(scores.error), np.inf, scores.error)
    level = error.min() + 16 * np.finfo(error.dtype).eps * abs(error.min())  # Ties go to the largest lambda.
    best = xp.argmax(error <= level)
    return best, xp.argmax(error <= level + xp.nan_to_num(scores.se[best]))


def _ends_too_soon(lambdas: Array, scores: Scores) -> Array:
    """The best lambda is within a tenth of a decade of the end, and the last decade gained over 5%."""
    lambdas, scores = frozen((lambdas, scores))
    best, _ = choose(scores)
    xp = namespace(lambdas, best)
    lambdas = xp.asarray(lambdas)
    before = scores.error[xp.argmin(abs(lambdas - 10 * lambdas[-1]))]
    return (lambdas[best] <= 10**0.1 * lambdas[-1]) & (scores.error[best] < before * (1 - 0.05 * xp.sign(before)))


def _by_row(task: Task, splits: fold_input.Splits, eta: Array) -> tuple[Array, Array]:
    """Each row's fold, and its held-out predictions."""
    count, size = splits.test.shape
    places = np.arange(count * size)
    place: Array
    if isinstance(splits.test, jax.Array):
        place = jnp.full(task.n + 1, -1).at[splits.test.ravel()].set(places)[:-1]
    else:
        place = np.full(task.n + 1, -1)
        place[splits.test.ravel()] = places
        place = place[:-1]
    with np.errstate(over="ignore"):
        own = eta[place // size, :, np.arange(task.n) if task.family.joint else place % size]
        predictions = task.family.mean(own.swapaxes(0, 1)).astype(task.placement.dtype)
    held_out = (place >= 0).reshape(-1, *[1] * len(task.tail))
    return place // size, namespace(predictions).where(held_out, predictions, np.nan)


def chosen(path: Path, scores: Scores, done: Array, grid: Grid, metric: str, rule: str) -> CrossValidation:
    """The result, from a path and its scores with lambdas descending."""
    best, simplest = (path[i] for i in choose(scores))
    return CrossValidation(
        scores=grid.restored(scores.scores, 1),
        mean=grid.restored(scores.mean),
        se=grid.restored(scores.se),
        lambda_min=best.lam,
        lambda_1se=simplest.lam,
        converged=grid.restored(done, 1),
        at_edge=_ends_too_soon(path.lambdas, scores),
        path=grid.restored(path),
        best=best if rule == "min" else simplest,
        metric=metric,
        rule=rule,
    )


def _relaxed(result: CrossValidation, relaxation: Relaxation, path: Path, grid: Grid) -> CrossValidation:
    """The result for each lambda's best blend, with all blends added. `path` has its lambdas descending."""
    best, simplest = choose(relaxation.profile)
    scores, mean, se, _ = relaxation.scores
    return replace(
        result,
        scores=grid.restored(scores, 2),
        mean=grid.restored(mean, 1),
        se=grid.restored(se, 1),
        gammas=relaxation.gammas,
        refits=grid.restored(relaxation.path(path)),
        gamma_min=relaxation.gamma(best),
        gamma_1se=relaxation.gamma(simplest),
        best=relaxation.blend(path, best if result.rule == "min" else simplest),
    )


def _kept(task: Task, splits: fold_input.Splits, grid: Grid, solved: Solved, shift: Array) -> dict[str, Any]:
    eta = solved.held_out if task.placement.traced else np.asarray(solved.held_out)
    folds, predictions = _by_row(task, splits, eta + shift)
    coef, intercept = (grid.restored(a[1:], 1) for a in (solved.coef, solved.intercept))
    return dict(fold_coef=coef, fold_intercept=intercept, folds=folds, predictions=grid.restored(predictions))


def _warm(start: CrossValidation, folds: int, p: int) -> tuple[Array, Array]:
    """Every member's fit at the `best` lambda of an earlier result."""
    if getattr(start, "gammas", None) is not None:
        raise ValueError("warm_start must come from a call without relax, since a blend is no penalized fit")
    if not isinstance(start, CrossValidation) or getattr(start.fold_coef, "shape", ())[:3:2] != (folds, p):
        raise ValueError(f"warm_start must be a CrossValidation with keep=True, {folds} folds and {p} columns")
    xp = namespace(start.best.coef)
    place = xp.argmax(start.lambdas == start.best.lam)
    pairs: Any = (start.best.coef, start.fold_coef), (start.best.intercept, start.fold_intercept)
    coef, intercept = (xp.concatenate([own[None], others[:, place]]) for own, others in pairs)
    return coef, intercept


def cross_validate(
    X: Any,
    y: Any,
    *,
    folds: Any = 10,
    seed: Any = 0,
    metric: str | Callable[..., Any] = "deviance",
    rule: str = "min",
    relax: Any = False,
    screen: Callable[..., Any] | None = None,
    keep: bool = False,
    warm_start: CrossValidation | None = None,
    devices: Sequence[Any] | None = None,
    lambdas: Any = None,
    n_lambdas: int = 100,
    lambda_min_ratio: Any = None,
    **common: Unpack[Common],
) -> CrossValidation:
    """Choose lambda by cross-validation. The other options are those of `fit_path`.

    Each fold is standardized on its own training rows. If no grid option is set and the score is still
    improving where the grid ends, an eager call adds up to three decades.

    Args:
        folds: A count (stratified for classes), a label for each row, a scikit-learn splitter, or a list
            of (train, test) indices.
        seed: An integer or a JAX key, which shuffles the rows if `folds` is a count.
        metric: "deviance" (for a Gaussian, the mean squared error), "mse", "mae", "misclassification",
            "auc", "c_index", or a function `(y, predicted response)`, which also gets `sample_weight=` if there
            are weights. The best value is picked, whether that is the lowest or the highest.
        rule: "min" picks the best lambda, and "1se" the largest within one standard error of it.
        relax: True, or a list of blends from 0 to 1, gives the relaxed lasso: gamma times the fit plus
            1 - gamma times the unpenalized refit on its support. True is gamma = 0, 0.25, ..., 1.
        screen: A filter, called on each fold's training rows and on all rows as `screen(X, y)`, with `weights=`
            if there are any. It returns a mask of the columns that the fit may use.
        keep: Also return each row's fold, each fold's coefficients and the held-out predictions.
        warm_start: An earlier result with `keep=True`. Each fold starts from its fit at that result's choice.
        devices: JAX devices, such as `jax.devices()`, that share out the folds. Each gets a copy of X.
    """
    task = Task(X, y, (lambdas, lambda_min_ratio, seed, warm_start, relax), **common)
    choice("rule", rule, ("min", "1se"))
    grid = Grid(task, lambdas, n_lambdas, lambda_min_ratio)
    gammas = blends(task, relax)
    if screen is not None and (warm_start is not None or devices is not None):
        raise ValueError("screen cannot be combined with warm_start or devices")
    with precision(task):
        splits = fold_input.read(folds, seed, X, y, task.n, task.strata)
        task.check_rows((splits.train > 0) & (task.weights > 0), splits)
        score = Metric(metric, task, splits)
        warm = None if warm_start is None else _warm(warm_start, len(splits.sizes), task.p)
        mesh = None if devices is None else mesh_of(devices)
        whole = bool(keep) or gammas is not None
        session: Any = (
            Session(task, grid.count, splits, whole, warm, mesh, squares=metric in ("deviance", "mse") and not whole)
            if screen is None
            else Screened(task, grid.count, splits, screen)
        )
        relaxation = None if gammas is None else Relaxation(task, splits, gammas, score)

        def scored(solved: Solved) -> Scores:
            if solved.errors is not None:
                return score.summary(solved.errors)
            return score(solved.held_out, session.shift) if relaxation is None else relaxation.update(solved)

        lambdas = grid.descending(session)
        solved = session.solve(lambdas)
        scores = scored(solved)
        for _ in range(EXTRA_DECADES if grid.automatic and not task.placement.traced else 0):
            if not _ends_too_soon(lambdas, scores):
                break
            count = round(1 / np.log10(lambdas[0] / lambdas[1]))
            more = (lambdas[-1] * np.logspace(0, -1, count + 1)[1:]).astype(lambdas.dtype)
            lambdas = np.concatenate([lambdas, more])
            solved = joined(solved, session.solve(more))
            scores = scored(solved)

        path = assemble(task, lambdas, solved)
        result = chosen(path, scores, task.converged(solved.gap[1:]), grid, score.name, rule)
        kept = partial(_kept, task, splits, grid, shift=session.shift)
        if relaxation is not None:
            result = _relaxed(result, relaxation, path, grid)
        if keep:
            result = replace(result, **(kept(solved) if relaxation is None else relaxation.kept(kept)))
        return task.placement.deliver(result)
