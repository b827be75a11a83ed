"""Results as short tables of text."""

from collections.abc import Callable, Sequence
from functools import wraps
from itertools import islice
from typing import Any

import jax
import numpy as np

ROWS = 10


def table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> list[str]:
    cells = [header, *([f"{x:.4g}" if isinstance(x, np.floating) else str(x) for x in row] for row in rows)]
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    return ["  " + "  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in cells]


def single(describe: Callable[[Any], list[str]]) -> Callable[[Any], str]:
    """A batch of results, a traced one, or one whose leaves were mapped to something else shows its shapes."""

    @wraps(describe)
    def text(result: Any) -> str:
        model = getattr(result, "best", result)
        concrete = all(
            isinstance(a, np.ndarray | np.generic | jax.Array | float | int) and not isinstance(a, jax.core.Tracer)
            for a in jax.tree.leaves(result)
        )
        if concrete and np.ndim(model.coef) - len(model.schema.tail) == 1 + hasattr(model, "lambdas") == 1 + np.ndim(
            model.gap
        ):
            return "\n".join(describe(jax.tree.map(lambda a: np.asarray(a)[()], result)))
        return f"{type(result).__name__} with coef of shape {getattr(model.coef, 'shape', model.coef)}"

    return text


def of_monte_carlo(result: Any) -> str:
    rows = []
    for (place, mean), se in zip(jax.tree.leaves_with_path(result.mean), jax.tree.leaves(result.se), strict=True):
        name = jax.tree_util.keystr(place, simple=True, separator=".") or "value"
        rows += [(name + (str(list(i)) if i else ""), mean[i], se[i]) for i in islice(np.ndindex(mean.shape), ROWS + 1)]
    title = f"MonteCarlo: {len(result.failed)} trials, {result.n_failed} failed"
    return "\n".join([title, *table(["", "mean", "se"], rows[:ROWS]), *["  ..."] * (len(rows) > ROWS)])


def feature_names(model: Any) -> list[str]:
    return [str(name) for name in model.feature_names or (f"x{j}" for j in range(model.selected.shape[-1]))]


def title(kind: str, model: Any) -> str:
    return f"{kind}: {model.schema.family.name}, {model.schema.penalty}, {model.selected.shape[-1]} features"


def _status(converged: np.ndarray) -> str:
    return "converged" if converged.all() else f"{np.sum(~converged)} of {converged.size} NOT CONVERGED"


def output_names(model: Any) -> list[str]:
    if not model.schema.tail:
        return ["coef"]
    return [f"y{k}" for k in range(*model.schema.tail)] if model.classes is None else list(map(str, model.classes))


def coefficients(fit: Any) -> list[str]:
    names, chosen, coef = feature_names(fit), np.flatnonzero(fit.selected), fit.coef.reshape(len(fit.coef), -1)
    shown = np.sort(chosen[np.argsort(-np.abs(coef[chosen]).max(1))[:ROWS]])
    rows = [("", *output_names(fit)), *[("(intercept)", *np.ravel(fit.intercept))] * (not fit.schema.family.joint)]
    header, *rows = (row[: 1 + ROWS] for row in [*rows, *((names[j], *coef[j]) for j in shown)])
    lines = table(header, rows)
    return lines + [f"  and {len(chosen) - ROWS} smaller"] * (len(chosen) > ROWS)


@single
def of_fit(fit: Any) -> list[str]:
    status = "converged" if fit.converged else "NOT CONVERGED"
    return [
        title("Fit", fit),
        f"lam {fit.lam:.4g}, {fit.selected.sum()} nonzero, {status} (gap {fit.gap:.1e})",
        *coefficients(fit),
    ]


@single
def of_path(path: Any) -> list[str]:
    shown = np.linspace(0, len(path) - 1, min(len(path), ROWS)).round().astype(int)
    rows = [
        (i, path.lambdas[i], path.n_nonzero[i], f"{path.deviance_ratio[i]:.3f}", f"{path.gap[i]:.1e}") for i in shown
    ]
    return [
        title("Path", path),
        f"{len(path)} lambdas, {_status(path.converged)} (largest gap {path.gap.max(initial=0):.1e})",
        *table(["", "lambda", "nonzero", "deviance ratio", "gap"], rows),
    ]


@single
def of_selection(result: Any) -> list[str]:
    i = np.argmax(result.path.lambdas == result.best.lam)
    noise = "" if result.noise_variance is None else f", noise variance {result.noise_variance:.4g}"
    return [
        title("Selection", result.path),
        f"{result.criterion} {result.values[i]:.6g} with {result.df[i]:.4g} degrees of freedom{noise}",
        *of_fit(result.best).splitlines()[1:],
    ]


@single
def of_tuning(result: Any) -> list[str]:
    history = result.history
    ratio = f", l1_ratio {result.penalty.l1_ratio:.3g}" if hasattr(result.penalty, "l1_ratio") else ""
    return [
        title("Tuning", result.best),
        f"{result.criterion} {result.score:.5g}, from {history.score[0]:.5g} in {len(history.score)} steps{ratio}",
        *of_fit(result.best).splitlines()[1:],
    ]


@single
def of_cross_validation(cv: Any) -> list[str]:
    rows, relaxed = [], cv.gammas is not None
    for rule, lam, gamma in ("min", cv.lambda_min, cv.gamma_min), ("1se", cv.lambda_1se, cv.gamma_1se):
        i = np.argmax(cv.lambdas == lam)
        at = (np.argmax(cv.gammas == gamma), i) if relaxed else i
        name = rule + " (best)" * (rule == cv.rule)
        rows.append((name, lam, *[gamma] * relaxed, cv.mean[at], cv.se[at], cv.path.n_nonzero[i]))
    edge = "The score is still improving where the grid ends: try a smaller lambda_min_ratio."
    absent = np.isnan(cv.mean).any(0).sum() if relaxed else 0
    return [
        title("CrossValidation", cv.path),
        f"{len(cv.scores)} folds, {len(cv.lambdas)} lambdas, {_status(np.append(cv.converged, cv.path.converged))}",
        *table(["rule", "lambda", *["gamma"] * relaxed, cv.metric, "se", "nonzero"], rows),
        *[edge] * bool(cv.at_edge),
        *[f"At {absent} lambdas a refit found no optimum, so only gamma = 1 has a score there."] * bool(absent),
        "",
        *coefficients(cv.best),
    ]
