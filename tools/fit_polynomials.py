"""Fits the polynomials of the math functions, and writes src/math/coefficients.h.

    pip install mpmath numpy
    python tools/fit_polynomials.py

Each fit minimises the largest weighted error over a grid, by Lawson's reweighted least squares. The solver
works in doubles on residuals that mpmath computes, so repeating it reaches any precision. The leading
coefficients are rounded to the type one at a time, and the rest refitted to make up for each rounding.
"""

from __future__ import annotations

import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mpmath as mp  # type: ignore[import-untyped, import-not-found, unused-ignore]
import numpy as np

mp.mp.prec = 160
Real = Any  # An mpmath number.
Curve = Callable[[Real], Real]

GRID_POINTS = 240
LAWSON_STEPS = 150
COEFFICIENTS_ROUNDED_IN_TURN = 5
HEADER = Path(__file__).resolve().parent.parent / "src" / "math" / "coefficients.h"


@dataclass(frozen=True)
class Fit:
    """A polynomial P that follows `target`. `tolerance` is the error in P that costs the result one unit."""

    name: str
    meaning: str
    bits: int
    degree: int
    interval: tuple[float, float]
    target: Curve
    tolerance: Curve
    leading: tuple[float, ...] = ()  # Coefficients fixed beforehand.


def minimax(basis: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The combination of the basis's columns whose largest distance from `values` is least."""
    orthogonal, triangle = np.linalg.qr(basis)
    weights = np.ones(len(values))
    for _ in range(LAWSON_STEPS):
        weighted = orthogonal.T * weights
        solution = np.linalg.solve(weighted @ orthogonal, weighted @ values)
        weights = weights * np.abs(values - orthogonal @ solution)
        weights = weights / weights.max() + 1e-12
    return np.linalg.solve(triangle, solution)


def chebyshev_polynomials(count: int, low: Real, high: Real) -> list[list[Real]]:
    """The first `count` Chebyshev polynomials of an interval, as coefficients from the constant up."""
    slope, shift = 2 / (high - low), -(high + low) / (high - low)
    rows = [[mp.mpf(1)], [shift, slope]]
    while len(rows) < count:
        terms = zip([*rows[-1], 0], [0, *rows[-1]], [*rows[-2], 0, 0], strict=True)
        rows.append([2 * (shift * same + slope * lower) - older for same, lower, older in terms])
    return rows[:count]


def solve(fit: Fit) -> tuple[list[float], float]:
    """The coefficients from the constant up, and the largest error in units of the tolerance."""
    low, high = map(mp.mpf, fit.interval)
    angles = np.pi * (np.arange(GRID_POINTS) + 0.5) / GRID_POINTS
    grid = [(low + high) / 2 + (high - low) / 2 * mp.mpf(c) for c in np.cos(angles)]
    targets = [fit.target(x) for x in grid]
    tolerances = [fit.tolerance(x) for x in grid]
    coefficients = [mp.mpf(c) for c in fit.leading] + [mp.mpf(0)] * (fit.degree + 1 - len(fit.leading))

    def errors() -> np.ndarray:
        points = zip(grid, targets, tolerances, strict=True)
        return np.array([float((y - mp.polyval(coefficients[::-1], x)) / unit) for x, y, unit in points])

    def refit_from(first: int) -> None:
        count = fit.degree + 1 - first
        factors = np.array([float(x**first / unit) for x, unit in zip(grid, tolerances, strict=True)])
        solution = minimax(np.cos(np.outer(angles, np.arange(count))) * factors[:, None], errors())
        for amount, row in zip(solution, chebyshev_polynomials(count, low, high), strict=True):
            for power, term in enumerate(row, first):
                coefficients[power] += mp.mpf(amount) * term

    start = len(fit.leading)
    for _ in range(2):
        refit_from(start)
    for power in range(start, fit.degree + 1):
        if power <= start + COEFFICIENTS_ROUNDED_IN_TURN:
            refit_from(power)
        with mp.workprec(fit.bits):
            coefficients[power] = +coefficients[power]
    return [float(c) for c in coefficients], float(np.abs(errors()).max())


def of_square(curve: Curve) -> Curve:
    return lambda z: curve(mp.sqrt(z))


def erfc_of_gelu(a: Real) -> Real:
    return mp.erfc(a / mp.sqrt(2)) / 2


def root_tolerance(value: Real, error: Real, power: int) -> Real:
    """How far the root of `value` may be off, if its power may be off by `error`."""
    return mp.root(value + error, power) - mp.root(value, power)


def fits_for(bits: int) -> list[Fit]:
    """Every polynomial of one type. Unless noted, a unit is one ULP of a result just below a power of two."""
    unit = mp.mpf(2) ** -bits
    fits = []

    def pick(for_f32: Any, for_f64: Any) -> Any:
        return for_f32 if bits == 24 else for_f64

    def add(
        name: str,
        meaning: str,
        degree: int,
        interval: tuple[float, float],
        target: Curve,
        tolerance: Curve | None = None,
        leading: tuple[float, ...] = (),
    ) -> None:
        relative = tolerance or (lambda x: unit * abs(target(x)))
        fits.append(Fit(name, meaning, bits, degree, interval, target, relative, leading))

    # The intervals are a little wider than exact reductions would need, since quotients are rounded.
    half_ln2 = 0.34660
    both_ways = (-half_ln2, half_ln2)
    squares = (0, half_ln2**2)
    add("exp", "e^r = P(r)", pick(5, 10), both_ways, mp.exp, lambda r: unit * (1 if r < 0 else 2), (1,))
    add(
        "exp2",
        "2^r = P(r)",
        pick(5, 10),
        (-0.5, 0.5),
        lambda r: 2**r,
        lambda r: unit * (1 if r < 0 else 2),
        (1,),
    )
    add("expm1", "e^r - 1 = r P(r)", pick(5, 10), both_ways, lambda r: mp.expm1(r) / r, leading=(1,))
    add(
        "sinh",
        "sinh r = r + r^3 P(r^2)",
        pick(1, 4),
        squares,
        of_square(lambda r: (mp.sinh(r) - r) / r**3),
        lambda z: unit / z,
    )
    add(
        "cosh",
        "cosh r = 1 + r^2 P(r^2)",
        pick(2, 4),
        squares,
        of_square(lambda r: (mp.cosh(r) - 1) / r**2),
        lambda z: unit / z,
    )
    add(
        "tanh",
        "tanh r = r P(r^2)",
        pick(2, 6),
        (0, half_ln2**2 / 4),
        of_square(lambda r: mp.tanh(r) / r),
        leading=(1,),
    )

    ratios = (0, 0.171573**2)
    if bits == 24:
        add(
            "log",
            "log(1 + f) = f + f^2 P(f)",
            7,
            (-0.292894, 0.414214),
            lambda f: (mp.log1p(f) - f) / f**2,
            lambda f: unit * abs(mp.log1p(f)) / f**2,
        )
    else:
        add(
            "log",
            "2 atanh s = 2 s + s^3 P(s^2)",
            6,
            ratios,
            of_square(lambda s: 2 * (mp.atanh(s) - s) / s**3),
            lambda z: 2 * unit / z,
        )
    # A power multiplies the logarithm's relative error by up to the logarithm of the largest float.
    add(
        "power",
        "2 atanh s = 2 s + 2 s^3 / 3 + s^5 P(s^2)",
        pick(2, 6),
        ratios,
        of_square(lambda s: 2 * (mp.atanh(s) - s - s**3 / 3) / s**5),
        lambda z: 2 * unit / z**2 / pick(89, 710),
    )

    add(
        "inverse_cbrt",
        "(1 + f)^(-1/3) = P(f), as a first guess; a unit is 1e-5",
        5,
        (-0.293, 0.4143),
        lambda f: 1 / mp.cbrt(1 + f),
        lambda f: 1e-5 / mp.cbrt(1 + f),
    )

    sine = of_square(lambda r: mp.sin(r) / r)
    quarter_turn = (0, pick(1.59, 1.5709) ** 2)
    eighth_turn = (0, pick(0.795, 0.7855) ** 2)
    add("wide_sin", "sin r = r P(r^2), up to pi/2", pick(4, 8), quarter_turn, sine, leading=(1,))
    add("sin", "sin r = r P(r^2), up to pi/4", pick(3, 6), eighth_turn, sine, leading=(1,))
    add("cos", "cos r = P(r^2)", pick(3, 6), eighth_turn, of_square(mp.cos), lambda _: unit, (1,))
    add(
        "tan",
        "tan r = r + r^3 P(r^2)",
        pick(5, 13),
        eighth_turn,
        of_square(lambda r: (mp.tan(r) - r) / r**3),
        of_square(lambda r: unit * mp.tan(r) / r**3),
    )
    add(
        "arcsin",
        "asin s = s + s^3 P(s^2)",
        pick(4, 11),
        (0, 0.25),
        of_square(lambda s: (mp.asin(s) - s) / s**3),
        lambda z: unit / z,
    )
    add(
        "arctan",
        "atan t = t + t^3 P(t^2)",
        pick(7, 18),
        (0, 1),
        of_square(lambda t: (mp.atan(t) - t) / t**3),
        of_square(lambda t: unit * mp.atan(t) / t**3),
    )

    add(
        "erf",
        "erf x = x + x P(x^2), up to 1",
        pick(5, 11),
        (0, 1),
        of_square(lambda x: mp.erf(x) / x - 1),
        of_square(lambda x: unit * mp.erf(x) / x),
    )
    # A root of erfc falls slowly enough for a polynomial, and squaring it costs less than an exponential.
    erfc_power = 8
    add(
        "erfc",
        f"erfc(1 + d) = P(d)^{erfc_power}",
        pick(6, 17),
        (0, pick(3, 5)),
        lambda d: mp.root(mp.erfc(1 + d), erfc_power),
        lambda d: root_tolerance(mp.erfc(1 + d), unit, erfc_power),
    )
    centre, last = pick(2, 4), pick(10.06, 27.23)

    def scaled_erfc(t: Real) -> Real:
        a = centre * (1 + t) / (1 - t)
        return (1 + 2 * a) * mp.exp(a * a) * mp.erfc(a)

    add(
        "scaled_erfc",
        f"(1 + 2 a) e^(a^2) erfc a = 1 + P((a - {centre}) / (a + {centre}))",
        pick(9, 22),
        (-1, (last - centre) / (last + centre)),
        lambda t: scaled_erfc(t) - 1,
        lambda t: unit * scaled_erfc(t),
    )
    gelu_power = pick(32, 16)
    gelu_error = pick(5e-7, 5e-16)

    def gelu_tolerance(a: Real) -> Real:
        # Tighter towards the end, whose value stands for all that lie beyond it.
        error = gelu_error / (a + 0.1) / (1 + mp.exp(4 * (a - pick(5, 8))))
        return root_tolerance(erfc_of_gelu(a), error, gelu_power)

    add(
        "gelu",
        f"erfc(a / sqrt 2) / 2 = P(a)^{gelu_power}; a unit is {gelu_error:g} in gelu",
        pick(5, 21),
        (0, pick(6.5, 9.5)),
        lambda a: mp.root(erfc_of_gelu(a), gelu_power),
        gelu_tolerance,
    )
    return fits


def declaration(fit: Fit) -> str:
    coefficients, error = solve(fit)
    name = f"{fit.name}_f{32 if fit.bits == 24 else 64}"
    print(f"{name:14} degree {fit.degree:2}  error {error:.2f}")
    literals = ", ".join(f"{c:.{8 if fit.bits == 24 else 16}e}" for c in coefficients)
    return (
        f"// {fit.meaning}. Error {error:.2f}.\n"
        f"inline constexpr std::array {name} = {{\n"
        f"{textwrap.fill(literals, 110, initial_indent='    ', subsequent_indent='    ')}}};\n"
    )


def main() -> None:
    declarations = "\n".join(declaration(fit) for bits in (24, 53) for fit in fits_for(bits))
    HEADER.write_text(
        "// Written by tools/fit_polynomials.py: change that, and run it.\n"
        "#pragma once\n\n#include <array>\n\n"
        "// Coefficients run from the constant up. Errors are of the fit alone, in ULP unless noted.\n"
        f"namespace kirsch::core::math {{\n\n// clang-format off\n{declarations}// clang-format on\n\n"
        "}  // namespace kirsch::core::math\n"
    )


if __name__ == "__main__":
    main()
