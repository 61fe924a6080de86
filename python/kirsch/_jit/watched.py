"""Stands in for an object of the user's, so that each attribute that is read is checked at later calls."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from .trace import Overlay

_LIBRARIES = {*sys.stdlib_module_names, "numpy", "scipy", "kirsch"}


def package_of(value: Any) -> str:
    """Of a class or a function."""
    return str(getattr(value, "__module__", None) or "").partition(".")[0]


def is_users(value: Any) -> bool:
    return package_of(value) not in _LIBRARIES


def _forwarded(name: str) -> Callable[..., Any]:
    return lambda self, *args: self.__getattr__(name)(*args)


class Watched:
    __slots__ = ("_kirsch",)

    def __init__(self, target: Any, code: str, attributes: Overlay, method: Callable[[Any], Any]) -> None:
        """`method` gives the traced form of a function of its class."""
        object.__setattr__(self, "_kirsch", (target, code, attributes, method))

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return type(self._kirsch[0])

    def __getattr__(self, name: str) -> Any:
        target, _, attributes, method = self._kirsch
        member = getattr(type(target), name, None)
        return method(member.fget)(self) if isinstance(member, property) else attributes[name]

    def __setattr__(self, name: str, value: Any) -> None:
        target, _, attributes, method = self._kirsch
        member = getattr(type(target), name, None)
        if isinstance(member, property) and member.fset:
            method(member.fset)(self, value)
        else:
            attributes[name] = value

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        target = self._kirsch[0]
        return (target if isinstance(target, type) else self.__getattr__("__call__"))(*args, **kwargs)

    def __bool__(self) -> bool:
        kind = type(self._kirsch[0])
        name = next((name for name in ("__bool__", "__len__") if hasattr(kind, name)), None)
        return name is None or bool(self.__getattr__(name)())


_OPERATORS = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "and", "or", "xor"]
for _name in [
    *["getitem", "setitem", "len", "iter", "contains", "neg", "lt", "le", "gt", "ge", "enter", "exit"],
    *_OPERATORS,
    *(f"r{name}" for name in _OPERATORS),
]:
    setattr(Watched, f"__{_name}__", _forwarded(f"__{_name}__"))


def watched_target(value: Any) -> Any:
    return value._kirsch[0] if type(value) is Watched else value


def watched_code(value: Watched) -> str:
    return str(value._kirsch[1])
