"""The benchmark's problems, and their objective computed in NumPy."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.signal import lfilter
from scipy.special import expit, log_softmax, xlogy
from sklearn.preprocessing import PolynomialFeatures

CSR = "data", "indices", "indptr"


@dataclass
class Workload:
    """A standardized problem. Groups are runs of `group_size` neighbouring columns.

    In a batch, y has a leading axis, and so has X unless it is shared. With several `outputs`, y has a last one.
    A sparse X is scaled and not centred.
    """

    X: np.ndarray
    y: np.ndarray
    ratio: float
    family: str = "gaussian"
    l1_ratio: float = 1.0
    group_size: int = 1
    folds: int = 10
    outputs: int = 1
    grouped: bool = False
    """A column's outputs form a group."""
    mix: float = 0.0
    positive: bool = False
    count: int = 100
    """Of the lambdas. One alone is the last."""

    def __post_init__(self) -> None:
        self.is_sparse, y = sparse.issparse(self.X), self.y.astype(float)
        if self.is_sparse:
            X = self.X.astype(float)
            self.X = (X * ((X * X).mean(0) - X.mean(0) ** 2) ** -0.5).tocsc()
        else:
            self.X = np.ascontiguousarray(standardized(self.X, -2))
        self.is_batch = y.ndim == 2 and self.outputs == 1 and self.family != "cox"
        self.y = y = standardized(y, -1 if self.is_batch else 0) if self.family == "gaussian" else y
        self.accuracy = 1e-4 if self.family in ("quantile", "hinge") else 1e-6
        match self.family:  # The slope of the null model, or near enough to place the grid.
            case "cox":
                pull = y[:, 1] - (y[:, :1] >= y[:, 0]) @ (y[:, 1] / (y[:, :1] >= y[:, 0]).sum(0))
            case "huber":
                pull = np.clip(y - np.median(y), -1, 1)
            case "quantile":
                pull = np.sign(y - np.median(y)) / 2
            case _:
                pull = y.T if self.outputs > 1 else y
        pull = (pull - pull.mean(-1, keepdims=True)) / pull.shape[-1]
        slope = pull @ self.X if self.is_sparse else np.vecmat(pull, self.X)
        slope = slope.T.ravel() if self.outputs > 1 else slope.clip(0) if self.positive else slope
        top = self._norms(slope).max(-1, keepdims=True) / self.group_size**0.5 / (self.l1_ratio or 0.1)
        self.lambdas = top * np.geomspace(self.ratio, 1, self.count)[::-1]

    def _norms(self, coef: np.ndarray) -> np.ndarray:
        size = self.group_size * (self.outputs if self.grouped else 1)
        return np.linalg.norm(coef.reshape(*coef.shape[:-1], -1, size), axis=-1)

    def objective(self, answer: np.ndarray) -> np.ndarray:
        """At each lambda, with the loss measured from the saturated model's. A fit is its intercepts, then the rest."""
        answer = answer.reshape(*self.lambdas.shape, -1, self.outputs)
        if not self.is_batch:
            return self._objective(self.X, self.y, self.lambdas, answer)
        X = np.broadcast_to(self.X, (len(self.y), *self.X.shape[-2:]))
        return np.array(list(map(self._objective, X, self.y, self.lambdas, answer)))

    def _objective(self, X, y, lambdas, answer):
        coef, y = answer[:, 1:].reshape(len(answer), -1), y.reshape(len(y), -1)
        eta = (X @ np.hstack(answer[:, 1:])).reshape(len(y), len(answer), -1).swapaxes(0, 1) + answer[:, :1]
        match self.family:
            case "gaussian":
                loss = (y - eta) ** 2 / 2
            case "binomial":
                loss = np.logaddexp(0, eta) - y * eta
            case "poisson":
                loss = np.exp(eta) - y * eta + xlogy(y, y) - y
            case "multinomial":
                loss = -y * log_softmax(eta, -1)
            case "cox":  # The times have no ties.
                loss = y[:, 1:] * (np.log((y[:, :1] <= y[:, 0]) @ np.exp(eta)) - eta)
            case "huber":
                loss = np.where(abs(y - eta) < 1, (y - eta) ** 2 / 2, abs(y - eta) - 0.5)
            case "quantile":
                loss = abs(y - eta) / 2
            case _:
                loss = np.maximum(1 - (2 * y - 1) * eta, 0)
        lasso = (1 - self.mix) * self.group_size**0.5 * self._norms(coef).sum(-1) + self.mix * abs(coef).sum(-1)
        ridge = (coef**2).sum(-1) / 2
        return loss.sum(-1).mean(-1) + lambdas * (self.l1_ratio * lasso + (1 - self.l1_ratio) * ridge)


def standardized(a: np.ndarray, axis: int = -1) -> np.ndarray:
    a = a.astype(float)
    return (a - a.mean(axis, keepdims=True)) / a.std(axis, keepdims=True)


def simulated(
    n: int, p: int, true: int, ratio: float, data: Path | None, seed: int, rho: float = 0.5, **model
) -> Workload:
    """AR(1) columns and `true` nonzero coefficients, at a signal-to-noise ratio of 3."""
    rng = np.random.default_rng(seed)
    noise = rng.normal(size=(n, p))
    noise[:, 1:] *= (1 - rho**2) ** 0.5
    X = lfilter([1], [1, -rho], noise)
    size = model.get("group_size", 1)
    coef = np.zeros((p // size, size))
    coef[rng.choice(len(coef), true // size, replace=False)] = rng.normal(size=(true // size, size))
    signal = standardized(X @ coef.ravel())
    if (outputs := model.get("outputs", 1)) > 1:
        signal = standardized(X[:, coef.ravel() != 0] @ rng.normal(size=(true, outputs)), 0)
    match model.get("family", "gaussian"):
        case "gaussian":
            y = 3**0.5 * signal + rng.normal(size=signal.shape)
        case "huber" | "quantile":
            y = 3**0.5 * signal + rng.standard_t(3, n)
        case "multinomial":
            y = np.eye(outputs)[(3**0.5 * signal + rng.gumbel(size=signal.shape)).argmax(1)]
        case "cox":
            time, end = rng.exponential(np.exp(-signal)), rng.exponential(3, n)
            y = np.c_[np.minimum(time, end), time < end]
        case "binomial" | "hinge":
            y = rng.random(n) < expit(3**0.5 * signal)
        case _:
            y = rng.poisson(np.exp(0.95 * signal))  # var(mean) / mean(variance) is then about 3
    return Workload(X, y, ratio, **model)


def batch(n: int, p: int, shared: bool, data: Path | None, seed: int, members: int = 1000, **model) -> Workload:
    """Gaussian problems with 10 true coefficients each."""
    works = [simulated(n, p, 10, 1, data, 1000 * seed + i) for i in range(1 if shared else members)]
    if not shared:
        return Workload(np.stack([w.X for w in works]), np.stack([w.y for w in works]), 5e-2, **model)
    rng = np.random.default_rng(seed)
    coef = rng.permuted(rng.normal(size=(members, p)) * (np.arange(p) < 10), axis=1)
    X = works[0].X
    return Workload(X, 3**0.5 * standardized(coef @ X.T) + rng.normal(size=(members, n)), 5e-2, **model)


def scattered(n: int, p: int, entries: int, true: int, ratio: float, data: Path | None, seed: int, **model) -> Workload:
    """A sparse X with normal entries in random cells, at a signal-to-noise ratio of 3."""
    rng = np.random.default_rng(seed)
    X = sparse.random_array((n, p), density=entries / n / p, format="csc", rng=rng, data_sampler=rng.standard_normal)
    y = 3**0.5 * standardized(X[:, rng.choice(p, true, replace=False)] @ rng.normal(size=true)) + rng.normal(size=n)
    return Workload(X, y > 0 if model.get("family") == "binomial" else y, ratio, **model)


def real(name: str, ratio: float, data: Path | None, seed: int, degree: int = 1, **model) -> Workload:
    """The arrays `X` and `y` (its first column, if it has several) of `data/name.npz`, or X in parts as CSR."""
    if data is None:
        raise FileNotFoundError(f"{name}.npz: no --data folder was given")
    with np.load(data / f"{name}.npz") as file:
        X = file["X"] if "X" in file else sparse.csr_array(tuple(map(file.get, CSR)), tuple(file["shape"]))
        y = file["y"]
    if degree > 1:
        X = PolynomialFeatures(degree, include_bias=False).fit_transform(X)
    return Workload(X, y.reshape(len(y), -1)[:, 0], ratio, **model)


# Name: (maker, which takes the data folder and a seed; path target; CV target). A target of 0 leaves that job out.
WORKLOADS: dict[str, tuple[Callable[[Path | None, int], Workload], float, float]] = {
    "wide lasso": (partial(simulated, 500, 20000, 50, 1e-2), 2, 4),
    "elastic net": (partial(simulated, 500, 5000, 50, 1e-2, rho=0.9, l1_ratio=0.5), 2, 4),
    "group lasso": (partial(simulated, 500, 5000, 50, 1e-2, group_size=5), 2, 4),
    "wide logistic": (partial(simulated, 500, 5000, 20, 1e-2, family="binomial"), 2, 4),
    "tall logistic": (partial(simulated, 20000, 200, 20, 1e-3, family="binomial"), 2, 4),
    "Poisson": (partial(simulated, 5000, 500, 20, 1e-2, family="poisson"), 2, 4),
    "leukemia": (partial(real, "leukemia", 1e-2, family="binomial"), 2, 4),
    "mice": (partial(real, "mice", 1e-2), 2, 4),
    "tall lasso": (partial(simulated, 20000, 500, 50, 1e-3), 1, 4),
    "California": (partial(real, "california", 1e-3, degree=5), 1, 4),
    "small": (partial(simulated, 200, 50, 10, 1e-3), 2, 4),
    "corn": (partial(real, "corn", 1e-3), 1, 2),
    "riboflavin": (partial(real, "riboflavin", 1e-2), 1, 2),
    "1000 responses": (partial(batch, 200, 500, True), 4, 0),
    "1000 data sets": (partial(batch, 100, 200, False, folds=5), 4, 4),
}
SPARSE: dict[str, tuple[Callable[[Path | None, int], Workload], float, float]] = {
    "we8there": (partial(real, "we8there", 1e-2), 1, 1),
    "huge sparse": (partial(scattered, 100_000, 100_000, 10**7, 50, 1e-2), 1, 1),
}
# Shapes and data that no choice in the engine was fitted to.
SWEEP: dict[str, tuple[Callable[[Path | None, int], Workload], float, float]] = {
    "square, independent": (partial(simulated, 1000, 1000, 30, 1e-2, rho=0), 1, 1),
    "correlation 0.99": (partial(simulated, 300, 2000, 20, 1e-2, rho=0.99), 1, 1),
    "very wide": (partial(simulated, 100, 50000, 10, 5e-2), 1, 1),
    "very tall": (partial(simulated, 200_000, 30, 10, 1e-3, folds=5), 1, 1),
    "very tall logistic": (partial(simulated, 100_000, 20, 10, 1e-3, family="binomial", folds=5), 1, 1),
    "dense truth": (partial(simulated, 2000, 800, 800, 1e-3, folds=5), 1, 1),
    "dense logistic": (partial(simulated, 1000, 300, 300, 1e-2, family="binomial", l1_ratio=0.2, folds=5), 1, 1),
    "wide ridge": (partial(simulated, 200, 3000, 3000, 1e-2, l1_ratio=0.0, folds=5), 1, 1),
    "tall ridge": (partial(simulated, 5000, 300, 300, 1e-4, l1_ratio=0.0, folds=5), 1, 1),
    "one wide fit": (partial(simulated, 1000, 10000, 40, 5e-2, count=1), 1, 0),
    "one logistic fit": (partial(simulated, 20000, 300, 30, 2e-2, family="binomial", count=1), 1, 0),
    "leave-one-out": (partial(simulated, 120, 300, 10, 2e-2, folds=120), 0, 1),
    "sparse logistic": (partial(scattered, 20000, 5000, 500_000, 100, 5e-2, family="binomial", folds=5), 1, 1),
    "gasoline": (partial(real, "gasoline", 1e-2), 1, 1),
    "eyedata": (partial(real, "eyedata", 1e-2), 1, 1),
    "bardet": (partial(real, "bardet", 1e-2, group_size=5), 1, 1),
    "colon": (partial(real, "colon_grouped", 1e-2, group_size=5, family="binomial"), 1, 1),
    "bikeshare": (partial(real, "bikeshare", 1e-3, family="poisson"), 1, 1),
    "car claims": (partial(real, "car_claims", 1e-3, family="poisson", folds=5), 1, 1),
}

MODELS = {
    "multinomial": dict(family="multinomial", outputs=4),
    "grouped multinomial": dict(family="multinomial", outputs=4, grouped=True),
    "4 responses": dict(outputs=4),
    "multi-task": dict(outputs=4, grouped=True),
    "Cox": dict(family="cox"),
    "Huber": dict(family="huber"),
    "sparse group": dict(group_size=5, mix=0.5),
    "non-negative": dict(positive=True),
    "quantile": dict(family="quantile"),
    "ridge hinge": dict(family="hinge", l1_ratio=0.0),
}
OTHERS: dict[str, tuple[Callable[[Path | None, int], Workload], float, float]] = {}
for name, model in MODELS.items():  # The peers of the last two solve each lambda afresh, and are far slower.
    large = (600, 150, 20, 1e-2) if name in ("quantile", "ridge hinge") else (400, 2000, 20, 5e-2)
    OTHERS[f"{name}, small"] = partial(simulated, 200, 50, 10, 1e-2, **model), 0, 1
    OTHERS[f"{name}, large"] = partial(simulated, *large, **model), 0, 1
