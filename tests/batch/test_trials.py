import shutil
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import simulate

import jaxreg
from jaxreg._watch import watched
from jaxreg.batch import trials

KEY = jax.random.key(0)


def uniform(key, top=1.0):
    return {"u": top * jax.random.uniform(key, (2,))}


def test_keys_means_and_errors():
    study = jaxreg.monte_carlo(KEY, uniform, 5000)
    assert_array_equal(study.values["u"][777], uniform(jax.random.fold_in(KEY, 777))["u"])
    assert_array_equal(jaxreg.monte_carlo(KEY, uniform, 50, chunk_size=7).values["u"], study.values["u"][:50])
    assert_allclose(study.se["u"], (12 * 5000) ** -0.5, rtol=0.03)
    assert (abs(study.mean["u"] - 0.5) < 4 * study.se["u"]).all() and "u[1]" in str(study)
    assert jaxreg.monte_carlo(KEY, uniform, 5, dtype=np.float64).values["u"].dtype == np.float64


def test_a_trial_that_returns_nan_is_left_out():
    with pytest.warns(jaxreg.ConvergenceWarning, match="trials failed"):
        study = jaxreg.monte_carlo(KEY, lambda key: jnp.sqrt(jax.random.normal(key)), 100)
    assert study.n_failed == np.isnan(study.values).sum() > 0
    assert_allclose(study.mean, np.nanmean(study.values), rtol=1e-6)


def test_a_fit_that_fails_is_seen_although_it_is_not_returned():
    X, y = simulate()

    def trial(key):
        bad = jax.random.bernoulli(key)
        jax.grad(jax.jit(lambda lam: jaxreg.fit(X, y, lam).intercept))(jnp.where(bad, -1.0, 1.0))
        return bad

    with pytest.warns(jaxreg.ConvergenceWarning):
        study = jaxreg.monte_carlo(KEY, trial, 20)
    assert_array_equal(study.failed, study.values)
    assert study.mean == 0


def halved(x):
    """It stands for a fit, which fails above 1."""
    return watched(x <= 1, x / 2)


@pytest.mark.parametrize(
    "inside",
    [
        lambda x: jax.vmap(jax.jit(halved))(x * jnp.array([0, 1])).sum(),
        lambda x: jax.lax.scan(lambda c, a: (c + halved(a * x), c), 0.0, jnp.array([0.1, 1]))[0],
        lambda x: jax.lax.cond(x > 0.5, halved, lambda x: halved(2 * x), x),
        lambda x: jax.lax.while_loop(lambda x: x > 0.1, halved, x),
        lambda x: jax.grad(jax.checkpoint(halved))(x),
    ],
    ids=["vmap", "scan", "cond", "while", "grad"],
)
def test_failures_are_seen_through_control_flow(inside):
    def trial(key):
        x = 2 * jax.random.uniform(key)
        return x, inside(x)

    with pytest.warns(jaxreg.ConvergenceWarning):
        study = jaxreg.monte_carlo(KEY, trial, 30)
    assert_array_equal(study.failed, study.values[0] > 1)
    assert_allclose(study.values[1], jax.vmap(inside)(study.values[0]), rtol=1e-6)


SLOW = """
import sys, time, jax, jaxreg
from jaxreg.batch import trials
def trial(key):
    return jax.random.uniform(key)
trials.SAVE_SECONDS, write = 0, trials.Checkpoint.write
if sys.argv[2] == "slow":
    trials.Checkpoint.write = lambda *a: (write(*a), time.sleep(0.2))
print(jaxreg.monte_carlo(jax.random.key(0), trial, 2000, chunk_size=10, checkpoint=sys.argv[1], progress=False).mean)
"""


def test_a_killed_study_resumes(tmp_path):
    with subprocess.Popen([sys.executable, "-c", SLOW, tmp_path, "slow"]) as process:
        while not (tmp_path / "20.npz").exists() and process.poll() is None:
            time.sleep(0.05)
        process.kill()
    (tmp_path / "20.npz").write_bytes((tmp_path / "20.npz").read_bytes()[:300])
    kept = (tmp_path / "10.npz").stat().st_mtime_ns
    mean = subprocess.check_output([sys.executable, "-c", SLOW, tmp_path, "fast"])
    assert float(mean) == jaxreg.monte_carlo(KEY, jax.random.uniform, 2000).mean
    assert (tmp_path / "10.npz").stat().st_mtime_ns == kept


def test_a_checkpoint_extends_and_refuses_other_studies(tmp_path, monkeypatch):
    monkeypatch.setattr(trials, "SAVE_SECONDS", 0)
    run = partial(jaxreg.monte_carlo, key=KEY, trial=uniform, n_trials=30, chunk_size=8, checkpoint=tmp_path)
    expected = run(n_trials=50, checkpoint=None).values["u"]
    for count in (30, 50, 3):
        assert_array_equal(run(n_trials=count).values["u"], expected[:count])
    for other in (dict(key=jax.random.key(1)), dict(dtype="float64"), dict(trial=partial(uniform, top=1.0001))):
        with pytest.raises(ValueError, match="another study"):
            run(**other)


def test_a_checkpoint_of_format_1_opens(tmp_path):
    shutil.copy(Path(__file__).parents[1] / "fixtures/checkpoint-1.npz", tmp_path / "0.npz")
    study = jaxreg.monte_carlo(KEY, uniform, 20, checkpoint=tmp_path)
    assert_array_equal(study.values["u"], np.load(tmp_path / "0.npz")["arr_0"])
