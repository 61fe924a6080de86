"""Loads an ONNX file into each runtime. As a program, runs it once and prints its peak memory in MiB."""

import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Inputs = dict[str, np.ndarray]
Shapes = dict[str, list[int]]  # A size of -1 may change from run to run.
# ONNX Runtime's workers spin within a run, and stop at its end instead of slowing the next contender.
STOP_SPINNING = "session.force_spinning_stop"
NEVER_SATURATE = "session.x64quantprecision"


def open_session(model: Path | bytes, threads: int, *switches: str) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    for switch in switches:
        options.add_session_config_entry(switch, "1")
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def shapes_of(inputs: Inputs) -> Shapes:
    return {name: list(array.shape) for name, array in inputs.items()}


def open_request(model: Path, shapes: Shapes, threads: int) -> Any:
    """OpenVINO's, compiled for those shapes of its inputs."""
    import openvino

    core = openvino.Core()
    network = core.read_model(model)
    network.reshape(shapes)
    settings = {
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",
        "PERFORMANCE_HINT": "LATENCY",
        "ENABLE_CPU_PINNING": False,
        "ENABLE_HYPER_THREADING": True,
    }
    return core.compile_model(network, "CPU", settings).create_infer_request()


def read_inputs(model: Path) -> Inputs:
    return dict(np.load(model.with_suffix(".npz")))


def start(runtime: str, model: Path, inputs: Inputs, threads: int) -> Callable[[], np.ndarray]:
    """A function that gives the first output."""
    if runtime == "kirsch":
        import kirsch.onnx

        loaded = kirsch.onnx.load(model, threads)
        return lambda: loaded.run(inputs)[0]
    if runtime in ("onnxruntime", "onnxruntime-exact"):
        session = open_session(model, threads, STOP_SPINNING, *[NEVER_SATURATE] * runtime.endswith("exact"))
        return lambda: session.run(None, inputs)[0]
    request = open_request(model, shapes_of(inputs), threads)
    return lambda: request.infer(inputs, share_inputs=True, share_outputs=True)[0]


if __name__ == "__main__":
    path = Path(sys.argv[2])
    start(sys.argv[1], path, read_inputs(path), int(sys.argv[3]))()
    print(int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024)
