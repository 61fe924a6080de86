"""ONNX's own tests, from Debian's libonnx-testdata: each must pass or be refused."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import kirsch
import kirsch.onnx

DATA = Path("/usr/share/libonnx-testdata/data")


def read_tensors(folder, prefix):
    count = len(list(folder.glob(f"{prefix}_*.pb")))
    return [numpy_helper.to_array(onnx.load_tensor(folder / f"{prefix}_{n}.pb")) for n in range(count)]


def run_case(case):
    """Raises kirsch.Error for a refusal, and AssertionError for a wrong result."""
    model = kirsch.onnx.load(case / "model.onnx")
    for data in case.glob("test_data_set_*"):
        outputs = model.run(dict(zip(model.input_names, read_tensors(data, "input"), strict=True)))
        for actual, expected in zip(outputs, read_tensors(data, "output"), strict=True):
            tolerance = 1e-3
            if (
                actual.dtype.name == "bfloat16"
            ):  # Stored as bits, and truncated where the standard now rounds.
                expected, tolerance = expected.view(actual.dtype), 2**-7
            assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
            if actual.dtype.kind in "biu":
                np.testing.assert_array_equal(actual, expected)
            else:
                np.testing.assert_allclose(actual.astype(float), expected.astype(float), tolerance, 1e-6)


@pytest.mark.parametrize(
    ("suite", "least"), [("node", 631), ("pytorch-converted", 57), ("pytorch-operator", 23)]
)
def test_each_passes_or_is_refused(suite, least):
    passed, refused, faults = 0, 0, []
    for case in sorted((DATA / suite).iterdir()):
        try:
            run_case(case)
            passed += 1
        except kirsch.Error as error:
            refused += 1
            # Anything else would be the compiler turning down what the importer wrote.
            if not any(cause in str(error) for cause in ("does not have", "training mode", "needs bfloat16")):
                faults.append(f"{case.name}: {error}")
        except Exception as error:
            faults.append(f"{case.name}: {type(error).__name__} {' '.join(str(error).split())[:300]}")
    print(f"of ONNX's {suite} tests, {passed} pass and {refused} are refused")
    assert not faults, "\n".join(faults)
    assert passed >= least
