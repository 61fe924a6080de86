"""Translates a graph with no cut in it into one `.kir` program and its constants."""

import math
from collections import ChainMap
from collections.abc import Callable, Hashable, Iterable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np

from .._builder import (
    Array,
    Extent,
    Program,
    Size,
    Symbols,
    Tensor,
    argument,
    constant,
    evaluate,
    let,
    made_by,
    require,
)
from .._builder import formula as f
from .._builder.program import Names
from .._builder.sizes import extent_key, key_of, varies
from .._builder.types import NUMPY_TYPES, PACKED_BITS
from .._core import Error, Formula
from ._graph import Graph, Node, deciding_values, users_name
from ._on_codes import results_from_codes
from ._operators import Call
from ._size_arithmetic import MOST_ELEMENTS, MOVES, as_constant, fixed, fold_sizes, whole

Inputs = Sequence[Tensor | None]


class Symbol(NamedTuple):
    """A number that the program takes at run time. Those with one key are the same."""

    key: Hashable
    name: str
    value: int  # Its size is this one's magnitude.
    has_varied: bool = False


class Given(NamedTuple):
    """An input, by its shape; or, if its elements decide a shape, by those. Any number may be a Symbol."""

    dtype: str
    shape: Sequence[int | Symbol]
    elements: Sequence[int | Symbol] | Array | None = None


@dataclass
class Translation:
    program: Program
    symbols: Symbols
    # For each of the numbers that were given, in order: itself, or a sign and the number of a symbol.
    pattern: list[int | tuple[int, int]]
    arguments: dict[str, str]  # By the graph's names, the program's.
    # The symbols that no argument's shape gives. An empty argument follows the others for each.
    carried: list[int]
    results: dict[str, str]
    outputs: list[Tensor]  # Those that are not among the results are constants.
    # Those of types that a kernel holds in bytes: arguments by number, and results by the graph's names.
    packed_arguments: list[tuple[int, str]]
    packed_results: list[tuple[str, str]]

    def values_for(self, numbers: Sequence[int]) -> list[int] | None:
        """The symbols' values, if the program is right for inputs with these numbers."""
        values: dict[int, int] = {}
        for wanted, number in zip(self.pattern, numbers, strict=True):
            if isinstance(wanted, int):
                if wanted != number:
                    return None
            elif wanted[0] * number < 0 or values.setdefault(wanted[1], abs(number)) != abs(number):
                return None
        listed = [values[n] for n in range(len(values))]
        return listed if self.symbols.admit(listed) else None


def _from_sizes(sizes: Tensor) -> Tensor:
    """A constant that holds sizes, as a tensor of the program."""

    def statement() -> Tensor:
        values = list({extent_key(value): value for value in sizes.array.flat}.values())
        numbers = {extent_key(value): n for n, value in enumerate(values)}
        codes = np.array([numbers[extent_key(value)] for value in sizes.array.flat], np.int32)
        table = constant(codes.reshape(sizes.array.shape))

        def choice(code: f.Value, first: int, end: int) -> f.Value:
            if end == first + 1:
                return f.literal(values[first], sizes.dtype)
            middle = (first + end) // 2
            return f.where(code < middle, choice(code, first, middle), choice(code, middle, end))

        return let(sizes.shape, sizes.dtype, lambda at: choice(table[at], 0, len(values)))

    return sizes.once("statement", statement)


def _apply(node: Node, inputs: Inputs) -> list[Tensor]:
    operator = node.operator
    arguments: list[object] = list(inputs)
    for n in operator.static_inputs:
        if n < len(inputs) and (tensor := inputs[n]):
            require(tensor.is_constant, "a size overflows f16")
            arguments[n] = (tensor if n in operator.size_inputs else fixed(tensor)).array.tolist()
    call = Call(node.version, len(node.outputs), [tensor.dtype if tensor else "" for tensor in inputs])
    results = operator.apply(call, arguments, node.attributes)
    require(
        len(results) >= len(node.outputs), f"it has {len(node.outputs)} outputs, but gives {len(results)}"
    )
    return results[: len(node.outputs)]


def _evaluated(node: Node, results: list[Tensor]) -> list[Tensor]:
    """As constants, unless one is too large for the f16 that a constant would hold it in."""
    computed = [n for n, result in enumerate(results) if not result.is_constant]
    constants = list(results)
    for n, wide in zip(computed, evaluate([results[n] for n in computed]) if computed else [], strict=True):
        array = wide.astype(NUMPY_TYPES[results[n].dtype], copy=False)
        if results[n].dtype == "f16" and (np.isinf(array) != np.isinf(wide)).any():
            return results
        constants[n] = constant(array, users_name(node.outputs[n]))
    return constants


def _is_narrow(tensor: Tensor) -> bool:
    return tensor.encoding is not None or (tensor.dtype != "bool" and NUMPY_TYPES[tensor.dtype].itemsize < 4)


def _are_needed_now(results: Sequence[Tensor], operands: Sequence[Tensor]) -> bool:
    """Of results that constants alone decide, which the compiler would otherwise compute. A few numbers may
    be an exponent or a scale; and it takes narrow weights only as constants of their own type."""
    computed = [t for t in results if not t.is_constant]
    is_few = any(math.prod(t.shape) <= MOST_ELEMENTS for t in computed)
    return bool(computed) and (is_few or any(map(_is_narrow, [*computed, *operands])))


class _Translator:
    def __init__(
        self, graph: Graph, tensors: MutableMapping[str, Tensor], report: Callable[[str], None]
    ) -> None:
        self._deciding = deciding_values(graph.nodes, set())
        self._tensors, self._report = tensors, report
        # A network's layers repeat the same work on the same shapes and constants, which is done once.
        self._results: dict[Hashable, list[Tensor]] = {}
        self._known: set[Tensor] = set()  # The statements that constants alone decide.

    def translate(self, nodes: Sequence[Node]) -> None:
        tensors = self._tensors
        for count, node in enumerate(nodes):
            if count % 64 == 0:
                self._report(f"translating node {count + 1} of {len(nodes)}")
            inputs = [tensors[name] if name else None for name in node.inputs]
            results = self._results_of(node, inputs)
            if node.subgraphs:
                branch = node.subgraphs["then_branch" if results[0].array else "else_branch"]
                self.translate(branch.nodes)
                results = [tensors[name] for name in branch.outputs]
            tensors.update(zip(node.outputs, results, strict=True))

    def _results_of(self, node: Node, inputs: Inputs) -> list[Tensor]:
        unread = node.operator.unread
        seen: Iterable[Hashable] = inputs
        if unread:
            seen = [(key_of(t.shape), t.dtype) if t and n in unread else t for n, t in enumerate(inputs)]
        decides = not self._deciding.isdisjoint(node.outputs)
        key = (node.operator.name, id(node.attributes), decides, *seen)
        if (results := self._results.get(key)) is not None:
            return results
        try:
            with np.errstate(all="ignore"), made_by(node.origin):
                results = self._results[key] = self._translate(node, list(inputs), decides=decides)
        # Besides refusals, these are what NumPy and Python raise for lists of the wrong length, rank or type.
        except (ValueError, IndexError, TypeError, ArithmeticError, MemoryError) as error:
            operands = ", ".join(f"{t.dtype}{list(t.shape)}" for t in inputs if t)
            raise Error(f"{node.description}, of {operands or 'nothing'}: {error}") from error
        return results

    def _translate(self, node: Node, inputs: list[Tensor | None], *, decides: bool) -> list[Tensor]:
        def translate_with(others: Inputs) -> list[Tensor]:
            return self._translate(node, list(others), decides=decides)

        if not decides and (results := results_from_codes(node, inputs, translate_with)):
            return results
        read = [(n, t) for n, t in enumerate(inputs) if t and n not in node.operator.unread]
        are_constant = read and all(t.is_constant for _, t in read)
        if are_constant and (
            result := fold_sizes(node.operator.name, node.attributes, inputs, decides=decides)
        ):
            return [result]
        if any(t.has_sizes for _, t in read):
            inputs = [t and whole(t) for t in inputs]
            read = [(n, t) for n, t in enumerate(inputs) if t and n not in node.operator.unread]
        if are_constant and self._only_moves_sizes(node, read):
            return [as_constant(result.array, read[0][1].dtype) for result in _apply(node, inputs)]
        with_sizes = [n for n, t in read if t.has_sizes]
        for n in with_sizes:
            if (tensor := inputs[n]) and (decides or n not in node.operator.static_inputs):
                inputs[n] = fixed(tensor) if decides else _from_sizes(tensor)
        results = _apply(node, inputs)
        is_known = (decides or not with_sizes) and all(t.is_constant or t in self._known for _, t in read)
        if not is_known or any(varies(t.shape) for t in results):
            return results
        if decides or _are_needed_now(results, [t for _, t in read]):
            results = _evaluated(node, results)
        self._known.update(t for t in results if not t.is_constant)
        return results

    @staticmethod
    def _only_moves_sizes(node: Node, read: list[tuple[int, Tensor]]) -> bool:
        moved = len(read) if node.operator.name == "Concat" else 1
        has_sizes = [tensor.has_sizes for _, tensor in read]
        return node.operator.name in MOVES and any(has_sizes[:moved]) and not any(has_sizes[moved:])


class _Sizes:
    """Turns the numbers that are given into extents, and notes their pattern."""

    def __init__(self, symbols: Symbols, names: Names) -> None:
        self._symbols, self._names = symbols, names
        self._numbers: dict[Hashable, int] = {}
        self.sizes: list[Size] = []
        self.pattern: list[int | tuple[int, int]] = []

    def extent_of(self, given: int | Symbol) -> Extent:
        number = self._number_of(given) if isinstance(given, Symbol) else None
        value = given.value if isinstance(given, Symbol) else given
        self.pattern.append(value if number is None else (-1 if value < 0 else 1, number))
        return value if number is None else -self.sizes[number] if value < 0 else self.sizes[number]

    def _number_of(self, symbol: Symbol) -> int | None:
        if symbol.key not in self._numbers and len(self.sizes) < Formula.most_symbols:
            self._numbers[symbol.key] = len(self.sizes)
            if symbol.has_varied:
                self._symbols.varying.add(len(self.sizes))
            self.sizes.append(
                self._symbols.add(symbol.name, self._names.for_size(symbol.name), abs(symbol.value))
            )
        # With no symbol left, it shares one that has its value.
        alike = (n for n, size in enumerate(self.sizes) if size.value == abs(symbol.value))
        return self._numbers[symbol.key] if symbol.key in self._numbers else next(alike, None)


def translate(
    graph: Graph,
    constants: Mapping[str, Tensor],
    inputs: Mapping[str, Given],
    report: Callable[[str], None],
    symbols: Symbols,
    result_names: Sequence[str] = (),
) -> Translation:
    """`symbols` starts empty. With `result_names`, the program gives every output, under those."""
    names = Names()
    arguments = {
        name: names.for_tensor(users_name(name)) for name, given in inputs.items() if given.elements is None
    }
    wanted = [names.for_tensor(name) for name in result_names or map(users_name, graph.outputs)]
    sizes = _Sizes(symbols, names)
    own: dict[str, Tensor] = {}
    in_shapes: set[int] = set()
    for name, given in inputs.items():
        if given.elements is None:
            own[name] = argument(list(map(sizes.extent_of, given.shape)), given.dtype, users_name(name))
            in_shapes.update(
                n[1] for n in sizes.pattern[len(sizes.pattern) - len(given.shape) :] if isinstance(n, tuple)
            )
        elif isinstance(given.elements, np.ndarray):
            own[name] = constant(given.elements.copy(), users_name(name))
        else:
            elements = np.array(list(map(sizes.extent_of, given.elements)), object)
            own[name] = as_constant(elements.reshape(cast(Sequence[int], given.shape)), given.dtype)
    tensors = ChainMap(own, constants)  # type: ignore[arg-type]
    _Translator(graph, tensors, report).translate(graph.nodes)
    outputs = [whole(tensors[name]) for name in graph.outputs]
    results = {
        ours: _from_sizes(tensor) if tensor.has_sizes else tensor
        for ours, tensor in zip(wanted, outputs, strict=True)
        if result_names or not tensor.is_constant
    }
    carried = [n for n in range(len(sizes.sizes)) if n not in in_shapes and n not in symbols.definitions]
    taken = {ours: own[name] for name, ours in arguments.items()}
    taken |= {names.for_tensor("carrier"): argument([sizes.sizes[n], 0], "bool", "") for n in carried}
    named = {name: ours for name, ours in zip(graph.outputs, wanted, strict=True) if ours in results}
    program = Program(taken, results, symbols, names)
    packed_arguments = [(n, t.dtype) for n, t in enumerate(taken.values()) if t.dtype in PACKED_BITS]
    packed_results = [(name, tensors[name].dtype) for name in named if tensors[name].dtype in PACKED_BITS]
    return Translation(
        program, symbols, sizes.pattern, arguments, carried, named, outputs, packed_arguments, packed_results
    )
