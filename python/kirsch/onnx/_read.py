"""Reads a model's graph, and refuses one that needs what Kirsch lacks."""

from collections import Counter
from collections.abc import Hashable
from importlib.util import find_spec
from typing import Any

from .._builder import Tensor, require
from .._builder.types import ML_DTYPES
from .._core import Error
from ._flatten import FlatGraph, FlatNode, Flattener
from ._graph import Graph, ModelGraph, Node, users_name
from ._model_file import ModelFile
from ._operators import OPERATORS
from ._operators.random import NEXT_KEY, key_node_attributes
from ._protobuf import messages
from ._types import KIR_TYPES, ValueType, describe_onnx_type

FIRST_OPSET, LAST_OPSET = 7, 29
# For each type of attribute that any operator here reads, the field that holds it.
_ATTRIBUTE_FIELDS = {
    getattr(messages.AttributeProto, kind): field
    for kind, field in (
        ("INT", "i"),
        ("FLOAT", "f"),
        ("STRING", "s"),
        ("TENSOR", "t"),
        ("INTS", "ints"),
        ("FLOATS", "floats"),
        ("STRINGS", "strings"),
    )
}
_MOST_SHARED_ATTRIBUTE_BYTES = 256
# The first version of the format in which an initializer need not be declared as an input.
_FIRST_OVERRIDING_VERSION = 4


def _without_trailing_gaps(names: list[str]) -> list[str]:
    while names and not names[-1]:
        names = names[:-1]
    return names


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
        self._attributes: dict[Hashable, dict[str, Any]] = {}
        self._constants: dict[str, Tensor] = {}
        self._values: dict[int, Tensor] = {}  # Of Constant nodes, by their attributes.
        self._needed: set[str] = set()

    def read(self) -> ModelGraph:
        model, flattener = self._file.proto, Flattener(self._file)
        graph = self._read_graph(flattener.flatten(FIRST_OPSET))
        if not self._needed.isdisjoint(flattener.sparse_names):
            self._missing["sparse initializers"] += 1
        main = {tensor.name for tensor in model.graph.initializer}
        for name, tensor in flattener.initializers.items():
            if name in self._needed and self._has_type(tensor.data_type):
                self._constants[name] = (self._file.initializer if name in main else self._file.attribute)(
                    tensor
                )
        declared = {value.name: ValueType.of(value.type) for value in model.graph.input}
        inputs = {name: self._checked(declared[name]) for name in graph.inputs}
        if self._missing:
            lines = [
                f"\n  {what}" + f" ({count} times)" * (count > 1)
                for what, count in sorted(self._missing.items())
            ]
            raise Error(f"{self._file.name} needs what Kirsch does not have:{''.join(lines)}")
        overridable = {
            name: entry
            for name, entry in declared.items()
            if name in main and entry.code in KIR_TYPES and model.ir_version >= _FIRST_OVERRIDING_VERSION
        }
        names = [value.name for value in model.graph.output]
        return ModelGraph(graph, self._constants, inputs, overridable, names)

    def _read_graph(self, flat: FlatGraph) -> Graph:
        """Without the nodes that no output needs."""
        self._needed.update(flat.outputs)
        nodes: list[Node] = []
        for each in reversed(flat.nodes):
            if self._needed.isdisjoint(each.outputs):
                continue
            self._needed.update(filter(None, each.inputs))
            nodes += reversed(self._placed(self._read_node(each)))
        types = [ValueType.of(value.type) for value in flat.proto.output]
        return Graph(flat.inputs, flat.outputs, nodes[::-1], types)

    def _placed(self, node: Node | None) -> list[Node]:
        """What stands for a node in the graph."""
        if node is None or self._missing:
            return []
        if node.operator.name == "Constant":
            if id(node.attributes) not in self._values:
                try:
                    self._values[id(node.attributes)] = node.operator.translate(**node.attributes)
                except Error as error:
                    raise Error(f"{node.description}: {error}") from None
                self._attributes[id(node.attributes)] = node.attributes  # Its id must stay its own.
            self._constants[node.outputs[0]] = self._values[id(node.attributes)]
            return []
        if not node.operator.is_random:
            return [node]
        key = f"{node.outputs[0]}\0key"
        node.inputs = [key, *node.inputs]
        return [Node(NEXT_KEY, node.name, 0, [], [key], key_node_attributes(node.attributes)), node]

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

    def _checked(self, declared: ValueType) -> ValueType:
        if others := set(declared.wrappers) - {"sequence", "optional"}:
            self._missing[f"{others.pop()} inputs"] = 1
        else:
            self._has_type(declared.code)
        return declared

    def _read_attribute(self, attribute: messages.AttributeProto) -> Any:
        field = _ATTRIBUTE_FIELDS.get(attribute.type)
        if field == "t":
            return self._file.attribute(attribute.t) if self._has_type(attribute.t.data_type) else None
        value = getattr(attribute, field) if field else attribute
        if field == "s":
            return value.decode(errors="replace")
        if field == "strings":
            return [text.decode(errors="replace") for text in value]
        return list(value) if field in ("ints", "floats") else value

    def _read_node(self, flat: FlatNode) -> Node | None:
        kind, opset = flat.kind, self._known_opset(flat.opset)
        subgraphs = {name: self._read_graph(graph) for name, graph in flat.subgraphs.items()}
        operator = OPERATORS.get(kind)
        if operator is None:
            self._missing[f"the operator {kind}"] += 1
            return None
        oldest = max(FIRST_OPSET, operator.first_opset)
        if opset < oldest and _has_changed_since(kind, opset, oldest):
            self._missing[f"{kind} as it was before opset {oldest}"] += 1
            return None
        inputs = _without_trailing_gaps(flat.inputs)
        # Where there may be any number, their number has a meaning.
        outputs = _without_trailing_gaps(flat.outputs) if operator.most_outputs else flat.outputs
        node = Node(operator, users_name(flat.name), opset, inputs, outputs, {}, subgraphs)
        protos = {name: attribute for name, attribute in flat.attributes.items() if name not in subgraphs}
        written = [attribute.SerializeToString() for attribute in protos.values()]
        key = (kind, opset, len(outputs), tuple(map(bool, inputs)), *subgraphs, *protos, *written)
        if (known := self._attributes.get(key)) is not None:
            node.attributes = known
            return node

        node.attributes = {name: self._read_attribute(attribute) for name, attribute in protos.items()}
        given = node.attributes | dict.fromkeys(subgraphs, operator.SUBGRAPH)
        missing = list(operator.find_missing(given, inputs, len(outputs)))
        self._missing.update(missing)
        if not missing and None not in node.attributes.values():
            fault = operator.find_fault(given, inputs)
            require(not fault, f"{self._file.name} is damaged: " + fault.format(f"{kind} node '{node.name}'"))
            if sum(map(len, written)) <= _MOST_SHARED_ATTRIBUTE_BYTES:
                self._attributes[key] = node.attributes
        return node


def read_graph(file: ModelFile) -> ModelGraph:
    try:
        return _GraphReader(file).read()
    except Error:
        raise
    except (ValueError, TypeError, RuntimeError) as error:
        raise Error(f"{file.name} is damaged: {str(error).partition(chr(10))[0]}") from None
