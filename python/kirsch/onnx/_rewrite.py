"""Replaces runs of nodes that exporters write for one operation."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from .._builder import Tensor
from ._graph import Graph, Node
from ._operators import OPERATORS
from ._operators.normalization import IN_GROUPS
from ._operators.sequences import JOINED_PARTS, PART_OF_SPLIT


class _Rewriter:
    def __init__(self, graph: Graph, constants: Mapping[str, Tensor]) -> None:
        self._graph, self._constants = graph, constants
        self._makers: dict[str, Node] = {}
        self._readers = Counter([*graph.outputs, *(name for node in graph.nodes for name in node.needed)])
        self._nodes: dict[int, Node] = {}

    def rewrite(self) -> list[Node]:
        for node in self._graph.nodes:
            if node.subgraphs:
                inner = {name: rewrite(graph, self._constants) for name, graph in node.subgraphs.items()}
                made: list[Node] | None = [replace(node, subgraphs=inner)]
            else:
                made = (
                    self._join_gelu(node)
                    or self._join_groups(node)
                    or self._quantize_parts(node)
                    or self._skip_sequence(node)
                )
            for new in made or [node]:
                self._nodes[id(new)] = new
                self._makers.update(dict.fromkeys(new.outputs, new))
        return list(self._nodes.values())

    def _private_maker(self, name: str, *kinds: str) -> Node | None:
        """The node that makes a value which has one reader."""
        node = self._makers.get(name)
        return node if node and node.operator.name in kinds and self._readers[name] == 1 else None

    def _beside(self, node: Node | None, number: float) -> str:
        """The other input of a node that has this scalar for one."""
        for n, name in enumerate(node.inputs if node else []):
            constant = self._constants.get(name)
            if (
                node
                and constant
                and constant.rank == 0
                and math.isclose(constant.array.item(), number, rel_tol=1e-7)
            ):
                return "" if n == 0 and node.operator.name == "Div" else node.inputs[1 - n]
        return ""

    def _join_gelu(self, node: Node) -> list[Node] | None:
        """Finds the product, in any order, of x, 0.5 and 1 + erf(x / sqrt(2))."""
        for n in (0, 1) if node.operator.name == "Mul" else ():
            if not (inner := self._private_maker(node.inputs[n], "Mul")):
                continue
            factors = [*inner.inputs, node.inputs[1 - n]]
            for factor in factors:
                add = self._private_maker(factor, "Add")
                erf = self._private_maker(self._beside(add, 1), "Erf")
                divide = self._private_maker(erf.inputs[0], "Div") if erf else None
                x = self._beside(divide, math.sqrt(2))
                if x and self._beside(replace(node, inputs=[f for f in factors if f != factor]), 0.5) == x:
                    for part in (inner, add, erf, divide):
                        del self._nodes[id(part)]
                    return [Node(OPERATORS["Gelu"], node.name, 20, [x], node.outputs, {})]
        return None

    def _join_groups(self, node: Node) -> list[Node] | None:
        """Finds a group normalisation. Its Reshapes would join channels with pixels, and so move them."""
        norm = (
            self._private_maker(node.inputs[0], "InstanceNormalization")
            if node.operator.name == "Reshape"
            else None
        )
        first = (
            self._private_maker(norm.inputs[0], "Reshape")
            if norm and norm.operator is not IN_GROUPS
            else None
        )
        if not norm or not first:
            return None
        del self._nodes[id(first)], self._nodes[id(norm)]
        inputs = [*first.inputs, *norm.inputs[1:], *node.inputs[1:]]
        return [replace(norm, operator=IN_GROUPS, inputs=inputs, outputs=node.outputs)]

    def _quantize_parts(self, node: Node) -> list[Node] | None:
        """Quantises what a Concat joins, and not its result, so that bytes are joined."""
        concat = (
            self._private_maker(node.inputs[0], "Concat") if node.operator.name == "QuantizeLinear" else None
        )
        parameters = [self._constants.get(name) for name in node.inputs[1:]]
        if not concat or not all(constant and constant.rank == 0 for constant in parameters):
            return None
        del self._nodes[id(concat)]
        parts = [
            replace(node, inputs=[name, *node.inputs[1:]], outputs=[f"{node.outputs[0]}\0part {n}"])
            for n, name in enumerate(concat.inputs)
        ]
        return [*parts, replace(concat, inputs=[part.outputs[0] for part in parts], outputs=node.outputs)]

    def _skip_sequence(self, node: Node) -> list[Node] | None:
        """Reads from what a sequence is made of, so that the graph is not cut there."""
        maker = self._makers.get(node.inputs[0]) if node.inputs else None
        if maker is None:
            return None
        pair = maker.operator.name, node.operator.name
        if pair == ("SplitToSequence", "SequenceAt") and node.inputs[1] in self._constants:
            operator, inputs, attributes = PART_OF_SPLIT, [node.inputs[1], *maker.inputs], maker.attributes
        elif pair == ("SequenceConstruct", "ConcatFromSequence"):
            operator, inputs, attributes = JOINED_PARTS, maker.inputs, node.attributes
        else:
            return None
        self._readers.update(maker.inputs)
        self._readers[node.inputs[0]] -= 1
        if self._readers[node.inputs[0]] == 0:
            del self._nodes[id(maker)]
        return [replace(node, operator=operator, inputs=inputs, attributes=attributes)]


def rewrite(graph: Graph, constants: Mapping[str, Tensor]) -> Graph:
    """Joins the nodes of a GELU or a group norm, concatenates in bytes, and sees through sequences."""
    return replace(graph, nodes=_Rewriter(graph, constants).rewrite())
