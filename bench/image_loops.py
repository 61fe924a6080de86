"""The programs of bench/filters/ as loops, for numba. Each writes rows `start` to `stop` of `y`.

Images come as rows of bytes, with their channels interleaved. The loops are written for LLVM's vectoriser:
strides are literals, no subscript can be negative, and values are cut back to narrow types, since numba
computes in 64 bits.
"""

from collections.abc import Callable

import numba
import numpy as np
from numpy import int16, ndarray, uint8, uint16, uint32

Band = Callable[[ndarray, ndarray, int, int], None]
loops = numba.njit(boundscheck=False, error_model="numpy")
inlined = numba.njit(inline="always")


@loops
def grey(x: ndarray, y: ndarray, start: int, stop: int) -> None:
    for h in range(start, stop):
        row, out = x[h], y[h]
        for w in range(len(out)):
            out[w] = uint16(77 * row[3 * w] + 150 * row[3 * w + 1] + 29 * row[3 * w + 2] + 128) >> 8


@loops
def gaussian(x: ndarray, y: ndarray, start: int, stop: int) -> None:
    t = np.empty(x.shape[1], uint16)
    for h in range(start, stop):
        a, b, c, d, e, out = x[h], x[h + 1], x[h + 2], x[h + 3], x[h + 4], y[h]
        for w in range(len(t)):
            t[w] = a[w] + 4 * b[w] + 6 * c[w] + 4 * d[w] + e[w]
        for w in range(len(out)):
            out[w] = uint16(t[w] + 4 * t[w + 1] + 6 * t[w + 2] + 4 * t[w + 3] + t[w + 4] + 128) >> 8


@inlined
def add(a: np.integer, b: np.integer) -> int16:
    return np.add(int16(a), int16(b))


@inlined
def smooth(a: uint8, b: uint8, c: uint8) -> int16:
    return add(add(a, b), add(b, c))


@loops
def sobel(x: ndarray, y: ndarray, start: int, stop: int) -> None:
    for h in range(start, stop):
        a, b, c, out = x[h], x[h + 1], x[h + 2], y[h]
        for w in range(len(out)):
            gx = np.subtract(smooth(a[w + 2], b[w + 2], c[w + 2]), smooth(a[w], b[w], c[w]))
            gy = np.subtract(smooth(c[w], c[w + 1], c[w + 2]), smooth(a[w], a[w + 1], a[w + 2]))
            out[w] = min(add(abs(gx), abs(gy)), int16(255))


@inlined
def middle(a: uint8, b: uint8, c: uint8) -> uint8:
    return max(min(a, b), min(max(a, b), c))


@loops
def median(x: ndarray, y: ndarray, start: int, stop: int) -> None:
    low, mid, high = np.empty_like(x[0]), np.empty_like(x[0]), np.empty_like(x[0])
    for h in range(start, stop):
        a, b, c, out = x[h], x[h + 1], x[h + 2], y[h]
        for w in range(len(a)):
            p, q, r = a[w], b[w], c[w]
            low[w], mid[w], high[w] = min(p, q, r), middle(p, q, r), max(p, q, r)
        for w in range(len(out)):
            out[w] = middle(
                max(low[w], low[w + 1], low[w + 2]),
                middle(mid[w], mid[w + 1], mid[w + 2]),
                min(high[w], high[w + 1], high[w + 2]),
            )


@loops
def resize(x: ndarray, y: ndarray, start: int, stop: int) -> None:
    width, columns = x.shape[1] // 3, y.shape[1] // 3
    u = (2 * np.arange(columns) + 1) * width * 128 // columns - 128
    places, shares = (3 * (u >> 8)).astype(uint32), (u & 255).astype(uint32)
    t = np.empty(x.shape[1], uint16)
    for i in range(start, stop):
        v = (2 * i + 1) * len(x) * 128 // len(y) - 128
        a, b, lower, out = x[v >> 8], x[(v >> 8) + 1], v & 255, y[i]
        for w in range(len(t)):
            t[w] = (256 - lower) * a[w] + lower * b[w]
        for j in range(columns):
            at, right = places[j], shares[j]
            for c in range(3):
                out[3 * j + c] = ((256 - right) * t[at + c] + right * t[at + c + 3] + 32768) >> 16


@loops
def demosaic(x: ndarray, y: ndarray, start: int, stop: int) -> None:
    width = y.shape[1] // 3
    parities = (np.arange(width) & 1).astype(uint8)
    # A row has green and one more colour, the near one. The far one is in the rows above and below.
    near, green, far = np.empty(width, uint8), np.empty(width, uint8), np.empty(width, uint8)
    for h in range(start, stop):
        a, b, c, out = x[h], x[h + 1], x[h + 2], y[h]
        for w in range(width):
            own, is_green = b[w + 1], parities[w] != uint8(h & 1)
            across, down = add(add(b[w], b[w + 2]), 1), add(add(a[w + 1], c[w + 1]), 1)
            corners = add(add(add(a[w], a[w + 2]), add(c[w], c[w + 2])), 2)
            near[w] = uint8(across >> 1) if is_green else own
            green[w] = own if is_green else uint8(add(across, down) >> 2)
            far[w] = uint8(down >> 1) if is_green else uint8(corners >> 2)
        red, blue = (far, near) if h & 1 else (near, far)
        for w in range(width):
            out[3 * w], out[3 * w + 1], out[3 * w + 2] = red[w], green[w], blue[w]


def bind(band: Band, x: ndarray, y: ndarray, threads: int) -> Callable[[], None]:
    """A call that gives each thread a band of rows."""
    x, y = x.reshape(len(x), -1), y.reshape(len(y), -1)
    if threads == 1:
        return lambda: band(x, y, 0, len(y))

    @numba.njit(parallel=True)
    def share_out(x: ndarray, y: ndarray) -> None:
        for thread in numba.prange(threads):
            band(x, y, len(y) * np.int64(thread) // threads, len(y) * np.int64(thread + 1) // threads)

    return lambda: share_out(x, y)
