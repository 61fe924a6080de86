"""ONNX's operators: for each, a function from its inputs and attributes to the builder's operations."""

from . import (  # noqa: F401
    attention,
    block_weights,
    contractions,
    control,
    elementwise,
    indexing,
    integer_contractions,
    normalization,
    quantization,
    quantized_functions,
    random,
    recurrent,
    reductions,
    regions,
    resize,
    runtime_attention,
    selection,
    sequences,
    shapes,
    signals,
    windows,
)
from .registry import OPERATORS, Call, Operator, Subgraph

__all__ = ["OPERATORS", "Call", "Operator", "Subgraph"]
