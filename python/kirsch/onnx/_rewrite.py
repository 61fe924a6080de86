"""Replaces runs of nodes that exporters write for one operation."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np

from ._graph import Graph, Node
from ._operators import OPERATORS, Operator
from ._program import Program, Tensor, require
from ._types import NUMPY_TYPES, Array


def _scale_weights(
    program: Program,
    weights: Tensor,
    scale: Tensor,
    shift: Tensor,
    mean: Tensor,
    variance: Tensor,
    bias: Tensor | None = None,
    *,
    axis: int,
    beta: float,
    epsilon: float,
) -> list[Tensor]:
    """The weights and bias that give what a batch normalisation makes of the result of these."""
    channels = weights.shape[weights.axis(axis)]
    is_per_channel = all(t.shape == (channels,) for t in (scale, shift, mean, variance))
    require(is_per_channel, f"a batch normalisation needs one value for each of {channels} channels")
    dtype = NUMPY_TYPES[weights.dtype]
    factor = scale.array.astype(np.float64) / np.sqrt(variance.array.astype(np.float64) + epsilon)
    offset = ((beta * bias.array.astype(np.float64) if bias else 0) - mean.array) * factor + shift.array
    factor = factor.astype(np.promote_types(dtype, np.float32)).reshape(-1, *[1] * (weights.rank - axis - 1))

    def load() -> Array:
        return (weights.array * factor).astype(dtype, copy=False)

    scaled = weights.derived(weights.shape, load, "scaled", scale.origin, variance.origin, axis, epsilon)
    return [scaled, Tensor.constant(offset.astype(dtype), shift.name)]


_SCALE_WEIGHTS = Operator("BatchNormalization", _scale_weights)


class _Rewriter:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._makers: dict[str, Node] = {}
        self._readers = Counter([*graph.outputs, *(name for node in graph.nodes for name in node.inputs)])
        self._constants = dict(graph.initializers)
        self._nodes: dict[int, Node] = {}

    def rewrite(self) -> list[Node]:
        for node in self._graph.nodes:
            made = self._fold_batch_normalization(node) or self._join_gelu(node) or self._quantize_parts(node)
            for new in made or [node]:
                self._nodes[id(new)] = new
                self._makers.update(dict.fromkeys(new.outputs, new))
            if node.operator.name == "Constant" and "value" in node.attributes:
                self._constants[node.outputs[0]] = node.attributes["value"]
            if node.operator.name == "Identity" and node.inputs[0] in self._constants:
                self._constants[node.outputs[0]] = self._constants[node.inputs[0]]
        return list(self._nodes.values())

    def _private_maker(self, name: str, *kinds: str) -> Node | None:
        """The node that makes a value which has one reader."""
        node = self._makers.get(name)
        return node if node and node.operator.name in kinds and self._readers[name] == 1 else None

    def _fold_batch_normalization(self, node: Node) -> list[Node] | None:
        if node.operator.name != "BatchNormalization":
            return None
        linear = self._private_maker(node.inputs[0], "Conv", "Gemm")
        if not linear or not all(name in self._constants for name in linear.inputs[1:] + node.inputs[1:]):
            return None
        # From opset 29 a Gemm's result may have any rank, and its columns are then not the channels. Scaled
        # weights might not fit in an f16.
        is_batched = linear.operator.name == "Gemm" and linear.version >= 29
        if is_batched or self._constants[linear.inputs[1]].dtype == "f16":
            return None
        del self._nodes[id(linear)]
        attributes = dict(linear.attributes)
        settings = {
            "axis": int(linear.operator.name == "Gemm" and not attributes.get("transB")),
            "beta": attributes.pop("beta", 1.0),
            "epsilon": node.attributes.get("epsilon", 1e-5),
        }
        # No name in a model has these null characters.
        scaled = [f"{node.outputs[0]}\0{part}" for part in ("weights", "bias")]
        inputs = [linear.inputs[1], *node.inputs[1:], *linear.inputs[2:]]
        return [
            Node(_SCALE_WEIGHTS, node.name, 0, inputs, scaled, settings),
            replace(linear, inputs=[linear.inputs[0], *scaled], outputs=node.outputs, attributes=attributes),
        ]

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


def rewrite(graph: Graph) -> Graph:
    """Folds batch normalisations into weights, joins the five nodes of a GELU, and concatenates in bytes."""
    return replace(graph, nodes=_Rewriter(graph).rewrite())
