"""The back end of `torch.compile(model, backend="kirsch")`. PyTorch finds it by its entry point.

AOTAutograd gives functional graphs of ATen's operators. `partition` cuts each into pieces, which `translate`
writes with the graph builder, and the nodes that stay in PyTorch.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, cast

import torch
from torch._dynamo.backends.common import aot_autograd
from torch.fx import GraphModule, Node

from .._core import Error
from .._options import make_options
from .decompositions import decompositions
from .fallbacks import list_fallbacks
from .partition import Partition
from .saved import split

_DEFAULT_OPTIONS = {"list_fallbacks": False, "math": "default", "pack_weights": True}


def _checked(options: Mapping[str, object]) -> dict[str, object]:
    for name, value in options.items():
        if name not in _DEFAULT_OPTIONS:
            raise Error(f"Kirsch has no option {name!r}; its options are {', '.join(_DEFAULT_OPTIONS)}")
        if name == "math":
            make_options(math=cast(str, value))
        elif not isinstance(value, bool):
            raise Error(f"the option {name!r} must be True or False, not {value!r}")
    return {**_DEFAULT_OPTIONS, **options}


def _weights_of(module: GraphModule) -> set[Node]:
    """The parameters and buffers that the graph does not change."""
    facts = torch._guards.TracingContext.get().fw_metadata
    inputs = module.graph.find_nodes(op="placeholder")
    if facts.tokens or len(inputs) != len(facts.input_info):  # The numbers count other inputs.
        return set()
    return {inputs[n] for n in facts.static_input_indices if not facts.input_info[n].mutates_data}


def _compile(
    kind: str, options: Mapping[str, object], module: GraphModule, examples: Sequence[Any]
) -> Callable[[list[Any]], Any]:
    partition = Partition(module)
    if options["list_fallbacks"]:
        list_fallbacks(kind, partition.piece_count, partition.obstacles)
    forward = partition.build(
        _weights_of(module) if kind == "inference" and options["pack_weights"] else set(),
        str(options["math"]),
    )

    def run(arguments: list[Any]) -> Any:
        return forward(*arguments)

    run._boxed_call = True  # type: ignore[attr-defined]
    return run


def compilers(options: Mapping[str, object]) -> dict[str, Any]:
    """The arguments for AOTAutograd."""
    chosen = _checked(options)
    return {
        "inference_compiler": partial(_compile, "inference", chosen),
        "fw_compiler": partial(_compile, "forward", chosen),
        "bw_compiler": partial(_compile, "backward", chosen),
        "partition_fn": split,
        "decompositions": decompositions(),
        # Else a checkpointed batch norm's statistics change after they are saved, which autograd refuses.
        "keep_inference_input_mutations": True,
    }


def compile_graph(
    module: GraphModule,
    examples: Sequence[Any],
    *,
    options: Mapping[str, object] | None = None,
    mode: str | None = None,
) -> Any:
    """The modes are Inductor's, and change nothing."""
    return aot_autograd(**compilers(options or {}))(module, examples)
