"""Makes one of the quantised suite's models: quantised_models.py FILE [F32_MODEL.onnx]"""

import logging
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from onnxruntime import quantization

import smollm2_gguf
import smollm2_onnx
from network_models import MINILM, SMOLLM2, download, encode, photograph, real_sentences


def crops(start: int) -> Iterator[np.ndarray]:
    """Eight parts of the photograph, at several scales. Another `start` gives others."""
    for n in range(start, start + 8):
        image, corner = photograph(224 + 16 * n), 5 * n
        yield np.ascontiguousarray(image[..., corner : corner + 224, -224 - corner : image.shape[3] - corner])


class Calibration(quantization.CalibrationDataReader):
    def __init__(self) -> None:
        self._inputs = ({"image": image} for image in crops(0))

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._inputs, None)


def quantise_statically(original: Path, path: Path, reduce_range: bool) -> None:
    """As QDQ, with u8 activations and a scale for each filter of i8 weights."""
    quantization.quantize_static(
        original,
        path,
        Calibration(),
        quantization.QuantFormat.QDQ,
        per_channel=True,
        reduce_range=reduce_range,
        activation_type=quantization.QuantType.QUInt8,
    )


def make(path: Path, original: Path) -> None:
    match path.name:
        case "smollm2_q4_0.gguf" | "smollm2_q4_k_m.gguf":
            smollm2_gguf.write_gguf(path.stem.removeprefix("smollm2_"), path)
        case "smollm2_q4.onnx":
            smollm2_onnx.write_quantised(onnx.load(original), path)
        case "smollm2_q4_fused.onnx":
            smollm2_onnx.write_quantised(smollm2_onnx.fused_model(), path)
        case "smollm2_text.npy":
            np.save(path, encode(SMOLLM2, [" ".join(real_sentences(200))])[0])
        case "minilm_published.onnx":
            path.symlink_to(download(MINILM, "onnx/model_quantized.onnx"))
        case "minilm_full_range.onnx":
            quantization.quantize_dynamic(onnx.load(original), path, per_channel=True)
        case "resnet50_full_range.onnx" | "resnet50_reduced_range.onnx":
            quantise_statically(original, path, reduce_range="reduced" in path.name)
        case "resnet50_crops.npy":
            np.save(path, list(crops(8)))
        case _:
            raise ValueError(f"the benchmark has no model {path.name}")


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    logging.getLogger("llama-cpp-python").setLevel(logging.ERROR)
    target = Path(sys.argv[1])
    target.parent.mkdir(parents=True, exist_ok=True)
    # A file that is there is whole.
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        make(Path(folder, target.name), Path(sys.argv[-1]))
        Path(folder, target.name).rename(target)
