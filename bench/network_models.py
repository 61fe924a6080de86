"""The benchmark's networks, as ONNX files with real inputs. Weights come from huggingface.co."""

import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

SENTENCES = (
    "A compiler turns a description of what to compute into instructions that a processor can run.",
    "The cherry trees along the river came into flower two weeks early this year.",
    "Caches keep recently used data close to the core, so the order of the loops decides the speed.",
    "She left the harbour at dawn, with bread, a compass and a letter that she had not opened.",
    "Most of the time in a neural network goes to a handful of matrix multiplications.",
    "Add the flour slowly, stir until the batter is smooth, and let it rest for an hour.",
    "Nobody on the night train knew why it had stopped in the middle of the plain.",
    "The museum is closed on Mondays, but the garden stays open all through the summer.",
)
MINILM = "Xenova/all-MiniLM-L6-v2"


def download(repository: str, name: str) -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(repository, name))


def tokens(text: str) -> dict[str, np.ndarray]:
    from tokenizers import Tokenizer

    ids = Tokenizer.from_file(str(download(MINILM, "tokenizer.json"))).compile().encode(text).ids
    # The tokenizer's own settings cut or pad a text to 128 tokens, and its padding is token 0.
    row = np.trim_zeros(np.array(ids, np.int64))[None]
    return {"input_ids": row, "attention_mask": np.ones_like(row), "token_type_ids": np.zeros_like(row)}


def photograph() -> np.ndarray:
    """Matplotlib's sample portrait, as ImageNet's networks take it."""
    from matplotlib import cbook
    from PIL import Image, ImageOps

    image = ImageOps.fit(Image.open(cbook.get_sample_data("grace_hopper.jpg")), (224, 224))
    pixels = (np.asarray(image) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return np.ascontiguousarray(pixels.transpose(2, 0, 1)[None], np.float32)


def resnet50(torch: Any) -> Callable[[Any], Any]:
    from safetensors.torch import load_file

    nn = torch.nn.functional
    weights = load_file(download("timm/resnet50.a1_in1k", "model.safetensors"))

    def layer(x: Any, conv: str, norm: str, stride: int = 1) -> Any:
        filters = weights[f"{conv}.weight"]
        statistics = (weights[f"{norm}.{part}"] for part in ("running_mean", "running_var", "weight", "bias"))
        return nn.batch_norm(nn.conv2d(x, filters, None, stride, filters.shape[-1] // 2), *statistics)

    def forward(x: Any) -> Any:
        x = nn.max_pool2d(layer(x, "conv1", "bn1", 2).relu(), 3, 2, 1)
        for stage, blocks in enumerate((3, 4, 6, 3), 1):
            for block in range(blocks):
                name, stride = f"layer{stage}.{block}", 2 if block == 0 and stage > 1 else 1
                y = layer(x, f"{name}.conv1", f"{name}.bn1").relu()
                y = layer(y, f"{name}.conv2", f"{name}.bn2", stride).relu()
                y = layer(y, f"{name}.conv3", f"{name}.bn3")
                x = (
                    y + (x if block else layer(x, f"{name}.downsample.0", f"{name}.downsample.1", stride))
                ).relu()
        return nn.linear(nn.adaptive_avg_pool2d(x, 1).flatten(1), weights["fc.weight"], weights["fc.bias"])

    return forward


def mobilenet_v2(torch: Any) -> Callable[[Any], Any]:
    """With seeded random weights, scaled so that each layer's results stay near 1."""
    nn = torch.nn.functional
    generator = np.random.default_rng(1)

    def random(*shape: int, scale: float) -> Any:
        return torch.from_numpy(generator.normal(0, scale, shape).astype(np.float32))

    def layer(x: Any, channels: int, filters: int, size: int = 1, stride: int = 1, groups: int = 1) -> Any:
        depth = channels // groups
        weights = random(filters, depth, size, size, scale=(1.4 / depth) ** 0.5 / size)
        return nn.conv2d(x, weights, random(filters, scale=0.1), stride, size // 2, groups=groups)

    def forward(x: Any) -> Any:
        x, channels = nn.relu6(layer(x, 3, 32, 3, 2)), 32
        stages = [
            (1, 16, 1, 1),
            (6, 24, 2, 2),
            (6, 32, 3, 2),
            (6, 64, 4, 2),
            (6, 96, 3, 1),
            (6, 160, 3, 2),
            (6, 320, 1, 1),
        ]
        for expansion, filters, blocks, first_stride in stages:
            for block in range(blocks):
                wide = channels * expansion
                y = nn.relu6(layer(x, channels, wide)) if expansion > 1 else x
                y = nn.relu6(layer(y, wide, wide, 3, 1 if block else first_stride, wide))
                y = layer(y, wide, filters)
                x, channels = x + y if block else y, filters
        x = nn.adaptive_avg_pool2d(nn.relu6(layer(x, channels, 1280)), 1).flatten(1)
        return nn.linear(x, random(1000, 1280, scale=0.03), random(1000, scale=0.1))

    return forward


def export(network: Callable[[Any], Callable[[Any], Any]], path: Path) -> None:
    import torch

    module = torch.nn.Module().eval()
    module.forward = network(torch)
    partial = path.with_suffix(".partial")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        example = (torch.zeros(1, 3, 224, 224),)
        torch.onnx.export(
            module,
            example,
            partial,
            input_names=["image"],
            output_names=["scores"],
            opset_version=17,
            dynamo=False,
        )
    partial.rename(path)


def prepare(name: str, folder: Path) -> None:
    """Makes FOLDER/NAME.onnx and FOLDER/NAME.npz, the inputs."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{name}.onnx"
    path.unlink(missing_ok=True)
    if name.startswith("minilm"):
        path.symlink_to(download(MINILM, "onnx/model.onnx"))
        inputs = tokens(SENTENCES[0] if name == "minilm_sentence" else " ".join(SENTENCES))
    else:
        export({"resnet50": resnet50, "mobilenet_v2": mobilenet_v2}[name], path)
        inputs = {"image": photograph()}
    np.savez(folder / f"{name}.npz", **inputs)


if __name__ == "__main__":
    prepare(sys.argv[1], Path(sys.argv[2]))
