"""Operators that make constants, and those that give the same elements another shape."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._program import Program, Tensor, affine, broadcast_shape, require
from .._size_arithmetic import as_constant
from .._sizes import Extent, Size, extent_key, is_empty, key_of, known, must_equal, typical, varies
from .._types import NUMPY_TYPES, Shape, compute_type, is_float
from .registry import operator


@operator("Constant")
def constant(
    program: Program,
    *,
    value: Tensor | None = None,
    value_float: float | None = None,
    value_floats: list[float] | None = None,
    value_int: int | None = None,
    value_ints: list[int] | None = None,
) -> Tensor:
    given: list[tuple[Any, Any]] = [
        (value_float, np.float32),
        (value_floats, np.float32),
        (value_int, np.int64),
        (value_ints, np.int64),
    ]
    tensors = [Tensor.constant(np.array(v, dtype)) for v, dtype in given if v is not None] + (
        [value] if value else []
    )
    require(len(tensors) == 1, "it must have exactly one value")
    return tensors[0]


def filled(program: Program, shape: Sequence[Extent], value: Any) -> Tensor:
    element = Tensor.constant(value)
    if varies(shape):
        return program.let(shape, element.dtype, lambda at: program.value(element, at))
    return Tensor.constant(np.broadcast_to(value, tuple(map(int, shape))))


def _sizes(extents: Any) -> Tensor:
    return as_constant(np.array(extents, object), "i64")


@operator("ConstantOfShape", static=["shape"])
def constant_of_shape(program: Program, shape: list[Extent], *, value: Tensor | None = None) -> Tensor:
    return filled(program, shape, value.array.reshape(()) if value else np.float32(0))


@operator("Shape", unread=[0])
def shape_of(program: Program, x: Tensor, *, start: int = 0, end: int | None = None) -> Tensor:
    return _sizes(x.shape[start:end])


@operator("Size", unread=[0])
def size_of(program: Program, x: Tensor) -> Tensor:
    return _sizes(math.prod(x.shape))


@operator("Range", static=["start", "limit", "delta"], allowed={"stash_type": [1]})
def range_(program: Program, start: Any, limit: Any, delta: Any, *, stash_type: int = 1) -> Tensor:
    require(delta != 0, "its step is 0")
    dtype = program.input_types[0]
    count = math.ceil((limit - start) / delta) if is_float(dtype) else -((start - limit) // delta)
    if any(isinstance(value, Size) for value in (start, limit, delta)):
        return program.let([max(count, 0)], dtype, lambda at: affine((delta, at[0]), offset=start))
    steps = np.arange(max(count, 0)).astype(NUMPY_TYPES[compute_type(dtype)])
    return Tensor.constant((start + steps * delta).astype(NUMPY_TYPES[dtype]))


def _matching_runs(old: Shape, new: Shape) -> list[tuple[list[int], list[int]]]:
    """The dimensions of two shapes, but those of extent 1, in the shortest runs of equal size."""
    left = [[d for d, extent in enumerate(shape) if known(extent) != 1] for shape in (old, new)]
    runs = []
    while left[0] or left[1]:
        run: tuple[list[int], list[int]] = ([], [])
        sizes: list[Extent] = [1, 1]
        while not run[0] or extent_key(sizes[0]) != extent_key(sizes[1]):
            side = int(typical(sizes[1]) < typical(sizes[0]))
            if not left[side]:  # They are equal only at these shapes.
                return _matching_runs(tuple(map(int, old)), tuple(map(int, new)))
            run[side].append(left[side].pop(0))
            sizes[side] *= (old, new)[side][run[side][-1]]
        runs.append(run)
    return runs


def reshaped(program: Program, x: Tensor, shape: Sequence[Extent]) -> Tensor:
    new = tuple(shape)
    require(
        all(extent >= 0 for extent in new) and must_equal(math.prod(new), math.prod(x.shape)),
        f"it cannot have shape {list(new)}",
    )
    if key_of(new) == key_of(x.shape):
        return x
    if x.encoding and (axes := x.encoding.axes_after_reshape(new)) is not None:
        return x.encoding.moved(reshaped(program, x.encoding.codes, new), axes.__getitem__)
    if x.is_constant and not (x.encoding and x.is_computed_when_read):
        numbers = tuple(map(int, new))
        return x.derived(numbers, lambda: x.array.reshape(numbers), "reshaped", *numbers)
    if is_empty(new) or is_empty(x.shape):
        return filled(program, new, np.zeros((), NUMPY_TYPES[x.dtype]))
    runs = _matching_runs(x.shape, new)
    # Merging dimensions is affine, and so is splitting one; doing both at once need not be.
    if any(len(before) > 1 and len(after) > 1 for before, after in runs):
        return reshaped(
            program, reshaped(program, x, [math.prod(new[d] for d in after) for _, after in runs]), new
        )

    def body(at: list[str]) -> str:
        subscripts = ["0"] * x.rank
        for before, after in runs:
            flat = affine(*((math.prod(new[e] for e in after if e > d), at[d]) for d in after))
            for d in before:
                stride = math.prod(x.shape[e] for e in before if e > d)
                subscripts[d] = (
                    flat + f" // {stride}" * (known(stride) != 1) + f" % {x.shape[d]}" * (d != before[0])
                )
        return program.element(x, subscripts)

    return program.let(new, x.dtype, body)


@operator("Reshape", static=["shape"])
def reshape(program: Program, x: Tensor, shape: list[Extent], *, allowzero: int = 0) -> Tensor:
    new = list(shape)
    for d, extent in enumerate(shape):
        if not allowzero and key_of([extent]) != key_of(x.shape[d : d + 1]) and extent == 0:
            new[d] = x.shape[d]
    if new.count(-1) == 1:
        # What both shapes have is left out, since only products of sizes can be divided.
        total, others = list(x.shape), []
        for extent in new:
            if known(extent) is None and extent_key(extent) in key_of(total):
                del total[key_of(total).index(extent_key(extent))]
            else:
                others.append(extent)
        if (part := -math.prod(others)) > 0 and math.prod(total) % part == 0:
            new[new.index(-1)] = math.prod(total) // part
    return reshaped(program, x, new)


@operator("Flatten")
def flatten(program: Program, x: Tensor, *, axis: int = 1) -> Tensor:
    axis = axis if axis == x.rank else x.axis(axis)
    return reshaped(program, x, [math.prod(x.shape[:axis]), math.prod(x.shape[axis:])])


@operator("Squeeze", static=["axes"])
def squeeze(program: Program, x: Tensor, axes: list[int] | None = None) -> Tensor:
    dropped = (
        [d for d in range(x.rank) if x.shape[d] == 1]
        if axes is None
        else list(map(x.axis, np.ravel(axes).tolist()))
    )
    require(all(must_equal(x.shape[d], 1) for d in dropped), f"the axes {axes} must have extent 1")
    return reshaped(program, x, [extent for d, extent in enumerate(x.shape) if d not in dropped])


@operator("Unsqueeze", static=["axes"])
def unsqueeze(program: Program, x: Tensor, axes: list[int]) -> Tensor:
    rank, extents = x.rank + np.size(axes), iter(x.shape)
    added = {axis % rank for axis in np.ravel(axes).tolist() if -rank <= axis < rank}
    require(len(added) == np.size(axes), f"{axes} are not different axes of its result")
    return reshaped(program, x, [1 if d in added else next(extents) for d in range(rank)])


@operator("Transpose")
def transpose(program: Program, x: Tensor, *, perm: list[int] | None = None) -> Tensor:
    axes = list(range(x.rank))
    require(perm is None or sorted(perm) == axes, f"{perm} is not an order of its axes")
    return x.transposed(axes[::-1] if perm is None else perm)


@operator("Expand", static=["shape"])
def expand(program: Program, x: Tensor, shape: list[Extent]) -> Tensor:
    new = broadcast_shape([x.shape, tuple(shape)])
    if x.is_constant and not varies(new):
        return Tensor.constant(np.broadcast_to(x.array, tuple(map(int, new))), x.name)
    return (
        x if key_of(new) == key_of(x.shape) else program.let(new, x.dtype, lambda at: program.value(x, at), x)
    )


@operator("Tile", static=["repeats"])
def tile(program: Program, x: Tensor, repeats: list[Extent]) -> Tensor:
    require(len(repeats) == x.rank, f"it needs a count for each axis, not {repeats}")

    def body(at: list[str]) -> str:
        return program.element(
            x,
            [
                "0" if known(n) == 1 else f"{i} % {n}" if known(count) not in (0, 1) and known(n) != 0 else i
                for i, n, count in zip(at, x.shape, repeats, strict=True)
            ],
        )

    return program.let(
        [extent * count for extent, count in zip(x.shape, repeats, strict=True)], x.dtype, body, x
    )


@operator("DepthToSpace", allowed={"mode": ["DCR", "CRD"]})
def depth_to_space(program: Program, x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    n, depth, height, width = x.shape
    require(blocksize > 0 and depth % blocksize**2 == 0, f"its channels do not make blocks of {blocksize}")
    channels = depth // blocksize**2

    def body(at: list[str]) -> str:
        i, c, h, w = at
        place = f"({h} % {blocksize} * {blocksize} + {w} % {blocksize})"
        channel = f"{place} * {channels} + {c}" if mode == "DCR" else f"{c} * {blocksize**2} + {place}"
        return program.element(x, [i, channel, f"{h} // {blocksize}", f"{w} // {blocksize}"])

    return program.let([n, channels, height * blocksize, width * blocksize], x.dtype, body, x)


@operator("SpaceToDepth", allowed={"mode": ["DCR", "CRD"]})
def space_to_depth(program: Program, x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    n, channels, height, width = x.shape
    require(
        blocksize > 0 and height % blocksize == width % blocksize == 0, f"it has no blocks of {blocksize}"
    )
    area = blocksize**2

    def body(at: list[str]) -> str:
        i, c, h, w = at
        channel, place = (
            (f"{c} % {channels}", f"{c} // {channels}")
            if mode == "DCR"
            else (f"{c} // {area}", f"{c} % {area}")
        )
        rows, columns = (
            f"{blocksize} * {h} + {place} // {blocksize}",
            f"{blocksize} * {w} + {place} % {blocksize}",
        )
        return program.element(x, [i, channel, rows, columns])

    return program.let([n, channels * area, height // blocksize, width // blocksize], x.dtype, body, x)
