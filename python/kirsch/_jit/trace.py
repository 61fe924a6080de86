"""The state of one run of a user's function on stand-ins for its arrays."""

from __future__ import annotations

import linecache
import sys
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import FrameType
from typing import TYPE_CHECKING, Any

from .._builder import Extent, Size, Symbols, Tensor, argument, made_by
from .._builder.program import Names
from .._core import Error, Formula, Kernel
from .algebra.conditions import Condition, assuming, comparison, negated
from .algebra.facts import Facts
from .algebra.linear import MOST_SIZES, Linear, counter_depths, linear_of
from .algebra.scope import Line, Loop, Scope, Unrollable, find_period
from .host import Host, size_code, size_variable

if TYPE_CHECKING:
    from .buffers import Journal

# Past this many operations, a trace and its compile would take more than some seconds.
MOST_STATEMENTS = 30_000
_LARGEST_SIZE = 1 << 40


class Untraceable(Error):
    """The user's code needs what is not known until the kernel runs, or what Kirsch lacks."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        if trace := _current.get():  # It counts even if the user's code catches it.
            trace.refusal = trace.refusal or self


class TooLong(Untraceable):
    pass


class Overlay(dict[str, Any]):
    """It holds what the traced code has stored. What that only reads is captured when it is first needed."""

    def __init__(self, capture: Callable[[str], Any]) -> None:
        super().__init__()
        self._capture = capture
        self.captured: dict[str, Any] = {}

    def __missing__(self, name: str) -> Any:
        if name not in self.captured:
            self.captured[name] = self._capture(name)
        return self.captured[name]


class Namespace(Overlay):
    """The globals of a function that is being traced."""


def users_frames() -> Iterator[FrameType]:
    """From the innermost."""
    frame: FrameType | None = sys._getframe(1)
    while frame:
        if isinstance(frame.f_globals, Namespace):
            yield frame
        frame = frame.f_back


def place_of(filename: str, number: int) -> str:
    return f"{filename}:{number}"


def quoted_line(filename: str, number: int) -> str:
    text = linecache.getline(filename, number).strip()
    return f"\n  {text}" if text else ""


@dataclass
class Lessons:
    """What earlier attempts at tracing one call have shown."""

    unrolled: dict[Hashable, str] = field(default_factory=dict)  # The loops, by their sites, and why.
    peeled: set[Hashable] = field(default_factory=set)  # Those whose first iteration sets a variable up.
    periodic: dict[Hashable, tuple[int, int]] = field(default_factory=dict)  # A period, and its first turn.
    read_lists: set[str] = field(default_factory=set)  # The names of those that are not just appended to.
    overlapping: set[str] = field(default_factory=set)  # The names of arrays that share written memory.
    is_exact: bool = False  # Whether no size is left to run time.


class _Symbols(Symbols):
    """A question about a loop's counter is settled by its range, or else it is a branch."""

    def __init__(self, trace: Trace) -> None:
        super().__init__()
        self._trace = trace

    def _follows_counter(self, formula: Formula) -> bool:
        return bool(formula.symbols >> MOST_SIZES)

    def is_negative(self, formula: Formula) -> bool:
        if not self._follows_counter(formula):
            return super().is_negative(formula)
        return self._trace.decide("<", Size(formula, self))

    def is_zero(self, formula: Formula) -> bool:
        if not self._follows_counter(formula):
            return super().is_zero(formula)
        return self._trace.decide("==", Size(formula, self))

    def fix(self, formula: Formula) -> int:
        if depths := counter_depths(Size(formula, self)):
            loop = self._trace.scope.loops[depths[-1]]
            raise Unrollable(loop, "Python needs its counter's value, as to index a list")
        return super().fix(formula)


class Trace:
    def __init__(self, history: dict[Hashable, list[Any]], lessons: Lessons, options: dict[str, Any]) -> None:
        """`history` has the values that earlier traces were for, by where they came from."""
        self.history, self.lessons, self.options = history, lessons, options
        self.seen: dict[Hashable, Any] = {}  # This trace's part of a later history.
        self.host, self.names, self.symbols = Host(), Names(), _Symbols(self)
        self.scope = Scope((), Facts(self.symbols))
        self.inputs: dict[Tensor, str] = {}  # With their code.
        self.at_hand: dict[Tensor, Any] = {}  # Their values in this call.
        # The stand-ins for lists, dicts, cells and objects that outlive the call, and what they first held.
        self.containers: list[tuple[Any, dict[Any, Any]]] = []
        self.journals: list[Journal] = []  # One for each loop around.
        self.prints: list[tuple[Any, Any]] = []  # The arguments of each `print`.
        self.texts: list[tuple[Any, str]] = []  # Each value that is formatted, and how.
        self.take: Callable[[Any, str], Any] = lambda value, name: value  # Captures an object, by its name.
        self.choose: Callable[[Any], bool] | None = None  # Takes a branch on elements, under np.vectorize.
        self.kernels: list[Kernel] = []
        # The branches that this run of the innermost loop's body must take, and those that it has taken.
        self.route: list[bool] = []
        self.branches: list[tuple[Condition, bool]] = []
        self.abandoned: Loop | None = None  # The innermost loop that was left before its end.
        self.refusal: Untraceable | None = None
        self.unrolling: list[tuple[str, str]] = []  # The places of such loops around here, and why they are.
        self._shared_sizes: dict[Hashable, Size] = {}
        self._codes: dict[str, dict[str, int]] = {}  # Of the host's scalars, by their names.
        self._scalars: dict[tuple[str, str], Tensor] = {}
        self._statements = 0

    @contextmanager
    def running(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            with made_by(self.line):
                yield
        finally:
            _current.reset(token)

    def line(self) -> Line:
        """The origin of a new statement."""
        self.count_step()
        frame = next(users_frames(), None)
        place = place_of(frame.f_code.co_filename, frame.f_lineno) if frame else ""
        line = Line(f"line{frame.f_lineno}" if frame else "result", place, place)
        line.scope = self.scope
        return line

    def count_step(self) -> None:
        if self.abandoned:
            raise Unrollable(self.abandoned, "it can end early")
        self._statements += 1
        if self._statements > MOST_STATEMENTS:
            advice = "write a long loop as `for` over a `range`, or call the jitted function from it"
            for place, reason in self.unrolling[:1]:
                advice = f"the loop at {place} is unrolled, since {reason}; jit its body, and loop outside"
            raise TooLong(f"the function takes more than {MOST_STATEMENTS:,} operations: {advice}")

    def course(self, code: str, value: Any, name: str) -> tuple[Any, ...]:
        """The values that a scalar of the host's has had in all traces so far, to this one."""
        alike = self._codes.setdefault(name, {})
        key = name, alike.setdefault(code, len(alike))
        self.seen[key] = value
        return (*self.history.get(key, ()), value)

    def size(self, code: str, value: int, name: str) -> Extent:
        """For a whole number of the host's. It is exact until it has varied, and 0 and 1 stay so."""
        course, sign = self.course(code, value, name), -1 if value < 0 else 1
        varies = len(set(course)) > 1 and not self.lessons.is_exact and 1 < abs(value) < _LARGEST_SIZE
        course = tuple(map(abs, course))  # Those that have always been equal share a symbol.
        if varies and course not in self._shared_sizes and (number := len(self.symbols.names)) < MOST_SIZES:
            self._shared_sizes[course] = self.symbols.add(name, self.names.for_size(name), abs(value))
            self.host.check(f"{size_variable(number)} = {'-' * (value < 0)}{code}")
            self.host.require(f"1 < {size_variable(number)} < {_LARGEST_SIZE}")
        elif varies and course in self._shared_sizes:
            self.host.require(f"{code} == {size_code(self._shared_sizes[course].formula * sign)}")
        else:
            self.host.require(f"{code} == {self.host.hold(value)}")
            return value
        return self._shared_sizes[course] * sign

    def shape(self, code: str, values: tuple[int, ...], name: str) -> list[Extent]:
        """Of an array of the host's."""
        places = [(f"{code}.shape[{d}]", value, f"{name}_{d}") for d, value in enumerate(values)]
        if not any([len(set(self.course(*place))) > 1 for place in places]):  # noqa: C419 (It notes each.)
            self.host.require(f"{code}.shape == {values}")
            return list(values)
        self.host.require(f"{code}.ndim == {len(values)}")
        return [self.size(*place) for place in places]

    def add_input(self, shape: list[Extent], dtype: str, name: str, code: str, value: Any) -> Tensor:
        tensor = argument(shape, dtype, name)
        self.inputs[tensor], self.at_hand[tensor] = code, value
        return tensor

    def scalar_input(self, dtype: str, name: str, code: str, value: Any) -> Tensor:
        if (code, dtype) not in self._scalars:
            self._scalars[code, dtype] = self.add_input([], dtype, name, code, value)
        return self._scalars[code, dtype]

    def decide(self, sign: str, value: Size) -> bool:
        """Compares it with 0. If the answer varies, the innermost loop's body is traced for each."""
        condition = comparison(sign, linear_of(value), Linear({}), self.scope.facts)
        if isinstance(condition, bool):
            return condition
        assert max(counter_depths(value)) < len(self.scope.loops), "a counter has outlived its loop"
        if sign == "==" and (periodic := find_period(linear_of(value), self.scope.loops)):
            raise periodic
        answer = self.route[len(self.branches)] if len(self.branches) < len(self.route) else True
        self.branches.append((condition, answer))
        facts = assuming(self.scope.facts, condition if answer else negated(condition))
        self.scope = self.scope._replace(facts=facts)
        return answer


_current: ContextVar[Trace | None] = ContextVar("trace", default=None)


def is_tracing() -> bool:
    return _current.get() is not None


def current() -> Trace:
    trace = _current.get()
    if trace is None:
        raise Error("this value was kept from a jitted function's trace, and has no data; return it instead")
    return trace
