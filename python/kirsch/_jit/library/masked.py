"""`x[mask]`, whose length is data. Most uses never need it: they work on all of `x`, under the mask."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..._builder import Shape, Tensor, let
from ..._builder import formula as f
from ..._builder.sizes import key_of, known
from ..algebra.linear import structure_of
from ..array import Array
from ..numbers import counted
from .operands import as_extent, assign, elements_as, extents_of

# Of the statements that are compared to find that two masks are one.
_MOST_COMPARED = 200


class Masked(Array):
    """The rows of `source` where `mask`, which has its leading shape, is true."""

    __slots__ = ("is_packed", "mask", "source")

    def __init__(self, source: Array, mask: Tensor) -> None:
        self.source, self.mask, self.kind = source, mask, source.kind
        self.is_packed = False  # Once something has needed its length, it is an array like any other.

    def packed(self) -> Array:
        return Array.of(self.source[np.nonzero(Array.of(self.mask))].tensor)

    def __getattr__(self, name: str) -> Any:
        if name not in ("buffer", "views"):
            return super().__getattr__(name)
        packed = self.packed()
        self.buffer, self.views, self.is_packed = packed.buffer, packed.views, True
        return getattr(self, name)

    def take_in(self, value: Any) -> bool:
        """Assigns to all of it, if that needs no length."""
        whole = None if self.is_packed else under_mask(value, self.mask, self.ndim)
        if whole is not None:
            assign(self.source, whole, self.spread_mask())
        return whole is not None

    @property
    def whole(self) -> Tensor:
        return self.source.tensor

    @property
    def row_shape(self) -> Shape:
        return self.source.extents[self.mask.rank :]

    @property
    def ndim(self) -> int:
        return 1 + len(self.row_shape)

    @property
    def type_name(self) -> str:
        return self.source.type_name

    def spread_mask(self) -> Array:
        """With the rank of `source`."""
        spread: Array = Array.of(self.mask)[(..., *[None] * len(self.row_shape))]
        return spread


class Ranged(Masked):
    """`x[start:stop]`, in a loop that computes those. It is a view, as any slice is."""

    __slots__ = ("_bounds",)

    def __init__(self, source: Array, start: Any, stop: Any) -> None:
        extent, self._bounds = source.extents[0], slice(start, stop)

        def bound(position: Any) -> Tensor:
            value = elements_as(position, "i64")([])
            return let([], "i64", lambda _: f.where(value < 0, value + extent, value))

        first, end = bound(0 if start is None else start), bound(source.shape[0] if stop is None else stop)
        super().__init__(source, let([extent], "bool", lambda at: (at[0] >= first[()]) & (at[0] < end[()])))

    def packed(self) -> Array:
        bounds = (x if x is None else counted(as_extent(x)) for x in (self._bounds.start, self._bounds.stop))
        view: Array = self.source[slice(*bounds)]
        return view


def is_lazy(x: Any) -> bool:
    return isinstance(x, Masked) and not x.is_packed


def _are_alike(a: Any, b: Any, left: list[int]) -> bool:
    if isinstance(a, Tensor) and isinstance(b, Tensor):
        left[0] -= 1
        if a is b or not (a.statement and b.statement) or a.statement.value is None or left[0] < 0:
            return a is b
        return key_of(a.shape) == key_of(b.shape) and _are_alike(a.statement.value, b.statement.value, left)
    if isinstance(a, f.Expr) and isinstance(b, f.Expr):
        return a.kind == b.kind and _are_alike(a.parts, b.parts, left)
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(_are_alike(x, y, left) for x, y in zip(a, b, strict=True))
    return structure_of(a) == structure_of(b)


def under_mask(x: Any, mask: Tensor, rank: int) -> Any:
    """An operand beside a selection of this rank by this mask, for all rows. None if that cannot be."""
    if is_lazy(x):
        return x.source if x.ndim == rank and _are_alike(x.mask, mask, [_MOST_COMPARED]) else None
    extents = extents_of(x)
    return x if len(extents) < rank else x[0] if len(extents) == rank and known(extents[0]) == 1 else None


def on_selected(compute: Callable[[list[Any]], Array], operands: Sequence[Any]) -> Masked | None:
    first = next(filter(is_lazy, operands), None)
    if first is None:
        return None
    wholes = [under_mask(x, first.mask, first.ndim) for x in operands]
    return None if any(x is None for x in wholes) else Masked(compute(wholes), first.mask)
