"""Formulas as `.kir` text."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .formula import Expr, Value
from .sizes import Size

_LEVELS = ["< <= > >= == !=", "|", "^", "&", "<< >>", "+ -", "* / // %", "negate invert", "**"]
_PRECEDENCE = {kind: level for level, kinds in enumerate(_LEVELS) for kind in kinds.split()}
_COMPARISON, _UNARY, _POWER, _ATOM = _PRECEDENCE["<"], _PRECEDENCE["negate"], _PRECEDENCE["**"], len(_LEVELS)


class Printer:
    def __init__(self, name_of: Callable[[Any], str]) -> None:
        """`name_of` names a tensor that is read."""
        self._name_of = name_of

    def bounds(self, indices: Sequence[Expr], below: Sequence[Value] = ()) -> str:
        ends = below or [index.parts[1] for index in indices]
        return ", ".join(
            f"{index.parts[0]} < {self.text(end, _COMPARISON + 1)}"
            for index, end in zip(indices, ends, strict=True)
        )

    def text(self, value: Value, least_precedence: int = 0) -> str:
        if not isinstance(value, Expr):
            text = (
                f"{value.imag}j"
                if isinstance(value, complex)
                else str(value if isinstance(value, int | float | Size) else np.asarray(value).item())
            )
            return f"({text})" if text[0] == "-" and least_precedence > _UNARY else text
        kind, parts = value.kind, value.parts
        if kind == "index":
            return str(parts[0])
        if kind == "read":
            return f"{self._name_of(parts[0])}[{', '.join(map(self.text, parts[1:]))}]"
        if kind == "call":
            return f"{parts[0]}({', '.join(map(self.text, parts[1:]))})"
        if kind == "reduce":
            return f"{parts[0]}[{self.bounds(parts[1], parts[3])}]({self.text(parts[2])})"
        text = self._operation(value)
        return f"({text})" if _PRECEDENCE[kind] < least_precedence else text

    def _operation(self, value: Expr) -> str:
        level = _PRECEDENCE[value.kind]
        if level == _UNARY:
            return ("-" if value.kind == "negate" else "~") + self.text(value.parts[0], _POWER)
        if level in (_COMPARISON, _POWER):  # Neither groups from the left.
            return f" {value.kind} ".join(self.text(part, level + 1) for part in value.parts)
        # A chain may be longer than Python's stack is deep.
        links = []
        left: Value = value
        while isinstance(left, Expr) and _PRECEDENCE.get(left.kind, _ATOM) == level:
            links.append(f" {left.kind} {self.text(left.parts[1], level + 1)}")
            left = left.parts[0]
        return self.text(left, level) + "".join(reversed(links))
