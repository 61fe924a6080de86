"""Operators that work on each element, and those that make a tensor from numbers."""

import math
import operator as python
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from ... import _builder as kb
from ..._builder import Extent, Size, Tensor, require
from ..._builder import formula as f
from ..._builder.types import compute_type, is_float
from .factors import aligned, merged
from .registry import operator
from .types import Operand, common_type, converted, element, number

Function = Callable[..., f.Value]


def pointwise(function: Function, dtype: str, *operands: Operand, types: Sequence[str] = ()) -> Tensor:
    """The function gets the operands in these `types`: by default, the one in which `dtype` computes."""
    tensors, factors = aligned([x for x in operands if isinstance(x, Tensor)] or [full(dtype, [], 0)])
    rest = iter(tensors)
    fine = [next(rest) if isinstance(x, Tensor) else x for x in operands]
    wanted = types or [compute_type(dtype)] * len(operands)

    def body(at: list[f.Expr]) -> f.Value:
        return function(*(element(x, at, own) for x, own in zip(fine, wanted, strict=True)))

    return merged(kb.let([extent for run in factors for extent in run], dtype, body), factors)


def _applying(function: Function) -> Callable[..., Tensor]:
    return lambda dtype, *operands: pointwise(function, dtype, *operands)


def _testing(function: Function) -> Callable[..., Tensor]:
    def apply(dtype: str, *operands: Operand) -> Tensor:
        common = common_type(*operands)
        return pointwise(function, dtype, *operands, types=[common] * len(operands))

    return apply


def _logical(function: Function) -> Callable[..., Tensor]:
    return lambda dtype, *operands: pointwise(function, dtype, *operands, types=["bool"] * len(operands))


def _hard_gate(x: f.Expr) -> f.Value:
    return f.clip(x + 3, 0, 6)


_SAME_NAMES = (
    "abs sqrt rsqrt exp exp2 expm1 log log1p log2 log10 erf erfc sigmoid relu floor ceil trunc copysign "
    "hypot sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh minimum maximum"
)
_FUNCTIONS: dict[str, Function] = {name: partial(f.call, name) for name in _SAME_NAMES.split()} | {
    "round.default": f.rint,
    "neg": python.neg,
    "mul": python.mul,
    "div.Tensor": python.truediv,
    "div.Scalar": python.truediv,
    "reciprocal": lambda x: 1 / x,
    "bitwise_and": python.and_,
    "bitwise_or": python.or_,
    "bitwise_xor": python.xor,
    "bitwise_not": python.invert,
    "prims.fma": lambda a, b, c: a * b + c,
    "clamp_min": f.maximum,
    "clamp_max": f.minimum,
    "hardtanh": f.clip,
    "silu": lambda x: x * f.sigmoid(x),
    "hardsigmoid": lambda x: _hard_gate(x) * (1 / 6),
    "hardswish": lambda x: x * _hard_gate(x) * (1 / 6),
    "leaky_relu": lambda x, slope: f.where(x > 0, x, x * slope),
    "threshold_backward": lambda gradient, x, threshold: f.where(x <= threshold, 0, gradient),
}
_TESTS: dict[str, Function] = {name: getattr(python, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
_TESTS |= {name: partial(f.call, name) for name in ("isnan", "isinf")}
_LOGIC: dict[str, Function] = {"and": python.and_, "or": python.or_, "xor": python.xor, "not": python.invert}

for _name, _function in _FUNCTIONS.items():
    operator(_name)(_applying(_function))
for _name, _function in _TESTS.items():
    operator(_name)(_testing(_function))
for _name, _function in _LOGIC.items():
    operator(f"logical_{_name}")(_logical(_function))


def _combined(combine: Function, dtype: str, a: Operand, b: Operand, alpha: Operand = 1) -> Tensor:
    if not isinstance(alpha, Size) and alpha == 1:
        return pointwise(combine, dtype, a, b)
    return pointwise(lambda x, y, scale: combine(x, y * scale), dtype, a, b, alpha)


operator("add")(partial(_combined, python.add))
operator("sub")(partial(_combined, python.sub))


@operator("rsub")
def rsub(dtype: str, a: Operand, b: Operand, alpha: Operand = 1) -> Tensor:
    return _combined(python.sub, dtype, b, a, alpha)


@operator("sign", "sgn")
def sign(dtype: str, x: Tensor) -> Tensor:
    return x if dtype == "bool" else pointwise(lambda a: f.where(a == a, f.call("sign", a), 0), dtype, x)


def _require_divisor(dtype: str, divisor: Operand) -> None:
    """PyTorch raises an error where the language would give 0."""
    is_safe = is_float(dtype) or (not isinstance(divisor, Tensor) and divisor != 0)
    require(is_safe, "an integer divisor may be 0")


@operator("div.Tensor_mode", "div.Scalar_mode", "floor_divide")
def rounded_quotient(dtype: str, a: Operand, b: Operand, rounding_mode: str | None = "floor") -> Tensor:
    _require_divisor(dtype, b)
    if rounding_mode != "trunc":
        return pointwise(python.floordiv if rounding_mode else python.truediv, dtype, a, b)
    if is_float(dtype):
        return pointwise(lambda x, y: f.call("trunc", f.call(dtype, x / y)), dtype, a, b)
    return pointwise(lambda x, y: f.divide_toward_zero(x, y, dtype), dtype, a, b)


def _remainder(function: Function, dtype: str, a: Operand, b: Operand) -> Tensor:
    _require_divisor(dtype, b)
    return pointwise(function, dtype, a, b, types=[dtype, dtype])


operator("remainder")(partial(_remainder, python.mod))
operator("fmod")(partial(_remainder, partial(f.call, "fmod")))


@operator("pow")
def power(dtype: str, base: Operand, exponent: Operand) -> Tensor:
    require(dtype != "bool", "Kirsch has no powers of bools")
    return pointwise(python.pow, dtype, base, exponent)


@operator("gelu")
def gelu(dtype: str, x: Tensor, approximate: str) -> Tensor:
    def by_tanh(a: f.Expr) -> f.Value:
        scale = math.sqrt(8 / math.pi)
        return a * f.sigmoid(a * (a * a * (0.044715 * scale) + scale))

    return pointwise(by_tanh if approximate == "tanh" else f.gelu, dtype, x)


@operator("clamp")
def clamp(dtype: str, x: Tensor, low: Operand | None, high: Operand | None) -> Tensor:
    if low is not None and high is not None:
        return pointwise(lambda a, b, c: f.minimum(f.maximum(a, b), c), dtype, x, low, high)
    bound = high if low is None else low
    assert bound is not None
    return pointwise(f.minimum if low is None else f.maximum, dtype, x, bound)


@operator("where.self")
def where(dtype: str, condition: Tensor, a: Operand, b: Operand) -> Tensor:
    return pointwise(f.where, dtype, condition, a, b, types=["bool", dtype, dtype])


@operator("masked_fill")
def masked_fill(dtype: str, x: Tensor, mask: Tensor, value: Operand) -> Tensor:
    return where(dtype, mask, value, x)


@operator("_to_copy", "clone", "lift_fresh_copy", "prims.convert_element_type")
def to_type(dtype: str, x: Tensor) -> Tensor:
    return x if x.dtype == dtype else pointwise(lambda a: a, dtype, x, types=[dtype])


@operator("copy.default")
def copy(dtype: str, x: Tensor, source: Tensor) -> Tensor:
    return kb.broadcast_to(to_type(dtype, source), x.shape)


@operator("full")
def full(dtype: str, shape: Sequence[Extent], value: Operand) -> Tensor:
    return kb.let(shape, dtype, lambda at: element(value, at, dtype))


def _register_filled(name: str, value: int) -> None:
    operator(name)(lambda dtype, shape: full(dtype, shape, value))
    operator(f"{name}_like")(lambda dtype, x: full(dtype, x.shape, value))
    operator(f"new_{name}")(lambda dtype, x, shape: full(dtype, shape, value))


_register_filled("zeros", 0)
_register_filled("ones", 1)
operator("full_like", "fill")(lambda dtype, x, value: full(dtype, x.shape, value))
operator("zero")(lambda dtype, x: full(dtype, x.shape, 0))
operator("new_full")(lambda dtype, x, shape, value: full(dtype, shape, value))
operator("scalar_tensor")(lambda dtype, value: full(dtype, [], value))


@operator("arange.start", "arange.start_step")
def arange(dtype: str, start: Any, end: Any, step: Any = 1) -> Tensor:
    if not any(isinstance(n, float) for n in (start, end, step)):
        return kb.let([-((start - end) // step)], dtype, lambda at: f.call(dtype, at[0] * step + start))
    require(is_float(dtype), "it counts integers by floats")
    first, last, apart = (float(n) for n in (start, end, step))

    def body(at: list[f.Expr]) -> f.Value:
        return converted(f.call("f64", at[0]) * number(apart, "f64") + first, "f64", dtype)

    return kb.let([math.ceil((last - first) / apart)], dtype, body)


operator("arange.default")(lambda dtype, end: arange(dtype, 0, end))


@operator("prims.iota")
def iota(dtype: str, length: Extent, start: Extent, step: Extent) -> Tensor:
    return arange(dtype, start, start + length * step, step)
