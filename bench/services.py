"""Work whose sizes change on every call, from cold: starting Python, loading and compiling are all counted.

Each run is a process of its own. The peer is ONNX Runtime, or for `einsum` NumPy, with and without its BLAS.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import arrays
import service_jobs
from networks import BUILD, model_path
from suite import HELD_TO_AVX2, Suite

Figures = dict[str, np.ndarray]
LONG_JOB_SECONDS = 10


def run_job(job: str, runtime: str, threads: int) -> Figures:
    # As a service runs: with the allocator's own settings, and with Python's bytecode already cached.
    dropped = ("MALLOC_", "PYTHONDONTWRITEBYTECODE")
    environment = {key: value for key, value in os.environ.items() if not key.startswith(dropped)}
    environment["PYTHONPYCACHEPREFIX"] = str(BUILD / "pycache")
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder, "result.npz")
        command = [
            sys.executable,
            service_jobs.__file__,
            job,
            runtime,
            str(threads),
            BUILD / "networks",
            result,
        ]
        start = time.monotonic()
        subprocess.run(command, env=environment, check=True)
        figures = dict(np.load(result))
    return figures | {"first": figures["first"] - start, "last": figures["last"] - start}


def measure(suite: Suite, job: str, peers: list[str]) -> None:
    if job in service_jobs.JOBS:
        model_path(service_jobs.JOBS[job][0])
    runs: dict[str, list[Figures]] = {runtime: [] for runtime in ["kirsch", *peers]}
    # This round fills the system's file cache, and is not counted.
    trial = {runtime: run_job(job, runtime, suite.threads) for runtime in runs}
    for peer in peers:
        ours, theirs = trial["kirsch"]["answers"], trial[peer]["answers"]
        if ours.dtype.kind == "i":
            fault = "" if np.array_equal(ours, theirs) else f"token {np.argmax(ours != theirs)} differs"
        else:
            fault = arrays.find_fault(ours, theirs)
        if fault:
            suite.record_failure(job, f"{fault}, against {peer}")
            return
    is_long = trial["kirsch"]["last"] > LONG_JOB_SECONDS
    for _ in range((1 if is_long else 3) if suite.options.quick else (3 if is_long else 9)):
        for runtime, done in runs.items():
            done.append(run_job(job, runtime, suite.threads))

    for key, what, unit in (("last", "all", "s"), ("first", "first answer", "s"), ("peak", "memory", "MiB")):
        values = {
            runtime: statistics.median(float(run[key]) for run in done) for runtime, done in runs.items()
        }
        note = "; ".join(f"{values[p] / values['kirsch']:.2f}x {p} ({values[p]:.4g})" for p in peers)
        suite.record_measure(f"{job}: {what}", values["kirsch"], unit, note)
    if compiles := int(trial["kirsch"]["compiles"]):
        suite.record_measure(f"{job}: compiles", compiles, "")


def main() -> None:
    suite = Suite("services", __doc__)
    peers = suite.load_peers("onnxruntime", "numpy")
    if HELD_TO_AVX2 and peers.pop("onnxruntime", None):
        suite.write("# onnxruntime cannot be held to AVX2, and is left out")
    for job in suite.select([*service_jobs.JOBS, "einsum"], lambda name: [name]):
        if job == "einsum":
            measure(suite, job, ["numpy", "numpy_blas"] if "numpy" in peers else [])
        else:
            measure(suite, job, ["onnxruntime"] if "onnxruntime" in peers else [])
    suite.finish()


if __name__ == "__main__":
    main()
