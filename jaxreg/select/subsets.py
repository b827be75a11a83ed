"""`forward`, `backward` and `best_subset`: a model of each size, and the choice among them."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypedDict, Unpack

import numpy as np
from jax.custom_batching import sequential_vmap

from jaxreg import summary
from jaxreg._arrays import Array, masked, namespace, pytree, static
from jaxreg._checks import choice, whole
from jaxreg.crossval import choose
from jaxreg.engine.implicit import frozen
from jaxreg.engine.plan import platform
from jaxreg.inputs import folds as fold_input
from jaxreg.inputs.sparse import is_sparse
from jaxreg.inputs.task import Task
from jaxreg.metrics import Metric, Scores, mean_deviance
from jaxreg.results import Fit, Path
from jaxreg.select import searches, stepwise
from jaxreg.session import precision
from jaxreg.unpenalized.refits import refits
from jaxreg.unpenalized.reports import as_path, warn, watched_unless_absent
from jaxreg.unpenalized.table import Arrays, Table

EXACT = 25
"""The most columns whose subsets are all tried."""
MOST_FITS = 20_000
"""In one search for a loss other than least squares."""


@pytree
class Subsets:
    """A model of each size from 0, and the one that a criterion picks.

    `path[k]` is the fit with k columns, and `values[k]` its criterion, with the standard error `se[k]` if that is
    "cv". `exact` says whether each model is proven the best of its size. `at_edge` means that the largest size
    was chosen although X has more columns.
    """

    values: Array
    se: Array | None
    at_edge: Array
    path: Path
    best: Fit
    criterion: str = static()
    exact: bool = static()

    def predict(self, X: Any, offset: Any = None, kind: str = "response") -> Array:
        """Predict with `best`."""
        return self.best.predict(X, offset, kind)

    def __repr__(self) -> str:
        return _described(self)


@summary.single
def _described(result: Subsets) -> list[str]:
    size, path = int(result.best.selected.sum()), result.path
    first = max(min(size - summary.ROWS // 2, len(path) - summary.ROWS), 0)
    rows = [
        (f"{k}" + " (best)" * (k == size), result.values[k], f"{path.deviance_ratio[k]:.3f}")
        for k in range(first, min(first + summary.ROWS, len(path)))
    ]
    return [
        summary.title("Subsets", path),
        *summary.table(["size", result.criterion, "deviance ratio"], rows),
        *["The best size is the largest that was tried: see max_size."] * bool(result.at_edge),
        "",
        *summary.coefficients(result.best),
    ]


class Options(TypedDict, total=False):
    """The options of every search. `forward` describes them."""

    max_size: int | None
    folds: Any
    seed: Any
    metric: str | Callable[..., Any]
    rule: str
    family: Any
    weights: Any
    offset: Any
    intercept: bool
    tol: Any
    progress: bool | None


class _Method(NamedTuple):
    search: Callable[[searches.Search, Arrays], Array]
    title: str
    largest: int
    """By default."""
    nested: bool = False


def _searched(settings: tuple[Callable[..., Array], searches.Search, bool], arrays: Arrays) -> Array:
    """On a CPU the members of a batch take turns, so that each one's columns stay in the cache."""
    method, search, on_cpu = settings
    run = partial(method, search)
    return (sequential_vmap(run) if on_cpu else run)(frozen(arrays))


def _information(task: Task, path: Path, criterion: str) -> Array:
    """Counted from the null model's. For least squares, each model estimates the variance of the noise."""
    xp, dtype = namespace(path.gap, task.weights), task.placement.dtype
    n = (task.weights > 0).sum()
    if task.family.quadratic:
        change = task.outputs * xp.log(xp.maximum(1 - path.deviance_ratio, np.finfo(dtype).eps))
    else:
        change = -path.deviance_ratio * mean_deviance(task, (path.intercept[0] + task.offset)[None], task.weights)
    each = (2 if criterion == "aic" else xp.log(n)) * (task.outputs - task.family.relative)
    return (n * change + each * path.n_nonzero).astype(dtype)


def _subsets(
    method: Callable[[Task], _Method],
    X: Any,
    y: Any,
    criterion: str,
    *,
    max_size: int | None = None,
    folds: Any = 10,
    seed: Any = 0,
    metric: str | Callable[..., Any] = "deviance",
    rule: str = "min",
    **common: Any,
) -> Subsets:
    choice("criterion", criterion, ("cv", "aic", "bic"))
    choice("rule", rule, ("min", "1se") if criterion == "cv" else ("min",))
    if unknown := common.keys() - Options.__optional_keys__:
        raise TypeError(f"a search takes no option {unknown.pop()!r}: it takes {', '.join(Options.__annotations__)}")
    task = Task(X, y, seed, **common)
    if criterion != "cv" and not (task.family.canonical or task.family.joint):
        raise ValueError(f"criterion {criterion!r} needs a likelihood, which {task.family.name} is not: use 'cv'")
    plan = method(task)
    largest = plan.largest if max_size is None else whole("max_size", max_size, 1)
    largest = max(min(largest, task.p, task.n - task.intercept - 1), 1)
    if is_sparse(task.X):
        raise TypeError(f"{plan.title} works on all columns at once, so X cannot be sparse: pass X.toarray()")
    fits = task.p * (largest if plan.search is stepwise.forward else task.p // 2)
    if fits > MOST_FITS and not task.family.quadratic:
        raise ValueError(
            f"this {task.family.name} search needs {fits} fits, and the limit is {MOST_FITS}: "
            "use forward with a smaller max_size, or refit on a lasso path"
        )
    with precision(task):
        splits = None
        if criterion == "cv":
            splits = fold_input.read(folds, seed, X, y, task.n, task.strata)
            task.check_rows((splits.train > 0) & (task.weights > 0), splits)
            score = Metric(metric, task, splits)
        table = Table(task, splits)
        masks = table.map(
            _searched, (plan.search, searches.Search(task.p, largest, task.intercept), platform(task.X) == "cpu")
        )
        solved = refits(table, masks[..., : task.p], largest, plan.nested)
        warn(task, solved.gap)
        path = watched_unless_absent(as_path(task, solved, np.zeros(largest + 1, task.placement.dtype), plan.title))

        usable = task.converged(solved.gap).all(0)
        if splits is None:
            values = masked(usable, _information(task, path, criterion))
            scores = Scores(None, values, 0 * values, values)
        else:
            scores = score(solved.held_out, table.shift)
            scores = Scores(None, *(masked(usable, a) for a in scores[1:]))
        # Once a model fits to rounding, the larger ones differ by rounding alone.
        perfect = path.deviance_ratio >= 1 - 32 * np.finfo(task.placement.dtype).eps
        best, simplest = choose(scores._replace(error=masked(perfect.cumsum() <= perfect, scores.error)))
        size = best if rule == "min" else simplest
        at_edge = (size == largest) & (largest < task.p)
        se, exact = None if splits is None else scores.se, plan.search is searches.exhaustive
        return task.placement.deliver(Subsets(scores.mean, se, at_edge, path, path[size], criterion, exact))


def _usual_size(task: Task, most: int) -> int:
    return min(task.p if task.p < task.n - 1 else task.n // 2, most)


def forward(X: Any, y: Any, criterion: str = "cv", **options: Unpack[Options]) -> Subsets:
    """Forward selection: add, one at a time, the column that most lowers the deviance.

    Args:
        criterion: "cv" repeats the search in each fold, and picks the size with the best held-out score. "aic"
            and "bic" are the deviance, or n log(RSS) for least squares, plus 2 or log(n) for each coefficient, less
            the null model's value. They take too many columns unless n is well above p.
        max_size: The largest model: by default all p columns, or n / 2 if X is wide, and at most 100. For a loss
            other than least squares every candidate is fitted, and the default is at most 20.
        folds, seed, metric, rule: For "cv", as in `cross_validate`.
        family, weights, offset, intercept, tol, progress: As in `fit_path`.
    """

    def method(task: Task) -> _Method:
        search, most = (searches.forward, 100) if task.family.quadratic else (stepwise.forward, 20)
        return _Method(search, "forward selection", _usual_size(task, most), nested=True)

    return _subsets(method, X, y, criterion, **options)


def backward(X: Any, y: Any, criterion: str = "cv", **options: Unpack[Options]) -> Subsets:
    """Backward elimination: from all columns, drop the one that least raises the deviance, down to none.

    X must have more rows than the full model has coefficients. The options are those of `forward`, and
    `max_size` is by default p.
    """

    def method(task: Task) -> _Method:
        needed = task.p + task.intercept
        message = f"backward needs more rows than the {needed} coefficients of the full model: use forward"
        for rows in task.n, (task.weights > 0).sum():
            task.checks.require(rows > needed, message)
        search = searches.backward if task.family.quadratic else stepwise.backward
        return _Method(search, "backward elimination", task.p, nested=True)

    return _subsets(method, X, y, criterion, **options)


def best_subset(
    X: Any, y: Any, criterion: str = "cv", *, exact: bool | None = None, **options: Unpack[Options]
) -> Subsets:
    """The columns of each size that leave the least sum of squares. The other options are those of `forward`.

    Up to 25 columns, every subset is tried. Beyond that it is a local search, by default up to size 30, and the
    result's `exact` is False: each model is no worse than forward selection's, and no single swap improves it.
    `exact=True` refuses to search locally, and `exact=False` always does.
    """
    choice("exact", exact, (None, True, False))

    def method(task: Task) -> _Method:
        if not task.family.quadratic:
            raise ValueError(f"best_subset is for least squares, not {task.family.name}: use forward or backward")
        if exact and task.p > EXACT:
            raise ValueError(f"exact=True is limited to {EXACT} columns, and X has {task.p}")
        if task.p <= EXACT if exact is None else exact:
            return _Method(searches.exhaustive, title="best subset (exact)", largest=_usual_size(task, EXACT))
        title = "best subset (a local search, which may miss the best)"
        return _Method(searches.swapping, title=title, largest=_usual_size(task, 30))

    return _subsets(method, X, y, criterion, **options)
