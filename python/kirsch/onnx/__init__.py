"""Compiles ONNX models. It needs the `onnx` package: `pip install kirsch[onnx]`.

model = kirsch.onnx.load("model.onnx")
outputs = model.run({"input": x})
"""

from ._model import Model, load
from ._model import _load_model as _load_model

__all__ = ["Model", "load"]
