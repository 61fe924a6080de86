"""Operations that pick, join or pad elements."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple, TypeVar

import numpy as np

from . import formula as f
from .checks import require, require_one_type
from .shapes import expand_dims
from .sizes import FARTHEST, Extent, key_of, known, must_equal, varies
from .tensor import Tensor, constant, let

_T = TypeVar("_T")
# Joining is a chain of `pad`s, each inside the last, and every element of the result tests them all.
_MOST_PARTS_JOINED_AT_ONCE = 16


def with_item(items: Sequence[_T], position: int, *new: _T) -> list[_T]:
    return [*items[:position], *new, *items[position + 1 :]]


class Span(NamedTuple):
    """As a `range`, but of extents."""

    start: Extent
    length: Extent
    step: int = 1


def span_between(start: Extent, end: Extent, step: int, extent: Extent) -> Span:
    """A slice of an axis. Going backwards from before the first element, it takes that element."""
    require(step != 0, "its step is 0")

    def clamped(position: Extent, least: int, most: Extent) -> Extent:
        if position < 0:  # From further back than any axis is long, it is the first element.
            return min(max(position + extent, least), most) if position >= -FARTHEST else min(least, most)
        return min(position, most)

    if step > 0:
        start, end = clamped(start, 0, extent), clamped(end, 0, extent)
    else:
        start, end = clamped(start, 0, extent - 1), clamped(end, -1, extent - 1)
    return Span(start, max(-((start - end) // step), 0), step)


def sliced(x: Tensor, positions: Mapping[int, Span]) -> Tensor:
    """`positions` has those that are kept of some axes."""
    spans = [positions.get(d, Span(0, extent)) for d, extent in enumerate(x.shape)]
    if all(key_of(span) == key_of((0, extent, 1)) for span, extent in zip(spans, x.shape, strict=True)):
        return x
    if x.is_constant and not any(map(varies, spans)):
        starts = tuple(slice(int(span.start), None, span.step) for span in spans)
        lengths = tuple(int(span.length) for span in spans)
        if x.identity is None:
            return constant(x.array[starts][tuple(map(slice, lengths))].copy(), x.name)
        return x.derived(
            lengths, lambda: x.array[starts][tuple(map(slice, lengths))].copy(), *map(key_of, spans)
        )

    def subscript(span: Span, position: f.Expr) -> f.Value:
        return (1 if known(span.length) in (0, 1) else span.step) * position + span.start

    return let([span.length for span in spans], x.dtype, lambda at: x[list(map(subscript, spans, at))])


def split(x: Tensor, lengths: Sequence[Extent], axis: int) -> list[Tensor]:
    axis = x.axis(axis)
    require(
        must_equal(sum(lengths), x.shape[axis]) and all(length >= 0 for length in lengths),
        f"{x.shape[axis]} is not {len(lengths)} parts of {list(lengths)}",
    )
    return [sliced(x, {axis: Span(end - n, n)}) for n, end in zip(lengths, accumulate(lengths), strict=True)]


def concatenate(parts: Sequence[Tensor], axis: int) -> Tensor:
    require_one_type(*parts)
    first = parts[0]
    axis = first.axis(axis)
    agree = all(
        part.rank == first.rank
        and all(must_equal(part.shape[d], first.shape[d]) for d in range(first.rank) if d != axis)
        for part in parts
    )
    require(agree, f"its operands' shapes may differ only in axis {axis}")
    if all(part.is_constant for part in parts):
        return constant(np.concatenate([part.array for part in parts], axis))
    parts = [part for part in parts if known(part.shape[axis]) != 0] or parts[:1]
    if len(parts) == 1:
        return parts[0]
    if len(parts) > (most := _MOST_PARTS_JOINED_AT_ONCE):
        return concatenate([concatenate(parts[n : n + most], axis) for n in range(0, len(parts), most)], axis)
    starts = [0, *accumulate(part.shape[axis] for part in parts)]

    def body(at: list[f.Expr]) -> f.Value:
        *others, value = (
            part[with_item(at, axis, at[axis] - n)] for part, n in zip(parts, starts, strict=False)
        )
        for read in reversed(others):
            value = f.pad(read, value)
        return value

    return let(with_item(parts[0].shape, axis, starts[-1]), first.dtype, body)


def stack(parts: Sequence[Tensor], axis: int) -> Tensor:
    return concatenate([expand_dims(part, [axis]) for part in parts], axis)


def _padded_position(position: f.Value, extent: Extent, mode: str) -> f.Value:
    require(extent > 0, f"an empty axis cannot be padded in mode {mode}")
    if mode == "wrap":
        return position % extent
    if mode == "edge" or extent == 1:
        return f.clip(position, 0, extent - 1)
    return extent - 1 - abs(position % (2 * extent - 2) - (extent - 1))


def pad(x: Tensor, sides: Mapping[int, tuple[Extent, Extent]], mode: str, outside: f.Value) -> Tensor:
    """`mode` is "constant", "edge", "reflect" or "wrap". A negative side crops, before any is repeated."""
    shape = [extent + sum(sides.get(d, ())) for d, extent in enumerate(x.shape)]
    if mode == "constant":
        shifts = [sides.get(d, (0, 0))[0] for d in range(x.rank)]
        return let(
            shape, x.dtype, lambda at: f.pad(x[[i - n for i, n in zip(at, shifts, strict=True)]], outside)
        )
    kept = {d: Span(max(-a, 0), max(x.shape[d] + min(a, 0) + min(b, 0), 0)) for d, (a, b) in sides.items()}
    x = sliced(x, kept)

    def body(at: list[f.Expr]) -> f.Value:
        for d, (before, after) in sides.items():
            if key_of([max(before, 0), max(after, 0)]) != (0, 0):
                at[d] = _padded_position(at[d] - max(before, 0), x.shape[d], mode)
        return x[at]

    return let(shape, x.dtype, body)


def require_positions(indices: Tensor) -> None:
    require(indices.dtype in ("i32", "i64"), "its indices must be int32 or int64")


def checked_indices(indices: Tensor, extent: Extent) -> Tensor:
    """Constant indices are checked now, and counted from the start; the kernel does that for others."""
    require_positions(indices)
    if not indices.is_constant:
        return indices
    array = indices.array
    for end in (int(array.min()), int(array.max())) if array.size else ():
        require(-extent <= end < extent, f"an index is not from {-extent} to {extent - 1}, but {end}")
    count = known(extent)
    return indices if count is None else constant(np.where(array < 0, array + count, array), indices.name)


def take(x: Tensor, indices: Tensor, axis: int) -> Tensor:
    axis = x.axis(axis)
    indices = checked_indices(indices, x.shape[axis])
    if x.is_constant and indices.is_constant:
        return constant(np.take(x.array, indices.array, axis), x.name)
    end = axis + indices.rank

    def position(at: f.Subscripts) -> f.Value:
        if indices.is_constant and indices.rank <= 1 and indices.array.size > 0:
            first, steps = int(indices.array.flat[0]), np.diff(indices.array.ravel())
            if (steps == steps[:1]).all() and (first < 0) == (indices.array.flat[-1] < 0):
                return sum(int(step) * at[0] for step in steps[:1]) + (first + x.shape[axis] * (first < 0))
        return indices[at]

    # A statement for the whole of a narrow table would have to be stored, to be gathered from. Blocks cannot
    # be found from a position that counts from the end.
    read = x.__getitem__ if x.encoding and axis in x.encoding.blocked_axes else x.inlined
    shape = with_item(x.shape, axis, *indices.shape)
    return let(shape, x.dtype, lambda at: read([*at[:axis], position(at[axis:end]), *at[end:]]))


def require_fit(x: Tensor, indices: Tensor, axis: int) -> None:
    fits = indices.rank == x.rank and all(indices.shape[d] <= x.shape[d] for d in range(x.rank) if d != axis)
    require(fits, f"but for axis {axis}, its indices' shape must fit in its data's")


def take_along_axis(x: Tensor, indices: Tensor, axis: int) -> Tensor:
    axis = x.axis(axis)
    require_fit(x, indices, axis)
    indices = checked_indices(indices, x.shape[axis])
    return let(indices.shape, x.dtype, lambda at: x[with_item(at, axis, indices[at])])


def triangle(x: Tensor, diagonal: f.Value, *, is_upper: bool) -> Tensor:
    require(x.rank >= 2, "it needs at least 2 dimensions")

    def body(at: list[f.Expr]) -> f.Value:
        offset = at[-1] - at[-2]
        return f.where(offset >= diagonal if is_upper else offset <= diagonal, x[at], f.literal(0, x.dtype))

    return let(x.shape, x.dtype, body)
