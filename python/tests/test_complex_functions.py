"""Complex arithmetic and functions against NumPy's: types, errors, branch cuts and special values."""

import itertools
from typing import Any

import numpy as np
import pytest

import kirsch

TYPES = [np.complex64, np.complex128]
FUNCTIONS = ["sqrt", "exp", "log", "log2", "log10", "abs", "angle", "sign", "round", "conj", "real", "imag"]
FUNCTIONS += [f"{arc}{name}{h}" for arc in ("", "arc") for name in ("sin", "cos", "tan") for h in ("", "h")]
FUNCTIONS += ["isnan", "isinf", "isfinite"]

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def numpy_value(expression: str, **variables: Any) -> Any:
    return np.asarray(eval(expression, {**vars(np), "where": np.where}, variables))


def pairs(real: Any, imag: Any, dtype: Any) -> Any:
    z = np.empty(np.broadcast(real, imag).shape, dtype)
    z.real, z.imag = real, imag
    return z.ravel()


def grid(magnitudes: list[float], dtype: Any) -> Any:
    values = np.array([*magnitudes, *(-m for m in magnitudes)])
    return pairs(values[:, None], values, dtype)


def spread(seed: int, dtype: Any, decades: float, count: int = 3001) -> Any:
    random = np.random.default_rng(seed)
    return pairs(*random.normal(size=(2, count)) * 10 ** random.uniform(-decades, decades, (2, count)), dtype)


def assert_close(got: Any, exact: Any, arguments: Any, ulps: float) -> None:
    """Finite parts are within `ulps` of the number's magnitude, and the others are equal."""
    limits = np.finfo(got.dtype)
    rounded = exact.astype(got.dtype)
    size = np.maximum(
        *(np.where(np.isfinite(part(rounded)), abs(part(exact)), 0) for part in (np.real, np.imag))
    )
    for part in (np.real, np.imag):
        is_near = abs(part(got) - part(exact)) <= ulps * np.maximum(
            limits.eps * size, limits.smallest_subnormal
        )
        is_right = is_near | (part(got) == part(rounded)) | (np.isnan(part(got)) & np.isnan(part(rounded)))
        assert is_right.all(), [(arguments[n], got[n], rounded[n]) for n in np.flatnonzero(~is_right)[:6]]


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_over_the_whole_range(name: str, dtype: Any) -> None:
    limits = np.finfo(dtype)
    edge = float(np.log(limits.max)) + 0.2
    ends = [float(limits.smallest_subnormal), float(limits.smallest_normal), float(limits.max)]
    z = np.concatenate(
        [
            spread(1, dtype, 1),
            spread(2, dtype, np.log10(limits.max) - 1),
            (1 + spread(3, dtype, 3) * 1e-4) * np.resize(np.array([1, 1j, -1, -1j], dtype), 3001),
            grid([0, 1e-20, 0.5, 1, 2, 21, edge, 1e20, *ends], dtype),
        ]
    )
    got = kirsch.evaluate(f"{name}(z)")
    assert got.dtype == numpy_value(f"{name}(z)", z=z).dtype
    exact = numpy_value(f"{name}(z)", z=z.astype(np.clongdouble))
    if got.dtype == bool:
        np.testing.assert_array_equal(got, exact)
    else:
        assert_close(got, exact, z, 6)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_special_values_and_signs_of_zero(name: str, dtype: Any) -> None:
    z = grid([0, 0.5, 1, 2, np.inf, np.nan], dtype)
    got, expected = kirsch.evaluate(f"{name}(z)"), numpy_value(f"{name}(z)", z=z)
    # C leaves a sign open where the other part of the result is NaN, or a part of the argument is not finite.
    has_signs = np.isfinite(z)
    for part in (np.real, np.imag):
        ours, theirs = part(got).astype(float), part(expected).astype(float)
        is_open = np.isnan(expected)
        np.testing.assert_allclose(
            np.where(is_open, abs(ours), ours), np.where(is_open, abs(theirs), theirs), 1e-6
        )
        differs = has_signs & ~np.isnan(theirs) & (np.signbit(ours) != np.signbit(theirs))
        assert not differs.any(), (z[differs], got[differs], expected[differs])


@pytest.mark.parametrize("dtype", TYPES)
def test_expm1_and_log1p_keep_small_values(dtype: Any) -> None:
    z = spread(4, dtype, 3) * dtype(1e-12)
    wide = z.astype(np.clongdouble)
    assert_close(kirsch.evaluate("expm1(z)"), wide + wide**2 / 2, z, 4)
    assert_close(kirsch.evaluate("log1p(z)"), wide - wide**2 / 2, z, 4)
    z = spread(5, dtype, 0.5)
    for name in ("expm1", "log1p", "exp2"):
        assert_close(kirsch.evaluate(f"{name}(z)"), getattr(np, name)(z.astype(np.clongdouble)), z, 12)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("operator", ["+", "-", "*", "/", "==", "!="])
def test_an_operator_on_special_values(operator: str, dtype: Any) -> None:
    z = grid([0, 1, 2, np.inf, np.nan], dtype)
    x = np.array([0, -0.0, 2, -2, np.inf, np.nan], z.real.dtype)
    for a, b in [(z[:, None], z), (z[:, None], x), (x[:, None], z)]:
        if operator == "/" and b is x:
            a = a[np.isfinite(a[:, 0])]
        got, expected = kirsch.evaluate(f"a {operator} b"), numpy_value(f"a {operator} b", a=a, b=b)
        for part in (np.real, np.imag):
            np.testing.assert_allclose(part(got), part(expected), 1e-6)
            is_number = ~np.isnan(part(expected))
            np.testing.assert_array_equal(
                np.signbit(part(got))[is_number], np.signbit(part(expected))[is_number]
            )


@pytest.mark.parametrize("dtype", TYPES)
def test_a_quotient_overflows_only_if_it_must(dtype: Any) -> None:
    decades = np.log10(np.finfo(dtype).max) / 2 - 2
    a, b = spread(6, dtype, decades), spread(7, dtype, decades)
    assert_close(kirsch.evaluate("a / b"), a.astype(np.clongdouble) / b, a, 4)
    a = grid([float(np.finfo(dtype).max), float(np.finfo(dtype).smallest_subnormal)], dtype)
    np.testing.assert_array_equal(kirsch.evaluate("a / a"), 1)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize(
    "power", ["0", "1", "2", "3", "-1", "-7", "0.5", "2.5", "-1.3", "(1 + 2j)", "w", "w.real"]
)
def test_powers(power: str, dtype: Any) -> None:
    z, w = spread(8, dtype, 0.5, 200), spread(9, dtype, 0.1, 200)
    got = kirsch.evaluate(f"z ** {power}")
    assert got.dtype == dtype
    assert_close(got, numpy_value(f"z ** {power}", z=z.astype(np.clongdouble), w=w), z, 30)


def test_powers_of_zero_and_exact_ones() -> None:
    w = np.array([0, 2, 0.5 + 1j, -1, 1j])
    np.testing.assert_array_equal(kirsch.evaluate("0j ** w"), np.complex128(0) ** w)
    z = np.array([1j, 1 + 1j, -3 + 2j])
    np.testing.assert_array_equal(kirsch.evaluate("z ** 5"), z**5)


def test_types_are_numpys() -> None:
    codes = ["?", "i1", "u2", "i4", "u8", "f2", "f4", "f8", "c8", "c16"]
    values = [np.ones(3, code) for code in codes] + [True, 2, 2.5, 1 + 2j, np.complex128(3j)]
    for a, b in itertools.product(values, values[8:10] + values[-2:]):
        for expression in ("a * b", "b - a", "where(a == b, a, b)", "a * 2j"):
            got, expected = kirsch.evaluate(expression), numpy_value(expression, a=a, b=b)
            assert got.dtype == expected.dtype, (expression, a, b)
            np.testing.assert_array_equal(got, expected)
    for a in values[:8]:
        assert kirsch.evaluate("angle(a)").dtype == np.angle(a).dtype


def test_python_scalars_are_arguments_and_not_constants() -> None:
    z = spread(10, np.complex64, 0.5, 50)
    for s, t in [(1 + 2j, 0.5), (-3j, 2.0)]:
        for expression in ("exp(s * t * z) + s", "s * s - z / t", "z + s.imag", "sum(z * (1 - s))", "s + t"):
            got, expected = kirsch.evaluate(expression), numpy_value(expression, z=z, s=s, t=t)
            assert got.dtype == expected.dtype
            np.testing.assert_allclose(got, expected, 1e-5)


@pytest.mark.parametrize("dtype", TYPES)
def test_reductions(dtype: Any) -> None:
    z = spread(11, dtype, 0.1, 33 * 20).reshape(33, 20)
    for name, axis in itertools.product(["sum", "prod", "mean"], [0, 1]):
        got = kirsch.evaluate(f"{name}(z, axis={axis})")
        assert got.dtype == dtype
        assert_close(got, getattr(np, name)(z.astype(np.clongdouble), axis), z, 40)
    z = np.array([[1j, 1j, -2, 3], [-1j, 2, 5, -1], [0, 1j, 7, 1]], dtype)
    np.testing.assert_array_equal(kirsch.evaluate("prod(z, axis=1)"), z.prod(1))
    np.testing.assert_array_equal(kirsch.evaluate("prod(z)", {"z": z[:0]}), 1)


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        (
            "z < 1",
            r"'<' does not take complex numbers, which have no order; take abs\(z\) or real\(z\) first",
        ),
        ("maximum(z, 1)", "'maximum' does not take complex numbers, which have no order"),
        ("clip(z, 0, 1)", "'clip' does not take complex numbers, which have no order"),
        ("min(z)", "'min' does not take complex numbers, which have no order"),
        ("z // 2", "'//' does not take complex numbers; divide with /"),
        ("z ^ 2", r"'\^' does not take complex numbers; for a power, write \*\*"),
        ("~z", "'~' does not take complex numbers"),
        ("erf(z)", r"'erf' does not take complex numbers; apply it to real\(z\) and imag\(z\)"),
        ("signbit(z)", "'signbit' does not take complex numbers"),
        ("complex(z, 1)", "'complex' takes two real numbers"),
        ("0x1j", "'0x1j' is not a number"),
        ("phase(z)", r"there is no function 'phase'; write angle\(z\)"),
    ],
)
def test_what_makes_no_sense_is_refused(expression: str, message: str) -> None:
    with pytest.raises(kirsch.Error, match=message):
        kirsch.evaluate(expression, {"z": np.ones(3, complex)})
