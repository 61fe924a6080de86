"""ONNX models at many shapes, against the onnx package's reference evaluator."""

import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator
from test_onnx import convolutional_model, floats, make_model, transformer_model

import kirsch
import kirsch.onnx
from kirsch.onnx.__main__ import main


def assert_all_match(model, calls):
    loaded, reference = kirsch.onnx.load(model), ReferenceEvaluator(model)
    for inputs in calls:
        for actual, wanted in zip(loaded.run(inputs), reference.run(None, inputs), strict=True):
            np.testing.assert_allclose(actual, wanted, rtol=1e-4, atol=1e-4, strict=True)
    return loaded


def decoder_model():
    return make_model(
        "(float[new, 8] x, float[past, 8] keys) => (float[new, 8] y, float[total, 8] present)",
        """k = MatMul(x, w)  present = Concat<axis = 0>(keys, k)  t = Transpose(present)  s = MatMul(x, t)
        old = Shape(keys)  start = Gather(old, zero)  all = Shape(present)  end = Gather(all, zero)
        mine = Range(start, end, one)  rows = Unsqueeze(mine, ones)  columns = Range(zero, end, one)
        seen = LessOrEqual(columns, rows)  masked = Where(seen, s, low)  a = Softmax(masked)
        y = MatMul(a, present)""",
        w=floats(8, 8) / 3,
        zero=np.int64(0),
        one=np.int64(1),
        ones=[1],
        low=np.float32(-np.inf),
    )


def test_lengths_stop_compiling():
    calls = [{"ids": np.arange(length)[None] % 20} for length in range(1, 100)]
    assert assert_all_match(transformer_model(), calls).compile_count <= 5


def test_a_growing_key_cache_stops_compiling():
    steps = [(7, 0), *((1, past) for past in range(7, 200)), (30, 0), (1, 30), (3, 31)]
    calls = [{"x": floats(new, 8), "keys": floats(past, 8, seed=1)} for new, past in steps]
    assert assert_all_match(decoder_model(), calls).compile_count <= 7


def test_images_of_many_sizes():
    model = convolutional_model()
    for dimension, name in zip(model.graph.input[0].type.tensor_type.shape.dim[2:], "hw", strict=True):
        dimension.dim_param = name
    loaded = assert_all_match(model, [{"x": floats(1, 3, 5 + n, 16 - n)} for n in range(8)])
    assert loaded.compile_count == 2
    with pytest.raises(kirsch.Error, match="does not fit in an axis of 1"):
        loaded.run({"x": floats(1, 3, 1, 9)})


@pytest.mark.parametrize(
    ("body", "weights"),
    [
        ("y = Reshape(x, c)", {"c": [2, -1]}),
        ("y = Flatten<axis = 2>(x)", {}),
        ("y = Squeeze(x)", {}),
        ("t = Transpose<perm = [1, 0, 2]>(x)  u = Slice(t, a, b, a)  y = Add(t, u)", {"a": [0], "b": [1]}),
        ("y = Slice(x, a, b, c, d)", {"a": [-1, 1], "b": [-99, 4], "c": [1, 0], "d": [-2, 1]}),
        ('y = Pad<mode = "edge">(x, c)', {"c": [0, 3, 1, 2, 0, 5]}),
        ("y = Concat<axis = 1>(x, x, x)", {}),
        ("y = Tile(x, c)", {"c": [2, 3, 1]}),
        ("y = ReduceMean(x, c)", {"c": [0, 1]}),
        ("y = ArgMax<axis = 1>(x)", {}),
        ("y = Trilu(x)", {}),
        ("t = Transpose<perm = [0, 2, 1]>(x)  y = MatMul(x, t)", {}),
        (
            "t = Transpose(x)  y = MaxPool<kernel_shape = [2], strides = [2], pads = [1, 1]>(t)",
            {},
        ),
        ("s = Shape(x)  t = Cast<to = 1>(s)  u = ReduceProd(t)  y = Div(x, u)", {}),
    ],
)
def test_operators_at_many_shapes(body, weights, seeds):
    model = make_model("(float[m, n, 4] x) => (float[] y)", body, **weights)
    model.graph.output[0].ClearField("type")
    shapes = [np.random.default_rng(seed).integers(1, 7, 2) for seed in seeds(10)]
    assert_all_match(model, [{"x": floats(*shape, 4)} for shape in shapes])


def test_the_command_leaves_open_dimensions_dynamic(tmp_path):
    model = decoder_model()
    onnx.save(model, tmp_path / "m.onnx")
    assert main([str(tmp_path / "m.onnx"), "-o", str(tmp_path)]) == 0
    source = (tmp_path / "model.kir").read_text()
    assert "dynamic new" in source and "dynamic past" in source
    kernel = kirsch.compile(source, constants={path.stem: np.load(path) for path in tmp_path.glob("*.npy")})
    for new, past in [(5, 0), (1, 5), (1, 90)]:
        inputs = {"x": floats(new, 8), "keys": floats(past, 8)}
        for actual, wanted in zip(kernel(**inputs), ReferenceEvaluator(model).run(None, inputs), strict=True):
            np.testing.assert_allclose(actual, wanted, rtol=1e-4, atol=1e-4)


def test_a_networks_schedule_is_made_again_when_it_is_asked_for():
    layers = "".join(f"let t{n + 1}[i] = t{n}[i] * 0.5 + {n}\n" for n in range(250))
    kernel = kirsch.compile(f"size N = 4\ninput t0: f32[N]\n{layers}output y[i] = t250[i]")
    kernel(floats(4))
    x = floats(50)
    expected = kernel(x)
    assert "i < N at run time" in str(kernel.schedule_for(x))
    np.testing.assert_array_equal(kernel(x, out=x), expected)


@pytest.mark.parametrize("first", ["", "import onnx"])
def test_the_onnx_package_is_not_imported_but_may_be(tmp_path, first):
    onnx.save(transformer_model(), tmp_path / "m.onnx")
    script = f"""{first}
import sys, numpy, kirsch.onnx
inputs = {{"ids": numpy.array([[1]])}}
result = kirsch.onnx.load("m.onnx").run(inputs)[0]
assert ("onnx" in sys.modules) == {bool(first)}
import onnx
assert (kirsch.onnx.load(onnx.load("m.onnx")).run(inputs)[0] == result).all()"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
