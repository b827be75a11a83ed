"""What the fitting calls return: immutable pytrees that hold no training data."""

from dataclasses import fields
from importlib import import_module
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxreg import summary, tables
from jaxreg._arrays import Array, namespace, pytree, static
from jaxreg._checks import Checks, choice
from jaxreg.families import Family
from jaxreg.inputs import design, frames, response, sparse
from jaxreg.inputs.response import Classes
from jaxreg.inputs.task import Task


def nonzero_columns(coef: Array, tail: tuple[int, ...]) -> Array:
    return (coef != 0).any(-1) if tail else coef != 0


@pytree
class Schema:
    """What a model was fitted to."""

    family: Family
    classes: Classes | None
    coding: frames.Coding | None
    penalty: str = static()
    has_offset: bool = static()
    tail: tuple[int, ...] = static(default=())
    """The axis of the outputs, if there are several."""

    @classmethod
    def of(cls, task: Task, penalty: str) -> Self:
        return cls(task.family, task.classes, task.coding, penalty, task.has_offset, task.tail)

    @property
    def feature_names(self) -> tuple[Any, ...] | None:
        return self.coding.names if self.coding else None

    def columns(self, X: Any, p: int) -> Array:
        """New rows, with their columns in the order of the training data."""
        X, _ = design.read(frames.recode(X, self.coding) if frames.is_frame(X) else X)
        if X.shape[1] != p:
            raise ValueError(f"X has {X.shape[1]} columns, but the model was fitted with {p}")
        return X if sparse.is_sparse(X) else Checks().within("X", X)


@pytree
class _Model:
    coef: Array
    intercept: Array
    gap: Array
    converged: Array
    n_iter: Array
    schema: Schema

    @property
    def feature_names(self) -> tuple[Any, ...] | None:
        """The column names of X, if it had any. A dummy is named `column=level`."""
        return self.schema.feature_names

    @property
    def classes(self) -> Array | None:
        """The labels of the classes. A binomial model predicts the probability of the second."""
        return None if self.schema.classes is None else self.schema.classes.labels

    @property
    def selected(self) -> Array:
        """A mask of the columns with a nonzero coefficient."""
        return nonzero_columns(self.coef, self.schema.tail)

    def to_frame(self, library: str | None = None) -> Any:
        """The intercept and the coefficients, a row for each. `library` is by default that of X, or "pandas"."""
        return frames.table(tables.coefficients(self), self.schema.coding, library)

    def predict(self, X: Any, offset: Any = None, kind: str = "response") -> Array:
        """Predict the rows of X: (n,) from a `Fit` and (lambdas, n) from a `Path`, and then any axis of outputs.

        `kind` is "response" (the mean, the probability of the second class or of each, or the relative
        risk), "link" (the linear predictor) or "class" (the likeliest label).
        """
        choice("kind", kind, ("response", "link", "class"))
        if kind == "class" and self.classes is None:
            raise ValueError(f"kind='class' needs a model of classes, and this one is {self.schema.family.name}")
        if offset is None and self.schema.has_offset:
            raise ValueError("the model was fitted with an offset, so predict needs one: pass offset=")
        xp = namespace(self.coef, X, offset)
        tail = self.schema.tail
        X = self.schema.columns(X, self.coef.shape[-1 - len(tail)])
        eta = design.times(X, self.coef, tail)
        eta += self.intercept[..., None, :] if tail else self.intercept[..., None]
        if offset is not None:
            eta += response.offset(offset, X.shape[0], tail, Checks()).astype(eta.dtype)
        if kind != "class":
            return eta if kind == "link" else self.schema.family.mean(eta)
        labels: Array = self.classes
        if tail:
            return (xp.asarray(labels) if labels.dtype.kind in "biuf" else labels)[eta.argmax(-1)]
        if labels.dtype.kind not in "biuf":
            return labels[np.asarray(eta > 0, int)]
        first, second = xp.moveaxis(labels, -1, 0).reshape(2, *labels.shape[:-1], *[1] * (eta.ndim - labels.ndim + 1))
        return xp.where(eta > 0, second, first)


@pytree
class Fit(_Model):
    """The model at one lambda.

    `coef`, (p,) or (p, K), is on the scale of the caller's X, `intercept` is () or (K,), and `lam` is the lambda.
    `gap` bounds (objective - optimum) / objective from above, `converged` is `gap <= tol`, and `n_iter` counts the
    solver's steps or sweeps.
    """

    lam: Array

    def __repr__(self) -> str:
        return summary.of_fit(self)


@pytree
class Path(_Model):
    """The models at several lambdas: the fields of `Fit` with a leading axis. `path[i]` is a `Fit`.

    `lambdas` takes the place of `lam`. `deviance_ratio` is the share of the null model's deviance that each explains.
    """

    lambdas: Array
    deviance_ratio: Array

    @property
    def n_nonzero(self) -> Array:
        """The number of selected columns at each lambda."""
        return self.selected.sum(-1)

    def __len__(self) -> int:
        return len(self.lambdas)

    def __iter__(self) -> Any:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, index: Any) -> Any:
        """The `Fit` at an integer, or the `Path` at a slice or an array of them."""
        if self.lambdas.ndim > 1:
            raise IndexError("this is a batch of paths: take one with jax.tree.map(lambda a: a[i], paths)")
        xp = jnp if isinstance(index, jax.core.Tracer) else namespace(self.coef)
        taken = {f.name: xp.asarray(getattr(self, f.name))[index] for f in fields(self) if f.name != "schema"}
        if taken["lambdas"].ndim:
            return Path(**taken, schema=self.schema)
        del taken["deviance_ratio"]
        return Fit(lam=taken.pop("lambdas"), **taken, schema=self.schema)

    def plot(self, ax: Any = None, **options: Any) -> Any:
        """Draw the coefficients against lambda. See `jaxreg.plot.path`."""
        return import_module("jaxreg.plot").path(self, ax, **options)

    def __repr__(self) -> str:
        return summary.of_path(self)


@pytree
class CrossValidation:
    """The held-out scores along a path, and the model that they pick.

    `scores` and `converged` are (folds, lambdas), and `mean` and its standard error `se` are over the folds.
    `lambda_min` has the best mean, and `lambda_1se` is the largest within one `se` of that. `path` is fitted to all
    rows, and `best` is its fit at one of the two, as `rule` says. `at_edge` means that the score was still improving
    where the grid ends. `fold_coef`, `fold_intercept`, `folds` and `predictions` are None unless `keep=True`.

    With `relax`, every array of scores, and those that `keep` adds, has an axis of `gammas` before that of
    the lambdas. `best` is then `gamma` times a fit of `path`, plus 1 - `gamma` times that of `refits`. A blend
    has a score of NaN, and is never chosen, if a refit that it needs has no optimum.
    """

    scores: Array
    mean: Array
    se: Array
    lambda_min: Array
    lambda_1se: Array
    converged: Array
    at_edge: Array
    path: Path
    best: Fit
    metric: str = static()
    rule: str = static()
    fold_coef: Array | None = None
    """(folds, lambdas, p), and then any axis of outputs."""
    fold_intercept: Array | None = None
    folds: Array | None = None
    """(n,), the number of the fold that holds each row out: the last if several do, and -1 if none."""
    predictions: Array | None = None
    """(lambdas, n), each row's response as that fold predicts it, or NaN."""
    gammas: Array | None = None
    gamma_min: Array | None = None
    gamma_1se: Array | None = None
    refits: Path | None = None
    """The unpenalized fit on each support of `path`."""

    @property
    def lambdas(self) -> Array:
        """Those of `path`."""
        return self.path.lambdas

    @property
    def gamma(self) -> Array | None:
        """The blend of `best`: `gamma_min` or `gamma_1se`, as `rule` says."""
        return self.gamma_min if self.rule == "min" else self.gamma_1se

    def predict(self, X: Any, offset: Any = None, kind: str = "response") -> Array:
        """Predict with `best`."""
        return self.best.predict(X, offset, kind)

    def to_frame(self, library: str | None = None) -> Any:
        """The mean score, a row for each lambda. `library` is by default that of X, or "pandas"."""
        return frames.table(tables.scores(self), self.path.schema.coding, library)

    def plot(self, ax: Any = None) -> Any:
        """Draw the score against lambda. See `jaxreg.plot.cross_validation`."""
        return import_module("jaxreg.plot").cross_validation(self, ax)

    def __repr__(self) -> str:
        return summary.of_cross_validation(self)
