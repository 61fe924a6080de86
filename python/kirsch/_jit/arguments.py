"""The caller's arrays as buffers. Memory that two of them share is one buffer, if it is written."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._builder import Array as NumpyArray
from .._core import first_overlap
from .array import Array, Kind
from .buffers import Buffer, Selection, Strided
from .library.operands import type_name
from .trace import Trace, Untraceable


def layout_of(array: NumpyArray) -> tuple[tuple[int, ...], tuple[bool, ...]]:
    """Its axes from the outermost in memory, and in that order, whether each has a gap before the last."""
    order = list(range(array.ndim))
    if array.flags.c_contiguous:
        return tuple(order), (False,) * array.ndim
    strides, shape = array.strides, array.shape
    long = [d for d in order if shape[d] > 1]
    moving = [d for d in long if strides[d]]
    for place, d in zip(moving, sorted(moving, key=lambda d: -abs(strides[d])), strict=True):
        order[place] = d
    long = [d for d in order if shape[d] > 1]
    gaps = {e for d, e in zip(long, long[1:], strict=False) if strides[d] != strides[e] * shape[e]}
    return tuple(order), tuple(d in gaps for d in order)


def owner_of(array: Any) -> NumpyArray:
    """The array whose memory it is part of."""
    owner: NumpyArray = array
    while (array := getattr(array, "base", None)) is not None:
        owner = array if isinstance(array, np.ndarray) else owner
    return owner


def place_in(array: NumpyArray, owner: NumpyArray) -> tuple[Any, ...]:
    return array.ctypes.data - owner.ctypes.data, array.shape, array.strides, array.dtype


def _can_be_written_through(view: Strided) -> bool:
    reach = 0
    for step, extent in sorted(
        (abs(step), int(extent)) for step, extent in zip(view.steps, view.shape, strict=True)
    ):
        if extent > 1 and step <= reach:
            return False
        reach += step * (extent - 1)
    return True


@dataclass
class Argument:
    name: str
    array: Array


class Overlapping(Exception):
    """The function must be traced again, now that it is known which arrays share memory."""


class Arguments:
    def __init__(self, trace: Trace) -> None:
        self._trace, self._host = trace, trace.host
        self.all: list[Argument] = []
        self._owners: dict[int, tuple[str, Buffer]] = {}

    def add(self, value: NumpyArray, code: str, name: str) -> Array:
        if type(value) not in (np.ndarray, np.memmap):
            raise Untraceable(
                f"'{name}' is a {type(value).__name__}, whose arithmetic is its own; pass a plain ndarray"
            )
        self._host.require(f"{code}.dtype == {self._host.hold(value.dtype)}")
        is_shared = name in self._trace.lessons.overlapping
        array = self._part_of_owner(value, code, name) if is_shared else self._by_itself(value, code, name)
        if not value.flags.writeable:
            self._host.require(f"not {code}.flags.writeable")
            array.kind = Kind.READ_ONLY
        self.all.append(Argument(name, array))
        return array

    def _by_itself(self, value: NumpyArray, code: str, name: str) -> Array:
        trace, host = self._trace, self._host
        try:
            dtype = type_name(value.dtype)
        except Untraceable as error:
            error.args = (f"'{name}' cannot be compiled for: {error}",)
            raise
        extents, (order, gaps) = trace.shape(code, value.shape, name), layout_of(value)
        if value.ndim > 1:
            is_plain = f"{code}.flags.c_contiguous or " * (order == tuple(sorted(order)) and not any(gaps))
            host.require(f"{is_plain}{host.hold(layout_of)}({code}) == {order, gaps}")
        is_in_order = order == tuple(sorted(order))
        stored = code if is_in_order else host.compute(f"{code}.transpose({order})")
        tensor = trace.add_input([extents[d] for d in order], dtype, name, stored, value.transpose(order))
        whole = Selection.whole(tuple(extents))
        views = () if is_in_order else (Selection(whole.shape, tuple(whole.picks[d] for d in order)),)
        return Array(Buffer(tensor, stored, gaps), views)

    def _part_of_owner(self, value: NumpyArray, code: str, name: str) -> Array:
        trace, host, owner, size = self._trace, self._host, owner_of(value), value.itemsize
        owner_code = host.compute(f"{host.hold(owner_of)}({code})")
        offset, *_ = place = place_in(value, owner)
        view = Strided(value.shape, offset // size, tuple(stride // size for stride in value.strides))
        is_whole = not any(n % size for n in (offset, *value.strides)) and owner.dtype == value.dtype
        if not (
            owner.flags.forc and is_whole and (_can_be_written_through(view) or not value.flags.writeable)
        ):
            raise Untraceable(
                f"'{name}' overlaps another array in a way that Kirsch cannot follow; pass a copy"
            )
        host.require(f"{host.hold(place_in)}({code}, {owner_code}) == {host.hold(place)}")
        if id(owner) not in self._owners:
            host.require(f"{owner_code}.flags.forc and {owner_code}.dtype == {host.hold(owner.dtype)}")
            flat = host.compute(f"{owner_code}.ravel('K')")
            extents = trace.shape(flat, (owner.size,), f"{name}_memory")
            tensor = trace.add_input(
                extents, type_name(owner.dtype), f"{name}_memory", flat, owner.ravel("K")
            )
            self._owners[id(owner)] = owner_code, Buffer(tensor, flat)
        first_code, buffer = self._owners[id(owner)]
        host.require(f"{owner_code} is {first_code}")
        return Array(buffer, (view,))

    def require_apart(self) -> None:
        """What is written must not overlap any other buffer."""
        first = {argument.array.buffer: argument for argument in reversed(self.all)}
        buffers = sorted(first, key=lambda buffer: not buffer.boxes)
        written = sum(bool(buffer.boxes) for buffer in buffers)
        if pair := first_overlap(written, *(buffer.memory for buffer in buffers)):
            a, b = (first[buffers[n]].name for n in pair)
            if {a, b} <= self._trace.lessons.overlapping:
                raise Untraceable(f"'{a}' and '{b}' overlap, but are not views of one array; pass a copy")
            self._trace.lessons.overlapping |= {a, b}
            raise Overlapping
        if written and len(buffers) > 1:
            codes = ", ".join(buffer.code for buffer in buffers)
            self._host.require(f"{self._host.hold(first_overlap)}({written}, {codes}) is None")
