"""The loops around a statement.

A loop's body is traced once, with a symbol for its counter. So a statement in it stands for one at each
iteration, until `lift` gives it the counter as a further index.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

from ..._builder import Extent, Origin, Size, Tensor
from ..._builder import formula as f
from .facts import Facts
from .linear import counter_name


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

    @property
    def name(self) -> str:
        return counter_name(self.depth)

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


def loops_around(tensor: Tensor) -> tuple[Loop, ...]:
    origin = tensor.statement and tensor.statement.origin
    return origin.scope.loops if isinstance(origin, Line) else ()


class Iterations(Tensor):
    """Its first index is the counter of a loop that has ended."""

    __slots__ = ()
