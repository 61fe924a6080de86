"""Properties that hold bit for bit. An error bound lets their breaches through."""

import pickle
import random

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kirsch

FORMS = [
    *["({} * {})"] * 5,
    *["({} + {})", "({} - {})"] * 2,
    *["(-{})", "({} / 4)", "({} / 3)", "({} ** 2)", "sin({})", "cos({})", "gelu({})", "sqrt(abs({}))"],
]
ARITHMETIC = [form for form in FORMS if not any(name in form for name in ("sin", "cos", "gelu"))]
SOFTMAX = """
size R = 1, C = 1
input x: f32[R, C]
let t[r, c] = x[r, c] * {}
let top[r] = max[c](t[r, c])
let e[r, c] = exp(t[r, c] - top[r])
output y[r, c] = e[r, c] / sum[k](e[r, k])
"""


def normal(*shape, seed=0, dtype=np.float32):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def random_formula(rng, leaves, forms=FORMS):
    nodes = list(leaves)
    for _ in range(rng.randint(1, 5)):
        form = rng.choice(forms)
        operands = [nodes[-1], rng.choice([*nodes, "0.3", "1.7"])]
        nodes.append(form.format(*rng.sample(operands, 2) if form.count("{}") == 2 else operands))
    return nodes[-1]


def run(rng, statements, same_rows=False):
    """Over inputs x and z of [i, j] and b of [j], under the search or with random `let`s inlined."""
    dtype, name = rng.choice([(np.float32, "f32"), (np.float64, "f64")])
    rows, columns = rng.choice([2, 7, 100]), rng.choice([3, 16, 37])
    x, z, b = normal(3, rows, columns, seed=rng.getrandbits(32), dtype=dtype)
    if same_rows:
        x[:], z[:] = x[0], z[0]
    source = (
        f"size R = {rows}, C = {columns}\ninput x: {name}[R, C]\ninput z: {name}[R, C]\ninput b: {name}[C]\n"
    )
    impl = kirsch.spec(source + statements)
    lets = [line[4] for line in statements.splitlines() if line.startswith("let ") and "max" not in line]
    for let in rng.sample(lets, rng.randint(0, len(lets))):
        impl = impl.inline(let)
    impl = rng.choice([impl.search, impl.search, impl.fuse().complete, impl.complete])()
    print(source + statements, impl.chain)
    return impl.compile()(x, z, b[0])


def formula_at(rng):
    """at(row, column) gives the text of one random formula there."""
    text = random_formula(rng, ["b[COLUMN]", "z[ROW, COLUMN]", "x[ROW, COLUMN]"])
    return lambda row, column: text.replace("ROW", row).replace("COLUMN", column)


def test_a_value_less_its_maximum_is_at_most_zero_and_reaches_it(seeds):
    for seed in seeds(150):
        rng = random.Random(seed)
        at = formula_at(rng)
        statements = rng.choice(
            [
                f"let t[i, j] = {at('i', 'j')}\nlet m[i] = max[j](t[i, j])\noutput y[i, j] = t[i, j] - m[i]",
                f"let u[i, j] = {at('i', 'j')}\nlet t[i, j] = u[i, j] * 0.3\n"
                "output y[i, j] = -max[k](t[i, k]) + t[i, j]",
                f"output y[i, j] = {at('i', 'j')} - max[k]({at('i', 'k')})",
            ]
        )
        assert_array_equal(run(rng, statements).max(1), 0, err_msg=f"seed {seed}")


def test_equal_formulas_are_equal(seeds):
    for seed in seeds(150):
        rng = random.Random(seed)
        at = formula_at(rng)
        here, above = at("i", "j"), at("(i + 1)", "j")
        statements = rng.choice(
            [
                f"output s[i, j] = {here}\noutput y[j, i] = {here} - s[i, j]",
                f"output s[i, j] = cos({here}) + sin({here}) * 0\noutput y[j, i] = s[i, j] - cos({here})",
                f"let t[i, j] = {here}\noutput s[i, j] = t[i, j] + 1\n"
                "output y[i < R - 1, j] = t[i + 1, j] - t[i, j]",
                f"output s[i < R - 1, j] = {above}\noutput y[i < R - 1, j] = {above} - {here}",
                f"output s = 0\noutput y[i < R - 1, j] = {above} - {here}",
            ]
        )
        assert_array_equal(run(rng, statements, same_rows=True)[1], 0, err_msg=f"seed {seed}")


def test_a_sum_sees_the_stored_bits_of_a_value_with_other_readers():
    source = """
    input x: f32[64, 2]
    let t[i, k] = x[i, k] * 0.3
    output s[i] = sum[k](t[i, k])
    output m[i] = max[k](t[i, k])"""
    x = normal(64, 1) * np.float32([1, -1])
    assert_array_equal(kirsch.compile(source, schedule='inline("t").complete()')(x)[0], 0)


def test_a_softmax_of_huge_values():
    x = normal(100, 37)
    assert_array_equal(kirsch.compile(SOFTMAX.format(1e12))(x), x == x.max(1, keepdims=True))
    assert_allclose(kirsch.compile(SOFTMAX.format(0.7))(np.full((3, 37), -1e30, np.float32)), 1 / 37, 1e-6)


def test_strict_arithmetic_gives_numpys_bits(seeds):
    for seed in seeds(150):
        rng = random.Random(seed)
        dtype, name = rng.choice([(np.float32, "f32"), (np.float64, "f64")])
        arrays = dict(zip("abc", normal(3, 50, seed=seed, dtype=dtype), strict=True))
        arrays["a"][:10] *= np.finfo(dtype).tiny
        text = random_formula(rng, ["a[i]", "b[i]", "c[i]"], [*ARITHMETIC, "({} / {})"]) + " * a[i] + b[i]"
        source = "".join(f"input {array}: {name}[50]\n" for array in arrays) + f"output y[i] = {text}"
        with np.errstate(all="ignore"):
            expected = eval(text, {"sqrt": np.sqrt, "i": ..., **arrays})
        assert_array_equal(kirsch.compile(source, math="strict")(**arrays), expected, err_msg=text)


def test_only_strict_arithmetic_keeps_a_lone_product_apart():
    source = "size N = 50\ninput a: f32[N]\ninput b: f32[N]\noutput y[i] = a[i] * a[i] - b[i]"
    a = normal(77)
    strict = kirsch.compile(source, math="strict")
    for kernel in [
        strict,
        pickle.loads(pickle.dumps(strict)),
        kirsch.spec(source, math="strict").search().compile(),
    ]:
        assert not kernel(a, a * a).any()
    assert kirsch.compile(source)(a, a * a).any()
    with pytest.raises(kirsch.Error, match="math is 'exact'; it must be default, strict or fast"):
        kirsch.compile(source, math="exact")


def test_the_command_takes_strict_arithmetic(tmp_path, capfd):
    (tmp_path / "p.kir").write_text("input a: f32[8]\noutput y[i] = a[i] * a[i] + 1")
    for math, status, is_fused in [(b"default", 0, True), (b"strict", 0, False), (b"exact", 2, False)]:
        words = [b"emit", bytes(tmp_path / "p.kir"), b"--format", b"ir", b"--math", math]
        assert kirsch._core.run_command_line(words) == status
        assert ("multiply_add" in capfd.readouterr().out) == is_fused
