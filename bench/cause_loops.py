"""The programs of bench/causes/ as loops, for numba. Channels are interleaved by literal strides."""

import numpy as np
from numba import prange
from numpy import int32, ndarray, uint16, uint32

from loop_parts import BANDS, add_rows, add_up, band_limits, loops, part
from science_loops.algebra import trmm

masked_matmul = trmm


@loops
def u8_min(a: ndarray, b: ndarray, y: ndarray) -> None:
    for i in range(len(y)):
        y[i] = min(a[i], b[i])


@loops
def u16_scale(a: ndarray, b: ndarray, y: ndarray) -> None:
    for i in range(len(y)):
        y[i] = uint16(a[i] + 4 * b[i]) >> 2


@loops
def i8dot(a: ndarray, b: ndarray, y: ndarray) -> None:
    total = int32(0)
    for i in range(len(a)):
        total = np.add(total, np.multiply(int32(a[i]), int32(b[i])))
    y[()] = total


@loops
def stride3(x: ndarray, y: ndarray) -> None:
    flat = x.reshape(-1)
    for i in range(len(y)):
        y[i] = flat[3 * i + 1]


@loops
def interleave(r: ndarray, g: ndarray, b: ndarray, y: ndarray) -> None:
    flat = y.reshape(-1)
    for i in range(len(r)):
        flat[3 * i], flat[3 * i + 1], flat[3 * i + 2] = r[i], g[i], b[i]


@loops
def pairs(a: ndarray, y: ndarray) -> None:
    flat, out = a.reshape(-1), y.reshape(-1)
    for i in range(len(a)):
        out[2 * i], out[2 * i + 1] = flat[2 * i + 1], flat[2 * i]


@loops
def rgb_gather(x: ndarray, at: ndarray, y: ndarray) -> None:
    flat, out = x.reshape(-1), y.reshape(-1)
    for j in range(len(at)):
        place = 3 * uint32(at[j])
        out[3 * j], out[3 * j + 1], out[3 * j + 2] = flat[place], flat[place + 1], flat[place + 2]


@loops
def gather(x: ndarray, at: ndarray, y: ndarray) -> None:
    for i in range(len(y)):
        y[i] = x[uint32(at[i])]


@loops
def row_at(d: ndarray, k: ndarray, e: ndarray) -> None:
    row = d[k[()]]
    for i in range(len(d)):
        for j in range(len(row)):
            e[i, j] = d[i, j] + row[j]


@loops
def shift(x: ndarray, last: float, y: ndarray) -> None:
    for i in range(len(x) - 1):
        y[i] = x[i + 1]
    y[-1] = last


@loops
def roll(x: ndarray, y: ndarray) -> None:
    shift(x, x[0], y)


@loops
def clamp(x: ndarray, y: ndarray) -> None:
    shift(x, x[-1], y)


@loops
def border(x: ndarray, y: ndarray) -> None:
    y[0], y[-1] = x[0], x[-1]
    for i in range(len(x) - 2):
        y[i + 1] = x[i] + x[i + 2]


@loops
def roots(row: ndarray) -> ndarray:
    """numba takes no array expression in these `prange` loops."""
    return np.sqrt(row)


@loops
def pad_stage(x: ndarray, y: ndarray) -> None:
    """Each root is taken once, and kept for two more rows."""
    for band in prange(BANDS):
        start, stop = band_limits(band, len(x))
        above, row = roots(x[start - 1]), roots(x[start])
        if start == 0:
            above[:] = 0
        for i in range(start, stop):
            below, inside = x[min(i + 1, len(x) - 1)], 1.0 if i + 1 < len(x) else 0.0
            for j in range(len(row)):
                root = inside * np.sqrt(below[j])
                y[i, j] = above[j] + row[j] + root
                above[j], row[j] = row[j], root


@loops
def vecmat(a: ndarray, t: ndarray, y: ndarray) -> None:
    copies = np.zeros((BANDS, len(y)))
    for band in prange(BANDS):
        add_rows(part(t, band), part(a, band), copies[band])
    add_up(copies, y)


@loops
def colsum(x: ndarray, y: ndarray) -> None:
    copies = np.zeros((BANDS, len(y)))
    for band in prange(BANDS):
        rows = part(x, band)
        add_rows(np.ones(len(rows)), rows, copies[band])
    add_up(copies, y)


@loops
def two_sums(a: ndarray, s: ndarray, q: ndarray) -> None:
    copies = np.zeros((BANDS, len(s)))
    for band in prange(BANDS):
        rows, across, down = part(a, band), part(q, band), copies[band]
        for i in range(len(rows)):
            total = 0.0
            for j in range(len(down)):
                total += rows[i, j]
                down[j] += rows[i, j]
            across[i] = total
    add_up(copies, s)


@loops
def stream_reread(a: ndarray, b: ndarray, x: ndarray) -> None:
    copies = np.zeros((BANDS, len(x)))
    for band in prange(BANDS):
        rows, out, down = part(a, band), part(b, band), copies[band]
        for i in range(len(rows)):
            for j in range(len(down)):
                out[i, j] = doubled = 2 * rows[i, j]
                down[j] += doubled
    add_up(copies, x)
