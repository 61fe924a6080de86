"""Scaled dot-product attention, and rotary embeddings. Tensors are by batch, head, position and feature."""

import math
import operator
from collections.abc import Callable
from typing import NamedTuple

from . import formula as f
from .checks import require, require_one_type
from .reductions import reduced
from .shapes import reshape, transpose
from .sizes import must_equal
from .tensor import Tensor, astype, elementwise, let
from .types import compute_type

# Gets a score, and its batch, head, query and key. It gives the score with a bias, or -inf for no attention.
Adjustment = Callable[[f.Value, list[f.Expr]], f.Value]


def split_heads(x: Tensor, heads: int) -> Tensor:
    """From batch, position and all the heads' features."""
    require(
        x.rank == 3 and heads > 0 and x.shape[2] % heads == 0, f"{list(x.shape)} does not have {heads} heads"
    )
    return transpose(reshape(x, [*x.shape[:2], heads, x.shape[2] // heads]), [0, 2, 1, 3])


def join_heads(x: Tensor) -> Tensor:
    batch, heads, length, features = x.shape
    return reshape(transpose(x, [0, 2, 1, 3]), [batch, length, heads * features])


def score(query: Tensor, key: Tensor, scale: float | None, adjust: Adjustment) -> Tensor:
    """Several heads of the query may share one of the key."""
    require_one_type(query, key)
    require(query.rank == key.rank == 4, "its query and key must have a batch, heads, positions and features")
    (batch, heads, length, depth), shared = query.shape, int(key.shape[1])
    require(
        must_equal(key.shape[0], batch)
        and must_equal(key.shape[3], depth)
        and shared
        and heads % shared == 0,
        f"its query, {list(query.shape)}, does not suit its key, {list(key.shape)}",
    )
    dtype, group, d = compute_type(query.dtype), int(heads) // shared, f.index("d", depth)
    factor = f.literal(1 / math.sqrt(int(depth)) if scale is None else scale, dtype)

    def body(at: list[f.Expr]) -> f.Value:
        b, h, i, j = at
        product = f.total([d], query[b, h, i, d] * key[b, h // group, j, d])
        return f.call(dtype, adjust(product * factor, at))

    return let([batch, heads, length, key.shape[2]], dtype, body, index_names="bhij")


class Attention(NamedTuple):
    result: Tensor
    weights: Tensor
    # A weight is exp(score - top) / total.
    top: Tensor
    total: Tensor


def attend(scores: Tensor, value: Tensor, *, may_be_empty: bool, sinks: Tensor | None = None) -> Attention:
    """If a query `may_be_empty`, with no key to attend to, its weights are 0.

    `sinks` has one more score for each head, which takes its share of the weights and has no value.
    """
    batch, heads, length, keys = scores.shape
    require(
        value.rank == 4 and must_equal(value.shape[0], batch) and must_equal(value.shape[2], keys),
        f"its value, {list(value.shape)}, must have its key's batch and length",
    )
    require(value.shape[1] > 0 and heads % value.shape[1] == 0, "its value must have its key's heads")
    top = reduced("max", [scores], [3])
    if sinks:
        sinks = reshape(astype(sinks, scores.dtype), [-1, 1, 1])
        top = elementwise(f.maximum, top, sinks)
    elif may_be_empty:
        top = elementwise(lambda a: f.where(a == -math.inf, 0, a), top)
    e = elementwise(lambda a, b: f.exp(a - b), scores, top)
    total = reduced("sum", [e], [3])
    if sinks:
        total = elementwise(lambda a, sink, b: a + f.exp(sink - b), total, sinks, top)
    elif may_be_empty:
        total = elementwise(lambda a: f.where(a == 0, 1, a), total)
    weights = elementwise(operator.truediv, e, total)
    group, j = int(heads) // int(value.shape[1]), f.index("j", keys)

    def body(at: list[f.Expr]) -> f.Value:
        b, h, i, d = at
        return f.total([j], e[b, h, i, j] * value[b, h // group, j, d]) / total[b, h, i, 0]

    result = let([batch, heads, length, value.shape[3]], value.dtype, body, index_names="bhid")
    return Attention(result, weights, top, total)


def rotate(x: Tensor, cos: Tensor, sin: Tensor, *, is_interleaved: bool) -> Tensor:
    """Turns pairs of the first features, by angles that are by batch, position and pair. A pair is two
    neighbours if it `is_interleaved`, and otherwise one from each half."""
    require_one_type(x, cos, sin)
    half, features = int(cos.shape[-1]), int(x.shape[3])
    require(2 * half <= features, f"it cannot turn {2 * half} of {features} features")
    require(
        all(
            t.rank == 3 and must_equal(t.shape[1], x.shape[2]) and must_equal(t.shape[2], half)
            for t in (cos, sin)
        ),
        "it needs a cosine and a sine for each position and pair",
    )

    def turned(at: list[f.Expr]) -> f.Value:
        b, h, i, *rest = at
        pair, side = rest if is_interleaved else rest[::-1]
        own, other = ((2 * pair + s if is_interleaved else half * s + pair) for s in (side, 1 - side))
        angle = [b, i, pair]
        sine = f.call(compute_type(x.dtype), 2 * side - 1) * sin.broadcast(angle)
        return x[b, h, i, own] * cos.broadcast(angle) + x[b, h, i, other] * sine

    pairs = let([*x.shape[:3], *((half, 2) if is_interleaved else (2, half))], x.dtype, turned)
    front = reshape(pairs, [*x.shape[:3], 2 * half])
    return front if 2 * half == features else let(x.shape, x.dtype, lambda at: f.pad(front[at], x[at]))
