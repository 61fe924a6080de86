"""Clusters, histograms, and running sums and maxima. Each thread scatters into a copy of its own."""

import numpy as np
from numba import prange
from numpy import int32, ndarray, uint32

from loop_parts import BANDS, add_up, band_limits, by_columns, copy, loops, ordered_loops, part

# The points whose distances from a centre are computed together, a lane for each.
POINTS = 128


@loops
def assign_block(x: ndarray, centre: ndarray, label: ndarray) -> None:
    columns, least, distance = x.T.copy(), np.full(len(x), 1e300), np.empty(len(x))
    for k in range(len(centre)):
        distance[:] = 0
        for d in range(len(columns)):
            at = centre[k, d]
            for i in range(len(x)):
                distance[i] += (columns[d, i] - at) ** 2
        for i in range(len(x)):
            label[i] = k if distance[i] < least[i] else label[i]
            least[i] = min(least[i], distance[i])


@loops
def kmeans_assign(x: ndarray, centre: ndarray, label: ndarray) -> None:
    for block in prange((len(x) + POINTS - 1) // POINTS):
        start = block * POINTS
        assign_block(x[start : start + POINTS], centre, label[start:])


@loops
def kmeans_update(x: ndarray, label: ndarray, clusters: int, centre: ndarray) -> None:
    totals, counts = np.zeros((BANDS, clusters, x.shape[1])), np.zeros((BANDS, clusters), np.int64)
    for band in prange(BANDS):
        points, labels, total, count = part(x, band), part(label, band), totals[band], counts[band]
        for i in range(len(points)):
            k = uint32(labels[i])
            count[k] += 1
            for d in range(x.shape[1]):
                total[k, d] += points[i, d]
    add_up(totals, centre)
    for cluster in range(clusters):
        centre[cluster] /= max(counts[:, cluster].sum(), 1)


@loops
def histogram_bytes(x: ndarray, h: ndarray) -> None:
    copies = np.zeros((BANDS, 256), int32)
    for band in prange(BANDS):
        values, own = part(x, band), copies[band]
        for i in range(len(values)):
            own[values[i]] += 1
    add_up(copies, h)


@loops
def histogram_floats(x: ndarray, bins: int, h: ndarray) -> None:
    copies = np.zeros((BANDS, bins), int32)
    for band in prange(BANDS):
        values, own = part(x, band), copies[band]
        for i in range(len(values)):
            place = (values[i] + 3) * (bins / 6)
            if 0 <= place < bins:
                own[uint32(place)] += 1
    add_up(copies, h)


@loops
def histogram_weighted(label: ndarray, weight: ndarray, bins: int, h: ndarray) -> None:
    copies = np.zeros((BANDS, bins))
    for band in prange(BANDS):
        labels, weights, own = part(label, band), part(weight, band), copies[band]
        for i in range(len(labels)):
            own[uint32(labels[i])] += weights[i]
    add_up(copies, h)


@loops
def histogram_2d(x: ndarray, y: ndarray, bins: int, h: ndarray) -> None:
    copies = np.zeros((BANDS, bins, bins), int32)
    for band in prange(BANDS):
        xs, ys, own = part(x, band), part(y, band), copies[band]
        for i in range(len(xs)):
            own[uint32(xs[i] * bins), uint32(ys[i] * bins)] += 1
    add_up(copies, h)


@loops
def group_max(label: ndarray, x: ndarray, groups: int, top: ndarray) -> None:
    copies = np.zeros((BANDS, groups))
    for band in prange(BANDS):
        labels, values, own = part(label, band), part(x, band), copies[band]
        for i in range(len(labels)):
            k = uint32(labels[i])
            own[k] = max(own[k], values[i])
    copy(copies[0], top)
    for other in copies[1:]:
        np.maximum(top, other, top)


@ordered_loops
def running_sum(x: ndarray, y: ndarray) -> None:
    total = 0.0
    for i in range(len(x)):
        y[i] = total = total + x[i]


@loops
def running_max(x: ndarray, y: ndarray) -> None:
    top = x[0]
    for i in range(len(x)):
        y[i] = top = max(top, x[i])


@loops
def running_sum_rows(x: ndarray, y: ndarray) -> None:
    for i in prange(len(x)):
        running_sum(x[i], y[i])


@by_columns
@loops
def running_sum_columns(x: ndarray, y: ndarray, start: int, stop: int) -> None:
    total = np.zeros(stop - start)
    for i in range(len(x)):
        row, out = x[i, start:stop], y[i, start:stop]
        for j in range(len(row)):
            out[j] = total[j] = total[j] + row[j]


@by_columns
@loops
def running_max_columns(x: ndarray, y: ndarray, start: int, stop: int) -> None:
    top = x[0, start:stop].copy()
    for i in range(len(x)):
        row, out = x[i, start:stop], y[i, start:stop]
        for j in range(len(row)):
            out[j] = top[j] = max(top[j], row[j])


@loops
def summed_area(x: ndarray, y: ndarray) -> None:
    """A band starts from the sums of the columns above it."""
    for band in prange(BANDS):
        start, stop = band_limits(band, len(x))
        columns = np.zeros(x.shape[1], int32)
        for i in range(stop):
            for j in range(len(columns)):
                columns[j] += x[i, j]
            if i >= start:
                total = 0
                for j in range(len(columns)):
                    total += columns[j]
                    y[i, j] = total


@loops
def moving_mean(x: ndarray, y: ndarray) -> None:
    for i in range(min(9, len(x))):
        y[i] = x[: i + 1].sum() / 10
    for band in prange(BANDS):
        start, stop = band_limits(band, len(x) - 9)
        w, out = x[start:], y[start + 9 :]
        for i in range(stop - start):
            first = w[i] + w[i + 1] + w[i + 2] + w[i + 3] + w[i + 4]
            out[i] = (first + w[i + 5] + w[i + 6] + w[i + 7] + w[i + 8] + w[i + 9]) / 10
