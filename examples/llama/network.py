"""A Llama-style network as one kernel, with its cache of keys and values."""

import math
import mmap
from collections.abc import Sequence

import gguf
import numpy as np

import kirsch

from .file import ModelFile, Refusal
from .program import Program, read_piece

# A call takes at most this many tokens, which bounds its working memory.
BATCH = 256


def whole_pages(*shape: int) -> np.ndarray:
    """An f16 array that is aligned, and takes memory only as it is written."""
    return np.frombuffer(mmap.mmap(-1, 2 * math.prod(shape), mmap.MAP_PRIVATE), np.float16).reshape(shape)


class Network:
    def __init__(self, file: ModelFile, context: int, every_position: bool = False) -> None:
        """It gives the logits after the last token that it is fed, or with `every_position` after each."""
        file.require("general.architecture", ["llama"])
        file.require("llama.rope.scaling.type", ["none"], "none")
        layers, width = file.setting("llama.block_count"), file.setting("llama.embedding_length")
        heads = file.setting("llama.attention.head_count")
        groups = file.setting("llama.attention.head_count_kv", heads)
        depth = file.setting("llama.attention.key_length", width // heads)
        file.require("llama.rope.dimension_count", [depth], depth)
        self.context = min(context, file.setting("llama.context_length"))

        sizes = {"LAYERS": layers, "WIDTH": width, "G": groups, "R": heads // groups, "D": depth}
        program, x = Program(file, sizes | {"CONTEXT": self.context}), "embedded"
        for n in range(layers):
            rows = "T" if every_position or n < layers - 1 else 1
            program.include(read_piece("layer"), f"layer{n}", f"blk.{n}.", x=x, LAYER=n, ROWS=rows)
            x = f"layer{n}_y"
        program.include(read_piece("end"), "end", x=x)
        if unknown := set(file.tensors) - program.applied - {"token_embd.weight", "rope_freqs.weight"}:
            raise Refusal(f"the file has a tensor {min(unknown)}, which this example's network does not use")
        frequency = file.setting("llama.rope.freq_base", 10000.0) ** -(np.arange(0, depth, 2) / depth)
        if "rope_freqs.weight" in file.tensors:
            frequency /= file.tensor("rope_freqs.weight").data
        program.constants["frequency"] = frequency.astype(np.float32)
        self.kernel = kirsch.compile(program.source, constants=program.constants)

        self.tokens: list[int] = []  # Those in the cache. Delete from its end to go back.
        self._every_position = every_position
        self._embeddings = file.tensor("token_embd.weight")
        self._cache = whole_pages(2 * layers, groups, self.context, depth)
        self._fresh = whole_pages(2 * layers, groups * BATCH * depth)

    def feed(self, tokens: Sequence[int]) -> np.ndarray:
        """Takes the next tokens, and gives logits as [position, token]."""
        if not tokens:
            raise Refusal("the prompt is empty")
        if (needed := len(self.tokens) + len(tokens)) > self.context:
            raise Refusal(f"the context is full: {needed} tokens do not fit in {self.context}")
        logits = [self._step(tokens[start : start + BATCH]) for start in range(0, len(tokens), BATCH)]
        return np.concatenate(logits) if self._every_position else logits[-1]

    def _step(self, tokens: Sequence[int]) -> np.ndarray:
        past, count, (planes, groups, _, depth) = len(self.tokens), len(tokens), self._cache.shape
        embedded = gguf.dequantize(self._embeddings.data[list(tokens)], self._embeddings.tensor_type)
        fresh = self._fresh[:, : groups * count * depth].reshape(planes, groups, count, depth)
        logits = self.kernel(embedded, self._cache[:, :, :past], out=(*fresh, None))[-1]
        self._cache[:, :, past : past + count] = fresh
        self.tokens += tokens
        return logits
