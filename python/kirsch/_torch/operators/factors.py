"""Sees through the views that merge dimensions.

ATen writes `linear` and `matmul` as products of flattened operands. Reading such a view divides an index by
an extent, which is slow, and impossible for a size that is given at run time. So a merged tensor remembers
the factors of its dimensions. The operations that can work on those do, and never read the merged form.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ... import _builder as kb
from ..._builder import Extent, Shape, Tensor
from ..._builder.shapes import matching_runs
from ..._builder.sizes import is_empty, known, varies


class Factored(NamedTuple):
    fine: Tensor
    factors: list[Shape]  # For each dimension of the merged tensor, its run of those of `fine`.

    def axes(self, dimensions: Sequence[int]) -> list[int]:
        """Those of `fine` that make up these dimensions."""
        starts = [sum(map(len, self.factors[:d])) for d in dimensions]
        return [
            start + n
            for start, d in zip(starts, dimensions, strict=True)
            for n in range(len(self.factors[d]))
        ]


def factored(x: Tensor) -> Factored:
    return x.once("factors", lambda: Factored(x, [(extent,) for extent in x.shape]))


def split_into(x: Tensor, factors: Sequence[Shape]) -> Tensor:
    return kb.reshape(factored(x).fine, [extent for run in factors for extent in run])


def merged(fine: Tensor, factors: Sequence[Shape]) -> Tensor:
    if all(len(run) == 1 for run in factors):
        return fine
    result = kb.reshape(fine, [math.prod(run) for run in factors])
    result.once("factors", lambda: Factored(fine, list(factors)))
    return result


def reshape(x: Tensor, shape: Sequence[Extent]) -> Tensor:
    source = factored(x).fine
    plain = kb.reshape(source, shape)
    if is_empty(plain.shape):
        return plain
    factors: list[Shape] = [(extent,) for extent in plain.shape]
    for before, after in matching_runs(source.shape, plain.shape):
        run = tuple(source.shape[d] for d in before)
        # Features stay merged if they can, so that the weights that meet them keep their own dimensions.
        if len(after) == 1 and (after[0] < plain.rank - 1 or varies(run)):
            factors[after[0]] = run
    return merged(split_into(source, factors), factors) if max(map(len, factors), default=1) > 1 else plain


def permute(x: Tensor, order: Sequence[int]) -> Tensor:
    parts = factored(x)
    return merged(kb.transpose(parts.fine, parts.axes(order)), [parts.factors[d] for d in order])


def finest(*runs: Shape) -> Shape:
    """Of the ways in which operands factor one dimension."""
    return max(runs, key=len)


def aligned(operands: Sequence[Tensor]) -> tuple[list[Tensor], list[Shape]]:
    """Operands that broadcast together, with their dimensions split alike; and the result's factors."""
    factors: list[Shape] = [(extent,) for extent in kb.broadcast_shape(x.shape for x in operands)]
    for x in operands:
        for d, run in enumerate(factored(x).factors, len(factors) - x.rank):
            factors[d] = finest(factors[d], run)
    if all(len(run) == 1 for run in factors):
        return list(operands), factors
    return [broadcast_factors(x, factors) for x in operands], factors


def broadcast_factors(x: Tensor, factors: Sequence[Shape]) -> Tensor:
    """`x`, split so that it broadcasts to a tensor whose dimensions are these factors."""
    own = zip(x.shape, factors[len(factors) - x.rank :], strict=True)
    return split_into(x, [(1,) * len(run) if known(extent) == 1 else run for extent, run in own])
