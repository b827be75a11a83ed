"""Time one Python contestant on request: `python worker.py NAME FOLDER`.

FOLDER holds the problem. Each line of input is `TOLERANCE path|cv`, where the tolerance may be
`default`. Each line of output is the seconds taken and the peak bytes allocated, and
FOLDER/answer.bin then holds, for each lambda, the intercept and the coefficients of the fit to all
rows. This file also runs in the peers' Python 3.11, and each contestant imports only its own library.
"""

import ctypes
import re
import sys
import time
import warnings
from pathlib import Path
from types import SimpleNamespace

import numpy as np


def load(folder):
    n, p, family, l1_ratio, size = (folder / "problem.txt").read_text().split()
    return SimpleNamespace(
        X=np.fromfile(folder / "X.bin").reshape(int(p), int(n)).T,
        y=np.fromfile(folder / "y.bin"),
        lambdas=np.fromfile(folder / "lambdas.bin"),
        folds=np.arange(int(n)) % 10,
        family=family,
        l1_ratio=float(l1_ratio),
        size=int(size),
    )


def adelie(task, X, y, tol):
    import adelie as ad

    options = {} if tol is None else dict(tol=tol, irls_tol=min(tol, 1e-7), max_iters=10**8)
    state = ad.grpnet(
        X,
        getattr(ad.glm, task.family)(y),
        groups=np.arange(0, X.shape[1], task.size),
        alpha=task.l1_ratio,
        lmda_path=task.lambdas,
        early_exit=False,
        progress_bar=False,
        **options,
    )
    return state.betas, state.intercepts


def celer(task, X, y, tol):
    from celer import celer_path

    options = {} if tol is None else dict(tol=tol, max_iter=200)
    if task.size > 1:
        options |= dict(pb="grouplasso", groups=task.size)
    else:
        options |= dict(pb="lasso", l1_ratio=task.l1_ratio)
    return celer_path(X, y, alphas=task.lambdas * task.size**0.5, **options)[1].T, 0.0


def sklearn(task, X, y, tol):
    from sklearn.linear_model import enet_path

    options = {} if tol is None else dict(tol=tol, max_iter=10**6)
    return enet_path(X, y, l1_ratio=task.l1_ratio, alphas=task.lambdas, **options)[1].T, 0.0


def lars(task, X, y, tol):
    from sklearn.linear_model import lars_path

    knots, _, coef = lars_path(X, y, Gram="auto", method="lasso", alpha_min=task.lambdas[-1], max_iter=10**5)
    place = np.interp(-task.lambdas, -knots, np.arange(len(knots)))
    left = np.minimum(place.astype(int), len(knots) - 2)
    share = (place - left)[:, None]
    return (1 - share) * coef.T[left] + share * coef.T[left + 1], 0.0


def run_peer(fit, task, tol, cv):
    """The fit to all rows, after each fold's fit and held-out predictions if `cv`."""
    for fold in range(10 * cv):
        train = task.folds != fold
        X, y = task.X.T.compress(train, axis=1).T, task.y[train]
        if fit is not adelie:  # The others fit no intercept.
            X -= X.mean(0)
            y -= y.mean()
        fit(task, X, y, tol)[0] @ task.X[~train].T
    return fit(task, task.X, task.y, tol)


def run_jaxreg(task, tol, cv):
    import jaxreg

    if task.size > 1:
        penalty = jaxreg.GroupLasso(np.arange(task.X.shape[1]) // task.size)
    else:
        penalty = jaxreg.L1() if task.l1_ratio == 1 else jaxreg.ElasticNet(task.l1_ratio)
    options = dict(lambdas=task.lambdas, family=task.family, penalty=penalty, tol=tol, progress=False)
    with warnings.catch_warnings(action="ignore" if tol else "error", category=jaxreg.ConvergenceWarning):
        if cv:
            path = jaxreg.cross_validate(task.X, task.y, folds=task.folds, **options).path
        else:
            path = jaxreg.fit_path(task.X, task.y, **options)
    return path.coef, path.intercept


def resident(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def main(name, folder):
    task = load(folder)
    if name == "jaxreg":
        import jaxreg  # noqa: F401  (outside the timing)

        task.X = np.ascontiguousarray(task.X)  # Each contestant gets the order that it prefers.
    else:
        warnings.simplefilter("ignore")
    for line in sys.stdin:
        tol, mode, *memory = line.split()
        request = (task, None if tol == "default" else float(tol), mode == "cv")
        if memory:  # From now on, freed pages go back to the system, which is slower. Reset the high-water mark.
            ctypes.CDLL(None).mallopt(-3, 2**16)  # M_MMAP_THRESHOLD
            ctypes.CDLL(None).malloc_trim(0)
            Path("/proc/self/clear_refs").write_text("5")
        before, start = resident("VmRSS"), time.perf_counter()
        coef, intercept = run_jaxreg(*request) if name == "jaxreg" else run_peer(globals()[name], *request)
        seconds, peak = time.perf_counter() - start, resident("VmHWM") - before
        coef = coef.toarray() if name == "adelie" else coef
        np.c_[np.broadcast_to(intercept, len(coef)), coef].tofile(folder / "answer.bin")
        del coef
        print("done", seconds, peak, flush=True)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
