"""The problem as the docs state it, in NumPy and for a convex solver. Nothing here uses jaxreg's engine."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import clarabel
import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit, xlogy

import jaxreg

FAMILIES = ["gaussian", "binomial", "poisson"]
DATA = Path(__file__).parents[2] / "shared" / "data"


def real_data(name):
    if not DATA.is_dir():
        pytest.skip("the real data sets are not in ../shared/data")
    return dict(np.load(DATA / f"{name}.npz"))


def simulate(family="gaussian", n=60, p=12, seed=0, rho=0.5):
    """Correlated columns with their own means and scales. The default shape is shared, to share programs."""
    rng = np.random.default_rng(seed)
    Z = np.sqrt(1 - rho) * rng.normal(size=(n, p)) + np.sqrt(rho) * rng.normal(size=(n, 1))
    eta = Z[:, :4] @ np.array([1, -0.8, 0.6, -0.4])[:p]
    y = {"gaussian": 3 * eta + rng.normal(size=n) + 2, "binomial": rng.random(n) < expit(1.5 * eta)}
    y["poisson"] = rng.poisson(np.exp(eta))
    return (Z + rng.normal(size=p)) * rng.uniform(0.2, 5, p), y[family].astype(float)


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


@dataclass
class Problem:
    X: np.ndarray
    y: np.ndarray
    family: str = "gaussian"
    penalty: object = jaxreg.L1()
    weights: object = 1.0
    offset: object = 0.0
    intercept: bool = True
    standardize: bool = True

    def __post_init__(self):
        self.X, self.y = np.asarray(self.X, float), np.asarray(self.y, float)
        self.w = self.weights * np.ones(len(self.y))
        self.w /= self.w.sum()
        self.centre = self.w @ self.X * self.intercept
        self.s = self.spread(self.X) if self.standardize else np.ones(self.X.shape[1])

    def spread(self, a):
        return np.sqrt(self.w @ (a - self.w @ a * self.intercept) ** 2)

    @cached_property
    def blocks(self):
        """Which columns each block has, and the factors on its norm and on half its squared norm."""
        penalty, groups = self.penalty, getattr(self.penalty, "groups", None)
        group = np.arange(self.X.shape[1]) if groups is None else np.unique(groups, return_inverse=True)[1]
        members = sparse.csr_array((np.ones(len(group)), (group, np.arange(len(group)))))
        ratio = getattr(penalty, "l1_ratio", float(isinstance(penalty, jaxreg.L1)))
        factors = np.ones(members.shape[0]) * (1 if penalty.factors is None else penalty.factors)
        scaled = hasattr(penalty, "l1_ratio") and self.standardize and self.family == "gaussian"
        unit = self.spread(self.y - self.offset) if scaled else 1
        return members, factors * ratio * np.sqrt(members.sum(1)), factors * (1 - ratio) / unit

    def link(self, coef, intercept):
        return np.asarray(coef, float) @ self.X.T + np.asarray(intercept, float)[..., None] + self.offset

    def loss(self, eta):
        y = self.y
        if self.family == "gaussian":
            return (y - eta) ** 2 / 2
        if self.family == "binomial":
            return np.logaddexp(0, eta) - y * eta + xlogy(y, y) + xlogy(1 - y, 1 - y)
        return np.exp(eta) - y * eta + xlogy(y, y) - y

    def objective(self, coef, intercept, lam):
        members, l1, l2 = self.blocks
        squares = (np.asarray(coef, float) * self.s) ** 2 @ members.T
        return self.loss(self.link(coef, intercept)) @ self.w + np.asarray(lam) * (
            np.sqrt(squares) @ l1 + squares @ l2 / 2
        )

    def of(self, model):
        return self.objective(model.coef, model.intercept, model.lam if hasattr(model, "lam") else model.lambdas)

    def violation(self, path):
        """How far each fit is from the optimality conditions, relative to its lambda."""
        members, l1, l2 = self.blocks
        mean = {"gaussian": np.asarray, "binomial": expit, "poisson": np.exp}[self.family]
        slope = self.w * (mean(self.link(path.coef, path.intercept)) - self.y) / np.asarray(path.lambdas)[:, None]
        b = np.asarray(path.coef) * self.s
        norm = np.sqrt(b**2 @ members.T)
        gradient = slope @ (self.X - self.centre) / np.where(self.s > 0, self.s, np.inf)
        gradient += b * ((l2 + l1 / np.where(norm > 0, norm, np.inf)) @ members)
        excess = np.sqrt(gradient**2 @ members.T) - l1 * (norm == 0)
        return np.maximum(excess.max(1), abs(slope.sum(1)) * self.intercept)

    def solve(self, lam):
        """The coefficients and the intercept, by Clarabel's interior-point method."""
        members, l1, l2 = self.blocks
        (n, p), m = self.X.shape, len(l1)
        scale = np.where(self.s > 0, self.s, np.inf)
        # The variables: the intercept, b, a bound on each block's norm, and three for each row.
        eye = sparse.eye_array(1 + p + m + 3 * n, format="csr")
        first, b, norms, t, u, v = (eye[i] for i in np.split(np.arange(eye.shape[0]), np.cumsum([1, p, m, n, n])))
        eta = (
            sparse.csr_array(np.ones((n, 1)) * self.intercept) @ first
            + sparse.csr_array((self.X - self.centre) / scale) @ b
        )
        offset, zero, one, nothing = self.offset * np.ones(n), np.zeros(n), np.ones(n), 0 * t
        rows, constants, cones = [], [], []

        def require(matrix, constant, kinds):
            rows.append(matrix), constants.append(constant), cones.extend(kinds)

        def exponential(x, shift, bound):
            """exp(x + shift) <= bound."""
            order = np.arange(3 * n).reshape(3, n).T.ravel()
            matrix = sparse.vstack([x, nothing, bound], format="csr")
            require(matrix[order], np.r_[shift, one, zero][order], [clarabel.ExponentialConeT()] * n)

        quadratic, linear = lam * (l2 @ members) @ b + 1e-30, lam * l1 @ norms
        if self.family == "gaussian":
            require(t - eta, self.y - offset, [clarabel.ZeroConeT(n)])
            quadratic += self.w @ t
        else:
            linear += self.w @ t - (self.w * self.y) @ eta
        if self.family == "poisson":
            exponential(eta, offset, t)
        if self.family == "binomial":
            exponential(eta - t, offset, u), exponential(-t, zero, v)
            require(-u - v, one, [clarabel.NonnegativeConeT(n)])
        for g in np.flatnonzero(l1):
            size = 1 + len(columns := members[[g]].indices)
            require(sparse.vstack([norms[[g]], b[columns]]), np.zeros(size), [clarabel.SecondOrderConeT(size)])

        settings = clarabel.DefaultSettings()
        settings.verbose, settings.tol_gap_abs, settings.tol_gap_rel, settings.tol_feas = False, 1e-13, 1e-12, 1e-11
        P, A = sparse.diags_array(quadratic, format="csc"), -sparse.vstack(rows, format="csc")
        x = np.array(clarabel.DefaultSolver(P, linear, A, np.concatenate(constants), cones, settings).solve().x)
        coef = x[1 : 1 + p] / scale
        return coef, x[0] * self.intercept - self.centre @ coef

    def optimum(self, lambdas):
        return np.array([self.objective(*self.solve(lam), lam) for lam in np.asarray(lambdas)])

    def assert_certified(self, path, every=5):
        """The gap bounds the distance from the solver's objective, and the solver is no worse either."""
        path = path[::-every]
        error = 1 - self.optimum(path.lambdas) / self.of(path)
        assert (error <= path.gap + 1e-12).all(), (error, path.gap)
        assert (error > -1e-5).all(), error
