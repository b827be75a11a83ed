"""Ctrl-C, threads, and jobs that are too large."""

import _thread
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from reference import simulate, slow
from scipy import sparse
from sklearn.model_selection import LeaveOneOut

import jaxreg
from jaxreg.engine import driver

X, y = simulate()


@pytest.fixture
def keyboard():
    """A shell starts its background jobs with Ctrl-C ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize("call", [slow(jaxreg.fit_path), jaxreg.cross_validate])
def test_ctrl_c_stops_a_call_between_stages_and_the_next_call_works(call, monkeypatch, keyboard):
    before, stages, run = call(X, y > 2, family="binomial"), [], driver._stage

    def interrupted(*arguments):
        stages.append(None)
        if next(first, False):
            _thread.interrupt_main()
        time.sleep(0.02)
        return run(*arguments)

    first = iter([True])
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(driver, "_stage", interrupted)
        patch.setattr(driver, "WORK", 0)
        call(X, y > 2, family="binomial")
    assert len(stages) <= 16 and not jax.config.jax_enable_x64
    assert_array_equal(call(X, y > 2, family="binomial").predict(X), before.predict(X))


def test_threads_of_two_precisions_get_their_own_answers():
    def job(seed):
        X, y = simulate(seed=seed)
        return jaxreg.cross_validate(X.astype(np.float32 if seed % 2 else float), y)

    def together(seed):
        gate.wait()
        return job(seed)

    gate = threading.Barrier(4)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(together, range(24)))
    for seed, result in enumerate(results):
        assert_array_equal(result.scores, job(seed).scores, strict=True)


MILLION = np.broadcast_to(1.0, (10**6, 10**6))
TALL = MILLION[:, :2], np.arange(10**6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: jaxreg.fit_path(MILLION, TALL[1]), r"8,\d+\.\d GB for a copy of X \(1,000,000 x 1,000,000\)"),
        (lambda: jaxreg.fit_path(X, y, n_lambdas=10**11), "GB for the coefficients"),
        (lambda: jaxreg.fit_path(sparse.eye_array(10**6), TALL[1], n_lambdas=10**6), "GB for the coefficients"),
        (lambda: jaxreg.cross_validate(*TALL, n_lambdas=10**6), "GB for the held-out predictions"),
        (lambda: jaxreg.cross_validate(*TALL, folds=10**6), "GB for 1,000,000 folds"),
        (lambda: jaxreg.cross_validate(*TALL, folds=LeaveOneOut()), "GB for 1,000,000 folds"),
        (lambda: jaxreg.select.refit(MILLION, TALL[1], [0]), "GB for a copy of X"),
    ],
)
def test_a_job_that_cannot_fit_is_refused_with_its_size(call, message):
    with pytest.raises(MemoryError, match=message):
        call()
