"""`batched`: a `vmap` that runs in chunks, on all cores or on a mesh of devices."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import NamedSharding

from jaxreg._arrays import Array, is_traced
from jaxreg._checks import choice, whole
from jaxreg._devices import AXIS, mesh_of, on_host
from jaxreg._progress import progress_bar
from jaxreg._resources import cores, threads
from jaxreg.inputs.sparse import is_sparse

CPU_MEMORY = 2**30
"""Bytes that the chunks in progress on a CPU may take. An accelerator gives a quarter of its memory."""
CPU_ENOUGH = 2**24
"""A chunk of this many bytes repays its dispatch, and a larger one falls out of the cache."""


def _is_key(leaf: Any) -> bool:
    return isinstance(leaf, jax.Array) and jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def checked_dtype(dtype: Any) -> np.dtype:
    return np.dtype(choice("dtype", np.dtype(dtype).name, ("float32", "float64")))


class Chunks:
    """A function of `shared` arrays and of `mapped` ones, compiled for chunks of members along their first axis."""

    def __init__(self, function: Callable[..., Any], chunk_size: int | None, devices: Sequence[Any] | None) -> None:
        self.mesh = mesh_of(jax.local_devices()[:1] if devices is None else devices)
        self.device = self.mesh.local_devices[0]
        self.on_cpu = self.device.platform == "cpu"
        # XLA gives a loop of small operations one core. Several devices have a thread each already.
        self.threads = cores() if self.on_cpu and self.mesh.size == 1 else 1
        self.given = None if chunk_size is None else -(-whole("chunk_size", chunk_size, 1) // self.mesh.size)
        self.programs: dict[Any, tuple[int, Any]] = {}
        run = jax.vmap(function, (None, 0))
        if self.mesh.size > 1:
            run = jax.shard_map(
                run, mesh=self.mesh, in_specs=(jax.P(), jax.P(AXIS)), out_specs=jax.P(AXIS), check_vma=False
            )
        self.jitted = jax.jit(run)

    def _sharding(self, *spec: str) -> Any:
        return NamedSharding(self.mesh, jax.P(*spec))

    def _program(self, shared: Any, mapped: Any, count: int) -> tuple[int, Any]:
        """The members in a chunk, and its program. The compiler's own count of memory corrects a first guess."""

        def compiled(size: int) -> Any:
            rows, sharding = size * self.mesh.size, self._sharding(AXIS)
            members = [jax.typeof(a[0]) for a in mapped]
            shapes = [jax.ShapeDtypeStruct((rows, *a.shape), a.dtype, sharding=sharding) for a in members]
            return self.jitted.lower(shared, shapes).compile()

        budget = (
            CPU_MEMORY // (self.threads * self.mesh.size)
            if self.on_cpu
            else self.device.memory_stats()["bytes_limit"] // 4
        )
        most = 1 << (-(-count // (self.threads * self.mesh.size)) - 1).bit_length()
        inputs = sum(a.dtype.itemsize * a.size // len(a) for a in mapped)
        size = self.given or max(min(most, 16 if self.on_cpu else 1024, budget // (8 * inputs + 1)), 1)
        key = size, self.given or most, *((a.shape, a.dtype) for a in shared), *((a.shape[1:], a.dtype) for a in mapped)
        if key not in self.programs:
            program = compiled(size)
            if self.given is None:
                memory = program.memory_analysis()
                each = (memory.temp_size_in_bytes + memory.output_size_in_bytes) // size + inputs + 1
                ample = min(most, min(CPU_ENOUGH if self.on_cpu else budget, budget) // each, 2**14)
                if size * each > budget or ample >= 8 * size:
                    size = max(ample if ample > size else budget // each, 1)
                    program = compiled(size)
            self.programs[key] = size * self.mesh.size, program
        return self.programs[key]

    def run(
        self, shared: list[Array], mapped: list[Array], keep: Callable[[int, Any], None], planned: int
    ) -> Iterator[int]:
        """Call `keep(first member, results)` for each chunk, and yield how many are done without a gap.

        The chunks suit a batch of `planned` members, of which these may be a part. The last one is padded.
        """
        count = len(mapped[0])
        shared = jax.device_put(shared, self._sharding())
        size, program = self._program(shared, mapped, planned)

        def chunk(first: int) -> int:
            last = min(first + size, count)
            rows = slice(first, last) if last - first == size else np.arange(first, first + size).clip(max=last - 1)
            keep(first, program(shared, jax.device_put([a[rows] for a in mapped], self._sharding(AXIS))))
            return last

        with threads(self.threads) as pool:
            running: deque[Any] = deque()
            for first in range(0, count, size):
                running.append(pool.submit(chunk, first))
                if len(running) > 4 * self.threads:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()


class Store:
    """Room for all members' results, which threads fill in."""

    def __init__(self, count: int) -> None:
        self.count = count
        self.made: dict[int, Any] = {}

    def write(self, first: int, results: Any) -> None:
        if not self.made:
            self.made.setdefault(0, jax.tree.map(lambda a: np.empty((self.count, *a.shape[1:]), a.dtype), results))
        for whole_array, part in zip(jax.tree.leaves(self.values), jax.tree.leaves(results), strict=True):
            whole_array[first : first + len(part)] = on_host(part)[: self.count - first]

    @property
    def values(self) -> Any:
        return self.made[0]


class DeviceStore:
    """The same on an accelerator, which one thread fills in. A trip to the host would take as long as the fits."""

    def __init__(self, count: int) -> None:
        self.count = count
        self.values: Any = None

    def write(self, first: int, results: Any) -> None:
        self.values = _written(self.count, self.values, first, results)


@partial(jax.jit, static_argnums=0, donate_argnums=1)
def _written(count: int, values: Any, first: int, results: Any) -> Any:
    if values is None:
        values = jax.tree.map(lambda a: jnp.empty((count, *a.shape[1:]), a.dtype), results)
    return jax.tree.map(lambda a, part: a.at[first + jnp.arange(len(part))].set(part, mode="drop"), values, results)


def _precision(leaves: Sequence[Any]) -> np.dtype:
    """That of the JAX arrays if there are any. NumPy's is float64, unless its largest array is float32."""
    floats = [a for a in leaves if not _is_key(a) and jnp.issubdtype(a.dtype, jnp.floating)]
    if any(isinstance(a, jax.Array) for a in leaves):
        wide = jax.config.jax_enable_x64 or any(isinstance(a, jax.Array) and a.dtype == np.float64 for a in floats)
    else:
        wide = True
    return np.dtype(np.float64 if wide and (not floats or max(floats, key=np.size).dtype != np.float32) else np.float32)


def batched(
    fn: Callable[..., Any],
    in_axes: Any = 0,
    *,
    chunk_size: int | None = None,
    devices: Sequence[Any] | None = None,
    dtype: Any = None,
    progress: bool | None = None,
) -> Callable[..., Any]:
    """`jax.vmap` for large batches. A member with bad values is flagged in its result, and raises nothing.

    Like `jit`, the function returned keeps its program: pass data that change as arguments.

    Args:
        fn: Any JAX function of arrays or pytrees of them. NumPy in gives NumPy out, and JAX in gives JAX out.
        in_axes: As for `vmap`. An argument with `None` is shared by all members, and is not copied for each.
        chunk_size: Members in one call of the program. By default it follows the memory that they need.
        devices: JAX devices, such as `jax.devices()`, that share out each chunk. By default, the first.
        dtype: float32 or float64, for all of `fn`. By default it follows the arrays.
        progress: True or False. By default a bar appears after two seconds.
    """
    choice("progress", progress, (None, True, False))
    runners: dict[Any, Chunks] = {}

    def run(*arguments: Any) -> Any:
        if is_traced(arguments):
            return jax.vmap(fn, in_axes)(*arguments)
        leaves, tree = jax.tree.flatten(arguments)
        if any(map(is_sparse, leaves)):
            raise TypeError("a sparse matrix cannot be an argument of a batched function: close over it")
        prefix = tuple(in_axes) if isinstance(in_axes, list) else in_axes
        spread = jax.tree.broadcast(prefix, arguments, is_leaf=lambda axis: axis is None)
        axes: list[Any] = []
        jax.tree.map(lambda _, axis: axes.append(axis), arguments, spread)
        leaves = [
            a if isinstance(a, jax.Array) else np.asarray(np.ma.filled(a, np.nan) if np.ma.is_masked(a) else a)
            for a in leaves
        ]
        sizes = {a.shape[axis] for a, axis in zip(leaves, axes, strict=True) if axis is not None}
        if len(sizes) != 1 or 0 in sizes:
            raise ValueError(
                f"the mapped arguments must have one size along in_axes, of at least 1, but have {sorted(sizes)}"
            )
        real, count = _precision(leaves) if dtype is None else checked_dtype(dtype), sizes.pop()

        def member(shared: list[Array], mapped: list[Array]) -> Any:
            sources = iter(shared), iter(mapped)
            values = [next(sources[axis is not None]) for axis in axes]
            values = [a.astype(real) if jnp.issubdtype(a.dtype, jnp.floating) else a for a in values]
            return fn(*jax.tree.unflatten(tree, values))

        with jax.core.eval_context(), jax.enable_x64(real == np.float64):
            runner = runners[tree, real] = runners.get((tree, real)) or Chunks(member, chunk_size, devices)
            # JAX gets views, because it caches its conversion of an array that a live `jit` closes over.
            shared = [a[...] for a, axis in zip(leaves, axes, strict=True) if axis is None]
            mapped = [
                (jnp if isinstance(a, jax.Array) else np).moveaxis(a, axis, 0)
                for a, axis in zip(leaves, axes, strict=True)
                if axis is not None
            ]
            jax_out = any(isinstance(a, jax.Array) for a in leaves)
            store = DeviceStore(count) if jax_out and not runner.on_cpu and runner.mesh.size == 1 else Store(count)
            with progress_bar(progress, count, "members") as show:
                for done in runner.run(shared, mapped, store.write, count):
                    show(done)
            return jax.device_put(store.values, runner.device) if jax_out else store.values

    return run
