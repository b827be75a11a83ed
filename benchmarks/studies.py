"""How studies scale, and what one bad member costs: `python benchmarks/studies.py`."""

import resource
import subprocess
import sys
import time
import timeit

import jax
import numpy as np

import jaxreg
from jaxreg import simulate


def trial(key):
    data = simulate.sample(key, 100, np.arange(50) < 5)
    return ((jaxreg.fit(data.X, data.y, 0.1).coef - data.coef) ** 2).sum()


def study(count):
    began = time.perf_counter()
    result = jaxreg.monte_carlo(jax.random.key(0), trial, count, progress=False)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{count} trials: {time.perf_counter() - began:.1f} s in all, peak {peak:.0f} MB, {result.n_failed} failed")


def bad_member():
    """Unpenalized logistic fits, of which one has NaN, or is separable and so never converges."""
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(200, 20)), (rng.random((500, 200)) < 0.5).astype(float)
    run = jaxreg.batched(lambda X, y: jaxreg.fit(X, y, 0, family="binomial").converged, (None, 0), progress=False)
    for name, first in {"clean": Y[0].copy(), "NaN": np.nan, "separable": X[:, 0] > 0}.items():
        Y[0] = first
        flagged = np.flatnonzero(~run(X, Y))
        print(f"{name}: {min(timeit.repeat(lambda: run(X, Y), number=1, repeat=5)):.3f} s, flagged {flagged}")


if __name__ == "__main__":
    if sys.argv[1:]:
        study(int(sys.argv[1]))
    else:
        for count in (1000, 10_000, 100_000):
            subprocess.run([sys.executable, __file__, str(count)], check=True)
        bad_member()
