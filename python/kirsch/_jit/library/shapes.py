"""Views of another shape or order, copies, and questions about an array."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._builder import Shape, broadcast_shape, reshape
from ..._builder.shapes import inferred_shape, matching_runs
from ..._builder.sizes import is_empty, key_of, known, must_equal, typical
from .. import table
from ..array import Array, Kind, in_order, memory_order
from ..buffers import Part, Pick, Reshaping, Selection
from ..numbers import counted
from .masked import Masked, is_lazy
from .operands import (
    as_array,
    as_extent,
    as_extents,
    assign,
    axes_in,
    axis_in,
    elements_as,
    filled,
    fits_into,
    operand,
    sample,
    type_name,
)


def _axis_pick(axis: int) -> Pick:
    return Pick(0, ((axis, 1),))


def order_for(array: Array, order: Any) -> list[int]:
    """Of a new array's axes in memory."""
    kept = memory_order(array.extents, [array]) if order in (None, "K", "A") else None
    backwards = list(reversed(range(array.ndim)))
    if kept is not None and (order != "A" or (kept == backwards and is_dense(array, kept))):
        return kept
    return backwards if order == "F" else backwards[::-1]


@table.implements(np.ndarray.astype, getattr(np, "astype", np.ndarray.astype))
def astype(
    a: Array, dtype: Any, order: Any = "K", casting: Any = "unsafe", subok: bool = True, copy: Any = True
) -> Array:
    name = type_name(dtype)
    if not np.can_cast(a.dtype, np.dtype(dtype), casting):
        raise TypeError(f"cannot cast array data from {a.dtype} to {np.dtype(dtype)} by the rule '{casting}'")
    if is_lazy(a):
        assert isinstance(a, Masked)
        return Masked(astype(a.source, dtype), a.mask)
    axes = order_for(a, order)
    if not copy and name == a.type_name and (order in (None, "K", "A") or is_dense(a, axes)):
        return a
    if name == a.type_name and axes == sorted(axes):
        return Array.of(a.tensor, Kind.SCALAR if a.is_scalar else Kind.ARRAY)
    result = in_order(a.extents, name, elements_as(a, name), axes)
    return Array.of(result.tensor) if result.is_scalar and not a.is_scalar else result


def is_dense(a: Array, order: Sequence[int]) -> bool:
    strides, size = [stride * a.buffer.step() for stride in a.typical_strides()], 1
    for d in reversed(order):
        if known(a.extents[d]) != 1 and strides[d] != size:
            return False
        size *= max(typical(a.extents[d]), 1)
    return True


@table.implements(np.ndarray.copy)
def _copy_method(a: Array, order: str = "C") -> Array:
    return astype(a, a.dtype, order)


@table.implements(np.ndarray.flatten)
def _flatten(a: Array, order: str = "C") -> Any:
    return _copy_method(_ravel(a, order))


@table.implements(np.ndarray.item)
def _item(a: Array) -> Array:
    wide = {"b": bool, "i": int, "u": int, "f": float, "c": complex}[a.dtype.kind]
    return Array.of(_reshape(astype(a, wide), ()).tensor, Kind.WEAK)


@table.implements(np.transpose)
def transpose(a: Any, axes: Any = None) -> Array:
    array = as_array(a)
    order = list(reversed(range(array.ndim))) if axes is None else axes_in(axes, array.ndim)
    if len(order) != array.ndim:
        raise ValueError("axes don't match array")
    picks = tuple(_axis_pick(order.index(d)) for d in range(array.ndim))
    return (
        array if array.is_scalar else array.viewed(Selection(tuple(array.extents[d] for d in order), picks))
    )


@table.implements(np.ndarray.transpose)
def _transpose_method(a: Array, *axes: Any) -> Array:
    return transpose(a, (axes[0] if len(axes) == 1 else axes) if axes else None)


@table.implements(np.swapaxes)
def _swapaxes(a: Array, axis1: int, axis2: int) -> Array:
    order, (i, j) = list(range(a.ndim)), (axis_in(axis, a.ndim) for axis in (axis1, axis2))
    order[i], order[j] = j, i
    return transpose(a, order)


@table.implements(np.moveaxis)
def _moveaxis(a: Array, source: Any, destination: Any) -> Array:
    source = axes_in(source, a.ndim)
    order = [d for d in range(a.ndim) if d not in source]
    for place, axis in sorted(zip(axes_in(destination, a.ndim), source, strict=True)):
        order.insert(place, axis)
    return transpose(a, order)


@table.implements(np.rollaxis)
def _rollaxis(a: Array, axis: int, start: int = 0) -> Array:
    axis, start = axis_in(axis, a.ndim), start + a.ndim * (start < 0)
    return _moveaxis(a, axis, start - (axis < start))


def _strides_as_view(a: Array, new: Shape) -> list[int] | None:
    """None where NumPy would copy."""
    old, strides = a.typical_strides(), [0] * len(new)
    for before, after in matching_runs(a.extents, new):
        if any(old[d] != old[e] * typical(a.extents[e]) for d, e in zip(before, before[1:], strict=False)):
            return None
        stride = old[before[-1]]
        for d in reversed(after):
            strides[d], stride = stride, stride * typical(new[d])
    return strides


@table.implements(np.reshape)
def _reshape(a: Any, shape: Any = None, order: str = "C", *, newshape: Any = None) -> Array:
    array, asked = as_array(a), as_extents(newshape if shape is None else shape)
    if order != "C":
        if order != "F":
            raise table.lacking(f"a reshape in order '{order}'")
        return transpose(_reshape(transpose(array), list(map(counted, asked[::-1]))))
    new = tuple(inferred_shape(array.extents, [-1 if known(e) is not None and e < 0 else e for e in asked]))
    if not (all(extent >= 0 for extent in new) and must_equal(math.prod(new), math.prod(array.extents))):
        raise ValueError(f"cannot reshape an array of shape {list(array.extents)} into shape {list(asked)}")
    long = [[d for d, extent in enumerate(extents) if known(extent) != 1] for extents in (array.extents, new)]
    if key_of([array.extents[d] for d in long[0]]) == key_of([new[d] for d in long[1]]):
        axes = dict(zip(*long, strict=True))
        return array.viewed(
            Selection(new, tuple(_axis_pick(axes[d]) if d in axes else Pick(0) for d in range(array.ndim)))
        )
    if is_empty(new) or math.prod(new) == 0:
        return filled(new, 0, array.type_name)
    array.buffer.is_reshaped = True
    strides = _strides_as_view(array, new)
    return Array.of(reshape(array.tensor, new)) if strides is None else array.viewed(Reshaping(new, strides))


@table.implements(np.ndarray.reshape)
def _reshape_method(a: Array, *shape: Any, order: str = "C") -> Array:
    return _reshape(a, shape[0] if len(shape) == 1 else shape, order)


@table.implements(np.ravel)
def _ravel(a: Any, order: str = "C") -> Array:
    array = as_array(a)
    if is_lazy(array) and array.ndim == 1:
        return array
    axes, array.buffer.is_reshaped = order_for(array, order), True
    flat = _reshape(transpose(array, axes), array.size)
    return flat if is_dense(array, axes) else Array.of(flat.tensor)


@table.implements(np.expand_dims)
def _expand_dims(a: Any, axis: Any) -> Any:
    a = as_array(a)
    rank = a.ndim + (len(axis) if isinstance(axis, Sequence) else 1)
    added = axes_in(axis, rank)
    return a[tuple(None if d in added else slice(None) for d in range(rank))]


@table.implements(np.squeeze)
def _squeeze(a: Array, axis: Any = None) -> Any:
    axes = [d for d, extent in enumerate(a.extents) if extent == 1] if axis is None else axes_in(axis, a.ndim)
    if not all(a.extents[d] == 1 for d in axes):
        raise ValueError("cannot select an axis to squeeze out which has size not equal to one")
    return a[(*(0 if d in axes else slice(None) for d in range(a.ndim)), ...)] if axes else a


def at_least(rank: int, x: Any) -> Array:
    a = as_array(x)
    if rank == 3 and a.ndim in (1, 2):
        return at_least(2, a)[..., None]  # type: ignore[no-any-return]
    return a[(*[None] * (rank - a.ndim), ...)] if a.ndim < rank else a


for _rank, _function in enumerate((np.atleast_1d, np.atleast_2d, np.atleast_3d), 1):
    table.implements(_function)(
        lambda *xs, rank=_rank: (
            at_least(rank, xs[0]) if len(xs) == 1 else tuple(at_least(rank, x) for x in xs)
        )
    )


@table.implements(np.flip)
def _flip(m: Array, axis: Any = None) -> Any:
    axes = axes_in(axis, m.ndim)
    return m[tuple(slice(None, None, -1 if d in axes else 1) for d in range(m.ndim))]


table.implements(np.flipud)(lambda m: _flip(m, 0))
table.implements(np.fliplr)(lambda m: _flip(m, 1))


@table.implements(np.rot90)
def _rot90(m: Array, k: int = 1, axes: Sequence[int] = (0, 1)) -> Any:
    for _ in range(int(k) % 4):
        m = _swapaxes(_flip(m, axes[1]), *axes)
    return m[...]


@table.implements(np.broadcast_to)
def _broadcast_to(array: Any, shape: Any, subok: bool = False) -> Array:
    a, new = as_array(array), as_extents(shape)
    if a.ndim > len(new):
        raise ValueError("input operand has more dimensions than allowed by the axis remapping")
    fits_into(a.extents, new)
    picks = [
        Pick(0) if known(extent) == 1 else _axis_pick(d)
        for d, extent in enumerate(a.extents, len(new) - a.ndim)
    ]
    return a.viewed(Selection(new, tuple(picks)), is_read_only=True)


@table.implements(np.broadcast_arrays)
def _broadcast_arrays(*args: Any) -> Any:
    arrays = list(map(as_array, args))
    shape = tuple(map(counted, broadcast_shape(a.extents for a in arrays)))
    return tuple(_broadcast_to(a, shape) for a in arrays)


def diagonal_view(a: Array, offset: Any, axis1: int, axis2: int) -> Array:
    rows, columns = axes_in((axis1, axis2), a.ndim)
    offset = as_extent(offset)
    starts = {rows: max(-offset, 0), columns: max(offset, 0)}
    length = max(min(a.extents[d] - start for d, start in starts.items()), 0)
    others = [d for d in range(a.ndim) if d not in starts]
    picks = [
        Pick(starts[d], ((len(others), 1),)) if d in starts else _axis_pick(others.index(d))
        for d in range(a.ndim)
    ]
    return a.viewed(Selection((*(a.extents[d] for d in others), length), tuple(picks)))


@table.implements(np.diagonal)
def _diagonal(a: Any, offset: Any = 0, axis1: int = 0, axis2: int = 1) -> Array:
    view = diagonal_view(as_array(a), offset, axis1, axis2)
    return Array(view.buffer, view.views, Kind.READ_ONLY)


@table.implements(np.fill_diagonal)
def _fill_diagonal(a: Array, val: Any) -> None:
    if a.ndim != 2:
        raise table.lacking("np.fill_diagonal of other than a matrix")
    assign(diagonal_view(a, 0, 0, 1), val)


@table.implements(np.lib.stride_tricks.sliding_window_view)
def _windows(x: Any, window_shape: Any, axis: Any = None) -> Array:
    view, lengths = as_array(x), as_extents(window_shape)
    rank = view.ndim
    for d, length in zip(range(rank) if axis is None else np.atleast_1d(axis).tolist(), lengths, strict=True):
        d = axis_in(d, rank)
        if not 0 <= length <= view.extents[d]:
            raise ValueError("window shape cannot be negative, or larger than input array shape")
        shape, picks = list(view.extents), list(Selection.whole(view.extents).picks)
        shape[d], picks[d] = shape[d] - length + 1, Pick(0, ((d, 1), (view.ndim, 1)))
        view = view.viewed(Selection((*shape, length), tuple(picks)), is_read_only=True)
    return view


def _part(val: Array, name: str) -> Array:
    if val.dtype.kind == "c":
        part = val.viewed(Part(val.extents, name))
        return Array.of(part.tensor, val.kind) if val.is_scalar else part
    if name == "real":
        return val
    return Array.of(
        filled(val.extents, 0, val.type_name).tensor, val.kind if val.is_scalar else Kind.READ_ONLY
    )


table.implements(np.real)(lambda val: _part(as_array(val), "real"))
table.implements(np.imag)(lambda val: _part(as_array(val), "imag"))
table.implements(np.shape)(lambda a: as_array(a).shape)
table.implements(np.ndim)(lambda a: as_array(a).ndim)
table.implements(np.size)(lambda a, axis=None: as_array(a).size if axis is None else as_array(a).shape[axis])
table.implements(np.isscalar)(
    lambda element: not isinstance(element, list | tuple) and as_array(element).is_scalar
)
table.implements(np.iscomplexobj)(lambda x: as_array(x).dtype.kind == "c")
table.implements(np.isrealobj)(lambda x: as_array(x).dtype.kind != "c")
table.implements(np.result_type)(
    lambda *xs: np.result_type(*(sample(operand(x)) if isinstance(x, table.StandIn) else x for x in xs))
)
