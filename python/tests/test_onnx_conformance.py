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
# onnx 1.24 alone divides by the part of a window that ceil_mode lets hang past the padding. Its earlier
# versions, ONNX Runtime and PyTorch do not, so ONNX Runtime gives this one's answer.
DISPUTED = "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"


def read_tensors(folder, prefix):
    count = len(list(folder.glob(f"{prefix}_*.pb")))
    return [numpy_helper.to_array(onnx.load_tensor(folder / f"{prefix}_{n}.pb")) for n in range(count)]


def stored_cases(suite):
    for case in sorted((DEBIAN / suite).iterdir()):
        sets = ((read_tensors(d, "input"), read_tensors(d, "output")) for d in case.glob("test_data_set_*"))
        yield case.name, case / "model.onnx", sets


def current_cases():
    def arrays(values):
        return [
            numpy_helper.to_array(v) if isinstance(v, onnx.TensorProto) else np.asarray(v) for v in values
        ]

    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        cases = collect_testcases(None)
    for case in cases:
        if case.name == DISPUTED:
            session = onnxruntime.InferenceSession(case.model.SerializeToString())
            case.data_sets = [(given, session.run(None, {"x": given[0]})) for given, _ in case.data_sets]
        yield case.name, case.model, ((arrays(given), arrays(wanted)) for given, wanted in case.data_sets)


def run_case(source, data_sets):
    """Raises kirsch.Error for a refusal, and AssertionError for a wrong result."""
    model = kirsch.onnx.load(source)
    for given, wanted in data_sets:
        outputs = model.run(dict(zip(model.input_names, given, strict=True)))
        for actual, expected in zip(outputs, wanted, strict=True):
            tolerance = 1e-3
            if actual.dtype.name == "bfloat16":
                # Debian's are stored as bits, and truncated where the standard now rounds. For the current
                # ones, which round at other steps, this is the tolerance of ONNX's own runner.
                tolerance = 2**-6 if expected.dtype == actual.dtype else 2**-7
                expected = expected.view(actual.dtype)
            assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
            if actual.dtype.kind in "biu":
                np.testing.assert_array_equal(actual, expected)
            else:
                np.testing.assert_allclose(actual.astype(float), expected.astype(float), tolerance, 1e-6)


@pytest.mark.parametrize(
    ("suite", "least"),
    [("current", 1383), ("node", 648), ("pytorch-converted", 57), ("pytorch-operator", 23)],
)
def test_each_passes_or_is_refused(suite, least):
    passed, refused, faults = 0, 0, []
    for name, source, data_sets in current_cases() if suite == "current" else stored_cases(suite):
        try:
            run_case(source, data_sets)
            passed += 1
        except kirsch.Error as error:
            refused += 1
            # Anything else would be the compiler turning down what the importer wrote.
            if not any(cause in str(error) for cause in ("does not have", "training mode", "needs bfloat16")):
                faults.append(f"{name}: {error}")
        except Exception as error:
            faults.append(f"{name}: {type(error).__name__} {' '.join(str(error).split())[:300]}")
    print(f"of ONNX's {suite} tests, {passed} pass and {refused} are refused")
    assert not faults, "\n".join(faults)
    assert passed >= least
