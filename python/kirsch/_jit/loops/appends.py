"""Lists that a loop appends to. Their new items are the rows of one array for all iterations."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import Any

from ..._builder import Tensor
from ..algebra.linear import counter_depths
from ..algebra.scope import Unrollable
from ..array import Array
from ..buffers import Buffer, Pick, Selection
from ..library.operands import is_number, tensor_as, type_name
from .body import Body, Leaf, Run
from .carried import Signature
from .variables import Slot, leaves_of, with_leaves

_MOST_APPENDED = 100_000  # Each is an object.


def _is_new(value: Any, run: Run) -> bool:
    """Whether it is a number, or an array of this iteration's own with a steady shape."""
    if not isinstance(value, Array):
        return is_number(value)
    return value.is_scalar or (
        value.buffer.serial >= run.journal.start and not any(map(counter_depths, value.extents))
    )


def _tensor_of(leaf: Leaf, run: Run) -> Tensor:
    value = leaves_of(run.changes[leaf[0]])[leaf[1]]
    return tensor_as(value, type_name(Signature.of(value).dtype))


class Appends:
    def __init__(self, body: Body, changed: Iterable[Slot], *, may_share: bool) -> None:
        """If they `may_share`, an item may also be what a variable carries to the next iteration."""
        self._body, loop = body, body.loop
        self._lists = {s: found for s in changed if (found := body.variables.appended_list(s)) is not None}
        self._signatures: dict[Leaf, Signature] = {}
        self.are_carried = False
        for slot in self._lists:
            items = [leaves_of(run.changes.get(slot)) for run in body.runs]
            are_alike = all(list(leaves) == list(items[0]) for leaves in items)
            if not (
                are_alike and all(self._take(slot, *pair) for pair in zip(items, body.runs, strict=True))
            ):
                raise Unrollable(loop, "it appends to a list other than a new array or number each time")
        if self.are_carried and not may_share:
            raise Unrollable(loop, "it writes to an array that it has appended to a list")
        if self._lists and int(loop.high - loop.low) > _MOST_APPENDED:
            raise Unrollable(loop, f"it appends more than {_MOST_APPENDED:,} items (fill an array instead)")

    def _take(self, slot: Slot, leaves: dict[Any, Any], run: Run) -> bool:
        carried = {end.buffer for end in run.ends.values() if isinstance(end, Array)}
        for path, value in leaves.items():
            if isinstance(value, type):
                continue
            if not _is_new(value, run):
                return False
            signature = Signature.of(value)
            if not signature.is_like(self._signatures.setdefault((slot, path), signature)):
                return False
            self.are_carried |= isinstance(value, Array) and not value.is_scalar and value.buffer in carried
        return True

    def tensors(self) -> dict[Leaf, Tensor]:
        """At the end of any iteration."""
        return {leaf: self._body.merged(functools.partial(_tensor_of, leaf)) for leaf in self._signatures}

    def extend_lists(self, tensors: dict[Leaf, Tensor]) -> None:
        body, loop = self._body, self._body.loop
        buffers = {leaf: Buffer(body.every(tensor)) for leaf, tensor in tensors.items()}

        def row(leaf: Leaf, done: int) -> Array:
            rest = Selection.whole(tensors[leaf].shape)
            view = Selection(rest.shape, (Pick(loop.counter_after(done)), *rest.picks))
            return Array(buffers[leaf], (view,), self._signatures[leaf].kind)

        for done in range(int(loop.high - loop.low) if self._lists else 0):
            for slot, items in self._lists.items():
                rows = {path: row((own, path), done) for own, path in buffers if own == slot}
                items.append(with_leaves(body.runs[0].changes[slot], rows))
