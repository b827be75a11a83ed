import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import FAMILIES
from scipy.special import expit

from jaxreg import simulate

KEY = jax.random.key(0)
I, J = np.indices((7, 7))  # noqa: E741
CORRELATIONS = {
    "independent": np.eye(7),
    "ar1": 0.6 ** abs(I - J),
    "equicorrelated": np.where(I == J, 1, 0.6),
    "block": np.where(I == J, 1, 0.6 * (I // 3 == J // 3)),
}


@pytest.mark.parametrize("kind", CORRELATIONS)
def test_designs(kind):
    design, coef = simulate.Design(kind, 0.6, 3), np.arange(7.0) - 2
    assert_allclose(np.cov(design.sample(KEY, 50_000, 7).T), CORRELATIONS[kind], atol=0.025)
    assert_allclose(design.variance(coef), coef @ CORRELATIONS[kind] @ coef, rtol=1e-5)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_signal_to_noise_ratio(family):
    X, y, coef, intercept = simulate.sample(
        KEY, 200_000, simulate.dense(KEY, 5), design=simulate.Design("ar1"), snr=0.5, family=family
    )
    eta = np.asarray(X @ coef + intercept)
    mean = {"gaussian": eta, "binomial": expit(eta), "poisson": np.exp(eta)}[family]
    assert abs(np.mean((y - mean) * eta)) < 0.01
    assert_allclose(
        eta.var() / (np.pi**2 / 3) if family == "binomial" else mean.var() / np.var(y - mean), 0.5, rtol=0.04
    )


def test_truths():
    assert np.count_nonzero(simulate.sparse(KEY, 50, 7)) == 7
    assert sorted(np.count_nonzero(simulate.grouped(KEY, 20, 2, 4).reshape(5, 4), 1)) == [0, 0, 0, 4, 4]
    with pytest.raises(ValueError, match="at most 5"):
        simulate.sparse(KEY, 5, 6)
