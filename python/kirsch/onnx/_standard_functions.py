"""The bodies that ONNX defines for some of its operators.

Many depend on their inputs' types, which are inferred only if one is met: importing the whole `onnx` package
outlasts most compiles.
"""

import math
from contextlib import suppress
from typing import TYPE_CHECKING

from .._core import Error
from ._model_file import ModelFile
from ._protobuf import messages

if TYPE_CHECKING:
    from ._flatten import FlatNode

_MOST_SHAPE_ELEMENTS = 64


def _as_proto(node: "FlatNode") -> messages.NodeProto:
    proto = messages.NodeProto(
        op_type=node.op_type, domain=node.domain, input=node.inputs, output=node.outputs
    )
    for name, attribute in node.attributes.items():
        proto.attribute.append(attribute)
        proto.attribute[-1].name = name
    return proto


class StandardFunctions:
    def __init__(self, file: ModelFile) -> None:
        self._file = file
        self._types: dict[str, messages.TypeProto] = {}
        self._shapes: dict[str, messages.TensorProto] = {}  # The constants that could be one.
        # What has been noted since types were last inferred.
        self._constants: list[tuple[str, messages.TensorProto, bool]] = []
        self._nodes: list[FlatNode] = []
        self._declared: dict[str, messages.TypeProto] = {}

    def note_constant(self, name: str, tensor: messages.TensorProto, *, is_main: bool) -> None:
        self._constants.append((name, tensor, is_main))

    def note_node(self, node: "FlatNode") -> None:
        self._nodes.append(node)

    def note_declared(self, name: str, declared: messages.TypeProto) -> None:
        self._declared[name] = declared

    def body(
        self, node: "FlatNode", opset: int
    ) -> tuple[messages.FunctionProto | None, list[messages.AttributeProto]]:
        """With the defaults of its attributes."""
        from onnx import defs, shape_inference  # noqa: PLC0415

        try:
            schema = defs.get_schema(node.op_type, opset, node.domain)
        except (defs.SchemaError, TypeError):
            return None, []
        fixed, varying = schema.function_opset_versions, schema.context_dependent_function_opset_versions  # type: ignore[attr-defined, unused-ignore]
        versions = sorted([*fixed, *varying])
        if not versions:
            return None, []
        version = max((v for v in versions if v <= opset), default=versions[0])
        if version in fixed:
            written = schema.get_function_with_opset_version(version)  # type: ignore[attr-defined, unused-ignore]
        else:
            self._infer_types()
            types = [self._type_of(name).SerializeToString() for name in node.inputs]
            try:
                written = schema.get_context_dependent_function_with_opset_version(  # type: ignore[attr-defined, unused-ignore]
                    version, _as_proto(node).SerializeToString(), types
                )
            except shape_inference.InferenceError as error:
                raise Error(f"{self._file.name} is damaged: a {node.op_type} node: {error}") from None
        function = messages.FunctionProto.FromString(written)
        defaults = [a.default_value for a in schema.attributes.values() if a.default_value.type]
        return function if function.output else None, defaults

    def _type_of(self, name: str) -> messages.TypeProto:
        inferred, declared = self._types.get(name), self._declared.get(name)
        if inferred and (inferred.tensor_type.HasField("shape") or not declared):
            return inferred
        return declared or messages.TypeProto()

    def _infer_types(self) -> None:
        from onnx import checker, defs, helper, numpy_helper, shape_inference  # noqa: PLC0415

        for name, tensor, is_main in self._constants:
            self._types[name] = helper.make_tensor_type_proto(tensor.data_type, tensor.dims)
            if tensor.data_type == tensor.INT64 and math.prod(tensor.dims) <= _MOST_SHAPE_ELEMENTS:
                array = (self._file.initializer if is_main else self._file.attribute)(tensor).array
                self._shapes[name] = numpy_helper.from_array(array, name)
        for node in self._nodes:
            if branch := node.subgraphs.get("then_branch"):
                self._types.update(zip(node.outputs, map(self._type_of, branch.outputs), strict=False))
                continue
            if node.kind == "Constant" and "value" in node.attributes and node.outputs:
                self._shapes[node.outputs[0]] = node.attributes["value"].t
            types = {name: self._type_of(name) for name in node.inputs if name}
            values = {name: self._shapes[name] for name in node.inputs if name in self._shapes}
            with suppress(
                defs.SchemaError, shape_inference.InferenceError, checker.ValidationError, ValueError
            ):
                schema = defs.get_schema(node.op_type, node.opset, node.domain)
                opsets = [helper.make_opsetid("", node.opset)]
                self._types |= shape_inference.infer_node_outputs(
                    schema, _as_proto(node), types, values, None, opsets
                )
        self._constants, self._nodes = [], []
