"""`x[mask]`, whose length is data. Most uses never need it: they work on all of `x`, under the mask."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..._builder import Shape, Tensor
from ..._builder import formula as f
from ..._builder.sizes import key_of, known
from ..algebra.linear import structure_of
from ..array import Array, Kind
from ..buffers import Buffer
from .operands import extents_of

# Of the statements that are compared to find that two masks are one.
_MOST_COMPARED = 200


class Masked(Array):
    """The rows of `whole` where `mask`, which has its leading shape, is true. Neither ever changes."""

    __slots__ = ("is_packed", "mask", "whole")

    def __init__(self, whole: Tensor, mask: Tensor) -> None:
        self.whole, self.mask, self.kind = whole, mask, Kind.ARRAY
        self.is_packed = False  # Once something has needed its length, it is an array like any other.

    def __getattr__(self, name: str) -> Any:
        if name not in ("buffer", "views"):
            return super().__getattr__(name)
        packed = Array.of(self.whole)[np.nonzero(Array.of(self.mask))]
        self.buffer, self.views, self.is_packed = Buffer(packed.tensor), (), True
        return getattr(self, name)

    @property
    def row_shape(self) -> Shape:
        return self.whole.shape[self.mask.rank :]

    @property
    def ndim(self) -> int:
        return 1 + len(self.row_shape)

    @property
    def type_name(self) -> str:
        return self.whole.dtype

    def spread_mask(self) -> Array:
        """With the rank of `whole`."""
        spread: Array = Array.of(self.mask)[(..., *[None] * len(self.row_shape))]
        return spread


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
        return Array.of(x.whole) if x.ndim == rank and _are_alike(x.mask, mask, [_MOST_COMPARED]) else None
    extents = extents_of(x)
    return x if len(extents) < rank else x[0] if len(extents) == rank and known(extents[0]) == 1 else None


def on_selected(compute: Callable[[list[Any]], Array], operands: Sequence[Any]) -> Masked | None:
    first = next(filter(is_lazy, operands), None)
    if first is None:
        return None
    wholes = [under_mask(x, first.mask, first.ndim) for x in operands]
    return None if any(x is None for x in wholes) else Masked(compute(wholes).tensor, first.mask)
