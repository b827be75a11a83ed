"""The trials done so far, as a folder of files that each appear whole or not at all.

`FIRST.npz` holds `version`, the `study` that it belongs to, and the arrays `arr_0`, `arr_1`, ... of the
trials from number FIRST on: the leaves of their values, and last whether each failed.
"""

import hashlib
import inspect
import zipfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from types import CodeType
from typing import Any

import jax
import numpy as np

VERSION = 1


def _facts(value: Any, seen: set[int]) -> Iterator[Any]:
    """The numbers, text and names that a function holds or reads, through the functions of its own module."""
    if isinstance(value, jax.Array) and jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key):
        value = jax.random.key_data(value)
    if isinstance(value, np.ndarray | np.generic | jax.Array):
        yield value.shape, hashlib.sha256(np.asarray(value).tobytes() if value.dtype != object else b"").hexdigest()
    elif isinstance(value, int | float | str | bytes):
        yield value
    elif isinstance(value, partial):
        yield from _facts((value.func, value.args, value.keywords), seen)
    elif isinstance(value, CodeType):
        numbers = [c for c in value.co_consts if not isinstance(c, str)]  # A docstring changes nothing.
        yield from _facts((value.co_names, numbers), seen)
    elif inspect.isfunction(value) and id(value) not in seen:
        seen.add(id(value))
        variables = inspect.getclosurevars(value)
        read = {**variables.globals, **variables.nonlocals}
        read = {
            name: v for name, v in read.items() if not callable(v) or getattr(v, "__module__", None) == value.__module__
        }
        yield from _facts((value.__code__, value.__defaults__, value.__kwdefaults__, read), seen)
    elif not jax.tree_util.all_leaves([value]):
        for leaf in jax.tree.leaves(value):
            yield from _facts(leaf, seen)


class Checkpoint:
    def __init__(self, folder: Any, study: Any) -> None:
        """`study` is all that decides the trials' values."""
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.study = hashlib.sha256(repr(list(_facts(study, set()))).encode()).hexdigest()

    def refusal(self) -> ValueError:
        return ValueError(
            f"the checkpoint {self.folder} is of another study (key, trial or dtype): move it, or name another"
        )

    def read(self) -> Iterator[list[np.ndarray]]:
        """The arrays of each file, up to the first that is missing or damaged."""
        first = 0
        while True:
            try:
                with (self.folder / f"{first}.npz").open("rb") as stream, np.load(stream) as file:
                    arrays = dict(file)
            except (FileNotFoundError, zipfile.BadZipFile, EOFError, ValueError):
                return
            if arrays.pop("version", VERSION) > VERSION:
                raise ValueError(f"the checkpoint {self.folder} was written by a newer jaxreg")
            if arrays.pop("study", None) != self.study:
                raise self.refusal()
            yield (leaves := [arrays[f"arr_{i}"] for i in range(len(arrays))])
            first += len(leaves[-1])

    def write(self, first: int, leaves: Sequence[np.ndarray]) -> None:
        if jax.process_index() == 0:
            partial_file = self.folder / "partial.npz"
            np.savez(partial_file, *leaves, version=VERSION, study=self.study)
            partial_file.replace(self.folder / f"{first}.npz")
