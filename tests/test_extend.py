"""A family and a penalty from outside the package, made of public names alone."""

import inspect

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import BOX, Problem, marked, simulate, uneven
from scipy import optimize, stats

import jaxreg
from jaxreg.extend import Family, Separable, namespace, pytree


@pytree
class NegativeBinomial(Family):
    """Counts with the mean mu = e^eta and the variance mu + mu^2 / theta."""

    theta: float
    name = "negative binomial"
    bounds = (0, np.inf)
    separates = True

    def check(self, checks):
        checks.require(self.theta > 0, "theta must be above 0")

    def loss(self, y, eta):
        xp, theta = namespace(y, eta, self.theta), self.theta
        own = y * (xp.log(xp.where(y > 0, y, 1)) - eta)
        return own + (y + theta) * (xp.logaddexp(xp.log(theta), eta) - xp.log(y + theta))

    def mean(self, eta):
        return namespace(eta).exp(eta)


@pytree
class ReverseHuber(Separable):
    """The lasso up to `delta`, and a parabola beyond."""

    delta: float

    def cost(self, size):
        return size + jnp.maximum(size - self.delta, 0) ** 2 / (2 * self.delta)


@pytree
class Bridge(Separable):
    power: float

    def cost(self, size):
        return size**self.power


@pytree
class Hyperbola(Separable):
    """It has no kink, and it ends in a straight line."""

    def cost(self, size):
        return jnp.sqrt(0.01 + size**2)


X, COUNTS = simulate("poisson")
FAMILY, PENALTY = NegativeBinomial(3.0), ReverseHuber(0.2)
OWN = dict(family=FAMILY, penalty=PENALTY)
LAMBDAS = np.geomspace(0.5, 0.005, 16)


def cost(penalty, size):
    match penalty:
        case ReverseHuber(delta):
            return np.where(size <= delta, size, (size**2 + delta**2) / (2 * delta))
        case Bridge(power):
            return size**power
    return np.hypot(0.1, size) - 0.1


def deviance(y, eta, theta=FAMILY.theta):
    def likelihood(mean):
        return stats.nbinom.logpmf(y, theta, theta / (theta + mean))

    return 2 * (likelihood(y) - likelihood(np.exp(eta)))


class Outside(Problem):
    """The objective from SciPy's density and the textbook's penalty, and its minimum by L-BFGS."""

    def loss(self, eta):
        return deviance(self.y, eta, self.family.theta) / 2 if self.name == FAMILY.name else super().loss(eta)

    def penalized(self, coef, intercept, lam, size):
        factors = np.ones(len(self.s)) if self.penalty.factors is None else self.penalty.factors
        return self.mean_loss(self.link(coef, intercept)) + lam * (cost(self.penalty, size) @ factors.repeat(self.K))

    def objective(self, coef, intercept, lam):
        return self.penalized(coef, intercept, lam, abs(self.standardized(coef)))

    def solve(self, lam):
        """It is smooth in the positive and the negative parts of b."""
        K, shape = self.K, (len(self.s), *self.tail)

        def parts(x):
            up, down = x[K:].reshape(2, -1)
            coef = ((up - down) / self.s.repeat(K)).reshape(shape)
            return coef, x[:K].reshape(self.tail) - self.centre @ coef, lam, up + down

        most = np.r_[np.full(K, np.inf), (self.upper * self.s).repeat(K), (-self.lower * self.s).repeat(K)]
        bounds = optimize.Bounds(np.where(np.arange(len(most)) < K, -np.inf, 0), most)
        options = dict(ftol=1e-15, gtol=1e-10, maxfun=10**6)
        found = optimize.minimize(
            lambda x: self.penalized(*parts(x)), np.zeros(len(most)), bounds=bounds, options=options
        )
        return parts(found.x)[:2]


def test_each_takes_under_30_lines():
    assert max(len(inspect.getsourcelines(own)[0]) for own in (NegativeBinomial, ReverseHuber)) < 30


@pytest.fixture(scope="module")
def cv():
    return jaxreg.cross_validate(X, COUNTS, lambdas=LAMBDAS, folds=np.arange(60) % 3, **OWN)


def test_cross_validation(cv):
    Outside(X, COUNTS, **OWN).assert_certified(cv.path)
    sizes = abs(cv.path[8].coef) * X.std(0)
    assert set(np.digitize(sizes, [0, PENALTY.delta], right=True)) == {0, 1, 2}  # Every piece of the penalty is used.
    train = np.arange(60) % 3 > 0
    coef, intercept = Outside(X[train], COUNTS[train], **OWN).solve(LAMBDAS[8])
    assert cv.scores[0, 8] == pytest.approx(deviance(COUNTS, X @ coef + intercept)[~train].mean(), rel=1e-3)
    assert_allclose(cv.predict(X), np.exp(X @ cv.best.coef + cv.best.intercept), rtol=1e-12)
    assert "negative binomial, ReverseHuber" in str(cv)


def test_a_batch_and_its_gradients(x64):
    def error(numbers):
        lam, theta, delta = numbers
        fit = jaxreg.fit(X, COUNTS, lam, family=NegativeBinomial(theta), penalty=ReverseHuber(delta))
        return jnp.mean((fit.predict(X) - COUNTS) ** 2), fit

    point, steps = np.array([0.05, 3.0, 0.2]), 1e-5 * np.eye(3)
    batch = np.vstack([point, point + steps, point - steps, point * [1, -1, 1], point * [1, 1, -1]])
    (errors, fits), gradients = jaxreg.batched(jax.value_and_grad(error, has_aux=True))(batch)
    assert fits.converged.tolist() == [True] * 7 + [False] * 2 and np.isnan(fits.coef[7:]).all()
    assert_allclose(fits.coef[0], Outside(X, COUNTS, **OWN).solve(0.05)[0], atol=1e-5)
    assert_allclose(gradients[0], (errors[1:4] - errors[4:7]) / 2e-5, rtol=1e-4)


def test_saving_names_the_class(cv, tmp_path):
    file = tmp_path / "fit.npz"
    jaxreg.save([cv, PENALTY], file)
    loaded, penalty = jaxreg.load(file, classes=[NegativeBinomial, ReverseHuber])
    assert_array_equal(loaded.predict(X), cv.predict(X))
    assert str(loaded) == str(cv) and repr(penalty) == repr(PENALTY)
    changed = pytree(type("NegativeBinomial", (Family,), {"__annotations__": {"dispersion": float}}))
    for classes in [], [changed]:
        with pytest.raises(ValueError, match=r"pass classes=\[NegativeBinomial\], with the fields \['theta'\]"):
            jaxreg.load(file, classes=classes)


def test_mistakes_are_named():
    class Undecorated(Family):
        name = "undecorated"

    for options, message in [
        (dict(family=Undecorated()), "Undecorated needs the decorator"),
        (dict(family=NegativeBinomial(0)), "theta must be above 0"),
        (dict(penalty=ReverseHuber(-1)), "must be convex"),
        (dict(penalty=Bridge(0.5)), "must be convex"),
        (dict(penalty=ReverseHuber(np.ones(12))), "delta must be one number"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            jaxreg.fit(X, COUNTS, 0.1, **options)
    with pytest.raises(ValueError, match="is no norm"):
        jaxreg.fit_constrained(X, COUNTS, 1.0, penalty=PENALTY)


FACTORS = np.r_[0, np.linspace(0.5, 2, 11)]
CASES = {
    "proximal": ("poisson", OWN | dict(solver="proximal_gradient")),
    "coordinate": ("poisson", dict(family=FAMILY, penalty=ReverseHuber(0.2, factors=FACTORS), solver="coordinate")),
    "bounds": ("gaussian", dict(penalty=PENALTY, **BOX)),
    "outputs": ("multinomial", dict(family="multinomial", penalty=PENALTY)),
    "bridge": ("gaussian", dict(penalty=Bridge(1.5))),
    "straight": ("gaussian", dict(penalty=Bridge(1))),
    "hyperbola": ("gaussian", dict(penalty=Hyperbola())),
}


@pytest.mark.parametrize("name", marked(CASES, quick=()))
def test_with_other_options(name):
    response, options = CASES[name]
    (X, y), options = simulate(response), options | uneven()
    path = jaxreg.fit_path(X, y, n_lambdas=16, **options)
    problem = Outside(X, y, **{key: value for key, value in options.items() if key != "solver"})
    problem.assert_certified(path)
    rough = jaxreg.fit_path(X, y, lambdas=path.lambdas, tol=0.3, **options)
    assert (1 - problem.of(path) / problem.of(rough) <= rough.gap + 1e-12).all()


@pytest.mark.slow
@pytest.mark.parametrize("penalty", [jaxreg.ElasticNet(), jaxreg.GroupLasso(np.arange(12) // 3)])
def test_the_family_with_the_package_s_penalties(penalty):
    path = jaxreg.fit_path(X, COUNTS, family=FAMILY, penalty=penalty, lambdas=LAMBDAS, tol=1e-10)
    problem, mean = Problem(X, COUNTS, "poisson", penalty), path.predict(X)
    problem.y = mean - FAMILY.theta * (mean - COUNTS) / (FAMILY.theta + mean)  # So that its slope is this family's.
    assert problem.violation(path).max() < 1e-4


@pytest.mark.slow
def test_a_family_of_labels():
    @pytree
    class SquaredHinge(Family):
        name = "squared hinge"
        response = "two classes"
        bounds = (0, 1)

        def loss(self, y, eta):
            return namespace(y, eta).maximum(1 - (2 * y - 1) * eta, 0) ** 2 / 2

    X, y = simulate("binomial")
    labels, sign = np.where(y, "yes", "no"), 2 * y - 1
    path = jaxreg.fit_path(X, labels, family=SquaredHinge(), lambdas=LAMBDAS, tol=1e-9)
    problem, eta = Problem(X, y), path.predict(X)
    problem.y = eta + sign * np.maximum(1 - sign * eta, 0)
    assert problem.violation(path).max() < 1e-4
    assert_array_equal(path.predict(X, kind="class"), np.where(eta > 0, "yes", "no"))


@pytest.mark.slow
def test_leave_one_out_on_wide_data():
    """`Bridge(2)` is twice `L2`, whose shortcut for wide data it must not take."""
    X, y = simulate(n=20, p=30)
    own = jaxreg.select.leave_one_out(X, y, penalty=Bridge(2), lambdas=LAMBDAS)
    assert_allclose(
        own.scores, jaxreg.select.leave_one_out(X, y, penalty=jaxreg.L2(), lambdas=2 * LAMBDAS).scores, 1e-2
    )
