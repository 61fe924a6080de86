"""InferenceSession beside ONNX Runtime's, the options of `load`, and profiles."""

import pickle
import sqlite3
from contextlib import closing

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper
from runtime_oracle import assert_same
from test_onnx import convolutional_model, floats, make_model

import kirsch
import kirsch.onnx


def described_model():
    model = make_model(
        "(float[batch, 3] x, float[batch, ?] z, float[3] bias) => (float[batch, 3] y, int64[?, ?] positive)",
        "a = Mul(x, scale)  y = Add(a, bias)  positive = NonZero(z)",
        bias=floats(3),
        scale=floats(3, seed=1),
    )
    model.producer_name, model.doc_string, model.model_version, model.graph.doc_string = (
        "tests",
        "All.",
        3,
        "One.",
    )
    helper.set_model_props(model, {"labels": "cat,dog"})
    return model


def use(runtime, source):
    """A program that is written for ONNX Runtime."""
    options = runtime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.execution_mode = runtime.ExecutionMode.ORT_SEQUENTIAL
    options.log_severity_level = 3
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    providers = [name for name in runtime.get_available_providers() if name.startswith("CPU")]
    session = runtime.InferenceSession(source, sess_options=options, providers=[(providers[0], {})])
    values = [*session.get_inputs(), session.get_outputs()[0], *session.get_overridable_initializers()]
    meta = session.get_modelmeta()
    fields = "producer_name graph_name domain description graph_description version custom_metadata_map"
    facts = [[(v.name, v.type, v.shape) for v in values], [getattr(meta, name) for name in fields.split()]]
    feed = {"x": floats(2, 3), "z": floats(4, 5)}  # Their batches differ.
    results = [
        session.run(None, feed),
        session.run(["positive", "y"], feed | {"bias": floats(3, seed=2)}),
        session.run(output_names=["y"], input_feed=feed | {"x": [[1, 2, 3]]}),
        session.run([], feed | {"x": np.asfortranarray(floats(2, 3))}),
    ]
    return [*facts, session.get_providers()], results


@pytest.mark.parametrize("form", [str, lambda path: path, lambda path: path.read_bytes()])
def test_a_program_for_onnx_runtime_needs_only_another_import(tmp_path, form):
    onnx.save(described_model(), tmp_path / "m.onnx")
    (facts, results), (their_facts, their_results) = (
        use(r, form(tmp_path / "m.onnx")) for r in (kirsch.onnx, onnxruntime)
    )
    assert facts == their_facts
    assert_same(results, their_results)


def test_another_provider_is_passed_over_with_a_warning():
    with pytest.warns(UserWarning, match="has no CUDAExecutionProvider"):
        kirsch.onnx.InferenceSession(
            described_model(), providers=["CUDAExecutionProvider", "CPUExecutionProvider"]
        )


@pytest.mark.parametrize(
    ("names", "more", "wording"),
    [
        (["a"], {}, r"no output 'a'; it has \['y', 'positive'\]"),
        ("y", {}, "must be a list of names"),
        (None, {"scale": floats(3)}, r"needs a dict with the inputs \['x', 'z'\]"),
        (None, {"bias": floats(4)}, r"'bias' has shape \[4\], but the model needs \[3\]"),
        (None, {"x": [[1, 2, 3], [4]]}, "input 'x' is not an array of float32"),
    ],
)
def test_wrong_calls(names, more, wording):
    with pytest.raises(kirsch.Error, match=wording):
        kirsch.onnx.InferenceSession(described_model()).run(
            names, {"x": floats(2, 3), "z": floats(2, 2)} | more
        )


def test_a_loaded_model_keeps_its_threads():
    options = kirsch.onnx.SessionOptions(intra_op_num_threads=3)
    with pytest.raises(kirsch.Error, match="pass threads=3 to `load`"):
        kirsch.onnx.InferenceSession(kirsch.onnx.load(described_model(), 1), options)


def test_a_session_pickles_with_its_overridable_weights(tmp_path):
    onnx.save(described_model(), tmp_path / "m.onnx")
    session = kirsch.onnx.InferenceSession(kirsch.onnx.load(tmp_path / "m.onnx", math="strict"))
    saved, feed = pickle.dumps(session), {"x": floats(2, 3), "z": floats(2, 2)}
    (tmp_path / "m.onnx").unlink()
    for each in (feed, feed | {"bias": floats(3, seed=2)}):
        assert_same(pickle.loads(saved).run(None, each), session.run(None, each), 0)


def test_a_tuned_model_keeps_its_schedule_in_the_cache(tmp_path):
    path, feed = tmp_path / "schedules.db", {"x": floats(2, 3, 9, 11)}
    tuned = kirsch.onnx.load(convolutional_model(), tune=0.2, cache=path).run(feed)
    assert_same(tuned, kirsch.onnx.load(convolutional_model()).run(feed))
    with closing(sqlite3.connect(path)) as database:
        stored = list(database.iterdump())
    assert any("arrange()" in line or "fuse()" in line for line in stored)
    # Tuning again would outlast the test's time limit.
    assert_same(kirsch.onnx.load(convolutional_model(), tune=10_000, cache=path).run(feed), tuned, 0)


def test_a_profile_names_the_nodes_of_each_kernel_and_of_the_host():
    body = "p = MatMul(x, w)  r = Relu(p)  v, i = TopK(r, k)  y = ReduceSum(v)"
    model = make_model("(float[9, 30] x) => (float[] y)", body, w=floats(30, 40), k=[3])
    for node, name in zip(
        model.graph.node, ["/dense/MatMul", "/dense/Relu", "best", "sum of those"], strict=True
    ):
        node.name = name
    heading, *rows, total = str(kirsch.onnx.load(model).profile({"x": floats(9, 30)})).splitlines()
    assert heading.split() == ["stage", "measured", "share", "model", "nodes"] and total.startswith("total")
    assert [row.rpartition("  ")[2] for row in rows] == [
        "/dense/MatMul, /dense/Relu",
        "best (TopK, on the host)",
        "sum of those",
    ]
