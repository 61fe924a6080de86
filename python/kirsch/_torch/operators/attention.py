"""Scaled dot-product attention, and its gradient. Tensors are by batch, head, position and feature."""

import math
import operator as python

from ... import _builder as kb
from ..._builder import Tensor, require, widened
from ..._builder import formula as f
from ..._builder.attention import score
from ..._builder.types import compute_type
from .pointwise import pointwise
from .registry import operator
from .types import element


def _scores(
    query: Tensor, key: Tensor, dropout: float, is_causal: bool, mask: Tensor | None, scale: float | None
) -> Tensor:
    require(dropout == 0, "it has dropout")
    require(mask is None or mask.dtype != "bool", "its mask is of bools")

    def adjust(value: f.Value, at: list[f.Expr]) -> f.Value:
        value = value + element(mask, at, compute_type(query.dtype)) if mask else value
        return f.where(at[3] <= at[2], value, -math.inf) if is_causal else value

    return score(query, key, scale, adjust)


@operator("_scaled_dot_product_flash_attention_for_cpu")
def attention(
    dtype: str,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dropout: float,
    is_causal: bool,
    attn_mask: Tensor | None,
    scale: float | None,
) -> tuple[Tensor, Tensor]:
    scores = _scores(query, key, dropout, is_causal, attn_mask, scale)
    parts = kb.attend(scores, value, may_be_empty=attn_mask is not None)
    log_total = kb.elementwise(lambda top, total: top + f.log(total), parts.top, parts.total)
    return parts.result, kb.reshape(log_total, query.shape[:3])


@operator("_scaled_dot_product_flash_attention_for_cpu_backward")
def attention_backward(
    dtype: str,
    gradient: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    result: Tensor,
    log_total: Tensor,
    dropout: float,
    is_causal: bool,
    attn_mask: Tensor | None,
    scale: float | None,
) -> tuple[Tensor, Tensor, Tensor]:
    scores, wide = _scores(query, key, dropout, is_causal, attn_mask, scale), compute_type(dtype)
    weights = pointwise(lambda a, b: f.exp(a - b), wide, scores, kb.expand_dims(log_total, [3]))
    shift = kb.reduced("sum", [widened(gradient), widened(result)], [3], python.mul)
    factor = 1 / math.sqrt(int(query.shape[3])) if scale is None else scale
    of_weights = score(gradient, value, 1, lambda product, at: product)
    of_products = pointwise(lambda p, g, b: p * (g - b) * factor, wide, weights, of_weights, shift)
    group = int(query.shape[1]) // int(key.shape[1])
    i, j, g = f.index("i", query.shape[2]), f.index("j", key.shape[2]), f.index("g", group)

    def over_keys(at: list[f.Expr]) -> f.Value:
        b, h, row, d = at
        return f.total([j], of_products[b, h, row, j] * key[b, h // group, j, d])

    def over_queries(left: Tensor, right: Tensor, like: Tensor) -> Tensor:
        def body(at: list[f.Expr]) -> f.Value:
            b, shared, column, d = at
            h, over = (shared * group + g, [g, i]) if group > 1 else (shared, [i])
            return f.total(over, left[b, h, i, column] * right[b, h, i, d])

        return kb.let(like.shape, dtype, body, index_names="bhjd")

    of_query = kb.let(query.shape, dtype, over_keys, index_names="bhid")
    return of_query, over_queries(of_products, query, key), over_queries(weights, gradient, value)
