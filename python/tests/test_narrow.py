"""Narrow arithmetic, against NumPy in 64 bits, with values at their types' ends."""

import ctypes
import mmap
import pickle
import subprocess

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import kirsch

TYPES = {"u8": np.uint8, "i8": np.int8, "u16": np.uint16, "i16": np.int16}
BLOCKS = """{keyword} M = {rows}
input x: i8[M, 3, {block}]
input xs: f32[M, 3]
const w: u8[21, 3, {block} * {bits} // 8]
const ws: f32[21, 3]
const z: u8[21, 3]
output y[m, n] = sum[b](xs[m, b] * ws[n, b] * f32(sum[k](
    x[m, b, k] * (((i32(w[n, b, {byte}]) >> ({bits} * ({field}))) & {mask}) - {zero}))))"""


def ends(name, *shape, seed=0):
    """Half of the values are the least or the greatest, in runs, so that neighbouring products add up."""
    rng, info = np.random.default_rng(seed), np.iinfo(TYPES[name])
    values = rng.integers(info.min, info.max, shape, endpoint=True)
    choice = np.repeat(rng.integers(0, 4, values.size // 8 + 1), 8)[: values.size].reshape(shape)
    return np.choose(choice, [info.min, info.max, values, values]).astype(TYPES[name])


def wide(array):
    return array.astype(np.int64)


def make_blocks(rows, bits=4, block=32, split=False, zero="8", keyword="size"):
    """Gives the source, the constants, and NumPy's version of the program."""
    count, rng = 8 // bits, np.random.default_rng(1)
    length = block // count
    byte, field = (f"k % {length}", f"k // {length}") if split else (f"k // {count}", f"k % {count}")
    source = BLOCKS.format(mask=2**bits - 1, **locals())
    constants = {"w": ends("u8", 21, 3, length), "ws": rng.random((21, 3), np.float32)}
    constants["z"] = rng.integers(0, 2**bits, (21, 3), np.uint8)
    fields = [(wide(constants["w"]) >> bits * n) & (2**bits - 1) for n in range(count)]
    q = np.concatenate(fields, -1) if split else np.stack(fields, -1).reshape(21, 3, block)
    q = q - (int(zero) if zero.isdigit() else constants["z"][..., None])
    return source, constants, lambda x, xs: np.einsum("mb,nb,mbk,nbk->mn", xs, constants["ws"], wide(x), q)


def check_blocks(kernel, define, rows, block=32):
    x, xs = ends("i8", rows, 3, block), np.random.default_rng(2).random((rows, 3), np.float32)
    expected = define(x, xs)
    np.testing.assert_allclose(kernel(x, xs), expected, atol=1e-6 * abs(expected).max())


@pytest.mark.parametrize("left", TYPES)
@pytest.mark.parametrize("right", TYPES)
@pytest.mark.parametrize("role", ["const", "input"])
def test_a_matmul_is_exact(left, right, role):
    x, w = ends(left, 13, 70), ends(right, 35, 70, seed=1).T.copy()
    source = f"input x: {left}[13, 70]\n{role} w: {right}[70, 35]\n"
    source += "output y[m, n] = sum[k](i32(x[m, k]) * w[k, n])"
    y = kirsch.compile(source, constants={"w": w})(x) if role == "const" else kirsch.compile(source)(x, w)
    np.testing.assert_array_equal(y, (wide(x) @ wide(w)).astype(np.int32), strict=True)


@pytest.mark.parametrize("most", [64, 65])
def test_weights_near_the_bound_of_16_bit_sums_are_exact(most):
    x, w = np.full((8, 64), 255, np.uint8), np.tile(np.int8([most, -most]), (64, 16))
    source = "input x: u8[8, 64]\nconst w: i8[64, 32]\noutput y[m, n] = sum[k](x[m, k] * w[k, n])"
    np.testing.assert_array_equal(kirsch.compile(source, constants={"w": w})(x), wide(x) @ wide(w))


@pytest.mark.parametrize(("channels", "stride"), [(3, 2), (16, 1)])
def test_a_convolution_with_zero_points_is_exact(channels, stride):
    x, w = ends("u8", 12, 12, channels), ends("i8", 20, channels, 3, 3)
    source = f"""input x: u8[12, 12, {channels}]
    input z: u8[]
    const w: i8[20, {channels}, 3, 3]
    output y[h < 12 // {stride}, v < 12 // {stride}, f] = sum[c, r, s](
        (pad(x[{stride} * h + r - 1, {stride} * v + s - 1, c], 7) - i32(z[])) * (w[f, c, r, s] - 3))"""
    padded = np.pad(wide(x), [(1, 1), (1, 1), (0, 0)], constant_values=7) - 200
    windows = sliding_window_view(padded, (3, 3), (0, 1))[::stride, ::stride]
    y = kirsch.compile(source, constants={"w": w})(x, np.array(200, np.uint8))
    np.testing.assert_array_equal(y, np.einsum("hvcrs,fcrs->hvf", windows, wide(w) - 3))


@pytest.mark.parametrize("left", TYPES)
@pytest.mark.parametrize("right", TYPES)
def test_a_depthwise_convolution_is_exact(left, right):
    x, w = ends(left, 9, 9, 37), ends(right, 3, 3, 37, seed=1)
    source = f"""input x: {left}[9, 9, 37]
    const w: {right}[3, 3, 37]
    output y[h < 9, v < 9, c] = sum[r, s](i32(pad(x[h + r - 1, v + s - 1, c], 0)) * w[r, s, c])"""
    windows = sliding_window_view(np.pad(wide(x), [(1, 1), (1, 1), (0, 0)]), (3, 3), (0, 1))
    expected = np.einsum("hvcrs,rsc->hvc", windows, wide(w)).astype(np.int32)
    np.testing.assert_array_equal(kirsch.compile(source, constants={"w": w})(x), expected, strict=True)


@pytest.mark.parametrize(
    "form",
    [
        {},
        {"split": True},
        {"block": 16, "zero": "0"},
        {"block": 128, "zero": "z[n, b]"},
        {"bits": 2, "zero": "2"},
        {"bits": 1, "split": True, "zero": "z[n, b]"},
    ],
    ids=str,
)
@pytest.mark.parametrize("rows", [1, 11])
def test_blocks(form, rows):
    source, constants, define = make_blocks(rows, **form)
    check_blocks(kirsch.compile(source, constants=constants), define, rows, form.get("block", 32))


@pytest.mark.parametrize("schedule", [None, "tile(n_hi=4).search()", "tile(n_lo=1).search()"])
@pytest.mark.parametrize("name", ["i8", "f32"])
def test_weights_that_are_packed_along_the_output(name, schedule):
    w, x = ends("u8", 2, 16, 20), ends("i8", 6, 2, 16).astype(TYPES.get(name, np.float32))
    source = f"""input x: {name}[6, 2, 16]
    const w: u8[2, 16, 20]
    output y[m, n < 40] = max[b](
        sum[k](x[m, b, k] * {name}((i32(w[b, k, n // 2]) >> (4 * (n % 2))) & 15)))"""
    y = kirsch.compile(source, constants={"w": w}, schedule=schedule)(x)
    codes = np.stack([w & 15, w >> 4], -1).reshape(2, 16, 40)
    np.testing.assert_array_equal(y, np.einsum("mbk,bkn->mbn", wide(x), codes).max(1))


@pytest.mark.parametrize("keyword", ["size", "dynamic"])
def test_derived_constants_serve_every_size_and_survive_a_pickle(keyword):
    source, constants, define = make_blocks(5, keyword=keyword)
    kernel = kirsch.compile(source, constants=constants)
    for rows in (5, 1, 40, 3, 130):
        check_blocks(kernel, define, rows)
    check_blocks(pickle.loads(pickle.dumps(kernel)), define, 7)


def test_emitted_c_takes_other_constants(tmp_path):
    source = "input x: u8[8, 64]\nconst w: i8[64, 32]\noutput y[m, n] = sum[k](x[m, k] * w[k, n])"
    kernel = kirsch.compile(source, constants={"w": np.ones((64, 32), np.int8)}, threads=1)
    (tmp_path / "k.c").write_text(kernel.schedule.emit("c", name="k"))
    subprocess.run(["cc", "-O1", "-shared", "-fPIC", "k.c", "-o", "k.so"], cwd=tmp_path, check=True)
    library = ctypes.CDLL(str(tmp_path / "k.so"))
    x, w, y, packed, scratch = (np.frombuffer(mmap.mmap(-1, 1 << 16), np.uint8) for _ in range(5))
    x[:], w[:] = 255, 128
    library.k_pack(w.ctypes, packed.ctypes)
    assert library.k(x.ctypes, y.ctypes, packed.ctypes, scratch.ctypes) == 0
    np.testing.assert_array_equal(y.view(np.int32)[: 8 * 32], 255 * -128 * 64)


@pytest.mark.parametrize("rows", [1, 50])
def test_half_precision_weights(rows):
    rng = np.random.default_rng(0)
    x, w = (
        rng.standard_normal((rows, 90)).astype(np.float16),
        rng.standard_normal((90, 70)).astype(np.float16),
    )
    source = (
        f"input x: f16[{rows}, 90]\nconst w: f16[90, 70]\noutput y[m, n] = f32(sum[k](x[m, k] * w[k, n]))"
    )
    y = kirsch.compile(source, constants={"w": w})(x)
    np.testing.assert_allclose(y, x.astype(float) @ w.astype(float), atol=1e-4)


@pytest.mark.parametrize("channels", [2, 3, 4])
@pytest.mark.parametrize("name", ["u8", "i16"])
def test_channels(name, channels):
    x = ends(name, 5, 77, channels)
    source = f"""input x: {name}[5, 77, {channels}]
    let mean[h, w] = {name}((i32(x[h, w, 0]) + x[h, w, {channels - 1}] + 1) >> 1)
    output y[h, w, c < {channels}] = where(c == 1, mean[h, w], x[h, w, {channels - 1} - c])"""
    expected = x[..., ::-1].copy()
    expected[..., 1] = (wide(x[..., 0]) + x[..., -1] + 1) >> 1
    np.testing.assert_array_equal(kirsch.compile(source)(x), expected, strict=True)


def test_a_gather_of_rows_still_checks_its_subscripts():
    x = ends("u8", 50, 20, 3)
    kernel = kirsch.compile("input x: u8[50, 20, 3]\ninput at: i32[4]\noutput y[i, w, c] = x[at[i], w, c]")
    np.testing.assert_array_equal(kernel(x, np.int32([49, 0, -1, 7])), x[[49, 0, -1, 7]])
    with pytest.raises(kirsch.Error, match="out of range"):
        kernel(x, np.int32([0, 50, 0, 0]))


def test_a_gather_stays_in_range_past_the_end_of_a_word():
    ids, w, table = np.arange(31, dtype=np.int32) + 10**9, ends("i8", 31, 32), ends("u8", 31)
    source = """input t: u8[31]
    const ids: i32[31]
    const w: i8[31, 32]
    output y[n] = sum[k](t[ids[k] - 1000000000] * w[k, n])"""
    y = kirsch.compile(source, constants={"ids": ids, "w": w})(table)
    np.testing.assert_array_equal(y, wide(table) @ wide(w))


def test_a_constant_whose_strides_overlap_has_its_whole_sum():
    w = np.lib.stride_tricks.as_strided(np.uint8([0, 0, 0, 200, 0, 0, 0, 0]), (2, 2, 2), (1, 3, 3))
    source = """input x: u8[64]
    const w: u8[2, 2, 2] strides(1, 3, 3)
    output y[i] = minimum(sum[a, b, c](w[a, b, c] * (x[i] & 1)), 300)"""
    np.testing.assert_array_equal(kirsch.compile(source, constants={"w": w})(np.ones(64, np.uint8)), 300)


def test_stored_weights_have_the_same_bits_for_every_reader():
    q, s = ends("i8", 64, 32), np.random.default_rng(0).random(32, np.float32)
    source = """const q: i8[64, 32]
    const s: f32[32]
    input x: f32[64, 32]
    output w[k, n] = f32(q[k, n]) * s[n]
    output y[n] = max[k](abs(w[k, n] - x[k, n]))"""
    assert not kirsch.compile(source, constants={"q": q, "s": s})(q * s)[1].any()


def test_a_chain_serves_other_constants():
    source = "input x: u8[16, 64]\nconst w: i8[64, 64]\noutput y[m, n] = sum[k](x[m, k] * w[k, n])"
    x, full = ends("u8", 16, 64), ends("i8", 64, 64)
    small = full >> 4
    found = kirsch.compile(source, constants={"w": small}).schedule.chain
    assert found.startswith("narrow(ranges=")
    for chain in (found, kirsch.spec(source).search().chain):
        for w in (small, full):
            kernel = kirsch.compile(source, constants={"w": w}, schedule=chain)
            np.testing.assert_array_equal(kernel(x), wide(x) @ wide(w))
            assert "kernel_pack" in kernel.schedule.emit("c")
    with pytest.raises(kirsch.Error, match="no_such"):
        kirsch.compile(source, constants={"w": small}, schedule=found.split(".")[0] + ".tile(no_such=1)")


def test_a_gather_keeps_the_width_that_older_chains_count_on():
    source = "input t: f32[100, 64]\ninput ids: i32[20]\noutput y[i] = sum[k](t[ids[i], k])"
    chain = 'tile(i=7).move("y", "reg", lanes="k").split(k=4).move("t", "reg").tile(i=1).move("ids", "reg")'
    assert kirsch.spec(source, target="avx2").apply(chain).cost > 0


def test_an_empty_sum_checks_no_subscript():
    source = "dynamic D = 99\ninput x: u8[D, D, D]\n"
    kernel = kirsch.compile(source + "output y[] = sum[r < 3, i, j](i32(x[i, j, clip(r - 1, 0, D - 1)]))")
    x = ends("u8", 99, 99, 99)
    assert kernel(x) == wide(x)[..., [0, 0, 1]].sum()
    assert kernel(np.zeros((0, 0, 0), np.uint8)) == 0
