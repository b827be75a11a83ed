"""Arrays and computations that span several devices or hosts."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding

AXIS = "members"


def mesh_of(devices: Sequence[Any]) -> Mesh:
    if (
        not isinstance(devices, Sequence)
        or not devices
        or not all(isinstance(device, jax.Device) for device in devices)
    ):
        raise TypeError(f"devices must be a list of JAX devices, such as jax.devices(), not {devices!r}")
    return Mesh(np.array(devices), (AXIS,))


def on_host(value: Any) -> np.ndarray:
    """As a NumPy array, even if other hosts hold parts of it."""
    if isinstance(value, jax.Array) and not value.is_fully_addressable and isinstance(value.sharding, NamedSharding):
        value = jax.device_put(value, NamedSharding(value.sharding.mesh, jax.P()))
    return np.asarray(value)


def partitioned(X: Any) -> Any:
    """A sharded array, unmoved, on a mesh that leaves the layout of what is computed from it to the compiler."""
    if not jax.typeof(X).sharding.mesh.explicit_axes:
        return X
    if isinstance(X, jax.core.Tracer):
        raise TypeError("under a transform, a sharded X needs automatic axes: make its mesh with jax.sharding.Mesh")
    mesh = X.sharding.mesh
    return jax.device_put(X, NamedSharding(Mesh(mesh.devices, mesh.axis_names), X.sharding.spec))
