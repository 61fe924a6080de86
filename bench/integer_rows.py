"""Rows of 8-bit matmuls and convolutions, on data of the types' whole range."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import arrays
import onednn_peer
from float_rows import MATMUL, Shape, enter_f32, enter_f32_matmul, label
from network_runtimes import NEVER_SATURATE
from onnx_graphs import Graph, enter_graph
from suite import Row, compile_entry
from timing import Contender

# On such data, saturating each pair of products moves a result by about 0.1 of its length.
SATURATED_DISTANCE = 0.3
CONVOLUTION = """
size C = {0}, S = {1}, F = {2}, R = {3}, STRIDE = {4}, PAD = {5}, G = {6}
size OUT = (S + 2 * PAD - R) // STRIDE + 1
input x: {x}[1, S, S, C]
const w: {w}[R, R, C // G, F]
let t[n, h < OUT, v < OUT, f] = sum[r, s, c](
    pad(x[n, STRIDE * h + r - PAD, STRIDE * v + s - PAD, {channel}], 0) * w[r, s, c, f])
"""
REQUANTISE = """
const scale: f32[F]
output y[n, h, v, f] = u8(clip(round(f32(t[n, h, v, f]) * scale[f]), 0, 255))
"""


def unsigned(array: np.ndarray) -> np.ndarray:
    """Signed bytes as unsigned ones, with a zero point of 128."""
    return arrays.aligned(array.view(np.uint8) ^ 128)


def add_peers(row: Row, peers: list[Contender], expected: np.ndarray) -> Row:
    """Those whose result is exact become the row's peers, and the others its references."""
    is_near = partial(arrays.find_distance, expected=expected, allowed=SATURATED_DISTANCE)
    for peer in peers:
        peer.call()
        if row.find_fault(row.outputs[0]):
            row.references.append(replace(peer, name=f"{peer.name}(inexact)", find_fault=is_near))
        else:
            row.peers.append(peer)
    return row


def enter_onnxruntime(signed: Graph, threads: int) -> list[Contender]:
    """With the weights `w` and their zero points `wz` as they are, and as unsigned bytes."""
    shifted = signed.constants | {name: unsigned(signed.constants[name]) for name in ("w", "wz")}
    return [
        enter_graph("ort-s8", signed, threads),
        enter_graph("ort-u8", replace(signed, constants=shifted), threads),
    ]


def matmul_row(kind: str, shape: Shape, peers: Collection[str], threads: int) -> Row:
    """`kind` is the activations' type."""
    m, k, n = shape
    x, w = arrays.random_bytes((m, k), 1, kind), arrays.random_bytes((k, n), 2, "i8")
    y = arrays.empty((m, n), "i32")
    expected = (x.astype(np.float64) @ w.astype(np.float64)).astype(np.int64)
    source = MATMUL.format(*shape, x=kind, w="i8")
    contenders = [onednn_peer.enter_matmul(x, w, y)] if "onednn" in peers else []
    if "onnxruntime" in peers:
        # Its fast kernels take unsigned activations only, so it is given those.
        given, zero = (x, 0) if kind == "u8" else (unsigned(x), 128)
        constants = {"w": w, "xz": np.array(zero, np.uint8), "wz": np.zeros(1, np.int8)}
        graph = Graph("y = MatMulInteger(x, w, xz, wz)", {"x": given}, constants, {"y": y})
        contenders += enter_onnxruntime(graph, threads)
        contenders.append(enter_graph("ort-precise", graph, threads, NEVER_SATURATE))
    row = Row(
        group="matmul",
        name=label(f"{kind}*i8", shape),
        dtype="",
        enter_kirsch=lambda name, options: compile_entry(name, source, [x], y, constants={"w": w}, **options),
        peers=[],
        references=[enter_f32_matmul(shape)],
        find_fault=partial(arrays.find_difference, expected=expected),
        outputs=[y],
    )
    return add_peers(row, contenders, expected)


def convolve(x: np.ndarray, w: np.ndarray, shape: Shape) -> np.ndarray:
    _, _, filters, side, stride, pad, groups = shape
    padded = np.pad(x.astype(np.float64), [(0, 0), (pad, pad), (pad, pad), (0, 0)])
    windows = sliding_window_view(padded, (side, side), (1, 2))[:, ::stride, ::stride]
    windows = windows.reshape(*windows.shape[:3], groups, -1, side, side)
    grouped = w.reshape(side, side, -1, groups, filters // groups).astype(np.float64)
    return np.einsum("nhvgcrs,rscgf->nhvgf", windows, grouped, optimize=True).reshape(*windows.shape[:3], -1)


def convolution_row(kind: str, shape: Shape, peers: Collection[str], threads: int) -> Row:
    """Its sums are scaled back to bytes, as in a network. ONNX Runtime has no fast one that keeps them."""
    channels, size, filters, side, stride, pad, groups = shape
    x = arrays.random_bytes((1, size, size, channels), 1, kind)
    w = arrays.random_bytes((side, side, channels // groups, filters), 2, "i8")
    sums = convolve(x, w, shape)
    scale = (np.linspace(64, 128, filters) / sums.std()).astype(np.float32)
    expected = np.clip(np.rint(sums.astype(np.float32) * scale), 0, 255).astype(np.int64)
    y = arrays.empty(expected.shape, "u8")

    channel = {1: "c", filters: "f * (C // G) + c"}.get(groups, "f // (F // G) * (C // G) + c")
    program = partial(CONVOLUTION.format, *shape, channel=channel)
    source, constants = program(x=kind, w="i8") + REQUANTISE, {"w": w, "scale": scale}
    in_f32 = program(x="f32", w="f32").replace("let t", "output t")
    by_filter = np.ascontiguousarray(w.transpose(3, 2, 0, 1))
    contenders = []
    if "onednn" in peers:
        by_group = by_filter.reshape(groups, -1, *by_filter.shape[1:])
        contenders.append(onednn_peer.enter_convolution(x, by_group, scale, y, stride, pad))
    if "onnxruntime" in peers:
        body = f"""y = com.microsoft.QLinearConv
            <channels_last = 1, group = {groups}, strides = {[stride] * 2}, pads = {[pad] * 4}>
            (x, one, zero, w, scale, wz, one, zero)"""
        scalars = {"one": np.ones((), np.float32), "zero": np.zeros((), np.uint8)}
        tensors = scalars | {"w": by_filter, "scale": scale, "wz": np.zeros(filters, np.int8)}
        contenders += enter_onnxruntime(Graph(body, {"x": x}, tensors, {"y": y}), threads)
    row = Row(
        group="conv",
        name=label(f"{kind}*i8", shape),
        dtype="",
        enter_kirsch=lambda name, options: compile_entry(
            name, source, [x], y, constants=constants, **options
        ),
        peers=[],
        references=[enter_f32(in_f32, x.shape, w.shape, partial(convolve, shape=shape))],
        find_fault=partial(arrays.find_difference, expected=expected),
        outputs=[y],
    )
    return add_peers(row, contenders, expected)
