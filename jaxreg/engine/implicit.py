"""The derivative of a solution, by the implicit function theorem on its support.

The engine runs on `frozen` inputs. `with_derivative` then gives each of its answers the derivative of a
formula that has the same value, and that is only evaluated if someone differentiates.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.custom_derivatives import SymbolicZero
from jax.scipy.linalg import cho_solve

from jaxreg._arrays import divide
from jaxreg.engine import working_set
from jaxreg.engine.hessians import Hessian, Product
from jaxreg.engine.linalg import inner
from jaxreg.engine.plan import WINDOW, Shape, unpacks
from jaxreg.engine.prepare import Settings
from jaxreg.engine.problem import Data, Member
from jaxreg.engine.solvers.inverse import factored
from jaxreg.engine.solvers.model import Iterate
from jaxreg.engine.solvers.project import minimize
from jaxreg.engine.spectrum import ridge_range
from jaxreg.engine.views import Rows, restrict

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

    Without a ridge part, the gap of a plain residual falls as the error does. Any other falls as its square.
    """
    linear, squared = (1e-8, 1e-13) if data.y.dtype == np.float64 else (3e-5, 1e-6)
    if data.family.kinked:  # Its derivative is that of a smoothed loss, which takes no such accuracy.
        return jnp.ones((), data.y.dtype)
    slow = data.family.quadratic or not data.family.canonical
    return jnp.where(slow & (data.terms.ridge == 0).all(), linear, squared).astype(data.y.dtype)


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


def _slope(data: Data, member: Member, b: Array) -> Array:
    """Each row's weighted slope. A row of weight 0 counts, since that weight has a derivative."""
    view = Rows.of(data, member.train, member.columns(data))
    eta = view.predictor(b)
    usable = jnp.isfinite(sum(view.family.derivatives(view.y, lax.stop_gradient(eta))))
    return view.weights * view.family.derivatives(view.y, jnp.where(usable, eta, 0))[0]


def restandardized(settings: Settings, data: Data, member: Member) -> Member:
    """The member, with its standardizing as a function of the data."""
    weights, p = data.weights_of(member.train), settings.shape.p
    columns = settings.scaling.columns(data.X, weights, jnp.arange(p) == p - 1)
    mean, scale = (a.repeat(settings.shape.outputs) for a in columns[1:])
    return member._replace(mean=mean, scale=scale, unit=settings.scaling.unit(data, weights), products=None)


def _stationarity(settings: Settings, data: Data, member: Member, lam: Array, b: Array) -> Array:
    """The objective's gradient on the support. The coordinates of `b` stay those of the frozen member."""
    now = restandardized(settings, data, member)
    stretch = divide(member.scale, now.scale)[:, None]
    gradient = member.columns(data).back(_slope(data, member, b))
    return gradient + stretch * data.terms.at(lam, now.unit).slope(stretch * b)


def _solve_on(
    shape: Shape, capacity: int, data: Data, member: Member, lam: Array, b: Array, support: Array, right: Array
) -> Array:
    """The Hessian's equations for some fits whose supports have at most `capacity` features between them."""
    index = working_set.choose(data.terms, support.any(1).astype(jnp.float32), capacity)
    view = restrict(data, member, index, not shape.entries or unpacks(shape, capacity // shape.outputs))
    terms = data.terms.take(index).at(lam, member.unit)
    b, support, own = b[index], support[index], right[index]
    hessian: Hessian
    if isinstance(view, Rows):
        eta = view.predictor(b)
        hessian = view.hessian(eta, view.derivatives(eta)[1])
    else:
        hessian = view.matrix(len(lam))
    diagonal, eps = jnp.broadcast_to(hessian.diagonal(), b.shape), jnp.finfo(b.dtype).eps

    def times(d: Array) -> Array:  # The damping keeps the answer finite where copies of a column share the support.
        return hessian.times(d) + jax.jvp(terms.slope, (b,), (d,))[1] + eps**0.75 * diagonal * d

    reach, size = support * divide(1, diagonal + terms.l2), jnp.abs(own).max(0)
    own = divide(own, size)
    start = Iterate(jnp.zeros_like(b), -own, jnp.zeros(len(lam), jnp.int32))
    if len(lam) == 1 and capacity <= FACTORED:  # Conjugate gradients then only refine, or step in if this fails.
        if isinstance(hessian, Product) and hessian.outputs == 1 and hessian.coupling is None:
            loss = hessian.columns.gram(hessian.curvature[:, 0], b.dtype)
        else:
            loss = hessian.times(jnp.eye(capacity, dtype=b.dtype))
        direct = cho_solve(factored(loss, terms, b, support), own * support)
        direct = jnp.where(jnp.isfinite(direct).all(), direct, 0)
        start = start._replace(b=direct, gradient=times(direct) - own)
    enough = max(eps**1.5, 1e-18) * inner(reach * own, own)
    found = minimize(times, diagonal, start, reach, enough, 100 + 50 * support.sum(0).max()).b
    return jnp.zeros_like(right).at[index].set(found * size)


def _solve(shape: Shape, data: Data, member: Member, lam: Array, b: Array, support: Array, right: Array) -> Array:
    """A window of lambdas at a time, each on the least capacity that holds it."""
    p, width, outputs = len(b), min(WINDOW, len(lam)), data.terms.outputs
    sizes = (64 << k for k in range(20))
    capacities = [size * outputs for size in sizes if size * outputs < p / 2 and (size != 128 or p < 1024)] + [p]

    def window(part: tuple[Array, ...]) -> Array:
        rung = (data.terms.by_column("max", part[2].any(1)).sum() > jnp.array(capacities)).sum()
        return lax.switch(rung, [partial(_solve_on, shape, size, data, member) for size in capacities], *part)

    parts = lam.reshape(-1, width), *(a.reshape(p, -1, width).swapaxes(0, 1) for a in (b, support, right))
    return lax.map(window, parts).swapaxes(0, 1).reshape(b.shape)


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _solution(settings: Settings, data: Data, member: Member, lam: Array, b: Array) -> Array:
    """`b`, (features, lambdas), as a function of the problem that it solves. Off its support it moves as given."""
    return b


@partial(_solution.defjvp, symbolic_zeros=True)
def _implicit_rule(settings: Settings, primals: Any, tangents: Any) -> tuple[Array, Array]:
    data, member, lam, _ = primals
    b = _solution(settings, *primals)
    support = frozen(member.terms(data)).at(lam, member.unit).support(b) & (member.scale > 0)[:, None]

    def stationarity(data: Data, lam: Array, b: Array) -> Array:
        return jnp.where(support, _stationarity(settings, data, member, lam, b), 0)

    def times(d: Array) -> Array:
        return jax.jvp(partial(stationarity, data, lam), (b,), (d * support,))[1]

    def solve(_: Any, right: Array) -> Array:
        run: Callable[..., Array] = partial(_solve, settings.shape)
        run = jax.custom_batching.sequential_vmap(run) if settings.shape.on_cpu else run
        return run(*frozen((data, member, lam, b)), support, right)

    given = tangents[3]
    change = _tangent(stationarity, (data, lam, b), (tangents[0], tangents[2], given))
    move = lax.custom_linear_solve(times, -change, solve, symmetric=True)
    return b, move if isinstance(given, SymbolicZero) else move + given


def _standardized(data: Data, member: Member, coef: Array) -> Array:
    """The engine's `b` behind (lambdas, features) coefficients. One that is at a bound follows that bound."""
    outputs = data.terms.outputs
    means = (coef * member.mean).reshape(len(coef), -1, outputs).sum(1)
    b = divide(coef.at[:, -outputs:].add(means), member.scale).T
    for bound, scaled in zip(data.terms.box or (), member.terms(data).box or (), strict=True):
        b = jnp.where((bound == coef.T) & (bound != 0), scaled, b)
    return b


@partial(jax.jit, static_argnums=0)
def fits(settings: Settings, data: Data, members: Member, test: Array | None, lam: Array, coef: Array) -> Any:
    """The formula for every member's coefficients, deviance ratios and held-out predictors."""
    outputs = settings.shape.outputs

    def one(part: Any) -> Any:
        member, test, coef = part
        b = _solution(settings, data, member, lam, _standardized(data, member, coef))
        coef, view = b.T * member.scale, Rows.of(data, member.train, member.columns(data))
        coef = coef.at[:, -outputs:].add(-(coef * member.mean).reshape(len(coef), -1, outputs).sum(1))
        eta = view.predictor(b)
        explained = 1 - divide(view.loss(eta), view.loss(view.null_predictor(member.intercept)))
        return (
            coef,
            explained,
            None if test is None else eta.reshape(-1, outputs * len(lam))[test].reshape(-1, len(lam)).T,
        )

    return lax.map(one, (members, test, coef))


def _start(settings: Settings, data: Data, members: Member, coef: Array) -> tuple[Member, Array]:
    """The first member, and its `b` with only the unpenalized columns."""
    member, free = jax.tree.map(lambda a: a[0], members), data.terms.free
    zeros = jnp.zeros(free.shape, coef.dtype)
    terms = replace(data.terms, sparse=zeros + ~free, ridge=zeros, within=None)
    b = jnp.where(free, _standardized(data, member, coef[None]), 0)
    return member, _solution(settings, data._replace(terms=terms), member, jnp.ones(1, b.dtype), b)


@partial(jax.jit, static_argnums=0)
def top(settings: Settings, data: Data, members: Member, coef: Array) -> Array:
    """The formula for the grid's first lambda, given the first member's fit there."""
    member, b = _start(settings, data, members, coef)
    gradient = restandardized(settings, data, member).columns(data).back(_slope(data, member, b))
    return data.terms.strength(gradient).max()


@partial(jax.jit, static_argnums=0)
def ridge_ends(settings: Settings, data: Data, members: Member) -> tuple[Array, Array]:
    """The formula for `ridge_range`."""
    outputs, zeros = settings.shape.outputs, jnp.zeros_like(data.terms.ridge)
    null = data._replace(terms=replace(data.terms, sparse=(zeros + 1).at[-outputs:].set(0), ridge=zeros))
    member, b = _start(settings, null, members, zeros[:, 0].at[-outputs:].set(members.intercept[0]))
    member = restandardized(settings, data, member)._replace(intercept=b[-outputs:, 0] * member.scale[-1])
    return ridge_range(data, jax.tree.map(lambda a: a[None], member))
