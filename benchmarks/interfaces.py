"""Time every feature through every interface: `python benchmarks/interfaces.py [FEATURE ...]`."""

import argparse
import warnings
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import numpy as np
import pandas as pd
from accelerator import timed, warm
from run import header, row
from scipy import sparse
from workloads import simulated

import jaxreg
from jaxreg import select
from jaxreg import sklearn as estimators

SIZES = {"small": (150, 30), "large": (1500, 150), "wide": (300, 3000)}
MEMBERS = 4
EAGER = "eager", "frame", "sparse", "float32"
SOLVERS = "proximal_gradient", "coordinate"
TRACED = "jit", "vmap", "batched", "grad"


class Feature(NamedTuple):
    call: Callable
    """Takes X, y and the common options."""
    interfaces: tuple[str, ...] = EAGER + SOLVERS + TRACED
    data: tuple = ()
    """Options of `simulated`."""
    estimator: Callable | None = None


def model(response: str = "gaussian", outputs: int = 1, penalty: Callable = lambda p: jaxreg.L1(), **own) -> Feature:
    """A path with another family or penalty."""

    def call(X, y, **options):
        options |= dict(family=response, penalty=penalty(X.shape[1])) | own
        return jaxreg.fit_path(X, y, lambda_min_ratio=1e-2, **options)

    return Feature(call, data=(("family", response), ("outputs", outputs)))


def of_lambda(function: Callable, value: float, **own) -> Callable:
    return lambda X, y, **options: function(X, y, value, **options, **own)


cv = partial(jaxreg.cross_validate, folds=5, lambda_min_ratio=1e-2)
path = partial(jaxreg.fit_path, lambda_min_ratio=1e-2)
direct = EAGER + TRACED
dense = tuple(name for name in direct if name != "sparse")
FEATURES = {
    "fit": Feature(of_lambda(jaxreg.fit, 0.03), estimator=partial(estimators.Lasso, 0.03)),
    "fit_path": Feature(path),
    "cross_validate": Feature(cv, estimator=partial(estimators.LassoCV, cv=5, eps=1e-2)),
    "logistic CV": Feature(
        partial(cv, family="binomial"),
        data=(("family", "binomial"),),
        estimator=partial(estimators.GLMClassifierCV, cv=5),
    ),
    "fit_constrained": Feature(of_lambda(jaxreg.fit_constrained, 1.0)),
    "relax": Feature(partial(cv, relax=True)),
    "screen": Feature(partial(cv, screen=partial(select.correlation_filter, size=15))),
    "leave_one_out": Feature(partial(select.leave_one_out, lambda_min_ratio=1e-2)),
    "information_criterion": Feature(partial(select.information_criterion, lambda_min_ratio=1e-2)),
    "refit": Feature(lambda X, y, **options: select.refit(X, y, np.arange(X.shape[1]) % 3 == 0, **options), direct),
    "forward": Feature(partial(select.forward, folds=5), dense),
    "backward": Feature(partial(select.backward, folds=5), dense),
    "best_subset": Feature(partial(select.best_subset, folds=5), dense),
    "correlation_filter": Feature(lambda X, y, **_: select.correlation_filter(X, y, size=15), direct[:-1]),
    "variance_filter": Feature(lambda X, y, **_: select.variance_filter(X, size=15), direct[:-1]),
    # These are loops in Python around compiled programs.
    "tune": Feature(partial(jaxreg.tune, folds=5), EAGER + SOLVERS),
    "bootstrap": Feature(of_lambda(select.bootstrap, 0.03, n_resamples=100), EAGER + SOLVERS),
    "stability_selection": Feature(partial(select.stability_selection, n_resamples=20), EAGER + SOLVERS),
    "ridge": model(penalty=lambda p: jaxreg.L2()),
    "elastic net": model(penalty=lambda p: jaxreg.ElasticNet()),
    "group lasso": model(penalty=lambda p: jaxreg.GroupLasso(np.arange(p) // 5)),
    "sparse group": model(penalty=lambda p: jaxreg.SparseGroupLasso(np.arange(p) // 5)),
    "bounds": model(lower=-0.1, upper=0.2),
    "multi-task": model(outputs=3, penalty=lambda p: jaxreg.GroupLasso()),
    "Poisson": model("poisson"),
    "multinomial": model("multinomial", 3),
    "Cox": model("cox"),
    "Huber": model("huber", family=jaxreg.Huber(1.0)),
    # These solve each lambda by itself.
    "quantile": model("quantile", family=jaxreg.Quantile(), n_lambdas=5),
    "hinge": model("hinge", n_lambdas=5),
}


def calls(feature: Feature, X: np.ndarray, y: np.ndarray) -> dict[str, Callable]:
    call, Y = partial(feature.call, progress=False), np.stack([y] * MEMBERS)

    def size(weights):
        result = call(X, y, weights=weights)
        scores = getattr(result, "mean", getattr(result, "values", 0.0))
        return (getattr(result, "path", result).coef ** 2).sum() + jax.numpy.sum(scores)

    every = {
        "eager": partial(call, X, y),
        "frame": partial(call, pd.DataFrame(X), y),
        "sparse": partial(call, sparse.csr_array(X * (abs(X) > 1.645)), y),  # A tenth is filled.
        "float32": partial(call, X.astype(np.float32), y),
        **{solver: partial(call, X, y, solver=solver) for solver in SOLVERS},
        "jit": partial(jax.jit(call), X, y),
        "vmap": partial(jax.jit(jax.vmap(call, (None, 0))), X, Y),
        "batched": partial(jaxreg.batched(call, (None, 0), progress=False), X, Y),
        "grad": partial(jax.jit(jax.grad(size)), np.ones(len(y))),
    }
    chosen = {name: every[name] for name in feature.interfaces}
    return chosen | ({"estimator": partial(feature.estimator().fit, X, y)} if feature.estimator else {})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(FEATURES), help="features to run (default: all)")
    parser.add_argument("--sizes", nargs="*", default=["small", "large"], choices=SIZES)
    parser.add_argument("--only", nargs="*", help="interfaces to run beside the eager call (default: all)")
    options = parser.parse_args()
    jax.config.update("jax_enable_x64", True)
    warnings.simplefilter("ignore", jaxreg.ConvergenceWarning)
    columns = *EAGER, *SOLVERS, *TRACED, "estimator"
    print("Each cell is the seconds for one job, and in brackets those of the first call.")
    print(header("feature", "size", *columns))
    for name in options.names:
        for size in options.sizes:
            jax.clear_caches()
            work, cells = simulated(*SIZES[size], 15, 1e-2, None, 0, rho=0.6, **dict(FEATURES[name].data)), {}
            for interface, call in calls(FEATURES[name], work.X, work.y).items():
                if interface == "eager" or interface in (options.only or [interface]):
                    first, jobs = timed(call)[0], MEMBERS if interface in ("vmap", "batched") else 1
                    cells[interface] = f"{warm(call) / jobs:.2g} ({first:.1f})"
            print(row(name, size, *(cells.get(interface, "-") for interface in columns)), flush=True)


if __name__ == "__main__":
    main()
