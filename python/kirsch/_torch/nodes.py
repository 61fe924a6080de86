"""One node of an ATen graph: where the user wrote it, whether Kirsch takes it, and its translation."""

import os
import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import numpy as np
import torch
from torch.fx import Node
from torch.fx.node import map_arg

from .._builder import Origin, Tensor, argument, made_by, require
from .._core import Error
from .operators import operator_for
from .operators.pointwise import full, to_type
from .operators.types import TYPE_NAMES
from .sizes import example_of

# What these say is in the type and the strides that are promised for the result.
_UNREAD_ARGUMENTS = {
    "dtype",
    "layout",
    "device",
    "pin_memory",
    "memory_format",
    "non_blocking",
    "requires_grad",
}
# Besides refusals, these are what Python raises for arguments that an entry of the table does not foresee.
REFUSALS = (ValueError, IndexError, TypeError, ArithmeticError)
_FRAME = re.compile(r'File "(.*)", line (\d+)')
_PYTORCH_FOLDER = os.path.dirname(torch.__file__) + os.sep


def promised(node: Node) -> Any:
    """Its value while the graph was traced: a tensor with no data, a symbolic number, or several."""
    return node.meta.get("val")


def example_strides(node: Node) -> list[int]:
    return list(map(example_of, promised(node).stride()))


def name_of(node: Node) -> str:
    return (
        str(node.target) if hasattr(node.target, "_schema") else getattr(node.target, "__name__", node.name)
    )


def line_of(node: Node) -> str:
    """The innermost that is not PyTorch's own, if there is one."""
    frames = _FRAME.findall(node.meta.get("stack_trace") or "")
    own = [frame for frame in frames if not frame[0].startswith(_PYTORCH_FOLDER)] or frames
    return ":".join(own[-1]) if own else ""


def description_of(node: Node) -> str:
    return f"{name_of(node)} at {line}" if (line := line_of(node)) else name_of(node)


def _items(value: Any) -> list[Any]:
    return list(value) if isinstance(value, tuple | list) else [value]


@cache
def _parameters(target: Any) -> list[tuple[int, str, bool, Any]]:
    return [
        (n, parameter.name, parameter.kwarg_only, parameter.default_value)
        for n, parameter in enumerate(target._schema.arguments)
        if parameter.name not in _UNREAD_ARGUMENTS
    ]


def translate_node(node: Node, value_of: Callable[[Node], Any], extent_of: Callable[[Any], Any]) -> Any:
    """A tensor, or a list like the promised one. `extent_of` translates a size."""
    operator, wanted = operator_for(node.target), promised(node)
    assert operator is not None
    given, given_by_name = map_arg((node.args, node.kwargs), value_of)
    positional, named = [], {}
    for n, name, is_named, default in _parameters(node.target):
        value = given[n] if n < len(given) else given_by_name.get(name, default)
        if is_named:
            named[name] = value
        else:
            positional.append(value)
    types = [None if t is None else TYPE_NAMES[t.dtype] for t in _items(wanted)]
    dtype = next(filter(None, types))
    with np.errstate(all="ignore"), made_by(Origin(node.name, node.name, description_of(node))):
        if isinstance(wanted, torch.Tensor) and any(type(n) is int and n == 0 for n in wanted.shape):
            return full(dtype, list(map(extent_of, wanted.shape)), 0)
        made = _items(operator.apply(dtype, *positional, **named))
        results = [own and to_type(own, result) for own, result in zip(types, made, strict=True)]
    return results if isinstance(wanted, tuple | list) else results[0]


def _obstacles_in(value: Any) -> Iterator[str]:
    if not isinstance(value, torch.Tensor):
        yield f"it has a value of type {type(value).__name__}"
    elif value.device.type != "cpu":
        yield f"a tensor is on the device '{value.device.type}'"
    elif value.dtype not in TYPE_NAMES:
        yield f"a tensor is of {value.dtype}"
    elif value.layout != torch.strided or value.is_nested or value.is_neg() or value._is_zerotensor():
        yield "a tensor is not a plain dense one"


def _example(node: Node) -> Tensor | int:
    value = promised(node)
    if isinstance(value, torch.Tensor):
        return argument(list(map(example_of, value.shape)), TYPE_NAMES[value.dtype], node.name)
    return example_of(value)


def _places_of(tensor: torch.Tensor) -> list[str]:
    """Equal for tensors that have the same elements of a storage in the same order, at any sizes."""
    long = [(n, stride) for n, stride in zip(tensor.shape, tensor.stride(), strict=True) if str(n) != "1"]
    return list(map(str, (tensor.shape, long, tensor.storage_offset())))


def obstacle_to(node: Node) -> str:
    """Why Kirsch cannot take the node, if it cannot. It tries, at the sizes that were traced."""
    if operator_for(node.target) is None:
        return "Kirsch lacks it"
    results = [value for value in _items(promised(node)) if value is not None]
    operands = [v for v in map(promised, node.all_input_nodes) if not isinstance(v, int | torch.SymInt)]
    if obstacle := next((o for value in [*operands, *(results or [None])] for o in _obstacles_in(value)), ""):
        return obstacle
    if node.target is torch.ops.aten.as_strided.default and _places_of(results[0]) != _places_of(operands[0]):
        return "it depends on where elements are in memory"
    try:
        made = filter(None, _items(translate_node(node, _example, example_of)))
        for ours, theirs in zip(made, results, strict=True):
            require(ours.shape == tuple(map(example_of, theirs.shape)), "Kirsch lacks this form of it")
    except REFUSALS as error:
        return str(error) if isinstance(error, Error) else "Kirsch lacks this form of it"
    return ""
