"""Against glmnet's answers, which fixtures/make_glmnet.R stored."""

import json
from pathlib import Path

import numpy as np
import pytest

import jaxreg

STORED = json.loads((Path(__file__).parent / "fixtures/glmnet.json").read_text())


@pytest.mark.parametrize("name", STORED["cases"])
def test_agreement(name):
    case = {key: np.array(value) for key, value in STORED["cases"][name].items()}
    factors = case["factors"] / case["factors"].mean()
    cv = jaxreg.cross_validate(
        np.reshape(STORED["X"], (100, 12)),
        case["y"],
        family=name.split()[0],
        penalty=jaxreg.ElasticNet(case["l1_ratio"][0], factors),
        n_lambdas=16,
        lambda_min_ratio=1e-2,
        tol=1e-13,
        **{key: STORED[key] for key in ("weights", "offset", "folds")},
    )
    np.testing.assert_allclose(cv.lambdas, case["lambdas"], rtol=1e-6)
    np.testing.assert_allclose(np.c_[cv.path.intercept, cv.path.coef], case["coef"].reshape(16, 13), atol=1e-5)
    np.testing.assert_allclose(cv.path.deviance_ratio, case["deviance_ratio"], atol=1e-6)
    for field in ("mean", "se", "lambda_min", "lambda_1se"):
        np.testing.assert_allclose(getattr(cv, field), case[field].squeeze(), rtol=1e-5, err_msg=field)
