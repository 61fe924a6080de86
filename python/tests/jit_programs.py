"""Programs as scientists write them in NumPy. Each comes with a maker of its arguments, for a size."""

import math

import numpy as np

PROGRAMS = {}
draw = np.random.default_rng(0)


def r(*shape):
    return draw.uniform(0.1, 1, shape)


def dominant(n):
    a = r(n, n)
    return a + a.T + 2 * n * np.eye(n)


def given(arguments):
    def register(function):
        PROGRAMS[function.__name__] = function, arguments
        return function

    return register


@given(lambda n: (r(n, n), r(n, n), n // 2))
def two_grids(a, b, steps):
    for _ in range(1, steps):
        b[1:-1, 1:-1] = 0.2 * (a[1:-1, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:] + a[2:, 1:-1] + a[:-2, 1:-1])
        a[1:-1, 1:-1] = 0.2 * (b[1:-1, 1:-1] + b[1:-1, :-2] + b[1:-1, 2:] + b[2:, 1:-1] + b[:-2, 1:-1])


@given(lambda n: (r(n, n), 6))
def gauss_seidel(a, steps):
    n = len(a)
    for _ in range(steps):
        for i in range(1, n - 1):
            a[i, 1:-1] += a[i - 1, :-2] + a[i - 1, 1:-1] + a[i - 1, 2:] + a[i, 2:] + a[i + 1, 1:-1]
            for j in range(1, n - 1):
                a[i, j] += a[i, j - 1]
                a[i, j] /= 7.0


@given(lambda n: (r(n, n), 6))
def alternating_directions(u, steps):
    n = u.shape[0]
    v, p, q = np.empty_like(u), np.empty_like(u), np.empty_like(u)
    a, b = -0.5 / steps, 1 + 1.0 / steps
    for _ in range(steps):
        v[0, 1 : n - 1] = v[n - 1, 1 : n - 1] = 1.0
        p[1 : n - 1, 0] = 0.0
        q[1 : n - 1, 0] = v[0, 1 : n - 1]
        for j in range(1, n - 1):
            p[1 : n - 1, j] = -a / (a * p[1 : n - 1, j - 1] + b)
            q[1 : n - 1, j] = (u[j, : n - 2] + u[j, 2:] - a * q[1 : n - 1, j - 1]) / (
                a * p[1 : n - 1, j - 1] + 2 * b
            )
        for j in range(n - 2, 0, -1):
            v[j, 1 : n - 1] = p[1 : n - 1, j] * v[j + 1, 1 : n - 1] + q[1 : n - 1, j]
        u[1 : n - 1, n - 1] = 1.0
        for j in range(n - 2, 0, -1):
            u[1 : n - 1, j] = p[1 : n - 1, j] * u[1 : n - 1, j + 1] + v[1 : n - 1, j]


@given(lambda n: (dominant(n),))
def cholesky(a):
    a[0, 0] = np.sqrt(a[0, 0])
    for i in range(1, a.shape[0]):
        for j in range(i):
            a[i, j] -= np.dot(a[i, :j], a[j, :j])
            a[i, j] /= a[j, j]
        a[i, i] -= np.dot(a[i, :i], a[i, :i])
        a[i, i] = np.sqrt(a[i, i])


@given(lambda n: (dominant(n), r(n)))
def lu_solve(a, b):
    x, y = np.zeros_like(b), np.zeros_like(b)
    for i in range(a.shape[0]):
        for j in range(i):
            a[i, j] -= a[i, :j] @ a[:j, j]
            a[i, j] /= a[j, j]
        for j in range(i, a.shape[0]):
            a[i, j] -= a[i, :i] @ a[:i, j]
    for i in range(a.shape[0]):
        y[i] = b[i] - a[i, :i] @ y[:i]
    for i in range(a.shape[0] - 1, -1, -1):
        x[i] = (y[i] - a[i, i + 1 :] @ x[i + 1 :]) / a[i, i]
    return x, y


@given(lambda n: (dominant(n),))
def eliminate(a):
    for k in range(len(a) - 1):
        a[k + 1 :, k] /= a[k, k]
        a[k + 1 :, k + 1 :] -= np.outer(a[k + 1 :, k], a[k, k + 1 :])
    return a


@given(lambda n: (r(n + 9, n),))
def gram_schmidt(a):
    q, upper = np.zeros_like(a), np.zeros((a.shape[1], a.shape[1]), dtype=a.dtype)
    for k in range(a.shape[1]):
        upper[k, k] = np.sqrt(np.dot(a[:, k], a[:, k]))
        q[:, k] = a[:, k] / upper[k, k]
        for j in range(k + 1, a.shape[1]):
            upper[k, j] = np.dot(q[:, k], a[:, j])
            a[:, j] -= q[:, k] * upper[k, j]
    return q, upper


@given(lambda n: (r(n) / n,))
def levinson(c):
    y = np.empty_like(c)
    alpha, beta, y[0] = -c[0], 1.0, -c[0]
    for k in range(1, c.shape[0]):
        beta *= 1.0 - alpha * alpha
        alpha = -(c[k] + np.dot(np.flip(c[:k]), y[:k])) / beta
        y[:k] += alpha * np.flip(y[:k])
        y[k] = alpha
    return y


@given(lambda n: (r(n + 3, n),))
def correlations(data):
    m, deviation = data.shape[1], np.std(data, axis=0)
    deviation[deviation <= 0.2] = 1.0
    data -= np.mean(data, axis=0)
    data /= np.sqrt(len(data)) * deviation
    result = np.eye(m, dtype=data.dtype)
    for i in range(m - 1):
        result[i + 1 : m, i] = result[i, i + 1 : m] = data[:, i] @ data[:, i + 1 : m]
    return result


@given(lambda n: (1.5, r(n, n), r(n, n + 2)))
def rank_update(alpha, c, a):
    for i in range(a.shape[0]):
        c[i, : i + 1] *= 1.2
        for k in range(a.shape[1]):
            c[i, : i + 1] += alpha * a[i, k] * a[: i + 1, k]


@given(lambda n: (r(n, n + 1), r(n, n), r(n, n + 1)))
def symmetric_product(c, a, b):
    row = np.empty((c.shape[1],), dtype=c.dtype)
    for i in range(c.shape[0]):
        for j in range(c.shape[1]):
            c[:i, j] += b[i, j] * a[i, :i]
            row[j] = b[:i, j] @ a[i, :i]
        c[i, :] += b[i, :] * a[i, i] + row


@given(lambda n: (r(n, n), r(n, n + 1)))
def triangular_product(a, b):
    for i in range(b.shape[0]):
        for j in range(b.shape[1]):
            b[i, j] += np.dot(a[i + 1 :, i], b[i + 1 :, j])


@given(lambda n: (r(n, n + 1), r(n + 1, n + 2)))
def three_loops(a, b):
    c = np.zeros((a.shape[0], b.shape[1]))
    for i in range(a.shape[0]):
        for k in range(a.shape[1]):
            for j in range(b.shape[1]):
                c[i, j] += a[i, k] * b[k, j]
    return c


@given(lambda n: (r(n, 5),))
def pair_distances(x):
    d = np.zeros((len(x), len(x)))
    for i in range(len(x)):
        for j in range(i):
            total = 0.0
            for k in range(x.shape[1]):
                total += (x[i, k] - x[j, k]) ** 2
            d[i, j] = d[j, i] = math.sqrt(total)
    return d


@given(lambda n: (r(n, 3), r(n)))
def pair_forces(x, mass):
    force = np.zeros_like(x)
    for i in range(len(x)):
        for j in range(len(x)):
            if i != j:
                offset = x[j] - x[i]
                force[i] += mass[j] * offset / np.linalg.norm(offset) ** 3
    return force


def accelerations(position, mass, softening):
    dx, dy = position[:, 0:1].T - position[:, 0:1], position[:, 1:2].T - position[:, 1:2]
    inverse = dx**2 + dy**2 + softening**2
    inverse[inverse > 0] = inverse[inverse > 0] ** (-1.5)
    return np.hstack(((dx * inverse) @ mass, (dy * inverse) @ mass))


@given(lambda n: (r(n, 2), r(n, 2), r(n, 1), 0.1, 0.01))
def leapfrog(position, velocity, mass, duration, dt):
    steps = int(np.ceil(duration / dt))
    a, t, energy = accelerations(position, mass, 0.3), 0.0, np.ndarray(steps + 1, dtype=np.float64)
    energy[0] = 0
    for i in range(steps):
        velocity += a * dt / 2.0
        position += velocity * dt
        a = accelerations(position, mass, 0.3)
        velocity += a * dt / 2.0
        t += dt
        energy[i + 1] = 0.5 * np.sum(mass * velocity**2)
    return energy, t


def relax_pressure(p, source, rounds):
    for _ in range(rounds):
        old = p.copy()
        p[1:-1, 1:-1] = (old[1:-1, 2:] + old[1:-1, :-2] + old[2:, 1:-1] + old[:-2, 1:-1]) / 4 - source[
            1:-1, 1:-1
        ]
        p[:, -1] = p[:, -2]
        p[0, :] = p[1, :]
        p[:, 0] = p[:, 1]
        p[-1, :] = 0


@given(lambda n: (r(n, n), r(n, n), 7, 6, 0.01))
def driven_cavity(u, p, steps, rounds, dt):
    old, source = np.empty_like(u), np.zeros(u.shape)
    for _ in range(steps):
        old = u.copy()
        source[1:-1, 1:-1] = dt * (u[1:-1, 2:] - u[1:-1, :-2]) ** 2
        relax_pressure(p, source, rounds)
        u[1:-1, 1:-1] = old[1:-1, 1:-1] * (1 - dt * (old[1:-1, 1:-1] - old[1:-1, :-2])) - dt * (
            p[1:-1, 2:] - p[1:-1, :-2]
        )
        u[0, :] = u[:, 0] = u[:, -1] = 0
        u[-1, :] = 1


@given(lambda n: (n, n + 3, 20))
def escape_times(width, height, steps):
    c = np.linspace(-2, 0.5, width) + np.linspace(-1.1, 1.2, height)[:, None] * 1j
    count, z = np.zeros(c.shape, dtype=np.int64), np.zeros(c.shape, dtype=np.complex128)
    for n in range(steps):
        inside = np.less(abs(z), 2.0)
        count[inside] = n
        z[inside] = z[inside] ** 2 + c[inside]
    count[count == steps - 1] = 0
    return z, count


@given(lambda n: (r(2, n, n, 3).astype(np.float32), r(3, 3, 3, 4).astype(np.float32)))
def convolve_and_pool(image, weights):
    k = weights.shape[0]
    out = np.empty(
        (image.shape[0], image.shape[1] - k + 1, image.shape[2] - k + 1, weights.shape[3]), np.float32
    )
    for i in range(out.shape[1]):
        for j in range(out.shape[2]):
            out[:, i, j, :] = np.sum(
                image[:, i : i + k, j : j + k, :, np.newaxis] * weights[np.newaxis], axis=(1, 2, 3)
            )
    pooled = np.empty([out.shape[0], out.shape[1] // 2, out.shape[2] // 2, out.shape[3]], dtype=out.dtype)
    for i in range(out.shape[1] // 2):
        for j in range(out.shape[2] // 2):
            pooled[:, i, j, :] = np.max(out[:, 2 * i : 2 * i + 2, 2 * j : 2 * j + 2, :], axis=(1, 2))
    return pooled.reshape(len(image), -1)


@given(lambda n: (r(n * n), r(n * n), 6))
def ring_means(data, radius, rings):
    top, result = radius.max(), np.zeros(rings, dtype=np.float64)
    for i in range(rings):
        result[i] = data[np.logical_and(top * i / rings <= radius, radius < top * (i + 1) / rings)].mean()
    return result


@given(lambda n: (r(n * n, 2), r(3, 2)))
def lloyd(points, centres):
    for _ in range(8):
        labels = np.argmin(np.linalg.norm(points[:, None] - centres, axis=2), axis=1)
        centres = np.array([points[labels == k].mean(axis=0) for k in range(len(centres))])
    return centres, labels


@given(lambda n: (r(n, 4), r(n), 0.1, 30))
def gradient_descent(x, y, rate, epochs):
    w, bias, losses = np.zeros(x.shape[1]), 0, []
    for _ in range(epochs):
        p = 1 / (1 + np.exp(-(x @ w + bias)))
        w -= rate * x.T @ (p - y) / len(y)
        bias -= rate * np.mean(p - y)
        losses.append(-np.mean(y * np.log(p) + (1 - y) * np.log(1 - p)))
    return w, bias, np.array(losses)


@given(lambda n: (dominant(n), r(n)))
def conjugate_gradients(a, b):
    x, residual = np.zeros_like(b), b.copy()
    direction, old = residual.copy(), residual @ residual
    for _ in range(6):
        pushed = a @ direction
        step = old / (direction @ pushed)
        x += step * direction
        residual -= step * pushed
        new = residual @ residual
        direction, old = residual + new / old * direction, new
    return x


def lorenz(state):
    x, y, z = state
    return np.array([10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z])


@given(lambda n: (r(3), np.linspace(0, 0.5, n)))
def runge_kutta(start, times):
    path = np.zeros((len(times), len(start)))
    path[0] = start
    for i in range(len(times) - 1):
        h = times[i + 1] - times[i]
        k1 = lorenz(path[i])
        k2 = lorenz(path[i] + h / 2 * k1)
        k3 = lorenz(path[i] + h / 2 * k2)
        path[i + 1] = path[i] + h / 6 * (k1 + 2 * k2 + 2 * k3 + lorenz(path[i] + h * k3))
    return path


@given(lambda n: (draw.integers(0, 4, n), draw.integers(0, 4, n + 4)))
def levenshtein(a, b):
    d = np.zeros((len(a) + 1, len(b) + 1), dtype=int)
    d[:, 0], d[0, :] = np.arange(len(a) + 1), np.arange(len(b) + 1)
    for i in range(1, len(a) + 1):
        for j in range(1, len(b) + 1):
            d[i, j] = min(d[i - 1, j] + 1, d[i, j - 1] + 1, d[i - 1, j - 1] + (a[i - 1] != b[j - 1]))
    return d[-1, -1]


@given(lambda n: (r(n * n), 5))
def trailing_means(x, window):
    means = np.empty(len(x))
    for i in range(len(x)):
        means[i] = x[max(0, i - window + 1) : i + 1].mean()
    return means


@given(lambda n: (r(n * n), 7))
def block_norms(x, block):
    out = np.empty_like(x)
    for start in range(0, len(x), block):
        part = x[start : start + block]
        out[start : start + block] = part / np.sqrt(np.sum(part**2))
    return out


@given(lambda n: (draw.integers(0, 9, n * n),))
def count_one_by_one(values):
    counts = np.zeros(9, np.int64)
    for value in values:
        counts[value] += 1
    return counts


@given(lambda n: (r(n * n), r(n * n)))
def kalman(measured, noise):
    estimate, variance, track = 0.0, 1.0, np.empty_like(measured)
    for t, (z, own) in enumerate(zip(measured, noise)):  # noqa: B905
        gain = (variance + 1e-3) / (variance + 1e-3 + own)
        estimate += gain * (z - estimate)
        variance = (1 - gain) * (variance + 1e-3)
        track[t] = estimate
    return track, variance


@given(lambda n: (100.0, 95.0, 0.03, 0.2, n))
def binomial_tree(spot, strike, rate, volatility, steps):
    up = math.exp(volatility * math.sqrt(1 / steps))
    p = (math.exp(rate / steps) - 1 / up) / (up - 1 / up)
    values = np.maximum(strike - spot * up ** (2 * np.arange(steps + 1) - steps), 0)
    for i in range(steps, 0, -1):
        values[:i] = math.exp(-rate / steps) * (p * values[1 : i + 1] + (1 - p) * values[:i])
    return values[0]


@given(lambda n: (r(9, n, n + 1), 8))
def lattice_boltzmann(f, steps):
    moves = [(0, 0), (0, 1), (1, 0), (0, -1), (-1, 0), (1, 1), (1, -1), (-1, 1), (-1, -1)]
    weights = np.array([16, 4, 4, 4, 4, 1, 1, 1, 1]) / 36
    for _ in range(steps):
        for k, move in enumerate(moves):
            f[k] = np.roll(f[k], move, axis=(0, 1))
        f += (weights[:, None, None] * f.sum(axis=0) - f) / 0.6
    return f.sum(axis=0)


@given(lambda n: (r(n), 30))
def with_snapshots(u, steps):
    kept = np.zeros((steps // 10, len(u)))
    for t in range(steps):
        u = u + 0.2 * (np.roll(u, 1) - 2 * u + np.roll(u, -1))
        if t % 10 == 0:
            kept[t // 10] = u
    return kept


@given(lambda n: (r(n), 12))
def three_levels(u, steps):
    old, new, history = u.copy(), np.zeros_like(u), [u.copy()]
    for _ in range(steps):
        new[1:-1] = 2 * u[1:-1] - old[1:-1] + 0.3 * np.diff(u, 2)
        old, u, new = u, new, old
        history.append(u.copy())
    return np.stack(history), u


@given(lambda n: (r(n, n + 1),))
def both_ways(image):
    forward, backward = np.empty_like(image), np.zeros_like(image)
    forward[:, 0] = image[:, 0]
    forward[:, 1] = image[:, 1] + 0.5 * forward[:, 0]
    for j in range(2, image.shape[1]):
        forward[:, j] = image[:, j] + 0.5 * forward[:, j - 1] - 0.2 * forward[:, j - 2]
    for j in reversed(range(image.shape[1] - 2)):
        backward[:, j] = image[:, j + 1] + 0.5 * backward[:, j + 1] - 0.2 * backward[:, j + 2]
    return forward + backward


@given(lambda n: (r(n, n),))
def trace_of_tanh(a):
    total = 0.0
    for i in range(a.shape[0]):
        total += np.tanh(a[i, i])
    return a + total


@given(lambda n: (r(n, n),))
def packed_triangle(a):
    packed, k = np.zeros(len(a) * (len(a) + 1) // 2), 0
    for i in range(len(a)):
        for j in range(i + 1):
            packed[k] = a[i, j]
            k += 1
    return packed, k


@given(lambda n: (r(n, n),))
def wrap_by_index(a):
    n, out = len(a), np.zeros_like(a)
    for i in range(n):
        for j in range(n):
            out[i, j] = a[i - 1, j] + a[(i + 1) % n, j] + a[i, j - 1] - 3 * a[i, j]
    return out


@given(lambda n: (r(n, 6), r(6, 6) - 0.5))
def hidden_states(x, w):
    h = np.zeros_like(x)
    previous = h[0]
    for t in range(1, len(x)):
        h[t] = np.tanh(x[t] + previous @ w)
        previous = h[t]
    return h


def sparse_rows(n):
    starts = np.cumsum([0, *draw.integers(0, 6, n)])
    return starts, draw.integers(0, n, starts[-1]), r(starts[-1]), r(n)


@given(sparse_rows)
def sparse_product(starts, columns, values, x):
    y = np.empty(starts.size - 1, values.dtype)
    for i in range(starts.size - 1):
        y[i] = values[starts[i] : starts[i + 1]] @ x[columns[starts[i] : starts[i + 1]]]
    return y


@given(lambda n: (draw.integers(0, 4, n),))
def fold_rna(sequence):
    n = len(sequence)
    best = np.zeros((n, n), np.int32)
    for i in range(n - 1, -1, -1):
        for j in range(i + 1, n):
            best[i, j] = max(best[i, j], best[i, j - 1])
            if i + 1 < n:
                best[i, j] = max(best[i, j], best[i + 1, j])
            if i < j - 1:
                best[i, j] = max(best[i, j], best[i + 1, j - 1] + (sequence[i] + sequence[j] == 3))
            for k in range(i + 1, j):
                best[i, j] = max(best[i, j], best[i, k] + best[k + 1, j])
    return best


@given(lambda n: (r(n, n), r(n)))
def triangular_form(a, x):
    total = 0.0
    for i in range(len(x)):
        total += a[i, :i] @ x[:i]
    return total
