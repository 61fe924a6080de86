"""PyTorch's models for the `torch_compile` suite, with seeded random weights."""

import importlib.util
import os
import sys
from pathlib import Path
from typing import Any

import torch
from torch import nn

from exporter_packages import folder_of

TEXT_MODELS = ("bert", "distilbert", "gpt2", "llama")


def find_packages() -> None:
    if not all(map(importlib.util.find_spec, ("transformers", "torchvision"))):
        sys.path.insert(0, str(folder_of("transformers", Path(os.environ["KIRSCH_BUILD"], "networks"))))


def _transformer(name: str, size: int) -> nn.Module:
    import transformers as t

    if name == "llama":  # SmolLM2-135M's shape.
        sizes = {"hidden_size": 576, "intermediate_size": 1536, "num_hidden_layers": 30, "vocab_size": 49152}
        return t.LlamaModel(t.LlamaConfig(**sizes, num_attention_heads=9, num_key_value_heads=3))
    return {
        "bert": lambda: t.BertModel(t.BertConfig()),
        "distilbert": lambda: t.DistilBertModel(t.DistilBertConfig()),
        "gpt2": lambda: t.GPT2LMHeadModel(t.GPT2Config()),
        "vit": lambda: t.ViTModel(t.ViTConfig(image_size=size)),
    }[name]()


def _image_network(name: str, size: int) -> nn.Module:
    import torchvision

    model = torchvision.models.get_model(name)
    # With the statistics that they start with, a deep network's values fade until no error would show.
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 1.0
    with torch.no_grad():
        model(torch.randn(2, 3, size, size))
    return model


def for_inference(name: str, batch: int, size: int) -> tuple[nn.Module, dict[str, Any]]:
    """A model and its arguments. `size` is a text's length, or an image's side."""
    find_packages()
    torch.manual_seed(0)
    if name in TEXT_MODELS:
        ids = torch.randint(30000, (batch, size))
        rest = {"attention_mask": torch.ones_like(ids)} if "bert" in name else {"use_cache": False}
        return _transformer(name, size).eval(), {"input_ids": ids, **rest}
    images = torch.randn(batch, 3, size, size)
    if name == "vit":
        return _transformer(name, size).eval(), {"pixel_values": images}
    return _image_network(name, size).eval(), {"x": images}


class Transformer(nn.Module):
    """A causal language model of 4 layers of 256."""

    def __init__(self, length: int, dropout: float) -> None:
        super().__init__()
        self.words, self.positions = nn.Embedding(1000, 256), nn.Parameter(torch.randn(length, 256))
        options = {"activation": "gelu", "batch_first": True, "norm_first": True, "dropout": dropout}
        self.layers = nn.ModuleList(nn.TransformerEncoderLayer(256, 4, 1024, **options) for _ in range(4))
        self.head = nn.Sequential(nn.LayerNorm(256), nn.Linear(256, 1000))
        self.register_buffer("mask", nn.Transformer.generate_square_subsequent_mask(length))

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        x = self.words(ids) + self.positions
        for layer in self.layers:
            x = layer(x, self.mask, is_causal=True)
        return self.head(x).flatten(0, 1)


def _convolution(channels: int, filters: int, stride: int = 1, size: int = 3) -> list[nn.Module]:
    return [nn.Conv2d(channels, filters, size, stride, size // 2, bias=False), nn.BatchNorm2d(filters)]


class Residual(nn.Module):
    def __init__(self, channels: int, filters: int, stride: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            *_convolution(channels, filters, stride), nn.ReLU(), *_convolution(filters, filters)
        )
        self.skip = nn.Sequential(*(_convolution(channels, filters, stride, 1) if stride > 1 else ()))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.relu(self.body(x) + self.skip(x))


def _classifier(name: str, size: int) -> nn.Module:
    if name == "lenet":  # As in PyTorch's own example for MNIST, with no dropout.
        body = [
            nn.Conv2d(3, 32, 3),
            nn.ReLU(),
            nn.Conv2d(32, 64, 3),
            nn.ReLU(),
            nn.MaxPool2d(2),
            nn.Flatten(),
        ]
        return nn.Sequential(*body, nn.Linear(64 * (size // 2 - 2) ** 2, 128), nn.ReLU(), nn.Linear(128, 10))
    if name == "convnet":
        body = []
        for channels, filters in ((3, 32), (32, 64), (64, 128)):
            body += [*_convolution(channels, filters), nn.ReLU(), nn.MaxPool2d(2)]
    else:
        body = [
            *_convolution(3, 32),
            nn.ReLU(),
            Residual(32, 32, 1),
            Residual(32, 64, 2),
            Residual(64, 128, 2),
        ]
    return nn.Sequential(*body, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(128, 10))


TRAINED_MODELS = ("transformer", "transformer_dropout", "convnet", "resnet8", "lenet")


def for_training(name: str, batch: int, size: int) -> tuple[nn.Module, torch.Tensor, torch.Tensor]:
    """A model, a batch, and its labels."""
    torch.manual_seed(0)
    if name.startswith("transformer"):
        ids, labels = torch.randint(1000, (2, batch, size))
        return Transformer(size, 0.1 if name.endswith("dropout") else 0), ids, labels.flatten()
    return _classifier(name, size), torch.randn(batch, 3, size, size), torch.randint(10, (batch,))
