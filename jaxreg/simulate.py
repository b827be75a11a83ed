"""Data for simulation studies. Each function takes a key first, and works under `jit` and `vmap`."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxreg._arrays import divide, dot
from jaxreg._checks import Checks, choice, whole


class Design(NamedTuple):
    """Gaussian columns of variance 1, whose correlation is by `kind`.

    "independent"; "ar1", `rho ** abs(i - j)`; "equicorrelated", `rho`; or "block", `rho` within each run of
    `block_size` columns.
    """

    kind: str = "independent"
    rho: Any = 0.5
    block_size: int = 10

    def _sources(self, p: int) -> int:
        """The independent normals behind a row."""
        kind = choice("kind", self.kind, ("independent", "ar1", "equicorrelated", "block"))
        Checks().scalar("rho", self.rho, -1 if kind == "ar1" else 0, 1)
        return p + {"equicorrelated": 1, "block": -(-p // whole("block_size", self.block_size, 1))}.get(kind, 0)

    def _mixed(self, z: Array, p: int) -> Array:
        """(p, ...) columns from (sources, ...) normals."""
        if self.kind == "independent":
            return z
        if self.kind == "ar1":
            fresh = jnp.sqrt(1 - self.rho**2)
            rest = lax.scan(lambda last, own: (self.rho * last + fresh * own,) * 2, z[0], z[1:])[1]
            return jnp.concatenate([z[:1], rest])
        block = jnp.arange(p) // (self.block_size if self.kind == "block" else p)
        return jnp.sqrt(1 - self.rho) * z[:p] + jnp.sqrt(self.rho) * z[p + block]

    def sample(self, key: Array, n: int, p: int) -> Array:
        """Draw an X of shape (n, p)."""
        return self._mixed(jax.random.normal(key, (self._sources(whole("p", p, 1)), whole("n", n, 1))), p).T

    def variance(self, coef: Any) -> Array:
        """The variance of `x @ coef` for a new row. For `coef` minus the truth, this is the excess squared error."""
        coef = jnp.asarray(coef, float)
        p = len(coef)
        (loadings,) = jax.vjp(lambda z: self._mixed(z, p), jnp.zeros(self._sources(p)))[1](coef)
        return (loadings**2).sum()


class Sample(NamedTuple):
    """A data set, with the true `coef` and `intercept`, which are scaled to the signal-to-noise ratio."""

    X: Array
    y: Array
    coef: Array
    intercept: Array


def sparse(key: Array, p: int, size: int) -> Array:
    """`size` coefficients of 1 or -1, at random places."""
    return grouped(key, p, size, 1)


def grouped(key: Array, p: int, size: int, group_size: int) -> Array:
    """Coefficients of 1 or -1 in `size` random groups, a group being a run of `group_size` columns."""
    groups = -(-whole("p", p, 1) // whole("group_size", group_size, 1))
    if whole("size", size, 0) > groups:
        raise ValueError(f"size must be at most {groups}, not {size}")
    places, signs = jax.random.split(key)
    return (jax.random.permutation(places, groups) < size)[jnp.arange(p) // group_size] * jax.random.rademacher(
        signs, (p,), float
    )


def dense(key: Array, p: int) -> Array:
    """Standard normal coefficients."""
    return jax.random.normal(key, (whole("p", p, 1),))


def sample(
    key: Array, n: int, coef: Any, *, design: Design = Design(), snr: Any = 3.0, family: str = "gaussian"
) -> Sample:
    """n rows from a model whose coefficients are a multiple of `coef`.

    `snr` is the variance of the signal over that of the noise, in the population. The noise has variance 1
    for "gaussian", and is that of the latent logistic variable for "binomial". For "poisson" the signal
    is the mean count, which averages 1.
    """
    choice("family", family, ("gaussian", "binomial", "poisson"))
    snr = Checks().scalar("snr", snr, 0)
    variance = {"gaussian": snr, "binomial": snr * jnp.pi**2 / 3, "poisson": jnp.log1p(snr)}[family]
    coef = jnp.asarray(coef, float) * jnp.sqrt(divide(variance, design.variance(coef)))
    intercept = jnp.asarray(-design.variance(coef) / 2 if family == "poisson" else 0, coef.dtype)
    rows, noise = jax.random.split(key)
    X = design.sample(rows, n, len(coef))
    eta = dot(X, coef) + intercept
    match family:
        case "gaussian":
            y = eta + jax.random.normal(noise, (n,))
        case "binomial":
            y = eta > jax.random.logistic(noise, (n,))
        case _:
            y = jax.random.poisson(noise, jnp.exp(eta))
    return Sample(X, y.astype(X.dtype), coef, intercept)
