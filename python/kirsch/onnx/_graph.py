"""Reads a model's graph, and refuses one that needs what Kirsch lacks."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from typing import Any

from .._core import Error
from ._functions import DEFAULT_DOMAIN, PlacedNode, inlined_nodes
from ._model_file import ModelFile
from ._operators import OPERATORS, Operator
from ._program import Tensor, require
from ._protobuf import messages
from ._types import KIR_TYPES, ML_DTYPES, describe_onnx_type

FIRST_OPSET, LAST_OPSET = 7, 29
# For each type of attribute that any operator here has, the field that holds it.
_ATTRIBUTE_FIELDS = {
    getattr(messages.AttributeProto, kind): field
    for kind, field in (
        ("INT", "i"),
        ("FLOAT", "f"),
        ("STRING", "s"),
        ("TENSOR", "t"),
        ("INTS", "ints"),
        ("FLOATS", "floats"),
    )
}
_MOST_SHARED_ATTRIBUTE_BYTES = 256


@dataclass
class Node:
    operator: Operator
    name: str
    version: int  # Its opset.
    inputs: list[str]  # An empty name is an input or an output that is left out.
    outputs: list[str]
    attributes: dict[str, Any]  # Nodes that differ only in their names share one.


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

    @cached_property
    def deciding_values(self) -> set[str]:
        """Those whose elements, and not just shapes, must be known to translate the graph."""
        needed: set[str] = set()
        for node in reversed(self.nodes):
            if not needed.isdisjoint(node.outputs):
                needed.update(
                    name for n, name in enumerate(node.inputs) if name and n not in node.operator.unread
                )
            for n in node.operator.static_inputs:
                needed.update(filter(None, node.inputs[n : n + 1]))
        return needed

    def shape_deciding_inputs(self) -> list[str]:
        return [name for name in self.inputs if name in self.deciding_values]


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


def _has_changed_since(kind: str, opset: int, later: int) -> bool:
    # Only old models pay for importing the whole package.
    from onnx import defs  # noqa: PLC0415

    try:
        return defs.get_schema(kind, opset).since_version != defs.get_schema(kind, later).since_version
    except defs.SchemaError:
        return opset < later and defs.has(kind, later)


class _GraphReader:
    def __init__(self, file: ModelFile) -> None:
        self._file = file
        self._missing: Counter[str] = Counter()
        self._model = file.proto
        self._attributes: dict[Hashable, dict[str, Any]] = {}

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
        if 1 <= opset <= LAST_OPSET:
            return opset
        self._missing[f"opset {opset} (Kirsch reads up to {LAST_OPSET})"] = 1
        return LAST_OPSET

    def _has_type(self, code: int) -> bool:
        if code not in KIR_TYPES:
            self._missing[f"the type {describe_onnx_type(code)}"] = 1
        elif KIR_TYPES[code] in ML_DTYPES and find_spec("ml_dtypes") is None:
            name = describe_onnx_type(code)
            self._missing[f"the package ml_dtypes, for the type {name} (onnx 1.19 or later brings it)"] = 1
        return code in KIR_TYPES

    def _read_input(self, value: messages.ValueInfoProto) -> Input:
        kind = value.type.WhichOneof("value") or "untyped"
        tensor = value.type.tensor_type
        if kind != "tensor_type":
            self._missing[f"{kind.removesuffix('_type')} inputs"] = 1
        elif self._has_type(tensor.elem_type):
            dims = [
                d.dim_value if d.HasField("dim_value") and d.dim_value >= 0 else str(d.dim_param) or "?"
                for d in tensor.shape.dim
            ]
            return Input(KIR_TYPES[tensor.elem_type], tuple(dims) if tensor.HasField("shape") else None)
        return Input("", None)

    def _read_attribute(self, attribute: messages.AttributeProto) -> Any:
        field = _ATTRIBUTE_FIELDS.get(attribute.type)
        if field == "t":
            return self._file.attribute(attribute.t) if self._has_type(attribute.t.data_type) else None
        value = getattr(attribute, field) if field else attribute
        if field == "s":
            return value.decode(errors="replace")
        return list(value) if field in ("ints", "floats") else value

    def _read_node(self, proto: messages.NodeProto, opset: int) -> Node | None:
        kind = proto.op_type if proto.domain in DEFAULT_DOMAIN else f"{proto.domain}.{proto.op_type}"
        operator = OPERATORS.get(kind)
        if operator is None:
            self._missing[f"the operator {kind}"] += 1
            return None
        oldest = max(FIRST_OPSET, operator.first_opset)
        if opset < oldest and _has_changed_since(kind, opset, oldest):
            self._missing[f"{kind} as it was before opset {oldest}"] += 1
            return None
        inputs, outputs = _without_trailing_gaps(list(proto.input)), list(proto.output)
        # Where there may be any number, their number has a meaning.
        if operator.most_outputs:
            outputs = _without_trailing_gaps(outputs)
        node = Node(operator, str(proto.name or "".join(outputs[:1])), opset, inputs, outputs, {})
        written = [attribute.SerializeToString() for attribute in proto.attribute]
        key = (kind, opset, len(outputs), *map(bool, inputs), *written)
        if (known := self._attributes.get(key)) is not None:
            node.attributes = known
            return node

        node.attributes = {attribute.name: self._read_attribute(attribute) for attribute in proto.attribute}
        missing = list(operator.find_missing(node.attributes, len(inputs), len(outputs)))
        self._missing.update(missing)
        if not missing and None not in node.attributes.values():
            fault = operator.find_fault(node.attributes, inputs) if outputs else "output 1 of {} has no name"
            require(not fault, f"{self._file.name} is damaged: " + fault.format(f"{kind} node '{node.name}'"))
            if sum(map(len, written)) <= _MOST_SHARED_ATTRIBUTE_BYTES:
                self._attributes[key] = node.attributes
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
    except (ValueError, TypeError, RuntimeError) as error:
        raise Error(f"{file.name} is damaged: {str(error).partition(chr(10))[0]}") from None
