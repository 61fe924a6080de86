"""Fused elementwise formulas, against numexpr, NumPy, OpenVINO and the same loop from g++."""

import itertools
import shutil
import subprocess
from dataclasses import dataclass
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np

import arrays
import formula_peers as peers
import from_c
from suite import Entry, Row, Suite, compile_entry, read_shapes
from timing import Contender

COLUMNS = 256
# For the first-level cache, the second, and memory.
LENGTHS = [4096, 65536, 16777216]


@dataclass
class Formula:
    name: str
    text: str
    other_shapes: str = ""  # Such as "b=[256] c=[n/256,1]".

    def shapes(self, length: int) -> dict[str, tuple[int, ...]]:
        shapes = dict.fromkeys(peers.operand_names(self.text), (length // COLUMNS, COLUMNS))
        for setting in self.other_shapes.split():
            name, shape = setting.split("=")
            shapes[name] = tuple(int(extent) for extent in eval(shape, {"n": length}))
        return shapes

    def source(self, length: int, dtype: str) -> str:
        shapes = self.shapes(length)
        subscripts = {
            n: "col" if len(s) == 1 else "row, 0" if s[1] == 1 else "row, col" for n, s in shapes.items()
        }
        body = peers.fold(self.text, lambda name: f"{name}[{subscripts[name]}]", str, peers.as_python)
        inputs = "".join(f"input {name}: {dtype}{list(shape)}\n" for name, shape in shapes.items())
        return f"{inputs}output result[row, col] = {body}\n"


def choose_lengths(suite: Suite) -> list[int]:
    options = suite.options
    drawn = 2 ** np.random.default_rng(options.seed).uniform(10, 24, options.random)
    lengths = [int(text) for text in options.shape if text.isdigit()] + [int(length) for length in drawn]
    return [max(1, length // COLUMNS) * COLUMNS for length in lengths] or LENGTHS


def choose_formulas(suite: Suite) -> list[Formula]:
    listed = [
        Formula(r["name"], r["expression"], r["other shapes"] or "") for r in read_shapes("elementwise")
    ]
    given = [Formula(text, text) for text in suite.options.shape if not text.isdigit()]
    return given or suite.select(listed, lambda formula: [formula.name])


def enter_libraries(
    suite: Suite, modules: dict[str, ModuleType], formula: str, operands: peers.Operands, out: np.ndarray
) -> list[Contender]:
    contenders = []
    if "numexpr" in modules:
        contenders.append(peers.enter_numexpr(modules["numexpr"], formula, operands, out))
    if "numpy" in modules:
        contenders.append(peers.enter_numpy(formula, operands))
    if "openvino" in modules and out.dtype == np.float32:  # It would compute f64 in f32.
        contenders.append(peers.enter_openvino(modules["openvino"], formula, operands, out, suite.threads))
    return contenders


def main() -> None:
    shape_help = "a length, or a formula to run instead of the listed ones; may be repeated"
    suite = Suite("elementwise", __doc__, shape_help, can_schedule=True, dtypes=("f32", "f64"))
    formulas = choose_formulas(suite)
    compiler = shutil.which("g++") and subprocess.check_output(["g++", "-dumpfullversion"], text=True).strip()
    modules = suite.load_peers("numexpr", "numpy", "openvino", builtin={"g++": compiler})
    _, copy_bytes = suite.measure_limits()
    for dtype in suite.dtypes:
        for length in choose_lengths(suite):
            out = arrays.empty((length // COLUMNS, COLUMNS), dtype)
            shapes = [formula.shapes(length) for formula in formulas]
            needed = sorted(set(itertools.chain.from_iterable(s.items() for s in shapes)))
            inputs = {key: arrays.random(key[1], seed, dtype) for seed, key in enumerate(needed)}
            sources = [peers.loop_source(f"loop{n}", f.text, shapes[n], out) for n, f in enumerate(formulas)]
            loops = peers.compile_loops("".join(sources)) if compiler and suite.wants("g++") else None
            for number, formula in enumerate(formulas):
                operands = {name: inputs[name, shape] for name, shape in shapes[number].items()}
                contenders = enter_libraries(suite, modules, formula.text, operands, out)
                if loops:
                    contenders += peers.enter_loop(loops, f"loop{number}", operands, out, suite.threads)
                suite.race(make_row(formula, dtype, operands, out, contenders, copy_bytes))
        suite.summarize()
    suite.finish()


def make_row(
    formula: Formula,
    dtype: str,
    operands: peers.Operands,
    out: np.ndarray,
    contenders: list[Contender],
    copy_bytes: float,
) -> Row:
    rows = arrays.some_indices(len(out))
    sample = {name: np.broadcast_to(a, out.shape)[rows].astype(np.float64) for name, a in operands.items()}
    expected = peers.enter_numpy(formula.text, sample).call()
    source, inputs = formula.source(out.size, dtype), list(operands.values())

    def enter_kirsch(name: str, options: dict[str, Any]) -> Entry:
        entry = compile_entry(name, source, inputs, out, **options)
        entry.from_c = from_c.enter(source, entry.kernel.schedule.chain, [*inputs, out])
        return entry

    return Row(
        group=formula.name,
        name=f"{formula.name} {out.size}",
        dtype=dtype,
        enter_kirsch=enter_kirsch,
        peers=contenders,
        find_fault=partial(arrays.find_fault, expected=expected, where=rows),
        outputs=[out],
        floors={"copy": sum(array.nbytes for array in [*inputs, out]) / copy_bytes},
    )


if __name__ == "__main__":
    main()
