"""The frame in which a `for` runs: what its bytecode says of the loop, and setting its variables."""

from __future__ import annotations

import ctypes
import dis
import functools
import inspect
import re
import sys
from collections.abc import Mapping
from types import CodeType, FrameType
from typing import Any

_JUMPS = {*dis.hasjrel, *dis.hasjabs}
_ENDS = (
    "JUMP_FORWARD",
    "JUMP_BACKWARD",
    "JUMP_ABSOLUTE",
    "RETURN_VALUE",
    "RETURN_CONST",
    "RAISE_VARARGS",
    "RERAISE",
)
_COLLECTS = ("LIST_APPEND", "SET_ADD", "MAP_ADD")
_SUSPENDS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


def _accesses(instruction: dis.Instruction) -> list[tuple[str, bool]]:
    """The variables that it uses, in order, and whether it stores to each."""
    kinds = re.split("_FAST|_DEREF|_CLOSURE", instruction.opname)[:-1]
    names = instruction.argval if isinstance(instruction.argval, tuple) else [instruction.argval]
    return [(name, kind.endswith("STORE")) for name, kind in zip(names, kinds, strict=False)]


class ForLoop:
    """A `for` statement. A comprehension is none, since what it builds is out of reach."""

    def __init__(self, code: CodeType, instructions: list[dis.Instruction], head: int) -> None:
        self._code, self._instructions, self._head = code, instructions, head
        self._numbers = {instruction.offset: n for n, instruction in enumerate(instructions)}
        self._end = self._numbers[instructions[head].argval]
        self._live: dict[tuple[str, int, bool], bool] = {}

    @property
    def is_comprehension(self) -> bool:
        body = self._instructions[self._head : self._end]
        return any(
            a.opname in _COLLECTS and b.opname.startswith(("JUMP", "EXTENDED")) and self._returns(n)
            for n, (a, b) in enumerate(zip(body, body[1:], strict=False), self._head + 1)
        )

    def _returns(self, number: int) -> bool:
        """Whether control goes from there to the next iteration with nothing but jumps and inner loops."""
        seen = set()
        while number not in seen and self._head <= number < self._end and number != self._head:
            seen.add(number)
            instruction = self._instructions[number]
            if instruction.opcode in _JUMPS:
                number = self._numbers[instruction.argval]
            elif instruction.opname in ("EXTENDED_ARG", "END_FOR", "POP_TOP", "POP_ITER"):
                number += 1
        return number == self._head

    def is_read_first(self, name: str, *, is_bound: bool = True) -> bool:
        """Whether what it held before an iteration may be read: in that, or after the loop."""
        return self._is_live(name, self._head + 1, is_bound)

    def is_read_after(self, name: str) -> bool:
        return self._is_live(name, self._end, True)

    def _is_live(self, name: str, start: int, is_bound: bool) -> bool:
        if (name, start, is_bound) not in self._live:
            self._live[name, start, is_bound] = self._finds_read(name, start, is_bound)
        return self._live[name, start, is_bound]

    def _finds_read(self, name: str, start: int, is_bound: bool) -> bool:
        # Any function that is called may be a closure that reads it.
        is_shared = is_bound and name in (*self._code.co_cellvars, *self._code.co_freevars)
        pending, seen = [start], {len(self._instructions)}
        while pending:
            if (number := pending.pop()) in seen:
                continue
            seen.add(number)
            instruction = self._instructions[number]
            stores = [is_store for other, is_store in _accesses(instruction) if other == name]
            if stores[:1] == [False] or (is_shared and instruction.opname.startswith(("CALL", "RETURN"))):
                return True
            if not stores and instruction.opcode in _JUMPS:
                pending.append(self._numbers[instruction.argval])
            if not stores and not instruction.opname.startswith(_ENDS):
                pending.append(number + 1)
        return False

    def only_appends_to(self, name: str) -> bool:
        body = self._instructions[self._head : self._end]
        return name not in self._code.co_cellvars and all(
            _accesses(a)[-1:] == [(name, False)]
            and _accesses(a).count((name, False)) == 1
            and b.argval == "append"
            for a, b in zip(body, body[1:], strict=False)
            if any(other == name for other, _ in _accesses(a))
        )


@functools.lru_cache(1024)
def _loop_at(code: CodeType, offset: int) -> ForLoop | None:
    instructions = list(dis.get_instructions(code))
    rest = [n for n, instruction in enumerate(instructions) if instruction.offset >= offset]
    rest = [n for n in rest[:4] if instructions[n].opname != "EXTENDED_ARG"]
    if code.co_flags & _SUSPENDS or [instructions[n].opname for n in rest[:2]] != ["GET_ITER", "FOR_ITER"]:
        return None
    loop = ForLoop(code, instructions, rest[1])
    return None if loop.is_comprehension else loop


def starting_loop(frame: FrameType) -> ForLoop | None:
    """The one that is asking for its iterator just now."""
    return _loop_at(frame.f_code, frame.f_lasti)


def set_variables(frame: FrameType, values: Mapping[str, Any]) -> None:
    frame.f_locals.update(values)
    if sys.version_info < (3, 13):  # Until then, `f_locals` is a copy.
        ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(frame), ctypes.c_int(0))
