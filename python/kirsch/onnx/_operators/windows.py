"""Convolutions and the pools."""

import math
import operator as python
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

from ... import _builder as kb
from ..._builder import Extent, Tensor, pools, require, require_one_type
from ..._builder import formula as f
from ..._builder.sizes import maximum, must_equal
from ..._builder.windows import Slide, Window
from .elementwise import activated
from .registry import Call, operator

# What every operator with a window is registered with. The attributes are those of `_slides_of`.
WINDOWED: dict[str, Any] = {
    "allowed": {"auto_pad": ["NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"]},
    "more_attributes": {"auto_pad": str, "ceil_mode": int}
    | dict.fromkeys(["dilations", "kernel_shape", "pads", "strides"], list[int]),
}
# For those that hand all of their attributes to `conv`.
CONVOLVING: dict[str, Any] = WINDOWED | {"more_attributes": WINDOWED["more_attributes"] | {"group": int}}


def _shared_out(slide: Slide, total: Extent, auto_pad: str) -> Slide:
    before = total // 2 if auto_pad == "SAME_UPPER" else total - total // 2
    return replace(slide, before=before, after=total - before)


def _slides_of(
    extents: Sequence[Extent],
    kernel_shape: list[int],
    auto_pad: str = "NOTSET",
    pads: list[int] | None = None,
    strides: list[int] | None = None,
    dilations: list[int] | None = None,
    ceil_mode: int = 0,
) -> list[Slide]:
    rank, sizes = len(extents), kernel_shape
    require(rank >= 1 and len(sizes) == rank, f"a window of {sizes} does not suit its data")
    strides, dilations = strides or [1] * rank, dilations or [1] * rank
    pads = pads if pads and auto_pad == "NOTSET" else [0] * 2 * rank
    require(
        len(strides) == len(dilations) == rank and len(pads) == 2 * rank,
        "it needs a stride, a dilation and two pads for each axis",
    )
    require(
        min(*sizes, *strides, *dilations) >= 1 and min(pads) >= 0,
        "a size, stride, dilation or pad is too small",
    )
    slides = list(
        map(Slide, extents, sizes, strides, dilations, pads[:rank], pads[rank:], [bool(ceil_mode)] * rank)
    )
    if not auto_pad.startswith("SAME"):
        return slides
    totals = [maximum(0, (-(-s.extent // s.stride) - 1) * s.stride + s.span - s.extent) for s in slides]
    return [_shared_out(slide, total, auto_pad) for slide, total in zip(slides, totals, strict=True)]


def _window_over(x: Tensor, **placing: Any) -> Window:
    return Window(_slides_of(x.shape[2:], **placing))


def _window_sizes(
    x: Tensor, weights: Tensor, bias: Tensor | None, kernel_shape: list[int] | None
) -> list[int]:
    require_one_type(x, weights, bias)
    require(weights.rank == x.rank >= 3, "its data and its weights must have one rank, of at least 3")
    sizes = list(map(int, weights.shape[2:]))
    require(kernel_shape in (None, sizes), f"its kernel_shape, {kernel_shape}, is not its weights'")
    return sizes


@operator("Conv", **WINDOWED)
def conv(
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    *,
    group: int = 1,
    kernel_shape: list[int] | None = None,
    **placing: Any,
) -> Tensor:
    window = _window_over(x, kernel_shape=_window_sizes(x, weights, bias, kernel_shape), **placing)
    return kb.convolve(x, weights, bias, window, group)


@operator("com.microsoft.FusedConv", **CONVOLVING)
def fused_conv(
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    addend: Tensor | None = None,
    *,
    activation: str = "",
    activation_params: list[float] | None = None,
    **placing: Any,
) -> Tensor:
    result = conv(x, weights, bias, **placing)
    result = kb.elementwise(python.add, result, addend) if addend else result
    return activated(result, activation, activation_params or []) if activation else result


@operator("ConvTranspose", **WINDOWED)
def conv_transpose(
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    *,
    group: int = 1,
    kernel_shape: list[int] | None = None,
    auto_pad: str = "NOTSET",
    output_padding: list[int] | None = None,
    output_shape: list[int] | None = None,
    **placing: Any,
) -> Tensor:
    sizes = _window_sizes(x, weights, bias, kernel_shape)
    slides = _slides_of(x.shape[2:], sizes, "NOTSET" if auto_pad == "NOTSET" else "VALID", **placing)
    extras, wanted = output_padding or [0] * len(sizes), (output_shape or [])[-len(sizes) :]
    require(
        len(extras) == len(sizes) and len(wanted) in (0, len(sizes)),
        "it needs a padding or a size for each axis",
    )
    for d, (slide, extra) in enumerate(zip(slides, extras, strict=True)):
        if wanted or auto_pad.startswith("SAME"):
            length = wanted[d] if wanted else slide.extent * slide.stride
            total = (slide.extent - 1) * slide.stride + extra + slide.span - length
            slides[d] = (
                _shared_out(slide, total, auto_pad) if total >= 0 else replace(slide, before=0, after=total)
            )
        slides[d] = replace(slides[d], after=slides[d].after - extra)
    return kb.convolve_transposed(x, weights, bias, slides, group)


@operator("Col2Im", sizes=["image_shape"], static=["block_shape"], **WINDOWED)
def col2im(x: Tensor, image_shape: list[Extent], block_shape: list[int], **placing: Any) -> Tensor:
    window, area = Window(_slides_of(image_shape, block_shape, **placing)), math.prod(block_shape)
    require(
        x.rank == 3 and x.shape[1] % area == 0 and must_equal(x.shape[2], math.prod(window.counts)),
        f"its data must have blocks of {area} for {math.prod(window.counts)} places",
    )
    blocks = kb.reshape(x, [x.shape[0], x.shape[1] // area, *block_shape, *window.counts])

    def body(at: list[f.Expr]) -> f.Value:
        moves = zip(window.slides, at[2:], window.places, strict=True)
        starts = [(i + s.before - s.dilation * place, s.stride) for s, i, place in moves]
        value = f.pad(blocks[(*at[:2], *window.places, *(start // stride for start, stride in starts))], 0)
        tests = [start % stride == 0 for start, stride in starts if stride > 1]
        return f.total(window.taps, f.where(reduce(python.and_, tests), value, 0) if tests else value)

    return kb.let([*blocks.shape[:2], *image_shape], x.dtype, body)


@operator("MaxPool", most_outputs=2, **WINDOWED)
def max_pool(x: Tensor, *, storage_order: int = 0, call: Call, **placing: Any) -> tuple[Tensor, ...]:
    window = _window_over(x, **placing)
    maxima = pools.max_pool(x, window)
    if call.output_count == 1:
        return (maxima,)
    positions, extents = pools.max_positions(x, maxima, window), x.shape[2:]

    def body(at: list[f.Expr]) -> f.Value:
        position = positions[at]
        if storage_order:
            position = f.flat_position(f.unravel(position, extents)[::-1], extents[::-1])
        return f.flat_position(at[:2], x.shape[:2]) * math.prod(extents) + position

    return maxima, kb.let(maxima.shape, "i64", body)


@operator("MaxUnpool", sizes=["output_shape"], **WINDOWED)
def max_unpool(
    x: Tensor, indices: Tensor, output_shape: list[Extent] | None = None, **placing: Any
) -> Tensor:
    slides = _slides_of(x.shape[2:], **placing)
    shape = output_shape or [
        *x.shape[:2],
        *((s.extent - 1) * s.stride + s.span - s.before - s.after for s in slides),
    ]
    positions = kb.checked_positions(indices, math.prod(shape), "the result")
    return kb.reshape(kb.scatter(kb.full([math.prod(shape)], 0, x.dtype), [positions], x, ""), shape)


@operator("AveragePool", **WINDOWED)
def average_pool(x: Tensor, *, count_include_pad: int = 0, **placing: Any) -> Tensor:
    return pools.average_pool(x, _window_over(x, **placing), counts_padding=bool(count_include_pad))


@operator("LpPool", **WINDOWED)
def lp_pool(x: Tensor, *, p: int = 2, **placing: Any) -> Tensor:
    return pools.norm_pool(x, _window_over(x, **placing), p)


@operator("GlobalAveragePool")
def global_average_pool(x: Tensor) -> Tensor:
    return kb.mean(x, range(2, x.rank))


@operator("GlobalMaxPool")
def global_max_pool(x: Tensor) -> Tensor:
    require(math.prod(x.shape[2:]) > 0, "its data is empty")
    return kb.reduced("max", [x], range(2, x.rank))


@operator("GlobalLpPool")
def global_lp_pool(x: Tensor, *, p: int = 2) -> Tensor:
    return kb.reduced("sum", [x], range(2, x.rank), lambda a: abs(a) ** p, lambda total: pools.root(total, p))
