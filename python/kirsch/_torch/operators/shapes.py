"""Views, and the operators that join, pad or repeat tensors."""

from collections.abc import Sequence
from functools import partial

from ... import _builder as kb
from ..._builder import Extent, Span, Tensor, with_item
from ..._builder import formula as f
from ..._builder.sizes import FARTHEST, known
from . import factors
from .pointwise import to_type
from .registry import operator
from .types import Operand, number

view = partial(operator, is_view=True)


def axis_of(x: Tensor, dim: int) -> int:
    """A tensor with no dimensions is taken to have one."""
    return dim % max(x.rank, 1)


view("alias", "detach", "lift_fresh")(lambda dtype, x: x)
# Pooling uses it to set the strides of unit dimensions, and `obstacle_to` lets no other use through.
view("as_strided")(lambda dtype, x, *layout: x)
view("view.default", "_unsafe_view")(lambda dtype, x, shape: factors.reshape(x, shape))
view("_reshape_alias")(lambda dtype, x, shape, strides: factors.reshape(x, shape))
view("permute")(lambda dtype, x, order: factors.permute(x, [x.axis(d) for d in order]))
view("t")(lambda dtype, x: factors.permute(x, range(x.rank)[::-1]))
view("unsqueeze")(lambda dtype, x, dim: kb.expand_dims(x, [dim]))


@view("transpose.int")
def transpose(dtype: str, x: Tensor, first: int, second: int) -> Tensor:
    a, b = axis_of(x, first), axis_of(x, second)
    return factors.permute(x, [b if d == a else a if d == b else d for d in range(x.rank)])


@view("squeeze.default", "squeeze.dim", "squeeze.dims")
def squeeze(dtype: str, x: Tensor, dims: int | Sequence[int] | None = None) -> Tensor:
    listed = range(x.rank) if dims is None else [dims] if isinstance(dims, int) else dims
    axes = {axis_of(x, d) for d in listed}
    return factors.reshape(x, [n for d, n in enumerate(x.shape) if not (d in axes and n == 1)])


@view("expand")
def expand(dtype: str, x: Tensor, shape: Sequence[Extent], implicit: bool) -> Tensor:
    return kb.broadcast_to(x, [1 if known(extent) == -1 else extent for extent in shape])


def _span_of(extent: Extent, start: Extent | None, end: Extent | None, step: Extent) -> Span:
    is_to_the_end = end is None or (known(end) or 0) >= FARTHEST
    last = extent if end is None or is_to_the_end else end
    return kb.span_between(0 if start is None else start, last, int(step), extent)


@view("slice.Tensor")
def slice_(dtype: str, x: Tensor, dim: int, start: Extent | None, end: Extent | None, step: Extent) -> Tensor:
    return kb.sliced(x, {x.axis(dim): _span_of(x.shape[dim], start, end, step)})


def _position(index: Extent, extent: Extent) -> Extent:
    position = index + extent if index < 0 else index
    kb.require(0 <= position < extent, f"index {index} is out of range")
    return position


@view("select.int")
def select(dtype: str, x: Tensor, dim: int, index: Extent) -> Tensor:
    axis, position = x.axis(dim), _position(index, x.shape[dim])
    return kb.let(with_item(x.shape, axis), x.dtype, lambda at: x[[*at[:axis], position, *at[axis:]]])


@view("unbind.int")
def unbind(dtype: str, x: Tensor, dim: int) -> list[Tensor]:
    return [select(dtype, x, dim, n) for n in range(x.shape[dim])]


@view("split.Tensor", "unsafe_split.Tensor")
def split(dtype: str, x: Tensor, length: Extent, dim: int) -> list[Tensor]:
    whole = max(int(-(-x.shape[dim] // length)) - 1, 0)
    return kb.split(x, [*[length] * whole, x.shape[dim] - whole * length], dim)


view("split_with_sizes", "unsafe_split_with_sizes")(lambda dtype, x, lengths, dim: kb.split(x, lengths, dim))


@view("unfold")
def unfold(dtype: str, x: Tensor, dim: int, size: int, step: int) -> Tensor:
    axis = x.axis(dim)
    shape = [*with_item(x.shape, axis, (x.shape[axis] - size) // step + 1), size]
    return kb.let(shape, x.dtype, lambda at: x[with_item(at[:-1], axis, step * at[axis] + at[-1])])


@view("diagonal.default")
def diagonal(dtype: str, x: Tensor, offset: int, first: int, second: int) -> Tensor:
    starts = {x.axis(first): max(-offset, 0), x.axis(second): max(offset, 0)}
    others = [d for d in range(x.rank) if d not in starts]
    length = max(min(x.shape[d] - start for d, start in starts.items()), 0)

    def body(at: list[f.Expr]) -> f.Value:
        return x[[at[-1] + starts[d] if d in starts else at[others.index(d)] for d in range(x.rank)]]

    return kb.let([*(x.shape[d] for d in others), length], x.dtype, body)


@operator("cat")
def cat(dtype: str, parts: Sequence[Tensor], dim: int) -> Tensor:
    """An empty vector may stand among tensors of any shape."""
    kept = [x for x in parts if x.rank != 1 or known(x.shape[0]) != 0] or parts
    return kb.concatenate([to_type(dtype, x) for x in kept], dim)


operator("stack")(lambda dtype, parts, dim: kb.stack([to_type(dtype, x) for x in parts], dim))


def _with_span(x: Tensor | None, shape: Sequence[Extent], part: Tensor, axis: int, span: Span) -> Tensor:
    """`x`, or zeros, with `part` in the place of a slice."""

    def body(at: list[f.Expr]) -> f.Value:
        other, offset = x[at] if x else number(0, part.dtype), at[axis] - span.start
        value = f.pad(part[with_item(at, axis, offset // span.step)], other)
        return value if span.step == 1 else f.where(offset % span.step == 0, value, other)

    return kb.let(shape, part.dtype, body)


@operator("slice_scatter")
def slice_scatter(
    dtype: str, x: Tensor, part: Tensor, dim: int, start: Extent | None, end: Extent | None, step: Extent
) -> Tensor:
    span = _span_of(x.shape[dim], start, end, step)
    return _with_span(x, x.shape, to_type(dtype, part), x.axis(dim), span)


@operator("slice_backward")
def slice_backward(
    dtype: str, part: Tensor, shape: Sequence[Extent], dim: int, start: Extent, end: Extent, step: Extent
) -> Tensor:
    return _with_span(None, shape, part, dim % len(shape), _span_of(shape[dim], start, end, step))


def _with_position(
    x: Tensor | None, shape: Sequence[Extent], part: Tensor, dim: int, index: Extent
) -> Tensor:
    axis = dim % len(shape)
    return _with_span(x, shape, kb.expand_dims(part, [axis]), axis, Span(_position(index, shape[axis]), 1))


@operator("select_scatter")
def select_scatter(dtype: str, x: Tensor, part: Tensor, dim: int, index: Extent) -> Tensor:
    return _with_position(x, x.shape, to_type(dtype, part), dim, index)


@operator("select_backward")
def select_backward(dtype: str, part: Tensor, shape: Sequence[Extent], dim: int, index: Extent) -> Tensor:
    return _with_position(None, shape, part, dim, index)


def _pad(mode: str, dtype: str, x: Tensor, amounts: Sequence[Extent], value: Operand = 0) -> Tensor:
    kb.require(mode == "constant" or all(n >= 0 for n in amounts), "it crops as well as repeats")
    sides = {x.rank - 1 - n: (amounts[2 * n], amounts[2 * n + 1]) for n in range(len(amounts) // 2)}
    return kb.pad(x, sides, mode, number(value, dtype))


operator("constant_pad_nd")(partial(_pad, "constant"))
operator(*(f"reflection_pad{rank}d" for rank in (1, 2, 3)))(partial(_pad, "reflect"))
operator(*(f"replication_pad{rank}d" for rank in (1, 2, 3)))(partial(_pad, "edge"))


@operator("repeat")
def repeat(dtype: str, x: Tensor, counts: Sequence[Extent]) -> Tensor:
    return kb.tile(kb.expand_dims(x, range(len(counts) - x.rank)), counts)


@operator("flip")
def flip(dtype: str, x: Tensor, dims: Sequence[int]) -> Tensor:
    return kb.sliced(x, {x.axis(d): Span(x.shape[d] - 1, x.shape[d], -1) for d in dims if x.rank})


@operator("roll")
def roll(dtype: str, x: Tensor, shifts: Sequence[Extent], dims: Sequence[int]) -> Tensor:
    if not dims:
        return kb.reshape(roll(dtype, kb.reshape(x, [-1]), shifts, [0]), x.shape)
    for shift, dim in zip(shifts, dims, strict=True):
        moved = shift % x.shape[dim]
        x = kb.concatenate(kb.split(x, [x.shape[dim] - moved, moved], dim)[::-1], dim)
    return x


operator("tril")(lambda dtype, x, offset: kb.triangle(x, offset, is_upper=False))
operator("triu")(lambda dtype, x, offset: kb.triangle(x, offset, is_upper=True))
