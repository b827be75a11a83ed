"""Time one Python contestant on request: `python worker.py NAME FOLDER`.

FOLDER holds the problem. Each line of input is `TOLERANCE path|cv`, where the tolerance may be
`default`. Each line of output is the seconds taken and the peak bytes allocated, and
FOLDER/answer.bin then holds, for each member and lambda, the intercept and the coefficients of the fit to all
rows. This file also runs in the peers' Python 3.11, and each contestant imports only its own library.
"""

import ctypes
import functools
import gc
import re
import sys
import time
import warnings
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from scipy import sparse


def load(folder):
    """The arrays have a leading axis over the members of a batch. X has only one entry there if it is shared."""
    fields = (folder / "problem.txt").read_text().split()
    n, p, family, l1_ratio, size, folds, outputs, grouped, mix, positive, count = fields
    y = np.fromfile(folder / "y.bin").reshape(-1, int(n))
    if (folder / "X.bin").exists():
        X = np.fromfile(folder / "X.bin").reshape(-1, int(p), int(n)).swapaxes(1, 2)
    else:
        data, *places = (np.fromfile(folder / f"{name}.bin") for name in ("data", "indices", "indptr"))
        X = [sparse.csc_array((data, *(part.astype(np.int32) for part in places)), (int(n), int(p)))]
    return SimpleNamespace(
        X=X,
        y=y.T.copy()[None] if outputs != "1" or family == "cox" else y,
        lambdas=np.fromfile(folder / "lambdas.bin").reshape(-1, int(count)),
        folds=np.arange(int(n)) % int(folds),
        family=family,
        l1_ratio=float(l1_ratio),
        size=int(size),
        outputs=int(outputs),
        grouped=grouped == "1",
        mix=float(mix),
        positive=positive == "1",
    )


def adelie(task, X, y, tol):
    import adelie as ad

    options = {} if tol is None else dict(tol=tol, irls_tol=min(tol, 1e-7), max_iters=10**8)
    if task.family == "cox":
        glm, options["intercept"] = ad.glm.cox(0 * y[:, 0], y[:, 0].copy(), y[:, 1].copy()), False
    elif task.grouped:  # Its loss is a mean over the outputs.
        glm = getattr(ad.glm, task.family.replace("gaussian", "multigaussian"))(y)
        options["penalty"] = np.full(X.shape[1], 1 / task.outputs)
    else:
        glm = getattr(ad.glm, task.family)(y)
    state = ad.grpnet(
        X,
        glm,
        groups=np.arange(0, X.shape[1], task.size),
        alpha=task.l1_ratio,
        lmda_path=task.lambdas,
        early_exit=False,
        progress_bar=False,
        **options,
    )
    return (
        state.betas.toarray().reshape(-1, X.shape[1], task.outputs) if task.grouped else state.betas
    ), state.intercepts


def celer(task, X, y, tol):
    from celer import celer_path

    options = {} if tol is None else dict(tol=tol, max_iter=200)
    if task.size > 1:
        options |= dict(pb="grouplasso", groups=task.size)
    else:
        options |= dict(pb="lasso", l1_ratio=task.l1_ratio, positive=task.positive)
    return celer_path(X, y, alphas=task.lambdas * task.size**0.5, **options)[1].T, 0.0


def sklearn(task, X, y, tol):
    from sklearn.linear_model import QuantileRegressor, enet_path
    from sklearn.svm import SVC

    if task.family == "gaussian":
        options = {} if tol is None else dict(tol=tol, max_iter=10**6)
        if sparse.issparse(X):  # This is how its estimators centre a sparse X.
            options |= dict(X_offset=X.mean(0), X_scale=np.ones(X.shape[1]))
        coef = enet_path(X, y, l1_ratio=task.l1_ratio, alphas=task.lambdas, positive=task.positive, **options)[1].T
        return coef, -coef @ options["X_offset"] if sparse.issparse(X) else 0.0
    if task.family == "quantile":
        fits = [QuantileRegressor(alpha=lam).fit(X, y) for lam in task.lambdas]
    else:
        fits = [SVC(C=1 / (len(y) * lam), kernel="linear", tol=tol or 1e-3).fit(X, y) for lam in task.lambdas]
    return np.array([fit.coef_.ravel() for fit in fits]), np.ravel([fit.intercept_ for fit in fits])


def skglm(task, X, y, tol):
    from skglm import datafits, penalties, solvers
    from skglm.utils.data import grp_converter

    p, options = X.shape[1], dict(tol=tol or 1e-4, max_iter=1000)
    if task.family == "huber":
        coef = solvers.AndersonCD(**options).path(X, y, datafits.Huber(1.0), penalties.L1(1.0), task.lambdas)[1].T
        return coef[:, :-1], coef[:, -1]
    indices, starts = grp_converter(task.size, p)
    shares = np.full(p // task.size, (1 - task.mix) * task.size**0.5), np.full(p, task.mix)
    solver, coef = solvers.GroupBCD(ws_strategy="fixpoint", **options), [np.zeros(p)]
    for lam in task.lambdas:
        parts = datafits.QuadraticGroup(starts, indices), penalties.WeightedL1GroupL2(lam, *shares, starts, indices)
        coef.append(solver.solve(X, y, *parts, coef[-1].copy(), X @ coef[-1])[0])
    return np.array(coef[1:]), 0.0


def lars(task, X, y, tol):
    from sklearn.linear_model import lars_path

    knots, _, coef = lars_path(X, y, Gram="auto", method="lasso", alpha_min=task.lambdas[-1], max_iter=10**5)
    place = np.interp(-task.lambdas, -knots, np.arange(len(knots)))
    left = np.minimum(place.astype(int), len(knots) - 2)
    share = (place - left)[:, None]
    return (1 - share) * coef.T[left] + share * coef.T[left + 1], 0.0


def run_peer(fit, task, tol, cv):
    """The fit to all rows, after each fold's fit and held-out predictions if `cv`."""
    if task.outputs > 1 and not task.grouped:  # Then the responses are separate problems.
        parts = [run_peer(fit, SimpleNamespace(**vars(task) | dict(y=y.copy(), outputs=1)), tol, cv) for y in task.y.T]
        return np.stack([dense(coef) for coef, _ in parts], -1), np.stack([c + 0 * task.lambdas for _, c in parts], -1)
    for fold in range((task.folds.max() + 1) * cv):
        train = task.folds != fold
        X, y = task.X[train] if sparse.issparse(task.X) else task.X.T.compress(train, axis=1).T, task.y[train]
        if fit is not adelie and task.family == "gaussian":  # The others fit no intercept.
            X -= 0 if sparse.issparse(X) else X.mean(0)
            y -= y.mean(0)
        coef = fit(task, X, y, tol)[0]
        task.X[~train] @ coef if task.grouped else coef @ task.X[~train].T
    return fit(task, task.X, task.y, tol)


def dense(coef):
    return coef.toarray() if hasattr(coef, "toarray") else coef


def run_peers(fit, task, tol, cv):
    answers = []
    for i, (y, lambdas) in enumerate(zip(task.y, task.lambdas, strict=True)):
        member = SimpleNamespace(**vars(task) | dict(X=task.X[i % len(task.X)], y=y, lambdas=lambdas))
        answers.append(run_peer(fit, member, tol, cv))
    return answers


def jaxreg_call(task, tol, cv):
    """A function that does the job, and returns each member's coefficients and intercepts."""
    import jaxreg

    groups = np.arange(task.X[0].shape[1]) // task.size
    if task.mix:
        penalty = jaxreg.SparseGroupLasso(groups, task.mix)
    elif task.size > 1 or task.grouped:
        penalty = jaxreg.GroupLasso(groups)
    else:
        penalty = jaxreg.L1() if task.l1_ratio == 1 else jaxreg.ElasticNet(task.l1_ratio)
    family = dict(huber=jaxreg.Huber(1.0), quantile=jaxreg.Quantile()).get(task.family, task.family)
    options = dict(family=family, penalty=penalty, lower=0 if task.positive else None, tol=tol, progress=False)

    def one(X, y, lambdas):
        if cv:
            result = jaxreg.cross_validate(X, y, lambdas=lambdas, folds=task.folds, **options)
            return result.path, result.mean, result.converged.all() & result.path.converged.all()
        path = jaxreg.fit_path(X, y, lambdas=lambdas, **options)
        return path, None, path.converged.all()

    shared = len(task.X) == 1
    many = jaxreg.batched(one, (None if shared else 0, 0, 0), progress=False)

    def call():
        if len(task.y) == 1:
            path, _, converged = one(task.X[0], task.y[0], task.lambdas[0])
        else:
            path, _, converged = many(task.X[0] if shared else task.X, task.y, task.lambdas)
        assert tol or converged.all()
        return zip(*(a.reshape(*task.lambdas.shape, -1) for a in (path.coef, path.intercept)), strict=True)

    return call


def resident(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def main(name, folder):
    task = load(folder)
    warnings.simplefilter("ignore")
    if name == "jaxreg" and not sparse.issparse(task.X[0]):
        task.X = np.ascontiguousarray(task.X)  # Each contestant gets the order that it prefers.

    @functools.cache
    def job(tol, cv):
        return (
            jaxreg_call(task, tol, cv)
            if name == "jaxreg"
            else functools.partial(run_peers, globals()[name], task, tol, cv)
        )

    for line in sys.stdin:
        tol, mode, *memory = line.split()
        call = job(None if tol == "default" else float(tol), mode == "cv")
        if memory:  # From now on, freed pages go back to the system, which is slower. Reset the high-water mark.
            gc.collect()  # JAX holds the last call's copy of X until then.
            ctypes.CDLL(None).mallopt(-3, 2**16)  # M_MMAP_THRESHOLD
            ctypes.CDLL(None).malloc_trim(0)
            Path("/proc/self/clear_refs").write_text("5")
        before, start = resident("VmRSS"), time.perf_counter()
        answers = call()
        seconds, peak = time.perf_counter() - start, resident("VmHWM") - before
        with (folder / "answer.bin").open("wb") as file:
            for coef, intercept in answers:
                coef = dense(coef).reshape(coef.shape[0], -1)
                np.c_[
                    np.reshape(intercept, (-1, task.outputs)) if np.ndim(intercept) else coef[:, : task.outputs] * 0,
                    coef,
                ].tofile(file)
        del answers, coef
        print("done", seconds, peak, flush=True)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
