"""The same work on one device and on all: `python spread.py [PORT PROCESS]`. It asserts that they agree."""

import re
import sys

import jax
import numpy as np
from numpy.testing import assert_allclose

import jaxreg

if len(sys.argv) > 1:
    address = f"127.0.0.1:{sys.argv[1]}"
    jax.distributed.initialize(
        address, 2, int(sys.argv[2]), cluster_detection_method="deactivate", coordinator_bind_address=address
    )
jax.config.update("jax_enable_x64", True)
rng = np.random.default_rng(0)
X = rng.normal(size=(400, 12))
y = X[:, 0] + rng.normal(size=400)
options = dict(n_lambdas=16, folds=5, tol=1e-12)


def trial(key):
    return jaxreg.fit(X, y + jax.random.normal(key, (400,)), 0.05).coef


key = jax.random.key(0)
study = jaxreg.monte_carlo(key, trial, 21, devices=jax.devices(), chunk_size=8)
for i in (0, 13, 20):
    noise = np.asarray(jax.random.normal(jax.random.fold_in(key, i), (400,)))
    assert_allclose(study.values[i], jaxreg.fit(X, y + noise, 0.05).coef, atol=1e-6)
assert_allclose(jaxreg.batched(lambda X, b: X @ b, (None, 0), devices=jax.devices())(X, X[:9]), X[:9] @ X.T, atol=1e-12)

expected = jaxreg.cross_validate(X, y, **options)
assert_allclose(jaxreg.cross_validate(X, y, devices=jax.devices(), **options).scores, expected.scores, rtol=1e-6)

mesh = jax.sharding.Mesh(jax.devices(), ("rows",))
sharded = jax.device_put(X, jax.NamedSharding(mesh, jax.P("rows")))
assert_allclose(jaxreg.cross_validate(sharded, y, **options).scores, expected.scores, rtol=1e-5)

if len(sys.argv) == 1:
    explicit = jax.device_put(X, jax.NamedSharding(jax.make_mesh((4,), ("rows",)), jax.P("rows")))
    assert_allclose(jaxreg.fit_path(explicit, y, n_lambdas=16, tol=1e-12).coef, expected.path.coef, atol=1e-5)

    # No collective is as large as half of X.
    tall = jax.ShapeDtypeStruct((40000, 300), float, sharding=sharded.sharding)
    labels = jax.ShapeDtypeStruct((40000,), float, sharding=sharded.sharding)
    program = jax.jit(lambda X, y: jaxreg.cross_validate(X, y, family="binomial", folds=2, lambdas=[0.1]).mean)
    compiled = program.lower(tall, labels).compile()
    moved = re.findall(
        r"= (.*?) (?:all-gather|all-reduce|all-to-all|collective-permute)(?:-start)?\(", compiled.as_text()
    )
    sizes = [np.prod([int(d) for d in dims.split(",")]) for dims in re.findall(r"\[([\d,]+)\]", " ".join(moved))]
    assert sizes and max(sizes) < 40000 * 300 / 8, sorted(sizes)[-5:]
print("agree")
