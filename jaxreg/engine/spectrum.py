"""The range of lambdas over which a pure ridge penalty goes from almost total shrinkage to almost none."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import DTypeLike

from jaxreg._arrays import divide, dot, root
from jaxreg.engine.columns import Map, SparseColumns
from jaxreg.engine.linalg import matrix_of
from jaxreg.engine.prepare import null_derivatives
from jaxreg.engine.problem import Data, Member
from jaxreg.engine.views import Rows

MARGIN = 1e2
"""At the ends of the grid, every direction is shrunk by at least 99%, or by at most 1%."""
EXACT = 1024
"""The largest Hessian of a sparse X that is formed."""


def _tridiagonal(times: Map, size: int, dtype: DTypeLike) -> Array:
    """Lanczos' method: a small matrix whose extreme eigenvalues approach those of a symmetric map from inside."""

    def step(pair: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
        last, residual = pair
        norm = root((residual**2).sum())
        image = times(v := divide(residual, norm))
        own = (v * image).sum()
        return (v, image - own * v - norm * last), (own, norm)

    start = times(jnp.asarray(np.random.default_rng(0).normal(size=(size, 1)), dtype))
    diagonal, beside = lax.scan(step, (jnp.zeros_like(start), start), length=64)[1]
    return jnp.diag(diagonal) + jnp.diag(beside[1:], 1) + jnp.diag(beside[1:], -1)


@jax.jit
def ridge_range(data: Data, members: Member) -> tuple[Array, Array]:
    """The largest lambda and the ratio of the smallest to it, from the null model's Hessian."""
    member = jax.tree.map(lambda a: a[0], members)
    outputs = data.terms.outputs
    curvature = null_derivatives(Rows.of(data, None), member.intercept)[2].reshape(-1, outputs).mean(1)
    scale = root(divide(member.unit, data.terms.l2[::outputs]))
    columns, size = member.columns(data), min(len(scale), len(curvature))

    def times(v: Array) -> Array:
        if size == len(scale):
            return scale * columns.back(curvature[:, None] * columns.times(scale * v))
        return root(curvature)[:, None] * columns.times(scale**2 * columns.back(root(curvature)[:, None] * v))

    if member.products is not None:
        hessian = member.products.XX * scale * scale.T
    elif isinstance(columns, SparseColumns):
        hessian = (matrix_of if size <= EXACT else _tridiagonal)(times, size, scale.dtype)
    else:
        Z = columns.dense() * scale * root(curvature)
        hessian = dot(Z, Z.T) if len(Z) <= Z.shape[1] else dot(Z.T, Z)
    values = jnp.linalg.eigvalsh(hessian)
    largest = values[-1]
    smallest = jnp.where(values > jnp.finfo(values.dtype).eps ** 0.6 * largest, values, largest).min()
    return MARGIN * largest, divide(smallest, largest, 1.0) / MARGIN**2
