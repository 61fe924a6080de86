"""Random numbers, each a hash of its position and of a key, so that no schedule changes them."""

import math
from collections.abc import Callable, Sequence

from . import formula as f
from .sizes import Extent
from .tensor import Tensor, let
from .types import compute_type

# Steele, Lea and Flood's SplitMix64, whose nth result needs no earlier one.
_INCREMENT = 0x9E3779B97F4A7C15
_ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))
_LAST_SHIFT = 31
_MANTISSA_BITS = {"f16": 11, "bf16": 8, "f32": 24, "f64": 53}


def _bits(key: Tensor, shape: Sequence[Extent], position: Callable[[f.Value], f.Value]) -> Tensor:
    state = let(
        shape, "u64", lambda at: key.only() + f.u64(position(f.flat_position(at, shape))) * f.u64(_INCREMENT)
    )
    for shift, factor in _ROUNDS:
        state = _mixed(state, shift, factor)
    return _mixed(state, _LAST_SHIFT, 1)


def _mixed(state: Tensor, shift: int, factor: int) -> Tensor:
    return let(state.shape, "u64", lambda at: (state[at] ^ (state[at] >> shift)) * f.u64(factor))


def _fraction(bits: f.Expr, dtype: str) -> f.Value:
    """From 0 up to 1, and exact in its type."""
    count = _MANTISSA_BITS[dtype]
    whole = f.call("i32" if count < 32 else "i64", bits >> (64 - count))
    return f.call(compute_type(dtype), whole) * 2.0**-count


def uniform(key: Tensor, shape: Sequence[Extent], dtype: str) -> Tensor:
    """From 0 up to 1. `key` is a u64, which the caller draws anew for each run."""
    bits = _bits(key, shape, lambda position: position)
    return let(shape, dtype, lambda at: _fraction(bits[at], dtype))


def normal(key: Tensor, shape: Sequence[Extent], dtype: str) -> Tensor:
    """By Box and Muller's transform."""
    radii, angles = _bits(key, shape, lambda n: 2 * n), _bits(key, shape, lambda n: 2 * n + 1)
    wide = compute_type(dtype)

    def body(at: list[f.Expr]) -> f.Value:
        radius = f.sqrt(-2 * f.log(1 - _fraction(radii[at], wide)))
        return radius * f.call("cos", 2 * math.pi * _fraction(angles[at], wide))

    return let(shape, dtype, body)
