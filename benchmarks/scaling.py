"""Run each simulated workload's path at ten times its rows, and its columns: `python benchmarks/scaling.py`."""

import argparse
import tempfile
from pathlib import Path

from contest import Contestant, write_problem
from run import PATIENCE, header, row
from workloads import WORKLOADS, simulated


def measure(n: int, p: int, rest: tuple, model: dict) -> tuple[float, float, int]:
    """Seconds once compiled, peak bytes, and the size of the last support."""
    work = simulated(n, p, *rest, None, 0, **model)
    with tempfile.TemporaryDirectory() as folder:
        write_problem(work, Path(folder))
        with Contestant("jaxreg", work, Path(folder), Path()) as ours:
            ours.once("default", "path", PATIENCE)
            timed = ours.repeat(ours.once("default", "path", PATIENCE), "path", PATIENCE)
            peak = ours.once("default", "path memory", PATIENCE).peak
    return timed.seconds, peak, int((timed.answer[-1, 1:] != 0).sum())


def main() -> None:
    makers = {name: make for name, (make, *_) in WORKLOADS.items() if make.func is simulated}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(makers), help="workloads to run (default: all)")
    print(header("workload", "n x p", "seconds", "growth", "peak, MB", "growth", "last support"))
    for name in parser.parse_args().names:
        (n, p, *rest), first = makers[name].args, None
        for shape in (n, p), (10 * n, p), (n, 10 * p):
            seconds, peak, support = found = measure(*shape, rest, makers[name].keywords)
            first = first or found
            size = " x ".join(map(str, shape))
            print(row(name, size, seconds, seconds / first[0], round(peak / 1e6), peak / first[1], support), flush=True)


if __name__ == "__main__":
    main()
