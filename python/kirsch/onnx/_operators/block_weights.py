"""ONNX Runtime's operators for weights of a few bits, with a scale for each block."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from .._encoding import Encoding, Parameter
from .._packing import byte_of, field_of, unpack
from .._program import Program, Subscripts, Tensor, affine, reduction, require
from .._sizes import is_empty, must_equal
from .._types import NUMPY_TYPES, PACKED_BITS, Array
from .elementwise import require_one_type
from .quantization import per_block, require_type, zero_point
from .registry import operator
from .shapes import expand, filled, reshaped

_FLOAT_TYPES = ("f16", "bf16", "f32")
_BITS = [2, 4, 8]
_BYTE_ACTIVATIONS = 4  # The accuracy level that allows them. Any other is served in f32.
_LEAST_BLOCK = 16


def _field(program: Program, packed: Tensor, at: Subscripts, bits: int) -> str:
    """Of a tensor whose last axis is packed."""
    return field_of(program.element(packed, [*at[:-1], byte_of(at[-1], bits)]), at[-1], bits)


def _require_block(size: int) -> None:
    require(
        size >= _LEAST_BLOCK and size.bit_count() == 1,
        f"its block_size, {size}, must be a power of two, of at least {_LEAST_BLOCK}",
    )


def _shaped(program: Program, x: Tensor, what: str, *shape: int) -> Tensor:
    """Older files store these flat."""
    require(
        must_equal(math.prod(x.shape), math.prod(shape)),
        f"its {what} must have shape {list(shape)}, not {list(x.shape)}",
    )
    return reshaped(program, x, shape)


@dataclass(frozen=True)
class _Weights:
    codes: Tensor  # Bytes, by column and block.
    bits: int
    scales: Tensor
    zeros: Tensor | None
    zero_bits: int  # 0 for floats.

    def centered(self, program: Program, at: Subscripts, block: str) -> str:
        """The code at a column, a block and a place in it, less the zero point of `block`."""
        code, where = _field(program, self.codes, at, self.bits), [at[0], block]
        if self.zeros is None:
            return f"({code} - {2 ** (self.bits - 1)})"
        if self.zero_bits:
            return f"({code} - {_field(program, self.zeros, where, self.zero_bits)})"
        return f"(f32({code}) - f32({program.element(self.zeros, where)}))"

    def scale(self, program: Program, column: str, block: str) -> str:
        text = program.element(self.scales, [column, block])
        return text if self.scales.dtype == "f32" else f"f32({text})"


def _with_zeros(program: Program, weights: _Weights, zeros: Tensor) -> _Weights:
    columns, blocks = map(int, weights.scales.shape)
    bits = weights.bits
    require_type(zeros, "zero points", ["u8", weights.scales.dtype])
    if zeros.dtype != "u8":
        return replace(weights, zeros=_shaped(program, zeros, "zero points", columns, blocks), zero_bits=0)
    packed = _shaped(program, zeros, "zero points", columns, -(-blocks * bits // 8))
    if blocks * bits % 8 == 0 or not packed.is_constant:
        return replace(weights, zeros=packed)
    # A row that ends inside a byte could only be gathered.
    apart = packed.derived(
        (columns, blocks), lambda: unpack(packed.array, bits)[:, :blocks], "fields", bits, blocks
    )
    return replace(weights, zeros=apart, zero_bits=8)


def _in_blocks(program: Program, a: Tensor, block: int) -> Callable[[Subscripts], str]:
    """Reads by row, block and place in it. The last block ends in zeros."""

    def read(at: Subscripts) -> str:
        text = program.element(a, [*at[:-2], affine((block, at[-2]), (1, at[-1]))])
        text = f"pad({text}, 0)" if int(a.shape[-1]) % block else text
        return text if a.dtype == "f32" else f"f32({text})"

    return read


def _quantized_rows(program: Program, a: Tensor, block: int) -> tuple[Tensor, Tensor]:
    """Codes from -127 to 127, and the scale of each block, rounded as ONNX Runtime rounds them."""
    read, shape = _in_blocks(program, a, block), [*a.shape[:-1], -(-a.shape[-1] // block)]
    top = program.let(shape, "f32", lambda at: reduction("max", {"k": block}, f"abs({read([*at, 'k'])})"))
    inverse = program.map("where({0} > 0, 127 / {0}, 0)", top)
    codes = program.let(
        [*shape, block],
        "i8",
        lambda at: f"clip(round({read(at)} * {program.element(inverse, at[:-1])}), -127, 127)",
    )
    return codes, program.map("{0} / 127", top)


def _integer_total(program: Program, a: Tensor, weights: _Weights, block: int) -> Callable[[Subscripts], str]:
    codes, scales = program.once(("blocks", a, block), lambda: _quantized_rows(program, a, block))

    def total(at: Subscripts) -> str:
        *row, n = at
        product = (
            f"{program.element(codes, [*row, 'b', 'k'])} * {weights.centered(program, [n, 'b', 'k'], 'b')}"
        )
        scale = f"{program.element(scales, [*row, 'b'])} * {weights.scale(program, n, 'b')}"
        return reduction(
            "sum", {"b": scales.shape[-1]}, f"{scale} * f32({reduction('sum', {'k': block}, product)})"
        )

    return total


def _float_total(
    program: Program, a: Tensor, weights: _Weights, block: int, groups: Tensor | None
) -> Callable[[Subscripts], str]:
    def value(at: Subscripts) -> str:
        group = (
            f"pad({program.element(groups, [affine((block, at[1]), (1, at[2]))])}, 0)" if groups else at[1]
        )
        return f"f32{weights.centered(program, at, group)} * {weights.scale(program, at[0], group)}"

    wide = program.let([*weights.scales.shape, block], "f32", value, label=f"{program.label}_weights")
    read = _in_blocks(program, a, block)

    def total(at: Subscripts) -> str:
        term = f"{read([*at[:-1], 'b', 'k'])} * {program.element(wide, [at[-1], 'b', 'k'])}"
        return reduction("sum", {"b": wide.shape[1], "k": block}, term)

    return total


@operator(
    "com.microsoft.MatMulNBits", allowed={"bits": _BITS, "accuracy_level": range(5), "weight_prepacked": [0]}
)
def matmul_n_bits(
    program: Program,
    a: Tensor,
    b: Tensor,
    scales: Tensor,
    zeros: Tensor | None = None,
    groups: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    K: int,
    N: int,
    block_size: int,
    bits: int = 4,
    accuracy_level: int = 0,
    weight_prepacked: int = 0,
) -> Tensor:
    require_type(a, "data", _FLOAT_TYPES)
    require_type(b, "weights", ["u8"])
    require_one_type(a, scales, bias or a)
    _require_block(block_size)
    require(min(K, N) >= 0, "its K and N cannot be negative")
    require(a.rank and must_equal(a.shape[-1], K), f"its data's last axis must have K = {K} elements")
    require(bias is None or bias.shape == (N,), f"its bias must have {N} values")
    shape, blocks = [*a.shape[:-1], N], -(-K // block_size)
    if is_empty(b.shape):  # A projection that is left out.
        return (
            expand(program, bias, shape)
            if bias
            else filled(program, shape, np.zeros((), NUMPY_TYPES[a.dtype]))
        )
    codes = _shaped(program, b, "weights", N, blocks, block_size * bits // 8)
    weights = _Weights(codes, bits, _shaped(program, scales, "scales", N, blocks), None, bits)
    if zeros:
        weights = _with_zeros(program, weights, zeros)
    if groups:
        require_type(groups, "g_idx", ["i32"])
        require(groups.shape in [(K,), (blocks * block_size,)], f"its g_idx must have {K} values")
    if accuracy_level == _BYTE_ACTIVATIONS and weights.zero_bits and not groups:
        total = _integer_total(program, a, weights, block_size)
    else:
        total = _float_total(program, a, weights, block_size, groups)
    return program.let(
        shape, a.dtype, lambda at: total(at) + (f" + {program.value(bias, at)}" if bias else "")
    )


def _as_fields(packed: Tensor, what: str, bits: int, count: int) -> Tensor:
    """Bytes whose last axis holds `count` fields, as a constant of the fields' type."""
    if bits == 8:
        return packed
    require(packed.is_constant, f"its {what} must be constant")
    require(packed.shape[-1:] == (-(-count * bits // 8),), f"its {what} must have {count} fields in a row")
    dtype = f"u{bits}"

    def load() -> Array:
        return unpack(packed.array, bits)[..., :count].view(NUMPY_TYPES[dtype])

    return replace(packed.derived((*packed.shape[:-1], count), load, dtype, count), dtype=dtype)


@operator("com.microsoft.GatherBlockQuantized", allowed={"bits": _BITS})
def gather_block_quantized(
    program: Program,
    data: Tensor,
    indices: Tensor,
    scales: Tensor,
    zeros: Tensor | None = None,
    *,
    bits: int = 4,
    block_size: int = 128,
    gather_axis: int = 0,
    quantize_axis: int = 1,
) -> Tensor:
    require_type(data, "data", ["u8", *PACKED_BITS])
    require_type(indices, "indices", ["i32", "i64"])
    require_type(scales, "scales", _FLOAT_TYPES)
    require_one_type(data, zeros or data)
    _require_block(block_size)
    axis = data.axis(gather_axis)
    require(scales.rank == data.rank, "its scales must have its data's rank")
    middle = None
    if data.dtype == "u8":
        data = _as_fields(data, "data", bits, int(data.shape[-1]) * 8 // bits)
        zeros = zeros and _as_fields(zeros, "zero points", bits, int(scales.shape[-1]))
        middle = Parameter.along(Tensor.constant(np.array(2 ** (bits - 1), NUMPY_TYPES[data.dtype])), [])
    scale = per_block(scales, "scales", data, quantize_axis, block_size)
    zero = per_block(zeros, "zero points", data, quantize_axis, block_size) if zeros else middle
    table = Encoding(data, scales.dtype, program.label, scale, zero_point(zero, data.dtype))
    extent, end = data.shape[axis], axis + indices.rank
    require(extent > 0, f"axis {axis} of its data is empty")
    positions = program.map(f"{{0}} % {extent}", indices)
    is_inside = program.map(f"{-extent} <= {{0}} < {extent}", indices, dtype="bool")

    def body(at: list[str]) -> str:
        value = table.read(program, [*at[:axis], program.element(positions, at[axis:end]), *at[end:]])
        return f"where({program.element(is_inside, at[axis:end])}, {value}, 0)"

    return program.let(data.shape[:axis] + indices.shape + data.shape[axis + 1 :], scales.dtype, body)
