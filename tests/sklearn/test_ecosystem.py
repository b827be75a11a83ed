"""All eight estimators in scikit-learn's checks and tools."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import marked, simulate
from sklearn.base import clone, is_classifier
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator

import jaxreg.sklearn as ours

NAMES = [name for name in ours.__all__ if name[0].isupper()]
QUICK = [name for name in NAMES if name != "GLMClassifierCV"]
X, y = simulate()


def made(name):
    estimator = getattr(ours, name)()
    return estimator, simulate("binomial")[1] if is_classifier(estimator) else y


@pytest.mark.slow
# One check weighs classes 1e7 to 1 and limits `max_iter`, so that its tiny lambdas warn. Its assertions still run.
@pytest.mark.filterwarnings("ignore:.*from lambda=[.0-9]+e-(0[7-9]|10):jaxreg.ConvergenceWarning")
@pytest.mark.parametrize("name", NAMES)
def test_estimator_checks(name):
    results = check_estimator(made(name)[0], on_fail=None, on_skip=None)
    assert len(results) > 50
    assert not {r["check_name"]: str(r["exception"])[:600] for r in results if r["status"] == "failed"}
    check_dataframe_column_names_consistency(name, made(name)[0])


@pytest.mark.parametrize("name", marked(NAMES, QUICK))
def test_pipeline_clone_and_pickle(name):
    estimator, target = made(name)
    pipeline = make_pipeline(StandardScaler(), clone(estimator)).fit(X, target)
    scaled = StandardScaler().fit_transform(X)
    assert_array_equal(pickle.loads(pickle.dumps(pipeline)).predict(X), estimator.fit(scaled, target).predict(scaled))
    assert not hasattr(clone(estimator), "coef_")


@pytest.mark.parametrize("name", marked(NAMES, QUICK))
def test_select_from_model(name):
    estimator, target = made(name)
    selector = SelectFromModel(estimator).fit(X, target)
    sizes = abs(selector.estimator_.coef_.ravel())
    assert_array_equal(selector.get_support(), sizes >= sizes.mean() if "Elastic" in name else sizes > 0)
    assert 0 < selector.transform(X).shape[1] == np.sum(selector.get_support())


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_grid_search_in_two_processes(name):
    estimator, target = made(name)
    grid = {"alphas": [[0.01, 0.03], [0.1, 0.3]]} if name.endswith("CV") else {"alpha": [0.01, 0.3]}
    one, two = (GridSearchCV(estimator, grid, cv=2, n_jobs=n, error_score="raise").fit(X, target) for n in (1, 2))
    assert_allclose(two.cv_results_["mean_test_score"], one.cv_results_["mean_test_score"])
    assert two.best_params_ == one.best_params_


def test_without_scikit_learn():
    code = "import sys; sys.modules['sklearn'] = None; import jaxreg; print('imported'); import jaxreg.sklearn"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.stdout == "imported\n" and "pip install scikit-learn" in result.stderr.splitlines()[-1]
