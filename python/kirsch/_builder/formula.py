"""The formula of one element, as objects. Operators and functions mean what they do in `.kir`."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from .sizes import Extent, Size, known
from .types import NUMPY_TYPES, held_type, is_float

# An Expr, a number or a Size. Numbers and sizes take their neighbour's type.
Value: TypeAlias = Any
Subscripts: TypeAlias = Sequence[Value]


def _operator(sign: str) -> tuple[Callable[[Expr, Value], Value], Callable[[Expr, Value], Value]]:
    return lambda a, b: _binary(sign, a, b), lambda b, a: _binary(sign, a, b)


class Expr:
    """`kind` is an operator's sign, or one of "index", "negate", "invert", "call", "read" and "reduce"."""

    __slots__ = ("is_index", "kind", "parts")
    __array_ufunc__ = None  # So that a NumPy scalar leaves the arithmetic to this class.

    def __init__(self, kind: str, parts: tuple[Any, ...], *, is_index: bool = False) -> None:
        self.kind, self.parts = kind, parts
        self.is_index = is_index  # Whether it is an integer made of indices and sizes alone.

    __add__, __radd__ = _operator("+")
    __sub__, __rsub__ = _operator("-")
    __mul__, __rmul__ = _operator("*")
    __truediv__, __rtruediv__ = _operator("/")
    __floordiv__, __rfloordiv__ = _operator("//")
    __mod__, __rmod__ = _operator("%")
    __pow__, __rpow__ = _operator("**")
    __lshift__, __rlshift__ = _operator("<<")
    __rshift__, __rrshift__ = _operator(">>")
    __and__, __rand__ = _operator("&")
    __or__, __ror__ = _operator("|")
    __xor__, __rxor__ = _operator("^")
    # A Size on the left of a comparison would take it for a question about shapes, so it stands on the right.
    __lt__, __le__, __gt__, __ge__ = (_operator(sign)[0] for sign in ("<", "<=", ">", ">="))

    def __eq__(self, other: Value) -> Value:
        return Expr("==", (self, other))

    def __ne__(self, other: Value) -> Value:
        return Expr("!=", (self, other))

    __hash__ = None  # type: ignore[assignment]

    def __neg__(self) -> Expr:
        return Expr("negate", (self,), is_index=self.is_index)

    def __invert__(self) -> Expr:
        return Expr("invert", (self,))

    def __abs__(self) -> Expr:
        return call("abs", self)

    def __bool__(self) -> bool:
        raise TypeError("an element has no value until its kernel runs")


def is_index(value: Value) -> bool:
    return value.is_index if isinstance(value, Expr) else isinstance(value, int | Size | np.integer)


def _binary(sign: str, a: Value, b: Value) -> Value:
    """Leaves out the zeros and ones of a subscript. Arithmetic on elements stays as it is written."""
    if sign not in ("+", "-", "*", "//", "%") or not (is_index(a) and is_index(b)):
        return Expr(sign, (a, b))
    left, right = (None if isinstance(value, Expr) else known(value) for value in (a, b))
    if (right == 0 and sign in ("+", "-")) or (right == 1 and sign in ("*", "//")):
        return a
    if (left == 0 and sign == "+") or (left == 1 and sign == "*"):
        return b
    if (0 in (left, right) and sign == "*") or (right == 1 and sign == "%"):
        return 0
    if right is not None and right < 0 and sign in ("+", "-"):
        return Expr("+" if sign == "-" else "-", (a, -right), is_index=True)
    return Expr(sign, (a, b), is_index=True)


def index(name: str, extent: Extent) -> Expr:
    """From 0 up to `extent`. Its name is a letter, perhaps with digits, and its own in a statement."""
    return Expr("index", (name, extent), is_index=True)


def indices(letter: str, extents: Iterable[Extent]) -> list[Expr]:
    return [index(f"{letter}{d}", extent) for d, extent in enumerate(extents)]


def flat_position(at: Subscripts, shape: Sequence[Extent]) -> Value:
    """In row-major order."""
    position: Value = 0
    stride: Extent = 1
    for subscript, extent in zip(reversed(at), reversed(shape), strict=True):
        position, stride = stride * subscript + position, stride * extent
    return position


def unravel(position: Value, shape: Sequence[Extent]) -> list[Value]:
    """The subscripts of a position in row-major order."""
    subscripts = []
    for d, extent in enumerate(shape):
        stride = math.prod(shape[d + 1 :])
        quotient = position if known(stride) == 1 else position // stride
        subscripts.append(quotient % extent if d else quotient)
    return subscripts


def call(name: str, *arguments: Value) -> Expr:
    """A function of the language, or a conversion to the type of this name."""
    return Expr("call", (name, *arguments))


def reduce(kind: str, over: Sequence[Expr], term: Value, below: Sequence[Value] = ()) -> Value:
    """`kind` is "sum", "max" or another of the language's. `below` may end each index early, by data."""
    return Expr("reduce", (kind, over, term, below)) if over else term


def literal(value: Any, dtype: str) -> Expr:
    """A number with a type, since bare ones would combine in f64."""
    if isinstance(value, Size) or not is_float(dtype):
        return call(held_type(dtype), value if isinstance(value, Size) else int(value))
    if dtype == "f32" and np.float32(shortest := float(str(np.float32(value)))) == np.float32(value):
        return call("f32", shortest)
    # NumPy has bf16 only from another package, which may be missing.
    return call(held_type(dtype), float(NUMPY_TYPES["f32" if dtype == "bf16" else dtype].type(value)))


def is_within(value: Value, low: Value, high: Value) -> Value:
    """`low <= value < high`."""
    value = value if isinstance(value, Expr) else i64(value)
    return (value >= low) & (value < high)


def all_of(conditions: Sequence[Expr]) -> Value:
    """There is at least one."""
    return conditions[0] if len(conditions) == 1 else all_of(conditions[:-1]) & conditions[-1]


def divide_toward_zero(a: Value, b: Value, dtype: str) -> Value:
    return a / b if is_float(dtype) else a // b if dtype.startswith("u") else (a - call("fmod", a, b)) // b


total = partial(reduce, "sum")
f32, i32, i64, u64 = (partial(call, name) for name in ("f32", "i32", "i64", "u64"))
where, pad, clip, minimum, maximum = (
    partial(call, n) for n in ("where", "pad", "clip", "minimum", "maximum")
)
floor, ceil, rint, sqrt, relu = (partial(call, name) for name in ("floor", "ceil", "round", "sqrt", "relu"))
exp, expm1, log, log1p = (partial(call, name) for name in ("exp", "expm1", "log", "log1p"))
tanh, sigmoid, gelu = (partial(call, name) for name in ("tanh", "sigmoid", "gelu"))
