"""Compiles ONNX models. It needs the `onnx` package: `pip install kirsch[onnx]`.

model = kirsch.onnx.load("model.onnx")
outputs = model.run({"input": x})

It also stands in for `onnxruntime`: `kirsch.onnx.InferenceSession("model.onnx").run(None, {"input": x})`.
"""

from ._model import Model, load
from ._model import _load_model as _load_model
from ._session import (
    ExecutionMode,
    GraphOptimizationLevel,
    InferenceSession,
    SessionOptions,
    get_available_providers,
)

__all__ = [
    "ExecutionMode",
    "GraphOptimizationLevel",
    "InferenceSession",
    "Model",
    "SessionOptions",
    "get_available_providers",
    "load",
]
