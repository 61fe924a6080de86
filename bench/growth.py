"""How compile time and memory grow with a window's taps, time steps, and a model's nodes.

Each `.kir` program is compiled, run and checked in a new process, whose time and memory are capped.
"""

import multiprocessing
import resource
import signal
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from functools import partial

import numpy as np

import arrays
import kirsch
import model_growth
from compile_time import measure_here, memory_megabytes, reset_peak_memory
from kir_files import Program
from suite import Suite

CAP_SECONDS = 60
CAP_BYTES = 4 << 30  # Of address space, beyond what the process has when it starts.
TAPS = [8, 32, 128, 512, 1024, 4096]
STEPS = [10, 100, 1000, 10_000, 100_000, 1_000_000]
ROD_POINTS = 256  # Few enough for a million steps to be quick.


@dataclass
class Case:
    program: Program
    define: Callable[..., np.ndarray]


def correlate(x: np.ndarray, taps: np.ndarray) -> np.ndarray:
    return np.correlate(np.pad(x, (len(taps) // 2, len(taps))), taps)[: len(x)]


def correlate_fully(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    shape = [2 * extent - 1 for extent in a.shape]
    return np.fft.ifft2(np.fft.fft2(a, shape) * np.fft.fft2(b[::-1, ::-1], shape)).real


def toeplitz(a: np.ndarray) -> np.ndarray:
    return np.tril(a[np.subtract.outer(np.arange(len(a)), np.arange(len(a)))])


def diffuse(a: np.ndarray, steps: int) -> np.ndarray:
    step = 0.8 * np.eye(len(a)) + 0.1 * (np.eye(len(a), k=1) + np.eye(len(a), k=-1))
    step[[0, -1]] = np.eye(len(a))[[0, -1]]
    return np.linalg.matrix_power(step, steps) @ a


def measure_capped(case: Case) -> tuple[dict[str, tuple[float, str]], str]:
    """Each figure with its unit, and the result's fault."""
    limit = int(memory_megabytes("VmSize") * 1e6) + CAP_BYTES
    resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    signal.alarm(CAP_SECONDS)
    source, sizes = case.program.source, case.program.sizes
    ms, megabytes = measure_here(source, sizes)
    kernel, inputs = kirsch.compile(source, sizes), case.program.make_tensors("input").values()
    before = reset_peak_memory()
    result = kernel(*inputs)
    figures = {
        "compile": (ms, "ms"),
        "compile's peak": (megabytes, "MB"),
        "call's peak": (memory_megabytes("VmHWM") - before, "MB"),
    }
    return figures, arrays.find_fault(result, case.define(*inputs, *case.program.counts))


def measure(cases: list[Case], suite: Suite) -> None:
    for case in cases:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            try:
                figures, fault = pool.submit(measure_capped, case).result()
            except BrokenProcessPool:
                fault = f"the process crashed, or passed {CAP_SECONDS} s or {CAP_BYTES >> 30} GiB"
            except (kirsch.Error, RuntimeError, MemoryError) as error:
                fault = f"{type(error).__name__}: {error}"
        if fault:
            suite.record_failure(case.program.label, fault)
            continue
        for name, (value, unit) in figures.items():
            suite.record_measure(f"{case.program.label}: {name}", value, unit)


def main() -> None:
    window = partial(Program, "bench/growth")
    rod = partial(Program, "bench/science", "heat_1d")
    groups = {
        "taps": [Case(window("correlation", {"K": taps}), correlate) for taps in TAPS],
        "full_correlation": [Case(window("full_correlation"), correlate_fully)],
        "toeplitz": [Case(window("toeplitz"), toeplitz)],
        "steps": [Case(rod({"N": ROD_POINTS, "T": steps}), diffuse) for steps in STEPS],
    }
    Suite("growth", __doc__).run_groups(
        {name: partial(measure, cases) for name, cases in groups.items()} | model_growth.GROUPS
    )


if __name__ == "__main__":
    main()
