"""A penalty as the engine sees it: numbers for each column, and the operations on them."""

from dataclasses import replace
from typing import Self

import jax
import jax.numpy as jnp

from jaxreg._arrays import Array, divide, pytree, root, static


@pytree
class Terms:
    """The sum over blocks of `l1 * norm(b) + l2 * norm(b)^2 / 2`, where a block is a group or a feature.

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
    """It is known before any value is that there are neither groups nor a ridge part."""

    lam: Array | None = None
    """(2, fits), the factors on `sparse` and `ridge`. The products are cheaper to compute than to load."""

    @property
    def l1(self) -> Array:
        return self.sparse if self.lam is None else self.sparse * self.lam[0]

    @property
    def l2(self) -> Array:
        return self.ridge if self.lam is None else self.ridge * self.lam[1]

    def at(self, lam: Array, unit: Array | float) -> Self:
        """The penalty times each of `lam`, with its ridge part divided by `unit`."""
        return replace(self, lam=jnp.stack([lam, lam / unit]).reshape(2, -1))

    def take(self, index: Array) -> Self:
        """The terms of some features. Those of one group must be neighbours in `index`."""
        taken = jax.tree.map(lambda a: a.at[index].get(mode="promise_in_bounds"), replace(self, lam=None))
        taken = replace(taken, lam=self.lam)
        if taken.group is None:
            return taken
        starts = taken.group != jnp.roll(taken.group, 1)
        return replace(taken, group=jnp.cumsum(starts.at[0].set(False), dtype=jnp.int32))

    def fit(self, k: Array) -> Self:
        """The terms of one fit."""
        return self if self.lam is None else replace(self, lam=self.lam[:, k, None])

    def total(self, x: Array) -> Array:
        """The sum over each feature's block."""
        return x if self.group is None else jax.ops.segment_sum(x, self.group, len(x))[self.group]

    def largest(self, x: Array) -> Array:
        """The maximum over each feature's block."""
        return x if self.group is None else jax.ops.segment_max(x, self.group, len(x))[self.group]

    def norm(self, x: Array) -> Array:
        return jnp.abs(x) if self.group is None else root(self.total(x * x))

    def _direction(self, x: Array, norm: Array) -> Array:
        return jnp.sign(x) if self.group is None else divide(x, norm)

    @property
    def smooth(self) -> Array:
        """Where the penalty has no kink at zero, so that the feature is always in the model."""
        return self.l1 == 0

    @property
    def free(self) -> Array:
        """Where there is no penalty."""
        return self.smooth & (self.l2 == 0)

    @property
    def bounded(self) -> Array:
        """Where a dual point must have a `strength` of at most 1."""
        return ~self.smooth & (self.l2 == 0)

    def value(self, b: Array) -> Array:
        return b * (self.l1 * self._direction(b, self.norm(b)) + self.l2 * b / 2)

    def slope(self, b: Array) -> Array:
        """The gradient on the support, and 0 off it."""
        return self.l1 * self._direction(b, self.norm(b)) + self.l2 * b

    def prox(self, v: Array, step: Array) -> Array:
        """The minimizer of the penalty plus |b - v|^2 / (2 step). A block has one step."""
        norm = self.norm(v)
        return self._direction(v, norm) * jnp.maximum(norm - step * self.l1, 0) / (1 + step * self.l2)

    def strength(self, gradient: Array) -> Array:
        """The factor on the penalty that just holds a block at zero against `gradient`; 0 if smooth."""
        return divide(self.norm(gradient), self.l1)

    def conjugate(self, z: Array) -> Array:
        """The convex conjugate, at a point that is feasible where the penalty is `bounded`."""
        norm = self.norm(z)
        return divide((self._direction(z, norm) * jnp.maximum(norm - self.l1, 0)) ** 2, 2 * self.l2)
