"""Operators that pick, join or pad elements."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from .._program import Program, Subscripts, Tensor, affine, require
from .._sizes import FARTHEST, Extent, is_empty, key_of, known, must_equal, varies
from .._types import literal
from .elementwise import require_one_type
from .registry import operator

# Joining is a chain of `pad`s, each inside the last, and every element of the result tests them all.
_MOST_PARTS_JOINED_AT_ONCE = 16


def with_item(items: Sequence[str], position: int, *new: str) -> list[str]:
    return [*items[:position], *new, *items[position + 1 :]]


class Span(NamedTuple):
    """As a `range`, but of extents."""

    start: Extent
    length: Extent
    step: int = 1


def sliced(program: Program, x: Tensor, positions: dict[int, Span]) -> Tensor:
    """`positions` has those that are kept of some axes."""
    spans = [positions.get(d, Span(0, extent)) for d, extent in enumerate(x.shape)]
    if all(key_of(span) == key_of((0, extent, 1)) for span, extent in zip(spans, x.shape, strict=True)):
        return x
    if x.is_constant and not any(map(varies, spans)):
        kept = tuple(slice(int(span.start), None, span.step) for span in spans)
        return Tensor.constant(x.array[kept][tuple(slice(int(span.length)) for span in spans)].copy(), x.name)

    def body(at: list[str]) -> str:
        return program.element(
            x,
            [
                affine((s.step if known(s.length) not in (0, 1) else 1, i), offset=s.start)
                for s, i in zip(spans, at, strict=True)
            ],
        )

    return program.let([span.length for span in spans], x.dtype, body, x)


def _span_between(start: Extent, end: Extent, step: int, extent: Extent) -> Span:
    require(step != 0, "its step is 0")

    def clamped(position: Extent, least: int, most: Extent) -> Extent:
        if position < 0:  # From further back than any axis is long, it is the first element.
            return min(max(position + extent, least), most) if position >= -FARTHEST else min(least, most)
        return min(position, most)

    if step > 0:
        start, end = clamped(start, 0, extent), clamped(end, 0, extent)
    else:
        # Going backwards from before the first element, ONNX takes that element and Python none.
        start, end = clamped(start, 0, extent - 1), clamped(end, -1, extent - 1)
    return Span(start, max(-((start - end) // step), 0), step)


@operator("Slice", static=["starts", "ends", "axes", "steps"])
def slice_(
    program: Program,
    x: Tensor,
    starts: list[Extent],
    ends: list[Extent],
    axes: list[int] | None = None,
    steps: list[int] | None = None,
) -> Tensor:
    axes = list(range(len(starts))) if axes is None else axes
    steps = [1] * len(starts) if steps is None else steps
    require(
        len(starts) == len(ends) == len(axes) == len(steps),
        "its starts, ends, axes and steps must be as many",
    )
    positions = {}
    for axis, start, end, step in zip(map(x.axis, axes), starts, ends, steps, strict=True):
        positions[axis] = _span_between(start, end, int(step), x.shape[axis])
    return sliced(program, x, positions)


@operator("Split", static=["split"], most_outputs=None)
def split_(
    program: Program, x: Tensor, split: list[Extent] | None = None, *, axis: int = 0, num_outputs: int = 0
) -> list[Tensor]:
    axis, count = x.axis(axis), num_outputs or program.output_count
    extent = x.shape[axis]
    require(count == program.output_count, f"its num_outputs is {count}, but it has {program.output_count}")
    if not split:
        each = -(-extent // count) if program.version >= 18 else extent // count
        split = [max(min(each, extent - n * each), 0) for n in range(count)]
    require(
        must_equal(sum(split), extent) and len(split) == count and all(size >= 0 for size in split),
        f"{extent} is not {count} parts of {split}",
    )
    return [
        sliced(program, x, {axis: Span(end - size, size)})
        for size, end in zip(split, accumulate(split), strict=True)
    ]


@operator("Concat")
def concat(program: Program, *parts: Tensor, axis: int) -> Tensor:
    require_one_type(*parts)
    axis = parts[0].axis(axis)
    first = parts[0]
    agree = all(
        part.rank == first.rank
        and all(must_equal(part.shape[d], first.shape[d]) for d in range(first.rank) if d != axis)
        for part in parts
    )
    require(agree, f"its operands' shapes may differ only in axis {axis}")
    if all(part.is_constant for part in parts):
        return Tensor.constant(np.concatenate([part.array for part in parts], axis))
    parts = tuple(part for part in parts if known(part.shape[axis]) != 0) or parts[:1]
    if len(parts) == 1:
        return parts[0]
    if len(parts) > (most := _MOST_PARTS_JOINED_AT_ONCE):
        groups = [concat(program, *parts[n : n + most], axis=axis) for n in range(0, len(parts), most)]
        return concat(program, *groups, axis=axis)
    starts = [0, *accumulate(part.shape[axis] for part in parts)]

    def body(at: list[str]) -> str:
        reads = [
            program.element(part, with_item(at, axis, affine((1, at[axis]), offset=-start)))
            for part, start in zip(parts, starts, strict=False)
        ]
        return "".join(f"pad({read}, " for read in reads[:-1]) + reads[-1] + ")" * (len(reads) - 1)

    shape = [*parts[0].shape[:axis], starts[-1], *parts[0].shape[axis + 1 :]]
    return program.let(shape, parts[0].dtype, body, max(parts, key=lambda part: part.order))


def _padded_position(position: str, extent: Extent, mode: str) -> str:
    require(extent > 0, f"an empty axis cannot be padded in mode {mode}")
    if mode == "wrap":
        return f"({position}) % {extent}"
    if mode == "edge" or extent == 1:
        return f"clip({position}, 0, {extent - 1})"
    return f"{extent - 1} - abs(({position}) % {2 * extent - 2} - {extent - 1})"


@operator("Pad", static=["pads", "axes"], allowed={"mode": ["constant", "reflect", "edge", "wrap"]})
def pad(
    program: Program,
    x: Tensor,
    pads: list[Extent],
    constant_value: Tensor | None = None,
    axes: list[int] | None = None,
    *,
    mode: str = "constant",
    value: float = 0.0,
) -> Tensor:
    axes = list(range(x.rank) if axes is None else map(x.axis, axes))
    require(len(pads) == 2 * len(axes), f"it needs two pads for each of {len(axes)} axes, not {pads}")
    sides = {axis: (pads[n], pads[n + len(axes)]) for n, axis in enumerate(axes)}
    shape = [extent + sum(sides.get(d, ())) for d, extent in enumerate(x.shape)]
    if mode != "constant":  # Negative pads crop, and what is left is repeated.
        x = sliced(
            program,
            x,
            {d: Span(max(-a, 0), max(x.shape[d] + min(a, 0) + min(b, 0), 0)) for d, (a, b) in sides.items()},
        )
        sides = {d: (max(a, 0), max(b, 0)) for d, (a, b) in sides.items()}

    def body(at: list[str]) -> str:
        subscripts = list(at)
        for d, (before, after) in sides.items():
            subscripts[d] = affine((1, at[d]), offset=-before)
            if mode != "constant" and key_of([before, after]) != (0, 0):
                subscripts[d] = _padded_position(subscripts[d], x.shape[d], mode)
        if mode != "constant":
            return program.element(x, subscripts)
        if constant_value is None or is_empty(constant_value.shape):
            return f"pad({program.element(x, subscripts)}, {literal(value, x.dtype)})"
        require_one_type(x, constant_value)
        outside = program.value(constant_value, ["0"] * constant_value.rank)
        return f"pad({program.element(x, subscripts)}, {outside})"

    return program.let(shape, x.dtype, body, x)


def _checked_indices(indices: Tensor, extent: Extent) -> Tensor:
    """Constant indices are checked now, and counted from the start; the kernel does that for others."""
    require(indices.dtype in ("i32", "i64"), "its indices must be int32 or int64")
    if not indices.is_constant:
        return indices
    array = indices.array
    is_inside = array.size == 0 or (-extent <= int(array.min()) and int(array.max()) < extent)
    require(is_inside, f"an index is not from {-extent} to {extent - 1}")
    count = known(extent)
    return (
        indices if count is None else Tensor.constant(np.where(array < 0, array + count, array), indices.name)
    )


@operator("Gather")
def gather(program: Program, x: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    axis = x.axis(axis)
    indices = _checked_indices(indices, x.shape[axis])
    if x.is_constant and indices.is_constant:
        return Tensor.constant(np.take(x.array, indices.array, axis), x.name)
    end = axis + indices.rank

    def position(at: Subscripts) -> str:
        if indices.is_constant and indices.rank <= 1 and indices.array.size > 0:
            first, steps = int(indices.array.flat[0]), np.diff(indices.array.ravel())
            if (steps == steps[:1]).all() and (first < 0) == (indices.array.flat[-1] < 0):
                return affine(
                    *((int(step), at[0]) for step in steps[:1]), offset=first + x.shape[axis] * (first < 0)
                )
        return program.element(indices, at)

    # A statement for the whole of a narrow table would have to be stored, to be gathered from. Blocks cannot
    # be found from a position that counts from the end.
    read = program.element if x.encoding and axis in x.encoding.blocked_axes else program.formula
    shape = x.shape[:axis] + indices.shape + x.shape[axis + 1 :]
    return program.let(
        shape,
        x.dtype,
        lambda at: read(x, [*at[:axis], position(at[axis:end]), *at[end:]]),
        x if indices.rank == 1 else None,
    )


@operator("GatherElements")
def gather_elements(program: Program, x: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    axis = x.axis(axis)
    fits = indices.rank == x.rank and all(indices.shape[d] <= x.shape[d] for d in range(x.rank) if d != axis)
    require(fits, f"but for axis {axis}, its indices' shape must fit in its data's")
    indices = _checked_indices(indices, x.shape[axis])
    return program.let(
        indices.shape,
        x.dtype,
        lambda at: program.element(x, with_item(at, axis, program.element(indices, at))),
    )


@operator("Trilu")
def trilu(program: Program, x: Tensor, k: Tensor | None = None, *, upper: int = 1) -> Tensor:
    require(x.rank >= 2, "it needs at least 2 dimensions")

    def body(at: list[str]) -> str:
        diagonal = program.value(k, ["0"] * k.rank) if k else "0"
        is_kept = f"{at[-1]} - {at[-2]} {'>=' if upper else '<='} {diagonal}"
        return f"where({is_kept}, {program.element(x, at)}, {literal(0, x.dtype)})"

    return program.let(x.shape, x.dtype, body, x)
