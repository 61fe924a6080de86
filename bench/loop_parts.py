"""What the numba loops of the `science` and `causes` suites share.

A function with `prange` is compiled twice, and is serial unless `in_parallel` is asked. Subscripts count up
from 0, since one that may be negative keeps LLVM from vectorising.
"""

from typing import Any

import numba
import numpy as np
from numpy import ndarray

# Where threads need copies or stretches of their own, the work is cut into this many bands.
BANDS = numba.config.NUMBA_NUM_THREADS
# The rest would start the threads for each small array expression too.
ONLY_PRANGE = dict.fromkeys(["comprehension", "reduction", "inplace_binop", "setitem", "numpy"], False)

loops = numba.njit(fastmath=True, error_model="numpy")
# Keeps the order of operations, for a recurrence whose critical path the loop has arranged by hand.
ordered_loops = numba.njit(fastmath={"contract", "nnan", "nsz"}, error_model="numpy")
inlined = numba.njit(inline="always")
# The parallel forms of loops that lose by being cut into bands on one thread.
BANDED_FORMS: dict[Any, Any] = {}


def in_parallel(function: Any) -> Any:
    """The same loops on every thread, or None if they have no `prange`."""
    function = BANDED_FORMS.get(function, function)
    if "prange" not in function.py_func.__code__.co_names:
        return None
    return numba.jit(**function.targetoptions, parallel=dict(ONLY_PRANGE))(function.py_func)


@loops
def band_limits(band: int, count: int) -> tuple[int, int]:
    return count * np.int64(band) // BANDS, count * np.int64(band + 1) // BANDS


@loops
def part(x: ndarray, band: int) -> ndarray:
    start, stop = band_limits(band, len(x))
    return x[start:stop]


def by_columns(columns: Any) -> Any:
    """Loops over all of `x` and `y`, from those over their columns `start` to `stop`."""

    @loops
    def whole(x: ndarray, y: ndarray) -> None:
        columns(x, y, 0, x.shape[1])

    @loops
    def banded(x: ndarray, y: ndarray) -> None:
        for band in numba.prange(BANDS):
            start, stop = band_limits(band, x.shape[1])
            columns(x, y, start, stop)

    BANDED_FORMS[whole] = banded
    return whole


@loops
def copy(x: ndarray, y: ndarray) -> None:
    """Several times as fast as numba's `y[:] = x`."""
    source, target = x.reshape(-1), y.reshape(-1)
    for i in range(len(source)):
        target[i] = source[i]


@loops
def add_up(copies: ndarray, y: ndarray) -> None:
    """Merges private copies of `y`."""
    total, rows = y.reshape(-1), copies.reshape(len(copies), -1)
    copy(rows[0], total)
    for row in rows[1:]:
        for j in range(len(total)):
            total[j] += row[j]


@loops
def dot(x: ndarray, y: ndarray) -> float:
    """Over the length of `x`."""
    total = 0.0
    for j in range(len(x)):
        total += x[j] * y[j]
    return total


@loops
def add_rows(weights: ndarray, a: ndarray, y: ndarray) -> None:
    """Adds the first rows of `a`, weighted, to `y`. Four at a time share its loads and stores."""
    for group in range(len(weights) // 4):
        k = 4 * group
        p, q, r, s = weights[k], weights[k + 1], weights[k + 2], weights[k + 3]
        for j in range(len(y)):
            y[j] += p * a[k, j] + q * a[k + 1, j] + r * a[k + 2, j] + s * a[k + 3, j]
    for k in range(len(weights) // 4 * 4, len(weights)):
        p = weights[k]
        for j in range(len(y)):
            y[j] += p * a[k, j]
