"""How kernels scale: on two threads against one, alone and beside a busy core; and in the model, to 64."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import numpy as np

import arrays
import kirsch
import timing
from suite import ROOT, Suite
from timing import Contender

MATMUL = "input a: f32[{0}, {0}]\ninput b: f32[{0}, {0}]\noutput c[m, n] = sum[k](a[m, k] * b[k, n])"
CONVOLUTION = """
input x: f32[56, 56, 256]
const w: f32[3, 3, 256, 256]
output y[h < 56, v < 56, f] = sum[r, s, c](pad(x[h + r - 1, v + s - 1, c], 0) * w[r, s, c, f])
"""
MODELLED_CORES = 64


@contextmanager
def spinning(processors: set[int]) -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            os.sched_setaffinity(process.pid, processors)
            yield
        finally:
            process.kill()


def race_matmuls(suite: Suite, setting: str) -> None:
    for side in (1024, 2048, 4096):
        a, b, c = arrays.random((side, side), 1), arrays.random((side, side), 2), arrays.empty((side, side))
        one, two = (kirsch.compile(MATMUL.format(side), threads=count) for count in (1, 2))
        # The same schedule, with all its tasks on one thread.
        chain = two.schedule.chain.replace("parallel=True", "parallel=True, threads=1")
        expected = kirsch.compile(MATMUL.format(side), threads=2, schedule=chain)(a, b)
        contenders = [Contender(str(k), lambda k=k: k(a, b, out=c), is_peer=False) for k in (one, two)]  # noqa: B023
        timing.race(
            contenders, lambda result, expected=expected: arrays.find_fault(result, expected), suite.pace
        )
        name = f"matmul {side}, {setting}: two threads over one"
        if fault := contenders[0].fault or contenders[1].fault:
            suite.record_failure(name, fault)
        elif not all(np.array_equal(two(a, b, out=c), expected) for _ in range(3)):
            suite.record_failure(name, "the bits depend on which thread runs a task")
        else:
            suite.record_measure(name, timing.speedup(contenders[1], contenders[0]), "x", "(the same bits)")


def race_beside_busy_core(suite: Suite) -> None:
    processors = os.sched_getaffinity(0)
    for setting, allowed in (
        ("a process spinning on one core", {max(processors)}),
        ("a process spinning on either core", processors),
    ):
        with spinning(allowed):
            race_matmuls(suite, setting)


def model_many_cores(suite: Suite) -> None:
    attention = (ROOT / "examples/attention.kir").read_text()
    problems = {
        "matmul 2048": (MATMUL.format(2048), {}),
        "convolution 256x56x256": (CONVOLUTION, {}),
        "attention, S = 2048": (attention, {"S": 2048}),
    }
    with tempfile.TemporaryDirectory() as folder:
        for fit in ("icelake", "zen3"):
            target = Path(folder, f"{fit}.json")
            fields = {"isa": "avx2" if fit == "zen3" else "avx512", "cores": [{"count": MODELLED_CORES}]}
            target.write_text(
                json.dumps(
                    {"format": "kirsch-target", "version": 2, "model": "cpu", "fitted_on": fit} | fields
                )
            )
            for name, (source, sizes) in problems.items():
                costs = [
                    kirsch.spec(source, sizes, target=target, threads=count).search().cost
                    for count in range(1, MODELLED_CORES + 1)
                ]
                rises = sum(after > before for before, after in pairwise(costs))
                verdict = f"costs more at {rises} counts" if rises else "never costs more"
                note = f"(modelled; one more thread {verdict})"
                label = f"{name}, {fit}: share of linear speed-up on {MODELLED_CORES} cores"
                suite.record_measure(label, 100 * costs[0] / costs[-1] / MODELLED_CORES, "%", note)


def main() -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    Suite("threads", __doc__).run_groups(
        {
            "alone": lambda suite: race_matmuls(suite, "alone"),
            "busy": race_beside_busy_core,
            "modelled": model_many_cores,
        }
    )


if __name__ == "__main__":
    main()
