"""The functions of `kirsch.onnx.backend`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

from .._builder import require
from .._core import Error
from ._model import Model, load
from ._read import LAST_OPSET


class _PreparedModel(base.BackendRep):
    def __init__(self, model: Model) -> None:
        self._model = model

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        names = self._model.input_names
        if not isinstance(inputs, Mapping):
            inputs = [inputs] if isinstance(inputs, np.ndarray | np.generic) else list(inputs)
            require(
                len(inputs) == len(names), f"the model's inputs are {names}, but {len(inputs)} were given"
            )
            inputs = dict(zip(names, inputs, strict=True))
        outputs: tuple[Any, ...] = base.namedtupledict("Outputs", self._model.output_names)(
            *self._model.run(inputs)
        )
        return outputs


def supports_device(device: str) -> bool:
    return device.partition(":")[0] == "CPU"


def prepare(model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> base.BackendRep:
    require(supports_device(device), f"Kirsch runs on the CPU, not on {device}")
    return _PreparedModel(load(model, kwargs.get("threads"), math=kwargs.get("math", "default")))


def is_compatible(model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
    try:
        prepare(model, device, **kwargs)
    except Error:
        return False
    return True


def run_model(model: onnx.ModelProto, inputs: Any, device: str = "CPU", **kwargs: Any) -> tuple[Any, ...]:
    return prepare(model, device, **kwargs).run(inputs)


def run_node(
    node: onnx.NodeProto, inputs: Any, device: str = "CPU", outputs_info: Any = None, **kwargs: Any
) -> tuple[Any, ...]:
    names = list(filter(None, node.input))
    require(len(inputs) == len(names), f"the node's inputs are {names}, but {len(inputs)} were given")
    arrays = inputs if isinstance(inputs, Mapping) else dict(zip(names, inputs, strict=True))
    types = {name: helper.np_dtype_to_tensor_dtype(np.asarray(array).dtype) for name, array in arrays.items()}
    graph = helper.make_graph(
        [node],
        "node",
        [helper.make_tensor_value_info(name, code, None) for name, code in types.items()],
        [helper.make_empty_tensor_value_info(name) for name in node.output if name],
    )
    opset = helper.make_opsetid(
        "", kwargs.get("opset_version", min(LAST_OPSET, onnx.defs.onnx_opset_version()))
    )
    return run_model(helper.make_model(graph, opset_imports=[opset]), arrays, device, **kwargs)
