"""`tune`."""

__lazy_modules__ = ["optax"]

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, Unpack

import jax
import jax.numpy as jnp
import numpy as np
import optax

from jaxreg import summary
from jaxreg._arrays import Array, pytree, static
from jaxreg._checks import Checks, choice, whole
from jaxreg._progress import progress_bar
from jaxreg.fitting import Common, fit
from jaxreg.inputs import folds as fold_input
from jaxreg.inputs.task import Task
from jaxreg.penalties import ElasticNet, Penalty
from jaxreg.results import Fit
from jaxreg.select.criteria import estimate_noise
from jaxreg.session import Grid, Session, precision
from jaxreg.tuning import criteria
from jaxreg.tuning.guard import Guard
from jaxreg.tuning.space import NAMES, Space

COARSE = 16
"""Lambdas on the path that picks the start."""
GAIN = 5e-4
"""A relative gain below this is no progress."""


@pytree
class History:
    """The `lam`, the `l1_ratio` (if any) and the `score` of each step, the first being the start."""

    lam: Array
    l1_ratio: Array | None
    score: Array
    guard: Array | None
    """The mean deviance on the guard rows."""


@pytree
class Tuning:
    """What `tune` found, and the `history` of its steps.

    `best` is fitted to all rows, with `penalty`, at the best step. `score` is the criterion there.
    """

    best: Fit
    penalty: Penalty
    score: Array
    history: History
    criterion: str = static()

    def predict(self, X: Any, offset: Any = None, kind: str = "response") -> Array:
        """Predict with `best`."""
        return self.best.predict(X, offset, kind)

    def __repr__(self) -> str:
        return summary.of_tuning(self)


def _share(name: str, share: Any, task: Task, seed: Any, stream: int) -> np.ndarray:
    """A mask of about that share of the rows, stratified for classes."""
    if not 0 < share < 1:
        raise ValueError(f"{name} must be between 0 and 1, not {share}")
    order = fold_input.shuffled(seed, task.n, task.strata, stream)
    mask = np.empty(task.n, bool)
    mask[order] = np.diff(np.floor(share * np.arange(task.n + 1) + 0.5)) > 0
    if mask.all() or not mask.any():
        raise ValueError(f"{name}={share} does not split {task.n} rows in two")
    return mask


def _descend(
    criterion: criteria.Criterion,
    space: Space,
    state: Any,
    optimizer: Any,
    guard: Guard | None,
    steps: int,
    patience: int,
    show: Callable[[int], None],
) -> tuple[list[tuple[Any, ...]], int]:
    """Each step's lambda, penalty, score and fit, and the number of the best step."""

    def objective(point: dict[str, Array], state: Any) -> tuple[Array, Any]:
        lam, penalty = space(point)
        scores, path, state = criterion(lam[None], penalty, state)
        return scores[0], (lam, penalty, path, state)

    @jax.jit
    def update(point: Any, memory: Any, value: Array, gradient: Any, unit: Array) -> Any:
        """The optimizer sees scores relative to the first, so that its settings do not depend on the unit of y."""
        gradient = jax.tree.map(lambda a: a / unit, gradient)
        extras = dict(value=value / unit, grad=gradient, value_fn=lambda point: objective(point, None)[0] / unit)
        move, memory = optimizer.update(gradient, memory, point, **extras)
        return optax.apply_updates(point, move), memory

    seen: list[tuple[Any, ...]] = []
    point, memory = space.start, optimizer.init(space.start)
    best, lowest, gained, mark = 0, np.inf, 0, np.inf
    for step in range(steps + 1):
        (score, (lam, penalty, path, state)), gradient = jax.value_and_grad(objective, has_aux=True)(point, state)
        if not np.isfinite(score):
            if not seen:
                raise ValueError(f"the criterion is {score} at the start")
            break
        seen.append((lam, penalty, score, path[0]))
        unit = abs(seen[0][2]) + (seen[0][2] == 0)
        judged = guard.judge(path[0], point) if guard else float(score / unit)
        gained, mark = (step, judged) if judged < mark - GAIN else (gained, mark)
        best, lowest = (step, judged) if judged < lowest else (best, lowest)
        show(step)
        if step - gained >= patience:
            break
        point, memory = update(point, memory, score, gradient, unit)
    return seen, guard.best() if guard else best


def tune(
    X: Any,
    y: Any,
    *,
    over: str | Iterable[str] = ("lam",),
    criterion: str | Callable[[Fit], Any] = "cv",
    optimizer: Any = None,
    lam: Any = None,
    folds: Any = 10,
    holdout: Any = 0.25,
    guard: float | None = None,
    noise_variance: Any = None,
    seed: Any = 0,
    max_steps: int = 200,
    patience: int = 6,
    **common: Unpack[Common],
) -> Tuning:
    """Minimize a criterion over hyperparameters, by gradient. The other options are those of `fit_path`.

    Args:
        over: Any of "lam", "l1_ratio" and "factors" (one for each column or group). The last two start
            from those of `penalty`, which for "l1_ratio" is by default `ElasticNet()`.
        criterion: The deviance by "cv", on a "holdout", or by "loo" (see `select.leave_one_out`); "sure",
            Stein's estimate of the mean squared error; or a JAX function from a `Fit` to a number.
        optimizer: Any of optax's. It works on logarithms and logits. The default is Adam.
        lam: The start. By default, the best of a coarse path.
        folds: For "cv", as in `cross_validate`.
        holdout: For "holdout": a share of the rows, or their indices or mask.
        guard: The share of the rows that the criterion never sees, and that picks the best step in its
            place. The default is 0.2 when factors are tuned, since they overfit, and 0 otherwise.
        noise_variance: For "sure". By default it is estimated as in `select.information_criterion`.
        max_steps: The most gradient steps.
        patience: Stop after this many steps that gain less than 0.05% between them.
    """
    over = [choice("over", name, NAMES) for name in ([over] if isinstance(over, str) else over)]
    if not over:
        raise ValueError(f"over must name at least one of {', '.join(map(repr, NAMES))}")
    name = (
        getattr(criterion, "__name__", "criterion")
        if callable(criterion)
        else choice("criterion", criterion, ("cv", "holdout", "loo", "sure"))
    )
    if "l1_ratio" in over:
        start: Any = common.get("penalty", ElasticNet())
        if not hasattr(start, "l1_ratio"):
            raise ValueError("tuning l1_ratio needs an ElasticNet or a GroupLasso")
        ratio = Checks().scalar("l1_ratio", start.l1_ratio, 0, 1)
        common["penalty"] = replace(start, l1_ratio=float(np.clip(ratio, 0.05, 0.95)))  # A logit is flat at the ends.
    task = Task(X, y, lam, **common)
    if task.placement.traced:
        raise TypeError("tune cannot be traced, since it decides when to stop: differentiate cross_validate instead")
    if criterion == "sure" and not task.family.quadratic:
        raise ValueError("criterion 'sure' needs family='gaussian'")
    steps, patience = whole("max_steps", max_steps, 0), whole("patience", patience, 1)

    with precision(task), progress_bar(task.progress, steps, "steps") as show:
        options: dict[str, Any] = {key: value for key, value in common.items() if key != "penalty"} | dict(
            progress=False
        )
        guard, judge = 0.2 * ("factors" in over) if guard is None else guard, None
        if guard:
            rows = _share("guard", guard, task, seed, 2)
            judge, options["weights"] = Guard(task, rows), task.weights * ~rows
        if callable(criterion):
            score = criteria.of_fit(X, y, options, criterion)
        elif criterion in ("loo", "sure"):
            if criterion == "sure":
                noise_variance = (
                    estimate_noise(task)
                    if noise_variance is None
                    else task.checks.scalar("noise_variance", noise_variance, 0)
                )
            score = criteria.of_influence(X, y, options, noise_variance if criterion == "sure" else None)
        else:
            if criterion == "holdout":
                test = _share("holdout", holdout, task, seed, 1) if np.ndim(holdout) == 0 else np.asarray(holdout)
                folds = [(np.delete(np.arange(task.n), test), test)]
            splits = fold_input.read(folds, seed, X, y, task.n, task.strata)
            task.check_rows((splits.train > 0) & (np.asarray(options.get("weights", task.weights)) > 0), splits)
            score = criteria.held_out(X, y, options, splits)

        state = None
        if lam is None:
            # The first lambda is left out: there, and above it, the criterion is flat.
            visible = Task(X, y, None, penalty=task.penalty, **options)
            lambdas = np.asarray(Grid(visible, None, COARSE + 1, None).descending(Session(visible, 1)))[1:]
            scores, _, state = score(lambdas, task.penalty, None)
            lam = lambdas[np.nanargmin(scores)]
        lam = task.checks.scalar("lam", lam, 0).astype(task.placement.dtype)
        task.checks.require(lam > 0 or "lam" not in over, "lam must be above 0 to be tuned")

        # A logit's gradient dies away towards its ends, and a short memory keeps the steps long there.
        default = optax.adam(0.2) if "factors" in over else optax.adam(0.3, b1=0.5, b2=0.5)
        optimizer = optax.with_extra_args_support(optimizer or default)
        seen, best = _descend(
            score, Space(over, task, jnp.asarray(lam)), state, optimizer, judge, steps, patience, show
        )
        lams, penalties, values, fits = zip(*jax.device_get(seen), strict=True)
        ratios = np.array([penalty.l1_ratio for penalty in penalties]) if hasattr(task.penalty, "l1_ratio") else None
        history = History(np.array(lams), ratios, np.array(values), np.array(judge.deviances) if judge else None)
        final: Any = common | dict(penalty=penalties[best])
        model = fit(X, y, lams[best], warm_start=fits[best], **final)
        return task.placement.deliver(Tuning(model, penalties[best], values[best], history, name))
