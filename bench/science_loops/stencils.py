"""Stencils. The borders are outside the inner loops, and steps alternate between two buffers."""

import numpy as np
from numba import prange
from numpy import float32, ndarray, uint8

from loop_parts import BANDS, band_limits, copy, inlined, loops


@loops
def two_buffers(a: ndarray, b: ndarray, steps: int) -> tuple[ndarray, ndarray]:
    """Two copies of `a`, in the order that leaves the last step's result in `b`."""
    spare = a.copy()
    copy(a, b)
    return (spare, b) if steps % 2 else (b, spare)


@loops
def heat_stretch(rod: ndarray, out: ndarray) -> None:
    for i in range(len(out)):
        out[i] = 0.8 * rod[i + 1] + 0.1 * (rod[i] + rod[i + 2])


@loops
def heat_1d(a: ndarray, steps: int, b: ndarray) -> None:
    u, v = two_buffers(a, b, steps)
    for _ in range(steps):
        for band in prange(BANDS):
            start, stop = band_limits(band, len(a) - 2)
            heat_stretch(u[start:], v[start + 1 : stop + 1])
        u, v = v, u


@loops
def jacobi_2d(a: ndarray, steps: int, b: ndarray) -> None:
    u, v = two_buffers(a, b, steps)
    for _ in range(steps):
        for i in prange(len(a) - 2):
            above, row, below, out = u[i], u[i + 1], u[i + 2], v[i + 1]
            for j in range(len(row) - 2):
                out[j + 1] = 0.25 * (above[j + 1] + below[j + 1] + row[j] + row[j + 2])
        u, v = v, u


@loops
def heat_3d(a: ndarray, steps: int, b: ndarray) -> None:
    u, v = two_buffers(a, b, steps)
    n = len(a) - 2
    for _ in range(steps):
        for i in prange(n):
            back, plane, front, out = u[i], u[i + 1], u[i + 2], v[i + 1]
            for j in range(n):
                for k in range(n):
                    around = back[j + 1, k + 1] + front[j + 1, k + 1] + plane[j, k + 1] + plane[j + 2, k + 1]
                    around += plane[j + 1, k] + plane[j + 1, k + 2]
                    out[j + 1, k + 1] = 0.4 * plane[j + 1, k + 1] + 0.1 * around
        u, v = v, u


@loops
def wave_2d(a: ndarray, c: ndarray, steps: int, b: ndarray) -> None:
    u, old = two_buffers(a, b, steps)
    for _ in range(steps):
        for i in prange(len(a) - 2):
            above, row, below, speed, out = u[i], u[i + 1], u[i + 2], c[i + 1], old[i + 1]
            for j in range(len(row) - 2):
                curvature = above[j + 1] + below[j + 1] + row[j] + row[j + 2] - float32(4) * row[j + 1]
                out[j + 1] = float32(2) * row[j + 1] - out[j + 1] + speed[j + 1] * curvature
        u, old = old, u


@loops
def step_magnetic_row(i: int, ex: ndarray, ey: ndarray, hz: ndarray) -> None:
    for j in range(hz.shape[1] - 1):
        hz[i, j] -= 0.7 * (ex[i, j + 1] - ex[i, j] + ey[i + 1, j] - ey[i, j])


@loops
def step_electric_row(i: int, source: float, ex: ndarray, ey: ndarray, hz: ndarray) -> None:
    for j in range(hz.shape[1] - 1):
        ex[i, j + 1] -= 0.5 * (hz[i, j + 1] - hz[i, j])
    if i == 0:
        ey[0] = source
    else:
        for j in range(hz.shape[1]):
            ey[i, j] -= 0.5 * (hz[i, j] - hz[i - 1, j])


@loops
def fdtd_2d(
    ex0: ndarray, ey0: ndarray, hz0: ndarray, source: ndarray, ex: ndarray, ey: ndarray, hz: ndarray
) -> None:
    """One pass a step: the magnetic field follows a row behind, and waits at the end of each band."""
    copy(ex0, ex)
    copy(ey0, ey)
    copy(hz0, hz)
    for t in range(len(source)):
        for band in prange(BANDS):
            start, stop = band_limits(band, len(hz))
            for i in range(start, stop):
                step_electric_row(i, source[t], ex, ey, hz)
                if i > start:
                    step_magnetic_row(i - 1, ex, ey, hz)
        for seam in range(BANDS - 1):
            step_magnetic_row(band_limits(seam, len(hz))[1] - 1, ex, ey, hz)


@inlined
def rows_around(a: ndarray, i: int) -> tuple[ndarray, ndarray, ndarray]:
    """On a torus."""
    return a[i - 1], a[i], a[i + 1 - len(a)]


@inlined
def next_cell(above: ndarray, row: ndarray, below: ndarray, left: int, j: int, right: int) -> bool:
    around = above[left] + above[j] + above[right] + row[left] + row[right]
    return uint8((around + below[left] + below[j] + below[right]) | row[j]) == uint8(3)


@loops
def life(a: ndarray, steps: int, b: ndarray) -> None:
    u, v = two_buffers(a, b, steps)
    for _ in range(steps):
        for i in prange(len(a)):
            (above, row, below), out = rows_around(u, i), v[i]
            out[0], out[-1] = next_cell(above, row, below, -1, 0, 1), next_cell(above, row, below, -2, -1, 0)
            for j in range(len(row) - 2):
                out[j + 1] = next_cell(above, row, below, j, j + 1, j + 2)
        u, v = v, u


Rows = tuple[ndarray, ndarray, ndarray]


@inlined
def laplace(rows: Rows, left: int, j: int, right: int) -> float:
    above, row, below = rows
    return above[j] + below[j] + row[left] + row[right] - 4 * row[j]


@inlined
def react(us: Rows, vs: Rows, left: int, j: int, right: int) -> tuple[float, float]:
    u, v = us[1][j], vs[1][j]
    return (
        u + 0.16 * laplace(us, left, j, right) - u * v * v + 0.035 * (1 - u),
        v + 0.08 * laplace(vs, left, j, right) + u * v * v - 0.1 * v,
    )


@loops
def react_row(us: Rows, vs: Rows, u: ndarray, v: ndarray) -> None:
    u[0], v[0] = react(us, vs, -1, 0, 1)
    for j in range(len(u) - 2):
        u[j + 1], v[j + 1] = react(us, vs, j, j + 1, j + 2)
    u[-1], v[-1] = react(us, vs, -2, -1, 0)


@loops
def gray_scott(u0: ndarray, v0: ndarray, steps: int, u1: ndarray, v1: ndarray) -> None:
    u, next_u = two_buffers(u0, u1, steps)
    v, next_v = two_buffers(v0, v1, steps)
    for _ in range(steps):
        for i in prange(len(u0)):
            react_row(rows_around(u, i), rows_around(v, i), next_u[i], next_v[i])
        u, next_u, v, next_v = next_u, u, next_v, v


@loops
def laplace_row(rows: Rows, out: ndarray) -> None:
    out[0] = laplace(rows, -1, 0, 1)
    for j in range(len(out) - 2):
        out[j + 1] = laplace(rows, j, j + 1, j + 2)
    out[-1] = laplace(rows, -2, -1, 0)


@loops
def laplace_periodic(a: ndarray, b: ndarray) -> None:
    for i in prange(len(a)):
        laplace_row(rows_around(a, i), b[i])


@loops
def blur_clamped(a: ndarray, b: ndarray) -> None:
    for band in prange(BANDS):
        columns = np.empty(a.shape[1] + 2, float32)
        start, stop = band_limits(band, len(a))
        for i in range(start, stop):
            above, row, below, out = a[max(i - 1, 0)], a[i], a[min(i + 1, len(a) - 1)], b[i]
            for j in range(len(row)):
                columns[j + 1] = above[j] + row[j] + below[j]
            columns[0], columns[-1] = columns[1], columns[-2]
            for j in range(len(row)):
                out[j] = (columns[j] + columns[j + 1] + columns[j + 2]) * float32(1 / 9)


@loops
def gradient_mirrored(a: ndarray, b: ndarray) -> None:
    last = len(a) - 1
    for i in prange(len(a)):
        above, row, below, out = a[abs(i - 1)], a[i], a[last - abs(last - 1 - i)], b[i]
        out[0], out[-1] = 0.5 * abs(below[0] - above[0]), 0.5 * abs(below[-1] - above[-1])
        for j in range(len(row) - 2):
            out[j + 1] = 0.5 * np.sqrt((below[j + 1] - above[j + 1]) ** 2 + (row[j + 2] - row[j]) ** 2)
