"""Refusals. Their messages speak of "it", the operation, which the front end names."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from .._core import Error

if TYPE_CHECKING:
    from .tensor import Tensor


def require(condition: object, message: str) -> None:
    if not condition:
        raise Error(message)


def require_one_type(*operands: "Tensor | None") -> None:
    require(len({t.dtype for t in operands if t}) == 1, "its operands must have one type")


def require_type(x: "Tensor", what: str, types: Sequence[str]) -> None:
    require(x.dtype in types, f"its {what} must be {' or '.join(types)}, not {x.dtype}")
