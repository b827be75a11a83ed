"""How far each row pulls its own fit: degrees of freedom, and one Newton step toward leaving it out."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.linalg import solve_triangular

from jaxreg._arrays import divide, dot
from jaxreg.engine import working_set
from jaxreg.engine.columns import Columns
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
    ones = jnp.arange(p) == p - 1

    def standardized(index: Array) -> tuple[Array, Array]:
        columns = method.scaling.columns(X[index], weights, ones[index])
        return columns.dense() * (weights > 0), columns.scale

    # Where a support may hold much of X, the lambdas share its columns and, for least squares, their Hessian.
    whole = standardized(jnp.arange(p)) if method.kernel or p <= 2 * method.capacity else None
    square = None
    if whole and method.kernel:
        kernel = dot(whole[0].T, whole[0] * divide(unit, data.terms.ridge))
        root = jnp.linalg.cholesky(kernel + eps * kernel.trace() * jnp.eye(n, dtype=eta.dtype)).T
    elif whole and data.family.quadratic:
        square = dot(whole[0] * weights, whole[0].T)

    @jax.checkpoint  # Otherwise a gradient would store the columns once for each lambda.
    def at(part: tuple[Array, Array, Array]) -> Array:
        lam, coef, eta = part[0], part[1][:, None], part[2]
        inside = data.terms.free if method.kernel else data.terms.support(coef)
        index = working_set.choose(data.terms, (inside[:, 0] * (1 + ones)).astype(jnp.float32), method.capacity)
        Z, scale = (a[index] for a in whole) if whole else standardized(index)
        inside, terms, b = inside[index], data.terms.take(index).at(lam, unit), divide(coef[index], scale)
        slope, curvature = (a[:, 0] for a in Rows.of(data, None).derivatives(eta[:, None]))
        Z = jnp.concatenate([Z * inside, root]) if method.kernel else Z * inside
        loss = dot(Z * (weights * curvature), Z.T) if square is None else square[index][:, index] * inside * inside.T
        diagonal = jnp.diagonal(loss)[: len(b), None]
        lag = jnp.clip(divide(softness * terms.l1, terms.norm(b) * diagonal), 1, 1 / eps**0.5) - 1
        penalty = jax.jacfwd(terms.slope)(b)[:, 0, :, 0] * inside * inside.T + jnp.diag((lag * diagonal)[:, 0])
        if method.kernel:
            penalty = jnp.diag(jnp.append(jnp.zeros(len(b), b.dtype), jnp.full(n, lam)))

        # Without a row the others weigh more, which is the same as a penalty that is lighter by its weight.
        typical = 0 if method.refinements is None else (weights**2).sum()
        damping = jnp.where(jnp.diagonal(loss) > 0, eps**0.75 * jnp.diagonal(loss), 1)
        factor = jnp.linalg.cholesky(loss + (1 - typical) * penalty + jnp.diag(damping))
        # In these coordinates the Hessian is the identity. A product is much faster than a triangular solve.
        whitening = solve_triangular(factor, jnp.eye(len(Z), dtype=Z.dtype), lower=True)
        if method.refinements is None:
            return (dot(whitening, loss) * whitening).sum()
        solved = Z = dot(whitening, Z)
        if method.refinements:
            penalty = dot(dot(whitening, penalty), whitening.T)
            solved = lax.fori_loop(0, method.refinements, lambda _, V: Z + dot(penalty, V) * (weights - typical), Z)
        own, pull = (Z * solved).sum(0), dot(dot(Z, weights * slope), solved)
        return weights * (slope * own - pull) / jnp.maximum(1 - weights * curvature * own, eps)

    return lax.map(at, (lambdas, coef, eta))


@jax.jit
def predictors(data: Data, coef: Array) -> Array:
    """(lambdas, n), for coefficients as the engine holds them."""
    return Columns.plain(data.X, coef.dtype).times(coef.T).T + data.offset
