"""Arithmetic, comparisons, logic, activations and casts."""

import math

import numpy as np

from .._encoding import Encoding
from .._program import Program, Tensor, require
from .._types import KIR_TYPES, NUMPY_TYPES, PACKED_BITS, held_type, is_float, literal
from .registry import Translator, operator
from .shapes import filled

_SOFTPLUS = "(relu({0}) + log1p(exp(-abs({0}))))"
_FUNCTIONS = "Abs Ceil Cos Cosh Erf Exp Expm1 Floor Log Log1p Relu Round Sigmoid Sign Sin Sinh Sqrt Tan Tanh"
_FORMULAS = {
    **{name: name.lower() + "({0})" for name in _FUNCTIONS.split()},
    **{name: f"arc{name[1:]}({{0}})" for name in ("Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh")},
    **{"Add": "{0} + {1}", "Sub": "{0} - {1}", "Mul": "{0} * {1}", "Neg": "-{0}", "Reciprocal": "1 / {0}"},
    **{"And": "{0} & {1}", "Or": "{0} | {1}", "Xor": "{0} ^ {1}", "Not": "~{0}"},
    **{"BitwiseAnd": "{0} & {1}", "BitwiseOr": "{0} | {1}", "BitwiseXor": "{0} ^ {1}", "BitwiseNot": "~{0}"},
    "HardSwish": "{0} * clip({0} * (1 / 6) + 0.5, 0, 1)",
    "Mish": "{0} * tanh(" + _SOFTPLUS + ")",
    "PRelu": "where({0} < 0, {0} * {1}, {0})",
    "Softplus": _SOFTPLUS,
    "Softsign": "{0} / (1 + abs({0}))",
}
_PREDICATES = {
    **{"Equal": "{0} == {1}", "Less": "{0} < {1}", "Greater": "{0} > {1}", "IsNaN": "isnan({0})"},
    **{"LessOrEqual": "{0} <= {1}", "GreaterOrEqual": "{0} >= {1}"},
}


def require_one_type(*operands: Tensor) -> None:
    require(len({operand.dtype for operand in operands}) == 1, "its operands must have one type")


def _translator(formula: str, dtype: str) -> Translator:
    def translate(program: Program, *operands: Tensor) -> Tensor:
        require_one_type(*operands)
        return program.map(formula, *operands, dtype=dtype)

    return translate


for _name, _formula in (_FORMULAS | _PREDICATES).items():
    operator(_name, input_count=2 if "{1}" in _formula else 1)(
        _translator(_formula, "bool" if _name in _PREDICATES else "")
    )


def scalar(value: float) -> str:
    """A float attribute, which is an f32 whatever the data's type."""
    return literal(value, "f32")


def divide(a: str, b: str, dtype: str) -> str:
    """ONNX's integers round toward zero."""
    if is_float(dtype):
        return f"{a} / {b}"
    return f"{a} // {b}" if dtype.startswith("u") else f"({a} - fmod({a}, {b})) // {b}"


@operator("Div")
def div(program: Program, a: Tensor, b: Tensor) -> Tensor:
    require_one_type(a, b)
    return program.map(divide("{0}", "{1}", a.dtype), a, b)


@operator("Mod")
def mod(program: Program, a: Tensor, b: Tensor, *, fmod: int = 0) -> Tensor:
    require_one_type(a, b)
    return program.map("fmod({0}, {1})" if fmod else "{0} % {1}", a, b)


@operator("Pow")
def power(program: Program, base: Tensor, exponent: Tensor) -> Tensor:
    are_integers = not is_float(base.dtype) and not is_float(exponent.dtype)
    if are_integers and exponent.is_constant and 0 not in exponent.shape and exponent.array.max() < 0:
        return program.map("where(abs({0}) == 1, {0} ** ({1} & 1), 0)", base, exponent)
    if base.dtype == exponent.dtype:
        return program.map("{0} ** {1}", base, exponent)
    if are_integers:
        return program.map("i64({0}) ** i64({1})", base, exponent)
    return program.map(held_type(base.dtype) + "(f64({0}) ** {1})", base, exponent)


@operator("BitShift", allowed={"direction": ["LEFT", "RIGHT"]})
def bit_shift(program: Program, x: Tensor, count: Tensor, *, direction: str) -> Tensor:
    require_one_type(x, count)
    return program.map("{0} << {1}" if direction == "LEFT" else "{0} >> {1}", x, count)


def _in_pairs(function: str, terms: list[str]) -> str:
    half = len(terms) // 2
    return (
        f"{function}({_in_pairs(function, terms[:half])}, {_in_pairs(function, terms[half:])})"
        if half
        else terms[0]
    )


def _variadic(name: str) -> Translator:
    def translate(program: Program, *operands: Tensor) -> Tensor:
        require_one_type(*operands)
        terms = [f"{{{n}}}" for n in range(len(operands))]
        if name in ("Max", "Min"):
            return program.map(_in_pairs(name.lower() + "imum", terms), *operands)
        total = " + ".join(terms)
        return program.map(total if name == "Sum" else f"({total}) / {len(terms)}", *operands)

    return translate


for _name in ("Max", "Min", "Sum", "Mean"):
    operator(_name)(_variadic(_name))


@operator("Where")
def where(program: Program, condition: Tensor, a: Tensor, b: Tensor) -> Tensor:
    require_one_type(a, b)
    return program.map("where({0}, {1}, {2})", condition, a, b, dtype=a.dtype)


@operator("Clip")
def clip(
    program: Program, x: Tensor, min: Tensor | float | None = None, max: Tensor | float | None = None
) -> Tensor:
    formula, operands = "{0}", [x]
    for function, limit in (("maximum", min), ("minimum", max)):
        if isinstance(limit, Tensor):
            formula = f"{function}({formula}, {{{len(operands)}}})"
            operands.append(limit)
        elif limit is not None:
            formula = f"{function}({formula}, {scalar(limit)})"
    require_one_type(*operands)
    return program.map(formula, *operands)


@operator("IsInf")
def is_inf(program: Program, x: Tensor, *, detect_negative: int = 1, detect_positive: int = 1) -> Tensor:
    tests = ["({0} == -inf)"] * bool(detect_negative) + ["({0} == inf)"] * bool(detect_positive)
    return program.map(" | ".join(tests) or "False", x, dtype="bool")


def convert(program: Program, x: Tensor, dtype: str) -> Tensor:
    return x if x.dtype == dtype else program.map("f32({0})" if dtype == "f32" else "{0}", x, dtype=dtype)


def _rounded(program: Program, x: Tensor, dtype: str) -> Tensor:
    """As `convert`, but a cast that the model itself makes to f16 does round."""
    if x.is_constant and x.dtype in ("f16", "bf16") and dtype == "f32":
        return Encoding(x, dtype, program.label).tensor()
    require(dtype == x.dtype or dtype not in PACKED_BITS, f"Kirsch does not have casts to {dtype}")
    return (
        program.map("f16({0})", x, dtype=dtype) if dtype == "f16" != x.dtype else convert(program, x, dtype)
    )


# Saturation and the rounding mode concern only the 8-bit floats.
@operator("Cast", allowed={"to": [number for number, name in KIR_TYPES.items() if name not in PACKED_BITS]})
def cast(program: Program, x: Tensor, *, to: int, saturate: int = 1, round_mode: str = "") -> Tensor:
    return _rounded(program, x, KIR_TYPES[to])


@operator("CastLike", unread=[1])
def cast_like(
    program: Program, x: Tensor, like: Tensor, *, saturate: int = 1, round_mode: str = ""
) -> Tensor:
    return _rounded(program, x, like.dtype)


@operator("Gelu", allowed={"approximate": ["none", "tanh"]})
def gelu(program: Program, x: Tensor, *, approximate: str = "none") -> Tensor:
    # 0.5 * (1 + tanh(u)) is sigmoid(2 * u).
    by_tanh = f"{{0}} * sigmoid({2 * math.sqrt(2 / math.pi)} * ({{0}} + 0.044715 * {{0}} ** 3))"
    return program.map("gelu({0})" if approximate == "none" else by_tanh, x)


@operator("LeakyRelu")
def leaky_relu(program: Program, x: Tensor, *, alpha: float = 0.01) -> Tensor:
    return program.map(f"where({{0}} < 0, {scalar(alpha)} * {{0}}, {{0}})", x)


@operator("ThresholdedRelu")
def thresholded_relu(program: Program, x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return program.map(f"where({{0}} > {scalar(alpha)}, {{0}}, 0)", x)


@operator("Elu")
def elu(program: Program, x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return program.map(f"where({{0}} < 0, {scalar(alpha)} * expm1({{0}}), {{0}})", x)


@operator("Selu")
def selu(
    program: Program, x: Tensor, *, alpha: float = 1.6732631921768188, gamma: float = 1.0507010221481323
) -> Tensor:
    return program.map(f"{scalar(gamma)} * where({{0}} < 0, {scalar(alpha)} * expm1({{0}}), {{0}})", x)


@operator("Celu")
def celu(program: Program, x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return program.map(f"relu({{0}}) + minimum(0, {scalar(alpha)} * expm1({{0}} / {scalar(alpha)}))", x)


@operator("HardSigmoid")
def hard_sigmoid(program: Program, x: Tensor, *, alpha: float = 0.2, beta: float = 0.5) -> Tensor:
    return program.map(f"clip({scalar(alpha)} * {{0}} + {scalar(beta)}, 0, 1)", x)


@operator("Swish")
def swish(program: Program, x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return program.map(f"{{0}} * sigmoid({scalar(alpha)} * {{0}})", x)


@operator("Shrink")
def shrink(program: Program, x: Tensor, *, bias: float = 0.0, lambd: float = 0.5) -> Tensor:
    limit, shift = scalar(lambd), scalar(bias)
    return program.map(
        f"where({{0}} < -{limit}, {{0}} + {shift}, where({{0}} > {limit}, {{0}} - {shift}, 0))", x
    )


@operator("Identity")
def identity(program: Program, x: Tensor) -> Tensor:
    return x


@operator("Dropout", static=["ratio", "training_mode"], most_outputs=2)
def dropout(
    program: Program, x: Tensor, ratio: float | None = None, training_mode: bool = False, *, seed: int = 0
) -> list[Tensor]:
    require(not training_mode or ratio == 0, "it is in training mode, and Kirsch has no random numbers")
    one = np.ones((), bool if program.version >= 10 else NUMPY_TYPES[x.dtype])
    return [x, filled(program, x.shape, one)] if program.output_count > 1 else [x]
