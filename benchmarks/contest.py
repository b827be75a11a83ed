"""Run contestants in processes of their own, and find each peer's time at equal accuracy."""

import os
import shutil
import subprocess
import sys
import threading
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from workloads import CSR, Workload

HERE = Path(__file__).parent

# Each peer's tolerances, loosest first. LARS has none.
LADDERS = {
    "lars": ["default"],
    "adelie": [f"1e-{k}" for k in range(4, 17)],
    "glmnet": [f"1e-{k}" for k in range(4, 17)],
    "sklearn": [f"1e-{k}" for k in range(2, 11)],
    "celer": [f"1e-{k}" for k in range(2, 11)],
    "skglm": [f"1e-{k}" for k in range(2, 11)],
}


def install_peers(prefix: Path) -> None:
    """Make the conda environment of R, glmnet, adelie, celer and skglm, unless it is there."""
    if not (prefix / "bin/Rscript").exists():
        conda = shutil.which("micromamba") or shutil.which("mamba") or shutil.which("conda")
        if conda is None:
            sys.exit("The peers need micromamba, mamba or conda on the PATH.")
        packages = ["python=3.11", "pip", "r-base", "r-glmnet"]
        subprocess.run([conda, "create", "-qy", "-p", prefix, "-c", "conda-forge", *packages], check=True)
    subprocess.run([prefix / "bin/python", "-m", "pip", "install", "-q", "adelie", "celer", "skglm"], check=True)


def versions(prefix: Path) -> str:
    """Those of all contestants."""
    listed = "import sys, importlib.metadata as m; print(*(f'{n} {m.version(n)}' for n in sys.argv[1:]), sep=', ')"
    commands = [
        [sys.executable, "-c", listed, "jax", "scikit-learn"],
        [prefix / "bin/python", "-c", listed, "adelie", "celer", "skglm"],
        [prefix / "bin/Rscript", "-e", "cat('glmnet', format(packageVersion('glmnet')))"],
    ]
    return ", ".join(subprocess.check_output(command, text=True).strip() for command in commands)


def peers_for(work: Workload) -> list[str]:
    """The peers that have a path function for this family and penalty."""
    gaussian, plain = work.family == "gaussian" and not work.mix, work.group_size == 1
    glm = gaussian or work.family in ("binomial", "poisson", "multinomial", "cox")
    able = dict(
        lars=gaussian and plain and work.l1_ratio == 1 and not (work.grouped or work.positive),
        adelie=glm and not work.positive and (work.family != "multinomial" or work.grouped),
        glmnet=glm and plain,
        sklearn=(gaussian and plain) or work.family in ("quantile", "hinge"),
        celer=gaussian and work.outputs == 1 and work.l1_ratio > 0,
        skglm=work.family == "huber" or work.mix > 0,
    )
    return [name for name in LADDERS if able[name] and (name in ("glmnet", "sklearn") or not work.is_sparse)]


def write_problem(work: Workload, folder: Path) -> None:
    n, p = work.X.shape[-2:]
    numbers = work.l1_ratio, work.group_size, work.folds, work.outputs, int(work.grouped), work.mix, int(work.positive)
    (folder / "problem.txt").write_text(" ".join(map(str, (n, p, work.family, *numbers, work.count))) + "\n")
    arrays = {name: getattr(work.X, name).astype(float) for name in CSR} if work.is_sparse else dict(X=work.X.mT)
    for name, array in dict(**arrays, y=work.y if work.is_batch else work.y.T, lambdas=work.lambdas).items():
        np.ascontiguousarray(array).tofile(folder / f"{name}.bin")


@dataclass
class Run:
    name: str
    tol: str
    seconds: float
    answer: np.ndarray
    work: Workload
    peak: float = 0

    @cached_property
    def objective(self) -> np.ndarray:
        """Infinite if the run was stopped, or left lambdas out. BLAS keeps a core busy for a while after this."""
        if len(self.answer) != self.work.lambdas.size:
            return np.inf * self.work.lambdas
        return self.work.objective(self.answer)

    def error(self, best: np.ndarray) -> float:
        return float(np.max(self.objective / best - 1))


class Contestant:
    """A worker process that holds one problem."""

    def __init__(self, name: str, work: Workload, folder: Path, prefix: Path) -> None:
        self.name, self.work, self.folder = name, work, folder
        python = prefix / "bin/python" if name in ("adelie", "celer", "skglm") else sys.executable
        program, script = (prefix / "bin/Rscript", "worker.R") if name == "glmnet" else (python, "worker.py")
        self.process = subprocess.Popen(
            [program, HERE / "contestants" / script, name, folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | {"PYTHONPATH": str(HERE.parent)},
        )
        if name == "skglm":  # Its first call compiles, too.
            self.once("1e3", "path", 120)

    def __enter__(self):
        return self

    def __exit__(self, *_) -> None:
        self.process.kill()
        self.process.wait()

    def once(self, tol: str, mode: str, cap: float) -> Run:
        """One timed call. After `cap` seconds, and 5 for start-up, the worker is killed.

        `mode` is "path" or "cv", followed by " memory" if the peak is wanted.
        """
        timer = threading.Timer(cap + 5, self.process.kill)
        timer.start()
        print(tol, mode, file=self.process.stdin, flush=True)
        reply = next((line for line in self.process.stdout if line.startswith("done")), None)
        stopped = timer.finished.is_set()
        timer.cancel()
        if reply is None:
            self.process.wait()
            if not stopped:
                raise RuntimeError(f"{self.name} failed at tolerance {tol}")
            return Run(self.name, tol, cap, np.empty(0), self.work)
        seconds, peak = map(float, reply.split()[1:])
        answer = np.fromfile(self.folder / "answer.bin").reshape(-1, (self.work.X.shape[-1] + 1) * self.work.outputs)
        return Run(self.name, tol, seconds, answer, self.work, peak)

    @property
    def alive(self) -> bool:
        return self.process.returncode is None

    def repeat(self, first: Run, mode: str, cap: float) -> Run:
        """The fastest of up to 40 calls like `first`: as many as take 4 seconds."""
        runs = [first]
        while self.alive and len(runs) < 40 and sum(run.seconds for run in runs) < 4:
            runs.append(self.once(first.tol, mode, cap))
        return min(runs, key=lambda run: run.seconds)


def climb(peer: Contestant, best: np.ndarray, cap: float, to_beat: float) -> tuple[Run, Run]:
    """The peer's run at its defaults, and the one at the loosest tolerance that is accurate.

    The second is its last, inaccurate run if it meets the cap, or falls far behind `to_beat`, first.
    An accurate run would take longer than that one.
    """
    run = default = peer.once("default", "path", cap)
    if peer.alive and default.seconds < 3:  # That one may have paid for imports.
        run = default = peer.once("default", "path", cap)
    for tol in LADDERS[peer.name]:
        if not peer.alive:
            break
        run = default if tol == "default" else peer.once(tol, "path", min(cap, 3 * to_beat))
        if run.seconds > min(cap, 3 * to_beat + 0.01):
            break
        if run.error(best) <= peer.work.accuracy:
            return default, peer.repeat(run, "path", cap)
    return default, run
