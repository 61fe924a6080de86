"""When a contraction of dequantised tensors is one of integers, and how its sums are then scaled."""

from collections.abc import Collection
from typing import Literal, NamedTuple

import numpy as np

from .._encoding import Encoding, Parameter
from .._program import Program, Subscripts, Tensor
from .._sizes import Extent
from .._types import NUMPY_TYPES, Shape, highest, lowest


class Factor(NamedTuple):
    integers: Tensor  # The codes less their zero point.
    scale: Parameter
    largest: int  # Of the integers' magnitudes.


def centered(codes: Tensor, zero: Parameter | None) -> Tensor:
    return Encoding(codes, "i32", codes.name, zero=zero).tensor()


def read_factor(program: Program, x: Tensor, at: Subscripts) -> str:
    """Integers are centred in the term itself, where the compiler can take the zero points out of the sum."""
    return x.encoding.read(program, at) if x.encoding and x.dtype == "i32" else program.element(x, at)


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
    """The model's floats would not."""
    return depth <= int(highest("i32")) // (left.largest * right.largest)


def combined(
    program: Program, a: Parameter, sign: Literal["*", "/"], b: Parameter, shape: Shape, role: str = "scale"
) -> Parameter:
    """The product or quotient, in f32, of two parameters of a tensor with this shape. Neither has blocks."""
    axes = sorted(a.varying_axes | b.varying_axes)
    extents = [shape[axis] for axis in axes]
    if a.values.is_constant and b.values.is_constant and len(axes) <= 1:
        left, right = (parameter.spread(shape).astype(np.float32) for parameter in (a, b))
        array = np.reshape(left * right if sign == "*" else left / right, [-1] * len(axes))
        return Parameter.along(Tensor.constant(array, f"{program.label}_{role}"), axes)

    def body(at: list[str]) -> str:
        point = [at[axes.index(axis)] if axis in axes else "0" for axis in range(len(shape))]
        return f"{a.read(program, point, 'f32')} {sign} {b.read(program, point, 'f32')}"

    return Parameter.along(program.let(extents, "f32", body, label=f"{program.label}_{role}"), axes)


def scaled_sums(program: Program, sums: Tensor, left: Parameter, right: Parameter, dtype: str) -> Encoding:
    """The scales follow the axes of the sums."""
    return Encoding(sums, dtype, program.label, combined(program, left, "*", right, sums.shape), is_sum=True)
