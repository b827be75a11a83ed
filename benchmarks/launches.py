"""Count the kernels and host round trips of an accelerator's cross-validation: `python benchmarks/launches.py`.

The accelerator's program is compiled for the default device and run once under the profiler. A round trip is a
branch, or a test of a loop whose length is unknown. A CPU fuses differently, so its kernels only estimate a GPU's.
"""

import argparse
import os
import re
import tempfile
from collections import Counter
from pathlib import Path
from unittest import mock

import jax
from accelerator import calls
from run import header, row
from workloads import WORKLOADS

from jaxreg.engine import plan

# A CPU would compile small loops whole.
os.environ["XLA_FLAGS"] = "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=0"


def executed(call) -> Counter[str]:
    """How often each instruction runs."""
    options = jax.profiler.ProfileOptions()
    options.python_tracer_level = 0
    with tempfile.TemporaryDirectory() as folder:
        with jax.profiler.trace(folder, profiler_options=options):
            jax.block_until_ready(call())
        profile = jax.profiler.ProfileData.from_file(str(next(Path(folder).rglob("*.xplane.pb"))))
    events = (event for plane in profile.planes for line in plane.lines for event in line.events)
    return Counter(value for event in events for key, value in event.stats if key == "hlo_op")


def round_trips(text: str) -> list[str]:
    """The instructions of a compiled program whose result the host waits for."""
    roots = dict(re.findall(r"^%(\S+) \(.*?^  ROOT %(\S+) =", text, re.DOTALL | re.MULTILINE))
    loops = re.findall(r" while\(.*condition=%([\w.]+)(?!.*known_trip_count),", text)
    return [roots[condition] for condition in loops] + re.findall(r"%(\S+) = .* conditional\(", text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["small", "wide logistic", "tall lasso"])
    jax.config.update("jax_enable_x64", True)
    print(header("cross-validation", "kernels", "round trips"))
    for name in parser.parse_args().names:
        job = calls(WORKLOADS[name][0](None, 0))["CV"]
        with mock.patch.object(plan, "platform", return_value="gpu"):
            program = jax.jit(job.func).lower(*job.args).compile()
        counts = executed(lambda program=program, job=job: program(*job.args))
        kernels = sum(count for op, count in counts.items() if not op.startswith(("while", "cond", "call")))
        print(row(name, kernels, sum(counts[op] for op in round_trips(program.as_text()))), flush=True)


if __name__ == "__main__":
    main()
