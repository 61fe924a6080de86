"""The programs of bench/science/, each in its obvious spelling, against loops in numba, with NumPy beside it.

`--peers numba` leaves NumPy untimed. A row marked * is mostly math functions.
"""

import importlib
from collections.abc import Collection
from dataclasses import replace
from functools import partial

import numpy as np

import loop_rows
from kir_files import Program, parse_shape
from science_inputs import make_inputs
from suite import Row, Suite
from timing import Contender

FOLDER = "bench/science"
# Each group is a module of science_numpy and of science_loops, with a function for each program.
GROUPS = {
    "stencils": """heat_1d jacobi_2d heat_3d wave_2d fdtd_2d life gray_scott laplace_periodic blur_clamped
        gradient_mirrored""",
    "formulas": """nbody lennard_jones mandelbrot qubit_gate two_qubit_gate dft black_scholes haversine
        kernel_density""",
    "algebra": """covariance trmm syrk solve_lower solve_upper banded_matvec tridiagonal atax bicg mvt gemver
        floyd_warshall csr_matvec csr_matmul""",
    "tallies": """kmeans_assign kmeans_update histogram_bytes histogram_floats histogram_weighted histogram_2d
        group_max running_sum running_max running_sum_rows running_sum_columns running_max_columns summed_area
        moving_mean""",
    "sequences": """fir iir biquad biquad_channels smith_waterman edit_distance dtw viterbi hmm_forward rnn
        lstm""",
}
GROUP_OF = {name: group for group, names in GROUPS.items() for name in names.split()}
# PyPI's numba calls the C library for each element, which flatters Kirsch on these.
MOSTLY_MATH = {"dft", "black_scholes", "haversine", "kernel_density", "rnn", "lstm"}
# Orbits near the Mandelbrot set's edge are chaotic, so rounding decides this share of the counts.
CHAOTIC_SHARE = 1e-3


def find_other_counts(actual: np.ndarray, expected: np.ndarray) -> str:
    share = np.mean(actual != expected)
    return "" if share <= CHAOTIC_SHARE else f"{share:.2%} of the counts differ"


def make_row(program: Program, peers: Collection[str], threads: int) -> Row:
    name, group = program.name, GROUP_OF[program.name]
    inputs = make_inputs(program)
    arguments = [*inputs, *program.counts]
    in_numpy = partial(getattr(importlib.import_module(f"science_numpy.{group}"), name), *arguments)
    check = find_other_counts if name == "mandelbrot" else loop_rows.find_any_fault
    row = loop_rows.make_row(program, inputs, in_numpy(), check=check)
    if "numba" in peers:
        loops = getattr(importlib.import_module(f"science_loops.{group}"), name)
        row.peers = loop_rows.enter_loops(loops, arguments, row, threads)
    if "numpy" in peers:
        row.references = [Contender("numpy", in_numpy, runs_rounds=False)]
    if name in MOSTLY_MATH:
        return replace(row, group=group, name=f"{row.name} *")
    return replace(row, group=group, subset="without math functions")


def choose_programs(suite: Suite) -> list[Program]:
    listed = [Program(FOLDER, name) for name in suite.select(GROUP_OF, lambda name: [GROUP_OF[name], name])]
    generator = np.random.default_rng(suite.options.seed)
    drawn = [program.resized(generator) for _ in range(suite.options.random) for program in listed]
    return [parse_shape(FOLDER, text) for text in suite.options.shape] + drawn or listed


def main() -> None:
    suite = Suite("science", __doc__, "such as 'jacobi_2d N=100 T=7'; may be repeated", can_schedule=True)
    programs = choose_programs(suite)
    peers = suite.load_peers("numba", "numpy")
    np.seterr(over="ignore", invalid="ignore")  # Orbits that escape overflow.
    for program in programs:
        row = make_row(program, peers, suite.threads)
        loop_rows.race_strictly(suite, replace(row, group="random") if suite.options.random else row)
    suite.finish()


if __name__ == "__main__":
    main()
