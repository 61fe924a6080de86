"""Reductions, and running ones."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

from ... import _builder as kb
from ..._builder import Tensor, require
from ..._builder import formula as f
from ..._builder.sizes import maximum
from ..._builder.types import compute_type
from . import factors
from .pointwise import pointwise, to_type
from .registry import operator
from .shapes import axis_of

Dims: TypeAlias = int | Sequence[int] | None


def axes_of(x: Tensor, dims: Dims) -> list[int]:
    """No dimensions stand for all of them."""
    listed = [dims] if isinstance(dims, int) else dims or range(x.rank)
    return sorted({axis_of(x, d) for d in listed}) if x.rank else []


def _reduced(
    kind: str,
    dtype: str,
    x: Tensor,
    dims: Dims = None,
    keepdim: bool = False,
    then: Callable[[f.Value], f.Value] = lambda value: value,
) -> Tensor:
    axes, parts = axes_of(x, dims), factors.factored(x)
    fine = kb.widened(to_type(dtype, parts.fine))
    result = kb.reduced(kind, [fine], parts.axes(axes), then=then, dtype=dtype, keepdims=False)
    kept = [(1,) if d in axes else run for d, run in enumerate(parts.factors) if keepdim or d not in axes]
    return factors.merged(factors.split_into(result, kept), kept)


operator("sum.default", "sum.dim_IntList")(partial(_reduced, "sum"))
operator("prod.default", "prod.dim_int")(partial(_reduced, "prod"))
operator("amax", "max.default")(partial(_reduced, "max"))
operator("amin", "min.default")(partial(_reduced, "min"))


def _truth(kind: str, dtype: str, x: Tensor, dims: Dims = None, keepdim: bool = False) -> Tensor:
    truths = to_type("bool", x)
    return to_type(dtype, truths if dims == [] else _reduced(kind, "bool", truths, dims, keepdim))


operator("any")(partial(_truth, "max"))
operator("all")(partial(_truth, "min"))


@operator("mean.default", "mean.dim")
def mean(dtype: str, x: Tensor, dims: Dims = None, keepdim: bool = False) -> Tensor:
    count = f.literal(math.prod(x.shape[d] for d in axes_of(x, dims)), compute_type(dtype))
    return _reduced("sum", dtype, x, dims, keepdim, lambda total: total / count)


@operator("var_mean.correction")
def variance_and_mean(
    dtype: str, x: Tensor, dims: Dims, correction: float | None, keepdim: bool
) -> tuple[Tensor, Tensor]:
    wide, axes = compute_type(dtype), axes_of(x, dims)
    less = 1 if correction is None else correction
    require(less == int(less), "its correction is not whole")
    count = f.literal(maximum(math.prod(x.shape[d] for d in axes) - int(less), 0), wide)
    center = mean(wide, x, dims, keepdim=True)
    squares = pointwise(lambda a, b: (a - b) ** 2, wide, x, center)
    variance = _reduced("sum", wide, squares, dims, keepdim, lambda total: total / count)
    return to_type(dtype, variance), to_type(dtype, factors.reshape(center, variance.shape))


operator("var.correction")(lambda *arguments, **named: variance_and_mean(*arguments, **named)[0])


def _position_of(kind: str, dtype: str, x: Tensor, dim: int | None, keepdim: bool) -> Tensor:
    if x.rank == 0:
        return kb.let([], "i64", lambda at: 0)
    return kb.reduced(f"arg{kind}", [x], axes_of(x, dim), dtype="i64", keepdims=keepdim)


def _extreme(kind: str, dtype: str, x: Tensor, dim: int, keepdim: bool) -> tuple[Tensor, Tensor]:
    return _reduced(kind, dtype, x, dim, keepdim), _position_of(kind, "i64", x, dim, keepdim)


for _kind in ("max", "min"):
    operator(f"arg{_kind}")(partial(_position_of, _kind))
    operator(f"{_kind}.dim")(partial(_extreme, _kind))


def _running(kind: str, dtype: str, x: Tensor, dim: int) -> Tensor:
    """PyTorch carries an f32 total in f64, so that a long one does not drift."""
    x = to_type("f64" if dtype == "f32" else dtype, to_type(dtype, x))
    return kb.accumulate(kind, x, dim) if x.rank else x


operator("cumsum.default")(partial(_running, "sum"))
operator("cumprod.default")(partial(_running, "prod"))


@operator("logsumexp.default")
def logsumexp(dtype: str, x: Tensor, dims: Dims, keepdim: bool) -> Tensor:
    return kb.log_sum_exp(to_type(dtype, x), axes_of(x, dims), keepdims=keepdim)
