"""Drops the conversions that change nothing, which the builder puts around each statement and number, and
makes one sum of nested ones."""

from __future__ import annotations

from typing import Any

from ..._builder import Tensor
from ..._builder import formula as f
from ..._builder.types import TYPES, held_type
from .rewriter import is_call, tensors_in

# Narrower reads widen inside a sum, so their conversions count.
_WIDE = ("f32", "f64", "c64", "c128", "i32", "i64", "u32", "u64")
_REAL = ("f32", "f64")
_MIXED = {frozenset(("f32", "c64")): "c64", frozenset(("f64", "c128")): "c128"}
_OF_FLOATS = """abs sqrt cbrt exp exp2 expm1 log log1p log2 log10 erf erfc sigmoid sin cos tan arcsin
    arccos arctan sinh cosh tanh floor ceil round trunc minimum maximum hypot arctan2"""


def _as_reduction(value: f.Value, kind: str) -> tuple[Any, ...] | None:
    """The parts of a sum that it is, perhaps under a condition."""
    if kind != "sum" or not isinstance(value, f.Expr):
        return None
    if is_call(value, "where") and not isinstance(value.parts[3], f.Expr) and value.parts[3] == 0:
        inner = _as_reduction(value.parts[2], kind)
        return inner and (*inner[:2], f.where(value.parts[1], inner[2], 0), inner[3])
    return value.parts if value.kind == "reduce" and value.parts[0] == kind else None


def _tidied(value: f.Value) -> tuple[f.Value, str]:
    """With its type, or "" where that is not plain."""
    if not isinstance(value, f.Expr) or value.is_index:
        return value, ""
    kind, parts = value.kind, value.parts
    if kind == "read":
        return value, parts[0].dtype
    if kind == "reduce":
        term, dtype = _tidied(parts[2])
        if inner := _as_reduction(term, parts[0]):  # One nest stores nothing between the two.
            parts, term = (parts[0], [*parts[1], *inner[1]], None, [*parts[3], *inner[3]]), inner[2]
        is_typed = dtype in _REAL and not parts[0].startswith("arg")
        return f.Expr(kind, (*parts[:2], term, parts[3])), dtype if is_typed else ""
    head = parts[: 2 if is_call(value, "where") else 1] if kind == "call" else ()
    head = (*head[:1], *(_tidied(condition)[0] for condition in head[1:]))
    operands, types = zip(*map(_tidied, parts[len(head) :]), strict=True)
    if is_call(value, *TYPES):
        is_same = types[0] == head[0] and (
            head[0] in _WIDE or (head[0] == "bool" and operands[0].kind != "read")
        )
        return operands[0] if is_same else f.Expr(kind, (*head, *operands)), head[0]
    dtype = types[0] if len(set(types)) == 1 else _MIXED.get(frozenset(types), "")
    if dtype in _REAL and len(operands) == 2 and _is_number(operands[0]) != _is_number(operands[1]):
        operands = tuple(operand.parts[1] if _is_number(operand) else operand for operand in operands)
    if kind in ("<", "<=", ">", ">=", "==", "!=") or (dtype == "bool" and kind in ("&", "|", "^", "invert")):
        return f.Expr(kind, tuple(operands)), "bool"
    keeps_type = kind in ("+", "-", "*", "negate") or is_call(value, "where", "pad", "minimum", "maximum")
    keeps_type |= (dtype in _REAL and is_call(value, *_OF_FLOATS.split())) or (
        dtype[:1] in ("f", "c") and kind in ("/", "**")
    )
    return f.Expr(kind, (*head, *operands)), dtype if keeps_type and dtype in _WIDE else ""


def _is_number(value: f.Value) -> bool:
    return is_call(value, *_REAL) and isinstance(value.parts[1], int | float)


def tidy(tensor: Tensor, *, may_recur: bool) -> None:
    """It comes last: a bare number takes its type from its neighbour, which nothing may then remove."""
    if statement := tensor.statement:
        value = _tidied(statement.value)[0]
        # A recurrence takes its type from what it reads besides itself, which may be bare numbers alone.
        needs_type = (may_recur or tensor in tensors_in(value)) and not is_call(value, *TYPES)
        statement.value = f.call(held_type(tensor.dtype), value) if needs_type else value
