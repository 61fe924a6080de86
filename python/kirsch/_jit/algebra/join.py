"""Joins NumPy's small steps into the formulas that one would write, in which the compiler sees more."""

from __future__ import annotations

import functools
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

from ..._builder import Symbols, Tensor
from ..._builder import formula as f
from ..._builder.sizes import key_of, typical
from ..._builder.types import TYPES
from .conditions import Condition, expression_of
from .linear import Linear, structure_of
from .passes import Pass, reachable, selected_reads, zero_of
from .rewriter import Place, Position, is_call, walk
from .scope import Iterations
from .tidy import tidy

_MOST_DEPTH = 16  # Of statements inlined in each other.
# A formula this small is written out again where a statement reads one element of it twice.
_MOST_REPEATED_PARTS = 48
_MOST_COPIES = 16
# One of indices alone is written out wherever it is read, up to this size.
_MOST_INDEX_PARTS = 8
_LEAST_ROWS = 16  # One of so many is a small part.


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


class _Joiner(Pass):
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
            for read, *at in (part.parts for part in parts if part.kind == "read"):
                tensor = self._original(read)
                if not self._is_small_part(tensor, [not isinstance(i, f.Expr) for i in at]):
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
        may_repeat = (
            len(parts) <= _MOST_REPEATED_PARTS and place.copies * max(reads.total(), 1) <= _MOST_COPIES
        )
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
            all({name} in own for name in place.indices) or selected_reads(tensor.statement.value) == 1
        )

    def inlined(self, tensor: Tensor, at: Sequence[Linear], place: Place) -> f.Value:
        if tensor in self._parts:
            is_small = self._is_small_part(tensor, [i.is_size for i in at])
            reads = 2 if is_small else max(self._reads[tensor].total(), 1)
            place = place._replace(copies=place.copies * reads)
        return super().inlined(tensor, at, place)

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
                return f.where(expression_of(inside, self.symbols), read, zero_of(tensor))
            outside = None if inside is True else zero_of(tensor)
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


def join(results: list[Tensor], lifted: set[Tensor], symbols: Symbols) -> list[Tensor]:
    for _ in range(2 if lifted else 1):  # In the second round, a tensor's readers may have become one.
        joiner = _Joiner(symbols, results, lifted)
        results = joiner.run(results)
        lifted = {new for old, new in joiner.new.items() if old in lifted}
    for tensor in reachable(results):
        tidy(tensor, may_recur=tensor in lifted or isinstance(tensor, Iterations))
    return results
