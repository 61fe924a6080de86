"""Stand-ins for Python's numbers, so that one trace serves many values of them."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from .._builder import Extent, Size
from .._builder.sizes import known, value_of
from . import table
from .algebra.linear import counter_depths, linear_of
from .host import size_code
from .table import StandIn as StandIn
from .trace import current

_UFUNCS: dict[Any, Any] = {
    operator.add: np.add,
    operator.sub: np.subtract,
    operator.mul: np.multiply,
    operator.truediv: np.true_divide,
    operator.floordiv: np.floor_divide,
    operator.mod: np.remainder,
    operator.pow: np.power,
    operator.lshift: np.left_shift,
    operator.rshift: np.right_shift,
    operator.and_: np.bitwise_and,
    operator.or_: np.bitwise_or,
    operator.xor: np.bitwise_xor,
    operator.lt: np.less,
    operator.le: np.less_equal,
    operator.gt: np.greater,
    operator.ge: np.greater_equal,
    operator.eq: np.equal,
    operator.ne: np.not_equal,
    operator.neg: np.negative,
    operator.pos: np.positive,
    operator.abs: np.absolute,
    operator.invert: np.invert,
}
_OF_SIZES = {operator.add, operator.sub, operator.mul, operator.neg, operator.pos, operator.abs}
_OF_SIZES |= {operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne}
_DIVISIONS = (operator.floordiv, operator.mod)
# A larger number would overflow the arithmetic of sizes.
_LARGEST_FACTOR = 1 << 24


def counted(extent: Extent) -> Any:
    """As the user's code sees it."""
    value = known(extent)
    return Count(extent) if value is None and isinstance(extent, Size) else value


def _in_sizes(function: Any, operands: tuple[Any, ...]) -> Any:
    """None if the result is no Size. A counter's stays linear, so that it can be reasoned about."""
    sizes = [x.size if isinstance(x, Count) else int(x) for x in operands]
    if any(isinstance(size, int) and abs(size) > _LARGEST_FACTOR for size in sizes):
        return None
    if function is operator.mul and all(map(counter_depths, sizes)):
        return None
    if function in _DIVISIONS and isinstance(sizes[1], Size) and sizes[1] > 0:
        quotient = isinstance(sizes[0], Size) and sizes[0].formula.exact_quotient(sizes[1].formula)
        if not quotient:
            return None
    elif (
        function in _DIVISIONS
        and not isinstance(sizes[1], int)
        or function not in _OF_SIZES
        and function not in _DIVISIONS
    ):
        return None
    if function in (operator.pos, operator.abs):
        return counted(-sizes[0] if function is operator.abs and sizes[0] < 0 else sizes[0])
    result = function(*sizes)
    return result if isinstance(result, bool) else counted(result)


def _is_no_i64(base: Any, exponent: Any) -> bool:
    """Whether a power is a fraction, or may be too large. A float is then nearest to what Python gives."""
    sizes = [x.size if isinstance(x, Count) else int(x) for x in (base, exponent)]
    bounds = [current().scope.facts.upper_bound(linear_of(size)) for size in (sizes[0], -sizes[0], sizes[1])]
    if exponent < 0 or any(bound is None for bound in bounds):
        return True
    high, low, power = (bound or 0 for bound in bounds)
    most_power = max(value_of(power), 1)
    return bool(power > most_power or max(high, low) > 2 ** (62 // most_power))


def _arithmetic(function: Any, *operands: Any) -> Any:
    if not all(isinstance(x, Scalar | int | float | complex | np.generic) for x in operands):
        is_array = any(isinstance(x, np.ndarray) for x in operands)
        return table.call(_UFUNCS[function], *operands) if is_array else NotImplemented
    is_in_kernel = any(isinstance(x, Count) and x.is_in_kernel for x in operands)
    if is_in_kernel:
        operands = tuple(x.whole() if isinstance(x, Number) and x.is_whole else x for x in operands)
    is_whole = all(
        isinstance(x, Count | int) or (is_in_kernel and isinstance(x, np.integer)) for x in operands
    )
    if (
        is_in_kernel
        and function in (operator.truediv, *_DIVISIONS)
        and isinstance(operands[1], Count)
        and not operands[1]
    ):
        raise ZeroDivisionError("division by zero")
    if is_in_kernel and is_whole and function is operator.pow and _is_no_i64(*operands):
        operands = table.call(float, operands[0]), operands[1]
        is_whole = False
    if is_whole and (result := _in_sizes(function, operands)) is not None:
        return result
    return (
        table.call(table.operate, _UFUNCS[function], *operands)
        if is_in_kernel
        else table.call(function, *operands)
    )


def _operator(function: Any) -> tuple[Callable[..., Any], Callable[..., Any]]:
    return lambda *operands: _arithmetic(function, *operands), lambda b, a: _arithmetic(function, a, b)


class Scalar(StandIn):
    """Where Python needs its very value, the trace is for that value alone."""

    __slots__ = ()

    def fixed(self) -> Any:
        raise NotImplementedError

    __add__, __radd__ = _operator(operator.add)
    __sub__, __rsub__ = _operator(operator.sub)
    __mul__, __rmul__ = _operator(operator.mul)
    __truediv__, __rtruediv__ = _operator(operator.truediv)
    __floordiv__, __rfloordiv__ = _operator(operator.floordiv)
    __mod__, __rmod__ = _operator(operator.mod)
    __pow__, __rpow__ = _operator(operator.pow)
    __lshift__, __rlshift__ = _operator(operator.lshift)
    __rshift__, __rrshift__ = _operator(operator.rshift)
    __and__, __rand__ = _operator(operator.and_)
    __or__, __ror__ = _operator(operator.or_)
    __xor__, __rxor__ = _operator(operator.xor)
    __lt__, __le__, __gt__ = (_operator(function)[0] for function in (operator.lt, operator.le, operator.gt))
    __ge__, __eq__, __ne__ = (_operator(function)[0] for function in (operator.ge, operator.eq, operator.ne))
    __neg__, __pos__ = _operator(operator.neg)[0], _operator(operator.pos)[0]
    __abs__, __invert__ = _operator(operator.abs)[0], _operator(operator.invert)[0]

    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> Any:
        return other // self, other % self

    def __round__(self, *digits: Any) -> Any:
        return self if isinstance(self, Count) and not digits else table.call(round, self, *digits)

    def __index__(self) -> int:
        return operator.index(self.fixed())

    def __int__(self) -> int:
        return int(self.fixed())

    def __float__(self) -> float:
        return float(self.fixed())

    def __complex__(self) -> complex:
        return complex(self.fixed())

    def __hash__(self) -> int:
        return hash(self.fixed())

    def __format__(self, spec: str) -> str:
        return format(self.fixed(), spec)

    def __repr__(self) -> str:
        return repr(self.fixed())

    def __str__(self) -> str:
        return str(self.fixed())

    def __copy__(self) -> Any:
        return self

    def __deepcopy__(self, memo: object) -> Any:
        return self


class Count(Scalar):
    """An int that follows sizes, or loops' counters."""

    __slots__ = ("size",)
    name = "count"

    def __init__(self, size: Size) -> None:
        self.size = size

    @property
    def is_in_kernel(self) -> bool:
        return bool(counter_depths(self.size))

    @property
    def code(self) -> str:
        return size_code(self.size)

    @property
    def value(self) -> int:
        return self.size.value

    def fixed(self) -> int:
        return int(self.size)

    def __bool__(self) -> bool:
        return self.size != 0

    def __getattr__(self, name: str) -> Any:
        return getattr(self.fixed(), name) if hasattr(0, name) else getattr(0, name)


class Number(Scalar):
    """A Python or NumPy scalar that the host computes at each call. Its type is fixed."""

    __slots__ = ("code", "name", "value")

    def __init__(self, value: Any, code: str, name: str) -> None:
        self.value, self.code, self.name = value, code, name

    @property
    def is_whole(self) -> bool:
        return isinstance(self.value, int | np.integer) and not isinstance(self.value, bool)

    def whole(self) -> Any:
        """As an int or a Count."""
        code = current().host.compute(f"int({self.code})")
        return counted(current().size(code, int(self.value), self.name))

    def fixed(self) -> Any:
        host = current().host
        # These tell NaN, and the zeros' signs.
        host.require(f"repr({self.code}) == {host.hold(repr(self.value))}")
        return self.value

    def __bool__(self) -> bool:
        current().host.require(self.code if self.value else f"not {self.code}")
        return bool(self.value)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not callable(getattr(self.value, name)):
            is_part = name in ("real", "imag")
            return table.call(getattr, self, name) if is_part else getattr(self.value, name)
        return lambda *args, **kwargs: table.call(getattr(type(self.value), name), self, *args, **kwargs)

    def __floor__(self) -> Any:
        return table.call(math.floor, self)

    def __ceil__(self) -> Any:
        return table.call(math.ceil, self)
