"""A loaded model: checks its inputs, and keeps a kernel for each set of their shapes."""

import os
import threading
from collections import OrderedDict
from collections.abc import Hashable, Mapping
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import onnx

from .._core import Error, Kernel, compile_taking
from .._options import make_options
from ._graph import Graph, read_graph
from ._model_file import ModelFile
from ._program import Tensor, frozen, require
from ._progress import progress
from ._rewrite import rewrite
from ._translate import translate
from ._types import NUMPY_TYPES, Array, Shape

# Each has its own packed copy of the weights.
_KEPT_KERNELS = 8


def open_graph(source: "str | os.PathLike[str] | onnx.ModelProto") -> Graph:
    return rewrite(read_graph(ModelFile(source)))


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


class Model:
    """An ONNX model, which only `load` makes. Any number of threads may run it at once."""

    def __init__(self, graph: Graph, threads: int | None, /) -> None:
        self._graph = graph
        self._threads = threads
        self._deciding = graph.shape_deciding_inputs()
        self._kernels: OrderedDict[Hashable, tuple[Kernel, list[Array]]] = OrderedDict()
        self._tables: WeakKeyDictionary[Tensor, Array] = WeakKeyDictionary()
        self._lock = threading.Lock()

    @property
    def input_names(self) -> list[str]:
        return list(self._graph.inputs)

    @property
    def output_names(self) -> list[str]:
        return list(self._graph.outputs)

    def run(self, inputs: Mapping[str, Any]) -> list[Array]:
        """The outputs, in the graph's order. The first run with each set of shapes compiles the model."""
        arrays = self._check(inputs)
        kernel, tables = self._kernel_for(arrays)
        results = kernel(*(array for name, array in arrays.items() if name not in self._deciding), *tables)
        return [np.asarray(result) for result in (results if isinstance(results, tuple) else [results])]

    def _check(self, inputs: Mapping[str, Any]) -> dict[str, Array]:
        names = self._graph.inputs
        if not isinstance(inputs, Mapping) or inputs.keys() != names.keys():
            given = list(inputs) if isinstance(inputs, Mapping) else f"a {type(inputs).__name__}"
            raise Error(f"the model needs a dict with the inputs {list(names)}, but was given {given}")
        arrays = {name: np.asarray(inputs[name], order="C") for name in names}
        for name, array in arrays.items():
            check_type(self._graph, name, array)
            if not array.flags.aligned:
                arrays[name] = array.copy()
        return arrays

    def _kernel_for(self, arrays: dict[str, Array]) -> tuple[Kernel, list[Array]]:
        key = (
            *(array.shape for array in arrays.values()),
            *(arrays[name].tobytes() for name in self._deciding),
        )
        with self._lock:
            if key not in self._kernels:
                tables: list[Tensor] = []
                kernel = self._compile(arrays, tables)
                # Read only now, when the weights that have been packed are gone.
                self._tables.update((t, frozen(t.array)) for t in tables if t not in self._tables)
                self._kernels[key] = kernel, [self._tables[t] for t in tables]
                if len(self._kernels) > _KEPT_KERNELS:
                    self._kernels.popitem(last=False)
            self._kernels.move_to_end(key)
            return self._kernels[key]

    def _compile(self, arrays: dict[str, Array], tables: list[Tensor]) -> Kernel:
        shapes = {name: array.shape for name, array in arrays.items()}
        check_shapes(self._graph, shapes)
        with progress() as report:
            translation = translate(
                self._graph, shapes, {name: arrays[name] for name in self._deciding}, report, tables
            )
            report(f"compiling {len(translation.source.splitlines())} statements")
            return compile_taking(
                translation.source, make_options(threads=self._threads), translation.constants
            )


def load(model: "str | os.PathLike[str] | onnx.ModelProto", threads: int | None = None) -> Model:
    """Reads a model, and refuses one that needs what Kirsch lacks, listing all of that.

    A file's weights are read when the model compiles, so it must not be rewritten while the model is in use.
    """
    return Model(open_graph(model), threads)
