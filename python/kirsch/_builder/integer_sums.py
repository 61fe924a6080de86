"""When a contraction of dequantised tensors is one of integers, and how its sums are then scaled."""

import operator
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import numpy as np

from . import formula as f
from .encoding import Encoding, Parameter
from .sizes import Extent
from .tensor import Tensor, constant, current_label, let
from .types import NUMPY_TYPES, Shape, highest, lowest


class Factor(NamedTuple):
    integers: Tensor  # The codes less their zero point.
    scale: Parameter
    largest: int  # Of the integers' magnitudes.


def centered(codes: Tensor, zero: Parameter | None) -> Tensor:
    return Encoding(codes, "i32", codes.name, zero=zero).tensor()


def read_factor(x: Tensor, at: f.Subscripts) -> f.Value:
    """Integers are centred in the term itself, where the compiler can take the zero points out of the sum."""
    return x.encoding.read(at) if x.encoding and x.dtype == "i32" else x[at]


def integer_factor(x: Tensor, summed: Collection[int]) -> Factor | None:
    """If its codes are bytes or less, with one scale and one zero point along the summed axes."""
    encoding = x.encoding
    if not encoding or not encoding.scale or NUMPY_TYPES[encoding.codes.dtype].itemsize > 1:
        return None
    if encoding.blocked_axes or not encoding.varying_axes.isdisjoint(summed):
        return None
    ends = np.array([lowest(encoding.codes.dtype), highest(encoding.codes.dtype)])
    zero = encoding.zero
    zeros = ends if zero and not zero.values.is_constant else zero.values.array.astype(int) if zero else 0
    largest = int(np.abs(np.subtract.outer(ends, zeros)).max())
    return Factor(centered(encoding.codes, zero), encoding.scale, largest)


def cannot_overflow(left: Factor, right: Factor, depth: Extent) -> bool:
    """The user's floats would not."""
    return depth <= int(highest("i32")) // (left.largest * right.largest)


def combined(
    a: Parameter, operation: Callable[[Any, Any], Any], b: Parameter, shape: Shape, role: str = "scale"
) -> Parameter:
    """The product or quotient, in f32, of two parameters of a tensor with this shape. Neither has blocks."""
    axes, label = sorted(a.varying_axes | b.varying_axes), f"{current_label()}_{role}"
    if a.values.is_constant and b.values.is_constant and len(axes) <= 1:
        array = operation(*(parameter.spread(shape).astype(np.float32) for parameter in (a, b)))
        return Parameter.along(constant(np.reshape(array, [-1] * len(axes)), label), axes)

    def body(at: list[f.Expr]) -> f.Value:
        point = [at[axes.index(axis)] if axis in axes else 0 for axis in range(len(shape))]
        return operation(a.read(point, "f32"), b.read(point, "f32"))

    return Parameter.along(let([shape[axis] for axis in axes], "f32", body, label=label), axes)


def scaled_sums(sums: Tensor, left: Parameter, right: Parameter, dtype: str) -> Encoding:
    """The scales follow the axes of the sums."""
    return Encoding(
        sums, dtype, current_label(), combined(left, operator.mul, right, sums.shape), is_sum=True
    )
