"""Operators with random shapes and attributes, against ONNX Runtime."""

import numpy as np
import pytest
from runtime_oracle import assert_node_runs_as_runtime
from test_onnx import floats, make_model

import kirsch.onnx


class Draws:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def number(self, least, most):
        return int(self.rng.integers(least, most + 1))

    def numbers(self, count, least, most):
        return [self.number(least, most) for _ in range(count)]

    def pick(self, *options):
        return options[self.number(0, len(options) - 1)]

    def floats(self, *shape, scale=1.0):
        return (scale * self.rng.standard_normal(shape)).astype(np.float32)

    def integers(self, shape, least, most, dtype=np.int64):
        return self.rng.integers(least, most + 1, shape).astype(dtype)

    def maybe(self, value):
        return self.pick(value, None)

    def check(self, *node, **attributes):
        assert_node_runs_as_runtime(self.rng, *node, **attributes)


def conv_transpose(d):
    rank, groups = d.pick(1, 2, 2, 3), d.pick(1, 1, 2, 3)
    depth, filters, sizes = d.number(1, 4), d.pick(1, 3, 9), d.numbers(rank, 1, 4)
    strides, dilations = d.numbers(rank, 1, 3), d.pick([1] * rank, d.numbers(rank, 1, 3))
    x, weights = (
        d.floats(2, groups * depth, *d.numbers(rank, 3, 6)),
        d.floats(groups * depth, filters, *sizes),
    )
    placing = {"pads": d.numbers(2 * rank, 0, 1), "output_padding": [d.number(0, s - 1) for s in strides]}
    if all(size >= stride for size, stride in zip(sizes, strides, strict=True)):
        placing = d.pick(placing, {"auto_pad": d.pick("SAME_UPPER", "SAME_LOWER", "VALID")})
    inputs = [x, weights, d.maybe(d.floats(groups * filters))]
    d.check("ConvTranspose", inputs, group=groups, strides=strides, dilations=dilations, **placing)


def resize(d):
    x, mode = d.floats(2, d.pick(1, 9), *d.numbers(2, 2, 12)), d.pick("nearest", "linear", "cubic")
    scales = np.float32([1, 1, *(d.pick(0.5, 0.75, 1, 1.3, 2, 3) for _ in range(2))])
    wanted = d.pick([scales], [None, np.array([*x.shape[:2], *d.numbers(2, 1, 20)])])
    transform = d.pick(
        "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"
    )
    options = {"nearest_mode": d.pick("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")}
    if mode == "cubic":
        options = {"exclude_outside": d.number(0, 1), "cubic_coeff_a": d.pick(-0.5, -0.75)}
    d.check("Resize", [x, None, *wanted], mode=mode, coordinate_transformation_mode=transform, **options)


def old_resize(d):
    kind, opset = d.pick(("Upsample", 9), ("Resize", 10))
    scales = np.float32([1, 1, *(d.pick(1, 1.5, 2, 3, *[0.5, 0.7] * (opset == 10)) for _ in range(2))])
    d.check(kind, [d.floats(1, 2, 5, 7), scales], opset=opset, mode=d.pick("nearest", "linear"))


def grid_sample(d):
    rank = d.pick(2, 2, 3)
    x, grid = d.floats(2, 3, *d.numbers(rank, 2, 6)), d.floats(2, *d.numbers(rank, 1, 5), rank)
    mode, padding = (
        d.pick("nearest", "linear", *["cubic"] * (rank == 2)),
        d.pick("zeros", "border", "reflection"),
    )
    d.check("GridSample", [x, grid], mode=mode, padding_mode=padding, align_corners=d.number(0, 1))


def roi_align(d):
    corners = d.floats(5, 2, scale=4) + 6
    rois = np.hstack([corners, corners + abs(d.floats(5, 2, scale=8))])
    d.check(
        "RoiAlign",
        [d.floats(2, d.pick(1, 9), 10, 13), rois, d.integers(5, 0, 1)],
        mode=d.pick("avg", "max"),
        output_height=d.number(1, 3),
        output_width=d.number(1, 3),
        sampling_ratio=d.number(0, 2),
        spatial_scale=d.pick(1.0, 0.5),
        coordinate_transformation_mode=d.pick("half_pixel", "output_half_pixel"),
    )


def _subscripts(d, shape, extents):
    return np.stack([d.integers(shape, -n, n - 1) for n in extents], -1)


def gather_nd(d):
    x, batch = d.floats(*d.numbers(d.number(2, 4), 1, 5)), d.number(0, 1)
    extents = x.shape[batch : d.number(batch + 1, x.ndim)]
    d.check(
        "GatherND",
        [x, _subscripts(d, [*x.shape[:batch], *d.numbers(d.number(0, 2), 1, 4)], extents)],
        batch_dims=batch,
    )


def scatter_nd(d):
    x, outer = d.floats(*d.numbers(d.number(1, 3), 1, 9)), d.numbers(d.number(1, 2), 0, 20)
    count = d.number(1, x.ndim)
    inputs = [x, _subscripts(d, outer, x.shape[:count]), d.floats(*outer, *x.shape[count:])]
    d.check("ScatterND", inputs, reduction=d.pick("none", "add", "mul", "max", "min"))


def scatter_elements(d):
    x = d.floats(*d.numbers(d.number(1, 3), 1, 9))
    axis, shape = d.number(-x.ndim, x.ndim - 1), [d.number(1, n) for n in x.shape]
    inputs = [
        x,
        d.integers(shape, -x.shape[axis], x.shape[axis] - 1, d.pick(np.int32, np.int64)),
        d.floats(*shape),
    ]
    d.check("ScatterElements", inputs, axis=axis, reduction=d.pick("none", "add", "mul", "max", "min"))


def one_hot(d):
    indices = d.integers(d.numbers(d.number(1, 2), 1, 5), -8, 8)
    d.check("OneHot", [indices, np.int64(d.number(1, 7)), d.floats(2)], axis=d.number(-1, 1))


def hardmax(d):
    d.check("Hardmax", [np.round(d.floats(3, 4, 5))], opset=d.pick(11, 13), axis=d.number(-2, 2))


def running_sum(d):
    x = d.floats(*d.numbers(d.number(1, 3), 1, 20))
    d.check(
        "CumSum", [x, np.int64(d.number(-1, x.ndim - 1))], exclusive=d.number(0, 1), reverse=d.number(0, 1)
    )


def max_pool_with_indices(d):
    rank = d.number(1, 3)
    x = np.round(d.floats(2, 3, *d.numbers(rank, 4, 7)))
    placing = {
        "kernel_shape": d.numbers(rank, 2, 3),
        "strides": d.numbers(rank, 1, 2),
        "pads": d.numbers(2 * rank, 0, 1),
    }
    d.check("MaxPool", [x], 2, storage_order=d.number(0, 1), **placing)


def top_k(d):
    x = (
        (d.floats(*d.numbers(d.number(1, 3), 1, 40)) * 3)
        .round()
        .astype(d.pick(np.float32, np.int32, np.float64))
    )
    axis = d.number(-1, x.ndim - 1)
    d.check("TopK", [x, np.array([d.number(0, x.shape[axis])])], 2, axis=axis, largest=d.number(0, 1))


def non_max_suppression(d):
    count = d.number(1, 60)
    boxes = np.concatenate([d.floats(2, count, 2), abs(d.floats(2, count, 2)) + 1], -1)
    limits = [np.array([d.pick(3, 2**62)]), d.maybe(np.float32([0.3])), d.maybe(np.float32([0.1]))]
    d.check("NonMaxSuppression", [boxes, d.floats(2, 3, count), *limits], center_point_box=d.number(0, 1))


def recurrent_layer(d):
    kind, gates, states = d.pick(("RNN", 1, 1), ("GRU", 3, 1), ("LSTM", 4, 2))
    direction, steps, batch = d.pick("forward", "reverse", "bidirectional"), d.number(1, 9), d.number(1, 3)
    count, features, units = 1 + (direction == "bidirectional"), d.number(1, 9), d.pick(1, 5, 8, 19)
    inputs = [
        d.floats(steps, batch, features),
        d.floats(count, gates * units, features, scale=0.4),
        d.floats(count, gates * units, units, scale=0.3),
        d.maybe(d.floats(count, 2 * gates * units)),
        d.maybe(d.integers(batch, 1, steps, np.int32)),
        *(d.maybe(d.floats(count, batch, units)) for _ in range(states)),
        *[d.maybe(d.floats(count, 3 * units))] * (kind == "LSTM"),
    ]
    options = {
        "RNN": {},
        "GRU": {"linear_before_reset": d.number(0, 1)},
        "LSTM": {"input_forget": d.number(0, 1)},
    }[kind]
    functions = ["Softsign", "Relu", "Tanh"][: min(gates, 2) + (kind == "LSTM")] * count
    options |= d.pick({}, {}, {"clip": 0.8}, {"activations": functions})
    d.check(kind, inputs, 1 + states, hidden_size=units, direction=direction, **options)


def short_time_transform(d):
    length = d.pick(8, 15, 32)
    inputs = [d.floats(2, 100, 1), np.int64(d.number(1, 9)), d.maybe(d.floats(length)), np.int64(length)]
    d.check("STFT", inputs, onesided=d.number(0, 1))


def loss(d):
    shape, classes = [3, *d.numbers(d.number(0, 2), 1, 4)], d.number(3, 6)
    inputs = [
        d.floats(shape[0], classes, *shape[1:]),
        d.integers(shape, 0, classes - 1),
        d.maybe(abs(d.floats(classes))),
    ]
    inputs[1].flat[0] = 0
    options = d.pick({}, {"ignore_index": 1}) | {"reduction": d.pick("none", "sum", "mean")}
    d.check(
        d.pick("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"),
        inputs[: 2 + (inputs[2] is not None)],
        **options,
    )


def attention(d):
    batch, shared, length, new, past = (
        d.number(1, 2),
        d.number(1, 2),
        d.number(1, 6),
        d.number(1, 6),
        d.number(0, 4),
    )
    heads, is_causal = shared * d.number(1, 2), d.number(0, 1)
    new = length if is_causal else new
    inputs = [
        d.floats(batch, heads, length, 8),
        d.floats(batch, shared, new, 8),
        d.floats(batch, shared, new, 4),
    ]
    inputs += [d.maybe(d.floats(length, past + new))]
    inputs += [d.floats(batch, shared, past, 8), d.floats(batch, shared, past, 4)] * (past > 0)
    d.check("Attention", inputs, 3 if past else 1, opset=23, is_causal=is_causal)


def _padding_mask(d, batch, length, keys):
    lengths = d.integers(batch, 1, keys, np.int32)
    bits = (np.arange(keys) < lengths[:, None]).astype(np.int32)
    return d.pick(None, lengths, bits, np.repeat(bits[:, None], length, 1))


def runtime_attention(d):
    batch, heads, length, past = d.number(1, 3), d.number(1, 3), d.number(1, 7), d.pick(0, 0, 3)
    inputs = [d.floats(batch, length, 10), d.floats(10, 3 * heads * 4, scale=0.4), d.floats(3 * heads * 4)]
    inputs += [
        _padding_mask(d, batch, length, past + length),
        d.floats(2, batch, heads, past, 4) if past else None,
    ]
    inputs += [None if past else d.maybe(d.floats(d.pick(1, batch), heads, length, length))]
    d.check("com.microsoft.Attention", inputs, 1 + bool(past), num_heads=heads, unidirectional=d.number(0, 1))


def multi_head_attention(d):
    batch, heads, length, past, is_causal = (
        d.number(1, 3),
        d.number(1, 3),
        d.number(1, 7),
        d.pick(0, 3),
        d.number(0, 1),
    )
    new = length if past or is_causal else d.number(1, 7)
    inputs = [
        d.floats(batch, length, heads * 4),
        d.floats(batch, new, heads * 4),
        d.floats(batch, new, heads * 4),
    ]
    inputs += [d.maybe(d.floats(3 * heads * 4)), _padding_mask(d, batch, length, past + new)]
    inputs += [d.maybe(d.floats(batch, heads, length, past + new))]
    inputs += [d.floats(batch, heads, past, 4), d.floats(batch, heads, past, 4)] * (past > 0)
    d.check(
        "com.microsoft.MultiHeadAttention",
        inputs,
        3 if past else 1,
        num_heads=heads,
        unidirectional=is_causal,
    )


def group_query_attention(d):
    shared, (past, length) = d.number(1, 2), d.pick((0, 5), (0, 1), (4, 1), (9, 1), (3, 4))
    heads, batch = shared * d.number(1, 3), 1 if past and length > 1 else d.number(1, 2)
    parts = [d.floats(batch, length, n * 16) for n in (heads, shared, shared)]
    inputs = d.pick(parts, [np.concatenate(parts, -1), None, None])
    last = np.full(batch, past + length - 1, np.int32)
    last[1:] -= bool(past)
    inputs += [
        d.floats(batch, shared, past, 16),
        d.floats(batch, shared, past, 16),
        last,
        np.int32(past + length),
    ]
    options = d.pick({}, {"local_window_size": 3}, {"softcap": 2.0}, {"smooth_softmax": 1}, {"scale": 0.1})
    if d.number(0, 1):
        inputs += [d.floats(16, 8), d.floats(16, 8)]
        options |= {"do_rotary": 1, "rotary_interleaved": d.number(0, 1)}
    d.check("com.microsoft.GroupQueryAttention", inputs, 3, num_heads=heads, kv_num_heads=shared, **options)


def runtime_rotary_embedding(d):
    x, pairs = d.pick(d.floats(2, 5, 24), d.floats(2, 3, 5, 8)), d.pick(4, 2)
    inputs = [x, d.pick(np.array([2]), d.integers([2, 5], 0, 9)), d.floats(10, pairs), d.floats(10, pairs)]
    options = {"num_heads": 3, "rotary_embedding_dim": 4} if pairs == 2 else {}
    d.check("com.microsoft.RotaryEmbedding", inputs, interleaved=d.number(0, 1), **options)


def fused_activation(d):
    x, bias = d.floats(2, 3, 12, scale=3), d.floats(12)
    kind, inputs = d.pick(
        ("Gelu", [x]), ("BiasGelu", [x, bias]), ("FastGelu", [x, d.maybe(bias)]), ("QuickGelu", [x])
    )
    d.check(f"com.microsoft.{kind}", inputs)


def fused_normalization(d):
    x, skip, (gamma, beta, bias) = d.floats(2, 3, 12), d.floats(*d.pick([2], [1], []), 3, 12), d.floats(3, 12)
    d.check(
        "com.microsoft.SkipLayerNormalization", [x, skip, gamma, d.maybe(beta), d.maybe(bias)], epsilon=1e-5
    )
    d.check("com.microsoft.SkipSimplifiedLayerNormalization", [x, skip, gamma, d.maybe(bias)], epsilon=1e-5)
    d.check("SimplifiedLayerNormalization", [x, gamma], opset=14, epsilon=1e-5)
    ids, segments = (d.integers([2, 5], 0, most, np.int32) for most in (19, 1))
    mask, positions = (
        (np.arange(5) < [[3], [5]]).astype(np.int32),
        d.maybe(d.integers([2, 5], 0, 7, np.int32)),
    )
    inputs = [
        ids,
        segments,
        d.floats(20, 12),
        d.floats(8, 12),
        d.floats(2, 12),
        gamma,
        beta,
        d.maybe(mask),
        positions,
    ]
    d.check("com.microsoft.EmbedLayerNormalization", inputs, 3)


def fused_product(d):
    activation = d.pick({"activation": "Relu"}, {"activation": "LeakyRelu", "activation_params": [0.2]})
    d.check(
        "com.microsoft.FusedConv", [d.floats(1, 3, 6, 6), d.floats(4, 3, 3, 3), d.floats(4)], **activation
    )
    d.check(
        "com.microsoft.FusedGemm", [d.floats(3, 5), d.floats(4, 5), d.floats(4)], transB=1, activation="Tanh"
    )
    d.check(
        "com.microsoft.FusedMatMul", [d.floats(2, 5, 3), d.floats(2, 4, 5)], transA=1, transB=1, alpha=0.5
    )


def einsum(d):
    equation = d.pick("ij,jk,kl->il", "bi,ijk,bk->bj", "ij,kl->ik", "ai,bi,ci,abc->i", "...ij,jk,k->...i")
    extents = {letter: d.number(5, 24) for letter in "ijklabc."}
    terms = equation.partition("->")[0].replace("...", ".").split(",")
    d.check("Einsum", [d.floats(*map(extents.get, term), scale=0.3) for term in terms], equation=equation)


CASES = [
    attention,
    conv_transpose,
    einsum,
    fused_activation,
    fused_normalization,
    fused_product,
    gather_nd,
    grid_sample,
    group_query_attention,
    hardmax,
    loss,
    max_pool_with_indices,
    multi_head_attention,
    non_max_suppression,
    old_resize,
    one_hot,
    recurrent_layer,
    resize,
    roi_align,
    running_sum,
    runtime_attention,
    runtime_rotary_embedding,
    scatter_elements,
    scatter_nd,
    short_time_transform,
    top_k,
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.__name__)
def test_as_onnx_runtime(case, seeds):
    for seed in seeds(15):
        case(Draws(seed))


@pytest.mark.parametrize("length", [1, 7, 30, 521, 600, 1024, 2 * 521, 4096])
@pytest.mark.parametrize(
    ("attributes", "parts", "transform"),
    [
        ("inverse = 0", 2, np.fft.fft),
        ("inverse = 1", 2, np.fft.ifft),
        ("onesided = 1", 1, np.fft.rfft),
        ("inverse = 1, onesided = 1", 2, np.fft.irfft),
    ],
)
def test_a_fourier_transform_as_numpy(length, attributes, parts, transform):
    """ONNX Runtime's is less exact than the tolerance."""
    x = floats(2, min(length, 2000) + 1, parts)
    model = make_model("(float[2, ?, ?] x) => (float[] y)", f"y = DFT<{attributes}>(x, n)", n=length)
    expected = transform(x.astype(float) @ np.array([1, 1j])[:parts] if parts == 2 else x[..., 0], length)
    (y,) = kirsch.onnx.load(model).run({"x": x})
    np.testing.assert_allclose(y @ np.array([1, 1j])[: y.shape[-1]], expected, 0, 1e-5 * abs(expected).max())


def draw(body, shape=(200, 500)):
    model = kirsch.onnx.load(make_model("(float[?, ?] x) => (float[] a, float[] b)", body))
    return [model.run({"x": np.full(shape, 0.25, np.float32)}) for _ in range(2)]


@pytest.mark.parametrize(
    ("node", "mean", "deviation"),
    [
        ("RandomNormalLike<mean = 1.0, scale = 2.0>(x)", 1, 2),
        ("RandomNormal<shape = [200, 500], dtype = 11>()", 0, 1),
        ("RandomUniformLike<low = 2.0, high = 4.0>(x)", 3, 3**-0.5),
        ("RandomUniform<shape = [200, 500], dtype = 10>()", 0.5, 12**-0.5),
        ("Bernoulli(x)", 0.25, (0.25 * 0.75) ** 0.5),
        ("Multinomial<sample_size = 500>(x)", 249.5, 500 * 12**-0.5),
    ],
)
def test_random_numbers_have_their_distribution_and_are_independent(node, mean, deviation):
    (first, other), (second, _) = draw(f"a = {node}  b = {node}")
    samples = np.stack([first, other, second, np.roll(first, 1, 0), np.roll(first, 1, 1)]).reshape(5, -1)
    # Over six standard errors.
    assert np.allclose(samples.mean(1, float), mean, 0, 0.02 * deviation)
    assert np.allclose(samples.std(1, float), deviation, 0.02)
    assert np.allclose(np.corrcoef(samples), np.eye(5), 0, 0.02)


def test_a_seed_gives_the_same_runs_after_each_load():
    body = "a = RandomNormalLike<seed = 1.0>(x)  b = RandomNormalLike(x)"
    (first, second), (first_again, second_again) = draw(body, (3, 5)), draw(body, (3, 5))
    assert (first[0] == first_again[0]).all() and (second[0] == second_again[0]).all()
    assert (first[0] != second[0]).all() and (first[1] != first_again[1]).all()
