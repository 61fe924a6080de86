"""PyTorch's symbolic integers, as numbers or as the builder's sizes; and the strides that they make."""

import math
import operator
from collections.abc import Callable, Container, Sequence
from functools import reduce
from typing import Any, TypeAlias

import torch

from .._builder import Extent, Shape, Symbols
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
    for d in sorted(reversed(range(len(shape))), key=like.__getitem__):
        strides[d], step = step, step * shape[d]
    return tuple(strides)


class Numbers:
    """The integers that a piece is given. Each becomes a symbol when its translation first needs it."""

    def __init__(
        self, expressions: Sequence[Expression], values: Sequence[int], names: Names, *, are_exact: bool
    ) -> None:
        self._places = {expression: n for n, expression in enumerate(expressions)}
        self._values, self._names, self._are_exact = values, names, are_exact
        self.symbols = Symbols()
        self._extents: dict[int, Extent] = {}
        self._symbolic: list[int] = []  # The place of each symbol's number.
        self._exact: list[int] = []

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
        if place not in self._extents:
            value, name = self._values[place], str(expression)
            if self._are_exact or not 0 <= value <= _MOST_SIZE or len(self._symbolic) == Formula.most_symbols:
                self._extents[place] = value
                self._exact.append(place)
            else:
                self._extents[place] = self.symbols.add(name, self._names.for_size(name), value)
                self._symbolic.append(place)
        return self._extents[place]

    @property
    def sizes(self) -> list[Extent]:
        """By the numbers of their symbols."""
        return [self._extents[place] for place in self._symbolic]

    def symbols_at(self, values: Sequence[int]) -> list[int] | None:
        """The symbols' values, if the translation is right for these numbers."""
        own = [values[place] for place in self._symbolic]
        fits = all(values[place] == self._values[place] for place in self._exact)
        return own if fits and all(0 <= n <= _MOST_SIZE for n in own) and self.symbols.admit(own) else None
