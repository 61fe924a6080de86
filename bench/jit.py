"""The science suite's NumPy functions under `kirsch.jit`, against loops in numba, with NumPy and JAX beside.

A row's compile time is that of the whole first call. Kirsch and NumPy allocate their results, and numba does
not. The group `calls` times what a warm call adds to its kernel.
"""

import importlib
import os
import statistics
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import kirsch
import loop_rows
import science
import timing
from kir_files import Program
from science_inputs import make_inputs
from suite import Entry, Row, Suite
from timing import Contender


def function_in(package: str, name: str) -> Any:
    return getattr(importlib.import_module(f"{package}.{science.GROUP_OF[name]}"), name)


def make_row(program: Program, peers: Collection[str], threads: int, first_calls: dict[str, float]) -> Row:
    """It notes the seconds of Kirsch's first call, and of the serial loops'."""
    inputs, function = make_inputs(program), function_in("science_numpy", program.name)
    arguments = [*inputs, *program.counts]
    check = science.find_other_counts if program.name == "mandelbrot" else loop_rows.find_any_fault
    row = loop_rows.make_row(program, inputs, function(*arguments), check=check)

    def enter_kirsch(name: str, options: dict[str, Any]) -> Entry:
        call = partial(kirsch.jit(function, **options), *arguments)
        first_calls["kirsch"] = timing.timed(call)[1]
        return Entry(Contender(name, call, is_peer=False), first_calls["kirsch"] * 1e3)

    if "numba" in peers:
        loops = function_in("science_loops", program.name)
        if not loops.signatures:  # Two rows share their loops.
            first_calls["numba"] = timing.timed(partial(loops, *arguments, *row.outputs))[1]
        row.peers = loop_rows.enter_loops(loops, arguments, row, threads)
    if "numpy" in peers:
        row.references.append(Contender("numpy", partial(function, *arguments), runs_rounds=False))
    if "jax" in peers:
        import science_jax

        row.references.append(Contender("jax", science_jax.call_for(function, inputs, program.counts)))
    is_math = program.name in science.MOSTLY_MATH
    name, subset = (f"{row.name} *", "") if is_math else (row.name, "without math functions")
    return replace(
        row, enter_kirsch=enter_kirsch, group=science.GROUP_OF[program.name], name=name, subset=subset
    )


def scale(x: np.ndarray) -> np.ndarray:
    return 2 * x


def step(u: np.ndarray, dt: float, steps: int) -> np.ndarray:
    for _ in range(steps):
        u[1:-1] += dt * (u[2:] - 2 * u[1:-1] + u[:-2])
    return u.sum()


def update(state: dict[str, np.ndarray], force: np.ndarray, dt: float, drag: float = 0.1) -> tuple[Any, ...]:
    state["v"] += dt * (scale(force) - drag * state["v"])
    state["x"] += dt * state["v"]
    return np.abs(state["v"]).max(), state["x"].mean(axis=0)


def time_calls(suite: Suite) -> None:
    """Against a call of the same kernel from Python, on tiny arrays."""
    x, v, force = np.zeros((3, 4, 2))
    cases: dict[str, tuple[Callable[..., Any], list[tuple[Any, ...]]]] = {
        "one array": (scale, [(np.ones(8),)]),
        "in place, with a float and a count": (step, [(np.ones(8), 0.1, 5)]),
        "the same, once sizes have varied": (step, [(np.ones(n), 0.1, n - 1) for n in (6, 7, 9)]),
        "a dict of views, a helper and two results": (update, [({"x": x, "v": v}, force, 0.1)]),
    }
    for name, (function, calls) in cases.items():
        jitted = kirsch.jit(function)
        for arguments in calls:
            jitted(*arguments)
        main, inputs, out = jitted._variants.kernel_call(function, calls[-1], {})
        both = partial(jitted, *calls[-1]), partial(main.kernel, *inputs, out=out)
        rounds = [[timing.seconds_per_call(call, 1000) * 1e6 for call in both] for _ in range(100)]
        added = statistics.median(whole - kernel for whole, kernel in rounds)
        note = f"of {statistics.median(whole for whole, _ in rounds):.1f} in all"
        suite.record_measure(f"a call adds: {name}", added, "us", note)


def main() -> None:
    suite = Suite("jit", __doc__, "such as 'jacobi_2d N=100 T=7'; may be repeated")
    wants_calls = "calls" in suite.options.group or not (
        suite.options.group or suite.options.shape or suite.options.random
    )
    is_calls_alone = suite.options.group == ["calls"]
    suite.options.group = [group for group in suite.options.group if group != "calls"]
    programs = [] if is_calls_alone else science.choose_programs(suite)
    if suite.threads == 1:
        os.environ |= {"XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false", "NPROC": "1"}
    peers = suite.load_peers("numba", "numpy", "jax")
    np.seterr(over="ignore", invalid="ignore")  # Orbits that escape overflow.
    shares = []
    for program in programs:
        first_calls: dict[str, float] = {}
        loop_rows.race_strictly(suite, make_row(program, peers, suite.threads, first_calls))
        shares += [first_calls["kirsch"] / first_calls["numba"]] if len(first_calls) == 2 else []
    suite.summarize()
    if shares:
        suite.record_measure(
            "first call over numba's, median", statistics.median(shares), "x", f"worst {max(shares):.2f}"
        )
    if wants_calls:
        time_calls(suite)
    suite.finish()


if __name__ == "__main__":
    main()
