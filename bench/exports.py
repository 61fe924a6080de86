"""Models as users export them, through `InferenceSession`, against ONNX Runtime and OpenVINO.

A group is a model, such as `vit`; an exporter, `dynamo` or `script`; or one row, such as `vit_dynamo`.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import arrays
import speech
from export_runtimes import load
from exporter_packages import run_with
from network_runtimes import read_inputs, shapes_of
from networks import BUILD, enter_model, load_runtimes
from suite import Entry, Row, Suite
from timing import Contender

CACHE = BUILD / "networks"
EXPORTED = ["distilbert", "vit", "detr", "whisper", "unet", "yolo", "lstm"]
ROWS = [f"{model}_{exporter}" for model in EXPORTED for exporter in ("dynamo", "script")]
ROWS += ["piper", "minilm_optimised"]

# Loads a row's files into the runtime of that name, and gives the call to time.
Start = Callable[[str], Callable[[], Any]]


def make_once(script: str, paths: list[Path], *sources: Path) -> None:
    if not all(path.exists() and path.with_suffix(".npz").exists() for path in paths):
        run_with("transformers", CACHE, Path(__file__).with_name(script), *paths, *sources)


def model_path(name: str) -> Path:
    path = CACHE / f"{name}.onnx"
    make_once("export_models.py", [path])
    return path


def find_fault(results: list[np.ndarray], expected: list[np.ndarray]) -> str:
    if len(results) != len(expected):
        return f"there are {len(results)} outputs, not {len(expected)}"
    for number, (actual, wanted) in enumerate(zip(results, expected, strict=True)):
        if (actual.dtype, actual.shape) != (wanted.dtype, wanted.shape):
            return f"output {number} is {actual.dtype}{actual.shape}, not {wanted.dtype}{wanted.shape}"
        check = arrays.find_fault if wanted.dtype.kind == "f" else arrays.find_difference
        if fault := check(actual, wanted):
            return f"output {number}: {fault}"
    return ""


def enter_kirsch(variant: str, start: Start) -> Entry:
    try:
        return enter_model(variant, partial(start, "kirsch"))
    except Exception as error:  # Whatever stops one model fails its row alone.
        raise RuntimeError(f"{type(error).__name__}: {error}") from error


def race(suite: Suite, name: str, peers: list[str], start: Start, check: Callable[[Any], str]) -> Any:
    """Gives Kirsch's result, right or wrong, or None if it has none."""
    contenders, entries = [], []
    for peer in peers:
        try:
            call = start(peer)
            call()
            contenders.append(Contender(peer, call))
        except RuntimeError as error:
            suite.write(f"# {peer} cannot run {name}: {str(error).strip().splitlines()[-1]}")

    def enter(variant: str, options: dict[str, Any]) -> Entry:
        entries.append(enter_kirsch(variant, start))
        return entries[-1]

    suite.race(Row(name.partition("_")[0], name, enter, contenders, check, outputs=[]))
    return entries[0].contender.call() if entries else None


def race_model(suite: Suite, name: str, peers: list[str]) -> None:
    path = model_path(name)
    inputs = read_inputs(path)

    def start(runtime: str) -> Callable[[], list[np.ndarray]]:
        return partial(load(runtime, path, suite.threads, shapes_of(inputs)).run, inputs)

    results = race(suite, name, peers, start, partial(find_fault, expected=start("onnxruntime")()))
    if name == "piper" and results:
        speech.write_wav(path.with_suffix(".wav"), results[0])
        suite.write(f"# Kirsch's speech is in {path.with_suffix('.wav')}")


def race_whisper(suite: Suite, name: str, peers: list[str]) -> None:
    encoder, decoder = (CACHE / f"{name.replace('_', f'_{part}_')}.onnx" for part in ("encoder", "decoder"))
    make_once("whisper_models.py", [encoder, decoder], model_path("piper"))
    inputs = read_inputs(encoder)
    shapes = {encoder: shapes_of(inputs), decoder: speech.decoder_shapes(read_inputs(decoder))}

    def start(runtime: str) -> Callable[[], list[int]]:
        parts = [load(runtime, path, suite.threads, shapes[path]) for path in (encoder, decoder)]
        return partial(speech.transcribe, *parts, inputs)

    expected = start("onnxruntime")()
    if tokens := race(suite, name, peers, start, partial(speech.find_fault, expected=expected)):
        suite.write(f'# Kirsch heard "{speech.decode(tokens)}"')


def main() -> None:
    suite = Suite("exports", __doc__)
    names = suite.select(ROWS, lambda name: [name, *name.split("_")])
    peers = load_runtimes(suite)
    for name in names:
        (race_whisper if name.startswith("whisper") else race_model)(suite, name, peers)
    suite.finish()


if __name__ == "__main__":
    main()
