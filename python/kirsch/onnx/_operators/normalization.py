"""Softmax and the normalisations."""

import operator as python
from functools import reduce

from ... import _builder as kb
from ..._builder import Extent, Tensor, astype, elementwise, require, require_one_type, with_item
from ..._builder import formula as f
from ..._builder.normalization import scaled
from ..._builder.reductions import float_mean
from ..._builder.sizes import is_empty, key_of
from ..._builder.types import compute_type
from .elementwise import scalar
from .registry import Call, Operator, operator
from .shapes import reshape, with_zeros_from

_FLOAT = 1  # ONNX's number for f32.
_RUNTIME_EPSILON = 1e-12


def softmax_axes(x: Tensor, axis: int | None, version: int) -> range:
    """Before opset 13, they were all from `axis` on."""
    first = x.axis((1 if version < 13 else -1) if axis is None else axis)
    return range(first, x.rank if version < 13 else first + 1)


@operator("Softmax")
def softmax(x: Tensor, *, axis: int | None = None, call: Call) -> Tensor:
    return kb.softmax(x, softmax_axes(x, axis, call.version))


@operator("LogSoftmax")
def log_softmax(x: Tensor, *, axis: int | None = None, call: Call) -> Tensor:
    return kb.log_softmax(x, softmax_axes(x, axis, call.version))


@operator("Hardmax")
def hardmax(x: Tensor, *, axis: int | None = None, call: Call) -> Tensor:
    axes = softmax_axes(x, axis, call.version)
    if is_empty(x.shape):
        return x
    first = kb.reduced("argmax", [x], axes, dtype="i64")

    def body(at: list[f.Expr]) -> f.Value:
        return f.f32(
            first.broadcast(at) == f.flat_position([at[d] for d in axes], [x.shape[d] for d in axes])
        )

    return kb.let(x.shape, x.dtype, body)


def _per_channel(x: Tensor, *vectors: Tensor) -> list[Tensor]:
    channels = x.shape[1] if x.rank > 1 else 1
    require(
        all(t.shape == (channels,) for t in vectors), f"it needs one value for each of {channels} channels"
    )
    return [kb.reshape(t, [channels] + [1] * (x.rank - 2)) for t in vectors]


@operator("LayerNormalization", most_outputs=3, allowed={"stash_type": [_FLOAT]})
def layer_normalization(
    x: Tensor,
    scale: Tensor,
    bias: Tensor | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = _FLOAT,
) -> tuple[Tensor, ...]:
    standard, *statistics = kb.standardized(x, range(x.axis(axis), x.rank), scalar(epsilon))
    return scaled(standard, scale, bias, x.dtype), *(astype(t, "f32") for t in statistics)


# ONNX Runtime has the second in the default domain.
@operator("RMSNormalization", allowed={"stash_type": [_FLOAT]})
@operator("SimplifiedLayerNormalization", most_outputs=2, allowed={"stash_type": [_FLOAT]})
def rms_normalization(
    x: Tensor, scale: Tensor, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = _FLOAT
) -> tuple[Tensor, Tensor]:
    normal, inverse = kb.root_mean_square_scaled(x, range(x.axis(axis), x.rank), scalar(epsilon))
    return scaled(normal, scale, None, scale.dtype), astype(inverse, "f32")


def _sum_of(*terms: Tensor | None) -> Tensor:
    require_one_type(*terms)
    return elementwise(lambda *values: reduce(python.add, values), *filter(None, terms))


@operator("com.microsoft.SkipLayerNormalization", most_outputs=4)
def skip_layer_normalization(
    x: Tensor,
    skip: Tensor,
    gamma: Tensor,
    beta: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    epsilon: float = _RUNTIME_EPSILON,
) -> tuple[Tensor, ...]:
    total = _sum_of(x, skip, bias)
    return *layer_normalization(total, gamma, beta, epsilon=epsilon), total


@operator("com.microsoft.SkipSimplifiedLayerNormalization", most_outputs=4)
def skip_simplified_layer_normalization(
    x: Tensor, skip: Tensor, gamma: Tensor, bias: Tensor | None = None, *, epsilon: float = _RUNTIME_EPSILON
) -> tuple[Tensor, ...]:
    total = _sum_of(x, skip, bias)
    result, inverse = rms_normalization(total, gamma, epsilon=epsilon)
    return result, kb.full(inverse.shape, 0, "f32"), inverse, total


@operator("com.microsoft.EmbedLayerNormalization", most_outputs=3)
def embed_layer_normalization(
    ids: Tensor,
    segment_ids: Tensor | None,
    words: Tensor,
    positions: Tensor,
    segments: Tensor | None,
    gamma: Tensor,
    beta: Tensor,
    mask: Tensor | None = None,
    position_ids: Tensor | None = None,
    *,
    epsilon: float = _RUNTIME_EPSILON,
    mask_index_type: int = 1,
) -> tuple[Tensor, ...]:
    require(ids.rank == 2, "its ids must have a batch and a length")
    require(
        position_ids or ids.shape[1] <= positions.shape[0],
        f"it has embeddings for {positions.shape[0]} positions",
    )
    total = _sum_of(
        kb.take(words, ids, 0),
        kb.take(positions, position_ids, 0)
        if position_ids
        else kb.sliced(positions, {0: kb.Span(0, ids.shape[1])}),
        kb.take(segments, segment_ids, 0) if segments and segment_ids else None,
    )
    lengths = (
        kb.reduced("sum", [mask], [1], lambda bit: f.i32(bit == 1), dtype="i32", keepdims=False)
        if mask
        else kb.full(ids.shape[:1], 0, "i32")
    )
    return layer_normalization(total, gamma, beta, epsilon=epsilon)[0], lengths, total


@operator("InstanceNormalization")
def instance_normalization(x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float = 1e-5) -> Tensor:
    scale, bias = _per_channel(x, scale, bias)
    return scaled(kb.standardized(x, range(2, x.rank), scalar(epsilon))[0], scale, bias, x.dtype)


def _with_groups_apart(x: Tensor, count: int) -> Tensor:
    return kb.reshape(x, [x.shape[0], count, x.shape[1] // count, *x.shape[2:]])


@operator("GroupNormalization", allowed={"stash_type": [_FLOAT]})
def group_normalization(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    *,
    num_groups: int,
    epsilon: float = 1e-5,
    stash_type: int = _FLOAT,
    call: Call,
) -> Tensor:
    grouped = _with_groups_apart(x, num_groups)
    if call.version < 21:  # It had a scale and a bias for each group.
        return kb.reshape(instance_normalization(grouped, scale, bias, epsilon=epsilon), x.shape)
    standard = kb.standardized(grouped, range(2, grouped.rank), scalar(epsilon))[0]
    scale, bias = _per_channel(x, scale, bias)
    return scaled(kb.reshape(standard, x.shape), scale, bias, x.dtype)


def _normalize_in_groups(
    x: Tensor,
    grouped: list[Extent],
    scale: Tensor,
    bias: Tensor,
    shape: list[Extent],
    *,
    epsilon: float = 1e-5,
) -> Tensor:
    groups = reshape(x, grouped)
    are_channels = (
        x.rank > 1
        and groups.rank > 2
        and key_of(groups.shape[:1]) == key_of(x.shape[:1])
        and groups.shape[1] > 0
    )
    shape = with_zeros_from(groups.shape, shape)
    if are_channels and x.shape[1] % groups.shape[1] == 0:
        groups = _with_groups_apart(x, int(groups.shape[1]))
    return kb.reshape(instance_normalization(groups, scale, bias, epsilon=epsilon), shape)


# Stands for an InstanceNormalization between two Reshapes, which is how a group normalisation is exported.
IN_GROUPS = Operator("InstanceNormalization", _normalize_in_groups, sizes=["grouped", "shape"])


@operator("BatchNormalization", most_outputs=3, allowed={"spatial": [1]})
def batch_normalization(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    average: Tensor,
    variance: Tensor,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    spatial: int = 1,
    training_mode: int = 0,
) -> tuple[Tensor, ...]:
    dtype, running = compute_type(x.dtype), []
    if training_mode:
        axes = [0, *range(2, x.rank)]
        center = float_mean([x], axes)
        own = [
            kb.reshape(t, [-1]) for t in (center, float_mean([x, center], axes, lambda a, b: (a - b) ** 2))
        ]
        for old, new in zip((average, variance), own, strict=True):
            mixed = elementwise(lambda a, b: a * momentum + b * (1 - momentum), old, new)
            running.append(astype(mixed, old.dtype))
        average, variance = own
    scale, bias, average, variance = _per_channel(x, scale, bias, average, variance)
    factor = elementwise(
        lambda a, b: f.call(dtype, a / f.sqrt(b + scalar(epsilon))), scale, variance, dtype=dtype
    )

    def function(value: f.Expr, center: f.Expr, times: f.Expr, shift: f.Expr) -> f.Value:
        return (value - f.call(dtype, center)) * times + f.call(dtype, shift)

    return elementwise(function, x, average, factor, bias, dtype=x.dtype), *running


@operator("LpNormalization", allowed={"p": [1, 2]})
def lp_normalization(x: Tensor, *, axis: int = -1, p: int = 2) -> Tensor:
    wide, axes = kb.widened(x), [x.axis(axis)]
    norm = (
        kb.reduced("sum", [wide], axes, abs)
        if p == 1
        else kb.reduced("sum", [wide], axes, lambda a: a**2, f.sqrt)
    )
    return elementwise(lambda a, b: f.where(b == 0, 0, a / b), wide, norm, dtype=x.dtype)


@operator("LRN")
def local_response_normalization(
    x: Tensor, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0
) -> Tensor:
    require(size > 0, "its size must be at least 1")
    k = f.index("k", size)

    def body(at: list[f.Expr]) -> f.Value:
        total = f.total([k], f.pad(x[with_item(at, 1, at[1] + k - (size - 1) // 2)], 0) ** 2)
        return x[at] / (scalar(bias) + scalar(alpha) / size * total) ** scalar(beta)

    return kb.let(x.shape, x.dtype, body)
