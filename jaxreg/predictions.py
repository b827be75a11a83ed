"""What the folds' fits make of their held-out rows, where the engine has not predicted those.

Coefficients are as the engine holds them, (members, lambdas, features). The first member holds no rows out.
"""

from functools import partial

import jax
import numpy as np

from jaxreg._arrays import Array, divide
from jaxreg.engine.linalg import left_transposed
from jaxreg.engine.problem import Products
from jaxreg.engine.tiles import Tiles
from jaxreg.inputs import design
from jaxreg.inputs.encoding import Encoding
from jaxreg.metrics import METRICS


@jax.jit
def on_device(columns: Array, test: Array, coef: Array) -> Array:
    """The predictions, (members, lambdas, rows * K), from the engine's copy of X."""

    def predict(pair: tuple[Array, Array]) -> Array:
        rows, b = pair[0], pair[1].T.reshape(len(columns), -1)
        eta = columns.times(b)[rows] if isinstance(columns, Tiles) else left_transposed(columns[:, rows], b)
        return eta.reshape(-1, coef.shape[1]).T

    return jax.lax.map(predict, (test, coef))


def on_host(encoding: Encoding, test: Array, coef: Array) -> Array:
    """The same from the caller's X."""
    task = encoding.task
    coef = coef.reshape(*coef.shape[:2], -1, *task.tail)
    found = np.zeros((*coef.shape[:2], test.shape[1], *task.tail), coef.dtype)
    for rows, own, eta in zip(test[1:], coef[1:], found[1:], strict=True):
        X = design.shifted(task.X[rows.clip(max=task.n - 1)], encoding.origin).astype(own.dtype, copy=False)
        np.add(design.times(X, own[:, : task.p], task.tail), own[:, None, -1], out=eta)
    return found.reshape(*coef.shape[:2], -1)


def squared_errors(encoding: Encoding, test: Array, coef: Array, blocks: Products) -> Array:
    """The mean of each fold's, (folds, lambdas), from the cross products of its held-out rows.

    Where an almost perfect fit would cancel over a third of the digits, the rows themselves are used.
    """
    (XX, Xy, yy), data = blocks, encoding.data
    folds, count = len(yy), coef.shape[1]
    weights, b = data.weights[test[1:]], coef[1:].reshape(folds, count, encoding.p, -1).mT
    slack = (b.reshape(folds, -1, encoding.p) @ XX).reshape(b.shape) - 2 * Xy.reshape(folds, 1, encoding.p, -1).mT
    sums = yy[:, None] + (b * slack).sum((2, 3))
    sizes = yy[:, None] + (np.vecdot(abs(b), np.sqrt(XX.diagonal(0, 1, 2))[:, None, None]) ** 2).sum(2)
    if (sums >= np.finfo(b.dtype).eps ** (1 / 3) * sizes).all():
        return divide(sums, weights.sum(1, keepdims=True), np.nan)
    y = data.y.reshape(encoding.n, -1)[test[1:]]
    eta = on_host(encoding, test, coef)[1:].reshape(folds, count, *y.shape[1:])
    return np.array(list(map(partial(METRICS["mse"], data.family), y, eta, weights[:, None])))
