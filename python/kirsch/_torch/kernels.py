"""The kernels of one translation: one for each set of weights that it has packed, and one that packs none.

Dynamo gives one graph to all instances of a module, and a graph is not told when its weights change.
"""

import weakref
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, NamedTuple

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

from .._builder import Program
from .._builder.types import frozen
from .._core import Error, KeptConstant, Kernel, compile_taking, digest, digest_samples, kept_constants
from .._options import make_options
from .translate import Translation

# Packing is a compile. Weights that have served this many calls have paid for theirs.
_CALLS_THAT_PAY = 1024
# Each time in a row that weights change sooner, the next ones must last so many times longer to be packed.
_PATIENCE_GROWTH = 4


@dataclass(eq=False)
class _Packed:
    constant: KeptConstant


# By where a weight is and what it holds. Graphs for other sizes, or for other threads, share them.
_packed: weakref.WeakValueDictionary[Hashable, _Packed] = weakref.WeakValueDictionary()
_version_of = attrgetter("_version")


class Code(NamedTuple):
    kernel: Kernel
    program: Program
    packed: list[_Packed]


@dataclass(eq=False)
class _Watch:
    """One set of weights, since it last changed."""

    references: list[weakref.ref[Any]]  # It is dropped when any of them is.
    versioned: list[int] | None  # Those that count their changes, if some were made in inference mode.
    state: object = None
    calls: int = 0
    code: Code | None = None


def _key_of(weight: torch.Tensor) -> Hashable:
    address = weight.data_ptr()
    return address, weight.shape, weight.stride(), weight.dtype, digest(address, weight.nbytes)


class Kernels:
    def __init__(
        self, translation: Translation, threads: int, math: str, tensors: Sequence[torch.Tensor]
    ) -> None:
        """It compiles for these inputs at once."""
        self.translation, self.threads = translation, threads
        self._options = make_options(threads=threads, math=math)
        self._first_weight = len(tensors) - len(translation.weight_names)
        self._lengths = [weight.nbytes for weight in tensors[self._first_weight :]]
        self._unpacked: Code | None = None
        self._watches: dict[tuple[int, ...], _Watch] = {}  # By the weights' ids.
        self._wasted_packs = 0
        if self._lengths:
            _watchers.add(self)
        self.find(tensors)

    def find(self, tensors: Sequence[torch.Tensor]) -> tuple[Code, Sequence[torch.Tensor]]:
        """The code for these inputs, and those of them that its kernel takes."""
        if self._lengths and (code := self._packed_for(tensors[self._first_weight :])):
            return code, tensors[: self._first_weight]
        self._unpacked = self._unpacked or self._compile(())
        return self._unpacked, tensors

    def notice_change(self, changed_ids: set[int]) -> None:
        for ids, watch in list(self._watches.items()):
            if not changed_ids.isdisjoint(ids):
                watch.state = None

    def _packed_for(self, weights: Sequence[torch.Tensor]) -> Code | None:
        ids = tuple(map(id, weights))
        watch = self._watches.get(ids) or self._watch(ids, weights)
        addresses = list(map(torch.Tensor.data_ptr, weights))
        versioned = weights if watch.versioned is None else [weights[n] for n in watch.versioned]
        # A write through `.data`, or by some of PyTorch's own kernels, leaves the version as it was.
        state = addresses, list(map(_version_of, versioned)), digest_samples(addresses, self._lengths)
        if state != watch.state:
            self._retire(watch)
            watch.state = state
        watch.calls += 1
        if watch.code is None and watch.calls > self._patience:
            watch.code, watch.calls = self._compile(weights), 0
        return watch.code

    @property
    def _patience(self) -> int:
        """For how many calls weights must stay the same before they are packed."""
        wasted = self._wasted_packs
        return 0 if wasted < 2 else min(int(_PATIENCE_GROWTH**wasted), _CALLS_THAT_PAY)

    def _retire(self, watch: _Watch) -> None:
        if watch.code:
            self._wasted_packs = self._wasted_packs + 1 if watch.calls < _CALLS_THAT_PAY else 0
        watch.code, watch.calls = None, 0

    def _watch(self, ids: tuple[int, ...], weights: Sequence[torch.Tensor]) -> _Watch:
        owner = weakref.ref(self)

        def drop(_: object) -> None:
            if (kernels := owner()) and (watch := kernels._watches.pop(ids, None)):
                kernels._retire(watch)

        versioned = [n for n, weight in enumerate(weights) if not weight.is_inference()]
        references = [weakref.ref(weight, drop) for weight in weights]
        watch = self._watches[ids] = _Watch(references, None if len(versioned) == len(ids) else versioned)
        return watch

    def _compile(self, weights: Sequence[torch.Tensor]) -> Code:
        program, keys = self.translation.program(packs=bool(weights)), list(map(_key_of, weights))
        constants: dict[str, Any] = {name: frozen(t.array) for name, t in program.constants.items()}
        for name, key, weight in zip(self.translation.weight_names, keys, weights, strict=False):
            # The kernel may go on reading the weight's own memory, and is not called once that has changed.
            constants[name] = known.constant if (known := _packed.get(key)) else weight
        try:
            kernel = compile_taking(program.source, self._options, constants)
        except Error as error:
            raise program.explained(error) from None
        kept = zip(keys, kept_constants(kernel), strict=False)
        return Code(kernel, program, [_packed.setdefault(key, _Packed(constant)) for key, constant in kept])


_watchers: weakref.WeakSet[Kernels] = weakref.WeakSet()


def _notice_step(optimizer: torch.optim.Optimizer, *_: object) -> None:
    """A fused step leaves versions as they were. A compiled one does not, and so need not be noticed."""
    if not torch.compiler.is_compiling() and _watchers:
        groups = (group["params"] for group in optimizer.param_groups)
        stepped = {id(weight) for group in groups for weight in group if weight.grad is not None}
        for kernels in list(_watchers):
            kernels.notice_change(stepped)


register_optimizer_step_post_hook(_notice_step)
