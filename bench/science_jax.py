"""The science suite in JAX. A NumPy function that assigns to nothing and has no loop is used as it is."""

import math
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.linalg import solve_triangular

jax.config.update("jax_enable_x64", True)


def in_jax(function: Any) -> Any:
    """The same code, with JAX's functions for NumPy's."""
    names = function.__globals__ | {"np": jnp, "erf": jax.scipy.special.erf, "math": math}
    for name, helper in names.items():
        if isinstance(helper, FunctionType) and helper.__module__ == function.__module__:
            names[name] = FunctionType(helper.__code__, names)
    return FunctionType(function.__code__, names)


def call_for(function: Any, inputs: Sequence[np.ndarray], counts: Sequence[int]) -> Callable[[], Any]:
    own = globals().get(function.__name__) or in_jax(function)
    compiled, arrays = jax.jit(lambda *arrays: own(*arrays, *counts)), list(map(jnp.asarray, inputs))
    return lambda: jax.block_until_ready(compiled(*arrays))


def repeat(steps: int, step: Callable[[Any], Any], state: Any) -> Any:
    return lax.fori_loop(0, steps, lambda _, state: step(state), state)


def around_2d(u: Array) -> Array:
    return u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]


def heat_1d(a: Array, steps: int) -> Array:
    return repeat(steps, lambda u: u.at[1:-1].set(u[1:-1] + 0.1 * (u[:-2] - 2 * u[1:-1] + u[2:])), a)


def jacobi_2d(a: Array, steps: int) -> Array:
    return repeat(steps, lambda u: u.at[1:-1, 1:-1].set(0.25 * around_2d(u)), a)


def heat_3d(a: Array, steps: int) -> Array:
    def step(u: Array) -> Array:
        around = around_2d(u[:, :, 1:-1]) + u[1:-1, 1:-1, :-2] + u[1:-1, 1:-1, 2:]
        return u.at[1:-1, 1:-1, 1:-1].set(0.4 * u[1:-1, 1:-1, 1:-1] + 0.1 * around)

    return repeat(steps, step, a)


def wave_2d(a: Array, c: Array, steps: int) -> Array:
    def step(state: tuple[Array, Array]) -> tuple[Array, Array]:
        old, u = state
        inner = 2 * u[1:-1, 1:-1] - old[1:-1, 1:-1] + c[1:-1, 1:-1] * (around_2d(u) - 4 * u[1:-1, 1:-1])
        return u, old.at[1:-1, 1:-1].set(inner)

    return repeat(steps, step, (a, a))[1]


def fdtd_2d(ex: Array, ey: Array, hz: Array, source: Array) -> tuple[Array, ...]:
    def step(fields: tuple[Array, ...], drive: Array) -> tuple[tuple[Array, ...], None]:
        ex, ey, hz = fields
        ex = ex.at[:, 1:].set(ex[:, 1:] - 0.5 * (hz[:, 1:] - hz[:, :-1]))
        ey = ey.at[1:].set(ey[1:] - 0.5 * (hz[1:] - hz[:-1])).at[0].set(drive)
        curl = ex[:-1, 1:] - ex[:-1, :-1] + ey[1:, :-1] - ey[:-1, :-1]
        return (ex, ey, hz.at[:-1, :-1].set(hz[:-1, :-1] - 0.7 * curl)), None

    return lax.scan(step, (ex, ey, hz), source)[0]


def life(alive: Array, steps: int) -> Array:
    from science_numpy.stencils import life as one_step

    return repeat(steps, lambda alive: in_jax(one_step)(alive, 1), alive)


def gray_scott(u: Array, v: Array, steps: int) -> tuple[Array, Array]:
    from science_numpy.stencils import gray_scott as one_step

    return repeat(steps, lambda state: in_jax(one_step)(*state, 1), (u, v))


def mandelbrot(c: Array, steps: int) -> Array:
    def step(state: tuple[Array, Array]) -> tuple[Array, Array]:
        z = state[0] * state[0] + c
        return z, state[1] + (z.real**2 + z.imag**2 <= 4)

    return repeat(steps, step, (jnp.zeros_like(c), jnp.zeros(c.shape, jnp.int32)))[1]


def solve_lower(lower: Array, b: Array) -> Array:
    return solve_triangular(lower, b, lower=True)


def solve_upper(upper: Array, b: Array) -> Array:
    return solve_triangular(upper, b)


def tridiagonal(a: Array, b: Array, c: Array, d: Array) -> Array:
    def forward(last: tuple[Array, Array], row: tuple[Array, ...]) -> tuple[Any, Any]:
        pivot = row[1] - row[0] * last[0]
        return ((row[2] / pivot, (row[3] - row[0] * last[1]) / pivot),) * 2

    cp, dp = lax.scan(forward, (0.0, 0.0), (a, b, c, d))[1]
    return lax.scan(lambda x, row: (row[1] - row[0] * x,) * 2, 0.0, (cp, dp), reverse=True)[1]


def floyd_warshall(d: Array) -> Array:
    return lax.fori_loop(0, len(d), lambda k, d: jnp.minimum(d, d[:, k, None] + d[k]), d)


def csr_matmul(start: Array, column: Array, value: Array, x: Array) -> Array:
    rows = len(start) - 1
    row = jnp.repeat(jnp.arange(rows), jnp.diff(start), total_repeat_length=len(value))
    return jax.ops.segment_sum((value * x[column].T).T, row, rows, indices_are_sorted=True)


csr_matvec = csr_matmul


def kmeans_update(x: Array, label: Array, clusters: int) -> Array:
    return (
        jax.ops.segment_sum(x, label, clusters)
        / jnp.maximum(jnp.bincount(label, length=clusters), 1)[:, None]
    )


def histogram_bytes(x: Array) -> Array:
    return jnp.zeros(256, jnp.int32).at[x].add(1)


def histogram_floats(x: Array, bins: int) -> Array:
    return jnp.zeros(bins, jnp.int32).at[jnp.where(x < -3, bins, ((x + 3) / 6 * bins).astype(int))].add(1)


def histogram_weighted(label: Array, weight: Array, bins: int) -> Array:
    return jax.ops.segment_sum(weight, label, bins)


def histogram_2d(x: Array, y: Array, bins: int) -> Array:
    return (
        jnp.zeros((bins, bins), jnp.int32)
        .at[(x * bins).astype(jnp.int32), (y * bins).astype(jnp.int32)]
        .add(1)
    )


def group_max(label: Array, x: Array, groups: int) -> Array:
    return jnp.zeros(groups).at[label].max(x)


def running_max(x: Array) -> Array:
    return lax.cummax(x)


running_max_columns = running_max


def iir(x: Array) -> Array:
    return lax.scan(lambda y, new: (0.1 * new + 0.9 * y,) * 2, 0.0, x)[1]


def biquad(x: Array) -> Array:
    def step(last: tuple[Array, Array], new: Array) -> tuple[Any, Array]:
        y = new + 0.6 * last[0] - 0.4 * last[1]
        return (y, last[0]), y

    padded, zero = jnp.concatenate([jnp.zeros_like(x[:2]), x]), jnp.zeros_like(x[0])
    return lax.scan(step, (zero, zero), 0.2 * x + 0.4 * padded[1:-1] + 0.2 * padded[:-2])[1]


def smith_waterman(a: Array, b: Array) -> Array:
    gaps = 2 * jnp.arange(len(b) + 1)

    def step(h: Array, letter: Array) -> tuple[Array, Array]:
        best = jnp.maximum(jnp.maximum(h[:-1] + jnp.where(letter == b, 2, -1), h[1:] - 2), 0)
        h = lax.cummax(jnp.pad(best, (1, 0)) + gaps) - gaps
        return h, h.max()

    return lax.scan(step, jnp.zeros_like(gaps), a)[1].max()


def edit_distance(a: Array, b: Array) -> Array:
    gaps = jnp.arange(len(b) + 1)

    def step(d: Array, letter: Array) -> tuple[Array, None]:
        d = jnp.concatenate([d[:1] + 1, jnp.minimum(d[:-1] + (letter != b), d[1:] + 1)])
        return lax.cummin(d - gaps) + gaps, None

    return lax.scan(step, gaps, a)[0][-1]


def dtw(a: Array, b: Array) -> Array:
    def step(d: Array, value: Array) -> tuple[Array, None]:
        cost = jnp.abs(value - b)
        along = jnp.cumsum(cost)
        return lax.cummin(d.at[1:].min(d[:-1]) + cost - along) + along, None

    return lax.scan(step, jnp.cumsum(jnp.abs(a[0] - b)), a[1:])[0][-1]


def viterbi(first: Array, move: Array, emit: Array, seen: Array) -> Array:
    own = emit[seen]
    last, earlier = lax.scan(
        lambda best, new: (new + (best[:, None] + move).max(axis=0), best), own[0] + first, own[1:]
    )
    end = last.argmax()
    path = lax.scan(lambda state, best: ((best + move[:, state]).argmax(),) * 2, end, earlier, reverse=True)[
        1
    ]
    return jnp.append(path, end)


def hmm_forward(first: Array, move: Array, emit: Array, seen: Array) -> Array:
    def step(prior: Array, symbol: Array) -> tuple[Array, Array]:
        joint = emit[symbol] * prior
        belief = joint / joint.sum()
        return belief @ move, belief

    return lax.scan(step, first, seen)[1]


def rnn(x: Array, w: Array, u: Array, b: Array) -> Array:
    return lax.scan(lambda state, new: (jnp.tanh(new + state @ u),) * 2, jnp.zeros_like(b), x @ w + b)[1]


def lstm(x: Array, w: Array, u: Array, b: Array) -> Array:
    def step(last: tuple[Array, Array], driven: Array) -> tuple[Any, Array]:
        g = driven + jnp.tensordot(last[0], u, 1)
        cell = jax.nn.sigmoid(g[1]) * last[1] + jax.nn.sigmoid(g[0]) * jnp.tanh(g[2])
        state = jax.nn.sigmoid(g[3]) * jnp.tanh(cell)
        return (state, cell), state

    return lax.scan(step, (jnp.zeros_like(b[0]),) * 2, jnp.tensordot(x, w, 1) + b)[1]
