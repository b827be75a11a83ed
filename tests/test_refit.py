import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import Problem, simulate, uneven

import jaxreg
from jaxreg.select import refit

X, y = simulate()
ROWS = uneven()


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_a_path_of_refits(family):
    X, y = simulate(family)
    path = jaxreg.fit_path(X, y, family=family, **ROWS)
    found = refit(X, y, path, **ROWS)
    assert found.converged.all()
    assert_array_equal(found.selected, path.selected)
    assert_array_equal(found.lambdas, path.lambdas)
    for k in 3, 10, 20, 99:
        part = Problem(X[:, path.selected[k]], y, family, jaxreg.L2(), **ROWS)
        loss = Problem(X, y, family, **ROWS).objective(found.coef[k], found.intercept[k], 0)
        assert_allclose(loss, part.optimum([0]), rtol=1e-6)


def test_a_categorical_is_named_whole_or_by_its_dummies():
    frame = pd.DataFrame(X[:, :9], columns=list("abcdefghi")).assign(kind=["u", "v", "w"] * 20)
    found = refit(frame, y, ["kind", "b"])
    design = np.c_[X[:, 1], np.tile(np.eye(3), (20, 1))]
    assert_allclose(found.predict(frame), design @ np.linalg.lstsq(design, y)[0], atol=1e-7)
    assert np.flatnonzero(refit(frame, y, ["kind=v", "b"]).selected).tolist() == [1, 10]


def test_ways_to_name_a_support():
    frame, mask = pd.DataFrame(X + 1e6, columns=list("abcdefghijkl")), np.arange(12) % 5 == 0
    expected = np.linalg.lstsq(np.c_[X[:, mask], np.ones(60)], y)[0]
    for data, support in (frame, ["k", "a", "f"]), (X + 1e6, [0, 5, 10]), (frame, mask):
        found = refit(data, y, support)
        assert_allclose(found.coef[mask], expected[:-1], rtol=1e-7)
        assert_allclose(found.predict(data), X[:, mask] @ expected[:-1] + expected[-1], atol=1e-7)
        assert_array_equal(found.selected, mask)
    assert_allclose(refit(X, y, []).intercept, y.mean())
    for support, message in (["z"], "'z'"), (mask[1:], "12 columns"), (mask * 1, "boolean"):
        with pytest.raises((ValueError, TypeError), match=message):
            refit(frame, y, support)
    with pytest.raises(ValueError, match="offset"):
        refit(X, y, jaxreg.fit_path(X, y, **ROWS))


def test_copies_of_a_column_split_evenly():
    found = refit(np.c_[X[:, :11], X[:, 0]], y, [0, 11])
    assert_allclose(found.coef[[0, 11]], np.polyfit(X[:, 0], y, 1)[0] / 2, rtol=1e-3)


def test_a_refit_without_an_optimum_holds_nan():
    masks = np.zeros((100, 12), bool)
    masks[:, 1], masks[50:52, 0], masks[51, 2] = True, True, True
    with pytest.warns(jaxreg.ConvergenceWarning, match="2 of 100 refits have no optimum"):
        found = refit(X, X[:, 0] > X[:, 0].mean(), masks, family="binomial")
    assert_array_equal(found.converged, ~masks[:, 0])
    assert_array_equal(np.isnan(found.predict(X)).all(1), masks[:, 0])
    with pytest.warns(jaxreg.ConvergenceWarning, match="as many coefficients as rows"):
        assert np.isnan(refit(X, y, np.ones(12, bool), weights=np.arange(60) < 13).coef).all()
