"""One function for each ONNX operator, which writes its `.kir` statements."""

from . import contractions, elementwise, indexing, normalization, reductions, shapes, windows  # noqa: F401
from .registry import OPERATORS, Operator

__all__ = ["OPERATORS", "Operator"]
