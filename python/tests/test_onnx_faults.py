"""Small models whose right results are easy to miss, and the ways in which a model is loaded and kept."""

import pickle
import resource
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import TensorProto, helper
from test_onnx import floats, make_model

import kirsch
import kirsch.onnx

SAMPLES = Path(__file__).parent / "samples"


def run(model, **inputs):
    return kirsch.onnx.load(model).run(inputs)[0]


def assert_matches_onnx_runtime(model, rtol=1e-6, **inputs):
    expected = onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)[0]
    assert_allclose(run(model, **inputs), expected, rtol=rtol, atol=rtol, strict=True)


def test_a_softmax_of_huge_values():
    body = """t = Mul(x, s) m = ReduceMax<axes = [1]>(t) d = Sub(t, m)
    e = Exp(d) z = ReduceSum(e, one) y = Div(e, z)"""
    x = floats(9, 37)
    for text in [body, "t = Mul(x, s) y = Softmax(t)"]:
        model = make_model("(float[9, 37] x) => (float[9, 37] y)", text, 17, s=np.float32(1e12), one=[1])
        assert_array_equal(run(model, x=x), x == x.max(1, keepdims=True))


def test_constants_and_attributes_are_f32():
    cast = make_model("() => (int32 y)", "y = Cast<to = 6>(c)", c=np.float32(2**30))
    assert run(cast) == 2**30
    body = "p = Mul(a, b) c = Ceil(p) end = Cast<to = 7>(c) y = Slice(x, zero, end)"
    sliced = make_model(
        "(float[9] x) => (float[n] y)", body, a=np.float32([9]), b=np.float32([2 / 3]), zero=[0]
    )
    assert run(sliced, x=floats(9)).shape == (6,)
    for attribute, alpha in [("<alpha = 0.1>", 0.1), ("", 0.01)]:
        leaky = make_model("(double x) => (double y)", f"y = LeakyRelu{attribute}(x)")
        assert run(leaky, x=np.float64(-1)) == -float(np.float32(alpha))


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("int64", [2**60 + 1] * 2, 2**60 + 1),
        ("int64", [2**63 - 1, 2**63 - 2], 2**63 - 2),
        ("int64", [-3, -4], -3),
        ("uint64", [2**64 - 1] * 2, 2**64 - 1),
        ("int32", [-(2**31), 1 - 2**31], 1 - 2**31),
    ],
)
def test_an_integer_mean_is_exact(name, values, expected):
    model = make_model(f"({name}[2] x) => ({name} y)", "y = ReduceMean<keepdims = 0>(x)")
    assert_array_equal(run(model, x=np.array(values, name)), np.array(expected, name), strict=True)


def test_other_integer_operators():
    norm = make_model("(int32[2] x) => (int32[1] y)", "y = ReduceL2(x)")
    assert run(norm, x=np.int32([300000, 400000])) == 500000
    inverse = make_model("(int32[4] x) => (int32[4] y)", "y = Pow(x, e)", e=np.int32(-1))
    assert run(inverse, x=np.int32([1, -1, 2, -5])).tolist() == [1, -1, 0, 0]


def test_f16_does_not_overflow_between_operators():
    body = """m = ReduceMean(x) d = Sub(x, m) q = Pow(d, two) v = ReduceMean(q) s = Sqrt(v) y = Div(d, s)"""
    x = floats(1, 8).astype(np.float16)
    x[0, 3] = 800
    norm = make_model("(float16[1, 8] x) => (float16[1, 8] y)", body, two=np.float16(2))
    assert_matches_onnx_runtime(norm, 1e-3, x=x)
    a = np.full((1, 4), 200, np.float16)
    gemm = "y = Gemm<alpha = 0.125, transB = 1>(a, a)"
    assert run(make_model("(float16[1, 4] a) => (float16[1, 1] y)", gemm), a=a) == 20000
    assert (
        run(
            make_model(
                "() => (float16[1, 4] y)", "q = Mul(a, a) r = Mul(q, q) s = Div(r, q) y = Sqrt(s)", a=a + 100
            )
        )
        == 300
    ).all()
    rounding = make_model("(float x) => (float y)", "h = Cast<to = 10>(x) y = Cast<to = 1>(h)")
    assert run(rounding, x=np.float32(0.1)) == np.float16(0.1)


def with_functions(body, functions, imports='"" : 18, "local" : 1'):
    header = '<domain: "local", opset_import: ["" : {}, "local" : 1]>'
    return onnx.parser.parse_model(
        f"<ir_version: 10, opset_import: [{imports}]> g (float[2, 3, 4] x) => (float[2, 3, 4] y) {{ {body} }}"
        + "".join(header.format(opset) + text for opset, text in functions)
    )


def test_a_function_has_its_own_defaults_and_opset():
    x = floats(2, 3, 4)
    leaky = (18, "leaky<slope: float = 0.5>(a) => (b) { b = LeakyRelu<alpha: float = @slope>(a) }")
    outer = (16, "outer<s>(a) => (b) { t = local.leaky<slope: float = @s>(a) b = Identity(t) }")
    for call, slope in [("leaky", 0.5), ("leaky<slope = 2.0>", 2), ("outer", 0.5), ("outer<s = 4.0>", 4)]:
        model = with_functions(f"t = local.{call}(x) y = local.{call}(t)", [leaky, outer])
        assert_array_equal(run(model, x=x), np.where(x < 0, slope * slope * x, x))
    softmax = with_functions("y = local.f(x)", [(18, "f(a) => (b) { b = Softmax(a) }")], '"local" : 1')
    assert_allclose(run(softmax, x=x), np.exp(x) / np.exp(x).sum(-1, keepdims=True), 1e-6)


def test_functions_that_never_end_are_refused():
    with pytest.raises(kirsch.Error, match="calls itself"):
        kirsch.onnx.load(with_functions("y = local.f(x)", [(18, "f(a) => (b) { b = local.f(a) }")]))
    doubling = [(18, f"f{n}(a) => (b) {{ t = local.f{n + 1}(a) b = local.f{n + 1}(t) }}") for n in range(60)]
    with pytest.raises(kirsch.Error, match="over 1,000,000 nodes"):
        kirsch.onnx.load(with_functions("y = local.f0(x)", doubling))
    chain = [(18, f"f{n}(a) => (b) {{ b = local.f{n + 1}(a) }}") for n in range(150)]
    with pytest.raises(kirsch.Error, match="over 100 calls deep"):
        kirsch.onnx.load(with_functions("t = local.f75(x) y = local.f0(t)", chain))


@pytest.mark.skipif(onnx.defs.onnx_opset_version() < 29, reason="Gemm takes only matrices")
def test_a_batch_normalization_after_a_gemm_of_rank_3():
    x, w, scale = floats(2, 3, 3), floats(3, 3), np.float32([1, 2, 4])
    body = "g = Gemm(x, w) y = BatchNormalization<epsilon = 0.0>(g, scale, zero, zero, one)"
    model = make_model(
        "(float[2, 3, 3] x) => (float[2, 3, 3] y)", body, 29, w=w, scale=scale, zero=0 * scale, one=scale**0
    )
    assert_allclose(run(model, x=x), x @ w * scale[:, None], 1e-5)


def test_operators_details():
    x = np.arange(4, dtype=np.float32)
    split = make_model("(float[4] x) => (float[2] y)", "y = Split<num_outputs = 2>(x)")
    split.graph.node[0].output.append("")
    assert run(split, x=x).tolist() == [0, 1]
    pool = "y = MaxPool<kernel_shape = [2], strides = [2], pads = [0, 2], ceil_mode = 1>(x)"
    assert run(make_model("(float[1, 1, 4] x) => (float[1, 1, n] y)", pool), x=x[None, None]).tolist() == [
        [[1, 3]]
    ]
    for kind, sign in [("LogSoftmax", -1), ("ReduceLogSumExp", 1)]:
        model = make_model("(float[2] x) => (float[n] y)", f"y = {kind}(x)")
        assert_allclose(run(model, x=np.float32([0, -20]))[0], sign * np.exp(-20), 1e-6)
        assert_matches_onnx_runtime(model, x=np.float32([3, 3]))
    half = make_model("() => (float y)", "y = Cast<to = 1>(c)", c=ml_dtypes.bfloat16(1.5))
    assert run(half) == 1.5


def test_only_an_optional_input_may_have_no_name():
    model = make_model("(float x) => (float y)", "y = Sum(x, x, x)")
    model.graph.node[0].input[1] = ""
    with pytest.raises(kirsch.Error, match="input 2 of Sum node 'y' has no name"):
        kirsch.onnx.load(model)


def test_the_values_that_cast_like_ignores_compile_nothing():
    model = kirsch.onnx.load(
        make_model(
            "(float[6] x, int64 like) => (float[2, 3] y)",
            "s = CastLike(c, like) y = Reshape(x, s)",
            c=[2.0, 3.0],
        )
    )
    assert {model.run({"x": floats(6), "like": np.int64(n)})[0].shape for n in range(3)} == {(2, 3)}
    assert model.compile_count == 1


def adding(count):
    body = "y = Sum(x, " + ", ".join(f"w{n}" for n in range(count)) + ")"
    return make_model(
        "(float[2] x) => (float[2] y)", body, **{f"w{n}": np.float32([n, 1]) for n in range(count)}
    )


def test_bytes_with_an_unused_initializer_of_strings():
    model = adding(3)
    model.graph.initializer.append(helper.make_tensor("labels", TensorProto.STRING, [1], [b"cat"]))
    assert run(model.SerializeToString(), x=np.float32([0, 0])).tolist() == [3, 3]
    with pytest.raises(kirsch.Error, match="not an ONNX model"):
        kirsch.onnx.load(b"model.onnx")
    with pytest.raises(kirsch.Error, match="masked"):
        run(model, x=np.ma.masked_equal(np.float32([0, 1]), 1))


def test_more_external_files_than_may_be_open(tmp_path):
    onnx.save(
        adding(300),
        tmp_path / "m.onnx",
        save_as_external_data=True,
        all_tensors_to_one_file=False,
        size_threshold=0,
    )
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (128, limits[1]))
    try:
        model = kirsch.onnx.load(tmp_path / "m.onnx")
        assert model.run({"x": np.float32([0, 0])})[0].tolist() == [44850, 300]
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    (tmp_path / "w299").write_bytes(bytes(12))
    with pytest.raises(kirsch.Error, match="w299 has changed"):
        pickle.dumps(model)


@pytest.mark.parametrize("is_external", [False, True])
def test_a_pickle_holds_the_whole_model(tmp_path, is_external):
    onnx.save(adding(3), tmp_path / "m.onnx", save_as_external_data=is_external, size_threshold=0)
    saved = pickle.dumps(kirsch.onnx.load(tmp_path / "m.onnx"))
    for path in tmp_path.iterdir():
        path.unlink()
    twice = pickle.loads(pickle.dumps(pickle.loads(saved)))
    assert twice.run({"x": np.float32([1, 0])})[0].tolist() == [4, 3]


def test_pickles_of_format_1_still_open():
    """The model is x * a + b, with strict arithmetic. `a` was in its own file, and `b` in the model's."""
    x = floats(40)
    result = pickle.loads((SAMPLES / "model_1.pickle").read_bytes()).run({"x": x})[0]
    assert_array_equal(result, x * np.linspace(1, 2, 40, dtype=np.float32) + np.float32(0.3))
