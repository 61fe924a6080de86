"""Rows of matmuls whose weights come in scaled blocks, and whose activations are i8 in the same blocks."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

import numpy as np

import arrays
from float_rows import FLOATS, Shape, enter_limit, label
from onnx_graphs import Graph, Tensors, enter_graph
from suite import Row, compile_entry
from timing import Contender

PROGRAM = """
size M = {m}, B = {blocks}, N = {n}, K = {size}
input x: i8[M, B, K]
input xs: f32[M, B]
{constants}
output y[m, n] = sum[b](xs[m, b] * ws[n, b] * f32(sum[k](x[m, b, k] * ({weight}))))
"""
TYPE_NAMES = {"uint8": "u8", "int8": "i8", "float16": "f16", "float32": "f32"}
NIBBLE = "((w[n, b, k // 2] >> (4 * (k % 2))) & 15)"


@dataclass(frozen=True)
class Format:
    # Element k of block b of row n. It is Python too, which gives the expected result.
    weight: str
    bits: int = 4
    size: int = 32
    scale_type: str = "f32"

    @property
    def has_zero_points(self) -> bool:
        return "zero" in self.weight

    @property
    def bytes_per_weight(self) -> float:
        return self.bits / 8 + (FLOATS[self.scale_type]().itemsize + self.has_zero_points) / self.size


FORMATS = {
    "q4": Format(f"{NIBBLE} - 8"),
    "q4_b16": Format(f"{NIBBLE} - 8", size=16),
    "q4_b64": Format(f"{NIBBLE} - 8", size=64),
    "q4_b128": Format(f"{NIBBLE} - 8", size=128),
    "q4_zero": Format(f"{NIBBLE} - zero[n, b]"),
    "q4_gguf": Format("((w[n, b, k % 16] >> (4 * (k // 16))) & 15) - 8", scale_type="f16"),
    "q2": Format("((w[n, b, k // 4] >> (2 * (k % 4))) & 3) - 2", bits=2),
    "q6": Format(f"({NIBBLE} | (((top[n, b, k // 4] >> (2 * (k % 4))) & 3) << 4)) - 32", bits=6),
    "q8": Format("w[n, b, k]", bits=8),
}


def make_weights(form: Format, n: int, blocks: int) -> Tensors:
    """Every scale is an f16's value, so that ggml can hold it."""
    scales = arrays.random((n, blocks), 3).astype(np.float16).astype(FLOATS[form.scale_type])
    main_bits = 4 if form.bits == 6 else form.bits
    w = arrays.random_bytes((n, blocks, form.size * main_bits // 8), 4, "i8" if form.bits == 8 else "u8")
    weights = {"w": w, "ws": scales}
    if form.bits == 6:
        weights["top"] = arrays.random_bytes((n, blocks, form.size // 4), 5)
    if form.has_zero_points:
        weights["zero"] = arrays.random_bytes((n, blocks), 6) & 15
    return weights


def dequantise(form: Format, weights: Tensors, rows: np.ndarray) -> np.ndarray:
    sample = {name: array[rows].astype(np.int32) for name, array in weights.items() if name != "ws"}
    n, b, k = np.ogrid[: len(rows), : weights["ws"].shape[1], : form.size]
    values = eval(form.weight, sample | {"n": n, "b": b, "k": k}) * weights["ws"][rows, :, None].astype(float)
    return values.reshape(len(rows), -1)


def enter_onnxruntime(
    form: Format, weights: Tensors, x: np.ndarray, y: np.ndarray, threads: int
) -> Contender:
    w, n = weights["w"], y.shape[1]
    constants = {"w": w.view(np.uint8) ^ 128 if form.bits == 8 else w, "ws": weights["ws"]}
    if form.has_zero_points:
        zero = np.pad(weights["zero"], [(0, 0), (0, w.shape[1] % 2)])
        constants["zero"] = zero[:, ::2] | zero[:, 1::2] << 4
    body = f"""y = com.microsoft.MatMulNBits
        <K = {x.shape[1]}, N = {n}, bits = {form.bits}, block_size = {form.size}, accuracy_level = 4>
        (x, {", ".join(constants)})"""
    return enter_graph("onnxruntime", Graph(body, {"x": x}, constants, {"y": y}), threads)


def block_row(kind: str, shape: Shape, peers: Collection[str], threads: int) -> Row:
    form, (m, k, n) = FORMATS[kind], shape
    blocks = -(-k // form.size)
    shape = m, blocks * form.size, n
    weights = make_weights(form, n, blocks)
    x, xs, y = (
        arrays.random_bytes((m, blocks, form.size), 1, "i8"),
        arrays.empty((m, blocks)),
        arrays.empty((m, n)),
    )
    # The peers take floats, and quantise them to these same values.
    x[...], x[..., 0] = np.maximum(x, -127), 127
    xs[...] = np.abs(arrays.random(xs.shape, 2)).astype(np.float16)
    floats = arrays.aligned((x * xs[..., None]).reshape(m, -1))
    columns = arrays.some_indices(n)
    expected = floats @ dequantise(form, weights, columns).T

    declared = (
        f"const {name}: {TYPE_NAMES[a.dtype.name]}{['N', 'B', *a.shape[2:]]}" for name, a in weights.items()
    )
    constants = "\n".join(declared).replace("'", "")
    source = PROGRAM.format(m=m, blocks=blocks, n=n, size=form.size, constants=constants, weight=form.weight)
    contenders = []
    if "onnxruntime" in peers and kind not in ("q4_gguf", "q6"):
        contenders.append(enter_onnxruntime(form, weights, floats, y, threads))
    if "llama_cpp" in peers and kind in ("q4_gguf", "q8"):
        import ggml_peer

        contenders.append(ggml_peer.enter_matmul(weights["w"], weights["ws"], floats, threads))
    return Row(
        group="blocks",
        name=label(kind, shape),
        dtype="",
        enter_kirsch=lambda name, options: compile_entry(
            name, source, [x, xs], y, constants=weights, **options
        ),
        peers=contenders,
        references=[enter_limit(shape, sum(array.nbytes for array in weights.values()), threads)],
        find_fault=partial(arrays.find_fault, expected=expected, where=np.s_[:, columns]),
        outputs=[y],
    )
