"""`pi`, `mean` and the functions' other names, none of which is reserved."""

import math
from typing import Any

import numpy as np
import pytest

import kirsch


@pytest.mark.parametrize("code", ["?", "i1", "u1", "i2", "i4", "i8", "u8", "f2", "f4", "f8"])
def test_a_mean_has_numpys_type_and_does_not_wrap(code: str) -> None:
    dtype = np.dtype(code)
    largest = np.iinfo(dtype).max if dtype.kind in "iu" else 1000
    x = (np.random.default_rng(1).uniform(0.5, 0.99, (3, 300)) * largest).astype(dtype)
    name = "bool" if code == "?" else f"{code[0]}{8 * dtype.itemsize}"
    kernel = kirsch.compile(f"dynamic N = 300\ninput x: {name}[3, N]\noutput y[r] = mean[c](x[r, c])")
    expected = x.mean(1)
    for got in (kernel(x), kirsch.evaluate("mean(x, axis=1)")):
        assert got.dtype == expected.dtype
        np.testing.assert_allclose(got, expected, 4 * np.finfo(got.dtype).eps)
    assert np.isnan(kernel(x[:, :0])).all()


def test_a_mean_over_several_indices() -> None:
    assert kirsch.compile("output y = mean[i < 4, j < 3](i * j)")() == 1.5


@pytest.mark.parametrize("name", ["asin", "acos", "atan", "asinh", "acosh", "atanh", "exp2", "cbrt", "erfc"])
def test_a_function(name: str) -> None:
    x = np.linspace(-0.9, 0.9, 19) + (2 if name == "acosh" else 0)
    reference: Any = np.vectorize(math.erfc) if name == "erfc" else getattr(np, name)
    kernel = kirsch.compile(f"input x: f64[19]\noutput y[i] = {name}(x[i]) + {name}({x[3]})")
    np.testing.assert_allclose(kernel(x), reference(x) + reference(x[3]), 1e-15, 1e-15)


def test_exact_results() -> None:
    n = np.arange(-100, 101, dtype=np.float32)
    np.testing.assert_array_equal(kirsch.evaluate("cbrt(n * n * n)"), n)
    np.testing.assert_array_equal(kirsch.evaluate("exp2(n)"), np.ldexp(1.0, n.astype(int)))


def test_pi_takes_its_neighbours_precision() -> None:
    kernel = kirsch.compile("input x: f64[]\noutput y = atan2(0, -x) - pi * pow(x, 2)\noutput z = pi")
    assert kernel(1.0) == (0, np.float32(np.pi))
    assert kirsch.evaluate("pi * x", {"x": np.ones(1)}, {}) == np.pi


def test_a_users_names_win() -> None:
    kernel = kirsch.compile(
        "size pi = 3\ninput mean: f32[pi]\ninput real: f32[]\nlet c64[angle] = mean[angle] * real\n"
        "output imag[i] = c64[i] + pi - mean[j](mean[j]) + real(c64(real))"
    )
    np.testing.assert_array_equal(kernel([1, 2, 3], 2), [5, 7, 9])
    np.testing.assert_array_equal(kirsch.compile("output y[pi < 3] = pi")(), [0, 1, 2])
    assert kirsch.evaluate("pi + mean", {"pi": 3, "mean": 1}) == 4
    assert kirsch.evaluate("pi", {"pi": np.float32(3)}).dtype == np.float32
