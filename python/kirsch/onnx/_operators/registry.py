"""What the table holds of an operator."""

import inspect
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeVar, get_args, get_origin

from .._types import KIR_TYPES, ValueType, describe_onnx_type

# Takes a node's inputs in order and its attributes by name, and gives a result or a tuple of them. An input
# that the node leaves out is None. A static one comes as a Python number or list, so that one parameter also
# serves the versions in which it was an attribute. The others are Tensors, or on the host arrays and lists.
Translator = Callable[..., Any]
_T = TypeVar("_T", bound=Translator)
_TYPE_ATTRIBUTES = ("to", "output_dtype", "output_datatype", "dtype")


class Call(NamedTuple):
    """More of the node, for a function that has the keyword `call`."""

    version: int
    output_count: int
    input_types: Sequence[str]


class Subgraph(NamedTuple):
    run: Callable[[Sequence[Any]], list[Any]]
    output_types: Sequence[ValueType]


@dataclass(frozen=True)
class Operator:
    name: str
    translate: Translator
    static: Sequence[str] = ()  # The inputs whose values must be known when the model compiles.
    sizes: Sequence[str] = ()  # More of those, which may hold symbolic sizes.
    allowed: Mapping[str, Collection[Any]] = field(
        default_factory=dict
    )  # By attribute, if not all values are.
    # The types of those that the function takes as **keywords.
    more_attributes: Mapping[str, Any] = field(default_factory=dict)
    input_count: int | None = None  # For a function that takes any number, if the operator does not.
    most_outputs: int | None = 1
    first_opset: int = 1
    unread: Collection[int] = ()  # The inputs of which only the shapes and types count.
    refused: Sequence[str] = ()  # The optional inputs that Kirsch does not have.
    is_on_host: bool = False  # It runs between kernels.
    is_random: bool = False  # Its function takes a key before the node's inputs.

    SUBGRAPH = Subgraph(list, ())  # Stands for any, where attributes are checked.

    @cached_property
    def _parameters(self) -> Mapping[str, inspect.Parameter]:
        """Those that a node gives."""
        parameters = list(inspect.signature(self.translate).parameters.values())[self.is_random :]
        return {parameter.name: parameter for parameter in parameters if parameter.name != "call"}

    @cached_property
    def _takes_call(self) -> bool:
        return "call" in inspect.signature(self.translate).parameters

    @cached_property
    def size_inputs(self) -> list[int]:
        return [list(self._parameters).index(name) for name in self.sizes]

    @cached_property
    def static_inputs(self) -> list[int]:
        return [list(self._parameters).index(name) for name in self.static] + self.size_inputs

    def apply(self, call: Call, inputs: Sequence[Any], attributes: Mapping[str, Any]) -> list[Any]:
        results = self.translate(*inputs, **attributes, **({"call": call} if self._takes_call else {}))
        return list(results) if isinstance(results, tuple) else [results]

    def find_missing(
        self, attributes: Mapping[str, Any], inputs: Sequence[str], output_count: int
    ) -> Iterator[str]:
        """What a node asks of this operator that it does not have."""
        kinds = [parameter.kind for parameter in self._parameters.values()]
        most = self.input_count or (
            len(inputs)
            if inspect.Parameter.VAR_POSITIONAL in kinds
            else kinds.count(inspect.Parameter.POSITIONAL_OR_KEYWORD)
        )
        if len(inputs) > most:
            yield f"{self.name} with {len(inputs)} inputs"
        for name, given in zip(self._parameters, inputs, strict=False):
            if given and name in self.refused:
                yield f"{self.name} with the input {name}"
        if self.most_outputs is not None and output_count > self.most_outputs:
            yield f"{self.name} with {output_count} outputs"
        for name, value in attributes.items():
            if name not in self._parameters and name not in self.more_attributes:
                yield f"{self.name} with the attribute {name}"
            elif name in self.allowed and value not in self.allowed[name]:
                if name in _TYPE_ATTRIBUTES and isinstance(value, int):
                    yield (f"{self.name} to " if value in KIR_TYPES else "the type ") + describe_onnx_type(
                        value
                    )
                else:
                    yield f"{self.name} with {name}={value}"

    def find_fault(self, attributes: Mapping[str, Any], inputs: Sequence[str]) -> str:
        """What is wrong with a node that asks for nothing missing, if anything, with {} for the node."""
        for name, value in attributes.items():
            if not _is_of_type(value, self.more_attributes.get(name) or self._parameters[name].annotation):
                return f"the attribute {name} of {{}} has the wrong type"
        for n, parameter in enumerate(self._parameters.values()):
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


def one_number(value: Any) -> Any:
    """Of a static input that should be a scalar, which exporters also write as a list of one."""
    return value[0] if isinstance(value, list) and len(value) == 1 else value


def _is_of_type(value: object, annotation: Any) -> bool:
    if get_origin(annotation) is list:
        return isinstance(value, list) and all(_is_of_type(item, get_args(annotation)[0]) for item in value)
    if options := get_args(annotation):
        return any(_is_of_type(value, option) for option in options)
    return annotation is Any or isinstance(value, annotation)


OPERATORS: dict[str, Operator] = {}


def operator(name: str, **properties: Any) -> Callable[[_T], _T]:
    def register(translate: _T) -> _T:
        OPERATORS[name] = Operator(name, translate, **properties)
        return translate

    return register
