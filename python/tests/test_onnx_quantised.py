"""Quantised operators, against NumPy, the reference evaluator and, for its own operators, ONNX Runtime."""

import re
from functools import partial
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnxruntime import quantization
from quantised_helpers import (
    BYTES,
    PACKED,
    assert_close,
    assert_same,
    codes,
    constant_bytes,
    integer_sums,
    model_of,
    onnx_runtime,
    reference,
    run,
    scales,
    source_of,
)
from test_onnx import convolutional_model, floats, make_model

import kirsch
import kirsch.onnx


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


def test_a_dynamic_quantisation_is_shared_and_serves_every_length():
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


def test_a_qdq_graph_runs_in_integers():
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
def test_a_product_is_of_integers_only_where_that_is_exact(between, constants, is_integer):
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
def test_the_files_of_onnx_runtimes_quantiser(tmp_path, form):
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
