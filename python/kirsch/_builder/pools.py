"""Maxima, means and norms over a window."""

import math
import operator
from functools import reduce

from . import formula as f
from .checks import require
from .tensor import Tensor, let
from .types import compute_type, highest, is_float, lowest
from .windows import Window


def max_pool(x: Tensor, window: Window) -> Tensor:
    outside = f.literal(lowest(x.dtype), x.dtype)
    shape = [*x.shape[:2], *window.counts]
    return let(shape, x.dtype, lambda at: f.reduce("max", window.taps, window.read(x, at, outside)))


def max_positions(x: Tensor, maxima: Tensor, window: Window) -> Tensor:
    """Where each window first has its maximum, counted row-major within one channel."""

    def body(at: list[f.Expr]) -> f.Value:
        value, positions = window.read(x, at, f.literal(0, x.dtype)), window.positions(at[2:])
        is_found = (
            (value == maxima[at]) | f.call("isnan", value) if is_float(x.dtype) else value == maxima[at]
        )
        for position, extent in zip(positions, x.shape[2:], strict=True):
            is_found &= f.is_within(position, 0, extent)
        flat = f.i64(f.flat_position(positions, x.shape[2:]))
        return f.reduce("min", window.taps, f.where(is_found, flat, f.literal(highest("i64"), "i64")))

    return let(maxima.shape, "i64", body)


def window_areas(window: Window, dtype: str, *, counts_padding: bool) -> Tensor | int:
    """How many elements each window has: one number, if they all have as many."""

    def area(at: list[f.Expr]) -> f.Value:
        inside = [
            f.is_within(position, *((-s.before, s.extent + s.after) if counts_padding else (0, s.extent)))
            for s, position in zip(window.slides, window.positions(at), strict=True)
        ]
        return f.total(window.taps, f.call(dtype, reduce(operator.and_, inside)))

    is_whole = not window.may_overhang or (counts_padding and not any(s.rounds_up for s in window.slides))
    return math.prod(s.size for s in window.slides) if is_whole else let(window.counts, dtype, area)


def average_pool(x: Tensor, window: Window, *, counts_padding: bool) -> Tensor:
    dtype = compute_type(x.dtype)
    areas = window_areas(window, dtype, counts_padding=counts_padding)

    def body(at: list[f.Expr]) -> f.Value:
        divisor = areas[at[2:]] if isinstance(areas, Tensor) else f.literal(areas, dtype)
        return f.total(window.taps, window.read(x, at, 0)) / divisor

    return let([*x.shape[:2], *window.counts], x.dtype, body)


def root(total: f.Value, p: int) -> f.Value:
    require(p >= 1, "its p must be at least 1")
    return total ** (1 / p)


def norm_pool(x: Tensor, window: Window, p: int) -> Tensor:
    shape = [*x.shape[:2], *window.counts]
    return let(shape, x.dtype, lambda at: root(f.total(window.taps, abs(window.read(x, at, 0)) ** p), p))
