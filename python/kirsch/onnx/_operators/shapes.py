"""Operators that make constants, and those that give the same elements another shape."""

import math
from typing import Any

import numpy as np

from ... import _builder as kb
from ..._builder import Extent, Size, Tensor, require
from ..._builder import formula as f
from ..._builder.sizes import key_of, must_equal
from ..._builder.types import NUMPY_TYPES, compute_type
from .._size_arithmetic import as_constant
from .._types import KIR_TYPES
from .registry import Call, one_number, operator


@operator("Constant")
def constant(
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
    tensors = [kb.constant(np.array(v, dtype)) for v, dtype in given if v is not None] + (
        [value] if value else []
    )
    require(len(tensors) == 1, "it must have exactly one value")
    return tensors[0]


@operator("ConstantOfShape", sizes=["shape"])
def constant_of_shape(shape: list[Extent], *, value: Tensor | None = None) -> Tensor:
    return kb.full(shape, value.array.reshape(()), value.dtype) if value else kb.full(shape, 0, "f32")


@operator("EyeLike", unread=[0], allowed={"dtype": KIR_TYPES})
def eye_like(x: Tensor, *, dtype: int = 0, k: int = 0) -> Tensor:
    require(x.rank == 2, "it needs a matrix")
    kind = KIR_TYPES.get(dtype, x.dtype)
    return kb.let(
        x.shape, kind, lambda at: f.where(at[1] - at[0] == k, f.literal(1, kind), f.literal(0, kind))
    )


@operator("Shape", unread=[0])
def shape_of(x: Tensor, *, start: int = 0, end: int | None = None) -> Tensor:
    return as_constant(np.array(x.shape[start:end], object), "i64")


@operator("Size", unread=[0])
def size_of(x: Tensor) -> Tensor:
    return as_constant(np.array(math.prod(x.shape), object), "i64")


@operator("Range", sizes=["start", "limit", "delta"], allowed={"stash_type": [1]})
def range_(start: Any, limit: Any, delta: Any, *, stash_type: int = 1, call: Call) -> Tensor:
    given, dtype = list(map(one_number, (start, limit, delta))), call.input_types[0]
    if all(isinstance(n, Size) or float(n).is_integer() for n in given):
        start, limit, delta = (n if isinstance(n, Size) else int(n) for n in given)
    else:
        start, limit, delta = (float(int(n) if isinstance(n, Size) else n) for n in given)
    require(delta != 0, "its step is 0")
    count = max(
        math.ceil((limit - start) / delta) if isinstance(delta, float) else -((start - limit) // delta), 0
    )
    if any(isinstance(n, Size) for n in (start, limit, delta)):
        return kb.let([count], dtype, lambda at: delta * at[0] + start)
    steps = np.arange(count).astype(NUMPY_TYPES[compute_type(dtype)])
    return kb.constant((start + steps * delta).astype(NUMPY_TYPES[dtype]))


def with_zeros_from(old: kb.Shape, shape: list[Extent]) -> list[Extent]:
    """In a Reshape's shape, a 0 stands for the old extent."""
    return [
        old[d] if key_of([extent]) != key_of(old[d : d + 1]) and extent == 0 else extent
        for d, extent in enumerate(shape)
    ]


@operator("Reshape", sizes=["shape"])
def reshape(x: Tensor, shape: list[Extent], *, allowzero: int = 0) -> Tensor:
    return kb.reshape(x, shape if allowzero else with_zeros_from(x.shape, shape))


@operator("Flatten")
def flatten(x: Tensor, *, axis: int = 1) -> Tensor:
    axis = axis if axis == x.rank else x.axis(axis)
    return kb.reshape(x, [math.prod(x.shape[:axis]), math.prod(x.shape[axis:])])


@operator("Squeeze", static=["axes"])
def squeeze(x: Tensor, axes: list[int] | None = None) -> Tensor:
    dropped = (
        [d for d in range(x.rank) if x.shape[d] == 1]
        if axes is None
        else list(map(x.axis, np.ravel(axes).tolist()))
    )
    require(all(must_equal(x.shape[d], 1) for d in dropped), f"the axes {axes} must have extent 1")
    return kb.reshape(x, [extent for d, extent in enumerate(x.shape) if d not in dropped])


@operator("Unsqueeze", static=["axes"])
def unsqueeze(x: Tensor, axes: list[int]) -> Tensor:
    return kb.expand_dims(x, np.ravel(axes).tolist())


@operator("Transpose")
def transpose(x: Tensor, *, perm: list[int] | None = None) -> Tensor:
    return kb.transpose(x, range(x.rank)[::-1] if perm is None else perm)


@operator("Expand", sizes=["shape"])
def expand(x: Tensor, shape: list[Extent]) -> Tensor:
    return kb.broadcast_to(x, shape)


@operator("Tile", sizes=["repeats"])
def tile(x: Tensor, repeats: list[Extent]) -> Tensor:
    return kb.tile(x, repeats)


@operator("DepthToSpace", allowed={"mode": ["DCR", "CRD"]})
def depth_to_space(x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    n, depth, height, width = x.shape
    require(blocksize > 0 and depth % blocksize**2 == 0, f"its channels do not make blocks of {blocksize}")
    channels = depth // blocksize**2

    def body(at: list[f.Expr]) -> f.Value:
        i, c, h, w = at
        place = h % blocksize * blocksize + w % blocksize
        channel = place * channels + c if mode == "DCR" else c * blocksize**2 + place
        return x[i, channel, h // blocksize, w // blocksize]

    return kb.let([n, channels, height * blocksize, width * blocksize], x.dtype, body)


@operator("SpaceToDepth", allowed={"mode": ["DCR", "CRD"]})
def space_to_depth(x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    n, channels, height, width = x.shape
    require(
        blocksize > 0 and height % blocksize == width % blocksize == 0, f"it has no blocks of {blocksize}"
    )
    area = blocksize**2

    def body(at: list[f.Expr]) -> f.Value:
        i, c, h, w = at
        channel, place = (c % channels, c // channels) if mode == "DCR" else (c // area, c % area)
        return x[i, channel, blocksize * h + place // blocksize, blocksize * w + place % blocksize]

    return kb.let([n, channels * area, height // blocksize, width // blocksize], x.dtype, body)
