"""Fourier transforms, and the filters of a mel spectrogram."""

import numpy as np

from ... import _builder as kb
from ..._builder import Extent, Tensor, require
from ..._builder import formula as f
from ..._builder.types import NUMPY_TYPES
from .._types import FLOAT_CODES, KIR_TYPES
from .registry import Call, one_number, operator


def _from_parts(x: Tensor) -> Tensor:
    """ONNX has a last axis for a real part, and perhaps an imaginary one."""
    require(x.rank >= 2 and int(x.shape[-1]) in (1, 2), "its last axis must have a real part, or both parts")
    x = kb.widened(x)
    if x.shape[-1] == 1:
        return kb.reshape(x, x.shape[:-1])
    dtype = "c128" if x.dtype == "f64" else "c64"
    return kb.let(x.shape[:-1], dtype, lambda at: f.call("complex", x[(*at, 0)], x[(*at, 1)]))


def _in_parts(z: Tensor, count: int, dtype: str, divisor: Extent = 1) -> Tensor:
    def body(at: list[f.Expr]) -> f.Value:
        value = f.where(at[-1] == 0, f.call("real", z[at[:-1]]), f.call("imag", z[at[:-1]]))
        return value if divisor == 1 else value / divisor

    return kb.let([*z.shape, count], dtype, body)


@operator("DFT", static=["length", "axis"])
def dft(
    x: Tensor,
    length: int | None = None,
    axis: int | None = None,
    *,
    inverse: int = 0,
    onesided: int = 0,
    call: Call,
) -> Tensor:
    axis = x.axis((1 if call.version < 20 else -2) if axis is None else one_number(axis))
    require(axis < x.rank - 1, "it cannot transform its last axis, which holds the parts")
    order = [*(d for d in range(x.rank - 1) if d != axis), axis]
    signal, given = kb.transpose(_from_parts(x), order), int(x.shape[axis])
    is_real = bool(inverse and onesided)
    length = (2 * (given - 1) if is_real else given) if length is None else one_number(length)
    require(length > 0, "its length must be positive")

    def extended(at: list[f.Expr]) -> f.Value:
        k, value = at[-1], f.pad(signal[at], 0)
        # Each frequency of a real signal stands for its mirror image too.
        return (
            value * f.where((k == 0) | (2 * k == length), 1, f.where(2 * k < length, 2, 0))
            if is_real
            else value
        )

    whole = kb.let([*signal.shape[:-1], length], signal.dtype, extended)
    count = length // 2 + 1 if onesided and not inverse else length
    spectrum = kb.fourier_transform(whole, count, is_inverse=bool(inverse))
    in_place = kb.transpose(spectrum, [order.index(d) for d in range(x.rank - 1)])
    return _in_parts(in_place, 1 if is_real else 2, x.dtype, length if inverse else 1)


@operator("STFT", static=["step", "length"])
def stft(
    x: Tensor, step: int, window: Tensor | None = None, length: int | None = None, *, onesided: int = 1
) -> Tensor:
    require(x.rank in (2, 3), "its signal must have a batch and samples")
    signal, step = _from_parts(x) if x.rank == 3 else kb.widened(x), one_number(step)
    length = int((window or x).shape[0 if window else 1]) if length is None else one_number(length)
    require(not window or window.shape == (length,), f"its window must have {length} values")
    require(
        step > 0 and 0 < length <= x.shape[1],
        "its step must be positive, and its frame must fit in its signal",
    )

    def framed(at: list[f.Expr]) -> f.Value:
        sample = signal[at[0], step * at[1] + at[2]]
        return sample * window[at[2]] if window else sample

    frames = kb.let([x.shape[0], (x.shape[1] - length) // step + 1, length], signal.dtype, framed)
    return _in_parts(
        kb.fourier_transform(frames, length // 2 + 1 if onesided else length, is_inverse=False), 2, x.dtype
    )


@operator(
    "MelWeightMatrix",
    static=["bands", "length", "rate", "lowest", "highest"],
    allowed={"output_datatype": FLOAT_CODES},
)
def mel_weight_matrix(
    bands: int, length: int, rate: int, lowest: float, highest: float, *, output_datatype: int = 1
) -> Tensor:
    bands, length, rate, lowest, highest = map(one_number, (bands, length, rate, lowest, highest))
    low, high = (2595 * np.log10(1 + hertz / 700) for hertz in (lowest, highest))
    mels = low + np.arange(bands + 2) * (high - low) / (bands + 2)
    edges = (length + 1) * 700 * (10 ** (mels / 2595) - 1) // rate
    start, peak, end, bins = edges[:-2], edges[1:-1], edges[2:], np.arange(length // 2 + 1)[:, None]
    slopes = np.where(bins < peak, (bins - start) / (peak - start), (end - bins) / (end - peak))
    weights = np.where(bins == peak, 1, np.maximum(slopes, 0))
    return kb.constant(weights.astype(NUMPY_TYPES[KIR_TYPES[output_datatype]]))
