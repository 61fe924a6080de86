"""`np.vectorize`. Whole arrays go through the function, once for each route through its branches."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .. import table
from ..array import Array
from ..trace import Untraceable, current
from .operands import dtype_of, operand
from .untyped import np

_MOST_BRANCHES = 8  # On one route.


def _over_routes(run: Callable[[], Any], route: list[bool], is_typed: bool) -> tuple[Any, ...]:
    """The results for the elements whose first branches go this way."""
    trace = current()
    conditions: list[Array] = []

    def choose(condition: Array) -> bool:
        conditions.append(condition)
        if len(conditions) > _MOST_BRANCHES:
            raise Untraceable(
                f"a vectorized function may branch at most {_MOST_BRANCHES} times, loops included"
            )
        return route[len(conditions) - 1] if len(conditions) <= len(route) else True

    around, trace.choose = trace.choose, choose
    try:
        result = run()
    finally:
        trace.choose = around
    results = result if isinstance(result, tuple) else (result,)
    for depth in reversed(range(len(route), len(conditions))):
        others = _over_routes(run, [*route, *[True] * (depth - len(route)), False], is_typed)
        pairs = list(zip(results, others, strict=True))
        if not is_typed and any(dtype_of(operand(a)).kind != dtype_of(operand(b)).kind for a, b in pairs):
            raise Untraceable("a vectorized function's result has a type that depends on data; give `otypes`")
        results = tuple(np.where(conditions[depth], a, b) for a, b in pairs)
    return results


@table.implements(np.vectorize, makes=True)
def vectorized(pyfunc: Any, otypes: Any = None) -> Callable[..., Any]:
    def apply(*args: Any, **kwargs: Any) -> Any:
        arrays = [table.call(np.asarray, x) for x in args]
        results = _over_routes(lambda: pyfunc(*(x.copy() for x in arrays), **kwargs), [], bool(otypes))
        shape = np.broadcast_arrays(*arrays)[0].shape
        made = [table.call(np.full, shape, x, otypes[n] if otypes else None) for n, x in enumerate(results)]
        return made[0] if len(made) == 1 else tuple(made)

    return apply
