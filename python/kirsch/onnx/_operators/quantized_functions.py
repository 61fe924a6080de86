"""ONNX Runtime's QLinear operators that are a float operator between a dequantisation and a quantisation."""

from typing import Any

from .._program import Program, Tensor, require
from .elementwise import leaky_relu, where
from .indexing import concat
from .normalization import softmax
from .quantization import BYTE_TYPES, dequantize_linear, per_tensor, quantized, require_type, zero_point
from .registry import OPERATORS, Translator, operator
from .windows import WINDOWED, average_pool, global_average_pool

# Only ONNX Runtime's own optimiser sets channels_last, in models that are for its machine alone.
_CHANNELS_FIRST = {"channels_last": [0]}


def _values(program: Program, codes: Tensor, scale: Tensor, zero: Tensor | None) -> Tensor:
    require_type(codes, "data", BYTE_TYPES)
    require_type(scale, "scales", ["f32"])
    per_tensor(scale, "scales")
    return dequantize_linear(program, codes, scale, zero)


def _codes(program: Program, values: Tensor, scale: Tensor, zero: Tensor | None, dtype: str) -> Tensor:
    require_type(scale, "scales", ["f32"])
    shift = zero_point(per_tensor(zero, "result's zero point") if zero else None, dtype)
    return quantized(program, values, per_tensor(scale, "result's scale"), shift, dtype)


def _unary(function: Translator) -> Translator:
    def translate(
        program: Program,
        x: Tensor,
        x_scale: Tensor,
        x_zero: Tensor | None,
        y_scale: Tensor,
        y_zero: Tensor | None = None,
        **attributes: Any,
    ) -> Tensor:
        attributes.pop("channels_last", None)
        result = function(program, _values(program, x, x_scale, x_zero), **attributes)
        assert isinstance(result, Tensor)
        return _codes(program, result, y_scale, y_zero, x.dtype)

    return translate


def _binary(formula: str) -> Translator:
    def translate(
        program: Program,
        a: Tensor,
        a_scale: Tensor,
        a_zero: Tensor | None,
        b: Tensor,
        b_scale: Tensor,
        b_zero: Tensor | None,
        y_scale: Tensor,
        y_zero: Tensor | None = None,
    ) -> Tensor:
        operands = _values(program, a, a_scale, a_zero), _values(program, b, b_scale, b_zero)
        return _codes(program, program.map(formula, *operands), y_scale, y_zero, a.dtype)

    return translate


def _softmax(program: Program, x: Tensor, *, opset: int = 13, axis: int = -1) -> Tensor:
    program.version = opset
    return softmax(program, x, axis=axis)


operator("com.microsoft.QLinearAdd")(_binary("{0} + {1}"))
operator("com.microsoft.QLinearMul")(_binary("{0} * {1}"))
operator("com.microsoft.QLinearSigmoid")(_unary(OPERATORS["Sigmoid"].translate))
operator("com.microsoft.QLinearLeakyRelu", more_attributes={"alpha": float})(_unary(leaky_relu))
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
def qlinear_concat(program: Program, y_scale: Tensor, y_zero: Tensor, *parts: Tensor, axis: int) -> Tensor:
    require(parts and len(parts) % 3 == 0, "each of its parts needs a scale and a zero point")
    values = [_values(program, *parts[n : n + 3]) for n in range(0, len(parts), 3)]
    return concat(program, *(_codes(program, v, y_scale, y_zero, y_zero.dtype) for v in values), axis=axis)


@operator("com.microsoft.QLinearWhere", input_count=9)
def qlinear_where(program: Program, *inputs: Tensor) -> Tensor:
    condition, *sides, scale, zero = inputs
    a, b = (_codes(program, _values(program, *sides[n : n + 3]), scale, zero, zero.dtype) for n in (0, 3))
    return where(program, condition, a, b)
