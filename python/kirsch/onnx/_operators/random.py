"""The random operators. A kernel computes their numbers from a key, which is new in each run."""

import os
import struct
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ... import _builder as kb
from ..._builder import Array, Extent, Tensor, elementwise, random, require
from ..._builder import formula as f
from ..._builder.types import is_float
from .._types import FLOAT_CODES, KIR_TYPES
from .registry import Operator, operator

_RANDOM: dict[str, Any] = {"is_random": True, "allowed": {"dtype": FLOAT_CODES}}
_KEY_BYTES = 8


def _next_key(*, draw: Callable[[int], bytes]) -> Array:
    return np.frombuffer(draw(_KEY_BYTES), np.uint64).reshape(())


NEXT_KEY = Operator("Random", _next_key, is_on_host=True)


def key_node_attributes(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the NEXT_KEY before a node with these. A seed gives the same runs after each load."""
    if "seed" not in attributes:
        return {"draw": os.urandom}
    return {"draw": np.random.default_rng(list(struct.pack("<d", attributes["seed"]))).bytes}


def _float_type(code: int, like: Tensor) -> str:
    dtype = KIR_TYPES.get(code, like.dtype)
    require(is_float(dtype), f"it gives floats, not {dtype}")
    return dtype


@operator("RandomUniform", **_RANDOM)
def random_uniform(
    key: Tensor,
    *,
    shape: list[Extent],
    dtype: int = 1,
    low: float = 0.0,
    high: float = 1.0,
    seed: float = 0.0,
) -> Tensor:
    return elementwise(lambda x: x * (high - low) + low, random.uniform(key, shape, KIR_TYPES[dtype]))


@operator("RandomNormal", **_RANDOM)
def random_normal(
    key: Tensor,
    *,
    shape: list[Extent],
    dtype: int = 1,
    mean: float = 0.0,
    scale: float = 1.0,
    seed: float = 0.0,
) -> Tensor:
    return elementwise(lambda x: x * scale + mean, random.normal(key, shape, KIR_TYPES[dtype]))


@operator("RandomUniformLike", unread=[1], **_RANDOM)
def random_uniform_like(
    key: Tensor, like: Tensor, *, dtype: int = 0, low: float = 0.0, high: float = 1.0, seed: float = 0.0
) -> Tensor:
    return elementwise(
        lambda x: x * (high - low) + low, random.uniform(key, like.shape, _float_type(dtype, like))
    )


@operator("RandomNormalLike", unread=[1], **_RANDOM)
def random_normal_like(
    key: Tensor, like: Tensor, *, dtype: int = 0, mean: float = 0.0, scale: float = 1.0, seed: float = 0.0
) -> Tensor:
    return elementwise(lambda x: x * scale + mean, random.normal(key, like.shape, _float_type(dtype, like)))


# ONNX's body for it gives 1 with the opposite probability.
@operator("Bernoulli", is_random=True, allowed={"dtype": KIR_TYPES})
def bernoulli(key: Tensor, chances: Tensor, *, dtype: int = 0, seed: float = 0.0) -> Tensor:
    drawn = random.uniform(key, chances.shape, kb.widened(chances).dtype)
    return elementwise(
        lambda x, chance: f.f32(x < chance), drawn, chances, dtype=KIR_TYPES.get(dtype, chances.dtype)
    )


@operator("Multinomial", is_random=True, allowed={"dtype": [6, 7]})
def multinomial(
    key: Tensor, scores: Tensor, *, dtype: int = 6, sample_size: int = 1, seed: float = 0.0
) -> Tensor:
    """A sample is the number of classes whose running probability it passes."""
    require(scores.rank == 2 and scores.shape[1] > 0, "it needs scores for each class of each batch")
    running = kb.accumulate("sum", kb.softmax(kb.astype(scores, "f64"), [1]), 1)
    drawn, last = random.uniform(key, [scores.shape[0], sample_size], "f64"), scores.shape[1] - 1
    k = f.index("k", last)
    return kb.let(
        drawn.shape,
        KIR_TYPES[dtype],
        lambda at: f.total([k], running[at[0], k] <= drawn[at] * running[at[0], last]),
    )
