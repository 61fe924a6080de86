"""The table of operators."""

import inspect
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from .._program import Tensor
from .._types import describe_onnx_type

# Takes the Program, then a node's inputs in order and its attributes by name. An input that the node leaves
# out is None. A static one comes as a Python number or list, so that one parameter also serves the versions
# in which it was an attribute.
Translator = Callable[..., Tensor | Sequence[Tensor]]
_T = TypeVar("_T", bound=Translator)


@dataclass(frozen=True)
class Operator:
    name: str
    translate: Translator
    static: Sequence[str] = ()  # The inputs whose values must be known when the model compiles.
    allowed: Mapping[str, Collection[Any]] = field(
        default_factory=dict
    )  # By attribute, if not all values are.
    more_attributes: Collection[str] = ()  # Those that the function takes as **keywords.
    most_outputs: int | None = 1
    first_opset: int = 1
    unread: Collection[int] = ()  # The inputs of which only the shapes and types count.

    @cached_property
    def _parameters(self) -> Mapping[str, inspect.Parameter]:
        return inspect.signature(self.translate).parameters

    @cached_property
    def static_inputs(self) -> list[int]:
        return [list(self._parameters).index(name) - 1 for name in self.static]

    def find_missing(
        self, attributes: Mapping[str, Any], input_count: int, output_count: int
    ) -> Iterator[str]:
        """What a node asks of this operator that it does not have."""
        kinds = [parameter.kind for parameter in self._parameters.values()]
        if inspect.Parameter.VAR_POSITIONAL not in kinds and input_count >= kinds.count(kinds[0]):
            yield f"{self.name} with {input_count} inputs"
        if self.most_outputs is not None and output_count > self.most_outputs:
            yield f"{self.name} with {output_count} outputs"
        for name, value in attributes.items():
            if name not in self._parameters and name not in self.more_attributes:
                yield f"{self.name} with the attribute {name}"
            elif name in self.allowed and value not in self.allowed[name]:
                yield (
                    f"the type {describe_onnx_type(value)}"
                    if name == "to"
                    else f"{self.name} with {name}={value}"
                )


OPERATORS: dict[str, Operator] = {}


def operator(name: str, **properties: Any) -> Callable[[_T], _T]:
    def register(translate: _T) -> _T:
        OPERATORS[name] = Operator(name, translate, **properties)
        return translate

    return register
