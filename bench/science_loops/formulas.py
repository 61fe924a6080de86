"""Particles, complex numbers, and formulas of math functions."""

import math

import numpy as np
from numba import prange
from numpy import ndarray

from loop_parts import BANDS, loops


@loops
def nbody(x: ndarray, mass: ndarray, a: ndarray) -> None:
    p = x.T.copy()
    for i in prange(len(x)):
        ax = ay = az = 0.0
        for j in range(len(x)):
            dx, dy, dz = p[0, j] - p[0, i], p[1, j] - p[1, i], p[2, j] - p[2, i]
            r2 = dx * dx + dy * dy + dz * dz + 0.01
            pull = mass[j] / (r2 * math.sqrt(r2))
            ax += pull * dx
            ay += pull * dy
            az += pull * dz
        a[i, 0], a[i, 1], a[i, 2] = ax, ay, az


@loops
def lennard_jones(x: ndarray, energy: ndarray) -> None:
    p, total = x.T.copy(), 0.0
    for band in prange(BANDS):
        for i in range(band, len(x), BANDS):
            for j in range(i):
                r2 = (p[0, j] - p[0, i]) ** 2 + (p[1, j] - p[1, i]) ** 2 + (p[2, j] - p[2, i]) ** 2
                inverse6 = 1 / (r2 * r2 * r2)
                total += inverse6 * inverse6 - inverse6
    energy[()] = 4 * total


@loops
def mandelbrot(c: ndarray, steps: int, count: ndarray) -> None:
    for band in prange(BANDS):
        for i in range(band, len(c), BANDS):
            for j in range(c.shape[1]):
                point = c[i, j]
                x, y, t = point.real, point.imag, 0
                while t < steps and x * x + y * y <= 4:
                    x, y, t = x * x - y * y + point.real, 2 * x * y + point.imag, t + 1
                count[i, j] = t


@loops
def qubit_gate(psi: ndarray, gate: ndarray, phi: ndarray) -> None:
    g00, g01, g10, g11 = gate[0, 0], gate[0, 1], gate[1, 0], gate[1, 1]
    for a in prange(len(psi)):
        for b in range(psi.shape[2]):
            zero, one = psi[a, 0, b], psi[a, 1, b]
            phi[a, 0, b], phi[a, 1, b] = g00 * zero + g01 * one, g10 * zero + g11 * one


@loops
def two_qubit_gate(psi: ndarray, gate: ndarray, phi: ndarray) -> None:
    for a in prange(len(psi)):
        for b in range(psi.shape[2]):
            for i in range(2):
                for j in range(2):
                    p, q, r, s = gate[i, j, 0, 0], gate[i, j, 0, 1], gate[i, j, 1, 0], gate[i, j, 1, 1]
                    for c in range(psi.shape[4]):
                        low = p * psi[a, 0, b, 0, c] + q * psi[a, 0, b, 1, c]
                        phi[a, i, b, j, c] = low + r * psi[a, 1, b, 0, c] + s * psi[a, 1, b, 1, c]


@loops
def dft(x: ndarray, y: ndarray) -> None:
    """The roots of unity come from a table."""
    count, roots = len(x), np.empty_like(x)
    for n in range(count):
        roots[n] = np.exp(-2j * np.pi * n / count)
    for k in prange(count):
        total, at = 0j, 0
        for n in range(count):
            total += x[n] * roots[np.uint64(at)]
            at += k
            at -= count if at >= count else 0
        y[k] = total


@loops
def black_scholes(spot: ndarray, strike: ndarray, years: ndarray, call: ndarray, put: ndarray) -> None:
    for i in prange(len(spot)):
        spread = 0.3 * math.sqrt(years[i])
        d1 = (math.log(spot[i] / strike[i]) + (0.02 + 0.3**2 / 2) * years[i]) / spread
        discounted = strike[i] * math.exp(-0.02 * years[i])
        n1, n2 = 1 + math.erf(d1 / math.sqrt(2)), 1 + math.erf((d1 - spread) / math.sqrt(2))
        price = (spot[i] * n1 - discounted * n2) / 2
        call[i], put[i] = price, price - spot[i] + discounted


@loops
def haversine(lat1: ndarray, lon1: ndarray, lat2: ndarray, lon2: ndarray, distance: ndarray) -> None:
    for i in prange(len(distance)):
        north, east = math.sin((lat2[i] - lat1[i]) / 2), math.sin((lon2[i] - lon1[i]) / 2)
        h = north * north + math.cos(lat1[i]) * math.cos(lat2[i]) * east * east
        distance[i] = 2 * 6371 * math.asin(math.sqrt(h))


@loops
def kernel_density(at: ndarray, samples: ndarray, density: ndarray) -> None:
    for i in prange(len(at)):
        total = 0.0
        for j in range(len(samples)):
            total += math.exp(-0.5 / 0.2**2 * (at[i] - samples[j]) ** 2)
        density[i] = total / (len(samples) * 0.2 * math.sqrt(2 * math.pi))
