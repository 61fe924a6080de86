"""Gives the programs of bench/science/ the data that they need, where any random numbers will not do."""

from types import SimpleNamespace

import numpy as np

from kir_files import Program


def make_inputs(program: Program) -> list[np.ndarray]:
    tensors = program.make_tensors("input")
    t, size = SimpleNamespace(**tensors), SimpleNamespace(**program.sizes)
    draw = np.random.default_rng(1)

    def fill(low: float, high: float, *targets: np.ndarray) -> None:
        for array in targets:
            array[...] = draw.uniform(low, high, array.shape)  # Integers are rounded down.

    match program.name:
        case "wave_2d":
            fill(0.1, 0.4, t.c)
        case "life":
            fill(0, 2, t.a)
        case "gray_scott":
            fill(0.4, 1, t.u0)
            fill(0.1, 0.3, t.v0)
        case "nbody":
            fill(0.5, 2, t.mass)
        case "lennard_jones":
            # Near a lattice, or the closest pair would hide all the others' energy.
            side = int(size.N ** (1 / 3)) + 1
            t.x[...] = 0.05 * t.x + 1.2 * np.transpose(np.unravel_index(np.arange(size.N), [side] * 3))
        case "mandelbrot":
            t.c[...] = np.linspace(-2.1, 0.7, size.W) + 1j * np.linspace(-1.2, 1.2, size.H)[:, None]
        case "black_scholes":
            fill(50, 150, t.spot, t.strike)
            fill(0.1, 5, t.years)
        case "haversine":
            fill(-1.4, 1.4, t.lat1, t.lat2)
            fill(-np.pi, np.pi, t.lon1, t.lon2)
        case "solve_lower" | "solve_upper":
            matrix, _ = tensors.values()
            np.fill_diagonal(matrix, np.sqrt(size.N))
        case "tridiagonal":
            fill(2.5, 4, t.b)
        case "floyd_warshall":
            fill(1, 100, t.w)
            np.fill_diagonal(t.w, 0)
        case "csr_matvec" | "csr_matmul":
            rows, columns = np.divmod(np.sort(draw.integers(0, size.M * size.N, size.Z)), size.N)
            t.start[...], t.column[...] = np.searchsorted(rows, np.arange(size.M + 1)), columns
        case "kmeans_update":
            fill(0, size.K, t.label)
        case "histogram_floats":
            t.x[...] = draw.normal(size=size.N)
        case "histogram_weighted":
            fill(0, size.B, t.label)
        case "group_max":
            fill(0, size.B, t.label)
            t.x[...] = draw.exponential(size=size.N)
        case "histogram_2d":
            fill(0, 1, t.x, t.y)
        case "running_max" | "running_max_columns":
            # A random walk keeps setting records.
            t.x[...] = draw.normal(size=t.x.shape).cumsum(axis=0)
        case "smith_waterman" | "edit_distance":
            fill(0, 4, t.a, t.b)
        case "viterbi" | "hmm_forward":
            fill(0, size.V, t.seen)
            for array, axis in ((t.first, 0), (t.move, 1), (t.emit, 0)):
                fill(0.01, 1, array)
                array /= array.sum(axis, keepdims=True)
                if program.name == "viterbi":
                    np.log(array, out=array)
        case "rnn" | "lstm":
            t.w /= np.sqrt(size.D)
            t.u /= np.sqrt(size.H)
    return list(tensors.values())
