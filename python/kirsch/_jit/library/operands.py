"""What users pass to NumPy, as arrays, elements, types, extents and axes."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._builder import Extent, Shape, Tensor, constant, let
from ..._builder import formula as f
from ..._builder.sizes import is_one, known, must_equal
from ..._builder.types import NUMPY_TYPES, highest, lowest, type_of
from .. import table
from ..array import Array, Kind
from ..buffers import Elements
from ..numbers import Count, Number, Scalar
from ..trace import Untraceable, current

_PYTHON_TYPES = {"b": bool, "i": int, "f": float, "c": complex}
# NumPy makes a float a wider integer first, so one that is out of a narrow type's range wraps.
_THROUGH = {"i8": "i32", "u8": "i32", "i16": "i32", "u16": "i32", "u32": "i64"}
# The ufuncs that can reduce or scatter, and the reduction that each is.
REDUCTIONS: dict[Any, str] = {np.add: "sum", np.multiply: "prod", np.maximum: "max", np.minimum: "min"}
REDUCTIONS |= {np.logical_or: "max", np.logical_and: "min"}


def probe() -> None:
    """The table's key for computing a scalar on the host, before the kernel runs."""


def type_name(dtype: Any) -> str:
    dtype = np.dtype(dtype)
    if dtype.kind not in "biufc" or dtype.char in "gG":
        raise Untraceable(f"Kirsch has no type {dtype}: it has bools, and numbers of up to 64 bits")
    return type_of(np.empty(0, dtype))


def weak_type(x: Any) -> type | None:
    """If it is a Python number, which takes its neighbour's type."""
    if isinstance(x, Array):
        return _PYTHON_TYPES[x.dtype.kind] if x.kind == Kind.WEAK else None
    value = 0 if isinstance(x, Count) else x.value if isinstance(x, Number) else x
    if isinstance(value, np.generic):
        return None
    return next((kind for kind in _PYTHON_TYPES.values() if isinstance(value, kind)), None)


def is_number(x: Any) -> bool:
    return isinstance(x, Scalar | int | float | complex | np.generic)


def operand(x: Any) -> Any:
    """An Array, or a number."""
    return x if is_number(x) else as_array(x)


def dtype_of(x: Any) -> np.dtype[Any]:
    """Of an operand, by itself."""
    if isinstance(x, Array):
        return x.dtype
    return np.asarray(0 if isinstance(x, Count) else x.value if isinstance(x, Number) else x).dtype


def sample(x: Any) -> Any:
    """What NumPy's promotion takes for an operand."""
    kind = weak_type(x)
    return kind() if kind else dtype_of(x)


def extents_of(x: Any) -> Shape:
    return x.extents if isinstance(x, Array) else ()


def rounded(value: f.Value, dtype: str) -> f.Value:
    """The builder holds an f16 in an f32, and does not round it."""
    return f.f32(f.call("f16", value)) if dtype == "f16" else value


def converted(value: f.Value, source: str, dtype: str) -> f.Value:
    if source == dtype:
        return value
    if source[0] == "c" and dtype[0] != "c" and dtype != "bool":
        value = f.call("real", value)
    if source[0] in "fc" and dtype in _THROUGH:
        value = f.call(_THROUGH[dtype], value)
    return rounded(value, dtype) if dtype == "f16" else f.call(dtype, value)


def literal(value: Any, dtype: str) -> f.Expr:
    number = np.array(value, NUMPY_TYPES[dtype])[()]
    if dtype[0] != "c":
        return f.literal(number, dtype)
    if number.real == 0 and np.isfinite(number):
        return f.call(dtype, complex(0, number.imag))
    part = "f32" if dtype == "c64" else "f64"
    return f.call("complex", f.literal(number.real, part), f.literal(number.imag, part))


def elements_as(x: Any, dtype: str) -> Elements:
    """An operand's, converted. They broadcast."""
    if isinstance(x, Array):
        read, source = x.elements(), x.type_name
        return lambda at: converted(read(at), source, dtype)
    if isinstance(x, Count) and x.is_in_kernel:
        if dtype[0] in "iu" and dtype != "i64" and not lowest(dtype) <= x <= min(highest(dtype), 1 << 62):
            raise OverflowError(f"a Python integer is out of bounds for {NUMPY_TYPES[dtype]}")
        return lambda at: converted(f.i64(x.size), "i64", dtype)
    if not isinstance(x, Count | Number):
        number = literal(np.asarray(x).astype(NUMPY_TYPES[dtype]) if isinstance(x, np.generic) else x, dtype)
        return lambda at: number
    # The kernel converts a Python number, and refuses one that its type cannot hold.
    kind = weak_type(x)
    if kind is int and dtype[0] in "iu":
        np.array(x.value, NUMPY_TYPES[dtype])
    is_direct = (kind is int and dtype[0] in "iu") or (kind in (int, float) and dtype in ("f32", "f64"))
    source = dtype if is_direct else type_name(dtype_of(x))
    scalar = current().scalar_input(source, x.name, x.code, x.value)
    return lambda at: converted(scalar[()], source, dtype)


def as_array(x: Any) -> Array:
    """A scalar stays one."""
    if isinstance(x, Array):
        return x
    if is_number(x):
        dtype = type_name(dtype_of(x))
        return Array.of(let([], dtype, elements_as(x, dtype)), Kind.WEAK if weak_type(x) else Kind.SCALAR)
    if isinstance(x, np.ndarray):
        return constant_array(x)
    array: Array = table.call(np.array, x)
    return array


def constant_array(values: Any) -> Array:
    dtype = type_name(values.dtype)
    if values.size == 1:
        return filled(values.shape, values.flat[0], dtype)
    return Array.of(constant(np.array(values, NUMPY_TYPES[dtype], order="C"), "table"))


def filled(extents: Shape, value: Any, dtype: str) -> Array:
    return Array.of(let(extents, dtype, elements_as(value, dtype)))


def tensor_as(x: Any, dtype: str) -> Tensor:
    if isinstance(x, Array) and x.type_name == dtype:
        return x.tensor
    return let(extents_of(x), dtype, elements_as(x, dtype))


def fits_into(value: Shape, target: Shape) -> None:
    extra = len(value) - len(target)
    fits = all(extent == 1 for extent in value[: max(extra, 0)]) and all(
        known(a) == 1 or must_equal(a, b) or is_one(a)
        for a, b in zip(value[::-1], target[::-1], strict=False)
    )
    if not fits:
        raise ValueError(
            f"could not broadcast input array from shape {list(value)} into shape {list(target)}"
        )


def assign(target: Array, value: Any, where: Any = True) -> None:
    """As `np.copyto`, with any cast."""
    value, dtype = operand(value), target.type_name
    if where is True and target.take_in(value):
        return
    fits_into(extents_of(value), target.extents)
    new, leading = elements_as(value, dtype), [0] * (len(extents_of(value)) - target.ndim)
    if where is True:
        target.store(lambda at: new([*leading, *at]))
        return
    where = operand(where)
    fits_into(extents_of(where), target.extents)
    test, old = elements_as(where, "bool"), target.elements()
    chosen = let(target.extents, dtype, lambda at: f.where(test(at), new([*leading, *at]), old(at)))
    target.store(chosen.__getitem__)


def require_writable(target: Any) -> None:
    if target is not None and not isinstance(target, Array):
        raise Untraceable("what is written to must be an array that the function was given, or has made")


def delivered(result: Any, out: Any, casting: Any = "same_kind") -> Any:
    """The result, or `out` with it."""
    out = out[0] if isinstance(out, tuple) else out
    if out is None:
        return result
    require_writable(out)
    if not np.can_cast(result.dtype, out.dtype, casting):
        raise TypeError(f"cannot cast a result from {result.dtype} to {out.dtype} by the rule '{casting}'")
    assign(out, result)
    return out


def as_extent(x: Any) -> Extent:
    """A whole number. One that is data is computed beforehand, by a kernel of its own."""
    if isinstance(x, Array):
        if x.ndim or x.dtype.kind not in "iu":
            raise TypeError("only integer scalar arrays can be converted to a scalar index")
        x = table.FUNCTIONS[probe](x)
    if isinstance(x, Number) and x.is_whole:
        x = x.whole()
    return x.size if isinstance(x, Count) else operator.index(x)


def as_extents(shape: Any) -> Shape:
    is_sequence = isinstance(shape, Sequence) or (isinstance(shape, Array | np.ndarray) and shape.ndim)
    return tuple(map(as_extent, shape if is_sequence else [shape]))


def axis_in(axis: Any, rank: int) -> int:
    axis = operator.index(axis)
    if not -rank <= axis < rank:
        raise np.exceptions.AxisError(axis, rank)
    return int(axis % rank)


def axes_in(axes: Any, rank: int) -> list[int]:
    """All of them for None."""
    if axes is None:
        return list(range(rank))
    found = [axis_in(axis, rank) for axis in (axes if isinstance(axes, Sequence) else [axes])]
    if len(set(found)) < len(found):
        raise ValueError("an axis is repeated")
    return found
