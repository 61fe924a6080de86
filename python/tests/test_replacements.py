"""`evaluate` and `einsum` in the place of numexpr's and NumPy's. test/peers runs their own tests."""

import pickle
import random
import traceback
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import kirsch

offset = np.arange(4.0)
A = np.arange(4.0)


def test_names_are_found_as_numexpr_finds_them():
    assert_array_equal(kirsch.evaluate("a + offset", {"a": A}), 2 * A)
    assert_array_equal(kirsch.evaluate(ex="a + b", local_dict={"a": A}, global_dict={"a": 9, "b": 1}), A + 1)
    assert_array_equal(kirsch.evaluate("inf * a + nan", {"inf": 2.0, "nan": A, "a": A}), 3 * A)
    assert_array_equal(kirsch.evaluate("minimum(a, inf) + a.imag + (a + 1).real", {"a": A}), 2 * A + 1)
    with pytest.raises(KeyError, match=r"^the expression uses 'offset'") as caught:
        kirsch.evaluate("offset", {}, {})
    assert isinstance(pickle.loads(pickle.dumps(caught.value)), kirsch.Error)


def test_bad_text_is_also_a_syntax_error_and_shows_its_cause():
    with pytest.raises(SyntaxError) as caught:
        kirsch.evaluate("A +")
    assert isinstance(caught.value, kirsch.Error)
    assert "expected a value" in "".join(traceback.format_exception_only(caught.value))


def test_the_callers_locals_are_neither_kept_nor_lost():
    big = np.zeros(3)
    held = weakref.ref(big)
    kirsch.evaluate("A + 1")
    del big
    assert held() is None
    mine = locals()
    kirsch.evaluate("A + 1")
    assert mine["held"] is held


def test_out_is_cast_and_broadcast_to():
    for out in [np.zeros(4, np.float32), np.zeros((2, 4)), np.zeros(4, ">f8")]:
        assert kirsch.evaluate("A + 1", None, None, out, truediv="auto", optimization="none") is out
        assert (out == A + 1).all()
    whole = np.zeros(4, np.int32)
    with pytest.raises(TypeError, match="same_kind"):
        kirsch.evaluate("A / 2", out=whole)
    with pytest.raises(kirsch.Error, match="broadcast"):
        kirsch.evaluate("A / 2", out=np.zeros(3))
    assert not whole.any()
    assert kirsch.evaluate("A / 2", out=whole, casting="unsafe").tolist() == [0, 0, 1, 1]


def test_order():
    for x in [np.ones((3, 4)), np.ones((3, 4), order="F"), np.ones((2, 3, 4)).transpose(1, 0, 2)]:
        for order in "CFAK":
            assert kirsch.evaluate("x + 1", order=order).strides == np.add(x, 1, order=order).strides


def test_re_evaluate_repeats_the_threads_last_call():
    out = np.zeros(4)
    kirsch.evaluate("a + 1", {"a": A}, out=out)
    a = 2 * A
    assert kirsch.re_evaluate() is out
    assert_array_equal(out, a + 1)
    held = weakref.ref(out)
    del out
    assert held() is None
    assert_array_equal(kirsch.re_evaluate({"a": A}), A + 1)
    with ThreadPoolExecutor(1) as pool, pytest.raises(kirsch.Error, match="there has been none"):
        pool.submit(kirsch.re_evaluate).result()


@pytest.mark.parametrize(
    "text", ["10**20 * a", "a / -(2**70 + 1)", "100000000000000000000 * a", "i < 10**20", "u > s"]
)
def test_python_integers_have_no_bound_beside_what_can_take_them(text):
    variables = {"a": A, "i": np.int32([1]), "u": np.uint64([1]), "s": -1}
    assert_array_equal(kirsch.evaluate(text, variables), eval(text, variables), strict=True)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("i ** s", "1099511627776, which i32 cannot hold"),
        ("i + (s - 1)", "1099511627775, which i32 cannot hold"),
        ("i * s + a * s", "which i32 cannot hold"),
        ("u // -s", "which u64 cannot hold"),
        ("s * s * a", "overflows 64 bits"),
        ("i * 10**20", "does not fit in i32"),
        ("10**20", "overflows 64 bits"),
        ("(10**30 + 1 - 10**30) * a", "overflows 64 bits"),
    ],
)
def test_a_python_integer_never_wraps(text, words):
    with pytest.raises(kirsch.Error, match=words):
        kirsch.evaluate(text, {"a": A, "i": np.int32([3]), "u": np.uint64([3]), "s": 2**40})


def test_einsum_lays_out_its_result_as_numpy_does(seeds):
    for seed in seeds(100):
        rng = random.Random(seed)
        terms = ["".join(rng.sample("ijkl", rng.randint(2, 3))) for _ in range(2)]
        used = sorted(set("".join(terms)))
        subscripts = ",".join(terms) + "->" + "".join(rng.sample(used, rng.randint(2, len(used))))
        first = np.ones((2,) * len(terms[0])).T
        second = np.ones((2,) * len(terms[1])).transpose(rng.sample(range(len(terms[1])), len(terms[1])))
        for order in "KA":
            wanted = np.einsum(subscripts, first, second, order=order)
            assert kirsch.einsum(subscripts, first, second, order=order).strides == wanted.strides, subscripts
    assert kirsch.einsum(b"i,j", A, A, order="A").flags.f_contiguous
    assert kirsch.einsum("ij->ji", np.ones((2, 3))).flags.c_contiguous


@pytest.mark.parametrize(
    ("operands", "keywords"),
    [((0, 0), {}), (("i", A), {"out": "x"}), (("i", A), {"dtype": "no"}), (("i", A), {"dtype": np.int8})],
)
def test_einsum_raises_a_type_error_where_numpy_does(operands, keywords):
    with pytest.raises(TypeError) as caught:
        kirsch.einsum(*operands, **keywords)
    assert isinstance(caught.value, kirsch.Error)
