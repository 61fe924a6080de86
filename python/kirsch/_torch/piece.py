"""A piece of a graph between PyTorch's nodes, and its kernels for the numbers that it has been given."""

import os
import threading
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import torch
from torch._C._dynamo.guards import _empty_strided_cpu  # type: ignore[attr-defined, unused-ignore]
from torch.utils.dlpack import to_dlpack

from .._core import Error, OpenMpTeam, call_with_capsules
from .fallbacks import run_in_pytorch
from .kernels import Kernels
from .sizes import Symbolic
from .translate import Output, Subgraph, Translation

# Most pieces have one. Another is made only for numbers that the translation had to depend on.
_KEPT_TRANSLATIONS = 32
_KEPT_CALLS = 1024


@cache
def _team(threads: int) -> OpenMpTeam | None:
    """PyTorch's own threads. A pool of Kirsch's would spin while they work, and they while it does."""
    return OpenMpTeam.of_library("libtorch_cpu.so", threads)


class _Call(NamedTuple):
    """What is the same whenever the numbers and the threads are."""

    kernels: Kernels
    carriers: list[torch.Tensor]
    outputs: list[Output]
    team: OpenMpTeam | None


class Piece:
    def __init__(self, subgraph: Subgraph, math: str) -> None:
        self._subgraph, self._math = subgraph, math
        self._kernels: list[Kernels] = []  # The oldest first. It is replaced, never changed.
        self._calls: dict[tuple[int, ...], _Call | Error] = {}
        # Only a compile takes one. They are by process, since a fork copies a lock but not its holder.
        self._locks: dict[int, threading.Lock] = {}

    def run(self, numbers: Sequence[int], tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        key = (torch.get_num_threads(), *numbers)
        call = self._calls.get(key) or self._prepare(key, tensors)
        if isinstance(call, Error):
            return run_in_pytorch(self._subgraph, numbers, tensors, call)
        results = [_empty_strided_cpu(shape, strides, dtype) for shape, strides, dtype, _ in call.outputs]
        written = [
            result.as_strided(*output.fine) if output.fine else result
            for result, output in zip(results, call.outputs, strict=True)
        ]
        code = None
        try:
            code, inputs = call.kernels.find(tensors)
            call_with_capsules(
                code.kernel, list(map(to_dlpack, (*inputs, *call.carriers, *written))), call.team
            )
        except Error as error:
            failure = code.program.explained(error) if code else error
        else:
            return results
        return run_in_pytorch(self._subgraph, numbers, tensors, failure)

    def _prepare(self, key: tuple[int, ...], tensors: Sequence[torch.Tensor]) -> _Call | Error:
        threads, *numbers = key
        call: _Call | Error | None = self._call_of_kept(threads, numbers)
        if call is None:
            with self._locks.setdefault(os.getpid(), threading.Lock()):
                call = self._call_of_kept(threads, numbers) or self._compile(threads, numbers, tensors)
        if len(self._calls) >= _KEPT_CALLS:
            self._calls = {}
        self._calls[key] = call
        return call

    def _call_of_kept(self, threads: int, numbers: Sequence[int]) -> _Call | None:
        for kernels in self._kernels:
            translation = kernels.translation
            if (
                kernels.threads == threads
                and (symbols := translation.numbers.symbols_at(numbers)) is not None
            ):
                outputs = translation.outputs(numbers, symbols)
                return _Call(kernels, translation.carriers(symbols), outputs, _team(threads))
        return None

    def _compile(
        self, threads: int, numbers: Sequence[int], tensors: Sequence[torch.Tensor]
    ) -> _Call | Error:
        failure = Error()
        # Numbers that are equal at first may part later. Exact ones can do what symbols cannot.
        first = Symbolic.EACH if self._kernels else Symbolic.SHARED
        for symbolic in (first, Symbolic.NONE) if numbers else (Symbolic.NONE,):
            try:
                translation = Translation(self._subgraph, numbers, tensors, symbolic)
                kernels = Kernels(translation, threads, self._math, tensors)
            except Error as error:
                failure = error.with_traceback(None)  # Its frames hold the tensors.
                continue
            if len(self._kernels) >= _KEPT_TRANSLATIONS:
                self._kernels, self._calls = self._kernels[1:], {}
            self._kernels = [*self._kernels, kernels]
            if call := self._call_of_kept(threads, numbers):
                return call
        return failure
