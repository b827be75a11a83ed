"""pandas and polars frames, against the same numbers coded by hand."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import DATA, simulate, uneven

import jaxreg

NUMBERS, y = simulate(p=6)
RNG = np.random.default_rng(0)
COLUMNS = dict(
    zip("abcdef", NUMBERS.T, strict=True),
    town=np.where(y > 4, "Ayr", RNG.choice(["Bath", "Cork", "Deal"], 60)).tolist(),
    owned=(y > 0).tolist(),
    side=RNG.choice(["left", "right"], 60).tolist(),
)
TOWNS = np.array(COLUMNS["town"])[:, None] == ["Ayr", "Bath", "Cork", "Deal"]
X = np.c_[NUMBERS, TOWNS, COLUMNS["owned"], np.array(COLUMNS["side"]) == "right"]
GROUPS = [0, 1, 2, 3, 4, 5, 6, 6, 6, 6, 7, 8]
FRAMES = {
    "pandas": lambda columns: pd.DataFrame(columns),
    "nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "objects": lambda columns: pd.DataFrame(columns, dtype=object),
    "unused category": lambda columns: pd.DataFrame(columns).astype(
        {"town": pd.CategoricalDtype(["Ely", "Deal", "Cork", "Bath", "Ayr"])}
    ),
    "polars": pl.DataFrame,
    "enum": lambda columns: pl.DataFrame(columns).cast({"town": pl.Enum(["Ely", "Deal", "Cork", "Bath", "Ayr"])}),
}
OPTIONS = dict(n_lambdas=16, weights=uneven()["weights"])


@pytest.fixture(params=FRAMES)
def frame(request):
    return FRAMES[request.param]


def test_a_categorical_is_a_group_of_dummies(frame):
    path = jaxreg.fit_path(frame(COLUMNS), y, penalty=jaxreg.GroupLasso(factors={"town": 0.5}), **OPTIONS)
    plain = jaxreg.fit_path(X, y, penalty=jaxreg.GroupLasso(GROUPS, factors={6: 0.5}), **OPTIONS)
    assert_array_equal(path.coef, plain.coef)
    assert path.feature_names[5:] == ("f", "town=Ayr", "town=Bath", "town=Cork", "town=Deal", "owned", "side=right")
    shuffled = frame({"extra": [None] * 60} | dict(reversed(COLUMNS.items())))
    assert_allclose(path.predict(shuffled[:2]), plain.predict(X[:2]))


def test_a_new_level_counts_as_the_training_mean(frame):
    fit = jaxreg.fit_path(frame(COLUMNS), y, **OPTIONS)[10]
    with pytest.warns(UserWarning, match="'town': 'Ely'; 'side': 'up'") as caught:
        found = fit.predict(frame(COLUMNS | dict(town=["Ely"] * 60, side=["up"] * 60)))
    means = np.average(X, 0, OPTIONS["weights"])
    assert len(caught) == 1
    assert_allclose(found, np.where(np.isin(GROUPS, [6, 8]), means, X) @ fit.coef + fit.intercept)


def test_missing_values_are_counted_by_column(frame):
    holed = COLUMNS | dict(b=np.r_[np.nan, np.nan, NUMBERS[2:, 1]])
    holed |= {name: [None, *COLUMNS[name][1:]] for name in ("town", "owned")}
    with pytest.raises(ValueError, match=r"missing values in 'b' \(2\), 'town' \(1\), 'owned' \(1\)"):
        jaxreg.fit_path(frame(holed), y)


def test_a_name_covers_its_dummies():
    bounded = jaxreg.fit_path(pd.DataFrame(COLUMNS), y, upper={"town": 0}, **OPTIONS)
    assert bounded.coef[:, 6:10].max() == 0 > bounded.coef[:, 6:10].min()


def test_columns_that_cannot_be_coded():
    frame = pd.DataFrame(COLUMNS)
    with pytest.raises(TypeError, match="'day' of X holds Datetime"):
        jaxreg.fit_path(frame.assign(day=pd.date_range("2020", periods=60)), y)
    with pytest.raises(TypeError, match=r"'a' of X mixes numbers with text, such as '\?'"):
        jaxreg.fit_path(frame.assign(a=["?", *NUMBERS[1:, 0]]), y)
    with pytest.raises(TypeError, match="'a' of X holds text"):
        jaxreg.fit_path(frame, y, **OPTIONS).predict(frame.assign(a="x"))
    with pytest.raises(ValueError, match="'id' of X has 6000 levels"):
        jaxreg.fit_path(pd.DataFrame({"id": np.arange(6000).astype(str)}), np.arange(6000))


@pytest.mark.parametrize("library", [pd, pl])
def test_results_come_out_as_frames(library):
    cv = jaxreg.cross_validate(library.DataFrame(COLUMNS), y, n_lambdas=16)
    fit, path, scores = cv.best.to_frame(), cv.path.to_frame(), cv.to_frame()
    assert all(isinstance(table, library.DataFrame) for table in (fit, path, scores))
    assert list(fit["feature"]) == ["(intercept)", *cv.best.feature_names]
    assert_array_equal(fit["coef"], np.r_[cv.best.intercept, cv.best.coef])
    assert_array_equal(path["coef"].to_numpy().reshape(16, 13)[:, 1:], cv.path.coef)
    assert_array_equal([scores["lambda"], scores["mean"], scores["se"]], [cv.lambdas, cv.mean, cv.se])


@pytest.mark.skipif(not DATA.is_dir(), reason="the real data sets are not in ../shared/data")
@pytest.mark.slow
def test_ames_in_five_lines():
    houses = pd.read_csv(DATA / "ames.csv")
    houses = houses.fillna(houses.median(numeric_only=True)).fillna("none")
    price = houses.pop("SalePrice")
    cv = jaxreg.cross_validate(houses[::2], price[::2], penalty=jaxreg.GroupLasso(), folds=3, lambda_min_ratio=0.02)
    coef = cv.best.to_frame().set_index("feature").coef
    with pytest.warns(UserWarning, match="level"):
        assert np.std(cv.predict(houses[1::2]) - price[1::2]) < 0.45 * price.std() and coef["Gr Liv Area"] > 0


@pytest.mark.skipif(not DATA.is_dir(), reason="the real data sets are not in ../shared/data")
def test_hitters_in_five_lines():
    players = pd.read_csv(DATA / "hitters.csv").dropna()
    salary = np.log(players.pop("Salary"))
    cv = jaxreg.cross_validate(players, salary, penalty=jaxreg.GroupLasso())
    coef = cv.best.to_frame().set_index("feature").coef
    predicted = cv.predict(players)
    assert coef["Division=W"] < 0 < coef["Hits"] and np.corrcoef(predicted, salary)[0, 1] > 0.65
