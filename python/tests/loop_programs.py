"""Programs with borders, ranges, recurrences and scatters, each beside the same thing as plain loops."""

import itertools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

DECLARATIONS = {
    "a": "f64[M, N]",
    "e": "f64[N, 3]",
    "q": "f64[N, N]",
    "w": "f64[N]",
    "key": "i32[N]",
    "text": "u8[M]",
    "start": "i64[M + 1]",
}


class Program(NamedTuple):
    statements: str
    loops: Callable[..., Any]

    @property
    def names(self) -> tuple[str, ...]:
        """The inputs, which are the parameters of `loops`."""
        code = self.loops.__code__
        return code.co_varnames[: code.co_argcount]

    def source(self, keyword: str = "size", rows: int = 19, columns: int = 37) -> str:
        inputs = "".join(f"input {name}: {DECLARATIONS[name]}\n" for name in self.names)
        sizes = [
            f"{keyword} {name} = {size}\n" for name, size in [("M", rows), ("N", columns)] if name in inputs
        ]
        return "".join(sizes) + inputs + self.statements

    def inputs(self, rows: int, columns: int) -> list[Any]:
        random = np.random.default_rng([rows, columns])
        every = {
            "a": random.uniform(-1, 1, (rows, columns)),
            "e": random.uniform(-1, 1, (columns, 3)),
            "q": random.uniform(-1, 1, (columns, columns)) / max(columns, 1),
            "w": random.uniform(-1, 1, columns),
            "key": random.integers(-2, 9, columns, np.int32),
            "text": random.integers(0, 4, rows, np.uint8),
            "start": np.sort(random.integers(0, columns + 1, rows + 1)),
        }
        return [every[name] for name in self.names]


PROGRAMS: dict[str, Program] = {}


def program(statements: str) -> Callable[[Callable[..., Any]], None]:
    return lambda loops: PROGRAMS.update({loops.__name__: Program(statements, loops)})


def table(shape: tuple[int, ...], element: Callable[..., Any], dtype: Any = np.float64) -> Any:
    result = np.zeros(shape, dtype)
    for position in itertools.product(*map(range, shape)):
        result[position] = element(*position)
    return result


def padded(array: Any, *position: int) -> Any:
    return array[position] if all(0 <= p < n for p, n in zip(position, array.shape, strict=True)) else 0


@program("output y[i, j] = where((0 < i < M - 1) & (j != 0), a[i - 1, j - 1] - a[i + 1, j], a[i, j])")
def guarded(a):
    return table(a.shape, lambda i, j: a[i - 1, j - 1] - a[i + 1, j] if 0 < i < len(a) - 1 and j else a[i, j])


@program(
    "output y[i < M, j < N] = a[(i - 1) % M, (j + 2) % N] - 2 * a[clip(i + 1, 0, M - 1), maximum(j - 3, 0)]"
)
def periodic_and_clamped(a):
    m, n = a.shape
    return table(a.shape, lambda i, j: a[i - 1, (j + 2) % n] - 2 * a[min(i + 1, m - 1), max(j - 3, 0)])


@program("output y[i < M, j < 2 * N] = pad(a[i, j - i], pad(w[j - N], 5))")
def nested_pads(a, w):
    m, n = a.shape
    return table((m, 2 * n), lambda i, j: a[i, j - i] if 0 <= j - i < n else w[j - n] if j >= n else 5)


@program("output y[i < 2 * N] = sum[j](pad(w[i - j], 0) * e[j, 0])")
def full_convolution(w, e):
    return table((2 * len(w),), lambda i: sum(padded(w, i - j) * e[j, 0] for j in range(len(w))))


@program("output y[i, k] = sum[i <= j < N](a[i, j] * e[j, k])")
def triangle(a, e):
    return table((len(a), 3), lambda i, k: sum(a[i, j] * e[j, k] for j in range(i, len(e))))


@program(
    "output y[i < N] = mean[maximum(i - 9, 0) <= j <= i](w[j]) + argmax[i <= j < minimum(i + 4, N)](w[j])"
)
def windows(w):
    return table(w.shape, lambda i: w[max(i - 9, 0) : i + 1].mean() + i + w[i : i + 4].argmax())


@program("output y[i < M, k] = sum[start[i] <= p < start[i + 1]](w[p] * e[abs(key[p]) % N, k])")
def sparse_rows(start, key, w, e):
    def row(i, k):
        return sum(w[p] * e[abs(key[p]) % len(w), k] for p in range(start[i], start[i + 1]))

    return table((len(start) - 1, 3), row)


@program("output y[i < M, j < N] = sum[s <= j](a[i, s]) - max[i <= r < M](a[r, j])")
def running(a):
    return table(a.shape, lambda i, j: sum(a[i, : j + 1]) - max(a[i:, j]))


@program("output y[i] = w[i] + 0.6 * pad(y[i - 1], 0) - 0.3 * pad(y[i - 2], 0)")
def biquad(w):
    y = np.zeros_like(w)
    for i in range(len(w)):
        y[i] = w[i] + 0.6 * padded(y, i - 1) - 0.3 * padded(y, i - 2)
    return y


@program("output y[i, j] = a[i, j] + (0.3 + 0.5j) * pad(y[i, j + 1], 0)")
def complex_backward(a):
    y = np.zeros(a.shape, complex)
    for i, j in itertools.product(range(len(a)), reversed(range(a.shape[1]))):
        y[i, j] = a[i, j] + (0.3 + 0.5j) * padded(y, i, j + 1)
    return y


@program("output y[i] = (w[i] - sum[j < i](q[i, j] * y[j])) / (2 + q[i, i])")
def solve(q, w):
    y = np.zeros_like(w)
    for i in range(len(w)):
        y[i] = (w[i] - sum(q[i, j] * y[j] for j in range(i))) / (2 + q[i, i])
    return y


@program("""let d[i < M + 1, j < N + 1] = where(i == 0, j, where(j == 0, i, minimum(
    d[i - 1, j - 1] + where(text[i - 1] == key[j - 1], 0, 1), minimum(d[i - 1, j], d[i, j - 1]) + 1)))
output y[j] = d[M, j]""")
def edit_distance(text, key):
    last = list(range(len(key) + 1))
    for i, letter in enumerate(text):
        row = [i + 1]
        for j, other in enumerate(key):
            row.append(min(last[j] + int(letter != other), last[j + 1] + 1, row[j] + 1))
        last = row
    return np.array(last, np.int64)


@program("""let g[t, j] = a[t, j] + sum[k](pad(y[t - 1, k], 0) * q[k, j])
let c[t, j] = 0.5 * pad(c[t - 1, j], 0) + tanh(g[t, j])
output y[t, j] = c[t, j] * g[t, j]""")
def gated_network(a, q):
    y, c = np.zeros_like(a), np.zeros(len(q))
    for t, j in itertools.product(range(len(a)), range(len(q))):
        g = a[t, j] + sum(padded(y, t - 1, k) * q[k, j] for k in range(len(q)))
        c[j] = 0.5 * c[j] + math.tanh(g)
        y[t, j] = c[j] * g
    return y


@program("""let u[t < 8, i < M, j < N] = where(t == 0, a[i, j], where((0 < i < M - 1) & (0 < j < N - 1),
    0.25 * (u[t - 1, i - 1, j] + u[t - 1, i + 1, j] + u[t - 1, i, j - 1] + u[t - 1, i, j + 1]),
    u[t - 1, i, j]))
output y[i, j] = u[7, i, j]""")
def jacobi(a):
    for _ in range(7):
        old, a = a, a.copy()
        for i, j in itertools.product(range(1, len(a) - 1), range(1, a.shape[1] - 1)):
            a[i, j] = 0.25 * (old[i - 1, j] + old[i + 1, j] + old[i, j - 1] + old[i, j + 1])
    return a


@program("""let u[t < M, j < N] = where(t < 2, w[j],
    0.5 * u[t - 1, (j + 1) % N] - 0.5 * u[t - 2, j] + a[t, j])
output y[t] = sum[j](u[t, j] ** 2)""")
def energy_of_each_step(a, w):
    u = np.zeros_like(a)
    for t, j in itertools.product(range(len(a)), range(len(w))):
        u[t, j] = w[j] if t < 2 else 0.5 * u[t - 1, (j + 1) % len(w)] - 0.5 * u[t - 2, j] + a[t, j]
    return table((len(a),), lambda t: sum(u[t] ** 2))


@program("output y[b < 7, k] = sum[j](where(key[j] == b, e[j, k], 0))")
def group_sums(key, e):
    y = np.zeros((7, 3))
    for label, row in zip(key, e, strict=True):
        if 0 <= label < 7:
            y[label] += row
    return y


@program("output y[b < 6, c < 5] = sum[i, j]((floor(a[i, j] * 4 + 3) == b) & (key[j] == c))")
def histogram(a, key):
    y = np.zeros((6, 5), np.int32)
    for i, j in itertools.product(*map(range, a.shape)):
        if 0 <= (b := math.floor(a[i, j] * 4 + 3)) < 6 and 0 <= key[j] < 5:
            y[b, key[j]] += 1
    return y


@program("output y[b < 7] = max[j < N + 1](where(pad(key[j], -1) == b, pad(w[j], 0), -0.5))")
def group_maxima(key, w):
    y = np.full(7, -0.5)
    for label, value in zip(key, w, strict=True):
        if 0 <= label < 7:
            y[label] = max(y[label], value)
    return y


@program("""let s[i < N, j < N] = where(j <= i, sum[k](e[i, k] * e[j, k]), -inf)
let top[i] = max[j](s[i, j])
let p[i, j] = exp(s[i, j] - top[i])
output y[i] = sum[j](p[i, j] * w[j]) / sum[j](p[i, j])""")
def causal_attention(e, w):
    def row(i):
        weights = [math.exp(sum(e[i] * e[j])) for j in range(i + 1)]
        return sum(weight * w[j] for j, weight in enumerate(weights)) / sum(weights)

    return table(w.shape, row)


@program("let t[i] = sum[j](a[i, j] * w[j])\noutput y[j] = sum[i](a[i, j] * t[i])")
def two_passes(a, w):
    t = [sum(row * w) for row in a]
    return table(w.shape, lambda j: sum(a[i, j] * t[i] for i in range(len(a))))
