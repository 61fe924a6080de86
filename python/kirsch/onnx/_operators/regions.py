"""RoiAlign."""

import itertools
import operator as python
from functools import reduce

from ... import _builder as kb
from ..._builder import Extent, Tensor, require, require_one_type
from ..._builder import formula as f
from ..._builder.sizes import must_equal
from .registry import Call, operator

# Along one axis of a bin, where the region's size decides them.
_MOST_SAMPLES = 1024


class _Bins:
    """Along one axis of the data: where each region's bins lie, and the samples in them."""

    def __init__(self, starts: Tensor, sizes: Tensor, extent: Extent, ratio: int, name: str) -> None:
        self._starts, self._sizes, self._extent, self._ratio = starts, sizes, extent, ratio
        self.sample = f.index(name, ratio or _MOST_SAMPLES)
        counts = kb.elementwise(lambda size: f.maximum(f.ceil(size), 0), sizes, dtype="i32")
        self._counts = kb.checked_positions(
            counts,
            _MOST_SAMPLES + 1,
            f"the samples in a bin, of which Kirsch takes at most {_MOST_SAMPLES:,}",
        )

    def count(self, region: f.Expr) -> f.Value:
        return self._ratio or self._counts[region]

    def end(self, region: f.Expr) -> f.Value:
        """Of the samples' range, which is never empty."""
        return self._ratio or f.minimum(f.maximum(self._counts[region], 1), _MOST_SAMPLES)

    def neighbours(self, region: f.Expr, bin_: f.Expr) -> list[tuple[f.Value, f.Value]]:
        """The position and the weight of each of the sample's two."""
        size, dtype, last = self._sizes[region], self._sizes.dtype, self._extent - 1
        offset = (f.call(dtype, self.sample) + 0.5) * size / f.call(dtype, self.count(region))
        x = self._starts[region] + f.call(dtype, bin_) * size + offset
        counts = (x >= -1) & (x <= self._extent) & (self.sample < self.count(region))
        clipped = f.clip(x, 0, last)
        low, fraction = f.clip(f.i32(clipped), 0, last), clipped - f.floor(clipped)
        return [
            (low, f.where(counts, 1 - fraction, 0)),
            (f.minimum(low + 1, last), f.where(counts, fraction, 0)),
        ]


@operator(
    "RoiAlign",
    allowed={"mode": ["avg", "max"], "coordinate_transformation_mode": ["half_pixel", "output_half_pixel"]},
)
def roi_align(
    x: Tensor,
    rois: Tensor,
    batch_indices: Tensor,
    *,
    coordinate_transformation_mode: str = "",
    mode: str = "avg",
    output_height: int = 1,
    output_width: int = 1,
    sampling_ratio: int = 0,
    spatial_scale: float = 1.0,
    call: Call,
) -> Tensor:
    require_one_type(x, rois)
    require(x.rank == 4 and min(x.shape[2:]) > 0, "its data must be images")
    require(
        rois.rank == 2 and must_equal(rois.shape[1], 4) and batch_indices.rank == 1,
        "it needs four corners and a batch index for each region",
    )
    require(must_equal(batch_indices.shape[0], rois.shape[0]), "it needs a batch index for each region")
    require(min(output_height, output_width) > 0 and sampling_ratio >= 0, "a size or its ratio is too small")
    is_centered = (
        coordinate_transformation_mode or ("half_pixel" if call.version >= 16 else "")
    ) == "half_pixel"
    corners = kb.elementwise(lambda corner: corner * spatial_scale - 0.5 * is_centered, kb.widened(rois))

    def bins(axis: int, count: int, name: str) -> _Bins:
        start, end = (kb.take(corners, kb.constant(n + 3 - axis), 1) for n in (0, 2))
        sizes = kb.elementwise(
            lambda a, b: (b - a if is_centered else f.maximum(b - a, 1)) / count, start, end
        )
        return _Bins(start, sizes, x.shape[axis], sampling_ratio, name)

    rows, columns = bins(2, output_height, "p"), bins(3, output_width, "q")

    def body(at: list[f.Expr]) -> f.Value:
        region, channel, i, j = at
        pairs = itertools.product(rows.neighbours(region, i), columns.neighbours(region, j))
        terms = [u * v * x[batch_indices[region], channel, h, w] for (h, u), (w, v) in pairs]
        over, ends = [rows.sample, columns.sample], [rows.end(region), columns.end(region)]
        if mode == "max":
            return f.reduce("max", over, reduce(f.maximum, terms), ends)
        return f.reduce("sum", over, reduce(python.add, terms), ends) / f.call(
            corners.dtype, ends[0] * ends[1]
        )

    return kb.let([rois.shape[0], x.shape[1], output_height, output_width], x.dtype, body)
