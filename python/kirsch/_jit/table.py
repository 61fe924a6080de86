"""Finds what a library's function does to stand-ins. `library` fills the table."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np

from .trace import Untraceable

_F = TypeVar("_F", bound=Callable[..., Any])

FUNCTIONS: dict[Any, Callable[..., Any]] = {}
# Those that are traced even when no array is among their arguments, since they make one.
MAKERS: set[Any] = set()


def operate() -> None:
    """The key for a Python operator, which gives a Python number where its operands are those."""


def fixed_value() -> None:
    """The key for an array's value, or None if that depends on the call."""


def iterate() -> None:
    """The key for an array's iterator."""


def on_host() -> None:
    """The key for calling any function on values that are known before the kernel runs."""


def implements(*functions: Any, makes: bool = False) -> Callable[[_F], _F]:
    def register(implementation: _F) -> _F:
        FUNCTIONS.update(dict.fromkeys(functions, implementation))
        MAKERS.update(functions if makes else ())
        return implementation

    return register


class Wrapper:
    """Stands in for a library's module, function or type, whose calls go through the table."""

    def __init__(self, target: Any) -> None:
        self.target = target

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return call(self.target, *args, **kwargs)

    def __eq__(self, other: object) -> bool:
        return bool(self.target == unwrapped(other))

    def __hash__(self) -> int:
        return hash(self.target)

    def __or__(self, other: Any) -> Any:
        return self.target | unwrapped(other)

    def __ror__(self, other: Any) -> Any:
        return unwrapped(other) | self.target

    def __repr__(self) -> str:
        return repr(self.target)


def unwrapped(value: Any) -> Any:
    return value.target if isinstance(value, Wrapper) else value


class StandIn:
    __slots__ = ()

    @property
    def is_in_kernel(self) -> bool:
        """Whether only the kernel knows its value."""
        return False

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
        return call(ufunc if method == "__call__" else getattr(ufunc, method), *inputs, **kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return call(function, *args, **kwargs)


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, list | tuple):
        for item in value:
            yield from leaves(item)
    elif isinstance(value, slice):
        yield from (value.start, value.stop, value.step)
    else:
        yield value


def name_of(function: Any) -> str:
    if isinstance(owner := getattr(function, "__self__", None), np.ufunc):
        return f"{name_of(owner)}.{function.__name__}"
    name = str(getattr(function, "__qualname__", getattr(function, "__name__", type(function).__name__)))
    module = str(getattr(function, "__module__", None) or "").split("._")[0]
    return f"{module}.{name}" if module not in ("", "builtins") else name


def lacking(what: str) -> Untraceable:
    return Untraceable(f"kirsch.jit cannot compile {what}; do this in the caller, and pass in what it gives")


def _key_of(function: Any) -> Any:
    """SciPy's functions go by their names, since Kirsch does not import it."""
    name = getattr(function, "__name__", "")
    is_numpys = getattr(np, name, None) is function
    is_scipys = isinstance(function, np.ufunc) or str(getattr(function, "__module__", "")).startswith(
        "scipy."
    )
    return f"scipy.{name}" if is_scipys and not is_numpys else function


def find(function: Any) -> Callable[..., Any] | None:
    return FUNCTIONS.get(_key_of(function))


def call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    given = leaves([args, list(kwargs.values())])
    is_traced = any(isinstance(leaf, StandIn) and leaf.is_in_kernel for leaf in given)
    implementation, passed = find(function), args
    if isinstance(owner := getattr(function, "__self__", None), np.ufunc):
        implementation, passed = FUNCTIONS.get(getattr(np.ufunc, function.__name__)), (owner, *args)
    if not implementation or not (is_traced or function in MAKERS):
        return FUNCTIONS[on_host](function, args, kwargs)
    try:
        return implementation(*passed, **kwargs)
    except TypeError:
        try:
            inspect.signature(implementation).bind(*passed, **kwargs)
        except TypeError as error:
            raise lacking(f"{name_of(function)} with these arguments ({error})") from None
        raise
