"""Element types, by their `.kir` names."""

import math
import mmap
import re
from functools import cache
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from .sizes import Extent

Array: TypeAlias = npt.NDArray[Any]
Shape: TypeAlias = tuple[Extent, ...]

# The types that `.kir` lacks. A large constant's values share bytes, and any other value has one to itself.
PACKED_BITS = {"i2": 2, "u2": 2, "i4": 4, "u4": 4}
ML_DTYPES = ("bf16", *PACKED_BITS)  # Those that NumPy has from that package.
TYPES = [
    *["bool", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f16", "f32", "f64", "c64", "c128"],
    *ML_DTYPES,
]
_NUMPY_KINDS = {"bool": "bool", "bf": "bfloat", "c": "complex", "f": "float", "i": "int", "u": "uint"}
_NUMPY_NAMES = {name: re.sub("[a-z]+", lambda kind: _NUMPY_KINDS[kind[0]], name) for name in TYPES}
# An array of objects holds sizes.
_KIR_NAMES = {numpy: name for name, numpy in _NUMPY_NAMES.items()} | {"object": "i64"}


class _NumpyTypes(dict[str, np.dtype[Any]]):
    def __missing__(self, name: str) -> np.dtype[Any]:
        # It is slow to import, and few models need it.
        if name in ML_DTYPES:
            import ml_dtypes  # noqa: F401, PLC0415
        return self.setdefault(name, np.dtype(_NUMPY_NAMES[name]))


NUMPY_TYPES = _NumpyTypes()


@cache
def _kir_name(dtype: np.dtype[Any]) -> str:
    return _KIR_NAMES[dtype.name]


def type_of(array: Array) -> str:
    return _kir_name(array.dtype)


def allocate(shape: tuple[int, ...], dtype: str) -> Array:
    """A large array has pages of its own, which go back to the system with it. The heap would keep them."""
    size = math.prod(shape) * NUMPY_TYPES[dtype].itemsize
    pages = mmap.mmap(-1, size, mmap.MAP_PRIVATE | mmap.MAP_POPULATE) if size >= 1 << 16 else None
    return np.ndarray(shape, NUMPY_TYPES[dtype], pages)


def frozen(array: Array) -> Array:
    """Row-major and read-only: the compiler would make its own copy of any other."""
    if array.flags.c_contiguous:
        result = array.view()
    else:
        result = allocate(array.shape, type_of(array))
        # NumPy transposes twice as fast a line of each row at a time.
        is_transposed = array.size > 1 << 16 and array.strides[-1] > 64 and array.shape[-1] < array.size // 64
        step = 16 if is_transposed else array.shape[-1]
        for start in range(0, array.shape[-1], step):
            result[..., start : start + step] = array[..., start : start + step]
    result.flags.writeable = False
    return result


def promoted(*dtypes: str) -> str:
    """The type that NumPy gives to arithmetic on these."""
    if len(set(dtypes)) == 1:
        return dtypes[0]
    return _kir_name(np.result_type(*(NUMPY_TYPES[dtype] for dtype in dtypes)))


def is_float(dtype: str) -> bool:
    return dtype in ("f16", "bf16", "f32", "f64")


def compute_type(dtype: str) -> str:
    """The type for the steps inside an operator, which round only at its end."""
    return "f32" if dtype in ("f16", "bf16") else dtype


def stored_type(dtype: str) -> str:
    """The type of a kernel's argument or result."""
    return f"{dtype[0]}8" if dtype in PACKED_BITS else dtype


def held_type(dtype: str) -> str:
    """The type of a value between operators. An f16 would overflow there, where ONNX Runtime's does not."""
    return "f32" if dtype == "f16" else stored_type(dtype)


def lowest(dtype: str) -> float:
    """The value that a maximum starts from."""
    if is_float(dtype):
        return -np.inf
    if dtype in PACKED_BITS:
        return -(1 << PACKED_BITS[dtype] - 1) if dtype.startswith("i") else 0
    return 0 if dtype == "bool" else int(np.iinfo(NUMPY_TYPES[dtype]).min)


def highest(dtype: str) -> float:
    if is_float(dtype):
        return np.inf
    if dtype in PACKED_BITS:
        return lowest(dtype) + (1 << PACKED_BITS[dtype]) - 1
    return 1 if dtype == "bool" else int(np.iinfo(NUMPY_TYPES[dtype]).max)
