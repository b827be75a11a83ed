"""Time jaxreg beside its peers, at equal accuracy: `python benchmarks/run.py [--data FOLDER]`."""

import argparse
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

import first_call
import numpy as np
from contest import HERE, LADDERS, Contestant, Run, climb, install_peers, peers_for, versions, write_problem
from workloads import OTHERS, SPARSE, SWEEP, WORKLOADS, Workload

PATIENCE = 900
"""Seconds that jaxreg may take for one call."""


@dataclass
class Race:
    """One job, done by jaxreg and by the fastest peer."""

    first: Run
    ours: Run
    peer: Run
    accurate: bool
    """If not, no peer got there within the cap, and the ratio is a lower bound."""

    @property
    def ratio(self) -> float:
        return self.peer.seconds / self.ours.seconds


def time_jaxreg(work: Workload, folder: Path, mode: str) -> tuple[Run, Run, np.ndarray]:
    """The first call, the fastest later one, and the objective at a tight tolerance."""
    with Contestant("jaxreg", work, folder, Path()) as ours:
        first = ours.once("default", mode, PATIENCE)
        warm = ours.repeat(ours.once("default", mode, PATIENCE), mode, PATIENCE)
        tight = ours.once("1e-9", mode, PATIENCE) if mode == "path" else warm
    return first, warm, tight.objective


def memory(work: Workload, folder: Path, mode: str) -> float:
    """The peak beyond the result, over the size of X. It takes a process of its own: timed calls leave pages behind."""
    with Contestant("jaxreg", work, folder, Path()) as ours:
        _, peak = (ours.once("default", f"{mode} memory", PATIENCE).peak for _ in ("compiling", "warm"))
    size = work.X.data.nbytes + work.X.indices.nbytes if work.is_sparse else work.X.nbytes
    return max(peak - work.lambdas.size * work.X.shape[-1] * work.outputs * 8, 0) / size


def race(
    work: Workload, folder: Path, prefix: Path, cap: float, modes: list[str]
) -> tuple[list[Race], list[Run], np.ndarray]:
    """A race for each of "path" and "cv" in `modes`, the peers' paths at their defaults, and the best objective."""
    ours = {mode: time_jaxreg(work, folder, mode) for mode in modes}
    best = ours[modes[0]][2]
    defaults, runs, to_beat = [], [], cap
    for name in peers_for(work):
        with Contestant(name, work, folder, prefix) as peer:
            default, run = climb(peer, best, cap, to_beat)
        defaults.append(default)
        runs.append(run)
        best = np.minimum(best, run.objective)
        if run.error(best) <= work.accuracy:
            to_beat = min(to_beat, run.seconds)
    accurate = [run for run in runs if run.error(best) <= work.accuracy]
    rivals = sorted(accurate or [run for run in runs if len(LADDERS[run.name]) > 1], key=lambda run: run.seconds)
    jobs = [Race(*ours["path"][:2], rivals[0], bool(accurate))] if "path" in modes else []
    if "cv" not in modes:
        return jobs, defaults, best

    cv_runs = []
    for rival in [run for run in rivals if run.seconds < 1.5 * rivals[0].seconds] if accurate else rivals[:1]:
        with Contestant(rival.name, work, folder, prefix) as peer:
            cv_runs.append(peer.repeat(peer.once(rival.tol, "cv", 10 * cap), "cv", 10 * cap))
    fastest = min(cv_runs, key=lambda run: run.seconds)
    return [*jobs, Race(*ours["cv"][:2], fastest, bool(accurate))], defaults, best


def row(*cells: object) -> str:
    return "| " + " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells) + " |"


def header(*titles: str) -> str:
    return "\n" + row(*titles) + "\n" + row(*["---"] * len(titles))


def describe(name: str, job: Race, target: float, best: np.ndarray) -> str:
    bound, error = "" if job.accurate else "> ", job.ours.error(best)
    ratio = f"{bound}{job.ratio:.1f}x" if error <= job.ours.work.accuracy else "inaccurate"
    peer = job.peer.name if job.accurate else "none"
    seconds = f"{bound}{job.peer.seconds:.3g}"
    return row(name, peer, seconds, job.ours.seconds, ratio, f"{target}x", f"{error:.0e}", job.first.seconds)


def add_folders(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", type=Path, help="folder of the real data sets; their rows are left out without it")
    parser.add_argument("--peers", type=Path, default=HERE.parent / ".peers", help="where the peers are installed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*WORKLOADS, *SPARSE], help="workloads to run (default: all)")
    for flag, names, what in ("--others", OTHERS, "the other models"), ("--sweep", SWEEP, "other shapes and data"):
        parser.add_argument(flag, action="store_const", dest="instead", const=list(names), help=f"run {what} instead")
    add_folders(parser)
    parser.add_argument("--cap", type=float, default=25, help="seconds that a peer may take for one path")
    parser.add_argument("--memory", action="store_true", help="measure jaxreg's peak memory, and time nothing")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if options.memory:
        print(header("memory / X", "path", "CV"))
    else:
        install_peers(options.peers)
        print(versions(options.peers), flush=True)

    tables: dict[str, list[str]] = defaultdict(list)
    ratios: dict[str, list[float]] = defaultdict(list)
    for name in options.instead or options.names:
        make, *numbers = (WORKLOADS | OTHERS | SPARSE | SWEEP)[name]
        targets = {mode: target for mode, target in zip(("path", "cv"), numbers, strict=True) if target}
        try:
            work = make(options.data, options.seed)
        except FileNotFoundError as error:
            print(f"{name} is left out: {error}")
            continue
        with tempfile.TemporaryDirectory() as folder:
            write_problem(work, Path(folder))
            if options.memory:
                print(row(name, *(f"{memory(work, Path(folder), mode):.1f}" for mode in targets)), flush=True)
                continue
            jobs, defaults, best = race(work, Path(folder), options.peers, options.cap, list(targets))
        for (mode, target), job in zip(targets.items(), jobs, strict=True):
            kind = dict(path="Path", cv="CV")[mode]
            kind, title = (kind, name) if not work.is_batch else ("Batch", f"{name}, {kind}")
            kind = f"Sparse {mode}" if work.is_sparse else kind
            tables[kind].append(describe(title, job, target, best))
            ratios[kind].append(job.ratio if job.ours.error(best) <= work.accuracy else 1e-9)
            print(kind, tables[kind][-1], flush=True)
        cells = {
            run.name: f"{run.seconds:.2g} s, {run.error(best):.0e}".replace("inf", "unfinished") for run in defaults
        }
        tables["defaults"].append(row(name, *(cells.get(peer, "") for peer in LADDERS)))

    if options.memory:
        return
    for kind, values in ratios.items():
        print(header(kind, "best peer", "peer, s", "jaxreg, s", "ratio", "target", "error", "first call, s"))
        print(*tables[kind], f"\nGeometric mean {geometric_mean(values):.2f}x, lowest {min(values):.2f}x.", sep="\n")
    print(header("Path at the peer's defaults: time, error", *LADDERS), *tables["defaults"], "", sep="\n")
    if len(options.names) == len(WORKLOADS | SPARSE) and not options.instead:
        first_call.main()


if __name__ == "__main__":
    main()
