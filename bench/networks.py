"""Whole ONNX networks at batch 1, against ONNX Runtime and OpenVINO.

The group `memory` gives each runtime's peak memory. `standalone` builds MiniLM's C with `cc`, and checks it.
"""

import ctypes
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import arrays
import kirsch.onnx  # noqa: F401 (so that a compile time does not count the import)
import network_runtimes as runtimes
import timing
from arrays import aligned
from suite import HELD_TO_AVX2, Entry, Row, Suite
from timing import Contender

NETWORKS = ["minilm_sentence", "minilm_128", "resnet50", "mobilenet_v2"]
BUILD = Path(os.environ["KIRSCH_BUILD"])


def model_path(name: str) -> Path:
    """Downloads or exports the model the first time, in a process of its own, since that takes PyTorch."""
    path = BUILD / "networks" / f"{name}.onnx"
    if not (path.exists() and path.with_suffix(".npz").exists()):
        subprocess.run(
            [sys.executable, Path(__file__).with_name("network_models.py"), name, path.parent], check=True
        )
    return path


def reference(path: Path) -> np.ndarray:
    return runtimes.start("onnxruntime", path, runtimes.read_inputs(path), 1)()


def enter_model(variant: str, start: Callable[[], Callable[[], np.ndarray]]) -> Entry:
    """Its compile time is that of `start` and of the first run, less the second's."""
    run, loading = timing.timed(start)
    first, second = timing.timed(run)[1], timing.timed(run)[1]
    return Entry(Contender(variant, run, is_peer=False), (loading + first - second) * 1e3)


def make_row(name: str, peers: list[str], threads: int) -> Row:
    path = model_path(name)
    inputs, expected = runtimes.read_inputs(path), reference(path)
    start = partial(runtimes.start, "kirsch", path, inputs, threads)
    return Row(
        group=name,
        name=name,
        enter_kirsch=lambda variant, options: enter_model(variant, start),
        peers=[Contender(peer, runtimes.start(peer, path, inputs, threads)) for peer in peers],
        find_fault=lambda result: arrays.find_fault(result, expected),
        outputs=[],
    )


def measure_memory(suite: Suite, name: str, peers: list[str]) -> None:
    # The other measurements keep freed memory in the process, which would hide what a runtime gives back.
    environment = {key: value for key, value in os.environ.items() if not key.startswith("MALLOC_")}
    for runtime in ["kirsch", *peers]:
        command = [sys.executable, runtimes.__file__, runtime, model_path(name), str(suite.threads)]
        peak = float(subprocess.check_output(command, env=environment))
        suite.record_measure(f"{name}: peak memory of {runtime}", peak, "MiB")


def check_standalone(suite: Suite) -> None:
    path = model_path("minilm_sentence")
    inputs, expected = runtimes.read_inputs(path), reference(path)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shapes = [f"--shape={key}={','.join(map(str, array.shape))}" for key, array in inputs.items()]
        subprocess.run(
            [sys.executable, "-m", "kirsch.onnx", path, "-o", folder, *shapes],
            check=True,
            stdout=subprocess.DEVNULL,
        )
        subprocess.run(
            [BUILD / "kirsch", "emit", "model.kir", "--name", "net", "-o", "net.c"], cwd=folder, check=True
        )
        command = ["cc", "-O2", "-shared", "-fPIC", "net.c", "-o", "net.so", "-lm"]
        seconds = timing.timed(lambda: subprocess.run(command, cwd=folder, check=True))[1]
        library = ctypes.CDLL(str(folder / "net.so"))
        declared = re.findall(r"^(input|const) (\w+):", (folder / "model.kir").read_text(), re.MULTILINE)
        constants = [aligned(np.load(folder / f"{key}.npy")) for role, key in declared if role == "const"]
    library.net_packed_bytes.restype = library.net_scratch_bytes.restype = ctypes.c_size_t
    packed, scratch = (
        arrays.empty([size() // 4 + 1]) for size in (library.net_packed_bytes, library.net_scratch_bytes)
    )
    output = arrays.empty(expected.shape)
    arguments = [
        *(aligned(inputs[key]) for role, key in declared if role == "input"),
        output,
        packed,
        scratch,
    ]
    library.net_pack(*(array.ctypes for array in [*constants, packed]))
    status = library.net(*(array.ctypes for array in arguments))
    if fault := f"it returned {status}" if status else arrays.find_fault(output, expected):
        suite.record_failure("MiniLM as C", fault)
    else:
        error = np.abs(output - expected).max() / np.abs(expected).max()
        suite.record_measure("MiniLM as C: cc -O2", seconds, "s", f"(off by {error:.1e} of the scale)")


def load_runtimes(suite: Suite) -> list[str]:
    peers = list(suite.load_peers("onnxruntime", "openvino"))
    if HELD_TO_AVX2 and "onnxruntime" in peers:
        suite.write("# onnxruntime cannot be held to AVX2, and is left out")
        peers.remove("onnxruntime")
    return peers


def main() -> None:
    suite = Suite("networks", __doc__)
    groups = suite.select([*NETWORKS, "memory", "standalone"], lambda name: [name])
    networks = [name for name in groups if name in NETWORKS]
    peers = load_runtimes(suite)
    for name in networks:
        suite.race(make_row(name, peers, suite.threads))
    for name in (networks or NETWORKS) if "memory" in groups else []:
        measure_memory(suite, name, peers)
    if "standalone" in groups:
        check_standalone(suite)
    suite.finish()


if __name__ == "__main__":
    main()
