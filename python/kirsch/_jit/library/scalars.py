"""Python's own functions of numbers, and `math`'s, on scalars that only the kernel knows."""

from __future__ import annotations

import functools
import math
from typing import Any

from ..._builder import formula as f
from .. import table
from ..array import Array, Kind
from ..numbers import Count, Number
from ..trace import current
from . import formulas
from .operands import as_array, is_number, operand, weak_type
from .ufuncs import elementwise
from .untyped import np


def _weak(x: Any) -> Any:
    """Under np.vectorize, an array stands for each of its elements."""
    return x if x.ndim else Array.of(x.tensor, Kind.WEAK)


def _convert(kind: type, x: Any, *imaginary: Any) -> Any:
    if imaginary:
        return _weak(
            elementwise(functools.partial(f.call, "complex"), [x, *imaginary], [float, float, complex])
        )
    if kind is int and isinstance(x, Count):
        return x
    if not issubclass(kind, np.generic):
        if as_array(x).dtype.kind == "c" and kind in (int, float):
            raise TypeError(f"{kind.__name__}() cannot take a complex number")
        if isinstance(x, Array) and x.ndim and not current().choose:
            raise TypeError("only 0-dimensional arrays can be converted to Python scalars")
    result = table.call(np.array, x, kind)
    return result[()] if issubclass(kind, np.generic) else _weak(result)


for _kind in (bool, int, float, complex, *(np.dtype(code).type for code in "?bhilqBHILQefdFD")):
    table.implements(_kind)(functools.partial(_convert, _kind))


def _of_floats(name: str, *operands: Any) -> Any:
    formula = formulas.NUMPY.get(name) or formulas.SCIPY[name]
    types = [float] * len(operands) + [bool if name.startswith("is") else float]
    return _weak(elementwise(formula, list(map(operand, operands)), types))


_RENAMED = {"pow": "power", "atan2": "arctan2"} | {
    f"a{n}": f"arc{n}" for n in ["sin", "cos", "tan", "sinh", "cosh", "tanh"]
}
_SAME_NAME = """sqrt cbrt exp exp2 expm1 log1p log2 log10 sin cos tan sinh cosh tanh erf erfc fabs fmod
    copysign isnan isinf isfinite degrees radians"""
for _name in [*_SAME_NAME.split(), *_RENAMED]:
    if hasattr(math, _name):
        table.implements(getattr(math, _name))(functools.partial(_of_floats, _RENAMED.get(_name, _name)))

for _function in (math.floor, math.ceil, math.trunc):
    table.implements(_function)(
        lambda x, name=_function.__name__: (
            x if weak_type(x) is int else _weak(_of_floats(name, x).astype(int))
        )
    )


@table.implements(math.log)
def _log(x: Any, base: Any = None) -> Any:
    return _of_floats("log", x) if base is None else _of_floats("log", x) / table.call(math.log, base)


@table.implements(math.hypot)
def _hypot(*coordinates: Any) -> Any:
    sides = coordinates if len(coordinates) > 1 else (0.0, *coordinates)
    return functools.reduce(functools.partial(_of_floats, "hypot"), sides)


table.implements(round)(lambda x, *digits: round(as_array(x), *digits))
table.implements(math.prod, makes=True)(math.prod)


def _extreme(builtin: Any, *args: Any, **options: Any) -> Any:
    """Python keeps the first, unless a later one beats it. So a NaN counts only in first place."""
    if len(args) == 1 and isinstance(args[0], Array) and args[0].ndim == 1 and not options:
        first, is_max = args[0][0], builtin is max
        others = (np.nanmax if is_max else np.nanmin)(args[0])
        return np.where(first != first, first, others)[()]
    items = list(args[0]) if len(args) == 1 else list(args)
    if options or not items or not all(is_number(x) or isinstance(x, Array) for x in items):
        return builtin(items, **options)
    is_in_kernel = any(getattr(x, "is_in_kernel", False) for x in items)
    if not is_in_kernel and any(isinstance(x, Number) for x in items):
        return table.FUNCTIONS[table.on_host](builtin, (items,), {})
    if not is_in_kernel or all(isinstance(x, Count | int) for x in items):
        return builtin(items)
    best = items[0]
    for item in items[1:]:
        chosen = table.call(np.where, item > best if builtin is max else item < best, item, best)
        best = _weak(chosen) if weak_type(item) and weak_type(best) else chosen[()]
    return best


table.implements(max, makes=True)(functools.partial(_extreme, max))
table.implements(min, makes=True)(functools.partial(_extreme, min))


@table.implements(sum, makes=True)
def _sum(items: Any, /, start: Any = 0) -> Any:
    if isinstance(items, Array) and items.dtype.kind in "fc":
        return start + np.sum(items, 0)
    if isinstance(items, Array):  # Integers keep the type that they have beside `start`.
        return start + np.sum(items, 0, (start + table.call(np.zeros, (), items.dtype)).dtype)
    return sum(items, start)


for _builtin, _function in ((any, np.any), (all, np.all)):
    table.implements(_builtin, makes=True)(
        lambda items, plain=_builtin, whole=_function: (
            _weak(whole(items)) if isinstance(items, Array) and items.ndim == 1 else plain(items)
        )
    )
