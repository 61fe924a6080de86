"""The benchmark's networks, as ONNX files with real inputs. Pretrained weights are downloaded."""

import re
import sys
import tempfile
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from matplotlib import cbook
from PIL import Image, ImageOps
from safetensors.torch import load_file
from tokenizers import Tokenizer

from exporter_packages import run_with
from torch_export import export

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
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"


def download(repository: str, name: str) -> Path:
    return Path(hf_hub_download(repository, name))


def encode(repository: str, texts: list[str]) -> np.ndarray:
    """A row of tokens for each text, with zeros after its end."""
    tokenizer = Tokenizer.from_file(str(download(repository, "tokenizer.json"))).compile()
    # MiniLM's own settings cut or pad a text to 128 tokens, and its padding is token 0.
    rows = [np.trim_zeros(np.array(tokenizer.encode(text).ids, np.int64), "b") for text in texts]
    return np.array([np.pad(row, (0, max(map(len, rows)) - len(row))) for row in rows])


def tokens(text: str) -> dict[str, np.ndarray]:
    row = encode(MINILM, [text])
    return {"input_ids": row, "attention_mask": np.ones_like(row), "token_type_ids": np.zeros_like(row)}


def real_sentences(count: int) -> list[str]:
    """From the language reference that comes with Python."""
    paragraphs = (
        " ".join(p.split()) for text in topics.values() for p in text.split("\n\n") if p[:1].isalpha()
    )
    found = dict.fromkeys(
        s for paragraph in paragraphs for s in re.findall(r"[A-Z].+?\.(?= [A-Z]|$)", paragraph)
    )
    return list(found)[:: len(found) // count][:count]


def chat_prompts() -> list[str]:
    passage = real_sentences(16)
    requests = ["Tell me a long story.", *(f"Explain this: {' '.join(passage[:n])}" for n in (1, 4, 12))]
    return [f"<|im_start|>user\n{request}<|im_end|>\n<|im_start|>assistant\n" for request in requests]


def photograph(side: int = 224) -> np.ndarray:
    """Matplotlib's sample portrait, as ImageNet's networks take it."""
    image = ImageOps.fit(Image.open(cbook.get_sample_data("grace_hopper.jpg")), (side, side))
    pixels = (np.asarray(image) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return np.ascontiguousarray(pixels.transpose(2, 0, 1)[None], np.float32)


def residual(branch: Any, shortcut: Any) -> Any:
    module = torch.nn.ModuleList([branch, shortcut])
    module.forward = lambda x: branch(x) + shortcut(x)
    return module


def resnet(depth: int) -> Any:
    nn = torch.nn
    weights = load_file(download(f"timm/resnet{depth}.a1_in1k", "model.safetensors"))

    def loaded(module: Any, name: str) -> Any:
        module.load_state_dict({key: weights[f"{name}.{key}"] for key in module.state_dict()})
        return module

    def layer(conv: str, norm: str, stride: int = 1) -> list[Any]:
        filters, channels, size, _ = weights[f"{conv}.weight"].shape
        convolution = nn.Conv2d(channels, filters, size, stride, size // 2, bias=False)
        return [loaded(convolution, conv), loaded(nn.BatchNorm2d(filters), norm)]

    layers = [*layer("conv1", "bn1", 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)]
    # The blocks in each stage, the layers in a block, and the one of those that has the stride.
    stages, layer_count, strided = {18: ((2, 2, 2, 2), 2, 1), 50: ((3, 4, 6, 3), 3, 2)}[depth]
    for stage, blocks in enumerate(stages, 1):
        for block in range(blocks):
            name, stride = f"layer{stage}.{block}", 2 if block == 0 and stage > 1 else 1
            branch = []
            for n in range(1, layer_count + 1):
                branch += [
                    *layer(f"{name}.conv{n}", f"{name}.bn{n}", stride if n == strided else 1),
                    nn.ReLU(),
                ]
            shortcut = []
            if f"{name}.downsample.0.weight" in weights:
                shortcut = layer(f"{name}.downsample.0", f"{name}.downsample.1", stride)
            layers += [residual(nn.Sequential(*branch[:-1]), nn.Sequential(*shortcut)), nn.ReLU()]
    head = loaded(nn.Linear(weights["fc.weight"].shape[1], 1000), "fc")
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), head)


def mobilenet_v2() -> Any:
    """With seeded random weights, scaled so that each layer's results stay near 1."""
    nn = torch.nn
    torch.manual_seed(1)

    def layer(channels: int, filters: int, size: int = 1, stride: int = 1, groups: int = 1) -> Any:
        convolution = nn.Conv2d(channels, filters, size, stride, size // 2, groups=groups)
        nn.init.normal_(convolution.weight, std=(1.4 * groups / channels) ** 0.5 / size)
        return convolution

    layers, channels = [layer(3, 32, 3, 2), nn.ReLU6()], 32
    # Each stage's filters, blocks and first stride.
    for filters, blocks, stride in [
        (16, 1, 1),
        (24, 2, 2),
        (32, 3, 2),
        (64, 4, 2),
        (96, 3, 1),
        (160, 3, 2),
        (320, 1, 1),
    ]:
        for block in range(blocks):
            wide = channels if filters == 16 else 6 * channels
            expand = [] if wide == channels else [layer(channels, wide), nn.ReLU6()]
            depthwise = layer(wide, wide, 3, 1 if block else stride, wide)
            branch = nn.Sequential(*expand, depthwise, nn.ReLU6(), layer(wide, filters))
            layers.append(residual(branch, nn.Identity()) if block else branch)
            channels = filters
    head = [layer(channels, 1280), nn.ReLU6(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(1280, 1000)]
    return nn.Sequential(*layers, *head)


def vgg16() -> Any:
    """With seeded random weights, scaled so that each layer's results stay near 1."""
    nn = torch.nn
    torch.manual_seed(1)
    layers, channels = [], 3
    for filters, count in [(64, 2), (128, 2), (256, 3), (512, 3), (512, 3)]:
        for _ in range(count):
            layers += [nn.Conv2d(channels, filters, 3, padding=1), nn.ReLU()]
            nn.init.kaiming_normal_(layers[-2].weight)
            channels = filters
        layers.append(nn.MaxPool2d(2))
    head = [nn.Linear(512 * 7 * 7, 4096), nn.ReLU(), nn.Linear(4096, 4096), nn.ReLU(), nn.Linear(4096, 1000)]
    return nn.Sequential(*layers, nn.Flatten(), *head)


def export_classifier(network: Any, path: Path, open_axes: dict[int, str] | None = None) -> None:
    example = {"image": np.zeros((1, 3, 224, 224), np.float32)}
    export(network, path, example, ["scores"], {"image": open_axes or {}}, opset=17)


def export_with_optimum(repository: str, task: str, paths: dict[str, Path]) -> None:
    """`paths` says where to keep each of the files that Optimum writes."""
    cache = next(iter(paths.values())).parent
    with tempfile.TemporaryDirectory(dir=cache) as folder:
        run_with("optimum", cache, "-m", "optimum.exporters.onnx", "-m", repository, "--task", task, folder)
        for name, path in paths.items():
            Path(folder, name).rename(path)


def prepare(name: str, folder: Path) -> None:
    """Makes FOLDER/NAME.onnx and FOLDER/NAME.npz, the inputs."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{name}.onnx"
    for old in (path, path.with_suffix(".npz")):
        old.unlink(missing_ok=True)
    if name.startswith("minilm"):
        path.symlink_to(download(MINILM, "onnx/model.onnx"))
        if name == "minilm_texts":
            inputs = {"all": encode(MINILM, real_sentences(200))}
        else:
            inputs = tokens(SENTENCES[0] if name == "minilm_sentence" else " ".join(SENTENCES))
    elif name == "smollm2":
        export_with_optimum(SMOLLM2, "text-generation-with-past", {"model.onnx": path})
        inputs = {"all": encode(SMOLLM2, chat_prompts())}
    elif name == "resnet18":
        export_classifier(resnet(18), path, {2: "height", 3: "width"})
        inputs = {"all": photograph(320)}
    else:
        makers = {"resnet18_224": lambda: resnet(18), "resnet50": lambda: resnet(50), "vgg16": vgg16}
        network = makers.get(name, mobilenet_v2)()
        export_classifier(network, path)
        inputs = {"image": photograph()}
        exact = network.double()(torch.tensor(inputs["image"]).double())
        np.save(path.with_suffix(".float64.npy"), exact.detach().numpy())
    np.savez(folder / f"{name}.npz", **inputs)


if __name__ == "__main__":
    prepare(sys.argv[1], Path(sys.argv[2]))
