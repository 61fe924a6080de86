import signal

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import kirsch
from kirsch import _core

LAYERS = """
size M = 64, K = 128
input x: f32[M, K]
input w: f32[K, K]
let doubled[m, k] = 2 * x[m, k]
let a[m, n] = sum[k](x[m, k] * w[k, n])
let h[m, n] = maximum(a[m, n], doubled[m, n])
let b[i, j] = sum[m](h[m, i] * x[m, j])
let s[i, j] = b[i, j] + 1
output y[i] = sum[j](s[j, i] * s[i, j])
"""
LAYER_NAMES = [["a", "doubled", "h"], ["b", "s"], ["y"]]
APART = "fuse().pipeline().search()"


def inputs_of(kernel):
    return [np.ones(tensor.shape, np.float32) for tensor in kernel.inputs]


def names_of(kernel, *inputs):
    return [names for names, _, _ in _core.profile_rows(kernel, *(inputs or inputs_of(kernel)))]


def test_one_stage_is_one_row():
    kernel = kirsch.compile("input x: f32[8, 16]\noutput y[i] = sum[j](x[i, j])")
    profile = kernel.profile(x=np.ones((8, 16), np.float32))
    heading, row, total = (line.split() for line in str(profile).splitlines())
    assert heading == ["stage", "measured", "share", "model", "statements"]
    assert (row[0], row[3], row[-1]) == ("1", "100.0%", "y")
    assert total == ["total", *row[1:-1]]
    assert repr(profile) == str(profile)
    assert [name for name in dir(profile) if not name.startswith("_")] == []


@pytest.mark.parametrize(("target", "threads"), [("host", 1), ("host", 3), ("generic", 2)])
def test_a_row_names_all_that_its_stage_computes(target, threads):
    kernel = kirsch.compile(LAYERS, schedule=APART, target=target, threads=threads)
    inputs = inputs_of(kernel)
    expected = kernel(*inputs)
    count = kernel.compile_count
    rows = _core.profile_rows(kernel, *inputs)
    assert [names for names, _, _ in rows] == LAYER_NAMES
    assert all(measured >= 0 and modelled > 0 for _, measured, modelled in rows)
    assert kernel.compile_count == count
    assert all((array == 1).all() for array in inputs)
    assert_array_equal(kernel(*inputs), expected)


def test_stages_that_share_a_loop_are_one_row():
    source = """
    input x: f32[64, 64]
    let e[i, j] = exp(x[i, j] - max[k](x[i, k]))
    output y[i, j] = e[i, j] / sum[k](e[i, k])
    """
    assert names_of(kirsch.compile(source, schedule="tile(i=8).search()")) == [["e", "y"]]
    assert names_of(kirsch.compile(source, schedule="pipeline().search()")) == [["e"], ["e"], ["y"], ["y"]]


def test_a_recurrence_is_one_row_among_the_stages_around_it():
    source = """
    size T = 20, H = 32
    input x: f32[T, H]
    input w: f32[H, H]
    let p[t, j] = sum[k](x[t, k] * w[k, j])
    let g[t < T, j < H] = p[t, j] + sum[k](pad(h[t - 1, k], 0) * w[k, j])
    let h[t < T, j < H] = tanh(g[t, j])
    let o[t, j] = sum[k](h[t, k] * w[k, j])
    output y[j] = sum[t](o[t, j] * o[T - 1 - t, j])
    """
    assert names_of(kirsch.compile(source, schedule="complete()")) == [["p"], ["g", "h"], ["o"], ["y"]]
    assert names_of(kirsch.compile(source))[:2] == [["p"], ["g", "h"]]
    scan = "input x: f32[1000]\noutput y[i < 1000] = x[i] + 0.9 * pad(y[i - 1], 0)"
    assert names_of(kirsch.compile(scan)) == [["y"]]


def test_run_time_sizes_are_noted_unless_they_are_typical():
    kernel = kirsch.compile(LAYERS.replace("size M = 64,", "dynamic M = 64\nsize"), schedule=APART)
    x, w = inputs_of(kernel)
    assert "typical" not in str(kernel.profile(x, w))
    note = "\nThe model's times are for the typical M = 64; this call has M = 50."
    assert str(kernel.profile(x[:50], w)).endswith(note)
    assert names_of(kernel, x[:0], w) == LAYER_NAMES


def test_a_copy_of_an_input_is_noted():
    kernel = kirsch.compile("input x: f32[8]\noutput y[i] = x[i] + 1")
    assert "also copies" in str(kernel.profile(np.zeros(8, "f4,u1")["f0"]))


def test_a_toy_target_has_no_modelled_time():
    kernel = kirsch.compile(LAYERS, {"M": 2, "K": 2}, target="toy", schedule="pipeline().complete()")
    assert str(kernel.profile(*inputs_of(kernel))).endswith(" -")


def test_a_call_s_errors_are_raised():
    kernel = kirsch.compile("input x: f32[4]\ninput at: i32[2]\noutput y[i] = x[at[i]]")
    x, at = np.ones(4, np.float32), np.array([0, 9], np.int32)
    with pytest.raises(kirsch.Error) as of_call:
        kernel(x, at)
    with pytest.raises(kirsch.Error, match="and is 9") as of_profile:
        kernel.profile(x, at)
    assert str(of_profile.value) == str(of_call.value)
    with pytest.raises(kirsch.Error, match="input 'at' is missing"):
        kernel.profile(x)
    with pytest.raises(kirsch.Error, match="takes no `out`"):
        kernel.profile(x, at % 4, out=x[:2])


def test_a_signal_stops_it():
    kernel = kirsch.compile("input x: f32[4000]\noutput y[i] = sum[j](sin(x[i] * x[j]))")
    inputs = inputs_of(kernel)
    kernel(*inputs)
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.02)
            kernel.profile(*inputs)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


def test_a_table_from_rows():
    rows = [([f"node_{n}" for n in range(1000)], 3e-3, 2.5e-3), (["Sort"], 1e-3, -1.0), ([], 0.0, 5e-7)]
    assert str(_core.make_profile(rows, "nodes")).splitlines() == [
        "stage  measured   share     model  nodes",
        "    1      3 ms   75.0%    2.5 ms  " + ", ".join(rows[0][0][:7]) + " and 993 more",
        "    2      1 ms   25.0%         -  Sort",
        "    3      0 ns    0.0%    500 ns",
        "total      4 ms  100.0%         -",
    ]
    assert str(_core.make_profile([], "nodes")).endswith("\ntotal      0 ns       -      0 ns")
