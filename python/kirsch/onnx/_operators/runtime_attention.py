"""The attention operators of ONNX Runtime's own domain, as its CPU provider computes them."""

import operator as python
from collections.abc import Callable

from ... import _builder as kb
from ..._builder import Extent, Tensor, require, require_one_type
from ..._builder import formula as f
from ..._builder.attention import join_heads, score, split_heads
from ..._builder.sizes import known, maximum, must_equal
from .attention import allowed_only, capped, require_broadcast, rotated, with_past
from .contractions import scaled_product_plus
from .normalization import rms_normalization
from .registry import one_number, operator

_MASKED_SCORE = -10000.0


def _padding_test(mask: Tensor, batch: Extent, keys: Extent) -> Callable[[list[f.Expr]], f.Value]:
    """Whether a key counts, for the subscripts of a score."""
    require(mask.rank in (1, 2, 3), "its mask must have 1, 2 or 3 dimensions")
    if mask.rank > 1:
        require(must_equal(mask.shape[-1], keys), f"its mask must have {keys} keys")
        return lambda at: mask.broadcast([at[0], *at[4 - mask.rank + 1 :]]) > 0
    if mask.shape[0] == batch:
        return lambda at: at[3] < mask[at[0]]
    require(mask.shape[0] == 2 * batch, "its mask must have an end for each batch, and then perhaps a start")
    return lambda at: (at[3] < mask[at[0]]) & (at[3] >= mask[at[0] + batch])


def _masked_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    bias: Tensor | None,
    *,
    mask_filter_value: float = _MASKED_SCORE,
    scale: float = 0.0,
    unidirectional: int = 0,
) -> Tensor:
    batch, _, length, _ = query.shape
    keys = key.shape[2]
    counts = mask and _padding_test(mask, batch, keys)
    if bias:
        require_broadcast(bias, (*query.shape[:3], keys), "attention bias")

    def adjust(product: f.Value, at: list[f.Expr]) -> f.Value:
        product = product + bias.broadcast(at) if bias else product
        product = product + f.f32(f.where(counts(at), 0, mask_filter_value)) if counts else product
        return allowed_only(product, [at[3] <= at[2] + (keys - length)] * bool(unidirectional))

    return join_heads(kb.attend(score(query, key, scale or None, adjust), value, may_be_empty=False)[0])


_MASKING = {"mask_filter_value": float, "scale": float, "unidirectional": int}


@operator(
    "com.microsoft.Attention",
    most_outputs=2,
    more_attributes=_MASKING,
    allowed={"do_rotary": [0], "past_present_share_buffer": [0]},
)
def attention(
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    past: Tensor | None = None,
    attention_bias: Tensor | None = None,
    *,
    num_heads: int,
    qkv_hidden_sizes: list[int] | None = None,
    do_rotary: int = 0,
    past_present_share_buffer: int = 0,
    rotary_embedding_dim: int = 0,
    **masking: float,
) -> tuple[Tensor, ...]:
    require(weights.rank == 2, "its weights must be a matrix")
    widths = qkv_hidden_sizes or [int(weights.shape[1]) // 3] * 3
    biases = kb.split(bias, widths, 0) if bias else [None] * 3
    parts = zip(kb.split(weights, widths, 1), biases, strict=True)
    query, key, value = (split_heads(scaled_product_plus(x, *part), num_heads) for part in parts)
    if past:
        key, value = (with_past(kb.take(past, kb.constant(n), 0), new) for n, new in enumerate([key, value]))
    result = _masked_attention(query, key, value, mask, attention_bias, **masking)  # type: ignore[arg-type]
    return (result, kb.stack([key, value], 0)) if widths[1] == widths[2] else (result,)


@operator("com.microsoft.MultiHeadAttention", most_outputs=3, more_attributes=_MASKING)
def multi_head_attention(
    query: Tensor,
    key: Tensor | None = None,
    value: Tensor | None = None,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    attention_bias: Tensor | None = None,
    past_key: Tensor | None = None,
    past_value: Tensor | None = None,
    *,
    num_heads: int,
    **masking: float,
) -> tuple[Tensor, ...]:
    def unpacked(x: Tensor, count: int) -> list[Tensor]:
        require(x.rank == 5 and must_equal(x.shape[3], count), f"its packed operand must have {count} parts")
        return [
            kb.reshape(kb.take(x, kb.constant(n), 3), [*x.shape[:2], x.shape[2] * x.shape[4]])
            for n in range(count)
        ]

    parts = (
        [query, key, value] if key and value else [query, *unpacked(key, 2)] if key else unpacked(query, 3)
    )
    require_one_type(*parts, bias)
    if bias:
        width = parts[0].shape[-1]
        biases = kb.split(bias, [width, width, bias.shape[0] - 2 * width], 0)
        # A key and a value whose heads are apart come from a cache, and have had theirs.
        parts = [
            kb.elementwise(python.add, x, b) if x.rank == 3 else x for x, b in zip(parts, biases, strict=True)
        ]
    query, key, value = (split_heads(x, num_heads) if x.rank == 3 else x for x in parts)
    key, value = with_past(past_key, key), with_past(past_value, value)
    return _masked_attention(query, key, value, mask, attention_bias, **masking), key, value  # type: ignore[arg-type]


def _angles(cos: Tensor, sin: Tensor, positions: Tensor, length: Extent) -> tuple[Tensor, Tensor]:
    """One position is that of the first token."""
    if all(known(extent) == 1 for extent in positions.shape):
        first = positions
        positions = kb.let([1, length], "i64", lambda at: first.only() + at[1])
    return kb.take(cos, positions, 0), kb.take(sin, positions, 0)


@operator("com.microsoft.RotaryEmbedding", allowed={"is_packed_batching": [0]})
def rotary_embedding(
    x: Tensor,
    positions: Tensor,
    cos: Tensor,
    sin: Tensor,
    *,
    interleaved: int = 0,
    is_packed_batching: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
    scale: float = 1.0,
) -> Tensor:
    require(x.rank in (3, 4) and cos.rank == 2, "its data or its angles have the wrong rank")
    pairs = rotary_embedding_dim // 2 or int(cos.shape[1])
    heads = num_heads or int(x.shape[-1]) // (2 * pairs)
    return rotated(x, *_angles(cos, sin, positions, x.shape[-2]), heads, pairs, interleaved)


def _appended(past: Tensor | None, new: Tensor, starts: Tensor, length: Extent) -> Tensor:
    """A cache of this length, with the new positions from each batch's start on, and zeros after them."""
    require_one_type(past, new)

    def body(at: list[f.Expr]) -> f.Value:
        b, h, j, d = at
        value = f.pad(new[b, h, j - starts[b], d], 0)
        return f.where(j < starts[b], f.pad(past[at], 0), value) if past else value

    return kb.let(kb.with_item(new.shape, 2, length), new.dtype, body)


@operator(
    "com.microsoft.GroupQueryAttention",
    most_outputs=3,
    sizes=["total"],
    refused=["k_scale", "v_scale"],
    allowed={
        "causal": [1],
        "qk_output": [0],
        "sliding_window_cache": [0],
        "k_quant_type": ["NONE"],
        "v_quant_type": ["NONE"],
    },
    more_attributes={
        "causal": int,
        "qk_output": int,
        "sliding_window_cache": int,
        "k_quant_type": str,
        "v_quant_type": str,
    },
)
def group_query_attention(
    query: Tensor,
    key: Tensor | None,
    value: Tensor | None,
    past_key: Tensor | None,
    past_value: Tensor | None,
    last_positions: Tensor,
    total: Extent,
    cos: Tensor | None = None,
    sin: Tensor | None = None,
    positions: Tensor | None = None,
    bias: Tensor | None = None,
    sinks: Tensor | None = None,
    k_scale: Tensor | None = None,
    v_scale: Tensor | None = None,
    q_norm_weight: Tensor | None = None,
    k_norm_weight: Tensor | None = None,
    *,
    num_heads: int,
    kv_num_heads: int,
    do_rotary: int = 0,
    local_window_size: int = -1,
    qk_norm_epsilon: float = 1e-6,
    rotary_interleaved: int = 0,
    scale: float = 0.0,
    smooth_softmax: int = 0,
    softcap: float = 0.0,
    **defaults: object,
) -> tuple[Tensor, ...]:
    heads = num_heads, kv_num_heads, kv_num_heads
    require(query.rank == 3 and min(heads) > 0, "its query must have a batch, positions and features")
    parts = (
        [query, key, value]
        if key and value
        else kb.split(query, [query.shape[2] // sum(heads) * n for n in heads], 2)
    )
    query, key, value = map(split_heads, parts, heads)
    batch, _, length, _ = query.shape
    total = one_number(total)
    room = maximum(total, past_key.shape[2]) if past_key else total
    ends = kb.checked_positions(kb.reshape(last_positions, [batch]), room, "the cache")
    # The first prompt has no past, and may be padded after its end.
    starts = kb.let(
        [batch], "i64", lambda at: f.where(f.i64(total) == length, 0, f.maximum(ends[at] + 1 - length, 0))
    )
    if q_norm_weight and k_norm_weight:
        pairs = (query, q_norm_weight), (key, k_norm_weight)
        query, key = (rms_normalization(*pair, epsilon=qk_norm_epsilon)[0] for pair in pairs)
    if do_rotary:
        require(cos and sin and cos.rank == 2, "it needs cosines and sines for each position")
        assert cos and sin
        own = positions or kb.let([batch, length], "i64", lambda at: starts[at[0]] + at[1])
        angles = _angles(cos, sin, own, length)
        query, key = (rotated(x, *angles, 0, int(cos.shape[1]), rotary_interleaved) for x in (query, key))
    key, value = _appended(past_key, key, starts, room), _appended(past_value, value, starts, room)

    def adjust(product: f.Value, at: list[f.Expr]) -> f.Value:
        b, _, i, j = at
        product = capped(product, softcap)
        product = product + f.pad(bias.broadcast(at), 0) if bias else product
        near = [j > starts[b] + i - local_window_size] * (local_window_size >= 0)
        # The first is implied by the second, and lets the compiler skip what is masked.
        return allowed_only(product, [j <= i + (room - length), j <= starts[b] + i, j <= ends[b], *near])

    sinks = sinks or (kb.full([1], 0, query.dtype) if smooth_softmax == 1 else None)
    result = kb.attend(
        score(query, key, scale or None, adjust), value, may_be_empty=local_window_size >= 0, sinks=sinks
    )[0]
    return join_heads(result), key, value
