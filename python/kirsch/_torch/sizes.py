"""PyTorch's symbolic integers, as numbers or as the builder's sizes; and the strides that they make."""

import math
import operator
from collections.abc import Callable, Container, Sequence
from enum import Enum, auto
from functools import reduce
from typing import Any, TypeAlias

import torch

from .._builder import Extent, Shape, Size, Symbols
from .._builder.program import Names
from .._builder.sizes import maximum, minimum
from .._core import Formula

Expression: TypeAlias = Any  # SymPy's.

# By the names of their classes, some of which are PyTorch's own.
_FUNCTIONS: dict[str, Callable[[Any, Any], Extent]] = {
    "Add": operator.add,
    "Mul": operator.mul,
    "Pow": lambda base, exponent: math.prod([base] * exponent),
    "FloorDiv": operator.floordiv,
    "CleanDiv": operator.floordiv,
    "Mod": operator.mod,
    "PythonMod": operator.mod,
    "Max": maximum,
    "Min": minimum,
}
_STAND_IN = 8  # For a size that data decides.
_MOST_SIZE = 1 << 28  # A larger number, or a negative one, is no size, and gets code of its own.


def is_computable(expression: Expression, known: Container[Expression]) -> bool:
    if expression in known or expression.is_Integer:
        return True
    name = type(expression).__name__
    is_whole = name != "Pow" or (expression.exp.is_Integer and expression.exp >= 0)
    return name in _FUNCTIONS and is_whole and all(is_computable(part, known) for part in expression.args)


def compute(expression: Expression, find: Callable[[Expression], Extent | None]) -> Extent:
    """`find` gives the expressions that are known."""
    if expression.is_Integer:
        return int(expression)
    if (found := find(expression)) is not None:
        return found
    return reduce(_FUNCTIONS[type(expression).__name__], (compute(part, find) for part in expression.args))


def example_of(size: Any) -> int:
    """Its value when the graph was traced. Asking adds no guard."""
    if not isinstance(size, torch.SymInt):
        return int(size)
    if size.node.hint is not None:
        return int(size.node.hint)
    return int(size.node.expr.xreplace(dict.fromkeys(size.node.expr.free_symbols, _STAND_IN)))


def dense_strides(shape: Shape, like: Sequence[int]) -> Shape:
    """With no gaps, and the dimensions in the order of those strides."""
    strides: list[Extent] = [1] * len(shape)
    step: Extent = 1
    for d in sorted(range(len(shape)), key=lambda d: (like[d], -d)):
        strides[d], step = step, step * shape[d]
    return tuple(strides)


class Symbolic(Enum):
    """Which of a piece's numbers become symbols."""

    SHARED = auto()  # One for each value, as the lengths of all the layers' caches need.
    EACH = auto()  # While there are symbols left.
    NONE = auto()


class Numbers:
    """The integers that a piece is given. Each becomes a symbol when its translation first needs it."""

    def __init__(
        self, expressions: Sequence[Expression], values: Sequence[int], names: Names, symbolic: Symbolic
    ) -> None:
        self._places = {expression: n for n, expression in enumerate(expressions)}
        self._values, self._names, self._symbolic = values, names, symbolic
        self.symbols = Symbols()
        self.sizes: list[Size] = []  # By the numbers of their symbols.
        self._symbol_of: dict[int, int | None] = {}  # By place, for those that have been needed.

    def has(self, size: Any) -> bool:
        return not isinstance(size, torch.SymInt) or is_computable(size.node.expr, self._places)

    def extent(self, size: Any) -> Extent:
        return compute(size.node.expr, self._find) if isinstance(size, torch.SymInt) else int(size)

    def value(self, size: Any, values: Sequence[int]) -> int:
        """In a call with these numbers."""
        if not isinstance(size, torch.SymInt):
            return int(size)
        return int(compute(size.node.expr, lambda e: values[self._places[e]] if e in self._places else None))

    def _find(self, expression: Expression) -> Extent | None:
        if (place := self._places.get(expression)) is None:
            return None
        if place not in self._symbol_of:
            self._symbol_of[place] = self._symbol_for(self._values[place], str(expression))
        symbol = self._symbol_of[place]
        return self._values[place] if symbol is None else self.sizes[symbol]

    def _symbol_for(self, value: int, name: str) -> int | None:
        if self._symbolic is Symbolic.NONE or not 0 <= value <= _MOST_SIZE:
            return None
        is_full = len(self.sizes) == Formula.most_symbols
        if (is_full or self._symbolic is Symbolic.SHARED) and value in self.symbols.values:
            return self.symbols.values.index(value)
        if is_full:
            return None
        self.sizes.append(self.symbols.add(name, self._names.for_size(name), value))
        return len(self.sizes) - 1

    def symbols_at(self, values: Sequence[int]) -> list[int] | None:
        """The symbols' values, if the translation is right for these numbers."""
        own: dict[int, int] = {}
        for place, symbol in self._symbol_of.items():
            wanted = self._values[place] if symbol is None else own.setdefault(symbol, values[place])
            if values[place] != wanted:
                return None
        listed = [own[symbol] for symbol in range(len(own))]
        return listed if all(0 <= n <= _MOST_SIZE for n in listed) and self.symbols.admit(listed) else None
