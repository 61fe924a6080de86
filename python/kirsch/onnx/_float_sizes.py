"""Arithmetic on shapes that exporters write in floats, such as `floor(float(n) * 0.5)`.

It stays symbolic for as long as floats compute it exactly.
"""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from .._builder import Extent, Size

# An f32 holds each whole number below this.
_EXACT = 1 << 24
_MOST_DENOMINATOR = 1 << 10


class InexactError(ArithmeticError):
    """Floats would round the result."""


@dataclass(frozen=True)
class Ratio:
    """A size over a number. A whole one is a Size instead."""

    numerator: Extent
    denominator: int

    def __float__(self) -> float:
        return int(self.numerator) / self.denominator


def _ratio_of(value: Any) -> Ratio:
    if isinstance(value, Size | Ratio):
        return value if isinstance(value, Ratio) else Ratio(value, 1)
    if not math.isfinite(value) or Fraction(value).denominator > _MOST_DENOMINATOR:
        raise InexactError
    return Ratio(*Fraction(value).as_integer_ratio())


def _exact(value: Any) -> Ratio:
    """A quotient by another number than a power of two is rounded, and good only for being made whole."""
    ratio = _ratio_of(value)
    if ratio.denominator.bit_count() != 1:
        raise InexactError
    return ratio


def _result(numerator: Extent, denominator: int) -> Extent | Ratio:
    if not -_EXACT < numerator < _EXACT or denominator > _MOST_DENOMINATOR:
        raise InexactError
    return numerator if denominator == 1 else Ratio(numerator, denominator)


def _sum(combine: Callable[[Extent, Extent], Extent]) -> Callable[[Any, Any], Extent | Ratio]:
    def compute(first: Any, second: Any) -> Extent | Ratio:
        a, b = _exact(first), _exact(second)
        common = max(a.denominator, b.denominator)
        return _result(combine(*(r.numerator * (common // r.denominator) for r in (a, b))), common)

    return compute


def _multiply(first: Any, second: Any) -> Extent | Ratio:
    a, b = _exact(first), _exact(second)
    return _result(a.numerator * b.numerator, a.denominator * b.denominator)


def _divide(first: Any, second: Any) -> Extent | Ratio:
    a, b = _exact(first), _exact(second)
    if isinstance(b.numerator, Size) or b.numerator <= 0:
        raise InexactError
    return _result(a.numerator * b.denominator, a.denominator * b.numerator)


def _floor(value: Any) -> Extent:
    ratio = _ratio_of(value)
    return ratio.numerator // ratio.denominator


def _ceil(value: Any) -> Extent:
    ratio = _ratio_of(value)
    return -(-ratio.numerator // ratio.denominator)


def to_float(size: Extent) -> Extent | Ratio:
    return _result(size, 1)


def to_integer(value: Any) -> Extent:
    return _ceil(value) if _ratio_of(value).numerator < 0 else _floor(value)


FLOAT_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "Add": _sum(operator.add),
    "Sub": _sum(operator.sub),
    "Mul": _multiply,
    "Div": _divide,
    "Floor": _floor,
    "Ceil": _ceil,
}
