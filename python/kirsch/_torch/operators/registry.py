"""What an entry of the table is."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Operator(NamedTuple):
    # It takes the type of the first result, and then the arguments of ATen's schema. A tensor is the
    # builder's, and a symbolic integer a Size. It refuses what it cannot do, which then stays in PyTorch.
    apply: Callable[..., Any]
    is_view: bool  # Its results share its first argument's memory.
    packs: tuple[int, ...]  # The arguments that are worth packing if they are weights.


OPERATORS: dict[str, Operator] = {}


def operator(
    *names: str, is_view: bool = False, packs: tuple[int, ...] = ()
) -> Callable[[_Function], _Function]:
    """A name is an overload's, as "max.dim" is, or stands for all the functional overloads that have none."""

    def register(function: _Function) -> _Function:
        OPERATORS.update(dict.fromkeys(names, Operator(function, is_view, packs)))
        return function

    return register


def operator_for(target: Any) -> Operator | None:
    if getattr(target, "namespace", "") not in ("aten", "prims") or target._schema.is_mutable:
        return None
    name = str(target).removeprefix("aten.")
    return OPERATORS.get(name) or OPERATORS.get(name.rpartition(".")[0])
