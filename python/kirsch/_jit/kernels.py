"""Compiles the kernel that computes some of a trace's tensors."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._builder import Program, Size, Symbols, Tensor, argument
from .._builder.program import Names
from .._builder.sizes import value_of
from .._builder.types import frozen
from .._compile import machine
from .._core import Error, Kernel, compile_taking
from .._options import make_options
from .algebra.join import join
from .algebra.lift import lift
from .algebra.passes import reachable
from .algebra.rewriter import TooLarge, walk
from .algebra.scope import Line, Unrollable
from .host import size_variable
from .trace import Trace, Untraceable

_CACHED_KERNELS = 64
EMPTY_SELECTION = "empty selection"  # The name of a tensor that is read out of range, to report that.


class Compiled(NamedTuple):
    program: Program
    kernel: Kernel
    inputs: list[str]  # The code of each.
    at_hand: list[Any]
    results: list[int]  # The number of each of the kernel's, among those that were asked for.

    def run(self) -> Any:
        try:
            return self.kernel(*self.at_hand)
        except Error as error:
            raise run_time_error(self.program, error) from None


class OutOfRange(Error, IndexError):
    """NumPy raises an IndexError for this."""


def run_time_error(program: Program, error: Error) -> Error:
    explained = str(program.explained(error))
    if EMPTY_SELECTION in explained:
        return Error(
            f"{program.origin_of(error).description}: the mask selects nothing, so there is no extreme"
        )
    return (OutOfRange if "subscript" in explained else Error)(explained)


def _used_symbols(tensors: Sequence[Tensor], symbols: Symbols) -> list[int]:
    parts = walk([[t.shape, t.statement and t.statement.value] for t in tensors])
    bits = 0
    for size in (part for part in parts if isinstance(part, Size)):
        bits |= symbols.resolved(size.formula).symbols
    return [number for number in range(len(symbols.names)) if bits >> number & 1]


def _blame(origin: Any, cause: str) -> Unrollable | None:
    """The shortest loop around the statement is the cheapest to unroll."""
    loops = [*origin.scope.loops, *filter(None, [origin.ended])] if isinstance(origin, Line) else []
    if not loops:
        return None
    return Unrollable(min(reversed(loops), key=lambda loop: value_of(loop.extent)), cause)


def _compile(
    source: str, options: Sequence[tuple[str, Any]], is_in_place: bool, constants: dict[str, Any]
) -> Kernel:
    made = make_options(**dict(options))
    return compile_taking(source, made, constants, unaligned_inputs=True, unaligned_outputs=is_in_place)


@functools.lru_cache(_CACHED_KERNELS)
def _compile_cached(
    source: str, options: Sequence[tuple[str, Any]], is_in_place: bool, machine: object
) -> Kernel:
    """Traces that differ only on the host share a kernel."""
    return _compile(source, options, is_in_place, {})


def compile_for(trace: Trace, results: Sequence[Tensor], *, is_in_place: bool = False) -> Compiled:
    """If it `is_in_place`, some results go into the caller's arrays."""
    try:
        flat = join(*lift(results, trace.symbols), trace.symbols)
    except TooLarge as error:
        cause = "its assignments depend on each other in too many ways"
        raise _blame(error.args[0], cause) or Untraceable(f"{error.args[0].description}: {cause}") from None
    symbols, names = trace.symbols, Names()
    used = reachable(flat)
    inputs = {
        tensor: (code, trace.at_hand[tensor]) for tensor, code in trace.inputs.items() if tensor in used
    }
    for tensor in inputs:  # A size may since have turned out to be another, or a number.
        tensor.shape = tuple(symbols.extent(e.formula) if isinstance(e, Size) else e for e in tensor.shape)
    printed = Symbols()
    given = {str(extent) for tensor in inputs for extent in tensor.shape}
    for number in _used_symbols(list(used), symbols):
        name, value = symbols.names[number], symbols.values[number]
        printed.varying.add(len(printed.names))
        printed.add(name, names.for_tensor(name), value)
        if name not in given:  # An empty array carries it.
            carrier = argument([symbols.size(number), 0], "bool", f"{name}_carrier")
            code = f"{trace.host.hold(np.empty)}(({size_variable(number)}, 0), bool)"
            inputs[carrier] = code, np.empty((value, 0), bool)
    arguments = {names.for_tensor(tensor.name): tensor for tensor in inputs}
    outputs = {names.for_tensor("result"): tensor for tensor in flat}
    program = Program(arguments, outputs, printed, names, copies_results=False)
    constants = {name: frozen(tensor.array) for name, tensor in program.constants.items()}
    settings = program.source, tuple(trace.options.items()), is_in_place
    try:
        kernel = _compile(*settings, constants) if constants else _compile_cached(*settings, machine())
    except Error as error:
        cause = str(program.explained(error)).partition("\n")[0]
        raise _blame(
            program.origin_of(error), "its iterations have no order that Kirsch can follow"
        ) or Error(cause) from None
    trace.kernels.append(kernel)
    return Compiled(
        program,
        kernel,
        [code for code, _ in inputs.values()],
        [v for _, v in inputs.values()],
        list(map(list(outputs).index, program.result_names)),
    )
