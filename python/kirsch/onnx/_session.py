"""ONNX Runtime's interface, as far as programs use it."""

import enum
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._builder import require
from .._builder.types import NUMPY_TYPES
from .._core import Error
from ._model import Model, load
from ._model_file import ModelSource
from ._types import ValueType, describe_onnx_type

_PROVIDER = "CPUExecutionProvider"


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


@dataclass(slots=True, kw_only=True)
class SessionOptions:
    """Only `intra_op_num_threads` counts. The others tune ONNX Runtime, and change no result."""

    intra_op_num_threads: int = 0  # 0 is `kirsch.num_threads()`.
    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    enable_profiling: bool = False
    use_deterministic_compute: bool = False
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""

    def add_session_config_entry(self, key: str, value: str, /) -> None:
        """Changes nothing."""


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


def get_available_providers() -> list[str]:
    return [_PROVIDER]


def _node_arg(name: str, declared: ValueType) -> NodeArg:
    text = f"tensor({describe_onnx_type(declared.code)})"
    for wrapper in reversed(declared.wrappers):
        text = f"{'seq' if wrapper == 'sequence' else wrapper}({text})"
    return NodeArg(name, text, [] if "sequence" in declared.wrappers else list(declared.shape or ()))


class InferenceSession:
    """In the place of `onnxruntime.InferenceSession`. It also takes a `Model`, for the options of `load`."""

    def __init__(
        self,
        path_or_bytes: "ModelSource | Model",
        sess_options: SessionOptions | None = None,
        providers: Sequence[str | tuple[str, Mapping[str, Any]]] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        require(not isinstance(providers, str), "`providers` must be a list of names")
        names = [provider if isinstance(provider, str) else provider[0] for provider in providers or ()]
        if others := [name for name in names if name != _PROVIDER]:
            warnings.warn(f"Kirsch has no {', '.join(others)}, and runs the model on the CPU", stacklevel=2)
        threads = getattr(sess_options or SessionOptions(), "intra_op_num_threads", None)
        require(
            threads is not None,
            f"`sess_options` must be a SessionOptions, not a {type(sess_options).__name__}",
        )
        self._model = (
            path_or_bytes if isinstance(path_or_bytes, Model) else load(path_or_bytes, threads or None)
        )
        require(
            threads in (0, self._model._threads),
            f"a Model keeps the threads that it was loaded with; pass threads={threads} to `load`",
        )
        self._outputs = {name: n for n, name in enumerate(self._model.output_names)}

    def __reduce__(self) -> tuple[object, ...]:
        return InferenceSession, (self._model,)

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: object = None
    ) -> list[Any]:
        """The outputs of these names, or all of them. Dimensions with one name need not have one value."""
        require(not isinstance(output_names, str), "`output_names` must be a list of names, or None")
        for name in output_names or ():
            if name not in self._outputs:
                raise Error(f"the model has no output '{name}'; it has {list(self._outputs)}")
        if isinstance(input_feed, Mapping):
            input_feed = {name: self._converted(name, value) for name, value in input_feed.items()}
        outputs = self._model._run(self._model._checked(input_feed))
        return [outputs[self._outputs[name]] for name in output_names] if output_names else outputs

    def _converted(self, name: str, value: Any) -> Any:
        """Lists of numbers take the input's type."""
        declared = self._model._types.get(name) if isinstance(value, list) else None
        if declared is None or "sequence" in declared.wrappers:
            return value
        try:
            return np.array(value, NUMPY_TYPES[declared.dtype])
        except (ValueError, TypeError, OverflowError) as error:
            raise Error(f"input '{name}' is not an array of {NUMPY_TYPES[declared.dtype]}: {error}") from None

    def get_inputs(self) -> list[NodeArg]:
        return [_node_arg(*entry) for entry in self._model._read.inputs.items()]

    def get_outputs(self) -> list[NodeArg]:
        return list(map(_node_arg, self._model.output_names, self._model._read.graph.output_types))

    def get_overridable_initializers(self) -> list[NodeArg]:
        return [_node_arg(*entry) for entry in self._model._read.overridable.items()]

    def get_modelmeta(self) -> ModelMetadata:
        model = self._model._file.proto
        return ModelMetadata(
            model.producer_name,
            model.graph.name,
            model.domain,
            model.doc_string,
            model.graph.doc_string,
            model.model_version if model.HasField("model_version") else 2**63 - 1,
            {entry.key: entry.value for entry in model.metadata_props},
        )

    def get_providers(self) -> list[str]:
        return get_available_providers()


for _public in (ExecutionMode, GraphOptimizationLevel, InferenceSession, SessionOptions):
    _public.__module__ = "kirsch.onnx"  # Pickles name it.
