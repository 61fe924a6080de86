"""The quantised suite's whole models."""

import subprocess
import sys
from collections.abc import Callable, Collection
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import logsumexp

import arrays
import kirsch.onnx
import language_runtimes as language
import network_runtimes as runtimes
from language_runtimes import Feed
from networks import BUILD, enter_model, model_path
from suite import Entry, Row, Suite
from timing import Contender

PROMPT_TOKENS, NEW_TOKENS = 200, 32
# Distances of results: from the f32 model's, and between two runtimes with the same 4-bit weights.
FROM_F32, FROM_SAME_FILE = 0.7, 0.15
SMOLLM2_FILES = {"q4_0": "smollm2_q4_0.gguf", "q4_k_m": "smollm2_q4_k_m.gguf", "onnx": "smollm2_q4.onnx"}


def quantised_path(name: str, original: str = "") -> Path:
    """Makes the file the first time. `original` names the f32 model that it is made from."""
    path = BUILD / "networks" / name
    if not path.exists():
        script = Path(__file__).with_name("quantised_models.py")
        originals = [model_path(original)] if original else []
        subprocess.run([sys.executable, script, path, *originals], check=True, stdout=sys.stderr)
    return path


def smollm2_path(kind: str) -> Path:
    return quantised_path(SMOLLM2_FILES[kind], "smollm2" if kind == "onnx" else "")


def read_text(count: int) -> list[int]:
    return np.load(quantised_path("smollm2_text.npy"))[:count].tolist()


def take_prompt(feed: Feed) -> Callable[[], np.ndarray]:
    return partial(feed, 0, read_text(PROMPT_TOKENS))


def generate(feed: Feed) -> Callable[[], np.ndarray]:
    """After the prompt. It finds the likeliest token but goes on with the text's, so results compare."""
    text = read_text(PROMPT_TOKENS + NEW_TOKENS)
    feed(0, text[:PROMPT_TOKENS])

    def call() -> np.ndarray:
        for past in range(PROMPT_TOKENS, len(text)):
            (logits := feed(past, [text[past]])).argmax()
        return logits

    return call


JOBS = {"prompt": (take_prompt, PROMPT_TOKENS), "generation": (generate, NEW_TOKENS)}


def is_near(logits: np.ndarray, expected: np.ndarray, allowed: float) -> str:
    """Logits mean the same with any constant added."""
    return arrays.find_distance(logits[-1] - logits[-1].mean(), expected - expected.mean(), allowed)


@cache
def f32_logits() -> np.ndarray:
    return language.start_onnxruntime(model_path("smollm2"), 1)(0, read_text(PROMPT_TOKENS + NEW_TOKENS))


def race_smollm2(job: str, suite: Suite, kind: str, peers: Collection[str]) -> None:
    """`kind` is Kirsch's file. The example runs a GGUF one, and llama.cpp gets Q4_0 against the ONNX one."""
    path, threads, (bind, tokens) = smollm2_path(kind), suite.threads, JOBS[job]
    feeds = {}
    if "llama_cpp" in peers:
        gguf = smollm2_path("q4_0") if kind == "onnx" else path
        feeds["llama.cpp"] = language.start_llama_cpp(gguf, threads)
        feeds["llama.cpp-flash"] = language.start_llama_cpp(gguf, threads, flash=True)
    if "onnxruntime" in peers and kind != "q4_k_m":  # Its weights take 6 bits each, and the ONNX files' 5.
        feeds["onnxruntime"] = language.start_onnxruntime(smollm2_path("onnx"), threads)
        feeds["onnxruntime-fused"] = language.start_fused(quantised_path("smollm2_q4_fused.onnx"), threads)
    calls = {name: bind(feed) for name, feed in feeds.items()}

    def start_kirsch() -> Callable[[], np.ndarray]:
        if kind == "onnx":
            return bind(language.start_exported(kirsch.onnx.load(path, threads).run))
        return bind(language.start_example(path))

    def enter_kirsch(variant: str, options: dict[str, Any]) -> Entry:
        entry = enter_model(variant, start_kirsch)
        if same_file := calls.get("onnxruntime" if kind == "onnx" else "llama.cpp"):
            entry.contender.find_fault = partial(
                is_near, expected=same_file()[0].copy(), allowed=FROM_SAME_FILE
            )
        return entry

    expected = f32_logits()[PROMPT_TOKENS - 1 if job == "prompt" else -1]
    row = Row(
        group=job,
        name=f"smollm2 {kind} {job}",
        dtype="",
        enter_kirsch=enter_kirsch,
        peers=[Contender(name, call) for name, call in calls.items()],
        find_fault=partial(is_near, expected=expected, allowed=FROM_F32),
        outputs=[],
        tokens=tokens,
    )
    suite.race(row)


def perplexity(feed: Feed, chunks: np.ndarray) -> float:
    """As llama.cpp's own tool does, it scores the second half of each chunk."""
    losses = []
    for chunk in chunks:
        half = len(chunk) // 2
        logits = feed(0, chunk.tolist())[half - 1 : -1]
        losses.append(logsumexp(logits, 1) - logits[np.arange(len(logits)), chunk[half:]])
    return float(np.exp(np.mean(losses)))


def measure_perplexity(suite: Suite, kind: str, peers: Collection[str]) -> None:
    path, count = smollm2_path(kind), 2 if suite.options.quick else 8
    chunks = np.reshape(read_text(count * language.CONTEXT), (count, -1))
    ours, note = perplexity(language.start_example(path, every_position=True), chunks), ""
    if "llama_cpp" in peers:
        theirs = perplexity(language.start_llama_cpp(path, suite.threads, every_position=True), chunks)
        note = f"{ours / theirs - 1:+.2%} from llama.cpp ({theirs:.3f})"
    suite.record_measure(f"smollm2 {kind}: perplexity", ours, "", note)


def race_network(network: str, suite: Suite, kind: str, peers: Collection[str]) -> None:
    """`network` names the f32 model and its inputs, and `kind` how it is quantised."""
    family, original = network.partition("_")[0], model_path(network)
    path, inputs = quantised_path(f"{family}_{kind}.onnx", network), runtimes.read_inputs(original)
    # One image's scores are too few to give a steady distance.
    samples = np.load(quantised_path("resnet50_crops.npy")) if "image" in inputs else None

    def results(run: Callable[[], np.ndarray]) -> np.ndarray:
        if samples is None:
            return run()
        scores = []
        for sample in samples:
            inputs["image"] = sample
            scores.append(run())
        return np.array(scores)

    start = cache(lambda runtime: runtimes.start(runtime, path, inputs, suite.threads))
    f32 = runtimes.start("onnxruntime", original, inputs, 1)
    others = ["onnxruntime", "onnxruntime-exact"] if "onnxruntime" in peers else []
    contenders = [Contender(other, start(other)) for other in others]
    row = Row(
        group=family,
        name=f"{network} {kind}",
        dtype="",
        enter_kirsch=lambda variant, options: enter_model(variant, lambda: start("kirsch")),
        peers=contenders[:1],
        references=contenders[1:],
        find_fault=partial(arrays.find_distance, expected=f32(), allowed=FROM_F32),
        outputs=[],
    )
    suite.race(row)
    expected = results(f32)
    ours, *theirs = (100 * arrays.distance(results(start(name)), expected) for name in ["kirsch", *others])
    note = "; ".join(f"{name} {distance:.3f}" for name, distance in zip(others, theirs, strict=True))
    suite.record_measure(f"{row.name}: distance from f32", ours, "%", note)


def race_minilm(suite: Suite, kind: str, peers: Collection[str]) -> None:
    for network in ("minilm_sentence", "minilm_128"):
        race_network(network, suite, kind, peers)


# For each group: what runs one of its kinds, and those.
GROUPS: dict[str, tuple[Callable[[Suite, str, Collection[str]], None], Collection[str]]] = {
    "prompt": (partial(race_smollm2, "prompt"), SMOLLM2_FILES),
    "generation": (partial(race_smollm2, "generation"), SMOLLM2_FILES),
    "perplexity": (measure_perplexity, ["q4_0", "q4_k_m"]),
    "minilm": (race_minilm, ["published", "full_range"]),
    "resnet50": (partial(race_network, "resnet50"), ["full_range", "reduced_range"]),
}
