"""Filters, alignments, hidden Markov models and recurrent networks.

What a step hands to the next stays in a register, and an alignment keeps one row. Whatever does not depend on
the cell to the left is done first, in a loop that vectorises.
"""

import numpy as np
from numba import prange
from numpy import float32, int32, ndarray

from loop_parts import add_rows, by_columns, copy, inlined, loops, ordered_loops

# So many samples stay in L1 while every tap is added to them.
STRETCH = 2048


@loops
def add_taps(x: ndarray, taps: ndarray, y: ndarray) -> None:
    """`x` starts `len(taps) - 1` samples before `y`. Four taps at a time share the loads and stores."""
    backwards = taps[::-1]
    for k in range(0, len(taps) - 3, 4):
        p, q, r, s, window = backwards[k], backwards[k + 1], backwards[k + 2], backwards[k + 3], x[k:]
        for i in range(len(y)):
            y[i] += p * window[i] + q * window[i + 1] + r * window[i + 2] + s * window[i + 3]
    for k in range(len(taps) // 4 * 4, len(taps)):
        p, window = backwards[k], x[k:]
        for i in range(len(y)):
            y[i] += p * window[i]


@loops
def fir(x: ndarray, taps: ndarray, y: ndarray) -> None:
    lead = len(taps) - 1
    y[:lead] = 0
    add_taps(np.concatenate((np.zeros(lead, float32), x[:lead])), taps, y[:lead])
    for stretch in prange((len(x) - lead + STRETCH - 1) // STRETCH):
        start = stretch * STRETCH
        out = y[start + lead : start + lead + STRETCH]
        out[:] = 0
        add_taps(x[start:], taps, out)


@ordered_loops
def iir(x: ndarray, y: ndarray) -> None:
    last = 0.0
    for i in range(len(x)):
        y[i] = last = 0.9 * last + 0.1 * x[i]


@ordered_loops
def biquad(x: ndarray, y: ndarray) -> None:
    x1 = x2 = y1 = y2 = 0.0
    for i in range(len(x)):
        value = 0.6 * y1 + (0.2 * x[i] + 0.4 * x1 + 0.2 * x2 - 0.4 * y2)
        x1, x2, y1, y2 = x[i], x1, value, y1
        y[i] = value


@by_columns
@loops
def biquad_channels(x: ndarray, y: ndarray, start: int, stop: int) -> None:
    """In the transposed direct form, which has two values of state."""
    near, far = np.zeros(stop - start, float32), np.zeros(stop - start, float32)
    for i in range(len(x)):
        row, out = x[i, start:stop], y[i, start:stop]
        for c in range(len(near)):
            scaled = float32(0.2) * row[c]
            out[c] = value = scaled + near[c]
            near[c] = scaled + scaled + float32(0.6) * value + far[c]
            far[c] = scaled - float32(0.4) * value


@loops
def smith_waterman(a: ndarray, b: ndarray, score: ndarray) -> None:
    h, entering, best = np.zeros(len(b) + 1, int32), np.empty(len(b), int32), 0
    for letter in a:
        for j in range(len(b)):
            entering[j] = max(int32(h[j] + (2 if letter == b[j] else -1)), int32(h[j + 1] - 2), int32(0))
        left = 0
        for j in range(len(b)):
            h[j + 1] = left = max(left - 2, entering[j])
            best = max(best, left)
    score[()] = best


@loops
def edit_distance(a: ndarray, b: ndarray, distance: ndarray) -> None:
    d, entering = np.arange(len(b) + 1).astype(int32), np.empty(len(b), int32)
    for i in range(len(a)):
        for j in range(len(b)):
            entering[j] = min(int32(d[j] + (a[i] != b[j])), int32(d[j + 1] + 1))
        d[0] = left = i + 1
        for j in range(len(b)):
            d[j + 1] = left = min(left + 1, entering[j])
    distance[()] = d[-1]


@ordered_loops
def dtw(a: ndarray, b: ndarray, cost: ndarray) -> None:
    d, entering = np.full(len(b) + 1, np.inf), np.empty(len(b))
    d[0] = 0
    for value in a:
        for j in range(len(b)):
            entering[j] = min(d[j], d[j + 1])
        d[0] = left = np.inf
        for j in range(len(b)):
            d[j + 1] = left = abs(value - b[j]) + min(left, entering[j])
    cost[()] = d[-1]


@loops
def viterbi(first: ndarray, move: ndarray, emit: ndarray, seen: ndarray, path: ndarray) -> None:
    states = len(first)
    best, top = np.empty((len(seen), states)), first.copy()
    for t in range(len(seen)):
        for s in range(states):
            best[t, s] = top[s] + emit[seen[t], s]
        top[:] = -1e300
        for r in range(states):
            so_far = best[t, r]
            for s in range(states):
                top[s] = max(top[s], so_far + move[r, s])
    path[-1] = best[-1].argmax()
    for t in range(len(seen) - 2, -1, -1):
        for r in range(states):
            top[r] = best[t, r] + move[r, path[t + 1]]
        path[t] = top.argmax()


@loops
def hmm_forward(first: ndarray, move: ndarray, emit: ndarray, seen: ndarray, belief: ndarray) -> None:
    prior = first.copy()
    for t in range(len(seen)):
        likelihood, out, total = emit[seen[t]], belief[t], 0.0
        for s in range(len(prior)):
            total += likelihood[s] * prior[s]
        for s in range(len(prior)):
            out[s] = likelihood[s] * prior[s] / total
        prior[:] = 0
        add_rows(out, move, prior)


@inlined
def sigmoid(x: float32) -> float32:
    return float32(1) / (float32(1) + np.exp(-x))


@inlined
def tanh(x: float32) -> float32:
    """The C library's tanhf is several times slower than its expf."""
    return float32(2) * sigmoid(x + x) - float32(1)


@loops
def drive(x: ndarray, w: ndarray, b: ndarray, y: ndarray) -> None:
    """The part of a step that needs no earlier one."""
    copy(b, y)
    add_rows(x, w, y)


@loops
def rnn(x: ndarray, w: ndarray, u: ndarray, b: ndarray, h: ndarray) -> None:
    for step in prange(len(x)):
        drive(x[step], w, b, h[step])
    for t in range(len(x)):
        if t > 0:
            add_rows(h[t - 1], u, h[t])
        for j in range(len(b)):
            h[t, j] = tanh(h[t, j])


@loops
def lstm(x: ndarray, w: ndarray, u: ndarray, b: ndarray, h: ndarray) -> None:
    gates, cell = np.empty((len(x), b.size), float32), np.zeros(len(u), float32)
    from_input, from_state = w.reshape(len(w), -1), u.reshape(len(u), -1)
    for step in prange(len(x)):
        drive(x[step], from_input, b, gates[step])
    for t in range(len(x)):
        if t > 0:
            add_rows(h[t - 1], from_state, gates[t])
        g = gates[t].reshape(4, -1)
        for j in range(len(cell)):
            cell[j] = sigmoid(g[1, j]) * cell[j] + sigmoid(g[0, j]) * tanh(g[2, j])
            h[t, j] = sigmoid(g[3, j]) * tanh(cell[j])
