"""Gives a traced function stand-ins for all that it reaches: arguments, globals, closures and attributes.

Each comes with the host's code for finding it at a later call, and with checks that the trace holds for it.
"""

from __future__ import annotations

import copy
import enum
import functools
import inspect
from collections.abc import Callable, Iterator, MutableMapping, MutableSequence
from types import CellType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from .arguments import Arguments
from .libraries import BUILTINS, class_of, from_library, is_changing, is_from_library
from .library.vectorize import vectorized
from .loops.sequences import Range
from .loops.variables import contents_of
from .numbers import Number, counted
from .trace import Namespace, Overlay, Trace, Untraceable
from .watched import Appended, Log, Watched, is_record, is_users

# A longer list of numbers is one constant, not so many arguments.
_MOST_LISTED_NUMBERS = 64
_VALUES = (str, bytes, bool, np.dtype, slice, frozenset)


class Capture:
    def __init__(self, trace: Trace) -> None:
        self._trace, self._host = trace, trace.host
        self.arguments = Arguments(trace)
        trace.take = lambda value, name: self.take(value, self._host.hold(value), name)
        self.codes: dict[int, str] = {}  # Of the caller's objects, by their stand-ins' ids.
        self.stores: list[tuple[Any, dict[Any, Any], Callable[[str, str], str]]] = []
        self._known: dict[int, tuple[Any, str, Any]] = {}  # By id: an object, its code and its stand-in.
        self._namespaces: dict[int, tuple[str, Namespace]] = {}

    def take(self, value: Any, code: str, name: str, *, is_argument: bool = False) -> Any:
        """A float that `is_argument` is never compiled in. Any other is, until it has varied."""
        host = self._host
        code = host.compute(code)
        if id(value) in self._known:
            host.require(f"{code} is {self._known[id(value)][1]}")
            return self._known[id(value)][2]
        if value is None or value is ... or isinstance(value, bool | enum.Enum):
            host.require(f"{code} is {host.hold(value)}")
            return value
        if not isinstance(value, np.vectorize) and (is_changing(value) or self._is_fixed(value)):
            host.require(f"{code} {'==' if inspect.isbuiltin(value) else 'is'} {host.hold(value)}")
            return from_library(value, name)
        host.require(f"type({code}) is {host.hold(type(value))}")
        if isinstance(value, int | float | complex | np.number | np.bool_):
            return self._number(value, code, name, is_argument)
        if isinstance(value, (*_VALUES, range)):
            host.require(f"{code} == {host.hold(value)}")
            return Range(value.start, value.stop, value.step) if isinstance(value, range) else value
        if isinstance(value, tuple):
            items = self._items(value, code, name, is_argument)
            return value._make(items) if hasattr(value, "_make") else tuple(items)
        return self._object(value, code, name, is_argument)

    @staticmethod
    def _is_fixed(value: Any) -> bool:
        if isinstance(value, ModuleType):
            return not is_users(SimpleNamespace(__module__=value.__name__))
        if isinstance(value, type):
            return not is_users(value) or issubclass(value, BaseException | enum.Enum | tuple)
        if isinstance(value, MethodType | functools.partial) or hasattr(type(value), "__array__"):
            return False
        is_function = callable(value) and not is_users(value) and not is_users(type(value))
        return is_function or (is_from_library(value) and not isinstance(value, np.dtype))

    def _number(self, value: Any, code: str, name: str, is_argument: bool) -> Any:
        if type(value) is int and abs(value) < 1 << 31:
            return counted(self._trace.size(code, value, name))
        number = Number(value, code, name)
        if is_argument or len(set(self._trace.course(code, repr(value), name))) > 1:
            return number
        if value and value == value:
            self._host.require(f"{code} == {self._host.hold(value)}")
            return value
        return number.fixed()

    def _items(self, items: Any, code: str, name: str, is_argument: bool) -> list[Any]:
        if len(items) > _MOST_LISTED_NUMBERS and all(type(item) in (int, float, str) for item in items):
            copied, types = self._host.hold(items[:]), self._host.hold(list(map(type, items)))
            self._host.require(f"{code} == {copied} and list(map(type, {code})) == {types}")
            return list(items)
        self._host.require(f"len({code}) == {len(items)}")
        return [
            self.take(x, f"{code}[{n}]", f"{name}_{n}", is_argument=is_argument) for n, x in enumerate(items)
        ]

    def _known_as(self, value: Any, code: str, stand_in: Any) -> Any:
        self._known[id(value)], self.codes[id(stand_in)] = (value, code, stand_in), code
        return stand_in

    def _watch(self, container: Any, store: Callable[[str, str], str]) -> None:
        """`store` gives the host's statement that sets a key to a value. A list is set whole."""
        first = contents_of(container)
        self._trace.containers.append((container, first))
        self.stores.append((container, first, store))

    def _object(self, value: Any, code: str, name: str, is_argument: bool) -> Any:
        host = self._host

        def part(attribute: str) -> Any:
            return self.take(getattr(value, attribute), f"{code}.{attribute}", name, is_argument=is_argument)

        if isinstance(value, np.ndarray):
            return self._known_as(value, code, self.arguments.add(value, code, name))
        if isinstance(value, list):
            return self._list(value, code, name, is_argument)
        if isinstance(value, dict):
            return self._dict(value, code, name, is_argument)
        if isinstance(value, FunctionType) and "registry" in vars(value) and "dispatch" in vars(value):
            host.require(
                f"{code} is {host.hold(value)} and len({code}.registry) == {len(vars(value)['registry'])}"
            )
            dispatch = vars(value)["dispatch"]  # It is from functools.singledispatch.
            return lambda *args, **kwargs: self._trace.take(dispatch(class_of(args[0])), name)(
                *args, **kwargs
            )
        if isinstance(value, FunctionType):
            return self.function(value, code, name)
        if isinstance(value, MethodType):
            return MethodType(part("__func__"), part("__self__"))
        if isinstance(value, functools.partial):
            return functools.partial(part("func"), *part("args"), **part("keywords"))
        if isinstance(value, np.vectorize):
            if value.signature or value.excluded:
                raise Untraceable(f"kirsch.jit cannot compile '{name}', which has a signature or `excluded`")
            return vectorized(part("pyfunc"), part("otypes"))
        if callable(value) and hasattr(value, "__wrapped__") and not is_users(type(value)):
            return part("__wrapped__")  # A jitted function, or a cached one.
        if any(hasattr(type(value), protocol) for protocol in ("__array__", "__dlpack__")):
            raise Untraceable(
                f"'{name}' is a {type(value).__name__}, not a NumPy array; pass np.asarray({name})"
            )
        if is_record(value) or isinstance(value, ModuleType | type):
            return self._watched(value, code, name, is_argument)
        if isinstance(value, set):
            host.require(f"{code} == {host.hold(frozenset(value))}")
            members = self._known_as(value, code, set(value))
            self._watch(members, lambda _, new: f"{code}.clear(); {code}.update({new})")
            return members
        if isinstance(value, Iterator | MutableMapping | MutableSequence):
            raise Untraceable(
                f"'{name}' is a {type(value).__name__}, whose changes Kirsch cannot follow; use a list"
            )
        host.require(f"{code} is {host.hold(value)} or {code} == {host.hold(value)}")
        return value

    def _emptied(self, value: Any, code: str, name: str) -> Any:
        """A list or a dict of the same kind."""
        own = copy.copy(value)
        own.clear()
        if getattr(value, "__dict__", None) is value:
            own.__dict__ = own
        elif getattr(value, "__dict__", None):
            raise Untraceable(f"'{name}' has both items and attributes, which Kirsch cannot follow")
        return self._known_as(value, code, own)

    def _list(self, value: list[Any], code: str, name: str, is_argument: bool) -> Any:
        has_grown = len(set(self._trace.course(f"len({code})", len(value), f"len({name})"))) > 1
        if (has_grown or not value) and name not in self._trace.lessons.read_lists:
            appended = Appended()
            self._watch(appended, lambda _, new: f"{code}.extend({new})")
            return self._known_as(value, code, Log(name, appended))
        items = self._emptied(value, code, name)
        items += self._items(value, code, name, is_argument)
        self._watch(items, lambda _, new: f"{code}[:] = {new}")
        return items

    def _dict(self, value: dict[Any, Any], code: str, name: str, is_argument: bool) -> Any:
        host, items = self._host, self._emptied(value, code, name)
        host.require(f"tuple({code}) == {host.hold(tuple(value))}")
        for key, item in value.items():
            own_name = f"{name}_{key}" if name else str(key)
            items[key] = self.take(item, f"{code}[{host.hold(key)}]", own_name, is_argument=is_argument)
        self._watch(items, lambda key, new: f"{code}[{key}] = {new}" if new else f"del {code}[{key}]")
        return items

    def _watched(self, value: Any, code: str, name: str, is_argument: bool) -> Any:
        host = self._host

        def attribute(key: str) -> Any:
            if not hasattr(value, key):
                host.require(f"not hasattr({code}, {host.hold(key)})")
            found = f"getattr({code}, {host.hold(key)})"
            return self.take(getattr(value, key), found, f"{name}_{key}", is_argument=is_argument)

        if isinstance(value, type):
            host.require(f"{code} is {host.hold(value)}")
        attributes = Overlay(attribute)
        self._watch(attributes, lambda key, new: f"setattr({code}, {key}, {new})")
        return self._known_as(
            value, code, Watched(value, code, attributes, lambda member: self._trace.take(member, name))
        )

    def _namespace(self, real: dict[str, Any], code: str) -> Namespace:
        host = self._host

        def variable(name: str) -> Any:
            if name not in real:
                host.require(f"{host.hold(name)} not in {code}")
                raise KeyError(name)
            return self.take(real[name], f"{code}[{host.hold(name)}]", name)

        if id(real) not in self._namespaces:
            namespace = Namespace(variable)
            namespace.update(
                __builtins__=BUILTINS, __name__=real.get("__name__"), __package__=real.get("__package__")
            )
            self._watch(namespace, lambda key, new: f"{code}[{key}] = {new}")
            self._namespaces[id(real)] = code, namespace
        first_code, namespace = self._namespaces[id(real)]
        if first_code != code:
            host.require(f"{code} is {first_code}")
        return namespace

    def _cell(self, real: CellType, code: str, name: str) -> CellType:
        code = self._host.compute(code)
        if id(real) in self._known:
            self._host.require(f"{code} is {self._known[id(real)][1]}")
            known: CellType = self._known[id(real)][2]
            return known
        cell: CellType = self._known_as(real, code, CellType())
        for value in contents_of(real).values():
            # `super()` needs the class itself.
            cell.cell_contents = (
                value if name == "__class__" else self.take(value, f"{code}.cell_contents", name)
            )
        self._watch(cell, lambda _, new: f"{code}.cell_contents = {new}")
        return cell

    def function(self, real: FunctionType, code: str, name: str, *, is_called: bool = False) -> FunctionType:
        """The same code, among stand-ins. The defaults of the one that `is_called` are like its arguments."""
        host, names = self._host, real.__code__.co_freevars
        if not is_called:
            host.require(
                f"{code}.__code__ is {(held := host.hold(real.__code__))} or {code}.__code__ == {held}"
            )
        namespace = self._namespace(real.__globals__, host.compute(f"{code}.__globals__"))
        cells = [
            self._cell(cell, f"{code}.__closure__[{n}]", names[n])
            for n, cell in enumerate(real.__closure__ or ())
        ]
        function = FunctionType(real.__code__, namespace, real.__name__, None, tuple(cells))
        self._known_as(real, code, function)
        if defaults := real.__defaults__:
            own = real.__code__.co_varnames[: real.__code__.co_argcount][-len(defaults) :]
            host.require(f"len({code}.__defaults__) == {len(defaults)}")
            function.__defaults__ = tuple(
                self.take(value, f"{code}.__defaults__[{n}]", own[n], is_argument=is_called)
                for n, value in enumerate(defaults)
            )
        if own_attributes := {key: item for key, item in vars(real).items() if key != "__wrapped__"}:
            vars(function).update(
                {
                    key: self.take(item, f"getattr({code}, {host.hold(key)})", key)
                    for key, item in own_attributes.items()
                }
            )
        self._watch(vars(function), lambda key, new: f"setattr({code}, {key}, {new})")
        if real.__kwdefaults__:
            function.__kwdefaults__ = self.take(
                real.__kwdefaults__, f"{code}.__kwdefaults__", "", is_argument=is_called
            )
        return function
