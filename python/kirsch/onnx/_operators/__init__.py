"""One function for each ONNX operator, which writes its `.kir` statements."""

from . import (  # noqa: F401
    block_weights,
    contractions,
    elementwise,
    indexing,
    integer_contractions,
    normalization,
    quantization,
    quantized_functions,
    reductions,
    shapes,
    windows,
)
from .registry import OPERATORS, Operator

__all__ = ["OPERATORS", "Operator"]
