"""Inputs that make other tools fall off a speed cliff. Each figure is a time over that of a benign twin."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import arrays
import kirsch
import timing
from suite import Suite
from timing import Contender

UNARY_FUNCTIONS = ["sqrt", "rsqrt", "exp", "expm1", "log", "log1p", "log2", "log10", "erf", "sigmoid", "gelu"]
UNARY_FUNCTIONS += [
    arc + name + h for arc in ("", "arc") for name in ("sin", "cos", "tan") for h in ("", "h")
]
# Subnormal inputs or results, and trigonometric arguments above 1e5, are allowed to be slow.
AWKWARD_VALUES = [0.0, -1.0, 1e-10, 30.0, -30.0, 9e4, -9e4, np.inf, -np.inf, np.nan]


def checked(name: str, call: Callable[[], Any], expected: np.ndarray) -> Contender:
    """A contender whose result is the fault in what `call` gives."""
    return Contender(name, call, lambda: arrays.find_fault(call(), expected), is_peer=False)


def compare(suite: Suite, label: str, subject: Contender, twin: Contender, scale: float = 1) -> None:
    timing.race([subject, twin], str, suite.pace)
    if fault := subject.fault or twin.fault:
        suite.record_failure(label, fault)
    else:
        suite.record_measure(
            label, scale * timing.speedup(twin, subject), "x", f"({subject.seconds * 1e3:.2f} ms)"
        )


def measure_transposes(suite: Suite) -> None:
    def transpose(size: int) -> Contender:
        x, out = arrays.random((size, size), size), arrays.empty((size, size))
        return checked(str(size), partial(kirsch.einsum, "ij->ji", x, out=out), x.T)

    compare(
        suite, "transpose 1024² / 1023², an element", transpose(1024), transpose(1023), (1023 / 1024) ** 2
    )


def measure_strided_matmul(suite: Suite) -> None:
    # Only the pages that the views reach are ever touched.
    left, right = np.empty((1000, 100_000))[:, :1000], np.empty((1000, 100_000))[:, ::1000]
    left[...], right[...] = arrays.random(left.shape, 1, "f64"), arrays.random(right.shape, 2, "f64")
    left_copy, right_copy, out = (
        arrays.empty(shape, "f64") for shape in (left.shape, right.shape, right.shape)
    )
    multiply = partial(kirsch.einsum, "ik,kj->ij", out=out)

    def copy_first() -> Any:
        left_copy[...], right_copy[...] = left, right
        return multiply(left_copy, right_copy)

    expected = left @ right
    strided = checked("strided", partial(multiply, left, right), expected)
    compare(
        suite, "f64 matmul on far strides / copying first", strided, checked("copied", copy_first, expected)
    )


def measure_misaligned_matmul(suite: Suite) -> None:
    """NumPy aligns its own arrays to 16 bytes only, so this is what most callers get."""

    def multiply(offset: int) -> Contender:
        size = 512 * 512
        a, b, out = (arrays.random([size + offset], seed)[offset:].reshape(512, 512) for seed in range(3))
        return checked(str(offset), partial(kirsch.einsum, "ik,kj->ij", a, b, out=out), a @ b)

    compare(suite, "512³ matmul, 16-byte aligned / 64-byte aligned", multiply(4), multiply(0))


def measure_math_inputs(suite: Suite) -> None:
    """Finds each function's slowest input. The tests check the results; this only times them."""
    pace = replace(suite.pace, turn_seconds=0.0002, row_seconds=0)
    for dtype in suite.dtypes:
        out = arrays.empty([4096], dtype)
        slowdowns = []
        for function in UNARY_FUNCTIONS:
            kernel = kirsch.compile(f"input x: {dtype}[4096]\noutput y[i] = {function}(x[i])", threads=1)
            contenders = []
            values = [v for v in AWKWARD_VALUES if not (function in ("sin", "cos", "tan") and abs(v) > 1e5)]
            for value in [1.5 if function == "arccosh" else 0.5, *values]:
                x = arrays.empty([4096], dtype)
                x.fill(value)
                contenders.append(
                    Contender(f"{function}({value})", partial(kernel, x, out=out), is_peer=False)
                )
            timing.race(contenders, lambda _: "", pace)
            slowdowns.append(max((timing.speedup(contenders[0], c), c.name) for c in contenders[1:]))
        slowdowns.sort(reverse=True)
        note = ", ".join(f"{name} {slowdown:.1f}" for slowdown, name in slowdowns[:4])
        suite.record_measure(f"{dtype} math, slowest input / ordinary one", slowdowns[0][0], "x", f"({note})")


def main() -> None:
    suite = Suite("cliffs", __doc__, dtypes=("f32", "f64"))
    suite.run_groups(
        {
            "transpose": measure_transposes,
            "strides": measure_strided_matmul,
            "alignment": measure_misaligned_matmul,
            "math": measure_math_inputs,
        }
    )


if __name__ == "__main__":
    main()
