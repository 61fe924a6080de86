"""What runs in PyTorch: the list of such nodes, and a piece whose kernel has failed."""

import sys
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.fx import Node
from torch.fx.node import map_arg

from .._core import Error
from .nodes import description_of, example_strides, promised
from .sizes import compute, dense_strides
from .translate import Subgraph


def _computes(node: Node) -> bool:
    """Arithmetic on sizes does not, and nor does an allocation, or the copy that updates an input."""
    is_operator = hasattr(node.target, "namespace")
    is_number = isinstance(promised(node), torch.SymInt) and not any(map(_is_tensor, node.all_input_nodes))
    return is_operator and not is_number and not str(node.target).startswith(("aten.empty", "aten.copy_."))


def _is_tensor(node: Node) -> bool:
    return isinstance(promised(node), torch.Tensor)


def list_fallbacks(kind: str, piece_count: int, obstacles: Mapping[Node, str]) -> None:
    counts = Counter(f"{description_of(node)}: {why}" for node, why in obstacles.items() if _computes(node))
    lines = [f"kirsch: {kind} graph: {piece_count} kernel(s); {counts.total()} operation(s) stay in PyTorch"]
    lines += [f"{count:5}  {text}" for text, count in counts.items()]
    print(*lines, sep="\n", file=sys.stderr)


def _in_promised_order(value: Any, node: Node) -> Any:
    like = example_strides(node)
    if 0 in like:
        return value
    return value.new_empty_strided(value.shape, dense_strides(value.shape, like)).copy_(value)


def run_in_pytorch(
    subgraph: Subgraph, numbers: Sequence[int], tensors: Sequence[torch.Tensor], failure: Error
) -> list[torch.Tensor]:
    """If the fault is the caller's, as an index that is out of range is, this raises PyTorch's own error."""
    known = dict(zip(subgraph.numbers, numbers, strict=True))
    values = dict(zip(subgraph.inputs, tensors, strict=True))

    def value_of(node: Node) -> Any:
        return values[node] if node in values else compute(promised(node).node.expr, known.get)

    for node in subgraph.nodes:
        positional, named = map_arg((node.args, node.kwargs), value_of)
        # Kirsch may have given an input other strides than were promised.
        is_reshape = node.target in (torch.ops.aten.view.default, torch.ops.aten._unsafe_view.default)
        try:
            values[node] = (torch.reshape if is_reshape else node.target)(*positional, **named)
        except (RuntimeError, IndexError) as error:
            raise type(error)(f"{description_of(node)}: {error}") from None
    warnings.warn(f"Kirsch left a part of a graph to PyTorch: {failure}", RuntimeWarning, stacklevel=1)
    return [_in_promised_order(values[node], node) for node in subgraph.outputs]
