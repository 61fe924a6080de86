"""Reductions, running ones, and the statistics that are made of them."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from ..._builder import Tensor, accumulate, checked_positions, let, log_softmax, log_sum_exp, reduced, softmax
from ..._builder.reductions import identity_of
from .. import table
from ..array import Array, Kind, laid_out, memory_order
from ..kernels import EMPTY_SELECTION
from .masked import Masked, is_lazy
from .operands import REDUCTIONS, as_array, axes_in, axis_in, delivered, rounded, tensor_as, type_name
from .untyped import np


def _kind_and_type(ufunc: Any, a: Array, dtype: Any) -> tuple[str, str]:
    if ufunc not in REDUCTIONS:
        raise table.lacking(f"a reduction by {table.name_of(ufunc)}")
    name = type_name(ufunc.reduce(np.ones(1, a.dtype), dtype=dtype and np.dtype(dtype)).dtype)
    kind = REDUCTIONS[ufunc]
    return {"sum": "max", "prod": "min"}.get(kind, kind) if name == "bool" else kind, name


def _identity(kind: str, name: str) -> Any:
    return bool(identity_of(kind, name)) if name == "bool" else identity_of(kind, name)


def _unmasked(a: Any, axis: Any, keepdims: bool, where: Any) -> tuple[Array, list[int], Any]:
    """The array, its axes and the `where`. Those of a selection by a mask are of all that it is from."""
    a = as_array(a)
    axes = axes_in(None if not a.ndim and axis in (0, -1) else axis, a.ndim)
    if not (is_lazy(a) and 0 in axes and not keepdims and where is True):
        return a, axes, where
    assert isinstance(a, Masked)
    rank = a.mask.rank
    return a.source, [*range(rank), *(d + rank - 1 for d in axes if d)], a.spread_mask()


def _finished(wide: Tensor, like: Array, dropped: Sequence[int] = ()) -> Array:
    """In the order of the array that it is from, which also has the `dropped` axes."""
    tensor = let(wide.shape, "f16", lambda at: rounded(wide[at], "f16")) if wide.dtype == "f16" else wide
    kept = [d for d in memory_order(like.extents, [like]) if d not in dropped]
    return laid_out(tensor, [sorted(kept).index(d) for d in kept])


@table.implements(np.ufunc.reduce)
def reduce(
    ufunc: Any,
    a: Any,
    axis: Any = 0,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    has_identity = ufunc.identity is not None or initial is not None
    if not has_identity and where is not True:
        raise ValueError(f"the reduction '{ufunc.__name__}' has no identity, so `where` needs `initial`")
    a, axes, where = _unmasked(a, axis, keepdims, where)
    if not has_identity and any(a.extents[d] == 0 for d in axes):
        raise ValueError(f"zero-size array to reduction operation {ufunc.__name__} which has no identity")
    kind, name = _kind_and_type(ufunc, a, dtype if out is None or dtype else None)
    terms = Array.of(tensor_as(a, name))
    if where is not True:
        terms = np.where(where, terms, terms.dtype.type(_identity(kind, name)))
    result = _finished(reduced(kind, [terms.tensor], axes, keepdims=keepdims), a, () if keepdims else axes)
    if not has_identity and where is not True:
        result = np.where(_zero_if_any(where) == 0, result, result.dtype.type(0))[()]
    if initial is not None:
        result = ufunc(result, table.call(result.dtype.type, initial))
    return delivered(result, out, "unsafe")


def _zero_if_any(mask: Array) -> Array:
    """Otherwise it fails the call, as a subscript that is out of range."""
    return Array.result(checked_positions(np.where(np.any(mask), 0, 2).tensor, 2, EMPTY_SELECTION))


def _add_reduction(ufunc: Any, *functions: Any) -> None:
    def with_type(
        a: Any,
        axis: Any = None,
        dtype: Any = None,
        out: Any = None,
        keepdims: bool = False,
        initial: Any = None,
        where: Any = True,
    ) -> Any:
        return reduce(ufunc, a, axis, dtype, out, keepdims, initial, where)

    def plain(
        a: Any,
        axis: Any = None,
        out: Any = None,
        keepdims: bool = False,
        initial: Any = None,
        where: Any = True,
    ) -> Any:
        return reduce(ufunc, a, axis, None, out, keepdims, initial, where)

    table.implements(*functions)(with_type if ufunc in (np.add, np.multiply) else plain)


_add_reduction(np.add, np.sum)
_add_reduction(np.multiply, np.prod)
_add_reduction(np.maximum, np.max, np.amax)
_add_reduction(np.minimum, np.min, np.amin)
_add_reduction(np.logical_or, np.any)
_add_reduction(np.logical_and, np.all)


def _count(a: Array, axes: Sequence[int], keepdims: bool, where: Any, dtype: Any) -> Any:
    if where is True:
        return math.prod(a.shape[d] for d in axes)
    return np.sum(np.broadcast_to(as_array(where), a.shape), tuple(axes), keepdims=keepdims).astype(dtype)


def _float_type(a: Array, dtype: Any) -> Any:
    """In which a mean is taken."""
    return dtype or (float if a.dtype.kind in "biu" else np.promote_types(a.dtype, np.float32))


@table.implements(np.mean)
def _mean(
    a: Any, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: bool = False, *, where: Any = True
) -> Any:
    a, axes, where = _unmasked(a, axis, keepdims, where)
    total = reduce(np.add, a, axes, _float_type(a, dtype), None, keepdims, None, where)
    mean = total / _count(a, axes, keepdims, where, np.real(total).dtype)
    return delivered(
        mean.astype(a.dtype if a.type_name == "f16" and not dtype else total.dtype, copy=False), out
    )


def _squares(a: Any) -> Any:
    return a.real**2 + a.imag**2 if a.dtype.kind == "c" else a**2


@table.implements(np.var)
def _var(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    ddof: Any = 0,
    keepdims: bool = False,
    *,
    where: Any = True,
) -> Any:
    a, axes, where = _unmasked(a, axis, keepdims, where)
    squares = _squares(a - _mean(a, axes, _float_type(a, dtype), keepdims=True, where=where))
    total = reduce(np.add, squares, axes, dtype, None, keepdims, None, where)
    count = _count(a, axes, keepdims, where, total.dtype) - ddof
    variance = total / (np.maximum(count, 0) if isinstance(count, Array) else table.call(max, count, 0))
    return delivered(
        variance.astype(a.dtype if a.type_name == "f16" and not dtype else total.dtype, copy=False), out
    )


@table.implements(np.std)
def _std(a: Any, axis: Any = None, dtype: Any = None, out: Any = None, *others: Any, **options: Any) -> Any:
    return delivered(np.sqrt(_var(a, axis, dtype, None, *others, **options)), out)


def _skipping_nan(function: Any, **fixed: Any) -> Callable[..., Any]:
    return lambda a, *args, **options: function(
        as_array(a), *args, where=~np.isnan(as_array(a)), **fixed, **options
    )


for _plain in (np.sum, np.prod, np.mean, np.var, np.std):
    table.implements(getattr(np, f"nan{_plain.__name__}"))(_skipping_nan(_plain))


def _nan_extreme(ufunc: Any, a: Any, axis: Any = None, keepdims: bool = False) -> Any:
    a = as_array(a)
    if a.dtype.kind != "f":
        return reduce(ufunc, a, axis, keepdims=keepdims)
    is_nan = np.isnan(a)
    extreme = reduce(ufunc, np.where(is_nan, _identity(REDUCTIONS[ufunc], "f32"), a), axis, keepdims=keepdims)
    return np.where(np.all(is_nan, axis, keepdims=keepdims), np.nan, extreme)[()]


table.implements(np.nanmax)(functools.partial(_nan_extreme, np.maximum))
table.implements(np.nanmin)(functools.partial(_nan_extreme, np.minimum))


@table.implements(np.average)
def _average(a: Any, axis: Any = None, weights: Any = None, *, keepdims: bool = False) -> Any:
    a = as_array(a)
    if weights is None:
        return _mean(a, axis, keepdims=keepdims)
    weights = as_array(weights)
    weights = weights.astype(np.result_type(a.dtype, weights.dtype, *[float] * (a.dtype.kind in "biu")))
    if weights.shape != a.shape:
        if axis is None or weights.shape != (a.shape[axis],):
            raise TypeError("Axis must be specified when shapes of a and weights differ.")
        weights = weights[(..., *[None] * (a.ndim - 1 - axis_in(axis, a.ndim)))][
            (*[None] * axis_in(axis, a.ndim), ...)
        ]
    return np.sum(a * weights, axis, keepdims=keepdims) / np.sum(weights, axis, keepdims=keepdims)


table.implements(np.ptp)(
    lambda a, axis=None, keepdims=False: (
        np.max(a, axis, keepdims=keepdims) - np.min(a, axis, keepdims=keepdims)
    )
)
table.implements(np.count_nonzero)(
    lambda a, axis=None, *, keepdims=False: np.sum(as_array(a).astype(bool), axis, keepdims=keepdims)
)
table.implements(np.trace)(
    lambda a, offset=0, axis1=0, axis2=1, dtype=None: np.sum(np.diagonal(a, offset, axis1, axis2), -1, dtype)
)


@table.implements(np.array_equal)
def _array_equal(a1: Any, a2: Any) -> Any:
    a, b = as_array(a1), as_array(a2)
    return a.shape == b.shape and Array.of(np.all(a == b).tensor, Kind.WEAK)


def _position_of(kind: str, a: Any, axis: Any = None, out: Any = None, *, keepdims: bool = False) -> Any:
    a = as_array(a)
    a, keepdims = (a, keepdims) if a.ndim else (a[None], False)
    axes = axes_in(axis, a.ndim)
    if any(a.extents[d] == 0 for d in axes):
        raise ValueError(f"attempt to get {kind} of an empty sequence")
    return delivered(Array.result(reduced(kind, [a.tensor], axes, dtype="i64", keepdims=keepdims)), out)


table.implements(np.argmax)(functools.partial(_position_of, "argmax"))
table.implements(np.argmin)(functools.partial(_position_of, "argmin"))


@table.implements(np.ufunc.accumulate)
def _accumulate(ufunc: Any, a: Any, axis: Any = 0, dtype: Any = None, out: Any = None) -> Any:
    a = as_array(a)
    a = a if axis is not None and a.ndim else np.ravel(a)
    kind, name = _kind_and_type(ufunc, a, dtype)
    return delivered(
        _finished(accumulate(kind, tensor_as(a, name), axis_in(axis or 0, a.ndim)), a), out, "unsafe"
    )


table.implements(np.cumsum)(
    lambda a, axis=None, dtype=None, out=None: _accumulate(np.add, a, axis, dtype, out)
)
table.implements(np.cumprod)(
    lambda a, axis=None, dtype=None, out=None: _accumulate(np.multiply, a, axis, dtype, out)
)


@table.implements(np.linalg.norm)
def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    x = as_array(x)
    x = x if x.dtype.kind in "fc" else x.astype(float)
    axes = axes_in(axis, x.ndim)
    if (ord is None and (axis is None or len(axes) <= 2)) or (len(axes), ord) in ((1, 2), (2, "fro")):
        return np.sqrt(np.sum(_squares(x), axes, keepdims=keepdims))
    sizes = abs(x)
    if len(axes) == 2 and ord in (1, -1, np.inf, -np.inf):
        sizes = np.sum(sizes, axes[abs(ord) != 1], keepdims=True)
        return (np.max if ord > 0 else np.min)(sizes, axes, keepdims=keepdims)
    if len(axes) != 1 or isinstance(ord, str):
        raise table.lacking(f"np.linalg.norm of order {ord!r} over {len(axes)} axes")
    if abs(ord) == np.inf:
        return (
            np.max(sizes, axes, keepdims=keepdims, initial=0)
            if ord > 0
            else np.min(sizes, axes, keepdims=keepdims)
        )
    if ord == 0 or ord == 1:
        return np.sum(sizes if ord else (sizes != 0).astype(sizes.dtype), axes, keepdims=keepdims)
    return np.sum(sizes**ord, axes, keepdims=keepdims) ** (1 / ord)


@table.implements(np.trapezoid)
def _trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: Any = -1) -> Any:
    y = np.moveaxis(as_array(y), axis, -1)
    if x is not None:
        x = as_array(x)
        dx = np.diff(x if x.ndim == 1 else np.moveaxis(x, axis, -1))
    return np.sum(dx * (y[..., 1:] + y[..., :-1]) / 2.0, -1)


def _floats(x: Any) -> Any:
    x = as_array(x)
    if x.dtype.kind == "c":
        raise table.lacking("this function of complex numbers")
    return x.tensor if x.dtype.kind == "f" else tensor_as(x, "f64")


def _over_axes(function: Callable[..., Any], x: Any, axis: Any = None, **options: Any) -> Array:
    tensor = _floats(x)
    axes = axes_in(axis, tensor.rank)
    return _finished(
        function(tensor, axes, **options), as_array(x), () if options.get("keepdims", True) else axes
    )


table.implements("scipy.softmax")(lambda x, axis=None: _over_axes(softmax, x, axis))
table.implements("scipy.log_softmax")(lambda x, axis=None: _over_axes(log_softmax, x, axis))
table.implements("scipy.logsumexp")(
    lambda a, axis=None, *, keepdims=False: _over_axes(log_sum_exp, a, axis, keepdims=keepdims)
)
