"""Sums of products: matrix products, einsums and filters."""

from __future__ import annotations

import functools
import operator
import string
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..._builder import Tensor, einsum, let, matmul
from ..._builder import formula as f
from ..._builder.sizes import must_equal, typical
from ..._builder.types import NUMPY_TYPES
from .. import table
from ..array import Array
from ..buffers import Pick, Selection
from .masked import Masked, is_lazy
from .operands import as_array, axes_in, delivered, tensor_as, type_name
from .shapes import at_least

# A smaller triangle's blocks would cover most of the square.
_LEAST_GRAM_EXTENT = 128


def _product(compute: Callable[..., Tensor], operands: Sequence[Any], dtype: Any = None) -> Array:
    """Bools are counted, and f16 is rounded once."""
    arrays = list(map(as_array, operands))
    name = type_name(np.result_type(*(a.dtype for a in arrays)) if dtype is None else dtype)
    wide = {"bool": "i64", "f16": "f32"}.get(name, name)
    result = Array.result(compute(*(tensor_as(Array.of(tensor_as(a, name)), wide) for a in arrays)))
    return result if wide == name else result.astype(NUMPY_TYPES[name])


def _dot_under_mask(a: Any, b: Any) -> Any:
    if not (is_lazy(a) and is_lazy(b) and a.ndim == 1 and b.ndim <= 2):
        return None
    terms = (a if b.ndim == 1 else Masked(a.source[..., None], a.mask)) * b
    return np.sum(terms, 0, terms.dtype)


def _is_gram(a: Any, b: Any) -> bool:
    """Whether it is a large matrix times its own transpose, for which NumPy too does half the work."""
    are_matrices = type(a) is Array and type(b) is Array and a.ndim == b.ndim == 2
    return are_matrices and min(map(typical, a.extents)) >= _LEAST_GRAM_EXTENT and b.is_same_view(a.T)


def _gram(a: Tensor, transposed: Tensor) -> Tensor:
    k, shape = f.index("k", a.shape[1]), [a.shape[0]] * 2
    lower = let(
        shape,
        a.dtype,
        lambda at: f.where(at[1] <= at[0], f.total([k], a[at[0], k] * transposed[k, at[1]]), 0),
    )
    return let(shape, a.dtype, lambda at: f.where(at[1] <= at[0], lower[at], lower[at[::-1]]))


@table.implements(np.matmul)
def _matmul(a: Any, b: Any, out: Any = None, *, dtype: Any = None) -> Any:
    if (total := _dot_under_mask(a, b)) is not None and dtype is None:
        return delivered(total, out)
    return delivered(_product(_gram if _is_gram(a, b) else matmul, [a, b], dtype), out)


def _equation(subscripts: Sequence[Any]) -> tuple[str, Sequence[Any]]:
    """From NumPy's other form, in which each operand is followed by a list of numbers."""

    def letters(numbers: Any) -> str:
        return "".join(
            "..." if n is ... else (string.ascii_uppercase + string.ascii_lowercase)[n] for n in numbers
        )

    output = f"->{letters(subscripts[-1])}" if len(subscripts) % 2 else ""
    return ",".join(map(letters, subscripts[1::2])) + output, subscripts[:-1:2]


@table.implements(np.einsum)
def _einsum(
    *operands: Any, out: Any = None, dtype: Any = None, optimize: Any = False, casting: str = "safe"
) -> Any:
    equation, arrays = (operands[0], operands[1:]) if isinstance(operands[0], str) else _equation(operands)
    if (view := _einsum_view(equation, arrays)) is not None and out is None and dtype is None:
        return view
    return delivered(_product(functools.partial(einsum, equation), arrays, dtype), out, casting)


def _einsum_view(equation: str, arrays: Sequence[Any]) -> Array | None:
    """With one operand and no sum, NumPy gives a view, through which a diagonal can be written."""
    term, arrow, output = equation.replace(" ", "").partition("->")
    a = as_array(arrays[0])
    if not (arrow and term.isalpha() and len(term) == a.ndim and sorted(output) == sorted(set(term))):
        return None
    shape = tuple(a.extents[term.index(letter)] for letter in output)
    if not all(
        must_equal(extent, shape[output.index(letter)])
        for letter, extent in zip(term, a.extents, strict=True)
    ):
        return None
    return a.viewed(Selection(shape, tuple(Pick(0, ((output.index(letter), 1),)) for letter in term)))


@table.implements(np.tensordot)
def _tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    a, b = as_array(a), as_array(b)
    pair = axes if isinstance(axes, Sequence) else (range(-operator.index(axes), 0), range(axes))
    left, right = axes_in(pair[0], a.ndim), axes_in(pair[1], b.ndim)
    if len(left) != len(right) or not all(
        must_equal(a.extents[d], b.extents[e]) for d, e in zip(left, right, strict=True)
    ):
        raise ValueError(f"shapes {list(a.extents)} and {list(b.extents)} are not aligned")
    first = string.ascii_letters[: a.ndim]
    second = [
        first[left[right.index(e)]] if e in right else string.ascii_letters[a.ndim + e] for e in range(b.ndim)
    ]
    kept = [letter for letter in [*first, *second] if not (letter in first and letter in second)]
    result = _product(functools.partial(einsum, f"{first},{''.join(second)}->{''.join(kept)}"), [a, b])
    return Array.of(result.tensor)


def _dot_along(axis: int, a: Any, b: Any, out: Any = None) -> Any:
    a, b = as_array(a), as_array(b)
    if b.ndim == 1 and (total := _dot_under_mask(a, b)) is not None:
        return delivered(total, out)
    if axis == -2 and _is_gram(a, b):
        return _matmul(a, b, out)
    if not a.ndim or not b.ndim:
        return delivered(a[...] * b[...], out)
    return delivered(Array.result(_tensordot(a, b, (-1, max(axis, -b.ndim))).tensor), out)


table.implements(np.dot)(functools.partial(_dot_along, -2))
table.implements(np.inner)(functools.partial(_dot_along, -1))
table.implements(np.vdot)(lambda a, b: np.dot(np.conj(np.ravel(as_array(a))), np.ravel(as_array(b))))
table.implements(np.vecdot)(lambda a, b: _einsum("...i,...i->...", np.conj(as_array(a)), b))
table.implements(np.linalg.multi_dot)(lambda arrays: functools.reduce(np.dot, map(as_array, arrays)))


@table.implements(np.outer)
def _outer(a: Any, b: Any, out: Any = None) -> Any:
    return np.multiply(np.ravel(as_array(a))[:, None], np.ravel(as_array(b)), out=out)


@table.implements(np.kron)
def _kron(a: Any, b: Any) -> Any:
    a, b = as_array(a), as_array(b)
    rank = max(a.ndim, b.ndim)
    a, b = (x[(*[None] * (rank - x.ndim), ...)] for x in (a, b))
    product = a[(slice(None), None) * rank] * b[(None, slice(None)) * rank]
    return product.reshape([m * n for m, n in zip(a.shape, b.shape, strict=True)])


@table.implements(np.cross)
def _cross(a: Any, b: Any) -> Any:
    a, b = as_array(a), as_array(b)
    if a.shape[-1] != 3 or b.shape[-1] != 3:
        raise table.lacking("np.cross of vectors that do not have 3 elements")
    return np.stack([a[..., n - 2] * b[..., n - 1] - a[..., n - 1] * b[..., n - 2] for n in range(3)], -1)


@table.implements(np.linalg.matrix_power)
def _matrix_power(a: Array, n: Any) -> Any:
    n = operator.index(n)
    if n < 0:
        raise table.lacking("a matrix's inverse")
    if n < 2:
        return a if n else np.broadcast_to(table.call(np.eye, a.shape[-1], dtype=a.dtype), a.shape).copy()
    half = _matrix_power(a @ a, n // 2)
    return half @ a if n % 2 else half


@table.implements(np.cov)
def _cov(m: Any, y: Any = None, rowvar: bool = True, bias: bool = False, ddof: Any = None) -> Any:
    parts = [as_array(x) for x in (m, y) if x is not None]
    rows = np.concatenate([at_least(2, x) if rowvar or x.ndim < 2 else x.T for x in parts])
    rows = rows.astype(np.result_type(rows.dtype, float))
    centred = rows - rows.mean(axis=1, keepdims=True)
    count = rows.shape[1] - (int(not bias) if ddof is None else ddof)
    return np.squeeze(centred @ np.conj(centred.T) / table.call(max, count, 0))


@table.implements(np.corrcoef)
def _corrcoef(x: Any, y: Any = None, rowvar: bool = True) -> Any:
    c = _cov(x, y, rowvar)
    if not c.ndim:
        return c / c
    deviation = np.sqrt(np.diag(c).real)
    return np.clip(c / deviation[:, None] / deviation, -1, 1)


def _filter(long: Tensor, short: Tensor, mode: str, is_mirrored: bool) -> Tensor:
    """A convolution. Where "same" cannot be centred, a mirrored one is taken one element later."""
    (n,), (m,) = long.shape, short.shape
    lengths = {"full": (n + m - 1, 0), "same": (n, (m - 1 + is_mirrored) // 2), "valid": (n - m + 1, m - 1)}
    if mode not in lengths:
        raise ValueError(f"mode must be one of 'valid', 'same', or 'full' (got {mode!r})")
    (length, start), k = lengths[mode], f.index("k", m)

    def body(at: list[f.Expr]) -> f.Value:
        read = long[at[0] + k + (start - m + 1)]
        return f.total(
            [k], (read if mode == "valid" else f.pad(read, f.call(long.dtype, 0))) * short[m - 1 - k]
        )

    return let([length], long.dtype, body)


def _convolved(a: Any, v: Any, mode: str, *, mirrors_if_swapped: bool) -> Array:
    a, v = at_least(1, a), at_least(1, v)
    if a.ndim != 1 or v.ndim != 1 or a.size == 0 or v.size == 0:
        raise ValueError("a filter needs two arrays of one dimension, and neither may be empty")
    is_swapped = v.extents[0] > a.extents[0]
    compute = functools.partial(_filter, mode=mode, is_mirrored=is_swapped and mirrors_if_swapped)
    return _product(compute, [v, a] if is_swapped else [a, v])


@table.implements(np.convolve)
def _convolve(a: Any, v: Any, mode: str = "full") -> Array:
    return _convolved(a, v, mode, mirrors_if_swapped=False)


@table.implements(np.correlate)
def _correlate(a: Any, v: Any, mode: str = "valid") -> Array:
    v = at_least(1, v)[::-1]
    return _convolved(a, np.conj(v) if v.dtype.kind == "c" else v, mode, mirrors_if_swapped=True)
