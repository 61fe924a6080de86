"""Writing to positions that are data. The compiler finds that each reduction here is one pass over those."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from . import formula as f
from .indexing import checked_indices
from .reductions import COMBINATIONS, identity_of
from .sizes import Extent, known, varies
from .tensor import Tensor, constant, elementwise, let
from .types import Shape

# From the subscripts of the positions, and those of the result that no position gives.
_Term = Callable[[f.Subscripts, f.Subscripts], f.Value]


def checked_positions(indices: Tensor, extent: Extent, name: str) -> Tensor:
    """Counted from the start. One that is out of range fails the run, as a subscript of `name`."""
    indices = checked_indices(indices, extent)
    if indices.is_constant and known(extent) is not None:
        return indices
    dtype = "i32" if (known(extent) or 1 << 31) < 1 << 31 else "i64"
    positions = let([extent], dtype, lambda at: at[0], label=name)
    return let(indices.shape, dtype, lambda at: positions[indices[at]])


def _arrivals(kind: str, positions: Sequence[Tensor], shape: Shape, dtype: str, term: _Term) -> Tensor:
    """For each place, the reduction of the terms whose positions name it."""
    over, nothing = f.indices("k", positions[0].shape), f.literal(identity_of(kind, dtype), dtype)

    def body(at: list[f.Expr]) -> f.Value:
        value = term(over, at[len(positions) :])
        for position, place in zip(positions, at, strict=False):
            value = f.where(position[over] == place, value, nothing)
        return f.reduce(kind, over, value)

    return let(shape, dtype, body)


def _last_writers(positions: Sequence[Tensor], shape: Shape) -> Tensor:
    """For each place, the number of the last of the positions that name it, or a negative one."""
    given = positions[0].shape
    if not all(p.is_constant for p in positions) or varies(shape):
        return _arrivals("max", positions, shape, "i64", lambda over, _: f.i64(f.flat_position(over, given)))
    writers = np.full(tuple(map(int, shape)), -1)
    np.maximum.at(writers, tuple(p.array.ravel() for p in positions), np.arange(positions[0].array.size))
    return constant(writers)


def scatter(x: Tensor, positions: Sequence[Tensor], updates: Tensor, reduction: str) -> Tensor:
    """As `x[tuple(positions)] = updates` on a copy, where the last of several updates wins; or, with the
    `reduction` "sum", "prod", "max" or "min", as a ufunc's `at`. The positions have one shape, and are
    checked."""
    count, given = len(positions), positions[0].shape
    if math.prod(given) == 0:
        return x
    if reduction:
        arrived = _arrivals(
            reduction, positions, x.shape, x.dtype, lambda over, rest: updates[(*over, *rest)]
        )
        return elementwise(COMBINATIONS[reduction], x, arrived)
    writers = _last_writers(positions, x.shape[:count])

    def body(at: list[f.Expr]) -> f.Value:
        writer = writers[at[:count]]
        source = f.unravel(f.maximum(writer, 0), given)
        return f.where(writer >= 0, updates[(*source, *at[count:])], x[at])

    return let(x.shape, x.dtype, body)
