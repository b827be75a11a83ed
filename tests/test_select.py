import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import penalties, simulate, slow, uneven
from sklearn.linear_model import LassoLarsIC

import jaxreg
from jaxreg.select import information_criterion, leave_one_out

X, y = simulate()


@pytest.mark.parametrize("p", [12, 100])
def test_leaving_one_out_is_exact_for_ridge(p):
    X, y = simulate(p=p)
    factors, lambdas = np.r_[0, np.linspace(1, 2, p - 1)], np.array([0.1, 3, 1])
    rows = uneven()
    loo = leave_one_out(X, y, penalty=jaxreg.L2(factors), standardize=False, lambdas=lambdas, **rows)
    A, target = np.c_[np.ones(60), X], y - rows["offset"]
    for i, k in np.ndindex(60, 3):
        w = rows["weights"] * (np.arange(60) != i)
        coef = np.linalg.solve(A.T * w @ A + w.sum() * lambdas[k] * np.diag(np.r_[0, factors]), A.T * w @ target)
        assert_allclose(loo.scores[i, k], (A[i] @ coef - target[i]) ** 2, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(("family", "name"), [("gaussian", "lasso"), slow("binomial", "group elastic net")])
def test_leaving_one_out_is_close_otherwise(family, name):
    X, y = simulate(family, n=200)
    options = dict(family=family, penalty=penalties()[name], n_lambdas=16, lambda_min_ratio=0.01)
    assert_allclose(
        leave_one_out(X, y, **options).mean[2:], jaxreg.cross_validate(X, y, folds=200, **options).mean[2:], rtol=0.02
    )


@pytest.mark.parametrize("name", penalties())
def test_degrees_of_freedom_are_the_divergence_of_the_fit(name):
    options = dict(penalty=penalties()[name], lambdas=[0.1, 1], standardize=False)

    def fitted(y):
        return jaxreg.fit_path(X, y, tol=1e-13, **options).predict(X)

    divergence = sum((fitted(y + step) - fitted(y - step)) @ step / 2e-6 for step in 1e-3 * np.eye(60))
    assert_allclose(information_criterion(X, y, "gcv", **options).df, divergence, rtol=1e-3)


@pytest.mark.parametrize("criterion", ["aic", "bic"])
def test_the_choice_of_scikit_learn(criterion):
    peer = LassoLarsIC(criterion).fit((X - X.mean(0)) / X.std(0), y)
    found = information_criterion(X, y, criterion, lambdas=peer.alphas_[:-1] * (1 + 1e-7))
    assert_allclose(found.noise_variance, peer.noise_variance_)
    assert_allclose(np.diff(found.values), np.diff(peer.criterion_[:-1]), atol=1e-3)
    assert criterion in str(found)


def test_with_more_columns_than_rows():
    X, y = simulate(n=60, p=100, rho=0)
    found = information_criterion(X, y, "ebic")
    assert 0.4 < found.noise_variance < 2.5
    assert found.best.selected[:4].all() and found.best.selected.sum() < 10
    gcv = information_criterion(X, y, "gcv")
    errors = ((gcv.path.predict(X) - y) ** 2).mean(1)
    assert_allclose(gcv.values[:60], (errors / (1 - (gcv.path.n_nonzero + 1) / 60) ** 2)[:60], rtol=1e-6)
