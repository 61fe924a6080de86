"""What is known of some indices, and what follows from it, by Fourier and Motzkin's elimination.

A conclusion may rest on the sizes at hand. It then leaves a guard, as any question about sizes does.
"""

from __future__ import annotations

import math
from collections.abc import Iterable

from ..._builder import Extent, Symbols
from ..._builder.sizes import known, value_of
from .linear import Atom, Linear

# An elimination can square the number of constraints. Past this, nothing is concluded.
_MOST_CONSTRAINTS = 200
_MOST_PAIRS = 2 * _MOST_CONSTRAINTS  # Some turn out equal, or always true.
_BOUND = Atom("size", "bound")


def _tightened(linear: Linear) -> Linear:
    divisor = math.gcd(*linear.terms.values())
    if divisor <= 1:
        return linear
    return Linear(
        {atom: scale // divisor for atom, scale in linear.terms.items()}, linear.constant // divisor
    )


def _own_constraints(atom: Atom) -> list[Linear]:
    value = Linear({atom: 1})
    if atom.kind == "//" and not atom.b.terms and atom.b.constant > 0:
        rest = atom.a - value * atom.b.constant
        return [rest, atom.b - 1 - rest]
    if atom.kind == "%" and atom.b.is_size:  # The builder takes remainders only by extents.
        return [value, atom.b - 1 - value]
    if atom.kind in ("minimum", "maximum"):
        return [(side - value) * (1 if atom.kind == "minimum" else -1) for side in (atom.a, atom.b)]
    return []


def _without(atom: Atom, constraints: list[Linear]) -> list[Linear] | None:
    """None if that takes too many constraints."""
    lower = [c for c in constraints if c.terms.get(atom, 0) > 0]
    upper = [c for c in constraints if c.terms.get(atom, 0) < 0]
    if len(lower) * len(upper) > _MOST_PAIRS:
        return None
    made = [_tightened(a * -b.terms[atom] + b * a.terms[atom]) for a in lower for b in upper]
    rest = [c for c in constraints if atom not in c.terms]
    left = list(dict.fromkeys(rest + [c for c in made if c.terms or c.constant < 0]))
    return left if len(left) <= _MOST_CONSTRAINTS else None


class Facts:
    """It never changes. Each of the `constraints` is at least 0, and none of the `nonzero` is 0."""

    def __init__(
        self, symbols: Symbols, constraints: tuple[Linear, ...] = (), nonzero: tuple[Linear, ...] = ()
    ) -> None:
        self.symbols, self.constraints, self.nonzero = symbols, constraints, nonzero
        self._implied: dict[Linear, bool] = {}

    def assuming(self, constraints: Iterable[Linear]) -> Facts:
        return Facts(self.symbols, (*self.constraints, *map(_tightened, constraints)), self.nonzero)

    def assuming_nonzero(self, value: Linear) -> Facts:
        for side in (value, -value):
            if self.implies(side):
                return self.assuming([side - 1])
        return Facts(self.symbols, self.constraints, (*self.nonzero, value, -value))

    def implies(self, value: Linear) -> bool:
        """That it is at least 0."""
        if not value.terms:
            return value.constant >= 0
        if value not in self._implied:
            self._implied[value] = self._is_any_false(self._about_sizes([_tightened(-value - 1)]))
        return self._implied[value]

    def sign_of(self, value: Linear) -> bool | None:
        """Whether it is at least 0, or None if that varies or is unknown."""
        return True if self.implies(value) else False if self.implies(-value - 1) else None

    def is_zero(self, value: Linear) -> bool | None:
        if value in self.nonzero or self.implies(value - 1) or self.implies(-value - 1):
            return False
        return (self.implies(value) and self.implies(-value)) or None

    def upper_bound(self, value: Linear) -> Extent | None:
        """The least that is found, of those that are the same throughout a call."""
        if value.is_size:
            return value.size(self.symbols)
        bounds = []
        for constraint in self._about_sizes([value - Linear({_BOUND: 1})]):
            if (scale := -constraint.terms.get(_BOUND, 0)) > 0:
                bounds.append((constraint + Linear({_BOUND: scale})).size(self.symbols) // scale)
        return min(bounds, key=value_of, default=None)

    def _about_sizes(self, asked: list[Linear]) -> list[Linear]:
        """What follows for the sizes alone, from these and the constraints that bear on them."""
        constraints, others = list(asked), list(self.constraints)
        atoms: dict[Atom, None] = {}
        for constraint in constraints:  # It grows.
            for atom in constraint.terms:
                if atom.kind != "size" and atom not in atoms:
                    atoms[atom] = None
                    constraints += _own_constraints(atom) + [c for c in others if atom in c.terms]
                    others = [c for c in others if atom not in c.terms]
        # A quotient goes last, so that its bounds are rounded to whole numbers first.
        for atom in sorted(atoms, key=lambda atom: atom.kind != "//")[::-1]:
            if (left := _without(atom, constraints)) is None:
                return []
            constraints = left
        return [c for c in constraints if c.is_size]

    def _is_any_false(self, constraints: list[Linear]) -> bool:
        negative = [e for e in (c.size(self.symbols) for c in constraints) if value_of(e) < 0]
        # The one that fails by most is likeliest to fail at other sizes too.
        return any(known(e) is not None for e in negative) or (
            bool(negative) and min(negative, key=value_of) < 0
        )
