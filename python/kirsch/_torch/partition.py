"""Cuts an ATen graph into pieces for Kirsch, as few as it can, and the nodes that stay in PyTorch."""

import operator
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from enum import Enum, auto
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node

from .nodes import obstacle_to, promised
from .operators import operator_for
from .piece import Piece
from .sizes import Expression, compute, example_of, is_computable
from .translate import Subgraph

# A kernel may have 4,096 inputs, constants and outputs.
_MOST_OPERANDS = 3000


class Place(Enum):
    PYTORCH = auto()
    KIRSCH = auto()
    # In every piece that reads it. Elsewhere it is PyTorch's own view, so results share memory as promised.
    VIEW = auto()
    SIZE = auto()  # An integer that the sizes of the graph's inputs decide. It needs no tensor.


def _expressions_of(node: Node) -> dict[Expression, int | None]:
    """Its symbolic integers: each with its dimension, or with None if it is the node's own value."""
    value = promised(node)
    if isinstance(value, torch.Tensor):
        return {n.node.expr: d for d, n in enumerate(value.shape) if isinstance(n, torch.SymInt)}
    return {value.node.expr: None} if isinstance(value, torch.SymInt) else {}


def _keeps_its_turn(node: Node) -> bool:
    """Among the nodes that draw random numbers, or that may have other effects."""
    namespace = getattr(node.target, "namespace", None)
    return namespace is not None and (
        namespace not in ("aten", "prims") or torch.Tag.nondeterministic_seeded in node.target.tags
    )


def _has_gaps(value: Any) -> bool:
    """As a scatter into a slice has: it keeps the whole storage, which `as_strided` can then reach."""
    if not isinstance(value, torch.Tensor):
        return False
    return example_of(value.untyped_storage().nbytes()) != example_of(value.numel() * value.itemsize)


def _mutates(node: Node) -> bool:
    return bool(getattr(getattr(node.target, "_schema", None), "is_mutable", False))


class Partition:
    """Nodes run in rounds: those of PyTorch, then one piece. Each is in the earliest round that it can be."""

    def __init__(self, module: GraphModule) -> None:
        self._module = module
        self.symbols: dict[Expression, tuple[Node, int | None]] = {}
        for node in module.graph.find_nodes(op="placeholder"):
            found = {e: (node, d) for e, d in _expressions_of(node).items() if e.is_Symbol}
            self.symbols = found | self.symbols
        self._reads_storage = any("as_strided" in str(node.target) for node in module.graph.nodes)
        self.obstacles: dict[Node, str] = {}
        self.places: dict[Node, Place] = {}
        for node in list(module.graph.nodes):
            if node.target is torch.ops.aten._assert_tensor_metadata.default:  # Tracing has checked it.
                module.graph.erase_node(node)
            else:
                self.places[node] = self._place_of(node)
        self._rounds = self._assign_rounds()

    def _place_of(self, node: Node) -> Place:
        value = promised(node)
        if node.op != "call_function":
            return Place.PYTORCH
        if isinstance(value, torch.SymInt) and is_computable(value.node.expr, self.symbols):
            return Place.SIZE
        if node.target is operator.getitem:
            return self.places[node.args[0]]
        if obstacle := obstacle_to(node):
            self.obstacles[node] = obstacle
            return Place.PYTORCH
        if (entry := operator_for(node.target)) and entry.is_view:
            return Place.VIEW
        if self._reads_storage and _has_gaps(value):
            self.obstacles[node] = "as_strided may read between its elements"
            return Place.PYTORCH
        return Place.KIRSCH

    def sources_of(self, node: Node) -> list[Node]:
        """What it reads, through any views."""
        sources, pending = [], list(node.all_input_nodes)
        while pending:
            source = pending.pop()
            if self.places[source] is Place.VIEW:
                pending += source.all_input_nodes
            elif self.places[source] is not Place.SIZE:
                sources.append(source)
        return sources

    def _assign_rounds(self) -> dict[Node, int]:
        rounds: dict[Node, int] = {}
        operands: dict[int, set[Node]] = defaultdict(set)
        floor = last_turn = last = 0
        for node, place in self.places.items():
            if place in (Place.VIEW, Place.SIZE):
                continue
            sources = self.sources_of(node)
            waits = [rounds[s] + (place is Place.PYTORCH and self.places[s] is Place.KIRSCH) for s in sources]
            own = max([floor, *waits])
            if node.target is operator.getitem:
                own = waits[0]
            elif node.op == "output" or _mutates(node):
                own = floor = last + 1
            elif place is Place.KIRSCH:
                while len(operands[own]) > _MOST_OPERANDS:
                    own += 1
            elif _keeps_its_turn(node):
                own = last_turn = max(own, last_turn)
            if place is Place.KIRSCH:
                operands[own].update(s for s in sources if (self.places[s], rounds[s]) != (place, own))
                operands[own].update([node] if any(user.op == "output" for user in node.users) else [])
            rounds[node], last = own, max(last, own)
        return rounds

    def _piece_of(self, node: Node) -> int | None:
        return self._rounds[node] if self.places[node] is Place.KIRSCH else None

    @property
    def piece_count(self) -> int:
        return len(set(map(self._piece_of, self._rounds)) - {None})

    def _subgraph(self, outputs: list[Node], weights: Collection[Node]) -> Subgraph:
        number, pending = self._piece_of(outputs[0]), list(outputs)
        inside: set[Node] = set()
        outside: set[Node] = set()
        while pending:
            node = pending.pop()
            if self.places[node] is Place.SIZE or node in inside:
                continue
            if self.places[node] is Place.VIEW or self._piece_of(node) == number:
                inside.add(node)
                pending += node.all_input_nodes
            else:
                outside.add(node)
        # Nodes compare by their order in the graph.
        numbers = dict(self.symbols)
        for node in sorted(outside):
            numbers |= {
                e: (node, d) for e, d in _expressions_of(node).items() if not is_computable(e, numbers)
            }
        tensors = [node for node in sorted(outside) if isinstance(promised(node), torch.Tensor)]
        return Subgraph.of(sorted(inside), numbers, tensors, outputs, weights)

    def build(self, weights: Collection[Node], math: str) -> Callable[..., Any]:
        """A function like the graph's own. Its pieces pack those `weights` that gain by it."""
        read_outside = {
            source
            for node in self._rounds
            for source in self.sources_of(node)
            if self._piece_of(source) not in (None, self._piece_of(node))
        }
        stays: dict[int, list[Node]] = defaultdict(list)
        outputs: dict[int, list[Node]] = defaultdict(list)
        for node, number in self._rounds.items():
            if self.places[node] is Place.PYTORCH:
                stays[number].append(node)
            elif node in read_outside:
                outputs[number].append(node)
        writer = _Writer(self)
        for number in sorted(stays | outputs):
            for node in stays[number]:
                writer.copy(node)
            if outputs[number]:
                writer.call(self._subgraph(outputs[number], weights), math)
        forward: Callable[..., Any] = GraphModule(self._module, writer.graph).forward
        return forward


class _Writer:
    """Writes the graph that calls the pieces."""

    def __init__(self, partition: Partition) -> None:
        self._partition = partition
        self.graph = Graph()
        self._copies: dict[Node, Node] = {}

    def copy(self, node: Node) -> Node:
        if node not in self._copies:
            is_size = self._partition.places[node] is Place.SIZE
            self._copies[node] = self._size(node) if is_size else self.graph.node_copy(node, self.copy)
        return self._copies[node]

    def _numbers(self, places: Iterable[tuple[Node, int | None]]) -> tuple[Node, ...]:
        return tuple(
            self.copy(node) if d is None else self.graph.call_method("size", (self.copy(node), d))
            for node, d in places
        )

    def _size(self, node: Node) -> Node:
        expression = promised(node).node.expr
        symbols = list(expression.free_symbols)

        def size(*values: int) -> int:
            return int(compute(expression, dict(zip(symbols, values, strict=True)).get))

        return self.graph.call_function(size, self._numbers(self._partition.symbols[s] for s in symbols))

    def call(self, subgraph: Subgraph, math: str) -> None:
        arguments = self._numbers(subgraph.numbers.values()), tuple(map(self.copy, subgraph.inputs))
        results = self.graph.call_function(Piece(subgraph, math).run, arguments)
        for n, node in enumerate(subgraph.outputs):
            self._copies[node] = self.graph.call_function(operator.getitem, (results, n))
