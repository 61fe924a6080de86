"""Arrays against unmapped pages, long sums, odd convolutions and the floating-point mode, against NumPy."""

import ctypes
import mmap
import os
import platform

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from numpy.testing import assert_allclose, assert_array_equal

import kirsch

LIBC = ctypes.CDLL(None)
PROT_NONE = 0


def small_integers(*shape, dtype=np.float32):
    """Their sums are exact in any order."""
    return np.random.default_rng(0).integers(0, 4, shape).astype(dtype)


def guarded(array, end):
    """A copy whose "front" or "back" touches a page that faults."""
    page = mmap.PAGESIZE
    room = -(-array.nbytes // page) * page
    memory = np.frombuffer(mmap.mmap(-1, room + 2 * page), np.uint8)
    for offset in (0, page + room):
        assert LIBC.mprotect(ctypes.c_void_p(memory.ctypes.data + offset), page, PROT_NONE) == 0
    start = page if end == "front" else page + room - array.nbytes
    copy = np.ndarray(array.shape, array.dtype, memory, start)
    copy[...] = array
    return copy


# The inputs' types and shapes, in which N stands for the length; the output; and the same in NumPy.
TAILS = {
    "function": ({"a": ("f32", "N")}, "y[i] = tanh(a[i])", np.tanh),
    "bytes": ({"a": ("u8", "N"), "b": ("u8", "N")}, "y[i] = a[i] > b[N - 1 - i]", lambda a, b: a > b[::-1]),
    "halves": ({"a": ("f16", "N"), "b": ("f64", "N")}, "y[i] = f16(a[i] + b[i])", lambda a, b: a + b),
    "broadcast": ({"a": ("f32", 2, 1), "b": ("f32", 2, "N")}, "y[i, j] = a[i, 0] * b[i, j]", np.multiply),
    "transpose": ({"a": ("f32", "N", 9)}, "y[j, i] = a[i, j]", np.transpose),
    "dot": ({"a": ("u8", "N"), "b": ("i8", "N")}, "y = sum[k](a[k] * b[k])", np.dot),
    "matmul": ({"a": ("f32", 5, "N"), "b": ("f32", "N", "N")}, "y[i, j] = sum[k](a[i, k] * b[k, j])", np.dot),
    "window": (
        {"a": ("f32", "N")},
        "y[i < N] = sum[r < 3](pad(a[i + r - 1], 0))",
        lambda a: np.convolve(np.pad(a, 2), np.ones(3))[3:-3],
    ),
    "gather": ({"a": ("f32", 4), "b": ("i32", "N")}, "y[i] = a[b[i]]", np.take),
}


@pytest.mark.parametrize("name", TAILS)
def test_no_length_reaches_past_either_end_of_an_array(name):
    inputs, statement, reference = TAILS[name]
    lines = [f"input {x}: {dtype}[{', '.join(map(str, shape))}]" for x, (dtype, *shape) in inputs.items()]
    kernel = kirsch.compile("\n".join(["size N = 1", *lines, f"output {statement}"]))
    for length in range(68):
        arrays = [
            small_integers(*(length if n == "N" else n for n in shape), dtype=f"{t[0]}{int(t[1:]) // 8}")
            for t, *shape in inputs.values()
        ]
        blank = np.zeros_like(kernel(*arrays), order="C")
        for end in ("front", "back"):
            result = kernel(*(guarded(x, end) for x in arrays), out=guarded(blank, end))
            assert_allclose(result, reference(*arrays), rtol=1e-6, err_msg=f"length {length}")


def test_twenty_million_terms():
    ones = np.ones((20_000_000, 2), np.float32)
    assert kirsch.evaluate("sum(x, axis=0)", {"x": ones}).tolist() == [2e7, 2e7]
    tenths = ones.ravel()[:20_000_000]
    tenths[:] = 0.1
    assert_allclose(kirsch.evaluate("sum(x)", {"x": tenths}), 2e6, rtol=1e-4)


def test_normalising_equal_values_gives_zeros():
    kernel = kirsch.compile("""
        input x: f32[256]
        let mean = sum[k](x[k]) / 256
        output y[i] = (x[i] - mean) * rsqrt(sum[k]((x[k] - mean) ** 2) / 256 + 1e-5)
    """)
    assert_array_equal(kernel(np.full(256, 1234, np.float32)), 0)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="reads x86-64's control register")
@pytest.mark.parametrize("threads", [1, 2])
def test_the_callers_floating_point_mode_is_obeyed_and_kept(threads):
    libm = ctypes.CDLL("libm.so.6")
    environment = ctypes.c_uint32 * 8  # fenv_t, which ends with MXCSR.
    sticky_flags, flush_to_zero = 0x3F, 0x8000
    source = "input x: f32[64]\ninput s: f32[]\noutput y[i] = x[i] * s\noutput z[i] = i32(exp(x[i]))"
    kernel = kirsch.compile(source, schedule="fuse().tile(32, parallel=True).search()", threads=threads)
    x, scale = np.full(64, 0.1875, np.float32), np.float32(2**-124)
    usual = environment()
    libm.fegetenv(usual)
    for mode, expected in [(usual[7], 0.1875 * 2**-124), (usual[7] | flush_to_zero, 0)]:
        after = environment()
        libm.fesetenv(environment(*usual[:7], mode))
        try:
            y, _ = kernel(x, scale)
            libm.fegetenv(after)
        finally:
            libm.fesetenv(usual)
        assert after[7] | sticky_flags == mode | sticky_flags
        assert y.tolist() == [expected] * 64


def convolve(image, filters):
    windows = np.lib.stride_tricks.sliding_window_view(image, filters.shape[2:], (1, 2))
    return np.einsum("chwrs,fcrs->fhw", windows, filters)


def test_padding_wider_than_the_filter_leaves_the_bias():
    x, w, b = small_integers(4, 32, 32), small_integers(4, 4, 3, 3), np.float32([1, 2, 3, 4])
    source = """
        input x: f32[4, 32, 32]
        const w: f32[4, 4, 3, 3]
        const b: f32[4]
        output y[f, h < 32, v < 36] = sum[c, r, s](pad(x[c, h + r - 1, v + s - 3], 0) * w[f, c, r, s]) + b[f]
    """
    y = kirsch.compile(source, constants={"w": w, "b": b})(x)
    assert_array_equal(y, convolve(np.pad(x, [(0, 0), (1, 1), (3, 3)]), w) + b[:, None, None])
    assert (b == y[:, :, [0, -1]].T).all()


def test_a_strided_and_dilated_depthwise_convolution():
    x, w = small_integers(136, 136, 72), small_integers(3, 3, 72)
    source = """
        input x: f32[136, 136, 72]
        const w: f32[3, 3, 72]
        output y[h < 65, v < 65, c] = sum[r, s](x[2 * h + 3 * r, 2 * v + 3 * s, c] * w[r, s, c])
    """
    expected = sum(x[3 * r :: 2, 3 * s :: 2][:65, :65] * w[r, s] for r in range(3) for s in range(3))
    assert_array_equal(kirsch.compile(source, constants={"w": w})(x), expected, strict=True)


def test_two_groups_are_two_convolutions():
    x, w = small_integers(4, 6, 6), small_integers(16, 2, 3, 3)
    source = """
        input x: f32[4, 6, 6]
        const w: f32[16, 2, 3, 3]
        output y[f, h < 4, v < 4] = sum[c, r, s](x[f // 8 * 2 + c, h + r, v + s] * w[f, c, r, s])
    """
    expected = np.concatenate([convolve(x[:2], w[:8]), convolve(x[2:], w[8:])])
    assert_array_equal(kirsch.compile(source, constants={"w": w})(x), expected)


# bench/cliffs.py times the next two.
@pytest.mark.parametrize("size", [1023, 1024])
def test_a_large_transpose(size):
    x = np.arange(size * size, dtype=np.float32).reshape(size, size)
    assert_array_equal(kirsch.einsum("ij->ji", x, order="C"), x.T)


@pytest.mark.skipif(int(os.environ.get("KIRSCH_TEST_SCALE", "1")) == 1, reason="takes 800 MB")
def test_a_matmul_on_far_strides():
    left = np.zeros((1000, 100_000))[:, :1000]
    right = as_strided(left, (1000, 100), (800_000, 8000))
    left[...], right[...] = small_integers(1000, 1000), small_integers(1000, 100)
    assert_array_equal(kirsch.einsum("ik,kj", left, right), left.copy() @ right.copy())
