"""Time a fresh process that imports a library and cross-validates 200 x 50: `python benchmarks/first_call.py`."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

DATA = """
import numpy as np
rng = np.random.default_rng(0)
X = rng.normal(size=(200, 50))
y = X[:, :10].sum(1) + 2 * rng.normal(size=200)
"""
SKLEARN = DATA + "from sklearn.linear_model import LassoCV; LassoCV(cv=10).fit(X, y)"
JAXREG = DATA + "import jaxreg; jaxreg.cross_validate(X, y, lambda_min_ratio=1e-3, progress=False)"


def seconds(script: str, **environment: str) -> float:
    began = time.perf_counter()
    subprocess.run(
        [sys.executable, "-c", script], check=True, cwd=Path(__file__).parents[1], env=os.environ | environment
    )
    return time.perf_counter() - began


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        cache = dict(JAX_COMPILATION_CACHE_DIR=folder, JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS="0")
        rounds = [(seconds(SKLEARN), seconds(JAXREG), seconds(JAXREG, **cache)) for _ in range(4)]
    peer, cold, cached = map(min, zip(*rounds, strict=True))
    print(f"First call: scikit-learn {peer:.2f} s, jaxreg {cold:.2f} s ({cold / peer:.1f} times as long),")
    print(f"and {cached:.2f} s ({cached / peer:.1f} times) with JAX's persistent cache.")


if __name__ == "__main__":
    main()
