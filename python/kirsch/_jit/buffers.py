"""Memory, as the tensor that it holds just now, and the views through which it is read and written."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from .._builder import Extent, Shape, Tensor, let, reshape
from .._builder import formula as f
from .._builder.sizes import key_of, known, typical
from .algebra.linear import linear_of
from .algebra.scope import Loop, Unrollable
from .trace import current

Elements: TypeAlias = Callable[[f.Subscripts], f.Value]
# For each dimension, a start and a length that cover what is written, or None for all of it.
Box: TypeAlias = tuple[tuple[Extent, Extent] | None, ...]

_serials = itertools.count()


@dataclass
class Journal:
    """What one run of a loop's body does to the buffers that are older."""

    start: int = field(default_factory=lambda: next(_serials))
    used: set[Buffer] = field(default_factory=set)
    before: dict[Buffer, Tensor] = field(default_factory=dict)
    boxes: dict[Buffer, list[Box]] = field(default_factory=dict)
    picked: set[Buffer] = field(default_factory=set)  # Those written at a position that is data.

    def undo(self) -> dict[Buffer, Tensor]:
        """Returns what was written."""
        written = {buffer: buffer.tensor for buffer in self.before}
        for buffer, tensor in self.before.items():
            buffer.tensor = tensor
        return written


def _with_steady_length(span: tuple[Extent, Extent] | None) -> tuple[Extent, Extent] | None:
    most = span and current().scope.facts.upper_bound(linear_of(span[1]))
    return None if span is None or most is None else (span[0], max(most, 1))


def _step_in(memory: Any) -> int:
    strides = [stride for stride, extent in zip(memory.strides, memory.shape, strict=True) if extent > 1]
    return int(strides[-1] // memory.itemsize) if strides else 1


class Buffer:
    """It is row-major: an array in another order is a transposed view of one."""

    def __init__(self, tensor: Tensor, code: str = "", gaps: Sequence[bool] = ()) -> None:
        """The caller's memory has `code`, and may have `gaps`: axes that do not run on from the last."""
        self.tensor, self.code, self.gaps = tensor, code, gaps
        self.memory = current().at_hand[tensor] if code else None
        # The loop after which it may or may not be another's memory, and whether it has been reshaped.
        self.tangled_by: Loop | None = None
        self.is_reshaped = False
        self.serial = -1 if code else next(_serials)
        self.boxes: list[Box] = []  # All that has been written, outside loops or by whole ones.

    def read(self) -> Tensor:
        for journal in current().journals:
            journal.used.add(self)
        return self.tensor

    def write(self, tensor: Tensor, boxes: Sequence[Box]) -> None:
        if self.tangled_by:
            raise Unrollable(self.tangled_by, "it picks an array, which is written to later")
        journals = current().journals
        boxes = [tuple(map(_with_steady_length, box)) for box in boxes]
        if journals and self.serial < journals[-1].start:
            journals[-1].before.setdefault(self, self.tensor)
            journals[-1].boxes.setdefault(self, []).extend(boxes)
        else:
            self.boxes += boxes
        self.read()
        self.tensor = tensor

    def step(self) -> int:
        """From one element to the next. The caller's memory is checked for it only if this is asked."""
        if not self.code:
            return 1
        trace, step = current(), _step_in(self.memory)
        trace.host.require(f"{trace.host.hold(_step_in)}({self.code}) == {step}")
        return step

    def strides(self) -> list[int]:
        """Typical ones, which show the order of the dimensions and which run on into each other."""
        strides, stride = [], 1
        for d, extent in reversed(list(enumerate(self.tensor.shape))):
            strides.append(stride)
            stride = stride * max(typical(extent), 1) + bool(self.gaps and self.gaps[d])
        return strides[::-1]


class Pick(NamedTuple):
    """A subscript: a start, which may read a Position, and multiples of the view's own subscripts."""

    start: f.Value
    steps: tuple[tuple[int, int], ...] = ()  # Each is an axis and its multiple.

    def at(self, subscripts: f.Subscripts) -> f.Value:
        return sum((step * subscripts[axis] for axis, step in self.steps), self.start)


class Selection(NamedTuple):
    """A view by slices, single positions, new axes, transposes, diagonals and windows."""

    shape: Shape
    picks: tuple[Pick, ...]  # One for each dimension of what it views.

    @staticmethod
    def whole(shape: Shape) -> Selection:
        return Selection(shape, tuple(Pick(0, ((d, 1),)) for d in range(len(shape))))

    @property
    def key(self) -> object:
        starts = [id(p.start) if isinstance(p.start, f.Expr) else key_of([p.start]) for p in self.picks]
        return key_of(self.shape), starts, [pick.steps for pick in self.picks]

    @property
    def reads_data(self) -> bool:
        return any(isinstance(pick.start, f.Expr) for pick in self.picks)

    def then(self, inner: Selection) -> Selection:
        picks = []
        for pick in self.picks:
            steps = [(a, step * s) for axis, step in pick.steps for a, s in inner.picks[axis].steps]
            picks.append(Pick(pick.at([p.start for p in inner.picks]), tuple(steps)))
        return Selection(inner.shape, tuple(picks))

    def subscripts(self, at: f.Subscripts) -> list[f.Value]:
        return [pick.at(at) for pick in self.picks]

    def read(self, viewed: Tensor) -> Tensor:
        if self.key == Selection.whole(viewed.shape).key:
            return viewed
        return let(self.shape, viewed.dtype, lambda at: viewed[self.subscripts(at)])

    def written(self, viewed: Tensor, new: Elements) -> Tensor:
        def body(at: list[f.Expr]) -> f.Value:
            own: dict[int, f.Value] = {}
            tests = []
            for position, extent, (start, steps) in zip(at, viewed.shape, self.picks, strict=True):
                if not steps:
                    tests.append(position == start)
                    continue
                ((axis, step),) = steps
                distance = position - start if step > 0 else start - position
                if axis in own:
                    tests.append(distance == abs(step) * own[axis])
                    continue
                own[axis] = distance // abs(step)
                if isinstance(start, f.Expr) or key_of([start, step, self.shape[axis]]) != key_of(
                    [0, 1, extent]
                ):
                    tests += [distance >= 0, distance < abs(step) * self.shape[axis]]
                    tests += [distance % abs(step) == 0] * (abs(step) > 1)
            # A new axis that is sliced may be empty.
            tests += [
                f.Expr(">", (n, 0))
                for axis, n in enumerate(self.shape)
                if axis not in own and known(n) is None
            ]
            value = new([own.get(axis, 0) for axis in range(len(self.shape))])
            return f.where(f.all_of(tests), value, viewed[at]) if tests else value

        return let(viewed.shape, viewed.dtype, body)

    def box(self) -> Box:
        def span(pick: Pick) -> tuple[Extent, Extent] | None:
            if isinstance(pick.start, f.Expr):
                return None
            axis, step = pick.steps[0] if pick.steps else (0, 0)
            reach = abs(step) * (self.shape[axis] - 1) if step else 0
            return pick.start - (reach if step < 0 else 0), reach + 1

        return tuple(map(span, self.picks))

    def strides(self, viewed: Sequence[int]) -> list[int]:
        strides = [0] * len(self.shape)
        for pick, stride in zip(self.picks, viewed, strict=True):
            for axis, step in pick.steps:
                strides[axis] += step * stride
        return strides


class Reshaping(NamedTuple):
    shape: Shape
    own_strides: list[int]

    def read(self, viewed: Tensor) -> Tensor:
        return reshape(viewed, self.shape)

    def written(self, viewed: Tensor, new: Elements) -> Tensor:
        return reshape(let(self.shape, viewed.dtype, new), viewed.shape)

    def strides(self, viewed: Sequence[int]) -> list[int]:
        return self.own_strides


class Part(NamedTuple):
    """Of complex numbers."""

    shape: Shape
    name: str  # "real" or "imag".

    def read(self, viewed: Tensor) -> Tensor:
        return let(
            self.shape, "f32" if viewed.dtype == "c64" else "f64", lambda at: f.call(self.name, viewed[at])
        )

    def written(self, viewed: Tensor, new: Elements) -> Tensor:
        def body(at: list[f.Expr]) -> f.Value:
            parts = [new(at) if name == self.name else f.call(name, viewed[at]) for name in ("real", "imag")]
            return f.call("complex", *parts)

        return let(self.shape, viewed.dtype, body)

    def strides(self, viewed: Sequence[int]) -> list[int]:
        return list(viewed)


class Strided(NamedTuple):
    """Of a flat buffer, for the caller's arrays that share memory. No two of its elements are one."""

    shape: Shape
    offset: int
    steps: tuple[int, ...]

    def read(self, viewed: Tensor) -> Tensor:
        pick = Pick(self.offset, tuple(enumerate(self.steps)))
        return let(self.shape, viewed.dtype, lambda at: viewed[pick.at(at)])

    def written(self, viewed: Tensor, new: Elements) -> Tensor:
        axes = [d for d, extent in enumerate(self.shape) if known(extent) != 1]
        first = self.offset + sum(min(self.steps[d], 0) * (self.shape[d] - 1) for d in axes)

        def body(at: list[f.Expr]) -> f.Value:
            rest, own = at[0] - first, [0] * len(self.shape)
            tests = [rest >= 0]
            for d in sorted(axes, key=lambda d: -abs(self.steps[d])):
                count, rest = rest // abs(self.steps[d]), rest % abs(self.steps[d])
                tests.append(count < self.shape[d])
                own[d] = count if self.steps[d] > 0 else self.shape[d] - 1 - count
            tests += [rest == 0] * isinstance(rest, f.Expr)
            return f.where(f.all_of(tests), new(own), viewed[at])

        return let(viewed.shape, viewed.dtype, body)

    def strides(self, viewed: Sequence[int]) -> list[int]:
        return list(self.steps)


View: TypeAlias = Selection | Reshaping | Part | Strided
