"""What a forward graph saves for its backward graph, and in which order of dimensions.

Kernels hold a convolution's features with the channels innermost. Only the two graphs see what is saved, so
it keeps that order, and neither transposes it.
"""

import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch.fx import GraphModule, Node

from .nodes import example_strides, obstacle_to, promised
from .operators import operator_for
from .sizes import example_of

aten = torch.ops.aten
# Fewer do not fill a vector, so kernels run along the rows instead.
_LEAST_CHANNELS = 8


def _outline(node: Node) -> tuple[int, ...]:
    """The rank, the batch and the channels of its first result."""
    value = promised(node)
    first = value[0] if isinstance(value, tuple | list) and value else value
    return (first.dim(), *map(example_of, first.shape[:2])) if isinstance(first, torch.Tensor) else ()


def _features(module: GraphModule) -> set[Node]:
    """The results of convolutions, and what is made of them channel by channel."""
    features: set[Node] = set()
    for node in module.graph.nodes:
        sources = features.intersection(node.all_input_nodes)
        if node.target is aten.convolution.default or _outline(node) in map(_outline, sources):
            features.add(node)
    return features


def _is_kirschs_own(node: Node) -> bool:
    """Whether a kernel writes it, in a place of its own."""
    maker = node.args[0] if node.target is operator.getitem else node
    return not obstacle_to(maker) and not getattr(operator_for(maker.target), "is_view", False)


def _copy_in_order(node: Node, order: Sequence[int], name: str) -> Node:
    graph, value = node.graph, promised(node)
    view = graph.call_function(aten.permute.default, (node, list(order)))
    copy = graph.call_function(
        aten.clone.default, (view,), {"memory_format": torch.contiguous_format}, name=name
    )
    with value.fake_mode:
        view.meta["val"] = value.permute(order)
        copy.meta["val"] = promised(view).clone(memory_format=torch.contiguous_format)
    return copy


def split(joint: GraphModule, inputs: Any, *, num_fwd_outputs: int, **rest: Any) -> Sequence[GraphModule]:
    """The forward and the backward graph. In a kernel, the copies that this adds are only other names."""
    modules: Sequence[GraphModule] = min_cut_rematerialization_partition(
        joint, inputs, num_fwd_outputs=num_fwd_outputs, **rest
    )
    forward, backward = modules
    output = forward.graph.output_node()
    results = list(output.args[0])
    readers = {node.name: node for node in backward.graph.find_nodes(op="placeholder")}
    first_step = next(node for node in backward.graph.nodes if node.op != "placeholder")
    features = _features(forward).difference(results[:num_fwd_outputs])
    for n, node in enumerate(results):
        if node not in features or node.name not in readers or not _is_kirschs_own(node):
            continue
        strides, reader = example_strides(node), readers[node.name]
        rank, _, channels = _outline(node)
        if channels < _LEAST_CHANNELS or strides != sorted(strides, reverse=True):
            continue
        name = f"{node.name}_saved"  # AOTAutograd pairs the two ends by name.
        with forward.graph.inserting_before(node.next):
            results[n] = _copy_in_order(node, [0, *range(2, rank), 1], name)
        with backward.graph.inserting_before(reader):
            saved = backward.graph.placeholder(name)
        saved.meta = {**reader.meta, "val": promised(results[n])}
        with backward.graph.inserting_before(first_step):
            reader.replace_all_uses_with(_copy_in_order(saved, [0, rank - 1, *range(1, rank - 1)], node.name))
        backward.graph.erase_node(reader)
    output.args = (tuple(results),)
    for module in modules:
        module.recompile()
    return modules
