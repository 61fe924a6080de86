"""Tensors that are known by narrower ones: `(codes - zero) * scale`.

Such a tensor becomes a statement only if something reads its values. An operation that can work on the codes
does that instead, so weights stay narrow in memory, and a quantised graph runs in integers.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from . import formula as f
from .sizes import extent_key
from .tensor import Tensor
from .types import NUMPY_TYPES, Array, Shape


@dataclass(frozen=True)
class Parameter:
    """A scale, a zero point or a bias, and how its values spread over a tensor."""

    values: Tensor
    # For each dimension of the values: the tensor's axis that it follows, or None if its extent is 1,
    axes: tuple[int | None, ...]
    # and how many positions of that axis share a value.
    blocks: tuple[int, ...]

    @staticmethod
    def along(values: Tensor, axes: Sequence[int], blocks: Sequence[int] = ()) -> "Parameter":
        followed = [None if extent_key(n) == 1 else d for d, n in zip(axes, values.shape, strict=True)]
        return Parameter(values, tuple(followed), tuple(blocks or [1] * values.rank))

    @property
    def varying_axes(self) -> set[int]:
        return {axis for axis in self.axes if axis is not None}

    @property
    def blocked_axes(self) -> set[int]:
        return {d for d, block in zip(self.axes, self.blocks, strict=True) if d is not None and block > 1}

    @property
    def is_positive(self) -> bool:
        """Known to be, while compiling."""
        return self.values.is_constant and bool((self.values.array > 0).all())

    def moved(self, new_axis: Callable[[int], int]) -> "Parameter":
        return replace(self, axes=tuple(None if axis is None else new_axis(axis) for axis in self.axes))

    def read(self, at: f.Subscripts, dtype: str) -> f.Value:
        """The value for the tensor's element `at`. Never a literal, so that like layers share a search."""
        places = zip(self.axes, self.blocks, strict=True)
        value = self.values.inlined([0 if axis is None else at[axis] // block for axis, block in places])
        return value if self.values.dtype == dtype else f.call(dtype, value)

    def spread(self, shape: Shape) -> Array:
        """A constant's values, as an array that broadcasts to the tensor's shape."""
        subscripts = [
            0
            if axis is None
            else (np.arange(int(shape[axis])) // block).reshape(-1, *[1] * (len(shape) - axis - 1))
            for axis, block in zip(self.axes, self.blocks, strict=True)
        ]
        return np.asarray(self.values.array[tuple(subscripts)])


@dataclass(frozen=True)
class Encoding:
    codes: Tensor
    dtype: str  # Of the values. They are i32 for a factor of an integer contraction, which has no scale.
    name: str
    scale: Parameter | None = None
    zero: Parameter | None = None  # None for zeros.
    # Set where the codes are the sums of a contraction, which a quantisation may scale in one step.
    is_sum: bool = False
    # Only for sums: what is added to them once they are scaled, and whether a Relu then follows.
    bias: Parameter | None = None
    is_rectified: bool = False

    @property
    def parameters(self) -> list[Parameter]:
        return [parameter for parameter in (self.scale, self.zero, self.bias) if parameter]

    @property
    def varying_axes(self) -> set[int]:
        return {axis for parameter in self.parameters for axis in parameter.varying_axes}

    @property
    def blocked_axes(self) -> set[int]:
        return {axis for parameter in self.parameters for axis in parameter.blocked_axes}

    def tensor(self) -> Tensor:
        codes = self.codes
        is_constant = (
            not self.is_sum and codes.is_constant and all(p.values.is_constant for p in self.parameters)
        )
        load = self._array if is_constant else None
        return Tensor(codes.shape, self.dtype, self.name, load=load, encoding=self)

    def _array(self) -> Array:
        shape, values = self.codes.shape, self.codes.array
        if self.zero:
            values = values.astype(np.int32) - self.zero.spread(shape).astype(np.int32)
        if self.scale:
            values = values.astype(np.float32) * self.scale.spread(shape).astype(np.float32)
        return np.asarray(values).astype(NUMPY_TYPES[self.dtype])

    def read(self, at: f.Subscripts) -> f.Value:
        value = self.codes.inlined(at)
        if self.zero:
            value = f.i32(value) - self.zero.read(at, "i32")
        if self.dtype == "i32":
            return value if self.zero else f.i32(value)
        value = f.f32(value) * self.scale.read(at, "f32") if self.scale else f.f32(value)
        value = value + self.bias.read(at, "f32") if self.bias else value
        return f.relu(value) if self.is_rectified else value

    def moved(self, codes: Tensor, new_axis: Callable[[int], int] = int) -> Tensor:
        """The tensor with these codes instead, which have the parameters' axes in new places."""
        scale, zero, bias = (p and p.moved(new_axis) for p in (self.scale, self.zero, self.bias))
        return replace(self, codes=codes, scale=scale, zero=zero, bias=bias).tensor()

    def axes_after_reshape(self, new: Shape) -> dict[int, int] | None:
        """Where the axes that the parameters follow are in a new shape, unless one is split or merged."""

        def place(shape: Shape, axis: int) -> tuple[object, object]:
            return extent_key(math.prod(shape[:axis])), extent_key(shape[axis])

        places = {place(new, axis): axis for axis in range(len(new))}
        wanted = {axis: place(self.codes.shape, axis) for axis in self.varying_axes}
        return (
            {axis: places[p] for axis, p in wanted.items()} if set(wanted.values()) <= set(places) else None
        )
