"""Graphs whose shapes or flow of control depend on data."""

import signal
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from runtime_oracle import assert_runs_as_runtime, assert_same, runtime_session
from test_onnx import floats, make_model

import kirsch
import kirsch.onnx
from kirsch.onnx.__main__ import main


def assert_stops_compiling(model, feed_for):
    """The feeds' sizes are to be in one class."""
    loaded = assert_runs_as_runtime(model, *map(feed_for, range(40, 44)))
    count, session = loaded.compile_count, runtime_session(model)
    for feed in map(feed_for, range(44, 60)):
        assert_same(loaded.run(feed), session.run(None, feed))
    assert loaded.compile_count == count


def test_a_selection_compiles_nothing_for_a_new_count():
    body = """s = ReduceSum<keepdims = 0>(x, one)  m = Greater(s, zero)  n = NonZero(m)  i = Transpose(n)
        g = GatherND(x, i)  p = MatMul(g, w)  v, k = TopK<axis = 0>(p, two)  y = ScatterND(x, i, p)"""
    model = make_model(
        "(float[99, 8] x) => (float[] y, float[] v, int64[] k)",
        body,
        one=[1],
        two=[2],
        zero=np.float32(0),
        w=floats(8, 8),
    )
    assert_stops_compiling(
        model, lambda n: {"x": abs(floats(99, 8)) * np.float32(np.arange(99) < n)[:, None]}
    )


@pytest.mark.parametrize(
    "use",
    [
        "r = Range(zero, n, one)  y = Cast<to = 1>(r)",
        "f = Cast<to = 1>(n)  y = Range(start, f, step)",
        "u = Unsqueeze(n, first)  s = Concat<axis = 0>(u, ones)  y = Expand(w, s)",
        "u = Unsqueeze(n, first)  m = Neg(u)  y = Slice(x, m, far)",
        "u = Unsqueeze(n, first)  e = Add(u, ones)  y = Slice(x, u, e)",
        """u = Unsqueeze(n, first)  a = Slice(x, first, u)  s = Shape(a)  f = Cast<to = 1>(s)
        h = Mul(f, half)  g = Ceil(h)  c = Cast<to = 7>(g)  y = Slice(a, first, c)""",
    ],
)
def test_a_size_that_a_kernel_computes_compiles_nothing_for_a_new_value(use):
    numbers = {"start": np.float32(0), "step": np.float32(1), "half": np.float32(0.5), "w": floats(1, 3)}
    body = f"t = ReduceMax<keepdims = 0>(x)  n = Cast<to = 7>(t)  {use}"
    model = make_model(
        "(float[99] x) => (float[] y)", body, zero=0, one=1, first=[0], ones=[1], far=[999], **numbers
    )
    assert_stops_compiling(model, lambda n: {"x": np.linspace(0, n + 0.5, 99, dtype=np.float32)})


def test_an_input_that_is_a_shape_compiles_nothing_for_a_new_value():
    model = make_model("(float[1, 3] x, int64[2] s) => (float[] y)", "e = Expand(x, s)  y = Neg(e)")
    assert_stops_compiling(model, lambda n: {"x": floats(1, 3), "s": np.array([n, 3])})


def test_an_axis_that_varies_is_a_number_and_no_size():
    model = make_model("(float[2, 3, 4] x, int64[1] a) => (float[] y)", "y = ReduceSum(x, a)")
    assert_runs_as_runtime(model, *({"x": floats(2, 3, 4), "a": np.array([a])} for a in (0, 1, 2, -1, -2, 1)))


def test_a_loop_whose_state_grows_and_whose_body_reads_outer_values():
    body = """t = Transpose(w)  s = Tanh(x)
    y, rows = Loop<body = b (int64 i, bool c, float[?, 4] grown)
            => (bool going, float[?, 4] longer, float[4] r) {
        r = Gather(s, i)  u = Unsqueeze(r, first)  p = MatMul(u, t)  longer = Concat<axis = 0>(grown, p)
        going = Less(i, last)
    }>(count, yes, x)"""
    model = make_model(
        "(float[99, 4] x, int64 count) => (float[] y, float[] rows)",
        body,
        w=floats(4, 4),
        first=[0],
        last=49,
        yes=True,
    )
    loaded = assert_runs_as_runtime(
        model, *({"x": floats(99, 4), "count": np.array(n)} for n in (0, 1, 20, 70))
    )
    assert loaded.compile_count <= 5


def test_branches_that_data_chooses_are_compiled_once_each():
    branch = """then_branch = t () => (float[3] a) {{ a = Neg(x{0}) }},
    else_branch = e () => (float[3] a) {{ a = Add(x{0}, w) }}"""
    body = "".join(f"c{n} = Gather(flags, n{n})  x{n + 1} = If<{branch.format(n)}>(c{n})  " for n in range(5))
    model = make_model(
        "(float[3] x0, bool[5] flags) => (float[3] x5)", body, w=floats(3), **{f"n{n}": n for n in range(5)}
    )
    feeds = [{"x0": floats(3), "flags": (bits >> np.arange(5)) % 2 == 1} for bits in range(32)]
    assert assert_runs_as_runtime(model, *feeds).compile_count == 1 + 2 * 5


def squeezing_model():
    body = """s = Shape<start = 1>(x)  c = Equal(s, one)  e = Exp(x)
    b = If<then_branch = t () => (float[?] a) { a = Squeeze(e, one) },
           else_branch = e () => (float[?, ?] a) { a = Identity(e) }>(c)  y = Neg(b)"""
    return make_model("(float[3, n] x) => (float[] y)", body, one=[1])


def test_a_branch_that_a_shape_chooses_is_part_of_one_kernel():
    model = kirsch.onnx.load(squeezing_model())
    for columns, shape in [(1, (3,)), (4, (3, 4))]:
        assert_same(model.run({"x": floats(3, columns)})[0], -np.exp(floats(3, columns)).reshape(shape))
    assert model.compile_count == 2


def test_the_command_takes_only_what_is_one_program(tmp_path, capsys):
    onnx.save(squeezing_model(), tmp_path / "m.onnx")
    assert main([str(tmp_path / "m.onnx"), "-o", str(tmp_path / "out"), "-Dn=1"]) == 0
    onnx.save(make_model("(float[3] x) => (int64[] y)", "y = NonZero(x)"), tmp_path / "m.onnx")
    assert main([str(tmp_path / "m.onnx"), "-o", str(tmp_path / "other")]) == 1
    assert "NonZero node 'y' runs outside kernels" in capsys.readouterr().err
    body = "t = ArgMax(x)  y = ConstantOfShape(t)"
    onnx.save(make_model("(float[3] x) => (float[] y)", body), tmp_path / "m.onnx")
    assert main([str(tmp_path / "m.onnx"), "-o", str(tmp_path / "other")]) == 1
    assert "the value of input 'x' decides a shape" in capsys.readouterr().err


def test_a_scan_backwards_along_another_axis():
    body = """total, y = Scan<num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
        scan_output_axes = [-1], body = b (float[3] s, float[3] v) => (float[3] t, float[3] o) {
        t = Add(s, v)  o = Mul(t, w)
    }>(w, x)"""
    model = make_model("(float[3, n] x) => (float[] total, float[] y)", body, w=floats(3))
    assert assert_runs_as_runtime(model, *({"x": floats(3, n)} for n in (1, 5, 9))).compile_count == 1


def test_a_sequence_that_is_only_taken_apart_is_no_cut():
    body = """e = Exp(x)  s = SplitToSequence<axis = 1, keepdims = 0>(e)  a = SequenceAt(s, zero)
    b = SequenceAt(s, last)  p = Mul(a, b)  t = SequenceConstruct(p, a)
    j = ConcatFromSequence<axis = 1, new_axis = 1>(t)  y = Neg(j)"""
    model = make_model("(float[n, 3] x) => (float[] y)", body, zero=0, last=-1)
    assert assert_runs_as_runtime(model, {"x": floats(5, 3)}).compile_count == 1


def test_a_sequence_that_a_loop_fills():
    body = """empty = SequenceEmpty()
    s = Loop<body = b (int64 i, bool c, seq(float[2]) parts) => (bool d, seq(float[2]) more) {
        d = Identity(c)  f = Cast<to = 1>(i)  p = Mul(x, f)  more = SequenceInsert(parts, p)
    }>(count, yes, empty)  y = ConcatFromSequence<axis = 0>(s)"""
    model = make_model("(float[2] x, int64 count) => (float[] y, seq(float[2]) s)", body, yes=True)
    feeds = [{"x": floats(2), "count": np.array(n)} for n in (1, 7, 30)]
    assert assert_runs_as_runtime(model, *feeds).compile_count == 1


def test_outputs_share_no_memory_with_inputs_constants_or_each_other():
    body = """a = Identity(x)  b = Identity(w)  n = Neg(x)  c = Identity(n)  d = Identity(n)  s = Shape(x)
    e = If<then_branch = t () => (float[3] r) { r = Identity(x) },
           else_branch = f () => (float[3] r) { r = Neg(x) }>(f)"""
    signature = "(float[3] x, bool f) => (float[] a, float[] b, float[] c, float[] d, float[] e, int64[] s)"
    model, x = kirsch.onnx.load(make_model(signature, body, w=floats(3, seed=1))), floats(3)
    for _ in range(2):
        outputs = model.run({"x": x, "f": np.array(True)})
        for output, expected in zip(outputs, [x, floats(3, seed=1), -x, -x, x, [3]], strict=True):
            np.testing.assert_array_equal(output, expected)
            output[:] = 0
    np.testing.assert_array_equal(x, floats(3))


def test_nodes_may_be_out_of_order():
    model = make_model("(float[3] x) => (float[3] y)", "a = Exp(x)  b = Neg(a)  y = Add(a, b)")
    model.graph.node.reverse()
    assert_runs_as_runtime(model, {"x": floats(3)})


@pytest.mark.parametrize(
    ("body", "wording"),
    [
        (
            "y, i = TopK(x, k)",
            r"TopK node 'y', of float32\[3\], int64\[1\] = \[7\]: its k must be from 0 to 3, and is 7",
        ),
        ("y = ScatterElements(x, k, w)", "ScatterElements node 'y': .*'x' is out of range: .* and is 7"),
        ("y = Reshape(x, k)", r"Reshape node 'y', of f32\[3\], i64\[1\]: it cannot have shape \[7\]"),
        ("s = SequenceConstruct(x)  y = SequenceAt(s, k)", "SequenceAt node 'y', .* from -1 to 0, and is 7"),
        ("s = SequenceConstruct(x)  y = Neg(s)", "Neg node 'y' needs a tensor, but 's' is a sequence"),
        (
            """y = Loop<body = b (int64 i, bool c) => (bool d, float r) {
                d = Identity(c)  r = Gather(x, i) }>(k)""",
            "^Gather node 'r': .*'x' is out of range: it must be from -3 to 2, and is 3$",
        ),
    ],
)
def test_an_error_at_run_time_names_the_node_and_the_value(body, wording):
    model = kirsch.onnx.load(make_model("(float[3] x, int64[1] k) => (float[] y)", body, w=floats(1)))
    with pytest.raises(kirsch.Error, match=wording):
        model.run({"x": floats(3), "k": np.array([7])})


def test_a_loop_that_never_ends_stops_at_ctrl_c(tmp_path):
    body = """y = Loop<body = b (int64 i, bool c, float v) => (bool d, float u) {
        d = Identity(c)  u = Sin(v) }>("", yes, x)"""
    onnx.save(make_model("(float x) => (float y)", body, yes=True), tmp_path / "m.onnx")
    script = """import numpy, signal, threading, kirsch.onnx
signal.signal(signal.SIGINT, signal.default_int_handler)
model = kirsch.onnx.load("m.onnx")
threading.Timer(0.2, lambda: print(model.compile_count, flush=True)).start()
model.run({"x": numpy.float32(1)})"""
    with subprocess.Popen(
        [sys.executable, "-c", script], cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as child:
        child.stdout.readline()
        child.send_signal(signal.SIGINT)
        assert b"KeyboardInterrupt" in child.communicate(timeout=30)[1]


def nested_model(depth):
    """It is built from the outside in, since Protocol Buffers copies no deeper than it reads."""
    model = make_model("(float[3] x, bool c) => (float[3] y0)", "y0 = Neg(x)")
    graph = model.graph
    for level in range(1, depth + 1):
        node, result = graph.node[0], helper.make_tensor_value_info(f"y{level}", TensorProto.FLOAT, [3])
        node.op_type, node.input[0] = "If", "c"
        branch = helper.make_graph([helper.make_node("Neg", ["x"], [result.name])], "branch", [], [result])
        node.attribute.extend(helper.make_attribute(name, branch) for name in ("else_branch", "then_branch"))
        graph = node.attribute[1].g
    return model


def test_subgraphs_run_up_to_the_limit_of_their_depth():
    assert_same(kirsch.onnx.load(nested_model(24)).run({"x": floats(3), "c": np.array(True)}), [-floats(3)])


@pytest.mark.parametrize("depth", [25, 40, 300])
@pytest.mark.parametrize("form", ["proto", "bytes", "file"])
def test_subgraphs_that_are_nested_too_deep_are_refused(tmp_path, depth, form):
    model = nested_model(depth)
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    source = {"proto": model, "bytes": model.SerializeToString(), "file": tmp_path / "m.onnx"}[form]
    with pytest.raises(kirsch.Error, match="has subgraphs nested more than 24 deep"):
        kirsch.onnx.load(source)


def test_scattering_the_best_scores_is_one_pass():
    body = """v, k = TopK(x, five)  s = Shape(x)  z = ConstantOfShape<value = float[1] {-1e9}>(s)
        m = ScatterElements<axis = 1>(z, k, v)  p = Softmax(m)  y = Reshape(p, cube)"""
    model = make_model("(float[3, 320] x) => (float[] y)", body, five=[5], cube=[0, 16, 20])
    (kernel,) = assert_runs_as_runtime(model, {"x": floats(3, 320)})._compiler.kernels
    assert "scatter(" in kernel.schedule.chain


@pytest.mark.parametrize(
    "body",
    [
        "s = Shape<start = 1>(x)  c = CastLike(three, s)  r = Mod(c, s)  y = Slice(x, r, s, ones)",
        "y = Resize(x, , scales)",
        """s = Shape<start = 1>(x)  f = Cast<to = 1>(s)  g = Mul(f, f)  r = Sqrt(g)  e = Cast<to = 7>(r)
        y = Slice(x, ones, e, ones)""",
        """s = Shape<start = 1>(x)  e = Expand(s, many)  c = Concat<axis = 0>(e, counts)
        y = Cast<to = 1>(c)""",
    ],
)
def test_arithmetic_on_a_size_compiles_nothing_for_a_new_value(body):
    numbers = {"three": np.int32([-3]), "scales": np.float32([1, 3]), "counts": np.arange(900)}
    model = make_model("(float[2, n] x) => (float[] y)", body, ones=[1], many=[900], **numbers)
    assert_stops_compiling(model, lambda n: {"x": floats(2, n)})


def test_a_group_normalisation_as_exporters_write_it():
    body = """s = Shape(x)  g = Reshape(x, groups)  n = InstanceNormalization(g, scale, bias)
        y = Reshape(n, s)"""
    for groups in (2, 3):  # Three groups do not hold whole channels.
        weights = {"scale": floats(groups), "bias": floats(groups, seed=1)}
        model = make_model("(float[n, 4, h, 6] x) => (float[] y)", body, groups=[0, groups, -1], **weights)
        assert_runs_as_runtime(model, {"x": floats(2, 4, 5, 6)}, {"x": floats(1, 4, 7, 6)})


def test_a_zero_in_the_shape_after_a_group_normalisation_is_the_number_of_groups():
    body = "g = Reshape(x, groups)  n = InstanceNormalization(g, scale, scale)  y = Reshape(n, rows)"
    numbers = {"groups": [0, 2, -1], "rows": [0, 0, -1, 6], "scale": floats(2)}
    model = make_model("(float[2, 4, 5, 6] x) => (float[] y)", body, **numbers)
    assert_runs_as_runtime(model, {"x": floats(2, 4, 5, 6)})


def test_more_weights_than_a_kernel_takes():
    count = 4200
    body = " ".join(f"t{n + 1} = Add(t{n}, w{n})" for n in range(count))
    weights = {f"w{n}": floats(80, seed=n) for n in range(count)}
    model = make_model(f"(float[80] t0) => (float[] t{count})", body, **weights)
    assert_runs_as_runtime(model, {"t0": floats(80)})


def test_an_empty_input_need_not_agree_with_the_others():
    body = "s = ReduceSum(past)  y = Add(x, s)"
    model = make_model("(float[n, 2] x, float[n, m] past) => (float[] y)", body)
    assert_runs_as_runtime(model, {"x": floats(3, 2), "past": floats(1, 0)})
