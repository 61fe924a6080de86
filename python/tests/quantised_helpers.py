"""Small quantised models, their oracles, and what their translations hold."""

import re
import tempfile
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
from numpy.testing import assert_allclose, assert_array_equal
from onnx import helper
from onnx.reference import ReferenceEvaluator
from test_onnx import floats, make_model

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


def source_of(model, inputs):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        onnx.save(model, folder / "m.onnx")
        shapes = [f"--shape={key}={','.join(map(str, x.shape))}" for key, x in inputs.items()]
        assert main([str(folder / "m.onnx"), "-o", str(folder / "out"), *shapes]) == 0
        return (folder / "out/model.kir").read_text()


def integer_sums(source):
    return len(re.findall(r"= i32\(sum\[", source))


def constant_bytes(source):
    declared = re.findall(r"^const \w+: [a-z]+(\d+)\[(.*)\]", source, re.MULTILINE)
    return sum(
        int(bits) // 8 * np.prod(list(map(int, re.findall(r"\d+", shape)))) for bits, shape in declared
    )
