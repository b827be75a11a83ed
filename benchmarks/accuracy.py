"""Draw each contestant's time against its error as its tolerance tightens: `python benchmarks/accuracy.py`."""

import argparse
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from contest import HERE, LADDERS, Contestant, Run, install_peers, peers_for, write_problem
from matplotlib.ticker import LogLocator
from run import PATIENCE, add_folders
from workloads import WORKLOADS, Workload

TOLERANCES = LADDERS | {"jaxreg": [f"1e-{k}" for k in range(2, 11, 2)]}
NAMES = dict(jaxreg="jaxreg", glmnet="glmnet", adelie="adelie", sklearn="scikit-learn", lars="LARS", celer="celer")
EXACT = 1e-12


def trail(name: str, work: Workload, folder: Path, prefix: Path, cap: float) -> list[Run]:
    """The run at the defaults, then one at each tolerance until one takes `cap` seconds. Each is the best of a few."""
    runs = []
    with Contestant(name, work, folder, prefix) as contestant:
        for tol in dict.fromkeys(["default", *TOLERANCES[name]]):
            tries, least = [], 3 if name == "jaxreg" else 2 if tol == "default" else 1  # The first imports or compiles.
            while contestant.alive and (len(tries) < least or len(tries) < min(5, 1 / tries[-1].seconds)):
                tries.append(contestant.once(tol, "path", PATIENCE if name == "jaxreg" else cap))
            runs.append(min(tries, key=lambda run: run.seconds))
            if not contestant.alive or (tol != "default" and runs[-1].seconds >= cap):
                break
    return runs


def draw(ax: plt.Axes, trails: dict[str, list[Run]], accuracy: float) -> None:
    best = np.min([run.objective for runs in trails.values() for run in runs], 0)
    for name, runs in trails.items():
        points = np.array([(run.seconds, max(run.error(best), EXACT)) for run in runs]).T
        colour = f"C{list(NAMES).index(name)}"
        ax.loglog(*points[:, 1:], ".-", color=colour, label=NAMES[name])
        ax.loglog(*points[:, 0], "o", color=colour, markersize=9, markeredgecolor="black")
    ax.xaxis.set(major_locator=LogLocator(subs=(1, 3)), major_formatter="{x:g}", minor_formatter="")
    ax.axhline(accuracy, color="grey", linestyle=":")
    ax.set(xlabel="seconds for a path", ylim=(EXACT / 3, 1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["wide lasso", "elastic net", "wide logistic", "corn"])
    add_folders(parser)
    parser.add_argument("--cap", type=float, default=2, help="seconds after which a peer is not tightened further")
    parser.add_argument("--figure", type=Path, default=HERE.parent / "docs/accuracy.png")
    options = parser.parse_args()
    install_peers(options.peers)
    works = {name: WORKLOADS[name][0](options.data, 0) for name in options.names if options.data or name != "corn"}
    figure, axes = plt.subplots(1, len(works), figsize=(3 * len(works), 3.8), sharey=True, squeeze=False)
    figure.set_layout_engine("constrained")
    for ax, (title, work) in zip(axes[0], works.items(), strict=True):
        with tempfile.TemporaryDirectory() as folder:
            write_problem(work, Path(folder))
            names = ["jaxreg", *peers_for(work)]
            trails = {name: trail(name, work, Path(folder), options.peers, options.cap) for name in names}
        draw(ax, trails, work.accuracy)
        ax.set_title(title)
    axes[0, 0].set_ylabel("worst relative error of the objective")
    lines = {line.get_label(): line for ax in axes[0] for line in ax.get_legend_handles_labels()[0]}
    figure.legend(lines.values(), lines, loc="outside lower center", ncols=len(lines), frameon=False)
    figure.savefig(options.figure, dpi=100)


if __name__ == "__main__":
    main()
