"""math="fast", and many threads, against NumPy in float64 and ONNX Runtime."""

import pickle
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import kirsch
import kirsch.onnx

LAYER = """
size H = 16, W = 16
input x: f32[H, W, 32]
const w: f32[3, 3, 32, 48]
output y[h < H, v < W, f] = sum[r, s, c](pad(x[h + r - 1, v + s - 1, c], 0) * w[r, s, c, f])
"""


def normal(*shape):
    return np.random.default_rng(sum(shape)).standard_normal(shape, np.float32)


def convolved(x, w):
    padded = np.pad(x.astype(float), ((1, 1), (1, 1), (0, 0)))
    return sum(padded[r : r + x.shape[0], s : s + x.shape[1]] @ w[r, s] for r in range(3) for s in range(3))


def distance(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize("step", ["h=2", "v=4", "h=2, v=2", "h=4, v=2", "h=4, v=4"])
def test_each_tile_is_within_a_few_roundings(step):
    x, w = normal(13, 20, 32), normal(3, 3, 32, 48)
    kernel = kirsch.compile(LAYER, constants={"w": w}, math="fast", schedule=f"winograd({step}).search()")
    assert distance(kernel(x), convolved(x, w)) < 2e-6


def test_sizes_that_change_stop_compiling():
    w = normal(3, 3, 32, 48)
    kernel = kirsch.compile(LAYER, constants={"w": w}, math="fast")
    for height in range(20, 50):
        x = normal(height, 71 - height, 32)
        assert distance(kernel(x), convolved(x, w)) < 2e-6
    assert "winograd" in kernel.schedule_for(x).chain
    assert kernel.compile_count < 8


def test_a_tuned_schedule_serves_only_its_own_arithmetic(tmp_path):
    options = {"constants": {"w": normal(3, 3, 32, 48)}, "cache": tmp_path / "tuned.db"}
    assert "winograd" in kirsch.compile(LAYER, math="fast", tune=0.3, **options).schedule.chain
    assert "winograd" not in kirsch.compile(LAYER, **options).schedule.chain


def test_a_stored_kernel_stays_fast():
    kernel = pickle.loads((Path(__file__).parent / "samples/fast_kernel_2.pickle").read_bytes())
    x = normal(8, 4)
    assert kernel.schedule.chain.startswith("winograd(i=4)")
    assert np.allclose(kernel(x), (x[:-2] + 2 * x[1:-1] + 3 * x[2:]), atol=1e-5)


def test_a_network_takes_it_through_its_batch_norms():
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["" : 20]>
        main (float[N, 32, H, W] x) => (float[N, 32, H, W] y) {
            a = Conv<pads = [1, 1, 1, 1]>(x, w)
            b = BatchNormalization(a, scale, shift, shift, scale)
            c = Relu(b)
            d = Conv<pads = [1, 1, 1, 1]>(c, w)
            y = Add(d, x)
        }""")
    weights = {"w": normal(32, 32, 3, 3), "scale": 1 + abs(normal(32)), "shift": normal(32)}
    model.graph.initializer.extend(onnx.numpy_helper.from_array(a, name) for name, a in weights.items())
    fast, default = (kirsch.onnx.load(model, math=math) for math in ("fast", "default"))
    oracle = onnxruntime.InferenceSession(model.SerializeToString())
    for shape in [(1, 32, 28, 28), (2, 32, 17, 30), (1, 32, 33, 21)]:
        feed = {"x": normal(*shape)}
        assert distance(fast.run(feed)[0], oracle.run(None, feed)[0]) < 3e-6
        assert not np.array_equal(fast.run(feed)[0], default.run(feed)[0])


def test_minima_and_maxima_of_numbers_are_exact():
    a, b = normal(37, 50), normal(50, 41)
    source = "input a: f32[37, 50]\ninput b: f32[50, 41]\noutput y[i, j] = min[k](maximum(a[i, k], b[k, j]))"
    assert np.array_equal(kirsch.compile(source, math="fast")(a, b), np.maximum(a[..., None], b).min(1))
    assert np.array_equal(kirsch.jit(lambda a: a.max(1), math="fast")(a), a.max(1))


@pytest.mark.parametrize("threads", [3, 16, 61])
def test_many_threads(threads):
    a, b = normal(700, 900), normal(900, 1100)
    source = "input a: f32[700, 900]\ninput b: f32[900, 1100]\noutput c[m, n] = sum[k](a[m, k] * b[k, n])"
    matmul = kirsch.compile(source, threads=threads)
    first = matmul(a, b)
    assert distance(first, a.astype(float) @ b) < 1e-6
    assert all(np.array_equal(matmul(a, b), first) for _ in range(5))

    x, w = normal(90, 70, 32), normal(3, 3, 32, 48)
    for math in ("default", "fast"):
        layer = kirsch.compile(LAYER, constants={"w": w}, threads=threads, math=math)
        assert distance(layer(x), convolved(x, w)) < 2e-6

    q, k, v = normal(3, 4, 300, 32)
    attention = kirsch.compile(
        (Path(__file__).parents[2] / "examples/attention.kir").read_text(), threads=threads
    )
    weights = np.exp(q.astype(float) @ k.mT / np.sqrt(32))
    assert distance(attention(q, k, v), weights @ v / weights.sum(2, keepdims=True)) < 2e-6
