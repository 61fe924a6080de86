"""Softmax and the normalisations. Their steps are done in at least 32 bits."""

import operator
from collections.abc import Collection

from . import formula as f
from .checks import require
from .reductions import float_mean, log_of_shifted_sum, reduced
from .sizes import is_empty, key_of
from .tensor import Tensor, broadcast_shape, elementwise, widened
from .types import held_type


def softmax(x: Tensor, axes: Collection[int]) -> Tensor:
    if is_empty(x.shape):
        return x
    wide = widened(x)
    e = elementwise(lambda a, top: f.exp(a - top), wide, reduced("max", [wide], axes))
    return elementwise(operator.truediv, e, reduced("sum", [e], axes), dtype=x.dtype)


def log_softmax(x: Tensor, axes: Collection[int]) -> Tensor:
    if is_empty(x.shape):
        return x
    wide = widened(x)
    top = reduced("max", [wide], axes)
    return elementwise(
        lambda a, b, c: a - b - c, wide, top, log_of_shifted_sum(wide, top, axes), dtype=x.dtype
    )


def standardized(x: Tensor, axes: Collection[int], epsilon: f.Value) -> list[Tensor]:
    """(x - mean) / deviation, the mean, and 1 / deviation."""
    wide = widened(x)
    average = float_mean([wide], axes)
    inverse = float_mean([wide, average], axes, lambda a, b: (a - b) ** 2, lambda v: 1 / f.sqrt(v + epsilon))
    return [elementwise(lambda a, b, c: (a - b) * c, wide, average, inverse), average, inverse]


def root_mean_square_scaled(x: Tensor, axes: Collection[int], epsilon: f.Value) -> list[Tensor]:
    """x / its root mean square, and 1 / that."""
    wide = widened(x)
    inverse = float_mean([wide], axes, lambda a: a**2, lambda v: 1 / f.sqrt(v + epsilon))
    return [elementwise(operator.mul, wide, inverse), inverse]


def scaled(x: Tensor, scale: Tensor, bias: Tensor | None, dtype: str) -> Tensor:
    operands = [x, scale, bias] if bias else [x, scale]
    require(
        key_of(broadcast_shape(t.shape for t in operands)) == key_of(x.shape),
        "its scale and bias must broadcast to its data",
    )

    def function(a: f.Expr, b: f.Expr, *shift: f.Expr) -> f.Value:
        value = a * b + shift[0] if shift else a * b
        return value if scale.dtype == dtype else f.call(held_type(dtype), value)

    return elementwise(function, *operands, dtype=dtype)
