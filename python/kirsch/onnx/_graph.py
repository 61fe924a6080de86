"""Reads a model's graph, and refuses one that needs what Kirsch lacks."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import onnx
from onnx import AttributeProto, TensorProto, defs, helper

from .._core import Error
from ._functions import DEFAULT_DOMAIN, PlacedNode, inlined_nodes
from ._model_file import ModelFile
from ._operators import OPERATORS, Operator
from ._program import Tensor, require
from ._types import KIR_TYPES, NUMPY_TYPES, describe_onnx_type

FIRST_OPSET, LAST_OPSET = 7, 29


@dataclass
class Node:
    operator: Operator
    name: str
    version: int  # The opset in which the operator last changed.
    inputs: list[str]  # An empty name is an input or an output that is left out.
    outputs: list[str]
    attributes: dict[str, Any]


@dataclass(frozen=True)
class Input:
    dtype: str
    # A number, a symbolic name, or "?" for each dimension; None if even the rank is unknown.
    shape: tuple[int | str, ...] | None


@dataclass
class Graph:
    inputs: dict[str, Input]
    outputs: list[str]
    initializers: dict[str, Tensor]
    nodes: list[Node]

    def shape_deciding_inputs(self) -> list[str]:
        """The inputs whose values, and not just shapes, must be known to translate the graph."""
        needed: set[str] = set()
        for node in reversed(self.nodes):
            if needed.intersection(node.outputs):
                needed.update(name for n, name in enumerate(node.inputs) if n not in node.operator.unread)
            needed.update(name for n, name in enumerate(node.inputs) if n in node.operator.static_inputs)
            needed.discard("")
        return [name for name in self.inputs if name in needed]


def _without_trailing_gaps(names: list[str]) -> list[str]:
    while names and not names[-1]:
        names.pop()
    return names


def _needed_nodes(nodes: list[PlacedNode], outputs: list[str]) -> list[PlacedNode]:
    needed = set(outputs)
    kept = []
    for node in reversed(nodes):
        if needed.intersection(filter(None, node.proto.output)):
            if any(attribute.HasField("g") for attribute in node.proto.attribute):
                return nodes  # A subgraph may read any value.
            needed.update(node.proto.input)
            kept.append(node)
    return kept[::-1]


class _GraphReader:
    def __init__(self, file: ModelFile) -> None:
        self._file = file
        self._missing: Counter[str] = Counter()
        self._model = file.proto
        self._context = onnx.checker.C.CheckerContext()
        self._context.ir_version = onnx.IR_VERSION

    def read(self) -> Graph:
        proto = self._model.graph
        outputs = [value.name for value in proto.output]
        placed = _needed_nodes(inlined_nodes(self._model, FIRST_OPSET), outputs)
        used = {*outputs, *(name for node in placed for name in node.proto.input)}
        if any(tensor.values.name in used for tensor in proto.sparse_initializer):
            self._missing["sparse initializers"] += 1
        initializers = {
            t.name: self._file.initializer(t)
            for t in proto.initializer
            if t.name in used and self._has_type(t.data_type)
        }
        constant_names = {tensor.name for tensor in proto.initializer}
        inputs = {
            value.name: self._read_input(value) for value in proto.input if value.name not in constant_names
        }
        nodes = [node for n in placed if (node := self._read_node(n.proto, self._known_opset(n.opset)))]
        if self._missing:
            lines = [
                f"\n  {what}" + f" ({count} times)" * (count > 1)
                for what, count in sorted(self._missing.items())
            ]
            raise Error(f"{self._file.name} needs what Kirsch does not have:{''.join(lines)}")
        graph = Graph(inputs, outputs, initializers, nodes)
        self._check_order(graph)
        return graph

    def _known_opset(self, opset: int) -> int:
        last = min(LAST_OPSET, defs.onnx_opset_version())
        if 1 <= opset <= last:
            return opset
        self._missing[f"opset {opset} (Kirsch and the installed onnx read up to {last})"] = 1
        return last

    def _has_type(self, code: int) -> bool:
        if code not in KIR_TYPES:
            self._missing[f"the type {describe_onnx_type(code)}"] = 1
        elif code == TensorProto.BFLOAT16 and NUMPY_TYPES["bf16"].name != "bfloat16":
            self._missing[f"onnx 1.19 or later, for the type bfloat16 (it has {onnx.__version__})"] = 1
        return code in KIR_TYPES

    def _read_input(self, value: onnx.ValueInfoProto) -> Input:
        kind = value.type.WhichOneof("value") or "untyped"
        tensor = value.type.tensor_type
        if kind != "tensor_type":
            self._missing[f"{kind.removesuffix('_type')} inputs"] = 1
        elif self._has_type(tensor.elem_type):
            dims = [
                d.dim_value if d.HasField("dim_value") and d.dim_value >= 0 else d.dim_param or "?"
                for d in tensor.shape.dim
            ]
            return Input(KIR_TYPES[tensor.elem_type], tuple(dims) if tensor.HasField("shape") else None)
        return Input("", None)

    def _read_attribute(self, attribute: AttributeProto) -> Any:
        if attribute.type == AttributeProto.TENSOR:
            return self._file.attribute(attribute.t) if self._has_type(attribute.t.data_type) else None
        value = helper.get_attribute_value(attribute)
        return value.decode(errors="replace") if isinstance(value, bytes) else value

    def _read_node(self, proto: onnx.NodeProto, opset: int) -> Node | None:
        kind = proto.op_type if proto.domain in DEFAULT_DOMAIN else f"{proto.domain}.{proto.op_type}"
        operator = OPERATORS.get(kind)
        if operator is None:
            self._missing[f"the operator {kind}"] += 1
            return None
        proto.domain = ""
        self._context.opset_imports = {"": opset}
        # The checker would look for a tensor's external data in the current folder.
        if not any(attribute.t.external_data for attribute in proto.attribute):
            onnx.checker.check_node(proto, self._context)
        schema = defs.get_schema(kind, opset)
        version = schema.since_version
        oldest = max(FIRST_OPSET, operator.first_opset)
        if opset < oldest and defs.get_schema(kind, oldest).since_version != version:
            self._missing[f"{kind} as it was before opset {oldest}"] += 1
            return None
        node = Node(
            operator,
            str(proto.name or proto.output[0]),
            version,
            _without_trailing_gaps(list(proto.input)),
            # Where there may be any number, their number has a meaning.
            _without_trailing_gaps(list(proto.output)) if operator.most_outputs else list(proto.output),
            {attribute.name: self._read_attribute(attribute) for attribute in proto.attribute},
        )
        for n, name in enumerate(node.inputs):
            formal = schema.inputs[min(n, len(schema.inputs) - 1)]
            require(
                name or formal.option == defs.OpSchema.FormalParameterOption.Optional,
                f"{self._file.name} is damaged: input {n + 1} of {kind} node '{node.name}' has no name",
            )
        self._missing.update(operator.find_missing(node.attributes, len(node.inputs), len(node.outputs)))
        return node

    def _check_order(self, graph: Graph) -> None:
        known = {"", *graph.inputs, *graph.initializers}
        damaged = f"{self._file.name} is damaged: "
        for node in graph.nodes:
            for name in node.inputs:
                require(
                    name in known,
                    damaged + f"node '{node.name}' reads '{name}', which nothing before it makes",
                )
            for name in filter(None, node.outputs):
                require(name not in known, damaged + f"'{name}' is made twice")
                known.add(name)
        for name in graph.outputs:
            require(name and name in known, damaged + f"nothing makes the output '{name}'")


def read_graph(file: ModelFile) -> Graph:
    try:
        return _GraphReader(file).read()
    except Error:
        raise
    except (onnx.checker.ValidationError, defs.SchemaError, ValueError, TypeError, RuntimeError) as error:
        raise Error(f"{file.name} is damaged: {str(error).partition(chr(10))[0]}") from None
