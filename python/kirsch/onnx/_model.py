"""A loaded model: checks its inputs, and keeps the kernels that serve their shapes."""

import os
import threading
import time
from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core import Error, KeptConstant, Kernel, compile_taking, kept_constants
from .._options import make_options
from ._graph import Graph, read_graph
from ._model_file import ModelFile, ModelSource
from ._program import frozen, require
from ._progress import progress
from ._rewrite import rewrite
from ._sizes import Symbols
from ._translate import Dimensions, Translation, translate
from ._types import NUMPY_TYPES, PACKED_BITS, Array, stored_type

# Most models have one. Another is made only for shapes or values that the translation had to depend on.
_KEPT_KERNELS = 32


_PICKLE_VERSION = 1


def open_graph(file: ModelFile) -> Graph:
    return rewrite(read_graph(file))


def check_type(graph: Graph, name: str, array: Array) -> None:
    needed = NUMPY_TYPES[graph.inputs[name].dtype]
    if array.dtype != needed:
        raise Error(f"input '{name}' is {array.dtype}, but the model needs {needed}; convert it with astype")


def check_shapes(graph: Graph, shapes: Mapping[str, tuple[int, ...]]) -> None:
    symbols: dict[str, tuple[int, str]] = {}
    for name, shape in shapes.items():
        declared = graph.inputs[name].shape
        if declared is None:
            continue
        fault = (
            f"input '{name}' has shape {list(shape)}, but the model needs [{', '.join(map(str, declared))}]"
        )
        require(len(shape) == len(declared), fault)
        for extent, needed in zip(shape, declared, strict=True):
            if isinstance(needed, int):
                require(extent == needed, fault)
            elif needed != "?":
                value, source = symbols.setdefault(needed, (extent, name))
                require(extent == value, f"{fault}, and {needed} is {value} in '{source}'")


def _symbolic_shapes(graph: Graph, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Dimensions]:
    symbolic: dict[str, Dimensions] = {}
    for name, shape in shapes.items():
        declared = graph.inputs[name].shape or ["?"] * len(shape)
        symbolic[name] = [
            extent if isinstance(d, int) else (f"{name} {n}" if d == "?" else d, extent)
            for n, (d, extent) in enumerate(zip(declared, shape, strict=True))
        ]
    return symbolic


@dataclass(eq=False)
class _Compiled:
    kernel: Kernel
    translation: Translation
    values: list[tuple[tuple[int, ...], bytes]]  # Of the inputs that decide a shape.
    last_used: float = 0


class Model:
    """An ONNX model, which only `load` makes. Any number of threads may run it at once."""

    def __init__(self, file: ModelFile, threads: int | None, math: str, /) -> None:
        self._file, self._threads, self._math = file, threads, math
        self._options = make_options(threads=threads, math=math)
        self._graph = open_graph(file)
        self._deciding = self._graph.shape_deciding_inputs()
        self._packed_inputs = {
            name: NUMPY_TYPES[stored_type(entry.dtype)]
            for name, entry in self._graph.inputs.items()
            if entry.dtype in PACKED_BITS
        }
        # The oldest first, so that the same shapes always find the same one. It is replaced, never changed.
        self._kernels: list[_Compiled] = []
        self._constants: dict[Hashable, KeptConstant] = {}  # By their origins.
        self._dropped_compiles = 0
        # Only a compile takes one. They are by process, since a fork copies a lock but not its holder.
        self._locks: dict[int, threading.Lock] = {}

    def __reduce__(self) -> tuple[object, ...]:
        parts = self._file.proto.SerializeToString(), self._file.read_detached(), self._threads, self._math
        return _load_model, (_PICKLE_VERSION, *parts)

    @property
    def input_names(self) -> list[str]:
        return list(self._graph.inputs)

    @property
    def output_names(self) -> list[str]:
        return list(self._graph.outputs)

    @property
    def compile_count(self) -> int:
        """How often it has generated code."""
        return self._dropped_compiles + sum(compiled.kernel.compile_count for compiled in self._kernels)

    def run(self, inputs: Mapping[str, Any]) -> list[Array]:
        """The outputs, in the graph's order. The first run compiles; so does a new class of sizes."""
        arrays = self._check(inputs)
        compiled = self._compiled_for(arrays)
        for name, dtype in self._packed_inputs.items():
            arrays[name] = arrays[name].astype(dtype)
        given = (array for name, array in arrays.items() if name not in self._deciding)
        results = compiled.kernel(*given)
        outputs = [np.asarray(result) for result in (results if isinstance(results, tuple) else [results])]
        for number, name in compiled.translation.packed_outputs.items():
            outputs[number] = outputs[number].astype(NUMPY_TYPES[name])
        return outputs

    def _check(self, inputs: Mapping[str, Any]) -> dict[str, Array]:
        names = self._graph.inputs
        if not isinstance(inputs, Mapping) or inputs.keys() != names.keys():
            given = list(inputs) if isinstance(inputs, Mapping) else f"a {type(inputs).__name__}"
            raise Error(f"the model needs a dict with the inputs {list(names)}, but was given {given}")
        arrays = {name: np.asarray(inputs[name], order="C") for name in names}
        for name, array in arrays.items():
            if type(inputs[name]) is not np.ndarray and np.ma.is_masked(inputs[name]):
                raise Error(f"input '{name}' is a masked array with masked values; pass its .filled(value)")
            check_type(self._graph, name, array)
            if not array.flags.aligned:
                arrays[name] = array.copy()
        return arrays

    def _compiled_for(self, arrays: dict[str, Array]) -> _Compiled:
        values = [(arrays[name].shape, arrays[name].tobytes()) for name in self._deciding]
        shapes = [array.shape for name, array in arrays.items() if name not in self._deciding]

        def find() -> _Compiled | None:
            return next(
                (c for c in self._kernels if c.values == values and c.translation.admits(shapes)), None
            )

        compiled = find()
        if compiled is None:
            with self._locks.setdefault(os.getpid(), threading.Lock()):
                compiled = find() or self._keep(_Compiled(*self._compile(arrays), values))
        compiled.last_used = time.monotonic()
        return compiled

    def _keep(self, compiled: _Compiled) -> _Compiled:
        kept = self._kernels
        if len(kept) >= _KEPT_KERNELS:
            dropped = min(kept, key=lambda other: other.last_used)
            self._dropped_compiles += dropped.kernel.compile_count
            kept = [other for other in kept if other is not dropped]
        self._kernels = [*kept, compiled]
        return compiled

    def _compile(self, arrays: dict[str, Array]) -> tuple[Kernel, Translation]:
        shapes = {name: array.shape for name, array in arrays.items()}
        check_shapes(self._graph, shapes)
        values = {name: arrays[name] for name in self._deciding}
        symbolic = _symbolic_shapes(self._graph, shapes)
        if any(isinstance(dimension, tuple) for shape in symbolic.values() for dimension in shape):
            # The exact shapes say what is wrong in numbers, or can do what symbolic ones cannot.
            with suppress(Error):
                return self._compile_for(symbolic, values)
        return self._compile_for(shapes, values)

    def _compile_for(
        self, shapes: Mapping[str, Dimensions], values: dict[str, Array]
    ) -> tuple[Kernel, Translation]:
        with progress() as report:
            translation = translate(self._graph, shapes, values, report, Symbols())
            report(f"compiling {translation.source.count(chr(10))} statements")
            tensors, translation.constants = translation.constants, {}
            constants = {
                name: self._constants.get(t.origin) or frozen(t.array) for name, t in tensors.items()
            }
            kernel = compile_taking(translation.source, self._options, constants)
        kept = zip(tensors.values(), kept_constants(kernel), strict=True)
        self._constants |= {tensor.origin: constant for tensor, constant in kept if tensor.origin}
        return kernel, translation


def load(model: ModelSource, threads: int | None = None, math: str = "default") -> Model:
    """Reads a model, and refuses one that needs what Kirsch lacks, listing all of that.

    A file's weights are read when the model first compiles, so it must not be rewritten before that.
    """
    return Model(ModelFile(model), threads, math)


def _load_model(version: int, *parts: Any) -> Model:
    """Pickles name this function as kirsch.onnx._load_model, so that name stays."""
    require(
        version == _PICKLE_VERSION,
        f"the pickled model has version {version}, and this Kirsch reads {_PICKLE_VERSION}; upgrade it",
    )
    proto, detached, threads, math = parts
    return Model(ModelFile(proto, detached), threads, math)


_load_model.__module__ = "kirsch.onnx"
