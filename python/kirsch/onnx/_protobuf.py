"""ONNX's message classes, without the rest of the `onnx` package, whose import outlasts most compiles."""

import sys
from importlib import util
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING


def _load_messages() -> ModuleType:
    if loaded := sys.modules.get("onnx.onnx_ml_pb2"):
        return loaded
    package = util.find_spec("onnx")
    if package is None or package.origin is None:
        raise ModuleNotFoundError("kirsch.onnx needs the onnx package: pip install kirsch[onnx]", name="onnx")
    # Protocol Buffers keeps one class for each message, so these are the ones that `import onnx` gives later.
    spec = util.spec_from_file_location(
        f"{__name__}.messages", Path(package.origin).with_name("onnx_ml_pb2.py")
    )
    assert spec is not None and spec.loader is not None
    module = util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


if TYPE_CHECKING:
    from onnx import onnx_ml_pb2 as messages
else:
    messages = _load_messages()

__all__ = ["messages"]
