"""Softmax and the normalisations. Their steps are done in at least 32 bits."""

from collections.abc import Collection

from .._program import Program, Tensor, affine, broadcast_shape, reduction, require
from .._sizes import is_empty, key_of
from .._types import compute_type, held_type
from .elementwise import convert, scalar
from .indexing import with_item
from .reductions import log_of_shifted_sum, mean, reduced
from .registry import operator
from .shapes import reshaped

_FLOAT = 1  # ONNX's number for f32.


def _widened(program: Program, x: Tensor) -> Tensor:
    return convert(program, x, compute_type(x.dtype))


def _softmax_parts(program: Program, x: Tensor, axis: int | None) -> tuple[Tensor, Tensor, Collection[int]]:
    """The operand, its maxima, and the axes. Before opset 13, those were all from `axis` on."""
    is_old = program.version < 13
    first = x.axis((1 if is_old else -1) if axis is None else axis)
    axes = range(first, x.rank) if is_old else [first]
    require(all(x.shape[d] > 0 for d in axes), "its axis is empty")
    wide = _widened(program, x)
    return wide, reduced(program, "max", "{0}", [wide], axes), axes


@operator("Softmax")
def softmax(program: Program, x: Tensor, *, axis: int | None = None) -> Tensor:
    if is_empty(x.shape):
        return x
    wide, top, axes = _softmax_parts(program, x, axis)
    e = program.map("exp({0} - {1})", wide, top)
    return program.map("{0} / {1}", e, reduced(program, "sum", "{0}", [e], axes), dtype=x.dtype)


@operator("LogSoftmax")
def log_softmax(program: Program, x: Tensor, *, axis: int | None = None) -> Tensor:
    if is_empty(x.shape):
        return x
    wide, top, axes = _softmax_parts(program, x, axis)
    return program.map(
        "{0} - {1} - {2}", wide, top, log_of_shifted_sum(program, wide, top, axes), dtype=x.dtype
    )


def _standardized(program: Program, x: Tensor, axes: Collection[int], epsilon: float) -> list[Tensor]:
    """(x - mean) / deviation, the mean, and 1 / deviation."""
    wide = _widened(program, x)
    average = mean(program, "{0}", [wide], axes)
    inverse = mean(program, "({0} - {1}) ** 2", [wide, average], axes, f"1 / sqrt({{}} + {scalar(epsilon)})")
    return [program.map("({0} - {1}) * {2}", wide, average, inverse), average, inverse]


def _scaled(program: Program, x: Tensor, scale: Tensor, bias: Tensor | None, dtype: str) -> Tensor:
    operands = [x, scale, bias] if bias else [x, scale]
    require(
        key_of(broadcast_shape(t.shape for t in operands)) == key_of(x.shape),
        "its scale and bias must broadcast to its data",
    )
    formula = "{0} * {1} + {2}" if bias else "{0} * {1}"
    return program.map(
        formula if scale.dtype == dtype else f"{held_type(dtype)}({formula})", *operands, dtype=dtype
    )


def _per_channel(program: Program, x: Tensor, *vectors: Tensor) -> list[Tensor]:
    channels = x.shape[1] if x.rank > 1 else 1
    require(
        all(t.shape == (channels,) for t in vectors), f"it needs one value for each of {channels} channels"
    )
    return [reshaped(program, t, [channels] + [1] * (x.rank - 2)) for t in vectors]


@operator("LayerNormalization", most_outputs=3, allowed={"stash_type": [_FLOAT]})
def layer_normalization(
    program: Program,
    x: Tensor,
    scale: Tensor,
    bias: Tensor | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = _FLOAT,
) -> list[Tensor]:
    standard, *statistics = _standardized(program, x, range(x.axis(axis), x.rank), epsilon)
    return [
        _scaled(program, standard, scale, bias, x.dtype),
        *(convert(program, t, "f32") for t in statistics),
    ]


@operator("RMSNormalization", allowed={"stash_type": [_FLOAT]})
def rms_normalization(
    program: Program,
    x: Tensor,
    scale: Tensor,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = _FLOAT,
) -> Tensor:
    wide = _widened(program, x)
    inverse = mean(
        program, "{0} ** 2", [wide], range(x.axis(axis), x.rank), f"1 / sqrt({{}} + {scalar(epsilon)})"
    )
    return _scaled(program, program.map("{0} * {1}", wide, inverse), scale, None, scale.dtype)


@operator("InstanceNormalization")
def instance_normalization(
    program: Program, x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float = 1e-5
) -> Tensor:
    scale, bias = _per_channel(program, x, scale, bias)
    return _scaled(program, _standardized(program, x, range(2, x.rank), epsilon)[0], scale, bias, x.dtype)


@operator("GroupNormalization", first_opset=21, allowed={"stash_type": [_FLOAT]})
def group_normalization(
    program: Program,
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    *,
    num_groups: int,
    epsilon: float = 1e-5,
    stash_type: int = _FLOAT,
) -> Tensor:
    scale, bias = _per_channel(program, x, scale, bias)
    grouped = reshaped(program, x, [x.shape[0], num_groups, x.shape[1] // num_groups, *x.shape[2:]])
    standard = _standardized(program, grouped, range(2, grouped.rank), epsilon)[0]
    return _scaled(program, reshaped(program, standard, x.shape), scale, bias, x.dtype)


@operator("BatchNormalization", allowed={"training_mode": [0], "spatial": [1]})
def batch_normalization(
    program: Program,
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    average: Tensor,
    variance: Tensor,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    spatial: int = 1,
    training_mode: int = 0,
) -> Tensor:
    scale, bias, average, variance = _per_channel(program, x, scale, bias, average, variance)
    dtype = compute_type(x.dtype)
    factor = program.map(f"{dtype}({{0}} / sqrt({{1}} + {scalar(epsilon)}))", scale, variance, dtype=dtype)
    return program.map(f"({{0}} - {dtype}({{1}})) * {{2}} + {dtype}({{3}})", x, average, factor, bias)


@operator("LpNormalization", allowed={"p": [1, 2]})
def lp_normalization(program: Program, x: Tensor, *, axis: int = -1, p: int = 2) -> Tensor:
    term, then = ("abs({0})", "{}") if p == 1 else ("{0} ** 2", "sqrt({})")
    wide = _widened(program, x)
    norm = reduced(program, "sum", term, [wide], [x.axis(axis)], then=then)
    return program.map("where({1} == 0, 0, {0} / {1})", wide, norm, dtype=x.dtype)


@operator("LRN")
def local_response_normalization(
    program: Program, x: Tensor, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0
) -> Tensor:
    require(size > 0, "its size must be at least 1")

    def body(at: list[str]) -> str:
        near = program.element(x, with_item(at, 1, affine((1, at[1]), (1, "k"), offset=-((size - 1) // 2))))
        total = reduction("sum", {"k": size}, f"pad({near}, 0) ** 2")
        divisor = f"({scalar(bias)} + {scalar(alpha)} / {size} * {total}) ** {scalar(beta)}"
        return f"{program.element(x, at)} / {divisor}"

    return program.let(x.shape, x.dtype, body, x)
