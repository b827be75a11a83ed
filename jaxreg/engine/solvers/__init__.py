"""The two solvers, each followed by the second-order finish where it stalls."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import DTypeLike

from jaxreg._arrays import divide
from jaxreg.engine.plan import Plan
from jaxreg.engine.solvers import coordinate, proximal
from jaxreg.engine.solvers.finish import finish
from jaxreg.engine.solvers.inverse import Inverse
from jaxreg.engine.solvers.model import Iterate, Model


class Memory(NamedTuple):
    """What the solvers learn about one member's problem, and can do without."""

    stalled: Array
    """The finish was needed, and so it will be for smaller lambdas."""
    lipschitz: Array
    inverse: Inverse | None

    @classmethod
    def blank(cls, plan: Plan, stalled: Array, dtype: DTypeLike) -> Self:
        inverse = Inverse.empty(plan.capacity, dtype) if plan.inverse else None
        return cls(stalled, jnp.full(plan.window, 2, jnp.float32), inverse)


def trend(last: Array, before: Array, factor: Array) -> Array:
    """Continue the line through two solutions by `factor` times their distance, but not through zero."""
    guess = last + factor * (last - before)
    return jnp.where(guess * last > 0, guess, 0)


def trend_factor(lam: Array, last: Array, before: Array) -> Array:
    """The factor for `trend`. A lasso path is piecewise linear in lambda."""
    return jnp.minimum(divide(last - lam, before - last), 20)


class Chain(NamedTuple):
    """Which fits start from those before them. If all have `alike` quadratics, so does the gradient."""

    lam: Array
    chained: Array
    alike: bool


def side_by_side(
    plan: Plan, model: Model, start: Iterate, memory: Memory, chain: Chain | None
) -> tuple[Iterate, Memory]:
    """Proximal gradient, with the fits as the columns of each product."""
    patience = jnp.where(memory.stalled, plan.patience // 4, plan.patience)
    x, lipschitz = proximal.descend(model, start, patience, memory.lipschitz)
    stalled = model.unsolved(x)
    memory = memory._replace(stalled=stalled.any(), lipschitz=lipschitz)
    # Float32 leaves an error in the gradient, which an exact method would follow far along any null direction.
    # Least squares takes one long step, so there the error is also too large for the gap.
    free = (model.terms.free & (model.diagonal > 0)).sum(0).max()
    matters = stalled.any() | (free > model.terms.outputs) | bool(chain and chain.alike)
    exact = lax.cond(matters, lambda: start.gradient + model.hessian.times(x.b - start.b), lambda: x.gradient)
    x = x._replace(gradient=exact)
    if plan.inverse:
        model = model._replace(limit=jnp.where(stalled, model.limit, 0))
        if chain:  # A stalled iterate is dense, and an active-set method does better from the last solution.
            chain = chain._replace(chained=chain.chained & stalled)
            b, gradient = (jnp.where(chain.chained, *pair) for pair in zip(start[:2], x[:2], strict=True))
            x = Iterate(b, gradient, x.steps)
        return in_turn(plan._replace(patience=0), model, x, memory, chain)
    return finish(model, x, stalled, plan.patience, None)[0], memory


def _continued(plan: Plan, own: Model, xs: Iterate, k: Array, first: Array, chain: Chain, plain: Array) -> Iterate:
    """The start of fit k: the line through the last two solutions or, if `plain`, the last."""
    x, lam = jax.tree.map(lambda a: a[..., k, None], xs), chain.lam
    last, before = jnp.maximum(k - 1, first), jnp.maximum(k - 2, first)
    factor: Array | int = 0
    if plan.patience and own.terms.box is None:
        factor = jnp.where(plain | ~chain.chained[before], 0, trend_factor(lam[k], lam[last], lam[before]))

    def continued(a: Array) -> Array:
        line = a[:, last, None] + factor * (a[:, last, None] - a[:, before, None])
        return jnp.where(chain.chained[k] & (k > first), line, a[:, k, None])

    b = continued(xs.b)
    return x._replace(b=b, gradient=continued(xs.gradient) if chain.alike else x.gradient + own.hessian.times(b - x.b))


def in_turn(plan: Plan, model: Model, x: Iterate, memory: Memory, chain: Chain | None) -> tuple[Iterate, Memory]:
    """Coordinate descent, one fit after another."""

    def one(k: Array, carry: tuple[Iterate, Memory]) -> tuple[Iterate, Memory]:
        xs, memory = carry
        own, skip = model.fit(k), memory.stalled & plan.inverse
        x = _continued(plan, own, xs, k, first, chain, skip) if chain else jax.tree.map(lambda a: a[..., k, None], xs)
        if plan.patience:
            x = coordinate.descend(own, x, jnp.where(skip, 0, plan.patience))
        stalled = own.unsolved(x)
        x, inverse = finish(own, x, stalled, 100 + 4 * plan.capacity, memory.inverse)
        xs = jax.tree.map(lambda a, column: lax.dynamic_update_slice_in_dim(a, column, k, -1), xs, x)
        return xs, memory._replace(stalled=memory.stalled | stalled[0] & (plan.patience > 0), inverse=inverse)

    places = jnp.arange(len(x.steps), dtype=jnp.int32)
    first, final = jnp.where(model.limit > 0, places, len(places)).min(), jnp.where(model.limit > 0, places, -1).max()
    return lax.fori_loop(first, final + 1, one, (x, memory))
