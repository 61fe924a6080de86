"""The graph builder that front ends share: operations with NumPy's meaning, printed once as `.kir`.

    x = argument((8, 64), "f32", "x")
    y = softmax(matmul(x, constant(weights)), [1])
    print(Program({"x": x}, {"y": y}, Symbols(), Names()).source)

A Tensor is a statement whose formula reads earlier tensors. Operations write the obvious formula, in the
user's order of dimensions: layouts, the order of contractions, and what is computed at compile time are for
the compiler's passes. Each statement remembers its Origin, which errors and profiles name.
"""

from .attention import attend, rotate
from .checks import require, require_one_type, require_type
from .contractions import einsum, matmul
from .convolution import convolve, convolve_transposed
from .fourier import fourier_transform
from .indexing import (
    Span,
    concatenate,
    pad,
    sliced,
    span_between,
    split,
    stack,
    take,
    take_along_axis,
    triangle,
    with_item,
)
from .normalization import log_softmax, root_mean_square_scaled, softmax, standardized
from .program import Program, evaluate
from .reductions import accumulate, arg_reduced, log_sum_exp, mean, reduced
from .scatter import checked_positions, scatter
from .shapes import broadcast_to, expand_dims, full, reshape, tile, transpose
from .sizes import Extent, Size, Symbols
from .tensor import (
    Origin,
    Tensor,
    argument,
    astype,
    broadcast_shape,
    constant,
    elementwise,
    let,
    made_by,
    widened,
)
from .types import Array, Shape

__all__ = [
    "Array",
    "Extent",
    "Origin",
    "Program",
    "Shape",
    "Size",
    "Span",
    "Symbols",
    "Tensor",
    "accumulate",
    "arg_reduced",
    "argument",
    "astype",
    "attend",
    "broadcast_shape",
    "broadcast_to",
    "checked_positions",
    "concatenate",
    "constant",
    "convolve",
    "convolve_transposed",
    "einsum",
    "elementwise",
    "evaluate",
    "expand_dims",
    "fourier_transform",
    "full",
    "let",
    "log_softmax",
    "log_sum_exp",
    "made_by",
    "matmul",
    "mean",
    "pad",
    "reduced",
    "require",
    "require_one_type",
    "require_type",
    "reshape",
    "root_mean_square_scaled",
    "rotate",
    "scatter",
    "sliced",
    "softmax",
    "span_between",
    "split",
    "stack",
    "standardized",
    "take",
    "take_along_axis",
    "tile",
    "transpose",
    "triangle",
    "widened",
    "with_item",
]
