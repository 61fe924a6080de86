"""Matrix products."""

from ... import _builder as kb
from ..._builder import Size, Tensor
from ..._builder import formula as f
from ..._builder.types import compute_type
from .factors import broadcast_factors, factored, finest, merged, split_into
from .pointwise import pointwise, to_type
from .registry import operator
from .types import Operand, element


def product(dtype: str, a: Tensor, b: Tensor, bias: Tensor | None = None) -> Tensor:
    """Of two matrices, or of two batches of as many."""
    *batch_of_a, rows, depth_of_a = factored(a).factors
    *batch_of_b, depth_of_b, columns = factored(b).factors
    batch, depth = list(map(finest, batch_of_a, batch_of_b)), finest(depth_of_a, depth_of_b)
    left, right = split_into(a, [*batch, rows, depth]), split_into(b, [*batch, depth, columns])
    factors, over, wide = [*batch, rows, columns], f.indices("k", depth), compute_type(dtype)
    shift = bias and broadcast_factors(bias, factors)
    first_row = sum(map(len, batch))
    first_column = first_row + len(rows)

    def body(at: list[f.Expr]) -> f.Value:
        term = left[(*at[:first_column], *over)] * right[(*at[:first_row], *over, *at[first_column:])]
        return f.total(over, term) + element(shift, at, wide) if shift else f.total(over, term)

    return merged(kb.let([extent for run in factors for extent in run], dtype, body), factors)


@operator("mm.default", "bmm.default", packs=(0, 1))
def plain_product(dtype: str, a: Tensor, b: Tensor) -> Tensor:
    kb.require_one_type(a, b)
    return product(dtype, a, b)


@operator("addmm.default", "baddbmm.default", packs=(1, 2))
def scaled_product(dtype: str, bias: Tensor, a: Tensor, b: Tensor, beta: Operand, alpha: Operand) -> Tensor:
    kb.require_one_type(bias, a, b)
    kb.require(not isinstance(beta, Size) and not isinstance(alpha, Size), "its scales vary")
    if (alpha, beta) == (1, 1):
        return product(dtype, a, b, bias)
    sums = product(compute_type(dtype), a, b)
    if beta == 0:  # The bias is not read, so its NaNs do not spread.
        return pointwise(lambda total, scale: total * scale, dtype, sums, alpha)
    return pointwise(lambda total, p, shift, q: total * p + shift * q, dtype, sums, alpha, bias, beta)


@operator("mv.default", "dot.default", packs=(0,))
def vector_product(dtype: str, a: Tensor, b: Tensor) -> Tensor:
    kb.require_one_type(a, b)
    return to_type(dtype, kb.matmul(a, b))
