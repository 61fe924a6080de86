"""The Reduce family, ArgMax and ArgMin, and running sums."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from .._program import Program, Tensor, affine, broadcast_subscripts, reduction, require
from .._sizes import Extent, known, value_of
from .._types import NUMPY_TYPES, compute_type, highest, is_float, lowest
from .elementwise import convert, divide
from .indexing import Span, sliced, with_item
from .registry import Translator, operator
from .shapes import filled, reshaped

# A running sum over a symbolic axis serves lengths up to 2 to this power, or to that of the one at hand.
_LEAST_STEPS_FOR_ANY_LENGTH = 10


def reduced(
    program: Program,
    kind: str,
    term: str,
    operands: Sequence[Tensor],
    axes: Collection[int],
    *,
    then: str = "{}",
    dtype: str = "",
    keepdims: int = 1,
) -> Tensor:
    """Reduces a formula of the operands over some axes of the first, and applies the formula `then`."""
    x = operands[0]
    kept = [d for d in range(x.rank) if keepdims or d not in axes]
    indices = {d: f"k{d}" for d in x.order if d in axes}

    def body(at: list[str]) -> str:
        point = [indices[d] if d in axes else at[kept.index(d)] for d in range(x.rank)]
        reads = [program.formula(t, broadcast_subscripts(t.shape, point)) for t in operands]
        return then.format(
            reduction(kind, {index: x.shape[d] for d, index in indices.items()}, term.format(*reads))
        )

    shape = tuple(1 if d in axes else x.shape[d] for d in kept)
    like = (
        x
        if keepdims
        else replace(x, shape=shape, order=tuple(kept.index(d) for d in x.order if d in kept), index_names=())
    )
    return program.let(shape, dtype or x.dtype, body, like)


def mean(
    program: Program, term: str, operands: Sequence[Tensor], axes: Collection[int], then: str = "{}"
) -> Tensor:
    """For floats. It keeps the axes, and is not rounded to 16 bits."""
    x = operands[0]
    then = then.format(f"{{}} / {math.prod(x.shape[d] for d in axes)}")
    dtype = compute_type(x.dtype)
    return reduced(
        program, "sum", term, operands, axes, then=then if dtype == x.dtype else f"f32({then})", dtype=dtype
    )


def log_of_shifted_sum(program: Program, x: Tensor, top: Tensor, axes: Collection[int]) -> Tensor:
    """log(sum(exp(x - top))). The 1 that the maximum adds is kept apart, or it would swamp small terms."""
    rest = reduced(program, "sum", "where({0} == {1}, 0, exp({0} - {1}))", [x, top], axes)
    ties = reduced(program, "sum", x.dtype + "({0} == {1})", [x, top], axes)
    return program.map("log1p({0} + ({1} - 1))", rest, ties)


def _integer_mean(program: Program, x: Tensor, axes: Collection[int], count: Extent, keepdims: int) -> Tensor:
    """Exact, and rounded toward zero. A sum of 64-bit values could overflow, so each is divided first."""
    if NUMPY_TYPES[x.dtype].itemsize < 8:
        total = reduced(program, "sum", "i64({0})", [x], axes, dtype="i64", keepdims=keepdims)
        return program.map(divide("{0}", str(count), "i64"), total, dtype=x.dtype)
    wholes, rests = (
        reduced(program, "sum", f"{{0}} {sign} {count}", [x], axes, keepdims=keepdims) for sign in ("//", "%")
    )
    floor = f"({{0}} + {{1}} // {count})"
    return program.map(f"{floor} + (({floor} < 0) & ({{1}} % {count} != 0))", wholes, rests)


def _log_sum_exp(program: Program, x: Tensor, axes: Collection[int], keepdims: int) -> Tensor:
    wide = convert(program, x, compute_type(x.dtype) if is_float(x.dtype) else "f64")
    top = program.map("where(isfinite({0}), {0}, 0)", reduced(program, "max", "{0}", [wide], axes))
    result = program.map("{0} + {1}", log_of_shifted_sum(program, wide, top, axes), top, dtype=x.dtype)
    return (
        result if keepdims else reshaped(program, result, [n for d, n in enumerate(x.shape) if d not in axes])
    )


# By operator: the reduction, its term, and what is done to its result.
_REDUCTIONS = {
    "ReduceL1": ("sum", "abs({0})", "{}"),
    "ReduceL2": ("sum", "{0} * {0}", "sqrt({})"),
    "ReduceLogSum": ("sum", "{0}", "log({})"),
    "ReduceLogSumExp": ("sum", "exp({0})", "log({})"),
    "ReduceMax": ("max", "{0}", "{}"),
    "ReduceMean": ("sum", "{0}", "{} / COUNT"),
    "ReduceMin": ("min", "{0}", "{}"),
    "ReduceProd": ("prod", "{0}", "{}"),
    "ReduceSum": ("sum", "{0}", "{}"),
    "ReduceSumSquare": ("sum", "{0} * {0}", "{}"),
}


def _reducer(name: str) -> Translator:
    kind, term, then = _REDUCTIONS[name]

    def translate(
        program: Program,
        x: Tensor,
        axes: list[int] | None = None,
        *,
        keepdims: int = 1,
        noop_with_empty_axes: int = 0,
    ) -> Tensor:
        listed = np.ravel([] if axes is None else axes).tolist()
        chosen = set(map(x.axis, listed) if listed or noop_with_empty_axes else range(x.rank))
        count = math.prod(x.shape[d] for d in chosen)
        if kind in ("max", "min") and count == 0:
            shape = [1 if d in chosen else n for d, n in enumerate(x.shape) if keepdims or d not in chosen]
            value = np.array(lowest(x.dtype) if kind == "max" else highest(x.dtype), NUMPY_TYPES[x.dtype])
            return filled(program, shape, value)
        if name == "ReduceLogSumExp" and count > 0:
            return _log_sum_exp(program, x, chosen, keepdims)
        if name == "ReduceMean" and not is_float(x.dtype):
            return _integer_mean(program, x, chosen, count, keepdims)
        # A sum of integers on its way to a root or a logarithm must not wrap.
        operand = convert(program, x, "f64") if then != "{}" and not is_float(x.dtype) else x
        last = then.replace("COUNT", str(count))
        return reduced(program, kind, term, [operand], chosen, then=last, dtype=x.dtype, keepdims=keepdims)

    return translate


def _arg_reducer(kind: str) -> Translator:
    def translate(
        program: Program, x: Tensor, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0
    ) -> Tensor:
        axis = x.axis(axis)
        last = x.shape[axis] - 1
        require(last >= 0, f"axis {axis} is empty")
        if select_last_index:
            x = sliced(program, x, {axis: Span(last, last + 1, -1)})
        then = f"{last} - {{}}" if select_last_index else "{}"
        return reduced(program, kind, "{0}", [x], [axis], then=then, dtype="i64", keepdims=keepdims)

    return translate


for _name in _REDUCTIONS:
    operator(_name, static=["axes"])(_reducer(_name))
for _name in ("ArgMax", "ArgMin"):
    operator(_name)(_arg_reducer(_name.lower()))


@operator("CumSum", static=["axis"])
def cumulative_sum(program: Program, x: Tensor, axis: int, *, exclusive: int = 0, reverse: int = 0) -> Tensor:
    axis = x.axis(np.array(axis).item())
    direction = 1 if reverse else -1

    def add_shifted(t: Tensor, own: str, distance: int) -> Tensor:
        def body(at: list[str]) -> str:
            other = program.element(
                t, with_item(at, axis, affine((1, at[axis]), offset=direction * distance))
            )
            return own.format(program.element(t, at)) + f"pad({other}, 0)"

        return program.let(t.shape, t.dtype, body, t)

    # After the step with distance d, each element holds the sum of the 2 * d up to it.
    total = convert(program, x, compute_type(x.dtype))
    extent = x.shape[axis]
    steps = max((value_of(extent) - 1).bit_length(), _LEAST_STEPS_FOR_ANY_LENGTH * (known(extent) is None))
    require(extent <= 2**steps, "its axis is too long")
    for power in range(steps):
        total = add_shifted(total, "{} + ", 2**power)
    return convert(program, add_shifted(total, "", 1) if exclusive else total, x.dtype)
