"""Translates the nodes of one piece into a `.kir` program."""

from __future__ import annotations

import copy
import operator
from collections.abc import Collection, Hashable, Sequence
from typing import Any, NamedTuple

import torch
from torch.fx import Node
from torch.fx.node import map_arg

from .._builder import Extent, Program, Shape, Size, Tensor, argument
from .._builder.program import Names
from .._builder.sizes import extent_key, key_of, value_of
from .._core import Error
from .nodes import REFUSALS, description_of, example_strides, promised, translate_node
from .operators import operator_for
from .operators.factors import Factored, factored
from .operators.types import TYPE_NAMES
from .sizes import Expression, Numbers, Symbolic, dense_strides


def _is_packable(tensor: torch.Tensor) -> bool:
    is_static = all(type(n) is int for n in (*tensor.shape, *tensor.stride()))
    return is_static and tensor.numel() > 0 and _agree(dense_strides(tensor.shape, tensor.stride()), tensor)


def _agree(strides: Shape, tensor: torch.Tensor) -> bool:
    return all(
        n < 2 or value_of(a) == b for n, a, b in zip(tensor.shape, strides, tensor.stride(), strict=True)
    )


def _worth_packing(nodes: Sequence[Node], inputs: Sequence[Node], weights: Collection[Node]) -> set[Node]:
    """The weights that alone decide an operand which gains by it. The others are read afresh at each call."""
    fixed = {node for node in inputs if node in weights and _is_packable(promised(node))}
    pending = []
    for node in nodes:
        if fixed.issuperset(node.all_input_nodes):
            fixed.add(node)
        entry = operator_for(node.target)
        pending += [node.args[n] for n in entry.packs if node.args[n] in fixed] if entry else []
    reached = set()
    while pending:
        if (node := pending.pop()) not in reached:
            reached.add(node)
            pending += node.all_input_nodes
    return reached.intersection(inputs)


class Subgraph(NamedTuple):
    nodes: list[Node]
    # The integers that it is given: each is a node's value, or its extent along a dimension.
    numbers: dict[Expression, tuple[Node, int | None]]
    inputs: list[Node]  # Tensors. The weights to pack come last.
    first_weight: int
    outputs: list[Node]

    @staticmethod
    def of(
        nodes: list[Node],
        numbers: dict[Expression, tuple[Node, int | None]],
        inputs: list[Node],
        outputs: list[Node],
        weights: Collection[Node],
    ) -> Subgraph:
        packed = _worth_packing(nodes, inputs, weights)
        return Subgraph(
            nodes, numbers, sorted(inputs, key=packed.__contains__), len(inputs) - len(packed), outputs
        )


class Output(NamedTuple):
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: Any
    # The shape and strides by which the kernel writes it, if it has its dimensions in factors.
    fine: tuple[tuple[int, ...], tuple[int, ...]] | None


def _fine_strides(factors: Sequence[Shape], strides: Shape) -> Shape:
    rows = (dense_strides(run, [0] * len(run)) for run in factors)
    return tuple(stride * own for stride, row in zip(strides, rows, strict=True) for own in row)


class Translation:
    """For the numbers of one call, and for all others that its guards admit."""

    def __init__(
        self, subgraph: Subgraph, values: Sequence[int], tensors: Sequence[torch.Tensor], symbolic: Symbolic
    ) -> None:
        self._subgraph, self._names = subgraph, Names()
        self.numbers = Numbers(list(subgraph.numbers), values, self._names, symbolic)
        self._values: dict[Node, Any] = {}
        self._arguments: dict[str, Tensor] = {}
        self._strides: dict[str, Shape] = {}
        for node, tensor in zip(subgraph.inputs, tensors, strict=True):
            shape = tuple(map(self.numbers.extent, promised(node).shape))
            name = self._names.for_tensor(node.name)
            self._arguments[name] = self._values[node] = argument(shape, TYPE_NAMES[tensor.dtype], node.name)
            self._declare_strides(name, shape, self._strides_of_input(node, shape, tensor))
        self.weight_names = list(self._arguments)[subgraph.first_weight :]
        self._translate_nodes()
        self._results: dict[str, Factored] = {}
        for node in subgraph.outputs:
            name, whole = self._names.for_tensor(f"{node.name} result"), self._values[node]
            parts = self._results[name] = factored(whole)
            strides = dense_strides(whole.shape, example_strides(node))
            self._declare_strides(name, parts.fine.shape, _fine_strides(parts.factors, strides))
        # An empty argument follows the others for each symbol that no argument's shape gives.
        given = {extent for tensor in self._arguments.values() for extent in key_of(tensor.shape)}
        self._carried = [
            size
            for number, size in enumerate(self.numbers.sizes)
            if number not in self.numbers.symbols.definitions and extent_key(size) not in given
        ]
        for size in self._carried:
            self._arguments[self._names.for_tensor("carrier")] = argument([size, 0], "bool", "")

    def _strides_of_input(self, node: Node, shape: Shape, tensor: torch.Tensor) -> Shape:
        """A kernel takes any others too, by a copy or by other code."""
        dense, traced = dense_strides(shape, tensor.stride()), promised(node).stride()
        if _agree(dense, tensor) or not all(map(self.numbers.has, traced)):
            return dense
        strides = tuple(map(self.numbers.extent, traced))
        return strides if _agree(strides, tensor) else dense

    def _declare_strides(self, name: str, shape: Shape, strides: Shape) -> None:
        row_major = dense_strides(shape, [0] * len(shape))
        own = [
            usual if key == 1 else s for key, s, usual in zip(key_of(shape), strides, row_major, strict=True)
        ]
        if key_of(own) != key_of(row_major) and 0 not in key_of(shape):
            self._strides[name] = tuple(own)

    def _value_of(self, node: Node) -> Any:
        return self._values[node] if node in self._values else self.numbers.extent(promised(node))

    def _translate_nodes(self) -> None:
        # Layers repeat the same work on masks and positions, which is done once.
        firsts: dict[Hashable, Node] = {}
        alike: dict[Node, Node] = {}
        for node in self._subgraph.nodes:
            key = node.target, repr(map_arg((node.args, node.kwargs), lambda n: alike.get(n, n)))
            first = alike[node] = firsts.setdefault(key, node)
            if first is not node:
                self._values[node] = self._values[first]
            elif node.target is operator.getitem:
                self._values[node] = self._values[node.args[0]][node.args[1]]
            else:
                try:
                    self._values[node] = translate_node(node, self._value_of, self.numbers.extent)
                except REFUSALS as error:
                    raise Error(f"{description_of(node)}: {error}") from error

    def program(self, *, packs: bool) -> Program:
        results = {name: parts.fine for name, parts in self._results.items()}
        return Program(
            self._arguments,
            results,
            self.numbers.symbols,
            copy.deepcopy(self._names),
            strides=self._strides,
            bound=set(self.weight_names if packs else ()),
        )

    def carriers(self, symbols: Sequence[int]) -> list[torch.Tensor]:
        return [torch.empty((n, 0), dtype=torch.bool, device="cpu") for n in _at(self._carried, symbols)]

    def outputs(self, values: Sequence[int], symbols: Sequence[int]) -> list[Output]:
        """In a call with these numbers, which give the symbols these values."""
        outputs = []
        for node, parts in zip(self._subgraph.outputs, self._results.values(), strict=True):
            shape, wanted = _at(self._values[node].shape, symbols), promised(node)
            if all(map(self.numbers.has, wanted.stride())):
                strides = tuple(self.numbers.value(stride, values) for stride in wanted.stride())
            else:
                strides = _at(dense_strides(shape, example_strides(node)), symbols)
            fine = _at(parts.fine.shape, symbols), _at(_fine_strides(parts.factors, strides), symbols)
            outputs.append(Output(shape, strides, wanted.dtype, None if fine[0] == shape else fine))
        return outputs


def _at(extents: Sequence[Extent], symbols: Sequence[int]) -> tuple[int, ...]:
    return tuple(n.formula.evaluate(symbols) if isinstance(n, Size) else n for n in extents)
