"""Warm times of the estimators, beside the plain calls that solve the same problems and scikit-learn's own."""

import timeit
import warnings
from functools import partial

import numpy as np
from sklearn import linear_model
from sklearn.model_selection import KFold

import jaxreg
import jaxreg.sklearn as estimators


def milliseconds(call):
    call()
    return f"{1e3 * min(timeit.repeat(call, number=1, repeat=3)):.1f}"


def rows(n, p):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p)) + 0.5 * rng.normal(size=(n, 1))
    y = X[:, :20] @ rng.normal(size=20) + rng.normal(size=n)
    plain = dict(standardize=False, progress=False)
    one = partial(jaxreg.fit, X, y, 0.1, **plain)
    search = partial(jaxreg.cross_validate, X, y, folds=KFold(), lambda_min_ratio=1e-2, **plain)
    net = jaxreg.ElasticNet(0.5)
    jobs = {
        "Lasso": (dict(alpha=0.1), one),
        "ElasticNet": (dict(alpha=0.1), partial(one, penalty=net)),
        "GLMRegressor": (dict(alpha=0.1, standardize=False), one),
        "LassoCV": (dict(eps=1e-2), search),
        "ElasticNetCV": (dict(eps=1e-2), partial(search, penalty=net)),
        "GLMRegressorCV": (dict(eps=1e-2, standardize=False), search),
    }
    for name, (parameters, call) in jobs.items():
        own, peer = (getattr(module, name, None) for module in (estimators, linear_model))
        other = "" if peer is None else milliseconds(partial(peer(**parameters).fit, X, y))
        yield name, f"{n} x {p}", milliseconds(call), milliseconds(partial(own(**parameters).fit, X, y)), other


warnings.filterwarnings("ignore", "Objective did not converge")
print("| estimator | X | plain call | estimator | scikit-learn |\n" + "| --- " * 5 + "|")
for shape in ((10_000, 200), (200, 3000)):
    for row in rows(*shape):
        print("| " + " | ".join(row) + " |", flush=True)
