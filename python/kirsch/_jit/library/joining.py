"""Functions that join, split, pad, shift and repeat arrays."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from ..._builder import Extent, concatenate, let, tile, with_item
from ..._builder import formula as f
from ..._builder.sizes import known
from .. import table
from ..array import Array, laid_out, memory_order
from ..numbers import counted
from .creation import stacked
from .operands import (
    as_array,
    as_extent,
    as_extents,
    axis_in,
    delivered,
    elements_as,
    is_number,
    operand,
    tensor_as,
    type_name,
)
from .shapes import at_least, order_for
from .tallies import repeated
from .untyped import np


def along(axis: int, item: Any) -> tuple[Any, ...]:
    return (*[slice(None)] * axis, item)


def _common_type(arrays: Sequence[Array], dtype: Any) -> str:
    if not arrays:
        raise ValueError("need at least one array to concatenate")
    return type_name(np.result_type(*{a.dtype for a in arrays}) if dtype is None else dtype)


@table.implements(np.concatenate)
def _concatenate(arrays: Any, axis: Any = 0, out: Any = None, *, dtype: Any = None) -> Any:
    parts = [as_array(a) if axis is not None else np.ravel(as_array(a)) for a in arrays]
    name = _common_type(parts, dtype)
    joined = concatenate([tensor_as(part, name) for part in parts], axis_in(axis or 0, parts[0].ndim))
    return delivered(laid_out(joined, memory_order(joined.shape, parts)), out)


@table.implements(np.stack)
def _stack(arrays: Any, axis: Any = 0, out: Any = None, *, dtype: Any = None) -> Any:
    parts = list(map(as_array, arrays))
    whole = stacked(parts, _common_type(parts, dtype))
    return delivered(np.moveaxis(whole, 0, axis).copy(), out)


@table.implements(np.hstack)
def _hstack(tup: Any) -> Any:
    parts = [at_least(1, a) for a in tup]
    return _concatenate(parts, min(parts[0].ndim - 1, 1))


table.implements(np.vstack)(lambda tup: _concatenate([at_least(2, a) for a in tup]))
table.implements(np.dstack)(lambda tup: _concatenate([at_least(3, a) for a in tup], 2))
table.implements(np.column_stack)(
    lambda tup: _concatenate([a if a.ndim > 1 else at_least(2, a).T for a in map(as_array, tup)], 1)
)
table.implements(np.append)(lambda arr, values, axis=None: _concatenate([arr, values], axis))


def _split(ary: Array, indices_or_sections: Any, axis: Any = 0, *, is_even: bool) -> list[Any]:
    axis = axis_in(axis, ary.ndim)
    length, cuts = ary.shape[axis], indices_or_sections
    if is_number(cuts):
        count = int(cuts)
        each, extra = length // count, int(length % count)
        if is_even and extra:
            raise ValueError("array split does not result in an equal division")
        cuts = [each * n + min(n, extra) for n in range(1, count)]
    ends = [0, *cuts, length]
    return [ary[along(axis, slice(start, end))] for start, end in zip(ends, ends[1:], strict=False)]


table.implements(np.split)(functools.partial(_split, is_even=True))
table.implements(np.array_split)(functools.partial(_split, is_even=False))
table.implements(np.vsplit)(lambda ary, cuts: _split(ary, cuts, 0, is_even=True))
table.implements(np.hsplit)(lambda ary, cuts: _split(ary, cuts, min(ary.ndim - 1, 1), is_even=True))


@table.implements(np.tile)
def _tile(A: Any, reps: Any) -> Array:
    a, counts = as_array(A), as_extents(reps)
    a = a[(*[None] * (len(counts) - a.ndim), ...)]
    return Array.of(tile(a.tensor, [*[1] * (a.ndim - len(counts)), *counts]))


@table.implements(np.repeat)
def _repeat(a: Any, repeats: Any, axis: Any = None) -> Any:
    a = as_array(a) if axis is not None else np.ravel(as_array(a))
    axis, counts = axis_in(axis or 0, a.ndim), operand(repeats)
    if isinstance(counts, Array) and counts.size != 1:
        if counts.shape != (a.shape[axis],):
            raise ValueError(f"np.repeat needs one count, or one for each of the {a.extents[axis]} elements")
        return repeated(a, counts, axis)
    count = int(counted(as_extent(counts.reshape(()) if isinstance(counts, Array) else counts)))
    if count < 0:
        raise ValueError("negative dimensions are not allowed")
    tensor, shape = a.tensor, with_item(a.extents, axis, a.extents[axis] * count)
    return Array.of(
        let(shape, tensor.dtype, lambda at: tensor[with_item(at, axis, at[axis] // max(count, 1))])
    )


@table.implements(np.roll)
def _roll(a: Any, shift: Any, axis: Any = None) -> Any:
    a = as_array(a)
    if axis is None:
        return _roll(np.ravel(a), shift, 0).reshape(a.shape)
    shifts, axes = (list(x) if isinstance(x, Sequence) else [x] for x in (shift, axis))
    count = max(len(shifts), len(axes))
    totals: list[f.Value] = [0] * a.ndim
    for by, d in zip(shifts * (count // len(shifts)), axes * (count // len(axes)), strict=True):
        totals[axis_in(d, a.ndim)] += elements_as(by, "i64")([]) if isinstance(by, Array) else as_extent(by)
    tensor = a.tensor

    def source(i: f.Expr, by: f.Value, extent: Extent) -> f.Value:
        return i if (not isinstance(by, f.Expr) and known(by) == 0) or extent == 0 else (i - by) % extent

    rolled = let(a.extents, tensor.dtype, lambda at: tensor[list(map(source, at, totals, a.extents))])
    return laid_out(rolled, order_for(a, "K"))


def _pairs(value: Any, rank: int) -> list[Any]:
    """One (before, after) for each axis."""
    if is_number(value) or not (isinstance(value, Sequence) or value.ndim):
        return [(value, value)] * rank
    items = list(value)
    if is_number(items[0]) or not (isinstance(items[0], Sequence) or items[0].ndim):
        items = [items]
    if len(items) not in (1, rank) or not all(len(item) in (1, 2) for item in items):
        raise ValueError(f"np.pad needs a value, a pair, or a pair for each of the {rank} axes")
    return [(item[0], item[-1]) for item in items] * (rank if len(items) == 1 else 1)


def _inside(position: f.Expr, extent: Extent, reach: Extent, mode: str) -> f.Value:
    if mode == "wrap":
        return position % extent
    if mode == "edge" or extent == 1:
        return f.clip(position, 0, extent - 1)
    if mode == "reflect":
        return (
            extent - 1 - abs(extent - 1 - (abs(position) if reach < extent else position % (2 * extent - 2)))
        )
    turned = f.maximum(position, -1 - position) if reach <= extent else position % (2 * extent)
    return f.minimum(turned, 2 * extent - 1 - turned)


@table.implements(np.pad)
def _pad(array: Any, pad_width: Any, mode: Any = "constant", constant_values: Any = 0) -> Array:
    a = as_array(array)
    if mode not in ("constant", "empty", "edge", "reflect", "symmetric", "wrap"):
        raise table.lacking(f"np.pad in mode {mode!r}")
    widths = [as_extents(pair) for pair in _pairs(pad_width, a.ndim)]
    if any(width < 0 for pair in widths for width in pair):
        raise ValueError("index can't contain negative values")
    tensor, values = a.tensor, _pairs(constant_values, a.ndim)
    padded = [d for d, pair in enumerate(widths) if any(known(width) != 0 for width in pair)]
    if mode not in ("constant", "empty") and any(a.extents[d] == 0 for d in padded):
        raise ValueError("can't extend an empty axis using modes other than 'constant' or 'empty'")

    def body(at: list[f.Expr]) -> f.Value:
        own = [i - before for i, (before, _) in zip(at, widths, strict=True)]
        if mode not in ("constant", "empty"):
            for d in padded:
                own[d] = _inside(own[d], a.extents[d], max(widths[d]), mode)
            return tensor[own]
        if len({id(value) for pair in values for value in pair}) == 1:
            return f.pad(tensor[own], elements_as(values[0][0], tensor.dtype)([]))
        value = tensor[own]
        for d in padded:  # The later axes fill the corners.
            before, after = (elements_as(v, tensor.dtype)([]) for v in values[d])
            value = f.where(own[d] < 0, before, f.where(own[d] >= a.extents[d], after, value))
        return value

    shape = [extent + sum(pair) for extent, pair in zip(a.extents, widths, strict=True)]
    return laid_out(let(shape, tensor.dtype, body), order_for(a, "A")) if padded else a[...].copy("A")


@table.implements(np.diff)
def _diff(a: Any, n: Any = 1, axis: Any = -1, prepend: Any = None, append: Any = None) -> Any:
    a = as_array(a)
    if n < 0:
        raise ValueError("order must be non-negative")
    axis = axis_in(axis, a.ndim)
    if n and (prepend is not None or append is not None):
        edge = with_item(a.shape, axis, 1)
        parts = [as_array(part) for part in (prepend, a, append) if part is not None]
        a = _concatenate([part if part.ndim else np.broadcast_to(part, edge) for part in parts], axis)
    for _ in range(n):
        difference = np.not_equal if a.dtype.kind == "b" else np.subtract
        a = difference(a[along(axis, slice(1, None))], a[along(axis, slice(-1))])
    return a


@table.implements(np.gradient)
def _gradient(y: Any, *spacing: Any, axis: Any = None) -> Any:
    y = as_array(y)
    y = y if y.dtype.kind in "fc" else y.astype(float)
    axes = list(range(y.ndim)) if axis is None else np.atleast_1d(axis).tolist()
    if any(as_array(h).ndim for h in spacing):
        raise table.lacking("np.gradient with uneven spacing")
    results = []
    for d, h in zip(axes, spacing if len(spacing) > 1 else (spacing or (1.0,)) * len(axes), strict=True):
        result = np.empty_like(y)
        v, slope = np.moveaxis(y, d, 0), np.moveaxis(result, d, 0)
        if v.shape[0] < 2:
            raise ValueError("a gradient needs at least 2 elements")
        slope[1:-1], slope[0], slope[-1] = (
            (v[2:] - v[:-2]) / (2.0 * h),
            (v[1] - v[0]) / h,
            (v[-1] - v[-2]) / h,
        )
        results.append(result)
    return results[0] if len(results) == 1 else tuple(results)
