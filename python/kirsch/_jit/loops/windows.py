"""A buffer that a loop writes, as a recurrence.

An iteration changes only some *windows* of the buffer: a row that moves with the counter, say, or all of it.
For each window, one tensor holds what every iteration leaves there. An element's value is then that from the
latest iteration whose window covered it, or else the one from before the loop.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from ..._builder import Extent, Shape, Size, Tensor, let
from ..._builder import formula as f
from ..._builder.sizes import known, value_of
from ..._builder.tensor import declare, define
from ..algebra.linear import MOST_SIZES, Atom, linear_of
from ..algebra.scope import Iterations, Line, Loop, loops_around
from ..buffers import Box

# With more, each read would have to ask them all. A window is worth having up to this share of its dimension.
_MOST_WINDOWS = 4
_MOST_SHARE = 0.25


def at_counter(extent: Extent, loop: Loop, value: Extent) -> Extent:
    if not isinstance(extent, Size):
        return extent
    replacement = value.formula if isinstance(value, Size) else value
    return extent.symbols.extent(extent.formula.substitute(MOST_SIZES + loop.depth, replacement))


class Span(NamedTuple):
    """It starts at `offset + slope * counter`."""

    offset: Extent
    slope: int
    length: Extent

    def start(self, counter: f.Value) -> f.Value:
        return self.slope * counter + self.offset

    @property
    def overlaps_next(self) -> bool:
        return value_of(self.length) > abs(self.slope)


Window = tuple[Span | None, ...]  # None is all of a dimension.


def _span(span: tuple[Extent, Extent] | None, extent: Extent, loop: Loop) -> Span | None:
    if span is None or known(extent) == 1:
        return None
    start, length = span
    slope = linear_of(start).terms.get(Atom("index", loop.name), 0)
    offset = start - slope * loop.counter
    is_small = value_of(length) <= max(abs(slope), 1, _MOST_SHARE * value_of(extent))
    is_plain = loop.name not in linear_of(offset).index_names() and not (slope and known(length) is None)
    return Span(offset, slope, length) if is_small and is_plain else None


def _hull(a: Span | None, b: Span | None) -> Span | None:
    if a is None or b is None or a.slope != b.slope or (distance := known(b.offset - a.offset)) is None:
        return None
    first, end = min(distance, 0), max(a.length, distance + b.length)
    return Span(a.offset + first, a.slope, end - first)


def _volume(window: Window, shape: Shape) -> int:
    return math.prod(
        value_of(extent if span is None else span.length) for span, extent in zip(window, shape, strict=True)
    )


def _moving_axis(window: Window) -> int | None:
    moving = [(span.overlaps_next, d) for d, span in enumerate(window) if span and span.slope]
    return min(moving)[1] if moving else None


def windows_of(boxes: Sequence[Box], shape: Shape, loop: Loop) -> list[Window]:
    windows: list[Window] = []
    for box in boxes:
        new = tuple(_span(span, extent, loop) for span, extent in zip(box, shape, strict=True))
        for old in list(windows):
            hull = tuple(map(_hull, old, new))
            axis = _moving_axis(hull)
            is_one_row = axis is not None and not hull[axis].overlaps_next  # type: ignore[union-attr]
            if is_one_row or _volume(hull, shape) <= 2 * (_volume(old, shape) + _volume(new, shape)):
                windows = [window for window in windows if window is not old]
                new = hull
        windows.append(new)
    if len(windows) > _MOST_WINDOWS:
        return [(None,) * len(shape)]
    # Where windows overlap, only one dimension may move, or the latest would be hard to find.
    return [
        tuple(
            None if s and s.slope and s.overlaps_next and d != _moving_axis(w) else s for d, s in enumerate(w)
        )
        for w in windows
    ]


def is_steady(windows: Sequence[Window]) -> bool:
    return all(_moving_axis(window) is None for window in windows)


def boxes_of(windows: Sequence[Window], loop: Loop) -> list[Box]:
    """What the whole loop writes."""

    def swept(span: Span | None) -> tuple[Extent, Extent] | None:
        if span is None:
            return None
        first = span.start(loop.low if span.slope >= 0 else loop.high - 1)
        return first, span.length + abs(span.slope) * (loop.high - loop.low - 1)

    return [tuple(map(swept, window)) for window in windows]


def _is_kept(span: Span | None) -> bool:
    """Whether its dimension is one of the window's own."""
    return span is None or known(span.length) != 1


def shape_of(window: Window, shape: Shape) -> list[Extent]:
    return [
        extent if span is None else span.length
        for span, extent in zip(window, shape, strict=True)
        if _is_kept(span)
    ]


def position_in_buffer(window: Window, counter: f.Value, at: f.Subscripts) -> list[f.Value]:
    own = iter(at)
    return [(next(own) if _is_kept(span) else 0) + (span.start(counter) if span else 0) for span in window]


def position_in_window(
    window: Window, counter: f.Value, at: f.Subscripts
) -> tuple[list[f.Value], list[f.Expr]]:
    """And the conditions under which it is in there."""
    own, tests = [], []
    for span, position in zip(window, at, strict=True):
        place = position - span.start(counter) if span else position
        own += [place] * _is_kept(span)
        tests += [] if span is None else [place >= 0, place < span.length] if _is_kept(span) else [place == 0]
    return own, tests


def is_running(loop: Loop) -> f.Value:
    return (loop.index >= loop.low) & (loop.index < loop.high)


def over_iterations(loop: Loop, shape: Sequence[Extent], dtype: str) -> Tensor:
    names = [loop.name, *(f"i{d}" for d in range(len(shape)))]
    plain = declare([loop.extent, *shape], dtype, index_names=names)
    assert plain.statement is not None and isinstance(plain.statement.origin, Line)
    plain.statement.origin.ended = loop
    return Iterations(plain.shape, dtype, plain.name, plain.statement)


def _index_value(value: f.Value) -> f.Expr:
    """As an Expr, whose comparisons are for the kernel."""
    return value if isinstance(value, f.Expr) else f.Expr("+", (value, 0), is_index=True)


class History:
    def __init__(self, loop: Loop, before: Tensor, left: Tensor, windows: Sequence[Window]) -> None:
        """`left` is the buffer as an iteration leaves it. Where none runs, a window is as `before`."""
        self._loop, self._before, self._windows = loop, before, windows
        self.records = [over_iterations(loop, shape_of(w, before.shape), before.dtype) for w in windows]
        if len(windows) == 1 and not any(windows[0]):
            left = self._taken_over(left)
        for record, window in zip(self.records, windows, strict=True):

            def body(at: list[f.Expr], window: Window = window) -> f.Value:
                position = position_in_buffer(window, at[0], at[1:])
                return f.where(is_running(loop), left[position], before[position])

            define(record, body)

    def _taken_over(self, left: Tensor) -> Tensor:
        """Makes the iteration's own readers of its result read the record, so that it is stored only once."""
        statement = left.statement
        if (
            not statement
            or statement.value is None
            or loops_around(left)[-1:] != (self._loop,)
            or type(left) is not Tensor
        ):
            return left
        own = Tensor(
            left.shape,
            left.dtype,
            left.name,
            type(statement)(statement.origin, statement.indices, statement.value, statement.serial),
        )
        self.records[0].name = left.name
        statement.value = self.records[0][[self._loop.index, *statement.indices]]
        return own

    def _writers(self, window: Window, now: Extent, at: f.Subscripts) -> list[f.Value]:
        """The iterations that may be the last before `now` to cover an element with this window."""
        is_backward, axis = self._loop.is_backward, _moving_axis(window)
        previous = now + (1 if is_backward else -1)
        if axis is None:
            return [previous]
        span = window[axis]
        assert span is not None
        step = abs(span.slope)
        distance = at[axis] - span.offset if span.slope > 0 else span.offset + span.length - 1 - at[axis]
        if is_backward and span.overlaps_next:
            distance -= span.length - step
        return [previous, distance // step] if span.overlaps_next else [distance // step]

    def _before_iteration(self, now: Extent, at: f.Subscripts) -> f.Value:
        loop, options = self._loop, []
        for record, window in zip(self.records, self._windows, strict=True):
            for writer in map(_index_value, self._writers(window, now, at)):
                own, tests = position_in_window(window, writer, at)
                tests += [
                    writer > now if loop.is_backward else writer < now,
                    writer >= 0,
                    writer < loop.extent,
                ]
                options.append((writer, f.all_of(tests), record[[writer, *own]]))
        value = self._before[at]
        for n, (writer, is_valid, read) in reversed(list(enumerate(options))):
            beats = [
                ~valid | (writer <= other if loop.is_backward else writer >= other)
                for other, valid, _ in options[n + 1 :]
            ]
            value = f.where(f.all_of([is_valid, *beats]), read, value)
        return value

    def define_start(self, start: Tensor) -> None:
        """`start` is the buffer as an iteration finds it."""
        define(start, lambda at: self._before_iteration(self._loop.counter, at))

    def after_loop(self) -> Tensor:
        loop, (window, *others) = self._loop, self._windows
        end = loop.low - 1 if loop.is_backward else loop.high
        axis = _moving_axis(window)
        if not others and axis is not None and not window[axis].overlaps_next:  # type: ignore[union-attr]
            end = -1 if loop.is_backward else loop.extent  # The record also has the rows that stay.
        return let(self._before.shape, self._before.dtype, lambda at: self._before_iteration(end, at))
