"""A carried array is traced in a buffer of its own. This finds where that would lose an alias."""

from __future__ import annotations

from typing import NamedTuple

from ..algebra.scope import Unrollable
from ..array import Array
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
    courses = []
    for leaf in arrays:
        passed = [leaf]
        while all(move == moves[0] for move in moves) and moves[0].get(passed[-1], leaf) not in passed:
            passed.append(moves[0][passed[-1]])
        is_cycle = all(move.get(passed[-1]) == leaf for move in moves)
        courses.append(Course(passed, is_cycle, any(arrays[each].buffer in written for each in passed)))
    return courses
