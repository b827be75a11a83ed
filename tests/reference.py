"""The problem as the docs state it, in NumPy and for a convex solver. Nothing here uses jaxreg's engine."""

from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import clarabel
import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit, log_softmax, logsumexp, softmax, xlogy

import jaxreg

FAMILIES = ["gaussian", "binomial", "poisson"]
DATA = Path(__file__).parents[2] / "shared" / "data"


def real_data(name):
    if not DATA.is_dir():
        pytest.skip("the real data sets are not in ../shared/data")
    return dict(np.load(DATA / f"{name}.npz"))


def slow(*values, **options):
    """A case that is left out by default: each costs seconds of compiling."""
    return pytest.param(*values, marks=pytest.mark.slow, **options)


def marked(cases, quick):
    """Parameters, of which all but the `quick` ones are slow."""
    return [(pytest.param if case in quick else slow)(case, id=str(case)) for case in cases]


def simulate(family="gaussian", n=60, p=12, seed=0, rho=0.5):
    """Correlated columns with their own means and scales. The default shape is shared, to share programs."""
    rng = np.random.default_rng(seed)
    Z = np.sqrt(1 - rho) * rng.normal(size=(n, p)) + np.sqrt(rho) * rng.normal(size=(n, 1))
    eta = Z[:, :4] @ np.array([1, -0.8, 0.6, -0.4])[:p]
    y = {"gaussian": 3 * eta + rng.normal(size=n) + 2, "binomial": rng.random(n) < expit(1.5 * eta)}
    y["poisson"] = rng.poisson(np.exp(eta))
    X = (Z + rng.normal(size=p)) * rng.uniform(0.2, 5, p)
    three = np.c_[eta, Z[:, 1] - Z[:, -1], -eta / 2]
    y["multinomial"] = np.eye(3)[(1.5 * three + rng.gumbel(size=(n, 3))).argmax(1)]
    y["responses"] = 3 * three + rng.normal(size=(n, 3)) + [2, -5, 0]
    y["cox"] = np.c_[np.ceil(8 * rng.exponential(np.exp(-eta))), rng.random(n) < 0.75]  # With many ties.
    y["hinge"], y["heavy"] = y["binomial"], 3 * eta + rng.standard_t(2, n) + 2
    return X, y[family].astype(float)


GROUPS = np.array([3, 1, 1, 2, 3, 3, 0, 4, 2, 2, 5, 1])
BOX = dict(lower=np.where(np.arange(12) % 2, 0, -0.15), upper=np.where(np.arange(12) % 3, 0.3, np.inf))


def model(name, **shape):
    """X, y and the options of one of `MODELS`, with uneven weights and offsets."""
    response, options = MODELS[name]
    X, y = simulate(response, **shape)
    return X, y, options | uneven(len(X))


def lq(y, eta, q):
    return abs(y - eta) ** q / q


def uneven(n=60, seed=0):
    rng = np.random.default_rng(seed + 100)
    return dict(weights=rng.uniform(0.2, 3, n), offset=0.3 * rng.normal(size=n))


def penalties(p=12):
    """One of each kind, with uneven factors, and groups that are unequal and interleaved."""
    rng = np.random.default_rng(p)
    factors = rng.uniform(0.5, 2, p)
    labels, groups = np.unique(rng.integers(0, p // 2, p), return_inverse=True)
    return {
        "lasso": jaxreg.L1(factors),
        "ridge": jaxreg.L2(factors),
        "elastic net": jaxreg.ElasticNet(0.3, factors),
        "group lasso": jaxreg.GroupLasso(groups, factors=factors[: len(labels)]),
        "group elastic net": jaxreg.GroupLasso(groups, 0.6),
    }


MODELS = {
    "multinomial": ("multinomial", dict(family="multinomial")),
    "grouped multinomial": ("multinomial", dict(family="multinomial", penalty=jaxreg.GroupLasso(l1_ratio=0.9))),
    "responses": ("responses", dict(penalty=jaxreg.ElasticNet(0.7))),
    "multi-task": ("responses", dict(penalty=jaxreg.GroupLasso(GROUPS))),
    "efron": ("cox", dict(family="cox")),
    "breslow": ("cox", dict(family=jaxreg.Cox("breslow"), penalty=jaxreg.ElasticNet())),
    "huber": ("heavy", dict(family=jaxreg.Huber(1.0), penalty=jaxreg.ElasticNet(0.8))),
    "lq": ("heavy", dict(family=jaxreg.Loss(lq, (1.5,)))),
    "quantile": ("heavy", dict(family=jaxreg.Quantile(0.3))),
    "hinge": ("hinge", dict(family="hinge", penalty=jaxreg.GroupLasso(GROUPS, 0.8))),
    "sparse group": ("gaussian", dict(penalty=jaxreg.SparseGroupLasso(GROUPS, 0.6))),
    "bounds": ("gaussian", BOX),
    "bounded groups": ("binomial", dict(family="binomial", penalty=jaxreg.SparseGroupLasso(GROUPS, 0.3), **BOX)),
}


class Program:
    """A conic program. An expression is a sparse matrix over the variables, of which the first is the constant 1."""

    SIZE = 20_000

    def __init__(self):
        self.used, self.rows, self.cones = 1, [], []
        self.linear, self.squares = np.zeros(self.SIZE), np.zeros(self.SIZE)

    def variables(self, count):
        self.used += count
        return sparse.eye_array(count, self.SIZE, k=self.used - count, format="csr")

    def constant(self, values):
        return sparse.csr_array(np.reshape(values, (-1, 1)).astype(float)) @ sparse.eye_array(1, self.SIZE)

    def require(self, expression, *cones):
        self.rows.append(expression), self.cones.extend(cones)

    def nonnegative(self, expression):
        self.require(expression, clarabel.NonnegativeConeT(expression.shape[0]))

    def above(self, *expressions):
        """New variables that are at least each of these."""
        top = self.variables(expressions[0].shape[0])
        for expression in expressions:
            self.nonnegative(top - expression)
        return top

    def square(self, expression, weights):
        own = self.variables(expression.shape[0])
        self.require(own - expression, clarabel.ZeroConeT(expression.shape[0]))
        self.squares += weights @ own

    def triples(self, cone, *parts):
        count = parts[0].shape[0]
        self.require(sparse.vstack(parts, format="csr")[np.arange(3 * count).reshape(3, -1).T.ravel()], *[cone] * count)

    def exp(self, x):
        top = self.variables(x.shape[0])
        self.triples(clarabel.ExponentialConeT(), x, self.constant(np.ones(x.shape[0])), top)
        return top

    def log_sum_exp(self, x, shares):
        """At least log(shares @ exp(x))."""
        top, shares = self.variables(shares.shape[0]), sparse.coo_array(shares)
        terms = self.exp(sparse.csr_array(x)[shares.col] - top[shares.row])
        sums = sparse.csr_array((shares.data, (shares.row, np.arange(shares.nnz))))
        self.nonnegative(self.constant(np.ones(shares.shape[0])) - sums @ terms)
        return top

    def solve(self):
        settings, used = clarabel.DefaultSettings(), slice(1, self.used)
        settings.verbose, settings.tol_gap_abs, settings.tol_gap_rel, settings.tol_feas = False, 1e-13, 1e-12, 1e-11
        A, P = sparse.vstack(self.rows, format="csc"), sparse.diags_array(self.squares[used] + 1e-30, format="csc")
        solver = clarabel.DefaultSolver(P, self.linear[used], -A[:, used], A[:, 0].toarray(), self.cones, settings)
        return np.r_[1, solver.solve().x, np.zeros(self.SIZE - self.used)]


@dataclass
class Problem:
    """Coefficients are (..., p) or, if y has K columns of outputs, (..., p, K)."""

    X: np.ndarray
    y: np.ndarray
    family: object = "gaussian"
    penalty: object = jaxreg.L1()
    weights: object = 1.0
    offset: object = 0.0
    intercept: bool = True
    standardize: bool = True
    lower: object = -np.inf
    upper: object = np.inf

    def __post_init__(self):
        self.X, self.y = np.asarray(self.X, float), np.asarray(self.y, float)
        self.name = getattr(self.family, "name", self.family)
        self.w = self.weights * np.ones(len(self.y))
        self.w /= self.w.sum()
        self.tail = () if self.name == "cox" else self.y.shape[1:]
        self.K = int(np.prod(self.tail))
        if self.tail and np.ndim(self.offset) == 1:
            self.offset = self.offset[:, None] * np.ones(self.K)
        self.centred, self.intercept = self.intercept or self.name == "cox", self.intercept and self.name != "cox"
        self.centre = self.w @ self.X * self.centred
        self.s = self.spread(self.X) if self.standardize else np.ones(self.X.shape[1])

    def spread(self, a):
        return np.sqrt(self.w @ (a - self.w @ a * self.centred) ** 2)

    @cached_property
    def blocks(self):
        """Which coefficients each block has, and the factors on its norm and on half its squared norm."""
        penalty, groups, p = self.penalty, getattr(self.penalty, "groups", None), self.X.shape[1]
        group = np.arange(p) if groups is None else np.unique(groups, return_inverse=True)[1]
        ratio = getattr(penalty, "l1_ratio", float(not isinstance(penalty, jaxreg.L2)))
        factors = np.ones(group.max() + 1) * (1 if penalty.factors is None else penalty.factors)
        scaled = hasattr(penalty, "l1_ratio") and self.standardize and self.name in ("gaussian", "huber", "quantile")
        unit = np.sqrt(np.mean(self.spread(self.y - self.offset) ** 2)) if scaled else 1
        mix = getattr(penalty, "mix", 0)
        self.within = mix * factors[group].repeat(self.K)
        l1, l2 = factors * ratio * (1 - mix) * np.sqrt(np.bincount(group)), factors * (1 - ratio) / unit
        if not hasattr(penalty, "groups"):
            return sparse.eye_array(p * self.K, format="csr"), l1.repeat(self.K), l2.repeat(self.K)
        return sparse.csr_array((np.ones(p * self.K), (group.repeat(self.K), np.arange(p * self.K)))), l1, l2

    @cached_property
    def risk_sets(self):
        """For each event, its term's weight, each row's weight in its risk set, and the least that their sum can be."""
        (time, event), efron = self.y.T, getattr(self.family, "ties", "efron") == "efron"
        terms = []
        for moment in np.unique(time[(event > 0) & (self.w > 0)]):
            tied = (time == moment) & (event > 0) & (self.w > 0)
            for k in range(d := tied.sum()):
                shares = self.w * ((time >= moment) - efron * k / d * tied)
                terms.append((self.w[tied].mean(), shares, shares[tied].sum()))
        return tuple(map(np.array, zip(*terms, strict=True)))

    def link(self, coef, intercept):
        coef, intercept = np.asarray(coef, float), np.asarray(intercept, float)
        if self.tail:
            return self.X @ coef + intercept[..., None, :] + self.offset
        return coef @ self.X.T + intercept[..., None] + self.offset

    def loss(self, eta):
        y, family = self.y, self.family
        match self.name:
            case "gaussian":
                return (y - eta) ** 2 / 2
            case "binomial":
                return np.logaddexp(0, eta) - y * eta + xlogy(y, y) + xlogy(1 - y, 1 - y)
            case "poisson":
                return np.exp(eta) - y * eta + xlogy(y, y) - y
            case "multinomial":
                return xlogy(y, y) - y * log_softmax(eta, -1)
            case "huber":
                size = abs(y - eta)
                return np.where(size < family.delta, size**2 / 2, family.delta * (size - family.delta / 2))
            case "quantile":
                return np.maximum(family.q * (y - eta), (family.q - 1) * (y - eta))
            case "hinge":
                return np.maximum(0, 1 - (2 * y - 1) * eta)
        return lq(y, eta, *family.parameters)

    def mean_loss(self, eta):
        if self.name == "cox":
            weights, shares, least = self.risk_sets
            return (logsumexp(eta[..., None, :], -1, shares) - np.log(least)) @ weights - eta @ (self.w * self.y[:, 1])
        return (self.loss(eta).sum(-1) if self.tail else self.loss(eta)) @ self.w

    def standardized(self, coef):
        coef = np.asarray(coef, float)
        return coef.reshape(*coef.shape[: -1 - len(self.tail)], -1) * self.s.repeat(self.K)

    def objective(self, coef, intercept, lam):
        (members, l1, l2), b = self.blocks, self.standardized(coef)
        squares = b**2 @ members.T
        penalty = np.sqrt(squares) @ l1 + squares @ l2 / 2 + abs(b) @ self.within
        return self.mean_loss(self.link(coef, intercept)) + np.asarray(lam) * penalty

    def of(self, model):
        return self.objective(model.coef, model.intercept, model.lam if hasattr(model, "lam") else model.lambdas)

    def violation(self, path):
        """How far each fit of a canonical family is from the optimality conditions, relative to its lambda."""
        members, l1, l2 = self.blocks
        means = {"gaussian": np.asarray, "binomial": expit, "poisson": np.exp, "multinomial": partial(softmax, axis=-1)}
        residual = means[self.name](self.link(path.coef, path.intercept)) - self.y
        slope = residual.reshape(len(path), -1, self.K) * self.w[:, None] / np.asarray(path.lambdas)[:, None, None]
        b = self.standardized(path.coef)
        norm = np.sqrt(b**2 @ members.T)
        gradient = (((self.X - self.centre) / np.where(self.s > 0, self.s, np.inf)).T @ slope).reshape(b.shape)
        gradient += b * ((l2 + l1 / np.where(norm > 0, norm, np.inf)) @ members)
        excess = np.sqrt(gradient**2 @ members.T) - l1 * (norm == 0)
        return np.maximum(excess.max(1), abs(slope.sum(1)).max(1) * self.intercept)

    def _add_loss(self, program, eta):
        y, w, family, n = self.y.ravel(), self.w.repeat(self.K), self.family, len(self.y)
        zero, one = 0 * eta, program.constant(np.ones(eta.shape[0]))
        residual = None if self.name == "cox" else program.constant(y) - eta
        match self.name:
            case "gaussian":
                program.square(residual, w)
            case "binomial":
                both = sparse.hstack([sparse.eye_array(n)] * 2)
                program.linear += w @ program.log_sum_exp(sparse.vstack([eta, zero]), both) - (w * y) @ eta
            case "poisson":
                program.linear += w @ program.exp(eta) - (w * y) @ eta
            case "multinomial":
                program.linear += self.w @ program.log_sum_exp(eta, np.eye(n).repeat(self.K, 1)) - (w * y) @ eta
            case "cox":
                weights, shares, _ = self.risk_sets
                program.linear += weights @ program.log_sum_exp(eta, shares * n) - (w * self.y[:, 1]) @ eta
            case "huber":
                wild = program.variables(n)
                program.square(residual - wild, w)
                program.linear += family.delta * w @ program.above(wild, -wild)
            case "quantile":
                program.linear += w @ program.above(family.q * residual, (family.q - 1) * residual)
            case "hinge":
                program.linear += w @ program.above(zero, one - sparse.diags_array(2 * y - 1) @ eta)
            case _:
                (q,), top = family.parameters, program.variables(n)
                program.triples(clarabel.PowerConeT(1 / q), top, one, residual)
                program.linear += w @ top / q

    def solve(self, lam):
        """The coefficients and the intercept, by Clarabel's interior-point method."""
        (members, l1, l2), (n, p), K = self.blocks, self.X.shape, self.K
        scale, program = np.where(self.s > 0, self.s, np.inf), Program()
        first, b = program.variables(K), program.variables(p * K)
        design = np.c_[np.ones(n) * self.intercept, (self.X - self.centre) / scale]
        eta = sparse.kron(sparse.csr_array(design), np.eye(K), "csr") @ sparse.vstack([first, b])
        self._add_loss(program, eta + program.constant(self.offset * np.ones((n, *self.tail))))
        program.squares += lam * (l2 @ members) @ b
        for g in np.flatnonzero(l1):
            norm, own = program.variables(1), b[members[[g]].indices]
            program.require(sparse.vstack([norm, own]), clarabel.SecondOrderConeT(1 + own.shape[0]))
            program.linear += lam * l1[[g]] @ norm
        if len(used := np.flatnonzero(self.within)):
            program.linear += lam * self.within[used] @ program.above(b[used], -b[used])
        for sign, bound in (-1, self.lower), (1, self.upper):
            bound = (bound * scale).repeat(K) if np.isfinite(bound).any() else np.empty(0)
            if len(used := np.flatnonzero(np.isfinite(bound))):
                program.nonnegative(sign * (program.constant(bound[used]) - b[used]))
        x = program.solve()
        coef = (b @ x).reshape(p, K) / scale[:, None]
        coef = np.clip(coef.T, self.lower, self.upper).T.reshape(p, *self.tail)
        return coef, ((first @ x).reshape(self.tail) - self.centre @ coef) * self.intercept

    def optimum(self, lambdas):
        return np.array([self.objective(*self.solve(lam), lam) for lam in np.asarray(lambdas)])

    def assert_certified(self, path, every=5):
        """The gap bounds the distance from the solver's objective, and the solver is no worse either."""
        path = path[::-every]
        error = 1 - self.optimum(path.lambdas) / self.of(path)
        assert (error <= path.gap + 1e-12).all(), (error, path.gap)
        assert (error > -1e-5).all(), error


REAL_MODELS = {
    "srbct": dict(family="multinomial"),
    "srbct grouped": dict(family="multinomial", penalty=jaxreg.GroupLasso()),
    "veteran": dict(family="cox"),
    "veteran breslow": dict(family=jaxreg.Cox("breslow")),
    "sorlie": dict(family="cox"),
    "sorlie breslow": dict(family=jaxreg.Cox("breslow")),
}


def real_problem(name):
    data, model = real_data(name.split()[0]), REAL_MODELS[name]
    y = np.eye(4)[data["y"]] if "y" in data else np.c_[data["time"], data["event"]]
    return Problem(data["X"], y, **model), model
