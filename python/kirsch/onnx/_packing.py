"""Integers of 2 and 4 bits, several to a byte. The first of a byte's fields is in its lowest bits."""

import numpy as np

from ._types import Array


def unpack(packed: Array, bits: int) -> Array:
    """The fields of the bytes along the last axis, one to a byte."""
    fields = [(packed >> shift) & (2**bits - 1) for shift in range(0, 8, bits)]
    return np.stack(fields, -1).reshape(*packed.shape[:-1], packed.shape[-1] * len(fields))


def pack(fields: Array, bits: int, axis: int) -> Array:
    """The axis must fill whole bytes."""
    count = 8 // bits
    runs = fields.reshape(*fields.shape[:axis], -1, count, *fields.shape[axis + 1 :])
    packed: Array = runs.take(0, axis + 1)
    for place in range(1, count):
        packed |= runs.take(place, axis + 1) << (bits * place)
    return packed


def byte_of(position: str, bits: int) -> str:
    """The subscript of the byte that holds a field."""
    return position if bits == 8 else f"{grouped(position)} // {8 // bits}"


def field_of(byte: str, position: str, bits: int) -> str:
    """A field, as an i32, from the read of the byte that holds it."""
    if bits == 8:
        return f"i32({byte})"
    place = f"{grouped(position)} % {8 // bits}"
    # A position that is read from a tensor may be an i64, which would widen the shift.
    shift = f"{bits} * ({place})" if position.isidentifier() else f"{bits} * i32({place})"
    return f"((i32({byte}) >> ({shift})) & {2**bits - 1})"


def grouped(subscript: str) -> str:
    return subscript if subscript.isidentifier() else f"({subscript})"
