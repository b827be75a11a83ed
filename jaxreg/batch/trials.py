"""`monte_carlo`."""

import time
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxreg import summary
from jaxreg._arrays import Array, divide, is_traced, pytree
from jaxreg._checks import choice, whole
from jaxreg._progress import progress_bar
from jaxreg._warnings import warn_unconverged
from jaxreg._watch import watching
from jaxreg.batch.checkpoint import Checkpoint
from jaxreg.batch.chunks import Chunks, Store, checked_dtype

SAVE_SECONDS = 5
REPEATED = 16
"""Trials that a resumed study runs again, to see that it is the same."""


@pytree
class MonteCarlo:
    """`values` has a leading axis of trials. `mean` and its standard error `se` leave out those that `failed`."""

    values: Any
    failed: Array
    mean: Any
    se: Any

    @property
    def n_failed(self) -> Array:
        """The number of trials that failed."""
        return self.failed.sum()

    def __repr__(self) -> str:
        return summary.of_monte_carlo(self)


def _same(old: np.ndarray, new: np.ndarray) -> bool:
    """To within a solver's tolerance, which may also flip a few whole numbers."""
    if old.dtype != new.dtype or old.shape != new.shape:
        return False
    old, new = (
        np.nan_to_num(old.astype(float), posinf=0, neginf=0),
        np.nan_to_num(new.astype(float), posinf=0, neginf=0),
    )
    return not old.size or np.mean(abs(old - new) <= 1e-2 * abs(old).max(0) + 1e-5) >= 0.75


def _run(
    runner: Chunks, key: Array, count: int, saved: Checkpoint | None, show: Callable[[int], None]
) -> tuple[Any, np.ndarray]:
    """All trials' values, and which failed."""
    store, numbers, done = Store(count), np.arange(count, dtype=np.uint32), 0
    parts = saved.read() if saved else iter(())
    if saved and (first := next(parts, None)):
        probe = Store(min(REPEATED, len(first[-1]), count))
        list(runner.run([key], [numbers[: probe.count]], probe.write, count))
        leaves, tree = jax.tree.flatten(probe.values)
        if len(leaves) != len(first) or not all(
            _same(old[: probe.count], new) for old, new in zip(first, leaves, strict=True)
        ):
            raise saved.refusal()
        for part in chain([first], parts):
            store.write(done, jax.tree.unflatten(tree, [a[: count - done] for a in part]))
            done = min(done + len(part[-1]), count)

    start, written, due = done, done, time.monotonic() + SAVE_SECONDS

    def save() -> None:
        nonlocal written, due
        if saved and done > written:
            saved.write(written, [a[written:done] for a in jax.tree.leaves(store.values)])
        written, due = done, time.monotonic() + SAVE_SECONDS

    try:
        if start < count:
            for end in runner.run(
                [key], [numbers[start:]], lambda first, results: store.write(start + first, results), count
            ):
                done = start + end
                show(done)
                if time.monotonic() > due:
                    save()
    finally:
        save()
    return store.values


def monte_carlo(
    key: Any,
    trial: Callable[[Array], Any],
    n_trials: int,
    *,
    checkpoint: Any = None,
    chunk_size: int | None = None,
    devices: Sequence[Any] | None = None,
    dtype: Any = None,
    progress: bool | None = None,
) -> MonteCarlo:
    """Run `trial(jax.random.fold_in(key, i))` for each i, and keep the pytree that it returns, as NumPy arrays.

    A trial fails if it returns a number that is not finite, or if any fit in it did not converge.
    `checkpoint` names a folder, from which a study that was stopped goes on. `dtype` is by default that of
    JAX's current setting, and changes what a key draws. The other options are those of `batched`.
    """
    count = whole("n_trials", n_trials, 1)
    choice("progress", progress, (None, True, False))
    if not isinstance(key, jax.Array) or is_traced(key):
        raise TypeError(f"key must be a JAX key that is not traced, such as jax.random.key(0), not {key!r}")
    real = checked_dtype(jax.dtypes.canonicalize_dtype(float) if dtype is None else dtype)
    key = key if jnp.issubdtype(key.dtype, jax.dtypes.prng_key) else jax.random.wrap_key_data(key)
    kind, bits = jax.random.key_impl(key), np.asarray(jax.random.key_data(key))

    def member(shared: list[Array], mapped: list[Array]) -> tuple[Any, Array]:
        values, good = watching(trial, jax.random.fold_in(jax.random.wrap_key_data(shared[0], impl=kind), mapped[0]))
        for leaf in jax.tree.leaves(values):
            good &= jnp.isfinite(leaf).all()
        return values, ~good

    saved = None if checkpoint is None else Checkpoint(checkpoint, (bits, real.name, trial))
    with jax.core.eval_context(), jax.enable_x64(real == np.float64), progress_bar(progress, count, "trials") as show:
        values, failed = _run(Chunks(member, chunk_size, devices), bits, count, saved, show)
    if failed.any():
        message = f"{failed.sum()} of {count} trials failed, from number {failed.argmax()}. The means leave them out."
        warn_unconverged(message)

    kept = jax.tree.map(lambda a: a[~failed], values) if failed.any() else values
    n = count - int(failed.sum())
    mean = jax.tree.map(lambda a: divide(a.sum(0, dtype=float), np.float64(n), np.nan), kept)
    se = jax.tree.map(lambda a: a.std(0, dtype=float, ddof=1) / n**0.5 if n > 1 else np.full(a.shape[1:], np.nan), kept)
    return MonteCarlo(values, failed, mean, se)
