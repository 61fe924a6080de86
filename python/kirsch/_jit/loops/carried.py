"""Values that one iteration leaves in variables for the next."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..._builder import Extent, Shape
from ..._builder.sizes import known
from ..._builder.tensor import declare
from ..algebra.linear import counter_depths
from ..algebra.scope import Loop
from ..array import Array, Kind
from ..buffers import Journal, Selection
from ..library.operands import dtype_of, extents_of, is_number, type_name, weak_type
from ..numbers import Count, Number, StandIn, counted
from .windows import at_counter

_RANKS = {"b": 0, "i": 1, "u": 1, "f": 2, "c": 3}


class Peel(Exception):
    """The first iteration differs from the rest, for this reason."""


class Signature(NamedTuple):
    extents: Shape
    dtype: np.dtype[Any]
    kind: Kind

    @staticmethod
    def of(x: Any) -> Signature:
        if not (is_number(x) or isinstance(x, Array)):
            raise Peel(
                f"a variable that is not an array or a number changes in it, to or from {type(x).__name__}"
            )
        kind = x.kind if isinstance(x, Array) else Kind.WEAK if weak_type(x) else Kind.SCALAR
        return Signature(extents_of(x), dtype_of(x), kind)

    def is_like(self, other: Signature) -> bool:
        return (
            self[1:] == other[1:]
            and len(self.extents) == len(other.extents)
            and self.extents == other.extents
        )

    def holds(self, x: Any) -> bool:
        """A Python number may start off a total of any type in which it stays what it is."""
        own = Signature.of(x)
        if own.kind != Kind.WEAK or self.kind not in (Kind.WEAK, Kind.SCALAR):
            return self.is_like(own)
        if _RANKS[own.dtype.kind] > _RANKS[self.dtype.kind]:
            return False
        if isinstance(x, Array | Count | Number):
            return self.dtype in (own.dtype, np.float64, np.complex128)
        with np.errstate(all="ignore"):
            held = np.array(x).astype(self.dtype).item()
        return bool(held == x or (held != held and x != x))


@dataclass
class Stepped:
    """An int that grows by the same amount in each iteration."""

    start: Extent
    step: int

    def after(self, done: Extent) -> Any:
        return counted(self.start + self.step * done)


@dataclass
class Trailing:
    """A view of an older array, at the previous iteration's counter."""

    array: Array
    loop: Loop

    def at(self, counter: Extent) -> Array:
        (view,) = self.array.views
        assert isinstance(view, Selection)
        shape = tuple(at_counter(extent, self.loop, counter) for extent in view.shape)
        picks = tuple(pick._replace(start=at_counter(pick.start, self.loop, counter)) for pick in view.picks)
        return Array(self.array.buffer, (Selection(shape, picks),), self.array.kind)

    def after(self, done: Extent) -> Array:
        return self.at(self.loop.counter_after(done - 1))


@dataclass
class Held:
    """Any other array or number. The body sees it in a buffer of its own."""

    signature: Signature

    def placeholder(self) -> Array:
        extents, dtype, kind = self.signature
        return Array.of(declare(extents, type_name(dtype)), kind)


Carry = Stepped | Trailing | Held


def _is_int(x: Any) -> bool:
    return isinstance(x, Count) or type(x) is int


def _size(x: Any) -> Extent:
    return x.size if isinstance(x, Count) else int(x)


def _is_plain_view(x: Any, journal: Journal, placeholders: Sequence[Array]) -> bool:
    if type(x) is not Array or x.is_scalar or x.buffer.serial >= journal.start or len(x.views) != 1:
        return False
    view = x.views[0]
    is_older = all(x.buffer is not other.buffer for other in placeholders)
    return is_older and isinstance(view, Selection) and not view.reads_data


def carry_for(
    old: Carry | None,
    start: Any,
    given: Any,
    ends: Sequence[Any],
    loop: Loop,
    journal: Journal,
    held: Sequence[Array],
) -> Carry:
    """How a variable is carried that had `given` when the body began. It is `old` itself if that has held."""
    if all(map(_is_int, [start, given, *ends])):
        steps = {known(_size(end) - _size(given)) for end in ends}
        step = steps.pop() if len(steps) == 1 else None
        if step is not None and (old is None or (isinstance(old, Stepped) and old.step == step)):
            return old or Stepped(_size(start), step)
    if type(start) is bool and all(type(end) is bool for end in ends):
        raise Peel("a flag changes in it")
    if _is_plain_view(ends[0], journal, held) and all(
        type(e) is Array and e.is_same_view(ends[0]) for e in ends
    ):
        new = Trailing(ends[0], loop)
        if not (type(start) is Array and new.after(0).is_same_view(start)):
            raise Peel("a variable holds a view of another array")
        return old if isinstance(old, Trailing) and new.after(loop.done).is_same_view(given) else new
    signatures = list(map(Signature.of, ends))
    if any(loop.depth in counter_depths(extent) for signature in signatures for extent in signature.extents):
        raise Peel("an array's shape changes from one iteration to the next")
    widest = max(signatures, key=lambda s: (s.kind != Kind.WEAK, _RANKS[s.dtype.kind]))
    # A number that is computed keeps its type, where some iterations give one of another.
    are_typed = all(
        s.kind == widest.kind or not isinstance(end, StandIn) for s, end in zip(signatures, ends, strict=True)
    )
    if (
        isinstance(old, Held)
        and all(map(old.signature.holds, ends))
        and are_typed
        and old.signature.kind == widest.kind
    ):
        return old
    if not are_typed or not all(map(widest.holds, [start, *ends])):
        raise Peel("a variable's type or shape changes from one iteration to the next")
    return Held(widest)
