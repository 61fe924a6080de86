"""Small graphs in ONNX's text form, as ONNX Runtime's contenders."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from network_runtimes import open_session
from timing import Contender

Tensors = dict[str, np.ndarray]
TYPE_NAMES = {"float32": "float", "float64": "double"}


@dataclass
class Graph:
    body: str
    inputs: Tensors
    constants: Tensors
    outputs: Tensors


def parse_model(inputs: str, outputs: str, body: str, constants: Tensors) -> Any:
    import onnx

    header = '<ir_version: 10, opset_import: ["" : 23, "com.microsoft" : 1]>'
    model = onnx.parser.parse_model(f"{header} main ({inputs}) => ({outputs}) {{ {body} }}")
    model.graph.initializer.extend(onnx.numpy_helper.from_array(a, name) for name, a in constants.items())
    return model


def declare(tensors: Tensors) -> str:
    return ", ".join(
        f"{TYPE_NAMES.get(a.dtype.name, a.dtype.name)}{list(a.shape) or ''} {name}"
        for name, a in tensors.items()
    )


def enter_graph(name: str, graph: Graph, threads: int, *switches: str) -> Contender:
    """It reads and writes the graph's own arrays, and packs the constants beforehand."""
    model = parse_model(declare(graph.inputs), declare(graph.outputs), graph.body, graph.constants)
    session = open_session(model.SerializeToString(), threads, *switches)
    binding = session.io_binding()
    for bind, tensors in ((binding.bind_input, graph.inputs), (binding.bind_output, graph.outputs)):
        for tensor, array in tensors.items():
            bind(tensor, "cpu", 0, array.dtype, array.shape, array.ctypes.data)

    def result() -> Any:
        first, *others = graph.outputs.values()
        return (first, *others) if others else first

    return Contender(name, lambda: session.run_with_iobinding(binding), result)
