"""Choose lambda from one path: by leave-one-out, or by an information criterion."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax.scipy.special import gammaln

from jaxreg import summary
from jaxreg._arrays import Array, divide, namespace, pytree, static
from jaxreg._checks import choice
from jaxreg.crossval import chosen, cross_validate
from jaxreg.fitting import assemble
from jaxreg.inputs.folds import Splits
from jaxreg.inputs.sparse import is_sparse
from jaxreg.inputs.task import Task
from jaxreg.metrics import Metric, mean_deviance
from jaxreg.results import CrossValidation, Fit, Path
from jaxreg.select.influence import Influence, require_plain
from jaxreg.session import Grid, Session, precision

SHARP = {"float64": 1e-12, "float32": 1e-5}
"""The gap aimed at. These formulas magnify an error in the coefficients, and count the support."""


@pytree
class Selection:
    """A criterion's `values` and the degrees of freedom `df` along a `path`, and the `best` fit."""

    values: Array
    df: Array
    noise_variance: Array | None
    path: Path
    best: Fit
    criterion: str = static()

    def predict(self, X: Any, offset: Any = None, kind: str = "response") -> Array:
        """Predict with `best`."""
        return self.best.predict(X, offset, kind)

    def __repr__(self) -> str:
        return summary.of_selection(self)


def _read(
    X: Any,
    y: Any,
    extra: Any,
    *,
    lambdas: Any = None,
    n_lambdas: int = 100,
    lambda_min_ratio: Any = None,
    **common: Any,
) -> tuple[Task, Grid]:
    task = Task(X, y, (lambdas, lambda_min_ratio, extra), **common)
    require_plain(task)
    return task, Grid(task, lambdas, n_lambdas, lambda_min_ratio)


def _sharp_path(task: Task, grid: Grid) -> Path:
    session = Session(task, grid.count)
    lambdas = grid.descending(session)
    return assemble(task, lambdas, session.solve(lambdas, SHARP[task.placement.dtype.name]))


def leave_one_out(X: Any, y: Any, *, metric: Any = "deviance", rule: str = "min", **options: Any) -> CrossValidation:
    """Cross-validation with each row as a fold, from one path and one Hessian for each lambda.

    Each row is left out by one Newton step on the support, with the columns' scales held fixed. That is
    exact for Gaussian ridge, and approximate otherwise. The options are those of `cross_validate`, less the folds.
    """
    choice("rule", rule, ("min", "1se"))
    task, grid = _read(X, y, None, **options)
    task.checks.require((task.weights > 0).sum() > 1, "leaving a row out needs two rows that have weight")
    with precision(task):
        score = Metric(
            metric, task, Splits(None, np.arange(task.n)[:, None], np.ones(task.n, int), range(task.n), True)
        )
        path = _sharp_path(task, grid)
        scores = score(Influence(task, path).left_out().T[..., None])
        done = namespace(path.converged).broadcast_to(path.converged, scores.scores.shape)
        return task.placement.deliver(chosen(path, scores, done, grid, score.name, rule))


def estimate_noise(task: Task) -> Array:
    """The residual variance of least squares or, with under 10 rows to spare, of the cross-validated lasso."""
    n = (task.weights > 0).sum()
    options: dict[str, Any] = dict(
        weights=task.weights, offset=task.offset, intercept=task.intercept, progress=task.progress
    )
    X = (
        task.X
        if is_sparse(task.X) or (isinstance(task.X, np.ndarray) and not task.placement.traced)
        else jnp.asarray(task.X, task.placement.dtype)
    )
    tall = (n if isinstance(n, np.integer) else task.n) - task.p > 10
    lam = np.zeros(()) if tall else cross_validate(X, task.y, folds=min(10, task.n), **options).lambda_min
    lasso, grid = _read(X, task.y, None, lambdas=lam[None], **options)
    influence = Influence(lasso, _sharp_path(lasso, grid))
    spare = n - influence.df()[0]
    return n * mean_deviance(lasso, influence.eta, lasso.weights)[0] / namespace(spare).maximum(spare, 1)


def _log_models(task: Task, path: Path) -> Array:
    """The log of the number of ways to choose as many penalized blocks as each fit has."""
    terms, xp = task.terms, namespace(path.coef, task.terms.l1)
    share = ~terms.smooth[:, 0] / (1 if terms.group is None else np.bincount(terms.group)[terms.group])
    blocks, used = share.sum(), (path.selected * share).sum(1)
    return xp.asarray(gammaln(blocks + 1) - gammaln(used + 1) - gammaln(blocks - used + 1))


def information_criterion(
    X: Any, y: Any, criterion: str = "bic", *, gamma: Any = 1.0, noise_variance: Any = None, **options: Any
) -> Selection:
    """Choose lambda by "aic", "bic", "ebic" or "gcv". The other options are those of `fit_path`.

    With D the deviance, over `noise_variance` for a Gaussian, they are D + 2 df, D + df log(n), that plus
    2 gamma log(number of models of this size), and the mean deviance over (1 - df / n)^2. n counts the
    rows that have weight, and df is the trace of the derivative of the fitted values in y.
    """
    choice("criterion", criterion, ("aic", "bic", "ebic", "gcv"))
    task, grid = _read(X, y, (gamma, noise_variance), **options)
    gamma = task.checks.scalar("gamma", gamma, 0)
    if noise_variance is not None:
        noise_variance = task.checks.scalar("noise_variance", noise_variance, 0)
        task.checks.require(task.family.quadratic, "noise_variance needs family='gaussian'")
    with precision(task):
        path = _sharp_path(task, grid)
        influence, n = Influence(task, path), (task.weights > 0).sum()
        df, deviance = influence.df(), mean_deviance(task, influence.eta, task.weights)
        xp = namespace(df, deviance, gamma, noise_variance)
        if criterion == "gcv":
            values = divide(deviance, xp.maximum(1 - df / n, 0) ** 2 * (df < n - 1e-3), np.inf)
        else:
            if task.family.quadratic:
                noise_variance = estimate_noise(task) if noise_variance is None else noise_variance
                deviance = deviance / xp.maximum(
                    noise_variance, np.finfo(df.dtype).eps * deviance.max() + np.finfo(df.dtype).tiny
                )
            values = n * deviance + df * (2 if criterion == "aic" else xp.log(n))
            if criterion == "ebic":
                values += 2 * gamma * _log_models(task, path)
        best, values = path[xp.argmin(values)], values.astype(df.dtype)
        return task.placement.deliver(
            Selection(grid.restored(values), grid.restored(df), noise_variance, grid.restored(path), best, criterion)
        )
