"""Matrix products and einsums."""

import operator
import string
from collections.abc import Sequence
from functools import reduce

from . import formula as f
from .checks import require
from .encoding import Encoding
from .integer_sums import cannot_overflow, integer_factor, read_factor, scaled_sums
from .sizes import Extent, must_equal
from .tensor import Tensor, astype, broadcast_shape, broadcast_subscripts, let
from .types import compute_type, promoted


def scaled_product(sums: Tensor, a: Encoding, b: Encoding) -> Encoding:
    """The product of two matrices, from that of their integers. Their scales follow no summed axis."""
    assert a.scale and b.scale
    ranks = a.codes.rank, b.codes.rank
    # Beside a vector, the other operand's summed axis has none to take its place.
    left = a.scale.moved(lambda axis: axis + sums.rank - ranks[0] + (ranks[1] == 1))
    right = b.scale.moved(lambda axis: min(axis + sums.rank - ranks[1] + (ranks[0] == 1), sums.rank - 1))
    return scaled_sums(sums, left, right, a.dtype)


def matmul(a: Tensor, b: Tensor) -> Tensor:
    require(a.rank and b.rank, "it cannot take a scalar")
    depth, rows = a.shape[-1], b.shape[-min(b.rank, 2)]
    require(must_equal(depth, rows), f"the first has {depth} columns, but the second has {rows} rows")
    batch = broadcast_shape([a.shape[:-2], b.shape[:-2]])
    first, second = integer_factor(a, [a.rank - 1]), integer_factor(b, [max(b.rank - 2, 0)])
    if a.encoding and b.encoding and first and second and cannot_overflow(first, second, depth):
        return scaled_product(matmul(first.integers, second.integers), a.encoding, b.encoding).tensor()
    k = f.index("k", depth)

    def body(at: list[f.Expr]) -> f.Value:
        outer, inner = at[: len(batch)], at[len(batch) :]
        left = [*broadcast_subscripts(a.shape[:-2], outer), *inner[: a.rank > 1], k]
        right = [*broadcast_subscripts(b.shape[:-2], outer), k, *inner[a.rank > 1 :]]
        return f.total([k], read_factor(a, left) * read_factor(b, right))

    return let(
        [*batch, *a.shape[-2:-1], *(b.shape[-1:] if b.rank > 1 else ())], promoted(a.dtype, b.dtype), body
    )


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


def einsum(equation: str, *operands: Tensor) -> Tensor:
    """One sum of products, which the compiler takes apart."""
    terms, output = _explicit_labels(equation, operands)
    extents: dict[str, Extent] = {}
    for term, tensor in zip(terms, operands, strict=True):
        require(len(term) == tensor.rank, f"'{equation}' does not fit its operands' ranks")
        for label, extent in zip(term, tensor.shape, strict=True):
            (extents[label],) = broadcast_shape([(extent,), (extents.get(label, 1),)])
    require(len(set(output)) == len(output) and set(output) <= set(extents), f"'{equation}' has a bad output")
    dtype = promoted(*(t.dtype for t in operands))
    factors = [astype(t, compute_type(dtype)) for t in operands]
    summed = {label: f.index(label, extent) for label, extent in extents.items() if label not in output}

    def body(at: list[f.Expr]) -> f.Value:
        point = summed | dict(zip(output, at, strict=True))
        reads = [
            t[broadcast_subscripts(t.shape, [point[label] for label in term])]
            for term, t in zip(terms, factors, strict=True)
        ]
        return f.total(list(summed.values()), reduce(operator.mul, reads))

    return astype(let([extents[label] for label in output], compute_type(dtype), body), dtype)
