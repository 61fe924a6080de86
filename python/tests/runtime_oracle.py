"""Holds small models against ONNX Runtime."""

import numpy as np
import onnxruntime
from onnx import helper, numpy_helper

import kirsch.onnx

onnxruntime.set_default_logger_severity(4)


def runtime_session(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def assert_same(actual, expected, tolerance=1e-4):
    if isinstance(expected, list):
        assert isinstance(actual, list) and len(actual) == len(expected)
        for one, other in zip(actual, expected, strict=True):
            assert_same(one, other, tolerance)
    else:
        np.testing.assert_allclose(actual, expected, tolerance, tolerance, strict=True)


def assert_runs_as_runtime(model, *feeds, tolerance=1e-4):
    """Returns the loaded model."""
    loaded, session = kirsch.onnx.load(model), runtime_session(model)
    for feed in feeds:
        assert_same(loaded.run(feed), session.run(None, feed), tolerance)
    return loaded


def assert_node_runs_as_runtime(rng, kind, inputs, output_count=1, opset=21, **attributes):
    """An input may be None. By chance, the first has an open shape, and each other is a constant."""
    domain, _, op_type = kind.rpartition(".")
    names = ["" if x is None else f"x{n}" for n, x in enumerate(inputs)]
    given = {name: np.asarray(x) for name, x in zip(names, inputs, strict=True) if name}
    feed = {name: x for name, x in given.items() if name == "x0" or rng.random() < 0.5}
    opened = rng.choice(["x0", "none", "none"])
    outputs = [f"y{n}" for n in range(output_count)]
    graph = helper.make_graph(
        [helper.make_node(op_type, names, outputs, domain=domain, **attributes)],
        "node",
        [
            helper.make_tensor_value_info(
                name,
                helper.np_dtype_to_tensor_dtype(x.dtype),
                [None if name == opened else n for n in x.shape],
            )
            for name, x in feed.items()
        ],
        list(map(helper.make_empty_tensor_value_info, outputs)),
        [numpy_helper.from_array(x, name) for name, x in given.items() if name not in feed],
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    try:
        assert_runs_as_runtime(helper.make_model(graph, opset_imports=opsets, ir_version=10), feed)
    except Exception as error:
        shapes = {name: x.tolist() if x.size < 9 else x.shape for name, x in given.items()}
        raise AssertionError(f"{kind} of {shapes}, with {attributes} and the inputs {list(feed)}") from error
