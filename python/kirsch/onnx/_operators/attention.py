"""Attention and RotaryEmbedding."""

import math
import operator as python
from functools import reduce

from ... import _builder as kb
from ..._builder import Tensor, require, require_one_type
from ..._builder import formula as f
from ..._builder.attention import join_heads, score, split_heads
from ..._builder.sizes import key_of, must_equal
from ..._builder.types import compute_type
from .._types import FLOAT_CODES
from .registry import operator


def capped(value: f.Value, cap: float) -> f.Value:
    return cap * f.tanh(value / cap) if cap > 0 else value


def allowed_only(value: f.Value, conditions: list[f.Value]) -> f.Value:
    return f.where(reduce(python.and_, conditions), value, -math.inf) if conditions else value


def require_broadcast(bias: Tensor, shape: kb.Shape, what: str) -> None:
    require(
        bias.rank <= len(shape) and key_of(kb.broadcast_shape([shape, bias.shape])) == key_of(shape),
        f"its {what}, of shape {list(bias.shape)}, must broadcast to {list(shape)}",
    )


def with_past(past: Tensor | None, new: Tensor) -> Tensor:
    return kb.concatenate([past, new], 2) if past else new


@operator(
    "Attention", most_outputs=4, allowed={"qk_matmul_output_mode": range(4), "softmax_precision": FLOAT_CODES}
)
def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None = None,
    past_key: Tensor | None = None,
    past_value: Tensor | None = None,
    lengths: Tensor | None = None,
    *,
    is_causal: int = 0,
    kv_num_heads: int = 0,
    q_num_heads: int = 0,
    left_window_size: int = -1,
    right_window_size: int = -1,
    qk_matmul_output_mode: int = 0,
    scale: float | None = None,
    softcap: float = 0.0,
    softmax_precision: int = 0,
) -> tuple[Tensor, ...]:
    require(
        query.rank == key.rank == value.rank and query.rank in (3, 4), "its operands need 3 or 4 dimensions"
    )
    require(
        (past_key is None) == (past_value is None), "it needs both a past key and a past value, or neither"
    )
    require(not (lengths and past_key), "it cannot take both lengths and a past")
    are_joined = query.rank == 3
    if are_joined:
        query, key, value = map(split_heads, (query, key, value), (q_num_heads, kv_num_heads, kv_num_heads))
    key, value = with_past(past_key, key), with_past(past_value, value)
    shape = (*query.shape[:3], key.shape[2])
    if mask and mask.rank and mask.shape[-1] < shape[3]:
        outside = f.literal(0 if mask.dtype == "bool" else -math.inf, mask.dtype)
        mask = kb.pad(mask, {mask.rank - 1: (0, shape[3] - mask.shape[-1])}, "constant", outside)
    if mask:
        require_broadcast(mask, shape, "mask")
    require(
        not lengths or (lengths.rank == 1 and must_equal(lengths.shape[0], shape[0])),
        "it needs a length for each batch",
    )

    def adjust(product: f.Value, at: list[f.Expr]) -> f.Value:
        b, _, i, j = at
        own = i + (lengths[b] - shape[2] if lengths else past_key.shape[2] if past_key else 0)
        conditions = [j <= own] * bool(is_causal) + ([j < lengths[b]] if lengths else [])
        conditions += [j >= own - left_window_size] * (left_window_size >= 0)
        conditions += [j <= own + right_window_size] * (right_window_size >= 0)
        product = capped(product, softcap)
        if mask and mask.dtype == "bool":
            conditions.append(mask.broadcast(at))
        elif mask:
            product += f.call(compute_type(query.dtype), mask.broadcast(at))
        return allowed_only(product, conditions)

    scores = score(query, key, scale, adjust)
    may_be_empty = bool(mask or lengths) or left_window_size >= 0
    result, weights, *_ = kb.attend(scores, value, may_be_empty=may_be_empty)
    steps = [lambda product, at: product, lambda product, at: capped(product, softcap)]
    shown = [*(score(query, key, scale, step) for step in steps), scores, weights][qk_matmul_output_mode]
    result = kb.astype(join_heads(result) if are_joined else result, query.dtype)
    return result, key, value, kb.astype(shown, query.dtype)


def rotated(x: Tensor, cos: Tensor, sin: Tensor, heads: int, pairs: int, interleaved: int) -> Tensor:
    """`x` has its heads apart or side by side. The angles are by batch and position, with spare pairs."""
    require(x.rank in (3, 4) and cos.rank == sin.rank == 3, "its data or its angles have the wrong rank")
    apart = split_heads(x, heads) if x.rank == 3 else x
    pairs = pairs or int(apart.shape[3]) // 2
    require(cos.shape[2] >= pairs and sin.shape[2] >= pairs, f"it needs {pairs} angles for each position")
    cos, sin = (kb.sliced(t, {2: kb.Span(0, pairs)}) for t in (cos, sin))
    result = kb.rotate(apart, cos, sin, is_interleaved=bool(interleaved))
    return join_heads(result) if x.rank == 3 else result


@operator("RotaryEmbedding")
def rotary_embedding(
    x: Tensor,
    cos: Tensor,
    sin: Tensor,
    positions: Tensor | None = None,
    *,
    interleaved: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
) -> Tensor:
    require_one_type(x, cos, sin)
    if positions:
        cos, sin = kb.take(cos, positions, 0), kb.take(sin, positions, 0)
    return rotated(x, cos, sin, num_heads, rotary_embedding_dim // 2, interleaved)
