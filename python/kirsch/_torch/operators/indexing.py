"""Operators whose positions are data. One that is out of range fails the kernel's call."""

import operator as python
from collections.abc import Sequence
from functools import partial
from typing import Any

from ... import _builder as kb
from ..._builder import Extent, Span, Tensor, require, with_item
from ..._builder import formula as f
from .pointwise import full, pointwise, to_type, where
from .registry import operator
from .types import Operand, element

_REDUCTIONS = {"add": "sum", "sum": "sum", "multiply": "prod", "prod": "prod", "amax": "max", "amin": "min"}


def from_the_start(positions: Tensor, extent: Extent) -> Tensor:
    """Puts negative ones out of range, where the language would count them from the end."""
    return kb.elementwise(lambda n: f.where(n < 0, extent, f.i64(n)), positions, dtype="i64")


def _as_vector(x: Tensor) -> Tensor:
    return x if x.rank else kb.reshape(x, [1])


@operator("embedding")
def embedding(dtype: str, table: Tensor, positions: Tensor, *for_the_gradient: Any) -> Tensor:
    return kb.take(table, from_the_start(positions, table.shape[0]), 0)


@operator("embedding_dense_backward")
def embedding_backward(
    dtype: str, gradient: Tensor, positions: Tensor, rows: Extent, padding: Extent, by_frequency: bool
) -> Tensor:
    require(not by_frequency, "it scales by frequency")
    over = f.indices("k", positions.shape)

    def body(at: list[f.Expr]) -> f.Value:
        return f.total(over, f.where(positions[over] == at[0], gradient[(*over, at[1])], 0))

    sums = kb.let([rows, gradient.shape[-1]], dtype, body)
    return (
        sums if padding < 0 else kb.let(sums.shape, dtype, lambda at: f.where(at[0] == padding, 0, sums[at]))
    )


@operator("index_select.default")
def index_select(dtype: str, x: Tensor, dim: int, positions: Tensor) -> Tensor:
    return kb.take(x, from_the_start(_as_vector(positions), x.shape[x.axis(dim)]), dim)


@operator("gather.default")
def gather(dtype: str, x: Tensor, dim: int, positions: Tensor, sparse_grad: bool) -> Tensor:
    x = _as_vector(x)
    taken = kb.take_along_axis(x, from_the_start(_as_vector(positions), x.shape[dim]), dim)
    return kb.reshape(taken, positions.shape)


class _Selection:
    """What `x[a, :, b]` picks. The positions' shape stands for the axes that they index, or in front of all
    if those are not neighbours."""

    def __init__(self, x: Tensor, indices: Sequence[Tensor | None]) -> None:
        self.positions = {axis: index for axis, index in enumerate(indices) if index}
        require(all(p.dtype in ("i32", "i64") for p in self.positions.values()), "it selects by a mask")
        axes = list(self.positions)
        self.others = [d for d in range(x.rank) if d not in axes]
        self.common = kb.broadcast_shape(p.shape for p in self.positions.values())
        self.start = axes[0] if axes[-1] - axes[0] < len(axes) else 0
        self.end = self.start + len(self.common)
        rest = [x.shape[d] for d in self.others]
        self.shape = [*rest[: self.start], *self.common, *rest[self.start :]]


@operator("index.Tensor", "_unsafe_index.Tensor")
def index(dtype: str, x: Tensor, indices: Sequence[Tensor | None]) -> Tensor:
    picked = _Selection(x, indices)

    def body(at: list[f.Expr]) -> f.Value:
        point = dict(zip(picked.others, at[: picked.start] + at[picked.end :], strict=True))
        point |= {axis: p.broadcast(at[picked.start : picked.end]) for axis, p in picked.positions.items()}
        return x[[point[d] for d in range(x.rank)]]

    return kb.let(picked.shape, dtype, body)


@operator("index_put", "_unsafe_index_put")
def index_put(
    dtype: str, x: Tensor, indices: Sequence[Tensor | None], values: Tensor, accumulate: bool
) -> Tensor:
    given = [(axis, index) for axis, index in enumerate(indices) if index]
    if len(given) == 1 and given[0][1].dtype == "bool" and values.rank == 0:
        axis, mask = given[0]
        mask = kb.reshape(mask, [*mask.shape, *[1] * (x.rank - axis - mask.rank)])
        return where(dtype, mask, pointwise(python.add, dtype, x, values) if accumulate else values, x)
    picked = _Selection(x, indices)
    rank = len(picked.shape)
    values = kb.reshape(values, values.shape[max(values.rank - rank, 0) :])
    first = [*range(picked.start, picked.end), *range(picked.start), *range(picked.end, rank)]
    updates = kb.transpose(kb.broadcast_to(to_type(dtype, values), picked.shape), first)
    positions = [
        kb.broadcast_to(kb.checked_positions(p, x.shape[axis], x.name), picked.common)
        for axis, p in picked.positions.items()
    ]
    order = [*picked.positions, *picked.others]
    result = kb.scatter(kb.transpose(x, order), positions, updates, "sum" if accumulate else "")
    return kb.transpose(result, [order.index(d) for d in range(x.rank)])


def _counting(shape: Sequence[Extent], axis: int) -> Tensor:
    return kb.let(shape, "i64", lambda at: at[axis])


@operator("scatter.src", "scatter.value", "scatter.reduce", "scatter.value_reduce", "scatter_reduce.two")
def scatter(
    dtype: str,
    x: Tensor,
    dim: int,
    positions: Tensor,
    source: Operand,
    reduce: str = "",
    include_self: bool = True,
) -> Tensor:
    require(include_self and reduce != "mean", "it counts what arrives")
    whole, positions = _as_vector(x), _as_vector(positions)
    axis, shape = whole.axis(dim), positions.shape
    if isinstance(source, Tensor):
        updates = kb.sliced(_as_vector(source), {d: Span(0, extent) for d, extent in enumerate(shape)})
    else:
        updates = full(dtype, shape, source)
    own = kb.checked_positions(from_the_start(positions, whole.shape[axis]), whole.shape[axis], x.name)
    places = with_item([_counting(shape, d) for d in range(whole.rank)], axis, own)
    return kb.reshape(kb.scatter(whole, places, updates, reduce and _REDUCTIONS[reduce]), x.shape)


operator("scatter_add.default")(partial(scatter, reduce="sum"))


@operator("nll_loss_backward", "nll_loss2d_backward")
def nll_loss_backward(
    dtype: str,
    gradient: Tensor,
    x: Tensor,
    target: Tensor,
    weights: Tensor | None,
    reduction: int,
    ignored: Extent,
    total_weight: Tensor,
) -> Tensor:
    """PyTorch's decomposition is a scatter, which would take a pass of its own."""
    axis, is_mean = min(x.rank - 1, 1), reduction == 1
    scale = pointwise(lambda a, b: -a / b, dtype, gradient, total_weight if is_mean else 1)

    def body(at: list[f.Expr]) -> f.Value:
        place: f.Subscripts = with_item(at, axis) or [f.i64(0)]
        wanted, value = target.broadcast(place), element(scale, place, dtype)
        value = value * weights[at[axis]] if weights else value
        return f.where((wanted == at[axis]) & (wanted != ignored), value, 0)

    return kb.let(x.shape, dtype, body)
