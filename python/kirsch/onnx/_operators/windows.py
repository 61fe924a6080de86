"""Convolution and the pools. Their results have the channels last."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np

from .._encoding import Encoding, Parameter
from .._program import Program, Subscripts, Tensor, affine, reduction, require
from .._sizes import Extent, key_of, known, minimum, must_equal, varies
from .._types import NUMPY_TYPES, Array, compute_type, held_type, literal, lowest
from .elementwise import convert, require_one_type
from .integer_sums import cannot_overflow, integer_factor, read_factor, scaled_sums
from .reductions import mean, reduced
from .registry import operator
from .shapes import reshaped

# What every operator with a window is registered with. The attributes are those of a _Window.
WINDOWED: dict[str, Any] = {
    "allowed": {"auto_pad": ["NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"]},
    "more_attributes": {"auto_pad": str, "ceil_mode": int}
    | dict.fromkeys(["dilations", "kernel_shape", "pads", "strides"], list[int]),
}
# For those that hand all of their attributes to `conv`.
CONVOLVING: dict[str, Any] = WINDOWED | {"more_attributes": WINDOWED["more_attributes"] | {"group": int}}


@dataclass(frozen=True)
class _Slide:
    """How a window moves along one axis."""

    tap: str  # The index within the window.
    extent: Extent
    size: int
    stride: int
    dilation: int
    before: Extent
    after: Extent
    count: Extent

    def position(self, index: str) -> str:
        return affine((self.stride, index), (self.dilation * (self.size > 1), self.tap), offset=-self.before)

    def taps_within(self, low: Extent, high: Extent) -> Array:
        positions = (
            np.arange(int(self.count))[:, None] * self.stride
            + np.arange(self.size) * self.dilation
            - int(self.before)
        )
        counts: Array = ((positions >= int(low)) & (positions < int(high))).sum(1)
        return counts


class _Window:
    def __init__(
        self,
        x: Tensor,
        kernel_shape: list[int],
        auto_pad: str = "NOTSET",
        pads: list[int] | None = None,
        strides: list[int] | None = None,
        dilations: list[int] | None = None,
        ceil_mode: int = 0,
    ) -> None:
        rank, sizes = x.rank - 2, kernel_shape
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
        taps = "qrs"[-rank:] if rank <= 3 else [f"r{d}" for d in range(rank)]
        self.slides = []
        for d, extent in enumerate(x.shape[2:]):
            span, stride = (sizes[d] - 1) * dilations[d] + 1, strides[d]
            before: Extent = pads[d]
            after: Extent = pads[d + rank]
            if auto_pad.startswith("SAME"):
                total = -minimum(0, extent - (-(-extent // stride) - 1) * stride - span)
                before = total // 2 if auto_pad == "SAME_UPPER" else total - total // 2
                after = total - before
            room = extent + before + after - span
            count = room // stride + 1
            # A last, partial window counts too, but none that starts in the padding at the end.
            if ceil_mode:
                count = minimum(-(-room // stride) + 1, -(-(extent + before) // stride))
            require(count >= 1, f"its window, which spans {span}, does not fit in an axis of {extent}")
            self.slides.append(_Slide(taps[d], extent, sizes[d], stride, dilations[d], before, after, count))

        self.taps: dict[str, Extent] = {slide.tap: slide.size for slide in self.slides if slide.size > 1}
        self.may_overhang = ceil_mode or any(key_of([s.before, s.after]) != (0, 0) for s in self.slides)
        self.counts = [slide.count for slide in self.slides]
        names = "dhw"[-rank:] if rank <= 3 else [f"w{d}" for d in range(rank)]
        self.channels_last = replace(x, order=(0, *range(2, x.rank), 1), index_names=("n", *names, "f"))

    def read(self, program: Program, x: Tensor, at: Subscripts, outside: str) -> str:
        """The element of `x` under the window at `at`, whose first two subscripts are those of `x`."""
        positions = [slide.position(index) for slide, index in zip(self.slides, at[2:], strict=True)]
        element = program.element(x, [*at[:2], *positions])
        return f"pad({element}, {outside})" if self.may_overhang else element


def _integer_reader(program: Program, window: _Window, x: Encoding) -> Callable[[Subscripts], str]:
    """Of codes less their one zero point, which is also what they are padded with."""
    codes, zero = x.codes, x.zero
    # A dot-product instruction takes neighbouring channels.
    if codes.order != window.channels_last.order and known(codes.shape[1]) != 1:
        copy = partial(
            program.let, codes.shape, codes.dtype, partial(program.element, codes), window.channels_last
        )
        codes = program.once(("channels last", codes), copy)
    if zero is None:
        return lambda at: f"i32({window.read(program, codes, at, '0')})"
    if zero.values.is_constant and window.may_overhang:
        outside = shift = str(int(zero.values.array.flat[0]))
    else:
        outside, shift = (zero.read(program, [], dtype) for dtype in (held_type(codes.dtype), "i32"))
    return lambda at: f"(i32({window.read(program, codes, at, outside)}) - {shift})"


@operator("Conv", **WINDOWED)
def conv(
    program: Program,
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    *,
    group: int = 1,
    kernel_shape: list[int] | None = None,
    **placing: Any,
) -> Tensor:
    require_one_type(x, weights, bias or x)
    require(weights.rank == x.rank >= 3, "its data and its weights must have one rank, of at least 3")
    filters, depth, *sizes = map(int, weights.shape)
    require(kernel_shape in (None, sizes), f"its kernel_shape, {kernel_shape}, is not its weights'")
    require(
        group >= 1 and must_equal(x.shape[1], depth * group) and filters % group == 0,
        f"its weights do not suit {x.shape[1]} channels in {group} groups",
    )
    require(bias is None or bias.shape == (filters,), f"its bias must have {filters} values")
    data, kernel = integer_factor(x, range(x.rank)), integer_factor(weights, range(1, x.rank))
    if data and kernel and cannot_overflow(data, kernel, depth * math.prod(sizes)):
        sums = conv(program, data.integers, kernel.integers, group=group, **placing)
        result = scaled_sums(program, sums, data.scale, kernel.scale.moved(lambda _: 1), x.dtype)
        return replace(result, bias=Parameter.along(bias, [1]) if bias else None).tensor()
    window = _Window(x, sizes, **placing)
    read: Callable[[Subscripts], str] = partial(window.read, program, x, outside="0")
    if x.encoding and x.dtype == "i32":
        read = _integer_reader(program, window, x.encoding)
    is_depthwise = depth == 1 and filters == group
    # To [r, s, c, f], without the dimensions that no index runs over.
    bank = weights.transposed([*range(2, x.rank), 1, 0])
    taps = [slide.tap if slide.size > 1 else "0" for slide in window.slides] + ["0" if is_depthwise else "c"]
    if bank.is_constant:
        bank = reshaped(
            program, bank, [n for n, tap in zip(bank.shape, taps, strict=False) if tap != "0"] + [filters]
        )
        taps = [tap for tap in taps if tap != "0"]

    def body(at: list[str]) -> str:
        n, f, *place = at
        channel = f if is_depthwise else "c" if group == 1 else f"{f} // {filters // group} * {depth} + c"
        term = f"{read([n, channel, *place])} * {read_factor(program, bank, [*taps, f])}"
        total = reduction("sum", window.taps | ({} if is_depthwise else {"c": depth}), term)
        return f"{total} + {program.value(bias, [f])}" if bias else total

    return program.let([x.shape[0], filters, *window.counts], x.dtype, body, window.channels_last)


@operator("MaxPool", **WINDOWED)
def max_pool(program: Program, x: Tensor, *, storage_order: int = 0, **placing: Any) -> Tensor:
    window = _Window(x, **placing)
    outside = literal(lowest(x.dtype), x.dtype)
    return program.let(
        [*x.shape[:2], *window.counts],
        x.dtype,
        lambda at: reduction("max", window.taps, window.read(program, x, at, outside)),
        x,
    )


def _areas(program: Program, window: _Window, dtype: str, *, counts_padding: bool) -> Tensor:
    """How many elements each window averages."""
    if not window.may_overhang:
        return Tensor.constant(np.array(math.prod(window.taps.values()), NUMPY_TYPES[dtype]))
    limits = [
        (s, -s.before, s.extent + s.after) if counts_padding else (s, 0, s.extent) for s in window.slides
    ]
    if not varies([slide.extent for slide in window.slides]):
        areas = reduce(np.multiply.outer, [s.taps_within(low, high) for s, low, high in limits]).astype(
            NUMPY_TYPES[dtype]
        )
        return Tensor.constant(areas if areas.min() < areas.max() else areas.max())

    def body(at: list[str]) -> str:
        inside = [
            f"({low} <= {s.position(i)} < {high})" for (s, low, high), i in zip(limits, at, strict=True)
        ]
        return reduction("sum", window.taps, f"{dtype}({' & '.join(inside)})")

    return program.let(window.counts, dtype, body)


@operator("AveragePool", **WINDOWED)
def average_pool(program: Program, x: Tensor, *, count_include_pad: int = 0, **placing: Any) -> Tensor:
    window = _Window(x, **placing)
    divisor = _areas(program, window, compute_type(x.dtype), counts_padding=bool(count_include_pad))

    def body(at: list[str]) -> str:
        total = reduction("sum", window.taps, window.read(program, x, at, "0"))
        return f"{total} / {program.value(divisor, at)}"

    return program.let([*x.shape[:2], *window.counts], x.dtype, body, x)


def _root(p: int) -> str:
    require(p >= 1, "its p must be at least 1")
    return f"{{}} ** (1 / {p})"


@operator("LpPool", **WINDOWED)
def lp_pool(program: Program, x: Tensor, *, p: int = 2, **placing: Any) -> Tensor:
    window = _Window(x, **placing)

    def body(at: list[str]) -> str:
        return _root(p).format(
            reduction("sum", window.taps, f"abs({window.read(program, x, at, '0')}) ** {p}")
        )

    return program.let([*x.shape[:2], *window.counts], x.dtype, body, x)


@operator("GlobalAveragePool")
def global_average_pool(program: Program, x: Tensor) -> Tensor:
    return convert(program, mean(program, "{0}", [x], range(2, x.rank)), x.dtype)


@operator("GlobalMaxPool")
def global_max_pool(program: Program, x: Tensor) -> Tensor:
    require(math.prod(x.shape[2:]) > 0, "its data is empty")
    return reduced(program, "max", "{0}", [x], range(2, x.rank))


@operator("GlobalLpPool")
def global_lp_pool(program: Program, x: Tensor, *, p: int = 2) -> Tensor:
    return reduced(program, "sum", f"abs({{0}}) ** {p}", [x], range(2, x.rank), then=_root(p))
