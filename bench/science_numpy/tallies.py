"""Clusters, histograms, and running sums and maxima."""

import numpy as np
from numpy import ndarray


def kmeans_assign(x: ndarray, centre: ndarray) -> ndarray:
    return ((x[:, None, :] - centre) ** 2).sum(axis=2).argmin(axis=1)


def kmeans_update(x: ndarray, label: ndarray, clusters: int) -> ndarray:
    total = np.zeros((clusters, x.shape[1]))
    np.add.at(total, label, x)
    return total / np.maximum(np.bincount(label, minlength=clusters), 1)[:, None]


def histogram_bytes(x: ndarray) -> ndarray:
    return np.bincount(x, minlength=256).astype(np.int32)


def histogram_floats(x: ndarray, bins: int) -> ndarray:
    return np.histogram(x, bins, range=(-3, 3))[0].astype(np.int32)


def histogram_weighted(label: ndarray, weight: ndarray, bins: int) -> ndarray:
    return np.bincount(label, weights=weight, minlength=bins)


def histogram_2d(x: ndarray, y: ndarray, bins: int) -> ndarray:
    cell = (x * bins).astype(np.int32) * bins + (y * bins).astype(np.int32)
    return np.bincount(cell, minlength=bins * bins).reshape(bins, bins).astype(np.int32)


def group_max(label: ndarray, x: ndarray, groups: int) -> ndarray:
    top = np.zeros(groups)
    np.maximum.at(top, label, x)
    return top


def running_sum(x: ndarray) -> ndarray:
    return np.cumsum(x)


def running_max(x: ndarray) -> ndarray:
    return np.maximum.accumulate(x)


def running_sum_rows(x: ndarray) -> ndarray:
    return np.cumsum(x, axis=1)


def running_sum_columns(x: ndarray) -> ndarray:
    return np.cumsum(x, axis=0)


def running_max_columns(x: ndarray) -> ndarray:
    return np.maximum.accumulate(x, axis=0)


def summed_area(x: ndarray) -> ndarray:
    return x.cumsum(axis=0, dtype=np.int32).cumsum(axis=1, dtype=np.int32)


def moving_mean(x: ndarray) -> ndarray:
    return np.convolve(x, np.ones(10))[: len(x)] / 10
