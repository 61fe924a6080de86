"""Quantised models and narrow weights, against NumPy, the reference evaluator and, for its own operators,
ONNX Runtime."""

import pickle
import re
from functools import partial
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnxruntime import quantization
from test_onnx import convolutional_model, floats, make_model

import kirsch
import kirsch.onnx
from kirsch.onnx.__main__ import main

PACKED = [ml_dtypes.int4, ml_dtypes.uint4, ml_dtypes.int2, ml_dtypes.uint2]
BYTES = [np.uint8, np.int8]


def codes(dtype, *shape, seed=0):
    """A third of them are at the type's ends."""
    generator, info = np.random.default_rng([seed, *shape]), ml_dtypes.iinfo(dtype)
    values = generator.integers(info.min, info.max, shape, endpoint=True)
    ends = generator.choice([info.min, info.max], shape)
    return np.where(generator.random(shape) < 1 / 3, ends, values).astype(dtype)


def scales(*shape, seed=0, size=0.02):
    return np.asarray(size * (0.5 + np.abs(floats(*shape, seed=seed))), np.float32)


def model_of(body, inputs, outputs="y", opset=25, **constants):
    """Each input has the type of its array, and any shape."""
    model = make_model(f"() => ({', '.join(outputs.split())})", body, opset, **constants)
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    for name, array in inputs.items():
        code = helper.np_dtype_to_tensor_dtype(array.dtype)
        model.graph.input.append(helper.make_tensor_value_info(name, code, [None] * array.ndim))
    return model


def run(model, inputs):
    return kirsch.onnx.load(model).run(inputs)


def reference(model, inputs):
    return ReferenceEvaluator(model).run(None, inputs)


def onnx_runtime(model, inputs):
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)


def assert_same(model, inputs):
    for actual, expected in zip(run(model, inputs), reference(model, inputs), strict=True):
        assert_array_equal(actual, expected, strict=True)


def assert_close(actual, expected, tolerance=1e-5):
    """Floats to a share of their scale. Codes may differ by one, where a tie was near."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    actual, wanted = actual.astype(float), expected.astype(float)
    if expected.dtype.kind in "iu":
        assert_allclose(actual, wanted, 0, 1)
        assert (actual != wanted).sum() <= 1 + expected.size // 50
    else:
        assert_allclose(actual, wanted, 0, tolerance * np.abs(wanted).max(initial=0))


@pytest.fixture
def source_of(tmp_path):
    def translate(model, inputs):
        onnx.save(model, tmp_path / "m.onnx")
        shapes = [f"--shape={name}={','.join(map(str, x.shape))}" for name, x in inputs.items()]
        assert main([str(tmp_path / "m.onnx"), "-o", str(tmp_path / "out"), *shapes]) == 0
        return (tmp_path / "out/model.kir").read_text()

    return translate


def integer_sums(source):
    return len(re.findall(r"= i32\(sum\[", source))


def constant_bytes(source):
    declared = re.findall(r"^const \w+: [a-z]+(\d+)\[(.*)\]", source, re.MULTILINE)
    return sum(
        int(bits) // 8 * np.prod(list(map(int, re.findall(r"\d+", shape)))) for bits, shape in declared
    )


@pytest.mark.parametrize("dtype", [*BYTES, np.int16, np.uint16, *PACKED])
@pytest.mark.parametrize(
    ("attributes", "shape"),
    [
        ("", ()),
        ("<axis = -1>", (40,)),
        ("<axis = 1, block_size = 4>", (3, 3, 40)),
        ("<axis = 2, block_size = 8>", (3, 11, 5)),
    ],
)
def test_quantise_and_dequantise(dtype, attributes, shape):
    scale = 2 ** np.round(floats(*shape))  # So that there are ties.
    x = np.round(floats(3, 11, 40) * ml_dtypes.iinfo(dtype).max * 2) / 2
    body = f"""q = QuantizeLinear{attributes}(x, s, z)  y = DequantizeLinear{attributes}(q, t, z)
    u = DequantizeLinear{attributes}(w, t, z)  v = DequantizeLinear{attributes}(given, t)"""
    inputs = {"x": x, "given": codes(dtype, 3, 11, 40, seed=1)}
    constants = {"s": scale, "t": scales(*shape), "z": codes(dtype, *shape), "w": codes(dtype, 3, 11, 40)}
    assert_same(model_of(body, inputs, "q y u v", **constants), inputs)


def test_an_empty_axis_has_no_blocks():
    inputs = {"x": codes(np.int8, 4, 0)}
    model = model_of("y = DequantizeLinear<block_size = 4>(x, s)", inputs, s=scales(4, 0))
    assert run(model, inputs)[0].shape == (4, 0)


def test_quantising_saturates_and_divides_in_the_precision_asked_for():
    inputs = {"x": np.float32([np.inf, -np.inf, 3e38, -1e10, 2049, 4099])}
    body = """y = QuantizeLinear<output_dtype = 5>(x, s)
    z = QuantizeLinear<output_dtype = 5, precision = 10>(x, s)"""
    y, z = run(model_of(body, inputs, "y z", s=np.float32(1)), inputs)
    assert y.tolist() == [32767, -32768, 32767, -32768, 2049, 4099]
    assert z.tolist() == [32767, -32768, 32767, -32768, 2048, 4100]


@pytest.mark.parametrize(
    "x", [floats(5, 37), -(floats(9) ** 2), floats(2, 3) ** 2, np.zeros(4, np.float32), floats()]
)
def test_dynamic_quantisation(x):
    inputs = {"x": np.asarray(x)}
    assert_same(model_of("y, s, z = DynamicQuantizeLinear(x)", inputs, "y s z"), inputs)


def test_a_dynamic_quantisation_is_shared_and_serves_every_length(source_of):
    body = """q, s, z = DynamicQuantizeLinear(x)  again, t, u = DynamicQuantizeLinear(x)
    a = MatMulInteger(q, w, z, zeros)  b = MatMulInteger(again, v, u)  y = Add(a, b)"""
    weights = {name: codes(np.int8, 24, 9, seed=seed) for seed, name in enumerate("wv")}
    model = make_model("(float[n, 24] x) => (int32[n, 9] y)", body, zeros=np.zeros(9, np.int8), **weights)
    source = source_of(model, {})
    assert source.count("max[") == 1 and integer_sums(source) == 2 and "zeros" not in source
    loaded = kirsch.onnx.load(model)
    for rows in range(9, 20):
        inputs = {"x": floats(rows, 24)}
        assert_array_equal(loaded.run(inputs)[0], reference(model, inputs)[0])
    assert loaded.compile_count <= 2
    assert loaded.run({"x": floats(0, 24)})[0].shape == (0, 9)


@pytest.mark.parametrize(("left", "right"), [(a, b) for a in BYTES for b in BYTES])
@pytest.mark.parametrize(
    ("a_shape", "b_shape", "rows", "columns"),
    [
        ((7, 67), (67, 7), (7,), (7,)),
        ((2, 1, 5, 8), (3, 8, 4), (2, 1, 5, 1), (3, 1, 4)),
        ((8,), (3, 8, 4), (), (3, 1, 4)),
        ((2, 5, 8), (8,), (2, 5, 1), (1,)),
    ],
)
def test_integer_matrix_products(left, right, a_shape, b_shape, rows, columns):
    a, b = codes(left, *a_shape), codes(right, *b_shape, seed=1)
    za, zb, sa, sb = (
        codes(left, *rows),
        codes(right, *columns, seed=2),
        scales(*rows),
        scales(*columns, seed=1),
    )
    body = "i = MatMulInteger(a, b, za, zb)  y = QLinearMatMul(a, sa, za, b, sb, zb, sy, zy)"
    inputs = {"a": a, "za": za}
    constants = {"b": b, "zb": zb, "sa": sa, "sb": sb, "sy": np.float32(0.7), "zy": left(3)}
    sums, y = run(model_of(body, inputs, "i y", **constants), inputs)
    by_row = (-1, 1) if len(rows) == 1 else rows
    x, w = a.astype(np.int32) - za.reshape(by_row), b.astype(np.int32) - zb
    assert_array_equal(sums, x @ w, strict=True)
    steps = np.round((x * sa.reshape(by_row)) @ (w * sb) / 0.7) + 3
    assert_close(y, np.clip(steps, np.iinfo(left).min, np.iinfo(left).max).astype(left))


@pytest.mark.parametrize(("left", "right"), [(np.uint8, np.int8), (np.int8, np.uint8)])
@pytest.mark.parametrize(
    ("attributes", "shape"),
    [
        ("<pads = [1, 0, 2, 1], strides = [1, 2]>", (5, 6, 3, 3)),
        ("", (7, 6, 1, 1)),
        ('<group = 6, auto_pad = "SAME_UPPER">', (6, 1, 3, 3)),
        ("<group = 2, dilations = [2, 1], pads = [1, 1, 1, 1]>", (4, 3, 2, 3)),
    ],
)
def test_integer_convolutions(left, right, attributes, shape):
    body = f"""i = ConvInteger{attributes}(x, w, given, zw)
    y = QLinearConv{attributes}(x, sx, zx, w, sw, zw, sy, zy, bias)"""
    inputs = {"x": codes(left, 2, 6, 7, 9), "given": np.array(100, left)}
    constants = {"w": codes(right, *shape), "zw": codes(right, shape[0]), "sw": scales(shape[0])}
    constants |= {"sx": scales(), "zx": left(127), "sy": np.float32(0.5), "zy": left(9)}
    model = model_of(body, inputs, "i y", bias=codes(np.int16, shape[0]).astype(np.int32), **constants)
    (sums, y), (expected_sums, expected) = run(model, inputs), reference(model, inputs)
    assert_array_equal(sums, expected_sums, strict=True)
    assert_close(y, expected)


def qdq_network():
    def through(source, result, n):
        return f"""{result}q = QuantizeLinear({source}, s{n}, z{n})
        {result} = DequantizeLinear({result}q, s{n}, z{n})"""

    body = f"""{through("x", "a", 0)}
    k1 = DequantizeLinear<axis = 0>(w1, t1)  c1 = DequantizeLinear<axis = 0>(b1, u1)
    b = Conv<pads = [1, 1, 1, 1]>(a, k1, c1)  r = Relu(b)  {through("r", "c", 1)}
    d = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(c)  {through("d", "e", 1)}
    p = Pad(e, pads)  k2 = DequantizeLinear(w2, s0)  f = Conv(p, k2)  {through("f", "g", 2)}
    h = Concat<axis = 1>(e, g)  {through("h", "i", 2)}
    j = Transpose<perm = [0, 2, 3, 1]>(i)  l = Flatten(j)
    k3 = DequantizeLinear<axis = 0>(w3, t3, z3)  c3 = DequantizeLinear<axis = 0>(b3, u3)
    m = Gemm<transB = 1>(l, k3, c3)  y = QuantizeLinear(m, s4, z0)"""
    # With powers of two, the reference's floats are exact too.
    steps = {"s0": np.float32(2**-6), "s1": np.float32(2**-3), "s2": np.float32(2), "s4": np.float32(32)}
    t1, t3 = (2 ** np.round(floats(count) / 2 - 6) for count in (16, 10))
    return make_model(
        "(float[batch, 3, 6, 6] x) => (uint8[batch, 10] y)",
        body,
        **steps,
        **{"z0": np.uint8(120), "z1": np.uint8(0), "z2": np.int8(-5), "z3": codes(np.uint8, 10)},
        **{
            "w1": codes(np.int8, 16, 3, 3, 3),
            "w2": codes(np.int8, 16, 16, 3, 3),
            "w3": codes(np.uint8, 10, 288),
        },
        **{"t1": t1, "u1": t1 * steps["s0"], "b1": codes(np.int16, 16).astype(np.int32)},
        **{"t3": t3, "u3": t3 * steps["s2"], "b3": codes(np.int8, 10).astype(np.int32)},
        pads=[0, 0, 1, 1] * 2,
    )


def test_a_qdq_graph_runs_in_integers(source_of):
    model = qdq_network()
    source = source_of(model, {})
    assert integer_sums(source) == source.count("sum[") == 3
    assert not re.search("[if]64", source) and constant_bytes(source) < 6200
    assert "u8(max[" in source
    # Only the input, and the one part that changes its scale to be concatenated, are divided.
    assert source.count(" / ") == 2
    loaded = kirsch.onnx.load(model)
    for batch in (9, 10, 11, 12):
        inputs = {"x": floats(batch, 3, 6, 6)}
        assert_array_equal(loaded.run(inputs)[0], reference(model, inputs)[0])
    assert loaded.compile_count <= 2


@pytest.mark.parametrize(
    ("between", "constants", "is_integer"),
    [
        ("b = DequantizeLinear(w, s, z)", {"s": scales(32), "z": codes(np.int8, 32)}, True),
        ("b = DequantizeLinear(v, s)", {"v": codes(ml_dtypes.int4, 48, 32), "s": scales(32)}, True),
        (
            "d = DequantizeLinear<axis = 0>(v, s)  r = Reshape(d, c)  b = Transpose(r)",
            {"v": codes(np.int8, 32, 6, 8), "s": scales(32), "c": [32, 48]},
            True,
        ),
        ("d = DequantizeLinear(w, s)  b, e = Split<axis = 1, num_outputs = 2>(d)", {"s": -scales()}, True),
        ("b = DequantizeLinear<axis = 0>(w, s)", {"s": scales(48)}, False),
        ("b = DequantizeLinear<axis = 0, block_size = 16>(w, s)", {"s": scales(3, 32)}, False),
        ("b = DequantizeLinear(v, s)", {"v": codes(np.int16, 48, 32), "s": scales()}, False),
    ],
)
def test_a_product_is_of_integers_only_where_that_is_exact(source_of, between, constants, is_integer):
    inputs = {"x": codes(np.uint8, 2, 5, 48)}
    body = f"a = DequantizeLinear<axis = 1>(x, sx, zx)  {between}  y = MatMul(a, b)"
    model = model_of(body, inputs, w=codes(np.int8, 48, 32), sx=scales(5), zx=codes(np.uint8, 5), **constants)
    assert integer_sums(source_of(model, inputs)) == is_integer
    assert_close(run(model, inputs)[0], reference(model, inputs)[0])


@pytest.mark.parametrize(("depth", "bias", "bias_scale"), [(40000, 0, 1), (8, 2**31 - 1, 1), (8, 1000, 3)])
def test_a_qdq_sum_does_not_overflow_or_mistake_its_bias(depth, bias, bias_scale):
    inputs = {"x": np.full((1, depth), 255, np.uint8)}
    body = "a = DequantizeLinear(x, s)  b = Transpose(a)  c = DequantizeLinear(i, t)  y = Gemm(a, b, c)"
    model = model_of(body, inputs, s=np.float32(1), t=np.float32(bias_scale), i=np.int32([bias]))
    assert_allclose(run(model, inputs)[0], [[255.0**2 * depth + bias * bias_scale]], 1e-4)


@pytest.mark.parametrize(
    "after",
    [
        "r = Relu(p)  y = QuantizeLinear(r, negative, z)",
        "r = Relu(p)  t = Transpose(r)  y = QuantizeLinear<axis = 0>(t, each)",
        "r = Pad(p, pads)  y = QuantizeLinear(r, s, z)",
        "r = Relu(p)  y = Gather<axis = 1>(r, pads)",
    ],
)
@pytest.mark.parametrize("bias", [floats(), floats(6), floats(4, 6)])
def test_what_follows_a_scaled_sum(after, bias):
    inputs = {"x": codes(np.int8, 4, 9), "w": codes(np.int8, 9, 6)}
    body = f"a = DequantizeLinear(x, s, z)  b = DequantizeLinear(w, s)  p = Gemm(a, b, c)  {after}"
    steps = {"s": np.float32(0.0113), "negative": np.float32(-0.07), "each": scales(6)}
    model = model_of(body, inputs, c=bias, z=np.int8(5), pads=[1, 0, 0, 2], **steps)
    assert_close(run(model, inputs)[0], reference(model, inputs)[0])


@pytest.mark.parametrize("form", ["dynamic", "QDQ", "QOperator"])
def test_the_files_of_onnx_runtimes_quantiser(tmp_path, source_of, form):
    path, inputs = tmp_path / "quantised.onnx", {"x": floats(2, 3, 9, 11)}
    options = {"weight_type": quantization.QuantType.QUInt8}
    if form == "dynamic":
        quantization.quantize_dynamic(convolutional_model(), path, **options)
    else:
        reader = SimpleNamespace(get_next=partial(next, iter([inputs]), None))
        options |= {"quant_format": quantization.QuantFormat[form], "activation_type": options["weight_type"]}
        quantization.quantize_static(convolutional_model(), path, reader, **options)
    model = onnx.load(path)
    assert integer_sums(source_of(model, {})) == 4
    assert_close(run(model, inputs)[0], onnx_runtime(model, inputs)[0], 0.02)


@pytest.mark.parametrize("function", ["Relu", "MaxPool<kernel_shape = [2]>"])
@pytest.mark.parametrize("scale", [0.5, -0.5])
def test_a_negative_scale_reverses_the_order_of_codes(function, scale):
    inputs = {"x": codes(np.int8, 1, 3, 9)}
    body = f"a = DequantizeLinear(x, s, z)  y = {function}(a)"
    assert_same(model_of(body, inputs, s=np.float32(scale), z=np.int8(7)), inputs)


@pytest.mark.parametrize(
    ("widen", "constants"),
    [
        ("Cast<to = 1>(w)", {"w": floats(64, 48).astype(np.float16)}),
        ("Cast<to = 1>(w)", {"w": floats(64, 48).astype(ml_dtypes.bfloat16)}),
        ("DequantizeLinear<axis = 0>(w, s)", {"w": codes(np.int8, 64, 48), "s": scales(64)}),
        ("DequantizeLinear(w, s)", {"w": codes(ml_dtypes.int4, 64, 48), "s": scales()}),
        (
            "DequantizeLinear<block_size = 16>(w, s, z)",
            {"w": codes(ml_dtypes.uint4, 64, 48), "s": scales(64, 3), "z": codes(ml_dtypes.uint4, 64, 3)},
        ),
    ],
)
@pytest.mark.parametrize(
    ("use", "x", "shape"),
    [
        ("y = MatMul(x, v)", floats(3, 64), []),
        ("y = Gemm<transB = 1>(x, v)", floats(3, 48), []),
        ("r = Reshape(v, c)  t = Transpose(r)  y = MatMul(x, t)", floats(3, 96), [32, 96]),
        ("r = Reshape(v, c)  y = Conv(x, r)", floats(1, 12, 4, 3), [64, 12, 2, 2]),
        ("a, b = Split<axis = 1, num_outputs = 2>(v)  y = MatMul(x, b)", floats(3, 64), []),
        ("y = Gather(v, x)", np.array([[0, -1, 63, -64, 5]]), []),
    ],
)
def test_narrow_weights_stay_narrow(source_of, widen, constants, use, x, shape):
    inputs = {"x": x}
    model = model_of(f"v = {widen}  {use}", inputs, c=shape, **constants)
    weights = constants["w"]
    size = weights.size // 2 if weights.dtype in PACKED else weights.nbytes
    source = source_of(model, inputs)
    assert constant_bytes(source) <= size + 1000
    assert "Gather" not in use or "< 64" not in source  # Only the rows that are picked are converted.
    assert_close(run(model, inputs)[0], reference(model, inputs)[0])


def test_narrow_constants_still_fold_and_decide_shapes(source_of):
    body = """v = Cast<to = 1>(w)  t = Transpose(v)  p = MatMul(v, t)  a = Add(x, p)
    d = DequantizeLinear(q, s)  c = Cast<to = 7>(d)  y = Reshape(a, c)"""
    inputs = {"x": floats(40, 40)}
    model = model_of(body, inputs, w=floats(40, 40).astype(np.float16), q=np.uint8([10, 40]), s=np.float32(2))
    assert "sum[" not in source_of(model, inputs)
    assert_close(run(model, inputs)[0], reference(model, inputs)[0])


def test_packed_tensors_in_every_place_that_a_file_has(tmp_path):
    values = codes(ml_dtypes.int4, 35, 31)
    listed = helper.make_tensor("listed", onnx.TensorProto.INT4, values.shape, values.astype(int).ravel())
    model = model_of(
        "y = DequantizeLinear(w, s)  z = Cast<to = 1>(listed)", {}, "y z", w=values, s=np.float32(1)
    )
    model.graph.initializer.append(listed)
    for is_external in (False, True):
        onnx.save(model, tmp_path / "m.onnx", save_as_external_data=is_external, size_threshold=100)
        for output in pickle.loads(pickle.dumps(kirsch.onnx.load(tmp_path / "m.onnx"))).run({}):
            assert_array_equal(output, values.astype(np.float32))
    short = model_of("y = Cast<to = 1>(w)", {}, w=values)
    short.graph.initializer[0].raw_data = numpy_helper.from_array(values[1:]).raw_data
    with pytest.raises(kirsch.Error, match=r"the data of 'w' is not that of i4\[35, 31\]"):
        run(short, {})


def packed(fields, bits):
    """Along the last axis, which is filled up to whole bytes."""
    count = 8 // bits
    fields = np.pad(fields, [(0, 0)] * (fields.ndim - 1) + [(0, -fields.shape[-1] % count)])
    return (fields.reshape(*fields.shape[:-1], -1, count) << np.arange(0, 8, bits)).sum(-1).astype(np.uint8)


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("level", [0, 4])
@pytest.mark.parametrize(
    ("depth", "block", "zeros"), [(64, 32, ""), (128, 16, "packed"), (75, 32, "packed"), (40, 16, "float")]
)
def test_matmul_n_bits(source_of, bits, level, depth, block, zeros):
    columns, blocks = 19, -(-depth // block)
    q, z = (codes(np.uint8, columns, blocks, n) >> (8 - bits) for n in (block, 1))
    s, bias = scales(columns, blocks) * np.sign(floats(columns, blocks, seed=1)), floats(columns)
    z = {"": np.full_like(z, 2 ** (bits - 1)), "packed": z, "float": z + np.float32(0.25)}[zeros]
    stored = packed(z[..., 0], bits).ravel() if zeros == "packed" else z[..., 0]
    attributes = f"K = {depth}, N = {columns}, bits = {bits}, block_size = {block}, accuracy_level = {level}"
    body = f"y = com.microsoft.MatMulNBits<{attributes}>(x, w, s, {'z' * bool(zeros)}, , bias)"
    x = floats(2, 3, depth)
    x[0, 1, :block] = 0
    model = model_of(body, {"x": x}, w=packed(q, bits), s=s.ravel() if zeros else s, bias=bias, z=stored)
    actual = run(model, {"x": x})[0]

    rows = np.pad(x, [(0, 0), (0, 0), (0, -depth % block)]).reshape(2, 3, blocks, block)
    is_integer = level == 4 and zeros != "float"
    if is_integer:
        top = np.maximum(np.abs(rows).max(-1, keepdims=True), np.float32(1e-20))
        rows = np.round(rows * (127 / top)) * (top / 127)
    expected = np.einsum("ijbk,nbk->ijn", rows, (q.astype(float) - z) * s[..., None]) + bias
    assert_close(actual, expected.astype(np.float32))
    if bits == 4:
        assert_close(actual, onnx_runtime(model, {"x": x})[0], 1e-4)
    source = source_of(model, {"x": x})
    assert (
        "f32(sum[k" in source
    ) == is_integer and f"const w: u8[19, {blocks}, {block * bits // 8}]" in source


def test_matmul_n_bits_shares_its_activations_and_serves_every_length(source_of):
    node = "com.microsoft.MatMulNBits<K = 64, N = 8, block_size = 32, accuracy_level = 4>"
    weights = {"w": codes(np.uint8, 8, 2, 16), "v": codes(np.uint8, 8, 2, 16, seed=1), "s": scales(8, 2)}
    body = f"a = {node}(x, w, s)  b = {node}(x, v, s)  y = Add(a, b)"
    model = make_model("(float[1, n, 64] x) => (float[1, n, 8] y)", body, **weights)
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    assert source_of(model, {}).count("max[") == 1
    loaded = kirsch.onnx.load(model)
    for length in range(9, 14):
        inputs = {"x": floats(1, length, 64)}
        assert_close(loaded.run(inputs)[0], onnx_runtime(model, inputs)[0], 1e-4)
    assert loaded.compile_count <= 2


@pytest.mark.parametrize(
    ("level", "dtype", "more"),
    [
        *((level, np.float32, {}) for level in (1, 2, 3)),
        *((level, np.float16, {}) for level in (0, 4)),
        (0, np.float32, {"w": np.zeros((0, 4, 8), np.uint8)}),
    ],
)
def test_other_forms_of_matmul_n_bits(level, dtype, more):
    inputs = {"x": floats(3, 64).astype(dtype)}
    attributes = f"K = 64, N = 8, block_size = 16, accuracy_level = {level}"
    body = f"y = com.microsoft.MatMulNBits<{attributes}>(x, w, s)"
    model = model_of(body, inputs, **{"w": codes(np.uint8, 8, 4, 8), "s": scales(8, 4).astype(dtype)} | more)
    assert_close(run(model, inputs)[0], onnx_runtime(model, inputs)[0], 1e-2 if dtype == np.float16 else 1e-5)


def test_matmul_n_bits_with_a_block_for_each_row_of_weights():
    q, z, s = codes(np.uint8, 8, 60) >> 4, codes(np.uint8, 8, 4) >> 4, scales(8, 4)
    inputs, groups = {"x": floats(3, 60)}, np.arange(60, dtype=np.int32) * 7 % 4
    body = "y = com.microsoft.MatMulNBits<K = 60, N = 8, block_size = 16, accuracy_level = 4>(x, w, s, z, g)"
    model = model_of(body, inputs, w=packed(np.pad(q, [(0, 0), (0, 4)]), 4), s=s, z=packed(z, 4), g=groups)
    assert_close(run(model, inputs)[0], inputs["x"] @ ((np.float32(q) - z[:, groups]) * s[:, groups]).T)


@pytest.mark.parametrize("has_zeros", [False, True])
@pytest.mark.parametrize(
    ("dtype", "bits", "axes"),
    [
        *((np.uint8, bits, (0, 1)) for bits in (2, 4, 8)),
        (ml_dtypes.int4, 4, (0, 0)),
        (ml_dtypes.uint4, 4, (1, 1)),
    ],
)
def test_gather_block_quantized(source_of, dtype, bits, axes, has_zeros):
    shape, blocks = (40, 48), [(3, 48), (40, 3)][axes[1]]
    data, zeros = codes(dtype, *shape), codes(dtype, *blocks)
    if dtype == np.uint8:
        data, zeros = (packed(fields >> (8 - bits), bits) for fields in (data, zeros))
    attributes = f"bits = {bits}, block_size = 16, gather_axis = {axes[0]}, quantize_axis = {axes[1]}"
    body = f"y = com.microsoft.GatherBlockQuantized<{attributes}>(w, x, s{', z' * has_zeros})"
    inputs = {"x": np.array([[0, 39, -1], [-40, -9, 99]])}
    model = model_of(body, inputs, w=data, s=scales(*blocks), z=zeros)
    assert_close(run(model, inputs)[0], onnx_runtime(model, inputs)[0])
    assert constant_bytes(source_of(model, inputs)) <= 40 * 48 * bits // 8 + 5 * np.prod(blocks) + 1


@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize(
    "node",
    [
        "QLinearAdd(x, s, z, row, t, z, u, z)",
        "QLinearMul(x, s, z, row, t, z, u)",
        "QLinearSigmoid(x, s, , fine, z)",
        "QLinearLeakyRelu<alpha = 0.3>(x, s, z, t, z)",
        "QLinearSoftmax<opset = 13, axis = 1>(x, s, z, fine, z)",
        "QLinearSoftmax<opset = 11, axis = 2>(x, s, z, fine, z)",
        "QLinearGlobalAveragePool<channels_last = 0>(x, s, z, t, z)",
        "QLinearAveragePool<kernel_shape = [2, 3], pads = [1, 1, 0, 1]>(x, s, z, t, z)",
        "QLinearConcat<axis = 1>(t, z, x, s, z, x, t, z)",
        "QLinearWhere(mask, x, s, z, row, t, z, t, z)",
        "DequantizeLinear<axis = -1>(x, each)",
    ],
)
def test_onnx_runtimes_quantised_functions(dtype, node):
    inputs = {"x": codes(dtype, 2, 3, 5, 7)}
    steps = {
        "s": np.float32(0.0213),
        "t": np.float32(0.0171),
        "u": np.float32(0.0533),
        "fine": np.float32(1 / 256),
    }
    more = {"z": dtype(11), "row": codes(dtype, 7), "mask": floats(5, 1) > 0, "each": scales(7)}
    model = model_of(f"y = com.microsoft.{node}", inputs, **steps, **more)
    assert_close(run(model, inputs)[0], onnx_runtime(model, inputs)[0])


# The weights are unsigned, since ONNX Runtime's products of u8 and i8 saturate on some machines.
@pytest.mark.parametrize(
    "node",
    [
        "QGemm<transB = 1, alpha = 0.5>(x, s, z, w, each, zeros, c, u, z)",
        "QGemm<transA = 1>(x, s, z, w, s, z)",
        "MatMulIntegerToFloat(x, w, s, each, z, zeros, each)",
        "DynamicQuantizeMatMul(f, w, each, zeros, each)",
    ],
)
def test_onnx_runtimes_quantised_products(node):
    inputs = {"x": codes(np.uint8, 12, 12), "f": floats(2, 5, 12)}
    constants = {"w": codes(np.uint8, 12, 12, seed=1), "zeros": codes(np.uint8, 12), "each": scales(12)}
    constants |= {
        "s": scales(),
        "z": np.uint8(99),
        "u": np.float32(0.4),
        "c": np.arange(12, dtype=np.int32) * 999,
    }
    model = model_of(f"y = com.microsoft.{node}", inputs, **constants)
    assert_close(run(model, inputs)[0], onnx_runtime(model, inputs)[0])


@pytest.mark.parametrize(
    ("node", "wording"),
    [
        ("QuantizeLinear(x, three)", r"QuantizeLinear node 'y', .* one value, or a list of 16, not \[3\]"),
        ("QuantizeLinear<axis = 2>(x, three)", "axis 2 is out of range"),
        ("QuantizeLinear<block_size = 8>(x, three)", r"for blocks of 8, its scale must have shape \[4, 2\]"),
        ("QuantizeLinear<block_size = -1>(x, three)", "its block_size, -1, must be positive"),
        ("QuantizeLinear<output_dtype = 2>(x, s, signed)", "its zero point must be u8, not i8"),
        ("QuantizeLinear<output_dtype = 17>(x, s)", "does not have:\n  the type float8e4m3fn"),
        ("Cast<to = 22>(x)", "does not have:\n  Cast to int4"),
        ("DequantizeLinear(x, s)", "DequantizeLinear node 'y', .* its data must be .*, not f32"),
        ("DequantizeLinear(q, s, signed)", "its zero point must be u8, not i8"),
        ("MatMulInteger(q, q)", "MatMulInteger node 'y', .* 16 columns, but the second has 4 rows"),
        ("MatMulInteger(q, q, q)", r"its first zero point, of shape \[4, 16\], must broadcast to \[4, 1\]"),
        ("MatMulInteger(x, q)", "its operands must be i8 or u8, not f32"),
        ("ConvInteger(w, w, q)", r"ConvInteger node 'y', .* data's zero point must have one value"),
        ("QLinearMatMul(q, s, , q, s, signed, s, signed)", "input 3 of QLinearMatMul node 'y' has no name"),
        (
            "com.microsoft.MatMulNBits<K = 16, N = 4, block_size = 16, bits = 3>(x, w, s)",
            "MatMulNBits with bits=3",
        ),
        ("com.microsoft.MatMulNBits<K = 16, N = 4, block_size = 24>(x, w, s)", "24, must be a power of two"),
        ("com.microsoft.MatMulNBits<K = 32, N = 4, block_size = 16>(x, w, s)", "must have K = 32 elements"),
        (
            "com.microsoft.MatMulNBits<K = 16, N = 4, block_size = 16>(x, w, three)",
            r"scales must have shape \[4, 1\]",
        ),
        ("com.microsoft.MatMulNBits<K = 16, block_size = 16>(x, w, s)", "the attribute N of .* is missing"),
    ],
)
def test_faults_name_their_node(node, wording):
    inputs = {"x": floats(4, 16), "q": codes(np.uint8, 4, 16)}
    constants = {"s": scales(), "three": scales(3), "signed": np.int8(1), "w": codes(np.uint8, 4, 1, 8)}
    with pytest.raises(kirsch.Error, match=wording):
        run(model_of(f"y = {node}", inputs, **constants), inputs)
