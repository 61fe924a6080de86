"""A model's graph, as the importer holds it. No two values have one name, in any of its subgraphs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from .._builder import Origin, Tensor
from ._operators import Operator
from ._types import ValueType


def users_name(value: str) -> str:
    """What the importer adds to a name, to make it unique, follows a null character."""
    return value.partition("\0")[0]


@dataclass(eq=False)
class Node:
    operator: Operator
    name: str
    version: int  # Its opset.
    inputs: list[str]  # An empty name is an input or an output that is left out.
    outputs: list[str]
    attributes: dict[str, Any]  # Nodes that differ only in their names share one.
    subgraphs: dict[str, "Graph"] = field(default_factory=dict)  # By attribute.

    @property
    def description(self) -> str:
        return f"{self.operator.name} node '{self.name}'"

    @property
    def origin(self) -> Origin:
        return Origin(users_name(self.outputs[0]).removesuffix("_output_0"), self.name, self.description)

    @property
    def needed(self) -> list[str]:
        """Its inputs, and what its subgraphs take from outside."""
        return [*filter(None, self.inputs), *(name for g in self.subgraphs.values() for name in g.captured)]

    @property
    def read(self) -> list[str]:
        """The inputs whose elements count, and not just their shapes."""
        return [name for n, name in enumerate(self.inputs) if name and n not in self.operator.unread]

    @property
    def static(self) -> list[str]:
        """The inputs whose elements must be known to translate it."""
        return [name for n in self.operator.static_inputs for name in self.inputs[n : n + 1] if name]


@dataclass(eq=False)
class Graph:
    inputs: list[str]
    outputs: list[str]
    nodes: list[Node]
    output_types: Sequence[ValueType] = ()
    captured: list[str] = field(init=False)  # What it reads and does not make. Constants are among them.

    def __post_init__(self) -> None:
        made = {*self.inputs, *(name for node in self.nodes for name in node.outputs)}
        needed = [*(name for node in self.nodes for name in node.needed), *self.outputs]
        self.captured = [name for name in dict.fromkeys(needed) if name not in made]


@dataclass
class ModelGraph:
    graph: Graph
    constants: dict[str, Tensor]  # The initializers and Constant nodes, of its subgraphs too.
    inputs: dict[str, ValueType]
    overridable: dict[str, ValueType]  # The initializers that are also declared as inputs.
    output_names: list[str]  # The graph's own outputs may have others, since it has no Identity nodes.


def deciding_values(nodes: Iterable[Node], found: set[str]) -> set[str]:
    """Adds those whose elements must be known to translate the nodes, and to know the ones already found."""
    for node in reversed(list(nodes)):
        for branch in node.subgraphs.values():
            found.update(
                own for own, outer in zip(branch.outputs, node.outputs, strict=False) if outer in found
            )
            deciding_values(branch.nodes, found)
        if node.subgraphs or not found.isdisjoint(node.outputs):
            found.update(node.read)
        found.update(node.static)
    return found
