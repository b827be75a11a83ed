"""A penalty as the engine sees it: numbers for each feature, and the operations on them."""

from collections.abc import Callable
from dataclasses import replace
from typing import ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxreg._arrays import Array, divide, pytree, root, static


@pytree
class Terms:
    """The sum over blocks of `l1 * norm(b) + l2 * norm(b)^2 / 2`, where a block is a group or a feature.

    There may also be a lasso part within the groups, and bounds. A feature is one output of one column.
    Arrays are (features, fits): each column is one fit, with its own lambda. A quantity of a block is
    repeated for each of its features or, where it is to be summed, shared out among them.
    """

    sparse: Array
    """(features, 1), `l1` at lambda = 1."""
    ridge: Array
    group: Array | None = None
    """(features,) numbers below the count of features, or None where each feature is its own block."""
    width: int = static(default=1)
    """No block has more features."""
    lasso: bool = static(default=False)
    """It is known before any value is that there are no groups and no ridge part, and that bounds only fix signs."""
    within: Array | None = None
    """The factor on each `abs(b)` inside a group that has no ridge part, at lambda = 1."""
    box: tuple[Array, Array] | None = None
    """The lower and upper bounds, which have 0 between them."""
    outputs: int = static(default=1)
    """The features of one column, which are neighbours."""
    relative: bool = static(default=False)
    """The loss sees only the differences between a column's outputs."""

    lam: Array | None = None
    """(2, fits), the factors on `sparse` and `ridge`. The products are cheaper to compute than to load."""
    quadratic: ClassVar[bool] = True
    """What `l2` multiplies is half the squared norm."""

    @property
    def l1(self) -> Array:
        return self.sparse if self.lam is None else self.sparse * self.lam[0]

    @property
    def l2(self) -> Array:
        return self.ridge if self.lam is None else self.ridge * self.lam[1]

    @property
    def each(self) -> Array:
        return 0 if self.within is None else self.within if self.lam is None else self.within * self.lam[0]

    @property
    def spans_columns(self) -> bool:
        """Whether any group has several columns."""
        return self.width > self.outputs

    @property
    def has_walls(self) -> bool:
        """Whether a feature can be held in place while its block is in the model."""
        return self.within is not None or self.box is not None

    def at(self, lam: Array, unit: Array | float) -> Self:
        """The penalty times each of `lam`, with its ridge part divided by `unit`."""
        return replace(self, lam=jnp.stack([lam, lam / unit]).reshape(2, -1))

    def mapped(self, function: Callable[[Array], Array]) -> Self:
        """With `function` applied to each array that has a row for each feature."""
        return replace(jax.tree.map(function, replace(self, lam=None)), lam=self.lam)

    def repeated(self, outputs: int, grouped: bool, relative: bool) -> Self:
        """The terms of columns, for each of their outputs. A `grouped` block spans them all."""
        if outputs == 1:
            return self
        group = np.arange(len(self.sparse), dtype=np.int32) if grouped and self.group is None else self.group
        terms = replace(self, group=group).mapped(lambda a: a.repeat(outputs, 0))
        return replace(
            terms, width=self.width * outputs if grouped else 1, lasso=False, outputs=outputs, relative=relative
        )

    def take(self, index: Array) -> Self:
        """The terms of some features. Those of one group must be neighbours in `index`."""
        taken = self.mapped(lambda a: a.at[index].get(mode="promise_in_bounds"))
        if taken.group is None:
            return taken
        starts = taken.group != jnp.roll(taken.group, 1)
        return replace(taken, group=jnp.cumsum(starts.at[0].set(False), dtype=jnp.int32))

    def fit(self, k: Array) -> Self:
        """The terms of one fit."""
        return self if self.lam is None else replace(self, lam=self.lam[:, k, None])

    def by_column(self, reduction: str, x: Array) -> Array:
        """The "sum" or "max" over the outputs of each feature's column."""
        if self.outputs == 1:
            return x
        return getattr(x.reshape(-1, self.outputs, *x.shape[1:]), reduction)(1).repeat(self.outputs, 0)

    def _by_block(self, reduction: str, x: Array) -> Array:
        if self.group is None:
            return x
        if not self.spans_columns:  # A reshape is several times faster than a scatter.
            return self.by_column(reduction, x).astype(x.dtype)
        return getattr(jax.ops, f"segment_{reduction}")(x, self.group, len(x))[self.group]

    def total(self, x: Array) -> Array:
        """The sum over each feature's block."""
        return self._by_block("sum", x)

    def largest(self, x: Array) -> Array:
        """The maximum over each feature's block."""
        return self._by_block("max", x)

    def norm(self, x: Array) -> Array:
        return jnp.abs(x) if self.group is None else root(self.total(x * x))

    def _direction(self, x: Array, norm: Array) -> Array:
        return jnp.sign(x) if self.group is None else divide(x, norm)

    @property
    def smooth(self) -> Array:
        """Where the penalty has no kink at zero, so that the feature is always in the model."""
        return self.l1 + self.each == 0

    @property
    def free(self) -> Array:
        """Where there is no penalty."""
        return self.smooth & (self.l2 == 0)

    @property
    def unbounded(self) -> Array:
        return True if self.box is None else (self.box[0] == -np.inf) & (self.box[1] == np.inf)

    @property
    def redundant(self) -> Array:
        """One output of each unpenalized column, if the others can stand in for it. It makes the Hessian singular."""
        if not self.relative:
            return np.False_
        return self.free & self.unbounded & (np.arange(len(self.sparse)) % self.outputs == 0)[:, None]

    def clip(self, b: Array) -> Array:
        return b if self.box is None else jnp.clip(b, *self.box)

    def pinned(self, b: Array) -> Array:
        """Where b is at a wall: a bound, or the kink of the lasso part within a group."""
        at_kink = (b == 0) & (self.each > 0)
        return at_kink if self.box is None else at_kink | (b <= self.box[0]) | (b >= self.box[1])

    def wall(self, b: Array, d: Array) -> Array:
        """The first wall that each feature meets along `d`, which may be at infinity."""
        lower, upper = self.box or (-np.inf, np.inf)
        return jnp.where((self.each > 0) & (b * d < 0), 0, jnp.where(d > 0, upper, lower)).astype(b.dtype)

    def support(self, b: Array) -> Array:
        """Where the penalty is smooth around b, less what is `redundant`."""
        inside = ((self.norm(b) > 0) | self.smooth) & ~self.redundant
        return inside & ~self.pinned(b) if self.has_walls else inside

    def value(self, b: Array) -> Array:
        return b * (self.slope(b) - self.l2 * b / 2)

    def slope(self, b: Array) -> Array:
        """The gradient on the support, and 0 at a kink."""
        slope = self.l1 * self._direction(b, self.norm(b)) + self.l2 * b
        return slope if self.within is None else slope + self.each * jnp.sign(b)

    def open(self, z: Array) -> Array:
        """The part of a pull that a coefficient at zero may follow."""
        return z if self.box is None else jnp.where(jnp.where(z > 0, self.box[1], self.box[0]) == 0, 0, z)

    def _beyond(self, z: Array, factor: Array | float) -> Array:
        """What is left of that after `factor` times the lasso part within the groups."""
        z = self.open(z)
        return z if self.within is None else z - jnp.clip(z, -factor * self.each, factor * self.each)

    def prox(self, v: Array, step: Array) -> Array:
        """The minimizer of the penalty plus |b - v|^2 / (2 step). A block has one step."""
        v = self._beyond(v, step)
        norm = self.norm(v)
        b = self._direction(v, norm) * jnp.maximum(norm - step * self.l1, 0) / (1 + step * self.l2)
        return self.clip(b) if self.box is None or self.group is None else self._boxed(v, b, step)

    def _boxed(self, v: Array, unboxed: Array, step: Array) -> Array:
        """The prox of groups that meet a bound: `clip(t * v)`, for the t at which that is stationary."""
        stiffness, pull = 1 + step * self.l2, step * self.l1

        def excess(t: Array) -> Array:
            return divide(self.norm(self.clip(t * v)), t) * (1 - stiffness * t) - pull

        def narrow(carry: tuple[Array, ...]) -> tuple[Array, ...]:
            """A Newton step, or a bisection where that leaves the bracket."""
            t, low, high, going, count = carry
            value, rate = jax.jvp(excess, (t,), (jnp.ones_like(t),))
            low, high = jnp.where(value > 0, t, low), jnp.where(value > 0, high, t)
            new = t + divide(value, -rate)
            new = jnp.where(going, jnp.where((new > low) & (new <= high), new, (low + high) / 2), t)
            return new, low, high, jnp.abs(new - t) > jnp.finfo(t.dtype).eps ** 0.75 * t, count + 1

        t, outside = divide(self.norm(unboxed), self.norm(v)), self.norm(self.clip(unboxed) - unboxed) > 0
        start = t, jnp.zeros_like(t), t, outside & (pull > 0), jnp.int32(0)
        t = lax.while_loop(lambda c: c[3].any() & (c[4] < 100), narrow, start)[0]
        return jnp.where(outside, self.clip(t * v), unboxed)

    def released(self, b: Array, gradient: Array) -> Array:
        """The gradient less what the bounds that b touches take up, which costs a dual point nothing."""
        if self.box is None:
            return gradient
        level = -self.slope(b)
        held = jnp.where(gradient > level, b <= self.box[0], b >= self.box[1])
        return jnp.where(held, level, gradient)

    def strength(self, gradient: Array) -> Array:
        """The factor on the penalty that just holds a block at zero against `gradient`; 0 if smooth."""
        if self.within is None:
            return divide(self.norm(self.open(-gradient)), self.l1)

        def rise(_: Array, factor: Array) -> Array:
            """Newton's method on a falling convex function, from below."""
            left = jnp.abs(self._beyond(-gradient, factor))
            norm = self.norm(left)
            return factor + divide(norm - factor * self.l1, self.l1 + self.each * divide(self.total(left), norm))

        return lax.fori_loop(0, 8, rise, divide(self.largest(jnp.abs(self.open(-gradient))), self.l1 + self.each))

    def overload(self, gradient: Array) -> Array:
        """Where a dual point's `strength` must be at most 1 and is not, an upper bound on it."""
        excess = divide(self.norm(self._beyond(-gradient, 1)), self.l1)
        if self.within is not None:
            excess = jnp.where(self.l1 > 0, excess, divide(jnp.abs(self.open(-gradient)), self.each))
        return jnp.where(~self.smooth & (self.l2 == 0), excess, 0)

    def conjugate(self, z: Array) -> Array:
        """The convex conjugate, at a point without `overload`."""
        z = self.open(z)
        norm = self.norm(z)
        return divide((self._direction(z, norm) * jnp.maximum(norm - self.l1, 0)) ** 2, 2 * self.l2)
