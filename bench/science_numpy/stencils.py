"""Stencils, over many steps and over one."""

import numpy as np
from numpy import ndarray


def heat_1d(a: ndarray, steps: int) -> ndarray:
    u = a.copy()
    for _ in range(steps):
        u[1:-1] += 0.1 * (u[:-2] - 2 * u[1:-1] + u[2:])
    return u


def jacobi_2d(a: ndarray, steps: int) -> ndarray:
    u = a.copy()
    for _ in range(steps):
        u[1:-1, 1:-1] = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
    return u


def heat_3d(a: ndarray, steps: int) -> ndarray:
    u = a.copy()
    for _ in range(steps):
        around = u[:-2, 1:-1, 1:-1] + u[2:, 1:-1, 1:-1] + u[1:-1, :-2, 1:-1] + u[1:-1, 2:, 1:-1]
        around += u[1:-1, 1:-1, :-2] + u[1:-1, 1:-1, 2:]
        u[1:-1, 1:-1, 1:-1] = 0.4 * u[1:-1, 1:-1, 1:-1] + 0.1 * around
    return u


def wave_2d(a: ndarray, c: ndarray, steps: int) -> ndarray:
    old, u = a.copy(), a.copy()
    for _ in range(steps):
        curvature = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1]
        old[1:-1, 1:-1] = 2 * u[1:-1, 1:-1] - old[1:-1, 1:-1] + c[1:-1, 1:-1] * curvature
        old, u = u, old
    return u


def fdtd_2d(ex: ndarray, ey: ndarray, hz: ndarray, source: ndarray) -> tuple[ndarray, ndarray, ndarray]:
    ex, ey, hz = ex.copy(), ey.copy(), hz.copy()
    for t in range(len(source)):
        ex[:, 1:] -= 0.5 * (hz[:, 1:] - hz[:, :-1])
        ey[0] = source[t]
        ey[1:] -= 0.5 * (hz[1:] - hz[:-1])
        hz[:-1, :-1] -= 0.7 * (ex[:-1, 1:] - ex[:-1, :-1] + ey[1:, :-1] - ey[:-1, :-1])
    return ex, ey, hz


def life(alive: ndarray, steps: int) -> ndarray:
    for _ in range(steps):
        columns = np.roll(alive, 1, 0) + alive + np.roll(alive, -1, 0)
        around = np.roll(columns, 1, 1) + columns + np.roll(columns, -1, 1) - alive
        alive = ((around == 3) | ((around == 2) & (alive == 1))).astype(np.uint8)
    return alive


def laplace_periodic(a: ndarray) -> ndarray:
    return np.roll(a, 1, 0) + np.roll(a, -1, 0) + np.roll(a, 1, 1) + np.roll(a, -1, 1) - 4 * a


def gray_scott(u: ndarray, v: ndarray, steps: int) -> tuple[ndarray, ndarray]:
    for _ in range(steps):
        reaction = u * v**2
        u = u + 0.16 * laplace_periodic(u) - reaction + 0.035 * (1 - u)
        v = v + 0.08 * laplace_periodic(v) + reaction - 0.1 * v
    return u, v


def blur_clamped(a: ndarray) -> ndarray:
    padded = np.pad(a, 1, mode="edge")
    columns = padded[:-2] + padded[1:-1] + padded[2:]
    return (columns[:, :-2] + columns[:, 1:-1] + columns[:, 2:]) / 9


def gradient_mirrored(a: ndarray) -> ndarray:
    padded = np.pad(a, 1, mode="reflect")
    down, across = padded[2:, 1:-1] - padded[:-2, 1:-1], padded[1:-1, 2:] - padded[1:-1, :-2]
    return 0.5 * np.sqrt(down**2 + across**2)
