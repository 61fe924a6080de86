"""Counting, binning, and finding positions."""

from __future__ import annotations

import math
from typing import Any

from ..._builder import Extent, Tensor, checked_positions, let
from ..._builder import formula as f
from .. import table
from ..algebra.rewriter import is_call
from ..algebra.scope import Unrollable
from ..array import Array
from ..numbers import counted
from .indexing import positions_in, scatter_into
from .operands import (
    REDUCTIONS,
    as_array,
    as_extent,
    as_extents,
    assign,
    dtype_of,
    elements_as,
    is_number,
    operand,
    probe,
    require_writable,
    sample,
    tensor_as,
    type_name,
)
from .untyped import np

_RUNS = "runs"  # The key by which a tensor of repeated places knows their runs.


def _tally(places: Tensor, count: Extent, weights: Tensor | None) -> Array:
    """A place that is out of range is left out."""
    over = f.indices("k", places.shape)

    def body(at: list[f.Expr]) -> f.Value:
        is_here = places[over] == at[0]
        return f.total(over, f.where(is_here, weights[over], 0) if weights else f.i64(is_here))

    return Array.of(let([count], weights.dtype if weights else "i64", body))


def repeated(a: Array, lengths: Array, axis: int) -> Any:
    """Each item along the axis, as often as its length says."""
    total = table.FUNCTIONS[probe](
        np.where(np.min(lengths, initial=0) < 0, -1, np.sum(lengths, dtype=np.int64))[()]
    )
    if total < 0:
        raise ValueError("repeats may not contain negative values.")
    ends = np.cumsum(lengths, dtype=np.int64)
    result = np.take(a, np.cumsum(_tally(ends.tensor, as_extent(total), None)), axis)
    if _counts_up(a.tensor):
        result.tensor.once(_RUNS, lambda: ((ends - lengths).astype(np.int64).tensor, ends.tensor))
    return result


def _counts_up(tensor: Tensor) -> bool:
    """As `np.arange(n)` does."""
    value: Any = tensor.statement and tensor.statement.value
    while is_call(value, "i64", "i32"):
        value = value.parts[1]
    return tensor.rank == 1 and isinstance(value, f.Expr) and value.kind == "index"


def _runs_of(places: Any, count: Extent) -> tuple[Tensor, Tensor] | None:
    """Where each place's run starts and ends, if the places are 0 to `count`, each repeated."""
    runs = places.tensor.once(_RUNS, lambda: None) if type(places) is Array and not places.views else None
    return runs if runs and runs[0].shape[0] == count else None


def _run_sums(runs: tuple[Tensor, Tensor], terms: Tensor) -> Array:
    """As a sparse matrix's rows are summed, with no scatter."""
    (starts, ends), k = runs, f.index("k", terms.shape[0])

    def body(at: list[f.Expr]) -> f.Value:
        return f.total([k], f.where((k >= starts[at[0]]) & (k < ends[at[0]]), terms[[k, *at[1:]]], 0))

    return Array.of(let([*starts.shape, *terms.shape[1:]], terms.dtype, body))


@table.implements(np.ufunc.at)
def _at(ufunc: Any, a: Array, indices: Any, b: Any = None) -> None:
    require_writable(a)
    if ufunc is np.subtract and b is not None:
        ufunc, b = np.add, -table.call(np.array, b, np.result_type(a.dtype, dtype_of(operand(b))))
    if ufunc not in REDUCTIONS or b is None:
        raise table.lacking(f"{table.name_of(ufunc)}.at")
    are_whole = dtype_of(operand(b)).kind in "iu" and a.dtype.kind in "iu"
    if not (are_whole or np.can_cast(dtype_of(operand(b)), a.dtype, "same_kind")):
        raise table.lacking(f"{table.name_of(ufunc)}.at of {dtype_of(operand(b))} values into {a.dtype} ones")
    kind = REDUCTIONS[ufunc]
    key = indices if isinstance(indices, tuple) else (indices,)
    if all(item is None or item is ... or isinstance(item, slice) or not as_array(item).ndim for item in key):
        assign(a[key + (...,) * all(item is not ... for item in key)], table.call(ufunc, a[key], b))
    elif (
        ufunc is np.add and len(key) == 1 and a.dtype.kind != "b" and (runs := _runs_of(key[0], a.extents[0]))
    ):
        terms = table.call(np.full, (key[0].size, *a.shape[1:]), b, a.dtype)
        a += _run_sums(runs, terms.tensor)
    else:
        scatter_into(
            a, key, b, {"sum": "max", "prod": "min"}.get(kind, kind) if a.dtype.kind == "b" else kind
        )


def _bin_count(x: Array, least: Extent) -> Extent:
    """Of `np.bincount`. To the kernel that finds it, a negative value is a very large one."""
    if x.size == 0 or (x.dtype.kind != "i" and x.itemsize <= 2 and least >= 1 << 8 * x.itemsize):
        return least
    top = table.FUNCTIONS[probe](np.max(x.astype(f"u{x.itemsize}")))
    if x.dtype.kind == "i" and top >= 1 << 8 * x.itemsize - 1:
        raise ValueError("np.bincount takes no negative values")
    return as_extent(table.call(max, top + 1, counted(least)))


@table.implements(np.bincount)
def _bincount(x: Any, weights: Any = None, minlength: Any = 0) -> Array:
    x, least = as_array(x), as_extent(minlength)
    if x.ndim != 1 or x.dtype.kind not in "biu":
        raise (ValueError if x.ndim != 1 else TypeError)("np.bincount takes integers, in one dimension")
    if weights is not None and as_array(weights).shape != x.shape:
        raise ValueError("The weights and list don't have the same length.")
    if weights is not None and (runs := _runs_of(x, least)):
        return _run_sums(runs, tensor_as(as_array(weights), "f64"))
    try:
        places, count = x.tensor if x.dtype.kind != "b" else positions_in(x), _bin_count(x, least)
    except Unrollable:
        if least <= 0:
            raise
        # Each iteration has `minlength` bins, and a value that needs more fails the call.
        outside = np.where(x < 0, counted(least), x.astype(np.int64))
        places, count = checked_positions(outside.tensor, least, "bins"), least
    return _tally(places, count, None if weights is None else tensor_as(as_array(weights), "f64"))


def _count_below(edges: Array, values: Any, side: str) -> Array:
    """How many of the sorted edges come before each value. NaN sorts last."""
    values = operand(values)
    name = type_name(np.result_type(edges.dtype, dtype_of(values)))
    sorted_, value = tensor_as(edges, name), elements_as(values, name)
    extents, length = values.extents if isinstance(values, Array) else (), edges.extents[0]

    def is_before(edge: f.Expr, v: f.Expr) -> f.Value:
        if side == "left":
            return (edge < v) | ((v != v) & (edge == edge))
        return (edge <= v) | (v != v)

    # A binary search: each step may add the next lower power of two.
    found = let(extents, "i64", lambda at: 0)
    bits = 0
    while length >= 1 << bits:
        bits += 1
    for step in (1 << bit for bit in reversed(range(bits))):

        def body(at: list[f.Expr], found: Tensor = found, step: int = step) -> f.Value:
            further = found[at] + step
            is_passed = (further <= length) & is_before(sorted_[f.minimum(further, length) - 1], value(at))
            return f.where(is_passed, further, found[at])

        found = let(extents, "i64", body)
    return Array.result(found)


@table.implements(np.searchsorted, np.ndarray.searchsorted)
def _searchsorted(a: Any, v: Any, side: str = "left") -> Array:
    if side not in ("left", "right") or as_array(a).ndim != 1:
        raise ValueError("np.searchsorted takes one dimension, and a side that is 'left' or 'right'")
    return _count_below(as_array(a), v, side)


@table.implements(np.digitize)
def _digitize(x: Any, bins: Any, right: bool = False) -> Any:
    bins, side = as_array(bins), "left" if right else "right"
    rising, falling = _count_below(bins, x, side), bins.size - _count_below(bins[::-1], x, side)
    return np.where(bins[0] <= bins[-1], rising, falling)[()]


@table.implements(np.interp)
def _interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    x, xp, fp = as_array(x).astype(float), as_array(xp).astype(float), as_array(fp) * np.float64(1)
    if xp.ndim != 1 or xp.shape != fp.shape or xp.size == 0:
        raise ValueError("np.interp needs points and values of one dimension and the same length, not 0")
    n = np.clip(_count_below(xp, x, "right") - 1, 0, xp.size - 1)
    after = np.minimum(n + 1, xp.size - 1)
    between = np.where(x == xp[n], fp[n], (fp[after] - fp[n]) / (xp[after] - xp[n]) * (x - xp[n]) + fp[n])
    below = np.where(x < xp[0], fp[0] if left is None else left, between)
    return np.where(x > xp[-1], fp[-1] if right is None else right, below)[()]


def _even_bins(a: Array, count: Any, limits: Any) -> tuple[Any, Any]:
    """Each value's bin, and the edges."""
    if count < 1:
        raise ValueError("`bins` must be positive, when an integer")
    if limits is None:
        low, high = (0, 1) if a.size == 0 else (a.min() * 1.0, a.max() * 1.0)
    else:
        low, high = limits
    if isinstance(low, Array) or isinstance(high, Array):
        margin = (as_array(low) == high).astype(np.result_type(dtype_of(low), 1.0)) / 2
        low, high = low - margin, high + margin
        edges = table.call(np.linspace, low, high, count + 1).astype(
            np.result_type(a.dtype, dtype_of(low), 1.0)
        )
    else:
        edges = table.call(np.histogram_bin_edges, np.empty(0, a.dtype), count, (low, high))
        low, high = (low - 0.5, high + 0.5) if low == high else (low, high)
    a, step = a.astype(edges.dtype), (high - low) / count

    def edge(number: Any) -> Any:
        """With NumPy's roundings: the maximum keeps the product from being fused with the sum."""
        return (np.maximum(number.astype(np.result_type(sample(step), 1.0)) * step, 0) + low).astype(a.dtype)

    # Rounding may leave the nearest edge on either side of a value.
    nearest = np.rint((a - low) * (count / (high - low)))
    places = np.minimum(nearest - (a < edge(nearest)), count - 1)
    return np.where((a >= low) & (a <= high), places, -1).astype(np.int32), edges


@table.implements(np.histogram)
def _histogram(a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None) -> Any:
    a = as_array(a)
    if isinstance(bins, str):
        raise table.lacking(f"np.histogram with bins={bins!r}")
    if weights is not None and as_array(weights).shape != a.shape:
        raise ValueError("weights should have the same shape as a.")
    if is_number(bins) or not as_array(bins).ndim:
        places, edges = _even_bins(a, counted(as_extent(bins)), range)
    else:
        edges = as_array(bins)
        places = np.where(a == edges[-1], edges.size - 2, _count_below(edges, a, "right") - 1)
    counts = _tally(
        places.tensor, edges.extents[0] - 1, None if weights is None else as_array(weights).tensor
    )
    return counts / np.diff(edges).astype(float) / counts.sum() if density else counts, edges


@table.implements(np.flatnonzero)
def _flatnonzero(a: Any) -> Array:
    is_kept = np.ravel(as_array(a)).astype(bool)
    count = as_extent(np.sum(is_kept))
    places = np.where(is_kept, np.cumsum(is_kept) - 1, -1)
    return _tally(places.tensor, count, table.call(np.arange, is_kept.size).tensor)


@table.implements(np.unravel_index)
def _unravel_index(indices: Any, shape: Any) -> Any:
    extents = list(map(counted, as_extents(shape)))
    flat = table.call(np.arange, math.prod(extents))[
        np.where(as_array(indices) < 0, math.prod(extents), indices)[()]
    ]
    return _unravelled(flat, extents)


def _unravelled(flat: Any, shape: Any) -> tuple[Any, ...]:
    strides = [math.prod(shape[d + 1 :]) for d in range(len(shape))]
    return tuple(
        flat // stride % extent if d else flat // stride
        for d, (stride, extent) in enumerate(zip(strides, shape, strict=True))
    )


@table.implements(np.nonzero)
def _nonzero(a: Any) -> Any:
    a = as_array(a)
    if not a.ndim:
        raise ValueError("Calling nonzero on 0d arrays is not allowed.")
    return _unravelled(_flatnonzero(a), a.shape)


table.implements(np.argwhere)(lambda a: np.stack(_nonzero(a), 1))
