"""Convolutions and pools, and their gradients."""

import math
import operator as python
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, TypeAlias

from ... import _builder as kb
from ..._builder import Extent, Span, Tensor, pools, require
from ..._builder import formula as f
from ..._builder.types import compute_type, is_float
from ..._builder.windows import Slide, Window
from .pointwise import pointwise
from .registry import operator

Numbers: TypeAlias = Sequence[Extent]
_Pool: TypeAlias = Callable[..., list[Tensor]]


def _slides(extents: Numbers, *settings: Numbers, rounds_up: bool = False) -> list[Slide]:
    """From sizes, strides, padding and dilations. One number stands for every axis."""
    each = [[int(n) for n in numbers] * (len(extents) // len(numbers)) for numbers in settings]
    return [
        Slide(extent, size, stride, dilation, padding, padding, rounds_up)
        for extent, size, stride, padding, dilation in zip(extents, *each, strict=True)
    ]


def _reversed(slide: Slide, count: Extent) -> Slide:
    """For the transposed convolution that takes so many windows back to the slide's own extent."""
    beyond = (count - 1) * slide.stride + slide.span - slide.before - slide.extent
    return Slide(count, slide.size, slide.stride, slide.dilation, slide.before, beyond)


@operator("convolution", packs=(1,))
def convolution(
    dtype: str,
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None,
    strides: Numbers,
    padding: Numbers,
    dilations: Numbers,
    is_transposed: bool,
    extra: Numbers,
    groups: Extent,
) -> Tensor:
    kb.require_one_type(x, weights, bias)
    slides = _slides(x.shape[2:], weights.shape[2:], strides, padding, dilations)
    if not is_transposed:
        return kb.convolve(x, weights, bias, Window(slides), int(groups))
    more = list(extra) * (len(slides) // len(extra))
    slides = [
        Slide(s.extent, s.size, s.stride, s.dilation, s.before, s.after - n)
        for s, n in zip(slides, more, strict=True)
    ]
    return kb.convolve_transposed(x, weights, bias, slides, int(groups))


def _weights_gradient(
    coarse: Tensor, fine: Tensor, slides: Sequence[Slide], like: Tensor, groups: int
) -> Tensor:
    """`coarse` has an element for each window that slides over `fine`."""
    n, *windows = f.indices("k", [coarse.shape[0], *coarse.shape[2:]])
    each, depth = int(like.shape[0]) // groups, int(like.shape[1])

    def body(at: list[f.Expr]) -> f.Value:
        filter_, c, *taps = at
        channel = c if groups == 1 else filter_ // each * depth + (c if depth > 1 else 0)
        moves = zip(slides, windows, taps, strict=True)
        value = fine[(n, channel, *(s.stride * i + s.dilation * tap - s.before for s, i, tap in moves))]
        value = f.pad(value, 0) if any(s.before for s in slides) else value
        return f.total([n, *windows], coarse[(n, filter_, *windows)] * value)

    return kb.let(like.shape, like.dtype, body)


@operator("convolution_backward")
def convolution_backward(
    dtype: str,
    gradient: Tensor,
    x: Tensor,
    weights: Tensor,
    bias_shape: object,
    strides: Numbers,
    padding: Numbers,
    dilations: Numbers,
    is_transposed: bool,
    extra: Numbers,
    groups: Extent,
    wanted: object,
) -> tuple[Tensor, Tensor, Tensor]:
    coarse, fine = (x, gradient) if is_transposed else (gradient, x)
    slides = _slides(fine.shape[2:], weights.shape[2:], strides, padding, dilations)
    if is_transposed:
        whole = kb.convolve(gradient, weights, None, Window(slides), int(groups))
        of_x = kb.sliced(whole, {d: Span(0, extent) for d, extent in enumerate(x.shape)})
    else:
        back = list(map(_reversed, slides, gradient.shape[2:]))
        of_x = kb.convolve_transposed(gradient, weights, None, back, int(groups))
    of_bias = kb.reduced("sum", [gradient], [0, *range(2, x.rank)], keepdims=False)
    return of_x, _weights_gradient(coarse, fine, slides, weights, int(groups)), of_bias


def _pool(name: str) -> Callable[[_Pool], _Pool]:
    """Registers a function of batches for each number of axes. An argument with no batch gets one."""

    def apply(function: _Pool, rank: int, dtype: str, x: Tensor, *rest: Any) -> list[Tensor]:
        require(is_float(dtype), "it pools integers")
        if x.rank == rank + 2:
            return function(x, *rest)
        results = function(*(kb.expand_dims(a, [0]) if isinstance(a, Tensor) else a for a in (x, *rest)))
        return [kb.reshape(result, result.shape[1:]) for result in results]

    def register(function: _Pool) -> _Pool:
        for rank in (2, 3):
            operator(name.format(rank))(partial(apply, function, rank))
        return function

    return register


def _window(x: Tensor, sizes: Numbers, strides: Numbers, *settings: Numbers, rounds_up: bool) -> Window:
    return Window(_slides(x.shape[2:], sizes, strides or sizes, *settings, rounds_up=rounds_up))


@_pool("max_pool{}d_with_indices")
def max_pool(x: Tensor, *settings: Any) -> list[Tensor]:
    window = _window(x, *settings[:4], rounds_up=settings[4])
    maxima = pools.max_pool(x, window)
    return [maxima, pools.max_positions(x, maxima, window)]


def _spread(
    gradient: Tensor, x: Tensor, window: Window, counts: Callable[[f.Subscripts, f.Subscripts], Any]
) -> Tensor:
    """For each element of `x`, the sum of the gradients of the windows that cover it, and for which it
    `counts`. That gets the window's subscripts and the element's position, and may give None for "always"."""
    slides = window.slides
    backs = [f.index(f"r{d}", -(-s.span // s.stride)) for d, s in enumerate(slides)]
    # In whole strides from the start of the padding, so that `//` and `%` only split an index.
    extents = [-(-(s.extent + s.before) // s.stride) * s.stride for s in slides]
    over = [back for back in backs if back.parts[1] > 1]

    def body(at: list[f.Expr]) -> f.Value:
        place, tests = list(at[:2]), []
        for s, i, back in zip(slides, at[2:], backs, strict=True):
            lag = back if back.parts[1] > 1 else 0
            place.append(i // s.stride - lag)
            tap = f.i32(i % s.stride + lag * s.stride)
            tests += [tap < s.span] * (s.span % s.stride != 0) + [tap % s.dilation == 0] * (s.dilation > 1)
        own = counts(place, [i - s.before for s, i in zip(slides, at[2:], strict=True)])
        tests = tests if own is None else [own]
        value = f.pad(gradient[place], 0)
        return f.total(over, f.where(reduce(python.and_, tests), value, 0) if tests else value)

    whole = kb.let([*x.shape[:2], *extents], x.dtype, body)
    return kb.sliced(whole, {d: Span(s.before, s.extent) for d, s in enumerate(slides, 2)})


@_pool("max_pool{}d_with_indices_backward")
def max_pool_backward(gradient: Tensor, x: Tensor, *settings: Any) -> list[Tensor]:
    window, positions = _window(x, *settings[:4], rounds_up=settings[4]), settings[5]
    narrow = f.i32 if math.prod(x.shape[2:]) < 1 << 30 else f.i64

    def is_maximum(place: f.Subscripts, at: f.Subscripts) -> f.Value:
        return narrow(f.pad(positions[place], -1)) == narrow(f.flat_position(at, x.shape[2:]))

    return [_spread(gradient, x, window, is_maximum)]


def _divisors(x: Tensor, window: Window, counts_padding: bool, divisor: int | None) -> Tensor | int:
    return divisor or pools.window_areas(window, compute_type(x.dtype), counts_padding=counts_padding)


@_pool("avg_pool{}d")
def average_pool(x: Tensor, sizes: Numbers, strides: Numbers, padding: Numbers, *rest: Any) -> list[Tensor]:
    window = _window(x, sizes, strides, padding, [1], rounds_up=rest[0])
    shape, wide = [*x.shape[:2], *window.counts], compute_type(x.dtype)
    sums = kb.let(shape, wide, lambda at: f.call(wide, f.total(window.taps, window.read(x, at, 0))))
    return [pointwise(python.truediv, x.dtype, sums, _divisors(x, window, *rest[1:]))]


@_pool("avg_pool{}d_backward")
def average_pool_backward(gradient: Tensor, x: Tensor, *settings: Any) -> list[Tensor]:
    window = _window(x, *settings[:3], [1], rounds_up=settings[3])
    shares = pointwise(python.truediv, compute_type(x.dtype), gradient, _divisors(x, window, *settings[4:]))
    return [_spread(shares, x, window, lambda place, at: None)]


def _even_windows(x: Tensor, counts: Numbers) -> list[Any]:
    """The settings of the average pool that gives so many windows."""
    sizes = [extent // count for extent, count in zip(x.shape[2:], counts, strict=True)]
    require(all(e % n == 0 for e, n in zip(x.shape[2:], counts, strict=True)), "its windows differ in size")
    return [sizes, sizes, [0], False, True, None]


@_pool("_adaptive_avg_pool{}d")
def adaptive_pool(x: Tensor, counts: Numbers) -> list[Tensor]:
    return average_pool(x, *_even_windows(x, counts))


@_pool("_adaptive_avg_pool{}d_backward")
def adaptive_pool_backward(gradient: Tensor, x: Tensor) -> list[Tensor]:
    return average_pool_backward(gradient, x, *_even_windows(x, gradient.shape[2:]))
