"""Integers of 2 and 4 bits, several to a byte. The first of a byte's fields is in its lowest bits."""

import numpy as np

from . import formula as f
from .types import Array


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


def byte_of(position: f.Value, bits: int) -> f.Value:
    """The subscript of the byte that holds a field."""
    return position // (8 // bits)


def field_of(byte: f.Expr, position: f.Value, bits: int) -> f.Expr:
    """A field, as an i32, from the read of the byte that holds it."""
    if bits == 8:
        return f.i32(byte)
    place = position % (8 // bits)
    # A position that is read from a tensor may be an i64, which would widen the shift.
    shift = bits * (place if f.is_index(place) else f.i32(place))
    field: f.Expr = (f.i32(byte) >> shift) & (2**bits - 1)
    return field
