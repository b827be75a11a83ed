"""Figures. Each function draws on `ax`, or on a new figure, and returns the axes."""

from typing import Any

import numpy as np

from jaxreg._checks import whole
from jaxreg.results import CrossValidation, Path
from jaxreg.summary import feature_names, output_names

try:
    import matplotlib.pyplot as plt
    from matplotlib.axes import Axes
    from matplotlib.collections import LineCollection
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("Plots need the extra 'plot': pip install matplotlib", name=error.name) from error

__all__ = ["cross_validation", "path"]


def _lambda_axes(ax: Axes | None, path: Path) -> tuple[Axes, np.ndarray]:
    """Axes with lambda falling to the right and the model's size on top, and the order of the lambdas on them."""
    lambdas = np.asarray(path.lambdas)
    if lambdas.ndim > 1:
        raise ValueError("this is a batch of results: plot one, taken with jax.tree.map(lambda a: a[i], results)")
    ax = ax or plt.subplots(layout="constrained")[1]
    order = np.argsort(-lambdas)
    if lambdas.min() > 0:
        ax.set_xscale("log")
    else:
        ax.set_xscale("symlog", linthresh=lambdas[lambdas > 0].min(initial=1))
    ax.xaxis.set_inverted(True)
    ax.set_xlabel("lambda")
    marks = order[np.linspace(0, len(order) - 1, min(len(order), 8)).round().astype(int)]
    top = ax.secondary_xaxis("top")
    top.set_xticks(lambdas[marks], map(str, np.asarray(path.n_nonzero)[marks]))
    top.set_xlabel("nonzero coefficients")
    top.tick_params(which="minor", top=False, labeltop=False)
    return ax, order


def path(path: Path, ax: Axes | None = None, *, labels: int = 10, output: int | None = None) -> Axes:
    """Each coefficient against lambda. The legend names the first `labels` features to enter the model.

    With several outputs it draws the norm of each column's coefficients, or those of the `output` with that number.
    """
    ax, order = _lambda_axes(ax, path)
    lambdas, coef, names = np.asarray(path.lambdas)[order], np.asarray(path.coef)[order], feature_names(path)
    title = "coefficient"
    if path.schema.tail:
        title = "norm of the coefficients" if output is None else f"coefficient for {output_names(path)[output]}"
        coef = np.linalg.norm(coef, axis=-1) if output is None else coef[..., output]
    used = np.flatnonzero(coef.any(0))
    used = used[np.lexsort((-abs(coef[:, used]).max(0), (coef[:, used] != 0).argmax(0)))]
    named, others = np.split(used, [whole("labels", labels, 0)])
    curves = [np.column_stack([lambdas, coef[:, j]]) for j in others]
    ax.add_collection(LineCollection(curves, colors="0.7", linewidths=0.6))
    ax.axhline(0, color="0.4", linewidth=0.6)
    lines = [ax.plot(lambdas, coef[:, j], marker="o" if len(lambdas) == 1 else "")[0] for j in named]
    if lines:
        legend = ax.legend(lines, [names[j] for j in named], loc="best", fontsize="small", ncols=2)
        plt.setp(legend.get_texts(), parse_math=False, usetex=False)
    ax.set_ylabel(title, parse_math=False)
    return ax


def cross_validation(cv: CrossValidation, ax: Axes | None = None) -> Axes:
    """The mean held-out score against lambda, within one standard error, and the two chosen lambdas.

    A relaxed result has a curve for each blend, and the band belongs to the chosen one.
    """
    ax, order = _lambda_axes(ax, cv.path)
    lambdas = np.asarray(cv.lambdas)[order]
    means, errors = (np.atleast_2d(a)[:, order] for a in (cv.mean, cv.se))
    labels = ["mean"] if cv.gammas is None else [f"gamma = {gamma:g}" for gamma in np.asarray(cv.gammas)]
    best = 0 if cv.gammas is None else int(np.argmax(cv.gammas == cv.gamma))
    low, high, color = means[best] - errors[best], means[best] + errors[best], f"C{best}"
    ax.fill_between(lambdas, low, high, alpha=0.25, linewidth=0, color=color, label="one standard error")
    for k, (mean, label) in enumerate(zip(means, labels, strict=True)):
        ax.plot(lambdas, mean, ".-" if k == best else "-", markersize=3, color=f"C{k}", label=label)
    chosen: dict[str, Any] = {"lambda_min": cv.lambda_min, "lambda_1se": cv.lambda_1se}
    for (name, lam), style in zip(chosen.items(), ("--", ":"), strict=True):
        ax.axvline(float(lam), color="0.2", linestyle=style, linewidth=1, label=f"{name} = {lam:.3g}")
    ax.set_ylabel(f"held-out {cv.metric}", parse_math=False)
    ax.legend(fontsize="small")
    return ax
