"""Narrow arithmetic: 8-bit matmuls and convolutions, weights in blocks, f16 and bf16, and quantised models.

--group takes a group, or one kind of row in it, such as blocks.q4.
"""

import sys
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

import block_rows
import float_rows
import integer_rows
import onednn_peer
from float_rows import Shape
from suite import HELD_TO_AVX2, Row, Suite

SHAPE_HELP = "MxKxN, or CHANNELSxSIZExFILTERSxKERNELxSTRIDExPADxGROUPS; may be repeated"
# From BERT, MiniLM and SmolLM2, and a square.
MATMULS = [
    (128, 768, 3072),
    (128, 3072, 768),
    (128, 384, 384),
    (16, 384, 1536),
    (200, 576, 1536),
    (1024,) * 3,
]
# From ResNet-50, and a depthwise layer of MobileNet v2.
CONVOLUTIONS = [
    (3, 224, 64, 7, 2, 3, 1),
    (64, 56, 64, 3, 1, 1, 1),
    (64, 56, 256, 1, 1, 0, 1),
    (128, 56, 128, 3, 2, 1, 1),
    (256, 14, 256, 3, 1, 1, 1),
    (1024, 14, 256, 1, 1, 0, 1),
    (512, 7, 512, 3, 1, 1, 1),
    (144, 56, 144, 3, 1, 1, 144),
]
BLOCK_MATMULS = [(64, 2048, 2048), (200, 1536, 576), (512, 1024, 3072)]
# With one row, the weights take this much memory, which is far beyond the caches.
STREAMED_BYTES, STREAMED_DEPTH = 256 << 20, 4096


@dataclass
class Kind:
    group: str
    name: str
    make_row: Callable[[str, Shape, Collection[str], int], Row]
    shapes: Sequence[Shape]


def one_row(bytes_per_weight: float) -> list[Shape]:
    return [(1, STREAMED_DEPTH, int(STREAMED_BYTES / bytes_per_weight / STREAMED_DEPTH) // 64 * 64)]


def list_kinds() -> Iterable[Kind]:
    for name in ("u8", "i8"):
        yield Kind("matmul", name, integer_rows.matmul_row, MATMULS)
    yield Kind("conv", "u8", integer_rows.convolution_row, CONVOLUTIONS)
    for name in block_rows.FORMATS:
        yield Kind("blocks", name, block_rows.block_row, BLOCK_MATMULS)
    for name in float_rows.PAIRS:
        yield Kind("floats", name, float_rows.float_row, [MATMULS[0], *MATMULS[-2:]])
    for name, form in block_rows.FORMATS.items():
        yield Kind("one_row", name, block_rows.block_row, one_row(form.bytes_per_weight))
    for name in ("f32_f16", "f32_bf16"):
        yield Kind("one_row", name, float_rows.float_row, one_row(2))


def draw_shape(group: str, generator: np.random.Generator) -> Shape:
    def extent(low: int, high: int) -> int:
        return round(low * (high / low) ** generator.random())

    if group == "conv":
        side = int(generator.choice([1, 3, 3, 5]))
        return extent(8, 512), extent(7, 64), extent(16, 512), side, extent(1, 2), side // 2, 1
    if group == "one_row":
        depth = extent(512, 16384)
        return 1, depth, STREAMED_BYTES // depth
    return extent(64, 1024), extent(128, 4096), extent(64, 4096)


def choose_shapes(suite: Suite, kind: Kind) -> Sequence[Shape]:
    """A given shape goes to the groups that it suits."""
    options = suite.options
    if not options.shape and not options.random:
        return kind.shapes
    given = [tuple(map(int, text.split("x"))) for text in options.shape]
    if any(len(shape) not in (3, 7) for shape in given):
        sys.exit(f"--shape is {SHAPE_HELP}")
    example, generator = kind.shapes[0], np.random.default_rng(options.seed)
    suited = [s for s in given if len(s) == len(example) and (kind.group != "one_row" or s[0] == 1)]
    return suited + [draw_shape(kind.group, generator) for _ in range(options.random)]


def main() -> None:
    suite = Suite("quantised", __doc__, SHAPE_HELP, can_schedule=True)
    kinds = suite.select(list_kinds(), lambda kind: [kind.group, f"{kind.group}.{kind.name}"])
    onednn = onednn_peer.version()
    peers = set(suite.load_peers("onnxruntime", "llama_cpp", builtin={"onednn": onednn}))
    peers |= {"onednn"} if onednn and suite.wants("onednn") else set()
    if HELD_TO_AVX2:
        suite.write("# onnxruntime and llama_cpp cannot be held to AVX2, and are left out")
        peers &= {"onednn"}
    for group, members in groupby(kinds, lambda kind: kind.group):
        suite.write(f"# {group}")
        for kind in members:
            for shape in choose_shapes(suite, kind):
                suite.race(replace(kind.make_row(kind.name, shape, peers, suite.threads), group=group))
        suite.summarize()
    suite.finish()


if __name__ == "__main__":
    main()
