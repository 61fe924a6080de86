"""Each ufunc as a formula of its operands' elements, which have the types that NumPy chose."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from ..._builder import formula as f

Formula = Callable[..., f.Value]

_SAME_NAME = """sign sqrt cbrt hypot copysign exp exp2 expm1 log log1p log2 log10 sin cos tan arcsin
    arccos arctan arctan2 sinh cosh tanh arcsinh arccosh arctanh floor ceil trunc isnan
    isinf isfinite minimum maximum fmod"""


def _truth(value: f.Value) -> f.Value:
    return f.call("bool", value)


def _ignoring_nan(extreme: Formula) -> Formula:
    return lambda a, b: f.where(f.call("isnan", a), b, f.where(f.call("isnan", b), a, extreme(a, b)))


def _log_add_exp(a: f.Expr, b: f.Expr, exp: Formula = f.exp, scale: float = 1) -> f.Value:
    rest = f.log1p(exp(-abs(a - b)))
    return f.where(a == b, a + math.log(2) * scale, f.maximum(a, b) + (rest if scale == 1 else rest * scale))


def _times_log(log: Formula) -> Formula:
    return lambda x, y: f.where((x == 0) & ~f.call("isnan", y), 0, x * log(y))


def _same(value: f.Value) -> f.Value:
    return value


NUMPY: dict[str, Formula] = {
    **{name: partial(f.call, name) for name in _SAME_NAME.split()},
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "floor_divide": operator.floordiv,
    "remainder": operator.mod,
    "power": operator.pow,
    "float_power": operator.pow,
    "negative": operator.neg,
    "positive": _same,
    "absolute": abs,
    "fabs": abs,
    "rint": f.rint,
    "conjugate": partial(f.call, "conj"),
    "square": lambda a: a**2,
    "reciprocal": lambda a: 1 / a,
    "left_shift": operator.lshift,
    "right_shift": operator.rshift,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "invert": operator.invert,
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "equal": operator.eq,
    "not_equal": operator.ne,
    "logical_and": lambda a, b: _truth(a) & _truth(b),
    "logical_or": lambda a, b: _truth(a) | _truth(b),
    "logical_xor": lambda a, b: _truth(a) ^ _truth(b),
    "logical_not": lambda a: ~_truth(a),
    "fmax": _ignoring_nan(f.maximum),
    "fmin": _ignoring_nan(f.minimum),
    "signbit": lambda a: f.call("copysign", 1, a) < 0,
    "heaviside": lambda a, b: f.where(a == 0, b, f.maximum(f.call("sign", a), 0)),
    "logaddexp": _log_add_exp,
    "logaddexp2": partial(_log_add_exp, exp=partial(f.call, "exp2"), scale=1 / math.log(2)),
    "deg2rad": lambda a: a * (math.pi / 180),
    "radians": lambda a: a * (math.pi / 180),
    "rad2deg": lambda a: a * (180 / math.pi),
    "degrees": lambda a: a * (180 / math.pi),
}

SCIPY: dict[str, Formula] = {
    **{name: partial(f.call, name) for name in ("erf", "erfc", "cbrt", "exp2", "expm1", "log1p")},
    "expit": f.sigmoid,
    # Near a half, the plain quotient's logarithm would lose its digits.
    "logit": lambda p: f.where((p < 0.3) | (p > 0.65), f.log(p / (1 - p)), 2 * f.call("arctanh", 2 * p - 1)),
    "log_expit": lambda x: f.minimum(x, 0) - f.log1p(f.exp(-abs(x))),
    "ndtr": lambda x: 0.5 * f.call("erfc", x * -math.sqrt(0.5)),
    "exp10": lambda x: 10**x,
    "exprel": lambda x: f.where(x == 0, 1, f.where(x == math.inf, x, f.expm1(x) / x)),
    "xlogy": _times_log(f.log),
    "xlog1py": _times_log(f.log1p),
    "entr": lambda x: f.where(x < 0, -math.inf, f.where(x == 0, 0, -x * f.log(x))),
}

# Where the types make a difference: by the ufunc's name, and the kinds of its first operand.
SPECIAL: dict[tuple[str, str], Formula] = {
    ("add", "b"): operator.or_,
    ("maximum", "b"): operator.or_,
    ("fmax", "b"): operator.or_,
    ("multiply", "b"): operator.and_,
    ("minimum", "b"): operator.and_,
    ("fmin", "b"): operator.and_,
    ("absolute", "b"): _same,
    **{("conjugate", kind): _same for kind in "biuf"},
    **{(name, kind): _same for name in ("floor", "ceil", "trunc") for kind in "biu"},
    **{("reciprocal", kind): lambda a: f.where(abs(a) == 1, a, 0) for kind in "iu"},
}


def formula_for(ufunc: Any, kind: str, *, is_numpys: bool) -> Formula:
    name = ufunc.__name__
    return SPECIAL.get((name, kind), NUMPY[name]) if is_numpys else SCIPY[name]
