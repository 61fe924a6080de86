"""Each function that `kirsch.jit` takes, against NumPy's or SciPy's own."""

import math
from pathlib import Path

import numpy as np
import pytest
import scipy.special
from jit_oracle import check

import kirsch
from kirsch._jit.library import formulas

draw = np.random.default_rng(1)
ARRAYS = {
    "v": draw.normal(size=7),
    "w": draw.normal(size=4),
    "m": draw.normal(size=(5, 7)),
    "s": draw.normal(size=(7, 7)),
    "t": draw.normal(size=(3, 5, 7)),
    "f": draw.normal(size=(5, 7)).astype(np.float32),
    "h": draw.normal(size=(5, 7)).astype(np.float16),
    "z": draw.normal(size=(5, 7)) + 1j * draw.normal(size=(5, 7)),
    "i": draw.integers(-5, 5, 7),
    "k": draw.integers(0, 5, (5, 7)).astype(np.int32),
    "u": draw.integers(0, 256, (5, 7)).astype(np.uint8),
    "b": draw.random((5, 7)) < 0.5,
    "n": np.array([1.5, np.nan, -np.inf, 0.0, -0.0, 2.0, np.inf]),
    "e": np.zeros((0, 7)),
    "x": 0.75,
    "q": np.float32(1.5),
    "c": 3,
}

BODIES = Path(__file__).with_name("jit_library.txt").read_text().splitlines()[1:]


def function_of(body, names):
    namespace = {"np": np, "math": math, "special": scipy.special}
    exec(f"def function({', '.join(names)}):\n    {body}", namespace)
    return namespace["function"]


@pytest.mark.parametrize("body", BODIES)
def test_functions_match_numpy(body):
    check(function_of(body, ARRAYS), *ARRAYS.values())


TYPES = [bool, np.uint8, np.int16, np.int64, np.uint64, np.float16, np.float32, np.float64, np.complex128]
UFUNCS = [getattr(np, name) for name in formulas.NUMPY] + [
    getattr(scipy.special, name) for name in formulas.SCIPY
]


def is_taken(ufunc, operands):
    is_complex = operands[0].dtype.kind == "c"
    if is_complex and (
        ufunc not in vars(np).values() or ufunc.__name__[:3] in ("max", "min", "fma", "fmi", "les", "gre")
    ):
        return False
    try:
        with np.errstate(all="ignore"):
            ufunc(*operands)
    except (TypeError, ValueError):
        return False
    return True


@pytest.mark.parametrize("ufunc", UFUNCS, ids=lambda ufunc: ufunc.__name__)
def test_ufuncs_match_numpy_in_each_type(ufunc):
    values = np.array([0, 1, 2, 3, 7, 0.25, 0.5, 0.9, -1, -2.5, 100, np.nan, np.inf, -np.inf])
    cases = []
    for dtype in TYPES:
        own = (
            values
            if np.dtype(dtype).kind == "f"
            else values[:11]
            if np.dtype(dtype).kind != "u"
            else values[:8]
        )
        own = own.astype(dtype) + (0.5j if dtype is np.complex128 else False)
        own = own[own != 0] if ufunc is np.reciprocal else own  # NumPy's is undefined for an integer 0.
        operands = [own[:, None], own][: ufunc.nin]
        cases += [operands] * is_taken(ufunc, operands)
    assert cases
    actual = kirsch.jit(lambda cases: [ufunc(*operands) for operands in cases])(cases)
    for operands, result in zip(cases, actual, strict=True):
        with np.errstate(all="ignore"):
            expected = ufunc(*operands)
        assert result.dtype == expected.dtype
        tolerance = 300 * np.finfo(expected.dtype).eps if expected.dtype.kind in "fc" else 0
        np.testing.assert_allclose(
            result, expected, min(tolerance, 4e-3), tolerance / 300, err_msg=str(operands[0].dtype)
        )
