"""Values that must keep their precision and range on the way to a wider type, and computed subscripts."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kirsch

X = np.linspace(1, 2, 20)
I = np.arange(20)  # noqa: E741


@pytest.mark.parametrize(
    ("lets", "formula", "expected"),
    [
        ("let dt = 0.1", "x[i] * dt", X * 0.1),
        ("let m = 1e40", "m / x[i]", 1e40 / X),
        ("let dt = 0.1\nlet half = dt / 2", "sqrt(half) * dt * x[i]", np.sqrt(0.05) * 0.1 * X),
        (
            "let w[k < 20] = k / 7",
            "x[i] + w[19 - i] + pad(w[i - 1], 0.1)",
            X + I[::-1] / 7 + np.r_[0.1, I[:-1] / 7],
        ),
        ("let w[k < 20] = k / 7", "x[i] * sum[k](w[k] * 0.1)", X * 19 / 7),
        ("let dt = 0.1", "where(x[i] > 1.5, dt, 0.3) * x[i]", np.where(X > 1.5, 0.1, 0.3) * X),
        ("let dt = 0.1", "f64(dt) + i32(i) * dt", 0.1 + I * 0.1),
        ("let dt = 0.1", "x[i] * f32(dt)", X * np.float32(0.1)),
        ("let dt = f32(0.1)", "x[i] * dt", X * np.float32(0.1)),
    ],
)
def test_a_let_of_literals_has_full_precision_beside_an_f64(lets, formula, expected):
    kernel = kirsch.compile(f"input x: f64[20]\n{lets}\noutput y[i < 20] = {formula}")
    assert_allclose(kernel(X), expected, rtol=1e-15, strict=True)


def test_such_a_let_is_still_an_f32_to_its_other_readers():
    source = """
    input x: f64[20]
    let dt = 0.1
    output wide[i] = x[i] * dt
    output alone = dt * dt
    output narrow[i] = f32(x[i]) * (dt * 3)
    output from_half[i] = f16(x[i]) * dt
    output from_short[i] = i16(x[i]) * dt
    output from_bool = (dt > 0) * 2"""
    dt = np.float32(0.1)
    expected = X * 0.1, dt * dt, np.float32(X) * (dt * 3), np.float16(X) * dt, np.int16(X) * dt, np.int64(2)
    for schedule in [None, 'inline("dt").complete()']:
        for actual, wanted in zip(kirsch.compile(source, schedule=schedule)(X), expected, strict=True):
            assert_array_equal(actual, wanted, strict=True)


@pytest.mark.parametrize(
    ("dtype", "value", "formula", "expected"),
    [
        ("i16", 1000, "sum[i](x[i]) / N", np.float64(1000)),
        ("i16", -1000, "sum[i](x[i]) // N", np.int16(-1000)),
        ("u16", 60000, "f32(sum[i](x[i]))", np.float32(6e6)),
        ("i16", 1000, "i32(1 - 2 * sum[i](x[i]))", np.int32(-199999)),
        ("i16", 1000, "sum[i](x[i]) > 5000", np.True_),
        ("i16", 1000, "sum[j < 3](sum[i](x[i])) * 0.5", np.float64(150000)),
        ("i16", 1000, "where(x[0] > 0, sum[i](x[i]), 0) + i64(1)", np.int64(100001)),
        ("i16", 1000, "i64(prod[i < 5](x[i]))", np.int64(10**15)),
        ("i32", 2**30, "sum[i](x[i]) / N", np.float64(2**30)),
        ("u32", 2**31, "u64(sum[i](x[i]))", np.uint64(100 * 2**31)),
        ("i32", 2**15, "sum[i](x[i] * x[i]) / N", np.float64(2**30)),
        ("i16", 1000, "sum[i](x[i])", np.int16(-31072)),
        ("i16", 1000, "i16(sum[i](x[i])) / N", np.float64(-310.72)),
        ("u16", 1000, "sum[i](x[i]) % 251", np.uint16(100000 % 65536 % 251)),
    ],
)
def test_an_integer_sum_wraps_only_in_its_own_type(dtype, value, formula, expected):
    kernel = kirsch.compile(f"size N = 100\ninput x: {dtype}[N]\noutput y = {formula}")
    assert_array_equal(kernel([value] * 100), expected, strict=True)


@pytest.mark.parametrize(
    ("read", "expected"),
    [
        ("pad(x[i + d], 0)", [0, 0, 1, 2, 3]),
        ("pad(x[ids[i] - 1], 9)", [9, 9, 9, 1, 9]),
        ("pad(x[ids[i]], 0)", [5, 1, 0, 2, 4]),
        ("pad(x[i64(ids[i])], 0)", [5, 1, 0, 2, 4]),
        ("x[i + d]", [4, 5, 1, 2, 3]),
    ],
)
def test_a_padded_shift_does_not_count_from_the_end(read, expected):
    kernel = kirsch.compile(f"input x: f32[5]\ninput d: i32[]\ninput ids: i32[5]\noutput y[i < 5] = {read}")
    assert_array_equal(kernel([1, 2, 3, 4, 5], -2, [-1, 0, -6, 1, -2]), expected)


@pytest.mark.parametrize("target", ["host", "generic"])
@pytest.mark.parametrize(
    ("dtype", "value"), [("i8", -77), ("u32", 2**32 - 1), ("i64", -(2**40)), ("u64", 2**64 - 1)]
)
def test_a_subscript_that_fails_gives_its_value(target, dtype, value):
    source = f"input x: f32[4]\ninput ids: {dtype}[37]\noutput y[i] = x[ids[i]]"
    for position in [0, 13, 36]:
        ids = np.zeros(37, f"{dtype[0]}{int(dtype[1:]) // 8}")
        ids[position] = value
        with pytest.raises(kirsch.Error, match=f"must be from -4 to 3, and is {value}$"):
            kirsch.compile(source, target=target)(np.zeros(4, np.float32), ids)
