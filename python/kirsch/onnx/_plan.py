"""Runs a graph: its pieces, and the nodes between them that the host runs."""

import time
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from .._builder import Tensor, require
from .._core import Error
from ._cuts import Cutter
from ._graph import Graph, Node
from ._operators import Call, Subgraph
from ._piece import Compiler, Piece
from ._types import ValueType

# What a profile notes of one run. By compiled piece: how often it ran, and its last arguments. By node that
# the host runs: its seconds.
Calls = dict[Any, Any]


class _SubgraphError(Error):
    """It names a node of the subgraph already."""


def _described(value: object) -> str:
    if isinstance(value, np.ndarray):
        return f"{value.dtype}{list(value.shape)}" + (f" = {value.tolist()}" if value.size == 1 else "")
    return "nothing" if value is None else f"a sequence of {len(value)}"  # type: ignore[arg-type]


class _HostStep:
    def __init__(self, node: Node, plans: Mapping[str, "Plan"]) -> None:
        self.node, self.plans = node, plans
        self._call = Call(node.version, len(node.outputs), [])

    def run(self, values: dict[str, Any], calls: Calls | None) -> None:
        node = self.node
        inputs = [values[name] if name else None for name in node.inputs]
        attributes = node.attributes | {
            name: Subgraph(partial(plan.run_inside, values, calls), node.subgraphs[name].output_types)
            for name, plan in self.plans.items()
        }
        start = time.perf_counter()
        try:
            results = node.operator.apply(self._call, inputs, attributes)
            require(
                len(results) >= len(node.outputs),
                f"it has {len(node.outputs)} outputs, but gives {len(results)}",
            )
        except _SubgraphError:
            raise
        # Besides refusals, these are what NumPy and Python raise for values of the wrong kind, rank or type.
        except (ValueError, IndexError, TypeError, AttributeError, ArithmeticError) as error:
            operands = ", ".join(
                _described(value) for name, value in zip(node.inputs, inputs, strict=True) if name
            )
            raise Error(f"{node.description}, of {operands or 'nothing'}: {error}") from error
        for name, result in zip(node.outputs, results, strict=False):
            # Other strides would each be compiled for.
            values[name] = (
                result if result is None or isinstance(result, list) else np.asarray(result, order="C")
            )
        if calls is not None and not self.plans:
            calls[node] = calls.get(node, 0) + time.perf_counter() - start


class Plan:
    def __init__(
        self,
        graph: Graph,
        cutter: Cutter,
        constants: Mapping[str, Tensor],
        declared: Mapping[str, ValueType],
        compiler: Compiler,
    ) -> None:
        """`declared` has the model's inputs."""
        self._graph = graph
        self._steps: list[Piece | _HostStep] = []
        last_steps: dict[str, int] = {}
        # The outputs that are new arrays, if they can be written to.
        fresh: set[str] = set()
        for part in cutter.cut(graph):
            if isinstance(part, Graph):
                step: Piece | _HostStep = Piece(part, constants, declared, compiler)
                fresh.update(part.outputs)
            else:
                plans = {
                    name: Plan(g, cutter, constants, declared, compiler) for name, g in part.subgraphs.items()
                }
                step = _HostStep(part, plans)
                if part.operator.name == "If":
                    flags = zip(part.outputs, *(plan.are_fresh for plan in plans.values()), strict=False)
                    fresh.update(name for name, *are_fresh in flags if all(are_fresh))
            touched = [*(part.inputs if isinstance(part, Graph) else part.needed), *part.outputs]
            last_steps.update(dict.fromkeys(touched, len(self._steps)))
            self._steps.append(step)
        self._captured = [name for name in graph.captured if not cutter.is_constant(name)]
        # After each step, the values that no later one needs. The last step's go with the run.
        self._dead: list[list[str]] = [[] for _ in self._steps]
        for name in last_steps.keys() - graph.outputs:
            if last_steps[name] + 1 < len(self._steps):
                self._dead[last_steps[name]].append(name)
        firsts = {name: n for n, name in reversed(list(enumerate(graph.outputs)))}
        self.are_fresh: list[bool] = [
            name in fresh and firsts[name] == n for n, name in enumerate(graph.outputs)
        ]

    def run(self, values: dict[str, Any], calls: Calls | None) -> list[Any]:
        """`values` has the inputs, and is used up."""
        for step, dead in zip(self._steps, self._dead, strict=True):
            step.run(values, calls)
            for name in dead:
                values.pop(name, None)
        return [values[name] for name in self._graph.outputs]

    def run_inside(self, outer: Mapping[str, Any], calls: Calls | None, inputs: Sequence[Any]) -> list[Any]:
        """As a subgraph."""
        names = self._graph.inputs
        require(len(inputs) == len(names), f"its subgraph must have {len(inputs)} inputs, not {len(names)}")
        try:
            return self.run(
                {name: outer[name] for name in self._captured} | dict(zip(names, inputs, strict=True)), calls
            )
        except Error as error:
            raise _SubgraphError(*error.args) from None
