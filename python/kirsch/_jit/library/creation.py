"""Functions that make arrays."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from ..._builder import concatenate, let
from ..._builder import formula as f
from .. import table
from ..array import Array, in_order
from ..buffers import Selection
from ..numbers import Count, counted
from .operands import (
    as_array,
    as_extent,
    as_extents,
    assign,
    converted,
    dtype_of,
    elements_as,
    filled,
    fits_into,
    is_number,
    literal,
    operand,
    sample,
    tensor_as,
    type_name,
    weak_type,
)
from .shapes import astype, at_least, diagonal_view, order_for


def _new(shape: Any, value: Any, dtype: Any, order: Any) -> Array:
    extents, value = as_extents(shape), operand(value)
    if any(extent < 0 for extent in extents):
        raise ValueError("negative dimensions are not allowed")
    fits_into(value.extents if isinstance(value, Array) else (), extents)
    name, axes = type_name(dtype_of(value) if dtype is None else dtype), list(range(len(extents)))
    array = in_order(
        extents,
        name,
        elements_as(value, name),
        order if isinstance(order, list) else axes[:: -1 if order == "F" else 1],
    )
    return array if extents else Array.of(array.tensor)


@table.implements(np.full, makes=True)
def _full(shape: Any, fill_value: Any, dtype: Any = None, order: str = "C") -> Array:
    return _new(shape, fill_value, dtype, order)


@table.implements(np.full_like, makes=True)
def _full_like(
    a: Any, fill_value: Any, dtype: Any = None, order: str = "K", subok: bool = True, shape: Any = None
) -> Array:
    a = as_array(a)
    axes = order_for(a, order) if shape is None else order
    return _new(a.shape if shape is None else shape, fill_value, a.dtype if dtype is None else dtype, axes)


def _add_filled(value: int, plain: Any, like: Any) -> None:
    @table.implements(plain, makes=True)
    def made(shape: Any, dtype: Any = None, order: str = "C") -> Array:
        return _new(shape, value, float if dtype is None else dtype, order)

    @table.implements(like, makes=True)
    def made_like(
        a: Any, dtype: Any = None, order: str = "K", subok: bool = True, shape: Any = None
    ) -> Array:
        return _full_like(a, value, dtype, order, subok, shape)


_add_filled(0, np.zeros, np.zeros_like)
_add_filled(0, np.empty, np.empty_like)
_add_filled(1, np.ones, np.ones_like)
table.implements(np.ndarray, makes=True)(table.FUNCTIONS[np.empty])


def _row_number(item: Any) -> int | None:
    """If it is a whole row of its buffer."""
    view = item.views[0] if type(item) is Array and len(item.views) == 1 else None
    if not isinstance(view, Selection) or not view.picks or type(view.picks[0].start) is not int:
        return None
    rest = Selection.whole(item.buffer.tensor.shape[1:])
    return (
        view.picks[0].start
        if not view.picks[0].steps and Selection(view.shape, view.picks[1:]).key == rest.key
        else None
    )


def stacked(items: Any, dtype: str) -> Array:
    """Rows that follow each other in one array, as those that a loop has appended do, are one slice."""
    if not isinstance(items, list | tuple):
        return Array.of(tensor_as(operand(items), dtype))
    runs: list[tuple[Any, int | None, int]] = []
    for item, row in zip(items, map(_row_number, items), strict=True):
        first, start, count = runs[-1] if runs else (item, None, 0)
        if start is not None and row == start + count and item.buffer is first.buffer:
            runs[-1] = first, start, count + 1
        else:
            runs.append((item, row, 1))
    parts = [
        stacked(first, dtype)[None] if start is None else Array(first.buffer)[start : start + count]
        for first, start, count in runs
    ]
    if any(part.shape[1:] != parts[0].shape[1:] for part in parts):
        raise ValueError("the arrays that are put together must all have the same shape")
    return (
        Array.of(concatenate([tensor_as(part, dtype) for part in parts], 0))
        if parts
        else filled((0,), 0, dtype)
    )


@table.implements(np.array, makes=True)
def _array(
    object: Any, dtype: Any = None, *, copy: Any = True, order: Any = "K", subok: bool = False, ndmin: int = 0
) -> Any:
    if isinstance(object, Array):
        array = astype(object, object.dtype if dtype is None else dtype, order, copy=copy)
        array = Array.of(array.tensor) if array.is_scalar else array
    elif any(isinstance(leaf, table.StandIn) and leaf.is_in_kernel for leaf in table.leaves(object)):
        types = {dtype_of(operand(leaf)) for leaf in table.leaves(object)}
        array = stacked(object, type_name(np.result_type(*types) if dtype is None else dtype))
    else:
        array = table.FUNCTIONS[table.on_host](np.array, (object, dtype), {})
    return array[(*[None] * (ndmin - array.ndim), ...)] if ndmin > array.ndim else array


@table.implements(np.asarray, np.asanyarray, makes=True)
def _asarray(a: Any, dtype: Any = None, order: Any = None, *, copy: Any = None) -> Any:
    return _array(a, dtype, copy=copy, order=order)


table.implements(np.ascontiguousarray)(lambda a, dtype=None: at_least(1, _asarray(a, dtype, "C")))
table.implements(np.asfortranarray)(lambda a, dtype=None: at_least(1, _asarray(a, dtype, "F")))
table.implements(np.copy)(lambda a, order="K": _array(a, order=order))


@table.implements(np.arange, makes=True)
def _arange(start: Any = None, stop: Any = None, step: Any = None, dtype: Any = None) -> Any:
    start, stop = (0, start) if stop is None else (0 if start is None else start, stop)
    bounds = [start, stop, 1 if step is None else step]
    if not all(dtype_of(operand(bound)).kind in "iu" for bound in bounds):
        return table.FUNCTIONS[table.on_host](np.arange, (*bounds, dtype), {})
    first, end, step = as_extent(start), as_extent(stop), int(bounds[2])
    name = type_name(np.result_type(np.intp, *map(sample, bounds)) if dtype is None else dtype)
    length = max((end - first + step - (1 if step > 0 else -1)) // step, 0)
    return Array.of(let([length], name, lambda at: converted(f.i64(step * at[0] + first), "i64", name)))


@table.implements(np.linspace)
def linspace(
    start: Any, stop: Any, num: Any = 50, endpoint: bool = True, retstep: bool = False, dtype: Any = None
) -> Any:
    """For ends that the kernel computes. NumPy itself serves the others."""
    start, stop, num = as_array(start), as_array(stop), counted(as_extent(num))
    kind, steps = np.result_type(sample(start), sample(stop), 1.0), num - 1 if endpoint else num
    step = (stop.astype(kind) - start) / steps if steps > 0 else (stop - start) * 1.0
    values = _arange(num, dtype=kind)[(..., *[None] * step.ndim)] * step + start
    if endpoint and num > 1:
        values[-1] = stop
    if dtype is not None:
        values = (np.floor(values) if np.dtype(dtype).kind in "iu" else values).astype(dtype)
    return (values, step) if retstep else values


def _by_diagonal(rows: Any, columns: Any, k: Any, dtype: Any, test: str) -> Array:
    extents = as_extents((rows, rows if columns is None else columns))
    name, offset = type_name(float if dtype is None else dtype), as_extent(k)
    one, zero = literal(1, name), literal(0, name)
    return Array.of(let(extents, name, lambda at: f.where(f.Expr(test, (at[1] - at[0], offset)), one, zero)))


@table.implements(np.eye, makes=True)
def _eye(N: Any, M: Any = None, k: Any = 0, dtype: Any = None) -> Array:
    return _by_diagonal(N, M, k, dtype, "==")


@table.implements(np.tri, makes=True)
def _tri(N: Any, M: Any = None, k: Any = 0, dtype: Any = None) -> Array:
    return _by_diagonal(N, M, k, dtype, "<=")


table.implements(np.identity, makes=True)(lambda n, dtype=None: _eye(n, dtype=dtype))


def _triangle(test: str, m: Any, k: Any = 0) -> Array:
    m, offset = as_array(m), as_extent(k)
    extents, read = m.extents if m.ndim > 1 else m.extents * 2, m.elements()

    def body(at: list[f.Expr]) -> f.Value:
        return f.where(f.Expr(test, (at[-1] - at[-2], offset)), read(at), literal(0, m.type_name))

    return Array.of(let(extents, m.type_name, body))


table.implements(np.tril)(functools.partial(_triangle, "<="))
table.implements(np.triu)(functools.partial(_triangle, ">="))


@table.implements(np.diag)
def _diag(v: Any, k: Any = 0) -> Any:
    v = as_array(v)
    if v.ndim != 1:
        if v.ndim != 2:
            raise ValueError("Input must be 1- or 2-d.")
        return np.diagonal(v, k)
    square = _new([v.shape[0] + abs(k)] * 2, 0, v.dtype, "C")
    assign(diagonal_view(square, k, 0, 1), v)
    return square


@table.implements(np.meshgrid, makes=True)
def _meshgrid(*xi: Any, copy: bool = True, sparse: bool = False, indexing: str = "xy") -> Any:
    if indexing not in ("xy", "ij"):
        raise ValueError("Valid values for `indexing` are 'xy' and 'ij'.")
    axes = list(range(len(xi)))
    axes[:2] = axes[:2][:: -1 if indexing == "xy" else 1]
    grids = [
        np.ravel(as_array(x))[tuple(slice(None) if d == axis else None for d in range(len(xi)))]
        for x, axis in zip(xi, axes, strict=True)
    ]
    return tuple(grid.copy() if copy else grid for grid in (grids if sparse else np.broadcast_arrays(*grids)))


@table.implements(np.indices, makes=True)
def _indices(dimensions: Any, dtype: Any = int, sparse: bool = False) -> Any:
    grids = _meshgrid(*(_arange(n, dtype=dtype) for n in dimensions), sparse=sparse, indexing="ij")
    return grids if sparse else _array(grids)


@table.implements(np.fromfunction, makes=True)
def _fromfunction(function: Any, shape: Any, *, dtype: Any = float, **kwargs: Any) -> Any:
    return function(*_meshgrid(*(_arange(n, dtype=dtype) for n in shape), indexing="ij"), **kwargs)


def _grid_line(item: slice) -> Any:
    start, step = item.start or 0, 1 if item.step is None else item.step
    if dtype_of(step).kind == "c":
        return table.call(np.linspace, start, item.stop, table.call(int, abs(step)))
    if all(weak_type(x) is int or isinstance(x, Count) for x in (start, item.stop, step)):
        return _arange(start, item.stop, step)
    return _arange(table.call(math.ceil, (item.stop - start) / step)) * step + start * 1.0


def _grid(key: Any, *, sparse: bool) -> Any:
    if isinstance(key, slice):
        return _grid_line(key)
    lines = list(map(_grid_line, key))
    dtype = np.result_type(*(line.dtype for line in lines))
    grids = _meshgrid(*(line.astype(dtype) for line in lines), sparse=sparse, indexing="ij")
    return grids if sparse else _array(grids)


def _joined(key: Any, *, as_columns: bool) -> Any:
    items = key if isinstance(key, tuple) else (key,)
    if any(isinstance(item, str) for item in items):
        raise table.lacking("np.r_ or np.c_ with a string")
    parts = [_grid_line(item) if isinstance(item, slice) else operand(item) for item in items]
    dtype = np.result_type(*map(sample, parts))
    arrays = [at_least(1, _array(part, dtype) if is_number(part) else part) for part in parts]
    if as_columns:
        arrays = [array[:, None] if array.ndim == 1 else array for array in arrays]
    return np.concatenate(arrays, axis=-1 if as_columns else 0)


# NumPy's objects that are subscripted, by their names.
SUBSCRIPTED = {
    "mgrid": functools.partial(_grid, sparse=False),
    "ogrid": functools.partial(_grid, sparse=True),
    "r_": functools.partial(_joined, as_columns=False),
    "c_": functools.partial(_joined, as_columns=True),
}
