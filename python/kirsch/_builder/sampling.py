"""Reading a tensor between its elements."""

import itertools
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

from . import formula as f
from .indexing import with_item
from .reductions import reduced
from .sizes import Extent
from .tensor import Tensor, elementwise, let

# Up to this many terms are written out, which keeps a stage elementwise.
_MOST_WRITTEN_TERMS = 8


@dataclass(frozen=True)
class Filter:
    support: int  # It is 0 from this distance on.
    weight: Callable[[f.Value], f.Value]  # At a distance.


LINEAR = Filter(1, lambda distance: f.maximum(1 - distance, 0))


def cubic(a: float) -> Filter:
    """Keys's cubic convolution."""

    def weight(x: f.Value) -> f.Value:
        far = f.where(x < 2, ((a * x - 5 * a) * x + 8 * a) * x - 4 * a, 0)
        return f.where(x <= 1, ((a + 2) * x - (a + 3)) * x * x + 1, far)

    return Filter(2, weight)


class Taps(NamedTuple):
    """The neighbours of some coordinates along one axis. Both have a first dimension for the neighbours."""

    positions: Tensor
    weights: Tensor


def taps_of(coordinates: Tensor, kernel: Filter, narrowing: float = 1) -> Taps:
    """A `narrowing` below 1 spreads the filter over more neighbours, whose weights then need `normalized`."""
    first = math.floor(-kernel.support / narrowing) + 1
    shape = [2 - 2 * first, *coordinates.shape]

    def weight(at: list[f.Expr]) -> f.Value:
        x = coordinates[at[1:]]
        distance = abs(f.call(coordinates.dtype, at[0] + first) - (x - f.floor(x)))
        return kernel.weight(distance if narrowing == 1 else distance * narrowing)

    # Clipped before the sum, which must not wrap.
    positions = let(
        shape,
        "i32",
        lambda at: f.i32(f.clip(f.floor(coordinates[at[1:]]), -(2**30), 2**30)) + (at[0] + first),
    )
    return Taps(positions, let(shape, coordinates.dtype, weight))


def normalized(taps: Taps) -> Taps:
    return Taps(
        taps.positions, elementwise(operator.truediv, taps.weights, reduced("sum", [taps.weights], [0]))
    )


def without_outside(taps: Taps, extent: Extent) -> Taps:
    weights = elementwise(
        lambda p, w: f.where(f.is_within(p, 0, extent), w, 0), *taps, dtype=taps.weights.dtype
    )
    return Taps(taps.positions, weights)


def _weighted_sum(counts: Sequence[int], term: Callable[[f.Subscripts], f.Value]) -> f.Value:
    if math.prod(counts) <= _MOST_WRITTEN_TERMS:
        return reduce(operator.add, map(term, itertools.product(*map(range, counts))))
    over = f.indices("k", counts)
    return f.total(over, term(over))


def resample(x: Tensor, axis: int, taps: Taps) -> Tensor:
    """Along one axis, beyond whose ends the first and the last element go on. The floats have one type."""
    count, length = taps.positions.shape

    def body(at: list[f.Expr]) -> f.Value:
        def term(tap: f.Subscripts) -> f.Value:
            position = f.clip(taps.positions[tap[0], at[axis]], 0, x.shape[axis] - 1)
            return taps.weights[tap[0], at[axis]] * x[with_item(at, axis, position)]

        return _weighted_sum([int(count)], term)

    return let(with_item(x.shape, axis, length), x.dtype, body)


def sample(x: Tensor, taps: Sequence[Taps]) -> Tensor:
    """Each channel at some points of each batch. There are taps for each axis after the channels; a position
    is never negative, and one past the end gives 0."""
    _, batch, *points = taps[0].positions.shape

    def body(at: list[f.Expr]) -> f.Value:
        def term(chosen: f.Subscripts) -> f.Value:
            places = [(tap, at[0], *at[2:]) for tap in chosen]
            weight = reduce(operator.mul, (t.weights[place] for t, place in zip(taps, places, strict=True)))
            positions = (t.positions[place] for t, place in zip(taps, places, strict=True))
            return weight * f.pad(x[(*at[:2], *positions)], 0)

        return _weighted_sum([int(t.positions.shape[0]) for t in taps], term)

    return let([batch, x.shape[1], *points], x.dtype, body)
