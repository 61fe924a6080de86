"""Rows of f16 and bf16 matmuls, and what narrow rows are held against: Kirsch's f32, and a plain read."""

import ctypes
from collections.abc import Callable, Collection
from functools import cache, partial

import ml_dtypes
import numpy as np

import arrays
import kirsch
import timing
from formula_peers import compile_loops
from suite import Row, compile_entry
from timing import Contender

Shape = tuple[int, ...]
MATMUL = """
size M = {}, K = {}, N = {}
input x: {x}[M, K]
const w: {w}[K, N]
output y[m, n] = sum[k](x[m, k] * w[k, n])
"""
FLOATS = {"f32": np.float32, "f16": np.float16, "bf16": ml_dtypes.bfloat16}
# The types of the activations, which is also the result's, and of the weights.
PAIRS = {
    "f16": ("f16", "f16"),
    "bf16": ("bf16", "bf16"),
    "f32_f16": ("f32", "f16"),
    "f32_bf16": ("f32", "bf16"),
}
# A core's prefetchers keep more lines in flight on several streams than on one.
STREAMS = (1, 2, 4, 8)
READ = """
typedef unsigned long Line __attribute__((vector_size(32)));
extern "C" unsigned long read{0}(const Line* lines, long count, int threads) {{
  unsigned long all = 0;
  const long length = count / threads / {0} / 2 * 2;
#pragma omp parallel for reduction(| : all) num_threads(threads)
  for (int thread = 0; thread < threads; ++thread) {{
    const Line* own = lines + thread * {0} * length;
    Line seen = {{}};
    for (long i = 0; i < length; i += 2) {{
      for (int s = 0; s < {0}; ++s) seen |= own[s * length + i] | own[s * length + i + 1];
    }}
    all |= seen[0] | seen[1] | seen[2] | seen[3];
  }}
  return all;
}}
"""


def label(kind: str, shape: Shape) -> str:
    return f"{kind} {'x'.join(map(str, shape))}"


def enter_f32(
    source: str, x_shape: Shape, w_shape: Shape, define: Callable[[np.ndarray, np.ndarray], np.ndarray]
) -> Contender:
    x, w = arrays.random(x_shape, 1), arrays.random(w_shape, 2)
    kernel, expected = kirsch.compile(source, constants={"w": w}), define(x, w)
    y = arrays.empty(expected.shape)
    return Contender(
        "f32", lambda: kernel(x, out=y), find_fault=partial(arrays.find_fault, expected=expected)
    )


def enter_f32_matmul(shape: Shape) -> Contender:
    m, k, n = shape
    return enter_f32(MATMUL.format(*shape, x="f32", w="f32"), (m, k), (k, n), np.matmul)


@cache
def read_loops() -> ctypes.CDLL:
    return compile_loops("".join(READ.format(streams) for streams in STREAMS))


def enter_read(size: int, threads: int) -> Contender:
    """Reads `size` bytes and does nothing with them, on the number of streams that is fastest here."""
    data = arrays.empty([size], "u8")
    data.fill(1)
    arguments = data.ctypes, ctypes.c_long(size // 32), threads
    calls = [partial(read_loops()[f"read{streams}"], *arguments) for streams in STREAMS]
    fastest = min(calls, key=lambda call: min(timing.timed(call)[1] for _ in range(5)))
    return Contender(
        "read", fastest, find_fault=lambda seen: "" if seen == 0x01010101 else "it read other bytes"
    )


def enter_limit(shape: Shape, weight_bytes: int, threads: int) -> Contender:
    """With one row, a read of the weights' bytes; with more, the same matmul in f32."""
    return enter_read(weight_bytes, threads) if shape[0] == 1 else enter_f32_matmul(shape)


def float_row(kind: str, shape: Shape, peers: Collection[str], threads: int) -> Row:
    m, k, n = shape
    x_type, w_type = PAIRS[kind]
    x, w = arrays.random((m, k), 1).astype(FLOATS[x_type]), arrays.random((k, n), 2).astype(FLOATS[w_type])
    x, y = arrays.aligned(x), arrays.aligned(np.empty((m, n), x.dtype))
    columns = arrays.some_indices(n)
    expected = x.astype(np.float64) @ w[:, columns].astype(np.float64)
    allowed = max(float(ml_dtypes.finfo(y.dtype).eps), 1e-5)
    source = MATMUL.format(*shape, x=x_type, w=w_type)

    def find_fault(result: np.ndarray) -> str:
        values = result.astype(np.float32)
        return (
            "it holds NaN"
            if np.isnan(values).any()
            else arrays.find_distance(values[:, columns], expected, allowed)
        )

    return Row(
        group="floats",
        name=label(f"{x_type}*{w_type}", shape),
        dtype="",
        enter_kirsch=lambda name, options: compile_entry(name, source, [x], y, constants={"w": w}, **options),
        peers=[],
        references=[enter_limit(shape, w.nbytes, threads)],
        find_fault=find_fault,
        outputs=[y],
    )
