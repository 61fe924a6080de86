"""Translates a graph into one `.kir` program and its constants."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._compile import compile as compile_kir
from .._core import Error, Formula
from ._graph import Graph, Node
from ._on_codes import results_from_codes
from ._program import Program, Tensor, frozen, require
from ._size_arithmetic import MOVES, as_constant, fixed, fold_sizes
from ._sizes import Extent, Size, Symbols, key_of
from ._types import NUMPY_TYPES, PACKED_BITS, Array, held_type

# For each dimension of an input: a number that the program is made for, or a symbol's name and its value.
Dimensions = Sequence[int | tuple[str, int]]


@dataclass
class Translation:
    source: str
    constants: dict[str, Tensor]
    # By the graph's names, the program's. An input that was given by value is not among them.
    inputs: dict[str, str]
    outputs: list[str]
    # By number, the types of the outputs that the program gives in bytes.
    packed_outputs: dict[int, str]
    symbols: Symbols
    # For each dimension of each of those inputs: its extent, or `~n` for symbol n.
    extents: list[int]
    ranks: list[int]

    def admits(self, shapes: Sequence[tuple[int, ...]]) -> bool:
        """Whether the program is right for inputs of these shapes."""
        if list(map(len, shapes)) != self.ranks:
            return False
        given = [extent for shape in shapes for extent in shape]
        values = dict(zip(self.extents, given, strict=True))
        return [values[e] if e < 0 else e for e in self.extents] == given and self.symbols.admit(
            [values[~number] for number in range(len(self.symbols.names))]
        )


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
        constants = {name: frozen(tensor.array) for name, tensor in program.constants.items()}
        arrays = compile_kir(program.source, constants=constants, threads=1)()
        for n, wide in zip(computed, arrays if len(computed) > 1 else [arrays], strict=True):
            array = wide.astype(NUMPY_TYPES[results[n].dtype], copy=False)
            if results[n].dtype == "f16" and (np.isinf(array) != np.isinf(wide)).any():
                return None
            results[n] = Tensor.constant(array, node.outputs[n])
    return results


class _Translator:
    def __init__(self, graph: Graph, program: Program) -> None:
        self._graph, self._program = graph, program
        # A network's layers repeat the same work on the same shapes and constants, which is done once.
        self._known: dict[Hashable, list[Tensor]] = {}

    def results_of(self, node: Node, inputs: list[Tensor | None]) -> list[Tensor]:
        unread = node.operator.unread
        seen = (
            [(key_of(t.shape), t.dtype) if t and n in unread else t for n, t in enumerate(inputs)]
            if unread
            else inputs
        )
        decides = not self._graph.deciding_values.isdisjoint(node.outputs)
        key = (node.operator.name, id(node.attributes), decides, *seen)
        if (results := self._known.get(key)) is not None:
            return results
        try:
            with np.errstate(all="ignore"):
                results = self._known[key] = self._translate(node, inputs, decides=decides)
        # Besides refusals, these are what NumPy and Python raise for lists of the wrong length, rank or type.
        except (ValueError, IndexError, TypeError, ArithmeticError, MemoryError) as error:
            operands = ", ".join(f"{t.dtype}{list(t.shape)}" for t in inputs if t)
            raise Error(
                f"{node.operator.name} node '{node.name}', of {operands or 'nothing'}: {error}"
            ) from error
        return results

    def _translate(self, node: Node, inputs: list[Tensor | None], *, decides: bool) -> list[Tensor]:
        def translate_with(others: Sequence[Tensor | None]) -> list[Tensor]:
            return self._translate(node, list(others), decides=decides)

        if not decides and (results := results_from_codes(self._program, node, inputs, translate_with)):
            return results
        read = [(n, t) for n, t in enumerate(inputs) if t and n not in node.operator.unread]
        with_sizes = [n for n, t in read if t.has_sizes]
        if all(t.is_constant for _, t in read):
            if read and (result := fold_sizes(node.operator.name, node.attributes, inputs, decides=decides)):
                return [result]
            if self._only_moves_sizes(node, read):
                results = _apply(self._program, node, inputs)
                return [as_constant(result.array, read[0][1].dtype) for result in results]
            if decides or not with_sizes:
                inputs = [fixed(t) if t and n in with_sizes else t for n, t in enumerate(inputs)]
                with_sizes = []
                if folded := _fold(node, inputs):
                    return folded
        for n in with_sizes:
            if (tensor := inputs[n]) and n not in node.operator.static_inputs:
                inputs[n] = self._program.computed(tensor)
        return _apply(self._program, node, inputs)

    @staticmethod
    def _only_moves_sizes(node: Node, read: list[tuple[int, Tensor]]) -> bool:
        moved = len(read) if node.operator.name == "Concat" else 1
        has_sizes = [tensor.has_sizes for _, tensor in read]
        return node.operator.name in MOVES and any(has_sizes[:moved]) and not any(has_sizes[moved:])


def _size_declarations(program: Program, symbols: Symbols) -> str:
    keyword = "dynamic" if symbols.are_open else "size"
    lines = [
        f"{keyword} {name} = {value}\n"
        for number, (name, value) in enumerate(zip(symbols.names, symbols.values, strict=True))
        if number not in symbols.definitions
    ]
    lines += [f"size {symbols.names[number]} = {value}\n" for number, value in symbols.definitions.items()]
    # No extent may be negative, so a program that stands alone refuses other sizes.
    for guard in symbols.guards if symbols.are_open else ():
        lines.append(f"let {program.new_name('guard')}[allowed < {guard}] = 0\n")
    return "".join(lines)


def translate(
    graph: Graph,
    shapes: Mapping[str, Dimensions],
    values: Mapping[str, Array],
    report: Callable[[str], None],
    symbols: Symbols,
) -> Translation:
    """Each input has a shape, or a value that the program is specialised on. `symbols` starts empty."""
    program = Program()
    inputs = {name: program.new_name(name) for name in graph.inputs if name not in values}
    outputs = [program.new_name(name) for name in graph.outputs]
    sizes: dict[str, Size] = {}

    def extent_of(dimension: int | tuple[str, int]) -> Extent:
        if isinstance(dimension, int):
            return dimension
        name, value = dimension
        if name not in sizes and len(symbols.names) < Formula.most_symbols:
            sizes[name] = symbols.add(name, program.new_size_name(name), value)
        # With no symbol left, it shares one that has its value.
        return sizes[name] if name in sizes else next((s for s in sizes.values() if s.value == value), value)

    tensors = graph.initializers | {
        name: Tensor.constant(value.copy(), name) for name, value in values.items()
    }
    given = {name: tuple(map(extent_of, shapes[name])) for name in inputs}
    tensors |= {
        name: program.input(ours, given[name], graph.inputs[name].dtype) for name, ours in inputs.items()
    }
    translator = _Translator(graph, program)
    for count, node in enumerate(graph.nodes):
        if count % 64 == 0:
            report(f"translating node {count + 1} of {len(graph.nodes)}")
        results = translator.results_of(node, [tensors[name] if name else None for name in node.inputs])
        tensors.update(zip(node.outputs, results, strict=True))
    for ours, name in zip(outputs, graph.outputs, strict=True):
        tensor = tensors[name]
        program.output(ours, program.computed(tensor) if tensor.has_sizes else tensor)
    numbers = {id(size): ~number for number, size in enumerate(sizes.values())}
    extents = [e if isinstance(e, int) else numbers[id(e)] for shape in given.values() for e in shape]
    source = _size_declarations(program, symbols) + program.source
    packed = {n: t.dtype for n, name in enumerate(graph.outputs) if (t := tensors[name]).dtype in PACKED_BITS}
    return Translation(
        source, program.constants, inputs, outputs, packed, symbols, extents, list(map(len, given.values()))
    )
