"""Narrow and packed weights in ONNX models: they give the right results, and stay narrow."""

import pickle

import ml_dtypes
import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal
from onnx import helper, numpy_helper
from quantised_helpers import (
    PACKED,
    assert_close,
    codes,
    constant_bytes,
    model_of,
    onnx_runtime,
    reference,
    run,
    scales,
    source_of,
)
from test_onnx import floats, make_model

import kirsch
import kirsch.onnx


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
def test_narrow_weights_stay_narrow(widen, constants, use, x, shape):
    inputs = {"x": x}
    model = model_of(f"v = {widen}  {use}", inputs, c=shape, **constants)
    weights = constants["w"]
    size = weights.size // 2 if weights.dtype in PACKED else weights.nbytes
    source = source_of(model, inputs)
    assert constant_bytes(source) <= size + 1000
    assert "Gather" not in use or "< 64" not in source  # Only the rows that are picked are converted.
    assert_close(run(model, inputs)[0], reference(model, inputs)[0])


def test_narrow_constants_still_fold_and_decide_shapes():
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
def test_matmul_n_bits(bits, level, depth, block, zeros):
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


def test_matmul_n_bits_shares_its_activations_and_serves_every_length():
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
def test_gather_block_quantized(dtype, bits, axes, has_zeros):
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
