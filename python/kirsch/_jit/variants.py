"""Traces a call, and keeps the result for all later calls that pass its checks."""

from __future__ import annotations

import functools
import traceback
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from .._core import Error, Kernel
from .algebra.scope import Periodic, Unrollable
from .arguments import Overlapping
from .capture import Capture
from .host import MISS, size_code, size_variable
from .kernels import Compiled, compile_for, run_time_error
from .results import Results
from .trace import Lessons, Namespace, TooLong, Trace, Untraceable, is_tracing, place_of, quoted_line
from .watched import ListIsRead

# Past this many, the oldest is dropped. A call tries each in turn.
_MOST_VARIANTS = 64
_REMEMBERED_VALUES = 8
Call = Callable[[FunctionType, tuple[Any, ...], dict[str, Any]], Any]


@dataclass
class Variant:
    call: Call  # It returns MISS if the variant is not for the call.
    main: Compiled | None
    kernel_arguments: Call  # The main kernel's inputs and its `out`, or MISS.
    kernels: list[Kernel]


def _guard_sizes(trace: Trace) -> None:
    for number, value in trace.symbols.definitions.items():
        trace.host.require(f"{size_variable(number)} == {size_code(value)}")
    for guard in trace.symbols.guards:
        trace.host.require(f"{size_code(guard)} >= 0")


def _trace(trace: Trace, function: FunctionType, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Variant:
    host, capture, code = trace.host, Capture(trace), function.__code__
    host.require(
        f"len(args) == {len(args)} and "
        + (f"tuple(kwargs) == {host.hold(tuple(kwargs))}" if kwargs else "not kwargs")
    )
    names = [
        *code.co_varnames[: code.co_argcount],
        *(f"argument{n}" for n in range(code.co_argcount, len(args))),
    ]
    given = [capture.take(x, f"args[{n}]", names[n], is_argument=True) for n, x in enumerate(args)]
    named = {
        key: capture.take(x, f"kwargs[{host.hold(key)}]", key, is_argument=True) for key, x in kwargs.items()
    }
    returned = capture.function(function, "function", function.__name__, is_called=True)(*given, **named)
    trace.count_step()
    if trace.refusal:
        raise trace.refusal
    capture.arguments.require_apart()
    results = Results(trace, capture, returned)
    is_in_place = any(target != "None" for target in results.targets)
    main = compile_for(trace, results.outputs, is_in_place=is_in_place) if results.outputs else None
    _guard_sizes(trace)
    inputs, out = "", "None"
    if main:
        inputs = "".join(f"{code}, " for code in main.inputs)
        out = ", ".join(results.targets[n] for n in main.results) if is_in_place else "None"
        outputs = ", ".join(f"output{n}" for n in main.results)
        host.act(f"try: {outputs} = {host.hold(main.kernel)}({inputs}{f'out=({out})' * (out != 'None')})")
        explain = host.hold(functools.partial(run_time_error, main.program))
        host.act(f"except {host.hold(Error)} as error: raise {explain}(error) from None")
    return Variant(
        host.function(results.finish()),
        main,
        host.function(f"({inputs}), ({out})", acts=False),
        trace.kernels,
    )


def _users_line(error: BaseException) -> tuple[str, int] | None:
    lines = [
        (frame.f_code.co_filename, n)
        for frame, n in traceback.walk_tb(error.__traceback__)
        if isinstance(frame.f_globals, Namespace)
    ]
    return lines[-1] if lines else None


def _without_own_frames(error: BaseException) -> BaseException:
    """Its traceback then shows the user's lines alone."""
    kept, entry = [], error.__traceback__
    while entry:
        kept += [entry] * isinstance(entry.tb_frame.f_globals, Namespace)
        entry = entry.tb_next
    for entry, following in zip(kept, [*kept[1:], None], strict=False):
        entry.tb_next = following
    return error.with_traceback(kept[0] if kept else None)


class Variants:
    """Of all functions with the same code and options. All else is checked at each call."""

    def __init__(self, options: dict[str, Any]) -> None:
        self._options = options
        # The oldest first, so that a call always finds the same one. They are replaced, never changed.
        self.calls: tuple[Call, ...] = ()
        self._variants: tuple[Variant, ...] = ()
        self._history: dict[Hashable, list[Any]] = {}
        self._dropped_compiles = 0

    @property
    def compile_count(self) -> int:
        kernels = {kernel for variant in self._variants for kernel in variant.kernels}
        return self._dropped_compiles + sum(kernel.compile_count for kernel in kernels)

    def run_new(self, function: FunctionType, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """For a call that no variant has served."""
        if is_tracing():
            return function(*args, **kwargs)
        result = self._add(function, args, kwargs).call(function, args, kwargs)
        if result is MISS:
            raise Error(f"something that '{function.__name__}' reads changes whenever it is read")
        return result

    def kernel_call(
        self, function: FunctionType, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[Compiled, Any, Any]:
        """The main kernel for a call, its inputs, and its `out`."""
        found = (v for v in self._variants if v.kernel_arguments(function, args, kwargs) is not MISS)
        variant = next(found, None) or self._add(function, args, kwargs)
        if variant.main is None:
            raise Error(f"with these arguments, '{function.__name__}' computes no array")
        inputs, out = variant.kernel_arguments(function, args, kwargs)
        return variant.main, inputs, out

    def _add(self, function: FunctionType, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Variant:
        lessons = Lessons()
        while True:
            trace = Trace(self._history, lessons, self._options)
            try:
                with trace.running():
                    variant = _trace(trace, function, args, kwargs)
                break
            except (Exception, ListIsRead, Periodic, Unrollable) as error:
                if not _learn(trace, error):
                    raise _located(error) from None
        self._history = self._history | {
            key: [*(earlier := self._history.get(key, []))[:1], *earlier[1:][-_REMEMBERED_VALUES:], value]
            for key, value in trace.seen.items()
        }
        dropped, self._variants = (
            self._variants[: 1 - _MOST_VARIANTS],
            (*self._variants[1 - _MOST_VARIANTS :], variant),
        )
        self._dropped_compiles += sum(kernel.compile_count for old in dropped for kernel in old.kernels)
        self.calls = tuple(variant.call for variant in self._variants)
        return variant


def _learn(trace: Trace, error: BaseException) -> bool:
    """Returns whether another attempt may do better. What fails in a loop may not once that is unrolled."""
    lessons = trace.lessons
    if isinstance(error, Periodic):
        lessons.periodic[error.loop.site] = error.period, error.first
    if isinstance(error, ListIsRead):
        lessons.read_lists.add(error.args[0])
    if isinstance(error, ListIsRead | Overlapping | Periodic):
        return True
    loop = error.loop if isinstance(error, Unrollable) else trace.abandoned
    if (
        trace.symbols.names
        and not lessons.is_exact
        and (loop or isinstance(error, Error))
        and not lessons.unrolled
    ):
        lessons.is_exact = True
        return True
    if loop is None or loop.site in lessons.unrolled or isinstance(error, TooLong):
        return False
    if isinstance(error, NameError | TypeError | AttributeError) and loop.site not in lessons.peeled:
        lessons.peeled.add(loop.site)
        return True
    line = _users_line(error)
    lessons.unrolled[loop.site] = f"{error}{f' (line {line[1]})' if line else ''}"
    return True


def _located(error: BaseException) -> BaseException:
    line = _users_line(error)
    if isinstance(error, Unrollable):
        error = Untraceable(f"a loop cannot be compiled, since {error}").with_traceback(error.__traceback__)
    if isinstance(error, Error) and line:
        error = Error(f"{place_of(*line)}: {error}{quoted_line(*line)}").with_traceback(error.__traceback__)
    return _without_own_frames(error)
