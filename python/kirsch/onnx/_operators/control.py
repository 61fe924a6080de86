"""If, Loop and Scan, which the host runs, and the optional values that steer them."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ... import _builder as kb
from ..._builder import Array, Tensor, require
from ..._builder.types import NUMPY_TYPES
from .._types import KIR_TYPES, ValueType
from .registry import Call, Operator, Subgraph, operator

_CONTROL: dict[str, Any] = {"is_on_host": True, "most_outputs": None}


def _is_true(condition: Array) -> bool:
    require(condition.size == 1 and condition.dtype == bool, "its condition must be one bool")
    return bool(condition.item())


@operator("If", **_CONTROL)
def if_(condition: Array, *, then_branch: Subgraph, else_branch: Subgraph) -> tuple[Any, ...]:
    return tuple((then_branch if _is_true(condition) else else_branch).run([]))


def _choose_branch(condition: Any, *, call: Call) -> tuple[Tensor, ...]:
    return (kb.constant(_is_true(np.array(condition))),) * call.output_count


# An If that the translation of a piece settles. It gives its condition, for the translator to go on with.
CHOSEN_BRANCH = Operator("If", _choose_branch, static=["condition"], most_outputs=None)


def _stacked(rows: list[Array], declared: ValueType, axis: int = 0) -> Array:
    if rows:
        require(
            len({row.shape for row in rows}) == 1, "an output of its body changes its shape between steps"
        )
        return np.stack(rows, axis)
    shape = [d if isinstance(d, int) else 0 for d in declared.shape or ()]
    return np.moveaxis(np.empty([0, *shape], NUMPY_TYPES[KIR_TYPES.get(declared.code, "f32")]), 0, axis)


@operator("Loop", **_CONTROL)
def loop(
    count: Array | None = None, condition: Array | None = None, *carried: Any, body: Subgraph
) -> tuple[Any, ...]:
    scanned = body.output_types[1 + len(carried) :]
    require(len(body.output_types) > len(carried), "its body must give a condition and each carried value")
    rows: list[list[Array]] = [[] for _ in scanned]
    going, state = np.array(True) if condition is None else condition, list(carried)
    for step in itertools.count() if count is None else range(count.item()):
        if not _is_true(going):
            break
        going, *results = body.run([np.array(step, np.int64), going, *state])
        state = results[: len(carried)]
        for earlier, row in zip(rows, results[len(carried) :], strict=True):
            earlier.append(row)
    return *state, *map(_stacked, rows, scanned)


def _per_operand(values: list[int] | None, count: int, what: str) -> Sequence[int]:
    require(values is None or len(values) == count, f"it needs {count} {what}")
    return values or [0] * count


@operator("Scan", first_opset=9, **_CONTROL)
def scan(
    *inputs: Array,
    body: Subgraph,
    num_scan_inputs: int,
    scan_input_axes: list[int] | None = None,
    scan_input_directions: list[int] | None = None,
    scan_output_axes: list[int] | None = None,
    scan_output_directions: list[int] | None = None,
) -> tuple[Array, ...]:
    carried = len(inputs) - num_scan_inputs
    require(0 <= carried < len(inputs), f"it cannot scan {num_scan_inputs} of {len(inputs)} inputs")
    state, scanned = list(inputs[:carried]), body.output_types[carried:]
    axes = _per_operand(scan_input_axes, num_scan_inputs, "input axes")
    backwards = _per_operand(scan_input_directions, num_scan_inputs, "input directions")
    sources = [
        np.moveaxis(x, axis, 0)[:: -1 if is_backward else 1]
        for x, axis, is_backward in zip(inputs[carried:], axes, backwards, strict=True)
    ]
    require(len({len(source) for source in sources}) == 1, "its inputs must have one length")
    rows: list[list[Array]] = [[] for _ in scanned]
    for step in range(len(sources[0])):
        results = body.run([*state, *(np.array(source[step], order="C") for source in sources)])
        state = results[:carried]
        for earlier, row in zip(rows, results[carried:], strict=True):
            earlier.append(row)
    backwards = _per_operand(scan_output_directions, len(rows), "output directions")
    rows = [each[::-1] if is_backward else each for each, is_backward in zip(rows, backwards, strict=True)]
    return *state, *map(_stacked, rows, scanned, _per_operand(scan_output_axes, len(rows), "output axes"))


@operator("Optional", is_on_host=True)
def optional(value: Any = None, *, type: Any = None) -> tuple[Any]:
    return (value,)


@operator("OptionalHasElement", is_on_host=True)
def optional_has_element(value: Any = None) -> Array:
    return np.array(value is not None)


@operator("OptionalGetElement", is_on_host=True)
def optional_get_element(value: Any) -> tuple[Any]:
    require(value is not None, "it is empty")
    return (value,)
