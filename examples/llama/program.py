"""Joins the .kir pieces of this folder into one program, with a GGUF file's tensors as its constants.

A tensor's type names its piece in formats/, which multiplies x[t, i] by N rows of B blocks into y[t, n]. Its
`const`s are a block's fields, in the file's order. A quantised format reads x as quantise.kir's xq and xs.
"""

import re
from pathlib import Path

import gguf
import numpy as np

from .file import ModelFile, Refusal

FOLDER = Path(__file__).parent
FORMATS = sorted(path.stem.upper() for path in FOLDER.glob("formats/*.kir"))
TYPES = {"u8": np.uint8, "i8": np.int8, "f16": np.float16, "f32": np.float32}


def read_piece(name: str) -> str:
    return re.sub(r"#.*", "", (FOLDER / f"{name}.kir").read_text())


def split_blocks(tensor: gguf.ReaderTensor, piece: str) -> dict[str, np.ndarray]:
    """Views of the fields that the piece declares."""
    fields = re.findall(r"^const (\w+): (\w+)\[N, B(.*)\]", piece, re.MULTILINE)
    block = np.dtype(
        [(name, TYPES[kind], tuple(map(int, rest.split(",")[1:]))) for name, kind, rest in fields]
    )
    return {name: tensor.data.view(block)[name] for name, _, _ in fields}


class Program:
    def __init__(self, file: ModelFile, sizes: dict[str, int]) -> None:
        self.file = file
        self.source = "size " + ", ".join(f"{name} = {size}" for name, size in sizes.items()) + "\n"
        self.source += read_piece("start")
        self.constants: dict[str, np.ndarray] = {}
        self.applied: set[str] = set()
        self._quantised: set[str] = set()

    def include(self, piece: str, scope: str, tensors: str = "", **given: object) -> None:
        """Adds a piece, with the `given` names replaced, and `scope` before the others that it declares.

        `tensors` is how the names of the tensors that it applies begin.
        """
        declared = re.findall(r"^(?:let|const|output|apply) (\w+)", piece, re.MULTILINE)
        names = {name: f"{scope}_{name}" for name in declared} | given
        for line in piece.splitlines():
            line = re.sub(r"\w+", lambda word: str(names.get(word[0], word[0])), line)
            if call := re.fullmatch(r"apply (\w+) = (\w+)\((\w+)\)", line):
                self.apply(f"{tensors}{call[2]}.weight", x=call[3], y=call[1])
            else:
                self.source += line + "\n"

    def apply(self, name: str, x: str, y: str) -> None:
        is_tied = name == "output.weight" and name not in self.file.tensors
        tensor = self.file.tensor("token_embd.weight" if is_tied else name)
        self.applied.add(name)
        if tensor.data.ndim == 1:
            self.constants[f"{y}_gain"] = tensor.data.astype(np.float32)
            epsilon = self.file.setting("llama.attention.layer_norm_rms_epsilon")
            self.include(read_piece("norm"), y, x=x, y=y, EPSILON=epsilon)
            return
        kind, (size, _) = tensor.tensor_type.name, gguf.GGML_QUANT_SIZES[tensor.tensor_type]
        if kind not in FORMATS:
            raise Refusal(
                f"{tensor.name} is of type {kind}, and this example takes only {', '.join(FORMATS)}"
            )
        piece, (depth, rows) = read_piece(f"formats/{kind.lower()}"), tensor.shape
        self.constants |= {f"{y}_{field}": values for field, values in split_blocks(tensor, piece).items()}
        blocks = f"{x}_by{size}"
        if size > 1 and blocks not in self._quantised:
            self._quantised.add(blocks)
            self.include(read_piece("quantise"), blocks, x=x, B=depth // size, SIZE=size)
        self.include(piece, y, x=x, y=y, xq=f"{blocks}_xq", xs=f"{blocks}_xs", N=rows, B=depth // size)
