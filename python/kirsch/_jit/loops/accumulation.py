"""Finds that a loop only adds to a buffer, or multiplies it, or keeps an extreme there: a reduction."""

from __future__ import annotations

import operator
from collections.abc import Collection, Sequence

from ..._builder import Tensor, let
from ..._builder import formula as f
from ..._builder.reductions import COMBINATIONS, identity_of
from ..._builder.sizes import known
from ..._builder.tensor import Statement, define
from ..algebra.linear import Linear
from ..algebra.passes import box_of, reachable
from ..algebra.rewriter import Place, Rewriter, TooLarge, is_call, is_data, walk
from ..algebra.scope import Loop, Scope, loops_around
from .windows import Window, is_running, over_iterations, position_in_buffer, position_in_window, shape_of

# Of operations between the buffer and its new value. Few loops that have more only accumulate.
_MOST_OPERATIONS = 400
_KINDS = {"+": "sum", "-": "sum", "*": "prod", "maximum": "max", "minimum": "min"}
_SO_FAR = f.Expr("call", ("so far", 0))


class _NoReduction(Exception):
    pass


class _Expander(Rewriter):
    """Inlines all that lies between a buffer's value at an iteration's start and that at its end."""

    def __init__(self, scope: Scope, start: Tensor, between: Collection[Tensor]) -> None:
        super().__init__(scope.facts.symbols, _MOST_OPERATIONS)
        self._depth, self._start, self._between = len(scope.loops), start, between
        self.position: Sequence[Linear] = ()

    def inlines(self, tensor: Tensor, at: Sequence[Linear], place: Place) -> bool:
        return tensor in self._between

    def stored(self, tensor: Tensor, at: Sequence[Linear], place: Place, outside: f.Value) -> f.Value:
        if tensor is self._start:
            if outside is None and all(
                place.facts.is_zero(a - b) for a, b in zip(at, self.position, strict=True)
            ):
                return _SO_FAR
            raise _NoReduction
        inner = loops_around(tensor)[self._depth :]
        if tensor in self._between or (
            inner and (outside is not None or is_data([i.expression(self.symbols) for i in at]))
        ):
            raise _NoReduction
        if inner:  # The counters of inner loops now have other names, or values.
            assert tensor.statement is not None
            own, counters = f.indices("i", tensor.shape), [loop.index for loop in inner]
            statement = Statement(
                tensor.statement.origin, counters + own, tensor[own], tensor.statement.serial
            )
            tensor = Tensor(
                (*(loop.extent for loop in inner), *tensor.shape), tensor.dtype, tensor.name, statement
            )
            at = [*(place.value_of(loop.name) for loop in inner), *at]
        return super().stored(tensor, at, place, outside)


def _has_total(value: f.Value) -> bool:
    return any(is_call(part, "so far") for part in walk(value))


def _nothing(kind: str, dtype: str) -> f.Expr:
    return f.call(
        dtype,
        {"sum": 0, "prod": 1}[kind]
        if dtype[0] == "c" and kind in ("sum", "prod")
        else identity_of(kind, dtype),
    )


def _term(value: f.Value, dtype: str, kinds: set[str]) -> f.Value:
    """What is combined with the total so far, or None for nothing. It adds the way of that to `kinds`."""
    if is_call(value, "so far"):
        return None
    if is_call(value, dtype):
        return _term(value.parts[1], dtype, kinds)
    if is_call(value, "where") and not _has_total(value.parts[1]):
        sides = [_term(side, dtype, kinds) for side in value.parts[2:]]
        if all(side is None for side in sides):
            return None
        nothing = _nothing(next(iter(kinds)), dtype)
        return f.where(value.parts[1], *(nothing if side is None else side for side in sides))
    if (
        not isinstance(value, f.Expr)
        or (sign := value.parts[0] if value.kind == "call" else value.kind) not in _KINDS
    ):
        raise _NoReduction
    total, other = value.parts[-2:] if sign == "-" or _has_total(value.parts[-2]) else value.parts[:-3:-1]
    if _has_total(other):
        raise _NoReduction
    kinds.add(_KINDS[sign])
    earlier = _term(total, dtype, kinds)
    if earlier is None:
        return -other if sign == "-" else other
    return (operator.sub if sign == "-" else COMBINATIONS[_KINDS[sign]])(earlier, other)


def accumulated(
    loop: Loop, scope: Scope, start: Tensor, left: Tensor, before: Tensor, window: Window
) -> Tensor | None:
    """The buffer after the loop, whose body has this scope, and takes it from `start` to `left`."""
    dtype = before.dtype
    if dtype in ("bool", "f16"):
        return None
    reads = reachable([left])
    between, size = {start}, 0
    while size < len(between):
        size = len(between)
        between |= {tensor for tensor, used in reads.items() if not between.isdisjoint(used)}
    own = f.indices("i", shape_of(window, before.shape))
    expander, place = (
        _Expander(scope, start, between - {start}),
        box_of(own, scope.facts.symbols, scope.facts),
    )
    position = position_in_buffer(window, 0, own)
    expander.position = [expander.linear(subscript, place) for subscript in position]
    kinds: set[str] = set()
    try:
        term = _term(expander.value(left[position], place), dtype, kinds)
    except (_NoReduction, TooLarge, RecursionError):
        return None
    if len(kinds) != 1 or term is None or (dtype[0] == "c" and not kinds <= {"sum"}):
        return None
    (kind,) = kinds
    shape, low = shape_of(window, before.shape), known(loop.low) or 0
    terms = define(
        over_iterations(loop, shape, dtype), lambda at: f.where(is_running(loop), term, _nothing(kind, dtype))
    )
    k = f.index("k", max(loop.extent - low, 1))
    total = let(shape, dtype, lambda at: f.reduce(kind, [k], terms[[k + low, *at]]))
    combined = let(
        total.shape,
        dtype,
        lambda at: COMBINATIONS[kind](before[position_in_buffer(window, 0, at)], total[at]),
    )

    def placed(at: list[f.Expr]) -> f.Value:
        inside, tests = position_in_window(window, 0, at)
        return f.where(f.all_of(tests), combined[inside], before[at])

    return let(before.shape, dtype, placed) if any(window) else combined
