"""Calls either of PyTorch's ONNX exporters."""

import warnings
from pathlib import Path

import torch

from network_runtimes import Inputs

# For each input or output, the names of its dynamic axes.
Axes = dict[str, dict[int, str]]


def uses_dynamo(path: Path) -> bool:
    return path.stem.endswith("_dynamo")


def export(
    network: torch.nn.Module,
    path: Path,
    inputs: Inputs,
    outputs: list[str],
    axes: Axes,
    opset: int | None = None,
) -> None:
    """A name that ends in `_dynamo` chooses that exporter. The opset is by default the exporter's own."""
    example = tuple(torch.tensor(array) for array in inputs.values())
    options = {"dynamo": False, "dynamic_axes": axes}
    if uses_dynamo(path):
        shapes = torch.export.ShapesCollection()
        for name, tensor in zip(inputs, example, strict=True):
            shapes[tensor] = {axis: torch.export.Dim(size) for axis, size in axes.get(name, {}).items()}
        options = {"dynamic_shapes": shapes.dynamic_shapes(network, example), "external_data": False}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network.eval(),
            example,
            path,
            input_names=list(inputs),
            output_names=outputs,
            opset_version=opset,
            verbose=False,
            **options,
        )


def doubled(inputs: Inputs) -> Inputs:
    """A batch of two, since the dynamo exporter may take a size of 1 for a constant."""
    return {name: array.repeat(2, 0) for name, array in inputs.items()}
