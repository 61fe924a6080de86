"""The `jit` decorator."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from types import CodeType, FunctionType, MethodType
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, TypeVar, overload

import numpy as np

from ._core import Error, Impl
from ._options import Path, make_options

if TYPE_CHECKING:
    from ._jit.variants import Variants

_P = ParamSpec("_P")
_R = TypeVar("_R")
_SHARED_FUNCTIONS = 256
_PICKLE_VERSION = 1


@functools.lru_cache(_SHARED_FUNCTIONS)
def _variants_of(code: CodeType, filename: str, options: tuple[tuple[str, Any], ...]) -> Variants:
    """A function that is made or unpickled again and again is traced only once."""
    if np.lib.NumpyVersion(np.__version__) < "2.0.0":
        raise Error(f"kirsch.jit needs NumPy 2, whose rules for types it follows; this is {np.__version__}")
    from ._jit.variants import Variants  # noqa: PLC0415 (It takes longer to import than all the rest.)

    return Variants(dict(options))


class Jitted(Generic[_P, _R]):
    __wrapped__: Callable[_P, _R]

    def __init__(self, function: Callable[_P, _R], options: dict[str, Any]) -> None:
        function = function.__wrapped__ if isinstance(function, Jitted) else function
        if not callable(function):
            raise Error(f"kirsch.jit takes a function, not {type(function).__name__}; give options by name")
        functools.update_wrapper(self, function, updated=())
        self.__wrapped__, self._options = function, options
        # Any other callable is traced from a function that calls it.
        self._function: Any = (
            function if isinstance(function, FunctionType) else lambda *a, **k: function(*a, **k)
        )
        code = self._function.__code__
        self._variants = _variants_of(code, code.co_filename, tuple(options.items()))
        from ._jit.host import MISS  # noqa: PLC0415

        self._miss = MISS

    def __call__(self, /, *args: _P.args, **kwargs: _P.kwargs) -> _R:
        result: _R
        for call in self._variants.calls:
            if (result := call(self._function, args, kwargs)) is not self._miss:
                return result
        result = self._variants.run_new(self._function, args, kwargs)
        return result

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def source_for(self, /, *args: _P.args, **kwargs: _P.kwargs) -> str:
        """The `.kir` program that such a call runs. It changes no argument."""
        return self._variants.kernel_call(self._function, args, kwargs)[0].program.source

    def schedule_for(self, /, *args: _P.args, **kwargs: _P.kwargs) -> Impl:
        """The Impl that such a call runs. It changes no argument."""
        main, inputs, out = self._variants.kernel_call(self._function, args, kwargs)
        return main.kernel.schedule_for(*inputs, out=out)

    @property
    def compile_count(self) -> int:
        """How often it has generated code."""
        return self._variants.compile_count

    @functools.cached_property
    def _by_name(self) -> FunctionType:
        """Pickles of a decorated function name this, so the name stays."""
        own = self._function
        twin = FunctionType(own.__code__, own.__globals__, own.__name__, own.__defaults__, own.__closure__)
        twin.__kwdefaults__, twin.__module__ = own.__kwdefaults__, own.__module__
        twin.__qualname__ = f"{own.__qualname__}._by_name"
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        function: Any = self.__wrapped__
        found: Any = sys.modules.get(getattr(function, "__module__", ""))
        for name in getattr(function, "__qualname__", "").split("."):
            found = getattr(found, name, None)
        if found is self:  # The function's own name is taken, so pickle must find it by another.
            function = self._by_name
        return _load_jitted, (_PICKLE_VERSION, function, self._options)

    def __repr__(self) -> str:
        return f"kirsch.jit({self.__wrapped__!r})"


def _load_jitted(version: int, *parts: Any) -> Jitted[..., Any]:
    """Pickles name this function as kirsch._load_jitted, so that name stays."""
    if version != _PICKLE_VERSION:
        raise Error(
            f"the pickled function has version {version}, and this Kirsch reads {_PICKLE_VERSION}; upgrade it"
        )
    return Jitted(*parts)


_load_jitted.__module__ = "kirsch"


@overload
def jit(
    function: Callable[_P, _R],
    /,
    *,
    threads: int | None = None,
    math: str = "default",
    cache: Path | None = None,
    tune: float | None = None,
) -> Jitted[_P, _R]: ...
@overload
def jit(
    *, threads: int | None = None, math: str = "default", cache: Path | None = None, tune: float | None = None
) -> Callable[[Callable[_P, _R]], Jitted[_P, _R]]: ...
def jit(
    function: Any = None,
    /,
    *,
    threads: int | None = None,
    math: str = "default",
    cache: Path | None = None,
    tune: float | None = None,
) -> Any:
    """Compiles a NumPy function when it is called. Use it as `@jit`, or with options as `@jit(threads=1)`.

    The options are those of `compile`.
    """
    options: dict[str, Any] = {"threads": threads, "math": math, "cache": cache, "tune": tune}
    make_options(**options)
    return functools.partial(Jitted, options=options) if function is None else Jitted(function, options)
