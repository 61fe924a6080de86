"""The loops around a statement.

A loop's body is traced once, with a symbol for its counter. So a statement in it stands for one at each
iteration, until `lift` gives it the counter as a further index.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..._builder import Extent, Origin, Size, Tensor
from ..._builder import formula as f
from ..._builder.sizes import known
from .facts import Facts
from .linear import Atom, Linear, counter_depths, counter_name


@dataclass(eq=False)
class Loop:
    """The counter takes the values from `low` up to `high`, which may follow outer counters."""

    site: Hashable  # The same whenever the user's `for` is traced.
    depth: int
    counter: Size
    low: Extent
    high: Extent
    is_backward: bool
    extent: Extent  # At least every `high`, and the same throughout a call.
    turns_before: int | None = None  # If it is all the rest of a `for`: the iterations that have run.

    @property
    def name(self) -> str:
        return counter_name(self.depth)

    @property
    def done(self) -> Extent:
        """The iterations before this one."""
        return self.high - 1 - self.counter if self.is_backward else self.counter - self.low

    def counter_after(self, done: Extent) -> Extent:
        return self.high - 1 - done if self.is_backward else self.low + done

    @property
    def index(self) -> f.Expr:
        """A statement or a reduction that has this index takes all the iterations."""
        return f.index(self.name, self.extent)


class Scope(NamedTuple):
    loops: tuple[Loop, ...]
    facts: Facts  # The counters' ranges, and the branches on them that were taken.


class Line(Origin):
    """Of the user's function."""

    scope: Scope
    ended: Loop | None = None  # For a statement that takes all of a loop's iterations.


class Unrollable(BaseException):
    """A loop cannot stay one, and must be traced an iteration at a time. No user's `except` stops it."""

    def __init__(self, loop: Loop, reason: str) -> None:
        super().__init__(reason)
        self.loop, self.reason = loop, reason


class Periodic(BaseException):
    """A loop's body tests for every `period`th iteration, from the one with the number `first`."""

    def __init__(self, loop: Loop, period: int, first: int) -> None:
        self.loop, self.period, self.first = loop, period, first


def find_period(value: Linear, loops: Sequence[Loop]) -> Periodic | None:
    """Where a value that is tested for 0 is a counter's remainder, less a constant."""
    loop = next((loop for loop in loops if value.index_names() == {loop.name}), None)
    quotients = [atom for atom in value.terms if atom.kind == "//"]
    if loop is None or loop.turns_before is None or len(value.terms) != 2 or len(quotients) != 1:
        return None
    low, period = known(loop.low), quotients[0].b.constant
    slope = value.terms.get(Atom("index", loop.name), 0)
    if (
        low is None
        or loop.is_backward
        or counter_depths(loop.high)
        or abs(slope) != 1
        or value.terms[quotients[0]] != -slope * period
    ):
        return None
    counter = -slope * value.constant
    is_met = value.replaced(lambda _: Linear({}, counter % period)) == Linear({})
    return Periodic(loop, period, (counter - low + loop.turns_before) % period) if is_met else None


def loops_around(tensor: Tensor) -> tuple[Loop, ...]:
    origin = tensor.statement and tensor.statement.origin
    return origin.scope.loops if isinstance(origin, Line) else ()


class Iterations(Tensor):
    """Its first index is the counter of a loop that has ended."""

    __slots__ = ()
