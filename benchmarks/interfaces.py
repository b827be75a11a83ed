"""Time one job through every interface: `python benchmarks/interfaces.py [PROBLEM ...]`."""

import argparse
from collections.abc import Callable
from functools import partial

import jax
import numpy as np
import pandas as pd
from accelerator import timed, warm
from run import header, row
from scipy import sparse
from sklearn.linear_model import LassoCV
from workloads import Workload, simulated

import jaxreg
from jaxreg import sklearn as estimators

PROBLEMS = {
    "small": partial(simulated, 150, 30, 8, 1e-2, rho=0.3),
    "wide": partial(simulated, 300, 3000, 30, 5e-2, rho=0.3),
    "logistic": partial(simulated, 3000, 120, 30, 1e-2, rho=0.7, family="binomial"),
}
MEMBERS = 8


def interfaces(work: Workload) -> dict[str, tuple[Callable, int]]:
    """5-fold cross-validation through each, and how many times one call does it."""
    X, y, lambdas = work.X, work.y, work.lambdas
    cv = partial(jaxreg.cross_validate, lambdas=lambdas, folds=5, family=work.family, progress=False)
    Y, frame, units = np.tile(y, (MEMBERS, 1)), pd.DataFrame(X), 10 ** np.linspace(-6, 6, X.shape[1])

    def error(weights):
        return cv(X, y, weights=weights).mean.sum()

    calls = {
        "eager": (partial(cv, X, y), 1),
        "frame": (partial(cv, frame, y), 1),
        "raw scales": (partial(cv, (X + 50) * units, y), 1),
        "float32": (partial(cv, X.astype(np.float32), y), 1),
        "proximal gradient": (partial(cv, X, y, solver="proximal_gradient"), 1),
        "coordinate": (partial(cv, X, y, solver="coordinate"), 1),
        "sparse, a tenth filled": (partial(cv, sparse.csr_array(X * (abs(X) > 1.645)), y), 1),
        "jit": (partial(jax.jit(cv), X, y), 1),
        "jit of vmap": (partial(jax.jit(jax.vmap(cv, (None, 0))), X, Y), MEMBERS),
        "batched": (partial(jaxreg.batched(cv, (None, 0), progress=False), X, Y), MEMBERS),
        "jit of grad": (partial(jax.jit(jax.grad(error)), np.ones(len(y))), 1),
    }
    if work.family == "gaussian":
        calls["LassoCV"] = partial(estimators.LassoCV(alphas=lambdas, cv=5).fit, X, y), 1
        calls["scikit-learn's LassoCV"] = partial(LassoCV(alphas=lambdas, cv=5).fit, X, y), 1
    else:
        calls["GLMClassifierCV"] = partial(estimators.GLMClassifierCV(alphas=lambdas, cv=5).fit, X, y), 1
    return calls


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(PROBLEMS), help="problems to run (default: all)")
    parser.add_argument("--only", nargs="*", help="interfaces to run (default: all)")
    options = parser.parse_args()
    jax.config.update("jax_enable_x64", True)
    for name in options.names:
        times = []
        print(header(name, "seconds for each job", "over eager", "first call, s"))
        for interface, (call, jobs) in interfaces(PROBLEMS[name](None, 0)).items():
            if interface == "eager" or interface in (options.only or [interface]):
                first = timed(call)[0]
                times.append(warm(call) / jobs)
                print(row(interface, times[-1], f"{times[-1] / times[0]:.1f}", first), flush=True)


if __name__ == "__main__":
    main()
