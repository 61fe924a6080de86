"""What a `for` can go through without being unrolled: ranges, arrays, and `zip` and the like of those."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import Any

from ..._builder import Extent
from .. import table
from ..array import Array
from ..library.operands import as_extent
from ..numbers import counted
from ..trace import users_frames
from .driver import Driver, Stretch
from .frames import starting_loop


class Steps:
    """Items that are known by their numbers. A negative count is none."""

    def __init__(
        self, count: Extent, item_at: Callable[[Extent], Any], first: Extent = 0, step: int = 1
    ) -> None:
        """The items follow a position that starts at `first` and moves by `step`."""
        self.count_, self.item_at, self.first, self.stride = count, item_at, first, step

    def _stretch(self) -> Stretch:
        return Stretch(self.count_, lambda n: iter([self.item_at(n)]), self.first, self.stride)

    def _for_statement(self) -> Iterator[Any] | None:
        """The iterator for a `for` that is asking for one just now."""
        frame = next(users_frames(), None)
        statement = frame and starting_loop(frame)
        return Driver(frame, statement).iterate(self._stretch()) if frame and statement else None

    def __iter__(self) -> Iterator[Any]:
        return self._for_statement() or self._stretch().one_by_one()

    def __reversed__(self) -> Any:
        last = self.count_ - 1
        return Cursor(
            self.count_, lambda n: self.item_at(last - n), self.first + self.stride * last, -self.stride
        )


class Cursor(Steps):
    """One that Python would make an iterator, which is used up."""

    _rest: Iterator[Any] | None = None

    def __iter__(self) -> Iterator[Any]:
        if self._rest is None and (driven := self._for_statement()):
            self._rest = iter(())  # If it were held here, it would not notice a `break`.
            return driven
        return self

    def __next__(self) -> Any:
        self._rest = self._rest or self._stretch().one_by_one()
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
