"""Arithmetic, comparisons, logic, activations and casts."""

import math
import operator as python
from collections.abc import Callable, Sequence
from functools import partial, reduce

from ... import _builder as kb
from ..._builder import Tensor, elementwise, require, require_one_type
from ..._builder import formula as f
from ..._builder.encoding import Encoding
from ..._builder.tensor import current_label
from ..._builder.types import PACKED_BITS, held_type, is_float
from .._types import KIR_TYPES
from .registry import OPERATORS, Call, Translator, operator

Function = Callable[..., f.Value]


def scalar(value: float) -> f.Expr:
    """A float attribute, which is an f32 whatever the data's type."""
    return f.literal(value, "f32")


def _softplus(x: f.Expr) -> f.Value:
    return f.relu(x) + f.log1p(f.exp(-abs(x)))


def _gelu_by_tanh(x: f.Expr) -> f.Value:
    """0.5 * (1 + tanh(u)) is sigmoid(2 * u)."""
    return x * f.sigmoid(2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))


_FUNCTIONS = "Abs Ceil Cos Cosh Erf Exp Expm1 Floor Log Log1p Relu Round Sigmoid Sign Sin Sinh Sqrt Tan Tanh"
_UNARY: dict[str, Function] = {
    **{name: partial(f.call, name.lower()) for name in _FUNCTIONS.split()},
    **{
        name: partial(f.call, f"arc{name[1:]}")
        for name in ("Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh")
    },
    **{"Neg": python.neg, "Not": python.invert, "BitwiseNot": python.invert, "Softplus": _softplus},
    "Reciprocal": lambda x: 1 / x,
    "HardSwish": lambda x: x * f.clip(x * (1 / 6) + 0.5, 0, 1),
    "Mish": lambda x: x * f.tanh(_softplus(x)),
    "Softsign": lambda x: x / (1 + abs(x)),
    "com.microsoft.Gelu": f.gelu,
}
_BINARY: dict[str, Function] = {
    **{"Add": python.add, "Sub": python.sub, "Mul": python.mul},
    **{"And": python.and_, "Or": python.or_, "Xor": python.xor},
    **{"BitwiseAnd": python.and_, "BitwiseOr": python.or_, "BitwiseXor": python.xor},
    "PRelu": lambda x, slope: f.where(x < 0, x * slope, x),
    "com.microsoft.BiasGelu": lambda x, bias: f.gelu(x + bias),
}
_COMPARISONS: dict[str, Function] = {
    **{"Equal": python.eq, "Less": python.lt, "Greater": python.gt},
    **{"LessOrEqual": python.le, "GreaterOrEqual": python.ge},
}
# With the defaults of their float attributes, which follow the element.
ACTIVATIONS: dict[str, tuple[Function, dict[str, float]]] = {
    "LeakyRelu": (lambda x, alpha: f.where(x < 0, alpha * x, x), {"alpha": 0.01}),
    "ThresholdedRelu": (lambda x, alpha: f.where(x > alpha, x, 0), {"alpha": 1.0}),
    "Elu": (lambda x, alpha: f.where(x < 0, alpha * f.expm1(x), x), {"alpha": 1.0}),
    "Selu": (
        lambda x, alpha, gamma: gamma * f.where(x < 0, alpha * f.expm1(x), x),
        {"alpha": 1.6732631921768188, "gamma": 1.0507010221481323},
    ),
    "Celu": (lambda x, alpha: f.relu(x) + f.minimum(0, alpha * f.expm1(x / alpha)), {"alpha": 1.0}),
    "HardSigmoid": (lambda x, alpha, beta: f.clip(alpha * x + beta, 0, 1), {"alpha": 0.2, "beta": 0.5}),
    "Swish": (lambda x, alpha: x * f.sigmoid(alpha * x), {"alpha": 1.0}),
    "com.microsoft.QuickGelu": (lambda x, alpha: x * f.sigmoid(alpha * x), {"alpha": 1.702}),
    "Shrink": (
        lambda x, bias, lambd: f.where(x < -lambd, x + bias, f.where(x > lambd, x - bias, 0)),
        {"bias": 0.0, "lambd": 0.5},
    ),
    **{name: (function, {}) for name, function in _UNARY.items()},
}


def _unary(function: Function, defaults: dict[str, float]) -> Translator:
    def translate(x: Tensor, **given: float) -> Tensor:
        return elementwise(lambda value: function(value, *map(scalar, (defaults | given).values())), x)

    return translate


def _binary(function: Function, dtype: str) -> Translator:
    def translate(a: Tensor, b: Tensor) -> Tensor:
        require_one_type(a, b)
        return elementwise(function, a, b, dtype=dtype)

    return translate


for _name, (_function, _defaults) in ACTIVATIONS.items():
    operator(_name, more_attributes=dict.fromkeys(_defaults, float))(_unary(_function, _defaults))
for _name, _function in (_BINARY | _COMPARISONS).items():
    operator(_name)(_binary(_function, "bool" if _name in _COMPARISONS else ""))


@operator("Div")
def div(a: Tensor, b: Tensor) -> Tensor:
    require_one_type(a, b)
    return elementwise(partial(f.divide_toward_zero, dtype=a.dtype), a, b)


@operator("Mod")
def mod(a: Tensor, b: Tensor, *, fmod: int = 0) -> Tensor:
    require_one_type(a, b)
    return elementwise(partial(f.call, "fmod") if fmod else python.mod, a, b)


@operator("Pow")
def power(base: Tensor, exponent: Tensor) -> Tensor:
    are_integers, dtype = not is_float(base.dtype) and not is_float(exponent.dtype), base.dtype
    if are_integers and exponent.is_constant and 0 not in exponent.shape and exponent.array.max() < 0:
        return elementwise(lambda a, b: f.where(abs(a) == 1, a ** (b & 1), 0), base, exponent, dtype=dtype)
    if dtype == exponent.dtype:
        return elementwise(python.pow, base, exponent)
    if are_integers:
        return elementwise(lambda a, b: f.i64(a) ** f.i64(b), base, exponent, dtype=dtype)
    return elementwise(
        lambda a, b: f.call(held_type(dtype), f.call("f64", a) ** b), base, exponent, dtype=dtype
    )


@operator("BitShift", allowed={"direction": ["LEFT", "RIGHT"]})
def bit_shift(x: Tensor, count: Tensor, *, direction: str) -> Tensor:
    require_one_type(x, count)
    return elementwise(python.lshift if direction == "LEFT" else python.rshift, x, count)


def _in_pairs(function: Function, *terms: f.Value) -> f.Value:
    half = len(terms) // 2
    return (
        function(_in_pairs(function, *terms[:half]), _in_pairs(function, *terms[half:])) if half else terms[0]
    )


def _variadic(function: Function) -> Translator:
    def translate(*operands: Tensor) -> Tensor:
        require_one_type(*operands)
        return elementwise(function, *operands)

    return translate


operator("Max")(_variadic(partial(_in_pairs, f.maximum)))
operator("Min")(_variadic(partial(_in_pairs, f.minimum)))
operator("Sum")(_variadic(lambda *terms: reduce(python.add, terms)))
operator("Mean")(_variadic(lambda *terms: reduce(python.add, terms) / len(terms)))


@operator("Where")
def where(condition: Tensor, a: Tensor, b: Tensor) -> Tensor:
    require_one_type(a, b)
    return elementwise(f.where, condition, a, b, dtype=a.dtype)


@operator("Clip")
def clip(x: Tensor, min: Tensor | float | None = None, max: Tensor | float | None = None) -> Tensor:
    limits = [limit for limit in (min, max) if isinstance(limit, Tensor)]
    require_one_type(x, *limits)

    def function(value: f.Expr, *read: f.Expr) -> f.Value:
        rest = iter(read)
        for bound, limit in ((f.maximum, min), (f.minimum, max)):
            if limit is not None:
                value = bound(value, next(rest) if isinstance(limit, Tensor) else scalar(limit))
        return value

    return elementwise(function, x, *limits)


@operator("IsNaN")
def is_nan(x: Tensor) -> Tensor:
    return elementwise(partial(f.call, "isnan"), x, dtype="bool")


@operator("IsInf")
def is_inf(x: Tensor, *, detect_negative: int = 1, detect_positive: int = 1) -> Tensor:
    ends = [-math.inf] * bool(detect_negative) + [math.inf] * bool(detect_positive)
    return elementwise(lambda a: reduce(python.or_, [a == end for end in ends] or [False]), x, dtype="bool")


def _rounded(x: Tensor, dtype: str) -> Tensor:
    """As `astype`, but a cast that the model itself makes to f16 does round."""
    if x.is_constant and x.dtype in ("f16", "bf16") and dtype == "f32":
        return Encoding(x, dtype, current_label()).tensor()
    require(dtype == x.dtype or dtype not in PACKED_BITS, f"Kirsch does not have casts to {dtype}")
    return (
        elementwise(partial(f.call, "f16"), x, dtype=dtype)
        if dtype == "f16" != x.dtype
        else kb.astype(x, dtype)
    )


# Saturation and the rounding mode concern only the 8-bit floats.
@operator("Cast", allowed={"to": [number for number, name in KIR_TYPES.items() if name not in PACKED_BITS]})
def cast(x: Tensor, *, to: int, saturate: int = 1, round_mode: str = "") -> Tensor:
    return _rounded(x, KIR_TYPES[to])


@operator("CastLike", unread=[1])
def cast_like(x: Tensor, like: Tensor, *, saturate: int = 1, round_mode: str = "") -> Tensor:
    return _rounded(x, like.dtype)


@operator("Gelu", allowed={"approximate": ["none", "tanh"]})
def gelu(x: Tensor, *, approximate: str = "none") -> Tensor:
    return elementwise(f.gelu if approximate == "none" else _gelu_by_tanh, x)


@operator("com.microsoft.FastGelu")
def fast_gelu(x: Tensor, bias: Tensor | None = None) -> Tensor:
    require_one_type(x, bias)
    return gelu(elementwise(python.add, x, bias) if bias else x, approximate="tanh")


@operator("com.microsoft.BiasSplitGelu")
def bias_split_gelu(x: Tensor, bias: Tensor) -> Tensor:
    require_one_type(x, bias)
    halves = kb.split(elementwise(python.add, x, bias), [x.shape[-1] // 2] * 2, -1)
    return elementwise(lambda value, gate: value * f.gelu(gate), *halves)


def activated(x: Tensor, name: str, parameters: Sequence[float]) -> Tensor:
    """For the operators that name an activation in an attribute."""
    if name == "Clip":
        return clip(x, *parameters[:2])
    require(name in ACTIVATIONS, f"Kirsch does not have the activation {name}")
    activation: Tensor = OPERATORS[name].translate(
        x, **dict(zip(ACTIVATIONS[name][1], parameters, strict=False))
    )
    return activation


@operator("Identity")
def identity(x: Tensor) -> Tensor:
    return x


@operator("Dropout", static=["ratio", "training_mode"], most_outputs=2)
def dropout(
    x: Tensor, ratio: float | None = None, training_mode: bool = False, *, seed: int = 0, call: Call
) -> tuple[Tensor, Tensor]:
    require(not training_mode or ratio == 0, "it is in training mode, which Kirsch does not have")
    return x, kb.full(x.shape, 1, "bool" if call.version >= 10 else x.dtype)
