"""`fit_constrained`: search for the lambda whose fit has a given norm.

The search keeps one fit inside the ball and one outside. A mixture of the two lies on the sphere even where the
norm jumps with lambda, as it does for a loss with a kink. Convexity bounds the mixture's loss from above, and
each fit's own gap bounds the optimum from below.
"""

from collections.abc import Callable
from copy import copy
from functools import partial
from typing import Any, NamedTuple, Unpack

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxreg._arrays import Array, divide, is_traced, namespace, root
from jaxreg._watch import watched, watching
from jaxreg.engine import implicit
from jaxreg.engine.implicit import frozen
from jaxreg.fitting import Common, assemble
from jaxreg.inputs.task import Task
from jaxreg.penalties import L2
from jaxreg.penalties.terms import Terms
from jaxreg.results import Fit
from jaxreg.session import Session, Solved, precision

STEPS = 60
AIM = {"float64": 1e-10, "float32": 1e-5}
"""The gap that the search aims at. Lambda is found to about its square root, or better."""


class Point(NamedTuple):
    """The penalized fit at one lambda. The loss is over the null model's, and so is `price`, which is lambda's."""

    lam: Array
    norm: Array
    loss: Array
    price: Array
    gap: Array
    coef: Array
    intercept: Array


class Bracket(NamedTuple):
    """An end that has not been found has an infinite norm (`outside`) or an infinite lambda (`inside`)."""

    outside: Point
    inside: Point
    last: Point
    settled: Array
    """The last fit was inside, and its norm had almost stopped growing."""
    steps: Array
    n_iter: Array


@jax.jit
def _penalty(terms: Terms, coef: Array, scale: Array) -> Array:
    return terms.value(divide(coef, scale).T).sum()


def _norm(session: Session, solved: Solved, scale: Array, squared: bool) -> Array:
    value = _penalty(session.data.terms, session.encoding.coefficients(solved.coef[0], solved.intercept[0]), scale)
    return root(2 * value) if squared else value


def _either(first: Array, a: Point, b: Point) -> Point:
    return Point(*(namespace(first, *pair).where(first, *pair) for pair in zip(a, b, strict=True)))


class Ball(NamedTuple):
    """What the search decides from the two ends."""

    radius: Array
    squared: bool
    """The penalty is half the square of the norm."""
    continuous: bool
    """The path leads to the fit at lambda = 0, as it does if that is unique, or the one of least norm."""
    aim: float
    floor: float

    def level(self, norm: Array) -> Array:
        return norm**2 / 2 if self.squared else norm

    def dual(self, point: Point, certain: bool = False) -> Array:
        """A lower bound on the least loss in the ball. Unless it is `certain`, it takes the point for exact."""
        xp = namespace(*point)
        objective = point.loss + point.price * self.level(point.norm)
        bound = objective * (1 - certain * point.gap) - point.price * self.level(self.radius)
        return xp.where(xp.isfinite(bound), xp.maximum(bound, 0), 0)

    def gap(self, ends: Bracket, share: Array, certain: bool = False) -> Array:
        """Of the mixture that takes `share` from the fit outside."""
        xp = namespace(*ends.inside, share)
        loss = ends.inside.loss + share * (ends.outside.loss - ends.inside.loss)
        excess = loss - xp.maximum(self.dual(ends.inside, certain), self.dual(ends.outside, certain))
        unit = loss if certain else xp.minimum(loss, 1 - loss)  # A small ball gains little, and that must be right too.
        return xp.where(ends.inside.lam < np.inf, xp.where(excess <= self.floor, 0, divide(excess, unit, 1)), 1)

    def share(self, ends: Bracket) -> Array:
        return divide(self.radius - ends.inside.norm, ends.outside.norm - ends.inside.norm)

    def is_open(self, ends: Bracket) -> Array:
        apart = ends.outside.lam < (1 - self.floor) * ends.inside.lam
        return (self.gap(ends, self.share(ends)) > self.aim) & apart & (ends.steps < STEPS) & (ends.last.norm >= 0)

    def next(self, ends: Bracket) -> Array:
        (outside, inside, last, settled, steps, _), xp = ends, namespace(*ends.inside, *ends.outside, self.radius)
        # The secant is exact on a straight piece of the path: of the lasso's norm, or nearly of 1 / the ridge's.
        # It aims just inside, so that the answer is one fit, with its exact zeros.
        near = self.share(ends) * (divide(outside.norm, self.radius) if self.squared else 1) * (1 - self.aim)
        secant = inside.lam + near * (outside.lam - inside.lam)
        # Where the two ends have the same objective. That halves a smooth bracket, and finds a jump exactly.
        price = divide(inside.loss - outside.loss, self.level(outside.norm) - self.level(inside.norm))
        lam = xp.where(steps % 2, secant, inside.lam * divide(price, inside.price))
        lam = xp.where((outside.lam < lam) & (lam < inside.lam), lam, (outside.lam + inside.lam) / 2)
        # Small lambdas are slow, so they are approached by stages. In the end 0 shows whether the ball binds at all.
        lower = xp.where(settled & self.continuous, 0, inside.lam / xp.where(steps < 7, 4, 30))
        lam = xp.where(outside.norm < np.inf, xp.maximum(lam, inside.lam / 30), lower)
        return xp.where(inside.lam < np.inf, lam, 2 * last.lam * divide(last.norm, self.radius, 1))

    def narrowed(self, ends: Bracket, point: Point, n_iter: Array) -> Bracket:
        # Under separation the fit at lambda = 0 is wherever the solver stopped.
        inside = (point.norm <= self.radius) & (point.gap < np.inf)
        outside = _either(point.norm > self.radius, point, ends.outside)
        settled = inside & (point.norm < 1.01 * ends.inside.norm)
        return Bracket(
            outside, _either(inside, point, ends.inside), point, settled, ends.steps + 1, ends.n_iter + n_iter
        )


def _search(task: Task, radius: Array) -> tuple[Array, Solved]:
    """The multiplier, (1,), and its fit. Nothing here has a derivative."""
    dtype, squared = task.placement.dtype, isinstance(task.penalty, L2)
    ball = Ball(radius, squared, squared or task.n > task.p, AIM[dtype.name], float(16 * np.finfo(dtype).eps))
    first, traced = Session(task, 1), task.placement.traced
    xp, members = (jnp, first.paths.members) if traced else (np, jax.device_get(first.paths.members))

    def step(ends: Bracket) -> Bracket:
        lam = xp.where(ends.steps == 0, top, ball.next(ends)).astype(dtype)
        aim = ball.aim / 100 if dtype == np.float64 else ball.aim

        def afresh(lam: Array) -> Solved:
            """Neither a session's state nor what is checked inside a compiled loop may leave it."""
            own, start = copy(task), _either(ends.last.gap < np.inf, ends.last, ends.inside)
            own.checks = copy(task.checks)
            return Session(own, 1, warm=(start.coef[None], start.intercept[None])).solve(lam[None], aim)

        solved = watching(afresh, lam)[0] if traced else first.solve(lam[None], aim)
        coef, intercept, gap, n_iter, explained, *_ = jax.tree.map(lambda a: a[0, 0], solved)
        norm = xp.asarray(_norm(first, solved, members.scale, squared))
        point = Point(lam, norm, 1 - explained, divide(lam, members.null[0]), gap, coef, intercept)
        return ball.narrowed(ends, point, n_iter)

    # A ridge's grid starts where it has shrunk everything by 99%.
    top = first.grid(1, None)[0] / (30 if squared else 1)
    zero, count = xp.zeros((), dtype), xp.zeros((), np.int32)
    blank = Point(zero, zero, zero, zero, zero + 1, xp.zeros((task.p, *task.tail), dtype), xp.zeros(task.tail, dtype))
    ends = Bracket(blank._replace(norm=zero + np.inf), blank._replace(lam=zero + np.inf), blank, zero > 0, count, count)
    with np.errstate(invalid="ignore"):  # Formulas are worked out for ends that are not there, and then not used.
        if traced:
            ends = lax.while_loop(ball.is_open, step, ends)
        while not traced and ball.is_open(ends):
            ends = step(ends)
        share = xp.where(ball.gap(ends, zero) <= 10 * ball.aim, 0, ball.share(ends))
        gap = ball.gap(ends, share, certain=True)
        lam = xp.where(ball.dual(ends.outside) > ball.dual(ends.inside), ends.outside.lam, ends.inside.lam)
        mix = Point(*(a + share * (b - a) for a, b in zip(ends.inside, ends.outside, strict=True)))
    solved = Solved(mix.coef, mix.intercept, gap.astype(dtype), ends.n_iter, deviance_ratio=1 - mix.loss)
    if task.checks.valid is not True:
        lam, solved = jax.tree.map(lambda a: jnp.where(task.checks.valid, a, jnp.nan).astype(a.dtype), (lam, solved))
    return lam[None], jax.tree.map(lambda a: a[None, None], solved)


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _on_sphere(read: Callable[[list[Array]], tuple[Task, Array]], found: Any, traced: list[Array]) -> Any:
    """The lambda, coefficients and intercept that were `found`, as a function of the call's `traced` arguments."""
    return found


@_on_sphere.defjvp
def _sphere_rule(read: Callable[[list[Array]], tuple[Task, Array]], primals: Any, tangents: Any) -> Any:
    """The penalized fit's derivative, with lambda moving so that the norm stays at the radius."""
    lam, coef, intercept = found = _on_sphere(read, *primals)

    def penalized(lam: Array, traced: list[Array]) -> Any:
        task, radius = read(traced)
        session = Session(task, 1, warm=(coef[0], intercept[0]))
        solved, member = session.solve(lam), jax.tree.map(lambda a: a[0], session.paths.members)
        scale = implicit.restandardized(session.settings, session.data, member).scale
        miss = _norm(session, solved, scale, isinstance(task.penalty, L2)) - radius
        return miss, (lam, solved.coef, solved.intercept)

    if is_traced(primals):
        _, change = jax.linearize(jax.jit(penalized), lam, primals[1])
    else:  # The engine then runs eagerly, and gives up buffers in a way that the trace around this rule cannot follow.
        with jax.core.eval_context():
            _, change = jax.linearize(penalized, lam, primals[1])
    still = [np.zeros(np.shape(a), jax.typeof(a).dtype) for a in tangents[1]]
    (slope, along), (miss, fixed) = change(jnp.ones_like(lam), still), change(jnp.zeros_like(lam), tangents[1])
    move = miss * divide(lam[0] > 0, -slope)
    return found, jax.tree.map(lambda a, b: a + move.astype(a.dtype) * b, fixed, along)


def fit_constrained(X: Any, y: Any, radius: Any, **common: Unpack[Common]) -> Fit:
    """Minimize the loss, with the norm of the standardized coefficients at most `radius`.

    The penalty names the norm. It is the penalty itself for `L1` and the group lassos, and
    `sqrt(sum(factors * b**2))` for `L2`. `lam` is the lambda at which `fit` gives the same model, or 0 if the
    unpenalized fit lies in the ball. `gap` is that of the constrained problem. The options are those of `fit_path`.
    """
    leaves, tree = jax.tree.flatten((X, y, radius, common), is_leaf=lambda a: isinstance(a, list) and len(a) > 1000)
    places = [i for i, leaf in enumerate(leaves) if is_traced(leaf)]
    traced, fixed = [leaves[i] for i in places], [None if i in places else leaf for i, leaf in enumerate(leaves)]

    def read(traced: list[Array]) -> tuple[Task, Array]:
        given = dict(zip(places, traced, strict=True))
        X, y, radius, common = jax.tree.unflatten(tree, [given.get(i, leaf) for i, leaf in enumerate(fixed)])
        task = Task(X, y, radius, **common)
        radius = task.checks.scalar("radius", radius, 0).astype(task.placement.dtype)
        if isinstance(task.penalty, L2):
            task.checks.require(radius > 0, "radius must be above 0 for L2: no finite lambda matches 0")
        else:
            message = "a penalty with a ridge part is no norm: use L1(), L2() or a group lasso with l1_ratio=1"
            task.checks.require((task.terms.ridge == 0).all(), message)
        return task, radius

    task, radius = read(frozen(traced))
    with precision(task):
        lam, solved = _search(task, radius)
    if traced:
        found = jax.tree.map(jnp.asarray, (lam, solved.coef, solved.intercept))
        lam, coef, intercept = _on_sphere(read, found, traced)
        solved = solved._replace(coef=coef, intercept=intercept)
    if is_traced(solved.gap):
        solved = watched(task.converged(solved.gap).all(), solved)
    model = assemble(task, lam, solved)[0]
    return jax.tree.map(jnp.asarray, model) if traced else task.placement.deliver(model)
