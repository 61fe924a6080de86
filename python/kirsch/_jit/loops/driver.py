"""Runs a `for` statement: as one traced body where it can, and otherwise an iteration at a time."""

from __future__ import annotations

from collections.abc import Callable, Generator, Hashable, Iterator
from types import FrameType
from typing import Any, NamedTuple

from ..._builder import Extent, Size
from ..._builder.sizes import known
from ..algebra.linear import MOST_NESTED_LOOPS, counter_depths, counter_symbol, linear_of
from ..algebra.scope import Loop, Unrollable
from ..trace import current, place_of
from .body import Body
from .carried import Peel
from .closing import Closing, LastDiffers
from .frames import ForLoop
from .variables import Variables
from .windows import is_steady, windows_of

# So few iterations are better unrolled, since they then fuse.
_MOST_UNROLLED = 4
_MOST_PEELED = 2
# A counter starts at its range's own first value, if no more rows than this then stay empty.
_MOST_FIRST_VALUE = 64

Items = Generator[Any, None, None]


class Stretch(NamedTuple):
    """Some turns, each of which yields the loop's items for one iteration or more."""

    turns: Extent
    turn: Callable[[Extent], Iterator[Any]]
    first: Extent = 0  # The items follow a position that starts here, and moves by `stride`.
    stride: int = 1

    def part(self, start: Extent, turns: Extent) -> Stretch:
        return Stretch(turns, lambda n: self.turn(start + n), self.first + self.stride * start, self.stride)

    def one_by_one(self, start: Extent = 0) -> Items:
        for done in range(int(self.turns - start) if self.turns > start else 0):
            current().count_step()
            yield from self.turn(start + done)


def _new_loop(stretch: Stretch, site: Hashable) -> Loop | None:
    """Where it can, the counter is the position itself, so that `x[i]` has a plain subscript."""
    trace, (count, _, first, stride) = current(), stretch
    depth, facts = len(trace.scope.loops), trace.scope.facts
    low = first if stride > 0 else first + stride * (count - 1)
    is_near = bool(counter_depths(count)) if counter_depths(low) else low <= _MOST_FIRST_VALUE
    low = low if abs(stride) == 1 and is_near and facts.implies(linear_of(low)) else 0
    extent = facts.assuming([linear_of(count) - 1]).upper_bound(linear_of(low + count))
    if depth == MOST_NESTED_LOOPS or extent is None:
        return None
    counter = Size(counter_symbol(depth), trace.symbols)
    return Loop(site, depth, counter, low, low + count, stride < 0, max(extent, 1))


def _why_no_loop() -> str:
    if len(current().scope.loops) == MOST_NESTED_LOOPS:
        return f"it is nested more than {MOST_NESTED_LOOPS} deep"
    return "its count has no bound in the arrays' sizes"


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


def _is_short(count: Extent, spare: int) -> bool:
    """A count that follows outer counters may be 0 at times, unless a last iteration is to follow."""
    if known(count) is not None:
        return count <= _MOST_UNROLLED
    if not counter_depths(count):
        return count <= 0
    return bool(spare and count < 0) or current().scope.facts.implies(-linear_of(count))


class Driver:
    def __init__(self, frame: FrameType, statement: ForLoop) -> None:
        self._frame, self._statement = frame, statement
        self._site, self._place = (
            (frame.f_code, frame.f_lasti),
            place_of(frame.f_code.co_filename, frame.f_lineno),
        )

    def iterate(self, whole: Stretch) -> Items:
        """A loop that does something at every so many steps is one loop over those, and one between them."""
        if (rhythm := current().lessons.periodic.get(self._site)) is None:
            yield from self._run(whole, self._site)
            return
        period, first = rhythm

        def beat(start: Extent, length: Extent, name: str) -> Items:
            yield from whole.turn(start)
            yield from self._run(whole.part(start + 1, length - 1), (self._site, name))

        yield from self._run(whole.part(0, min(first, whole.turns)), (self._site, "before"))
        if whole.turns > first:
            beats = (whole.turns - first) // period
            yield from self._run(
                Stretch(beats, lambda n: beat(first + n * period, period, "between")), (self._site, "beats")
            )
            if (last := first + beats * period) < whole.turns:
                yield from beat(last, whole.turns - last, "after")

    def _run(self, stretch: Stretch, site: Hashable) -> Items:
        trace, reason = current(), current().lessons.unrolled.get(site)
        peeled, spare = 0, 0  # The turns at the start, and at the end, that run by themselves.
        if site in trace.lessons.peeled and stretch.turns > 0:
            yield from stretch.turn(0)
            peeled = 1
        while reason is None and not _is_short(count := stretch.turns - peeled - spare, spare):
            rest = stretch.part(peeled, count)
            variables, loop = Variables(self._frame, self._statement), _new_loop(rest, site)
            if variables.hidden or loop is None:
                reason = f"it uses a {variables.hidden}" if variables.hidden else _why_no_loop()
                break
            loop.turns_before = peeled if site is self._site else None
            body = Body(loop, variables, rest.turn)
            try:
                yield from body.settle(_renumber)
                closing = Closing(body, is_last_apart=bool(spare))
            except LastDiffers:
                spare = 1
            except Peel as peel:
                reason = str(peel) if peeled == _MOST_PEELED else None
                if reason is None and stretch.turns > peeled:
                    yield from stretch.turn(peeled)
                    peeled += 1
            except Unrollable as error:
                if error.loop is not loop or trace.abandoned:
                    raise
                reason = error.reason
            else:
                closing.finish()
                yield from stretch.one_by_one(stretch.turns - spare)
                return
        around, trace.unrolling = (
            trace.unrolling,
            trace.unrolling + [(self._place, reason or "")] * bool(reason),
        )
        try:
            yield from stretch.one_by_one(peeled)
        finally:
            trace.unrolling = around
