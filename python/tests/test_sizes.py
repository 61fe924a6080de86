"""Sizes that change from call to call: those that turn out to, and those that are declared `dynamic`."""

import ctypes
import pickle
import subprocess
import threading

import numpy as np
import pytest
from test_onnx import floats

import kirsch

MATMUL = """{} M = 24
input a: f32[M, 40]
const b: f32[40, 72]
output c[i, j] = sum[k](a[i, k] * b[k, j])"""
WINDOWS = """dynamic H = 12
dynamic W = 20
size OW = (W - 3) // 2 + 1
input x: f32[H, W]
let rows[h < H, w < OW] = sum[r < 3, s < 3](pad(x[h + r - 1, 2 * w + s], 0))
let mean[h] = sum[w](rows[h, w]) / OW
output y[h, w] = rows[h, w] - mean[h]"""
WEIGHTS = floats(40, 72)


def windows(x):
    rows = np.lib.stride_tricks.sliding_window_view(np.pad(x, [(1, 2), (0, 0)]), (3, 3))[:-1, ::2].sum((2, 3))
    return rows - rows.mean(1, keepdims=True)


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4, strict=True)


@pytest.mark.parametrize("keyword", ["size", "dynamic"])
@pytest.mark.parametrize("threads", [1, 2])
def test_new_sizes_stop_compiling_and_a_call_keeps_its_bits(keyword, threads):
    kernel = kirsch.compile(MATMUL.format(keyword), constants={"b": WEIGHTS}, threads=threads)
    a = floats(700, 40)
    first = {rows: kernel(a[:rows]) for rows in [24, *range(700)]}
    assert kernel.compile_count <= 8
    count = kernel.compile_count
    for rows, result in first.items():
        assert_close(result, a[:rows] @ WEIGHTS)
        np.testing.assert_array_equal(kernel(a[:rows]), result)
    assert kernel.compile_count == count
    assert_close(pickle.loads(pickle.dumps(kernel))(a[:9]), first[9])


def test_one_shape_keeps_exact_code():
    kernel = kirsch.compile(MATMUL.format("size"), constants={"b": WEIGHTS})
    assert "at run time" not in str(kernel.schedule_for(floats(50, 40)))
    assert "at run time" in str(kernel.schedule_for(floats(51, 40)))
    assert "at run time" not in str(kernel.schedule_for(floats(50, 40)))


def test_classes_read_the_constant_that_is_already_packed():
    kernel = kirsch.compile(MATMUL.format("size"), constants={"b": WEIGHTS})
    assert 'move("b", "mem"' in kernel.schedule.chain
    kernel(floats(24, 40))
    for rows in (1, 5, 300):
        assert 'move("b", "mem"' not in kernel.schedule_for(floats(rows, 40)).chain


def test_several_sizes_and_one_that_follows(seeds):
    kernel = kirsch.compile(WINDOWS)
    for seed in seeds(60):
        height, width = np.random.default_rng(seed).integers((0, 3), 70)
        x = floats(height, 2 * width)
        for view in (np.ascontiguousarray(x[:, :width]), x[:, :width], x[::-1, ::2]):
            assert_close(kernel(view), windows(view))


def test_einsum_and_evaluate_stop_compiling():
    a = floats(300, 40)

    def sweep(sizes):
        for n in sizes:
            assert_close(kirsch.einsum("ik,kj->ij", a[:n], WEIGHTS), a[:n] @ WEIGHTS)
            assert_close(kirsch.einsum("ki,kj->ij", a[:n], a[:n]) / 9, a[:n].T @ a[:n] / 9)
            assert_close(kirsch.evaluate("x * y + 2", {"x": a[:n], "y": a[:n, :1]}), a[:n] * a[:n, :1] + 2)

    sweep([0, 1, *range(2, 300, 2)])
    count = kirsch._core.emitted_module_count()
    sweep(range(3, 300, 2))
    assert kirsch._core.emitted_module_count() == count
    with pytest.raises(kirsch.Error, match="7.*9|9.*7"):
        kirsch.einsum("ki,kj->ij", a[:7], a[:9])


def test_threads_may_meet_new_sizes_together():
    kernel, a, results = kirsch.compile(MATMUL.format("size"), constants={"b": WEIGHTS}), floats(200, 40), {}

    def work(first):
        results[first] = {rows: kernel(a[:rows]) for rows in range(first, 200, 2)}

    threads = [threading.Thread(target=work, args=[first]) for first in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(results) == 4
    for found in results.values():
        for rows, result in found.items():
            np.testing.assert_array_equal(result, kernel(a[:rows]))


def test_a_schedule_by_hand_serves_every_size():
    impl = kirsch.spec(MATMUL.format("dynamic"), threads=1).tile(i=48).tile(i=4, j=16, ladder=True).search()
    assert "ladder=True" in impl.chain and "i < M at run time" in str(impl)
    kernel = impl.compile({"b": WEIGHTS})
    for rows in (0, 1, 3, 49, 500):
        assert_close(kernel(floats(rows, 40)), floats(rows, 40) @ WEIGHTS)
    assert kernel.compile_count == 1
    with pytest.raises(kirsch.Error, match="extent of i is known only at run time.*ladder=True"):
        kirsch.spec(MATMUL.format("dynamic"), threads=1).move("c", "reg", lanes="j")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("dynamic N = -1\ninput x: f32[N]\noutput y[i] = x[i]", "cannot be negative"),
        ("dynamic N = 4\nconst x: f32[N]\noutput y[i] = x[i]", "'x' is a const.*make it an input"),
        ("dynamic N = 4\ninput x: f32[N]\noutput y[i < 8 // N] = 1", "a dynamic size can go only into"),
    ],
)
def test_what_cannot_be_dynamic_is_refused(source, message):
    with pytest.raises(kirsch.Error, match=message):
        kirsch.spec(source)


def test_dynamic_is_still_a_name():
    assert (
        kirsch.compile("input dynamic: f32[2]\noutput y[i] = dynamic[i]")(np.ones(2, np.float32)).sum() == 2
    )


def test_sizes_that_do_not_fit_are_refused():
    kernel = kirsch.compile("dynamic N = 8\ninput x: f32[N]\noutput y[i < 5] = x[i]")
    with pytest.raises(kirsch.Error, match="'x'"):
        kernel(floats(4))
    cube = kirsch.compile("dynamic N = 8\ninput x: f32[N]\noutput y[i, j, k] = x[i] * x[j] * x[k]")
    with pytest.raises(kirsch.Error, match="overflow|too large|too many"):
        cube(np.broadcast_to(np.float32(1), 1 << 22))
    assert cube(floats(2)).shape == (2, 2, 2)


def test_emitted_c_takes_the_sizes_first(tmp_path):
    (tmp_path / "k.c").write_text(kirsch.compile(WINDOWS, threads=1).schedule.emit("c", name="k"))
    subprocess.run(
        ["cc", "-O1", "-Wall", "-Werror", "-shared", "-fPIC", "k.c", "-o", "k.so"], cwd=tmp_path, check=True
    )
    library = ctypes.CDLL(str(tmp_path / "k.so"))
    library.k_scratch_bytes.restype = ctypes.c_size_t

    def aligned(array):
        memory = np.empty(array.size + 16, np.float32)
        copy = memory[-memory.ctypes.data % 64 // 4 :][: array.size].reshape(array.shape)
        copy[...] = array
        return copy

    for shape in [(0, 3), (1, 3), (12, 20), (33, 131)]:
        sizes, x = list(map(ctypes.c_int64, shape)), aligned(floats(*shape))
        y, scratch = aligned(0 * windows(x)), aligned(np.zeros(library.k_scratch_bytes(*sizes) // 4))
        assert library.k(*sizes, x.ctypes, y.ctypes, None, scratch.ctypes) == 0
        assert_close(y, windows(x))
    for shape in [(-1, 3), (4, 0), (1 << 40, 1 << 40)]:
        sizes = list(map(ctypes.c_int64, shape))
        assert library.k_scratch_bytes(*sizes) == ctypes.c_size_t(-1).value
        assert library.k(*sizes, None, None, None, None) != 0
