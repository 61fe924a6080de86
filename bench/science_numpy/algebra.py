"""Dense, triangular, banded and sparse linear algebra."""

import numpy as np
from numpy import ndarray


def covariance(x: ndarray) -> ndarray:
    centred = x - x.mean(axis=0)
    return centred.T @ centred / (len(x) - 1)


def trmm(lower: ndarray, b: ndarray) -> ndarray:
    return np.tril(lower) @ b


def syrk(a: ndarray) -> ndarray:
    return np.tril(a @ a.T)


def solve_lower(lower: ndarray, b: ndarray) -> ndarray:
    x = np.zeros_like(b)
    for i in range(len(b)):
        x[i] = (b[i] - lower[i, :i] @ x[:i]) / lower[i, i]
    return x


def solve_upper(upper: ndarray, b: ndarray) -> ndarray:
    x = np.zeros_like(b)
    for i in range(len(b) - 1, -1, -1):
        x[i] = (b[i] - upper[i, i + 1 :] @ x[i + 1 :]) / upper[i, i]
    return x


def banded_matvec(bands: ndarray, x: ndarray) -> ndarray:
    padded, y = np.pad(x, len(bands) // 2), np.zeros_like(x)
    for d in range(len(bands)):
        y += bands[d] * padded[d : d + len(x)]
    return y


def tridiagonal(a: ndarray, b: ndarray, c: ndarray, d: ndarray) -> ndarray:
    cp, x = c / b, d / b
    for i in range(1, len(d)):
        pivot = b[i] - a[i] * cp[i - 1]
        cp[i] = c[i] / pivot
        x[i] = (d[i] - a[i] * x[i - 1]) / pivot
    for i in range(len(d) - 2, -1, -1):
        x[i] -= cp[i] * x[i + 1]
    return x


def atax(a: ndarray, x: ndarray) -> ndarray:
    return a.T @ (a @ x)


def bicg(a: ndarray, p: ndarray, r: ndarray) -> tuple[ndarray, ndarray]:
    return a @ p, r @ a


def mvt(a: ndarray, x1: ndarray, x2: ndarray, y1: ndarray, y2: ndarray) -> tuple[ndarray, ndarray]:
    return x1 + a @ y1, x2 + a.T @ y2


def gemver(
    a: ndarray, u1: ndarray, v1: ndarray, u2: ndarray, v2: ndarray, y: ndarray, z: ndarray
) -> tuple[ndarray, ndarray, ndarray]:
    b = a + np.outer(u1, v1) + np.outer(u2, v2)
    x = 1.2 * (b.T @ y) + z
    return b, x, 1.5 * (b @ x)


def floyd_warshall(d: ndarray) -> ndarray:
    for k in range(len(d)):
        d = np.minimum(d, d[:, k, None] + d[k])
    return d


def csr_matvec(start: ndarray, column: ndarray, value: ndarray, x: ndarray) -> ndarray:
    row = np.repeat(np.arange(len(start) - 1), np.diff(start))
    return np.bincount(row, weights=value * x[column], minlength=len(start) - 1)


def csr_matmul(start: ndarray, column: ndarray, value: ndarray, x: ndarray) -> ndarray:
    row = np.repeat(np.arange(len(start) - 1), np.diff(start))
    y = np.zeros((len(start) - 1, x.shape[1]))
    np.add.at(y, row, value[:, None] * x[column])
    return y
