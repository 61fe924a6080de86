"""What release 0.2 stored. The samples are never made again."""

import json
import pickle
import re
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose

import kirsch
import kirsch.onnx

SAMPLES = Path(__file__).parents[2] / "test/released/samples/0.2"
TYPES = {"f16": "f2", "f32": "f4", "c64": "c8", "u8": "u1", "i8": "i1"}
PRODUCT = "output y[m, n] = sum[k](a[m, k] * b[k, n])"


class Program(NamedTuple):
    source: str
    expected: Callable
    steps: str = ""  # Those that were taken by hand, before the tuner's.
    threads: int = 1
    math: str = "default"


def product(a, b):
    return a.astype(complex) @ b


def diffused(a):
    for _ in range(20):
        a = (a + np.pad(a[:-1], [(1, 0), (0, 0)])) / 2
    return a


PROGRAMS = {
    "arrange": Program(
        "input a: f32[64, 8]\ninput b: f32[8, 64]\ninput c: f32[64, 8]\n"
        "output y[i, l] = sum[j, k](a[i, j] * b[j, k] * c[k, l])",
        lambda a, b, c: a @ b @ c,
    ),
    "dynamic": Program(f"dynamic M = 64\ninput a: f32[M, 48]\nconst b: f32[48, 40]\n{PRODUCT}", product),
    "narrow": Program(f"input a: u8[32, 128]\nconst b: i8[128, 48]\n{PRODUCT}", product),
    "convert": Program(
        f"input a: f32[64, 128]\ninput b: f16[128, 48]\n{PRODUCT}",
        product,
        'narrow().tile(n=16).move("b", "l1", convert=True).',
    ),
    "complex": Program(f"input a: c64[32, 32]\nconst b: c64[32, 32]\n{PRODUCT}", product),
    "threads": Program(
        f"input a: f32[96, 64]\ninput b: f32[64, 96]\n{PRODUCT}",
        product,
        "tile(m=24, parallel=True, threads=2).tile(m=2, n=8, unroll=2, peel=True).",
        threads=3,
    ),
    "winograd": Program(
        "input a: f32[18, 18, 32]\nconst b: f32[3, 3, 32, 32]\n"
        "output y[h < 16, v < 16, f] = sum[r, s, c](a[h + r, v + s, c] * b[r, s, c, f])",
        lambda a, b: np.einsum("hvcrs,rscf->hvf", sliding_window_view(a, (3, 3), (0, 1)), b),
        math="fast",
    ),
    "regions": Program(
        "input a: f32[128, 128]\noutput y[i < 128, j < 128] = a[(i + 1) % 128, j] + a[i, (j + 127) % 128]",
        lambda a: np.roll(a, -1, 0) + np.roll(a, 1, 1),
    ),
    "sweep": Program(
        "input a: f32[128, 128]\ninput b: f32[128, 128]\noutput y[i, j] = sum[k <= i](a[i, k] * b[k, j])",
        lambda a, b: np.tril(a) @ b,
    ),
    "recur": Program(
        "input a: f32[200, 200]\n"
        "let u[t < 21, i, j] = where(t == 0, a[i, j], (u[t - 1, i, j] + pad(u[t - 1, i - 1, j], 0)) / 2)\n"
        "output y[i, j] = u[20, i, j]",
        diffused,
        "recur(steps=10, wave=8, strip=64).",
    ),
    "scatter": Program(
        "input a: u8[10000]\noutput y[k < 256] = sum[i](a[i] == k)", lambda a: np.bincount(a, minlength=256)
    ),
}


def arrays_for(source, kind):
    """The stored chains depend on the constants' ranges, so these values stay."""
    arrays = {}
    for name, type_name, shape in re.findall(rf"{kind} (\w): (\w+)\[(.*)\]", source):
        extents = [int(extent) for extent in shape.replace("M", "64").split(",")]
        values = np.arange(np.prod(extents)).reshape(extents) * 5 % 7
        arrays[name] = (values * (1 + 2j) if type_name == "c64" else values).astype(TYPES[type_name])
    return arrays


def assert_computes(kernel, program):
    inputs = arrays_for(program.source, "input")
    expected = program.expected(**inputs, **arrays_for(program.source, "const"))
    assert_allclose(kernel(**inputs), expected, rtol=1e-4)


def unpickled(name):
    return pickle.loads((SAMPLES / f"{name}.pickle").read_bytes())


@kirsch.jit(math="strict")
def doubled(x):
    """A sample names this function."""
    return 2 * x


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_tuned_schedule_is_found_and_its_chain_replays(name, tmp_path):
    program, chain = PROGRAMS[name], json.loads((SAMPLES / "chains.json").read_text())[name]
    options = {"constants": arrays_for(program.source, "const"), "target": SAMPLES / "target.json"}
    options |= {"threads": program.threads, "math": program.math}
    database = shutil.copy(SAMPLES / "tuned.db", tmp_path)
    for cache, schedule in [(database, f"{program.steps}search()"), ("off", chain)]:
        kernel = kirsch.compile(program.source, cache=cache, schedule=schedule, **options)
        assert kernel.schedule.chain == chain
        assert_computes(kernel, program)


@pytest.mark.parametrize("name", ["complex", "dynamic"])
def test_a_pickled_kernel_holds_its_target_file(name):
    kernel = unpickled(name)
    assert kernel.schedule.chain == json.loads((SAMPLES / "chains.json").read_text())[name]
    assert_computes(kernel, PROGRAMS[name])


def test_pickled_functions_and_sessions():
    dot, decorated = unpickled("jitted")
    assert dot(np.eye(2), np.ones(2)).tolist() == [1, 1] and dot._options["math"] == "strict"
    assert decorated(np.ones(2)).tolist() == [2, 2]
    session, options = unpickled("session")
    assert session.run(None, {"x": np.float32([1, 2])})[0].tolist() == [4, 6]
    assert options.intra_op_num_threads == 3


@pytest.mark.parametrize("load", [kirsch._load_jitted, kirsch.onnx._load_model])
def test_a_pickle_of_a_later_version_is_refused(load):
    with pytest.raises(kirsch.Error, match="has version 2, and this Kirsch reads 1; upgrade it"):
        load(2, "anything", {}, "more")
