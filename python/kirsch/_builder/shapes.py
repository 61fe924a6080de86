"""Operations that give the same elements another shape. A constant's stay a view of its array."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import formula as f
from .checks import require
from .sizes import Extent, extent_key, is_empty, key_of, known, must_equal, typical, value_of, varies
from .tensor import Tensor, broadcast_shape, constant, let
from .types import NUMPY_TYPES, Shape

_Runs = list[tuple[list[int], list[int]]]


def full(shape: Sequence[Extent], value: Any, dtype: str) -> Tensor:
    if varies(shape):
        return let(shape, dtype, lambda at: f.literal(value, dtype))
    return constant(np.broadcast_to(np.array(value, NUMPY_TYPES[dtype]), tuple(map(int, shape))))


def transpose(x: Tensor, axes: Sequence[int]) -> Tensor:
    axes = list(axes)
    require(sorted(axes) == list(range(x.rank)), f"{axes} is not an order of its axes")
    if axes == sorted(axes):
        return x
    if x.encoding:
        return x.encoding.moved(transpose(x.encoding.codes, axes), axes.index)
    shape = tuple(x.shape[d] for d in axes)
    if x.is_constant:
        return x.derived(shape, lambda: x.array.transpose(axes), "transposed", *axes)
    return let(shape, x.dtype, lambda at: x[[at[axes.index(d)] for d in range(x.rank)]])


def _runs_by(
    old: Shape, new: Shape, measure: Callable[[Extent], int], are_equal: Callable[..., bool]
) -> _Runs | None:
    left = [[d for d, extent in enumerate(shape) if known(extent) != 1] for shape in (old, new)]
    runs = []
    while left[0] or left[1]:
        run: tuple[list[int], list[int]] = ([], [])
        sizes: list[Extent] = [1, 1]
        while not all(run) or not are_equal(*sizes):
            side = int(measure(sizes[1]) < measure(sizes[0])) if all(run) else int(bool(run[0]))
            if not left[side]:
                return None
            run[side].append(left[side].pop(0))
            sizes[side] *= (old, new)[side][run[side][-1]]
        runs.append(run)
    return runs


def matching_runs(old: Shape, new: Shape) -> _Runs:
    """The dimensions of two shapes, but those of extent 1, in the shortest runs of equal size: at all sizes
    if it can be, or else at those where the runs that are equal now stay so, or else at these alone."""
    runs = _runs_by(old, new, typical, lambda a, b: extent_key(a) == extent_key(b))
    if runs is None:
        runs = _runs_by(old, new, value_of, lambda a, b: value_of(a) == value_of(b) and a == b)
    return matching_runs(tuple(map(int, old)), tuple(map(int, new))) if runs is None else runs


def inferred_shape(old: Shape, new: list[Extent]) -> list[Extent]:
    """With a number in the place of its one -1, if one fits."""
    if new.count(-1) != 1:
        return new
    # What both shapes have is left out, since only products of sizes can be divided.
    total, others = list(old), []
    for extent in new:
        if known(extent) is None and extent_key(extent) in key_of(total):
            del total[key_of(total).index(extent_key(extent))]
        else:
            others.append(extent)
    if (part := -math.prod(others)) > 0 and math.prod(total) % part == 0:
        new[new.index(-1)] = math.prod(total) // part
    return new


def reshape(x: Tensor, shape: Sequence[Extent]) -> Tensor:
    new = tuple(inferred_shape(x.shape, list(shape)))
    require(
        all(extent >= 0 for extent in new) and must_equal(math.prod(new), math.prod(x.shape)),
        f"it cannot have shape {list(new)}",
    )
    if key_of(new) == key_of(x.shape):
        return x
    if x.encoding and (axes := x.encoding.axes_after_reshape(new)) is not None:
        return x.encoding.moved(reshape(x.encoding.codes, new), axes.__getitem__)
    if x.is_constant and not (x.encoding and x.is_computed_when_read):
        numbers = tuple(map(int, new))
        return x.derived(numbers, lambda: x.array.reshape(numbers), "reshaped", *numbers)
    if is_empty(new) or is_empty(x.shape):
        return full(new, 0, x.dtype)
    runs = matching_runs(x.shape, new)
    # Merging dimensions is affine, and so is splitting one; doing both at once need not be.
    if any(len(before) > 1 and len(after) > 1 for before, after in runs):
        return reshape(reshape(x, [math.prod(new[d] for d in after) for _, after in runs]), new)

    def body(at: list[f.Expr]) -> f.Value:
        subscripts: list[f.Value] = [0] * x.rank
        for before, after in runs:
            flat = f.flat_position([at[d] for d in after], [new[d] for d in after])
            for d, position in zip(before, f.unravel(flat, [x.shape[d] for d in before]), strict=True):
                subscripts[d] = position
        return x[subscripts]

    return let(new, x.dtype, body)


def expand_dims(x: Tensor, axes: Sequence[int]) -> Tensor:
    rank, extents = x.rank + len(axes), iter(x.shape)
    added = {axis % rank for axis in axes if -rank <= axis < rank}
    require(len(added) == len(axes), f"{list(axes)} are not different axes of its result")
    return reshape(x, [1 if d in added else next(extents) for d in range(rank)])


def broadcast_to(x: Tensor, shape: Sequence[Extent]) -> Tensor:
    """The shape may also broadcast to the tensor's."""
    new = broadcast_shape([x.shape, tuple(shape)])
    if x.is_constant and not varies(new):
        return constant(np.broadcast_to(x.array, tuple(map(int, new))), x.name)
    return x if key_of(new) == key_of(x.shape) else let(new, x.dtype, x.broadcast)


def tile(x: Tensor, repeats: Sequence[Extent]) -> Tensor:
    require(len(repeats) == x.rank, f"it needs a count for each axis, not {list(repeats)}")

    def subscript(position: f.Expr, extent: Extent, count: Extent) -> f.Value:
        is_repeated = known(count) not in (0, 1) and known(extent) != 0
        return position % extent if is_repeated or known(extent) == 1 else position

    shape = [extent * count for extent, count in zip(x.shape, repeats, strict=True)]
    return let(shape, x.dtype, lambda at: x[list(map(subscript, at, x.shape, repeats))])
