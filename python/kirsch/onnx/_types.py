"""Element types, by their `.kir` names."""

import math
import mmap
import re
from functools import cache
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from ._protobuf import messages
from ._sizes import Extent, Size

TensorProto = messages.TensorProto

Array: TypeAlias = npt.NDArray[Any]
Shape: TypeAlias = tuple[Extent, ...]

KIR_TYPES: dict[int, str] = {
    TensorProto.BOOL: "bool",
    TensorProto.INT8: "i8",
    TensorProto.INT16: "i16",
    TensorProto.INT32: "i32",
    TensorProto.INT64: "i64",
    TensorProto.UINT8: "u8",
    TensorProto.UINT16: "u16",
    TensorProto.UINT32: "u32",
    TensorProto.UINT64: "u64",
    TensorProto.FLOAT16: "f16",
    TensorProto.BFLOAT16: "bf16",
    TensorProto.FLOAT: "f32",
    TensorProto.DOUBLE: "f64",
    TensorProto.INT4: "i4",
    TensorProto.UINT4: "u4",
    26: "i2",  # The oldest onnx that Kirsch takes has no names for these two.
    25: "u2",
}
# The types that `.kir` lacks. A large constant's values share bytes, and any other value has one to itself.
PACKED_BITS = {"i2": 2, "u2": 2, "i4": 4, "u4": 4}
ML_DTYPES = ("bf16", *PACKED_BITS)  # Those that NumPy has from that package.
_NUMPY_KINDS = {"bool": "bool", "bf": "bfloat", "f": "float", "i": "int", "u": "uint"}
_NUMPY_NAMES = {
    name: re.sub("[a-z]+", lambda kind: _NUMPY_KINDS[kind[0]], name) for name in KIR_TYPES.values()
}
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


def describe_onnx_type(code: int) -> str:
    return (
        TensorProto.DataType.Name(code).lower() if code in TensorProto.DataType.values() else f"number {code}"
    )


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


def literal(value: Any, dtype: str) -> str:
    """A number as `.kir` text. It has a type, since bare literals would combine in f64."""
    if not is_float(dtype):
        return f"{held_type(dtype)}({value if isinstance(value, Size) else int(value)})"
    if dtype == "f32" and np.float32(float(shortest := str(np.float32(value)))) == np.float32(value):
        return f"f32({shortest})"
    return f"{held_type(dtype)}({float(NUMPY_TYPES[dtype].type(value))!r})"
