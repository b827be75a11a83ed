"""The derivative of a solution, by the implicit function theorem on its support.

The engine runs on `frozen` inputs. `with_derivative` then gives each of its answers the derivative of a
formula that has the same value, and that is only evaluated if someone differentiates.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.custom_derivatives import SymbolicZero
from jax.scipy.linalg import cho_factor, cho_solve

from jaxreg._arrays import divide, dot
from jaxreg.engine import working_set
from jaxreg.engine.hessians import Hessian, Matrix, Product
from jaxreg.engine.linalg import inner
from jaxreg.engine.plan import WINDOW
from jaxreg.engine.prepare import Settings, null_derivatives
from jaxreg.engine.problem import Data, Member
from jaxreg.engine.solvers.model import Iterate
from jaxreg.engine.solvers.project import minimize
from jaxreg.engine.spectrum import ridge_range
from jaxreg.engine.views import Rows, restrict
from jaxreg.penalties.terms import Terms

FACTORED = 512
"""Up to this capacity, one fit's Hessian is quicker to factor than to iterate on."""


def frozen[T](tree: T) -> T:
    """Without derivatives. Outside `jit` and `vmap`, that leaves concrete values."""
    return jax.tree.map(lambda a: lax.stop_gradient(a) if isinstance(a, jax.core.Tracer) else a, tree)


@jax.custom_jvp
def is_differentiated(tree: Any) -> Any:
    """Known only when the program runs, since `grad` may be applied to a function that `jit` has traced."""
    return jnp.array(False)


is_differentiated.defjvp(lambda *_: (jnp.array(True), np.zeros((), jax.dtypes.float0)), symbolic_zeros=True)


def sharp_tolerance(data: Data) -> Array:
    """The gap that leaves the right support, and the coefficients accurate enough for a derivative.

    The gap of least squares without a ridge part falls as the error does. Any other falls as its square.
    """
    linear, squared = (1e-8, 1e-13) if data.y.dtype == np.float64 else (3e-5, 1e-6)
    return jnp.where(data.family.quadratic & (data.terms.ridge == 0).all(), linear, squared).astype(data.y.dtype)


def _tangent(function: Callable[..., Any], primals: Any, tangents: Any) -> Any:
    """`jax.jvp`, without making arrays of zeros for the arguments that do not vary."""
    (leaves, tree), changes = jax.tree.flatten(primals), jax.tree.leaves(tangents)
    moving = [i for i, change in enumerate(changes) if not isinstance(change, SymbolicZero)]

    def of_moving(*values: Array) -> Any:
        given = dict(zip(moving, values, strict=True))
        return function(*jax.tree.unflatten(tree, [given.get(i, leaf) for i, leaf in enumerate(leaves)]))

    return jax.jvp(of_moving, [leaves[i] for i in moving], [changes[i] for i in moving])[1]


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def with_derivative(formula: Callable[..., Any], value: Any, *arguments: Any) -> Any:
    """`value`, which equals `formula(*arguments)`."""
    return value


@partial(with_derivative.defjvp, symbolic_zeros=True)
def _formula_rule(formula: Callable[..., Any], primals: Any, tangents: Any) -> tuple[Any, Any]:
    return with_derivative(formula, *primals), _tangent(formula, primals[1:], tangents[1:])


def _derivatives(data: Data, member: Member, b: Array) -> tuple[Array, Array]:
    """Each row's weighted slope and curvature. A row of weight 0 counts, since that weight has a derivative."""
    eta, y = member.columns(data).times(b) + data.offset[:, None], data.y[:, None]
    usable = jnp.isfinite(data.family.derivatives(y, lax.stop_gradient(eta))[1])
    slope, curvature = data.family.derivatives(y, jnp.where(usable, eta, 0))
    weights = data.weights_of(member.train)[:, None]
    return weights * slope, weights * curvature


def _restandardized(settings: Settings, data: Data, member: Member) -> Member:
    """The member, with its standardizing as a function of the data."""
    weights, p = data.weights_of(member.train), len(member.mean)
    _, mean, scale = settings.scaling.columns(data.X, weights, jnp.arange(p) == p - 1)
    return member._replace(mean=mean[:, 0], scale=scale[:, 0], unit=settings.scaling.unit(data, weights), products=None)


def _stationarity(settings: Settings, data: Data, member: Member, lam: Array, b: Array) -> Array:
    """The objective's gradient on the support. The coordinates of `b` stay those of the frozen member."""
    now = _restandardized(settings, data, member)
    stretch = divide(member.scale, now.scale)[:, None]
    gradient = member.columns(data).back(_derivatives(data, member, b)[0])
    return gradient + stretch * data.terms.at(lam, now.unit).slope(stretch * b)


def _support(terms: Terms, member: Member, b: Array) -> Array:
    return ((terms.norm(b) > 0) | terms.smooth) & (member.scale > 0)[:, None]


def _solve_on(capacity: int, data: Data, member: Member, lam: Array, b: Array, support: Array, right: Array) -> Array:
    """The Hessian's equations for some fits whose supports have at most `capacity` features between them."""
    index = working_set.choose(data.terms, support.any(1).astype(jnp.float32), capacity)
    view, terms = restrict(data, member, index), data.terms.take(index).at(lam, member.unit)
    b, support, own = b[index], support[index], right[index]
    hessian: Hessian
    if isinstance(view, Rows):
        hessian = Product(view.columns, view.weights * view.derivatives(view.predictor(b))[1])
    else:
        hessian = Matrix(view.XX, jnp.ones_like(lam))
    diagonal, eps = jnp.broadcast_to(hessian.diagonal(), b.shape), jnp.finfo(b.dtype).eps

    def times(d: Array) -> Array:  # The damping keeps the answer finite where copies of a column share the support.
        return hessian.times(d) + jax.jvp(terms.slope, (b,), (d,))[1] + eps**0.75 * diagonal * d

    reach, size = support * divide(1, diagonal + terms.l2), jnp.abs(own).max(0)
    own = divide(own, size)
    start = Iterate(jnp.zeros_like(b), -own, jnp.zeros(len(lam), jnp.int32))
    if len(lam) == 1 and capacity <= FACTORED:  # Conjugate gradients then only refine, or step in if this fails.
        loss = (
            hessian.columns.gram(hessian.curvature[:, 0], b.dtype) if isinstance(hessian, Product) else hessian.matrix
        )
        wide, eye = jnp.broadcast_to(b, loss.shape), jnp.eye(capacity, dtype=b.dtype)
        matrix = loss + jax.jvp(terms.slope, (wide,), (eye,))[1] + eps**0.75 * diagonal * eye
        direct = cho_solve(cho_factor(jnp.where(support & support.T, matrix, eye), lower=True), own * support)
        direct = jnp.where(jnp.isfinite(direct).all(), direct, 0)
        start = start._replace(b=direct, gradient=times(direct) - own)
    enough = max(eps**1.5, 1e-18) * inner(reach * own, own)
    found = minimize(times, diagonal, start, reach, enough, 100 + 50 * support.sum(0).max()).b
    return jnp.zeros_like(right).at[index].set(found * size)


def _solve(data: Data, member: Member, lam: Array, b: Array, support: Array, right: Array) -> Array:
    """A window of lambdas at a time, each on the least capacity that holds it."""
    p, width = len(b), min(WINDOW, len(lam))
    capacities = [size for size in (64 << k for k in range(20)) if size < p / 2 and (size != 128 or p < 1024)] + [p]

    def window(part: tuple[Array, ...]) -> Array:
        rung = (part[2].any(1).sum() > jnp.array(capacities)).sum()
        return lax.switch(rung, [partial(_solve_on, size, data, member) for size in capacities], *part)

    parts = lam.reshape(-1, width), *(a.reshape(p, -1, width).swapaxes(0, 1) for a in (b, support, right))
    return lax.map(window, parts).swapaxes(0, 1).reshape(b.shape)


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _solution(settings: Settings, data: Data, member: Member, lam: Array, b: Array) -> Array:
    """`b`, (p, lambdas), as a function of the problem that it solves."""
    return b


@partial(_solution.defjvp, symbolic_zeros=True)
def _implicit_rule(settings: Settings, primals: Any, tangents: Any) -> tuple[Array, Array]:
    data, member, lam, _ = primals
    b = _solution(settings, *primals)
    support = _support(data.terms.at(lam, member.unit), member, b)

    def stationarity(data: Data, lam: Array, b: Array) -> Array:
        return jnp.where(support, _stationarity(settings, data, member, lam, b), 0)

    def times(d: Array) -> Array:
        return jax.jvp(partial(stationarity, data, lam), (b,), (d * support,))[1]

    def solve(_: Any, right: Array) -> Array:
        run = jax.custom_batching.sequential_vmap(_solve) if settings.shape.on_cpu else _solve
        return run(*frozen((data, member, lam, b)), support, right)

    change = _tangent(partial(stationarity, b=b), (data, lam), (tangents[0], tangents[2]))
    return b, lax.custom_linear_solve(times, -change, solve, symmetric=True)


def _standardized(member: Member, coef: Array, intercept: Array) -> Array:
    """The engine's `b` behind (lambdas, p) coefficients."""
    return divide(coef, member.scale).at[:, -1].set(divide(intercept + dot(coef, member.mean), member.scale[-1])).T


@partial(jax.jit, static_argnums=0)
def fits(
    settings: Settings, data: Data, members: Member, test: Array | None, lam: Array, coef: Array, intercept: Array
) -> Any:
    """The formula for every member's coefficients, intercepts, deviance ratios and held-out predictors."""

    def one(part: Any) -> Any:
        member, test, coef, intercept = part
        b = _solution(settings, data, member, lam, _standardized(member, coef, intercept))
        coef, weights = b.T * member.scale, data.weights_of(member.train)
        view = Rows(data.family, member.columns(data), data.y[:, None], data.offset[:, None], weights[:, None])
        eta = view.predictor(b)
        explained = 1 - divide(view.loss(eta), null_derivatives(data, weights, member.intercept)[0].sum())
        return coef, coef[:, -1] - dot(coef, member.mean), explained, None if test is None else eta[test].T

    return lax.map(one, (members, test, coef, intercept))


def _start(settings: Settings, data: Data, members: Member, coef: Array, intercept: Array) -> tuple[Member, Array]:
    """The first member, and its `b` with only the unpenalized columns."""
    member = jax.tree.map(lambda a: a[0], members)
    terms = Terms(jnp.where(data.terms.free, 0, 1).astype(coef.dtype), jnp.zeros_like(data.terms.ridge))
    b = jnp.where(data.terms.free, _standardized(member, coef[None], intercept[None]), 0)
    return member, _solution(settings, data._replace(terms=terms), member, jnp.ones(1, b.dtype), b)


@partial(jax.jit, static_argnums=0)
def top(settings: Settings, data: Data, members: Member, coef: Array, intercept: Array) -> Array:
    """The formula for the grid's first lambda, given the first member's fit there."""
    member, b = _start(settings, data, members, coef, intercept)
    gradient = _restandardized(settings, data, member).columns(data).back(_derivatives(data, member, b)[0])
    return data.terms.strength(gradient).max()


@partial(jax.jit, static_argnums=0)
def ridge_ends(settings: Settings, data: Data, members: Member) -> tuple[Array, Array]:
    """The formula for `ridge_range`."""
    ones = jnp.arange(settings.shape.p)[:, None] == settings.shape.p - 1
    null = data._replace(terms=Terms((~ones).astype(data.y.dtype), jnp.zeros_like(data.terms.ridge)))
    member, b = _start(settings, null, members, jnp.zeros_like(members.mean[0]), members.intercept[0])
    member = _restandardized(settings, data, member)._replace(intercept=b[-1, 0] * member.scale[-1])
    return ridge_range(data, jax.tree.map(lambda a: a[None], member))
