"""Writes a formula again with other values for its indices, and without the tests that those settle."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ..._builder import Extent, Size, Symbols, Tensor
from ..._builder import formula as f
from .conditions import Condition, Test, assuming, comparison, expression_of, joined, negated
from .facts import Facts
from .linear import Linear, Opaque, combine, linear_of

_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")


class TooLarge(Exception):
    """A formula has grown past its budget."""


class Place(NamedTuple):
    """Where in a formula the rewriter is."""

    values: Mapping[str, Linear]  # Of the indices and the loops' counters. Any other stays as it is.
    facts: Facts
    indices: tuple[str, ...] = ()  # The new ones that take several values here.
    depth: int = 0  # Of inlined statements.
    copies: int = 1  # How often what is here is written out.

    def value_of(self, name: str) -> Linear:
        return self.values.get(name) or Linear.of("index", name)

    def where(self, condition: Condition) -> Place:
        return self._replace(facts=assuming(self.facts, condition))


def walk(value: Any) -> Iterator[Any]:
    """All the parts of an expression: Exprs, Sizes, numbers, and the Tensors that it reads."""
    pending = [value]
    while pending:
        part = pending.pop()
        if isinstance(part, f.Expr):
            pending += part.parts
        elif isinstance(part, list | tuple):
            pending += part
            continue
        yield part


def tensors_in(value: Any) -> list[Tensor]:
    return [part for part in walk(value) if isinstance(part, Tensor)]


def is_call(value: Any, *names: str) -> bool:
    return isinstance(value, f.Expr) and value.kind == "call" and value.parts[0] in names


class Position(Tensor):
    """A subscript that is data, but is known to be in range and to count from the start."""

    __slots__ = ()


def is_data(subscript: f.Value) -> bool:
    """Whether the language lets it count from the end, and checks it when the kernel runs."""
    return any(not isinstance(tensor, Position) for tensor in tensors_in(subscript))


class Rewriter:
    """By itself it inlines nothing."""

    def __init__(self, symbols: Symbols, budget: int) -> None:
        self.symbols, self.budget = symbols, budget
        self._reductions = 0

    def inlines(self, tensor: Tensor, at: Sequence[Linear], place: Place) -> bool:
        return False

    def stored(self, tensor: Tensor, at: Sequence[Linear], place: Place, outside: f.Value) -> f.Value:
        """A read that is not inlined. `outside` is its value out of range, or None if it stays in."""
        read = f.Expr("read", (tensor, *(subscript.expression(self.symbols) for subscript in at)))
        return read if outside is None else f.pad(read, outside)

    def linear(self, value: f.Value, place: Place) -> Linear:
        if not isinstance(value, f.Expr):
            linear = linear_of(value)
            return linear if linear.is_size else linear.replaced(place.value_of)
        if value.kind == "index":
            return place.value_of(value.parts[0])
        if value.kind == "negate" and _is_position(value):
            return -self.linear(value.parts[0], place)
        if value.kind in ("+", "-", "*", "//", "%") and _is_position(value):
            a, b = (self.linear(part, place) for part in value.parts)
            return self._combine(value.kind, a, b, place.facts)
        new = self.value(value, place)
        if is_data(value) and not is_data(new):  # It must stay data, to keep its meaning.
            new = Rewriter.value(self, value, place._replace(depth=-1))
        return Linear.of("opaque", Opaque(new))

    @staticmethod
    def _combine(sign: str, a: Linear, b: Linear, facts: Facts) -> Linear:
        if sign in ("//", "%") and b.is_size and (b.terms or b.constant > 0):
            whole, rest = (Linear({}), a) if b.terms else a.split(b.constant)
            for turns in (0, -1, 1):
                if facts.implies(within := rest - b * turns) and facts.implies(b - 1 - within):
                    return whole + turns if sign == "//" else within
        return combine(sign, a, b)

    def condition(self, value: f.Value, place: Place) -> Condition:
        if isinstance(value, bool):
            return value
        if is_call(value, "bool") and isinstance(value.parts[1], int):
            return bool(value.parts[1])
        if value.kind in ("&", "|"):
            return joined(value.kind, (self.condition(part, place) for part in value.parts))
        if value.kind == "invert":
            return negated(self.condition(value.parts[0], place))
        if value.kind in _COMPARISONS and all(map(_is_position, value.parts)):
            a, b = (self.linear(part, place) for part in value.parts)
            return comparison(value.kind, a, b, place.facts)
        return Test("data", self.value(value, place))

    def within(self, shape: Sequence[Extent], at: Sequence[Linear], place: Place) -> Condition:
        ends = [self.linear(extent, place) for extent in shape]
        tests = [(">=", i, Linear({})) for i in at] + [("<", i, end) for i, end in zip(at, ends, strict=True)]
        return joined("&", (comparison(*test, place.facts) for test in tests))

    def value(self, value: f.Value, place: Place) -> f.Value:
        if not isinstance(value, f.Expr):
            return self.linear(value, place).expression(self.symbols) if isinstance(value, Size) else value
        self.budget -= 1
        if self.budget < 0:
            raise TooLarge
        kind, parts = value.kind, value.parts
        if value.is_index:
            return self.linear(value, place).expression(self.symbols)
        if kind == "read":
            return self._read(value, place, None)
        if kind == "reduce":
            return self._reduce(value, place)
        if is_call(value, "pad"):
            return self._read(parts[1], place, parts[2])
        if is_call(value, "where"):
            return self.where(self.condition(parts[1], place), parts[2], parts[3], place)
        if kind in _COMPARISONS and all(map(_is_position, parts)):
            return expression_of(self.condition(value, place), self.symbols)
        return f.Expr(
            kind, tuple(part if isinstance(part, str) else self.value(part, place) for part in parts)
        )

    def where(self, condition: Condition, a: f.Value, b: f.Value, place: Place) -> f.Value:
        if isinstance(condition, bool):
            return self.value(a if condition else b, place)
        sides = self.value(a, place.where(condition)), self.value(b, place.where(negated(condition)))
        return f.where(expression_of(condition, self.symbols), *sides)

    def _read(self, read: f.Expr, place: Place, outside: f.Value) -> f.Value:
        tensor, *subscripts = read.parts
        at = [self.linear(subscript, place) for subscript in subscripts]
        if place.depth >= 0 and not is_data(subscripts) and self.inlines(tensor, at, place):
            if outside is not None:
                return self.where(self.within(tensor.shape, at, place), read, outside, place)
            return self.inlined(tensor, at, place)
        if outside is not None and not all(linear_of(extent).is_size for extent in tensor.shape):
            return self.where(self.within(tensor.shape, at, place), read, outside, place)
        return self.stored(tensor, at, place, None if outside is None else self.value(outside, place))

    def inlined(self, tensor: Tensor, at: Sequence[Linear], place: Place) -> f.Value:
        assert tensor.statement is not None
        own = {index.parts[0]: i for index, i in zip(tensor.statement.indices, at, strict=True)}
        inner = place._replace(values={**place.values, **own}, depth=place.depth + 1)
        return self.value(tensor.statement.value, inner)

    def _reduce(self, value: f.Expr, place: Place) -> f.Value:
        kind, over, term, below = value.parts
        ends = [self.linear(end, place) for end in below or [index.parts[1] for index in over]]
        names = [f"k{self._reductions + n}" for n in range(len(over))]
        self._reductions += len(over)
        new = [Linear.of("index", name) for name in names]
        bounds = new + [end - 1 - index for index, end in zip(new, ends, strict=True)]
        values = {**place.values, **{index.parts[0]: i for index, i in zip(over, new, strict=True)}}
        inner = place._replace(
            values=values, facts=place.facts.assuming(bounds), indices=(*place.indices, *names)
        )
        limits = [end.expression(self.symbols) for end in ends]
        return f.reduce(kind, [f.index(name, 0) for name in names], self.value(term, inner), limits)

    def start_statement(self) -> None:
        self._reductions = 0


def _is_position(value: f.Value) -> bool:
    """Whether it is an integer of 64 bits that is made of indices, sizes and Positions."""
    if f.is_index(value):
        return not isinstance(value, bool)
    if not isinstance(value, f.Expr):
        return False
    if value.kind == "read":
        return isinstance(value.parts[0], Position)
    return value.kind in ("+", "-", "*", "//", "%", "negate") and all(map(_is_position, value.parts))
