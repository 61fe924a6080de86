"""PyTorch's element types, and its rules for mixing them."""

from functools import reduce
from typing import Any, TypeAlias

import torch

from ..._builder import Size, Tensor, require
from ..._builder import formula as f
from ..._builder.types import highest, is_float, lowest

Operand: TypeAlias = Tensor | Size | bool | int | float

TYPE_NAMES: dict[Any, str] = {
    torch.bool: "bool",
    torch.uint8: "u8",
    torch.int8: "i8",
    torch.int16: "i16",
    torch.int32: "i32",
    torch.int64: "i64",
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.float32: "f32",
    torch.float64: "f64",
}
_TORCH_TYPES = {name: dtype for dtype, name in TYPE_NAMES.items()}


def _kind_of(dtype: str) -> int:
    return 2 if is_float(dtype) else int(dtype != "bool")


def _wider(a: str, b: str) -> str:
    return TYPE_NAMES[torch.promote_types(_TORCH_TYPES[a], _TORCH_TYPES[b])]


def _type_of_number(number: Operand) -> str:
    if isinstance(number, float):
        return TYPE_NAMES[torch.get_default_dtype()]
    return "bool" if isinstance(number, bool) else "i64"


def common_type(*operands: Operand) -> str:
    """A number, or a tensor with no dimensions, counts only if it is of a higher kind than the rest."""
    tensors = [x for x in operands if isinstance(x, Tensor)]
    tiers = [
        [x.dtype for x in tensors if x.rank],
        [x.dtype for x in tensors if not x.rank],
        [_type_of_number(x) for x in operands if not isinstance(x, Tensor)],
    ]
    return max((reduce(_wider, tier) for tier in tiers if tier), key=_kind_of)


def converted(value: f.Value, source: str, dtype: str) -> f.Value:
    if source == dtype:
        return value
    # A float wraps on its way to a narrow integer, where the language's own conversion would saturate.
    return f.call(dtype, f.i64(value) if is_float(source) and dtype in ("u8", "i8", "i16") else value)


def number(value: Any, dtype: str) -> f.Value:
    require(isinstance(value, Size | int | float), f"Kirsch has no {type(value).__name__} numbers")
    if dtype == "bool":
        return f.literal(bool(value), dtype)
    if not is_float(dtype) and not isinstance(value, Size):
        require(lowest(dtype) <= value <= highest(dtype), f"{dtype} cannot hold {value}")
    return f.literal(value, dtype)


def element(x: Operand, at: f.Subscripts, dtype: str) -> f.Value:
    """Of a tensor that broadcasts to `at`, or of a number."""
    return converted(x.broadcast(at), x.dtype, dtype) if isinstance(x, Tensor) else number(x, dtype)
