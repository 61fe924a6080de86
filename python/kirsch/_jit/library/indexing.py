"""Subscripts: slices and positions make views, and arrays of positions or of bools gather and scatter."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..._builder import (
    Extent,
    Shape,
    Tensor,
    astype,
    broadcast_shape,
    broadcast_to,
    checked_positions,
    let,
    scatter,
)
from ..._builder import formula as f
from ..._builder.sizes import known, must_equal, value_of
from .. import table
from ..algebra.rewriter import Position
from ..array import Array, Kind
from ..buffers import Pick, Selection
from ..numbers import Count, counted
from ..trace import current
from .masked import Masked, Ranged, is_lazy, under_mask
from .operands import (
    as_array,
    as_extent,
    assign,
    axis_in,
    dtype_of,
    extents_of,
    is_number,
    operand,
    tensor_as,
)
from .untyped import np

_MOST_SINGLE_POSITIONS = 4


def _bound(position: Any, extent: Extent, least: int, default: Extent) -> Extent:
    if position is None:
        return default
    position = as_extent(position)
    return max(position + extent, least) if position < 0 else min(position, extent + least)


def _span(item: slice, extent: Extent) -> tuple[Extent, Extent, int]:
    """A start, a length and a step."""
    step = 1 if item.step is None else operator.index(item.step)
    if step == 0:
        raise ValueError("slice step cannot be zero")
    least, first, end = (0, 0, extent) if step > 0 else (-1, extent - 1, -1)
    start, stop = _bound(item.start, extent, least, first), _bound(item.stop, extent, least, end)
    reach = (stop - start) * (1 if step > 0 else -1)
    if reach < 0:
        return 0, 0, 1
    length = (reach + abs(step) - 1) // abs(step)
    return (start, length, 1 if known(length) == 1 else step) if known(length) != 0 else (0, 0, 1)


def positions_in(indices: Array) -> Tensor:
    return indices.tensor if indices.type_name in ("i32", "i64") else tensor_as(indices, "i64")


def _position(item: Any, extent: Extent, axis: int) -> f.Value:
    if isinstance(item, Array):
        tensor = item.tensor

        def checked() -> Position:
            plain = astype(checked_positions(positions_in(item), extent, "array"), "i64")
            return Position((), plain.dtype, "position", plain.statement)

        return tensor.once((current().scope.facts, known(extent) or str(extent)), checked)[()]
    position = as_extent(item)
    if not -extent <= position < extent:
        shown = "an index" if isinstance(item, Count) and item.is_in_kernel else f"index {value_of(position)}"
        raise IndexError(f"{shown} is out of bounds for axis {axis} with size {value_of(extent)}")
    return position + extent if position < 0 else position


class _Subscripts(NamedTuple):
    view: Array  # By the basic subscripts. The axes that arrays index are whole, and come first.
    indices: list[Array]  # Of integers or bools.
    first_axis: int  # Where the result has the indices' dimensions.
    is_element: bool  # Whether NumPy gives a scalar, if no dimension is left.


def _item(item: Any) -> Any:
    if item is None or item is ... or isinstance(item, slice):
        return item
    if is_number(item) and dtype_of(item).kind in "iu":
        return item
    is_empty_list = isinstance(item, list | tuple) and not item
    array = table.call(np.zeros, 0, int) if is_empty_list else as_array(item)
    if array.dtype.kind not in "iub":
        raise IndexError(
            "only integers, slices, `...`, None, and arrays of integers or bools are valid indices"
        )
    return array


def _is_array(item: Any) -> bool:
    return isinstance(item, Array) and (item.ndim > 0 or item.dtype.kind == "b")


def _parse(array: Array, key: Any) -> _Subscripts:
    items = [_item(item) for item in (key if isinstance(key, tuple) else (key,))]
    widths = [
        0 if item is None or item is ... else item.ndim if _is_array(item) and item.dtype.kind == "b" else 1
        for item in items
    ]
    ellipses = sum(item is ... for item in items)
    if ellipses > 1:
        raise IndexError("an index can only have a single ellipsis ('...')")
    if sum(widths) > array.ndim:
        raise IndexError(
            f"too many indices: the array has {array.ndim} dimensions, but {sum(widths)} were indexed"
        )
    indices = [item for item in items if _is_array(item)]
    # Beside an array, a single position counts as one too.
    advanced = [
        n for n, item in enumerate(items) if not (item is None or item is ... or isinstance(item, slice))
    ]
    are_adjacent = bool(indices) and advanced[-1] - advanced[0] == len(advanced) - 1
    extents = array.extents
    front: list[Extent] = []
    rest: list[Extent] = []
    count = sum(max(width, 1) for item, width in zip(items, widths, strict=True) if _is_array(item))
    picks: list[Pick] = []
    first_axis = 0
    for n, (item, width) in enumerate(zip([*items, *[...] * (1 - ellipses)], [*widths, 0], strict=False)):
        first_axis = len(rest) if are_adjacent and n == advanced[0] else first_axis
        if item is None:
            rest.append(1)
        elif _is_array(item):
            front += [1] * (width == 0)
            for extent in extents[len(picks) : len(picks) + width]:
                picks.append(Pick(0, ((len(front), 1),)))
                front.append(extent)
        elif item is ... or isinstance(item, slice):
            for part in [slice(None)] * (array.ndim - sum(widths)) if item is ... else [item]:
                start, length, step = _span(part, extents[len(picks)])
                picks.append(Pick(start, ((count + len(rest), step),)))
                rest.append(length)
        else:
            picks.append(Pick(_position(item, extents[len(picks)], len(picks))))
    view = array.viewed(Selection((*front, *rest), tuple(picks)))
    return _Subscripts(view, indices, first_axis, not ellipses)


def _mask_tensor(mask: Array, extents: Shape) -> Tensor:
    tensor = (mask if mask.ndim else mask[None]).tensor
    if not all(map(must_equal, tensor.shape, extents)):
        raise IndexError(
            f"a mask of shape {list(tensor.shape)} cannot index axes of {list(extents[: tensor.rank])}"
        )
    return tensor


def _only_mask(subscripts: _Subscripts) -> Tensor | None:
    (first, *others) = subscripts.indices
    return _mask_tensor(first, subscripts.view.extents) if not others and first.dtype.kind == "b" else None


def _positions(subscripts: _Subscripts) -> tuple[list[Array], Shape]:
    """One array for each indexed axis, and the shape that they broadcast to."""
    arrays: list[Array] = []
    for index in subscripts.indices:
        if index.dtype.kind == "b":
            arrays += np.nonzero(Array.of(_mask_tensor(index, subscripts.view.extents[len(arrays) :])))
        else:
            arrays.append(Array.of(positions_in(index)))
    try:
        return arrays, broadcast_shape(array.extents for array in arrays)
    except ValueError as error:
        raise IndexError(f"the indices' {error}") from None


def _order(first_axis: int, count: int, rank: int) -> list[int]:
    """Of the result's axes, among the `count` of the indices and then the rest."""
    return [*range(count, count + first_axis), *range(count), *range(count + first_axis, rank)]


def _gather_under_mask(view: Array, indices: Sequence[Any]) -> Masked | None:
    """`table[x[mask]]`. The positions that the mask leaves out need not be valid."""
    first = indices[0]
    if (
        not is_lazy(first)
        or first.dtype.kind == "b"
        or any(extent == 0 for extent in view.extents[: len(indices)])
    ):
        return None
    wholes = [under_mask(index, first.mask, first.ndim) for index in indices]
    if any(whole is None or whole.dtype.kind == "b" for whole in wholes):
        return None
    return Masked(view[tuple(np.where(first.spread_mask(), whole, 0) for whole in wholes)], first.mask)


def _is_short_list(array: Array, key: Any) -> bool:
    """Taken one position at a time, it shows a loop which rows it reads and changes."""
    is_short = isinstance(key, list) and 0 < len(key) <= _MOST_SINGLE_POSITIONS and array.ndim > 0
    return (
        is_short
        and bool(current().scope.loops)
        and all(not extents_of(x := operand(item)) and dtype_of(x).kind in "iu" for item in key)
    )


def _ranged(array: Array, key: Any) -> Ranged | None:
    """Outside loops, the host finds a slice's bounds before the kernel runs."""
    first, *rest = key if isinstance(key, tuple) and key else (key,)
    if not (current().scope.loops and isinstance(first, slice) and first.step is None and array.ndim):
        return None
    bounds = [bound for bound in (first.start, first.stop) if isinstance(bound, Array)]
    is_plain = all(item is None or isinstance(item, slice) or is_number(item) for item in rest)
    if not bounds or not is_plain or any(bound.ndim or bound.dtype.kind not in "iu" for bound in bounds):
        return None
    return Ranged(array[(slice(None), *rest)], first.start, first.stop)


@table.implements(np.ndarray.__getitem__)
def _get(array: Array, key: Any) -> Array:
    if (ranged := _ranged(array, key)) is not None:
        return ranged
    if _is_short_list(array, key):
        return as_array(np.stack([array[position] for position in key]))
    subscripts = _parse(array, key)
    view = subscripts.view
    if not subscripts.indices:
        return Array.of(view.tensor, Kind.SCALAR) if subscripts.is_element and not view.ndim else view
    if subscripts.first_axis == 0:
        if (mask := _only_mask(subscripts)) is not None:
            return Masked(Array.of(view.tensor), mask)
        if (selected := _gather_under_mask(view, subscripts.indices)) is not None:
            return selected
    arrays, shape = _positions(subscripts)
    tensor, reads, count = view.tensor, [array.elements() for array in arrays], len(shape)
    extents = (*shape, *view.extents[len(arrays) :])
    order = _order(subscripts.first_axis, count, len(extents))

    def body(at: list[f.Expr]) -> f.Value:
        at = [at[order.index(d)] for d in range(len(at))]
        return tensor[[read(at[:count]) for read in reads] + at[count:]]

    return Array.of(let([extents[d] for d in order], tensor.dtype, body))


def _assign_under_mask(subscripts: _Subscripts, value: Any) -> bool:
    view, mask = subscripts.view, _only_mask(subscripts)
    if mask is None:
        return False
    rank = view.ndim - mask.rank + 1
    if subscripts.first_axis and not (is_number(value) or value.ndim < rank - subscripts.first_axis):
        return False
    if (whole := under_mask(value, mask, rank)) is None:
        return False
    assign(view, whole, Array.of(mask)[(..., *[None] * (rank - 1))])
    return True


def scatter_into(array: Array, key: Any, value: Any, reduction: str) -> None:
    """`array[key] = value`, or with a reduction, a ufunc's `at`."""
    if not reduction and (ranged := _ranged(array, key)) is not None:
        assign(ranged, value)
        return
    if not reduction and _is_short_list(array, key):
        rows = table.call(np.empty, (len(key), *array.shape[1:]), array.dtype)
        assign(rows, value)
        for n, position in enumerate(key):
            array[position] = rows[n]
        return
    subscripts, value = _parse(array, key), operand(value)
    view = subscripts.view
    if array.is_scalar:
        raise TypeError(f"{array.kind.value} cannot be assigned to")
    if not subscripts.indices:
        assign(view, value)
        return
    if not reduction and _assign_under_mask(subscripts, value):
        return
    arrays, shape = _positions(subscripts)
    extents = (*shape, *view.extents[len(arrays) :])
    order = _order(subscripts.first_axis, len(shape), len(extents))
    updates = table.call(np.empty, list(map(counted, extents)), array.dtype)
    assign(updates.transpose(order), value)
    positions = [
        broadcast_to(checked_positions(array.tensor, extent, "array"), shape)
        for array, extent in zip(arrays, view.extents, strict=False)
    ]
    view.store(scatter(view.tensor, positions, updates.tensor, reduction).__getitem__)


table.implements(np.ndarray.__setitem__)(lambda array, key, value: scatter_into(array, key, value, ""))


@table.implements(np.take)
def _take(a: Any, indices: Any, axis: Any = None, out: None = None, mode: str = "raise") -> Any:
    if out is not None:
        raise table.lacking("np.take with `out`")
    a = as_array(a) if axis is not None else np.ravel(as_array(a))
    axis, indices = axis_in(axis or 0, a.ndim), as_array(indices)
    if mode != "raise":
        indices = indices % a.shape[axis] if mode == "wrap" else np.clip(indices, 0, a.shape[axis] - 1)
    taken = a[(*[slice(None)] * axis, indices.astype(int) if indices.dtype.kind == "b" else indices)]
    return taken if indices.ndim or not taken.ndim else taken.copy()


def _along_axis(array: Array, indices: Any, axis: Any) -> tuple[Any, ...]:
    if as_array(indices).ndim != array.ndim:
        raise ValueError("`indices` and `arr` must have the same number of dimensions")
    grid = list(table.call(np.indices, array.shape, sparse=True))
    grid[axis_in(axis, array.ndim)] = indices
    return tuple(grid)


@table.implements(np.take_along_axis)
def _take_along_axis(arr: Any, indices: Any, axis: Any = -1) -> Any:
    array = as_array(arr) if axis is not None else np.ravel(as_array(arr))
    return array[_along_axis(array, indices, axis or 0)]


@table.implements(np.put_along_axis)
def _put_along_axis(arr: Array, indices: Any, values: Any, axis: int) -> None:
    arr[_along_axis(arr, indices, axis)] = values


@table.implements(np.ix_)
def _ix(*sequences: Any) -> Any:
    arrays = [np.flatnonzero(a) if a.dtype.kind == "b" else a for a in map(as_array, sequences)]
    return tuple(a[(*[None] * n, ..., *[None] * (len(arrays) - 1 - n))] for n, a in enumerate(arrays))


@table.implements(np.ndarray.fill)
def _fill(array: Array, value: Any) -> None:
    assign(array, value)


@table.implements(np.putmask)
def _putmask(a: Array, mask: Any, values: Any) -> None:
    if not is_number(values) and as_array(values).shape not in ((), a.shape):
        raise table.lacking("np.putmask with values of another shape")
    assign(a, values, mask)
