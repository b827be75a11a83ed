"""Time what is done with a fitted path, in milliseconds: `python benchmarks/use_of_results.py`."""

import tempfile
from pathlib import Path

import jax
import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from accelerator import warm
from run import header, row
from scipy import sparse
from workloads import simulated

import jaxreg

SHAPES = (150, 30), (20_000, 300), (300, 20_000)


def times(n: int, p: int, file: Path) -> dict[str, float]:
    work = simulated(n, p, 10, 5e-2, None, 0)
    path = jaxreg.fit_path(work.X, work.y, lambdas=work.lambdas, progress=False)
    X, coef = work.X, np.ascontiguousarray(path.coef)
    frame, single, tenth, device = pd.DataFrame(X), X.astype("f4"), sparse.csr_array(X * (X > 1.28)), jnp.asarray(X)
    compiled, slope = jax.jit(path.predict), jax.jit(jax.grad(lambda X: (path.predict(X) ** 2).sum()))
    calls = {
        "NumPy's product alone": lambda: coef @ X.T,
        "`predict`": lambda: path.predict(X),
        "on a frame": lambda: path.predict(frame),
        "on float32": lambda: path.predict(single),
        "on a sparse X": lambda: path.predict(tenth),
        "under `jit`": lambda: compiled(device),
        "under `grad`": lambda: slope(device),
        "`save`": lambda: jaxreg.save(path, file),
        "`load`": lambda: jaxreg.load(file),
        "`to_frame`": path.to_frame,
        "printing": lambda: str(path),
        "`plot`": lambda: (path.plot(), plt.gcf().canvas.draw(), plt.close("all")),
    }
    return {name: 1e3 * warm(call) for name, call in calls.items()}


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    plt.switch_backend("Agg")
    with tempfile.TemporaryDirectory() as folder:
        columns = [times(n, p, Path(folder) / "path.npz") for n, p in SHAPES]
    print(header("call", *(f"{n} x {p}" for n, p in SHAPES)))
    print(*(row(name, *(column[name] for column in columns)) for name in columns[0]), sep="\n")
