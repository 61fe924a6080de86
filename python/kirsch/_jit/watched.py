"""Stand-ins for the user's objects, through which each read is checked at later calls."""

from __future__ import annotations

import argparse
import functools
import sys
from collections.abc import Callable
from types import FunctionType, SimpleNamespace
from typing import Any, NamedTuple, NoReturn

from .table import StandIn
from .trace import Overlay, current

_LIBRARIES = {*sys.stdlib_module_names, "numpy", "scipy", "kirsch"}


def package_of(value: Any) -> str:
    """Of a class or a function."""
    return str(getattr(value, "__module__", None) or "").partition(".")[0]


def is_users(value: Any) -> bool:
    return package_of(value) not in _LIBRARIES


def is_record(value: Any) -> bool:
    """Whether it counts by its attributes."""
    return is_users(type(value)) or isinstance(value, SimpleNamespace | argparse.Namespace)


class _Subject(NamedTuple):
    target: Any
    code: str
    attributes: Overlay
    take: Callable[[Any], Any]  # Gives the stand-in for a member of its class.


class Watched:
    __slots__ = ("_kirsch",)
    _kirsch: _Subject

    def __init__(self, target: Any, code: str, attributes: Overlay, take: Callable[[Any], Any]) -> None:
        object.__setattr__(self, "_kirsch", _Subject(target, code, attributes, take))

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return type(self._kirsch.target)

    def __getattr__(self, name: str) -> Any:
        target, code, attributes, take = self._kirsch
        member = getattr(type(target), name, None)
        if isinstance(member, property):
            return take(member.fget)(self)
        if isinstance(member, functools.cached_property) and name not in {**vars(target), **attributes}:
            current().host.require(f"{current().host.hold(name)} not in vars({code})")
            attributes[name] = take(member.func)(self)
        return attributes[name]

    def __setattr__(self, name: str, value: Any) -> None:
        target, _, attributes, take = self._kirsch
        member = getattr(type(target), name, None)
        if isinstance(member, property) and member.fset:
            take(member.fset)(self, value)
        else:
            attributes[name] = value

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        target = self._kirsch.target
        return (target if isinstance(target, type) else self.__getattr__("__call__"))(*args, **kwargs)

    def __bool__(self) -> bool:
        kind = type(self._kirsch.target)
        name = next((name for name in ("__bool__", "__len__") if hasattr(kind, name)), None)
        return name is None or bool(self.__getattr__(name)())

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        """For `copy`."""
        own = own_copy(self)
        return object.__new__, (type(own),), vars(own)


def _special_method(name: str) -> Callable[..., Any]:
    def method(self: Watched, *args: Any) -> Any:
        target, code, _, take = self._kirsch
        member = getattr(type(target), name, None)
        if isinstance(member, FunctionType):
            return take(member)(self, *args)
        if member is None and args and name[2:-2] not in _REQUIRED:
            return NotImplemented
        if member is None:
            raise TypeError(f"'{type(target).__name__}' object has no {name}")
        # What Python itself provides goes by the object's identity, or for a namespace by all that it holds.
        current().host.require(f"{code} is {current().host.hold(target)}")
        own = own_copy(self) if isinstance(target, SimpleNamespace) else target
        return member(own, *map(watched_target, args))

    return method


_OPERATORS = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "and", "or", "xor"]
_REQUIRED = ["getitem", "setitem", "delitem", "contains", "exit"]
for _name in [
    *["len", "iter", "next", "neg", "pos", "abs", "float", "int", "hash", "str", "repr", "enter"],
    *["lt", "le", "gt", "ge", "eq", "ne", *_REQUIRED],
    *(prefix + name for name in _OPERATORS for prefix in ("", "r", "i")),
]:
    setattr(Watched, f"__{_name}__", _special_method(f"__{_name}__"))


def watched_target(value: Any) -> Any:
    return value._kirsch.target if type(value) is Watched else value


def own_copy(value: Any) -> Any:
    """Of a watched object: one of its own class, whose attributes are stand-ins."""
    if type(value) is not Watched or isinstance(value._kirsch.target, type):
        return watched_target(value)
    target, _, attributes, _ = value._kirsch
    kind: Any = type(target)
    own = kind.__new__(kind)
    vars(own).update({name: attributes[name] for name in {**vars(target), **attributes}})
    return own


class ListIsRead(BaseException):
    """The function must be traced again, with the items of the list that has this name."""


class Appended(list[Any]):
    """What has been appended to a Log."""


class Log(StandIn):
    """A list of the caller's that is only appended to, so that its growth costs no new trace."""

    __slots__ = ("_name", "append")

    def __init__(self, name: str, appended: Appended) -> None:
        self._name, self.append = name, appended.append

    def _read(self, *args: Any) -> NoReturn:
        raise ListIsRead(self._name)

    __getattr__ = __len__ = __iter__ = __getitem__ = __setitem__ = __delitem__ = __contains__ = _read
    __add__ = __radd__ = __mul__ = __rmul__ = __eq__ = __repr__ = __reduce_ex__ = _read
    is_in_kernel = property(_read)
