"""Narrow arithmetic: 8-bit matmuls and convolutions, weights in blocks, f16 and bf16, and quantised models.

--group takes a group, or one kind of row in it, such as blocks.q4.
"""

import logging
import re
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

import block_rows
import float_rows
import integer_rows
import kirsch
import model_rows
import onednn_peer
from float_rows import Shape
from suite import HELD_TO_AVX2, Row, Suite

MakeRow = Callable[[str, Shape, Collection[str], int], Row]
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
    run: Callable[[Suite, str, Collection[str]], None]


def one_row(bytes_per_weight: float) -> list[Shape]:
    return [(1, STREAMED_DEPTH, int(STREAMED_BYTES / bytes_per_weight / STREAMED_DEPTH) // 64 * 64)]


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


def choose_shapes(suite: Suite, group: str, listed: Sequence[Shape]) -> Sequence[Shape]:
    """A given shape goes to the groups that it suits."""
    options = suite.options
    if not options.shape and not options.random:
        return listed
    if not all(re.fullmatch(r"\d+(x\d+){2}((x\d+){4})?", text) for text in options.shape):
        sys.exit(f"--shape is {SHAPE_HELP}")
    given = [tuple(map(int, text.split("x"))) for text in options.shape]
    suited = [s for s in given if len(s) == len(listed[0]) and (group != "one_row" or s[0] == 1)]
    generator = np.random.default_rng(options.seed)
    return suited + [draw_shape(group, generator) for _ in range(options.random)]


def kernels(group: str, name: str, make_row: MakeRow, listed: Sequence[Shape]) -> Kind:
    def run(suite: Suite, name: str, peers: Collection[str]) -> None:
        for shape in choose_shapes(suite, group, listed):
            suite.race(replace(make_row(name, shape, peers, suite.threads), group=group))

    return Kind(group, name, run)


def list_kernels() -> Iterator[Kind]:
    for name in ("u8", "i8"):
        yield kernels("matmul", name, integer_rows.matmul_row, MATMULS)
    yield kernels("conv", "u8", integer_rows.convolution_row, CONVOLUTIONS)
    for name in block_rows.FORMATS:
        yield kernels("blocks", name, block_rows.block_row, BLOCK_MATMULS)
    for name in float_rows.PAIRS:
        yield kernels("floats", name, float_rows.float_row, [MATMULS[0], *MATMULS[-2:]])
    for name, form in block_rows.FORMATS.items():
        yield kernels("one_row", name, block_rows.block_row, one_row(form.bytes_per_weight))
    for name in ("f32_f16", "f32_bf16"):
        yield kernels("one_row", name, float_rows.float_row, one_row(2))


def main() -> None:
    suite = Suite("quantised", __doc__, SHAPE_HELP, can_schedule=True)
    models = [Kind(group, name, run) for group, (run, names) in model_rows.GROUPS.items() for name in names]
    has_shapes = suite.options.shape or suite.options.random
    kinds = suite.select(
        [*list_kernels(), *([] if has_shapes else models)],
        lambda kind: [kind.group, f"{kind.group}.{kind.name}"],
    )
    logging.getLogger("llama-cpp-python").setLevel(logging.ERROR)
    onednn = onednn_peer.version()
    peers = set(suite.load_peers("onnxruntime", "llama_cpp", builtin={"onednn": onednn}))
    peers |= {"onednn"} if onednn and suite.wants("onednn") else set()
    if HELD_TO_AVX2:
        suite.write("# onnxruntime and llama_cpp cannot be held to AVX2, and are left out")
        peers &= {"onednn"}
    for group, members in groupby(kinds, lambda kind: kind.group):
        suite.write(f"# {group}")
        for kind in members:
            try:
                kind.run(suite, kind.name, peers)
            except kirsch.Error as error:
                suite.record_failure(f"{group}.{kind.name}", str(error))
        suite.summarize()
    suite.finish()


if __name__ == "__main__":
    main()
