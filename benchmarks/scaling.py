"""Run each workload at ten times its rows, and its columns: `python benchmarks/scaling.py [--data FOLDER]`."""

import argparse
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from contest import Contestant, write_problem
from run import PATIENCE, header, row
from workloads import WORKLOADS, Workload, batch, real

MEMBERS = 100
"""Of a batch. Its cost is in proportion to them."""
LONG = 25
"""After a first call of this many seconds, one more gives both time and memory. Measuring memory slows a short call."""


def enlarged(make: partial, rows: int, columns: int, data: Path | None) -> Workload:
    """Real data gain copies of their rows with 10% noise, or copies of their columns with the rows shuffled."""
    if make.func is not real:
        (n, p, *rest), count = make.args, dict(members=MEMBERS) if make.func is batch else {}
        return make.func(rows * n, columns * p, *rest, data, 0, **make.keywords, **count)
    work, rng = make(data, 0), np.random.default_rng(0)
    X = np.vstack([work.X, *(work.X + rng.normal(0, 0.1, work.X.shape) for _ in range(rows - 1))])
    return replace(work, X=np.hstack([X, *(rng.permutation(X) for _ in range(columns - 1))]), y=np.tile(work.y, rows))


def measure(work: Workload, folder: Path, job: str) -> tuple[float, float, int]:
    """Seconds once compiled, peak bytes, and the size of the last support."""
    with Contestant("jaxreg", work, folder, Path()) as ours:
        first = ours.once("default", job, PATIENCE)
        timed = ours.repeat(ours.once("default", job, PATIENCE), job, PATIENCE) if first.seconds < LONG else None
        measured = ours.once("default", f"{job} memory", PATIENCE)
    return (timed or measured).seconds, measured.peak, int((measured.answer[-1, 1:] != 0).sum())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(WORKLOADS), help="workloads to run (default: all)")
    parser.add_argument("--data", type=Path, help="folder of the real data sets; their rows are left out without it")
    parser.add_argument("--jobs", nargs="*", default=["path", "cv"], choices=["path", "cv"])
    options = parser.parse_args()
    print(header("workload", "job", "shape", "seconds", "growth", "peak, MB", "growth", "last support"))
    for name in options.names:
        (make, _, has_cv), first = WORKLOADS[name], {}
        for factors in [] if make.func is real and not options.data else [(1, 1), (10, 1), (1, 10)]:
            work = enlarged(make, *factors, options.data)
            with tempfile.TemporaryDirectory() as folder:
                write_problem(work, Path(folder))
                for job in [job for job in options.jobs if job == "path" or has_cv]:
                    seconds, peak, support = found = measure(work, Path(folder), job)
                    base, shape = first.setdefault(job, found), " x ".join(map(str, work.X.shape[-2:]))
                    cells = seconds, seconds / base[0], round(peak / 1e6), peak / base[1], support
                    print(row(name, job, shape, *cells), flush=True)


if __name__ == "__main__":
    main()
