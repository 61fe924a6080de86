"""Holds a jitted function to the same function under NumPy."""

import copy
import warnings

import numpy as np

import kirsch

TOLERANCES = {"e": 2e-2, "f": 2e-4, "F": 2e-4, "d": 1e-9, "D": 1e-9}


def assert_same(actual, expected, where="the result"):
    """In types and shapes too."""
    assert type(actual) is type(expected), f"{where} is a {type(actual)}, not a {type(expected)}"
    if isinstance(expected, dict):
        assert list(actual) == list(expected), where
        actual, expected = list(actual.values()), list(expected.values())
    if isinstance(expected, list | tuple):
        assert len(actual) == len(expected), where
        for n, (a, e) in enumerate(zip(actual, expected, strict=True)):
            assert_same(a, e, f"item {n} of {where}")
    elif isinstance(expected, np.ndarray | np.generic | float | complex):
        actual, expected = np.asarray(actual), np.asarray(expected)
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), where
        tolerance = TOLERANCES.get(expected.dtype.char, 0)
        if tolerance:
            scale = np.abs(expected[np.isfinite(expected)]).max(initial=0).item()
            np.testing.assert_allclose(actual, expected, tolerance, tolerance * scale, err_msg=where)
        else:
            np.testing.assert_array_equal(actual, expected, err_msg=where)
    elif hasattr(expected, "__dict__") and not callable(expected):
        assert_same(vars(actual), vars(expected), where)
    else:
        assert actual == expected, where


def check(function, *args, jitted=None, **kwargs):
    """Compares the results, and what is left in the arguments. It returns the jitted function."""
    jitted = jitted or kirsch.jit(function)
    theirs, ours = copy.deepcopy((args, kwargs)), copy.deepcopy((args, kwargs))
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        expected = function(*theirs[0], **theirs[1])
    assert_same(jitted(*ours[0], **ours[1]), expected)
    assert_same(ours, theirs, "the arguments")
    return jitted
