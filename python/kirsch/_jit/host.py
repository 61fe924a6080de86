"""The Python that runs at each call: it checks that a trace still holds, and computes its scalars."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from .._builder import Extent, Size
from .._core import Formula

MISS = object()  # What a call returns if the trace is not for it.


def _code_of(formula: Formula) -> str:
    terms = [str(formula.constant)] if formula.constant or not formula.symbols else []
    for scale, _, factors in formula.products:
        parts = [str(scale)] * (scale != 1)
        for kind, a, b in factors:
            if kind == "symbol":
                parts.append(size_variable(a.symbols.bit_length() - 1))
            else:
                pattern = "(({}) // {})" if kind == "//" else kind[:3] + "({}, {})"
                parts.append(pattern.format(_code_of(a), _code_of(b)))
        terms.append(" * ".join(parts))
    return " + ".join(terms)


def size_variable(number: int) -> str:
    return f"size{number}"


def size_code(extent: Extent | Formula) -> str:
    formula = extent.formula if isinstance(extent, Size) else extent
    return f"({_code_of(formula)})" if isinstance(formula, Formula) else str(int(formula))


class Host:
    """Its lines see the called `function`, its `args` and its `kwargs`. No text of the user's is in them."""

    def __init__(self) -> None:
        self._checks: list[str] = []
        self._actions: list[str] = []
        self._objects: dict[str, Any] = {"MISS": MISS}
        self._held: dict[int, str] = {}
        self._variables: dict[str, str] = {}  # By their code.
        self._required: set[str] = set()

    def hold(self, value: Any) -> str:
        """The code for an object."""
        if value is None or type(value) is bool or (type(value) is int and abs(value) < 1 << 64):
            return f"({value})"
        if type(value) is float and math.isfinite(value):
            return f"({value!r})"
        name = self._held.setdefault(id(value), f"held{len(self._held)}")
        self._objects[name] = value
        return name

    def compute(self, code: str) -> str:
        """A variable with its value, before the kernel runs. If that raises, the call is traced anew."""
        if code not in self._variables:
            self._variables[code] = f"v{len(self._variables)}"
            self._checks.append(f"{self._variables[code]} = {code}")
        return self._variables[code]

    def check(self, statement: str) -> None:
        if statement not in self._required:
            self._required.add(statement)
            self._checks.append(statement)

    def require(self, condition: str) -> None:
        self.check(f"if not ({condition}): return MISS")

    def act(self, statement: str) -> None:
        """It runs once all checks have passed."""
        self._actions.append(statement)

    def make(self, code: str) -> str:
        """A variable with its value, once all checks have passed."""
        self.act(f"{(name := f'made{len(self._actions)}')} = {code}")
        return name

    def function(self, last: str, *, acts: bool = True) -> Callable[..., Any]:
        """It returns the value of `last`, or MISS."""
        lines = ["def call(function, args, kwargs):", " try:", *(f"  {line}" for line in self._checks)]
        lines += ["  pass", " except Exception:", "  return MISS"]
        lines += [f" {line}" for line in [*(self._actions if acts else []), f"return {last}"]]
        namespace = dict(self._objects)
        exec(compile("\n".join(lines), "<kirsch.jit>", "exec"), namespace)
        call: Callable[..., Any] = namespace["call"]
        return call
