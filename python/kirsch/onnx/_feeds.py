"""Checks what a caller gives for a model's inputs."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._builder import Array
from .._builder.types import NUMPY_TYPES
from .._core import Error
from ._types import ValueType


def _shape_fault(name: str, shape: tuple[int, ...], declared: ValueType) -> str:
    needed = ", ".join(str("?" if d is None else d) for d in declared.shape or ())
    return f"input '{name}' has shape {list(shape)}, but the model needs [{needed}]"


def check_type(name: str, array: Array, declared: ValueType) -> None:
    needed = NUMPY_TYPES[declared.dtype]
    if array.dtype != needed:
        raise Error(f"input '{name}' is {array.dtype}, but the model needs {needed}; convert it with astype")


def check_shape(name: str, shape: tuple[int, ...], declared: ValueType) -> None:
    needed = declared.shape
    if needed is None or needed == shape:
        return
    if len(shape) != len(needed) or any(
        type(d) is int and d != n for d, n in zip(needed, shape, strict=True)
    ):
        raise Error(_shape_fault(name, shape, declared))


def check_symbols(shapes: Mapping[str, tuple[int, ...]], types: Mapping[str, ValueType]) -> None:
    """That dimensions with one name have one value. An empty input may stand for one that is to come."""
    symbols: dict[str, tuple[int, str]] = {}
    for name, shape in shapes.items():
        for axis, extent in enumerate(shape if 0 not in shape else ()):
            if symbol := types[name].symbol(axis):
                value, source = symbols.setdefault(symbol, (extent, name))
                if extent != value:
                    raise Error(
                        f"{_shape_fault(name, shape, types[name])}, and {symbol} is {value} in '{source}'"
                    )


def checked_input(name: str, given: Any, declared: ValueType, depth: int = 0) -> Any:
    """An array, a list for a sequence, or None for an empty optional."""
    if depth < len(declared.wrappers):
        if declared.wrappers[depth] == "optional":
            return None if given is None else checked_input(name, given, declared, depth + 1)
        if not isinstance(given, list | tuple):
            raise Error(f"input '{name}' is a sequence, so it must be a list, not a {type(given).__name__}")
        return [checked_input(name, item, declared, depth + 1) for item in given]
    if type(given) is not np.ndarray and np.ma.is_masked(given):
        raise Error(f"input '{name}' is a masked array with masked values; pass its .filled(value)")
    array = np.asarray(given, order="C")
    check_type(name, array, declared)
    if "sequence" not in declared.wrappers:  # Exporters declare the shape of its first tensor.
        check_shape(name, array.shape, declared)
    return array if array.flags.aligned else array.copy()
