"""Resize and GridSample."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from ... import _builder as kb
from ..._builder import Extent, Size, Tensor, elementwise, require, sampling
from ..._builder import formula as f
from ..._builder.sizes import key_of, known, must_equal, value_of
from ..._builder.types import compute_type, is_float
from .registry import Call, operator

_TRANSFORMS = [
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "tf_half_pixel_for_nn",
    "tf_crop_and_resize",
]
_ROUNDINGS = {
    "round_prefer_floor": lambda x: f.ceil(x - 0.5),
    "round_prefer_ceil": lambda x: f.floor(x + 0.5),
    "floor": f.floor,
    "ceil": f.ceil,
}
# The pairs of those under which a whole scale repeats each element.
_REPEATING = {
    ("asymmetric", "floor"),
    ("half_pixel", "round_prefer_floor"),
    ("half_pixel", "round_prefer_ceil"),
}
_MOST_DENOMINATOR = 1024


@dataclass(frozen=True)
class _Stretch:
    """What is done to one axis."""

    extent: Extent
    length: Extent
    scale: float | None  # None if it is the ratio of those.
    start: float = 0
    end: float = 1

    @property
    def whole_scale(self) -> int:
        """0 if it is not."""
        if self.scale is not None:
            return int(self.scale) if self.scale.is_integer() else 0
        guess = round(value_of(self.length) / max(value_of(self.extent), 1))
        return guess if key_of([self.length]) == key_of([self.extent * guess]) else 0

    def source(self, position: f.Expr, transform: str) -> f.Value:
        """In f32 and in ONNX Runtime's order, since a tie decides which element is the nearest."""
        x, extent, length = f.f32(position), f.f32(self.extent), f.f32(self.length)
        scale = length / extent if self.scale is None else f.literal(self.scale, "f32")
        exact = length if self.scale is None else scale * extent
        centered = (x + 0.5) / scale - 0.5
        span = (self.end - self.start) * (extent - 1)
        return {
            "half_pixel": centered,
            "half_pixel_symmetric": extent / 2 * (1 - length / exact) + centered,
            "pytorch_half_pixel": f.where(length > 1, centered, 0),
            "align_corners": f.where(length > 1, x * (extent - 1) / (length - 1), 0),
            "asymmetric": x / scale,
            "tf_half_pixel_for_nn": (x + 0.5) / scale,
            "tf_crop_and_resize": self.start * (extent - 1)
            + f.where(length > 1, x * span / (length - 1), span / 2),
        }[transform]


def _scaled_length(extent: Extent, scale: float) -> Extent:
    require(0 < scale < math.inf, f"a scale must be positive, not {scale}")
    times, over = Fraction(scale).limit_denominator(_MOST_DENOMINATOR).as_integer_ratio()

    def rounded(length: int) -> int:
        return int(np.float32(scale) * np.float32(length))

    is_exact = times / over == scale
    if is_exact or (
        isinstance(extent, Size)
        and extent.symbols.assume(extent.formula, lambda n: rounded(n) == n * times // over)
    ):
        return extent * times // over
    return rounded(int(extent))


def _stretches(
    x: Tensor, axes: list[int], roi: list[float], scales: list[float], sizes: list[Extent], policy: str
) -> dict[int, _Stretch]:
    require(bool(scales) != bool(sizes), "it needs either scales or sizes")
    require(len(scales or sizes) == len(axes), f"it needs a scale or a size for each of {len(axes)} axes")
    require(len(roi) in (0, 2 * len(axes)), "its roi must have a start and an end for each axis")
    extents = [x.shape[axis] for axis in axes]
    factors: list[Any] = scales or [None] * len(axes)
    lengths = sizes or list(map(_scaled_length, extents, scales))
    if sizes and policy != "stretch":
        ratios = [int(size) / int(extent) for size, extent in zip(sizes, extents, strict=True)]
        factors = [(min if policy == "not_larger" else max)(ratios)] * len(axes)
        lengths = [math.floor(factors[0] * int(extent) + 0.5) for extent in extents]
    ends = (roi[: len(axes)], roi[len(axes) :]) if roi else ()
    return dict(zip(axes, map(_Stretch, extents, lengths, factors, *ends), strict=True))


def _nearest(x: Tensor, stretches: dict[int, _Stretch], transform: str, rounding: str) -> Tensor:
    tables = {}
    for axis, s in stretches.items():
        if not (s.whole_scale and (transform, rounding) in _REPEATING):
            # The first Resize rounds up where it shrinks.
            round_ = _ROUNDINGS[rounding or ("ceil" if (s.scale or 1) < 1 else "floor")]
            tables[axis] = kb.let(
                [s.length],
                "i32",
                lambda at, s=s, round_=round_: f.clip(round_(s.source(at[0], transform)), 0, s.extent - 1),  # type: ignore[misc]
            )

    def body(at: list[f.Expr]) -> f.Value:
        for axis, s in stretches.items():
            at[axis] = tables[axis][at[axis]] if axis in tables else at[axis] // s.whole_scale
        return x[at]

    return kb.let(
        [stretches[d].length if d in stretches else n for d, n in enumerate(x.shape)], x.dtype, body
    )


def _filtered(
    x: Tensor, axis: int, s: _Stretch, transform: str, kernel: sampling.Filter, *options: int
) -> Tensor:
    antialias, exclude_outside = options
    coordinates = kb.astype(kb.let([s.length], "f32", lambda at: s.source(at[0], transform)), x.dtype)
    narrowing = min(s.scale or int(s.length) / int(s.extent), 1) if antialias else 1
    taps = sampling.taps_of(coordinates, kernel, narrowing)
    taps = sampling.without_outside(taps, s.extent) if exclude_outside else taps
    return sampling.resample(x, axis, sampling.normalized(taps) if antialias or exclude_outside else taps)


def _extrapolated(x: Tensor, stretches: dict[int, _Stretch], value: float) -> Tensor:
    def body(at: list[f.Expr]) -> f.Value:
        result = x[at]
        for axis, s in stretches.items():
            source = s.source(at[axis], "tf_crop_and_resize")
            result = f.where((source < 0) | (source > s.extent - 1), f.literal(value, x.dtype), result)
        return result

    return kb.let(x.shape, x.dtype, body)


@operator(
    "Resize",
    static=["roi", "scales"],
    sizes=["sizes"],
    allowed={
        "mode": ["nearest", "linear", "cubic"],
        "nearest_mode": _ROUNDINGS,
        "coordinate_transformation_mode": _TRANSFORMS,
        "keep_aspect_ratio_policy": ["stretch", "not_larger", "not_smaller"],
    },
)
def resize(
    x: Tensor,
    roi: list[float] | None = None,
    scales: list[float] | None = None,
    sizes: list[Extent] | None = None,
    *,
    antialias: int = 0,
    axes: list[int] | None = None,
    coordinate_transformation_mode: str = "half_pixel",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0.0,
    keep_aspect_ratio_policy: str = "stretch",
    mode: str = "nearest",
    nearest_mode: str = "round_prefer_floor",
    call: Call,
) -> Tensor:
    transform = coordinate_transformation_mode
    if call.version < 11:  # Its second input was the scales.
        roi, scales, transform = None, roi, "asymmetric"
        nearest_mode = "floor" if min(scales or [1]) >= 1 else ""
    is_cropping = transform == "tf_crop_and_resize"
    chosen = list(map(x.axis, range(x.rank) if axes is None else axes))
    every = _stretches(
        x, chosen, (is_cropping and roi) or [], scales or [], sizes or [], keep_aspect_ratio_policy
    )
    stretches = {d: s for d, s in every.items() if s.whole_scale != 1 or (s.start, s.end) != (0, 1)}
    require(
        all(s.extent > 0 or known(s.length) == 0 for s in stretches.values()),
        "it cannot stretch an empty axis",
    )
    if mode == "nearest":
        result = _nearest(x, stretches, transform, nearest_mode) if stretches else x
    else:
        result = kb.astype(x, compute_type(x.dtype) if is_float(x.dtype) else "f32")
        kernel = sampling.LINEAR if mode == "linear" else sampling.cubic(cubic_coeff_a)
        for axis, s in sorted(stretches.items(), reverse=True):
            result = _filtered(result, axis, s, transform, kernel, antialias, exclude_outside)
        result = kb.astype(result, x.dtype)
    return _extrapolated(result, stretches, extrapolation_value) if is_cropping else result


@operator("Upsample", static=["scales"], allowed={"mode": ["nearest", "linear"]})
def upsample(x: Tensor, scales: list[float], *, mode: str = "nearest") -> Tensor:
    return resize(x, scales, mode=mode, call=Call(10, 1, ()))


def _reflected(x: f.Value, low: f.Value, span: f.Value) -> f.Value:
    return f.where(span > 0, span - abs((x - low) % (2 * span) - span), 0) + low


def _grid_taps(
    grid: Tensor, axis: int, extent: Extent, mode: str, padding: str, align_corners: int
) -> sampling.Taps:
    """Along one of the data's axes after its channels. The grid has them in the opposite order."""
    dtype = compute_type(grid.dtype)
    last = f.call(dtype, extent - 1)
    low, span = (0, last) if align_corners else (-0.5, last + 1)

    def coordinate(at: list[f.Expr]) -> f.Value:
        given = grid[(*at, grid.rank - 3 - axis)]
        x = (given + 1) / 2 * last if align_corners else ((given + 1) * (last + 1) - 1) / 2
        return f.rint(x) if mode == "nearest" else x

    coordinates = kb.let(grid.shape[:-1], dtype, coordinate)
    if mode == "nearest":
        whole = kb.expand_dims(
            elementwise(lambda x: f.clip(x, -(2**30), 2**30), coordinates, dtype="i32"), [0]
        )
        taps = sampling.Taps(whole, kb.full(whole.shape, 1, dtype))
    else:
        taps = sampling.taps_of(coordinates, sampling.cubic(-0.75) if mode == "cubic" else sampling.LINEAR)

    def placed(position: f.Expr) -> f.Value:
        if padding == "zeros":
            return f.where(position < 0, extent, position)
        inside = _reflected(f.call(dtype, position), low, span) if padding == "reflection" else position
        return f.clip(inside, 0, extent - 1)

    return taps._replace(positions=elementwise(placed, taps.positions))


@operator(
    "GridSample",
    allowed={
        "mode": ["nearest", "linear", "cubic", "bilinear", "bicubic"],
        "padding_mode": ["zeros", "border", "reflection"],
    },
)
def grid_sample(
    x: Tensor, grid: Tensor, *, align_corners: int = 0, mode: str = "linear", padding_mode: str = "zeros"
) -> Tensor:
    require(
        x.rank == grid.rank >= 3
        and must_equal(grid.shape[0], x.shape[0])
        and must_equal(grid.shape[-1], x.rank - 2),
        "its grid must have its data's rank and batch, and a coordinate for each axis after the channels",
    )
    require(is_float(grid.dtype), "its grid must be of floats")
    dtype = "f64" if x.dtype == "f64" else "f32"
    wide = kb.astype(grid, dtype)
    taps = [
        _grid_taps(wide, axis, extent, mode.removeprefix("bi"), padding_mode, align_corners)
        for axis, extent in enumerate(x.shape[2:])
    ]
    return kb.astype(sampling.sample(kb.astype(x, dtype), taps), x.dtype)
