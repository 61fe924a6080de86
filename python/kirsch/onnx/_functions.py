"""Replaces the calls of a model's own functions with their bodies.

onnx.inliner drops the defaults of a function's attributes, and the opset that the function imports.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from ._program import require
from ._protobuf import messages

DEFAULT_DOMAIN = ("", "ai.onnx")
_MOST_NESTED_CALLS = 100
_MOST_NODES = 1_000_000


class PlacedNode(NamedTuple):
    proto: messages.NodeProto
    opset: int  # Of the default domain, where the node was written.


def _default_opset(imports: Iterable[messages.OperatorSetIdProto], otherwise: int) -> int:
    return max((entry.version for entry in imports if entry.domain in DEFAULT_DOMAIN), default=otherwise)


def _bound(
    node: messages.NodeProto,
    names: Mapping[str, str],
    attributes: Mapping[str, messages.AttributeProto],
    caller: str,
) -> messages.NodeProto:
    """A node of a function's body, in the caller's names and with the caller's attributes."""
    result = messages.NodeProto(
        op_type=node.op_type,
        domain=node.domain,
        overload=node.overload,
        name=f"{caller}/{node.name or node.op_type}",
        input=[names.get(name, name) for name in node.input],
        output=[names[name] for name in node.output],
    )
    for attribute in node.attribute:
        if value := attributes.get(attribute.ref_attr_name) if attribute.ref_attr_name else attribute:
            result.attribute.append(value)
            result.attribute[-1].name = attribute.name
    return result


class _Inliner:
    def __init__(self, model: messages.ModelProto) -> None:
        self._functions = {(f.domain, f.name, f.overload): f for f in model.functions}
        self._counts: dict[int, int] = {}
        graph = model.graph
        self._taken = {value.name for value in (*graph.input, *graph.initializer)}
        self._taken.update(name for node in graph.node for name in node.output)

    def _callee(self, node: messages.NodeProto) -> messages.FunctionProto | None:
        return self._functions.get((node.domain, node.op_type, node.overload))

    def count(self, nodes: Iterable[messages.NodeProto], depth: int = 0) -> int:
        """The nodes that inlining will meet, found without making them."""
        total = 0
        for node in nodes:
            total += 1
            if function := self._callee(node):
                require(
                    depth < _MOST_NESTED_CALLS,
                    f"the function {function.name} calls itself, or is over {_MOST_NESTED_CALLS} calls deep",
                )
                if id(function) not in self._counts:
                    self._counts[id(function)] = self.count(function.node, depth + 1)
                total += self._counts[id(function)]
        return total

    def _new_name(self, stem: str) -> str:
        name = f"{stem}_{len(self._taken)}"
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    def inline(self, nodes: Iterable[messages.NodeProto], opset: int) -> Iterator[PlacedNode]:
        for node in nodes:
            if function := self._callee(node):
                body = self._body(node, function)
                yield from self.inline(body, _default_opset(function.opset_import, opset))
            else:
                yield PlacedNode(node, opset)

    def _body(
        self, call: messages.NodeProto, function: messages.FunctionProto
    ) -> Iterator[messages.NodeProto]:
        require(
            len(call.input) <= len(function.input) and len(call.output) <= len(function.output),
            f"a call of the function {function.name} has more inputs or outputs than it takes",
        )
        names = dict.fromkeys(["", *function.input], "") | dict(zip(function.input, call.input, strict=False))
        results = [pair for pair in zip(function.output, call.output, strict=False) if pair[1]]
        for formal, actual in results:
            names.setdefault(formal, actual)
        attributes = {attribute.name: attribute for attribute in (*function.attribute_proto, *call.attribute)}
        for node in function.node:
            names.update(
                {name: self._new_name(name) for name in (*node.input, *node.output) if name not in names}
            )
            yield _bound(node, names, attributes, call.name or function.name)
        for formal, actual in results:
            if names[formal] != actual:
                yield messages.NodeProto(op_type="Identity", input=[names[formal]], output=[actual])


def inlined_nodes(model: messages.ModelProto, assumed_opset: int) -> list[PlacedNode]:
    """`assumed_opset` is for a model that imports none for the default domain."""
    opset = _default_opset(model.opset_import, assumed_opset)
    if not model.functions:
        return [PlacedNode(node, opset) for node in model.graph.node]
    inliner = _Inliner(model)
    require(
        inliner.count(model.graph.node) <= _MOST_NODES,
        f"with its functions inlined, the model has over {_MOST_NODES:,} nodes",
    )
    return list(inliner.inline(model.graph.node, opset))
