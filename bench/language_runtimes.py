"""SmolLM2 in each runtime, behind one kind of call."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from network_runtimes import STOP_SPINNING, open_session
from service_jobs import SMOLLM2_CACHES, Run
from suite import ROOT

# Forgets all but that many tokens, takes the given ones, and gives logits as [position, token].
Feed = Callable[[int, list[int]], np.ndarray]
CONTEXT = 512


def start_example(path: Path, every_position: bool = False) -> Feed:
    sys.path.insert(0, str(ROOT / "examples"))
    from llama.file import ModelFile
    from llama.network import Network

    network = Network(ModelFile(path), CONTEXT, every_position)

    def feed(past: int, tokens: list[int]) -> np.ndarray:
        del network.tokens[past:]
        return network.feed(tokens)

    return feed


def start_llama_cpp(path: Path, threads: int, flash: bool = False, every_position: bool = False) -> Feed:
    """Through its C interface, since the package's own class copies and keeps every logit."""
    import llama_cpp as api

    api.llama_backend_init()
    model = api.llama_model_load_from_file(bytes(path), api.llama_model_default_params())
    settings = api.llama_context_default_params()
    settings.n_ctx, settings.n_threads, settings.n_threads_batch = CONTEXT, threads, threads
    settings.flash_attn_type = (
        api.LLAMA_FLASH_ATTN_TYPE_ENABLED if flash else api.LLAMA_FLASH_ATTN_TYPE_DISABLED
    )
    context, batch = api.llama_init_from_model(model, settings), api.llama_batch_init(CONTEXT, 0, 1)
    memory, vocabulary = (
        api.llama_get_memory(context),
        api.llama_vocab_n_tokens(api.llama_model_get_vocab(model)),
    )

    def feed(past: int, tokens: list[int]) -> np.ndarray:
        api.llama_memory_seq_rm(memory, 0, past, -1)
        batch.n_tokens = len(tokens)
        for n, token in enumerate(tokens):
            batch.token[n], batch.pos[n], batch.n_seq_id[n], batch.seq_id[n][0] = token, past + n, 1, 0
            batch.logits[n] = every_position or n == len(tokens) - 1
        if status := api.llama_decode(context, batch):
            raise RuntimeError(f"llama_decode gave status {status}")
        rows = len(tokens) if every_position else 1
        return np.ctypeslib.as_array(api.llama_get_logits(context), (rows, vocabulary))

    return feed


def start_exported(run: Run) -> Feed:
    """Optimum's export takes the keys and values so far, and gives longer ones."""
    caches = [np.zeros((1, 3, 0, 64), np.float32)] * len(SMOLLM2_CACHES)

    def feed(past: int, tokens: list[int]) -> np.ndarray:
        if past < caches[0].shape[2]:
            caches[:] = [cache[:, :, :past].copy() for cache in caches]
        positions = np.arange(past, past + len(tokens))[None]
        mask = np.ones((1, past + len(tokens)), np.int64)
        inputs = {"input_ids": np.array([tokens]), "attention_mask": mask, "position_ids": positions}
        logits, *caches[:] = run(inputs | dict(zip(SMOLLM2_CACHES, caches, strict=True)))
        return logits[0]

    return feed


def start_onnxruntime(path: Path, threads: int) -> Feed:
    return start_exported(partial(open_session(path, threads, STOP_SPINNING).run, None))


def start_fused(path: Path, threads: int) -> Feed:
    """ONNX Runtime, writing into caches that are allocated once."""
    from onnxruntime import OrtValue

    session = open_session(path, threads, STOP_SPINNING)
    binding = session.io_binding()
    caches = {c.name: np.zeros((1, 3, CONTEXT, 64), np.float32) for c in session.get_inputs()[3:]}
    logits = np.empty((1, 1, session.get_outputs()[0].shape[2]), np.float32)
    values = {
        name: OrtValue.ortvalue_from_numpy(array) for name, array in (caches | {"logits": logits}).items()
    }
    for name in caches:
        binding.bind_ortvalue_input(name, values[name])
        binding.bind_ortvalue_output(f"new_{name}", values[name])

    def feed(past: int, tokens: list[int]) -> np.ndarray:
        length = np.array(past + len(tokens), np.int32)
        inputs = {"ids": np.array([tokens]), "last": length[None] - 1, "length": length}
        for name, array in inputs.items():
            binding.bind_cpu_input(name, array)
        binding.bind_ortvalue_output("logits", values["logits"])
        session.run_with_iobinding(binding)
        return logits[0]

    return feed
