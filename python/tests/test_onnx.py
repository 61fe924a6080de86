"""kirsch.onnx on small models, against the onnx package's reference evaluator."""

import io
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import kirsch
import kirsch.onnx
from kirsch.onnx import _progress, backend
from kirsch.onnx.__main__ import main
from kirsch.onnx._operators import OPERATORS


def floats(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def make_model(signature, body, opset=21, **weights):
    model = onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["" : {opset}]> g {signature} {{ {body} }}'
    )
    model.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(v), name) for name, v in weights.items()
    )
    return model


def assert_matches_reference(model, **inputs):
    expected = ReferenceEvaluator(model).run(None, inputs)
    for actual, wanted in zip(kirsch.onnx.load(model).run(inputs), expected, strict=True):
        np.testing.assert_allclose(actual, wanted, rtol=1e-4, atol=1e-4, strict=True)


def convolutional_model():
    statistics = {name: floats(8, seed=seed) for seed, name in enumerate(["scale", "shift", "mean"])}
    return make_model(
        "(float[batch, 3, 9, 11] x) => (float[batch, 5] y)",
        """a = Conv<pads = [1, 0, 1, 2], strides = [1, 2]>(x, w1)
        b = BatchNormalization(a, scale, shift, mean, variance)  c = Relu(b)
        d = Conv<group = 8, auto_pad = "SAME_UPPER">(c, w2, shift)  e = Add(c, d)
        f = Conv<group = 2, dilations = [2, 1]>(e, w3)  g = Concat<axis = 1>(f, f)
        h = AveragePool<kernel_shape = [2, 2], pads = [1, 1, 0, 0]>(g)  i = GlobalAveragePool(h)
        j = Flatten(i)  y = Gemm<transB = 1>(j, w4)""",
        w1=floats(8, 3, 3, 3),
        w2=floats(8, 1, 3, 3) / 3,
        w3=floats(6, 4, 2, 1) / 3,
        w4=floats(5, 12),
        variance=floats(8) ** 2 + 1,
        **statistics,
    )


def transformer_model():
    return make_model(
        "(int64[batch, length] ids) => (float[batch, length, 8] y)",
        """x = Gather(table, ids)  size = Shape(ids)  split = Concat<axis = 0>(size, heads)
        p = MatMul(x, w)  r = Reshape(p, split)  q = Transpose<perm = [0, 2, 1, 3]>(r)
        k = Transpose<perm = [0, 2, 3, 1]>(r)  s = MatMul(q, k)  a = Softmax(s)  c = MatMul(a, q)
        t = Transpose<perm = [0, 2, 1, 3]>(c)  whole = Shape(x)  u = Reshape(t, whole)
        d = Div(u, root)  e = Erf(d)  f = Add(e, one)  g = Mul(u, f)  h = Mul(g, half)
        y = LayerNormalization(h, gain)""",
        table=floats(20, 8),
        w=floats(8, 8) / 3,
        heads=[2, -1],
        gain=floats(8),
        root=np.float32(2**0.5),
        one=np.float32(1),
        half=np.float32(0.5),
    )


def test_networks_match_the_reference():
    assert_matches_reference(convolutional_model(), x=floats(2, 3, 9, 11))
    assert_matches_reference(transformer_model(), ids=np.array([[3, -1, 0, 7, 7]]))


@pytest.mark.parametrize(
    ("body", "weights"),
    [
        ("y = Reshape(x, c)", {"c": [4, 9, 2]}),
        ("t = Transpose<perm = [2, 0, 1]>(x)  u = Neg(t)  y = Reshape(u, c)", {"c": [0, -1]}),
        ("y = Slice(x, a, b, c, d)", {"a": [-1, 1], "b": [-99, 99], "c": [2, 0], "d": [-2, 1]}),
        ('y = Pad<mode = "reflect">(x, c)', {"c": [0, 3, 1, 2, 0, 5]}),
        ('y = Pad<mode = "wrap">(x, c, , a)', {"c": [7, 2], "a": [-1]}),
        ("y, z = Split<axis = 0, num_outputs = 2>(x)", {}),
        ("y = Concat<axis = 1>(" + ", ".join(["x"] * 40) + ")", {}),
        ("y = Gather<axis = 2>(x, c)", {"c": [5, 3, 1]}),
        ("y = Gather<axis = 1>(x, c)", {"c": [[-1, 0], [2, 2]]}),
        ('y = Einsum<equation = "...j,jk,kl">(x, a, b)', {"a": floats(6, 2), "b": floats(2, 7)}),
        ("t = Transpose(x)  y = ReduceLogSumExp<keepdims = 0>(t, c)", {"c": [0, -1]}),
        ("y = GroupNormalization<num_groups = 2>(x, a, a)", {"a": floats(4)}),
        ("y = LpNormalization<axis = 1>(x)", {}),
        ("y = LpPool<kernel_shape = [2], p = 3>(x)", {}),
        ('t = Gelu<approximate = "tanh">(x)  y = Mish(t)', {}),
        ("t = Mul(x, c)  u = Cast<to = 6>(t)  y = Div(u, d)", {"c": np.float32(9), "d": np.int32(-2)}),
        ("t = Cast<to = 1>(c)  u = Sqrt(t)  y = Mul(x, u)", {"c": np.arange(6)}),
        (
            "t = Flatten(x)  u = Gemm<beta = 2.0>(t, w, c)  y = BatchNormalization(u, c, c, c, c)",
            {"w": floats(24, 2), "c": floats(2) ** 2},
        ),
    ],
)
def test_operators_beyond_the_standard_tests(body, weights):
    assert_matches_reference(
        make_model("(float[3, 4, 6] x) => (float[] y)", body, **weights), x=floats(3, 4, 6)
    )


def test_an_input_that_decides_a_shape_is_specialised_on():
    model = kirsch.onnx.load(
        make_model("(float[n] x, int64[2] s) => (float[] y)", "t = Abs(s)  y = Reshape(x, t)")
    )
    for shape in ([2, 3], [3, 2], [2, 4], [2, 3]):
        x = floats(shape[0] * shape[1])
        np.testing.assert_array_equal(
            model.run({"x": x[::-1], "s": -np.array(shape)})[0], x[::-1].reshape(shape)
        )


def test_bfloat16_without_its_package_is_refused_on_loading(monkeypatch):
    model = make_model("(bfloat16[2] x) => (bfloat16[2] y)", "y = Neg(x)")
    monkeypatch.setitem(sys.modules, "ml_dtypes", None)
    with pytest.raises(kirsch.Error, match="ml_dtypes, for the type bfloat16"):
        kirsch.onnx.load(model)


def test_one_error_lists_all_that_is_missing():
    model = make_model(
        "(float[1, 1, 4] x, string[1] s) => (float[] y, float[] z)",
        "a = Det(x)  b = Det(a)  c = my.Thing(b, s)  y, z = Relu(c)",
    )
    with pytest.raises(kirsch.Error) as error:
        kirsch.onnx.load(model)
    assert str(error.value).split("\n  ") == [
        "the model needs what Kirsch does not have:",
        "Relu with 2 outputs",
        "the operator Det (2 times)",
        "the operator my.Thing",
        "the type string",
    ]
    assert not backend.is_compatible(model)


@pytest.mark.parametrize(
    ("inputs", "wording"),
    [
        ({"a": floats(2, 3)}, r"needs a dict with the inputs \['a', 'b'\], but was given \['a'\]"),
        ({"a": np.ones((2, 3)), "b": floats(2, 3)}, "input 'a' is float64, but the model needs float32"),
        ({"a": floats(2, 4), "b": floats(2, 3)}, r"'a' has shape \[2, 4\], but the model needs \[n, 3\]"),
        ({"a": floats(2, 3), "b": floats(1, 3)}, "and n is 2 in 'a'"),
        ({"a": floats(2, 3), "b": floats(2, 3)}, "MatMul node 'y', .* 3 columns, but the second has 2 rows"),
    ],
)
def test_wrong_inputs(inputs, wording):
    with pytest.raises(kirsch.Error, match=wording):
        kirsch.onnx.load(make_model("(float[n, 3] a, float[n, 3] b) => (float[] y)", "y = MatMul(a, b)")).run(
            inputs
        )


def test_an_index_out_of_range_fails_the_run():
    with pytest.raises(
        kirsch.Error, match=r"^Gather node '\w+': .*'table' is out of range: .* -20 to 19, and is 20$"
    ):
        kirsch.onnx.load(transformer_model()).run({"ids": np.array([[20]])})


def test_external_data(tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    path, inputs = folder / "m.onnx", {"ids": np.array([[1, 2]])}
    onnx.save(transformer_model(), path, save_as_external_data=True, location="data", size_threshold=100)
    model = kirsch.onnx.load(path)
    np.testing.assert_array_equal(model.run(inputs), kirsch.onnx.load(transformer_model()).run(inputs))

    (tmp_path / "outside").write_bytes((folder / "data").read_bytes())
    (folder / "link").symlink_to(tmp_path / "outside")
    proto = onnx.load(path, load_external_data=False)
    for location in ("../outside", str(tmp_path / "outside"), "link"):
        proto.graph.initializer[0].external_data[0].value = location
        (folder / "other.onnx").write_bytes(proto.SerializeToString())
        with pytest.raises(kirsch.Error, match="outside the model's folder"):
            kirsch.onnx.load(folder / "other.onnx")

    unread = kirsch.onnx.load(path)
    os.truncate(folder / "data", 10)
    with pytest.raises(kirsch.Error, match="has changed since it was loaded"):
        unread.run(inputs)
    assert model.run({"ids": np.array([[1]])})[0].shape == (1, 1, 8)  # Its weights were read once.
    with pytest.raises(kirsch.Error, match="but that file has 10"):
        kirsch.onnx.load(path)


def test_the_backend_interface():
    x = floats(2, 3)
    np.testing.assert_array_equal(
        backend.run_node(helper.make_node("Sub", ["a", "b"], ["y"]), [x, -x])[0], 2 * x
    )
    model = make_model("(float[2, 3] x) => (float[] y)", "y = Neg(x)")
    np.testing.assert_array_equal(backend.prepare(model).run(x)["y"], -x)
    assert backend.supports_device("CPU") and not backend.supports_device("CUDA:1")


def test_the_command_writes_a_program_that_the_command_line_runs(tmp_path, capsys):
    model, folder, x = convolutional_model(), tmp_path / "out", floats(3, 3, 9, 11)
    onnx.save(model, tmp_path / "m.onnx")
    arguments = [str(tmp_path / "m.onnx"), "-o", str(folder)]
    assert main([*arguments, "-Dlength=1"]) == 1
    assert "it has ['batch']" in capsys.readouterr().err and not folder.exists()
    assert main([*arguments, "-Dbatch=1"]) == 0
    assert "dynamic" not in (folder / "model.kir").read_text()
    assert main(arguments) == 0
    assert (folder / "model.kir").read_text().startswith("dynamic batch = ")

    np.save(folder / "x.npy", x)
    inputs = [f"--in={path.stem}={path}" for path in folder.glob("*.npy")]
    subprocess.run(
        [sys.executable, "-m", "kirsch", "run", "model.kir", *inputs, "--out=y=y.npy"], cwd=folder, check=True
    )
    np.testing.assert_allclose(
        np.load(folder / "y.npy"), ReferenceEvaluator(model).run(None, {"x": x})[0], 1e-4, 1e-4
    )


def test_a_long_compile_shows_progress_on_a_terminal(monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setattr(_progress, "QUIET_SECONDS", 0)
    deadline = time.monotonic() + 10
    with _progress.progress() as report:
        report("compiling")
        while "kirsch: compiling" not in terminal.getvalue():
            assert time.monotonic() < deadline
            time.sleep(0.01)
    assert terminal.getvalue().endswith("\r\033[K")


def test_the_manual_lists_every_operator():
    manual = (Path(__file__).parents[2] / "docs/onnx.md").read_text()
    assert {name.removeprefix("com.microsoft.") for name in OPERATORS} <= set(
        manual.replace("`", " ").split()
    )
