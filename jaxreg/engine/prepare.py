"""Everything that is computed once: each member's standardizing, null model and first working set."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxreg._arrays import divide, dot
from jaxreg.engine import plan, working_set
from jaxreg.engine.columns import Columns, many_squares, mean_squares, moments, standardized
from jaxreg.engine.problem import Data, Folds, Member, Products
from jaxreg.engine.scaling import Scaling
from jaxreg.engine.stage import Fits, Team
from jaxreg.engine.tiles import Tiles
from jaxreg.engine.views import Rows
from jaxreg.engine.window import Window, blank_tally
from jaxreg.families import Kinked


class Settings(NamedTuple):
    """The static part of a problem."""

    shape: plan.Shape
    scaling: Scaling
    keep: bool
    """The coefficients of every member are wanted."""
    teams: int
    stepwise: bool
    """Python runs one stage at a time."""

    @property
    def predicts_later(self) -> bool:
        """All coefficients are kept: the engine cannot predict the held-out rows, or those would take more room."""
        shape = self.shape
        return plan.uses_gram(shape) or (shape.on_cpu and not shape.entries and shape.p * shape.members < shape.n / 2)

    def subtracts(self, rung: plan.Plan) -> bool:
        """A fold's kept Hessian is that of all rows less its held-out ones. A batch would form it both ways."""
        shape = self.shape
        # With two folds, the whole and both halves would take as many products as forming each does.
        suits = shape.on_cpu and shape.partition and shape.members > 3 and not shape.entries
        return rung.kept and suits and not self.predicts_later

    @property
    def compact(self) -> bool:
        """Only the working set's coefficients are stored. A traced call would have to widen them for every rung."""
        return self.stepwise and len(plan.ladder(self.shape)) > 1 and 2 * self.walked < self.shape.features

    @property
    def walked(self) -> int:
        """The most coefficients in a fit of the walk, with the intercept."""
        return first.slots + 1 if (first := plan.walk(self.shape)) else 0


@jax.jit
def block_products(X: Array, y: Array, weights: Array, blocks: Array | None) -> Products:
    """The cross products over all rows, or over each of `blocks`, along a leading axis. X is as in `Data`."""
    y = y.reshape(len(weights), -1)

    def of(X: Array, y: Array, weights: Array) -> Products:
        columns = Columns.plain(X, y.dtype)
        Xy = columns.back(weights[:, None] * y)
        return Products(columns.gram(weights, y.dtype), Xy.ravel(), (weights[:, None] * y * y).sum())

    if blocks is None:
        return jax.tree.map(lambda a: a[None], of(X, y, weights))
    if isinstance(X, Tiles):
        return lax.map(lambda rows: of(X, y, jnp.zeros_like(weights).at[rows].set(weights[rows])), blocks)
    return lax.map(lambda rows: of(X[:, rows], y[rows], weights[rows]), blocks)


def _pooled(blocks: Products, data: Data, folds: Folds | None) -> Products:
    """Each member's cross products, as a sum over held-out blocks: a difference would cancel."""
    if folds is None:
        return jax.tree.map(lambda a: a / data.weights.sum(), blocks)
    mix = 1 - jnp.eye(len(folds.test), len(blocks.yy), -1, blocks.yy.dtype)
    mix = divide(mix, dot(mix, data.weights[folds.test[1:]].sum(1))[:, None])
    return jax.tree.map(lambda a: dot(mix, a.reshape(len(a), -1)).reshape(-1, *a.shape[1:]), blocks)


def null_derivatives(view: Rows, intercept: Array) -> tuple[Array, Array, Array]:
    """The null model's loss, and each row's weighted slope and curvature there."""
    eta = view.null_predictor(intercept)
    slope, curvature = view.derivatives(eta)
    if isinstance(view.family, Kinked):
        slope = view.family.null_slope(view.y, view.offset, view.weights, intercept)
    return view.loss(eta)[0], view.weights * slope, view.weights * curvature


def _member(
    settings: Settings, data: Data, warm: Array | None, fold: Folds | None, square: Array, products: Products | None
) -> tuple[Member, Array, Array]:
    """One member, its first `b`, and the strength of each feature under its null model at lambda = 1."""
    train, test = (None, None) if fold is None else fold
    p, outputs, eps = settings.shape.p, settings.shape.outputs, jnp.finfo(data.y.dtype).eps
    weights, view = data.weights_of(train), Rows.of(data, train)
    intercept = jnp.zeros(outputs, weights.dtype)
    if settings.scaling.intercept:
        intercept = view.family.null_intercept(view.y, view.offset, view.weights)
    null, slope, curvature = null_derivatives(view, intercept)
    slope = slope.reshape(-1, outputs)
    if products is None:
        sums = moments(data.X, jnp.concatenate([weights[:, None], slope], 1))
        average, gradient = sums[:, 0], sums[:, 1:]
    else:
        average, Xy = products.XX[-1], products.Xy.reshape(p, outputs)
        gradient = intercept * average[:, None] - Xy

    mean, scale = settings.scaling.from_moments(average, square, jnp.arange(p) == p - 1)
    unit = settings.scaling.unit(data, weights)
    if products is not None:
        XX = standardized(products.XX, average, mean, scale)
        products = Products(XX, ((Xy - mean[:, None] * Xy[-1]) * scale[:, None]).ravel(), products.yy)

    # A loss that is not in the unit of y also rounds on the scale of its curvature, even when it is zero.
    floor = 16 * eps * (null if data.family.location else jnp.maximum(null, jnp.minimum(curvature.sum(), 1)))
    gradient = jnp.where(null > floor, (gradient - mean[:, None] * slope.sum(0)) * scale[:, None], 0)
    start = jnp.zeros((p, outputs), mean.dtype).at[-1].set(intercept)
    if warm is not None:
        warm = warm.reshape(p, outputs)
        start = divide(warm, scale[:, None]).at[-1].add(dot(mean, warm) * (scale[-1] > 0))
    test = None if settings.predicts_later else test
    member = Member(train, test, mean.repeat(outputs), scale.repeat(outputs), products, unit, intercept, null, floor)
    return member, start.ravel(), data.terms.strength(gradient.reshape(-1, 1))[:, 0]


def _first_window(first: plan.Plan, data: Data, member: Member, start: Array, strength: Array) -> Window:
    p, top = len(strength), strength.max()
    priority, need = jnp.zeros(p, jnp.float32), jnp.int32(p)
    if not first.alone:
        priority, need = working_set.rank(data.terms, member.scale > 0, start != 0, divide(strength, top))
    index, b = jnp.full(first.capacity, p, jnp.int32), jnp.zeros((first.capacity, first.window), top.dtype)
    no = jnp.array(False)
    return Window(jnp.int32(0), need, priority, index, b, no, start, top, no, no, no, blank_tally(first.window, b))


def blank_fits(settings: Settings, size: int, members: Member, capacity: int) -> Fits:
    empty = partial(jnp.empty, dtype=members.mean.dtype)
    count, outputs = settings.shape.lambdas, settings.shape.outputs
    held_out = None if members.test is None else empty((size, count, members.test.shape[1] * outputs))
    kept = size if settings.keep or settings.predicts_later else 1
    width = max(capacity, settings.walked) if settings.compact else settings.shape.features
    features = jnp.full((kept, count, width), settings.shape.features, jnp.int32) if settings.compact else None
    return Fits(empty((kept, count, width)), empty((size, count, 3)), held_out, features)


def prepare(
    settings: Settings, data: Data, blocks: Products | None, folds: Folds | None, warm: Array | None
) -> tuple[Member, list[Team]]:
    """`blocks` stands for X, with a leading axis over the folds' held-out rows. `warm` is (members, features)."""
    shape, first = settings.shape, plan.ladder(settings.shape)[0]

    def squares(train: Array | None) -> Array:
        return mean_squares(data.X, data.weights_of(train))

    products = None if blocks is None else _pooled(blocks, data, folds)
    if products is not None:
        square = jnp.diagonal(products.XX, axis1=1, axis2=2)
    elif shape.on_cpu:
        weights = data.weights_of(None)[None] if folds is None else jax.vmap(data.weights_of)(folds.train)
        square = many_squares(data.X, weights)
    else:
        square = squares(None)[None] if folds is None else lax.map(squares, folds.train)
    members, start, strength = jax.vmap(partial(_member, settings, data))(warm, folds, square, products)
    windows = jax.vmap(partial(_first_window, first, data))(members, start, strength)

    size = -(-shape.members // (settings.teams * first.batch)) * first.batch
    teams = []
    for number in range(settings.teams):
        numbers = number * size + np.arange(size, dtype=np.int32)
        own = jax.tree.map(lambda a, numbers=numbers: a[numbers.clip(max=shape.members - 1)], windows)
        teams.append(Team(jnp.asarray(numbers), own, blank_fits(settings, size, members, first.capacity)))
    return members, teams
