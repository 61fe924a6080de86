"""Operators that pick, place, join or pad elements."""

from ... import _builder as kb
from ..._builder import Extent, Tensor, require, require_one_type, with_item
from ..._builder import formula as f
from ..._builder.indexing import require_fit, require_positions
from ..._builder.sizes import is_empty, key_of, must_equal
from .registry import Call, one_number, operator

_REDUCTIONS = {"none": "", "add": "sum", "mul": "prod", "max": "max", "min": "min"}


@operator("Slice", sizes=["starts", "ends"], static=["axes", "steps"])
def slice_(
    x: Tensor,
    starts: list[Extent],
    ends: list[Extent],
    axes: list[int] | None = None,
    steps: list[int] | None = None,
) -> Tensor:
    axes = list(range(len(starts))) if axes is None else axes
    steps = [1] * len(starts) if steps is None else steps
    require(
        len(starts) == len(ends) == len(axes) == len(steps),
        "its starts, ends, axes and steps must be as many",
    )
    cuts = zip(map(x.axis, axes), starts, ends, steps, strict=True)
    return kb.sliced(
        x, {axis: kb.span_between(start, end, step, x.shape[axis]) for axis, start, end, step in cuts}
    )


@operator("Split", sizes=["split"], most_outputs=None)
def split_(
    x: Tensor, split: list[Extent] | None = None, *, axis: int = 0, num_outputs: int = 0, call: Call
) -> tuple[Tensor, ...]:
    extent, count = x.shape[x.axis(axis)], num_outputs or call.output_count
    require(count == call.output_count, f"its num_outputs is {count}, but it has {call.output_count}")
    if not split:
        each = -(-extent // count) if call.version >= 18 else extent // count
        split = [max(min(each, extent - n * each), 0) for n in range(count)]
    require(len(split) == count, f"{extent} is not {count} parts of {split}")
    return tuple(kb.split(x, split, axis))


@operator("Concat")
def concat(*parts: Tensor, axis: int) -> Tensor:
    return kb.concatenate(parts, axis)


@operator("Pad", sizes=["pads"], static=["axes"], allowed={"mode": ["constant", "reflect", "edge", "wrap"]})
def pad(
    x: Tensor,
    pads: list[Extent],
    constant_value: Tensor | None = None,
    axes: list[int] | None = None,
    *,
    mode: str = "constant",
    value: float = 0.0,
) -> Tensor:
    axes = list(range(x.rank) if axes is None else map(x.axis, axes))
    require(len(pads) == 2 * len(axes), f"it needs two pads for each of {len(axes)} axes, not {pads}")
    outside = f.literal(value, x.dtype)
    if mode == "constant" and constant_value and not is_empty(constant_value.shape):
        require_one_type(x, constant_value)
        outside = constant_value.only()
    return kb.pad(x, {axis: (pads[n], pads[n + len(axes)]) for n, axis in enumerate(axes)}, mode, outside)


@operator("Gather")
def gather(x: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    return kb.take(x, indices, axis)


@operator("GatherElements")
def gather_elements(x: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    return kb.take_along_axis(x, indices, axis)


def _subscript_count(x: Tensor, indices: Tensor, batch_dims: int = 0) -> int:
    require_positions(indices)
    count = int(indices.shape[-1]) if indices.rank > batch_dims >= 0 else 0
    require(
        0 < count <= x.rank - batch_dims, "its indices' last axis must hold some of its data's subscripts"
    )
    return count


@operator("GatherND")
def gather_nd(x: Tensor, indices: Tensor, *, batch_dims: int = 0) -> Tensor:
    count, end = _subscript_count(x, indices, batch_dims), indices.rank - 1
    require(
        all(map(must_equal, x.shape[:batch_dims], indices.shape)),
        "its data and its indices must have one batch",
    )

    def body(at: list[f.Expr]) -> f.Value:
        return x[(*at[:batch_dims], *(indices[(*at[:end], k)] for k in range(count)), *at[end:])]

    return kb.let([*indices.shape[:-1], *x.shape[batch_dims + count :]], x.dtype, body)


@operator("ScatterND", allowed={"reduction": _REDUCTIONS})
def scatter_nd(x: Tensor, indices: Tensor, updates: Tensor, *, reduction: str = "none") -> Tensor:
    require_one_type(x, updates)
    count = _subscript_count(x, indices)
    shape = [*indices.shape[:-1], *x.shape[count:]]
    require(
        updates.rank == len(shape) and all(map(must_equal, updates.shape, shape)),
        f"its updates must have shape {shape}",
    )
    columns = [kb.take(indices, kb.constant(k), -1) for k in range(count)]
    positions = [kb.checked_positions(c, n, x.name) for c, n in zip(columns, x.shape, strict=False)]
    return kb.scatter(x, positions, updates, _REDUCTIONS[reduction])


@operator("Scatter", allowed={"reduction": ["none"]})
@operator("ScatterElements", allowed={"reduction": _REDUCTIONS})
def scatter_elements(
    x: Tensor, indices: Tensor, updates: Tensor, *, axis: int = 0, reduction: str = "none"
) -> Tensor:
    require_one_type(x, updates)
    axis = x.axis(axis)
    require_fit(x, indices, axis)
    require(
        updates.rank == x.rank and all(map(must_equal, updates.shape, indices.shape)),
        "its updates must have its indices' shape",
    )
    own = [kb.let(indices.shape, "i64", lambda at, d=d: at[d]) for d in range(x.rank)]  # type: ignore[misc]
    positions = with_item(own, axis, kb.checked_positions(indices, x.shape[axis], x.name))
    return kb.scatter(x, positions, updates, _REDUCTIONS[reduction])


@operator("TensorScatter", allowed={"mode": ["linear", "circular"]})
def tensor_scatter(
    cache: Tensor, update: Tensor, starts: Tensor | None = None, *, axis: int = -2, mode: str = "linear"
) -> Tensor:
    require_one_type(cache, update)
    axis = cache.axis(axis)
    length, room = update.shape[axis], cache.shape[axis]
    require(
        axis > 0 and key_of(update.shape) == key_of(with_item(cache.shape, axis, length)) and length <= room,
        f"its update must fit in its cache, and differ from it only in axis {axis}, which is not the batch",
    )
    if starts and mode == "linear":
        starts = kb.checked_positions(
            kb.elementwise(lambda n: f.where(n < 0, room + 1, n), starts), room - length + 1, "write_indices"
        )

    def body(at: list[f.Expr]) -> f.Value:
        position = at[axis] - starts[at[0]] if starts else at[axis]
        return f.pad(
            update[with_item(at, axis, position % room if mode == "circular" else position)], cache[at]
        )

    return kb.let(cache.shape, cache.dtype, body)


@operator("OneHot", sizes=["depth"])
def one_hot(indices: Tensor, depth: Extent | float, values: Tensor, *, axis: int = -1) -> Tensor:
    count = one_number(depth)
    extent = int(count) if isinstance(count, float) else count
    require(values.shape == (2,), "it needs two values")
    require(-indices.rank - 1 <= axis <= indices.rank, f"axis {axis} is out of range for its result")
    axis %= indices.rank + 1

    def body(at: list[f.Expr]) -> f.Value:
        position = f.i64(indices[with_item(at, axis)])
        return f.where((position == at[axis]) | (position == at[axis] - extent), values[1], values[0])

    return kb.let([*indices.shape[:axis], extent, *indices.shape[axis:]], values.dtype, body)


@operator("ReverseSequence")
def reverse_sequence(x: Tensor, lengths: Tensor, *, batch_axis: int = 1, time_axis: int = 0) -> Tensor:
    batch_axis, time_axis = x.axis(batch_axis), x.axis(time_axis)
    require(
        lengths.rank == 1 and must_equal(lengths.shape[0], x.shape[batch_axis]),
        "it needs a length for each sequence",
    )

    def body(at: list[f.Expr]) -> f.Value:
        length, time = lengths[at[batch_axis]], at[time_axis]
        return x[with_item(at, time_axis, f.where(time < length, length - 1 - time, time))]

    return kb.let(x.shape, x.dtype, body)


@operator("Trilu")
def trilu(x: Tensor, k: Tensor | None = None, *, upper: int = 1) -> Tensor:
    return kb.triangle(x, k.only() if k else 0, is_upper=bool(upper))
