"""What the search does only to large programs, against NumPy. Each test checks that it was done."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kirsch

random = np.random.default_rng(15)


def run(source, *inputs, expecting="", **options):
    kernel = kirsch.compile(source, **{"threads": 1, **options})
    assert expecting in str(kernel.schedule_for(*inputs))
    return kernel(*inputs)


@pytest.mark.parametrize("threads", [1, 3])
def test_long_rows_go_in_strips(threads):
    a = random.integers(0, 100, (400, 30011)).astype(np.int32)
    source = """size M = 1, N = 1, T = 13
    input a: i32[M, N]
    let u[t < T + 1, i < M, j < N] = where(t == 0, a[i, j], where((0 < i < M - 1) & (1 < j < N - 1),
        u[t - 1, i - 1, j] + u[t - 1, i + 1, j + 1] - u[t - 1, i, j - 2], u[t - 1, i, j]))
    output b[i, j] = u[T, i, j]"""
    # Whether strips pay depends on the caches.
    zen3 = Path(__file__).parents[2] / "fits/zen3.json"
    b = run(source, a, expecting="strip=", threads=threads, target=str(zen3))
    for _ in range(13):
        a[1:-1, 2:-1] = a[:-2, 2:-1] + a[2:, 3:] - a[1:-1, :-3]
    assert_array_equal(b, a)


def test_an_elimination_changes_only_its_corner():
    a = random.random((101, 101)) + 101 * np.eye(101)
    source = """size N = 1
    input a: f64[N, N]
    let m[k < N, i, j] = where(k == 0, a[i, j], where((i >= k) & (j >= k),
        m[k - 1, i, j] - m[k - 1, i, k - 1] * m[k - 1, k - 1, j] / m[k - 1, k - 1, k - 1], m[k - 1, i, j]))
    output u[i, j] = m[N - 1, i, j]"""
    u = run(source, a, expecting="≤100×≤100")
    for k in range(1, 101):
        a[k:, k:] -= np.outer(a[k:, k - 1], a[k - 1, k:]) / a[k - 1, k - 1]
    assert_allclose(u, a, atol=1e-12)


@pytest.mark.parametrize("name", ["argmax", "argmin"])
def test_an_extreme_is_found_in_one_pass(name):
    count = 3_000_017
    kernel = kirsch.compile(f"input x: f32[{count}]\noutput k = {name}[i](x[i])", threads=1)
    ties = random.integers(-5, 5, count).astype(np.float32)
    assert "sweep(" in kernel.schedule_for(ties).chain
    late = ties.copy()
    late[[-1, -400_000]], late[[-2, -900_000]] = 9, -9
    with_nan = late.copy()
    with_nan[[1_500_000, 2_900_000]] = np.nan
    for x in (ties, late, with_nan, np.full_like(ties, np.inf), np.full_like(ties, -np.inf)):
        assert kernel(x) == getattr(np, name)(x)


def test_a_complex_sum_is_one_tuple():
    x = random.random(200) + 1j * random.random(200)
    source = "size N = 1\ninput x: c128[N]\noutput y[k < N] = sum[n](x[n] * exp(-2j * pi * k * n / N))"
    assert_allclose(run(source, x, expecting=".tuple"), np.fft.fft(x), atol=1e-10)


def test_a_particle_adds_to_two_cells():
    x = random.random(20000) * 99
    source = """size N = 1
    input x: f64[N]
    let cell[p] = i32(x[p])
    let f[p] = x[p] - cell[p]
    output y[g < 100] = sum[p](where(cell[p] == g, 1 - f[p], 0) + where(cell[p] + 1 == g, f[p], 0))"""
    cell = x.astype(int)
    expected = np.bincount(cell, 1 - (x - cell), 100) + np.bincount(cell + 1, x - cell, 100)
    assert_allclose(run(source, x, expecting="scatter("), expected)


@pytest.mark.parametrize("last", [3, 4, -1])
def test_a_scatter_of_extremes_knows_whether_every_key_is_the_same(last):
    keys = np.full(5000, 3, np.int32)
    keys[-1] = last
    x = -1 - random.random(5000)
    source = (
        "size N = 1\ninput k: i32[N]\ninput x: f64[N]\noutput y[b < 50] = max[i](where(k[i] == b, x[i], 0))"
    )
    expected = np.where(keys == np.arange(50)[:, None], x, 0).max(1)
    assert_array_equal(run(source, keys, x, expecting="scatter("), expected)


@pytest.mark.parametrize(
    ("dtype", "test", "first"),
    [("i64", "l[i] + 0 == k + 2147483630", 2147483630), ("u32", "l[i] == u32(k - 3)", -3)],
)
def test_a_scatter_at_far_positions(dtype, test, first):
    bins = random.integers(0, 37, 5000)
    keys = (bins + first).astype({"i64": np.int64, "u32": np.uint32}[dtype])
    source = f"size N = 1\ninput l: {dtype}[N]\noutput c[k < 37] = sum[i]({test})"
    assert_array_equal(run(source, keys), np.bincount(bins))


def test_an_unsigned_bound_is_never_negative():
    source = "input s: u64[3]\ninput x: f32[9]\noutput y[i < 2] = sum[s[i] <= p < s[i + 1]](x[p])"
    with pytest.raises(kirsch.Error, match="a bound of 'p' must keep it within"):
        run(source, np.array([0, 4, 2**64 - 1], np.uint64), np.ones(9, np.float32))


@pytest.mark.parametrize(("terms", "way"), [("j <= i", 1), ("i <= j", -1)])
def test_a_running_sum_of_positive_terms_never_falls(terms, way):
    x = (random.random(5003) ** 30 * random.integers(0, 2, 5003)).astype(np.float32)
    y = run(f"size N = 1\ninput x: f32[N]\noutput y[i < N] = sum[{terms}](x[j])", x, expecting="lanes=")
    rises = np.diff(y[::way])
    assert (rises >= 0).all()
    assert not rises[x[::way][1:] == 0].any()
    assert_allclose(y[::way], np.cumsum(x[::way], dtype=np.float64), rtol=1e-5)


@pytest.mark.parametrize("factor", [1e6, 1e-7, 200.0, 0.5])
def test_a_filter_takes_no_power_that_leaves_its_type(factor):
    x = np.zeros(500, np.float32)
    x[300] = np.inf
    y = run(f"input x: f32[500]\noutput y[i] = x[i] + {factor} * pad(y[i - 1], 0)", x)
    assert_array_equal(y, np.cumsum(x))


def test_kahans_sum_adds_as_written():
    x = random.random(3000).astype(np.float32) * 1000
    source = """size N = 1
    input x: f32[N]
    let y[i] = x[i] - pad(c[i - 1], 0)
    output s[i] = pad(s[i - 1], 0) + y[i]
    let c[i] = (s[i] - pad(s[i - 1], 0)) - y[i]"""
    expected, total, lost = [], np.float32(0), np.float32(0)
    for value in x:
        y = value - lost
        total, lost = total + y, ((total + y) - total) - y
        expected.append(total)
    assert_array_equal(run(source, x), expected)


@pytest.mark.parametrize("level", [0, -100, 80, -np.inf])
def test_exponentials_share_a_reciprocal(level):
    x = (level + random.random((40, 77))).astype(np.float32)
    source = """size M = 1, N = 1
    input x: f32[M, N]
    output e[i, j] = exp(x[i, j])
    output y[i, j] = e[i, j] / sum[k](e[i, k])"""
    e, y = run(source, x, expecting="expose(")
    with np.errstate(invalid="ignore"):
        assert_allclose(y, e / e.sum(1, np.float64, keepdims=True), rtol=1e-6)


def test_an_exponential_over_the_greatest_is_one():
    source = """size M = 1
    input x: f32[M, 50]
    let e[i, j] = exp(x[i, j])
    output y[i, j] = e[i, j] / max[k](e[i, k])"""
    assert (run(source, random.random((2000, 50), np.float32)).max(1) == 1).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("exponent", [1.5, -1.5, -0.5])
def test_half_powers(dtype, exponent):
    limits = np.finfo(dtype)
    special = [0, limits.smallest_subnormal, limits.tiny, limits.max, np.inf, np.nan, 1]
    x = np.concatenate([special, np.negative(special), np.exp2(random.uniform(-80, 80, 20000))]).astype(dtype)
    with np.errstate(all="ignore"):
        exact = np.power(x.astype(np.longdouble), exponent)
        y, rounded = kirsch.evaluate(f"x ** {exponent}"), exact.astype(dtype)
        assert (
            (abs(y - exact) <= 3.5 * np.spacing(rounded)) | (y == rounded) | (np.isnan(y) & np.isnan(exact))
        ).all()


@pytest.mark.parametrize("order", ["<", "<=", ">", ">="])
def test_a_magnitude_against_a_constant(order):
    values = [0, 1e-30, 3, -4, 5, 7, 1e30, np.inf, -np.inf, np.nan]
    x, y = (grid.astype(np.float32) for grid in np.meshgrid(values, values))
    compare = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}[order]
    assert_array_equal(kirsch.evaluate(f"hypot(x, y) {order} 5"), compare(np.hypot(x, y), 5))


def test_a_concatenation_of_many_channels():
    parts = [random.random((2, 3 + n % 5, 31, 33), np.float32) for n in range(40)]
    starts = np.cumsum([0] + [part.shape[1] for part in parts])
    value = f"x39[b, c - {starts[39]}, h, w]"
    for n in reversed(range(39)):
        value = f"pad(x{n}[b, c - {starts[n]}, h, w], {value})"
    inputs = "".join(f"input x{n}: f32{list(part.shape)}\n" for n, part in enumerate(parts))
    joined = f"let y[b < 2, c < {starts[40]}, h < 31, w < 33] = {value}\n"
    expected = np.concatenate(parts, 1)
    assert_array_equal(run(inputs + joined.replace("let", "output"), *parts, expecting="regions("), expected)
    assert_allclose(
        run(inputs + joined + "output z[b, c, h] = sum[w](y[b, c, h, w])", *parts), expected.sum(3), rtol=1e-5
    )


def test_time_alone_orders_staggered_fields():
    source = """dynamic N = 9
    input a: i32[N]
    let u[i < N, t < 3] = a[i] + pad(v[i, t - 1], 0)
    output v[i < N - 1, t < 3] = pad(u[i - 1, t], 0) + pad(u[i, t - 1], 0)"""
    assert run(source, np.array([1, 2, 3], np.int32)).tolist() == [[0, 1, 1], [1, 3, 5]]


def test_two_recurrences_along_different_indices_share_their_rows():
    x = random.integers(0, 256, (300, 517), np.uint8)
    source = """input x: u8[300, 517]
    let c[i, j] = i32(x[i, j]) + pad(c[i - 1, j], 0)
    output y[i, j] = c[i, j] + pad(y[i, j - 1], 0)"""
    assert_array_equal(run(source, x, expecting="recur"), x.cumsum(0).cumsum(1))
    assert kirsch.compile(source, threads=1).scratch_bytes < x.size
    assert "<svg" in kirsch.spec(source).search().explain()


def test_a_scatter_by_a_running_sum_stays_a_scatter():
    x = random.integers(0, 2, 5000).astype(np.int32)
    source = """input x: i32[5000]
    let c[i] = x[i] + pad(c[i - 1], 0)
    output y[k < 3000] = sum[i](c[i] == k)"""
    assert_array_equal(run(source, x, expecting="scatter"), np.bincount(x.cumsum(), minlength=3000))
