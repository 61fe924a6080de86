"""Softmax and the normalisations, with their gradients. Their steps are done in at least 32 bits."""

import math
import operator as python
from collections.abc import Sequence
from typing import TypeAlias

from ... import _builder as kb
from ..._builder import Extent, Tensor, elementwise, widened
from ..._builder import formula as f
from ..._builder.reductions import float_mean
from ..._builder.types import compute_type
from .pointwise import full, pointwise, to_type, where
from .reductions import axes_of
from .registry import operator

_Gradients: TypeAlias = tuple[Tensor, Tensor, Tensor]


@operator("_softmax")
def softmax(dtype: str, x: Tensor, dim: int, half_to_float: bool = False) -> Tensor:
    return kb.softmax(to_type(dtype, x), axes_of(x, dim))


@operator("_log_softmax")
def log_softmax(dtype: str, x: Tensor, dim: int, half_to_float: bool) -> Tensor:
    return kb.log_softmax(to_type(dtype, x), axes_of(x, dim))


@operator("_safe_softmax")
def safe_softmax(dtype: str, x: Tensor, dim: int) -> Tensor:
    is_empty = kb.reduced("max", [x], axes_of(x, dim), then=lambda top: top == -math.inf, dtype="bool")
    return where(dtype, is_empty, 0, softmax(dtype, x, dim))


@operator("_softmax_backward_data")
def softmax_backward(dtype: str, gradient: Tensor, y: Tensor, dim: int, _: object) -> Tensor:
    total = kb.reduced("sum", [widened(gradient), widened(y)], axes_of(y, dim), python.mul)
    return pointwise(lambda g, weight, shift: (g - shift) * weight, dtype, gradient, y, total)


@operator("_log_softmax_backward_data")
def log_softmax_backward(dtype: str, gradient: Tensor, y: Tensor, dim: int, _: object) -> Tensor:
    total = kb.reduced("sum", [widened(gradient)], axes_of(y, dim))
    return pointwise(lambda g, log, scale: g - f.exp(log) * scale, dtype, gradient, y, total)


def _affine(dtype: str, x: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
    if weight and bias:
        return pointwise(lambda a, b, c: a * b + c, dtype, x, weight, bias)
    if other := weight or bias:
        return pointwise(python.mul if weight else python.add, dtype, x, other)
    return to_type(dtype, x)


def _standard_form(x: Tensor, average: Tensor, inverse: Tensor) -> Tensor:
    return pointwise(lambda a, b, c: (a - b) * c, compute_type(x.dtype), x, average, inverse)


def _input_gradient(g: f.Expr, shift: f.Expr, standard: f.Expr, slope: f.Expr, scale: f.Expr) -> f.Value:
    return (g - shift - standard * slope) * scale


def _through_statistics(
    dtype: str, g: Tensor, standard: Tensor, scale: Tensor, axes: Sequence[int]
) -> Tensor:
    """The gradient of x, from `g`, that of its standard form."""
    shift, slope = float_mean([g], axes), float_mean([g, standard], axes, python.mul)
    return pointwise(_input_gradient, dtype, g, shift, standard, slope, scale)


def _of_weight_and_bias(g: Tensor, standard: Tensor, axes: Sequence[int]) -> tuple[Tensor, Tensor]:
    return (
        kb.reduced("sum", [g, standard], axes, python.mul, keepdims=False),
        kb.reduced("sum", [g], axes, keepdims=False),
    )


@operator("native_layer_norm")
def layer_norm(
    dtype: str, x: Tensor, shape: Sequence[Extent], weight: Tensor | None, bias: Tensor | None, epsilon: float
) -> tuple[Tensor, ...]:
    standard, *statistics = kb.standardized(x, range(x.rank - len(shape), x.rank), epsilon)
    return _affine(dtype, standard, weight, bias), *statistics


@operator("native_layer_norm_backward")
def layer_norm_backward(
    dtype: str,
    gradient: Tensor,
    x: Tensor,
    shape: Sequence[Extent],
    average: Tensor,
    inverse: Tensor,
    weight: Tensor | None,
    *_: object,
) -> _Gradients:
    first, standard = x.rank - len(shape), _standard_form(x, average, inverse)
    weighted = _affine(standard.dtype, gradient, weight, None)
    of_x = _through_statistics(x.dtype, weighted, standard, inverse, range(first, x.rank))
    return of_x, *_of_weight_and_bias(widened(gradient), standard, range(first))


def _by_channel(vector: Tensor | None, x: Tensor) -> Tensor | None:
    return vector and _along_channels(vector, x)


def _along_channels(vector: Tensor, x: Tensor) -> Tensor:
    return kb.reshape(to_type(compute_type(x.dtype), vector), [x.shape[1], *[1] * (x.rank - 2)])


def _across_channels(x: Tensor) -> list[int]:
    return [0, *range(2, x.rank)]


def _inverse_deviation(variance: Tensor, epsilon: float) -> Tensor:
    return elementwise(lambda value: 1 / f.sqrt(value + epsilon), variance)


@operator("_native_batch_norm_legit_no_training", packs=(1, 2, 3, 4))
def batch_norm_by_running_statistics(
    dtype: str,
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    average: Tensor,
    variance: Tensor,
    momentum: float,
    epsilon: float,
) -> tuple[Tensor, ...]:
    inverse = _inverse_deviation(_along_channels(variance, x), epsilon)
    scale = _affine(inverse.dtype, inverse, _by_channel(weight, x), None)
    shift = pointwise(
        lambda a, b, c: a - b * c, scale.dtype, _by_channel(bias, x) or 0, _along_channels(average, x), scale
    )
    nothing = full(dtype, [0], 0)
    return _affine(dtype, x, scale, shift), nothing, nothing


@operator("_native_batch_norm_legit_functional")
def batch_norm(
    dtype: str,
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    old_average: Tensor | None,
    old_variance: Tensor | None,
    is_training: bool,
    momentum: float,
    epsilon: float,
) -> tuple[Tensor, ...]:
    if not is_training:
        assert old_average and old_variance
        results = batch_norm_by_running_statistics(
            dtype, x, weight, bias, old_average, old_variance, 0, epsilon
        )
        return *results, old_average, old_variance
    wide, axes = widened(x), _across_channels(x)
    center = float_mean([wide], axes)
    spread = float_mean([wide, center], axes, lambda a, b: (a - b) ** 2)
    average, variance = (kb.reshape(t, [x.shape[1]]) for t in (center, spread))
    inverse = _inverse_deviation(variance, epsilon)
    standard = _standard_form(x, center, _along_channels(inverse, x))
    results = _affine(dtype, standard, _by_channel(weight, x), _by_channel(bias, x)), average, inverse
    if not old_average or not old_variance:
        return results
    count = math.prod(x.shape[d] for d in axes)
    unbiased = pointwise(lambda value, n: value * n / (n - 1), wide.dtype, variance, count)
    mixed = [
        pointwise(lambda a, b: a * (1 - momentum) + b * momentum, old.dtype, old, new)
        for old, new in ((old_average, average), (old_variance, unbiased))
    ]
    return *results, *mixed


@operator("_native_batch_norm_legit.no_stats")
def batch_norm_with_no_statistics(
    dtype: str, x: Tensor, weight: Tensor | None, bias: Tensor | None, is_training: bool, *numbers: float
) -> tuple[Tensor, ...]:
    kb.require(is_training, "it has no statistics to go by")
    return batch_norm(dtype, x, weight, bias, None, None, is_training, *numbers)


@operator("native_batch_norm_backward")
def batch_norm_backward(
    dtype: str,
    gradient: Tensor,
    x: Tensor,
    weight: Tensor | None,
    old_average: Tensor,
    old_variance: Tensor,
    average: Tensor,
    inverse: Tensor,
    is_training: bool,
    epsilon: float,
    _: object,
) -> _Gradients:
    if not is_training:
        average, inverse = old_average, _inverse_deviation(widened(old_variance), epsilon)
    g, axes, inverse = widened(gradient), _across_channels(x), _along_channels(inverse, x)
    standard = _standard_form(x, _along_channels(average, x), inverse)
    scale = _affine(g.dtype, inverse, _by_channel(weight, x), None)
    of_weight, of_bias = _of_weight_and_bias(g, standard, axes)
    if not is_training:
        return _affine(x.dtype, g, scale, None), of_weight, of_bias
    count = math.prod(x.shape[d] for d in axes)
    slope, shift = (
        _along_channels(pointwise(python.truediv, g.dtype, t, count), x) for t in (of_weight, of_bias)
    )
    of_x = pointwise(_input_gradient, x.dtype, g, shift, standard, slope, scale)
    return of_x, of_weight, of_bias


def _in_groups(x: Tensor, groups: int) -> Tensor:
    return kb.reshape(x, [x.shape[0], groups, x.shape[1] // groups, *x.shape[2:]])


@operator("native_group_norm")
def group_norm(
    dtype: str, x: Tensor, weight: Tensor | None, bias: Tensor | None, *numbers: int
) -> tuple[Tensor, ...]:
    *_, groups, epsilon = numbers
    standard, *statistics = kb.standardized(_in_groups(x, groups), range(2, x.rank + 1), epsilon)
    result = _affine(dtype, kb.reshape(standard, x.shape), _by_channel(weight, x), _by_channel(bias, x))
    return result, *(kb.reshape(t, t.shape[:2]) for t in statistics)


@operator("native_group_norm_backward")
def group_norm_backward(
    dtype: str,
    gradient: Tensor,
    x: Tensor,
    average: Tensor,
    inverse: Tensor,
    weight: Tensor | None,
    *rest: int,
) -> _Gradients:
    *_, groups, _ = rest
    average, inverse = (kb.reshape(t, [*t.shape, *[1] * (x.rank - 1)]) for t in (average, inverse))
    standard = _standard_form(_in_groups(x, groups), average, inverse)
    weighted = _in_groups(_affine(standard.dtype, gradient, _by_channel(weight, x), None), groups)
    of_x = _through_statistics(x.dtype, weighted, standard, inverse, range(2, x.rank + 1))
    others = _of_weight_and_bias(widened(gradient), kb.reshape(standard, x.shape), _across_channels(x))
    return kb.reshape(of_x, x.shape), *others
