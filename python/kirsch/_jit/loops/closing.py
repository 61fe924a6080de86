"""Turns the traced body of a loop into recurrences and reductions, and leaves things as the loop would."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..._builder import Tensor
from ..._builder.sizes import known
from ..algebra.linear import counter_depths
from ..algebra.passes import reachable
from ..algebra.scope import Unrollable
from ..array import Array
from ..buffers import Buffer
from ..library.operands import assign, tensor_as, type_name
from ..numbers import Count, counted
from ..trace import current
from .accumulation import accumulated
from .aliasing import Course, courses_of, tangled_leaves
from .appends import Appends
from .body import Body, Leaf
from .carried import Held
from .variables import Slot, is_same
from .windows import History, Window, at_counter, boxes_of, is_steady, shape_of, windows_of

# A loop's tensors may have so many rows that no iteration writes, if they are then all of a buffer's.
_MOST_IDLE_ROWS = 8
# Of elements copied for nothing: as long as Python takes for an iteration, and in all, about a second.
_MOST_COPIED_EACH = 2048
_MOST_COPIED = 1 << 31


class LastDiffers(Exception):
    """What the last iteration leaves in some variables is used after the loop."""


@dataclass
class _State:
    """A buffer's, or a carried value's."""

    before: Tensor
    start: Tensor
    left: Tensor
    windows: list[Window]
    after: Tensor | None = None


class Closing:
    def __init__(self, body: Body, *, is_last_apart: bool) -> None:
        """It raises before anything has changed. The caller may run the last iteration by itself."""
        self._body, self._loop, self._variables = body, body.loop, body.variables
        self._count = self._loop.high - self._loop.low
        self._courses = courses_of(body)
        changed = dict.fromkeys(slot for run in body.runs for slot in run.changes)
        self._appends = Appends(
            body, changed, may_share=not any(course.is_written for course in self._courses)
        )
        self._leftovers = [
            slot
            for slot in changed
            if not is_last_apart
            and not self._variables.is_read_first(slot)
            and self._variables.loop.is_read_after(str(slot.key))
        ]
        if (self._appends.are_carried and not is_last_apart) or not all(
            map(self._is_counted, self._leftovers)
        ):
            raise LastDiffers
        # With fewer iterations, a variable could end with an array from before the loop.
        least = max((len(course.leaves) for course in self._courses if not course.is_cycle), default=0)
        self._runs_at_all = not (least or self._leftovers) or self._count > 0
        if self._runs_at_all and self._count < least:
            raise Unrollable(self._loop, "it is short")

    def _is_counted(self, slot: Slot) -> bool:
        first, *others = (run.changes.get(slot) for run in self._body.runs)
        return (isinstance(first, Count) or type(first) is int) and all(
            is_same(first, other) for other in others
        )

    def _buffer_state(self, buffer: Buffer) -> _State:
        boxes = [box for run in self._body.runs for box in run.journal.boxes.get(buffer, [])]
        windows = windows_of(boxes, buffer.tensor.shape, self._loop) or [(None,) * buffer.tensor.rank]
        return _State(
            buffer.tensor, self._body.starts[buffer], self._body.merged(lambda run: buffer.tensor), windows
        )

    def _carried_state(self, leaf: Leaf, carry: Held) -> _State:
        dtype, start = type_name(carry.signature.dtype), self._body.given[leaf].buffer.tensor
        left = self._body.merged(lambda run: tensor_as(run.ends[leaf], dtype))
        return _State(tensor_as(self._body.at_start(leaf), dtype), start, left, [(None,) * start.rank])

    def _cover_whole_buffers(self, states: Sequence[_State]) -> None:
        for state in states:
            for span, extent in zip(state.windows[0], state.before.shape, strict=True):
                if span and (span.slope, known(span.offset)) == (1, 0) and not counter_depths(extent):
                    idle = known(extent - self._loop.extent)
                    self._loop.extent += idle if idle and 0 < idle <= _MOST_IDLE_ROWS else 0

    def _find_reductions(self, states: Sequence[_State], others: Sequence[Tensor]) -> None:
        """One whose terms wait for a recurrence stays with that, or each of its steps would be stored."""
        needs = [set(reachable([state.left])) for state in states] + [set(reachable(others))]
        steady = [state for state in states if is_steady(state.windows)]
        for state, own in zip(states, needs, strict=False):
            is_alone = not any(state.start in needed for needed in needs if needed is not own)
            is_alone &= not any(other.start in own for other in steady if other is not state)
            may_reorder = current().options.get("math") != "strict" or state.before.dtype[0] in "iu"
            if (
                is_alone
                and may_reorder
                and is_steady(state.windows)
                and len(state.windows) == 1
                and state.start in own
            ):
                state.after = accumulated(
                    self._loop, self._body.scope, state.start, state.left, state.before, state.windows[0]
                )

    def _refuse_copying(self, states: dict[Buffer, _State]) -> None:
        """Where data picks the element that is written, each iteration copies all that it might have been."""
        iterations = math.prod(loop.extent for loop in self._body.scope.loops)
        for buffer, state in states.items():
            size = sum(math.prod(shape_of(window, state.before.shape)) for window in state.windows)
            is_picked = any(buffer in run.journal.picked for run in self._body.runs)
            if (
                is_picked
                and state.after is None
                and size > _MOST_COPIED_EACH
                and iterations * size > _MOST_COPIED
            ):
                raise Unrollable(
                    self._loop,
                    "each iteration writes to a large array at a position that is data "
                    "(index with an array of all the positions instead)",
                )

    def finish(self) -> None:
        if not self._runs_at_all:
            return
        body, loop = self._body, self._loop
        buffers = {buffer: self._buffer_state(buffer) for buffer in body.buffers}
        carried = {
            leaf: self._carried_state(leaf, c) for leaf, c in body.carries.items() if isinstance(c, Held)
        }
        dropped = {
            n: body.merged(lambda run, leaf=course.leaves[-1]: body.given[leaf].tensor)  # type: ignore[misc]
            for n, course in enumerate(self._courses)
            if course.is_written and not course.is_cycle
        }
        appended = self._appends.tensors()
        states = [*buffers.values(), *carried.values()]
        self._cover_whole_buffers(states)
        self._find_reductions(states, [*dropped.values(), *appended.values()])
        self._refuse_copying(buffers)
        histories = [(s, History(loop, s.before, s.left, s.windows)) for s in states if s.after is None]
        for state, history in histories:
            history.define_start(state.start)
            state.after = history.after_loop()
        for buffer, state in buffers.items():
            assert state.after is not None
            buffer.write(state.after, boxes_of(state.windows, loop))
        for n, left in dropped.items():
            course = self._courses[n]
            assign(
                body.at_start(course.leaves[0]),
                Array.of(body.every(left))[counted(loop.counter_after(len(course.leaves) - 1)), ...],
            )
        self._variables.reset(body.with_carried(self._last_values(carried)) | self._last_counts())
        self._appends.extend_lists(appended)

    def _last_values(self, carried: dict[Leaf, _State]) -> dict[Leaf, Any]:
        body, values = self._body, {}
        made: dict[tuple[int, ...], Array] = {}  # Variables that end with one array share it.
        for leaf, carry in body.carries.items():
            if isinstance(carry, Held):
                after = carried[leaf].after
                assert after is not None
                ends = tuple(id(run.ends[leaf]) for run in body.runs)
                values[leaf] = Array.of(after, carry.signature.kind)
                values[leaf] = values[leaf] if values[leaf].is_scalar else made.setdefault(ends, values[leaf])
            else:
                values[leaf] = carry.after(max(self._count, 0))
        for leaf, buffers in tangled_leaves(body).items():
            for buffer in (values[leaf].buffer, *buffers):
                buffer.tangled_by = self._loop
        return values | dict(self._come_round(course, values) for course in self._courses if course.is_cycle)

    def _come_round(self, course: Course, values: dict[Leaf, Any]) -> tuple[Leaf, Array]:
        """The variable in which an array from before the loop ends, and that array."""
        array = self._body.at_start(course.leaves[0])
        leaf = course.leaves[int(max(self._count, 0) % len(course.leaves))]
        if course.is_written:
            assign(array, values[leaf])
        return leaf, array

    def _last_counts(self) -> dict[Slot, Any]:
        ends = {slot: self._body.runs[0].changes[slot] for slot in self._leftovers}
        last = self._loop.counter_after(self._count - 1)
        return {
            s: counted(at_counter(e.size, self._loop, last)) if isinstance(e, Count) else e
            for s, e in ends.items()
        }
