"""ONNX Runtime's QLinear operators that are a float operator between a dequantisation and a quantisation."""

import operator as python
from typing import Any

from ... import _builder as kb
from ..._builder import Tensor, require, require_type
from .elementwise import Function, where
from .indexing import concat
from .normalization import softmax_axes
from .quantization import BYTE_TYPES, dequantize_linear, per_tensor, quantized, zero_point
from .registry import OPERATORS, Translator, operator
from .windows import WINDOWED, average_pool, global_average_pool

# Only ONNX Runtime's own optimiser sets channels_last, in models that are for its machine alone.
_CHANNELS_FIRST = {"channels_last": [0]}


def _values(codes: Tensor, scale: Tensor, zero: Tensor | None) -> Tensor:
    require_type(codes, "data", BYTE_TYPES)
    require_type(scale, "scales", ["f32"])
    per_tensor(scale, "scales")
    return dequantize_linear(codes, scale, zero)


def _codes(values: Tensor, scale: Tensor, zero: Tensor | None, dtype: str) -> Tensor:
    require_type(scale, "scales", ["f32"])
    shift = zero_point(per_tensor(zero, "result's zero point") if zero else None, dtype)
    return quantized(values, per_tensor(scale, "result's scale"), shift, dtype)


def _unary(function: Translator) -> Translator:
    def translate(
        x: Tensor,
        x_scale: Tensor,
        x_zero: Tensor | None,
        y_scale: Tensor,
        y_zero: Tensor | None = None,
        **attributes: Any,
    ) -> Tensor:
        attributes.pop("channels_last", None)
        result = function(_values(x, x_scale, x_zero), **attributes)
        assert isinstance(result, Tensor)
        return _codes(result, y_scale, y_zero, x.dtype)

    return translate


def _binary(function: Function) -> Translator:
    def translate(
        a: Tensor,
        a_scale: Tensor,
        a_zero: Tensor | None,
        b: Tensor,
        b_scale: Tensor,
        b_zero: Tensor | None,
        y_scale: Tensor,
        y_zero: Tensor | None = None,
    ) -> Tensor:
        operands = _values(a, a_scale, a_zero), _values(b, b_scale, b_zero)
        return _codes(kb.elementwise(function, *operands), y_scale, y_zero, a.dtype)

    return translate


def _softmax(x: Tensor, *, opset: int = 13, axis: int = -1) -> Tensor:
    return kb.softmax(x, softmax_axes(x, axis, opset))


operator("com.microsoft.QLinearAdd")(_binary(python.add))
operator("com.microsoft.QLinearMul")(_binary(python.mul))
operator("com.microsoft.QLinearSigmoid")(_unary(OPERATORS["Sigmoid"].translate))
operator("com.microsoft.QLinearLeakyRelu", more_attributes={"alpha": float})(
    _unary(OPERATORS["LeakyRelu"].translate)
)
operator("com.microsoft.QLinearSoftmax", more_attributes={"axis": int, "opset": int})(_unary(_softmax))
operator(
    "com.microsoft.QLinearGlobalAveragePool", allowed=_CHANNELS_FIRST, more_attributes={"channels_last": int}
)(_unary(global_average_pool))
operator(
    "com.microsoft.QLinearAveragePool",
    allowed=WINDOWED["allowed"] | _CHANNELS_FIRST,
    more_attributes=WINDOWED["more_attributes"] | {"channels_last": int, "count_include_pad": int},
)(_unary(average_pool))


@operator("com.microsoft.QLinearConcat")
def qlinear_concat(y_scale: Tensor, y_zero: Tensor, *parts: Tensor, axis: int) -> Tensor:
    require(parts and len(parts) % 3 == 0, "each of its parts needs a scale and a zero point")
    values = [_values(*parts[n : n + 3]) for n in range(0, len(parts), 3)]
    return concat(*(_codes(v, y_scale, y_zero, y_zero.dtype) for v in values), axis=axis)


@operator("com.microsoft.QLinearWhere", input_count=9)
def qlinear_where(*inputs: Tensor) -> Tensor:
    condition, *sides, scale, zero = inputs
    a, b = (_codes(_values(*sides[n : n + 3]), scale, zero, zero.dtype) for n in (0, 3))
    return where(condition, a, b)
