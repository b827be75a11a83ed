"""Which method runs where: every choice that depends on shapes and hardware alone.

Sizes in the docstrings were measured on the CPU.
"""

import math
from typing import NamedTuple

import jax

from jaxreg._resources import cores

SOLVERS = ("auto", "proximal_gradient", "coordinate")

WINDOW = 16
"""Lambdas solved together. Products with fewer columns run at half speed; more columns need a larger working set."""
SQUARE = 1152
"""The largest capacity that holds an inverse, or a Hessian that the shape of X does not make cheap."""


class Plan(NamedTuple):
    """One rung of the ladder. A compiled stage serves one plan."""

    capacity: int
    """Features in the working set."""
    window: int
    coordinate: bool
    """Coordinate descent, or else proximal gradient."""
    matrix: bool
    """The Hessian is formed, and not applied through the rows."""
    kept: bool
    """It is that of least squares on all features, formed from the rows once in each stage."""
    copied: bool
    """The working set's columns are copied to a dense array, and not read from X as they are used."""
    inverse: bool
    """The second-order finish keeps an inverse Hessian."""
    patience: int
    """Solver iterations before the finish takes over."""
    batch: int
    """Members that advance side by side."""
    alone: bool
    """This is the only rung."""


class Walk(NamedTuple):
    """The plan of `engine.walk`."""

    slots: int
    """The largest support."""
    panels: int
    """The inverse's columns are cut into these, so that a step skips those that are not in use."""
    matrix: bool
    """The Hessian of all features is at hand, or is formed first."""
    crowds: bool
    """Several features may enter in one step. With up to 128 slots, so few come at once that trying costs more."""
    trial: int
    """Past this many features it goes on only if some are collinear. Otherwise the ladder makes fewer passes."""


class Shape(NamedTuple):
    """All that the choices depend on."""

    n: int
    p: int
    lambdas: int
    members: int
    partition: bool
    """Each row is held out by one fold and trains all others."""
    quadratic: bool
    lasso: bool
    """See `Terms.lasso`."""
    solver: str
    on_cpu: bool
    """On one CPU device."""
    sharded: bool
    """The rows of X are spread over devices."""
    outputs: int
    coupled: bool
    """The loss's Hessian is too costly to form."""
    kinked: bool
    canonical: bool
    grouped: bool
    """Some group has several columns."""
    entries: int
    """Those of a sparse X, rounded up to a power of 2, or 0 if X is dense."""

    @property
    def features(self) -> int:
        return self.p * self.outputs


def is_sharded(X: object) -> bool:
    """Whether JAX's partitioner will spread a computation on X over several devices."""
    if not isinstance(X, jax.Array):
        return False
    mesh = jax.typeof(X).sharding.mesh
    return mesh.size > 1 and not mesh.manual_axes


def platform(X: object) -> str:
    """Where a computation on X will run."""
    if isinstance(X, jax.Array) and not isinstance(X, jax.core.Tracer):
        return next(iter(X.devices())).platform
    return jax.default_backend()


def bucket(size: int) -> int:
    """Round up by at most a sixteenth, or to a multiple of 8, so that similar sizes share programs."""
    step = max(8, 1 << max(size.bit_length() - 5, 0))
    return -(-size // step) * step


def _may_walk(shape: Shape) -> bool:
    return shape.quadratic and shape.lasso and shape.on_cpu and shape.solver == "auto"


def walk(shape: Shape) -> Walk | None:
    """None where X has no Gram matrix, and a pass over it for each feature that enters is too dear."""
    matrix = uses_gram(shape) or (_fills_up(shape) and shape.p <= SQUARE)
    # A walk always starts from no features, so one window of lambdas costs it as much as a whole path.
    cells, most = (2**20, SQUARE) if shape.lambdas > WINDOW else (2**19, 256)
    if not (_may_walk(shape) and (matrix or (shape.n * shape.p <= cells and shape.p <= 8192))):
        return None
    slots = min(shape.n, shape.p)
    if slots > most:  # The ladder may have to take over anyway, and is the faster from about 512.
        slots = min(most, 512)
    panels = math.ceil(slots / 128)
    slots = 8 * panels * math.ceil(slots / (8 * panels))
    # On a smaller X, the walk is up to twice as fast as the ladder on independent columns too.
    dear = not matrix and panels > 1 and shape.n * shape.p > 2**18
    return Walk(slots, panels, matrix, matrix and panels > 1, 24 if dear else slots)


def _fills_up(shape: Shape) -> bool:
    """On tall least squares most columns enter in the end, and the Hessian of them all soon repays its cost."""
    affordable = shape.p <= max(shape.n / 3, min(shape.n, 2 * SQUARE))
    return shape.quadratic and not shape.entries and affordable and shape.p <= 300 + 48 * shape.lambdas


def uses_gram(shape: Shape) -> bool:
    """Whether a Gram matrix for each member costs less than the passes over the rows that it saves."""
    if shape.sharded and shape.members > 1:  # Picking out a fold's rows would move them between devices.
        return False
    passes = 300 + 12 * shape.lambdas * shape.members
    fits_memory = shape.members * shape.p**2 <= max(shape.entries or shape.n * shape.p, 2**18)
    narrow = shape.p <= min(shape.n, passes) or (_may_walk(shape) and shape.p <= min(4 * shape.n, 512))
    return shape.quadratic and shape.partition and (narrow or _fills_up(shape)) and fits_memory


def teams(shape: Shape) -> int:
    """Threads that share out the members. XLA gives a scalar loop one core, and so it does a small product."""
    return min(shape.members, cores(), 8) if shape.on_cpu else 1


def unpacks(shape: Shape, columns: int) -> bool:
    """Whether a sparse X's working set is faster dense, at 1/16 of an entry a cell, and about X's size at most."""
    entries = 0.75 * shape.entries  # Halfway through the counts that were rounded up to it.
    return shape.n * shape.p <= 16 * entries and columns < shape.p and columns * shape.n <= 2 * entries


def _is_packed(shape: Shape, columns: int) -> bool:
    return shape.entries > 0 and not unpacks(shape, columns)


def _capacities(shape: Shape) -> list[int]:
    """In columns. Each rung takes seconds to compile, so the small ones are left out where they would save little."""
    if shape.kinked:  # Each step factors the Hessian.
        small = [64, 128, 256] if shape.p > 128 else []
    elif uses_gram(shape):
        small = [] if shape.p <= 512 else [128, 256]
    elif shape.entries:  # Each step has the cost of a few dense columns, however few entries it reads.
        small = [size for size in (256, 512) if not _is_packed(shape, size)]
        return [size for size in small + [1024 << 2 * k for k in range(12)] if size < shape.p / 3] + [shape.p]
    elif shape.n >= 4096:
        small = [64, 256] if shape.p > 128 else []
    else:
        small = [] if shape.p <= 256 else [64, 128, 256] if shape.n < 256 else [256]
    rungs = small + [512, 768, 1152, 1792, 2304, 3072] + [4096 << k for k in range(20)]
    # A working set's Hessian is formed in every round, and that of all columns once.
    share = 0.3 if _fills_up(shape) and not uses_gram(shape) else 0.8
    return [size for size in rungs if size < share * shape.p] + [shape.p]


def _rung(shape: Shape, columns: int, alone: bool) -> Plan:
    capacity, gram = columns * shape.outputs, uses_gram(shape)
    tall = shape.n >= 8 * columns and not shape.coupled
    square = shape.quadratic and columns <= min(2 * shape.n, 2 * SQUARE)
    if _is_packed(shape, columns) and columns > (4096 if shape.solver == "coordinate" else 256):
        tall = square = False
    matrix = gram or tall or square or _fills_up(shape)
    # With several outputs, or without a cheap Hessian, a step for one fit costs nearly as much as one for a window.
    # With groups, a sweep gains little, and the finish must pivot a whole group whenever it turns.
    wholesale = not shape.kinked and (shape.outputs > 1 or shape.grouped or not (shape.canonical or matrix))
    if shape.solver == "auto":
        # Past these, a sweep is slow to converge, and the finish's pivots cost more than the products of a window.
        most = SQUARE if shape.kinked or (tall and not gram) else 128
        coordinate = (shape.on_cpu or shape.kinked) and capacity <= most and not wholesale
    else:
        coordinate = shape.solver == "coordinate"
    # An interior point's Hessians are too ill-conditioned for either solver alone, and each lambda has its own.
    inverse = coordinate or shape.kinked or (shape.on_cpu and (gram or (wholesale and capacity <= 512)))
    inverse &= capacity <= SQUARE
    patience = 200 + 8 * min(capacity, shape.n * shape.outputs)
    if inverse and (coordinate or shape.kinked or (wholesale and not shape.grouped)):
        patience = 40 if coordinate else 160
    if inverse and coordinate and shape.solver == "auto" and (capacity <= 128 or shape.kinked):
        patience = 0
    window = 1 if shape.kinked else min(WINDOW, shape.lambdas)
    # Nothing happens between windows, so use few. On an accelerator, small steps cost their launches at any width.
    if gram and alone and (coordinate or (not shape.on_cpu and shape.members > 1 and capacity <= 128)):
        window = min(112, shape.lambdas)
    batch = 1 if shape.on_cpu else min(shape.members, 16)
    kept = matrix and shape.quadratic and columns == shape.p and not gram
    # Each thread would hold a good part of X, which proximal gradient on least squares seldom reads in float64.
    spared = shape.quadratic and not (matrix or coordinate) and teams(shape) > 1 and columns > max(SQUARE, shape.p / 4)
    copied = unpacks(shape, columns) if shape.entries else not spared
    return Plan(capacity, window, coordinate, matrix, kept, copied, inverse, patience, batch, alone)


def ladder(shape: Shape) -> list[Plan]:
    """The plans for a problem, by rising capacity. The last holds all features."""
    capacities = _capacities(shape)
    return [_rung(shape, columns, len(capacities) == 1) for columns in capacities]
