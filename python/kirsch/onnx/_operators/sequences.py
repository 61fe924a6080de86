"""Sequences of tensors. The host holds one as a list of arrays."""

import itertools
from typing import Any

import numpy as np

from ... import _builder as kb
from ..._builder import Array, Extent, Tensor, require
from .registry import Operator, operator


def _position(position: Any, count: int, *, may_be_end: bool = False) -> int:
    number = int(np.asarray(position).item())
    most = count - 1 + may_be_end
    require(-count <= number <= most, f"its position must be from {-count} to {most}, and is {number}")
    return number + count * (number < 0)


def _lengths(extent: Extent, split: Any) -> list[Extent]:
    if isinstance(split, list):
        return split
    each = 1 if split is None else int(split)
    require(each > 0, "its split must be positive")
    return [min(each, int(extent) - start) for start in range(0, int(extent), each)]


@operator("SequenceEmpty", is_on_host=True)
def sequence_empty(*, dtype: int = 1) -> list[Array]:
    return []


@operator("SequenceConstruct", is_on_host=True)
def sequence_construct(*parts: Array) -> list[Array]:
    return list(parts)


@operator("SequenceLength", is_on_host=True)
def sequence_length(sequence: list[Array]) -> Array:
    return np.array(len(sequence), np.int64)


@operator("SequenceAt", is_on_host=True)
def sequence_at(sequence: list[Array], position: Array) -> Array:
    return sequence[_position(position, len(sequence))]


@operator("SequenceInsert", is_on_host=True)
def sequence_insert(sequence: list[Array], x: Array, position: Array | None = None) -> list[Array]:
    at = len(sequence) if position is None else _position(position, len(sequence), may_be_end=True)
    return [*sequence[:at], x, *sequence[at:]]


@operator("SequenceErase", is_on_host=True)
def sequence_erase(sequence: list[Array], position: Array | None = None) -> list[Array]:
    return kb.with_item(sequence, _position(-1 if position is None else position, len(sequence)))


@operator("SplitToSequence", is_on_host=True)
def split_to_sequence(
    x: Array, split: Array | None = None, *, axis: int = 0, keepdims: int = 1
) -> list[Array]:
    lengths = _lengths(x.shape[axis], None if split is None else split.tolist())
    require(
        sum(lengths) == x.shape[axis] and min(lengths, default=0) >= 0,
        f"{x.shape[axis]} is not parts of {lengths}",
    )
    parts = np.split(x, list(itertools.accumulate(map(int, lengths))), axis)[:-1]
    return [
        np.array(part if keepdims or split is not None else part.squeeze(axis), order="C") for part in parts
    ]


@operator("ConcatFromSequence", is_on_host=True)
def concat_from_sequence(sequence: list[Array], *, axis: int, new_axis: int = 0) -> Array:
    return np.stack(sequence, axis) if new_axis else np.concatenate(sequence, axis)


def _part_of_split(
    position: int, x: Tensor, split: Any = None, *, axis: int = 0, keepdims: int = 1
) -> Tensor:
    axis = x.axis(axis)
    lengths = _lengths(x.shape[axis], split)
    require(sum(lengths) == x.shape[axis], f"{x.shape[axis]} is not parts of {lengths}")
    number = _position(position, len(lengths))
    part = kb.sliced(x, {axis: kb.Span(sum(lengths[:number]), lengths[number])})
    return part if keepdims or split is not None else kb.reshape(part, kb.with_item(x.shape, axis))


def _joined_parts(*parts: Tensor, axis: int, new_axis: int = 0) -> Tensor:
    return kb.stack(parts, axis) if new_axis else kb.concatenate(parts, axis)


# These stand for a node that makes a sequence and one that reads it, within a kernel.
PART_OF_SPLIT = Operator("SequenceAt", _part_of_split, static=["position"], sizes=["split"])
JOINED_PARTS = Operator("ConcatFromSequence", _joined_parts)
