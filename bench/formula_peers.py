"""An elementwise formula, as each peer wants it."""

import ast
import ctypes
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from suite import HELD_TO_AVX2
from timing import Contender

OPERATORS = {
    ast.Add: ("add", "+"),
    ast.Sub: ("subtract", "-"),
    ast.Mult: ("multiply", "*"),
    ast.Div: ("divide", "/"),
    ast.Pow: ("power", "**"),
    ast.Gt: ("greater", ">"),
    ast.Lt: ("less", "<"),
}
SYMBOLS = dict(OPERATORS.values())
Operands = dict[str, np.ndarray]


def fold(
    formula: str, name: Callable[[str], Any], number: Callable[[float], Any], apply: Callable[..., Any]
) -> Any:
    """Builds a formula bottom up. An operator is applied under NumPy's name for it."""

    def visit(node: ast.expr) -> Any:
        match node:
            case ast.Name(id=text):
                return name(text)
            case ast.Constant(value=value):
                return number(value)
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return apply("negative", visit(operand))
            case (
                ast.BinOp(left=left, op=op, right=right)
                | ast.Compare(left=left, ops=[op], comparators=[right])
            ):
                return apply(OPERATORS[type(op)][0], visit(left), visit(right))
            case ast.Call(func=ast.Name(id=function), args=arguments):
                return apply(function, *map(visit, arguments))
        raise ValueError(f"the benchmark cannot translate {ast.unparse(node)}")

    return visit(ast.parse(formula, mode="eval").body)


def operand_names(formula: str) -> list[str]:
    return sorted(fold(formula, lambda name: {name}, lambda _: set(), lambda _, *names: set().union(*names)))


def as_python(function: str, *arguments: str) -> str:
    if function in SYMBOLS:
        return f"({arguments[0]} {SYMBOLS[function]} {arguments[1]})"
    return f"(-{arguments[0]})" if function == "negative" else f"{function}({', '.join(arguments)})"


def enter_numpy(formula: str, operands: Operands) -> Contender:
    code, names = compile(formula, "formula", "eval"), vars(np) | operands
    return Contender("numpy", lambda: eval(code, names))


def enter_numexpr(numexpr: ModuleType, formula: str, operands: Operands, out: np.ndarray) -> Contender:
    # numexpr reads a literal with a point as f64 and would compute in that, so those become typed operands.
    values = dict(operands)

    def number(value: float) -> str:
        if isinstance(value, int):
            return str(value)
        values[name := f"constant{len(values)}"] = np.array(value, out.dtype)
        return name

    text = fold(formula, str, number, as_python)
    program = numexpr.NumExpr(text, [(name, numexpr.necompiler.getType(v)) for name, v in values.items()])
    arguments = list(values.values())
    return Contender("numexpr", lambda: program(*arguments, out=out, ex_uses_vml=numexpr.use_vml))


def enter_openvino(
    ov: ModuleType, formula: str, operands: Operands, out: np.ndarray, threads: int
) -> Contender:
    ops = ov.opset13
    inputs = {name: ops.parameter(array.shape, np.float32) for name, array in operands.items()}
    result = fold(
        formula,
        inputs.__getitem__,
        lambda value: ops.constant(np.float32(value)),
        lambda function, *arguments: getattr(ops, "select" if function == "where" else function)(*arguments),
    )
    settings = {
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",
        "ENABLE_CPU_PINNING": False,
    }
    request = (
        ov.Core()
        .compile_model(ov.Model(result, list(inputs.values())), "CPU", settings)
        .create_infer_request()
    )
    for position, array in enumerate(operands.values()):
        request.set_input_tensor(position, ov.Tensor(array, shared_memory=True))
    request.set_output_tensor(0, ov.Tensor(out, shared_memory=True))
    return Contender("openvino", lambda: request.infer(share_inputs=True, share_outputs=True), lambda: out)


def as_cpp(function: str, *arguments: str) -> str:
    if function == "where":
        return "({} ? {} : {})".format(*arguments)
    return as_python("pow" if function == "power" else function, *arguments)


def loop_source(symbol: str, formula: str, shapes: dict[str, Sequence[int]], out: np.ndarray) -> str:
    """C++ for `symbol(arrays)` and `symbol_omp(arrays)`, where `arrays` is the operands, then the output."""
    rows, columns = out.shape
    if all(tuple(shape) == out.shape for shape in shapes.values()):
        loops, here, offsets = f"for (long r = 0; r < {out.size}; ++r)", "r", dict.fromkeys(shapes, "r")
    else:
        loops = f"for (long r = 0; r < {rows}; ++r) for (long s = 0; s < {columns}; ++s)"
        here = f"r * {columns} + s"
        offsets = {n: "s" if len(s) == 1 else "r" if s[1] == 1 else here for n, s in shapes.items()}
    loads = "".join(f"const T {name}_ = {name}[{offset}]; " for name, offset in offsets.items())
    body = fold(formula, lambda name: f"{name}_", lambda value: f"T({value})", as_cpp)
    pointers = "".join(f"T* {name} = (T*)arrays[{n}]; " for n, name in enumerate([*shapes, "out"]))
    pragmas = {
        "": "omp simd" if here == "r" else "GCC ivdep",
        "_omp": "omp parallel for" + " simd" * (here == "r"),
    }
    # The inner loop of a nest needs its own promise that the arrays do not overlap.
    loops = loops.replace(") for", ")\n#pragma omp simd\nfor")
    return "".join(
        f'extern "C" void {symbol}{suffix}(void** arrays) {{\n'
        f"using T = {'float' if out.dtype == np.float32 else 'double'}; {pointers}\n"
        f"#pragma {pragma}\n{loops} {{ {loads}out[{here}] = {body}; }}\n}}\n"
        for suffix, pragma in pragmas.items()
    )


def compile_loops(source: str) -> ctypes.CDLL:
    march = "-march=haswell" if HELD_TO_AVX2 else "-march=native"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "loops.cc").write_text("#include <math.h>\n" + source)
        # Linking is a step of its own: with -ffast-math it would make the whole process flush subnormals.
        for arguments in (
            ["-O3", march, "-ffast-math", "-fPIC", "-c", "loops.cc"],
            ["-shared", "loops.o", "-lmvec", "-o", "loops.so"],
        ):
            subprocess.run(["g++", "-fopenmp", *arguments], cwd=folder, check=True)
        return ctypes.CDLL(str(Path(folder, "loops.so")))


def enter_loop(
    library: ctypes.CDLL, symbol: str, operands: Operands, out: np.ndarray, threads: int
) -> list[Contender]:
    arrays = (ctypes.c_void_p * (len(operands) + 1))(*(a.ctypes.data for a in [*operands.values(), out]))

    def enter(name: str, function: Any) -> Contender:
        return Contender(name, lambda: function(arrays), lambda: out, takes_pointers=True)

    serial = [enter("g++", library[symbol])]
    return serial if threads == 1 else [*serial, enter("g++-omp", library[symbol + "_omp"])]
