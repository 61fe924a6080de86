"""The operators that sort or select, which the host runs."""

from typing import Any

import numpy as np

from ..._builder import Array, require
from ..._core import suppress_overlaps, top_positions
from .registry import operator


def _comparable(x: Array) -> Array:
    """In a type that holds each value, and that `top_positions` takes."""
    if x.dtype in (np.float32, np.float64, np.int64, np.uint64):
        return x
    return x.astype(np.int64 if x.dtype.kind in "biu" else np.float32)


@operator("TopK", is_on_host=True, most_outputs=2)
def top_k(
    x: Array, k: Array | int, *, axis: int = -1, largest: int = 1, sorted: int = 1
) -> tuple[Array, Array]:
    rows, count = np.moveaxis(x, axis, -1), int(np.asarray(k).item())
    *outer, length = rows.shape
    require(0 <= count <= length, f"its k must be from 0 to {length}, and is {count}")
    positions = np.empty([*outer, count], np.int64)
    if positions.size:
        top_positions(
            np.ascontiguousarray(_comparable(rows)).reshape(-1, length),
            positions.reshape(-1, count),
            bool(largest),
        )
    return np.moveaxis(np.take_along_axis(rows, positions, -1), -1, axis), np.moveaxis(positions, -1, axis)


@operator("NonZero", is_on_host=True)
def non_zero(x: Array) -> Array:
    return np.array(np.nonzero(np.atleast_1d(x)), np.int64)


@operator("Compress", is_on_host=True)
def compress(x: Array, condition: Array, *, axis: int | None = None) -> Array:
    return np.compress(condition, x, axis)


@operator("Unique", is_on_host=True, most_outputs=4)
def unique(x: Array, *, axis: int | None = None, sorted: int = 1) -> tuple[Array, ...]:
    values, firsts, inverse, counts = np.unique(x, True, True, True, axis)
    if not sorted:
        order = np.argsort(firsts)
        values, firsts, counts = np.take(values, order, axis), firsts[order], counts[order]
        inverse = np.argsort(order)[inverse]
    return values, firsts, inverse.ravel(), counts


def _single(value: Array | None, otherwise: float) -> Any:
    return otherwise if value is None or value.size == 0 else value.item()


@operator("NonMaxSuppression", is_on_host=True, allowed={"center_point_box": [0, 1]})
def non_max_suppression(
    boxes: Array,
    scores: Array,
    most: Array | None = None,
    overlap: Array | None = None,
    least_score: Array | None = None,
    *,
    center_point_box: int = 0,
) -> Array:
    require(
        scores.ndim == 3 and boxes.shape == (scores.shape[0], scores.shape[2], 4),
        "it needs boxes by batch, box and 4 coordinates, and scores by batch, class and box",
    )
    require(0 <= _single(overlap, 0) <= 1, "its iou_threshold must be from 0 to 1")
    first, second = boxes[..., :2].astype(np.float32), boxes[..., 2:].astype(np.float32)
    ends = (first - second / 2, first + second / 2) if center_point_box else (first, second)
    corners = np.concatenate([np.minimum(*ends), np.maximum(*ends)], -1)
    limits = max(_single(most, 0), 0), _single(overlap, 0), _single(least_score, None)  # type: ignore[arg-type]
    return np.array(
        suppress_overlaps(corners, np.ascontiguousarray(scores, np.float32), *limits), np.int64
    ).reshape(-1, 3)
