"""The Reduce family, ArgMax and ArgMin, and running sums and products."""

import math
from functools import partial

import numpy as np

from ... import _builder as kb
from ..._builder import Tensor
from ..._builder import formula as f
from ..._builder.reductions import Function
from ..._builder.types import is_float
from .registry import Translator, one_number, operator


def _square(x: f.Expr) -> f.Value:
    return x * x


# By operator: the reduction, and then its term and what is done to its result, if there are those.
_REDUCTIONS: dict[str, tuple[str, dict[str, Function]]] = {
    "ReduceL1": ("sum", {"term": abs}),
    "ReduceL2": ("sum", {"term": _square, "then": f.sqrt}),
    "ReduceLogSum": ("sum", {"then": f.log}),
    "ReduceLogSumExp": ("sum", {"term": f.exp, "then": f.log}),
    "ReduceMax": ("max", {}),
    "ReduceMean": ("sum", {}),
    "ReduceMin": ("min", {}),
    "ReduceProd": ("prod", {}),
    "ReduceSum": ("sum", {}),
    "ReduceSumSquare": ("sum", {"term": _square}),
}


def _reducer(name: str) -> Translator:
    kind, steps = _REDUCTIONS[name]

    def translate(
        x: Tensor, axes: list[int] | None = None, *, keepdims: int = 1, noop_with_empty_axes: int = 0
    ) -> Tensor:
        listed = np.ravel([] if axes is None else axes).tolist()
        chosen = set(map(x.axis, listed) if listed or noop_with_empty_axes else range(x.rank))
        if name == "ReduceLogSumExp" and math.prod(x.shape[d] for d in chosen) > 0:
            return kb.log_sum_exp(x, chosen, keepdims=bool(keepdims))
        if name == "ReduceMean":
            return kb.mean(x, chosen, keepdims=bool(keepdims))
        # A sum of integers on its way to a root or a logarithm must not wrap.
        operand = kb.astype(x, "f64") if "then" in steps and not is_float(x.dtype) else x
        return kb.reduced(kind, [operand], chosen, **steps, dtype=x.dtype, keepdims=bool(keepdims))

    return translate


def _arg_reducer(kind: str) -> Translator:
    def translate(x: Tensor, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Tensor:
        return kb.arg_reduced(kind, x, axis, keepdims=bool(keepdims), takes_last=bool(select_last_index))

    return translate


def _accumulate(kind: str, x: Tensor, axis: int, *, exclusive: int = 0, reverse: int = 0) -> Tensor:
    return kb.accumulate(kind, x, one_number(axis), is_exclusive=bool(exclusive), is_reversed=bool(reverse))


for _name in _REDUCTIONS:
    operator(_name, static=["axes"])(_reducer(_name))
for _name in ("ArgMax", "ArgMin"):
    operator(_name)(_arg_reducer(_name.lower()))
operator("CumSum", static=["axis"])(partial(_accumulate, "sum"))
operator("CumProd", static=["axis"])(partial(_accumulate, "prod"))
