"""Time jaxreg alone, with the data on JAX's default device: `python benchmarks/accelerator.py [--data FOLDER]`."""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from workloads import WORKLOADS, Workload

import jaxreg

LARGE = "100,000 x 5,000"


def calls(work: Workload, dtype: str = "float64") -> dict[str, Callable]:
    """The path and the CV of a workload, as functions of the other options."""
    penalty = jaxreg.L1() if work.l1_ratio == 1 else jaxreg.ElasticNet(work.l1_ratio)
    if work.group_size > 1:
        penalty = jaxreg.GroupLasso(np.arange(work.X.shape[-1]) // work.group_size)
    model = dict(family=work.family, penalty=penalty, progress=False)

    def path(X, y, lambdas):
        return jaxreg.fit_path(X, y, lambdas=lambdas, **model)

    def cv(X, y, lambdas):
        return jaxreg.cross_validate(X, y, lambdas=lambdas, folds=work.folds, **model)

    arrays = [jnp.asarray(a, dtype) for a in (work.X, work.y, work.lambdas)]
    if work.y.ndim > 1:
        axes = (0 if work.X.ndim == 3 else None, 0, 0)
        path, cv = (jaxreg.batched(call, axes, progress=False) for call in (path, cv))
    return {"path": partial(path, *arrays), "CV": partial(cv, *arrays)}


def large(dtype: str = "float64") -> dict[str, Callable]:
    """A lasso on independent columns with 50 true coefficients, made on the device."""
    keys = jax.random.split(jax.random.key(0), 3)
    X = jax.random.normal(keys[0], (100_000, 5_000), dtype)
    signal = X[:, ::100] @ jax.random.normal(keys[1], (50,), dtype)
    y = 3**0.5 * signal / signal.std() + jax.random.normal(keys[2], (len(X),), dtype)
    options = dict(lambda_min_ratio=1e-3, progress=False)
    return {"path": partial(jaxreg.fit_path, X, y, **options), "CV": partial(jaxreg.cross_validate, X, y, **options)}


def timed(call: Callable) -> tuple[float, object]:
    start = time.perf_counter()
    result = jax.block_until_ready(call())
    return time.perf_counter() - start, result


def warm(call: Callable) -> float:
    """The median of five calls, or of as many as start within a second."""
    times = []
    while len(times) < 5 and sum(times) < 1:
        times.append(timed(call)[0])
    return float(np.median(times))


def verdict(result) -> str:
    path = getattr(result, "path", result)
    return f"{path.gap.max():.0e}" if result.converged.all() and path.converged.all() else "not converged"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*WORKLOADS, LARGE], help="workloads to run (default: all)")
    parser.add_argument("--data", type=Path, help="folder of the real data sets; their rows are left out without it")
    parser.add_argument("--dtype", default="float64", choices=["float32", "float64"])
    options = parser.parse_args()
    jax.config.update("jax_enable_x64", options.dtype == "float64")
    print(f"{jax.devices()[0].device_kind}, JAX {jax.__version__}, {options.dtype}\n")
    print("| workload | job | seconds | first call, s | largest gap |\n| --- | --- | --- | --- | --- |")
    for name in options.names:
        try:
            jobs = large(options.dtype) if name == LARGE else calls(WORKLOADS[name][0](options.data, 0), options.dtype)
        except FileNotFoundError as error:
            print(f"{name} is left out: {error}")
            continue
        if name != LARGE and not WORKLOADS[name][2]:
            del jobs["CV"]
        for job, call in jobs.items():
            first, result = timed(call)
            print(f"| {name} | {job} | {warm(call):.3g} | {first:.3g} | {verdict(result)} |", flush=True)


if __name__ == "__main__":
    main()
