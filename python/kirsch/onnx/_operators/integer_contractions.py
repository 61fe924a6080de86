"""The matrix products and convolutions that take integer codes."""

import operator as python
from dataclasses import replace
from typing import Any

import numpy as np

from ... import _builder as kb
from ..._builder import Tensor, matmul, require, require_one_type, require_type
from ..._builder.contractions import scaled_product
from ..._builder.encoding import Encoding, Parameter
from ..._builder.integer_sums import centered, combined, scaled_sums
from ..._builder.sizes import known, must_equal
from ..._builder.types import is_float
from .contractions import scaled_product_plus
from .quantization import (
    BYTE_TYPES,
    dynamic_quantize_linear,
    is_single,
    per_axis,
    per_tensor,
    quantized,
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


def _requantized(sums: Encoding, scale: Tensor, zero: Tensor) -> Tensor:
    _require_float_scales(scale)
    require_type(zero, "result's zero point", BYTE_TYPES)
    shift = zero_point(per_tensor(zero, "result's zero point"), zero.dtype)
    return quantized(sums.tensor(), per_tensor(scale, "result's scale"), shift, zero.dtype)


@operator("MatMulInteger")
def matmul_integer(
    a: Tensor, b: Tensor, a_zero: Tensor | None = None, b_zero: Tensor | None = None
) -> Tensor:
    require(a.rank and b.rank, "it cannot take a scalar")
    return matmul(
        _integers(a, _per_line(a_zero, "first zero point", a, _ROWS) if a_zero else None),
        _integers(b, _per_line(b_zero, "second zero point", b, _COLUMNS) if b_zero else None),
    )


def _scaled(sums: Tensor, a: Tensor, a_scale: Tensor, b: Tensor, b_scale: Tensor) -> Encoding:
    _require_float_scales(a_scale, b_scale)
    left = Encoding(a, "f32", a.name, _per_line(a_scale, "first scale", a, _ROWS))
    right = Encoding(b, "f32", b.name, _per_line(b_scale, "second scale", b, _COLUMNS))
    return scaled_product(sums, left, right)


@operator("QLinearMatMul")
def qlinear_matmul(
    a: Tensor,
    a_scale: Tensor,
    a_zero: Tensor,
    b: Tensor,
    b_scale: Tensor,
    b_zero: Tensor,
    y_scale: Tensor,
    y_zero: Tensor,
) -> Tensor:
    sums = matmul_integer(a, b, a_zero, b_zero)
    return _requantized(_scaled(sums, a, a_scale, b, b_scale), y_scale, y_zero)


@operator("com.microsoft.MatMulIntegerToFloat")
def matmul_integer_to_float(
    a: Tensor,
    b: Tensor,
    a_scale: Tensor,
    b_scale: Tensor,
    a_zero: Tensor | None = None,
    b_zero: Tensor | None = None,
    bias: Tensor | None = None,
) -> Tensor:
    require_one_type(a_scale, b_scale, bias or b_scale)
    sums = matmul_integer(a, b, a_zero, b_zero)
    product = replace(_scaled(sums, a, a_scale, b, b_scale), dtype=a_scale.dtype).tensor()
    if bias is None:
        return product
    require(
        bias.rank == 1 and must_equal(bias.shape[0], b.shape[-1]), f"its bias must have {b.shape[-1]} values"
    )
    return kb.elementwise(python.add, product, bias)


@operator("com.microsoft.DynamicQuantizeMatMul")
def dynamic_quantize_matmul(
    a: Tensor,
    b: Tensor,
    b_scale: Tensor,
    b_zero: Tensor | None = None,
    bias: Tensor | None = None,
) -> Tensor:
    codes, scale, zero = a.once("dynamic", lambda: dynamic_quantize_linear(a))
    return matmul_integer_to_float(codes, b, scale, b_scale, zero, b_zero, bias)


@operator("com.microsoft.QGemm")
def qgemm(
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
    b = kb.transpose(b, [1, 0]) if transB else b
    left = _integers(a, per_tensor(a_zero, "first zero point"))
    right = _integers(b, per_axis(b_zero, "second zero point", b, _COLUMNS) if b_zero else None)
    sums = scaled_product_plus(kb.transpose(left, [1, 0]) if transA else left, right, c)
    scale = per_tensor(a_scale, "first scale")
    if alpha != 1:
        scale = combined(per_tensor(kb.constant(np.float32(alpha)), "alpha"), python.mul, scale, ())
    product = scaled_sums(sums, scale, per_axis(b_scale, "second scale", b, _COLUMNS), "f32")
    return _requantized(product, y_scale, y_zero) if y_scale and y_zero else product.tensor()


def _convolved(
    x: Tensor,
    x_zero: Tensor | None,
    weights: Tensor,
    weights_zero: Tensor | None,
    bias: Tensor | None,
    placing: dict[str, Any],
) -> Tensor:
    return conv(
        _integers(x, per_tensor(x_zero, "data's zero point") if x_zero else None),
        _integers(
            weights, per_axis(weights_zero, "weights' zero point", weights, 0) if weights_zero else None
        ),
        bias,
        **placing,
    )


@operator("ConvInteger", **CONVOLVING)
def conv_integer(
    x: Tensor,
    weights: Tensor,
    x_zero: Tensor | None = None,
    weights_zero: Tensor | None = None,
    **placing: Any,
) -> Tensor:
    return _convolved(x, x_zero, weights, weights_zero, None, placing)


@operator("QLinearConv", **CONVOLVING)
def qlinear_conv(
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
    sums = _convolved(x, x_zero, weights, weights_zero, bias, placing)
    scales = per_tensor(x_scale, "data's scale"), per_axis(weights_scale, "weights' scale", sums, 1)
    return _requantized(scaled_sums(sums, *scales, "f32"), y_scale, y_zero)
