"""Climb the ladder of capacities.

An eager call runs one compiled stage at a time, so it compiles only the rungs that it reaches, can show
progress and can be interrupted. A traced call holds all the rungs, and skips those that it does not need.
"""

from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, wait
from functools import cache, partial
from operator import itemgetter
from threading import Lock
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import Mesh

from jaxreg._arrays import Array, namespace
from jaxreg._devices import AXIS, on_host
from jaxreg._resources import threads
from jaxreg.engine import plan, prepare, stage, walk
from jaxreg.engine.problem import Data, Folds, Member, Products
from jaxreg.engine.spectrum import ridge_range
from jaxreg.engine.stage import Fits, Team
from jaxreg.engine.views import raw_gram
from jaxreg.engine.window import Goal

WORK = 6e10
"""Floating-point operations between two returns to Python: about half a second on a laptop."""
ENDLESS = np.iinfo(np.int32).max

LEAN = {"xla_llvm_disable_expensive_passes": True, "xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED"}
"""Neither those passes nor the usual schedule gain any speed here. Only an outermost `jit` may have options."""

_prepare = jax.jit(prepare.prepare, static_argnums=0, compiler_options=LEAN)
_traced_prepare = jax.jit(prepare.prepare, static_argnums=0)
_stage = jax.jit(stage.run_stage, static_argnums=0, donate_argnames="team", compiler_options=LEAN)
_walk = jax.jit(walk.run_walk, static_argnums=0, donate_argnames="team", compiler_options=LEAN)
_raw_gram = jax.jit(raw_gram, compiler_options=LEAN)
_widen = jax.jit(stage.widen, static_argnums=1)


@partial(jax.jit, static_argnums=0)
def _rewound(settings: prepare.Settings, members: Member, team: Team) -> Team:
    """The team at the start of a new list of lambdas, holding its last solutions."""
    windows = team.windows._replace(position=jnp.zeros_like(team.windows.position))
    return Team(
        team.numbers, windows, prepare.blank_fits(settings, len(team.numbers), members, windows.features.shape[1])
    )


def _if(wanted: Array, run: Callable[[Team], Team], team: Team) -> Team:
    """A loop of one turn or none. A `cond` would copy the team to skip it, and under `vmap` would never skip."""
    return lax.while_loop(lambda carry: carry[1], lambda carry: (run(carry[0]), False), (team, wanted))[0]


@partial(jax.jit, static_argnums=0)
def _climb(settings: prepare.Settings, data: Data, members: Member, goal: Goal, team: Team) -> Team:
    def climb(data: Data, members: Member, goal: Goal, team: Team) -> Team:
        def run(rung: plan.Plan, team: Team) -> Team:
            total = raw_gram(data) if settings.subtracts(rung) else None
            return stage.run_stage(rung, data, members, goal, team, ENDLESS, total)

        if first := plan.walk(settings.shape):
            team = walk.run_walk(first, data, members, goal, team, (0, len(team.numbers)))
        for rung in plan.ladder(settings.shape):
            if rung.capacity >= team.windows.features.shape[1]:
                team = _if(
                    (team.windows.position < goal.size).any(), partial(run, rung), stage.widen(team, rung.capacity)
                )
        return team

    # Side by side, the members of a batch would each pay for the hardest, and for every branch.
    return (jax.custom_batching.sequential_vmap(climb) if settings.shape.on_cpu else climb)(data, members, goal, team)


@partial(jax.jit, static_argnums=(0, 1))
def _climb_apart(
    settings: prepare.Settings, mesh: Mesh, data: Data, members: Member, goal: Goal, teams: list[Team]
) -> list[Team]:
    """One team on each device."""

    def climb(shared: Any, teams: Team) -> Team:
        return lax.all_gather(_climb(settings, *shared, jax.tree.map(lambda a: a[0], teams)), AXIS)

    spread = jax.shard_map(climb, mesh=mesh, in_specs=(jax.P(), jax.P(AXIS)), out_specs=jax.P(), check_vma=False)
    done = spread((data, members, goal), jax.tree.map(lambda *parts: jnp.stack(parts), *teams))
    return [jax.tree.map(itemgetter(number), done) for number in range(len(teams))]


def _spread(fits: Fits, features: int) -> Fits:
    """With a coefficient for every feature."""
    coef: Array = np.zeros((*fits.coef.shape[:2], features + 1), fits.coef.dtype)
    np.put_along_axis(coef, np.asarray(fits.features)[: len(coef)], fits.coef, -1)
    return fits._replace(coef=coef[..., :-1], features=None)


class Paths:
    """The paths of all members of one problem. Each call of `solve` goes on from where the last one ended."""

    def __init__(
        self,
        settings: prepare.Settings,
        data: Data,
        blocks: Products | None,
        folds: Folds | None,
        warm: Array | None,
        traced: bool,
        mesh: Mesh | None,
    ) -> None:
        self.settings, self.data, self.traced, self.mesh = settings, data, traced, mesh
        self.members, self.teams = (_traced_prepare if traced else _prepare)(settings, data, blocks, folds, warm)
        self.used = False

    def _on_host(self, value: Any) -> Any:
        return value if self.traced else jax.tree.map(on_host, value)

    def to_score(self, held_out: Array) -> Array:
        """One accelerator scores its predictions in less time than it would take to send them to the host."""
        shape = self.settings.shape
        return self._on_host(held_out) if shape.on_cpu or shape.sharded or self.mesh else held_out

    def top(self, goal: Goal, has_free: Array) -> tuple[Array, Array]:
        """The smallest lambda that zeroes the first member's penalized coefficients, and its fit there."""
        team, intercept = self.teams[0], self._on_host(self.members.intercept)[0]
        zeros = np.zeros(self.settings.shape.features - len(intercept), intercept.dtype)
        coef = namespace(intercept).concatenate([zeros, intercept])
        if has_free:  # Their fit comes first: at a lambda so large that nothing else can enter.
            info, kept = np.finfo(goal.lambdas.dtype), self.teams
            huge = np.full(goal.lambdas.shape, info.max**0.7)
            self.teams = [jax.tree.map(jnp.copy, team)]
            fits = self.solve(Goal(huge, namespace(goal.size).minimum(goal.size, 1), 100 * info.eps, np.int32(10**5)))
            coef, team, self.teams, self.used = fits.coef[0, 0], self.teams[0], kept, False
        return self._on_host(team.windows.top)[0], coef

    def ridge_range(self) -> tuple[Array, Array]:
        top, ratio = ridge_range(self.data, self.members)
        return self._on_host(top), self._on_host(ratio)

    def solve(self, goal: Goal, progress: Callable[[int], None] = lambda done: None) -> Fits:
        """`progress` is told how many fits are done so far. Beyond `goal.size`, the result holds garbage."""
        if self.used:
            self.teams = [_rewound(self.settings, self.members, team) for team in self.teams]
        self.used = True
        if self.mesh and len(self.teams) == self.mesh.size:
            inputs = self._on_host((self.data, self.members, goal, self.teams))
            self.teams = self._on_host(_climb_apart(self.settings, self.mesh, *inputs))
        elif self.traced:
            self.teams = [_climb(self.settings, self.data, self.members, goal, team) for team in self.teams]
        else:
            self._run(goal, progress)
        fits = [self._on_host(team.fits._replace(held_out=None)) for team in self.teams]
        fits = [own._replace(held_out=self.to_score(t.fits.held_out)) for own, t in zip(fits, self.teams, strict=True)]
        self.teams = [team._replace(fits=None) for team in self.teams]
        if not (self.settings.keep or self.settings.predicts_later):
            fits[1:] = [other._replace(coef=other.coef[:0]) for other in fits[1:]]
        if self.settings.compact:
            fits = [_spread(own, self.settings.shape.features) for own in fits]

        def join(*parts: Array) -> Array:
            parts = tuple(part for part in parts if len(part))
            return (namespace(*parts).concatenate(parts) if parts[1:] else parts[0])[: self.settings.shape.members]

        return jax.tree.map(join, *fits)

    def _run(self, goal: Goal, progress: Callable[[int], None]) -> None:
        shape, size = self.settings.shape, len(self.teams[0].numbers)
        first, rungs = plan.walk(shape), plan.ladder(shape)
        done, walked = [0] * len(self.teams), [0] * len(self.teams)
        total, lock = cache(partial(_raw_gram, self.data)), Lock()  # Formed once, by the first team that needs it.

        def climb(team: Team, waiting: np.ndarray) -> Team:
            # A batch goes on only if the rung holds all its members.
            needs = (np.asarray(team.windows.need) * waiting).reshape(-1, rungs[0].batch).max(1)
            capacity, need = team.windows.features.shape[1], needs[waiting.reshape(len(needs), -1).any(1)].min()
            rung = next(rung for rung in rungs if rung.capacity >= max(need, capacity))
            if rung.capacity > capacity:
                team = _widen(team, rung.capacity)
            height = 16 * shape.entries // shape.p + 1 if shape.entries else shape.n  # A column's cost, in rows.
            step = 64 * rung.capacity * (rung.capacity if rung.matrix else height) + 3 * height * shape.features
            work = max(WORK, 4 * height * shape.p**2 * rung.kept)  # A stage that resumes forms the Hessian again.
            with lock:
                shared = total() if self.settings.subtracts(rung) else None
            return _stage(rung, self.data, self.members, goal, team, np.int32(1 + work // step), shared)

        def resume(number: int) -> bool:
            """Run one stage of a team, and say whether it needs another."""
            team, place = self.teams[number], walked[number]
            if first and place < size:
                walked[number] += 1 + int(WORK // (64 * first.slots**2 * shape.p))
                places = np.int32(place), np.int32(walked[number])
                self.teams[number] = _walk(first, self.data, self.members, goal, team, places)
            else:
                self.teams[number] = climb(team, waiting[number])
            position = np.asarray(self.teams[number].windows.position)
            done[number] = int(position.sum())
            waiting[number] &= position < goal.size
            return bool(waiting[number].any())

        waiting = np.arange(size * len(done)).reshape(-1, size) < shape.members
        if len(done) == 1:
            while waiting.any():
                resume(0)
                progress(sum(done))
            return
        with threads(len(done)) as pool:
            running = {pool.submit(resume, number): number for number in range(len(done)) if waiting[number].any()}
            while running:
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    number = running.pop(future)
                    if future.result():
                        running[pool.submit(resume, number)] = number
                progress(sum(done))
