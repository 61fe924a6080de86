"""Turns traced statements into a program's: loops' counters become indices, and small steps are joined.

Views and assignments leave statements that only select. In a loop each would be as large as its array, at
every iteration, so they are inlined, and the tests that their readers' subscripts settle are dropped.
"""

from __future__ import annotations

import functools
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from ..._builder import Extent, Size, Symbols, Tensor
from ..._builder import formula as f
from ..._builder.sizes import key_of, known, typical
from ..._builder.tensor import Statement
from ..._builder.types import TYPES, held_type
from .conditions import Condition, comparison, expression_of, joined
from .facts import Facts
from .linear import Linear, counter_depths, counter_name, linear_of, structure_of
from .rewriter import Place, Position, Rewriter, TooLarge, is_call, is_data, tensors_in, walk
from .scope import Iterations, Line, Loop, Unrollable, loops_around
from .tidy import without_casts

# Of operations in one statement, and of statements inlined in each other where that is a choice.
_MOST_OPERATIONS = 20_000
_MOST_DEPTH = 16
# A formula this small is written out again where a statement reads one element of it twice.
_MOST_REPEATED_PARTS = 48
_MOST_REPEATED_DEPTH = 4
# One of indices alone is written out wherever it is read, up to this size.
_MOST_INDEX_PARTS = 8
_LEAST_ROWS = 16


def reachable(results: Sequence[Tensor]) -> dict[Tensor, list[Tensor]]:
    """Each tensor that they need, with what it reads."""
    reads: dict[Tensor, list[Tensor]] = {}
    pending = list(results)
    while pending:
        if (tensor := pending.pop()) not in reads:
            reads[tensor] = tensors_in(tensor.statement.value) if tensor.statement else []
            pending += reads[tensor]
    return reads


def _selections(value: f.Value) -> int | None:
    """The number of reads that it picks from, or None if it computes."""
    if not isinstance(value, f.Expr) or value.is_index:
        return 0
    if value.kind == "read":
        return 1
    if is_call(value, "where") and is_data(value.parts[1]):
        return None
    if not is_call(value, "where", "pad", "complex", *TYPES):
        return None
    total = 0
    for part in value.parts[2 if is_call(value, "where") else 1 :]:
        if (count := _selections(part)) is None:
            return None
        total += count
    return total


def _divides(value: f.Value) -> bool:
    return any(isinstance(part, f.Expr) and part.kind in ("//", "%") for part in walk(value))


def _is_selection(tensor: Tensor) -> bool:
    """Whether it is inlined however many read it. Outside loops, the compiler judges all but the plainest."""
    if not tensor.statement or isinstance(tensor, Position | Iterations):
        return False
    value = tensor.statement.value
    count = _selections(value)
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
                if (
                    new := ({used} if isinstance(used, str) else followed.get(used, set()))
                    - bound
                    - followed[tensor]
                ):
                    followed[tensor] |= new
                    has_grown = True
    return followed


class _Pass(Rewriter):
    """Makes a new statement for each that the results need, and that is not inlined."""

    def __init__(self, symbols: Symbols) -> None:
        super().__init__(symbols, 0)
        self.new: dict[Tensor, Tensor] = {}
        self._pending: list[Tensor] = []

    def declared(self, tensor: Tensor) -> tuple[list[str], list[Extent]]:
        """The new statement's indices, and their extents."""
        assert tensor.statement is not None
        return [index.parts[0] for index in tensor.statement.indices], list(tensor.shape)

    def formula(self, tensor: Tensor, place: Place) -> f.Value:
        assert tensor.statement is not None
        return self.value(tensor.statement.value, place)

    def renewed(self, tensor: Tensor) -> Tensor:
        if tensor.statement and tensor not in self.new:
            names, shape = self.declared(tensor)
            shape = [linear_of(extent).size(self.symbols) for extent in shape]
            statement = Statement(tensor.statement.origin, list(map(f.index, names, shape)))
            statement.serial = tensor.statement.serial
            self.new[tensor] = type(tensor)(tuple(shape), tensor.dtype, tensor.name, statement)
            self._pending.append(tensor)
        return self.new.get(tensor, tensor)

    def run(self, results: Sequence[Tensor]) -> list[Tensor]:
        renewed = list(map(self.renewed, results))
        while self._pending:
            tensor = self._pending.pop()
            statement = self.new[tensor].statement
            assert statement is not None
            self.start_statement()
            self.budget = _MOST_OPERATIONS
            try:
                statement.value = self.formula(tensor, box_of(statement.indices, self.symbols))
            except (TooLarge, RecursionError):
                raise TooLarge(statement.origin) from None
        return renewed


def box_of(indices: Sequence[f.Expr], symbols: Symbols, facts: Facts | None = None) -> Place:
    """Anywhere in the ranges of these indices."""
    bounds, several = [], []
    for name, extent in (index.parts for index in indices):
        bounds += [Linear.of("index", name), linear_of(extent) - 1 - Linear.of("index", name)]
        several += [name] * (known(extent) != 1)
    return Place({}, (facts or Facts(symbols)).assuming(bounds), tuple(several))


class _Lifter(_Pass):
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
            return _zero(tensor)
        value = self.value(tensor.statement.value, place.where(guard))
        return value if guard is True else f.where(expression_of(guard, self.symbols), value, _zero(tensor))

    def inlines(self, tensor: Tensor, at: Sequence[Linear], place: Place) -> bool:
        return self._is_selection(tensor)

    def stored(self, tensor: Tensor, at: Sequence[Linear], place: Place, outside: f.Value) -> f.Value:
        loops = self._loops(tensor)
        for subscript, extent in zip(at, tensor.shape, strict=True):
            if counter_depths(extent) and is_data(subscript.expression(self.symbols)):
                raise Unrollable(loops[-1], "an array whose length follows the counter is indexed by data")
        return super().stored(
            self.renewed(tensor), [*(place.index(p.name) for p in loops), *at], place, outside
        )


def _scope_facts(tensor: Tensor) -> Facts:
    assert tensor.statement is not None and isinstance(tensor.statement.origin, Line)
    return tensor.statement.origin.scope.facts


def _original(tensor: Tensor) -> Tensor:
    """That of which it is a plain copy, or itself."""
    statement = tensor.statement
    if not statement or isinstance(tensor, Position):
        return tensor
    value = statement.value
    while is_call(value, tensor.dtype):
        value = value.parts[1]
    if not (isinstance(value, f.Expr) and value.kind == "read"):
        return tensor
    source, *at = value.parts
    is_same = (source.dtype, key_of(source.shape)) == (tensor.dtype, key_of(tensor.shape))
    return _original(source) if is_same and structure_of(at) == structure_of(statement.indices) else tensor


class _Joiner(_Pass):
    """Inlines what is read in one place, unless it would be computed more often for that."""

    def __init__(self, symbols: Symbols, results: Sequence[Tensor], lifted: set[Tensor]) -> None:
        super().__init__(symbols)
        self._original, self._lifted = functools.cache(_original), lifted
        self._parts = {
            tensor: [part for part in walk(tensor.statement.value) if isinstance(part, f.Expr)]
            for tensor in reachable(results)
            if tensor.statement and self._original(tensor) is tensor
        }
        self._sources = {
            t: {self._original(p.parts[0]) for p in parts if p.kind == "read"}
            for t, parts in self._parts.items()
        }
        # For each tensor, how often each statement reads it with each list of subscripts. None is the caller.
        self._reads: dict[Tensor, Counter[tuple[Tensor | None, Hashable]]] = defaultdict(Counter)
        for tensor in results:
            self._reads[self._original(tensor)][None, None] += 1
        for reader, parts in self._parts.items():
            for tensor, *at in (part.parts for part in parts if part.kind == "read"):
                if not self._is_small_part(
                    tensor := self._original(tensor), [not isinstance(i, f.Expr) for i in at]
                ):
                    self._reads[tensor][reader, structure_of(at)] += 1

    def _may_recur(self, tensor: Tensor) -> bool:
        return tensor in self._lifted or isinstance(tensor, Iterations) or tensor in self._sources[tensor]

    def _is_small_part(self, tensor: Tensor, are_fixed: Sequence[bool]) -> bool:
        """Whether a read takes so little, such as one row, that it is best computed for that reader alone."""
        is_small = any(
            is_fixed and typical(n) >= _LEAST_ROWS
            for is_fixed, n in zip(are_fixed, tensor.shape, strict=True)
        )
        return (
            is_small
            and tensor in self._parts
            and not self._may_recur(tensor)
            and len(self._parts[tensor]) <= _MOST_REPEATED_PARTS
        )

    def renewed(self, tensor: Tensor) -> Tensor:
        return super().renewed(self._original(tensor))

    def formula(self, tensor: Tensor, place: Place) -> f.Value:
        value = without_casts(super().formula(tensor, place))
        # A recurrence takes its type from what it reads besides itself.
        is_typed = is_call(value, *TYPES) or any(
            not t.statement and t.dtype == tensor.dtype for t in tensors_in(value)
        )
        return f.call(held_type(tensor.dtype), value) if self._may_recur(tensor) and not is_typed else value

    def inlines(self, tensor: Tensor, at: Sequence[Linear], place: Place) -> bool:
        if self._original(tensor) is not tensor:
            return True
        if not tensor.statement or isinstance(tensor, Position) or place.depth >= _MOST_DEPTH:
            return False
        parts, reads = self._parts[tensor], self._reads[tensor]
        # Outside loops, the compiler does better with sums and reshapes that stand by themselves.
        if tensor not in self._lifted and any(
            p.kind == "reduce" or (p.kind == "//" and p.is_index) for p in parts
        ):
            return False
        if len(parts) <= _MOST_INDEX_PARTS and all(
            p.kind not in ("read", "reduce", "call") or is_call(p, *TYPES) for p in parts
        ):
            return True
        may_repeat = len(parts) <= _MOST_REPEATED_PARTS and place.depth < _MOST_REPEATED_DEPTH
        if self._is_small_part(tensor, [subscript.is_size for subscript in at]):
            return may_repeat
        if (
            len(reads) != 1
            or not (may_repeat or reads.total() == 1)
            or (None, None) in reads
            or tensor in self._sources[tensor]
        ):
            return False
        own = [names for subscript in at if len(names := subscript.index_names()) == 1]
        is_plain = all(atom.kind in ("index", "size") for subscript in at for atom in subscript.terms)
        return is_plain and (
            all({name} in own for name in place.indices) or _selections(tensor.statement.value) == 1
        )

    def where(self, condition: Condition, a: f.Value, b: f.Value, place: Place) -> f.Value:
        """In a scatter, or a sum over a range that data bounds, a term counts for only one of the results."""
        picked = _picked_indices(condition)
        return super().where(
            condition, a, b, place._replace(indices=tuple(n for n in place.indices if n not in picked))
        )

    def stored(self, tensor: Tensor, at: Sequence[Linear], place: Place, outside: f.Value) -> f.Value:
        # The trace has shown that the reads which count are in range. Others may be where no iteration is.
        if outside is None:
            plain = [d for d, i in enumerate(at) if all(atom.kind != "opaque" for atom in i.atoms())]
            inside = self.within([tensor.shape[d] for d in plain], [at[d] for d in plain], place)
            if inside is not True and len(plain) < len(at):
                read = super().stored(self.renewed(tensor), at, place, None)
                return f.where(expression_of(inside, self.symbols), read, _zero(tensor))
            outside = None if inside is True else _zero(tensor)
        return super().stored(self.renewed(tensor), at, place, outside)


def _picked_indices(condition: Condition) -> set[str]:
    if isinstance(condition, bool) or condition.kind not in ("&", "data"):
        return set()
    if condition.kind == "&":
        return {name for part in condition.of for name in _picked_indices(part)}
    if condition.of.kind not in ("==", "<") or not isinstance(side := condition.of.parts[1], f.Expr):
        return set()
    is_picked = side.kind == ("index" if condition.of.kind == "==" else "read")
    return {
        part.parts[0]
        for part in walk(side)
        if is_picked and isinstance(part, f.Expr) and part.kind == "index" and part.parts[0][0] != "k"
    }


def _zero(tensor: Tensor) -> f.Expr:
    return f.call(held_type(tensor.dtype), 0)


def flatten(results: Sequence[Tensor], symbols: Symbols) -> list[Tensor]:
    """None of the results is in a loop."""
    lifter = _Lifter(symbols, results)
    lifted = lifter.run(results)
    in_loops = lifter.lifted
    for _ in range(2 if in_loops else 1):  # In the second round, a tensor's readers may have become one.
        joiner = _Joiner(symbols, lifted, in_loops)
        lifted = joiner.run(lifted)
        in_loops = {new for old, new in joiner.new.items() if old in in_loops}
    return lifted
