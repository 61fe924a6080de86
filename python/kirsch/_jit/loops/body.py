"""Traces a loop's body for any one iteration, until it is known what that leaves to the next.

The first run sees the values from before the loop, and shows which variables and buffers change. Later runs
see placeholders in those. A branch on a counter takes a run for each of its sides.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from ..._builder import Extent, Tensor, let
from ..._builder import formula as f
from ..._builder.tensor import declare, define
from ..algebra.conditions import Condition, expression_of
from ..algebra.linear import Linear, linear_of
from ..algebra.scope import Loop, Scope, Unrollable
from ..array import Array
from ..buffers import Buffer, Journal
from ..trace import current
from .carried import Carry, Held, Peel, carry_for
from .variables import Path, Slot, Variables, is_same, leaves_of, with_leaves
from .windows import over_iterations

_MOST_ROUTES = 32
_MOST_ROUNDS = 12
Leaf = tuple[Slot, Path]


@dataclass
class Run:
    """What the body did on one route through its branches."""

    branches: list[tuple[Condition, bool]]
    scope: Scope  # At its end.
    journal: Journal
    written: dict[Buffer, Tensor]
    changes: dict[Slot, Any]
    ends: dict[Leaf, Any] = field(default_factory=dict)  # Of what is carried.


@contextmanager
def _within(scope: Scope, run: Run | None = None) -> Iterator[None]:
    """Goes back into the body, at the end of a run."""
    trace = current()
    outside, trace.scope = trace.scope, scope
    written = run.written if run else {}
    tensors = {buffer: buffer.tensor for buffer in written}
    try:
        for buffer, tensor in written.items():
            buffer.tensor = tensor
        yield
    finally:
        trace.scope = outside
        for buffer, tensor in tensors.items():
            buffer.tensor = tensor


class Body:
    def __init__(self, loop: Loop, variables: Variables, turn: Callable[[Extent], Iterator[Any]]) -> None:
        self.loop, self.variables, self._turn = loop, variables, turn
        self.outside = current().scope
        self.carries: dict[Leaf, Carry] = {}
        self.buffers: dict[Buffer, None] = {}  # The older ones that it writes.
        # Those of the latest round:
        self.scope = self.outside
        self.given: dict[Leaf, Any] = {}
        self.starts: dict[Buffer, Tensor] = {}
        self.runs: list[Run] = []

    def at_start(self, leaf: Leaf) -> Any:
        return leaves_of(self.variables.at_start(leaf[0]))[leaf[1]]

    def with_carried(self, values: dict[Leaf, Any]) -> dict[Slot, Any]:
        slots = dict.fromkeys(slot for slot, _ in values)
        return {
            slot: with_leaves(
                self.variables.at_start(slot), {p: v for (s, p), v in values.items() if s == slot}
            )
            for slot in slots
        }

    def settle(self, renumber: Callable[[Body], None]) -> Generator[Any, None, None]:
        """Yields the loop's item for each run. `renumber` may change the counter's range after the first."""
        for round_ in range(_MOST_ROUNDS):
            yield from self._run_all_routes()
            if not self._learn():
                return
            if round_ == 0:
                renumber(self)
        raise Unrollable(self.loop, "its variables' types do not settle")

    def _run_all_routes(self) -> Generator[Any, None, None]:
        trace, loop = current(), self.loop
        counter = Linear.of("index", loop.name)
        bounds = [counter - linear_of(loop.low), linear_of(loop.high) - 1 - counter]
        self.scope = Scope((*self.outside.loops, loop), self.outside.facts.assuming(bounds))
        done = loop.done
        saved = trace.route, trace.branches
        routes: list[list[bool]] = [[]]
        self.runs = []
        try:
            trace.scope = self.scope
            self.given = {
                leaf: carry.placeholder() if isinstance(carry, Held) else carry.after(done)
                for leaf, carry in self.carries.items()
            }
            self.starts = {b: declare(b.tensor.shape, b.tensor.dtype) for b in self.buffers}
            while routes:
                if len(self.runs) == _MOST_ROUTES:
                    raise Unrollable(loop, "it branches on its counter in too many ways")
                trace.scope, trace.route, trace.branches = self.scope, routes.pop(), []
                yield from self._run(done)
                answers = [answer for _, answer in trace.branches]
                routes += [[*answers[:n], False] for n in range(len(trace.route), len(answers))]
        except GeneratorExit:
            trace.abandoned = trace.abandoned or loop
            raise
        finally:
            trace.scope, (trace.route, trace.branches) = self.outside, saved

    def _run(self, done: Extent) -> Generator[Any, None, None]:
        trace, journal = current(), Journal()
        for buffer, start in self.starts.items():
            journal.before[buffer], buffer.tensor = buffer.tensor, start
        self.variables.reset(self.with_carried(self.given))
        trace.journals.append(journal)
        try:
            yield from self._turn(done)
        finally:
            trace.journals.pop()
            written = journal.undo()
        self.runs.append(Run(trace.branches, trace.scope, journal, written, self.variables.changes()))
        self.variables.reset({})

    def placeholders(self) -> list[Array]:
        return [
            self.given[leaf]
            for leaf, carry in self.carries.items()
            if isinstance(carry, Held) and leaf in self.given
        ]

    def _learn(self) -> bool:
        """Returns whether the body must be traced again."""
        own = {array.buffer for array in self.placeholders()}
        # One that the first run wrote may have been reached through a variable that now has a placeholder.
        written = dict.fromkeys(b for run in self.runs for b in run.journal.boxes if b not in own)
        has_changed, self.buffers = set(written) != set(self.buffers), written
        slots = [slot for run in self.runs for slot in run.changes] + [slot for slot, _ in self.carries]
        for slot in dict.fromkeys(slots):
            if self.variables.is_read_first(slot) and self.variables.appended_list(slot) is None:
                has_changed |= self._learn_slot(slot)
        return has_changed

    def _learn_slot(self, slot: Slot) -> bool:
        start = self.variables.at_start(slot)
        starts, ends = leaves_of(start), [leaves_of(run.changes.get(slot, start)) for run in self.runs]
        if any(list(end) != list(starts) for end in ends):
            raise Peel("a list, a tuple or a dict grows or shrinks in it")
        has_changed = False
        for path, first in starts.items():
            old, values = self.carries.get((slot, path)), [end[path] for end in ends]
            if old is None and all(is_same(first, value) for value in values):
                continue
            given = self.given.get((slot, path), first)
            new = carry_for(old, first, given, values, self.loop, self.runs[0].journal, self.placeholders())
            has_changed |= new is not old
            self.carries[slot, path] = new
            for run, value in zip(self.runs, values, strict=True):
                run.ends[slot, path] = value
        return has_changed

    def merged(self, value: Callable[[Run], Tensor]) -> Tensor:
        """At the end of any iteration, from that on each route."""

        def merge(runs: Sequence[tuple[Run, Tensor]], depth: int) -> Tensor:
            run, first = runs[0]
            if all(tensor is first for _, tensor in runs):
                return first
            sides = [
                merge([pair for pair in runs if pair[0].branches[depth][1] == side], depth + 1)
                for side in (True, False)
            ]
            test = expression_of(run.branches[depth][0], current().symbols)
            return let(first.shape, first.dtype, lambda at: f.where(test, sides[0][at], sides[1][at]))

        values = []
        for run in self.runs:
            with _within(run.scope, run):
                values.append((run, value(run)))
        with _within(self.scope):
            return merge(values, 0)

    def every(self, left: Tensor) -> Tensor:
        """With a first dimension for the counter."""
        return define(over_iterations(self.loop, left.shape, left.dtype), lambda at: left[at[1:]])
