"""Integers that are sums of multiples of indices, sizes, and parts that cannot be taken further apart."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple

from ..._builder import Extent, Size, Symbols
from ..._builder import formula as f
from ..._core import Formula

# While a loop's body is traced, its counter is a symbol, as a size is. The last symbols are for those.
MOST_NESTED_LOOPS = 8
MOST_SIZES = Formula.most_symbols - MOST_NESTED_LOOPS


def counter_name(depth: int) -> str:
    return f"t{depth}"


def counter_symbol(depth: int) -> Formula:
    return Formula.symbol(MOST_SIZES + depth, 3, counter_name(depth))


def counter_depths(extent: Extent) -> list[int]:
    """Of the loops whose counters it follows."""
    bits = extent.formula.symbols >> MOST_SIZES if isinstance(extent, Size) else 0
    return [depth for depth in range(bits.bit_length()) if bits >> depth & 1]


class Opaque:
    """An expression that is known only by being equal to itself."""

    def __init__(self, value: f.Value) -> None:
        self.value, self._key = value, structure_of(value)

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Opaque) and self._key == other._key


def structure_of(value: Any) -> Hashable:
    """Equal for expressions that are written alike."""
    if isinstance(value, f.Expr):
        return value.parts[0] if value.kind == "index" else (value.kind, *map(structure_of, value.parts))
    if isinstance(value, list | tuple):
        return tuple(map(structure_of, value))
    return (value.formula,) if isinstance(value, Size) else repr(value) if isinstance(value, float) else value


class Atom(NamedTuple):
    """An "index" by its name, a "size" by its Formula, an "opaque", or an operator's sign and two Linears."""

    kind: str
    a: Any
    b: Any = None


class Linear:
    __slots__ = ("_key", "constant", "terms")

    def __init__(self, terms: dict[Atom, int], constant: int = 0) -> None:
        self.terms, self.constant = terms, constant
        self._key: Hashable = None

    @staticmethod
    def of(kind: str, a: Any, b: Any = None) -> Linear:
        return Linear({Atom(kind, a, b): 1})

    @property
    def key(self) -> Hashable:
        if self._key is None:
            self._key = frozenset(self.terms.items()), self.constant
        return self._key

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Linear) and self.constant == other.constant and self.terms == other.terms

    def __add__(self, other: Linear | int) -> Linear:
        if isinstance(other, int):
            return Linear(self.terms, self.constant + other)
        terms = dict(self.terms)
        for atom, scale in other.terms.items():
            if total := terms.get(atom, 0) + scale:
                terms[atom] = total
            else:
                del terms[atom]
        return Linear(terms, self.constant + other.constant)

    def __neg__(self) -> Linear:
        return self * -1

    def __sub__(self, other: Linear | int) -> Linear:
        return self + -other

    def __mul__(self, other: Linear | int) -> Linear:
        if isinstance(other, Linear):
            if self.terms and other.terms:
                return Linear.of("*", self, other)
            return other * self.constant if other.terms else self * other.constant
        return Linear({a: s * other for a, s in self.terms.items()} if other else {}, self.constant * other)

    def split(self, divisor: int) -> tuple[Linear, Linear]:
        """A quotient and a rest, which has the terms that the positive divisor does not divide."""
        whole = {atom: scale // divisor for atom, scale in self.terms.items() if scale % divisor == 0}
        rest = {atom: scale for atom, scale in self.terms.items() if atom not in whole}
        return Linear(whole, self.constant // divisor), Linear(rest, self.constant % divisor)

    @property
    def is_size(self) -> bool:
        """Whether it is the same throughout a call."""
        return all(atom.kind == "size" for atom in self.terms)

    def atoms(self) -> Iterable[Atom]:
        """Those within others too."""
        for atom in self.terms:
            yield atom
            if atom.b is not None:
                yield from atom.a.atoms()
                yield from atom.b.atoms()

    def index_names(self) -> set[str]:
        return {atom.a for atom in self.atoms() if atom.kind == "index"}

    def replaced(self, index: Callable[[str], Linear]) -> Linear:
        """With another value for each index."""
        result = Linear({}, self.constant)
        for atom, scale in self.terms.items():
            if atom.kind == "index":
                result += index(atom.a) * scale
            elif atom.b is None:
                result += Linear({atom: scale})
            else:
                result += combine(atom.kind, atom.a.replaced(index), atom.b.replaced(index)) * scale
        return result

    def size(self, symbols: Symbols) -> Extent:
        """The part that is the same throughout a call."""
        sizes = [atom.a * scale for atom, scale in self.terms.items() if atom.kind == "size"]
        return symbols.extent(sum(sizes, Formula(self.constant))) if sizes else self.constant

    def expression(self, symbols: Symbols) -> f.Value:
        value: f.Value = None
        size = self.size(symbols)
        others = [(atom, scale) for atom, scale in self.terms.items() if atom.kind != "size"]
        if others and all(scale < 0 for _, scale in others):
            value, size = size, 0
        for atom, scale in sorted(others, key=lambda term: term[1] < 0):
            part = _atom_expression(atom, symbols)
            part = part if abs(scale) == 1 else _operation("*", abs(scale), part)
            value = part if value is None else _operation("+" if scale > 0 else "-", value, part)
        if value is None:
            return size
        if isinstance(size, int) and size <= 0:
            return _operation("-", value, -size) if size else value
        return _operation("+", value, size)


def _operation(sign: str, a: f.Value, b: f.Value) -> f.Expr:
    return f.Expr(sign, (a, b), is_index=f.is_index(a) and f.is_index(b))


def _atom_expression(atom: Atom, symbols: Symbols) -> f.Value:
    if atom.kind == "index":
        return f.index(atom.a, 0)
    if atom.kind == "opaque":
        return atom.a.value
    a, b = atom.a.expression(symbols), atom.b.expression(symbols)
    return f.call(atom.kind, a, b) if atom.kind.isalpha() else _operation(atom.kind, a, b)


def combine(sign: str, a: Linear, b: Linear) -> Linear:
    """`sign` is one of + - * // %, "minimum" or "maximum"."""
    if sign in ("+", "-", "*"):
        return a + b if sign == "+" else a - b if sign == "-" else a * b
    if sign.isalpha() and not (a - b).terms:
        return a if (a.constant < b.constant) == (sign == "minimum") else b
    if sign.isalpha() or b.terms or b.constant <= 0:
        return Linear.of(sign, a, b)
    whole, rest = a.split(b.constant)
    if sign == "//":
        return whole + Linear.of("//", rest, b) if rest.terms else whole
    return Linear.of("%", Linear(rest.terms, a.constant), b) if rest.terms else rest


@functools.lru_cache(4096)
def _of_formula(formula: Formula) -> Linear:
    result = Linear({}, formula.constant)
    for scale, product, factors in formula.products:
        if not product.symbols >> MOST_SIZES:
            result += Linear.of("size", product) * scale
            continue
        parts = [_of_factor(*factor) for factor in factors]
        result += functools.reduce(operator.mul, parts) * scale
    return result


def _of_factor(kind: str, a: Formula, b: Formula) -> Linear:
    if kind != "symbol":
        return combine(kind, _of_formula(a), _of_formula(b))
    depth = a.symbols.bit_length() - 1 - MOST_SIZES
    return Linear.of("index", counter_name(depth)) if depth >= 0 else Linear.of("size", a)


def linear_of(extent: Extent) -> Linear:
    """A loop's counter becomes an index."""
    if isinstance(extent, Size):
        return _of_formula(extent.symbols.resolved(extent.formula))
    return Linear({}, int(extent))
