"""The operators that give the same values from the codes of an encoded tensor as from the tensor."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from .._builder import Tensor, let
from .._builder import formula as f
from .._builder.encoding import Encoding
from ._graph import Node

Inputs = Sequence[Tensor | None]

# The operators that reshape or transpose keep an encoding by themselves, even one with a scale per axis.
_PICKS = frozenset(
    ["DepthToSpace", "Expand", "Gather", "GatherElements", "Slice", "SpaceToDepth", "Split", "Tile"]
)
_MAXIMA = frozenset(["GlobalMaxPool", "MaxPool"])
_VIEWS = frozenset(["Flatten", "Reshape", "Slice", "Split", "Squeeze", "Unsqueeze"])


def _inputs_as_codes(node: Node, inputs: Inputs, encoding: Encoding) -> Inputs | None:
    """For a first input with one scale and one zero point."""
    name = node.operator.name
    if name in _PICKS or (
        name in _MAXIMA and len(node.outputs) == 1 and encoding.scale and encoding.scale.is_positive
    ):
        return [encoding.codes, *inputs[1:]]
    if name == "Pad" and len(inputs) > 1 and not encoding.bias:
        value = inputs[2] if len(inputs) > 2 else None
        if value is None or (value.is_constant and not value.array.any()):
            return [encoding.codes, inputs[1], encoding.zero.values if encoding.zero else None, *inputs[3:]]
    if name == "Concat":
        casts = [t.encoding.codes for t in inputs if t and t.encoding and not t.encoding.parameters]
        if len(casts) == len(inputs) and len({codes.dtype for codes in casts}) == 1:
            return casts
    return None


def _rectified(encoding: Encoding) -> Tensor:
    codes, zero = encoding.codes, encoding.zero

    def body(at: list[f.Expr]) -> f.Value:
        return f.maximum(codes[at], zero.read(at, "i32") if zero else 0)

    return encoding.moved(let(codes.shape, codes.dtype, body, label=encoding.name))


def results_from_codes(
    node: Node, inputs: Inputs, translate: Callable[[Inputs], list[Tensor]]
) -> list[Tensor] | None:
    """A node's results, still encoded, if it is such an operator. `translate` gives it other inputs."""
    x = inputs[0] if inputs else None
    if x is None or x.encoding is None:
        return None
    encoding = replace(x.encoding, name=node.origin.label)
    if node.operator.name == "Relu" and encoding.is_sum:
        return [replace(encoding, is_rectified=True).tensor()]
    if node.operator.name == "Relu" and not x.is_constant and encoding.scale and encoding.scale.is_positive:
        return [_rectified(encoding)]
    if not encoding.varying_axes and (codes := _inputs_as_codes(node, inputs, encoding)):
        return [encoding.moved(result) for result in translate(codes)]
    if node.operator.name in _VIEWS and x.is_constant and x.is_computed_when_read:
        # As a constant it would be folded, into wide values.
        return translate([replace(x, load=None), *inputs[1:]])
    return None
