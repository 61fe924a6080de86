"""How long Kirsch takes from a program's text to callable code, in how much memory, and what a call costs."""

import ctypes
import multiprocessing
import re
import statistics
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import arrays
import kirsch
import timing
from suite import Suite, read_shapes
from timing import Contender

LARGE_MATMULS = [
    (4096,) * 3,
    (8192,) * 3,
    (2039,) * 3,
    (4093,) * 3,
    (8191,) * 3,
    (7919, 6007, 8009),
    (13, 8191, 4099),
]


def compile_seconds(source: str, sizes: dict[str, int] | None = None) -> float:
    # Asking for the scratch size makes sure that the code exists.
    return timing.timed(lambda: kirsch.compile(source, sizes).scratch_bytes)[1]


def memory_megabytes(field: str) -> float:
    return int(re.search(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


def reset_peak_memory() -> float:
    """Gives the megabytes that are resident now."""
    ctypes.CDLL(None).malloc_trim(0)  # Or free memory that is still resident would hide the growth.
    Path("/proc/self/clear_refs").write_text("5")  # Resets the high-water mark.
    return memory_megabytes("VmRSS")


def measure_here(source: str, sizes: dict[str, int] | None = None) -> tuple[float, float]:
    # Loads the compiler's pages and detects the machine, which a process does once.
    compile_seconds("input x: f32[3, 2]\noutput y[i] = sum[j](x[i, j])")
    before = reset_peak_memory()
    return compile_seconds(source, sizes) * 1e3, memory_megabytes("VmHWM") - before


def measure_afresh(suite: Suite, source: str) -> tuple[float, float]:
    """Milliseconds and megabytes, in new processes so that no cache helps."""
    results = []
    for _ in range(1 if suite.options.quick else 3):
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
            results.append(pool.submit(measure_here, source).result())
    return statistics.median(ms for ms, _ in results), max(megabytes for _, megabytes in results)


def measure_matmuls(suite: Suite) -> None:
    shapes = [tuple(int(row[name]) for name in "MKN") for row in read_shapes("matmul")] + LARGE_MATMULS
    for dtype in suite.dtypes:
        times, memory = [], []
        for m, k, n in shapes:
            inputs = f"input a: {dtype}[{m}, {k}]\ninput b: {dtype}[{k}, {n}]\n"
            ms, megabytes = measure_afresh(suite, inputs + "output c[m, n] = sum[k](a[m, k] * b[k, n])")
            times.append((ms, f"({m}x{k}x{n})"))
            memory.append((megabytes, f"({m}x{k}x{n})"))
        label = f"{dtype} matmul, {len(shapes)} shapes"
        suite.record_measure(f"{label}: median", statistics.median(ms for ms, _ in times), "ms")
        suite.record_measure(f"{label}: worst", max(times)[0], "ms", max(times)[1])
        suite.record_measure(f"{label}: most memory", max(memory)[0], "MB", max(memory)[1])


def measure_formulas(suite: Suite) -> None:
    # Each has 30 operations. The constant differs each time, so that no cache can answer.
    shared = "(a*b + {0})*(c/3 - d)*((a + d)*(b - 3) - c*d) + where(a > b, a*c - 4, b*d + 5)/(b + 2)"
    formulas = {
        "arithmetic": shared + " + (abs(c) - sqrt(d + 6))*(a - c) - a/7 + d",
        "with exp, log and tanh": shared + " + (log(c) - exp(d + 6))*tanh(a - c) - a/7",
    }
    inputs = "".join(f"input {name}: f32[4096]\n" for name in "abcd")
    for label, formula in formulas.items():
        body = re.sub(r"\b([a-d])\b", r"\1[i]", formula)
        times = [compile_seconds(f"{inputs}output y[i] = {body.format(n + 0.5)}") for n in range(21)]
        suite.record_measure(f"30-operation formula, {label}", statistics.median(times) * 1e3, "ms")

    def evaluate_seconds(length: int) -> float:
        variables = {name: np.ones(length, np.float32) for name in "abcd"}
        return timing.timed(lambda: kirsch.evaluate(formulas["arithmetic"].format(1), variables))[1]

    times = [evaluate_seconds(length) for length in range(2000, 2022)]
    suite.record_measure(
        "that formula at a new length, call included", statistics.median(times[1:]) * 1e3, "ms"
    )


def chain_source(statements: int, step: list[str]) -> str:
    lines = ["input t0: f32[64, 64]", "input w: f32[64, 64]"]
    for n in range(1, statements + 1):
        body = step[n % len(step)].format(t=f"t{n - 1}", n=n)
        lines.append(f"{'output' if n == statements else 'let'} t{n}[i, j] = {body}")
    return "\n".join(lines)


def measure_chains(suite: Suite) -> None:
    steps = {
        "elementwise": ["{t}[i, j] * w[i, j] + {n}", "abs({t}[i, j]) - {n}"],
        "mixed": ["sum[k]({t}[i, k] * w[k, j])", "relu({t}[i, j] + {n})", "{t}[i, j] - max[k]({t}[i, k])"],
    }
    for label, step in steps.items():
        short, long = (measure_afresh(suite, chain_source(count, step))[0] for count in (100, 1000))
        suite.record_measure(f"{label} chain of 100 statements", short, "ms")
        suite.record_measure(
            f"{label} chain of 1,000 statements", long, "ms", f"({long / short:.1f} times as long)"
        )


def measure_calls(suite: Suite) -> None:
    a, b, out = arrays.random([16], 1), arrays.random([16], 2), arrays.empty([16])
    kernel = kirsch.compile("input a: f32[16]\ninput b: f32[16]\noutput y[i] = a[i] + b[i]")
    calls = {
        "kernel(a, b, out=out)": lambda: kernel(a, b, out=out),
        "kernel(a, b)": lambda: kernel(a, b),
        "kirsch.evaluate": lambda: kirsch.evaluate("a + b", {"a": a, "b": b}, out=out),
        "kirsch.einsum": lambda: kirsch.einsum("i,i->i", a, b, out=out),
        "numpy.add, for scale": lambda: np.add(a, b, out=out),
    }
    contenders = [Contender(name, call, is_peer=False) for name, call in calls.items()]
    timing.race(contenders, lambda _: "", suite.pace)
    for contender in contenders:
        suite.record_measure(f"a call on 16 elements: {contender.name}", contender.seconds * 1e6, "us")


def main() -> None:
    suite = Suite("compile_time", __doc__, dtypes=("f32", "f64"))
    suite.run_groups(
        {
            "matmul": measure_matmuls,
            "chain": measure_chains,
            "formula": measure_formulas,
            "call": measure_calls,
        }
    )


if __name__ == "__main__":
    main()
