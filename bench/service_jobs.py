"""One job of the `services` suite, in this process: service_jobs.py JOB RUNTIME THREADS FOLDER RESULT.npz

It imports nothing but NumPy and its runtime, since the suite times it from before the process starts.
"""

import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

Run = Callable[[dict[str, np.ndarray]], list[np.ndarray]]
BATCH, NEW_TOKENS, IMAGES, ROW_COUNTS = 16, 256, 30, 400
SMOLLM2_CACHES = [f"past_key_values.{layer}.{part}" for layer in range(30) for part in ("key", "value")]


def load(runtime: str, path: Path, threads: int) -> tuple[Run, Any]:
    if runtime == "kirsch":
        import kirsch.onnx

        model = kirsch.onnx.load(path, threads)
        return model.run, model
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    return partial(session.run, None), session


def embed(run: Run, texts: np.ndarray, batch: int) -> Iterator[np.ndarray]:
    """Each row of `texts` is a sentence's tokens, and then zeros."""
    for start in range(0, len(texts), batch):
        ids = texts[start : start + batch]
        ids = np.ascontiguousarray(ids[:, : np.count_nonzero(ids, axis=1).max()])
        mask = np.sign(ids)
        yield run({"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})[0][:, 0].copy()


def generate(run: Run, prompts: np.ndarray) -> Iterator[np.ndarray]:
    for prompt in prompts:
        ids, seen = np.trim_zeros(prompt, "b")[None], 0
        past = [np.zeros((1, 3, 0, 64), np.float32)] * len(SMOLLM2_CACHES)
        for _ in range(NEW_TOKENS):
            positions = np.arange(seen, seen := seen + ids.shape[1])[None]
            mask = np.ones((1, seen), np.int64)
            inputs = {"input_ids": ids, "attention_mask": mask, "position_ids": positions}
            logits, *past = run(inputs | dict(zip(SMOLLM2_CACHES, past, strict=True)))
            ids = logits[:, -1:].argmax(-1)
            del logits
            yield ids


def classify(run: Run, photograph: np.ndarray) -> Iterator[np.ndarray]:
    """On crops of 30 different sizes. The first is ImageNet's own."""
    for n in range(IMAGES):
        height, width = 160 + (64 + 37 * n) % 161, 160 + (64 + 59 * n) % 161
        yield run({"image": np.ascontiguousarray(photograph[..., :height, :width])})[0]


def multiply(einsum: Callable[..., np.ndarray]) -> Iterator[np.ndarray]:
    values = np.sin(np.arange(ROW_COUNTS * 256, dtype=np.float32)).reshape(-1, 256)
    for n in range(ROW_COUNTS):
        yield einsum("ik,kj->ij", values[: 1 + (200 + 173 * n) % ROW_COUNTS], values[:256])[-1].copy()


# For each job: its model, and what it does with that and its inputs.
JOBS: dict[str, tuple[str, Callable[..., Iterator[np.ndarray]]]] = {
    "minilm": ("minilm_texts", partial(embed, batch=1)),
    "minilm_batches": ("minilm_texts", partial(embed, batch=BATCH)),
    "smollm2": ("smollm2", generate),
    "resnet18": ("resnet18", classify),
}


def main(job: str, runtime: str, threads: str, folder: str, result: str) -> None:
    model = None
    if job != "einsum":
        name, work = JOBS[job]
        run, model = load(runtime, Path(folder, f"{name}.onnx"), int(threads))
        answers = work(run, np.load(Path(folder, f"{name}.npz"))["all"])
    elif runtime == "kirsch":
        import kirsch

        answers = multiply(kirsch.einsum)
    else:
        answers = multiply(partial(np.einsum, optimize=runtime == "numpy_blas"))
    kept = [next(answers)]
    first = time.monotonic()
    kept += answers
    last = time.monotonic()
    peak = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024
    compiles = getattr(model, "compile_count", 0)
    np.savez(result, answers=np.concatenate(kept), first=first, last=last, peak=peak, compiles=compiles)


if __name__ == "__main__":
    main(*sys.argv[1:])
