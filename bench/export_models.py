"""Makes a model of the `exports` suite, and one feed: export_models.py FOLDER/NAME.onnx

It needs the packages that exporter_packages.py calls `transformers`. Pretrained weights are downloaded.
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
import transformers
from matplotlib import cbook
from onnxruntime.transformers.optimizer import optimize_model
from PIL import Image, ImageOps

import seeded_networks as seeded
import speech
from network_models import MINILM, SENTENCES, download, photograph
from network_runtimes import Inputs
from torch_export import doubled, export, uses_dynamo

DISTILBERT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
VIT, DETR = "google/vit-base-patch16-224", "facebook/detr-resnet-50"
PIPER, VOICE = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
BATCH, SEQUENCES = {0: "batch"}, {0: "batch", 1: "sequence"}
# With this one, the detector's scores and overlaps stay over 5e-4 from any tie or threshold.
SEED = 8


class Plain(torch.nn.Module):
    """A model of `transformers` that takes and gives nothing but the named tensors."""

    def __init__(self, model: torch.nn.Module, inputs: list[str], outputs: list[str]) -> None:
        super().__init__()
        self.model, self.inputs, self.outputs = model, inputs, outputs

    def forward(self, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        results = self.model(**dict(zip(self.inputs, tensors, strict=True)))
        return tuple(results[name] for name in self.outputs)


def export_pretrained(
    model: torch.nn.Module, path: Path, inputs: Inputs, outputs: list[str], input_axes: dict[int, str]
) -> Inputs:
    axes = dict.fromkeys(inputs, input_axes) | dict.fromkeys(outputs, BATCH)
    export(Plain(model, list(inputs), outputs), path, doubled(inputs), outputs, axes)
    return inputs


def tokens(repository: str, count: int) -> Inputs:
    tokenizer = transformers.AutoTokenizer.from_pretrained(repository)
    return dict(tokenizer(" ".join(SENTENCES), truncation=True, max_length=count, return_tensors="np"))


def distilbert(path: Path) -> Inputs:
    model = transformers.AutoModelForSequenceClassification.from_pretrained(DISTILBERT, use_kernels=False)
    inputs = {name: tokens(DISTILBERT, 64)[name] for name in ("input_ids", "attention_mask")}
    return export_pretrained(model, path, inputs, ["logits"], SEQUENCES)


def pixels(repository: str, width: int, height: int) -> Inputs:
    image = ImageOps.fit(Image.open(cbook.get_sample_data("grace_hopper.jpg")), (width, height))
    processor = transformers.AutoImageProcessor.from_pretrained(repository)
    return {"pixel_values": processor(image, do_resize=False, return_tensors="pt").pixel_values.numpy()}


def vit(path: Path) -> Inputs:
    model = transformers.AutoModelForImageClassification.from_pretrained(VIT, use_kernels=False)
    return export_pretrained(model, path, pixels(VIT, 224, 224), ["logits"], BATCH)


def detr(path: Path) -> Inputs:
    model = transformers.AutoModelForObjectDetection.from_pretrained(DETR, use_kernels=False)
    return export_pretrained(model, path, pixels(DETR, 640, 480), ["logits", "pred_boxes"], BATCH)


def unet(path: Path) -> Inputs:
    inputs = {"image": photograph(256)}
    network = seeded.normalise_on(seeded.UNet(), torch.tensor(inputs["image"]))
    export(network, path, doubled(inputs), ["logits"], {"image": BATCH, "logits": BATCH})
    return inputs


def yolo(path: Path) -> Inputs:
    inputs, outputs = {"image": photograph(640)}, ["boxes", "scores", "classes"]
    network = seeded.normalise_on(seeded.Detector(640), torch.tensor(inputs["image"]))
    export(network, path, inputs, outputs, {name: {0: "detections"} for name in outputs})
    return inputs


def lstm(path: Path) -> Inputs:
    inputs = {"steps": torch.randn(1, 100, 128).numpy()}
    # The dynamo exporter accepts a dynamic length, but writes the example's into the shapes after the LSTM.
    axes = {} if uses_dynamo(path) else {"steps": {1: "sequence"}, "logits": {1: "sequence"}}
    export(seeded.Lstm(), path, inputs, ["logits"], axes)
    return inputs


def piper_inputs() -> Inputs:
    numbers = json.loads(download(PIPER, f"{VOICE}.json").read_text("utf-8"))["phoneme_id_map"]
    # Piper puts a blank after the start and after each phoneme. Its scales are noise, length and noise again.
    ids = [number for symbol in "_".join(f"^{speech.PHONEMES}$") for number in numbers[symbol]]
    return {"input": np.array([ids]), "input_lengths": np.array([len(ids)]), "scales": np.float32([0, 1, 0])}


def piper(path: Path) -> Inputs:
    path.symlink_to(download(PIPER, VOICE))
    return piper_inputs()


def minilm(path: Path) -> Inputs:
    original = str(download(MINILM, "onnx/model.onnx"))
    optimize_model(original, "bert", num_heads=12, hidden_size=384).save_model_to_file(str(path))
    return tokens(MINILM, 128)


MAKERS: dict[str, Callable[[Path], Inputs]] = {
    make.__name__: make for make in (distilbert, vit, detr, unet, yolo, lstm, piper, minilm)
}


def prepare(path: Path) -> None:
    for old in (path, path.with_suffix(".npz")):
        old.unlink(missing_ok=True)
    torch.manual_seed(SEED)
    np.savez(path.with_suffix(".npz"), **MAKERS[path.stem.partition("_")[0]](path))


if __name__ == "__main__":
    prepare(Path(sys.argv[1]))
