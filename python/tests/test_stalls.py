"""Ways in which a process ends, forks, is pinned, is limited or is interrupted while Kirsch is at work."""

import json
import os
import platform
import signal
import sqlite3
import subprocess
import sys
import textwrap
import threading
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from test_onnx import make_model

import kirsch
import kirsch.onnx
from kirsch.onnx import _piece

needs_two_processors = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="there is nothing to pin")
MATMUL = "input a: f32[24, 24]\noutput y[i, j] = sum[k](a[i, k] * a[k, j])"
# No thread may be ending meanwhile, as one that Python has just joined can be.
FIND_WORKERS = """
    def find_workers():
        name_of = lambda n: open(f"/proc/self/task/{n}/comm").read().strip()
        return [int(n) for n in os.listdir("/proc/self/task") if name_of(n) == "kirsch"]"""


def run_script(text, *, before=(), folder=None, **variables):
    """What it prints. It must end well, and soon."""
    environment = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    script = "import os, threading, kirsch, numpy as np\n" + textwrap.dedent(text)
    done = subprocess.run(
        [*before, sys.executable, "-c", script],
        capture_output=True,
        text=True,
        timeout=120,
        env=environment | variables,
        cwd=folder,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.mark.parametrize(
    "call", ["kirsch.evaluate('sin(x)')", "kirsch.compile(f'output y[i < 99] = i + {n}')"]
)
def test_python_ends_while_daemon_threads_are_in_calls(call):
    script = f"""
    x, started = np.ones(20000), threading.Barrier(4)
    def work():
        for n in range(10**9):
            {call}
            if n == 3:
                started.wait()
    for _ in range(3):
        threading.Thread(target=work, daemon=True).start()
    started.wait()
    print("ended")"""
    assert run_script(script) == "ended"


@pytest.mark.filterwarnings("ignore:.*fork.*")
def test_a_models_compile_holds_up_neither_warm_runs_nor_a_child(monkeypatch):
    model = kirsch.onnx.load(
        make_model("(int64[1] n) => (float[m] y)", "y = ConstantOfShape <value = float[1] {-1}> (n)")
    )
    has_begun, may_go_on, translate = threading.Event(), threading.Event(), _piece.translate

    def total(count):
        return model.run({"n": np.array([count])})[0].sum()

    def held_up(*arguments):
        monkeypatch.undo()
        has_begun.set()
        may_go_on.wait(30)
        return translate(*arguments)

    assert total(1) == -1
    monkeypatch.setattr(_piece, "translate", held_up)
    compiling = threading.Thread(target=total, args=[2])
    compiling.start()
    assert has_begun.wait(30)
    assert total(1) == -1
    if (child := os.fork()) == 0:
        try:
            signal.alarm(20)
            os._exit(int(total(2) != -2))
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    assert compiling.is_alive()
    may_go_on.set()
    compiling.join()


def test_a_locked_database_is_passed_over_and_tried_again(tmp_path):
    path = tmp_path / "schedules.db"
    tuned = kirsch.spec(MATMUL, cache=path, tune=0.05).tile(i=5).search().chain
    before = path.read_bytes()
    holding = "import sqlite3, sys; c = sqlite3.connect(sys.argv[1])\n"
    holding += "c.execute('BEGIN EXCLUSIVE'); print(flush=True); input()"
    with subprocess.Popen(
        [sys.executable, "-c", holding, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        holder.stdout.readline()
        # The lock outlasts the script, which a long wait in each compile would take past its time limit.
        script = "print(sum(kirsch.evaluate(f'x + {n}', {'x': np.ones(())}) for n in range(20)))"
        assert run_script(script, KIRSCH_CACHE=str(path)) == "210.0"
        assert kirsch.spec(MATMUL, cache=path).tile(i=5).search().is_complete
        holder.communicate(b"\n")
    assert kirsch.spec(MATMUL, cache=path).tile(i=5).search().chain == tuned
    assert path.read_bytes() == before  # A search would have been stored.


def test_ctrl_c_stops_a_wait_for_the_database(tmp_path):
    path = tmp_path / "schedules.db"
    kirsch.compile(MATMUL, cache=path)
    with closing(sqlite3.connect(path)) as holder:
        holder.execute("BEGIN EXCLUSIVE")
        script = f"""
        import signal
        signal.signal(signal.SIGALRM, lambda *_: (print("stopped", flush=True), os._exit(0)))
        signal.setitimer(signal.ITIMER_REAL, 1)
        kirsch.compile({MATMUL!r}, cache={str(path)!r}, tune=0.01)
        print("ended", flush=True)"""
        assert run_script(script, before=["timeout", "15"]) == "stopped"


def test_ctrl_c_stops_code_generation():
    formula = " + ".join(f"tanh(x[i] + {n})" for n in range(8000))
    impl = kirsch.spec(f"input x: f32[64]\noutput y[i] = {formula}").complete()
    emitted = kirsch._core.emitted_module_count()
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):  # noqa: PT012
            signal.setitimer(signal.ITIMER_REAL, 0.01)
            impl.compile()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    assert kirsch._core.emitted_module_count() == emitted


@needs_two_processors
def test_threads_follow_the_process_and_not_its_first_caller():
    script = """
    everywhere, workers = os.sched_getaffinity(0), []
    def first_call():
        os.sched_setaffinity(0, [min(everywhere)])
        kirsch.compile("output y[i < 64] = i", threads=2, schedule="tile(32, parallel=True).complete()")()
        kirsch.num_threads()
        workers.extend(find_workers())
    thread = threading.Thread(target=first_call)
    thread.start()
    thread.join()
    kept = kirsch.num_threads()
    kirsch.set_num_threads(None)
    print(kept == kirsch.num_threads(), [os.sched_getaffinity(n) == everywhere for n in workers], flush=True)
    if os.fork() == 0:
        os.sched_setaffinity(0, [min(everywhere)])
        print(kirsch.num_threads())
    else:
        os.wait()"""
    assert run_script(FIND_WORKERS + script) == "True [True]\n1"


@needs_two_processors
def test_a_worker_has_its_users_mask_after_every_call():
    script = """
    import time
    kernel = kirsch.compile("output y[i < 64] = i", threads=2, schedule="tile(32, parallel=True).complete()")
    kernel()
    (worker,) = find_workers()
    one, other = sorted(os.sched_getaffinity(0))[:2]
    changed = 0
    # The worker meets its caller, is free to leave, and is then pinned to where it has gone.
    for callers, workers in 5 * [({one}, {one}), ({one}, {one, other}), ({other}, {other})]:
        os.sched_setaffinity(0, callers)
        os.sched_setaffinity(worker, workers)
        for _ in range(10):
            kernel()
            time.sleep(0.001)
            changed += os.sched_getaffinity(worker) != workers
    print(changed)"""
    assert run_script(FIND_WORKERS + script) == "0"


@pytest.mark.skipif(platform.machine() != "x86_64", reason="these are x86 processors")
@pytest.mark.parametrize(
    ("processor", "isa"),
    [("Haswell,-f16c", "generic"), ("Dhyana", "avx2"), ("Haswell,vendor=CentaurHauls", "avx2")],
)
def test_features_are_read_one_by_one_for_any_vendor(processor, isa):
    script = "print(kirsch.evaluate('x + 1', {'x': np.float16(2)}), flush=True)\n"
    script += "kirsch._core.run_command_line([b'target'])"
    assert run_script(script, before=["qemu-x86_64", "-cpu", processor]).startswith(f"3.0\n{isa}:")


def test_memory_that_may_not_become_executable():
    script = """
    import ctypes
    if ctypes.CDLL(None).prctl(65, 1, 0, 0, 0) != 0:  # PR_SET_MDWE
        raise SystemExit(print("no such policy"))
    print(kirsch.evaluate("x + 1", {"x": np.ones(1)}))
    os.environ["CC"] = "no-such-compiler"
    try:
        kirsch.evaluate("x + 2", {"x": np.ones(1)})
    except kirsch.Error as error:
        print(error)"""
    printed = run_script(script)
    if printed == "no such policy":
        pytest.skip("Linux has PR_SET_MDWE from 6.3")
    assert printed.startswith("[2.]\n")
    assert "need a working C compiler" in printed


def test_a_limit_on_file_size_is_a_warning(tmp_path):
    script = """
    import resource, signal
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1024, 1024))
    os.dup2(1, 2)
    raise SystemExit(kirsch._core.run_command_line(b"matmul 8 8 8 --cache small.db".split()))"""
    assert "warning: cannot store schedules in 'small.db'" in run_script(script, folder=tmp_path)


@pytest.mark.parametrize("word", ["OFF", "0", "False"])
def test_any_word_for_off_makes_no_database(tmp_path, word):
    run_script(f"kirsch.compile({MATMUL!r})", folder=tmp_path, KIRSCH_CACHE=word)
    assert not list(tmp_path.iterdir())


def test_the_host_target_has_the_machines_cores_and_caches(tmp_path):
    machine = "l3:2(size=8MiB) l2:2(size=2MiB) l1d:4(size=48KiB) core:1 pu:2"
    show = "kirsch._core.run_command_line({}.split())"
    run_script(show.format(b"target -o host.json"), folder=tmp_path, HWLOC_SYNTHETIC=machine)
    target = json.loads(run_script(show.format(b"target --target ./host.json --json"), folder=tmp_path))
    assert [level["capacity"] >> 10 for level in target["levels"][1:4]] == [48, 2048, 8192]
    assert target["cores"] == [{"count": 16, "threads_per_core": 2, "cores_per_l2": 4, "cores_per_l3": 8}]
    assert set(target["features"]) <= set(Path("/proc/cpuinfo").read_text().split())
    assert ("fma" in target["features"]) >= target["isa"].startswith("avx")
