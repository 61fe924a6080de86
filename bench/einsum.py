"""Contractions, against numpy.einsum(optimize=True), PyTorch and TBLIS. Every result is row-major."""

import math
from dataclasses import dataclass
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np

import arrays
import kirsch
from suite import Entry, Row, Suite, read_shapes
from timing import Contender, timed


@dataclass
class Contraction:
    group: str
    subscripts: str
    sizes: dict[str, int]


def parse_contraction(group: str, text: str) -> Contraction:
    subscripts, *settings = text.split()
    return Contraction(
        group, subscripts, {name: int(size) for name, size in (s.split("=") for s in settings)}
    )


def draw_contraction(generator: np.random.Generator) -> Contraction:
    """Two operands, with one to three indices in each of a matmul's roles, in any order."""
    while True:
        letters = iter("abcdefghi")
        rows, columns, summed = ([next(letters) for _ in range(generator.integers(1, 4))] for _ in range(3))
        sizes = {name: int(2 ** generator.uniform(2, 8)) for name in rows + columns + summed}
        terms = ["".join(generator.permutation(t)) for t in (rows + summed, summed + columns, rows + columns)]
        largest = max(math.prod(sizes[name] for name in term) for term in terms)
        if 1e6 <= math.prod(sizes.values()) <= 1e9 and largest <= 1e7:
            return Contraction("random", "{},{}->{}".format(*terms), sizes)


def choose_contractions(suite: Suite) -> list[Contraction]:
    generator = np.random.default_rng(suite.options.seed)
    extra = [parse_contraction("given", text) for text in suite.options.shape]
    extra += [draw_contraction(generator) for _ in range(suite.options.random)]
    listed = [parse_contraction(r["group"], f"{r['subscripts']} {r['sizes']}") for r in read_shapes("einsum")]
    return extra or suite.select(listed, lambda contraction: [contraction.group])


def enter_peers(
    modules: dict[str, ModuleType], subscripts: str, operands: list[np.ndarray], out: np.ndarray
) -> list[Contender]:
    contenders = []
    if "numpy" in modules:
        einsum = partial(np.einsum, subscripts, *operands, optimize=True)
        contenders.append(Contender("numpy", lambda: np.asarray(einsum(), order="C")))
    if torch := modules.get("torch"):
        tensors = [torch.from_numpy(operand) for operand in operands]
        contenders.append(Contender("torch", lambda: torch.einsum(subscripts, *tensors).contiguous()))
    if tblis := modules.get("pytblis"):
        contenders.append(Contender("pytblis", lambda: tblis.einsum(subscripts, *operands, out=out)))
    return contenders


def make_row(
    contraction: Contraction, dtype: str, modules: dict[str, ModuleType], limits: tuple[float, float]
) -> Row:
    subscripts, sizes = contraction.subscripts, contraction.sizes
    *terms, result = subscripts.replace("->", ",").split(",")
    operands = [arrays.random([sizes[name] for name in term], seed, dtype) for seed, term in enumerate(terms)]
    out = arrays.empty([sizes[name] for name in result], dtype)
    expected = np.einsum(subscripts, *(operand.astype(np.float64) for operand in operands), optimize=True)

    def enter_kirsch(name: str, _: dict[str, Any]) -> Entry:
        def call() -> Any:
            return kirsch.einsum(subscripts, *operands, out=out)

        out.fill(0)  # Its page faults are no part of compiling.
        first, second = timed(call)[1], timed(call)[1]
        return Entry(Contender(name, call, is_peer=False), max(0, first - second) * 1e3)

    f32_flops, copy_bytes = limits
    floors = {"copy": sum(array.nbytes for array in [*operands, out]) / copy_bytes}
    if len(operands) == 2:  # With more, the work depends on the order of contraction.
        floors["peak"] = 2 * math.prod(sizes.values()) / (f32_flops * 4 / out.itemsize)
    return Row(
        group=contraction.group,
        name=subscripts,
        dtype=dtype,
        enter_kirsch=enter_kirsch,
        peers=enter_peers(modules, subscripts, operands, out),
        find_fault=partial(arrays.find_fault, expected=expected),
        outputs=[out],
        floors=floors,
    )


def main() -> None:
    suite = Suite(
        "einsum", __doc__, "such as 'ij,jk->ik i=8 j=9 k=10'; may be repeated", dtypes=("f32", "f64")
    )
    contractions = choose_contractions(suite)
    modules = suite.load_peers("numpy", "torch", "pytblis")
    limits = suite.measure_limits()
    for dtype in suite.dtypes:
        for contraction in contractions:
            suite.race(make_row(contraction, dtype, modules, limits))
        suite.summarize()
    suite.finish()


if __name__ == "__main__":
    main()
