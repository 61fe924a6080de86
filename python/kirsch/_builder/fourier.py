"""The discrete Fourier transform, as matrix products."""

import math

import numpy as np

from . import formula as f
from .contractions import matmul
from .shapes import reshape
from .tensor import Tensor, constant, let
from .types import NUMPY_TYPES, Array

# Up to this length, one product with the whole matrix is about as fast as two with smaller ones.
_MOST_DIRECT_LENGTH = 512


def _roots(rows: int, columns: int, length: int, sign: int, dtype: str) -> Tensor:
    turns: Array = np.multiply.outer(np.arange(rows), np.arange(columns)) % length
    return constant(np.exp(sign * 2j * np.pi / length * turns).astype(NUMPY_TYPES[dtype]), "roots")


def fourier_transform(x: Tensor, count: int, *, is_inverse: bool) -> Tensor:
    """The first `count` results along the last axis, unscaled. `x` is real or complex, of 32 bits or more."""
    *batch, _ = x.shape
    length, sign = int(x.shape[-1]), 1 if is_inverse else -1
    dtype = "c128" if x.dtype in ("f64", "c128") else "c64"
    if length <= _MOST_DIRECT_LENGTH:
        return matmul(x, _roots(length, count, length, sign, dtype))
    rows = max(n for n in range(1, math.isqrt(length) + 1) if length % n == 0)
    if rows == 1:  # A prime's matrix is too large to hold.
        roots, n = _roots(2, length, length, sign, dtype), f.index("n", length)
        return let(
            [*batch, count], dtype, lambda at: f.total([n], x[(*at[:-1], n)] * roots[1, n * at[-1] % length])
        )
    # Cooley and Tukey's split: transform the columns, turn each result, and transform the rows.
    columns = length // rows
    by_column = let([*batch, columns, rows], x.dtype, lambda at: x[(*at[:-2], columns * at[-1] + at[-2])])
    first = fourier_transform(by_column, rows, is_inverse=is_inverse)
    turns = _roots(rows, columns, length, sign, dtype)
    turned = let(
        [*batch, rows, columns], dtype, lambda at: first[(*at[:-2], at[-1], at[-2])] * turns[at[-2:]]
    )
    kept = -(-count // rows)
    second = fourier_transform(turned, kept, is_inverse=is_inverse)
    in_order = let([*batch, kept, rows], dtype, lambda at: second[(*at[:-2], at[-1], at[-2])])
    flat = reshape(in_order, [*batch, kept * rows])
    return let([*batch, count], dtype, flat.__getitem__)
