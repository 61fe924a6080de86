"""The operators that go between floats and integer codes."""

import math
import operator as python
from collections.abc import Collection
from dataclasses import replace
from functools import partial

import numpy as np

from ... import _builder as kb
from ..._builder import Tensor, elementwise, require, require_type
from ..._builder import formula as f
from ..._builder.encoding import Encoding, Parameter
from ..._builder.integer_sums import combined
from ..._builder.sizes import is_empty, key_of, must_equal
from ..._builder.tensor import current_label
from ..._builder.types import PACKED_BITS, highest, is_float, lowest
from .._types import KIR_TYPES
from .registry import OPERATORS, operator

BYTE_TYPES = ("i8", "u8")
_CODE_TYPES = (*PACKED_BITS, *BYTE_TYPES, "i16", "u16")
_SCALE_TYPES = ("f16", "bf16", "f32")
# Between these, a code times a scale is a normal f32, so that dividing by the scale gives the code again.
_LEAST_PLAIN_SCALE, _MOST_PLAIN_SCALE = 1e-30, 1e30


def _type_numbers(types: Collection[str]) -> list[int]:
    """With 0, which is an attribute that is not set."""
    return [0, *(number for number, name in KIR_TYPES.items() if name in types)]


def is_single(values: Tensor) -> bool:
    return key_of(values.shape) == (1,) * values.rank


def per_tensor(values: Tensor, what: str) -> Parameter:
    require(is_single(values), f"its {what} must have one value, not {list(values.shape)}")
    return Parameter.along(values, range(values.rank))


def per_axis(values: Tensor, what: str, x: Tensor, axis: int) -> Parameter:
    """Or per tensor."""
    if is_single(values):
        return per_tensor(values, what)
    axis = x.axis(axis)
    require(
        values.rank == 1 and must_equal(values.shape[0], x.shape[axis]),
        f"its {what} must have one value, or a list of {x.shape[axis]}, not {list(values.shape)}",
    )
    return Parameter.along(values, [axis])


def per_block(values: Tensor, what: str, x: Tensor, axis: int, block: int) -> Parameter:
    require(block > 0, f"its block_size, {block}, must be positive")
    blocks = [block if d == x.axis(axis) else 1 for d in range(x.rank)]
    shape = [-(-extent // size) for extent, size in zip(x.shape, blocks, strict=True)]
    require(
        values.rank == x.rank and all(map(must_equal, values.shape, shape)),
        f"for blocks of {block}, its {what} must have shape {shape}, not {list(values.shape)}",
    )
    return Parameter.along(values, range(x.rank), () if is_empty(x.shape) else blocks)


def zero_point(zero: Parameter | None, dtype: str) -> Parameter | None:
    """For codes of this type. Zeros are left out of the program."""
    if zero is None:
        return None
    require_type(zero.values, "zero point", [dtype])
    return None if zero.values.is_constant and not zero.values.array.astype(bool).any() else zero


def _parameter(values: Tensor, what: str, x: Tensor, axis: int, block: int) -> Parameter:
    if block == 0 or (is_single(values) and values.rank != x.rank):
        return per_axis(values, what, x, axis)
    return per_block(values, what, x, axis, block)


def _single_value(parameter: Parameter | None) -> float:
    """NaN, which equals nothing, unless it is one constant."""
    if parameter is None:
        return 0
    values = parameter.values
    return float(values.array.flat[0]) if values.is_constant and is_single(values) else math.nan


def _quotient(x: Tensor, scale: Parameter, precision: str, at: f.Subscripts) -> f.Value:
    value = x.inlined(at) if x.dtype == precision == "f32" else f.call(precision, x.inlined(at))
    quotient = value / scale.read(at, precision)
    return quotient if precision in ("f32", "f64") else f.f32(f.call(precision, quotient))


def quantized(
    x: Tensor, scale: Parameter, zero: Parameter | None, dtype: str, precision: str = "f32"
) -> Tensor:
    """`precision` is the type of the division."""
    source = x.encoding if x.dtype == precision == "f32" else None
    if source and source.codes.dtype == dtype and _single_value(source.zero) == _single_value(zero):
        step = _single_value(scale)
        if _single_value(source.scale) == step and _LEAST_PLAIN_SCALE < step < _MOST_PLAIN_SCALE:
            return source.codes
    if source and source.is_sum and not scale.blocked_axes and (scale.is_positive or not source.is_rectified):
        # Dividing the parameters saves a division for each element.
        factor = source.scale and combined(source.scale, python.truediv, scale, x.shape)
        bias = source.bias and combined(source.bias, python.truediv, scale, x.shape, "bias")
        steps = replace(source, scale=factor, bias=bias).read
    else:
        steps = partial(_quotient, x, scale, precision)

    def body(at: list[f.Expr]) -> f.Value:
        code = f.rint(steps(at)) + zero.read(at, "f32") if zero else f.rint(steps(at))
        return f.clip(code, lowest(dtype), highest(dtype))

    return kb.let(x.shape, dtype, body)


# Saturation concerns only the 8-bit floats.
@operator(
    "QuantizeLinear",
    allowed={"output_dtype": _type_numbers(_CODE_TYPES), "precision": _type_numbers([*_SCALE_TYPES, "f64"])},
)
def quantize_linear(
    x: Tensor,
    scale: Tensor,
    zero: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,
) -> Tensor:
    require_type(x, "data", [*_SCALE_TYPES, "i32"])
    require_type(scale, "scale", [*_SCALE_TYPES, "i32"])
    if zero:
        require_type(zero, "zero point", _CODE_TYPES)
    dtype = KIR_TYPES[output_dtype] if output_dtype else zero.dtype if zero else "u8"
    return quantized(
        x,
        _parameter(scale, "scale", x, axis, block_size),
        zero_point(_parameter(zero, "zero point", x, axis, block_size) if zero else None, dtype),
        dtype,
        KIR_TYPES[precision] if precision else scale.dtype if is_float(scale.dtype) else "f64",
    )


@operator("DequantizeLinear", allowed={"output_dtype": _type_numbers(_SCALE_TYPES)})
def dequantize_linear(
    x: Tensor,
    scale: Tensor,
    zero: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Tensor:
    require_type(x, "data", [*_CODE_TYPES, "i32"])
    require_type(scale, "scale", _SCALE_TYPES)
    return Encoding(
        x,
        KIR_TYPES[output_dtype] if output_dtype else scale.dtype,
        current_label(),
        _parameter(scale, "scale", x, axis, block_size),
        zero_point(_parameter(zero, "zero point", x, axis, block_size) if zero else None, x.dtype),
    ).tensor()


# ONNX Runtime's quantiser writes these for 16- and 4-bit codes in opsets that lack them.
for _name in ("QuantizeLinear", "DequantizeLinear"):
    OPERATORS[f"com.microsoft.{_name}"] = OPERATORS[_name]


@operator("DynamicQuantizeLinear", most_outputs=3)
def dynamic_quantize_linear(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    require_type(x, "data", ["f32"])
    if all(extent > 0 for extent in x.shape):
        low = kb.reduced("min", [x], range(x.rank), then=lambda end: f.minimum(end, 0), keepdims=False)
        high = kb.reduced("max", [x], range(x.rank), then=lambda end: f.maximum(end, 0), keepdims=False)
        scale = elementwise(lambda a, b: f.where(b == a, 1, (b - a) / 255), low, high)
        zero = elementwise(lambda a, step: f.clip(f.rint(-a / step), 0, 255), low, scale, dtype="u8")
    else:
        scale, zero = kb.constant(np.float32(1)), kb.constant(np.uint8(0))
    return quantize_linear(x, scale, zero), scale, zero
