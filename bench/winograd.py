"""Convolutions under math="fast": 3x3 layers against oneDNN, and networks against ncnn and ONNX Runtime.

Each row also gives its distance from the result in float64, beside that of Kirsch's direct sum.
"""

import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

import arrays
import kirsch
import kirsch.onnx
import network_runtimes as runtimes
import onednn_peer
from networks import enter_model, model_path
from suite import HELD_TO_AVX2, Row, Suite, compile_entry
from timing import Contender

# A layer is its channels, its image's side and its filters.
Layer = tuple[int, int, int]
LAYERS: dict[str, list[Layer]] = {
    "resnet_layers": [(64, 56, 64), (128, 28, 128), (256, 14, 256)],
    "small_layers": [(512, 7, 512)],
    "vgg_layers": [(64, 224, 64), (128, 112, 128), (256, 56, 256), (512, 28, 512), (512, 14, 512)],
}
NETWORKS = ["resnet18_224", "resnet50", "vgg16"]
LAYER = """
input x: f32[{side}, {side}, {channels}]
const w: f32[3, 3, {channels}, {filters}]
output y[h < {side}, v < {side}, f] = sum[r, s, c](pad(x[h + r - 1, v + s - 1, c], 0) * w[r, s, c, f])
"""


def record_distances(suite: Suite, name: str, results: dict[str, np.ndarray], exact: np.ndarray) -> None:
    for label, result in results.items():
        suite.record_measure(f"{name}: {label}, from float64", 1e6 * arrays.distance(result, exact), "ppm")


def race_layer(suite: Suite, group: str, layer: Layer, has_onednn: bool) -> None:
    channels, side, filters = layer
    source = LAYER.format(channels=channels, side=side, filters=filters)
    generator = np.random.default_rng(1)
    x = arrays.aligned(np.maximum(generator.standard_normal((side, side, channels), np.float32), 0))
    w = generator.standard_normal((3, 3, channels, filters), np.float32)
    y = arrays.empty((side, side, filters))
    padded = np.pad(x.astype(np.float64), ((1, 1), (1, 1), (0, 0)))
    exact = sum(padded[r : r + side, s : s + side] @ w[r, s] for r in range(3) for s in range(3))
    direct, fast = (kirsch.compile(source, constants={"w": w}, math=math) for math in ("default", "fast"))
    peers = []
    if has_onednn:
        peers = [onednn_peer.enter_convolution(x[None], w.transpose(3, 2, 0, 1)[None], None, y[None], 1, 1)]
        peers[0].result = lambda: y
    name = f"{channels}x{side}x{filters}"
    suite.race(
        Row(
            group=group,
            name=name,
            enter_kirsch=lambda variant, options: compile_entry(
                variant, source, [x], y, constants={"w": w}, math="fast", **options
            ),
            peers=peers,
            references=[Contender("direct", lambda: direct(x, out=y))],
            find_fault=partial(arrays.find_fault, expected=np.asarray(exact)),
            outputs=[y],
        )
    )
    record_distances(suite, name, {"fast": fast(x), "direct": direct(x)}, np.asarray(exact))


def start_ncnn(ncnn: Any, model: Path, image: np.ndarray, threads: int) -> Callable[[], np.ndarray]:
    """In f32, after ncnn's own converter has fused what it can."""
    parameters, weights = model.with_suffix(".ncnn.param"), model.with_suffix(".ncnn.bin")
    if not weights.exists():
        converter = next(Path(sys.prefix).glob("lib/python*/site-packages/pnnx/pnnx"))
        subprocess.run([converter, model, "fp16=0"], check=True, capture_output=True)
    network = ncnn.Net()
    network.opt.num_threads = threads
    network.opt.openmp_blocktime = 2
    network.opt.use_fp16_packed = network.opt.use_fp16_storage = network.opt.use_fp16_arithmetic = False
    network.load_param(str(parameters))
    network.load_model(str(weights))
    given = ncnn.Mat(image[0]).clone()

    def run() -> np.ndarray:
        extractor = network.create_extractor()
        extractor.input("in0", given)
        return np.array(extractor.extract("out0")[1]).reshape(1, -1)

    return run


def race_network(suite: Suite, name: str, modules: dict[str, ModuleType]) -> None:
    path = model_path(name)
    inputs, exact = runtimes.read_inputs(path), np.load(path.with_suffix(".float64.npy"))
    runs = {"direct": runtimes.start("kirsch", path, inputs, suite.threads)}
    if "ncnn" in modules:
        runs["ncnn"] = start_ncnn(modules["ncnn"], path, inputs["image"], suite.threads)
    if "onnxruntime" in modules:
        runs["onnxruntime"] = runtimes.start("onnxruntime", path, inputs, suite.threads)
    direct, *peers = (Contender(label, run) for label, run in runs.items())

    def start() -> Callable[[], np.ndarray]:
        model = kirsch.onnx.load(path, suite.threads, math="fast")
        runs["fast"] = lambda: model.run(inputs)[0]
        return runs["fast"]

    suite.race(
        Row(
            group=name,
            name=name,
            enter_kirsch=lambda variant, options: enter_model(variant, start),
            peers=peers,
            references=[direct],
            find_fault=partial(arrays.find_fault, expected=exact),
            outputs=[],
        )
    )
    record_distances(suite, name, {label: run() for label, run in runs.items()}, exact)


def given_layers(suite: Suite) -> list[Layer]:
    drawn = 2 ** np.random.default_rng(suite.options.seed).uniform(
        [4, 3, 4], [9, 7, 9], (suite.options.random, 3)
    )
    shapes = [text.split("x") for text in suite.options.shape] + drawn.tolist()
    return [(int(channels), int(side), int(filters)) for channels, side, filters in shapes]


def main() -> None:
    suite = Suite("winograd", __doc__, "a layer, as CHANNELSxSIDExFILTERS", can_schedule=True)
    modules = suite.load_peers("ncnn", "onnxruntime", builtin={"onednn": onednn_peer.version()})
    if HELD_TO_AVX2:
        suite.write("# ncnn and onnxruntime cannot be held to AVX2, and are left out")
        modules = {}
    layers = {"given": given} if (given := given_layers(suite)) else LAYERS
    for group in ["given"] if given else suite.select([*LAYERS, *NETWORKS], lambda name: [name]):
        for layer in layers.get(group, []):
            race_layer(suite, group, layer, suite.wants("onednn") and onednn_peer.version() is not None)
        if group in NETWORKS:
            race_network(suite, group, modules)
        suite.summarize()
    suite.finish()


if __name__ == "__main__":
    main()
