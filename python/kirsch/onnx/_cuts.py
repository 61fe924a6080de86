"""Cuts a graph where a shape or the flow of control depends on data.

The pieces between cuts are kernels. A graph is cut at each node that runs on the host, and where a piece
computes a number that decides a later shape. Each node goes into the first piece that has what it needs, so
there are as few as can be. Times count both: the host's are even, and the pieces' odd.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from .._builder import Tensor
from ._graph import Graph, Node
from ._operators.control import CHOSEN_BRANCH
from ._size_arithmetic import FIX_SIZES, KEEP_SIZES

# A kernel takes 4,096 operands, and needs some for the values that cross its cuts.
_MOST_WEIGHTS = 3000


class Cutter:
    """For one graph and then its subgraphs."""

    def __init__(self, constants: Mapping[str, Tensor], *, has_open_sizes: bool = False) -> None:
        """If the model `has_open_sizes`, what cannot be worked out from them as symbols is taken for data."""
        self._as_data = FIX_SIZES if has_open_sizes else frozenset()
        self._constants = constants
        # The nodes that read only constants, by their outputs and with their order. Each piece that needs one
        # has it, so that no weight becomes an argument.
        self._free: dict[str, tuple[int, Node]] = {}
        # What a kernel may take as a constant operand. Those of int64 are mostly shapes, which it does not.
        self._weights: dict[str, object] = {name: t for name, t in constants.items() if t.dtype != "i64"}
        self._static = set(constants)  # What constants and shapes alone decide.
        self._from_shapes: set[str] = set()

    def is_constant(self, name: str) -> bool:
        return name in self._constants or name in self._free

    def cut(self, graph: Graph) -> list[Graph | Node]:
        """The pieces and the host's nodes, in order."""
        nodes = self.with_chosen_branches(graph.nodes)
        waits = self._waits(nodes)
        times: dict[str, int] = defaultdict(int)
        steps: dict[int, list[Node]] = defaultdict(list)
        weights: dict[int, set[object]] = defaultdict(set)
        last_read: dict[str, float] = dict.fromkeys(graph.outputs, float("inf"))
        for node in nodes:
            needed, is_on_host = node.needed, node.operator.is_on_host
            if not is_on_host and all(map(self.is_constant, needed)):
                self._free.update(dict.fromkeys(node.outputs, (len(self._free), node)))
                self._weights.update(
                    {name: name for name in node.outputs if any(n in self._weights for n in needed)}
                )
                continue
            time = max(
                (times[name] + (name in waits[node]) * (times[name] % 2) for name in needed), default=0
            )
            time += time % 2 == is_on_host
            while not is_on_host and len(weights[time]) >= _MOST_WEIGHTS:
                time += 2
            weights[time].update(self._weights[name] for name in needed if name in self._weights)
            steps[time].append(node)
            times.update(dict.fromkeys(node.outputs, time))
            last_read.update({name: max(last_read.get(name, 0), time) for name in needed})
        on_host = [name for time in steps if time % 2 == 0 for node in steps[time] for name in node.inputs]
        given = [
            name for name in dict.fromkeys([*on_host, *graph.outputs]) if name and self.is_constant(name)
        ]
        result: list[Graph | Node] = [self._piece([], given)] if given else []
        for time, group in sorted(steps.items()):
            made = [name for node in group for name in node.outputs if last_read.get(name, 0) > time]
            result += [self._piece(group, made)] if time % 2 else group
        return result

    def with_chosen_branches(self, nodes: Iterable[Node]) -> list[Node]:
        """An If that shapes decide, and whose branches need no cut, is settled as its piece is translated."""
        result = []
        for node in nodes:
            if node.operator.name == "If" and node.inputs[0] in self._static:
                inner = {
                    name: replace(g, nodes=self.with_chosen_branches(g.nodes))
                    for name, g in node.subgraphs.items()
                }
                every = [each for branch in inner.values() for each in branch.nodes]
                fits = all(len(g.outputs) == len(node.outputs) and not g.inputs for g in inner.values())
                if fits and all(
                    not n.operator.is_on_host and self._static.issuperset(n.static) for n in every
                ):
                    results = zip(node.outputs, *(branch.outputs for branch in inner.values()), strict=True)
                    self._static.update(name for name, *own in results if self._static.issuperset(own))
                    result.append(replace(node, operator=CHOSEN_BRANCH, subgraphs=inner))
                    continue
            if not node.operator.is_on_host and self._static.issuperset(node.read):
                if node.operator.unread or not self._from_shapes.isdisjoint(node.read):
                    self._from_shapes.update(node.outputs)
                if node.operator.name not in self._as_data or self._from_shapes.isdisjoint(node.read):
                    self._static.update(node.outputs)
            result.append(node)
        return result

    def _waits(self, nodes: list[Node]) -> dict[Node, Collection[str]]:
        """For each node, the values that an earlier piece must compute, since they decide its shapes.

        Arithmetic on such values is left to the later piece, where it is done on sizes.
        """
        deciding: set[str] = set()
        waits: dict[Node, Collection[str]] = {}
        symbolic = {name for node in nodes if node.operator.name in KEEP_SIZES for name in node.outputs}
        for node in reversed(nodes):
            is_arithmetic = node.operator.name in KEEP_SIZES and not deciding.isdisjoint(node.outputs)
            wanted = [
                name for name in (node.read if is_arithmetic else node.static) if name not in self._static
            ]
            deciding.update(wanted)
            waits[node] = {name for name in wanted if name not in symbolic}
        return waits

    def _piece(self, nodes: list[Node], outputs: list[str]) -> Graph:
        pending = [*outputs, *(name for node in nodes for name in node.needed)]
        free: dict[int, Node] = {}
        while pending:
            if (entry := self._free.get(pending.pop())) and entry[0] not in free:
                free[entry[0]] = entry[1]
                pending += entry[1].needed
        nodes = [free[order] for order in sorted(free)] + nodes
        inputs = [name for name in Graph([], outputs, nodes).captured if name not in self._constants]
        return Graph(inputs, outputs, nodes)
