"""The arrays that contenders share, and the check of their results."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

DTYPES = {"f32": np.float32, "f64": np.float64, "u8": np.uint8, "i8": np.int8, "i32": np.int32}
DTYPES |= {"u16": np.uint16, "i64": np.int64, "c64": np.complex64, "c128": np.complex128}
COMPLEX_PARTS = {"c64": "f32", "c128": "f64"}


def empty(shape: Sequence[int], dtype: str = "f32") -> np.ndarray:
    """An array on a 64-byte boundary."""
    size = math.prod(shape) * np.dtype(DTYPES[dtype]).itemsize
    memory = np.empty(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(DTYPES[dtype]).reshape(shape)


def random(shape: Sequence[int], seed: int, dtype: str = "f32") -> np.ndarray:
    """Magnitudes from 0.1 to 1, with either sign. They repeat with a prime period, which is quick to fill."""
    if dtype in COMPLEX_PARTS:
        return random([*shape, 2], seed, COMPLEX_PARTS[dtype]).view(DTYPES[dtype]).reshape(shape)
    array = empty(shape, dtype)
    generator = np.random.default_rng(seed)
    size = min(array.size, 100_003)
    period = (generator.uniform(0.1, 1, size) * generator.choice([-1, 1], size)).astype(array.dtype)
    flat = array.reshape(-1)
    for start in range(0, flat.size, 100_003):
        flat[start : start + size] = period[: flat.size - start]
    return array


def random_bytes(shape: Sequence[int], seed: int, dtype: str = "u8") -> np.ndarray:
    """Of the type's whole range."""
    array = empty(shape, dtype)
    array.reshape(-1)[:] = np.frombuffer(np.random.default_rng(seed).bytes(array.nbytes), array.dtype)
    return array


def aligned(array: np.ndarray) -> np.ndarray:
    """A row-major copy on a 64-byte boundary."""
    copy = empty([array.nbytes], "u8").view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def some_indices(extent: int) -> np.ndarray:
    """A few indices spread over a dimension, with both ends."""
    return np.unique(np.linspace(0, extent - 1, 13).round().astype(int))


def find_fault(actual: Any, expected: np.ndarray, where: Any = ...) -> str:
    """Why `actual[where]` is not `expected` up to rounding; empty if it is. No element may be NaN."""
    actual = np.asarray(actual)
    if np.isnan(actual.max()):
        return "the result holds NaN, or was not all written"
    if actual[where].shape != expected.shape:
        return f"the result has shape {actual.shape}"
    error = np.abs(actual[where] - expected).max() / np.abs(expected).max()
    allowed = 1e-4 if actual.real.dtype == np.float32 else 1e-9
    return "" if error <= allowed else f"the result is off by {error:.2g} of its scale"


def find_difference(actual: np.ndarray, expected: np.ndarray, allowed: int = 0) -> str:
    """Why the integers `actual` are not within `allowed` of `expected`; empty if they are."""
    if actual.shape != expected.shape:
        return f"the result has shape {actual.shape}"
    error = np.abs(actual.astype(np.int64) - expected).max()
    return "" if error <= allowed else f"the result is off by up to {error}"


def distance(actual: np.ndarray, expected: np.ndarray) -> float:
    """The length of the difference, over that of `expected`."""
    expected = expected.astype(np.float64)
    return float(np.linalg.norm(actual - expected) / np.linalg.norm(expected))


def find_distance(actual: np.ndarray, expected: np.ndarray, allowed: float) -> str:
    """For arithmetic that only comes near `expected`."""
    error = distance(actual, expected)
    return "" if error <= allowed else f"the result is at a distance of {error:.2g}"
