"""The table of operators."""

import inspect
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar, get_args, get_origin

from .._program import Tensor
from .._types import KIR_TYPES, describe_onnx_type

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
    # The types of those that the function takes as **keywords.
    more_attributes: Mapping[str, Any] = field(default_factory=dict)
    input_count: int | None = None  # For a function that takes any number, if the operator does not.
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
        most = self.input_count or (
            input_count if inspect.Parameter.VAR_POSITIONAL in kinds else kinds.count(kinds[0]) - 1
        )
        if input_count > most:
            yield f"{self.name} with {input_count} inputs"
        if self.most_outputs is not None and output_count > self.most_outputs:
            yield f"{self.name} with {output_count} outputs"
        for name, value in attributes.items():
            if name not in self._parameters and name not in self.more_attributes:
                yield f"{self.name} with the attribute {name}"
            elif name in self.allowed and value not in self.allowed[name]:
                if name not in ("to", "output_dtype"):
                    yield f"{self.name} with {name}={value}"
                else:
                    yield (f"{self.name} to " if value in KIR_TYPES else "the type ") + describe_onnx_type(
                        value
                    )

    def find_fault(self, attributes: Mapping[str, Any], inputs: Sequence[str]) -> str:
        """What is wrong with a node that asks for nothing missing, if anything, with {} for the node."""
        for name, value in attributes.items():
            if not _is_of_type(value, self.more_attributes.get(name) or self._parameters[name].annotation):
                return f"the attribute {name} of {{}} has the wrong type"
        for n, parameter in enumerate(list(self._parameters.values())[1:]):
            if parameter.kind == parameter.VAR_POSITIONAL:
                needed = range(n, max(self.input_count or 1, len(inputs)))
            elif (
                parameter.default is not parameter.empty
                or type(None) in get_args(parameter.annotation)
                or parameter.kind == parameter.VAR_KEYWORD
                or parameter.name in attributes
            ):
                continue
            elif parameter.kind == parameter.KEYWORD_ONLY:
                return f"the attribute {parameter.name} of {{}} is missing"
            else:
                needed = range(n, n + 1)
            for number in needed:
                if not any(inputs[number : number + 1]):
                    return f"input {number + 1} of {{}} has no name"
        return ""


def _is_of_type(value: object, annotation: Any) -> bool:
    if get_origin(annotation) is list:
        return isinstance(value, list) and all(_is_of_type(item, get_args(annotation)[0]) for item in value)
    if options := get_args(annotation):
        return any(_is_of_type(value, option) for option in options)
    return isinstance(value, annotation)


OPERATORS: dict[str, Operator] = {}


def operator(name: str, **properties: Any) -> Callable[[_T], _T]:
    def register(translate: _T) -> _T:
        OPERATORS[name] = Operator(name, translate, **properties)
        return translate

    return register
