"""Translates a graph, for given input shapes, into one `.kir` program and its constants."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._compile import compile as compile_kir
from .._core import Error
from ._graph import Graph, Node
from ._program import Program, Tensor, require
from ._types import NUMPY_TYPES, Array, Shape, held_type


@dataclass
class Translation:
    source: str
    constants: dict[str, Array]
    # By the graph's names, the program's. An input that was given by value is not among them.
    inputs: dict[str, str]
    outputs: list[str]


def _apply(program: Program, node: Node, inputs: Sequence[Tensor | None]) -> list[Tensor]:
    program.version, program.output_count = node.version, len(node.outputs)
    program.input_types = [tensor.dtype if tensor else "" for tensor in inputs]
    program.label = node.outputs[0].removesuffix("_output_0")
    static = node.operator.static_inputs
    require(all(t.is_constant for n, t in enumerate(inputs) if t and n in static), "a size overflows f16")
    arguments = [t.array.tolist() if t and n in static else t for n, t in enumerate(inputs)]
    results = node.operator.translate(program, *arguments, **node.attributes)
    results = [results] if isinstance(results, Tensor) else list(results)
    require(
        len(results) >= len(node.outputs), f"it has {len(node.outputs)} outputs, but gives {len(results)}"
    )
    return results[: len(node.outputs)]


def _fold(node: Node, inputs: Sequence[Tensor | None]) -> list[Tensor] | None:
    """A node's results, from constants. What it cannot give as a view is compiled and run, now.

    None if a result is too large for the f16 that a constant would hold it in.
    """
    program = Program()
    results = _apply(program, node, inputs)
    computed = [n for n, result in enumerate(results) if not result.is_constant]
    if computed:
        for n in computed:
            program.output(program.new_name("folded"), replace(results[n], dtype=held_type(results[n].dtype)))
        arrays = compile_kir(program.source, constants=program.constants, threads=1)()
        for n, wide in zip(computed, arrays if len(computed) > 1 else [arrays], strict=True):
            array = wide.astype(NUMPY_TYPES[results[n].dtype], copy=False)
            if array is not wide and (np.isinf(array) != np.isinf(wide)).any():
                return None
            results[n] = Tensor.constant(array, node.outputs[n])
    return results


def _translate_node(program: Program, node: Node, inputs: Sequence[Tensor | None]) -> list[Tensor]:
    try:
        with np.errstate(all="ignore"):
            read = [tensor for n, tensor in enumerate(inputs) if tensor and n not in node.operator.unread]
            folded = _fold(node, inputs) if all(tensor.is_constant for tensor in read) else None
            return folded or _apply(program, node, inputs)
    # Besides refusals, these are what NumPy and Python raise for lists of the wrong length, rank or type.
    except (ValueError, IndexError, TypeError, ArithmeticError, MemoryError) as error:
        operands = ", ".join(f"{t.dtype}{list(t.shape)}" for t in inputs if t)
        raise Error(
            f"{node.operator.name} node '{node.name}', of {operands or 'nothing'}: {error}"
        ) from error


def translate(
    graph: Graph,
    shapes: Mapping[str, Shape],
    values: Mapping[str, Array],
    report: Callable[[str], None],
    tables: list[Tensor] | None = None,
) -> Translation:
    """Each input has a shape, or a value that the program is specialised on. `tables` is the Program's."""
    program = Program(tables=tables)
    inputs = {name: program.new_name(name) for name in graph.inputs if name not in values}
    outputs = [program.new_name(name) for name in graph.outputs]
    tensors = graph.initializers | {
        name: Tensor.constant(value.copy(), name) for name, value in values.items()
    }
    tensors |= {
        name: program.input(ours, shapes[name], graph.inputs[name].dtype) for name, ours in inputs.items()
    }

    last_readers = {name: node for node in graph.nodes for name in node.inputs if name not in graph.outputs}
    for count, node in enumerate(graph.nodes):
        report(f"translating node {count + 1} of {len(graph.nodes)}")
        results = _translate_node(program, node, [tensors[name] if name else None for name in node.inputs])
        tensors.update(zip(node.outputs, results, strict=True))
        for name in node.inputs:
            if last_readers.get(name) is node:
                tensors.pop(name, None)
    for ours, name in zip(outputs, graph.outputs, strict=True):
        program.output(ours, tensors[name])
    return Translation(program.source, program.constants, inputs, outputs)
