"""Borders, ranges, recurrences and scatters against plain loops, which share nothing with the compiler."""

import ctypes
import mmap
import pickle
import subprocess

import numpy as np
import pytest
from loop_programs import PROGRAMS

import kirsch

each_program = pytest.mark.parametrize("name", PROGRAMS)


def assert_matches(actual, name, inputs):
    np.testing.assert_allclose(actual, PROGRAMS[name].loops(*inputs), rtol=1e-10, atol=1e-10, strict=True)


@each_program
@pytest.mark.parametrize(("keyword", "threads"), [("size", 1), ("dynamic", 2)])
def test_sizes_that_vary_between_calls(name, keyword, threads):
    kernel = kirsch.compile(PROGRAMS[name].source(keyword), threads=threads)
    shapes = [(19, 37), (1, 1), (2, 3), (33, 17), (5, 70), (0, 4), (19, 37)]
    # A softmax has no maximum without keys.
    for shape in shapes + [(3, 0)] * (name != "causal_attention"):
        inputs = PROGRAMS[name].inputs(*shape)
        assert_matches(kernel(*inputs), name, inputs)


@each_program
def test_a_pickle_fills_a_strided_out(name):
    kernel = kirsch.compile(PROGRAMS[name].source())
    inputs = PROGRAMS[name].inputs(19, 37)
    first = kernel(*inputs)
    room = np.full((*first.shape, 2), 77, first.dtype)
    out = room[::-1, ..., 0]
    assert pickle.loads(pickle.dumps(kernel))(*inputs, out=out) is out
    assert_matches(out, name, inputs)
    assert (room[..., 1] == 77).all()


@pytest.mark.parametrize("name", ["guarded", "periodic_and_clamped", "running", "biquad", "solve", "jacobi"])
def test_out_may_be_an_input(name):
    inputs = PROGRAMS[name].inputs(19, 37)
    changed = inputs[-1].copy()
    kirsch.compile(PROGRAMS[name].source())(*inputs[:-1], changed, out=changed)
    assert_matches(changed, name, inputs)


def aligned_copy(array):
    copy = np.frombuffer(mmap.mmap(-1, array.nbytes + 64), array.dtype, array.size)
    copy[:] = array.ravel()
    return copy.reshape(array.shape)


@each_program
def test_emitted_c(name, tmp_path):
    source = PROGRAMS[name].source("dynamic")
    (tmp_path / "k.c").write_text(kirsch.spec(source, threads=1).search().emit("c", name="k"))
    command = ["cc", "-O0", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "k.c", "-o", "k.so", "-lm"]
    subprocess.run(command, cwd=tmp_path, check=True)
    library = ctypes.CDLL(str(tmp_path / "k.so"))
    for shape in [(19, 37), (2, 1), (26, 9)]:
        inputs = [aligned_copy(array) for array in PROGRAMS[name].inputs(*shape)]
        sizes = [
            ctypes.c_int64(n) for size, n in zip("MN", shape, strict=True) if f"dynamic {size}" in source
        ]
        y = aligned_copy(np.full_like(PROGRAMS[name].loops(*inputs), 77))
        scratch = aligned_copy(np.full(library.k_scratch_bytes(*sizes), 255, np.uint8))
        assert library.k(*sizes, *(array.ctypes for array in inputs), y.ctypes, None, scratch.ctypes) == 0
        assert_matches(y, name, inputs)


@pytest.mark.parametrize("schedule", [None, "scatter(parallel=True).search()"])
def test_a_scatter_on_two_threads_gives_the_same_bits_on_every_run(schedule):
    source = """size N = 400000
input key: i32[N]
input w: f32[N]
output y[b < 50] = sum[i](where(key[i] == b, w[i], 0))"""
    random = np.random.default_rng(0)
    key, w = random.integers(0, 50, 400000, np.int32), random.random(400000, np.float32)
    kernel = kirsch.compile(source, threads=2, schedule=schedule)
    assert "scatter(parallel=True)" in kernel.schedule_for(key, w).chain
    np.testing.assert_allclose(kernel(key, w), np.bincount(key, w), rtol=1e-4)
    assert len({kernel(key, w).tobytes() for _ in range(30)}) == 1


def test_a_range_that_data_take_too_far_fails_the_call():
    kernel = kirsch.compile(PROGRAMS["sparse_rows"].source())
    start, *others = PROGRAMS["sparse_rows"].inputs(19, 37)
    for place, value in [(-1, 38), (-1, 2**40), (0, -1)]:
        bad = start.copy()
        bad[place] = value
        with pytest.raises(kirsch.Error, match=f"a bound of 'p' must .* from 0 to 36, and is {value}$"):
            kernel(bad, *others)
    assert_matches(kernel(start, *others), "sparse_rows", [start, *others])


@pytest.mark.parametrize("threads", [2, 3, 5])
@pytest.mark.parametrize("keyword", ["size", "dynamic"])
def test_threads_take_each_block_of_a_sweep_once(threads, keyword):
    halo = "let t[i] = 2 * x[i]\noutput y[i < N] = pad(t[i - 1], 0) + pad(t[i + 1], 0)"
    total = "let t[i] = 2 * x[i]\noutput y = sum[i](t[i])"
    for length in (9, 16, 17, 24, 31, 40, 61):
        x = np.arange(length, dtype=np.float64) ** 2
        padded = np.pad(2 * x, 1)
        for statements, expected in ((halo, padded[:-2] + padded[2:]), (total, 2 * x.sum())):
            source = f"{keyword} N = {length if keyword == 'size' else 40}\ninput x: f64[N]\n{statements}"
            kernel = kirsch.compile(source, threads=threads, schedule="sweep(i=8, parallel=True).search()")
            np.testing.assert_array_equal(kernel(x), expected)
