import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import Problem, simulate

import jaxreg
from jaxreg.batch import chunks

X, y = simulate()


def test_it_equals_a_loop_and_a_ragged_chunk_compiles_nothing(compilations):
    Y = y[:, None] + np.random.default_rng(0).normal(size=(60, 11))
    Y[5, 4] = np.nan
    run = jaxreg.batched(lambda X, y: jaxreg.fit_path(X, y, n_lambdas=16), (None, 1), chunk_size=4)
    paths, _ = run(X, Y), run(2 * X, Y[:, :6])
    assert len(compilations) == 1
    assert isinstance(paths.coef, np.ndarray) and paths.coef.dtype == np.float64 and not jax.config.jax_enable_x64
    assert_array_equal(paths.converged.all(1), np.arange(11) != 4)
    for i in (0, 5, 10):
        Problem(X, Y[:, i]).assert_certified(jax.tree.map(lambda a, i=i: a[i], paths))


def test_pytrees_keys_and_precision():
    def draw(key, scale):
        return {"draw": scale["by"] * jax.random.normal(key)}

    keys, scale = jax.random.split(jax.random.key(0), 1001), {"by": np.arange(1001.0)}
    found = jaxreg.batched(draw)(keys, scale)["draw"]
    assert isinstance(found, jax.Array) and found.dtype == np.float32
    assert_allclose(found, jax.vmap(draw)(keys, scale)["draw"], rtol=1e-6)
    assert_allclose(jax.jit(jaxreg.batched(draw))(keys, scale)["draw"], found, rtol=1e-6)
    assert jaxreg.batched(draw, dtype="float64")(keys, scale)["draw"].dtype == np.float64


def test_chunks_keep_to_the_memory_budget(monkeypatch):
    monkeypatch.setattr(chunks, "CPU_MEMORY", 2**23)
    runner = chunks.Chunks(
        lambda shared, mapped: jnp.sort(mapped[0] * jnp.arange(2.0**18)), None, jax.devices("cpu")[:1]
    )
    size, _ = runner._program([], [np.ones(100, np.float32)], 100)
    assert size == 1 or size * runner.threads * 2**20 <= 2**23


def test_sizes_that_differ():
    with pytest.raises(ValueError, match=r"\[2, 3\]"):
        jaxreg.batched(jnp.add)(np.ones(2), np.ones(3))


def test_results_that_stay_on_the_device():
    store, values = chunks.DeviceStore(10), np.arange(24.0).reshape(12, 2)
    for first in (0, 4, 8):
        store.write(first, {"a": jnp.asarray(values[first : first + 4])})
    assert_array_equal(store.values["a"], values[:10])
