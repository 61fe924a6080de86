"""A carried array is traced in a buffer of its own. This finds where that would lose an alias."""

from __future__ import annotations

from typing import NamedTuple

from ..algebra.scope import Unrollable
from ..array import Array
from ..buffers import Buffer
from ..library.shapes import is_dense
from .body import Body, Leaf
from .carried import Held, Peel


class Course(NamedTuple):
    """The variables that an array passes through, one at each iteration, from the one that first holds it."""

    leaves: list[Leaf]
    is_cycle: bool  # Whether it comes round again, as where two arrays are swapped.
    is_written: bool


def courses_of(body: Body) -> list[Course]:
    arrays: dict[Leaf, Array] = {
        leaf: body.given[leaf]
        for leaf, carry in body.carries.items()
        if isinstance(carry, Held) and not body.given[leaf].is_scalar
    }
    leaves = {array.buffer: leaf for leaf, array in arrays.items()}
    written = {buffer for run in body.runs for buffer in run.journal.boxes}
    is_any_written = not written.isdisjoint(leaves)
    firsts = [body.at_start(leaf).buffer for leaf in arrays]
    is_shared = len(set(firsts)) < len(firsts) or any(
        not run.journal.used.isdisjoint(firsts) for run in body.runs
    )
    if not written.isdisjoint(firsts) or (is_any_written and is_shared):
        raise Peel("an array that is written in it also goes by a variable that changes")
    moves = []  # For each run, where each variable's array goes.
    for run in body.runs:
        ends = {leaf: run.ends[leaf] for leaf in arrays}
        older = [
            e.buffer for e in ends.values() if e.buffer.serial < run.journal.start and e.buffer not in leaves
        ]
        kept = {leaves[end.buffer]: leaf for leaf, end in ends.items() if end.buffer in leaves}
        are_whole = all(ends[leaf].is_same_view(arrays[source]) for source, leaf in kept.items())
        are_apart = len({end.buffer for end in ends.values()}) == len(ends)
        moves.append(kept if are_whole else {})
        if not written.isdisjoint(older) or (
            is_any_written and (older or not (are_whole and are_apart) or moves[-1] != moves[0])
        ):
            raise Unrollable(body.loop, "variables that change in it share memory that it writes")
    for leaf, array in arrays.items():
        own = [body.at_start(leaf), *(run.ends[leaf] for run in body.runs)]
        if (
            array.buffer.is_reshaped
            and array.buffer in written
            and not all(is_dense(x, range(x.ndim)) for x in own)
        ):
            raise Peel("an array that is reshaped in it is not row-major")
    courses = []
    for leaf in arrays:
        passed = [leaf]
        while all(move == moves[0] for move in moves) and moves[0].get(passed[-1], leaf) not in passed:
            passed.append(moves[0][passed[-1]])
        is_cycle = all(move.get(passed[-1]) == leaf for move in moves)
        courses.append(Course(passed, is_cycle, any(arrays[each].buffer in written for each in passed)))
    return courses


def tangled_leaves(body: Body) -> dict[Leaf, set[Buffer]]:
    """Those that may end with memory that is shared, each with the older buffers that it may be."""
    held = {leaf: body.given[leaf] for leaf, carry in body.carries.items() if isinstance(carry, Held)}
    starts = {array.buffer: body.at_start(leaf).buffer for leaf, array in held.items() if not array.is_scalar}
    tangled: dict[Leaf, set[Buffer]] = {}
    for leaf in (leaf for leaf, array in held.items() if not array.is_scalar):
        for run in body.runs:
            end = run.ends[leaf]
            is_passed_on = end.buffer in starts and all(
                other.ends[leaf].is_same_view(Array(end.buffer)) for other in body.runs
            )
            is_shared = any(
                getattr(run.ends[other], "buffer", None) is end.buffer
                and not all(each.ends[other] is each.ends[leaf] for each in body.runs)
                for other in held
            )
            if is_shared or (end.buffer.serial < run.journal.start and not is_passed_on):
                tangled.setdefault(leaf, set()).update(
                    starts.values() if end.buffer in starts else [end.buffer]
                )
    return tangled
