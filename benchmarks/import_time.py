"""The time to import jaxreg over the time to import jax, each in new processes, taken in turn."""

import statistics
import subprocess
import sys


def seconds(module):
    code = f"import time; start = time.perf_counter(); import {module}; print(time.perf_counter() - start)"
    return float(subprocess.check_output([sys.executable, "-P", "-c", code]))  # -P: the installed package.


if __name__ == "__main__":
    pairs = [(seconds("jax"), seconds("jaxreg")) for _ in range(21)]
    base, own = (statistics.median(times) for times in zip(*pairs, strict=True))
    print(f"jax {base:.3f} s, jaxreg {own:.3f} s, ratio {own / base:.2f}")
