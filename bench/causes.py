"""The programs of bench/causes/. Each is the smallest that shows one way for a compiler to lose speed."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np

import loop_rows
from kir_files import Program
from onnx_graphs import Graph, enter_graph
from programs import softmax
from suite import HELD_TO_AVX2, ROOT, Row, Suite
from timing import Contender

FOLDER = "bench/causes"


def convolve(padded: np.ndarray, w: np.ndarray, dilation: int) -> np.ndarray:
    """A square image with its channels first, by 3×3 filters."""
    side = padded.shape[-1] - 2 * dilation
    windows = ((r, s, padded[:, dilation * r :, dilation * s :]) for r, s in np.ndindex(3, 3))
    return np.sum([np.tensordot(w[r, s].T, x[:, :side, :side], 1) for r, s, x in windows], 0)


def add_neighbours(x: np.ndarray) -> np.ndarray:
    padded = np.pad(x, [(1, 1), (0, 0)])
    return padded[:-2] + x + padded[2:]


DEFINITIONS: dict[str, Callable[..., Any]] = {
    "u8_min": np.minimum,
    "u16_scale": lambda a, b: (a + 4 * b) >> 2,
    "i8dot": lambda a, b: a.astype(np.int32) @ b,
    "stride3": lambda x: x[:, 1],
    "interleave": lambda *planes: np.stack(planes, 1),
    "pairs": lambda a: a[:, ::-1],
    "rgb_gather": lambda x, at: x[at],
    "gather": lambda x, at: x[at],
    "row_at": lambda d, k: d + d[k],
    "roll": lambda x: np.roll(x, -1),
    "clamp": lambda x: np.append(x[1:], x[-1]),
    "border": lambda x: np.concatenate([x[:1], x[:-2] + x[2:], x[-1:]]),
    "masked_matmul": lambda a, b: np.tril(a) @ b,
    "pad_stage": lambda x: add_neighbours(np.sqrt(x)),
    "two_sums": lambda a: (a.sum(0), a.sum(1)),
    "colsum": lambda x: x.sum(0),
    "vecmat": lambda a, t: t @ a,
    "stream_reread": lambda a: (2 * a, 2 * a.sum(0)),
    "invariant": lambda r, p: (1 / np.sqrt(r)) @ p.T,
    "reflect_conv": lambda x, w: convolve(np.pad(x[0], [(0, 0), (1, 1), (1, 1)], "reflect"), w, 1)[None],
    "dilated": lambda x, w: convolve(np.pad(x, [(0, 0), (12, 12), (12, 12)]), w, 12),
    "softmax_vocab": softmax,
}
FILTERS_FIRST = "f = Transpose<perm = [3, 2, 0, 1]>(w)"
ONNX_GRAPHS = {
    "reflect_conv": f"""{FILTERS_FIRST}  pads = Constant<value = int64[8] {{0, 0, 1, 1, 0, 0, 1, 1}}>()
        t = Pad<mode = "reflect">(x, pads)  y = Conv(t, f)""",
    "dilated": f"""{FILTERS_FIRST}  zero = Constant<value = int64[1] {{0}}>()  t = Unsqueeze(x, zero)
        c = Conv<dilations = [12, 12], pads = [12, 12, 12, 12]>(t, f)  y = Squeeze(c, zero)""",
    "softmax_vocab": "y = Softmax(x)",
}


def make_inputs(program: Program) -> dict[str, np.ndarray]:
    inputs = program.make_tensors("input")
    first = next(iter(inputs.values()))
    for subscripts in (inputs[name] for name in ("at", "k") if name in inputs):
        subscripts %= len(first)
    if "sqrt" in program.source:
        np.abs(first, out=first)
    return inputs


def make_row(name: str, peers: Collection[str], threads: int) -> Row:
    program = Program(FOLDER, name)
    inputs, constants = make_inputs(program), program.make_tensors("const")
    arguments = list(inputs.values())
    expected = DEFINITIONS[name](*arguments, *constants.values())
    row = loop_rows.make_row(program, arguments, expected, constants)
    if name in ONNX_GRAPHS and "onnxruntime" in peers and not HELD_TO_AVX2:
        graph = Graph(ONNX_GRAPHS[name], inputs, constants, {"y": row.outputs[0]})
        row.peers += [enter_graph("onnxruntime", graph, threads)]
    if "numba" in peers:
        import cause_loops

        if loops := getattr(cause_loops, name, None):
            row.peers += loop_rows.enter_loops(loops, arguments, row, threads)
    if (ROOT / FOLDER / f"{name}_let.kir").exists():
        with_let = loop_rows.make_row(Program(FOLDER, f"{name}_let"), arguments, expected)
        row.peers += [Contender("let", with_let.enter_kirsch("let", {}).contender.call)]
    return row


def main() -> None:
    suite = Suite("causes", __doc__, can_schedule=True)
    names = suite.select(DEFINITIONS, lambda name: [name])
    peers = suite.load_peers("numba", "onnxruntime")
    for name in names:
        loop_rows.race_strictly(suite, make_row(name, peers, suite.threads))
    suite.finish()


if __name__ == "__main__":
    main()
