"""Rewriting all the statements that some results need."""

from __future__ import annotations

from collections.abc import Sequence

from ..._builder import Extent, Symbols, Tensor
from ..._builder import formula as f
from ..._builder.sizes import known
from ..._builder.tensor import Statement
from ..._builder.types import TYPES, held_type
from .facts import Facts
from .linear import Linear, linear_of
from .rewriter import Place, Rewriter, TooLarge, is_call, is_data, tensors_in

_MOST_OPERATIONS = 20_000  # In one statement.


def reachable(results: Sequence[Tensor]) -> dict[Tensor, list[Tensor]]:
    """Each tensor that they need, with what it reads."""
    reads: dict[Tensor, list[Tensor]] = {}
    pending = list(results)
    while pending:
        if (tensor := pending.pop()) not in reads:
            reads[tensor] = tensors_in(tensor.statement.value) if tensor.statement else []
            pending += reads[tensor]
    return reads


def selected_reads(value: f.Value) -> int | None:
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
        if (count := selected_reads(part)) is None:
            return None
        total += count
    return total


def zero_of(tensor: Tensor) -> f.Expr:
    return f.call(held_type(tensor.dtype), 0)


class Pass(Rewriter):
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
