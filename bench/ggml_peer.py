"""ggml's Q4_0 and Q8_0 matmuls, from llama-cpp-python's libraries, with weights as llama.cpp holds them."""

import ctypes
import weakref
from ctypes import POINTER, c_bool, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import llama_cpp
import numpy as np

from timing import Contender

# From ggml.h.
F32, Q4_0, Q8_0 = 0, 2, 8
# The loader finds ggml's functions through the libraries that this one needs.
LIBRARY = ctypes.CDLL(str(Path(llama_cpp.__file__).parent / "lib/libllama.so"))
DESCRIPTION_BYTES = 1 << 20


class Settings(ctypes.Structure):
    _fields_ = [("size", c_size_t), ("buffer", c_void_p), ("describes_only", c_bool)]


def call(name: str, *arguments: Any) -> c_void_p:
    function = LIBRARY[f"ggml_{name}"]
    function.restype = c_void_p
    return c_void_p(function(*arguments))


def repacking_buffer_type() -> c_void_p | None:
    registry = call("backend_cpu_reg")
    address = call("backend_reg_get_proc_address", registry, b"ggml_backend_dev_get_extra_bufts")
    listed = ctypes.CFUNCTYPE(POINTER(c_void_p), c_void_p)(address.value)
    first = listed(call("backend_reg_dev_get", registry, c_size_t(0)))[0]
    return c_void_p(first) if first else None


def enter_matmul(w: np.ndarray, scales: np.ndarray, x: np.ndarray, threads: int) -> Contender:
    """`w` is [row, block, byte]: of u8 for Q4_0, and of i8 for Q8_0."""
    (m, k), n = x.shape, len(w)
    kind = Q8_0 if w.dtype == np.int8 else Q4_0
    blocks = np.concatenate([scales.astype(np.float16)[..., None].view(np.uint8), w.view(np.uint8)], -1)
    constants, variables = (call("init", Settings(DESCRIPTION_BYTES, None, True)) for _ in range(2))
    weights = call("new_tensor_2d", constants, kind, c_int64(k), c_int64(n))
    source = call("new_tensor_2d", variables, F32, c_int64(k), c_int64(m))
    product, graph = call("mul_mat", variables, weights, source), call("new_graph", variables)
    call("build_forward_expand", graph, product)

    plain = call("backend_cpu_buffer_type")
    # On x86 it repacks Q4_0 alone of these, in groups of 8 rows.
    packed = repacking_buffer_type() if kind == Q4_0 and n % 8 == 0 else None
    buffers = [
        call("backend_alloc_ctx_tensors_from_buft", constants, packed or plain),
        call("backend_alloc_ctx_tensors_from_buft", variables, plain),
    ]
    for tensor, array in ((weights, blocks), (source, x)):
        call("backend_tensor_set", tensor, array.ctypes, c_size_t(0), c_size_t(array.nbytes))
    backend = call("backend_cpu_init")
    call("backend_cpu_set_n_threads", backend, threads)
    y = np.ctypeslib.as_array(ctypes.cast(call("get_data", product), POINTER(ctypes.c_float)), (m, n))
    compute = LIBRARY.ggml_backend_graph_compute
    contender = Contender("ggml", lambda: compute(backend, graph), lambda: y)
    for buffer in buffers:
        weakref.finalize(contender, call, "backend_buffer_free", buffer)
    return contender
