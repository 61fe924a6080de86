"""Kirsch, a tensor-program compiler for CPUs."""

from . import _core
from ._compile import _load_kernel as _load_kernel
from ._compile import compile
from ._core import (
    Error,
    Impl,
    Kernel,
    Node,
    Tensor,
    UnscheduledSpecError,
    evaluate,
    num_threads,
    re_evaluate,
    set_num_threads,
)
from ._einsum import einsum
from ._jitted import _load_jitted as _load_jitted
from ._jitted import jit
from ._scheduling import (
    Compose,
    DirectConv,
    Leaf,
    Matmul,
    Move,
    Pipeline,
    ReduceSum,
    SplitLoop,
    TileLoop,
    panels,
    spec,
)

__version__: str = _core.version

__all__ = [
    "Compose",
    "DirectConv",
    "Error",
    "Impl",
    "Kernel",
    "Leaf",
    "Matmul",
    "Move",
    "Node",
    "Pipeline",
    "ReduceSum",
    "SplitLoop",
    "Tensor",
    "TileLoop",
    "UnscheduledSpecError",
    "compile",
    "einsum",
    "evaluate",
    "jit",
    "num_threads",
    "panels",
    "re_evaluate",
    "set_num_threads",
    "spec",
]
