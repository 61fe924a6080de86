"""Makes Whisper's two parts, and a feed for each: whisper_models.py ENCODER.onnx DECODER.onnx PIPER.onnx

It needs the packages that exporter_packages.py calls `transformers`.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import transformers
from scipy.signal import resample_poly
from torch import Tensor, nn

import speech
from export_runtimes import load
from network_models import export_with_optimum
from network_runtimes import Inputs, read_inputs
from speech import CACHES, HEAD_SIZE, HEADS, LAYERS, WHISPER
from torch_export import doubled, export, uses_dynamo

OWN_CACHES = [name for name in CACHES if ".decoder." in name]
ENCODER_CACHES = [name for name in CACHES if ".encoder." in name]
ENCODER_POSITIONS, KEPT_STEP = 1500, 8


class Encoder(nn.Module):
    """Gives the keys and values that each layer of the decoder attends to."""

    def __init__(self, whisper: nn.Module) -> None:
        super().__init__()
        self.model = whisper.model

    def forward(self, features: Tensor) -> tuple[Tensor, ...]:
        states = self.model.encoder(features).last_hidden_state
        return tuple(
            project(states).unflatten(2, (HEADS, HEAD_SIZE)).transpose(1, 2)
            for layer in self.model.decoder.layers
            for project in (layer.encoder_attn.k_proj, layer.encoder_attn.v_proj)
        )


class Decoder(nn.Module):
    """Takes all of `CACHES`, and gives the logits and its own longer keys and values."""

    def __init__(self, whisper: nn.Module) -> None:
        super().__init__()
        self.whisper = whisper

    def forward(self, tokens: Tensor, *past: Tensor) -> tuple[Tensor, ...]:
        own, encoders = transformers.DynamicCache(), transformers.DynamicCache()
        for layer in range(LAYERS):
            own.update(*past[4 * layer : 4 * layer + 2], layer)
            encoders.update(*past[4 * layer + 2 : 4 * layer + 4], layer)
        # A layer attends to the encoder only if it is given states, though it reads only the cache.
        states = past[2].transpose(1, 2).flatten(2)
        cache = transformers.EncoderDecoderCache(own, encoders)
        logits = self.whisper(
            decoder_input_ids=tokens, encoder_outputs=(states,), past_key_values=cache
        ).logits
        return logits, *(part for layer in own.layers for part in (layer.keys, layer.values))


def export_with_dynamo(encoder: Path, decoder: Path, features: Inputs) -> None:
    whisper = transformers.WhisperForConditionalGeneration.from_pretrained(WHISPER, use_kernels=False)
    outputs = [f"present.{name}" for name in ENCODER_CACHES]
    export(Encoder(whisper), encoder, doubled(features), outputs, {"input_features": {0: "batch"}})
    inputs, axes = {"input_ids": np.array([speech.PROMPT])}, {"input_ids": {0: "batch", 1: "sequence"}}
    for name in CACHES:
        length, open_axis = (3, {2: "past"}) if name in OWN_CACHES else (ENCODER_POSITIONS, {})
        inputs[f"past_key_values.{name}"] = np.zeros((1, HEADS, length, HEAD_SIZE), np.float32)
        axes[f"past_key_values.{name}"] = {0: "batch"} | open_axis
    outputs = ["logits", *(f"present.{name}" for name in OWN_CACHES)]
    export(Decoder(whisper), decoder, doubled(inputs), outputs, axes)


def hear(voice: Path) -> Inputs:
    extractor = transformers.WhisperFeatureExtractor.from_pretrained(WHISPER)
    samples = load("onnxruntime", voice, 1, {}).run(read_inputs(voice))[0].ravel()
    samples = resample_poly(samples, extractor.sampling_rate, speech.PIPER_HERTZ)
    return dict(extractor(samples, sampling_rate=extractor.sampling_rate, return_tensors="np"))


def later_step(encoder: Path, decoder: Path, features: Inputs) -> Inputs:
    """The decoder's feed in the middle of the transcription."""
    model, feeds = load("onnxruntime", decoder, 1, {}), []

    def record(feed: Inputs) -> list[np.ndarray]:
        feeds.append(feed)
        return model.run(feed)

    speech.transcribe(load("onnxruntime", encoder, 1, {}), replace(model, run=record), features)
    return feeds[KEPT_STEP]


def prepare(encoder: Path, decoder: Path, voice: Path) -> None:
    features = hear(voice)
    if uses_dynamo(encoder):
        export_with_dynamo(encoder, decoder, features)
    else:
        paths = {"encoder_model.onnx": encoder, "decoder_model_merged.onnx": decoder}
        export_with_optimum(WHISPER, "automatic-speech-recognition-with-past", paths)
    np.savez(encoder.with_suffix(".npz"), **features)
    np.savez(decoder.with_suffix(".npz"), **later_step(encoder, decoder, features))


if __name__ == "__main__":
    prepare(*map(Path, sys.argv[1:]))
