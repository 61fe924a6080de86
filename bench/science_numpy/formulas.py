"""Particles, complex numbers, and formulas of math functions."""

import math

import numpy as np
from numpy import ndarray

# NumPy has no erf of its own.
erf = np.vectorize(math.erf, otypes=[np.float64])


def nbody(x: ndarray, mass: ndarray) -> ndarray:
    offset = x[None, :, :] - x[:, None, :]
    r2 = (offset**2).sum(axis=2) + 0.01
    return (offset * (mass / r2**1.5)[:, :, None]).sum(axis=1)


def lennard_jones(x: ndarray) -> ndarray:
    r2 = ((x[:, None, :] - x[None, :, :]) ** 2).sum(axis=2)
    inverse6 = 1 / (r2 + np.eye(len(x))) ** 3
    return np.tril(4 * (inverse6**2 - inverse6), -1).sum()


def mandelbrot(c: ndarray, steps: int) -> ndarray:
    z, count = np.zeros_like(c), np.zeros(c.shape, np.int32)
    for _ in range(steps):
        z = z**2 + c
        count += np.abs(z) <= 2
    return count


def qubit_gate(psi: ndarray, gate: ndarray) -> ndarray:
    return gate @ psi


def two_qubit_gate(psi: ndarray, gate: ndarray) -> ndarray:
    return np.einsum("ijkl,akblc->aibjc", gate, psi, optimize=True)


def dft(x: ndarray) -> ndarray:
    n = np.arange(len(x))
    return np.exp(-2j * np.pi * n[:, None] * n / len(x)) @ x


def black_scholes(spot: ndarray, strike: ndarray, years: ndarray) -> tuple[ndarray, ndarray]:
    spread = 0.3 * np.sqrt(years)
    d1 = (np.log(spot / strike) + (0.02 + 0.3**2 / 2) * years) / spread
    d2 = d1 - spread
    discounted = strike * np.exp(-0.02 * years)
    call = spot * (1 + erf(d1 / math.sqrt(2))) / 2 - discounted * (1 + erf(d2 / math.sqrt(2))) / 2
    return call, call - spot + discounted


def haversine(lat1: ndarray, lon1: ndarray, lat2: ndarray, lon2: ndarray) -> ndarray:
    h = np.sin((lat2 - lat1) / 2) ** 2 + np.cos(lat1) * np.cos(lat2) * np.sin((lon2 - lon1) / 2) ** 2
    return 2 * 6371 * np.arcsin(np.sqrt(h))


def kernel_density(at: ndarray, samples: ndarray) -> ndarray:
    return np.exp(-0.5 * ((at[:, None] - samples) / 0.2) ** 2).mean(axis=1) / (0.2 * math.sqrt(2 * math.pi))
