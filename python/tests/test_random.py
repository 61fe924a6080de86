"""Random expressions and einsums, with random types, broadcasts and strides, against NumPy."""

import random

import numpy as np

import kirsch

INTEGERS = [np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64]
FLOATS = [np.float32, np.float64]
EXTENTS = [0] + [1, 2, 3, 5, 8, 15, 16, 17, 33] * 4


def strided(rng, shape, dtype):
    """Uninitialised, with its dimensions shuffled, reversed and spaced out, and sometimes misaligned."""
    order = list(range(len(shape)))
    if rng.random() < 0.4:
        rng.shuffle(order)
    steps = [rng.choice([1, 1, 1, 1, 1, -1, 2, -3]) for _ in shape]
    margin = rng.choice([0, 0, 3])
    whole = [shape[d] * abs(steps[d]) + margin for d in order]
    record = [("pad", np.uint8), ("x", dtype)] if rng.random() < 0.08 else [("x", dtype)]
    skipped = rng.choice([0, 0, 0, 1, 16])
    memory = np.zeros(skipped + np.prod(whole, dtype=int) * np.dtype(record).itemsize, np.uint8)
    array = memory[skipped:].view(record)["x"].reshape(whole).transpose(np.argsort(order))
    return array[(*(slice(None, None, step) for step in steps), ...)][(*(slice(n) for n in shape), ...)]


def random_array(rng, shape, dtype):
    """Small whole numbers, or for floats quarters, so that most results are exact."""
    values = np.random.default_rng(rng.getrandbits(32)).integers(-6, 7, shape)
    array = strided(rng, shape, dtype)
    array[...] = values / 4 if np.dtype(dtype).kind == "f" else values > 0 if dtype is np.bool_ else values
    if array.size > 1 and rng.random() < 0.1:
        return np.broadcast_to(array[:1], shape)
    return array


# Each gives the same bits as NumPy on such values.
EXACT = [
    *(
        f"({{}} {op} {{}})"
        for op in ["+", "+", "-", "-", "*", "*", "//", "%", "&", "|", "^", "<", "<=", "==", "!=", ">", ">="]
    ),
    *["(-{})", "(~{})", "abs({})", "sign({})", "floor({})", "ceil({})", "({} ** 2)"],
    *["minimum({}, {})", "maximum({}, {})", "where({} > 0, {}, {})"],
]
# These come last, since what follows one could magnify its rounding without bound.
ROUNDED = ["{} / {}", "sqrt({})", "exp({})", "log({})", "sin({})", "tanh({})", "arctan2({}, {})", "log1p({})"]


def random_expression(rng, variables):
    """A graph with shared nodes, written out as a tree, and NumPy's value for it."""
    scope = {**vars(np), **variables}
    nodes = [name for name, value in variables.items() if isinstance(value, np.ndarray)]
    scalars = [name for name in variables if name not in nodes] + ["2", "3", "0.5"]
    forms = [rng.choice(EXACT) for _ in range(rng.randint(1, 7))] + [rng.choice(ROUNDED)] * rng.randint(0, 1)
    for form in forms:
        operands = [rng.choice(nodes[-2:])] + [
            rng.choice(nodes + scalars) for _ in range(form.count("{}") - 1)
        ]
        text = form.format(*operands)
        try:
            value = np.asarray(eval(text, scope))
        except (TypeError, OverflowError):
            continue
        # NumPy's operator takes a short cut for bools, with another type than its `power` gives.
        if "**" in form and eval(operands[0], scope).dtype == bool:
            continue
        # Its `where` wraps a Python integer that does not fit, which its other functions refuse.
        if "where" in form and "s" in operands and variables["s"] < 0:
            continue
        # A large float may have been rounded, and a fused multiply-add rounds once where NumPy does twice.
        if form in ROUNDED or value.dtype.kind != "f" or is_short(value):
            nodes.append(text)
    return nodes[-1], np.asarray(eval(nodes[-1], scope))


def is_short(value):
    return np.array_equal(value, value.astype(np.float16), equal_nan=True) and not np.any(abs(value) > 500)


def call_with_random_out(rng, function, expected):
    if rng.random() < 0.6:
        result = function(None)
        assert result.ctypes.data % 64 == 0 or result.size == 0
        return result
    out = strided(rng, expected.shape, expected.dtype)
    assert function(out) is out
    return out


def describe(arrays):
    return [(a.dtype.name, a.shape, a.strides) if isinstance(a, np.ndarray) else a for a in arrays]


def check_expression(seed):
    rng = random.Random(seed)
    shape = [rng.choice(EXTENTS) for _ in range(rng.choice([0, 1, 1, 2, 2, 3, 4]))]
    variables = {"s": rng.choice([True, 2, -1, 1.5])}
    for name in "abcd"[: rng.randint(1, 4)]:
        own = [n if rng.random() < 0.8 else 1 for n in shape[rng.choice([0, 0, 0, 1, 2]) :]]
        variables[name] = random_array(rng, own, rng.choice([np.bool_, np.float16, *INTEGERS, *FLOATS * 5]))
    text, expected = random_expression(rng, variables)
    if expected.ndim > 0 and expected.dtype.kind != "f" and rng.random() < 0.2:
        axis = rng.randrange(expected.ndim)
        text, expected = f"sum({text}, axis={axis})", np.asarray(expected.sum(axis))
    print(f"seed {seed}: {text} with", dict(zip(variables, describe(variables.values()), strict=True)))
    result = call_with_random_out(rng, lambda out: kirsch.evaluate(text, variables, out=out), expected)
    if expected.dtype.kind == "f":
        limits = np.finfo(expected.dtype)
        np.testing.assert_allclose(result, expected, rtol=8 * limits.eps, atol=limits.tiny, strict=True)
    else:
        np.testing.assert_array_equal(result, expected, strict=True)


def check_einsum(seed):
    rng = random.Random(seed)
    letters = "abcdef"[: rng.randint(1, 6)]
    extents = {letter: rng.choice(EXTENTS if len(letters) < 4 else [1, 2, 3, 4, 7]) for letter in letters}
    batch = [rng.randint(1, 3) for _ in range(rng.choice([0, 0, 0, 1, 2]))]
    common = rng.choice([np.bool_, *INTEGERS, *FLOATS * 8])
    terms, arrays = [], []
    for _ in range(rng.choice([1, 2, 2, 2, 3, 4])):
        rank = rng.randint(0, min(4, len(letters)))
        term = rng.choices(letters, k=rank) if rng.random() < 0.2 else rng.sample(letters, rank)
        leading = [n if rng.random() < 0.7 else 1 for n in batch] if rng.random() < 0.7 else []
        terms.append("..." * bool(leading) + "".join(term))
        dtype = common if rng.random() < 0.8 else rng.choice(INTEGERS + FLOATS)
        arrays.append(random_array(rng, leading + [extents[letter] for letter in term], dtype))
    subscripts = ",".join(terms)
    if rng.random() < 0.8:
        used = [letter for letter in letters if letter in subscripts]
        subscripts += (
            "->" + "..." * ("." in subscripts) + "".join(rng.sample(used, rng.randint(0, len(used))))
        )
    print(f"seed {seed}: {subscripts} with", describe(arrays))
    # NumPy's own loops misread some strided bools.
    expected = np.asarray(np.einsum(subscripts, *(array.copy() for array in arrays)))
    result = call_with_random_out(rng, lambda out: kirsch.einsum(subscripts, *arrays, out=out), expected)
    if expected.dtype.kind == "f":
        bound = np.einsum(subscripts, *(abs(array.astype(np.float64)) for array in arrays))
        assert (result.dtype, result.shape) == (expected.dtype, expected.shape)
        exact = np.einsum(subscripts, *(array.astype(np.float64) for array in arrays))
        assert np.all(abs(result - exact) <= 32 * np.finfo(expected.dtype).eps * bound)
    else:
        np.testing.assert_array_equal(result, expected, strict=True)


def test_expressions_match_numpy(seeds):
    with np.errstate(all="ignore"):
        for seed in seeds(300):
            check_expression(seed)


def test_einsums_match_numpy(seeds):
    for seed in seeds(150):
        check_einsum(seed)


def test_an_output_over_its_inputs_gives_what_a_separate_one_would(seeds):
    for seed in seeds(100):
        rng = random.Random(seed)
        memory = np.arange(40 * 40, dtype=np.float32).reshape(40, 40) % 11
        n = rng.choice([1, 3, 16, 19])
        windows = [memory[:n, :n], memory[:n, :n].T, memory[1 : n + 1, :n], memory[:n, 1 : n + 1]]
        windows += [memory[:n, : 2 * n : 2], memory[:n, 1 : 2 * n : 2], memory[:n, n - 1 :: -1]]
        a, b, out = (rng.choice(windows) for _ in range(3))
        if rng.random() < 0.5:
            expected, result = 2 * a - b, kirsch.evaluate("2 * a - b", {"a": a, "b": b}, out=out)
        else:
            expected, result = a @ b, kirsch.einsum("ik,kj->ij", a, b, out=out)
        np.testing.assert_array_equal(result, expected, err_msg=f"seed {seed}")
