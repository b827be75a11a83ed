"""Estimators for scikit-learn: four that replace its own by a change of import, and four for any family and penalty."""

try:
    import sklearn  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "jaxreg.sklearn needs the extra 'sklearn': pip install scikit-learn", name=error.name
    ) from error

from jaxreg.sklearn.classifiers import GLMClassifier, GLMClassifierCV
from jaxreg.sklearn.linear import ElasticNet, Lasso
from jaxreg.sklearn.linear_cv import ElasticNetCV, LassoCV
from jaxreg.sklearn.paths import enet_path, lasso_path
from jaxreg.sklearn.regressors import GLMRegressor, GLMRegressorCV

__all__ = [
    "ElasticNet",
    "ElasticNetCV",
    "GLMClassifier",
    "GLMClassifierCV",
    "GLMRegressor",
    "GLMRegressorCV",
    "Lasso",
    "LassoCV",
    "enet_path",
    "lasso_path",
]
