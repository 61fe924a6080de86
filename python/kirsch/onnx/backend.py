"""ONNX's backend interface: `kirsch.onnx.backend.prepare(model).run(inputs)`."""

from ._backend import is_compatible, prepare, run_model, run_node, supports_device

__all__ = ["is_compatible", "prepare", "run_model", "run_node", "supports_device"]
