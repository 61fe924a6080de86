"""`kirsch.jit` as a decorator: arguments, side effects, what compiles anew, errors and pickles."""

import collections
import copy
import dataclasses
import functools
import math
import multiprocessing
import pickle
import random
import re
import subprocess
import sys
import time
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import cloudpickle
import numpy as np
import pytest
from jit_oracle import assert_same, check
from numpy import float32, tanh, zeros

import kirsch

draw = np.random.default_rng(0)
Pair = collections.namedtuple("Pair", "u v")
SCALE, TABLE, SETTINGS = 2.0, np.arange(3.0), {"power": 2}


def counting(function):
    """The jitted function, and one that says how many traces it keeps."""
    jitted = kirsch.jit(function)
    return jitted, lambda: len(jitted._variants.calls)


@kirsch.jit
def step(u, dt, steps=50):
    """Heats a rod."""
    for _ in range(steps):
        u[1:-1] += dt * (u[2:] - 2 * u[1:-1] + u[:-2])
    return u.sum()


def test_the_source_and_the_schedule_are_those_that_run_and_change_nothing():
    u = draw.random(100)
    before = u.copy()
    source, schedule = step.source_for(u, 0.1, 50), step.schedule_for(u, 0.1, steps=50)
    assert "recur" in schedule.chain and (u == before).all()
    results = kirsch.compile(source)(u=u, dt=0.1)
    total = step(u, 0.1, 50)
    assert sorted(np.sum(result) for result in results) == pytest.approx([total, total])
    assert (u != before).any() and (step.__name__, step.__doc__) == ("step", "Heats a rod.")


def test_options_are_checked_at_once_and_reach_the_kernel():
    with pytest.raises(kirsch.Error, match="math"):
        kirsch.jit(math="sloppy")
    with pytest.raises(kirsch.Error, match="takes a function, not int"):
        kirsch.jit(2)
    a, b = draw.random((2, 300, 300))
    assert "parallel" not in kirsch.jit(threads=1)(np.dot).schedule_for(a, b).chain
    assert "parallel" in kirsch.jit(threads=2)(np.dot).schedule_for(a, b).chain
    assert (kirsch.jit(math="strict")(lambda a, b: a * b - a)(a, b) == a * b - a).all()


def test_tuples_dicts_keywords_and_helpers():
    def mix(pair, *, weight):
        return pair.u * weight + tanh(pair.v)

    def function(state, pair, *rest, scale=2, **named):
        made = zeros(3, float32)
        made[1:] = [weight for weight, _ in rest]
        return {
            "mixed": mix(pair, weight=state["w"][0]) * scale,
            "more": (Pair(made, named["last"]), None, "text"),
        }

    x = draw.random(4)
    check(function, {"w": [0.5, x]}, Pair(x, x + 1), (1.5, 0), (2, 1), last=x[::-1])


def test_views_that_are_returned_share_memory_as_in_numpy():
    def function(x):
        y = x + 1
        return x, x[1:, ::-2].T, y, y[0], y, x.T * 2

    x = draw.random((3, 4))
    whole, part, y, row, again, transposed = check(function, x)(x)
    assert whole is x and np.shares_memory(part, x) and np.shares_memory(y, row) and again is y
    assert transposed.flags.f_contiguous and y.flags.writeable


@pytest.mark.parametrize("second", [np.s_[:], np.s_[::-1], np.s_[1:], np.s_[::2]])
def test_arguments_may_overlap(second):
    def function(a, b):
        a[1:3] += 10
        b[0] *= 2
        return a.sum() + b.sum()

    jitted, x, y = kirsch.jit(function), np.arange(12.0).reshape(4, 3), np.arange(12.0).reshape(4, 3)
    for b in (lambda x: x[second].copy(), lambda x: x[second], lambda x: x, lambda x: x[second].copy()):
        assert jitted(x, b(x)) == function(y, b(y)) and (x == y).all()


def test_a_write_to_one_row_touches_no_other():
    jitted, x = kirsch.jit(lambda x, n: x[n].fill(n)), np.zeros((1000, 8))
    for n in range(2, 50):
        jitted(x, n)
    assert ([0, 0, *range(2, 50)] == x[:50].T).all() and not x[50:].any()
    assert "[i0 < 1, i1 < 8]" in jitted.source_for(x, 7)


@dataclasses.dataclass
class Field:
    u: np.ndarray
    rate: float
    steps_done: int = 0

    @property
    def total(self):
        return np.sum(self.u)

    def smoothed(self):
        padded = np.zeros(len(self.u) + 2)
        padded[1:-1] = self.u
        return (padded[2:] + padded[:-2]) * self.rate

    def advance(self, steps):
        for _ in range(steps):
            self.u = self.smoothed()
            self.steps_done += 1
        return self.total, Field(self.u * 2, 1.0)

    jitted_total = kirsch.jit(lambda self, times: self.total * times)


def test_objects_and_their_attributes():
    field = Field(draw.random(9), 0.4)
    jitted = check(Field.advance, field, 20)
    check(Field.advance, Field(draw.random(9), 0.3, 7), 20, jitted=jitted)
    assert field.jitted_total(2) == pytest.approx(2 * field.u.sum())
    assert kirsch.jit(field.smoothed)() == pytest.approx(field.smoothed())


def test_stores_to_lists_dicts_and_closures_happen_at_each_call(capsys):
    calls = 0

    def function(state, log):
        nonlocal calls
        calls += 1
        state["u"] = state["u"] + state.pop("once", 0)
        log.append(state["u"].sum())
        print("total", log[-1], f"{log[-1]:.2f}")

    jitted, state, log = kirsch.jit(function), {"u": np.ones(2), "once": 2.0}, []
    for _ in range(3):
        jitted(state, log)
    assert_same((state, log, calls), ({"u": np.full(2, 3.0)}, [np.float64(6)] * 3, 3))
    assert capsys.readouterr().out == "total 6.0 6.00\n" * 3


def test_a_list_that_only_grows_is_not_traced_again():
    def function(x, history):
        for t in range(9):
            history.append(x.sum() * t)

    (jitted, traces), history = counting(function), [0.5]
    for _ in range(20):
        jitted(np.ones(2), history)
    assert history == [0.5, *[2 * t for t in range(9)] * 20] and traces() == 2


@dataclasses.dataclass(frozen=True)
class Mode:
    name: str
    gain: float = 2.0


class Attributes(dict):
    def __getattr__(self, name):
        return self[name] if name in self else object.__getattribute__(self, name)


class Total:
    def __init__(self, x):
        self.x = x

    def __iadd__(self, other):
        self.x += other
        return self

    @functools.cached_property
    def size(self):
        return self.x.sum()


@functools.singledispatch
def doubled(x):
    return 0


doubled.register(np.ndarray, lambda x: 2 * x)


def test_objects_keep_their_protocols():
    def function(x, a, b, total, named, seen):
        local = SimpleNamespace(u=x)
        for _ in range(9):
            local.u = local.u * 2
        total += 1
        seen.add(3)
        same = a == b, {b: 1}.get(a), type(a) is Mode, hasattr(x[0], "__len__")
        return (
            same,
            total.size,
            named.k * doubled(x),
            dataclasses.replace(a, gain=x).gain,
            copy.copy(total).x,
            local,
        )

    x = draw.random(3)
    check(function, x, Mode("a"), Mode("a"), Total(x + 1), Attributes(k=2), {1})


def helper(x):
    return x * SCALE


def test_globals_are_read_at_each_call(monkeypatch):
    def function(x):
        return helper(x) + TABLE ** SETTINGS["power"] + config.shift

    config, x, module = Namespace(shift=1), np.ones(3), sys.modules[__name__]
    jitted = check(function, x)
    for change in (
        lambda: monkeypatch.setattr(module, "SCALE", 3.5),
        lambda: monkeypatch.setattr(module, "TABLE", np.ones(3, int)),
        lambda: TABLE.fill(4),
        lambda: monkeypatch.setitem(SETTINGS, "power", 0.5),
        lambda: monkeypatch.setattr(module, "helper", np.sin),
        lambda: setattr(config, "shift", x * 2),
    ):
        before = jitted(x)
        change()
        assert (jitted(x) != before).any()
        check(function, x, jitted=jitted)


def test_a_new_float_compiles_nothing():
    def function(x, a, b=0.5):
        if a <= 0:
            raise ValueError("a must be positive")
        return x * math.gamma(a) + np.exp(-b) * x ** (a / 2) + np.array([math.cos(b), a])

    (jitted, traces), x = counting(function), np.array([1.0, 2.0])
    jitted(x, 1.0)
    compiles = jitted.compile_count
    for a, b in draw.uniform(0.1, 3, (20, 2)).tolist():
        check(function, x.copy(), a, b=b, jitted=jitted)
    assert (jitted.compile_count, traces()) == (compiles, 2)
    with pytest.raises(ValueError, match="a must be positive"):
        jitted(x, -1.0)


def test_a_global_float_that_keeps_changing_stops_compiling(monkeypatch):
    jitted, traces = counting(lambda x: helper(x) + 1)
    for scale in draw.random(20).tolist():
        monkeypatch.setattr(sys.modules[__name__], "SCALE", scale)
        assert jitted(np.ones(2)) == pytest.approx([scale + 1] * 2)
    assert traces() == 2


def test_lengths_and_counts_that_vary_stop_compiling():
    def function(x, w, steps, duration):
        y = np.zeros((len(x) + 1, w.shape[1]))
        y[1:] = x @ w / math.sqrt(len(x))
        for t in range(steps):
            y[1:-1] += 0.1 * np.diff(y, 2, axis=0) / (t + 1)
        return y[: len(x) // 2].mean(), np.linspace(0, duration, int(duration * 10)).sum(), x[x > 0.5]

    jitted, traces = counting(function)
    for _ in range(60):
        rows, depth, steps = draw.integers(40, 120, 3).tolist()
        check(
            function,
            draw.random((rows, depth)),
            draw.random((depth, 3)),
            steps,
            draw.uniform(4, 9),
            jitted=jitted,
        )
    assert traces() <= 4 and jitted.compile_count <= 12


def test_a_function_that_is_made_again_is_not_traced_again():
    made = [kirsch.jit(lambda x, f=lambda v, n=n: v * n: f(x) - 1) for n in np.linspace(1, 2, 9).tolist()]
    assert [jitted(np.ones(1)).item() for jitted in made] == pytest.approx(np.linspace(0, 1, 9))
    assert len(made[-1]._variants.calls) == 2


def test_a_jitted_function_calls_others():
    def function(u):
        import numpy  # noqa: PLC0415

        inner = functools.partial(step, dt=0.2)
        return functools.reduce(numpy.add, [inner(u, steps=7), step(u, 0.1), numpy.zeros(2)])

    u = draw.random(9)
    ours, total = u.copy(), u.copy()
    expected = step.__wrapped__(total, 0.2, 7) + step.__wrapped__(total, 0.1)
    assert kirsch.jit(function)(ours) == pytest.approx([expected] * 2) and ours == pytest.approx(total)


def test_calls_from_many_threads():
    def function(x):
        return np.cumsum(x) * len(x)

    jitted, inputs = kirsch.jit(function), [draw.random(n) for n in range(40)]
    with ThreadPoolExecutor(4) as pool:
        assert_same(list(pool.map(jitted, inputs)), list(map(function, inputs)))


def branches(x):
    if x.sum() > 0:
        return x


def converges(x):
    for _ in range(100):
        x = x / 2
        if abs(x).max() < 1e-3:
            break


def sorts(x):
    return np.sort(x)


def draws(x):
    return x + np.random.rand(3)


def draws_from(x, generator=draw):
    return x + generator.normal()


def reads_clock(x):
    return x * time.time() * random.random()


def lists(x):
    return [1, 2][x.argmax()]


def hides_refusal(x):
    try:
        return x.tolist()
    except Exception:
        return x


def adds_shapes(x):
    return x + x[1:]


def gathers_outside(x):
    return x[x.astype(int) * 5]


@pytest.mark.parametrize(
    ("function", "line", "message"),
    [
        (branches, 1, "branches on an array's value.*np.where.*\n  if x.sum"),
        (converges, 3, "branches on an array's value"),
        (sorts, 1, "cannot compile numpy.sort; do this in the caller"),
        (draws, 1, "random.rand` gives something new at each call"),
        (draws_from, 1, "`generator.normal` gives something new"),
        (reads_clock, 1, "`time.time` gives something new"),
        (lists, 1, "Python needs an array's value"),
        (hides_refusal, 2, "cannot compile ndarray.tolist"),
        (adds_shapes, 1, r"shapes \[3\] and \[2\] cannot be broadcast"),
        (gathers_outside, 1, "subscript 1 of 'x' is out of range.*5"),
    ],
)
def test_an_error_names_the_users_line(function, line, message):
    place = re.escape(f"{__file__}:{function.__code__.co_firstlineno + line}: ")
    with pytest.raises(kirsch.Error, match=f"^{place}.*{message}"):
        kirsch.jit(function)(np.ones(3))


@pytest.mark.parametrize(
    ("function", "kind"),
    [
        (lambda x: x[3], IndexError),
        (lambda x: x[x.astype(int) + 2], IndexError),
        (lambda x: np.add.at(x, x.astype(int) - 5, 1), IndexError),
        (lambda x: x.astype(np.uint8) + 300, OverflowError),
        (lambda x: np.add(x, 1, out=x.astype(int)), TypeError),
        (lambda x: x.reshape(2, -1), ValueError),
        (lambda x: x[:0].max(), ValueError),
        (lambda x: x[x > 5].max(), ValueError),
        (lambda x: np.bincount(-x.astype(int)), ValueError),
        (lambda x: np.broadcast_to(x, (2, 3)).fill(0), ValueError),
        (lambda x: x.sum(1), np.exceptions.AxisError),
        (lambda x: x.nothing, AttributeError),
        (lambda x: 1 / (len(x) - 3), ZeroDivisionError),
    ],
)
def test_a_mistake_raises_what_numpy_does(function, kind):
    x = np.ones(3)
    for each in (function, kirsch.jit(function)):
        with pytest.raises(kind):
            each(x)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (np.ma.masked_array([1.0], [True]), "'x' is a MaskedArray"),
        (np.array(["a"]), "'x' cannot be compiled for: Kirsch has no type <U1"),
        (collections.deque([1.0]), "'x' is a deque"),
    ],
)
def test_what_is_not_an_array_is_refused(value, message):
    with pytest.raises(kirsch.Error, match=message):
        kirsch.jit(lambda x: x * 2)(value)


def test_a_read_only_array_is_not_written():
    jitted, x = kirsch.jit(lambda x: x.fill(2)), np.ones(3)
    jitted(x.copy())
    x.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        jitted(x)
    assert (x == 1).all()


def test_names_and_keys_stay_text():
    def function(i0, k0, sum, t0, pad, size0, **named):
        return i0 + k0.sum() + sum * t0 + np.pad(pad, 0) + size0 + named['"]\n'] + named["é"]["'; x"]

    jitted = kirsch.jit(function)
    for n in (2, 3):
        x = draw.random(n)
        check(
            function, x, x + 1, 0.5, x + 2, x + 3, n, jitted=jitted, **{'"]\n': x + 4, "é": {"'; x": x + 5}}
        )


def test_pickles_go_by_name_or_by_value():
    u = draw.random(9)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply(step, (u, 0.1)) == step(u.copy(), 0.1)
    twin = pickle.loads(cloudpickle.dumps(kirsch.jit(threads=1)(lambda x: x * u)))
    assert (twin(u) == u * u).all() and twin._options["threads"] == 1


def test_a_function_of_the_main_module_pickles_and_needs_no_source():
    script = """
import cloudpickle, numpy as np, pickle, sys, kirsch
@kirsch.jit
def f(x):
    for i in range(1, len(x)):
        x[i] += x[i - 1]
    return x
assert pickle.loads(pickle.dumps(f))(np.ones(9))[-1] == 9
sys.stdout.buffer.write(cloudpickle.dumps(f))
"""
    saved = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True).stdout
    assert pickle.loads(saved)(np.ones(10**6))[-1] == 10**6
