"""Ufuncs and operators, and the other functions of single elements."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from ..._builder import broadcast_shape
from ..._builder import formula as f
from .. import table
from ..array import Array, Kind, in_order, memory_order
from ..numbers import Count, Number
from . import formulas
from .masked import on_selected
from .operands import (
    as_array,
    assign,
    delivered,
    dtype_of,
    elements_as,
    extents_of,
    operand,
    require_writable,
    rounded,
    sample,
    type_name,
    weak_type,
)
from .untyped import np

_COMPARISONS = (np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal)
_OF_MIXED = (np.multiply, np.divide)
_OF_BITS = (np.bitwise_and, np.bitwise_or, np.bitwise_xor)


def elementwise(formula: Callable[..., f.Value], operands: Sequence[Any], types: Sequence[Any]) -> Array:
    """`types` has one for each operand to be converted to, and last the result's."""
    if (selected := on_selected(lambda wholes: elementwise(formula, wholes, types), operands)) is not None:
        return selected
    *names, dtype = map(type_name, types)
    extents = broadcast_shape(map(extents_of, operands))
    reads = list(map(elements_as, operands, names))
    order = memory_order(extents, [x for x in operands if isinstance(x, Array)])
    return in_order(extents, dtype, lambda at: rounded(formula(*(read(at) for read in reads)), dtype), order)


def _loop_types(ufunc: Any, operands: Sequence[Any], out: Any, options: dict[str, Any]) -> list[Any]:
    kinds = [weak_type(x) for x in operands]
    if ufunc in _COMPARISONS and all(
        dtype_of(x).kind in "iu" or k is int for x, k in zip(operands, kinds, strict=True)
    ):
        # Integers compare exactly. A Python one goes in its neighbour's type if that can hold it.
        types = [
            np.dtype(np.int64) if isinstance(x, Count | Number) and k else dtype_of(x)
            for x, k in zip(operands, kinds, strict=True)
        ]
        for n, x in enumerate(operands):
            if (
                type(x) is int
                and types[1 - n].kind in "iu"
                and np.iinfo(types[1 - n]).min <= x <= np.iinfo(types[1 - n]).max
            ):
                types[n] = types[1 - n]
        return [*types, np.dtype(bool)]
    given = [
        kind if kind and kind is not bool else dtype_of(x) for x, kind in zip(operands, kinds, strict=True)
    ]
    return list(ufunc.resolve_dtypes((*given, None if out is None else out.dtype), **options))


def apply(
    ufunc: Any,
    *inputs: Any,
    out: Any = None,
    where: Any = True,
    dtype: Any = None,
    casting: str = "same_kind",
    order: str = "K",
    subok: bool = True,
) -> Any:
    if len(inputs) == ufunc.nin + 1 and out is None:
        *inputs, out = inputs  # type: ignore[assignment]
    out = out[0] if isinstance(out, tuple) else out
    require_writable(out)
    if len(inputs) != ufunc.nin:
        raise TypeError(f"{ufunc.__name__}() takes {ufunc.nin} operands, but {len(inputs)} were given")
    operands = list(map(operand, inputs))
    signature = {} if dtype is None else {"signature": (*[None] * ufunc.nin, np.dtype(dtype))}
    types = _loop_types(ufunc, operands, out, {"casting": casting, **signature})
    formula = formulas.formula_for(ufunc, types[0].kind, is_numpys=getattr(np, ufunc.__name__, None) is ufunc)
    if ufunc is np.power and types[1].kind == "i" and type(inputs[1]) is int and inputs[1] < 0:
        raise ValueError("Integers to negative integer powers are not allowed.")
    if ufunc is np.power and types[1].kind == "c" and type(inputs[1]) in (int, float):
        formula, operands, types = lambda z: z ** inputs[1], operands[:1], types[::2]
    elif ufunc in _OF_MIXED and types[-1].kind == "c":  # The compiler does less work for a real operand.
        types[:2] = [
            t if dtype_of(x).kind == "c" else np.finfo(t).dtype for x, t in zip(operands, types, strict=False)
        ]
        types[0] = types[-1] if types[0].kind == types[1].kind else types[0]
    result = elementwise(formula, operands, types)
    if where is True or out is None:
        return delivered(result if order in "KA" else result.copy(order), out, "unsafe")
    assign(out, result, where)
    return out


for _name in formulas.NUMPY:
    table.implements(getattr(np, _name))(functools.partial(apply, getattr(np, _name)))


def _apply_scipys(name: str, *inputs: Any, **options: Any) -> Any:
    import scipy.special  # type: ignore  # noqa: PLC0415 (The caller has imported it.)

    if any(dtype_of(operand(x)).kind == "c" for x in inputs):
        raise table.lacking(f"scipy.special.{name} of complex numbers")
    return apply(getattr(scipy.special, name), *inputs, **options)


for _name in formulas.SCIPY:
    table.implements(f"scipy.{_name}")(functools.partial(_apply_scipys, _name))


@table.implements(table.operate)
def _operate(ufunc: Any, *operands: Any) -> Any:
    if any(x is None or isinstance(x, str) for x in operands):
        return NotImplemented
    if not all(map(weak_type, operands)):
        return table.call(ufunc, *operands)
    if ufunc not in (*_COMPARISONS, *_OF_BITS):  # Python does arithmetic on bools as on ints.
        operands = tuple(table.call(int, x) if weak_type(x) is bool else x for x in operands)
    if ufunc is np.power and type(operands[1]) is int and operands[1] < 0:
        operands = operands[0], float(operands[1])
    return Array.of(apply(ufunc, *operands).tensor, Kind.WEAK)


@table.implements(np.divmod)
def _divmod(a: Any, b: Any) -> Any:
    return np.floor_divide(a, b), np.remainder(a, b)


@table.implements(np.modf)
def _modf(x: Any) -> Any:
    whole = np.trunc(x * 1.0)
    return np.copysign(np.where(np.isinf(x), 0, x - whole), x), whole


@table.implements(np.where)
def where(condition: Any, *sides: Any) -> Any:
    if not sides:
        return np.nonzero(condition)
    a, b = map(operand, sides)
    dtype = np.result_type(sample(a), sample(b))
    a, b = (
        np.array(x).astype(dtype)[()] if type(x) is int and dtype.kind in "iu" else x for x in (a, b)
    )  # These wrap.
    result = elementwise(f.where, [operand(condition), a, b], [bool, dtype, dtype, dtype])
    return Array.of(result.tensor) if result.is_scalar else result


@table.implements(np.select)
def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    result = default
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        result = where(condition, choice, result)
    return result


@table.implements(np.clip)
def _clip(
    a: Any, a_min: Any = None, a_max: Any = None, out: Any = None, *, min: Any = None, max: Any = None
) -> Any:
    result = as_array(a) if weak_type(a) is None else as_array(a).astype(dtype_of(a))
    limits = np.iinfo(result.dtype) if result.dtype.kind in "iu" else None
    for extreme, bound in (
        (np.maximum, min if a_min is None else a_min),
        (np.minimum, max if a_max is None else a_max),
    ):
        is_idle = (
            limits
            and type(bound) is int
            and (bound <= limits.min if extreme is np.maximum else bound >= limits.max)
        )
        result = result if bound is None or is_idle else extreme(result, bound)
    return delivered(np.copy(a) if result is a else result, out)


@table.implements(np.round, np.around)
def _round(a: Any, decimals: Any = 0, out: Any = None) -> Any:
    a, digits = as_array(a), int(decimals)
    if a.dtype.kind == "c":
        raise table.lacking("np.round of complex numbers")
    if a.dtype.kind in "iu" and digits >= 0:
        return delivered(+a, out)
    scale = 10.0 ** abs(digits)
    result = (
        np.rint(a)
        if digits == 0
        else np.rint(a * scale) / scale
        if digits > 0
        else np.rint(a / scale) * scale
    )
    return delivered(result.astype(a.dtype) if a.dtype.kind in "iu" else result, out)


@table.implements(np.nan_to_num)
def _nan_to_num(x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    x = as_array(x)
    if x.dtype.kind == "c":
        raise table.lacking("np.nan_to_num of complex numbers")
    if x.dtype.kind != "f":
        return np.copy(x) if copy else x
    most = np.finfo(x.dtype).max
    ends = [nan, most if posinf is None else posinf, -most if neginf is None else neginf]

    def formula(v: f.Expr, nan: f.Expr, high: f.Expr, low: f.Expr) -> f.Value:
        return f.where(f.call("isnan", v), nan, f.where(f.call("isinf", v), f.where(v > 0, high, low), v))

    return delivered(elementwise(formula, [x, *ends], [x.dtype] * 5), None if copy else x)


@table.implements(np.isclose)
def _isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    a, b = operand(a), operand(b) * 1.0
    close = (abs(a - b) <= atol + rtol * abs(b)) & table.call(np.isfinite, b) | (a == b)
    return close | (table.call(np.isnan, a) & table.call(np.isnan, b)) if equal_nan else close


@table.implements(np.allclose)
def _allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    return Array.of(np.all(_isclose(a, b, rtol, atol, equal_nan)).tensor, Kind.WEAK)


@table.implements(np.angle)
def _angle(z: Any, deg: bool = False) -> Any:
    angle = np.arctan2(np.imag(z), np.real(z))
    return np.degrees(angle) if deg else angle


@table.implements(np.sinc)
def _sinc(x: Any) -> Any:
    turned = np.pi * np.where(x == 0, 1e-20, x)
    return np.sin(turned) / turned


table.implements(np.fix)(np.trunc)
table.implements(np.isposinf)(lambda x: x == np.inf)
table.implements(np.isneginf)(lambda x: x == -np.inf)


@table.implements(np.polyval)
def _polyval(p: Any, x: Any) -> Any:
    y = table.call(np.zeros_like, x)
    for coefficient in as_array(p):
        y = y * x + coefficient
    return y


@table.implements(np.ufunc.outer)
def _outer(ufunc: Any, a: Any, b: Any, **options: Any) -> Any:
    a, b = as_array(a), as_array(b)
    return table.call(ufunc, a[(..., *[None] * b.ndim)], b[...], **options)


@table.implements(np.copyto)
def _copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    require_writable(dst)
    src = operand(src)
    source = np.result_type(dst.dtype, sample(src)) if weak_type(src) else dtype_of(src)
    if not np.can_cast(source, dst.dtype, casting):
        raise TypeError(f"cannot cast from {source} to {dst.dtype} by the rule '{casting}'")
    assign(dst, src, where)
