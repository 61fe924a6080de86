"""Replaces each call of a function with its body, and gives every value a name of its own.

The functions are the model's own, and the standard's for operators that Kirsch does not translate.
onnx.inliner drops the defaults of a function's attributes, and the opset that the function imports.
"""

from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from .._builder import require
from .._core import Error
from ._model_file import ModelFile, refuse_nesting_past
from ._operators import OPERATORS
from ._protobuf import messages
from ._standard_functions import StandardFunctions

DEFAULT_DOMAIN = ("", "ai.onnx")
_MOST_NESTED_CALLS = 100
_MOST_NODES = 1_000_000


class FlatNode(NamedTuple):
    domain: str  # "" for the default one.
    op_type: str
    name: str
    opset: int  # Of the default domain, where the node was written.
    inputs: list[str]
    outputs: list[str]
    attributes: Mapping[str, messages.AttributeProto]
    subgraphs: Mapping[str, "FlatGraph"]

    @property
    def kind(self) -> str:
        return f"{self.domain}.{self.op_type}" if self.domain else self.op_type


class FlatGraph(NamedTuple):
    proto: messages.GraphProto
    inputs: list[str]
    outputs: list[str]
    nodes: list[FlatNode]


@dataclass(frozen=True)
class _Place:
    """Where some nodes are written."""

    names: ChainMap[str, str]  # The values that they can read, and those values' own names.
    opsets: Mapping[str, int]  # By domain.
    attributes: Mapping[str, messages.AttributeProto] = field(default_factory=dict)  # The call's.
    caller: str = ""
    depth: int = 0  # In subgraphs.
    declared: Mapping[str, messages.ValueInfoProto] = field(default_factory=dict)


def _opsets(imports: Iterable[messages.OperatorSetIdProto]) -> dict[str, int]:
    by_version = sorted(imports, key=lambda entry: entry.version)
    return {"" if entry.domain in DEFAULT_DOMAIN else entry.domain: entry.version for entry in by_version}


def _subgraphs(node: messages.NodeProto) -> list[messages.GraphProto]:
    return [attribute.g for attribute in node.attribute if attribute.HasField("g")]


def _in_order(nodes: Sequence[messages.NodeProto]) -> Sequence[messages.NodeProto]:
    """The standard wants each node after those that it reads from, but tools that edit a graph do not."""

    def reads(node: messages.NodeProto) -> list[str]:
        inner = [name for graph in _subgraphs(node) for each in graph.node for name in reads(each)]
        return [*node.input, *inner]

    makers = {name: n for n, node in enumerate(nodes) for name in node.output if name}
    if all(makers.get(name, -1) < n for n, node in enumerate(nodes) for name in node.input):
        return nodes
    needs = {n: [makers[name] for name in reads(node) if name in makers] for n, node in enumerate(nodes)}
    try:
        return [nodes[n] for n in TopologicalSorter(needs).static_order()]
    except CycleError:
        return nodes  # The first node that reads too early is refused by name.


class Flattener:
    def __init__(self, file: ModelFile) -> None:
        self._file = file
        self._functions = {(f.domain, f.name, f.overload): f for f in file.proto.functions}
        self._standard = StandardFunctions(file)
        self._counts: dict[tuple[int, int, int], int] = {}  # By function, and how deep it is called.
        self._taken: set[str] = set()
        self.initializers: dict[str, messages.TensorProto] = {}
        self.sparse_names: set[str] = set()

    def flatten(self, assumed_opset: int) -> FlatGraph:
        """`assumed_opset` is for a model that imports none for the default domain."""
        model = self._file.proto
        require(
            not model.functions or self._count(model.graph.node) <= _MOST_NODES,
            f"with its functions inlined, the model has over {_MOST_NODES:,} nodes",
        )
        return self._graph(model.graph, _Place(ChainMap(), {"": assumed_opset} | _opsets(model.opset_import)))

    def _count(self, nodes: Iterable[messages.NodeProto], depth: int = 0, nesting: int = 0) -> int:
        """The nodes that inlining will meet, found without making them."""
        refuse_nesting_past(nesting, self._file.name)
        total = 0
        for node in nodes:
            total += 1 + sum(self._count(graph.node, depth, nesting + 1) for graph in _subgraphs(node))
            if function := self._functions.get((node.domain, node.op_type, node.overload)):
                require(
                    depth < _MOST_NESTED_CALLS,
                    f"the function {function.name} calls itself, or is over {_MOST_NESTED_CALLS} calls deep",
                )
                if (key := (id(function), depth, nesting)) not in self._counts:
                    self._counts[key] = self._count(function.node, depth + 1, nesting)
                total += self._counts[key]
        return total

    def _damage(self, fault: str) -> Error:
        return Error(f"{self._file.name} is damaged: {fault}")

    def _bind(self, name: str, value: str, place: _Place) -> None:
        if name in place.names.maps[0]:
            raise self._damage(f"'{name}' is made twice")
        place.names[name] = value
        if name in place.declared:
            self._standard.note_declared(value, place.declared[name].type)

    def _new_value(self, name: str, place: _Place) -> str:
        if not name:
            return ""
        value = name
        while value in self._taken:
            value += f"\0{len(self._taken)}"
        self._taken.add(value)
        self._bind(name, value, place)
        return value

    def _graph(self, proto: messages.GraphProto, outer: _Place) -> FlatGraph:
        refuse_nesting_past(outer.depth, self._file.name)
        declared = {value.name: value for value in (*proto.value_info, *proto.output, *proto.input)}
        place = replace(outer, names=outer.names.new_child(), depth=outer.depth + 1, declared=declared)
        names = place.names
        for tensor in proto.initializer:
            value = names.maps[0].get(tensor.name) or self._new_value(tensor.name, place)
            self.initializers[value] = tensor
            self._standard.note_constant(value, tensor, is_main=outer.depth == 0)
        self.sparse_names.update(self._new_value(t.values.name, place) for t in proto.sparse_initializer)
        constants = set(names.maps[0])
        inputs = [self._new_value(value.name, place) for value in proto.input if value.name not in constants]
        nodes: list[FlatNode] = []
        self._add_nodes(proto.node, place, nodes)
        for value in proto.output:
            if not names.get(value.name):
                raise self._damage(f"nothing makes the output '{value.name}'")
        return FlatGraph(proto, inputs, [names[value.name] for value in proto.output], nodes)

    def _add_nodes(self, protos: Sequence[messages.NodeProto], place: _Place, nodes: list[FlatNode]) -> None:
        for proto in _in_order(protos):
            node = self._node(proto, place)
            function = self._functions.get((proto.domain, proto.op_type, proto.overload))
            defaults: Iterable[messages.AttributeProto] = function.attribute_proto if function else ()
            if not function and node.kind not in OPERATORS:
                function, defaults = self._standard.body(node, place.opsets.get(node.domain, 1))
            if function:
                attributes = {a.name: a for a in defaults} | dict(node.attributes)
                results = self._add_body(node, function, replace(place, attributes=attributes), nodes)
            elif node.kind == "Identity" and len(node.inputs) == len(node.outputs) == 1 and node.inputs[0]:
                results = node.inputs
            else:
                inner = {
                    name: self._graph(a.g, place) for name, a in node.attributes.items() if a.HasField("g")
                }
                outputs = [self._new_value(name, place) for name in proto.output]
                nodes.append(node._replace(outputs=outputs, subgraphs=inner))
                self._standard.note_node(nodes[-1])
                continue
            for name, result in zip(proto.output, results, strict=False):
                if name:
                    self._bind(name, result, place)

    def _node(self, proto: messages.NodeProto, place: _Place) -> FlatNode:
        """Its outputs are still as they are written."""
        name = str(proto.name or "".join(proto.output[:1]))
        if place.caller:
            name = f"{place.caller}/{proto.name or proto.op_type}"
        try:
            inputs = [read and place.names[read] for read in proto.input]
        except KeyError as error:
            raise self._damage(f"node '{name}' reads {error}, which nothing before it makes") from None
        attributes = {
            attribute.name: value
            for attribute in proto.attribute
            if (
                value := place.attributes.get(attribute.ref_attr_name)
                if attribute.ref_attr_name
                else attribute
            )
        }
        domain = "" if proto.domain in DEFAULT_DOMAIN else proto.domain
        return FlatNode(
            domain, proto.op_type, name, place.opsets[""], inputs, list(proto.output), attributes, {}
        )

    def _add_body(
        self, call: FlatNode, function: messages.FunctionProto, place: _Place, nodes: list[FlatNode]
    ) -> list[str]:
        require(
            len(call.inputs) <= len(function.input) and len(call.outputs) <= len(function.output),
            f"a call of the function {function.name} has more inputs or outputs than it takes",
        )
        formals = dict.fromkeys(function.input, "") | dict(zip(function.input, call.inputs, strict=False))
        # A subgraph that the call hands over reads the caller's values.
        names = (
            place.names.new_child(formals)
            if any(a.HasField("g") for a in call.attributes.values())
            else ChainMap(formals)
        )
        opsets = {**place.opsets, **_opsets(function.opset_import)}
        self._add_nodes(
            function.node, replace(place, names=names, opsets=opsets, caller=call.name, declared={}), nodes
        )
        for formal, actual in zip(function.output, call.outputs, strict=False):
            if actual and not names.get(formal):
                raise self._damage(f"nothing in the function {function.name} makes '{formal}'")
        return [names.get(formal, "") for formal in function.output]
