"""Conditions, taken apart as far as they are about indices."""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias

from ..._builder import Symbols
from ..._builder import formula as f
from .facts import Facts
from .linear import Linear


class Test(NamedTuple):
    """A Linear that is ">=", "==" or "!=" 0; "&" or "|" of several Tests; or "data", which is any Expr."""

    kind: str
    of: Any


Condition: TypeAlias = bool | Test


def comparison(sign: str, a: Linear, b: Linear, facts: Facts) -> Condition:
    if sign in ("==", "!="):
        is_zero = facts.is_zero(a - b)
        return Test(sign, a - b) if is_zero is None else is_zero == (sign == "==")
    margin = (a - b if sign[0] == ">" else b - a) - (len(sign) == 1)
    holds = facts.sign_of(margin)
    return Test(">=", margin) if holds is None else holds


def joined(sign: str, conditions: Iterable[Condition]) -> Condition:
    """By "&" or "|". It takes no more of them than it needs."""
    tests: list[Test] = []
    for condition in conditions:
        if condition is (sign == "|"):
            return condition
        if isinstance(condition, Test):
            parts = condition.of if condition.kind == sign else [condition]
            tests += [part for part in parts if not isinstance(part.of, Linear) or not _is_among(part, tests)]
    return Test(sign, tests) if len(tests) > 1 else tests[0] if tests else sign == "&"


def _is_among(test: Test, others: list[Test]) -> bool:
    return any(other.kind == test.kind and other.of == test.of for other in others)


def negated(condition: Condition) -> Condition:
    if isinstance(condition, bool):
        return not condition
    kind, of = condition
    if kind in ("&", "|"):
        return joined("|" if kind == "&" else "&", map(negated, of))
    if kind == "data":
        return Test(kind, ~of)
    return Test(kind, -of - 1) if kind == ">=" else Test("!=" if kind == "==" else "==", of)


def assuming(facts: Facts, condition: Condition) -> Facts:
    if isinstance(condition, bool) or condition.kind in ("|", "data"):
        return facts
    kind, of = condition
    if kind == "&":
        return functools.reduce(assuming, of, facts)
    return facts.assuming_nonzero(of) if kind == "!=" else facts.assuming([of, -of] if kind == "==" else [of])


def expression_of(condition: Condition, symbols: Symbols) -> f.Value:
    if isinstance(condition, bool):
        return f.call("bool", int(condition))
    kind, of = condition
    if kind in ("&", "|"):
        parts = [expression_of(part, symbols) for part in of]
        return functools.reduce(operator.and_ if kind == "&" else operator.or_, parts)
    if kind == "data":
        return of
    indices = {atom: scale for atom, scale in of.terms.items() if atom.kind != "size"}
    if all(scale < 0 for scale in indices.values()):
        kind, of = "<" if kind == ">=" else kind, -of - (kind == ">=")
    left = Linear({atom: scale for atom, scale in of.terms.items() if atom.kind != "size" and scale > 0})
    return f.Expr(kind, (left.expression(symbols), (left - of).expression(symbols)))
