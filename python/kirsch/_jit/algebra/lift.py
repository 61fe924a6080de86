"""Gives the statements in loops their counters as indices.

Views and assignments leave statements that only select. In a loop each would be as large as its array, at
every iteration, so they are inlined, and the tests that their readers' subscripts settle are dropped.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from typing import Any

from ..._builder import Extent, Size, Symbols, Tensor
from ..._builder import formula as f
from .conditions import Condition, comparison, expression_of, joined
from .facts import Facts
from .linear import Linear, counter_depths, counter_name, linear_of
from .passes import Pass, reachable, selected_reads, zero_of
from .rewriter import Place, Position, is_call, is_data, walk
from .scope import Iterations, Line, Loop, Unrollable, loops_around


def _divides(value: f.Value) -> bool:
    return any(isinstance(part, f.Expr) and part.kind in ("//", "%") for part in walk(value))


def _is_selection(tensor: Tensor) -> bool:
    """Whether it is inlined however many read it. Outside loops, the compiler judges all but the plainest."""
    if not tensor.statement or isinstance(tensor, Position | Iterations):
        return False
    value = tensor.statement.value
    count = selected_reads(value)
    if count is None or loops_around(tensor):
        return count is not None
    return count <= 1 and not _divides(value) and not _chooses(value)


def _chooses(value: f.Value) -> bool:
    return any(is_call(part, "where", "pad") for part in walk(value))


def _counters_in(value: Any, bound: frozenset[str]) -> Iterator[tuple[Tensor | str, frozenset[str]]]:
    """The counters and the tensors that it uses, each with the indices that are declared around it."""
    if isinstance(value, Size):
        yield from ((counter_name(depth), bound) for depth in counter_depths(value))
    elif isinstance(value, Tensor):
        yield value, bound
    elif isinstance(value, list | tuple):
        for part in value:
            yield from _counters_in(part, bound)
    elif isinstance(value, f.Expr):
        if value.kind == "index":
            yield value.parts[0], bound
        if value.kind == "reduce":
            yield from _counters_in([index.parts[1] for index in value.parts[1]], bound)
            bound |= {index.parts[0] for index in value.parts[1]}
        yield from _counters_in(() if value.kind == "index" else value.parts, bound)


def followed_counters(tensors: Sequence[Tensor]) -> dict[Tensor, set[str]]:
    """For each in a loop, the counters that its value follows. They hold all that they read."""
    uses = {}
    for tensor in tensors:
        if tensor.statement and loops_around(tensor):
            own = frozenset(index.parts[0] for index in tensor.statement.indices)
            uses[tensor] = set(_counters_in([tensor.statement.value, tensor.shape], own))
    followed: dict[Tensor, set[str]] = {tensor: set() for tensor in uses}
    ordered = sorted(uses, key=lambda tensor: tensor.statement.serial if tensor.statement else 0)
    has_grown = True
    while has_grown:
        has_grown = False
        for tensor in ordered:
            for used, bound in uses[tensor]:
                counters = {used} if isinstance(used, str) else followed.get(used, set())
                if new := counters - bound - followed[tensor]:
                    followed[tensor] |= new
                    has_grown = True
    return followed


class _Lifter(Pass):
    def __init__(self, symbols: Symbols, results: Sequence[Tensor]) -> None:
        super().__init__(symbols)
        self._followed = followed_counters(list(reachable(results)))
        self._is_selection = functools.cache(_is_selection)
        self.lifted: set[Tensor] = set()

    def _loops(self, tensor: Tensor) -> list[Loop]:
        return [loop for loop in loops_around(tensor) if loop.name in self._followed[tensor]]

    def declared(self, tensor: Tensor) -> tuple[list[str], list[Extent]]:
        names, shape = super().declared(tensor)
        loops = self._loops(tensor)
        for d, extent in enumerate(shape):
            if counter_depths(extent):
                most = _scope_facts(tensor).upper_bound(linear_of(extent))
                if most is None:
                    raise Unrollable(loops[-1], "an array's length grows too fast with the counter")
                shape[d] = max(most, 1)
        return [loop.name for loop in loops] + names, [loop.extent for loop in loops] + shape

    def formula(self, tensor: Tensor, place: Place) -> f.Value:
        assert tensor.statement is not None
        if not (loops := self._loops(tensor)):
            return self.value(tensor.statement.value, place)
        self.lifted.add(self.new[tensor])
        names, zero = {loop.name for loop in loops}, Linear({})
        margins = [c for c in _scope_facts(tensor).constraints if c.index_names() <= names]
        margins += [
            linear_of(extent) - 1 - Linear.of("index", index.parts[0])
            for index, extent in zip(tensor.statement.indices, tensor.shape, strict=True)
        ]
        guard: Condition = joined("&", (comparison(">=", margin, zero, place.facts) for margin in margins))
        if guard is False:
            return zero_of(tensor)
        value = self.value(tensor.statement.value, place.where(guard))
        return value if guard is True else f.where(expression_of(guard, self.symbols), value, zero_of(tensor))

    def inlines(self, tensor: Tensor, at: Sequence[Linear], place: Place) -> bool:
        return self._is_selection(tensor)

    def stored(self, tensor: Tensor, at: Sequence[Linear], place: Place, outside: f.Value) -> f.Value:
        loops = self._loops(tensor)
        for subscript, extent in zip(at, tensor.shape, strict=True):
            if counter_depths(extent) and is_data(subscript.expression(self.symbols)):
                raise Unrollable(loops[-1], "an array whose length follows the counter is indexed by data")
        return super().stored(
            self.renewed(tensor), [*(place.value_of(p.name) for p in loops), *at], place, outside
        )


def _scope_facts(tensor: Tensor) -> Facts:
    assert tensor.statement is not None and isinstance(tensor.statement.origin, Line)
    return tensor.statement.origin.scope.facts


def lift(results: Sequence[Tensor], symbols: Symbols) -> tuple[list[Tensor], set[Tensor]]:
    """None of the results is in a loop. It also returns the tensors that have gained indices."""
    lifter = _Lifter(symbols, results)
    return lifter.run(results), lifter.lifted
