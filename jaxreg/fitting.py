"""`fit` and `fit_path`."""

from typing import Any, TypedDict, Unpack

import numpy as np

from jaxreg._arrays import Array, is_traced
from jaxreg._checks import numbers
from jaxreg._warnings import warn_unconverged
from jaxreg.engine.implicit import frozen
from jaxreg.families import Family
from jaxreg.inputs.task import Task
from jaxreg.penalties import Penalty
from jaxreg.results import Fit, Path, Schema
from jaxreg.session import Grid, Session, Solved, precision


class Common(TypedDict, total=False):
    """The options of every fitting call. `fit_path` describes them."""

    penalty: Penalty
    family: str | Family
    weights: Any
    offset: Any
    intercept: bool
    standardize: bool
    lower: Any
    upper: Any
    solver: str
    tol: Any
    max_iter: int | None
    progress: bool | None


def path_of(task: Task, lambdas: Array, own: Solved, title: str) -> Path:
    """The fits of one member, as the caller sees them."""
    done, schema = task.converged(own.gap), Schema.of(task, title)
    return Path(own.coef, own.intercept, own.gap, done, own.n_iter, schema, lambdas, own.deviance_ratio)


def assemble(task: Task, lambdas: Array, solved: Solved) -> Path:
    """The path of the first member, with lambdas descending. An eager call warns if any member did not converge."""
    done = task.converged(solved.gap)
    if not is_traced(done) and not done.all():
        if np.isinf(solved.gap).any():
            cause = "There is separation: unpenalized coefficients improve the fit without bound. Penalize them."
        elif solved.n_iter[~done].max() >= task.max_iter:
            cause = f"The largest gap is {solved.gap.max():.1e}. Raise max_iter."
        else:
            cause = f"The gap stopped falling at {solved.gap.max():.1e}. " + (
                "Try float64." if solved.gap.dtype == np.float32 else "The problem is too ill-conditioned for this tol."
            )
        first = frozen(lambdas)[np.argmin(done.all(0))]
        warn_unconverged(
            f"{np.sum(~done)} of {done.size} fits did not reach tol={task.tol:g}, from lambda={first:.4g}. {cause}"
        )
    return path_of(task, lambdas, solved.members(0), type(task.penalty).__name__)


def fit(X: Any, y: Any, lam: Any, *, warm_start: Any = None, **common: Unpack[Common]) -> Fit:
    """Fit one lambda. The options are those of `fit_path`.

    `warm_start` is a `Fit`, or an array of coefficients, to start from. It changes the time taken, not
    the answer.
    """
    task = Task(X, y, (lam, warm_start), **common)
    lambdas = task.checks.scalar("lam", lam, 0).reshape(1).astype(task.placement.dtype)
    warm = None
    if warm_start is not None:
        coef, intercept = (warm_start.coef, warm_start.intercept) if isinstance(warm_start, Fit) else (warm_start, 0.0)
        coef, intercept = numbers("warm_start", coef), numbers("warm_start", intercept)
        if coef.shape != (task.p, *task.tail):
            wanted = " x ".join(map(str, (task.p, *task.tail)))
            raise ValueError(f"warm_start must have {wanted} coefficients, but has shape {coef.shape}")
        warm = task.checks.within("warm_start", coef, axes=("column", "output"))[None], intercept[None]
    with precision(task):
        solved = Session(task, 1, warm=warm).solve(lambdas)
        return task.placement.deliver(assemble(task, lambdas, solved)[0])


def fit_path(
    X: Any, y: Any, *, lambdas: Any = None, n_lambdas: int = 100, lambda_min_ratio: Any = None, **common: Unpack[Common]
) -> Path:
    """Fit a sequence of lambdas, each to a certified gap.

    Each fit minimizes the weighted mean loss of `intercept + X @ coef + offset`, plus lambda times the penalty.

    Args:
        X: (n, p) numbers, or a frame, whose text and categorical columns are dummy-coded.
            NumPy in gives NumPy out, in float64 unless X is float32. JAX in gives JAX out.
        y: (n,) numbers, or (n, K) for K Gaussian responses. For "binomial", two labels or proportions. For
            "hinge", two labels. For "poisson", numbers from 0 up. For "multinomial", labels or (n, K)
            proportions. For "cox", (n, 2): the time, and 1 for an event or 0 for none.
        lambdas: Your own, in any order. By default the grid is geometric, down from the smallest lambda
            that zeroes every penalized coefficient.
        n_lambdas: The size of that grid.
        lambda_min_ratio: Its last lambda over its first: by default 1e-2 if n < p, else 1e-4.
        penalty: `L1()` (the default), `L2()`, `ElasticNet(...)`, `GroupLasso(...)` or `SparseGroupLasso(...)`.
            For your own penalty or family, see `jaxreg.extend`.
        family: "gaussian" (the default), "binomial", "poisson", "multinomial", "cox", "hinge", `Cox(ties)`,
            `Huber(delta)`, `Quantile(q)` or `Loss(formula)`.
        weights: (n,), non-negative. Only their ratios matter.
        offset: (n,) or (n, K), added to the linear predictor.
        intercept: Whether to fit one (the default). It is never penalized.
        standardize: Whether the penalty sees the coefficients of standardized columns (the default).
            They come back on the scale of X either way.
        lower: A bound on the coefficients, at most 0: one number, one for each column, or `{name: number}`.
        upper: The same, at least 0.
        solver: "auto" (the default), "proximal_gradient" or "coordinate".
        tol: The gap to reach: by default 1e-6 in float64 and 1e-3 in float32.
        max_iter: The most solver steps for one lambda: by default 100,000.
        progress: True or False. By default a bar appears after two seconds.
    """
    task = Task(X, y, (lambdas, lambda_min_ratio), **common)
    grid = Grid(task, lambdas, n_lambdas, lambda_min_ratio)
    with precision(task):
        session = Session(task, grid.count)
        descending = grid.descending(session)
        return task.placement.deliver(grid.restored(assemble(task, descending, session.solve(descending))))
