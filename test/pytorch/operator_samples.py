"""Holds the back end against eager mode on PyTorch's own samples of its operators, `op_db`.

Samples go through AOTAutograd and the back end, but not Dynamo, which would take most of the time. One counts
if a kernel of Kirsch's ran for it.
"""

import argparse
import random
import sys
import warnings
from collections import Counter
from unittest import mock

import torch
from functorch.compile import aot_function, nop
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils import _pytree as pytree

from kirsch._torch import compilers, piece
from kirsch._torch.operators import OPERATORS

TYPES = ["float32", "float64", "bfloat16", "float16", "int64", "int32", "int16", "int8", "uint8", "bool"]
# The last three are in float32.
FORMS = [*TYPES, "gradient", "strided", "dynamic"]
# Their results are not defined, or are not the same from one call to the next.
UNDEFINED = ("empty", "new_empty", "resize", "svd_lowrank", "pca_lowrank", "jiterator")
# A difference may be this share of an element, or of the largest one.
TOLERANCES = {torch.float64: 1e-10, torch.float32: 1e-5, torch.float16: 2e-3, torch.bfloat16: 1.6e-2}


def name_of(op):
    return f"{op.name}.{op.variant_test_name}".rstrip(".")


def is_tensor(value):
    return isinstance(value, torch.Tensor)


class Sample:
    def __init__(self, op, sample, form):
        self.op, self.form, self.finish = op, form, sample.output_process_fn_grad
        self.leaves, self.structure = pytree.tree_flatten(([sample.input, *sample.args], sample.kwargs))
        self.tensors = list(filter(is_tensor, self.leaves))

    def function(self, *tensors):
        rest = iter(tensors)
        leaves = [next(rest) if is_tensor(leaf) else leaf for leaf in self.leaves]
        positional, named = pytree.tree_unflatten(leaves, self.structure)
        results = self.op.op(*positional, **named)
        results = pytree.tree_leaves(self.finish(results) if self.form == "gradient" else results)
        # A view alone needs no kernel.
        return [result.clone() if result._is_view() else result for result in filter(is_tensor, results)]

    def copies(self, is_wide):
        for tensor in (tensor.detach() for tensor in self.tensors):
            if is_wide and tensor.is_floating_point():
                yield tensor.double()
            elif tensor.layout == torch.strided and 0 not in tensor.stride():
                yield tensor.new_empty_strided(tensor.shape, tensor.stride()).copy_(tensor)
            else:
                yield tensor

    def run(self, function, *, is_wide=False):
        """The results, and any gradients."""
        pairs = zip(self.copies(is_wide), self.tensors, strict=True)
        tensors = [copy.requires_grad_(tensor.requires_grad) for copy, tensor in pairs]
        torch.default_generator.manual_seed(42)  # As the random operations do, where tracing does not see it.
        results = function(*tensors)
        ends, leaves = ([t for t in group if t.requires_grad] for group in (results, tensors))
        if not ends:
            return results
        weights = [torch.arange(end.numel()).sin().view(end.shape).to(end.dtype) for end in ends]
        return [*results, *torch.autograd.grad(ends, leaves, weights, materialize_grads=True)]

    def traced(self, **back_end):
        return self.run(aot_function(self.function, dynamic=self.form == "dynamic", **back_end))


def distance(actual, expected):
    """In tolerances."""
    if (actual.shape, actual.layout) != (expected.shape, expected.layout):
        return torch.inf
    actual, expected = actual.detach().to_dense(), expected.detach().to_dense()
    tolerance = TOLERANCES.get(actual.real.dtype)
    if tolerance is None or actual.numel() == 0:
        return 0 if torch.equal(actual, expected) else torch.inf
    actual, expected = actual.cdouble(), expected.cdouble()
    agrees = (actual == expected) | (actual.isnan() & expected.isnan())
    scale = expected.abs().nan_to_num(0, 0)
    errors = (actual - expected).abs() / (tolerance * (scale + scale.median().clamp_min(1)))
    return errors.nan_to_num(torch.inf).masked_fill(agrees, 0).max().item()


def find_fault(sample, results, expected):
    if [result.dtype for result in results] != [wanted.dtype for wanted in expected]:
        return "the types differ"
    for number, (result, wanted) in enumerate(zip(results, expected, strict=True)):
        if (error := distance(result, wanted)) <= 1:
            continue
        # Eager mode rounds too, so a result may instead be about as near as its own to that in float64.
        exact = sample.run(sample.function, is_wide=True)[number]
        if not distance(result, exact) <= min(4 * distance(wanted, exact) + 1, 1e6):
            return f"result {number} is off by {error:.3g} tolerances"
    return ""


def attempt(sample, expected, **back_end):
    try:
        return find_fault(sample, sample.traced(**back_end), expected)
    except Exception as error:
        return f"{type(error).__name__}: {str(error)[:300]}"


class Tally:
    def __init__(self):
        self.counts, self.operations, self.targets = Counter(), set(), set()
        self.faults, self.excused = [], []
        self._back_end = compilers({"pack_weights": False})

    def check(self, sample, label):
        try:
            expected = sample.run(sample.function)
        except Exception:
            self.counts["fail in eager mode"] += 1
            return
        ran, run = [], piece.Piece.run

        def spy(self, *arguments):
            ran.extend(str(node.target).removeprefix("aten.") for node in self._subgraph.nodes)
            return run(self, *arguments)

        with mock.patch.object(piece.Piece, "run", spy):
            fault = attempt(sample, expected, **self._back_end)
        if fault and attempt(sample, expected, fw_compiler=nop):
            self.counts["fail with no back end too" if ran else "cannot be traced"] += 1
            self.excused += [f"{label}: {fault}"] * bool(ran)
        elif fault:
            self.counts["wrong"] += 1
            self.faults.append(f"{label}: {fault}")
        else:
            self.counts["right" if ran else "stay in PyTorch"] += 1
            self.operations.update([name_of(sample.op)] if ran else [])
            self.targets.update(ran, (target.rpartition(".")[0] for target in ran))

    def check_operation(self, op, form, most=None, seed=0):
        dtype = getattr(torch, form) if form in TYPES else torch.float32
        is_differentiable = op.supports_autograd and dtype in op.supported_backward_dtypes("cpu")
        if op.name.startswith(UNDEFINED) or dtype not in op.supported_dtypes("cpu"):
            return
        if form == "gradient" and not is_differentiable:
            return
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            warnings.filterwarnings("error", "Kirsch")
            samples = list(enumerate(op.sample_inputs("cpu", dtype, form == "gradient", set_seed=False)))
            random.Random(seed).shuffle(samples)
            for number, sample in sorted(samples[:most], key=lambda pair: pair[0]):
                if form == "strided" and "sparse" not in op.name:
                    sample = sample.noncontiguous()
                self.check(Sample(op, sample, form), f"{name_of(op)} {form} #{number}")


def main():
    words = {"type": lambda text: text.split(",")}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="of operations; all by default")
    parser.add_argument("--forms", **words, default=FORMS, help=", ".join(FORMS))
    parser.add_argument("--most", type=int, help="samples of each operation in each form")
    parser.add_argument(
        "--part", default="1/1", help="such as 2/4, for every fourth operation from the second"
    )
    options = parser.parse_args()
    part, parts = map(int, options.part.split("/"))
    tally = Tally()
    for op in op_db[part - 1 :: parts]:
        for form in options.forms if not options.names or name_of(op) in options.names else ():
            torch.manual_seed(0)
            tally.check_operation(op, form, options.most)
    print(*(f"With no back end too: {line}" for line in tally.excused), *tally.faults, sep="\n")
    print(
        f"PyTorch {torch.__version__}: Kirsch ran for {len(tally.operations)} operations;", dict(tally.counts)
    )
    print("Entries of the table that no sample reached:", *sorted(set(OPERATORS) - tally.targets))
    return 1 if tally.faults else 0


if __name__ == "__main__":
    sys.exit(main())
