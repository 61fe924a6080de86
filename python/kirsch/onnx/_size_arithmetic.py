"""The arithmetic that exporters write on shapes. It keeps sizes symbolic, and compiles nothing."""

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from .._builder import Array, Extent, Size, Tensor, constant
from .._builder.sizes import known, maximum, minimum
from .._builder.types import NUMPY_TYPES
from ._float_sizes import FLOAT_ARITHMETIC, Ratio, to_float, to_integer
from ._types import KIR_TYPES

MOST_ELEMENTS = 64
_SIZE_TYPES, _FLOAT_TYPES = ("i32", "i64"), ("f32", "f64")
# These only move elements, and take sizes as they take numbers.
MOVES = frozenset(
    [
        "Concat",
        "Expand",
        "Flatten",
        "Gather",
        "Reshape",
        "Slice",
        "Split",
        "Squeeze",
        "Transpose",
        "Unsqueeze",
    ]
)


def _divide(a: Extent, b: Extent) -> Extent:
    """Toward zero."""
    return a // b if (a < 0) == (b < 0) else -(-a // b)


_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Div": _divide,
    "Mod": operator.mod,
    "Neg": operator.neg,
    "Min": lambda *values: reduce(minimum, values),
    "Max": lambda *values: reduce(maximum, values),
    "Where": lambda condition, a, b: a if condition else b,
}
_COMPARISONS: dict[str, Callable[..., Any]] = {
    "Equal": operator.eq,
    "Less": operator.lt,
    "LessOrEqual": operator.le,
    "Greater": operator.gt,
    "GreaterOrEqual": operator.ge,
}

# These keep sizes symbolic, and give as many elements as they are given, so what they read is small too.
KEEP_SIZES = frozenset([*_ARITHMETIC, "Equal", "Concat", "Reshape", "Squeeze", "Unsqueeze"])
# These would take a size as the number at hand, and so have a model compiled for each.
FIX_SIZES = frozenset(["Log", "Pow", "Reciprocal", "ReduceMax", "ReduceMin", "Round", "Sqrt"])


def as_constant(array: Array, dtype: str) -> Tensor:
    """From an array of objects. It holds numbers, if it has no size that varies."""
    values = [None if isinstance(value, Ratio) else known(value) for value in array.flat]
    if None in values:
        return replace(constant(array), dtype=dtype)
    return constant(np.array(values, NUMPY_TYPES[dtype]).reshape(array.shape))


def fixed(tensor: Tensor) -> Tensor:
    """With the numbers at hand in the place of any sizes, and guards that keep them so."""
    if not tensor.has_sizes:
        return tensor
    numbers = [
        float(v) if isinstance(v, Ratio) else int(v) if isinstance(v, Size) else v for v in tensor.array.flat
    ]
    return constant(np.array(numbers, NUMPY_TYPES[tensor.dtype]).reshape(tensor.array.shape))


def whole(tensor: Tensor) -> Tensor:
    """Fixed, if it holds a fraction of a size, which only `fold_sizes` takes."""
    return fixed(tensor) if tensor.has_sizes and Ratio in map(type, tensor.array.flat) else tensor


def _mapped(function: Callable[..., Any], arrays: Sequence[Array]) -> Array:
    return np.array(np.frompyfunc(function, len(arrays), 1)(*arrays), object)


def _cast(x: Tensor, dtype: str, *, decides: bool) -> Tensor | None:
    if dtype in _SIZE_TYPES:
        return as_constant(x.array if x.dtype in _SIZE_TYPES else _mapped(to_integer, [x.array]), dtype)
    if dtype not in _FLOAT_TYPES or not decides:
        return None
    return x if x.dtype == dtype else as_constant(_mapped(to_float, [whole(x).array]), dtype)


def fold_sizes(
    name: str, attributes: Mapping[str, Any], inputs: Sequence[Tensor | None], *, decides: bool
) -> Tensor | None:
    """A node's result from small constants, if it is such arithmetic. Only one that `decides` a shape may
    compare sizes, which adds guards, or have floats."""
    operands = [t for t in inputs if t and t.is_constant and math.prod(t.shape) <= MOST_ELEMENTS]
    numbers = operands[name == "Where" :]
    if len(operands) < len(inputs) or not numbers or any(t.dtype != numbers[0].dtype for t in numbers):
        return None
    dtype, has_sizes = numbers[0].dtype, any(t.has_sizes for t in operands)
    if dtype not in _SIZE_TYPES and not has_sizes:
        return None
    arrays = [t.array.astype(object) for t in operands]
    try:
        if name == "Cast" and has_sizes:
            return _cast(operands[0], KIR_TYPES[attributes["to"]], decides=decides)
        if dtype not in _SIZE_TYPES:
            is_exact = decides and name in FLOAT_ARITHMETIC
            return as_constant(_mapped(FLOAT_ARITHMETIC[name], arrays), dtype) if is_exact else None
        if name == "ReduceProd" and arrays[0].ndim == len(inputs) == 1:
            product = np.array(math.prod(arrays[0].flat), object)
            return (
                as_constant(product.reshape([1] * attributes.get("keepdims", 1)), dtype) if decides else None
            )
        if name in _COMPARISONS and (decides or not has_sizes):
            return constant(_mapped(_COMPARISONS[name], arrays).astype(bool))
        if name in _ARITHMETIC and not attributes.get("fmod"):
            return as_constant(_mapped(_ARITHMETIC[name], arrays), dtype)
    except ArithmeticError:
        return None  # A kernel wraps, rounds, and divides by 0.
    return None
