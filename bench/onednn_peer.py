"""oneDNN's matmul and convolution, through its C interface. Weights are reordered beforehand."""

import ctypes
import sys
from collections.abc import Sequence
from ctypes import POINTER, byref, c_int, c_int64, c_void_p
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from timing import Contender

# From dnnl_types.h.
TYPES = {"float32": 3, "int32": 4, "int8": 5, "uint8": 6}
CPU, IN_ORDER, ANY_FORMAT, INFERENCE, DIRECT, QUERY_WEIGHTS = 1, 1, 1, 96, 1, 131
SOURCE, DESTINATION, WEIGHTS, SCALES = 1, 17, 33, 4096
ALLOCATE = c_void_p(-1)


class Argument(ctypes.Structure):
    _fields_ = [("role", c_int), ("memory", c_void_p)]


@cache
def library() -> ctypes.CDLL:
    return ctypes.CDLL(str(Path(sys.prefix, "lib/libdnnl.so")))


def version() -> str | None:
    try:
        library().dnnl_version.restype = POINTER(c_int)
    except OSError:
        return None
    return ".".join(map(str, library().dnnl_version()[:3]))


def call(function: str, *arguments: Any) -> None:
    if status := library()[f"dnnl_{function}"](*arguments):
        raise RuntimeError(f"dnnl_{function} gave status {status}")


def create(function: str, *arguments: Any) -> c_void_p:
    handle = c_void_p()
    call(function, byref(handle), *arguments)
    return handle


@cache
def engine() -> c_void_p:
    return create("engine_create", CPU, ctypes.c_size_t(0))


def dims(values: Sequence[int]) -> Any:
    return (c_int64 * 12)(*values)


def describe(array: np.ndarray) -> c_void_p:
    strides = dims([stride // array.itemsize for stride in array.strides])
    return create(
        "memory_desc_create_with_strides", array.ndim, dims(array.shape), TYPES[array.dtype.name], strides
    )


def describe_in_any_format(array: np.ndarray) -> c_void_p:
    return create(
        "memory_desc_create_with_tag", array.ndim, dims(array.shape), TYPES[array.dtype.name], ANY_FORMAT
    )


def wrap(array: np.ndarray) -> c_void_p:
    return create("memory_create", describe(array), engine(), array.ctypes)


def bind(plan: c_void_p, memories: dict[int, c_void_p]) -> Any:
    arguments = (Argument * len(memories))(*memories.items())
    primitive, stream = create("primitive_create", plan), create("stream_create", engine(), IN_ORDER)
    execute = library().dnnl_primitive_execute
    return lambda: execute(primitive, stream, len(arguments), arguments)


def enter(plan: c_void_p, weights: np.ndarray, others: dict[int, np.ndarray], y: np.ndarray) -> Contender:
    library().dnnl_primitive_desc_query_md.restype = c_void_p
    chosen = c_void_p(library().dnnl_primitive_desc_query_md(plan, QUERY_WEIGHTS, 0))
    packed = create("memory_create", chosen, engine(), ALLOCATE)
    reorder = create("reorder_primitive_desc_create", describe(weights), engine(), chosen, engine(), None)
    bind(reorder, {SOURCE: wrap(weights), DESTINATION: packed})()
    memories = {role: wrap(array) for role, array in others.items()} | {WEIGHTS: packed}
    return Contender("onednn", bind(plan, memories), lambda: y)


def enter_matmul(x: np.ndarray, w: np.ndarray, y: np.ndarray) -> Contender:
    """The caller keeps `x` alive."""
    operands = describe(x), describe_in_any_format(w), None, describe(y)
    plan = create("matmul_primitive_desc_create", engine(), *operands, None)
    return enter(plan, w, {SOURCE: x, DESTINATION: y}, y)


def enter_convolution(
    x: np.ndarray, w: np.ndarray, scales: np.ndarray | None, y: np.ndarray, stride: int, pad: int
) -> Contender:
    """`x` and `y` are NHWC, and `w` is [group, filter, channel, row, column]. The caller keeps them alive."""
    source, destination = x.transpose(0, 3, 1, 2), y.transpose(0, 3, 1, 2)
    weights, scaled_dimensions = (w[0], 0b1) if len(w) == 1 else (w, 0b11)
    attributes = create("primitive_attr_create")
    others = {SOURCE: source, DESTINATION: destination}
    if scales is not None:
        call("primitive_attr_set_scales_mask", attributes, WEIGHTS, scaled_dimensions)
        others[SCALES | WEIGHTS] = scales
    operands = describe(source), describe_in_any_format(weights), None, describe(destination)
    geometry = dims([stride] * 2), dims([0, 0]), dims([pad] * 2), dims([pad] * 2)
    plan = create(
        "convolution_forward_primitive_desc_create",
        engine(),
        INFERENCE,
        DIRECT,
        *operands,
        *geometry,
        attributes,
    )
    return enter(plan, weights, others, y)
