"""A loaded model: checks its inputs, and keeps a kernel for each set of their shapes."""

import os
import threading
import time
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from .._core import Error, Kernel, compile_taking
from .._options import make_options
from ._graph import Graph, read_graph
from ._model_file import ModelFile, ModelSource
from ._program import Tensor, frozen, require
from ._progress import progress
from ._rewrite import rewrite
from ._translate import translate
from ._types import NUMPY_TYPES, Array, Shape

# Each has its own packed copy of the weights.
_KEPT_KERNELS = 8


_PICKLE_VERSION = 1


def open_graph(file: ModelFile) -> Graph:
    return rewrite(read_graph(file))


def check_type(graph: Graph, name: str, array: Array) -> None:
    needed = NUMPY_TYPES[graph.inputs[name].dtype]
    if array.dtype != needed:
        raise Error(f"input '{name}' is {array.dtype}, but the model needs {needed}; convert it with astype")


def check_shapes(graph: Graph, shapes: Mapping[str, Shape]) -> None:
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


@dataclass
class _Compiled:
    kernel: Kernel
    tables: list[Array]
    last_used: float = 0


class Model:
    """An ONNX model, which only `load` makes. Any number of threads may run it at once."""

    def __init__(self, file: ModelFile, threads: int | None, math: str, /) -> None:
        self._file, self._threads, self._math = file, threads, math
        self._options = make_options(threads=threads, math=math)
        self._graph = open_graph(file)
        self._deciding = self._graph.shape_deciding_inputs()
        self._kernels: dict[Hashable, _Compiled] = {}
        self._tables: WeakKeyDictionary[Tensor, Array] = WeakKeyDictionary()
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

    def run(self, inputs: Mapping[str, Any]) -> list[Array]:
        """The outputs, in the graph's order. The first run with each set of shapes compiles the model."""
        arrays = self._check(inputs)
        compiled = self._compiled_for(arrays)
        given = (array for name, array in arrays.items() if name not in self._deciding)
        results = compiled.kernel(*given, *compiled.tables)
        return [np.asarray(result) for result in (results if isinstance(results, tuple) else [results])]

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
        key = (
            *(array.shape for array in arrays.values()),
            *(arrays[name].tobytes() for name in self._deciding),
        )
        compiled = self._kernels.get(key)
        if compiled is None:
            with self._locks.setdefault(os.getpid(), threading.Lock()):
                compiled = self._kernels.get(key) or self._add_kernel(key, arrays)
        compiled.last_used = time.monotonic()
        return compiled

    def _add_kernel(self, key: Hashable, arrays: dict[str, Array]) -> _Compiled:
        tables: list[Tensor] = []
        kernel = self._compile(arrays, tables)
        # Read only now, when the weights that have been packed are gone.
        self._tables.update((t, frozen(t.array)) for t in tables if t not in self._tables)
        if len(self._kernels) >= _KEPT_KERNELS:
            del self._kernels[min(self._kernels, key=lambda kept: self._kernels[kept].last_used)]
        compiled = self._kernels[key] = _Compiled(kernel, [self._tables[t] for t in tables], time.monotonic())
        return compiled

    def _compile(self, arrays: dict[str, Array], tables: list[Tensor]) -> Kernel:
        shapes = {name: array.shape for name, array in arrays.items()}
        check_shapes(self._graph, shapes)
        with progress() as report:
            translation = translate(
                self._graph, shapes, {name: arrays[name] for name in self._deciding}, report, tables
            )
            report(f"compiling {len(translation.source.splitlines())} statements")
            return compile_taking(translation.source, self._options, translation.constants)


def load(model: ModelSource, threads: int | None = None, math: str = "default") -> Model:
    """Reads a model, and refuses one that needs what Kirsch lacks, listing all of that.

    A file's weights are read when the model compiles, so it must not be rewritten while the model is in use.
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
