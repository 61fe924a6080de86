"""NumPy, SciPy, `math` and the builtins as a traced function sees them: each call goes through the table."""

from __future__ import annotations

import builtins
import dataclasses
import inspect
from types import ModuleType
from typing import Any

import numpy as np

from . import table
from .algebra.scope import Unrollable
from .array import Array, Kind
from .library.creation import SUBSCRIPTED
from .library.operands import dtype_of, weak_type
from .loops.sequences import Range
from .numbers import Scalar, counted
from .trace import Untraceable, current
from .watched import Log, Watched, own_copy, package_of, watched_target

_TRACED_PACKAGES = ("numpy", "scipy", "math", "cmath", "dataclasses")
# What these give differs from call to call.
_CHANGING = ("numpy.random", "random", "secrets", "time", "uuid")
_SUBSCRIPTED = {id(getattr(np, name)): function for name, function in SUBSCRIPTED.items()}


def is_changing(value: Any) -> bool:
    owner = getattr(value, "__self__", None)
    names = [getattr(x, "__module__", None) for x in (value, type(value), type(owner))]
    names += [value.__name__] if isinstance(value, ModuleType) else []
    return any(f"{name}.".startswith(tuple(f"{module}." for module in _CHANGING)) for name in names)


class Changing:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, name: str) -> Changing:
        return Changing(f"{self._name}.{name}")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise Untraceable(
            f"`{self._name}` gives something new at each call; call it outside, and pass in what it gives"
        )


class Library(table.Wrapper):
    def __getattr__(self, name: str) -> Any:
        if name == "dtype" and isinstance(self.target, type):  # NumPy takes anything with one for a type.
            return np.dtype(self.target)
        return from_library(getattr(self.target, name), name)

    def __getitem__(self, key: Any) -> Any:
        return _SUBSCRIPTED[id(self.target)](key) if id(self.target) in _SUBSCRIPTED else self.target[key]


def plain(value: Any) -> Any:
    """A function, a type or a module itself."""
    if type(value) is tuple:
        return tuple(map(plain, value))
    return table.unwrapped(watched_target(value))


for _function in (
    dataclasses.replace,
    dataclasses.asdict,
    dataclasses.astuple,
    dataclasses.fields,
    dataclasses.is_dataclass,
):
    table.implements(_function, makes=True)(
        lambda value, /, own=_function, **named: own(own_copy(value), **named)
    )
_wrappers: dict[int, Library] = {}  # One for each, so that `is` works. Each keeps its target's id in use.


def is_from_library(value: Any) -> bool:
    if isinstance(value, ModuleType):
        return value.__name__.partition(".")[0] in _TRACED_PACKAGES
    owner = getattr(value, "__self__", None)
    return (
        isinstance(value, np.ufunc)
        or isinstance(owner, np.ufunc)
        or package_of(value) in _TRACED_PACKAGES
        or id(value) in _SUBSCRIPTED
    )


def from_library(value: Any, name: str) -> Any:
    """For what no call can change: a library's or a builtin."""
    if is_changing(value):
        return Changing(name)
    if any(value is builtin for builtin in _REPLACED):
        return _REPLACED[value]
    is_used = callable(value) or isinstance(value, ModuleType) or id(value) in _SUBSCRIPTED
    is_in_table = (isinstance(value, type) or inspect.isbuiltin(value)) and value in table.FUNCTIONS
    if not is_in_table and (isinstance(value, type) or not (is_used and is_from_library(value))):
        return value
    if isinstance(getattr(value, "__self__", None), np.ufunc):  # A method is a new object each time.
        return Library(value)
    return _wrappers.setdefault(id(value), Library(value))


def _len(value: Any) -> Any:
    if isinstance(value, Array) and value.ndim:
        return value.shape[0]
    return counted(max(value.count_, 0)) if isinstance(value, Range) else len(value)


def class_of(value: Any) -> Any:
    if isinstance(value, Array | Scalar):
        is_array = isinstance(value, Array) and value.kind in (Kind.ARRAY, Kind.READ_ONLY)
        return np.ndarray if is_array else weak_type(value) or dtype_of(value).type
    return range if isinstance(value, Range) else list if type(value) is Log else type(plain(value))


def _isinstance(value: Any, kinds: Any) -> bool:
    kinds = tuple(
        type if kind is _type else range if kind is Range else kind for kind in table.leaves(plain(kinds))
    )
    return issubclass(class_of(value), kinds)


def _type(*args: Any) -> Any:
    if len(args) != 1:
        return type(*args)
    kind = class_of(args[0])
    return current().take(kind, kind.__name__) if type(args[0]) is Watched else from_library(kind, "")


def _hasattr(value: Any, name: str) -> bool:
    return hasattr(class_of(value) if isinstance(value, Array | Scalar) else value, name)


def _print(*values: Any, **options: Any) -> None:
    trace = current()
    if trace.scope.loops:
        raise Unrollable(trace.scope.loops[-1], "it prints")
    trace.prints.append(
        ([x.copy() if isinstance(x, Array) and not x.is_scalar else x for x in values], options)
    )


def _import(*args: Any, **kwargs: Any) -> Any:
    module = __import__(*args, **kwargs)
    return current().take(module, module.__name__)


_REPLACED = {
    len: _len,
    isinstance: _isinstance,
    type: _type,
    hasattr: _hasattr,
    vars: lambda value: vars(own_copy(value)),
    range: Range,
    print: _print,
    __import__: _import,
}
BUILTINS = {name: from_library(value, name) for name, value in vars(builtins).items()}
