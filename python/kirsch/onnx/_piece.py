"""A piece of a graph between cuts, and the kernels for the shapes and numbers that it has been given."""

import os
import threading
import time
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._builder import Array, Size, Symbols, Tensor
from .._builder.types import NUMPY_TYPES, frozen, stored_type, type_of
from .._core import Error, KeptConstant, Kernel, Options, compile_taking, kept_constants
from ._graph import Graph, deciding_values, users_name
from ._progress import progress
from ._size_arithmetic import MOST_ELEMENTS
from ._translate import Given, Symbol, Translation, translate
from ._types import ValueType

# Most pieces have one or two. Another is made only for numbers that the translation had to depend on.
_KEPT_KERNELS = 32
_KEPT_CALLS = 1024
_MOST_SIZE = 1 << 40  # A larger number, such as a slice's end, is no size.


class Compiler:
    """What all the pieces of a model share."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._constants: dict[Hashable, KeptConstant] = {}  # By their identities.
        # Only a compile takes one. They are by process, since a fork copies a lock but not its holder.
        self._locks: dict[int, threading.Lock] = {}
        self.kernels: set[Kernel] = set()
        self.dropped_compiles = 0

    @property
    def lock(self) -> threading.Lock:
        return self._locks.setdefault(os.getpid(), threading.Lock())

    def compile(self, translation: Translation) -> Kernel:
        program = translation.program
        tensors, program.constants = program.constants, {}
        constants = {name: self._constants.get(t.identity) or frozen(t.array) for name, t in tensors.items()}
        try:
            kernel = compile_taking(program.source, self._options, constants)
        except Error as error:
            raise program.explained(error) from None
        kept = zip(tensors.values(), kept_constants(kernel), strict=True)
        self._constants |= {tensor.identity: constant for tensor, constant in kept if tensor.identity}
        self.kernels = self.kernels | {kernel}
        return kernel

    def drop(self, kernel: Kernel) -> None:
        self.dropped_compiles += kernel.compile_count
        self.kernels = self.kernels - {kernel}


@dataclass(eq=False)
class Compiled:
    translation: Translation
    kernel: Kernel | None  # None if constants and shapes alone decide the outputs.
    frame: Hashable
    last_used: float = 0
    constants: dict[str, Array] = field(default_factory=dict)  # The outputs that are the same in every call.


@dataclass(eq=False)
class _Call:
    """What is the same whenever the inputs have the same shapes and deciding values."""

    compiled: Compiled
    carriers: list[Array]
    constants: dict[str, Array]


def _at_sizes(sizes: Tensor, values: Sequence[int]) -> Array:
    numbers = [n.formula.evaluate(values) if isinstance(n, Size) else n for n in sizes.array.flat]
    return frozen(np.array(numbers).astype(NUMPY_TYPES[sizes.dtype]).reshape(sizes.array.shape))


def _holds_sizes(array: Array) -> bool:
    return array.dtype in (np.int32, np.int64) and array.size <= MOST_ELEMENTS


class Piece:
    def __init__(
        self,
        graph: Graph,
        constants: Mapping[str, Tensor],
        declared: Mapping[str, ValueType],
        compiler: Compiler,
    ) -> None:
        """`declared` has the model's inputs."""
        self.graph, self._constants, self._declared, self._compiler = graph, constants, declared, compiler
        deciding = deciding_values(graph.nodes, set())
        self._deciding = [name for name in graph.inputs if name in deciding]
        self._arguments = [name for name in graph.inputs if name not in deciding]
        # The oldest first, so that the same shapes always find the same one. It is replaced, never changed.
        self._compiled: list[Compiled] = []
        self._calls: dict[Hashable, _Call] = {}
        self._misses: dict[Hashable, list[list[int]]] = {}  # By frame: the numbers that needed a translation.

    def run(self, values: dict[str, Any], calls: dict[Any, Any] | None) -> None:
        """Adds its outputs to `values`. Those that it keeps are read-only. It notes its call in `calls`."""
        arguments = [values[name] for name in self._arguments]
        try:
            key = [a.shape for a in arguments] + [
                (values[n].shape, values[n].tobytes()) for n in self._deciding
            ]
        except AttributeError:
            raise self._not_a_tensor(values) from None
        call = self._calls.get(tuple(key)) or self._prepare(tuple(key), values)
        compiled = call.compiled
        compiled.last_used = time.monotonic()
        values.update(call.constants)
        if compiled.kernel is None:
            return
        for n, dtype in compiled.translation.packed_arguments:
            arguments[n] = arguments[n].astype(NUMPY_TYPES[stored_type(dtype)])
        try:
            results = compiled.kernel(*arguments, *call.carriers)
        except Error as error:
            raise compiled.translation.program.explained(error) from None
        names = compiled.translation.results
        values.update(zip(names, map(np.asarray, results if len(names) > 1 else [results]), strict=True))
        for name, dtype in compiled.translation.packed_results:
            values[name] = values[name].astype(NUMPY_TYPES[dtype])
        if calls is not None:
            calls[compiled] = calls.get(compiled, (0,))[0] + 1, [*arguments, *call.carriers]

    def _not_a_tensor(self, values: Mapping[str, Any]) -> Error:
        name = next(name for name in self.graph.inputs if not isinstance(values[name], np.ndarray))
        reader = next(node for node in self.graph.nodes if name in node.needed)
        what = "an empty optional" if values[name] is None else "a sequence"
        return Error(f"{reader.description} needs a tensor, but '{users_name(name)}' is {what}")

    def _prepare(self, key: Hashable, values: Mapping[str, Array]) -> _Call:
        # The numbers may become symbols. The frame is all else that a translation depends on.
        numbers = [extent for name in self._arguments for extent in values[name].shape]
        frame: list[Hashable] = [values[name].ndim for name in self._arguments]
        for array in (values[name] for name in self._deciding):
            numbers += array.ravel().tolist() if _holds_sizes(array) else []
            frame.append((array.shape, None if _holds_sizes(array) else array.tobytes()))

        def find() -> tuple[Compiled, list[int]] | None:
            alike = (c for c in self._compiled if c.frame == tuple(frame))
            found = ((c, c.translation.values_for(numbers)) for c in alike)
            return next(((c, sizes) for c, sizes in found if sizes is not None), None)

        if (found := find()) is None:
            with self._compiler.lock:
                if (found := find()) is None:
                    self._keep(self._compile(values, tuple(frame), numbers))
                    found = find()
        assert found is not None
        compiled, sizes = found
        outputs = zip(self.graph.outputs, compiled.translation.outputs, strict=True)
        constants = compiled.constants | {name: _at_sizes(t, sizes) for name, t in outputs if t.has_sizes}
        call = _Call(
            compiled, [np.empty((sizes[n], 0), bool) for n in compiled.translation.carried], constants
        )
        if len(self._calls) >= _KEPT_CALLS:
            self._calls = {}
        self._calls[key] = call
        return call

    def _keep(self, compiled: Compiled) -> None:
        kept = self._compiled
        if len(kept) >= _KEPT_KERNELS:
            dropped = min(kept, key=lambda other: other.last_used)
            if dropped.kernel:
                self._compiler.drop(dropped.kernel)
            kept, self._calls = [other for other in kept if other is not dropped], {}
            self._misses = {other.frame: self._misses[other.frame] for other in [*kept, compiled]}
        self._compiled = [*kept, compiled]

    def _symbolic(self, values: Mapping[str, Array], misses: list[list[int]]) -> list[int | Symbol]:
        """The last of these lists of numbers, with a symbol for each that the model declares to be one,
        or that has varied. Those that have always been equal share one."""
        places = [(name, axis) for name in self._arguments for axis in range(values[name].ndim)]
        declared = [
            self._declared[name].symbol(axis) if name in self._declared else None for name, axis in places
        ]
        places += [(n, k) for n in self._deciding if _holds_sizes(values[n]) for k in range(values[n].size)]
        numbers: list[int | Symbol] = []
        for n, ((name, place), history) in enumerate(zip(places, zip(*misses, strict=True), strict=True)):
            symbol, value = declared[n] if n < len(declared) else None, history[-1]
            own_name = f"{users_name(name)} {place}"
            if symbol is not None:
                numbers.append(Symbol((symbol or own_name, value), symbol or own_name, value))
            elif len(set(history)) > 1 and abs(value) <= _MOST_SIZE:
                numbers.append(Symbol(tuple(map(abs, history)), own_name, value, has_varied=True))
            else:
                numbers.append(value)
        return numbers

    def _compile(self, values: Mapping[str, Array], frame: Hashable, numbers: list[int]) -> Compiled:
        earlier = self._misses.get(frame, [])
        misses = [*earlier[:1], *earlier[1:][-_KEPT_KERNELS:], numbers]
        symbolic = self._symbolic(values, misses)
        # The first attempt gives code for a class of sizes at once. The second serves programs that must be
        # compiled for each size. The exact numbers say what is wrong, or can do what symbols cannot.
        unhurried = [n._replace(has_varied=False) if isinstance(n, Symbol) else n for n in symbolic]
        *attempts, exact = dict.fromkeys([tuple(symbolic), tuple(unhurried), tuple(numbers)])
        compiled = None
        for attempt in attempts:
            with suppress(Error):
                compiled = compiled or self._compile_for(values, frame, attempt)
        compiled = compiled or self._compile_for(values, frame, exact)
        self._misses[frame] = misses
        return compiled

    def _compile_for(
        self, values: Mapping[str, Array], frame: Hashable, numbers: Sequence[int | Symbol]
    ) -> Compiled:
        rest = iter(numbers)
        inputs = {}
        for name in self._arguments:
            inputs[name] = Given(type_of(values[name]), [next(rest) for _ in values[name].shape])
        for name, array in ((name, values[name]) for name in self._deciding):
            elements = [next(rest) for _ in array.flat] if _holds_sizes(array) else array
            inputs[name] = Given(type_of(array), array.shape, elements)
        with progress() as report:
            translation = translate(self.graph, self._constants, inputs, report, Symbols())
            report(f"compiling {translation.program.source.count(chr(10))} statements")
            kernel = self._compiler.compile(translation) if translation.results else None
        outputs = zip(self.graph.outputs, translation.outputs, strict=True)
        constants = {name: frozen(t.array) for name, t in outputs if t.is_constant and not t.has_sizes}
        return Compiled(translation, kernel, frame, constants=constants)
