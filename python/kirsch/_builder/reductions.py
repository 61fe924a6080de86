"""Reductions over axes, and running ones."""

import math
import operator
from collections.abc import Callable, Collection, Sequence

from . import formula as f
from .checks import require
from .indexing import Span, sliced, with_item
from .shapes import full, reshape
from .sizes import Extent
from .tensor import Tensor, astype, broadcast_subscripts, declare, define, elementwise, let, widened
from .types import NUMPY_TYPES, compute_type, highest, is_float, lowest

Function = Callable[..., f.Value]
COMBINATIONS: dict[str, Function] = {
    "sum": operator.add,
    "prod": operator.mul,
    "max": f.maximum,
    "min": f.minimum,
}


def identity_of(kind: str, dtype: str) -> float:
    return {"sum": 0, "prod": 1, "max": lowest(dtype), "min": highest(dtype)}[kind]


def _same(value: f.Value) -> f.Value:
    return value


def reduced(
    kind: str,
    operands: Sequence[Tensor],
    axes: Collection[int],
    term: Function = _same,
    then: Function = _same,
    *,
    dtype: str = "",
    keepdims: bool = True,
) -> Tensor:
    """Reduces a function of the operands' elements over some axes of the first, and applies `then`."""
    x = operands[0]
    kept = [d for d in range(x.rank) if keepdims or d not in axes]
    shape = [1 if d in axes else x.shape[d] for d in kept]
    if kind in ("max", "min") and math.prod(x.shape[d] for d in axes) == 0:
        return elementwise(then, full(shape, identity_of(kind, x.dtype), x.dtype), dtype=dtype)
    over = {d: f.index(f"k{d}", x.shape[d]) for d in sorted(axes)}

    def body(at: list[f.Expr]) -> f.Value:
        point = [over[d] if d in axes else at[kept.index(d)] for d in range(x.rank)]
        reads = [t.inlined(broadcast_subscripts(t.shape, point)) for t in operands]
        return then(f.reduce(kind, list(over.values()), term(*reads)))

    return let(shape, dtype or x.dtype, body)


def float_mean(
    operands: Sequence[Tensor], axes: Collection[int], term: Function = _same, then: Function = _same
) -> Tensor:
    """It keeps the axes, and is not rounded to 16 bits."""
    x = operands[0]
    count, dtype = math.prod(x.shape[d] for d in axes), compute_type(x.dtype)
    convert = _same if dtype == x.dtype else f.f32
    return reduced("sum", operands, axes, term, lambda total: convert(then(total / count)), dtype=dtype)


def _integer_mean(x: Tensor, axes: Collection[int], count: Extent, keepdims: bool) -> Tensor:
    """Exact, and rounded toward zero. A sum of 64-bit values could overflow, so each is divided first."""
    if NUMPY_TYPES[x.dtype].itemsize < 8:
        total = reduced("sum", [x], axes, f.i64, dtype="i64", keepdims=keepdims)
        return elementwise(lambda value: f.divide_toward_zero(value, count, "i64"), total, dtype=x.dtype)
    wholes = reduced("sum", [x], axes, lambda value: value // count, keepdims=keepdims)
    rests = reduced("sum", [x], axes, lambda value: value % count, keepdims=keepdims)

    def rounded(whole: f.Expr, rest: f.Expr) -> f.Value:
        floor = whole + rest // count
        return floor + ((floor < 0) & (rest % count != 0))

    return elementwise(rounded, wholes, rests)


def mean(x: Tensor, axes: Collection[int], *, keepdims: bool = True) -> Tensor:
    """In the tensor's own type."""
    count = math.prod(x.shape[d] for d in axes)
    if not is_float(x.dtype):
        return _integer_mean(x, axes, count, keepdims)
    return reduced("sum", [x], axes, then=lambda total: total / count, keepdims=keepdims)


def log_of_shifted_sum(x: Tensor, top: Tensor, axes: Collection[int]) -> Tensor:
    """log(sum(exp(x - top))). The 1 that the maximum adds is kept apart, or it would swamp small terms."""
    rest = reduced("sum", [x, top], axes, lambda a, b: f.where(a == b, 0, f.exp(a - b)))
    ties = reduced("sum", [x, top], axes, lambda a, b: f.call(x.dtype, a == b))
    return elementwise(lambda a, b: f.log1p(a + (b - 1)), rest, ties)


def log_sum_exp(x: Tensor, axes: Collection[int], *, keepdims: bool = True) -> Tensor:
    wide = astype(x, compute_type(x.dtype) if is_float(x.dtype) else "f64")
    top = elementwise(lambda a: f.where(f.call("isfinite", a), a, 0), reduced("max", [wide], axes))
    result = elementwise(operator.add, log_of_shifted_sum(wide, top, axes), top, dtype=x.dtype)
    return result if keepdims else reshape(result, [n for d, n in enumerate(x.shape) if d not in axes])


def arg_reduced(
    kind: str, x: Tensor, axis: int, *, keepdims: bool = True, takes_last: bool = False
) -> Tensor:
    """`kind` is "argmax" or "argmin"."""
    axis = x.axis(axis)
    last = x.shape[axis] - 1
    require(last >= 0, f"axis {axis} is empty")
    if not takes_last:
        return reduced(kind, [x], [axis], dtype="i64", keepdims=keepdims)
    backwards = sliced(x, {axis: Span(last, last + 1, -1)})
    return reduced(kind, [backwards], [axis], then=lambda n: last - n, dtype="i64", keepdims=keepdims)


def accumulate(
    kind: str, x: Tensor, axis: int, *, is_exclusive: bool = False, is_reversed: bool = False
) -> Tensor:
    """A running sum, product or extreme."""
    axis, wide = x.axis(axis), widened(x)
    running, identity = declare(x.shape, wide.dtype), f.literal(identity_of(kind, wide.dtype), wide.dtype)

    def earlier(at: list[f.Expr]) -> f.Value:
        return f.pad(running[with_item(at, axis, at[axis] + (1 if is_reversed else -1))], identity)

    define(running, lambda at: COMBINATIONS[kind](earlier(at), wide[at]))
    return astype(let(x.shape, wide.dtype, earlier) if is_exclusive else running, x.dtype)
