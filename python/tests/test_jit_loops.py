"""Python's loops under `kirsch.jit`, and random functions with views and assignments."""

import copy
import itertools
import warnings

import numpy as np
import pytest
from jit_oracle import assert_same, check
from jit_programs import PROGRAMS
from random_functions import random_function

import kirsch

draw = np.random.default_rng(0)


@pytest.mark.parametrize("name", PROGRAMS)
def test_programs_match_numpy_and_do_not_grow_with_their_loops(name):
    function, arguments = PROGRAMS[name]
    jitted = check(function, *arguments(13))
    check(function, *arguments(18), jitted=jitted)
    assert jitted.source_for(*arguments(40)).count("\n") <= 32


def nested_sum(x):
    total = 0
    for row in x:
        for value in row:
            total += value
    return total


def test_a_loop_that_only_adds_is_a_sum_unless_the_math_is_strict():
    x = draw.random((50, 60)).astype(np.float32)
    assert "sum[" in check(nested_sum, x).source_for(x)
    assert kirsch.jit(math="strict")(nested_sum)(x) == nested_sum(x)


def swaps(a, b, steps):
    for _ in range(steps):
        b[1:] = a[:-1] + 1
        a, b = b, a
    a[0] = -1
    return b.sum()


def writes_then_rebinds(a, b, steps):
    for _ in range(steps):
        a[0] += 1
        a, b = b, a * 2
    return a, b


def keeps_an_alias(a, b, steps):
    first = a
    for _ in range(steps):
        a += first[0]
        a = a + b
    return a


def starts_with_none(a, b, steps):
    previous, is_first = None, True
    for t in range(steps):
        if previous is not None and not is_first:
            b += previous
        if t > 0:
            a += late  # noqa: F821
        late, previous, is_first = a / 2, a + t, False  # noqa: F841


def uses_what_is_left(a, b, steps):
    t, change = -1, None
    for t in range(steps):  # noqa: B007
        new = a / 2 + b
        change, a = abs(new - a).max(), new
    return t, change, a


def counts_and_keeps_time(a, b, steps):
    k, now, state = 3, 0.0, {"x": a, "both": (a, [b])}
    for _ in range(steps):
        k, now = k + 2, now + 0.1
        state["x"] = state["x"] * np.cos(now) + k
        state["both"] = state["both"][1][0], [state["both"][0] + 1]
    return k, now, state


def leaves_early(a, b, steps):
    for t in range(steps):
        if t == 6:
            break
        if t % 2:
            continue
        a += t
    else:
        b += 1
    for t in range(steps):
        if t > 7:
            return t


def indexes_lists(a, b, steps):
    weights, seen, rest = [0.5, 2.0] * 6, [a], iter(range(99))
    for t in range(steps):
        a = a * weights[t] + seen[-1]
        seen.append(a)
    for _ in range(steps):
        b += next(rest)
    return seen, [b * t for t in range(steps)], sum(a[t % 3] for t in range(steps))


def appends_pairs(a, b, steps):
    log = []
    for t in range(steps):
        a = a + b
        log.append((t, a.sum(), a))
    a += 1
    return log


def shares_through_a_closure(a, b, steps):
    total = 0.0

    def add(value):
        nonlocal total
        total = total / 2 + value

    for t, (i, j) in itertools.product(range(2), [(0, 1), (1, 2)]):
        add(a[i] * b[j] + t)
    for t in reversed(range(steps)):
        add(a.sum() * t)
    return total


def reports_now_and_then(a, b, steps):
    kept, rows = [], np.zeros((steps // 3 + 1, 4))
    for t in range(1, steps + 1):
        a[1:] += 0.1 * (b[1:] - a[:-1])
        if t % 3 == 2:
            kept.append(a * t)
            rows[t // 3] = a
    return np.array(kept), rows


def picks_arrays(a, b, steps):
    for t in range(steps):
        if t > 2:
            a, b = b, a
    a += 1


def takes_powers(a, b, steps):
    for t in range(7 * steps):
        a += b / 2**t + 10**-t
        b[[0, 1]] = b[[1, 0]]


def resets(a, b, steps):
    x = np.zeros(4)
    for t in range(steps):
        x = np.where(a > t / 9, 0.1, x * 0.3)
    return x


def runs_while(a, b, steps):
    t = 0
    while t < steps:
        a, t = a + b, t + 1
    for i, j in np.ndindex(2, 2):
        a[i] += j
    for x in np.linspace(0, 1, steps):
        b += x
    return a


ROLLED = [swaps, writes_then_rebinds, keeps_an_alias, starts_with_none, uses_what_is_left, resets]
ROLLED += [counts_and_keeps_time, appends_pairs, reports_now_and_then, shares_through_a_closure, takes_powers]
UNROLLED = [picks_arrays, leaves_early, indexes_lists, runs_while]


@pytest.mark.parametrize("function", ROLLED + UNROLLED)
def test_variables_and_aliases_end_as_in_numpy(function):
    jitted = kirsch.jit(function)
    for steps in (9, 10, 11, 2, 1, 0, 3, 5):
        check(function, draw.random(4), draw.random(4), steps, jitted=jitted)


@pytest.mark.parametrize("function", ROLLED)
def test_a_thousand_steps_are_one_body(function):
    assert kirsch.jit(function).source_for(np.ones(4), np.ones(4), 1000).count("\n") <= 32


def test_time_steps_are_not_stored_for_an_inner_loop_or_for_a_second_field():
    def function(u, total, rounds):
        for _ in range(rounds):
            for _ in range(rounds):
                u[1:] += 0.1 * (u[:-1] - u[1:])
            total[1:] += 0.5 * total[:-1] * np.sin(u[1:])

    arguments = draw.random(5000), draw.random(5000), 40
    main, *_ = (jitted := check(function, *arguments))._variants.kernel_call(function, arguments, {})
    assert main.kernel.scratch_bytes < 12 * arguments[0].nbytes and jitted.compile_count == 1


def test_a_long_loop_that_must_be_unrolled_is_refused_with_its_reason():
    def function(x, weights):
        for t in range(10**9):
            x = x + weights[t % 2]

    with pytest.raises(
        kirsch.Error,
        match=r"more than 30,000 operations: the loop at .*:\d+ is unrolled, since Python needs its counter",
    ):
        kirsch.jit(function)(np.ones(2), [1.0, 2.0])


def test_a_loop_that_would_copy_its_array_at_each_iteration_is_refused():
    def function(x, places):
        for n, place in enumerate(places):
            x[place] = n

    with pytest.raises(kirsch.Error, match="position that is data.*index with an array"):
        kirsch.jit(function)(np.ones(10**5), draw.permutation(10**5))


def test_an_index_that_leaves_its_array_late_is_an_error():
    def function(x):
        for i in range(len(x)):
            x[i] = x[i + 1]

    x = np.arange(20.0)
    with pytest.raises(IndexError, match="index 20 is out of bounds"):
        kirsch.jit(function)(x)
    assert (x == np.arange(20)).all()


def test_random_functions(seeds):
    def as_arrays(results):
        return [np.asarray(result) for result in results]

    for seed in seeds(30):
        writer = random_function(seed)
        function = writer.function()
        jitted = kirsch.jit(function, threads=1 + seed % 2)
        for growth in (0, 1, 3):
            theirs, ours = writer.inputs(growth), writer.inputs(growth)
            try:
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore")
                    expected = copy.deepcopy(function(*theirs))
            except (ValueError, IndexError, TypeError, OverflowError):
                continue
            if all(np.all(np.abs(np.asarray(x, float)) < 1e5) for x in expected):
                assert_same(
                    (as_arrays(jitted(*ours)), ours),
                    (as_arrays(expected), theirs),
                    f"seed {seed}:\n{writer.source()}",
                )
