"""Writing to positions that are data. The compiler finds that each reduction here is one pass over those."""

import math
from collections.abc import Sequence

import numpy as np

from . import formula as f
from .indexing import checked_indices
from .reductions import COMBINATIONS, identity_of
from .shapes import reshape
from .sizes import Extent, known
from .tensor import Tensor, constant, let
from .types import lowest


def checked_positions(indices: Tensor, extent: Extent, name: str) -> Tensor:
    """Counted from the start. One that is out of range fails the run, as a subscript of `name`."""
    indices = checked_indices(indices, extent)
    if indices.is_constant and known(extent) is not None:
        return indices
    positions = let([extent], "i64", lambda at: at[0], label=name)
    return let(indices.shape, "i64", lambda at: positions[indices[at]])


def _last_writers(rows: Tensor, count: Extent) -> Tensor:
    """For each of so many rows, the last position in `rows` that names it, or a negative number."""
    if rows.is_constant and known(count) is not None:
        writers = np.full(int(count), -1)
        np.maximum.at(writers, rows.array, np.arange(rows.array.size))
        return constant(writers)
    k, nobody = f.index("k", rows.shape[0]), f.literal(lowest("i64"), "i64")
    return let([count], "i64", lambda at: f.reduce("max", [k], f.where(rows[k] == at[0], f.i64(k), nobody)))


def scatter(x: Tensor, positions: Sequence[Tensor], updates: Tensor, reduction: str) -> Tensor:
    """As `x[tuple(positions)] = updates` on a copy, where the last of several updates wins; or, with the
    `reduction` "sum", "prod", "max" or "min", as a ufunc's `at`. The positions are checked, and have one shape.
    """
    outer, inner = x.shape[: len(positions)], x.shape[len(positions) :]
    given = positions[0].shape
    if math.prod(given) == 0:
        return x
    if all(p.is_constant for p in positions) and None not in map(known, outer):
        rows = constant(np.ravel_multi_index([p.array for p in positions], tuple(map(int, outer))))
    else:
        rows = let(given, "i64", lambda at: f.flat_position([f.i64(p[at]) for p in positions], outer))
    rows, updates = reshape(rows, [math.prod(given)]), reshape(updates, [math.prod(given), *inner])

    def row_of(at: list[f.Expr]) -> f.Value:
        return f.flat_position(at[: len(outer)], outer)

    if not reduction:
        writers = _last_writers(rows, math.prod(outer))

        def body(at: list[f.Expr]) -> f.Value:
            writer = writers[row_of(at)]
            return f.where(writer >= 0, updates[(f.maximum(writer, 0), *at[len(outer) :])], x[at])

        return let(x.shape, x.dtype, body)
    k = f.index("k", rows.shape[0])

    def combined(at: list[f.Expr]) -> f.Value:
        term = f.where(
            rows[k] == at[0], updates[(k, *at[1:])], f.literal(identity_of(reduction, x.dtype), x.dtype)
        )
        return f.reduce(reduction, [k], term)

    arrived = let([math.prod(outer), *inner], x.dtype, combined)
    return let(
        x.shape,
        x.dtype,
        lambda at: COMBINATIONS[reduction](x[at], arrived[(row_of(at), *at[len(outer) :])]),
    )
