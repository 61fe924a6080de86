"""Threads, forks, signals, pickles, memory and the command."""

import os
import pickle
import signal
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import kirsch

TESTS = Path(__file__).parent
RELEASED = TESTS.parents[1] / "test/released/samples"
DENSE = """
size M = 3, K = 4, N = 5
input x: f32[M, K]
const w: f32[K, N]
output y[m, n] = sum[k](x[m, k] * w[k, n])
"""
PACKING = 'move_right("l2", layout="col_major").search()'


def counting(*shape):
    return (np.arange(np.prod(shape), dtype=np.float32) % 7).reshape(shape)


def run_python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, timeout=300)


def test_each_thread_gets_its_own_result():
    rotation = counting(3, 3)

    def is_right(number):
        points = counting(100000, 3) + number
        return all(
            np.array_equal(kirsch.einsum("ik,kj", points, rotation), points @ rotation) for _ in range(3)
        )

    with ThreadPoolExecutor(10) as pool:
        assert all(pool.map(is_right, range(10)))


def test_a_call_releases_the_gil():
    """The other thread can only run, and see the first element written and not the last, during the call."""
    kernel = kirsch.compile("input x: f32[2000000]\noutput y[i] = 2 + sin(x[i])", threads=1)
    x, y = np.zeros((2, 2000000), np.float32)
    seen = threading.Event()

    def watch():
        while not seen.is_set():
            if y[0] != y[-1]:
                seen.set()

    watcher = threading.Thread(target=watch)
    watcher.start()
    for _ in range(2000):
        y[[0, -1]] = 0
        kernel(x, out=y)
        if seen.is_set():
            break
    was_seen = seen.is_set()
    seen.set()
    watcher.join()
    assert was_seen


@pytest.mark.filterwarnings("ignore:.*fork.*")
def test_a_threaded_call_works_after_a_fork():
    w, x = counting(64, 64), counting(256, 64)
    kernel = kirsch.compile(
        DENSE, {"M": 256}, {"w": w}, schedule="tile(m=128, parallel=True).search()", threads=2
    )
    expected = x @ w
    assert_array_equal(kernel(x), expected)
    child = os.fork()
    if child == 0:
        try:
            signal.alarm(60)
            os._exit(0 if np.array_equal(kernel(x), expected) and kirsch.evaluate("sum(x * 0)") == 0 else 1)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    assert_array_equal(kernel(x), expected)


def test_ctrl_c_stops_tuning():
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.1)
    try:
        with pytest.raises(KeyboardInterrupt):
            kirsch.compile(DENSE, {"M": 200}, {"w": counting(200, 200)}, tune=1e6)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


def test_a_writable_constant_is_bound_when_compiling():
    w = counting(6, 20)
    expected = counting(9, 6) @ w
    kernel = kirsch.compile(DENSE, constants={"w": w})
    w[...] = np.nan
    assert_array_equal(kernel(counting(9, 6)), expected)
    assert_array_equal(pickle.loads(pickle.dumps(kernel))(counting(9, 6)), expected)


def test_a_read_only_constant_is_held_as_long_as_its_kernel():
    w = counting(4, 5).copy()
    w.flags.writeable = False
    held = weakref.ref(w)
    kernel = kirsch.compile(DENSE, constants={"w": w}, schedule=PACKING)
    del w
    assert held() is not None
    del kernel
    assert held() is None


def test_constants_that_are_handed_over_are_freed_once_packed():
    w = counting(4, 5).copy()
    held = weakref.ref(w)
    kernel = kirsch._core.compile_taking(DENSE, kirsch._options.make_options(PACKING), {"w": w})
    del w
    assert held() is None
    assert_array_equal(kernel(counting(4, 3).T), counting(4, 3).T @ counting(4, 5))
    # The packed form gives the values back.
    assert_array_equal(pickle.loads(pickle.dumps(kernel))(counting(3, 4)), counting(3, 4) @ counting(4, 5))


def test_constants_that_are_handed_over_are_not_copied():
    table = counting(1000).copy()
    source = "const table: f32[1000]\ninput ids: i64[1]\noutput y[i] = table[ids[i]]"
    kernel = kirsch._core.compile_taking(source, kirsch._options.make_options(), {"table": table})
    table[500] = -1
    assert kernel([500]).tolist() == [-1]


def test_pickles_of_format_1_still_open():
    dense, by_hand = pickle.loads((RELEASED / "kernels_1.pickle").read_bytes())
    assert_array_equal(dense(counting(2, 4)), counting(2, 4) @ counting(4, 5))
    assert_array_equal(by_hand(counting(8, 4), counting(4, 8)), (counting(8, 4) @ counting(4, 8)).sum(1))
    assert by_hand.schedule.chain.startswith("tile(")


def test_pickles_of_format_2_still_open():
    """It is a * a - b, with strict arithmetic."""
    a = np.linspace(1, 2, 50, dtype=np.float32)
    assert not pickle.loads((TESTS / "samples/kernel_2.pickle").read_bytes())(a, a * a).any()


@pytest.mark.parametrize("name", ["by_hand", "searched"])
def test_released_pickles_keep_their_constants_and_steps(name):
    kernel = pickle.loads((RELEASED / f"{name}.pickle").read_bytes())
    weights = np.arange(35, dtype=np.float32).reshape(5, 7)
    for rows in (6, 9):
        x = counting(rows, 5) - 7
        assert_array_equal(kernel(x), np.maximum(x @ weights, 0))
    assert kernel.schedule.chain.startswith("tile(m=2)") == (name == "by_hand")


def test_compiled_kernels_are_cached():
    source = "size N = 5\ninput x: f32[N]\noutput y[i] = x[i] + 1"
    assert kirsch.compile(source, {"N": 7}) is kirsch.compile(source, {"N": 7})
    for length in (300, 301):
        kirsch.evaluate("x * 5 - 13", {"x": counting(length)})
    emitted = kirsch._core.emitted_module_count()
    assert kirsch.evaluate("x * 5 - 13", {"x": counting(411)})[-1] == 7
    assert kirsch._core.emitted_module_count() == emitted


def test_ever_new_kernels_keep_memory_bounded(seeds):
    def resident_bytes():
        return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")

    x = np.zeros(4, np.int32)
    filling, count = 4200, len(seeds(2000))
    for number in range(filling + count):
        if number == filling:
            when_full = resident_bytes()
        assert kirsch.evaluate(f"x + {number}", {"x": x})[3] == number
    # A kernel that stayed would hold at least its page of code.
    assert resident_bytes() - when_full < 2000 * 4096 // 2


def test_the_command():
    shown = run_python("-m", "kirsch", "matmul", "8", "4", "8", "--target", "toy")
    assert (shown.returncode, "3200 = 800 + _" in shown.stdout) == (0, True), shown.stderr
    assert run_python("-m", "kirsch", "--no-such-option").returncode == 2


def test_the_dask_example():
    done = run_python(TESTS.parents[1] / "examples" / "dask_blocks.py")
    assert done.stdout == "25000 of 25000 points found their centre\n", done.stderr
