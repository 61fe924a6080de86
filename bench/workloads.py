"""Single workloads, each against its own best peer: a stencil in main memory, causal attention, softmax on
rows of many lengths, and complex matmul. Each group has a mean of its own.
"""

import ctypes
import math
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

import arrays
import loop_rows
import programs
import science
from kir_files import Program
from program_peers import enter_onnxruntime
from suite import HELD_TO_AVX2, Row, Suite
from timing import Contender

FOLDER = "bench/workloads"
SOFTMAX_SHAPES = [(8192, 77), (6144, 128), (2364, 197), (1536, 512), (1200, 777), (256, 4096), (32, 32000)]
SOFTMAX_SHAPES += [(8, 49152)]
COMPLEX_SHAPES = [(64, 64, 64), (256, 256, 256), (1024, 1024, 1024), (100, 300, 77), (1000, 64, 500)]
COMPLEX_SHAPES += [(96, 1024, 200)]
# conda-forge's NumPy calls MKL, so OpenBLAS is called directly.
OPENBLAS = Path(sys.prefix) / "lib/libopenblas.so.0"
CBLAS_ROW_MAJOR, CBLAS_NO_TRANSPOSE = 101, 111

Modules = dict[str, ModuleType]


def last_cache_bytes() -> int:
    caches = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
    return max(int(path.read_text().strip().removesuffix("K")) for path in caches) * 1024


def large_grid_rows(suite: Suite, modules: Modules) -> Iterator[Row]:
    side = math.isqrt(4 * last_cache_bytes() // 8) + 1
    program = Program(science.FOLDER, "jacobi_2d", {"N": side, "T": 50})
    row = science.make_row(program, modules.keys() & {"numba"}, suite.threads)
    row.subset = ""
    yield row


def attend(q: np.ndarray, k: np.ndarray, v: np.ndarray, mask: np.ndarray | bool) -> np.ndarray:
    scores = (np.where(mask, q[h] @ k[h].T / math.sqrt(q.shape[2]), -np.inf) for h in range(len(q)))
    return np.stack([programs.softmax(score) @ values for score, values in zip(scores, v, strict=True)])


def causal_rows(suite: Suite, modules: Modules) -> Iterator[Row]:
    program = Program(FOLDER, "causal_attention")
    q, k, v = inputs = list(program.make_tensors("input").values())
    row = loop_rows.make_row(program, inputs, attend(q, k, v, np.tri(q.shape[1], dtype=bool)))
    whole = loop_rows.make_row(Program("examples", "attention", program.sizes), inputs, attend(q, k, v, True))
    unmasked = whole.enter_kirsch("unmasked", {}).contender
    unmasked.find_fault = whole.find_fault
    row.references = [unmasked]
    if torch := modules.get("torch"):
        batches = [torch.from_numpy(array)[None] for array in inputs]  # Its flash kernel takes 4-D only.
        attention = partial(torch.nn.functional.scaled_dot_product_attention, *batches, is_causal=True)
        row.peers = [Contender("torch-sdpa", lambda: attention()[0])]
    yield row


def softmax_rows(suite: Suite, modules: Modules) -> Iterator[Row]:
    for rows, length in SOFTMAX_SHAPES:
        program = Program("examples", "softmax", {"R": rows, "C": length})
        inputs = program.make_tensors("input")
        row = loop_rows.make_row(program, [inputs["x"]], programs.softmax(inputs["x"]))
        if "onnxruntime" in modules and not HELD_TO_AVX2:
            row.peers = enter_onnxruntime("softmax", inputs, {}, {"y": row.outputs[0]}, suite.threads)
        yield row


def bind_openblas(a: np.ndarray, b: np.ndarray, c: np.ndarray) -> Callable[[], Any]:
    library = ctypes.CDLL(str(OPENBLAS))
    gemm = library.cblas_cgemm if a.dtype == np.complex64 else library.cblas_zgemm
    left, right, out, one, zero = (
        x.ctypes.data_as(ctypes.c_void_p) for x in (a, b, c, np.ones(1, a.dtype), np.zeros(1, a.dtype))
    )
    (m, k), n = a.shape, b.shape[1]
    layout = CBLAS_ROW_MAJOR, CBLAS_NO_TRANSPOSE, CBLAS_NO_TRANSPOSE
    return partial(gemm, *layout, m, n, k, one, left, k, right, n, zero, out, n)


def complex_row(suite: Suite, modules: Modules, dtype: str, shape: tuple[int, int, int]) -> Row:
    program = Program(FOLDER, "complex_matmul", dict(zip("MKN", shape, strict=True)))
    program.source = program.source.replace("c128", dtype)
    a, b = program.make_tensors("input").values()
    expected = (a.real @ b.real - a.imag @ b.imag) + 1j * (a.real @ b.imag + a.imag @ b.real)
    row = loop_rows.make_row(program, [a, b], expected.astype(arrays.DTYPES[dtype]))
    c = row.outputs[0]
    calls: dict[str, Callable[[], Any]] = {}
    if "numpy" in modules:
        calls["numpy"] = partial(np.matmul, a, b, out=c)
    if torch := modules.get("torch"):
        calls["torch"] = partial(torch.mm, torch.from_numpy(a), torch.from_numpy(b), out=torch.from_numpy(c))
    if suite.wants("openblas") and OPENBLAS.exists():
        calls["openblas"] = bind_openblas(a, b, c)
    row.peers = [Contender(name, call, lambda: c) for name, call in calls.items()]
    return row


def complex_rows(suite: Suite, modules: Modules) -> Iterator[Row]:
    return (
        complex_row(suite, modules, dtype, shape) for dtype in ("c64", "c128") for shape in COMPLEX_SHAPES
    )


def main() -> None:
    suite = Suite("workloads", __doc__, can_schedule=True)
    groups = {
        "large_grid": large_grid_rows,
        "causal": causal_rows,
        "softmax": softmax_rows,
        "complex": complex_rows,
    }
    names = suite.select(groups, lambda name: [name])
    openblas = OPENBLAS.resolve().stem.rpartition("-r")[2] if OPENBLAS.exists() else None
    modules = suite.load_peers("numba", "numpy", "torch", "onnxruntime", builtin={"openblas": openblas})
    for name in names:
        for row in groups[name](suite, modules):
            row.group = name
            loop_rows.race_strictly(suite, row)
        suite.summarize()
    suite.finish()


if __name__ == "__main__":
    main()
