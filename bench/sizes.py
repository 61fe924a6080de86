"""Code that takes its sizes at run time, against code that was compiled for the exact sizes."""

from typing import Any

import numpy as np

import arrays
import kirsch
from suite import Entry, Row, Suite, compile_entry
from timing import Contender

SIZES = [1, 2, 3, 5, 8, 13, 16, 23, 32, 50, 64, 77, 100, 128, 200, 256, 333, 512]
MATMUL = """
input a: f32[{}, {}]
{} b: f32[{}, {}]
output c[i, j] = sum[k](a[i, k] * b[k, j])
"""
SOFTMAX = """
input x: f32[{}, {}]
let top[i] = max[j](x[i, j])
let e[i, j] = exp(x[i, j] - top[i])
let total[i] = sum[j](e[i, j])
output y[i, j] = e[i, j] / total[i]
"""
LAYER_NORM = """
input x: f32[{0}, {1}]
input gain: f32[{1}]
input bias: f32[{1}]
let mean[i] = sum[j](x[i, j]) / {1}
let variance[i] = sum[j]((x[i, j] - mean[i]) * (x[i, j] - mean[i])) / {1}
output y[i, j] = (x[i, j] - mean[i]) / sqrt(variance[i] + 0.00001) * gain[j] + bias[j]
"""
ATTENTION = """
input q: f32[8, {}, 64]
input k: f32[8, L, 64]
input v: f32[8, L, 64]
let s[h, i, j] = sum[d](q[h, i, d] * k[h, j, d]) * 0.125
let top[h, i] = max[j](s[h, i, j])
let e[h, i, j] = exp(s[h, i, j] - top[h, i])
let total[h, i] = sum[j](e[h, i, j])
output y[h, i, d] = sum[j](e[h, i, j] * v[h, j, d]) / total[h, i]
"""
CONVOLUTION = """
input x: f32[L, L, 32]
const w: f32[3, 3, 32, 32]
output y[h < L, v < L, f] = sum[r, s, c](pad(x[h + r - 1, v + s - 1, c], 0) * w[r, s, c, f])
"""
# Each has one size, L. The name says where it stands.
PROGRAMS = {
    "matmul_rows": MATMUL.format("L", 384, "const", 384, 384),
    "matmul_depth": MATMUL.format(96, "L", "input", "L", 128),
    "matmul_columns": MATMUL.format(96, 128, "input", 128, "L"),
    "matmul_all": MATMUL.format("L", "L", "input", "L", "L"),
    "softmax_rows": SOFTMAX.format("L", 256),
    "softmax_length": SOFTMAX.format(96, "L"),
    "layer_norm_rows": LAYER_NORM.format("L", 384),
    "layer_norm_length": LAYER_NORM.format(96, "L"),
    "attention_self": ATTENTION.format("L"),
    "attention_keys": ATTENTION.format(1),
    "convolution_image": CONVOLUTION,
}
CONSTANTS = {"matmul_rows": {"b": (384, 384)}, "convolution_image": {"w": (3, 3, 32, 32)}}


def make_row(name: str, size: int) -> Row:
    constants = {key: arrays.random(shape, 0) for key, shape in CONSTANTS.get(name, {}).items()}
    exact = kirsch.compile(f"size L = {size}" + PROGRAMS[name], constants=constants)
    inputs = [arrays.random(tensor.shape, seed) for seed, tensor in enumerate(exact.inputs, 1)]
    expected = exact(*inputs)
    out = arrays.empty(expected.shape)

    def enter_kirsch(variant: str, options: dict[str, Any]) -> Entry:
        source = "dynamic L = 128" + PROGRAMS[name]
        return compile_entry(variant, source, inputs, out, constants=constants, **options)

    return Row(
        group=name,
        name=f"{name} {size}",
        enter_kirsch=enter_kirsch,
        peers=[Contender("exact", lambda: exact(*inputs, out=out))],
        find_fault=lambda result: arrays.find_fault(result, np.asarray(expected)),
        outputs=[out],
    )


def main() -> None:
    suite = Suite("sizes", __doc__, "a value of the size, in the place of the suite's own")
    drawn = np.exp(np.random.default_rng(suite.options.seed).uniform(0, np.log(513), suite.options.random))
    sizes = [*map(int, suite.options.shape), *map(int, drawn)] or SIZES
    for name in suite.select(PROGRAMS, lambda name: [name.rpartition("_")[0], name]):
        for size in sizes:
            suite.race(make_row(name, size))
    suite.finish()


if __name__ == "__main__":
    main()
