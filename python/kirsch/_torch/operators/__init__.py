"""The table of ATen's operators: for each, a function from its arguments to the builder's operations."""

from . import attention, contractions, indexing, normalization, pointwise, reductions, shapes, windows
from .registry import OPERATORS, Operator, operator_for

__all__ = [
    "OPERATORS",
    "Operator",
    "attention",
    "contractions",
    "indexing",
    "normalization",
    "operator_for",
    "pointwise",
    "reductions",
    "shapes",
    "windows",
]
