"""MatMul, Gemm and Einsum."""

import string
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._encoding import Encoding, Parameter
from .._program import Program, Tensor, broadcast_shape, broadcast_subscripts, reduction, require
from .._sizes import Extent, key_of, must_equal, value_of
from .._types import compute_type
from .elementwise import convert, require_one_type, scalar
from .integer_sums import cannot_overflow, integer_factor, read_factor, scaled_sums
from .registry import operator


def scaled_product(program: Program, sums: Tensor, a: Encoding, b: Encoding) -> Encoding:
    """The product of two matrices, from that of their integers. Their scales follow no summed axis."""
    assert a.scale and b.scale
    ranks = a.codes.rank, b.codes.rank
    # Beside a vector, the other operand's summed axis has none to take its place.
    left = a.scale.moved(lambda axis: axis + sums.rank - ranks[0] + (ranks[1] == 1))
    right = b.scale.moved(lambda axis: min(axis + sums.rank - ranks[1] + (ranks[0] == 1), sums.rank - 1))
    return scaled_sums(program, sums, left, right, a.dtype)


@operator("MatMul")
def matmul(program: Program, a: Tensor, b: Tensor) -> Tensor:
    require_one_type(a, b)
    require(a.rank and b.rank, "it cannot take a scalar")
    depth, rows = a.shape[-1], b.shape[-min(b.rank, 2)]
    require(must_equal(depth, rows), f"the first has {depth} columns, but the second has {rows} rows")
    batch = broadcast_shape([a.shape[:-2], b.shape[:-2]])
    first, second = integer_factor(a, [a.rank - 1]), integer_factor(b, [max(b.rank - 2, 0)])
    if a.encoding and b.encoding and first and second and cannot_overflow(first, second, depth):
        sums = matmul(program, first.integers, second.integers)
        return scaled_product(program, sums, a.encoding, b.encoding).tensor()

    def body(at: list[str]) -> str:
        outer, inner = at[: len(batch)], at[len(batch) :]
        left = [*broadcast_subscripts(a.shape[:-2], outer), *inner[: a.rank > 1], "k"]
        right = [*broadcast_subscripts(b.shape[:-2], outer), "k", *inner[a.rank > 1 :]]
        term = f"{read_factor(program, a, left)} * {read_factor(program, b, right)}"
        return reduction("sum", {"k": depth}, term)

    return program.let([*batch, *a.shape[-2:-1], *(b.shape[-1:] if b.rank > 1 else ())], a.dtype, body)


@operator("Gemm")
def gemm(
    program: Program,
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Tensor:
    require_one_type(a, b, c or b)
    require(b.rank == 2 and (a.rank == 2 or program.version >= 29), "it needs two matrices")
    if transA and a.rank > 1:
        a = a.transposed([*range(a.rank - 2), a.rank - 1, a.rank - 2])
    product = matmul(program, a, b.transposed([1, 0]) if transB else b)
    scaled = "{0}" if alpha == 1 else scalar(alpha) + " * {0}"
    if c is None or beta == 0:
        return product if alpha == 1 else program.map(scaled, product)
    require(
        key_of(broadcast_shape([c.shape, product.shape])) == key_of(product.shape),
        "its third operand must broadcast to its result",
    )
    if product.encoding and alpha == beta == 1:
        bias = Parameter.along(c, range(product.rank - c.rank, product.rank))
        return replace(product.encoding, bias=bias).tensor()
    return program.map(scaled + (" + {1}" if beta == 1 else f" + {scalar(beta)} * {{1}}"), product, c)


def _explicit_labels(equation: str, operands: Sequence[Tensor]) -> tuple[list[str], str]:
    """The letters of each operand and of the output, with spare ones in place of any ellipsis."""
    written, arrow, output = equation.replace(" ", "").partition("->")
    terms = written.split(",")
    letters = written.replace("...", "").replace(",", "")
    require(len(terms) == len(operands), f"'{equation}' is not for {len(operands)} operands")
    require(
        set(letters + output.replace("...", "")) <= set(string.ascii_letters),
        f"'{equation}' is not an equation",
    )
    spare = "".join(letter for letter in string.ascii_letters if letter not in equation)
    ranks = [t.rank - len(term) + 3 if "..." in term else 0 for term, t in zip(terms, operands, strict=True)]
    ellipsis = spare[: max(0, *ranks)]
    terms = [
        term.replace("...", ellipsis[len(ellipsis) - rank :]) for term, rank in zip(terms, ranks, strict=True)
    ]
    if not arrow:
        output = "..." + "".join(sorted(letter for letter in letters if letters.count(letter) == 1))
    return terms, output.replace("...", ellipsis)


def _contract(
    program: Program,
    factors: Sequence[tuple[str, Tensor]],
    result: str,
    extents: dict[str, Extent],
    dtype: str,
) -> Tensor:
    summed = {label: extents[label] for labels, _ in factors for label in labels if label not in result}

    def body(at: list[str]) -> str:
        indices = {label: label for label in summed} | dict(zip(result, at, strict=True))
        reads = [
            program.element(t, broadcast_subscripts(t.shape, [indices[label] for label in labels]))
            for labels, t in factors
        ]
        return reduction("sum", summed, " * ".join(reads))

    return program.let([extents[label] for label in result], dtype, body)


@operator("Einsum")
def einsum(program: Program, *operands: Tensor, equation: str) -> Tensor:
    require_one_type(*operands)
    terms, output = _explicit_labels(equation, operands)
    for term, tensor in zip(terms, operands, strict=True):
        require(len(term) == tensor.rank, f"'{equation}' does not fit its operands' ranks")
    require(
        len(set(output)) == len(output) and set(output) <= set("".join(terms)),
        f"'{equation}' has a bad output",
    )
    shapes = [np.broadcast_to(0.0, tuple(map(value_of, tensor.shape))) for tensor in operands]
    path = np.einsum_path(f"{','.join(terms)}->{output}", *shapes, optimize=("greedy", 2**62))[0][1:]
    extents: dict[str, Extent] = {}
    for term, tensor in zip(terms, operands, strict=True):
        for label, extent in zip(term, tensor.shape, strict=True):
            (extents[label],) = broadcast_shape([(extent,), (extents.get(label, 1),)])

    dtype = compute_type(operands[0].dtype)
    live = [(term, convert(program, tensor, dtype)) for term, tensor in zip(terms, operands, strict=True)]
    for step in path:
        factors = [live.pop(n) for n in sorted(map(int, step), reverse=True)][::-1]
        needed = dict.fromkeys("".join(labels for labels, _ in live) + output)
        result = (
            "".join(label for label in needed if any(label in labels for labels, _ in factors))
            if live
            else output
        )
        live.append((result, _contract(program, factors, result, extents, dtype)))
    return convert(program, live[0][1], operands[0].dtype)
