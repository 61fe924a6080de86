"""What the host has before the kernel runs: constants, functions of scalars, and sizes that are data."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..._builder import Size
from ..._builder.types import NUMPY_TYPES
from .. import table
from ..algebra.lift import followed_counters
from ..algebra.passes import reachable
from ..algebra.rewriter import walk
from ..algebra.scope import Unrollable, loops_around
from ..array import Array, Kind
from ..kernels import compile_for
from ..numbers import Count, Number
from ..trace import Untraceable, current
from .operands import constant_array, probe, type_name

# Each is a kernel, which repeats the work that leads up to it.
_MOST_PROBES = 32


def _unroll_if_in_loop(array: Array, reason: str) -> None:
    tensor = array.tensor
    needed = list(reachable([tensor]))
    loops = [
        loop for t in needed if t.statement and t.statement.value is None for loop in loops_around(t)[-1:]
    ]
    if not loops and loops_around(tensor):
        followed = followed_counters(needed)[tensor]
        loops = [loop for loop in loops_around(tensor) if loop.name in followed]
    if loops:
        raise Unrollable(max(loops, key=lambda loop: loop.depth), reason)


@table.implements(table.fixed_value)
def _fixed_value(array: Array) -> Any:
    trace, tensor = current(), array.tensor
    needed = reachable([tensor])
    if any(t in trace.inputs for t in needed):
        return None
    _unroll_if_in_loop(array, "Python needs a value that changes in it")
    for part in walk([[t.shape, t.statement and t.statement.value] for t in needed]):
        if isinstance(part, Size) and part.formula.symbols < 1 << len(trace.symbols.names):
            int(part)
    if tensor.is_constant:
        value = tensor.array
    else:
        value = compile_for(trace, [tensor]).run()
        trace.kernels.pop()
    value.flags.writeable = False
    return value.item() if array.kind == Kind.WEAK else value[()] if array.is_scalar else value


@table.implements(probe)
def _probe(array: Array) -> Any:
    if (value := _fixed_value(array)) is not None:
        return value.item() if isinstance(value, np.ndarray | np.generic) else value
    trace = current()
    _unroll_if_in_loop(array, "a length in it depends on an array's values")
    if len(trace.kernels) >= _MOST_PROBES:
        raise Untraceable(
            f"more than {_MOST_PROBES} lengths depend on arrays' values; mask with np.where instead"
        )
    compiled = compile_for(trace, [array.tensor])
    code = trace.host.compute(f"{trace.host.hold(compiled.kernel)}({', '.join(compiled.inputs)}).item()")
    return Number(compiled.run().item(), code, f"length{len(trace.kernels)}")


class _Arguments:
    """Gives each value as it is now, and as code."""

    def __init__(self, function: Any) -> None:
        self.function = function
        self.names: list[str] = []  # Of those that vary.

    def take(self, x: Any) -> tuple[Any, str]:
        if isinstance(x, Count | Number) and not x.is_in_kernel:
            self.names.append(x.name)
            return x.value, x.code
        if isinstance(x, Count):
            x = x.fixed()
        elif isinstance(x, Array):
            if (x := _fixed_value(x)) is None:
                raise table.lacking(table.name_of(self.function))
        elif isinstance(x, table.Wrapper):
            x = x.target
        elif hasattr(x, "item_at"):
            x = x.plain() if hasattr(x, "plain") else list(x)
        elif type(x) in (list, tuple):
            taken = list(map(self.take, x))
            code = "".join(f"{code}, " for _, code in taken)
            return type(x)(value for value, _ in taken), f"[{code}]" if isinstance(x, list) else f"({code})"
        elif isinstance(x, slice):
            parts, code = self.take((x.start, x.stop, x.step))
            return slice(*parts), f"slice(*{code})"
        return x, current().host.hold(x)


def _traced(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufc":
        return constant_array(value)
    return type(value)(map(_traced, value)) if type(value) in (list, tuple) else value


def _computed(value: Any, code: str, name: str) -> Any:
    trace, host = current(), current().host
    code = host.compute(code)
    host.require(f"type({code}) is {host.hold(type(value))}")
    if isinstance(value, int | float | complex | np.number | np.bool_):
        return Number(value, code, name)
    if type(value) in (list, tuple):
        host.require(f"len({code}) == {len(value)}")
        return type(value)(_computed(item, f"{code}[{n}]", name) for n, item in enumerate(value))
    if not isinstance(value, np.ndarray):
        host.require(f"{code} == {host.hold(value)}")
        return value
    dtype = type_name(value.dtype)
    host.require(f"{code}.dtype == {host.hold(NUMPY_TYPES[dtype])}")
    return Array.of(trace.add_input(trace.shape(code, value.shape, name), dtype, name, code, value))


@table.implements(table.on_host)
def _on_host(function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    arguments, host = _Arguments(function), current().host
    values, code = arguments.take(tuple(args))
    keywords, keywords_code = arguments.take(tuple(kwargs.values()))
    result = function(*values, **dict(zip(kwargs, keywords, strict=True)))
    if not arguments.names:
        return _traced(result)
    named = f", **dict(zip({host.hold(tuple(kwargs))}, {keywords_code}))" if kwargs else ""
    name = max(arguments.names, key=lambda name: name != Count.name)
    return _computed(result, f"{host.hold(function)}(*{code}{named})", name)
