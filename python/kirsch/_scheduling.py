"""Where a chain of scheduling steps starts, and schedules built node by node.

The `options` of each constructor are `target`, `threads`, `math`, `cache` and `tune`, as for `compile`, and
`tile_sizes`, "pow2" or "all", for the search on a toy target.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from . import _core
from ._core import Error, Impl, Node, Tensor
from ._options import make_options, size_values

Extents = int | Sequence[int] | Mapping[str, int]


def _check(values: Iterable[object], kind: type, taker: str) -> None:
    for value in values:
        if not isinstance(value, kind):
            raise Error(f"{taker} takes a kirsch.{kind.__name__} there, not {type(value).__name__}")


def spec(source: str, sizes: Mapping[str, int] | None = None, **options: Any) -> Impl:
    """A `.kir` program, not yet scheduled."""
    return _core.spec(source, size_values(sizes), make_options(**options))


def Matmul(left: Tensor, right: Tensor, **options: Any) -> Impl:
    """output[m, n] = sum[k](left[m, k] * right[k, n])"""
    _check([left, right], Tensor, "Matmul")
    return _core.matmul(left, right, make_options(**options))


def DirectConv(image: Tensor, filters: Tensor, **options: Any) -> Impl:
    """output[h, w, f] = sum[r, s](image[h + r, w + s] * filters[r, s, f])"""
    _check([image, filters], Tensor, "DirectConv")
    return _core.direct_conv(image, filters, make_options(**options))


def ReduceSum(x: Tensor, **options: Any) -> Impl:
    """Sums over the last dimension."""
    _check([x], Tensor, "ReduceSum")
    return _core.reduce_sum(x, make_options(**options))


def Compose(*parts: Impl, **options: Any) -> Impl:
    """Runs unscheduled parts in order, the output of each being the first operand of the next.

    With no options, it has the first part's.
    """
    _check(parts, Impl, "Compose")
    return _core.compose(parts, make_options(**options) if options else None)


def panels(**widths: int) -> dict[str, int]:
    """A layout for a move: `panels(n=64)` stores each 64 positions of the index n together."""
    return widths


def _node(
    name: str, children: Sequence[Node | None], arguments: Iterable[object], keywords: dict[str, Any]
) -> Node:
    present = [child for child in children if child is not None]
    _check(present, Node, name)
    return _core.node(name, present, tuple(arguments), keywords)


def _loop(name: str, sizes: Extents, body: Node | None, options: dict[str, Any]) -> Node:
    if isinstance(sizes, Mapping):
        return _node(name, [body], (), {**sizes, **options})
    return _node(name, [body], sizes if isinstance(sizes, Sequence) else [sizes], options)


def Leaf() -> Node:
    """Computes a tile as it is."""
    return _node("leaf", (), (), {})


def TileLoop(sizes: Extents, body: Node | None = None, **options: Any) -> Node:
    """The node that `tile` makes. With no `body`, it holds a hole."""
    return _loop("tile", sizes, body, options)


def SplitLoop(sizes: Extents, body: Node | None = None, **options: Any) -> Node:
    """The node that `split` makes."""
    return _loop("split", sizes, body, options)


def Move(operand: str, level: int | str, body: Node | None = None, **options: Any) -> Node:
    """The node that `move` makes."""
    return _node("move", [body], (operand, level), options)


def Pipeline(tensors: str | Sequence[str], level: int | str, stages: Sequence[Node] = ()) -> Node:
    """The node that `pipeline` makes. Each stage but the last must end in a Leaf."""
    _check(stages, Node, "Pipeline")
    return _node("pipeline", stages, [tensors] if isinstance(tensors, str) else tensors, {"level": level})
