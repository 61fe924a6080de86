"""ONNX's own tests, from the installed onnx package and, for older opsets, from Debian's libonnx-testdata.

Each must pass or be refused.
"""

import warnings
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases

import kirsch
import kirsch.onnx

DEBIAN = Path("/usr/share/libonnx-testdata/data")
# ONNX Runtime gives these ones' answers. onnx 1.24 alone divides by the part of a window that ceil_mode lets
# hang past the padding, and onnx has since corrected those of 1.12.
DISPUTED = {
    "current": ["test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"],
    "node": [
        *(f"test_resize_downsample_scales_{mode}_align_corners" for mode in ("linear", "cubic")),
        "test_maxunpool_export_with_output_shape",
    ],
}
RANDOM = "test_bernoulli"  # No runtime draws NumPy's numbers, so these are left out.


def read_value(path, declared):
    kind = declared.type.WhichOneof("value").removesuffix("_type")
    proto = getattr(onnx, f"{kind.title()}Proto").FromString(path.read_bytes())
    return {
        "tensor": numpy_helper.to_array,
        "sequence": numpy_helper.to_list,
        "optional": numpy_helper.to_optional,
    }[kind](proto)


def read_values(folder, prefix, declared):
    count = len(list(folder.glob(f"{prefix}_*.pb")))
    return [read_value(folder / f"{prefix}_{n}.pb", declared[n]) for n in range(count)]


def stored_cases(suite):
    def data_sets(case):
        graph = onnx.load(case / "model.onnx").graph
        for folder in case.glob("test_data_set_*"):
            yield read_values(folder, "input", graph.input), read_values(folder, "output", graph.output)

    return (
        (case.name, (case / "model.onnx").read_bytes(), data_sets(case))
        for case in sorted((DEBIAN / suite).iterdir())
    )


def as_arrays(value):
    if isinstance(value, list | tuple):
        return list(map(as_arrays, value))
    return (
        numpy_helper.to_array(value)
        if isinstance(value, onnx.TensorProto)
        else None
        if value is None
        else np.asarray(value)
    )


def current_cases():
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        cases = collect_testcases(None)
    return ((case.name, case.model.SerializeToString(), as_arrays(case.data_sets)) for case in cases)


def assert_same(actual, expected):
    if isinstance(expected, list):
        for one, other in zip(actual, expected, strict=True):
            assert_same(one, other)
        return
    if expected is None:
        assert actual is None
        return
    tolerance = 1e-3
    if actual.dtype.name == "bfloat16":
        # Debian's are stored as bits, and truncated where the standard now rounds. For the current ones,
        # which round at other steps, this is the tolerance of ONNX's own runner.
        tolerance = 2**-6 if expected.dtype == actual.dtype else 2**-7
        expected = expected.view(actual.dtype)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if actual.dtype.kind in "biuOU":
        np.testing.assert_array_equal(actual, expected)
    else:
        np.testing.assert_allclose(actual.astype(float), expected.astype(float), tolerance, 1e-6)


def results_of(runtime, source, data_sets):
    session = runtime.InferenceSession(source)
    names = [entry.name for entry in session.get_inputs()]
    return [(session.run(None, dict(zip(names, given, strict=True))), wanted) for given, wanted in data_sets]


def passes_under_onnx_runtime(source, data_sets):
    try:
        for actual, wanted in results_of(onnxruntime, source, data_sets):
            assert_same(actual, wanted)
    except Exception:
        return False
    return True


@pytest.mark.parametrize(
    ("suite", "least"),
    [("current", 2019), ("node", 888), ("pytorch-converted", 59), ("pytorch-operator", 24)],
)
def test_each_passes_or_is_refused(suite, least):
    onnxruntime.set_default_logger_severity(4)
    passed, refused, theirs, faults = 0, 0, 0, []
    for name, source, stored in current_cases() if suite == "current" else stored_cases(suite):
        if name.startswith(RANDOM):
            continue
        data_sets = list(stored)
        theirs += passes_under_onnx_runtime(source, data_sets)
        if name in DISPUTED.get(suite, ()):
            data_sets = [(data_sets[0][0], results_of(onnxruntime, source, data_sets)[0][0])]
        try:
            for actual, wanted in results_of(kirsch.onnx, source, data_sets):
                assert_same(actual, wanted)
            passed += 1
        except kirsch.Error as error:
            refused += 1
            # Anything else would be the compiler turning down what the importer wrote.
            if not any(cause in str(error) for cause in ("does not have", "needs bfloat16")):
                faults.append(f"{name}: {error}")
        except Exception as error:
            faults.append(f"{name}: {type(error).__name__} {' '.join(str(error).split())[:300]}")
    print(
        f"of ONNX's {suite} tests, {passed} pass and {refused} are refused; {theirs} pass under ONNX Runtime"
    )
    assert not faults, "\n".join(faults)
    assert passed >= max(least, theirs)
