"""Whatever is public stays for ever, so adding to it or taking from it must be a decision."""

import inspect
from collections.abc import Callable

import pytest

import kirsch
import kirsch.onnx
import kirsch.onnx.backend

PUBLIC_NAMES = {
    kirsch: """Compose DirectConv Error Impl Kernel Leaf Matmul Move Node Pipeline ReduceSum SplitLoop Tensor
        TileLoop UnscheduledSpecError compile einsum evaluate jit num_threads onnx panels re_evaluate
        set_num_threads spec""",
    kirsch.Impl: """apply arrange chain compile complete cost emit explain expose fuse inline inputs
        is_complete leaf merge move move_inputs move_left move_output move_outputs move_right narrow
        outputs peak pipeline recur regions scatter search split sweep tile winograd""",
    kirsch.Kernel: "compile_count inputs outputs profile schedule schedule_for scratch_bytes",
    type(kirsch.jit(abs)): "compile_count schedule_for source_for",
    kirsch.Node: "",
    kirsch.Tensor: "constant dtype name shape strides",
    kirsch.onnx: """ExecutionMode GraphOptimizationLevel InferenceSession Model SessionOptions backend
        get_available_providers load""",
    kirsch.onnx.Model: "compile_count input_names output_names profile run",
    kirsch.onnx.InferenceSession: """get_inputs get_modelmeta get_outputs get_overridable_initializers
        get_providers run""",
    kirsch.onnx.SessionOptions: """add_session_config_entry enable_cpu_mem_arena enable_mem_pattern
        enable_mem_reuse enable_profiling execution_mode graph_optimization_level inter_op_num_threads
        intra_op_num_threads log_severity_level log_verbosity_level logid use_deterministic_compute""",
    kirsch.onnx.backend: "is_compatible prepare run_model run_node supports_device",
}


@pytest.mark.parametrize("owner", PUBLIC_NAMES, ids=lambda owner: owner.__name__)
def test_public_names(owner: object) -> None:
    public = [name for name in dir(owner) if not name.startswith("_")]
    assert public == PUBLIC_NAMES[owner].split()
    if inspect.ismodule(owner):
        assert owner.__all__ == [name for name in public if not inspect.ismodule(getattr(owner, name))]


@pytest.mark.parametrize(
    "call",
    [
        lambda: kirsch.compile("output y = 1", None, None, "complete()"),
        lambda: kirsch.evaluate("1", {}, None, None, "K", "safe", None, True),
        lambda: kirsch.spec("output y = 1").complete().emit("c", "kernel"),
        lambda: kirsch.onnx.load(b"", 1, "fast"),
        lambda: kirsch.spec("output y = 1", chain="complete()"),
    ],
)
def test_options_go_only_by_their_documented_names(call: Callable[[], object]) -> None:
    with pytest.raises(TypeError, match="argument"):
        call()
