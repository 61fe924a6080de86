"""All that a loop's body may change besides arrays' elements: variables, and lists, dicts and objects."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, MutableMapping, MutableSequence, MutableSet
from types import BuiltinMethodType, CellType, FrameType, FunctionType, MethodType
from typing import Any, NamedTuple

import numpy as np

from ..._builder.sizes import key_of
from ..array import Array
from ..numbers import Count, Number
from ..trace import Overlay, current
from ..watched import Appended, Log, Watched, is_record, is_users
from .frames import ForLoop, set_variables


class Unbound:
    """What a variable holds before it is first assigned."""


class Slot(NamedTuple):
    owner: int  # The id of a container, or 0 for the frame.
    key: Any


def is_same(a: Any, b: Any) -> bool:
    """Whether nothing that is traced can tell them apart."""
    if a is b or type(a) is not type(b):
        return a is b
    if type(a) is Array:
        return bool(a.kind == b.kind and a.is_same_view(b))
    if isinstance(a, Count | Number):
        return key_of([a.size]) == key_of([b.size]) if isinstance(a, Count) else bool(a.code == b.code)
    return isinstance(a, int | float | complex | str | np.generic | frozenset) and repr(a) == repr(b)


def contents_of(container: Any) -> dict[Any, Any]:
    if isinstance(container, CellType):
        try:
            return {0: container.cell_contents}
        except ValueError:
            return {}
    if isinstance(container, set):
        return {0: frozenset(container)}
    return dict(container) if isinstance(container, dict) else dict(enumerate(container))


def _fill(container: Any, contents: Mapping[Any, Any]) -> None:
    if isinstance(container, CellType):
        container.cell_contents = contents.get(0, Unbound)
    elif isinstance(container, list):
        container[:] = contents.values()
    else:
        container.clear()
        container.update(contents[0] if isinstance(container, set) else contents)


def _parts(value: Any) -> Iterable[Any]:
    """Through which a container may be reached. Stand-ins for the caller's are known to the trace."""
    if isinstance(value, Watched | Log | Overlay | type):
        return ()
    if isinstance(value, tuple):
        return value
    if isinstance(value, FunctionType):
        return [*(value.__closure__ or ()), value.__defaults__, vars(value)]
    if isinstance(value, MethodType | BuiltinMethodType):
        return [value.__self__, getattr(value, "__func__", None)]
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    return [vars(value)] if is_record(value) and hasattr(value, "__dict__") else ()


def _hides_state(value: Any) -> bool:
    if type(value) in (Watched, Log):
        return False
    has_slots = is_users(type(value)) and hasattr(value, "__slots__") and not isinstance(value, tuple)
    is_own_class = isinstance(value, type) and "<locals>" in value.__qualname__
    return (
        has_slots
        or is_own_class
        or isinstance(value, Iterator | MutableMapping | MutableSequence | MutableSet)
    )


class Variables:
    """As they are when a loop starts."""

    def __init__(self, frame: FrameType, loop: ForLoop) -> None:
        self._frame, self.loop = frame, loop
        self._owners: dict[int, Any] = {}
        self._start: dict[int, dict[Any, Any]] = {
            0: {n: v for n, v in frame.f_locals.items() if v is not Unbound}
        }
        self.references: Counter[int] = Counter()  # To each container.
        self.hidden = ""  # The type of something whose changes cannot be seen.
        pending = [value for name, value in self._start[0].items() if loop.is_read_first(name)]
        pending += [container for container, _ in current().containers]
        while pending:
            value = pending.pop()
            self.references[id(value)] += 1
            if self.references[id(value)] > 1:
                continue
            if type(value) is not Watched and isinstance(value, list | dict | set | CellType):
                self._owners[id(value)], self._start[id(value)] = value, contents_of(value)
                pending += self._start[id(value)].values()
            elif _hides_state(value):
                self.hidden = type(value).__name__
            else:
                pending += _parts(value)

    def _note_new_captures(self) -> None:
        for container, first in current().containers:
            if id(container) not in self._owners:
                self._owners[id(container)], self._start[id(container)] = container, first

    def _now(self, owner: int) -> dict[Any, Any]:
        return contents_of(self._owners[owner]) if owner else dict(self._frame.f_locals)

    def at_start(self, slot: Slot) -> Any:
        owner = self._owners.get(slot.owner)
        return self._start[slot.owner].get(
            slot.key, owner.captured.get(slot.key, Unbound) if isinstance(owner, Overlay) else Unbound
        )

    def changes(self) -> dict[Slot, Any]:
        self._note_new_captures()
        changes = {}
        for owner, start in self._start.items():
            now = self._now(owner)
            for key in {**start, **now}:
                if not is_same(self.at_start(slot := Slot(owner, key)), now.get(key, Unbound)):
                    changes[slot] = now.get(key, Unbound)
        return changes

    def reset(self, changes: Mapping[Slot, Any]) -> None:
        """To how they were at the start, but for these."""
        self._note_new_captures()
        for owner, start in self._start.items():
            contents = start | {slot.key: value for slot, value in changes.items() if slot.owner == owner}
            if not owner:
                set_variables(self._frame, dict.fromkeys(self._frame.f_locals, Unbound) | contents)
            elif contents or not isinstance(self._owners[owner], CellType):
                _fill(self._owners[owner], contents)

    def is_read_first(self, slot: Slot) -> bool:
        return bool(slot.owner) or self.loop.is_read_first(str(slot.key), is_bound=slot.key in self._start[0])

    def appended_list(self, slot: Slot) -> list[Any] | None:
        """The list that has this slot past its end, if the loop does nothing with it but append."""
        owner = self._owners.get(slot.owner)
        if not isinstance(owner, list) or slot.key in self._start[slot.owner]:
            return None
        names = [name for name, value in self._start[0].items() if value is owner]
        is_own = self.references[slot.owner] == 1 and names and all(map(self.loop.only_appends_to, names))
        return owner if is_own or isinstance(owner, Appended) else None


Path = tuple[Hashable, ...]


def leaves_of(value: Any, path: Path = ()) -> dict[Path, Any]:
    """Each by its way through tuples, lists and dicts."""
    if type(value) is Watched or not isinstance(value, tuple | list | dict):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    leaves = {(*path, "type"): type(value)}
    for key, item in items:
        leaves |= leaves_of(item, (*path, (key,)))
    return leaves


def with_leaves(value: Any, leaves: Mapping[Path, Any], path: Path = ()) -> Any:
    """A copy in which some are replaced."""
    if path in leaves or not any(other[: len(path)] == path for other in leaves):
        return leaves.get(path, value)
    if isinstance(value, dict):
        return type(value)({key: with_leaves(item, leaves, (*path, (key,))) for key, item in value.items()})
    items = [with_leaves(item, leaves, (*path, (n,))) for n, item in enumerate(value)]
    return value._make(items) if hasattr(value, "_make") else type(value)(items)
