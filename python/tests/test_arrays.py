"""What the calls accept and return, and arrays that have broken similar tools."""

import array
import re

import ml_dtypes
import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from numpy.testing import assert_allclose, assert_array_equal

import kirsch

SCALE = "size N = 4\ninput x: f32[N]\ninput s: f32[]\noutput y[i] = s * x[i]"
SUM_AND_DIFFERENCE = """
size N = 100
input a: f32[N]
input b: f32[N]
output s[i] = a[i] + b[i]
output d[i] = a[i] - b[i]
"""
module_level = np.arange(3.0)


def floats(*shape, dtype=np.float32):
    return (np.arange(np.prod(shape, dtype=int)) * 7 % 11 - 5).astype(dtype).reshape(shape)


def refused(words):
    return pytest.raises(kirsch.Error, match=re.escape(words))


class OnlyDLPack:
    def __init__(self, wrapped):
        self.wrapped = wrapped

    def __dlpack__(self, **options):
        return self.wrapped.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.wrapped.__dlpack_device__()


def test_inputs_go_by_position_or_name():
    kernel, x = kirsch.compile(SCALE), floats(9)
    for result in [kernel(x, 2), kernel(x, s=2.0), kernel(s=np.float32(2), x=x), kernel(x.tolist(), 2)]:
        assert_array_equal(result, 2 * x, strict=True)
    assert kernel.inputs == [kirsch.Tensor(4, name="x"), kirsch.Tensor(name="s")]


def test_wrong_calls_are_named():
    kernel, x = kirsch.compile(SCALE, sizes={"N": 9}), floats(9)
    read_only = np.broadcast_to(floats(9), 9)
    for call, words in [
        (lambda: kernel(x), "input 's' is missing"),
        (lambda: kernel(x, 2, x), "3 inputs are given, but the kernel's are: x, s"),
        (lambda: kernel(x, 2, x=x), "input 'x' is given twice"),
        (lambda: kernel(x, t=2), "no input 't'"),
        (lambda: kernel(floats(9, dtype=np.float64), 2), "input 'x' must be f32, but the array is f64"),
        (lambda: kernel(floats(8), 2), "'x'"),
        (lambda: kernel(x.astype(np.clongdouble), 2), "'x' has the type complex256"),
        (lambda: kernel(None, 2), "'x' has the type object"),
        (lambda: kernel([[1], [2, 3]], 2), "cannot read 'x' as an array"),
        (lambda: kernel(x, 2, out=floats(8)), "output 'y' must have the shape [9], but the array has [8]"),
        (lambda: kernel(x, 2, out=read_only), "output 'y' is read-only"),
        (lambda: kernel(x, 2, out=as_strided(floats(9), (9,), (2,))), "output 'y' overlaps itself"),
        (lambda: kernel(x, 2, out=x.astype(">f4")), "byte order"),
        (lambda: kernel(x, 2, out=3), "output 'y' must be an array"),
        (lambda: kernel(x, 2, out=(x, x)), "one array for each output"),
        (lambda: kirsch.Kernel.__new__(kirsch.Kernel)(x), "a Kernel comes from `compile`"),
        (lambda: kirsch.compile(None), "the source must be a str"),
        (lambda: kirsch.compile(SCALE, sizes={"N": 2.5}), "size 'N' must be an integer"),
        (lambda: kirsch.compile(SCALE, threads=0), "0 is not a number of threads"),
        (lambda: kirsch.compile(SCALE, tune=-1), "the time to tune"),
        (lambda: kirsch.compile(SCALE, target="avx3"), "avx3"),
        (lambda: kirsch.evaluate("x + q", {"x": x}), "uses 'q', which is not defined"),
        (
            lambda: kirsch.evaluate("x + q", {"x": x.astype(np.uint8), "q": 300}),
            "'q' is 300, which u8 cannot",
        ),
        (lambda: kirsch.evaluate("x + 1", {"x": np.zeros((1,) * 33)}), "33 dimensions"),
        (lambda: kirsch.evaluate("x + 1", {"x": np.broadcast_to(x[0], (1 << 30, 1 << 28))}), "out of memory"),
        (
            lambda: kirsch.einsum("i", x, dtype=np.int8),
            "casting='safe' does not allow float32 to become int8",
        ),
        (lambda: kirsch.einsum(x, [99]), "must be from 0 to 51"),
    ]:
        with refused(words):
            call()


def test_several_outputs():
    kernel, a, b = kirsch.compile(SUM_AND_DIFFERENCE), floats(100), floats(100)[::-1].copy()
    expected = a + b, a - b
    assert_array_equal(kernel(a, b), expected)
    interleaved = np.empty((100, 2), np.float32)
    out = interleaved[:, 0], interleaved[:, 1]
    assert kernel(a, b, out=out) is out
    assert_array_equal(interleaved.T, expected)
    with refused("outputs 's' and 'd' overlap"):
        kernel(a, b, out=(interleaved.ravel()[:100], interleaved.ravel()[99:199]))
    assert_array_equal(kernel(a, b, out=(b, a)), expected)


def test_buffers_and_dlpack_are_used_as_they_are():
    kernel = kirsch.compile(SCALE)
    out = array.array("f", [0] * 3)
    assert kernel(memoryview(array.array("f", range(6)))[::2], 3, out=out) is out
    assert out.tolist() == [0, 6, 12]
    x, y = floats(12), floats(12)
    kernel(OnlyDLPack(x[::-2]), 2, out=OnlyDLPack(y[1::2]))
    assert_array_equal(y[1::2], 2 * x[::-2])
    assert_array_equal(y[::2], x[::2])
    with refused("output 'y' is read-only"):
        kernel(x, 2, out=OnlyDLPack(np.broadcast_to(y, 12)))
    assert_array_equal(kirsch.evaluate("x + 1", {"x": b"\x01\x02"}), np.uint8([2, 3]), strict=True)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, ">f4", ">i2"])
def test_narrow_and_byte_swapped_types(dtype):
    x = floats(37, dtype=dtype)
    assert_array_equal(kirsch.evaluate("x * x"), x * x, strict=True)


def test_evaluate_finds_the_callers_variables():
    local = 2  # noqa: F841
    assert_array_equal(kirsch.evaluate("local * module_level"), [0, 2, 4])


@pytest.mark.parametrize(
    "text",
    ["(1 - s) * a", "(s > 1) * a + (n - 1)", "(n // 2 - 9) * i", "(s**n - 1) * a", "s < n", "(1 - s) * i"],
)
def test_python_scalars_combine_as_in_python(text: str) -> None:
    for s, n in [(1 - 2**-40, 3), (2.5, -4)]:
        variables = {"s": s, "n": n, "a": floats(3, 37), "i": floats(37, dtype=np.int16)}
        assert_array_equal(kirsch.evaluate(text, variables), np.asarray(eval(text, variables)), strict=True)


def test_a_new_output_is_in_its_inputs_order():
    x = floats(3, 4, 5).transpose(2, 0, 1)
    assert kirsch.evaluate("x + 1").strides == x.strides
    matrix = np.asfortranarray(floats(4, 4))
    assert kirsch.einsum("ik,kj", matrix, matrix).flags.f_contiguous
    assert kirsch.einsum("ik,kj", matrix, matrix, order="C").flags.c_contiguous


def test_einsum_takes_numpys_forms_and_keywords():
    a, b = floats(3, 4, dtype=np.int8) * 20, floats(4, 5, dtype=np.int8)
    for operands, keywords in [
        ((a, [0, 1], b, [1, 2], [2, 0]), {}),
        ((a, [..., 30], b, [30, 2]), {"optimize": True}),
        (("ik,kj", a, b), {"dtype": np.int32}),
        (("ik,kj", a / 8, b), {"dtype": np.int16, "casting": "unsafe"}),
        ((",i", 2, [1.5, 2]), {}),
    ]:
        assert_array_equal(
            kirsch.einsum(*operands, **keywords), np.einsum(*operands, **keywords), strict=True
        )
    assert_array_equal(kirsch.einsum("ik,kj", a, b, out=np.empty((3, 5))), a.astype(int) @ b)
    narrow = np.empty((3, 5), np.float32)
    assert_array_equal(kirsch.einsum("ik,kj", a / 8, b, out=narrow, casting="same_kind"), a / 8 @ b)


def test_declared_layouts():
    transposed = kirsch.compile("input x: f32[3, 5]\noutput y[i, j]: col_major = x[i, j]")(floats(3, 5))
    assert transposed.flags.f_contiguous
    assert_array_equal(transposed, floats(3, 5))

    x = floats(2, 11, 3)
    pack = kirsch.compile("input x: f32[2, 11, 3]\noutput y[n, c, w]: blocked(1, 8) = x[n, c, w]")
    blocks = pack(x)
    assert_array_equal(blocks, np.pad(x, [(0, 0), (0, 5), (0, 0)]).reshape(2, 2, 8, 3).swapaxes(2, 3))
    unpack = "{} x: f32[2, 11, 3] blocked(1, 8)\noutput y[n, c, w] = x[n, c, w]"
    for given in [blocks, x]:
        assert_array_equal(kirsch.compile(unpack.format("input"))(given), x)
        assert_array_equal(kirsch.compile(unpack.format("const"), constants={"x": given})(), x)


def test_a_constant_whose_declared_strides_repeat():
    source = "const x: f32[2, 3] strides(0, 1)\noutput y[i, j] = x[i, j]"
    assert kirsch.compile(source, constants={"x": [[1, 2, 3]] * 2})().tolist() == [[1, 2, 3]] * 2
    with refused("its values do not repeat"):
        kirsch.compile(source, constants={"x": floats(2, 3)})


def test_sizes_zero_and_one():
    source = (
        "input a: f32[10, 0]\ninput b: f32[0]\ninput c: f32[10]\noutput y[i] = sum[k](a[i, k] * b[k]) + c[i]"
    )
    assert_array_equal(kirsch.compile(source)(floats(10, 0), floats(0), floats(10)), floats(10))
    assert kirsch.evaluate("s + x", {"s": 1.0, "x": floats(0, 2, 2)}).shape == (0, 2, 2)
    assert kirsch.evaluate("sum(x, axis=0)", {"x": [[1, 2, 3]]}).tolist() == [1, 2, 3]


def test_a_broadcast_that_comes_and_goes():
    for left, right in [(1, 28), (1, 1), (28, 1), (28, 28), (1, 28)]:
        a, b = floats(2, 4, left), floats(2, 4, right) + 1
        assert_array_equal(kirsch.evaluate("a * b + a"), a * b + a, strict=True)


def test_awkward_strides():
    x = np.arange(600000.0).reshape(300, 1000, 2)[::-1, :, 0]
    assert_array_equal(kirsch.evaluate("x - 0.25"), x - 0.25)

    row, square = as_strided(floats(512, dtype=np.int8), (1, 512), (0, 1)), floats(512, 512, dtype=np.int8)
    assert_array_equal(kirsch.einsum("ik,kj", row, square), row @ square)

    image, weights = np.zeros((2, 3, 3), np.float32)
    image[:, 1], weights[:, 2] = [2, 1, 0], [0, 3, 1]
    convolve = kirsch.DirectConv(kirsch.Tensor(3, 1), kirsch.Tensor(3, 1, 1)).search().compile()
    assert convolve(image[:, 1:2], weights[:, 2:3, None]).item() == 3

    records = np.zeros(100, [("flag", np.uint8), ("x", np.float64), ("y", np.float64)])
    records["x"] = np.arange(100)
    kirsch.evaluate("x * x", {"x": records["x"]}, out=records["y"])
    assert records.tolist() == [(0, i, i * i) for i in range(100)]

    wide = np.zeros((31509, 126), order="F")[:126]
    wide[...] = floats(126, 126)
    assert_array_equal(kirsch.einsum("ik,kj", wide, wide[:, :1]), wide @ wide[:, :1])


def test_overlap():
    x = np.ones(1000, np.float32)
    assert_allclose(kirsch.evaluate("x - x * 0.001", out=x), 0.999)
    d = np.ones(20000, np.float32)
    assert_array_equal(kirsch.evaluate("a + b", {"a": d[1:], "b": d[:-1]}, out=d[1:]), 2)
    ones = np.ones((7, 5), np.float32), np.ones((5, 17), np.float32)
    assert_array_equal(kirsch.einsum("ik,kj", *ones, out=np.full((7, 17), np.nan, np.float32)), 5)


def test_a_misaligned_output_under_a_streaming_schedule():
    start = kirsch.spec("input x: f32[4096]\noutput y[i] = 2 * x[i]")
    kernel = start.tile(16).move_output("reg", lanes="i", stream=True).complete().compile()
    x = floats(4096)
    for skipped in [1, 4, 16]:
        out = np.zeros(4 * 4096 + skipped, np.uint8)[skipped:].view(np.float32)
        assert_array_equal(kernel(x, out=out), 2 * x)


@pytest.mark.parametrize("count", [32, 400, 650])
def test_many_inputs(count):
    variables = {f"x{n}": floats(70) + n for n in range(count)}
    assert_array_equal(kirsch.evaluate(" + ".join(variables), variables), sum(variables.values()))


def test_a_kernels_own_chain_takes_the_plain_form_of_a_blocked_input():
    source = """
    input x: f32[2, 19, 5, 5] blocked(1, 8)
    input w: f32[19, 16]
    output y[n, f, h, v]: blocked(1, 8) = sum[c](x[n, c, h, v] * w[c, f])"""
    x, w = floats(2, 19, 5, 5), floats(19, 16)
    searched, out = kirsch.compile(source), np.zeros((2, 16, 5, 5), np.float32)
    kernel = kirsch.compile(source, schedule=searched.schedule.chain)
    assert_array_equal(kernel(x, w), searched(x, w))
    assert_array_equal(kernel(x, w, out=out), np.einsum("nchv,cf->nfhv", x, w))
    for channels in [16, 19]:
        doubling = f"input x: f32[2, {channels}, 5, 5] blocked(1, 8)\n"
        doubling += "output y[n, c, h, v]: blocked(1, 8) = 2 * x[n, c, h, v]"
        kernel = kirsch.compile(doubling, schedule=kirsch.compile(doubling).schedule.chain)
        plain = x[:, :channels].copy()
        assert_array_equal(kernel(plain, out=plain), 2 * x[:, :channels])
