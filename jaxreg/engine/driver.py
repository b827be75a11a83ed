"""Climb the ladder of capacities.

An eager call runs one compiled stage at a time, so it compiles only the rungs that it reaches, can show
progress and can be interrupted. A traced call holds all the rungs, and skips those that it does not need.
"""

from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxreg._arrays import Array, namespace
from jaxreg.engine import plan, prepare, stage
from jaxreg.engine.problem import Data, Folds, Member, Products
from jaxreg.engine.spectrum import ridge_range
from jaxreg.engine.stage import Fits, Team
from jaxreg.engine.window import Goal

WORK = 6e10
"""Floating-point operations between two returns to Python: about half a second on a laptop."""
ENDLESS = np.iinfo(np.int32).max

QUICK = {"xla_llvm_disable_expensive_passes": True}
"""These passes gain nothing here. Only an outermost `jit` may have options."""

_prepare = jax.jit(prepare.prepare, static_argnums=0, compiler_options=QUICK)
_traced_prepare = jax.jit(prepare.prepare, static_argnums=0)
_stage = jax.jit(stage.run_stage, static_argnums=0, donate_argnames="team", compiler_options=QUICK)
_widen = jax.jit(stage.widen, static_argnums=1)


@partial(jax.jit, static_argnums=0)
def _rewound(settings: prepare.Settings, members: Member, team: Team) -> Team:
    """The team at the start of a new list of lambdas, holding its last solutions."""
    windows = team.windows._replace(position=jnp.zeros_like(team.windows.position))
    return Team(team.numbers, windows, prepare.blank_fits(settings, len(team.numbers), members))


@partial(jax.jit, static_argnums=0)
def _climb(settings: prepare.Settings, data: Data, members: Member, goal: Goal, team: Team) -> Team:
    def climb(data: Data, members: Member, goal: Goal, team: Team) -> Team:
        for rung in plan.ladder(settings.shape):
            if rung.capacity >= team.windows.index.shape[1]:
                team = team._replace(windows=stage.widen(team.windows, rung.capacity))
                run = partial(stage.run_stage, rung, data, members, goal, budget=ENDLESS)
                team = lax.cond((team.windows.position < goal.count).any(), run, lambda team: team, team)
        return team

    # Side by side, the members of a batch would each pay for the hardest, and for every branch.
    return (jax.custom_batching.sequential_vmap(climb) if settings.shape.on_cpu else climb)(data, members, goal, team)


class Paths:
    """The paths of all members of one problem. Each call of `solve` goes on from where the last one ended."""

    def __init__(self, settings: prepare.Settings, data: Data, blocks: Products | None, folds: Folds | None, warm: Array | None, traced: bool) -> None:
        self.settings, self.data, self.traced = settings, data, traced
        self.members, self.teams = (_traced_prepare if traced else _prepare)(settings, data, blocks, folds, warm)
        self.used = False

    def _on_host(self, value: Array) -> Array:
        return value if self.traced else np.asarray(value)

    def top(self, goal: Goal, has_free: bool) -> tuple[Array, Array, Array]:
        """The smallest lambda that zeroes the first member's penalized coefficients, and its fit there."""
        team = self.teams[0]
        coef, intercept = np.zeros(self.settings.shape.p, goal.lambdas.dtype), self._on_host(self.members.intercept)[0]
        if has_free:  # Their fit comes first: at a lambda so large that nothing else can enter.
            info, kept = np.finfo(goal.lambdas.dtype), self.teams
            huge = np.full(goal.lambdas.shape, info.max**0.7)
            self.teams = [jax.tree.map(jnp.copy, team)]
            fits = self.solve(Goal(huge, namespace(goal.count).minimum(goal.count, 1), 100 * info.eps, np.int32(10**5)))
            coef, intercept = fits.coef[0, 0], fits.report[0, 0, 0]
            team, self.teams, self.used = self.teams[0], kept, False
        return self._on_host(team.windows.top)[0], coef, intercept

    def ridge_range(self) -> tuple[Array, Array]:
        top, ratio = ridge_range(self.data, self.members)
        return self._on_host(top), self._on_host(ratio)

    def solve(self, goal: Goal, progress: Callable[[int], None] = lambda done: None) -> Fits:
        """`progress` is told how many fits are done so far. Beyond `goal.count`, the result holds garbage."""
        if self.used:
            self.teams = [_rewound(self.settings, self.members, team) for team in self.teams]
        self.used = True
        if self.traced:
            self.teams = [_climb(self.settings, self.data, self.members, goal, team) for team in self.teams]
        else:
            self._run(goal, progress)
        fits = [jax.tree.map(self._on_host, team.fits) for team in self.teams]
        self.teams = [team._replace(fits=None) for team in self.teams]
        if not self.settings.keep:
            fits[1:] = [other._replace(coef=other.coef[:0]) for other in fits[1:]]

        def join(*parts: Array) -> Array:
            parts = tuple(part for part in parts if len(part))
            return (namespace(*parts).concatenate(parts) if parts[1:] else parts[0])[: self.settings.shape.members]

        return jax.tree.map(join, *fits)

    def _run(self, goal: Goal, progress: Callable[[int], None]) -> None:
        shape, rungs = self.settings.shape, plan.ladder(self.settings.shape)
        done = [0] * len(self.teams)

        def resume(number: int) -> bool:
            """Run one stage of a team, and say whether it needs another."""
            team = self.teams[number]
            capacity = team.windows.index.shape[1]
            need = np.asarray(team.windows.need)[waiting[number]].min()
            rung = next(rung for rung in rungs if rung.capacity >= max(need, capacity))
            step = 64 * rung.capacity * (rung.capacity if rung.matrix else shape.n) + 3 * shape.n * shape.p
            with jax.enable_x64(x64):  # A new thread does not inherit this.
                if rung.capacity > capacity:
                    team = team._replace(windows=_widen(team.windows, rung.capacity))
                self.teams[number] = _stage(rung, self.data, self.members, goal, team, np.int32(1 + WORK // step))
            position = np.asarray(self.teams[number].windows.position)
            done[number] = int(position.sum())
            waiting[number] &= position < goal.count
            return bool(waiting[number].any())

        x64 = jax.config.jax_enable_x64
        size = len(self.teams[0].numbers)
        waiting = np.arange(size * len(done)).reshape(-1, size) < shape.members
        if len(done) == 1:
            while waiting.any():
                resume(0)
                progress(sum(done))
            return
        with ThreadPoolExecutor(len(done)) as pool:
            running = {pool.submit(resume, number): number for number in range(len(done)) if waiting[number].any()}
            while running:
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    number = running.pop(future)
                    if future.result():
                        running[pool.submit(resume, number)] = number
                progress(sum(done))
