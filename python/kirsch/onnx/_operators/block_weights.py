"""ONNX Runtime's operators for weights of a few bits, with a scale for each block."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ... import _builder as kb
from ..._builder import Array, Tensor, elementwise, require, require_one_type, require_type
from ..._builder import formula as f
from ..._builder.encoding import Encoding, Parameter
from ..._builder.packing import byte_of, field_of, unpack
from ..._builder.sizes import is_empty, must_equal
from ..._builder.tensor import current_label
from ..._builder.types import NUMPY_TYPES, PACKED_BITS
from .quantization import per_block, zero_point
from .registry import operator

Reader = Callable[[f.Subscripts], f.Value]

_FLOAT_TYPES = ("f16", "bf16", "f32")
_BITS = [2, 4, 8]
_BYTE_ACTIVATIONS = 4  # The accuracy level that allows them. Any other is served in f32.
_LEAST_BLOCK = 16


def _field(packed: Tensor, at: f.Subscripts, bits: int) -> f.Value:
    """Of a tensor whose last axis is packed."""
    return field_of(packed[(*at[:-1], byte_of(at[-1], bits))], at[-1], bits)


def _as_f32(x: Tensor, value: f.Value) -> f.Value:
    return value if x.dtype == "f32" else f.f32(value)


def _require_block(size: int) -> None:
    require(
        size >= _LEAST_BLOCK and size.bit_count() == 1,
        f"its block_size, {size}, must be a power of two, of at least {_LEAST_BLOCK}",
    )


def _shaped(x: Tensor, what: str, *shape: int) -> Tensor:
    """Older files store these flat."""
    require(
        must_equal(math.prod(x.shape), math.prod(shape)),
        f"its {what} must have shape {list(shape)}, not {list(x.shape)}",
    )
    return kb.reshape(x, shape)


@dataclass(frozen=True)
class _Weights:
    codes: Tensor  # Bytes, by column and block.
    bits: int
    scales: Tensor
    zeros: Tensor | None
    zero_bits: int  # 0 for floats.

    def centered(self, at: f.Subscripts, block: f.Value) -> f.Value:
        """The code at a column, a block and a place in it, less the zero point of `block`."""
        code, where = _field(self.codes, at, self.bits), [at[0], block]
        if self.zeros is None:
            return code - 2 ** (self.bits - 1)
        if self.zero_bits:
            return code - _field(self.zeros, where, self.zero_bits)
        return f.f32(code) - f.f32(self.zeros[where])

    def scale(self, column: f.Value, block: f.Value) -> f.Value:
        return _as_f32(self.scales, self.scales[column, block])


def _with_zeros(weights: _Weights, zeros: Tensor) -> _Weights:
    columns, blocks = map(int, weights.scales.shape)
    bits = weights.bits
    require_type(zeros, "zero points", ["u8", weights.scales.dtype])
    if zeros.dtype != "u8":
        return replace(weights, zeros=_shaped(zeros, "zero points", columns, blocks), zero_bits=0)
    packed = _shaped(zeros, "zero points", columns, -(-blocks * bits // 8))
    if blocks * bits % 8 == 0 or not packed.is_constant:
        return replace(weights, zeros=packed)
    # A row that ends inside a byte could only be gathered.
    apart = packed.derived(
        (columns, blocks), lambda: unpack(packed.array, bits)[:, :blocks], "fields", bits, blocks
    )
    return replace(weights, zeros=apart, zero_bits=8)


def _in_blocks(a: Tensor, block: int) -> Reader:
    """Reads by row, block and place in it. The last block ends in zeros."""

    def read(at: f.Subscripts) -> f.Value:
        value = a[(*at[:-2], block * at[-2] + at[-1])]
        return _as_f32(a, f.pad(value, 0) if int(a.shape[-1]) % block else value)

    return read


def _quantized_rows(a: Tensor, block: int) -> tuple[Tensor, Tensor]:
    """Codes from -127 to 127, and the scale of each block, rounded as ONNX Runtime rounds them."""
    read, shape, k = _in_blocks(a, block), [*a.shape[:-1], -(-a.shape[-1] // block)], f.index("k", block)
    top = kb.let(shape, "f32", lambda at: f.reduce("max", [k], abs(read([*at, k]))))
    inverse = elementwise(lambda value: f.where(value > 0, 127 / value, 0), top)
    codes = kb.let([*shape, block], "i8", lambda at: f.clip(f.rint(read(at) * inverse[at[:-1]]), -127, 127))
    return codes, elementwise(lambda value: value / 127, top)


def _integer_total(a: Tensor, weights: _Weights, block: int) -> Reader:
    codes, scales = a.once(("blocks", block), lambda: _quantized_rows(a, block))
    b, k = f.index("b", scales.shape[-1]), f.index("k", block)

    def total(at: f.Subscripts) -> f.Value:
        *row, n = at
        products = f.total([k], codes[(*row, b, k)] * weights.centered([n, b, k], b))
        return f.total([b], scales[(*row, b)] * weights.scale(n, b) * f.f32(products))

    return total


def _float_total(a: Tensor, weights: _Weights, block: int, groups: Tensor | None) -> Reader:
    def value(at: f.Subscripts) -> f.Value:
        group = f.pad(groups[block * at[1] + at[2]], 0) if groups else at[1]
        return f.f32(weights.centered(at, group)) * weights.scale(at[0], group)

    wide = kb.let([*weights.scales.shape, block], "f32", value, label=f"{current_label()}_weights")
    read, b, k = _in_blocks(a, block), f.index("b", wide.shape[1]), f.index("k", block)
    return lambda at: f.total([b, k], read([*at[:-1], b, k]) * wide[at[-1], b, k])


@operator(
    "com.microsoft.MatMulNBits", allowed={"bits": _BITS, "accuracy_level": range(5), "weight_prepacked": [0]}
)
def matmul_n_bits(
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
        return kb.broadcast_to(bias, shape) if bias else kb.full(shape, 0, a.dtype)
    codes = _shaped(b, "weights", N, blocks, block_size * bits // 8)
    weights = _Weights(codes, bits, _shaped(scales, "scales", N, blocks), None, bits)
    if zeros:
        weights = _with_zeros(weights, zeros)
    if groups:
        require_type(groups, "g_idx", ["i32"])
        require(groups.shape in [(K,), (blocks * block_size,)], f"its g_idx must have {K} values")
    if accuracy_level == _BYTE_ACTIVATIONS and weights.zero_bits and not groups:
        total = _integer_total(a, weights, block_size)
    else:
        total = _float_total(a, weights, block_size, groups)
    return kb.let(shape, a.dtype, lambda at: total(at) + bias.broadcast(at) if bias else total(at))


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
        middle = Parameter.along(kb.constant(np.array(2 ** (bits - 1), NUMPY_TYPES[data.dtype])), [])
    scale = per_block(scales, "scales", data, quantize_axis, block_size)
    zero = per_block(zeros, "zero points", data, quantize_axis, block_size) if zeros else middle
    table = Encoding(data, scales.dtype, current_label(), scale, zero_point(zero, data.dtype))
    extent, end = data.shape[axis], axis + indices.rank
    require(extent > 0, f"axis {axis} of its data is empty")
    positions = elementwise(lambda n: n % extent, indices)
    is_inside = elementwise(lambda n: f.is_within(n, -extent, extent), indices, dtype="bool")

    def body(at: list[f.Expr]) -> f.Value:
        return f.where(
            is_inside[at[axis:end]], table.read([*at[:axis], positions[at[axis:end]], *at[end:]]), 0
        )

    return kb.let(kb.with_item(data.shape, axis, *indices.shape), scales.dtype, body)
