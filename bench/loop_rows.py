"""Races a `.kir` file against loops in numba, and checks both against a NumPy function."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

import arrays
from kir_files import Program
from suite import Entry, Row, Suite, compile_entry
from timing import Contender

Check = Callable[[np.ndarray, np.ndarray], str]


def find_any_fault(actual: np.ndarray, expected: np.ndarray) -> str:
    check = arrays.find_difference if expected.dtype.kind in "iu" else arrays.find_fault
    return check(actual, expected)


def as_arrays(result: Any) -> list[np.ndarray]:
    return [np.asarray(part) for part in (result if isinstance(result, tuple) else [result])]


def make_row(
    program: Program,
    inputs: Sequence[np.ndarray],
    result: Any,
    constants: dict[str, np.ndarray] | None = None,
    check: Check = find_any_fault,
) -> Row:
    """A row with no peers yet, whose outputs have the shapes and types of the expected `result`."""
    expected = as_arrays(result)
    outputs = [arrays.aligned(array) for array in expected]
    out = tuple(outputs) if len(outputs) > 1 else outputs[0]

    def enter_kirsch(name: str, options: dict[str, Any]) -> Entry:
        settings = {"sizes": program.sizes, "constants": constants}
        entry = compile_entry(name, program.source, inputs, out, **settings, **options)
        entry.contender.call()  # Here, a call that is refused fails only its row.
        return entry

    def find_fault(actual: Any) -> str:
        return "; ".join(
            filter(None, (check(*pair) for pair in zip(as_arrays(actual), expected, strict=True)))
        )

    types = {np.dtype(dtype): name for name, dtype in arrays.DTYPES.items()}
    dtype = types[max(inputs, key=lambda array: array.nbytes).dtype]
    return Row(program.name, program.label, enter_kirsch, [], find_fault, outputs, dtype)


def enter_loops(loops: Any, arguments: Sequence[Any], row: Row, threads: int) -> list[Contender]:
    """The serial loops, and on several threads the parallel ones too."""
    from loop_parts import in_parallel

    functions = {"numba": loops, "numba-parallel": in_parallel(loops) if threads > 1 else None}
    contenders = []
    for name, function in functions.items():
        if function:
            call = partial(function, *arguments, *row.outputs)
            call()  # Compiles it.
            contenders.append(Contender(name, call, lambda: tuple(row.outputs)))
    return contenders


def race_strictly(suite: Suite, row: Row) -> None:
    """The others' code is the benchmark's own, so a wrong one fails the run."""
    suite.race(row)
    for peer in row.peers:
        if peer.fault:
            suite.record_failure(f"{row.name}: {peer.name}", peer.fault)
