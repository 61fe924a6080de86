"""Complex tensors in `.kir` programs and einsums, and as kernels' arguments."""

import pickle
from typing import Any

import numpy as np
import pytest

import kirsch

RANDOM = np.random.default_rng(7)


def values(*shape: int, dtype: Any = np.complex64) -> Any:
    parts = RANDOM.normal(size=(2, *shape))
    return (parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0]).astype(dtype)


def assert_matches(got: Any, expected: Any, dtype: Any = np.complex64) -> None:
    assert (got.dtype, got.shape) == (dtype, np.shape(expected))
    np.testing.assert_allclose(got, expected, 0, 100 * np.finfo(dtype).eps * np.abs(expected).max(initial=1))


HEADER = "input a: c64[9, 12]\ninput b: c64[12, 10]\ninput x: f32[12, 10]\ninput ids: i32[5]\n"
A, B, X = values(9, 12), values(12, 10), values(12, 10, dtype=np.float32)
IDS = np.array([3, -1, 0, 7, 3], np.int32)
PADDED = np.pad(A, ((1, 1), (0, 0)))
STATEMENTS = {
    "output y[k, n] = b[k, n] * x[k, n] + 1.5e1j": B * X + 15j,
    "output y[n, k]: col_major = conj(b[k, n]) / b[0, n]": (B.conj() / B[0]).T,
    "output y[k, n] = c64(x[k, n])": X.astype(np.complex64),
    "output y[k, n] = complex(x[k, n], 2)": X + 2j,
    "output y[k, n] = exp(1j * pi * x[k, n])": np.exp(1j * np.pi * X),
    "output y[k, n] = where(bool(b[k, n] * (k > 3)), b[k, n], x[k, n])": np.vstack([X[:4], B[4:]]),
    "output y[i, k] = a[ids[i], k]": A[IDS],
    "output y[i, k] = sqrt(a[ids[i], k])": np.sqrt(A[IDS]),
    "output y[i < 108] = -a[i // 12, i % 12]": -A.ravel(),
    "output y[m < 11, k] = pad(a[m - 1, k], 0)": PADDED,
    "output y[m < 11, k] = pad(a[m - 1, k], 1 - 2j)": np.where(PADDED == 0, 1 - 2j, PADDED),
    "output y[m < 21] = pad(a[m, 0], b[m - 9, 1])": np.r_[A[:, 0], B[:, 1]],
    "output y[m < 21] = pad(a[m, 0], x[m - 9, 1])": np.r_[A[:, 0], X[:, 1]],
    "output y[m < 21] = pad(x[m, 0], a[m - 12, 1])": np.r_[X[:, 0], A[:, 1]],
    "let t[k, n] = b[k, n] ** 2\noutput y[k, n] = t[k, n] - mean[j](t[j, n])": B**2 - (B**2).mean(0),
    "output y = sum[k, n](b[k, n] * conj(b[k, n]))": np.vdot(B, B),
    "output y[n] = prod[k](b[k, n])": B.prod(0),
    "output y[m, n] = sum[k](a[m, k] * b[k, n])": A @ B,
    "output y[m, n] = sum[k](conj(a[m, k]) * b[k, n])": A.conj() @ B,
    "output y[m, n] = sum[k](a[m, k] * conj(b[k, n]))": A @ B.conj(),
    "output y[n, m] = sum[k](conj(a[m, k]) * conj(b[k, n]))": (A @ B).conj().T,
    "output y[m, n] = mean[k](2j * a[m, k] * (b[k, n] + 1)) + b[0, n]": 2j * A @ (B + 1) / 12 + B[0],
    "output y[m, n] = sum[k](a[m, k] * x[k, n])": A @ X,
    "output y[m] = sum[k](a[m, k] * b[k, 3])": A @ B[:, 3],
    "output y[n] = sum[k](a[2, k] * b[k, n])": A[2] @ B,
    "output y[i, n] = sum[k](a[ids[i], k] * b[k, n])": A[IDS] @ B,
    "output y[part, half] = sum[k](a[part, k] * b[k, half])": A @ B,
    "output y[m, j] = sum[n](sum[k](a[m, k] * b[k, n]) * b[j, n])": A @ B @ B.T,
    "let t[m, n] = sum[k](a[m, k] * b[k, n])\noutput y[m, j] = sum[n](t[m, n] * t[j, n])": A @ B @ (A @ B).T,
    "output y[m, j < 12] = sum[k](a[m, k] * exp(-2j * pi * (j * k % 12) / 12))": np.fft.fft(A),
    "output y[m < 9, n] = sum[r < 3, k](pad(a[m + r - 1, k], 0) * b[k, n])": sum(
        PADDED[r : r + 9] @ B for r in range(3)
    ),
    "output y[m, i < 8] = sum[r < 5](conj(a[m, i + r]) * b[r, 0])": sum(
        A[:, r : r + 8].conj() * B[r, 0] for r in range(5)
    ),
}


@pytest.mark.parametrize("statements", STATEMENTS)
def test_a_program(statements: str) -> None:
    assert_matches(kirsch.compile(HEADER + statements)(A, B, X, IDS), STATEMENTS[statements])


def test_later_statements_read_an_output() -> None:
    source = (
        "output s[k, n] = exp(b[k, n])\noutput t[k, n] = b[k, n] + s[k, n]\noutput u[k, n] = abs(t[k, n])"
    )
    s, t, u = kirsch.compile(HEADER + source)(A, B, X, IDS)
    assert_matches(s, np.exp(B))
    assert_matches(t, B + np.exp(B))
    assert_matches(u, abs(B + np.exp(B)), np.float32)


def test_a_let_of_literals_has_the_precision_of_its_neighbour() -> None:
    source = "input z: {}[16]\nlet dt = 0.1\nlet w[k < 16] = exp(1j * dt * k)\noutput y[k] = w[k] * z[k]"
    for name, dtype in [("c64", np.complex64), ("c128", np.complex128)]:
        z = values(16, dtype=dtype)
        assert_matches(kirsch.compile(source.format(name))(z), np.exp(0.1j * np.arange(16)) * z, dtype)


@pytest.mark.parametrize(
    "source",
    [
        "input a: c64[96, 64]\ninput b: c64[64, 128]\noutput y[m, n] = sum[k](a[m, k] * b[k, n])",
        "input a: c128[4, 96, 64]\nconst b: c128[4, 128, 64]\n"
        "output y[h, m, n] = sum[k](conj(b[h, n, k]) * a[h, m, k])",
    ],
)
def test_a_product_with_reuse_is_one_real_matmul(source: str) -> None:
    constants = {"b": values(4, 128, 64, dtype=np.complex128)} if "const" in source else None
    table = str(kirsch.compile(source, constants=constants, target="avx2", threads=1).schedule)
    assert "n_part, k_half) <- " in table
    assert "lanes=n_part" in table


def test_random_einsums(seeds: Any) -> None:
    for seed in seeds(100):
        random = np.random.default_rng(seed)
        extents = dict(zip("ijklm", random.choice([0, 1, 2, 5, 5, 8, 8, 9], 5), strict=True))
        labels = [
            "".join(random.choice([*extents], random.integers(0, 4))) for _ in range(random.integers(1, 4))
        ]
        kept = "".join(
            label for label in random.permutation(sorted({*"".join(labels)})) if random.random() < 0.6
        )
        types = ["c8", *random.choice(["c8", "c8", "c16", "f4", "i1"], len(labels) - 1)]
        operands = [values(*map(extents.get, own), dtype=t) for own, t in zip(labels, types, strict=True)]
        subscripts = f"{','.join(labels)}->{kept}"
        expected = np.einsum(subscripts, *operands)
        assert_matches(kirsch.einsum(subscripts, *operands), expected, expected.dtype)


def test_einsum_converts_to_a_dtype() -> None:
    assert_matches(kirsch.einsum("kn,jn", X, X, dtype=complex), X.astype(float) @ X.T, np.complex128)
    assert_matches(kirsch.einsum("mk,kn", A, B, dtype="f4", casting="unsafe"), A.real @ B.real, np.float32)


class OnlyDLPack:
    def __init__(self, array: Any) -> None:
        self.__dlpack__ = array.__dlpack__


@pytest.mark.parametrize(("name", "dtype"), [("c64", np.complex64), ("c128", np.complex128)])
def test_arguments_of_any_strides(name: str, dtype: Any) -> None:
    kernel = kirsch.compile(
        f"size M = 6, N = 20\ninput z: {name}[M, N]\noutput y[m, n] = z[m, n] * z[m, n] + 1j"
    )
    assert (kernel.inputs[0].dtype, kernel.inputs[0].shape, kernel.outputs[0].strides) == (
        name,
        (6, 20),
        (20, 1),
    )
    z = values(12, 40, dtype=dtype)
    records = np.zeros((6, 20), [("tag", "i4"), ("z", dtype)])
    records["z"] = z[:6, :20]
    swapped = z.astype(z.dtype.newbyteorder())
    for view in [z[:6, :20], z[::-2, ::2], z.T, z[:0], np.broadcast_to(z[0], (3, 40)), records["z"], swapped]:
        assert_matches(kernel(view), view * view + 1j, dtype)
    assert_matches(kernel(OnlyDLPack(z[::2])), z[::2] ** 2 + 1j, dtype)
    for out in [np.zeros((20, 6), dtype).T, np.zeros((6, 40), dtype)[:, ::-2], records["z"]]:
        assert kernel(z[:6, :20], out=out) is out
        assert_matches(out, z[:6, :20] ** 2 + 1j, dtype)
    expected = z * z + 1j
    assert_matches(kernel(z, out=z), expected, dtype)


def test_scalars_lists_and_wrong_types() -> None:
    kernel = kirsch.compile("input s: c64[]\ninput t: f32[]\ninput z: c64[2]\noutput y[i] = s * z[i] + t")
    assert_matches(kernel(2j, 1, [1, 1j]), [1 + 2j, -1])
    assert_matches(kernel(3, 1, [1, 2]), [4, 7])
    with pytest.raises(kirsch.Error, match="'t' is 1j, which f32 cannot hold"):
        kernel(1, 1j, [1, 2])
    with pytest.raises(kirsch.Error, match="input 'z' must be c64, but the array is f32"):
        kernel(1, 1, np.ones(2, np.float32))
    with pytest.raises(kirsch.Error, match=r"'z' has shape \[3\], but the program needs \[2\]"):
        kernel(1, 1, values(3))


@pytest.mark.parametrize("layout", ["", "col_major", "blocked(1, 4)", "strides(-12, 1) offset(132)"])
def test_constants_layouts_and_pickles(layout: str) -> None:
    source = f"input a: c64[9, 12]\nconst b: c64[12, 10] {layout}\noutput y[m, n] = sum[k](a[m, k] * b[k, n])"
    kernel = kirsch.compile(source, constants={"b": B})
    assert_matches(kernel(A), A @ B)
    assert_matches(pickle.loads(pickle.dumps(kernel))(A), A @ B)
    copy = kirsch.compile(f"input b: c64[12, 10] {layout}\noutput y[k, n] = 2 * b[k, n]")
    assert_matches(copy(B), 2 * B)


def test_run_time_sizes() -> None:
    kernel = kirsch.compile(
        "dynamic M = 64, K = 64, N = 64\ninput a: c64[M, K]\ninput b: c64[K, N]\n"
        "output y[m, n] = sqrt(sum[k](a[m, k] * b[k, n]) + 100)"
    )
    for m, k, n in [(64, 64, 64), (61, 57, 59), (3, 0, 5), (1, 70, 33)]:
        a, b = values(m, 80)[:, :k], values(k, n)
        assert_matches(kernel(a, b), np.sqrt(a @ b + 100))


def test_the_scheduling_languages_constructors() -> None:
    left, right = (
        kirsch.Tensor(9, 12, dtype="c64"),
        kirsch.Tensor(12, 10, dtype=np.complex64, layout="col_major"),
    )
    assert_matches(kirsch.Matmul(left, right).search().compile()(A, B), A @ B)


@pytest.mark.parametrize(
    ("statements", "message"),
    [
        (
            "output y = f32(a[0, 0])",
            r"f32 has no room for an imaginary part; take real\(z\), imag\(z\) or abs",
        ),
        ("output y = argmax[k](a[0, k])", "'argmax' does not take complex numbers, which have no order"),
        ("output y = x[1j, 0]", "subscript 1 of 'x' is a complex number, not an integer"),
        ("size N = 2j\noutput y = N", "a size must be an integer, and this is a complex number"),
        ("input z: complex64[3]\noutput y = 1", "there is no type 'complex64'; write c64"),
        ("output y[m] = sum[k](a[m, k] * b[m, k])", r"extent 9 in 'a' \[9, 12\], but 12 in 'b' \[12, 10\]"),
        ("let t[k] = b[k, 0]\noutput y[k < 12] = t[k + 1]", r"outside 't': subscript 1 .* write pad\(t\["),
        ("let t[k < 2] = b[k, 0]\noutput y[i] = t[ids[i]]", "subscript 1 of 't' is out of range"),
        (
            f"input z: c64[{'1, ' * 32}]\noutput y = 1",
            "'z' has rank 32, and the limit for a complex tensor is 31",
        ),
    ],
)
def test_errors_are_in_the_users_terms(statements: str, message: str) -> None:
    with pytest.raises(kirsch.Error, match=message):
        kirsch.compile(HEADER + statements)(A, B, X, IDS)
