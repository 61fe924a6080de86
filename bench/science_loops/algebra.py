"""Linear algebra. A chain of products reads its matrix as few times as it can."""

import numpy as np
from numba import prange
from numpy import ndarray, uint32

from loop_parts import BANDS, add_rows, add_up, band_limits, copy, dot, loops, ordered_loops, part

# So many elements of a result stay in L1 while every term is added to them.
STRETCH = 1024
# So many rows stay in L2 while the others pass by.
BLOCK_ROWS = 16


@loops
def dot_rows(a: ndarray, x: ndarray, y: ndarray) -> None:
    """Multiplies `a` by `x`. Four rows at a time share its loads."""
    for group in range(len(a) // 4):
        i = 4 * group
        p = q = r = s = 0.0
        for k in range(len(x)):
            p += a[i, k] * x[k]
            q += a[i + 1, k] * x[k]
            r += a[i + 2, k] * x[k]
            s += a[i + 3, k] * x[k]
        y[i], y[i + 1], y[i + 2], y[i + 3] = p, q, r, s
    for i in range(len(a) // 4 * 4, len(a)):
        y[i] = dot(x, a[i])


@loops
def covariance(x: ndarray, c: ndarray) -> None:
    count, variables = x.shape
    centre, centred = np.zeros(variables), np.empty((variables, count))
    add_rows(np.full(count, 1 / count), x, centre)
    for j in prange(variables):
        for n in range(count):
            centred[j, n] = x[n, j] - centre[j]
    for band in prange(BANDS):
        for start in range(BLOCK_ROWS * band, variables, BLOCK_ROWS * BANDS):
            for i in range(start, variables):
                dot_rows(centred[start : min(start + BLOCK_ROWS, i + 1)], centred[i], c[i, start:])
    for i in range(variables):
        for j in range(i + 1):
            c[i, j] = c[j, i] = c[i, j] / (count - 1)


@loops
def trmm(lower: ndarray, b: ndarray, c: ndarray) -> None:
    for band in prange(BANDS):
        for k in range(0, len(b), BLOCK_ROWS):
            for i in range(k + (band - k) % BANDS, len(c), BANDS):
                if k == 0:
                    c[i] = 0
                add_rows(lower[i, k : min(k + BLOCK_ROWS, i + 1)], b[k:], c[i])


@loops
def syrk(a: ndarray, c: ndarray) -> None:
    for band in prange(BANDS):
        for i in range(band, len(c), BANDS):
            dot_rows(a[: i + 1], a[i], c[i])
            c[i, i + 1 :] = 0


@loops
def solve_lower(lower: ndarray, b: ndarray, x: ndarray) -> None:
    for i in range(len(b)):
        x[i] = (b[i] - dot(x[:i], lower[i])) / lower[i, i]


@loops
def solve_upper(upper: ndarray, b: ndarray, x: ndarray) -> None:
    for band in prange(BANDS):
        start, stop = band_limits(band, b.shape[1])
        own = x if BANDS == 1 else np.empty((len(b), stop - start))
        known = np.empty(stop - start)
        for i in range(len(b) - 1, -1, -1):
            known[:] = 0
            add_rows(upper[i, i + 1 :], own[i + 1 :], known)
            given, out, scale = b[i, start:stop], x[i, start:stop], 1 / upper[i, i]
            for m in range(len(known)):
                out[m] = own[i, m] = (given[m] - known[m]) * scale


@loops
def banded_matvec(bands: ndarray, x: ndarray, y: ndarray) -> None:
    for stretch in prange((len(x) + STRETCH - 1) // STRETCH):
        first = stretch * STRETCH
        y[first : first + STRETCH] = 0
        for d in range(len(bands)):
            shift = d - len(bands) // 2
            start, stop = max(first, -shift), min(first + STRETCH, len(x), len(x) - shift)
            out, diagonal, shifted = y[start:stop], bands[d, start:stop], x[start + shift :]
            for i in range(stop - start):
                out[i] += diagonal[i] * shifted[i]


@ordered_loops
def tridiagonal(a: ndarray, b: ndarray, c: ndarray, d: ndarray, x: ndarray) -> None:
    cp = np.empty_like(c)
    ratio = value = 0.0
    for i in range(len(d)):
        pivot = b[i] - a[i] * ratio
        cp[i] = ratio = c[i] / pivot
        x[i] = value = (d[i] - a[i] * value) / pivot
    for i in range(len(d) - 2, -1, -1):
        x[i] = value = x[i] - cp[i] * value


@loops
def both_products(a: ndarray, p: ndarray, r: ndarray, q: ndarray, s: ndarray) -> None:
    """Sets `q` to `a @ p`, and adds `r @ a` to `s` while those rows are in the cache. `r` may be `q`."""
    for i in range(0, len(a), 4):
        dot_rows(a[i : i + 4], p, q[i:])
        add_rows(r[i : i + 4], a[i:], s)


@loops
def atax(a: ndarray, x: ndarray, y: ndarray) -> None:
    copies, t = np.zeros((BANDS, len(y))), np.empty(len(a))
    for band in prange(BANDS):
        both_products(part(a, band), x, part(t, band), part(t, band), copies[band])
    add_up(copies, y)


@loops
def bicg(a: ndarray, p: ndarray, r: ndarray, q: ndarray, s: ndarray) -> None:
    copies = np.zeros((BANDS, len(s)))
    for band in prange(BANDS):
        both_products(part(a, band), p, part(r, band), part(q, band), copies[band])
    add_up(copies, s)


@loops
def mvt(a: ndarray, x1: ndarray, x2: ndarray, y1: ndarray, y2: ndarray, z1: ndarray, z2: ndarray) -> None:
    copies = np.zeros((BANDS, len(a)))
    copy(x2, copies[0])
    for band in prange(BANDS):
        both_products(part(a, band), y1, part(y2, band), part(z1, band), copies[band])
    add_up(copies, z2)
    z1 += x1


@loops
def gemver(
    a: ndarray,
    u1: ndarray,
    v1: ndarray,
    u2: ndarray,
    v2: ndarray,
    y: ndarray,
    z: ndarray,
    b: ndarray,
    x: ndarray,
    w: ndarray,
) -> None:
    copies = np.zeros((BANDS, len(a)))
    copy(z, copies[0])
    for band in prange(BANDS):
        start, stop = band_limits(band, len(a))
        for i in range(start, stop):
            p, q, weight, total = u1[i], u2[i], 1.2 * y[i], copies[band]
            for j in range(len(a)):
                b[i, j] = updated = a[i, j] + p * v1[j] + q * v2[j]
                total[j] += weight * updated
    add_up(copies, x)
    for band in prange(BANDS):
        dot_rows(part(b, band), x, part(w, band))
    w *= 1.5


@loops
def floyd_warshall(w: ndarray, d: ndarray) -> None:
    """In place: no weight is negative, so step `k` leaves row `k` as it is."""
    copy(w, d)
    for k in range(len(d)):
        onward = d[k].copy()
        for i in prange(len(d)):
            first = d[i, k]
            for j in range(len(d)):
                d[i, j] = min(d[i, j], first + onward[j])


@ordered_loops
def csr_matvec(start: ndarray, column: ndarray, value: ndarray, x: ndarray, y: ndarray) -> None:
    for i in prange(len(y)):
        total = 0.0
        for p in range(uint32(start[i]), uint32(start[i + 1])):
            total += value[p] * x[uint32(column[p])]
        y[i] = total


@loops
def csr_matmul(start: ndarray, column: ndarray, value: ndarray, x: ndarray, y: ndarray) -> None:
    for i in prange(len(y)):
        y[i] = 0
        for p in range(uint32(start[i]), uint32(start[i + 1])):
            weight, j = value[p], uint32(column[p])
            for k in range(y.shape[1]):
                y[i, k] += weight * x[j, k]
