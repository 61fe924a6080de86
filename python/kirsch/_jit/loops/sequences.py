"""What a `for` can go through without being unrolled: ranges, arrays, and `zip` and the like of those."""

from __future__ import annotations

import operator
from collections.abc import Callable, Generator, Iterator
from types import FrameType
from typing import Any

from ..._builder import Extent, Size
from ..._builder.sizes import known
from .. import table
from ..algebra.linear import MOST_NESTED_LOOPS, counter_depths, counter_symbol, linear_of
from ..algebra.scope import Loop, Unrollable
from ..array import Array
from ..library.operands import as_extent
from ..numbers import counted
from ..trace import current, place_of, users_frames
from .body import Body
from .carried import Peel
from .closing import Closing, LastDiffers
from .frames import ForLoop, starting_loop
from .variables import Variables
from .windows import is_steady, windows_of

# So few iterations are better unrolled, since they then fuse.
_MOST_UNROLLED = 4
_MOST_PEELED = 2
# A counter starts at its range's own first value, if no more rows than this then stay empty.
_MOST_FIRST_VALUE = 64


class Steps:
    """Items that are known by their numbers. It may be negative, which is none."""

    def __init__(
        self, count: Extent, item_at: Callable[[Extent], Any], first: Extent = 0, step: int = 1
    ) -> None:
        """The items follow a position that starts at `first` and moves by `step`."""
        self.count_, self.item_at, self.first, self.stride = count, item_at, first, step

    def __iter__(self) -> Iterator[Any]:
        frame = next(users_frames(), None)
        statement = frame and starting_loop(frame)
        return _iterate(self, frame, statement) if frame and statement else self._one_by_one(0)

    def _one_by_one(self, first: Extent) -> Iterator[Any]:
        for done in range(int(self.count_ - first) if self.count_ > first else 0):
            current().count_step()
            yield self.item_at(first + done)

    def __reversed__(self) -> Any:
        last = self.count_ - 1
        return Cursor(
            self.count_, lambda n: self.item_at(last - n), self.first + self.stride * last, -self.stride
        )


class Cursor(Steps):
    """One that Python would make an iterator, which is used up."""

    _rest: Iterator[Any] | None = None

    def __iter__(self) -> Iterator[Any]:
        self._rest = self._rest or super().__iter__()
        rest = self._rest
        if rest.__name__ == _iterate.__name__:  # type: ignore[attr-defined]
            self._rest = iter(())  # Held here, it would not notice a `break`.
        return rest

    def __next__(self) -> Any:
        self._rest = self._rest or self._one_by_one(0)
        return next(self._rest)

    @property
    def is_fresh(self) -> bool:
        return self._rest is None


class Range(Steps):
    def __init__(self, *bounds: Any) -> None:
        if not 1 <= len(bounds) <= 3:
            raise TypeError(f"range takes 1 to 3 arguments, not {len(bounds)}")
        start, stop = map(as_extent, (0, *bounds) if len(bounds) == 1 else bounds[:2])
        step = operator.index(bounds[2]) if len(bounds) == 3 else 1
        if step == 0:
            raise ValueError("range() arg 3 must not be zero")
        self.start, self.stop, self.step = counted(start), counted(stop), step
        count = (stop - start + step - (1 if step > 0 else -1)) // step
        super().__init__(count, lambda n: counted(start + step * n), start, step)

    def plain(self) -> range:
        return range(self.start, self.stop, self.step)

    def __len__(self) -> int:
        return len(self.plain())

    def __bool__(self) -> bool:
        return self.count_ > 0

    def __getitem__(self, key: Any) -> Any:
        if key == slice(None, None, -1) if isinstance(key, slice) else False:
            return Range(self.item_at(self.count_ - 1), self.start - self.step, -self.step)
        return self.plain()[key]

    def __contains__(self, value: Any) -> bool:
        return (
            bool(self.start <= value < self.stop) and value % 1 == 0
            if self.step == 1
            else value in self.plain()
        )

    def __eq__(self, other: object) -> bool:
        return self.plain() == (other.plain() if isinstance(other, Range) else other)

    def __hash__(self) -> int:
        return hash(self.plain())


def _steps_of(items: Any) -> Steps | None:
    if isinstance(items, Array):
        if not items.ndim:
            raise TypeError("iteration over a 0-d array")
        return Steps(items.extents[0], lambda n: items[counted(n)])
    if isinstance(items, range):
        return Range(items.start, items.stop, items.step)
    return items if isinstance(items, Steps) and (not isinstance(items, Cursor) or items.is_fresh) else None


@table.implements(table.iterate)
def _iter(array: Array) -> Iterator[Any]:
    return iter(_steps_of(array) or ())


@table.implements(reversed, makes=True)
def _reversed(items: Any) -> Any:
    steps = _steps_of(items)
    return reversed(items if steps is None else steps)


@table.implements(enumerate, makes=True)
def _enumerate(iterable: Any, start: Any = 0) -> Any:
    if (steps := _steps_of(iterable)) is None:
        return enumerate(iterable, start)
    return Cursor(steps.count_, lambda n: (start + counted(n), steps.item_at(n)), steps.first, steps.stride)


@table.implements(zip, makes=True)
def _zip(*iterables: Any, strict: bool = False) -> Any:
    parts = [steps for items in iterables if (steps := _steps_of(items)) is not None]
    is_plain = not parts or len(parts) < len(iterables) or len(set(map(id, parts))) < len(parts)
    if is_plain or (strict and any(part.count_ != parts[0].count_ for part in parts)):
        return zip(*iterables, strict=strict)
    count = min(part.count_ for part in parts)
    return Cursor(count, lambda n: tuple(part.item_at(n) for part in parts), parts[0].first, parts[0].stride)


def _new_loop(steps: Steps, site: Any, first: int, count: Extent) -> Loop | None:
    """Where it can, the counter is the position itself, so that `x[i]` has a plain subscript."""
    trace = current()
    depth, facts = len(trace.scope.loops), trace.scope.facts
    low = steps.first + steps.stride * (first if steps.stride > 0 else first + count - 1)
    is_near = bool(counter_depths(count)) if counter_depths(low) else low <= _MOST_FIRST_VALUE
    low = low if abs(steps.stride) == 1 and is_near and facts.implies(linear_of(low)) else 0
    extent = facts.assuming([linear_of(count) - 1]).upper_bound(linear_of(low + count))
    if depth == MOST_NESTED_LOOPS or extent is None:
        return None
    return Loop(
        site,
        depth,
        Size(counter_symbol(depth), trace.symbols),
        low,
        low + count,
        steps.stride < 0,
        max(extent, 1),
    )


def _renumber(body: Body) -> None:
    """Shifts the counter to the row that is written, or else leaves a first row for the starting state."""
    loop = body.loop
    windows = [
        window
        for buffer in body.buffers
        for window in windows_of(
            [box for run in body.runs for box in run.journal.boxes.get(buffer, [])], buffer.tensor.shape, loop
        )
    ]
    offsets = [known(span.offset) or 0 for window in windows for span in window if span and span.slope == 1]
    shift = min(offsets, default=int(is_steady(windows) and known(loop.low) == 0 and not loop.is_backward))
    if 0 < shift <= _MOST_FIRST_VALUE:
        loop.low, loop.high, loop.extent = loop.low + shift, loop.high + shift, loop.extent + shift


def _iterate(steps: Steps, frame: FrameType, statement: ForLoop) -> Generator[Any, None, None]:
    trace, site = current(), (frame.f_code, frame.f_lasti)
    place, reason = place_of(frame.f_code.co_filename, frame.f_lineno), trace.lessons.unrolled.get(site)
    done: Extent = 0
    spare = 0  # The iterations at the end that run by themselves.
    if site in trace.lessons.peeled and steps.count_ > 0:
        yield steps.item_at(0)
        done = 1
    while reason is None:
        count = steps.count_ - done - spare
        if known(count) is not None and count <= _MOST_UNROLLED:
            break
        if (
            not counter_depths(count)
            and count <= 0
            or (spare and count < 0)
            or trace.scope.facts.implies(-linear_of(count))
        ):
            break
        variables, loop = Variables(frame, statement), _new_loop(steps, site, int(done), count)
        if variables.hidden or loop is None:
            reason = f"it uses a {variables.hidden}" if variables.hidden else "of its depth or its bounds"
            break
        body = Body(loop, variables, lambda n, done=done: steps.item_at(done + n))  # type: ignore[misc]
        try:
            yield from body.settle(_renumber)
            closing = Closing(body, is_last_apart=bool(spare))
        except LastDiffers:
            spare = 1
        except Peel as peel:
            if done == _MOST_PEELED:
                reason = str(peel)
            elif steps.count_ > done:
                yield steps.item_at(done)
                done += 1
        except Unrollable as error:
            if error.loop is not loop or trace.abandoned:
                raise
            reason = error.reason
        else:
            closing.finish()
            done = steps.count_ - spare
            break
    trace.unrolling += [(place, reason)] if reason else []
    try:
        yield from steps._one_by_one(done)
    finally:
        trace.unrolling = trace.unrolling[: -1 if reason else None]
