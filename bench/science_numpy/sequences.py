"""Filters, alignments, hidden Markov models and recurrent networks.

An alignment goes a row at a time. A running maximum or minimum carries the gaps along the row.
"""

import numpy as np
from numpy import ndarray


def fir(x: ndarray, taps: ndarray) -> ndarray:
    return np.convolve(x, taps)[: len(x)]


def iir(x: ndarray) -> ndarray:
    y = 0.1 * x
    for i in range(1, len(x)):
        y[i] += 0.9 * y[i - 1]
    return y


def biquad(x: ndarray) -> ndarray:
    y = 0.2 * x
    y[1:] += 0.4 * x[:-1]
    y[2:] += 0.2 * x[:-2]
    y[1] += 0.6 * y[0]
    for i in range(2, len(x)):
        y[i] += 0.6 * y[i - 1] - 0.4 * y[i - 2]
    return y


biquad_channels = biquad


def smith_waterman(a: ndarray, b: ndarray) -> ndarray:
    gaps = 2 * np.arange(len(b) + 1)
    h = np.zeros((len(a) + 1, len(b) + 1), np.int64)
    for i in range(len(a)):
        h[i + 1, 1:] = np.maximum(np.maximum(h[i, :-1] + np.where(a[i] == b, 2, -1), h[i, 1:] - 2), 0)
        h[i + 1] = np.maximum.accumulate(h[i + 1] + gaps) - gaps
    return h.max()


def edit_distance(a: ndarray, b: ndarray) -> ndarray:
    gaps = np.arange(len(b) + 1)
    d = gaps.copy()
    for i in range(len(a)):
        d[1:] = np.minimum(d[:-1] + (a[i] != b), d[1:] + 1)
        d[0] = i + 1
        d = np.minimum.accumulate(d - gaps) + gaps
    return d[-1]


def dtw(a: ndarray, b: ndarray) -> ndarray:
    d = np.cumsum(np.abs(a[0] - b))
    for i in range(1, len(a)):
        cost = np.abs(a[i] - b)
        along = np.cumsum(cost)
        d[1:] = np.minimum(d[1:], d[:-1])
        d = np.minimum.accumulate(d + cost - along) + along
    return d[-1]


def viterbi(first: ndarray, move: ndarray, emit: ndarray, seen: ndarray) -> ndarray:
    best = emit[seen]
    best[0] += first
    for t in range(1, len(seen)):
        best[t] += (best[t - 1, :, None] + move).max(axis=0)
    path = np.zeros(len(seen), np.int64)
    path[-1] = best[-1].argmax()
    for t in range(len(seen) - 2, -1, -1):
        path[t] = (best[t] + move[:, path[t + 1]]).argmax()
    return path


def hmm_forward(first: ndarray, move: ndarray, emit: ndarray, seen: ndarray) -> ndarray:
    belief, prior = np.zeros((len(seen), len(first))), first
    for t in range(len(seen)):
        joint = emit[seen[t]] * prior
        belief[t] = joint / joint.sum()
        prior = belief[t] @ move
    return belief


def rnn(x: ndarray, w: ndarray, u: ndarray, b: ndarray) -> ndarray:
    h, state = x @ w + b, np.zeros_like(b)
    for t in range(len(x)):
        state = np.tanh(h[t] + state @ u)
        h[t] = state
    return h


def sigmoid(x: ndarray) -> ndarray:
    return 1 / (1 + np.exp(-x))


def lstm(x: ndarray, w: ndarray, u: ndarray, b: ndarray) -> ndarray:
    driven = np.tensordot(x, w, 1) + b
    h = np.zeros((len(x), len(u)), x.dtype)
    state, cell = np.zeros_like(b[0]), np.zeros_like(b[0])
    for t in range(len(x)):
        g = driven[t] + np.tensordot(state, u, 1)
        cell = sigmoid(g[1]) * cell + sigmoid(g[0]) * np.tanh(g[2])
        state = sigmoid(g[3]) * np.tanh(cell)
        h[t] = state
    return h
