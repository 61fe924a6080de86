"""MatMul, Gemm and Einsum."""

from dataclasses import replace

from ... import _builder as kb
from ..._builder import Tensor, elementwise, require, require_one_type
from ..._builder import formula as f
from ..._builder.encoding import Parameter
from ..._builder.sizes import key_of
from .elementwise import activated, scalar
from .registry import Call, operator


@operator("MatMul")
def matmul(a: Tensor, b: Tensor) -> Tensor:
    require_one_type(a, b)
    return kb.matmul(a, b)


def _swapped(x: Tensor, is_wanted: int) -> Tensor:
    return kb.transpose(x, [*range(x.rank - 2), x.rank - 1, x.rank - 2]) if is_wanted and x.rank > 1 else x


def _times(factor: float, value: f.Value) -> f.Value:
    return value if factor == 1 else scalar(factor) * value


def scaled_product_plus(a: Tensor, b: Tensor, c: Tensor | None, alpha: float = 1, beta: float = 1) -> Tensor:
    require_one_type(a, b, c)
    product = kb.matmul(a, b)
    if c is None or beta == 0:
        return product if alpha == 1 else elementwise(lambda value: _times(alpha, value), product)
    require(
        key_of(kb.broadcast_shape([c.shape, product.shape])) == key_of(product.shape),
        "its third operand must broadcast to its result",
    )
    if product.encoding and alpha == beta == 1:
        bias = Parameter.along(c, range(product.rank - c.rank, product.rank))
        return replace(product.encoding, bias=bias).tensor()
    return elementwise(lambda value, addend: _times(alpha, value) + _times(beta, addend), product, c)


@operator("Gemm")
@operator("com.microsoft.FusedGemm")
def gemm(
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    activation: str = "",
    activation_alpha: float | None = None,
    activation_beta: float | None = None,
    call: Call,
) -> Tensor:
    require(b.rank == 2 and (a.rank == 2 or call.version >= 29), "it needs two matrices")
    result = scaled_product_plus(_swapped(a, transA), _swapped(b, transB), c, alpha, beta)
    parameters = [value for value in (activation_alpha, activation_beta) if value is not None]
    return activated(result, activation, parameters) if activation else result


@operator("com.microsoft.FusedMatMul", allowed={"transBatchA": [0], "transBatchB": [0]})
def fused_matmul(
    a: Tensor,
    b: Tensor,
    *,
    alpha: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    transBatchA: int = 0,
    transBatchB: int = 0,
) -> Tensor:
    return scaled_product_plus(_swapped(a, transA), _swapped(b, transB), None, alpha)


@operator("Einsum")
def einsum(*operands: Tensor, equation: str) -> Tensor:
    require_one_type(*operands)
    return kb.einsum(equation, *operands)
