"""A loaded model."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .._builder import require
from .._core import Error, Profile, make_profile, profile_rows
from .._options import Path, make_options
from ._cuts import Cutter
from ._feeds import check_symbols, checked_input
from ._graph import Node
from ._model_file import ModelFile, ModelSource
from ._piece import Compiler
from ._plan import Calls, Plan
from ._read import read_graph
from ._rewrite import rewrite

_PICKLE_VERSION = 1
_KEPT_SHAPES = 1024


class Model:
    """An ONNX model, which only `load` makes. Any number of threads may run it at once."""

    def __init__(
        self, file: ModelFile, threads: int | None, math: str, tune: float = 0, cache: Path | None = None, /
    ) -> None:
        self._file, self._threads, self._math = file, threads, math
        self._compiler = Compiler(make_options(threads=threads, math=math, tune=tune, cache=cache))
        self._read = read_graph(file)
        self._types = self._read.inputs | self._read.overridable
        self._optional = {
            name: None for name, t in self._read.inputs.items() if t.wrappers[:1] == ("optional",)
        }
        self._plans: dict[frozenset[str], Plan] = {}  # By the initializers that are overridden.
        self._consistent: set[tuple[Any, ...]] = set()  # The inputs' shapes whose symbols are known to agree.

    def __reduce__(self) -> tuple[object, ...]:
        parts = self._file.proto.SerializeToString(), self._file.read_detached(), self._threads, self._math
        return _load_model, (_PICKLE_VERSION, *parts)

    @property
    def input_names(self) -> list[str]:
        return list(self._read.inputs)

    @property
    def output_names(self) -> list[str]:
        return list(self._read.output_names)

    @property
    def compile_count(self) -> int:
        """How often it has generated code."""
        return self._compiler.dropped_compiles + sum(
            kernel.compile_count for kernel in self._compiler.kernels
        )

    def run(self, inputs: Mapping[str, Any]) -> list[Any]:
        """The outputs, in the graph's order. The first run compiles; so does a new class of sizes."""
        values = self._checked(inputs)
        shapes = {name: value.shape for name, value in values.items() if type(value) is np.ndarray}
        if (key := tuple(shapes.items())) not in self._consistent:
            check_symbols(shapes, self._types)
            self._consistent = {key} if len(self._consistent) >= _KEPT_SHAPES else self._consistent | {key}
        return self._run(values)

    def profile(self, inputs: Mapping[str, Any]) -> Profile:
        """Each stage's measured time beside the cost model's, under the names of its nodes. Print it."""
        self._run(self._checked(inputs))
        calls: Calls = {}
        self._run(self._checked(inputs), calls)
        rows = []
        for step, noted in calls.items():
            if isinstance(step, Node):
                rows.append(([f"{step.name} ({step.operator.name}, on the host)"], noted, -1.0))
                continue
            (count, arguments), origins = noted, step.translation.program.origins
            for statements, measured, modelled in profile_rows(step.kernel, *arguments):
                names = dict.fromkeys(origins[name].name or name for name in statements if name in origins)
                rows.append((list(names), count * measured, count * modelled))
        return make_profile(rows, "nodes")

    def _checked(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        needed, types = self._read.inputs, self._types
        given = {**self._optional, **inputs} if isinstance(inputs, Mapping) else None
        if given is None or not needed.keys() <= given.keys() <= types.keys():
            names = list(inputs) if isinstance(inputs, Mapping) else f"a {type(inputs).__name__}"
            raise Error(f"the model needs a dict with the inputs {list(needed)}, but was given {names}")
        return {name: checked_input(name, value, types[name]) for name, value in given.items()}

    def _run(self, values: dict[str, Any], calls: Calls | None = None) -> list[Any]:
        overridden = frozenset(values.keys() - self._read.inputs.keys())
        plan = self._plans.get(overridden) or self._plans.setdefault(overridden, self._plan(overridden))
        outputs = plan.run(values, calls)
        return [
            output if is_fresh and output.flags.writeable else copy.deepcopy(output)
            for output, is_fresh in zip(outputs, plan.are_fresh, strict=True)
        ]

    def _plan(self, overridden: frozenset[str]) -> Plan:
        constants = {name: tensor for name, tensor in self._read.constants.items() if name not in overridden}
        graph = replace(self._read.graph, inputs=[*self._read.inputs, *sorted(overridden)])
        # A batch is seldom in such arithmetic.
        shapes = [declared.shape for declared in self._types.values()]
        is_open = any(shape is None or not all(type(d) is int for d in shape[1:]) for shape in shapes)
        cutter = Cutter(constants, has_open_sizes=is_open)
        return Plan(rewrite(graph, constants), cutter, constants, self._types, self._compiler)


def load(
    model: ModelSource,
    threads: int | None = None,
    *,
    math: str = "default",
    tune: float = 0,
    cache: Path | None = None,
) -> Model:
    """Reads a model, and refuses one that needs what Kirsch lacks, listing all of that.

    A file's weights are read when the model first compiles, so it must not be rewritten before that. The
    options are those of `kirsch.compile`.
    """
    return Model(ModelFile(model), threads, math, tune, cache)


def _load_model(version: int, *parts: Any) -> Model:
    """Pickles name this function as kirsch.onnx._load_model, so that name stays."""
    require(
        version == _PICKLE_VERSION,
        f"the pickled model has version {version}, and this Kirsch reads {_PICKLE_VERSION}; upgrade it",
    )
    proto, detached, threads, math = parts
    return Model(ModelFile(proto, detached), threads, math)


_load_model.__module__ = "kirsch.onnx"
