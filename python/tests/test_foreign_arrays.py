"""Arrays that mean more than their memory, and producers of DLPack that use all of its rules."""

import ctypes
import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import kirsch

X = np.arange(4.0)
# Places in a DLManagedTensorVersioned.
MAJOR, FLAGS, DEVICE = 0, 24, 40
get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Altered:
    """NumPy's export, with one 32-bit field changed."""

    def __init__(self, array, place, value):
        self.array, self.place, self.value = array, place, value

    def __dlpack__(self, **options):
        capsule = self.array.__dlpack__(**options)
        ctypes.c_uint32.from_address(
            get_pointer(capsule, b"dltensor_versioned") + self.place
        ).value = self.value
        return capsule


class Old:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


class Declining:
    def __dlpack__(self, **options):
        raise BufferError("not today")

    def __array__(self, dtype=None, copy=None):
        return X


def double(x, out=None):
    return kirsch.evaluate("2 * x", {"x": x}, out=out)


def test_what_dlpack_allows():
    for x in [Altered(X, DEVICE, 3), Altered(X, FLAGS, 2), Old(X), Declining()]:
        assert_array_equal(double(x), 2 * X)
    out = np.zeros(4)
    double(X, Old(out))
    assert_array_equal(out, 2 * X)


@pytest.mark.parametrize(
    ("place", "value", "words"),
    [
        (MAJOR, 2, "version 2 of DLPack"),
        (FLAGS, 2, "as a copy"),
        (FLAGS, 1, "read-only"),
        (DEVICE, 2, "memory"),
    ],
)
def test_a_refused_tensor_is_untouched_and_released(place, value, words):
    out = np.zeros(4)
    with pytest.raises(kirsch.Error, match=words):
        double(X, Altered(out, place, value))
    assert not out.any()
    held = weakref.ref(out)
    del out
    assert held() is None


def test_an_output_is_never_reached_through_a_conversion():
    with pytest.raises(kirsch.Error, match="not today"):
        double(X, Declining())


def test_casting_rules_hold_for_dlpack_operands():
    with pytest.raises(TypeError, match="does not allow float64 to become int32"):
        kirsch.einsum("i,i", Old(X), Old(X), dtype=np.int32)
    assert kirsch.einsum("i,i", Old(X), Old(X), dtype=np.int32, casting="unsafe") == 14


def test_masked_values_are_refused():
    masked = np.ma.masked_equal(X.copy(), 1)
    for call in [lambda: double(masked), lambda: double(X, masked), lambda: kirsch.einsum("i->", masked)]:
        with pytest.raises(kirsch.Error, match=r"masked values; pass its \.filled"):
            call()
    assert_array_equal(double(np.ma.masked_equal(X, 9)), 2 * X)
