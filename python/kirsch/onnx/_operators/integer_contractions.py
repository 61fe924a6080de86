"""The matrix products and convolutions that take integer codes."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._encoding import Encoding, Parameter
from .._program import Program, Tensor, require
from .._sizes import known, must_equal
from .._types import is_float
from .contractions import gemm, matmul, scaled_product
from .elementwise import require_one_type
from .integer_sums import centered, combined, scaled_sums
from .quantization import (
    BYTE_TYPES,
    dynamic_quantize_linear,
    is_single,
    per_axis,
    per_tensor,
    quantized,
    require_type,
    zero_point,
)
from .registry import operator
from .windows import CONVOLVING, conv

# Of the two operands of a matrix product: the axis that is not summed.
_ROWS, _COLUMNS = -2, -1


def _per_line(values: Tensor, what: str, x: Tensor, axis: int) -> Parameter:
    """For a matrix product's operand: one value, or one for each row or column, perhaps of each matrix."""
    if values.rank <= 1 and x.rank >= 2 or is_single(values):
        return per_axis(values, what, x, axis)
    lines = list(x.shape)
    lines[_COLUMNS if axis == _ROWS or x.rank == 1 else _ROWS] = 1
    axes = range(x.rank - values.rank, x.rank)
    require(
        values.rank <= x.rank
        and all(known(n) == 1 or must_equal(n, lines[d]) for n, d in zip(values.shape, axes, strict=True)),
        f"its {what}, of shape {list(values.shape)}, must broadcast to {lines}",
    )
    return Parameter.along(values, axes)


def _integers(codes: Tensor, zero: Parameter | None) -> Tensor:
    require_type(codes, "operands", BYTE_TYPES)
    return centered(codes, zero_point(zero, codes.dtype))


def _require_float_scales(*scales: Tensor) -> None:
    require(all(is_float(scale.dtype) for scale in scales), "its scales must be floats")


def _requantized(program: Program, sums: Encoding, scale: Tensor, zero: Tensor) -> Tensor:
    _require_float_scales(scale)
    require_type(zero, "result's zero point", BYTE_TYPES)
    shift = zero_point(per_tensor(zero, "result's zero point"), zero.dtype)
    return quantized(program, sums.tensor(), per_tensor(scale, "result's scale"), shift, zero.dtype)


@operator("MatMulInteger")
def matmul_integer(
    program: Program, a: Tensor, b: Tensor, a_zero: Tensor | None = None, b_zero: Tensor | None = None
) -> Tensor:
    require(a.rank and b.rank, "it cannot take a scalar")
    return matmul(
        program,
        _integers(a, _per_line(a_zero, "first zero point", a, _ROWS) if a_zero else None),
        _integers(b, _per_line(b_zero, "second zero point", b, _COLUMNS) if b_zero else None),
    )


def _scaled(
    program: Program, sums: Tensor, a: Tensor, a_scale: Tensor, b: Tensor, b_scale: Tensor
) -> Encoding:
    _require_float_scales(a_scale, b_scale)
    left = Encoding(a, "f32", a.name, _per_line(a_scale, "first scale", a, _ROWS))
    right = Encoding(b, "f32", b.name, _per_line(b_scale, "second scale", b, _COLUMNS))
    return scaled_product(program, sums, left, right)


@operator("QLinearMatMul")
def qlinear_matmul(
    program: Program,
    a: Tensor,
    a_scale: Tensor,
    a_zero: Tensor,
    b: Tensor,
    b_scale: Tensor,
    b_zero: Tensor,
    y_scale: Tensor,
    y_zero: Tensor,
) -> Tensor:
    sums = matmul_integer(program, a, b, a_zero, b_zero)
    return _requantized(program, _scaled(program, sums, a, a_scale, b, b_scale), y_scale, y_zero)


@operator("com.microsoft.MatMulIntegerToFloat")
def matmul_integer_to_float(
    program: Program,
    a: Tensor,
    b: Tensor,
    a_scale: Tensor,
    b_scale: Tensor,
    a_zero: Tensor | None = None,
    b_zero: Tensor | None = None,
    bias: Tensor | None = None,
) -> Tensor:
    require_one_type(a_scale, b_scale, bias or b_scale)
    sums = matmul_integer(program, a, b, a_zero, b_zero)
    product = replace(_scaled(program, sums, a, a_scale, b, b_scale), dtype=a_scale.dtype).tensor()
    if bias is None:
        return product
    require(
        bias.rank == 1 and must_equal(bias.shape[0], b.shape[-1]), f"its bias must have {b.shape[-1]} values"
    )
    return program.map("{0} + {1}", product, bias)


@operator("com.microsoft.DynamicQuantizeMatMul")
def dynamic_quantize_matmul(
    program: Program,
    a: Tensor,
    b: Tensor,
    b_scale: Tensor,
    b_zero: Tensor | None = None,
    bias: Tensor | None = None,
) -> Tensor:
    codes, scale, zero = program.once(("dynamic", a), lambda: dynamic_quantize_linear(program, a))
    return matmul_integer_to_float(program, codes, b, scale, b_scale, zero, b_zero, bias)


@operator("com.microsoft.QGemm")
def qgemm(
    program: Program,
    a: Tensor,
    a_scale: Tensor,
    a_zero: Tensor,
    b: Tensor,
    b_scale: Tensor,
    b_zero: Tensor | None = None,
    c: Tensor | None = None,
    y_scale: Tensor | None = None,
    y_zero: Tensor | None = None,
    *,
    alpha: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Tensor:
    require(a.rank == b.rank == 2, "it needs two matrices")
    require(
        (y_scale is None) == (y_zero is None), "its result needs both a scale and a zero point, or neither"
    )
    _require_float_scales(a_scale, b_scale)
    if c:
        require_type(c, "bias", ["i32"])
    b = b.transposed([1, 0]) if transB else b
    left = _integers(a, per_tensor(a_zero, "first zero point"))
    right = _integers(b, per_axis(b_zero, "second zero point", b, _COLUMNS) if b_zero else None)
    sums = gemm(program, left, right, c, transA=transA)
    scale = per_tensor(a_scale, "first scale")
    if alpha != 1:
        scale = combined(program, per_tensor(Tensor.constant(np.float32(alpha)), "alpha"), "*", scale, ())
    product = scaled_sums(program, sums, scale, per_axis(b_scale, "second scale", b, _COLUMNS), "f32")
    return _requantized(program, product, y_scale, y_zero) if y_scale and y_zero else product.tensor()


def _convolved(
    program: Program,
    x: Tensor,
    x_zero: Tensor | None,
    weights: Tensor,
    weights_zero: Tensor | None,
    bias: Tensor | None,
    placing: dict[str, Any],
) -> Tensor:
    return conv(
        program,
        _integers(x, per_tensor(x_zero, "data's zero point") if x_zero else None),
        _integers(
            weights, per_axis(weights_zero, "weights' zero point", weights, 0) if weights_zero else None
        ),
        bias,
        **placing,
    )


@operator("ConvInteger", **CONVOLVING)
def conv_integer(
    program: Program,
    x: Tensor,
    weights: Tensor,
    x_zero: Tensor | None = None,
    weights_zero: Tensor | None = None,
    **placing: Any,
) -> Tensor:
    return _convolved(program, x, x_zero, weights, weights_zero, None, placing)


@operator("QLinearConv", **CONVOLVING)
def qlinear_conv(
    program: Program,
    x: Tensor,
    x_scale: Tensor,
    x_zero: Tensor,
    weights: Tensor,
    weights_scale: Tensor,
    weights_zero: Tensor,
    y_scale: Tensor,
    y_zero: Tensor,
    bias: Tensor | None = None,
    **placing: Any,
) -> Tensor:
    _require_float_scales(x_scale, weights_scale)
    if bias:
        require_type(bias, "bias", ["i32"])
    sums = _convolved(program, x, x_zero, weights, weights_zero, bias, placing)
    scales = per_tensor(x_scale, "data's scale"), per_axis(weights_scale, "weights' scale", sums, 1)
    return _requantized(program, scaled_sums(program, sums, *scales, "f32"), y_scale, y_zero)
