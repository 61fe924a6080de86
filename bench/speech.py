"""One sentence for a Piper voice to say, and its greedy transcription by Whisper in any runtime."""

import re
import wave
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from export_runtimes import Model
from network_runtimes import Inputs, Shapes, shapes_of

SENTENCE = "The museum is closed on Mondays, but the garden stays open all through the summer."
# From `espeak-ng --ipa -v en`, as the voice was trained, with the punctuation that Piper keeps.
PHONEMES = "ðə mjuːzˈiəm ɪz klˈəʊzd ˌɒn mˈʌndeɪz, bˌʌt ðə ɡˈɑːdən stˈeɪz ˈəʊpən ˈɔːl θɹuː ðə sˈʌmə."
PIPER_HERTZ = 22_050
WHISPER = "openai/whisper-tiny"
# Whisper's tokens for "start", "English", "transcribe" and "no times"; and for "end".
PROMPT, END = [50258, 50259, 50359, 50363], 50257
MOST_TOKENS = 64
LAYERS, HEADS, HEAD_SIZE = 4, 6, 64
CACHES = [
    f"{layer}.{source}.{part}"
    for layer in range(LAYERS)
    for source in ("decoder", "encoder")
    for part in ("key", "value")
]


def words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def write_wav(path: Path, samples: np.ndarray) -> None:
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, PIPER_HERTZ, 0, "NONE", ""))
        file.writeframes((samples.clip(-1, 1) * 32767).astype("<i2").tobytes())


def as_input(output: str) -> str:
    """The name under which the decoder takes an output of the encoder's, or of its own last step."""
    return output.replace("present", "past_key_values").replace("last_hidden_state", "encoder_hidden_states")


def decoder_shapes(step: Inputs) -> Shapes:
    """What the feeds of all steps have in common, from one of them."""
    shapes = shapes_of(step) | {"input_ids": [1, -1]}
    for name in shapes:
        if ".decoder." in name or (".encoder." in name and "use_cache_branch" in step):
            shapes[name][2] = -1
    return shapes


def transcribe(encoder: Model, decoder: Model, inputs: Inputs) -> list[int]:
    """The encoder's keys and values come from the decoder's first step, unless the encoder gives them."""
    state = {f"past_key_values.{name}": np.zeros((1, HEADS, 0, HEAD_SIZE), np.float32) for name in CACHES}
    state |= zip(map(as_input, encoder.outputs), encoder.run(inputs), strict=True)
    cache_names = [as_input(name) for name in decoder.outputs[1:]]
    tokens: list[int] = []
    while tokens[-1:] != [END] and len(tokens) < MOST_TOKENS:
        state |= {
            "input_ids": np.array([tokens[-1:] or PROMPT]),
            "use_cache_branch": np.array([bool(tokens)]),
        }
        logits, *caches = decoder.run({name: state[name] for name in decoder.inputs})
        for name, cache in zip(cache_names, caches, strict=True):
            if ".decoder." in name or not tokens:
                state[name] = decoder.keep(cache)
        tokens.append(int(logits[0, -1].argmax()))
    return tokens


def decode(tokens: list[int]) -> str:
    return Tokenizer.from_file(hf_hub_download(WHISPER, "tokenizer.json")).compile().decode(tokens).strip()


def find_fault(tokens: list[int], expected: list[int]) -> str:
    text = decode(tokens)
    if words(text) != words(SENTENCE):
        return f'it heard "{text}"'
    return "" if tokens == expected else f'the tokens of "{text}" are not ONNX Runtime\'s'
