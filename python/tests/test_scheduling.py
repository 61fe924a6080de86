"""The scheduling language, tuning, and what a schedule prints."""

import re
from pathlib import Path

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_array_equal

import kirsch
from kirsch import Leaf, Move, SplitLoop, Tensor, TileLoop

MATMUL = """
size M = 24, K = 40, N = 72
input left: f32[M, K]
input right: f32[K, N]
output out[m, n] = sum[k](left[m, k] * right[k, n])
"""


def integers(*shape):
    return np.random.default_rng(shape).integers(-3, 4, shape).astype(np.float32)


def assert_multiplies(kernel, m, k, n):
    a, b = integers(m, k), integers(k, n)
    assert_array_equal(kernel(a, b), a @ b)
    assert_array_equal(kernel(np.asfortranarray(a), b[:, ::-1]), a @ b[:, ::-1])


def toy_matmul(**options):
    return kirsch.Matmul(Tensor(8, 4, name="lhs"), Tensor(4, 8, name="rhs"), target="toy", **options)


def test_a_chain_of_operators():
    spec = toy_matmul()
    impl = spec.tile(2, 2).move_left(0).move_right(0, layout="col_major").complete()
    assert f"{impl.cost} = 16 * _" in str(impl)
    assert spec.apply(impl.chain).cost == impl.cost
    assert_multiplies(impl.compile(), 8, 4, 8)
    assert not spec.is_complete
    with pytest.raises(kirsch.UnscheduledSpecError, match="hole"):
        _ = spec.tile(2, 2).cost
    with pytest.raises(kirsch.Error, match="tile"):
        spec.tile(9, 2)
    with pytest.raises(kirsch.Error, match="split: k must be an integer"):
        spec.split(k=1.5)


def test_nodes_build_what_the_search_finds():
    inner = TileLoop((1, 1), SplitLoop({"k": 1}, Leaf()))
    by_hand = toy_matmul().apply(Move("lhs", 0, Move("rhs", 0, Move("output", 0, inner))))
    assert (by_hand.cost, by_hand.peak) == (3200, [128, 0])
    assert str(by_hand) == str(toy_matmul().search())


def test_tile_sizes():
    square = Tensor(16, 16)
    costs = [kirsch.Matmul(square, square, target="toy", tile_sizes=s).search().cost for s in ("pow2", "all")]
    assert costs == [32000, 29600]


def test_compose():
    convolution = kirsch.DirectConv(Tensor(8, 8), Tensor(3, 3, 4), target="toy")
    both = kirsch.Compose(convolution, kirsch.ReduceSum(convolution.outputs[0]))
    image, filters = integers(8, 8), integers(3, 3, 4)
    expected = np.einsum("hwrs,rsf->hw", sliding_window_view(image, (3, 3)), filters)
    for impl in [
        both.search(),
        both.pipeline("t1", 1).complete(),
        both.apply(kirsch.Pipeline("t1", 1)).search(),
    ]:
        assert_array_equal(impl.compile()(image, filters), expected)


def test_a_hand_schedule_holds_at_other_sizes():
    impl = kirsch.spec(MATMUL).split(16).move_right("l2", layout=kirsch.panels(n=16)).search()
    assert "panels" in impl.chain
    assert_multiplies(impl.compile(), 24, 40, 72)
    assert_multiplies(impl.compile(), 7, 33, 50)
    assert_multiplies(kirsch.compile(MATMUL, schedule=impl), 24, 40, 72)


def test_a_kernel_shows_its_schedule():
    kernel = kirsch.compile(MATMUL)
    assert str(kirsch.compile(MATMUL, schedule=kernel.schedule.chain).schedule) == str(kernel.schedule)
    assert "<table" in kernel._repr_html_()
    assert "<html" in kernel.schedule.explain()
    assert "int multiply(" in kernel.schedule.emit("c", name="multiply")
    assert "vfmadd" in kirsch.compile(MATMUL, target="avx2").schedule.emit("asm")


def test_the_schedule_for_other_arguments():
    impl = kirsch.compile(MATMUL).schedule_for(integers(40, 7).T, right=integers(40, 72))
    assert (impl.inputs[0].shape, impl.inputs[0].strides) == ((7, 40), (1, 7))
    assert_multiplies(impl.compile(), 7, 40, 72)


def test_a_tuned_schedule_is_kept(tmp_path):
    database = tmp_path / "schedules.db"
    tuned = kirsch.compile(MATMUL, tune=0.1, cache=database)
    assert database.exists()
    a, b = integers(24, 40), integers(40, 72)
    assert_array_equal(tuned(a, b), a @ b)
    # Tuning again would outlast the tests.
    assert kirsch.compile(MATMUL, tune=1e6, cache=database).schedule.chain == tuned.schedule.chain


def test_set_num_threads():
    source, default = "size N = 4000000\ninput x: f32[N]\noutput y[i] = exp(x[i])", kirsch.num_threads()
    try:
        for count in [1, 2]:
            kirsch.set_num_threads(count)
            assert ("parallel" in kirsch.compile(source).schedule.chain) == (count == 2)
    finally:
        kirsch.set_num_threads(None)
    assert kirsch.num_threads() == default


def test_the_manuals_examples_run():
    manual = (Path(__file__).parents[2] / "docs" / "python.md").read_text()
    scope = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)), scope)
    assert_array_equal(scope["y"], np.full((10, 32), 64))
    np.testing.assert_allclose(scope["c"], scope["a"] @ scope["b"])
