"""Extents that follow symbolic dimensions, so that one translation serves many shapes.

A `Size` stands in for an `int`. Where the translation asks something of one that no proof settles, the
answer is the one for the shapes at hand, and a guard keeps it. Other shapes that meet all the guards share
the translation.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from .._core import Formula

FARTHEST = 1 << 60  # ONNX writes the end of an axis as the largest integer, which leaves no room to compare.
# Symbols get typical values far apart, by which the larger of two products is told.
_FIRST_TYPICAL, _TYPICAL_STEP = 1009, 14


class Symbols:
    """The symbolic dimensions of one translation, and what it has assumed of them."""

    def __init__(self, *, are_open: bool = False) -> None:
        """If they `are_open`, the values are only typical, and sizes that must be equal are made so."""
        self.are_open = are_open
        self.sources: list[str] = []  # The user's names, and the program's.
        self.names: list[str] = []
        self.values: list[int] = []
        self.varying: set[int] = set()  # Those that have had other values, and get no code for these alone.
        # By number, in an order in which each uses only those that are not defined.
        self.definitions: dict[int, Formula] = {}
        self.guards: dict[Formula, None] = {}  # Each is never negative.
        self._fixed: dict[Formula, int] = {}
        self._tests: list[tuple[Formula, Callable[[int], bool]]] = []  # Guards that no formula states.

    def add(self, source: str, name: str, value: int) -> Size:
        self.sources.append(source)
        self.names.append(name)
        self.values.append(value)
        return self.size(len(self.names) - 1)

    def size(self, number: int) -> Size:
        return Size(self._symbol(number), self)

    def _symbol(self, number: int) -> Formula:
        return Formula.symbol(number, _FIRST_TYPICAL + number * _TYPICAL_STEP, self.names[number])

    def admit(self, values: Sequence[int]) -> bool:
        return (
            all(values[n] == value.evaluate(values) for n, value in self.definitions.items())
            and all(guard.evaluate(values) >= 0 for guard in self.guards)
            and all(test(formula.evaluate(values)) for formula, test in self._tests)
        )

    def assume(self, formula: Formula, test: Callable[[int], bool]) -> bool:
        """Keeps a test as a guard, if it holds. A program that stands alone could not check it."""
        holds = not self.are_open and test(formula.evaluate(self.values))
        self._tests += [(formula, test)] * holds
        return holds

    def resolved(self, formula: Formula) -> Formula:
        for number, value in self.definitions.items():
            formula = formula.substitute(number, value)
        return Formula(self._fixed[formula]) if self._fixed and formula in self._fixed else formula

    def extent(self, formula: Formula) -> Extent:
        formula = self.resolved(formula)
        return Size(formula, self) if formula.symbols else formula.typical

    def is_negative(self, formula: Formula) -> bool:
        formula = self.resolved(formula)
        is_negative = formula.evaluate(self.values) < 0
        guard = Formula(-1) - formula if is_negative else formula
        if not _ZERO.is_at_most(guard):
            self.guards[guard] = None
        return is_negative

    def is_zero(self, formula: Formula) -> bool:
        formula = self.resolved(formula)
        value = formula.evaluate(self.values)
        if value == 0:
            self.make_zero(formula)
        else:
            self.is_negative(formula if value < 0 else formula - 1)
        return value == 0

    def make_zero(self, formula: Formula) -> bool:
        """Defines a symbol by the others where that does it, as with `total = past + new`."""
        formula = self.resolved(formula)
        for number in reversed(range(len(self.names))):
            symbol = self._symbol(number)
            for value in (symbol - formula, symbol + formula) if formula.symbols >> number & 1 else ():
                if not value.symbols >> number & 1 and _ZERO.is_at_most(value):
                    self.definitions = {n: v.substitute(number, value) for n, v in self.definitions.items()}
                    self.definitions[number] = value
                    self.values[number] = value.evaluate(self.values)
                    return True
        if formula.evaluate(self.values) != 0:
            return False
        if formula.symbols:
            self.guards |= dict.fromkeys([formula, _ZERO - formula])
        return True

    def fix(self, formula: Formula) -> int:
        formula = self.resolved(formula)
        value = formula.evaluate(self.values)
        self.make_zero(formula - value)
        if self.resolved(formula).symbols:
            self._fixed[formula] = value
        return value


_ZERO = Formula(0)


def _formula_of(extent: Extent) -> Formula | int:
    return extent.formula if isinstance(extent, Size) else max(-FARTHEST, min(int(extent), FARTHEST))


class Size:
    __slots__ = ("formula", "symbols")

    def __init__(self, formula: Formula, symbols: Symbols) -> None:
        self.formula, self.symbols = formula, symbols

    @property
    def value(self) -> int:
        """At the shapes at hand. Nothing in the program may depend on it."""
        return self.formula.evaluate(self.symbols.values)

    def __index__(self) -> int:
        return self.symbols.fix(self.formula)

    def __str__(self) -> str:
        text = str(self.formula)
        return text if text.isidentifier() else f"({text})"

    __repr__ = __str__

    def __hash__(self) -> int:
        return hash(self.formula)

    def __add__(self, other: Extent) -> Extent:
        if not isinstance(other, _WHOLE):
            return NotImplemented
        return self.symbols.extent(self.formula + (other.formula if isinstance(other, Size) else int(other)))

    def __mul__(self, other: Extent) -> Extent:
        if not isinstance(other, _WHOLE):
            return NotImplemented
        return self.symbols.extent(self.formula * (other.formula if isinstance(other, Size) else int(other)))

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Extent:
        return self * -1

    def __sub__(self, other: Extent) -> Extent:
        return self + -other if isinstance(other, _WHOLE) else NotImplemented

    def __rsub__(self, other: int) -> Extent:
        return -self + other

    def __floordiv__(self, other: Extent) -> Extent:
        if isinstance(other, Size) and (quotient := self.formula.exact_quotient(other.formula)) and other > 0:
            return self.symbols.extent(quotient)
        divisor = int(other)
        if divisor == 0:
            raise ZeroDivisionError("a size is divided by 0")
        return self.symbols.extent(self.formula // divisor) if divisor > 0 else -self // -divisor

    def __rfloordiv__(self, other: int) -> int:
        return other // int(self)

    def __mod__(self, other: Extent) -> Extent:
        return self - self // other * other

    def __rmod__(self, other: int) -> Extent:
        if self > other and self >= -other and self > 0:
            return other if other >= 0 else self + other
        return other % int(self)

    def __lt__(self, other: Extent) -> bool:
        return self.symbols.is_negative(self.formula - _formula_of(other))

    def __le__(self, other: Extent) -> bool:
        return self.symbols.is_negative(self.formula - _formula_of(other) - 1)

    def __gt__(self, other: Extent) -> bool:
        return not self <= other

    def __ge__(self, other: Extent) -> bool:
        return not self < other

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Size) and other.formula == self.formula:
            return True
        return isinstance(other, int | Size) and self.symbols.is_zero(self.formula - _formula_of(other))

    def __bool__(self) -> bool:
        return self != 0


Extent: TypeAlias = int | Size
_WHOLE = (int, Size, np.integer)  # Anything else, such as an index, does its own arithmetic with a Size.


def known(extent: Extent) -> int | None:
    """Its value, if that is the same at all the shapes that the translation serves."""
    key = extent_key(extent)
    return None if isinstance(key, Formula) else key


def varies(extents: Sequence[Extent]) -> bool:
    return any(known(extent) is None for extent in extents)


def value_of(extent: Extent) -> int:
    return extent.value if isinstance(extent, Size) else extent


def typical(extent: Extent) -> int:
    return extent.symbols.resolved(extent.formula).typical if isinstance(extent, Size) else extent


def key_of(shape: Sequence[Extent]) -> tuple[Formula | int, ...]:
    """Equal just for shapes that are so at every run. Comparing the shapes themselves would add guards."""
    return tuple(map(extent_key, shape))


def extent_key(extent: Extent) -> Formula | int:
    if not isinstance(extent, Size):
        return extent
    formula = extent.symbols.resolved(extent.formula)
    return formula if formula.symbols else formula.typical


def is_one(extent: Extent) -> bool:
    """If so, it is `known` from now on, and broadcasts."""
    return extent == 1 and int(extent) == 1


def is_empty(shape: Sequence[Extent]) -> bool:
    """At every run."""
    return 0 in key_of(shape)


def must_equal(a: Extent, b: Extent) -> bool:
    """`a == b`, where the user's program is wrong otherwise."""
    difference = a - b
    if isinstance(difference, Size) and difference.symbols.are_open:
        return difference.symbols.make_zero(difference.formula)
    return difference == 0


def minimum(a: Extent, b: Extent) -> Extent:
    """With no guard, unlike `min`."""
    size = a if isinstance(a, Size) else b
    if not isinstance(size, Size):
        return min(a, b)
    return size.symbols.extent(size.formula.minimum(_formula_of(b if size is a else a)))


def maximum(a: Extent, b: Extent) -> Extent:
    return -minimum(-a, -b)
