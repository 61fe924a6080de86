"""What a traced function leaves: its result, its writes to the caller's arrays, and its other stores."""

from __future__ import annotations

import copy
import functools
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._builder import Array as NumpyArray
from .._builder import Extent, Tensor
from .._builder.sizes import key_of
from .array import TEXT_MARK, Array, Kind, memory_order
from .buffers import Buffer, Part, Pick, Reshaping, Selection, Strided, View
from .capture import Capture
from .host import size_code
from .libraries import plain
from .library.masked import Masked, is_lazy
from .library.shapes import transpose
from .loops.sequences import Range, Steps
from .loops.variables import Unbound, contents_of, is_same
from .numbers import Count, Number
from .trace import Overlay, Trace, Untraceable
from .watched import is_record


def _strided(
    array: NumpyArray, starts: Sequence[int], shape: Sequence[int], steps: Sequence[Any]
) -> NumpyArray:
    """`steps` has each dimension's, as a Pick does."""
    strides = Selection(tuple(shape), tuple(Pick(0, own) for own in steps)).strides(array.strides)
    corner: Any = (*(slice(start, None) for start in starts), ...)
    return np.lib.stride_tricks.as_strided(array[corner], shape, strides)


def _with_attributes(sample: Any, attributes: dict[str, Any]) -> Any:
    made = copy.copy(sample)
    vars(made).update(attributes)
    return made


def _tuple_code(extents: Sequence[Extent]) -> str:
    return f"({''.join(f'{size_code(extent)}, ' for extent in extents)})"


def _is_on_host(view: View) -> bool:
    return not (isinstance(view, Selection) and view.reads_data)


class Results:
    def __init__(self, trace: Trace, capture: Capture, returned: Any) -> None:
        self._trace, self._host, self._capture = trace, trace.host, capture
        self.outputs: list[Tensor] = []
        self.targets: list[str] = []  # For each output, the host's code for where it goes, or "None".
        self._statements: list[str] = []  # They follow the kernel's call.
        self._codes: dict[int, str] = {}
        self._wholes: dict[Buffer, str] = {}
        self._users: Counter[Buffer] = Counter()
        self._kept: list[Any] = []
        stores = [(store, key, new) for *held, store in capture.stores for key, new in _changes(*held)]
        self._count_users([returned, trace.prints, [new for _, _, new in stores]], set())
        for buffer in dict.fromkeys(argument.array.buffer for argument in capture.arguments.all):
            if buffer.boxes:
                self._write_back(buffer)
        self._returned = self._code(returned)
        for values, options in trace.prints:
            self._statements.append(f"print(*{self._code(values)}, **{self._code(options)})")
        for store, key, new in stores:
            self._statements.append(store(self._host.hold(key), "" if new is Unbound else self._code(new)))

    def finish(self) -> str:
        """Adds to the host's code what follows the kernel's call, and returns the result's code."""
        for statement in self._statements:
            self._host.act(statement)
        return self._returned

    def _output(self, tensor: Tensor, target: str = "None") -> str:
        self.outputs.append(tensor)
        self.targets.append(target)
        return f"output{len(self.outputs) - 1}"

    def _write_back(self, buffer: Buffer) -> None:
        """Only the box around what was written, since the rest may be large, or another thread's."""
        bounds: list[tuple[Extent, Extent]] = []
        for extent, spans in zip(buffer.tensor.shape, zip(*buffer.boxes, strict=True), strict=True):
            start = max(min(span[0] if span else 0 for span in spans), 0)
            end = max(min(max(span[0] + span[1] if span else extent for span in spans), extent), start)
            # For a thin border, the kernel would lose its alignment and its work in place.
            bounds.append(
                (0, extent) if 2 * (end - start) > extent else (min(start, extent), min(end, extent))
            )
        part = Selection(
            tuple(end - start for start, end in bounds),
            tuple(Pick(b[0], ((d, 1),)) for d, b in enumerate(bounds)),
        )
        is_whole = key_of(part.shape) == key_of(buffer.tensor.shape)
        slices = "".join(f"{size_code(start)}:{size_code(end)}, " for start, end in bounds)
        self._output(part.read(buffer.tensor), buffer.code if is_whole else f"{buffer.code}[{slices}]")

    def _count_users(self, value: Any, seen: set[int]) -> None:
        if id(value) in seen or id(value) in self._capture.codes:
            return
        seen.add(id(value))
        if isinstance(value, Array) and not is_lazy(value):
            self._users[value.buffer] += 1
        for part in _parts(value):
            self._count_users(part, seen)

    def _code(self, value: Any) -> str:
        if id(value) not in self._codes:
            self._kept.append(value)
            code = self._capture.codes.get(id(value)) or self._new_code(value)
            self._codes[id(value)] = name = f"result{len(self._codes)}"
            self._statements.append(f"{name} = {code}")
        return self._codes[id(value)]

    def _new_code(self, value: Any) -> str:
        hold = self._host.hold
        if isinstance(value, Masked) and is_lazy(value):
            return f"{self._output(value.whole)}[{self._output(value.mask)}]"
        if isinstance(value, Array):
            code = self._array_code(value)
            return f"{code}.item()" if value.kind == Kind.WEAK else f"{code}[()]" if value.is_scalar else code
        if isinstance(value, Count | Number):
            return value.code
        if isinstance(value, str) and TEXT_MARK in value and self._trace.texts:
            parts = [
                self._text_code(int(part)) if n % 2 else hold(part)
                for n, part in enumerate(value.split(TEXT_MARK))
            ]
            return " + ".join(parts)
        if isinstance(value, Range):
            return f"range(*{self._code((value.start, value.stop, value.step))})"
        if isinstance(value, slice):
            return f"slice(*{self._code((value.start, value.stop, value.step))})"
        if isinstance(value, tuple | list | set):
            items = f"[{', '.join(map(self._code, value))}]"
            make = getattr(type(value), "_make", type(value))
            return f"({items[1:-1]},)" if make is tuple and value else f"{hold(make)}({items})"
        if isinstance(value, dict):
            items = ", ".join(f"{self._code(key)}: {self._code(item)}" for key, item in value.items())
            return (
                f"{{{items}}}"
                if type(value) is dict
                else f"{hold(functools.partial(_refilled, value.copy()))}({{{items}}})"
            )
        if _parts(value):
            return f"{hold(_with_attributes)}({hold(value)}, {self._code(vars(value))})"
        if (
            isinstance(value, Steps)
            or hasattr(value, "__next__")
            or isinstance(getattr(value, "__globals__", None), Overlay)
        ):
            raise Untraceable(f"a jitted function cannot return or store a {type(value).__name__}")
        return f"{hold(value)}.copy()" if isinstance(value, np.ndarray) else hold(plain(value))

    def _text_code(self, number: int) -> str:
        value, spec = self._trace.texts[number]
        return f"format({self._code(value)}, {self._host.hold(spec)})"

    def _array_code(self, array: Array) -> str:
        buffer = array.buffer
        is_shared = (buffer.code and not array.is_scalar) or self._users[buffer] > 1
        if not is_shared or not all(map(_is_on_host, array.views)):
            order = memory_order(array.extents, [array])
            code = self._output(transpose(array, order).tensor)
            return (
                code
                if order == sorted(order)
                else f"{code}.transpose({[order.index(d) for d in range(len(order))]})"
            )
        if not buffer.code and buffer not in self._wholes:
            self._wholes[buffer] = self._output(buffer.tensor)
        code = buffer.code or self._wholes[buffer]
        for view in array.views:
            code = self._view_code(code, view)
        return code if array.views else f"{code}[...]"

    def _view_code(self, code: str, view: View) -> str:
        if isinstance(view, Part):
            return f"{code}.{view.name}"
        if isinstance(view, Reshaping):
            return f"{code}.reshape({_tuple_code(view.shape)})"
        if isinstance(view, Strided):
            view = Selection(view.shape, (Pick(view.offset, tuple(enumerate(view.steps))),))
        starts, steps = [pick.start for pick in view.picks], [pick.steps for pick in view.picks]
        is_row = (
            steps[:1] == [()]
            and view.key == Selection(view.shape, (view.picks[0], *Selection.whole(view.shape).picks)).key
        )
        if is_row:  # A loop may have appended very many.
            slices = "".join(f":{size_code(extent)}, " for extent in view.shape)
            return f"{code}[{size_code(starts[0])}, {slices}...]"
        return (
            f"{self._host.hold(_strided)}({code}, {_tuple_code(starts)}, {_tuple_code(view.shape)}, {steps})"
        )


def _refilled(sample: dict[Any, Any], items: dict[Any, Any]) -> dict[Any, Any]:
    """Of the sample's kind."""
    made = sample.copy()
    made.clear()
    made.update(items)
    return made


def _parts(value: Any) -> Sequence[Any]:
    if isinstance(value, tuple | list | dict):
        return list(value.values() if isinstance(value, dict) else value)
    return (
        [vars(value)]
        if is_record(value) and not isinstance(value, type) and hasattr(value, "__dict__")
        else ()
    )


def _changes(container: Any, first: dict[Any, Any]) -> list[tuple[Any, Any]]:
    """The keys with new values. A list has one change, to all of it."""
    now = contents_of(container)
    before = first | container.captured if isinstance(container, Overlay) else first
    keys = [key for key in first | now if not is_same(before.get(key, Unbound), now.get(key, Unbound))]
    if isinstance(container, list):
        return [(None, list(container))] if keys else []
    return [(key, now.get(key, Unbound)) for key in keys]
