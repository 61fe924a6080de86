"""Loads an ONNX file into each runtime, behind one kind of call that gives every output."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from network_runtimes import STOP_SPINNING, Inputs, Shapes, open_request, open_session


@dataclass
class Model:
    inputs: list[str]
    outputs: list[str]
    run: Callable[[Inputs], list[np.ndarray]]
    # Makes a result outlast the next run, which copies it only if the runtime would overwrite it.
    keep: Callable[[np.ndarray], np.ndarray] = np.asarray


def from_session(session: Any) -> Model:
    inputs, outputs = (
        [value.name for value in values] for values in (session.get_inputs(), session.get_outputs())
    )
    return Model(inputs, outputs, partial(session.run, None))


def load(runtime: str, path: Path, threads: int, shapes: Shapes) -> Model:
    """OpenVINO alone is told the `shapes` that the inputs will have."""
    if runtime == "kirsch":
        import kirsch.onnx

        options = kirsch.onnx.SessionOptions()
        options.intra_op_num_threads = threads
        return from_session(kirsch.onnx.InferenceSession(path, options, ["CPUExecutionProvider"]))
    if runtime == "onnxruntime":
        return from_session(open_session(path, threads, STOP_SPINNING))
    import onnx

    # OpenVINO gives a tensor several names, in no order.
    graph = onnx.load(path).graph
    inputs, outputs = ([value.name for value in values] for values in (graph.input, graph.output))
    infer = partial(open_request(path, shapes, threads).infer, share_inputs=True, share_outputs=True)
    return Model(inputs, outputs, lambda feed: list(infer(feed).to_tuple()), np.copy)
