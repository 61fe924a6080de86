"""Each function that `kirsch.jit` takes, against NumPy's or SciPy's own."""

import math

import numpy as np
import pytest
import scipy.special
from jit_oracle import check

import kirsch
from kirsch._jit.library import formulas

draw = np.random.default_rng(1)
ARRAYS = {
    "v": draw.normal(size=7),
    "w": draw.normal(size=4),
    "m": draw.normal(size=(5, 7)),
    "s": draw.normal(size=(7, 7)),
    "t": draw.normal(size=(3, 5, 7)),
    "f": draw.normal(size=(5, 7)).astype(np.float32),
    "h": draw.normal(size=(5, 7)).astype(np.float16),
    "z": draw.normal(size=(5, 7)) + 1j * draw.normal(size=(5, 7)),
    "i": draw.integers(-5, 5, 7),
    "k": draw.integers(0, 5, (5, 7)).astype(np.int32),
    "u": draw.integers(0, 256, (5, 7)).astype(np.uint8),
    "b": draw.random((5, 7)) < 0.5,
    "n": np.array([1.5, np.nan, -np.inf, 0.0, -0.0, 2.0, np.inf]),
    "e": np.zeros((0, 7)),
    "x": 0.75,
    "q": np.float32(1.5),
    "c": 3,
}

# Each line has expressions, which are compiled together.
EXPRESSIONS = """
f * 2, f * x, f * q, f * np.float64(2), u + c, u / 2, k * x, b + b, b * 2, h * x + 1, z * x, z / v, -u, ~b, k // -2, k % -2
u > 300, u >= -1, k == c, u < k, f ** 2, f ** c, abs(f) ** x, 2 ** k, z ** 2, divmod(m, x), +m, i << 2, u >> 1, k & 5
x * c, c / 2, c // 2, math.sqrt(x), np.sqrt(x), np.float32(x), int(x * 9), round(x, 1), max(x, c), q * x, math.gamma(x)
v[0] * x, float(v[0]), int(v[1]), math.exp(v[2]), f[0, 0] * float(v[0]), max(v[0], v[1]), min(v), sum(v), abs(v[0])
v[0].item(), math.floor(v[0]), math.atan2(v[0], x), complex(v[0], 2), round(v[3]), bool(v[0]), any(b[0]), sum(u[0])
np.add(f, f, dtype=np.float64), np.add(m, 1, out=m), np.multiply(f, 2, where=b, out=f), np.sqrt(k, out=t[0])
np.add.outer(v, w), np.subtract.outer(m, w), np.add.reduce(m), np.maximum.reduce(t, (0, 2)), np.minimum.accumulate(m, 1)
np.where(b, f, 0), np.where(b, u, x), np.where(v, 1, 2.5), np.select([m < 0, m < 1], [m, -m], 7), np.where(v[0] > 0, 1, 2)
np.clip(m, -x, x), np.clip(u, -5, 300), f.clip(max=0), np.clip(k, 0.5, v), np.round(m, 2), np.round(k * 7, -1), f.round()
np.nan_to_num(n), np.isclose(n, n), np.allclose(m, f), np.angle(z), np.sinc(v), np.modf(m), np.polyval(w, m), np.fix(m)
z.real, z.imag, m.imag, z.conj(), abs(z), np.exp(1j * m), z.astype(np.complex64) * 2j, z.sum(0), z.mean(), z.var(1), z @ v
m.sum(), m.sum(0), t.sum((0, 2), keepdims=True), u.sum(), b.sum(1), k.prod(1), f.sum(dtype=float), h.sum(1), e.sum(0)
m.max(), t.min(1), u.max(0, keepdims=True), np.max(m, initial=9), b.any(1), k.all(0), np.sum(m, where=b), np.ptp(m, 1)
m.mean(), k.mean(0), h.mean(), f.var(1), m.std(0, ddof=1), u.std(), np.mean(m, 1, where=k < 9), np.average(m, 1, v)
m.argmin(), t.argmax(1), n.argmax(), np.argmin(u, 0, keepdims=True), b.argmax(1), np.count_nonzero(k, 0), np.trace(s, 1)
np.nansum(n[:2]), np.nanmean(n[[0, 1, 5]]), np.nanmax(n), np.nanmin(n[1:2]), np.nanstd(n[[0, 1, 5]]), np.array_equal(m, m)
np.linalg.norm(m), np.linalg.norm(t, axis=1), np.linalg.norm(v, 1), np.linalg.norm(m, np.inf), np.linalg.norm(k, 3, 0)
np.linalg.norm(z, axis=0, keepdims=True), np.linalg.norm(v, -np.inf), np.linalg.norm(m, 1), np.linalg.norm(i, 0)
m.cumsum(), u.cumsum(1), np.cumprod(f, 0), b.cumsum(0), np.diff(m), np.diff(u, 2, 0), np.diff(b), np.diff(v, prepend=0)
np.gradient(m), np.gradient(k, x, axis=1), np.trapezoid(m, v), np.trapezoid(m, dx=x, axis=0), np.cov(m), np.corrcoef(m.T)
m @ v, v @ s, v @ v, t @ s, u @ u.T, b @ b.T, h @ h.T, f @ s, np.dot(t, s), np.dot(x, m), m.dot(v), np.inner(m, t), e @ s
np.outer(v, m), np.tensordot(t, m), np.tensordot(t, m, (1, 0)), np.tensordot(v, w, 0), np.vdot(z, z), np.kron(m, w)
np.einsum("ij,kj->ik", m, f), np.einsum("ii", s), np.einsum("...j,j", t, v), np.einsum(m, [0, 1], [1]), np.einsum("ii->i", s)
np.cross(t.T, t.T[::-1]), np.linalg.multi_dot([m, s, v]), np.linalg.matrix_power(s, 5), np.vecdot(z, v)
[f(a, c, mode) for f in (np.convolve, np.correlate) for a, c in ((v, w), (w, v), (i, w[1:])) for mode in ("full", "same", "valid")]
np.correlate(z[0], z[1, :4], "full"), np.convolve(v, [1, 2, 1]), np.convolve(u[0], u[1])
[np.pad(m, ((2, 1), (0, 9)), mode) for mode in ("constant", "edge", "reflect", "symmetric", "wrap")]
np.pad(m, 2, constant_values=x), np.pad(k, (1, 2), constant_values=((1, 2), (3, 4))), np.pad(v, 6, "reflect"), np.pad(v, 7, "symmetric")
np.roll(m, 3), np.roll(t, (1, -9), (0, 2)), np.roll(v, c), np.roll(v, i[0]), np.roll(e, 1, 0), np.flip(t, 1), np.rot90(m, 3)
np.tri(4, 5, 1), np.tril(t, -1), np.triu(v), np.eye(3, 4, -1, int), np.identity(c), np.diag(v, 1), np.diag(m, -2), t.diagonal(1, 0, 2)
np.stack([m, f], -1), np.concatenate([m, s]), np.concatenate([u, k], None), np.hstack([v, 1, w]), np.vstack([m, v]), np.dstack([m, m])
np.column_stack([v, s]), np.append(v, x), np.split(m, [2, 3], 1), np.array_split(v, 3), np.r_[0, v, 1:3], np.c_[v, v], np.array([v, i])
np.tile(v, (2, 3)), np.repeat(m, 2, 0), np.repeat(v, abs(i)), np.array([[v[0], 1], [x, v[2]]]), np.array([1, 2]) * c, np.asarray(x)
m.reshape(7, -1), t.reshape(15, 7).T, m.T.ravel(), m.flatten("F"), t.transpose(1, 2, 0), np.moveaxis(t, 0, -1), t.swapaxes(0, 1)
m.reshape((7, 5), order="F"), np.expand_dims(m, (0, 2)), m[:1].squeeze(), np.atleast_2d(v), np.atleast_3d(m), np.broadcast_to(v, (2, 7))
np.lib.stride_tricks.sliding_window_view(m, (2, 3)).sum((2, 3)), np.broadcast_arrays(v, m), np.ascontiguousarray(m.T), t.mT
m.astype(int), k.astype(bool), m.astype("float16"), u.astype(np.int8), np.float32(m), k.astype(m.dtype), np.array(f, float, ndmin=3)
m.shape, t.ndim, m.size, len(m), f.dtype == np.float32, m.nbytes, np.shape(t), isinstance(m, np.ndarray), np.isscalar(v[0]), type(x) is float
np.zeros(3), np.ones((2, c), int), np.full((2, 7), v), np.full(2, x), np.zeros_like(u), np.ones_like(m, bool), np.full_like(k, 2.7)
np.arange(c), np.arange(9, 2, -2), np.arange(0, x, 0.1), np.arange(len(v), dtype=np.float32), np.linspace(0, x, 5), np.linspace(v[0], v, 4)
np.meshgrid(v, w), np.meshgrid(v, w, i, indexing="ij", sparse=True), np.mgrid[:2, 1:c], np.ogrid[0:1:3j, :x:0.25], np.indices((2, c))
np.fromfunction(lambda a, c: a * c, (2, 3)), np.hanning(7) * v, np.vectorize(lambda a: math.erf(a) + 1)(m), np.linalg.inv(np.eye(2) * 2)
m[1], m[-1, 2], m[::-2, 1:], t[..., None, 0], m[9:], m[1, 2, ...], m[c], m[:, c - 9 :], v[i[0]], m[k[0, 0]], v[k[0, 0] :], m[True]
v[i], m[:, i], m[k, k], t[0, :, i], t[[0, 1], :, [2, 3]], t[:, [0, 1], [2, 3]], m[[]], m[np.arange(5), k[:, 0]], m[np.ix_([0, 2], i)], v[u % 7]
m[b], t[:, b], m[b[:, 0]], m[b].sum(), m[b].mean(), m[b].max(), (m[b] * f[b]).std(), len(m[b]), m[b][1:], v[k[b]], m[b[:, 0]].sum(0)
np.take(m, i), m.take(i, 1), np.take(v, k * 9, mode="wrap"), np.take_along_axis(m, k, 1), np.nonzero(b), np.where(k > 2), np.argwhere(k)
np.bincount(k[0]), np.bincount(u[0], v), np.bincount(abs(i), minlength=9), np.bincount(b[0]), np.unravel_index(m.argmax(), m.shape)
np.histogram(m), np.histogram(k, 4, (0, 4)), np.histogram(f, 5, (-x, 2), weights=m), np.histogram(m, [-1, 0, 0.5, 2], density=True)
np.histogram(np.arange(101) * 0.07, 100, (0, 7)), np.histogram(np.round(m, 1), 40, (-2, 2)), np.histogram(e), np.histogram(v * 0)
np.searchsorted(abs(v).cumsum(), m), np.searchsorted(k[0].cumsum(), k, "right"), np.digitize(n, [-1, 0, 2]), np.interp(m, abs(v).cumsum() - 2, i)
special.softmax(m, 1), special.log_softmax(f), special.logsumexp(t, (0, 1)), special.logsumexp(k, 0, keepdims=True), special.erf(k)
"""

STATEMENTS = """
m[1:] = m[:-1]; v[::-1] += v; s += s.T; t[0, :, ::2] = x; k[...] = m; u[0] -= 200; f *= m; z.imag = m; z.real[0] += 1; s @= s
m[b] = 0; f[f > 0] *= 2; t[:, b] = 1; m[b[:, 0]] = v; k[k > 1] = k[k > 1] + u[k > 1]; v[v < 0] = w[0]; z[~b] += 1j
m[b] = np.arange(b.sum()); t[0, b[:, 0], 1:] = 3; s[i > 0, i > 0] = 1
v[i] = np.arange(7); m[:, [0, 2]] = 1; s[i, i] += 1; t[[0, 1], :, [2, 3]] = m[:2, :5].T.T; w[k[0, 0] - 1] = 9; f[k[0, 1]] += 1
np.add.at(v, i, 1); np.add.at(s, (i, i[::-1]), v); np.maximum.at(m, k[0], s); np.subtract.at(u, (0, i), 3); np.multiply.at(t, 0, 2)
np.fill_diagonal(m, x); np.copyto(f, v, where=b); t[1].fill(2); np.putmask(k, b, -1); np.einsum("ii->i", s)[:] = 0
a = m.reshape(-1); a[::3] = 0; a = f.T.reshape(-1); a[0] = 5; a = t[:, 1:].reshape(3, -1); a += 1; a = s[0, 0]; a += 1; np.sum(t, 0, out=m)
a = (m.T * 2); a.reshape(-1)[:] = 0; s[:, :5] = a; a = np.empty_like(v); a[:3] = 1; a[3:] = w; v[:] = a; a = np.arange(7); a[0] = 9; i[:] = a
"""


def function_of(body, names):
    namespace = {"np": np, "math": math, "special": scipy.special}
    exec(f"def function({', '.join(names)}):\n    {body}", namespace)
    return namespace["function"]


@pytest.mark.parametrize(
    "body", [f"return {line}" for line in EXPRESSIONS.strip().split("\n")] + STATEMENTS.strip().split("\n")
)
def test_functions_match_numpy(body):
    check(function_of(body, ARRAYS), *ARRAYS.values())


TYPES = [bool, np.uint8, np.int16, np.int64, np.uint64, np.float16, np.float32, np.float64, np.complex128]
UFUNCS = [getattr(np, name) for name in formulas.NUMPY] + [
    getattr(scipy.special, name) for name in formulas.SCIPY
]


def is_taken(ufunc, operands):
    is_complex = operands[0].dtype.kind == "c"
    if is_complex and (
        ufunc not in vars(np).values() or ufunc.__name__[:3] in ("max", "min", "fma", "fmi", "les", "gre")
    ):
        return False
    try:
        with np.errstate(all="ignore"):
            ufunc(*operands)
    except (TypeError, ValueError):
        return False
    return True


@pytest.mark.parametrize("ufunc", UFUNCS, ids=lambda ufunc: ufunc.__name__)
def test_ufuncs_match_numpy_in_each_type(ufunc):
    values = np.array([0, 1, 2, 3, 7, 0.25, 0.5, 0.9, -1, -2.5, 100, np.nan, np.inf, -np.inf])
    cases = []
    for dtype in TYPES:
        own = (
            values
            if np.dtype(dtype).kind == "f"
            else values[:11]
            if np.dtype(dtype).kind != "u"
            else values[:8]
        )
        own = own.astype(dtype) + (0.5j if dtype is np.complex128 else False)
        own = own[own != 0] if ufunc is np.reciprocal else own  # NumPy's is undefined for an integer 0.
        operands = [own[:, None], own][: ufunc.nin]
        cases += [operands] * is_taken(ufunc, operands)
    assert cases
    actual = kirsch.jit(lambda cases: [ufunc(*operands) for operands in cases])(cases)
    for operands, result in zip(cases, actual, strict=True):
        with np.errstate(all="ignore"):
            expected = ufunc(*operands)
        assert result.dtype == expected.dtype
        tolerance = 300 * np.finfo(expected.dtype).eps if expected.dtype.kind in "fc" else 0
        np.testing.assert_allclose(
            result, expected, min(tolerance, 4e-3), tolerance / 300, err_msg=str(operands[0].dtype)
        )
