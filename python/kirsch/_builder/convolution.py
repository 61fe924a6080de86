"""Convolution, as networks mean it, and its transpose. Data has a batch, channels, then other axes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from . import formula as f
from .checks import require
from .encoding import Encoding, Parameter
from .indexing import concatenate
from .integer_sums import cannot_overflow, integer_factor, read_factor, scaled_sums
from .shapes import reshape
from .sizes import Extent, must_equal
from .tensor import Tensor, let
from .types import held_type
from .windows import Slide, Window, index_names


def _integer_reader(window: Window, x: Encoding) -> Callable[[f.Subscripts], f.Value]:
    """Of codes less their one zero point, which is also what they are padded with."""
    codes, zero = x.codes, x.zero
    if zero is None:
        return lambda at: f.i32(window.read(codes, at, 0))
    if zero.values.is_constant and window.may_overhang:
        outside = shift = int(zero.values.array.flat[0])
    else:
        outside, shift = (zero.read([], dtype) for dtype in (held_type(codes.dtype), "i32"))
    return lambda at: f.i32(window.read(codes, at, outside)) - shift


def convolve(x: Tensor, weights: Tensor, bias: Tensor | None, window: Window, groups: int) -> Tensor:
    """The weights are by filter, channel of the group, and place in the window."""
    filters, depth, *sizes = map(int, weights.shape)
    require(
        groups >= 1 and must_equal(x.shape[1], depth * groups) and filters % groups == 0,
        f"its weights do not suit {x.shape[1]} channels in {groups} groups",
    )
    require(bias is None or bias.shape == (filters,), f"its bias must have {filters} values")
    data, kernel = integer_factor(x, range(x.rank)), integer_factor(weights, range(1, x.rank))
    if data and kernel and cannot_overflow(data, kernel, depth * math.prod(sizes)):
        sums = convolve(data.integers, kernel.integers, None, window, groups)
        result = scaled_sums(sums, data.scale, kernel.scale.moved(lambda _: 1), x.dtype)
        return replace(result, bias=Parameter.along(bias, [1]) if bias else None).tensor()
    read: Callable[[f.Subscripts], f.Value] = partial(window.read, x, outside=0)
    if x.encoding and x.dtype == "i32":
        read = _integer_reader(window, x.encoding)
    summed = [] if depth == 1 and filters == groups else [f.index("c", depth)]

    def body(at: list[f.Expr]) -> f.Value:
        n, filter_, *place = at
        c = summed[0] if summed else 0
        channel = c if groups == 1 and summed else filter_ // (filters // groups) * depth + c
        term = read([n, channel, *place]) * read_factor(weights, [filter_, c, *window.places])
        total = f.total([*window.taps, *summed], term)
        return total + bias.broadcast([filter_]) if bias else total

    return let([x.shape[0], filters, *window.counts], x.dtype, body, index_names=index_names(len(sizes)))


class _Phases(NamedTuple):
    """Along one axis of a transposed convolution's result: some neighbours among the positions that lie
    within one stride, each of which is reached by as many taps."""

    width: int
    taps: int
    first_tap: int = 0  # That of the first of them. The next one's is one further.
    tap_step: int = 1
    # How many positions back in the data the first tap reads, and how many more each next one does.
    lag: int = 0
    lag_step: int = 1


def _phases_of(slide: Slide) -> list[_Phases]:
    size, stride, dilation = slide.size, slide.stride, slide.dilation
    if dilation == 1:
        longer = size % stride
        both = (
            _Phases(longer, size // stride + 1, 0, stride),
            _Phases(stride - longer, size // stride, longer, stride),
        )
        return [phases for phases in both if phases.width]
    step, found = stride // math.gcd(stride, dilation), []
    firsts = {tap * dilation % stride: tap for tap in range(min(step, size))}
    for phase in range(stride):
        first = firsts.get(phase, size)
        taps = len(range(first, size, step))
        found.append(_Phases(1, taps, first, step, first * dilation // stride, step * dilation // stride))
    return found


def _transposed_part(
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None,
    groups: int,
    rounds: Sequence[Extent],
    part: Sequence[_Phases],
) -> Tensor:
    """By batch and filter, and then for each axis by stride and by phase."""
    depth, each = int(weights.shape[0]) // groups, int(weights.shape[1])
    c, taps = f.index("c", depth), f.indices("r", [phases.taps for phases in part])

    def body(at: list[f.Expr]) -> f.Value:
        n, filter_, *rest = at
        channel = c if groups == 1 else filter_ // each * depth + c
        places, positions = [], []
        for phases, tap, round_, phase in zip(part, taps, rest[::2], rest[1::2], strict=True):
            # Taps are taken from the last, so that the data is read forwards.
            back = phases.taps - 1 - tap if phases.taps > 1 else 0
            places.append(phases.tap_step * back + phase + phases.first_tap)
            positions.append(round_ - phases.lag_step * back - phases.lag)
        shift = bias.broadcast([filter_]) if bias else f.literal(0, x.dtype)
        if any(phases.taps == 0 for phases in part):
            return shift
        weight = weights[(channel, filter_ if groups == 1 else filter_ % each, *places)]
        over = [tap for tap, phases in zip(taps, part, strict=True) if phases.taps > 1]
        total = f.total([*over, c], f.pad(x[(n, channel, *positions)], 0) * weight)
        return total + shift if bias else total

    extents = [extent for count, phases in zip(rounds, part, strict=True) for extent in (count, phases.width)]
    return let([x.shape[0], each * groups, *extents], x.dtype, body)


def convolve_transposed(
    x: Tensor, weights: Tensor, bias: Tensor | None, slides: Sequence[Slide], groups: int
) -> Tensor:
    """The weights are by channel, filter of the group, and place in the window. A slide's `before` and
    `after` are cut from the result, and extend it if they are negative.

    Positions of the result that are a stride apart are an ordinary convolution with some of the taps, so no
    zeros are put between the data's elements.
    """
    channels, filters = int(weights.shape[0]), int(weights.shape[1]) * groups
    require(
        groups >= 1 and must_equal(x.shape[1], channels) and channels % groups == 0,
        f"its weights do not suit {x.shape[1]} channels in {groups} groups",
    )
    require(bias is None or bias.shape == (filters,), f"its bias must have {filters} values")
    ends = [(s.extent - 1) * s.stride + s.span - s.after for s in slides]
    rounds = [-(-end // s.stride) for s, end in zip(slides, ends, strict=True)]

    def joined(part: list[_Phases]) -> Tensor:
        if len(part) == len(slides):
            return _transposed_part(x, weights, bias, groups, rounds, part)
        return concatenate(
            [joined([*part, phases]) for phases in _phases_of(slides[len(part)])], 2 * len(part) + 3
        )

    whole = reshape(
        joined([]), [x.shape[0], filters, *(n * s.stride for n, s in zip(rounds, slides, strict=True))]
    )

    def cropped(at: list[f.Expr]) -> f.Value:
        value = whole[(*at[:2], *(i + s.before for i, s in zip(at[2:], slides, strict=True)))]
        return (
            f.pad(value, bias.broadcast([at[1]]) if bias else 0)
            if any(s.before < 0 for s in slides)
            else value
        )

    return let(
        [*whole.shape[:2], *(end - s.before for s, end in zip(slides, ends, strict=True))], x.dtype, cropped
    )
