"""Each bound in docs/limits.md and docs/language.md: at it, a right result, and past it, a named refusal."""

import re
import signal

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kirsch


def counting(*shape):
    return (np.arange(np.prod(shape), dtype=np.float32) % 5).reshape(shape)


def refused(words):
    return pytest.raises(kirsch.Error, match=re.escape(words))


def names(letter, count):
    return [f"{letter}{number}" for number in range(count)]


def sum_of_inputs(count, length):
    inputs = "".join(f"input {x}: f32[{length}]\n" for x in names("x", count))
    return inputs + "output y[i] = " + " + ".join(f"{x}[i]" for x in names("x", count))


def test_rank_and_indices():
    shape = [2, 1, 1, 1] * 7 + [1, 1, 2, 3]
    i, k = ", ".join(names("i", 32)), ", ".join(names("k", 32))
    x = counting(*shape)
    source = f"input x: f32{shape}\noutput y[{i}] = sum[{k}](x[{i}] * x[{k}])"
    assert_array_equal(kirsch.compile(source)(x), x * x.sum())
    with refused("at most 64 indices"):
        kirsch.compile(source.replace("sum[", "sum[z < 2, "))
    with refused("rank 33, and the limit is 32"):
        kirsch.compile(source.replace("f32[", "f32[1, "))


def test_operands():
    x = counting(9)
    assert_array_equal(kirsch.compile(sum_of_inputs(4095, 9))(*[x] * 4095), 4095 * x)
    with refused("at most 4096 inputs, constants and outputs"):
        kirsch.compile(sum_of_inputs(4096, 9))


def test_brackets():
    def nested(depth):
        return "input x: u8[256]\noutput y[i < 9] = " + "x[" * depth + "i" + "]" * depth

    assert kirsch.compile(nested(256))(np.roll(np.arange(256, dtype=np.uint8), 1)).tolist() == list(range(9))
    with refused("brackets nest more than 256 deep"):
        kirsch.compile(nested(257))


def test_source():
    source = "output y = 7 ".ljust(16 << 20, "#")
    assert kirsch.compile(source)() == 7
    with refused("the limit is 16 MiB"):
        kirsch.compile(source + "#")


def test_sizes():
    source = "input x: u8[2 ** 63 - {}]\noutput y[i] = x[i] + 1"
    assert kirsch.spec(source.format(1)).search().emit("c", name="add_one").count("add_one(") > 0
    with refused("overflows 64 bits"):
        kirsch.spec(source.format(0))


def test_nested_steps():
    source = "input x: f32[300]\noutput y[i] = x[i] + 1"
    steps = [f"tile({299 - depth})." for depth in range(257)]
    x = counting(300)
    assert_array_equal(kirsch.compile(source, schedule="".join(steps[:256]) + "complete()")(x), x + 1)
    with refused("a schedule may nest at most 256 steps"):
        kirsch.compile(source, schedule="".join(steps) + "complete()")


def test_nested_remainders_share_their_bodies():
    """There are a billion paths to the leaves of this schedule."""
    sizes = [1, 2]
    while len(sizes) < 45:
        sizes.append(sizes[-1] + sizes[-2])
    impl = kirsch.spec(f"output y[i < {sizes.pop()}] = f32(1)")
    for size in reversed(sizes):
        impl = impl.tile(size)
    assert "as in line" in str(impl.complete())


def test_bodies_of_a_loop():
    source = "size N = 1\ninput x: f32[1]\noutput y[i < N] = sum[k < N](pad(x[i - k], 0))"
    assert not kirsch.spec(source, {"N": 100_000}).tile(1).is_complete
    with refused("more than 100000 different border tiles"):
        kirsch.spec(source, {"N": 100_001}).tile(1)


def test_deep_padding_needs_no_body_for_each_depth():
    kernel = kirsch.compile("input a: f32[4096]\noutput y[i < 4096, j < 4096] = pad(a[i - j], 0)")
    a = counting(4096)
    y = kernel(a)
    for i in range(4096):
        assert_array_equal(y[i, : i + 1], a[i::-1])
        assert not y[i, i + 1 :].any()


def test_accumulators():
    row = kirsch.spec("input x: f32[1000]\noutput y = sum[k](x[k])")
    assert row.move_output(0, lanes="k", accumulators=32).complete().compile()(counting(1000)) == 2000
    with refused("accumulators=33 must be from 1 to 32"):
        row.move_output(0, lanes="k", accumulators=33)


def test_prefetched_operands():
    start, x = kirsch.spec(sum_of_inputs(65, 200)), counting(200)
    assert_array_equal(start.tile(64, prefetch="x63").search().compile()(*[x] * 65), 65 * x)
    with refused("only the first 64 operands can be prefetched"):
        start.tile(64, prefetch="x64")


def test_toy_searches():
    def search(inputs, length):
        return kirsch.spec(sum_of_inputs(inputs, length), target="toy", tile_sizes="all").search()

    # Each operand is moved once, at 100 for a line of 4 elements.
    assert search(11, 4).cost == 12 * 100
    assert search(1, 40_000).cost == 2 * 10_000 * 100
    with refused("13 operands, and the search of this toy target takes at most 40000 and 12"):
        search(12, 4)
    with refused("40001 tile shapes"):
        search(1, 40_001)


@pytest.mark.parametrize(("indices", "extent"), [(3, 48), (4, 48), (24, 2)])
def test_a_long_sum_over_short_contiguous_indices(indices, extent):
    """Keeping each operand's cache lines whole would leave no index to cut into blocks."""
    k = names("k", indices)
    source = f"input x: f32[{extent}]\noutput y = sum[{', '.join(k)}]({' * '.join(f'x[{i}]' for i in k)})"
    x = counting(extent) + 1
    assert_allclose(kirsch.compile(source)(x), float(x.sum()) ** indices, rtol=1e-4)


def test_a_chain_for_thousands_of_stages_replays():
    stages = "".join(f"let t{n + 1}[i] = sum[k](t{n}[k] * w[k, i])\n" for n in range(2000))
    start = kirsch.spec(f"input t0: f32[8]\ninput w: f32[8, 8]\n{stages}output y[i] = t2000[i]")
    searched = start.search()
    assert start.apply(searched.chain).cost == searched.cost


def test_ctrl_c_stops_a_search():
    start = kirsch.Matmul(kirsch.Tensor(200, 1), kirsch.Tensor(1, 200), target="toy", tile_sizes="all")
    searched = []
    previous = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.1)
    try:
        with pytest.raises(KeyboardInterrupt):
            # No Python code runs between the search's end and the append, so a late interrupt would show.
            searched.extend(map(kirsch.Impl.search, [start]))
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)
    assert not searched
    assert start.tile(2, 2).search().is_complete
