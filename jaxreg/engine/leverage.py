"""How far each row pulls its own fit: degrees of freedom, and one Newton step toward leaving it out."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.linalg import cho_factor, cho_solve

from jaxreg._arrays import divide, dot
from jaxreg.engine import working_set
from jaxreg.engine.problem import Data
from jaxreg.engine.scaling import Scaling
from jaxreg.engine.views import Rows


class Method(NamedTuple):
    scaling: Scaling
    capacity: int
    """No support is larger."""
    kernel: bool
    """The penalty is a ridge on more columns than rows. Then n stand for them, and `capacity` counts the others."""
    refinements: int | None
    """Terms of the series in the rows' unequal weights, or None for the degrees of freedom."""


@partial(jax.jit, static_argnums=0)
def influence(method: Method, data: Data, lambdas: Array, coef: Array, eta: Array, softness: Array) -> Array:
    """For each lambda, the degrees of freedom, or the change in each row's `eta` when that row is left out.

    Both jump when a feature enters, which a derivative cannot see. With `softness`, a feature enters by
    degrees, until its size is that share of what the penalty takes off it.
    """
    X, (p, n), eps = data.X, data.X.shape, jnp.finfo(eta.dtype).eps
    weights = data.weights_of(None)
    unit = method.scaling.unit(data, weights)
    if method.kernel:
        columns = method.scaling.columns(X, weights, jnp.arange(p) == p - 1).dense(jnp.arange(p)) * (weights > 0)
        kernel = dot(columns.T, columns * divide(unit, data.terms.ridge))
        root = jnp.linalg.cholesky(kernel + eps * kernel.trace() * jnp.eye(n, dtype=eta.dtype)).T

    def at(part: tuple[Array, Array, Array]) -> Array:
        lam, coef, eta = part[0], part[1][:, None], part[2]
        inside = data.terms.free if method.kernel else data.terms.support(coef)
        index = working_set.choose(
            data.terms, (inside * (1 + (jnp.arange(p) == p - 1))[:, None])[:, 0].astype(jnp.float32), method.capacity
        )
        columns, terms = method.scaling.columns(X[index], weights, index == p - 1), data.terms.take(index).at(lam, unit)
        Z, b = columns.dense() * inside[index] * (weights > 0), divide(coef[index], columns.scale)
        slope, curvature = (a[:, 0] for a in Rows.of(data, None).derivatives(eta[:, None]))
        penalty = jax.jacfwd(terms.slope)(b)[:, 0, :, 0] * inside[index] * inside[index].T
        diagonal = dot(Z * Z, weights * curvature)[:, None]
        lag = jnp.clip(divide(softness * terms.l1, terms.norm(b) * diagonal), 1, 1 / eps**0.5) - 1
        penalty += jnp.diag((lag * diagonal)[:, 0])
        if method.kernel:
            Z, penalty = jnp.concatenate([Z, root]), jnp.diag(jnp.append(jnp.zeros(len(b), b.dtype), jnp.full(n, lam)))

        # Without a row the others weigh more, which is the same as a penalty that is lighter by its weight.
        typical = 0 if method.refinements is None else (weights**2).sum()
        loss = dot(Z * (weights * curvature), Z.T)
        damping = jnp.where(jnp.diagonal(loss) > 0, eps**0.75 * jnp.diagonal(loss), 1)
        factor = cho_factor(loss + (1 - typical) * penalty + jnp.diag(damping), lower=True)
        solved = cho_solve(factor, Z)
        if method.refinements is None:
            return (weights * curvature * Z * solved).sum()
        solved = lax.fori_loop(
            0, method.refinements, lambda _, V: cho_solve(factor, Z + dot(penalty, V) * (weights - typical)), solved
        )
        own, pull = (Z * solved).sum(0), dot(dot(Z, weights * slope), solved)
        return weights * (slope * own - pull) / jnp.maximum(1 - weights * curvature * own, eps)

    return lax.map(at, (lambdas, coef, eta))
