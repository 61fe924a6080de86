"""The programs of examples/, against ONNX Runtime, PyTorch, SciPy and Halide."""

import math
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

import arrays
import program_peers as peers
from kir_files import Program, parse_shape
from suite import HELD_TO_AVX2, Row, Suite, compile_entry
from timing import Contender

# Vector operations for each point of the index space, and its indices. An FMA is one operation.
VECTOR_WORK = {
    "attention": (2, "HSSD"),
    "conv_relu_pool": (9, "HWCF"),
    "dense": (1, "MKN"),
    "distances": (3, "MND"),  # Subtract, clear the sign, add.
    "min_plus": (3, "NNN"),  # Add, take the lesser, and one more so that a NaN is kept.
}


def softmax(x: np.ndarray) -> np.ndarray:
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def define(
    program: str, tensors: dict[str, np.ndarray]
) -> tuple[tuple[int, ...], Any, dict[str, np.ndarray]]:
    """The outputs' shape, a sample of their elements, and each output's values there, in f64."""
    t = SimpleNamespace(**{name: array.astype(np.float64) for name, array in tensors.items()})
    match program:
        case "adam":
            m2, v2 = 0.9 * t.m + 0.1 * t.g, 0.999 * t.v + 0.001 * t.g**2
            return t.p.shape, ..., {"m2": m2, "v2": v2, "p2": t.p - t.rate * m2 / (np.sqrt(v2) + 1e-8)}
        case "attention":
            i = arrays.some_indices(t.q.shape[1])
            scores = t.q[:, i] @ t.k.swapaxes(1, 2) / math.sqrt(t.q.shape[2])
            return t.q.shape, np.s_[:, i], {"y": softmax(scores) @ t.v}
        case "blur":
            height, width = (extent - 2 for extent in t.image.shape)
            i = arrays.some_indices(height)
            return (
                (height, width),
                i,
                {"y": sum(t.image[i + r, s : s + width] for r, s in np.ndindex(3, 3)) / 9},
            )
        case "conv_relu_pool":
            _, height, width, _ = t.image.shape
            padded = np.pad(t.image, [(0, 0), (1, 1), (1, 1), (0, 0)])
            taps = (padded[:, r : r + height, s : s + width] @ t.filters[r, s] for r, s in np.ndindex(3, 3))
            x = np.maximum(sum(taps) + t.bias, 0)
            y = np.max([x[:, r : height - 1 + r : 2, s : width - 1 + s : 2] for r, s in np.ndindex(2, 2)], 0)
            return y.shape, ..., {"y": y}
        case "dense":
            i = arrays.some_indices(len(t.x))
            x = t.x[i] @ t.w + t.b
            return (len(t.x), len(t.b)), i, {"y": x / 2 * (1 + np.vectorize(math.erf)(x / math.sqrt(2)))}
        case "distances":
            i = arrays.some_indices(len(t.a))
            return (len(t.a), len(t.b)), i, {"y": np.abs(t.a[i, None] - t.b).sum(2)}
        case "layernorm":
            x = t.x + t.skip
            y = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5) * t.gain + t.bias
            return y.shape, ..., {"y": y}
        case "min_plus":
            i = arrays.some_indices(len(t.d))
            return t.d.shape, i, {"y": (t.d[i, :, None] + t.d).min(1)}
        case "softmax":
            i = arrays.some_indices(len(t.x))
            return t.x.shape, i, {"y": softmax(t.x[i])}
    raise ValueError(f"the benchmark has no definition of {program}")


def make_row(
    program: Program, modules: dict[str, ModuleType], threads: int, limits: tuple[float, float]
) -> Row:
    inputs, constants = program.make_tensors("input"), program.make_tensors("const")
    if program.name == "adam":
        np.abs(inputs["v"], out=inputs["v"])
    shape, where, expected = define(program.name, inputs | constants)
    outputs = {name: arrays.empty(shape) for name in expected}
    first_input, first_output = next(iter(inputs.values())), next(iter(outputs.values()))

    contenders: list[Contender] = []
    # ONNX Runtime cannot be held to AVX2, and it would hold the whole S×S matrix of a long attention.
    if "onnxruntime" in modules and not HELD_TO_AVX2 and program.sizes.get("S", 0) <= 2048:
        contenders += peers.enter_onnxruntime(program.name, inputs, constants, outputs, threads)
    if "torch" in modules:
        contenders += peers.enter_torch(modules["torch"], program.name, inputs | constants)
    if "scipy" in modules:
        contenders += peers.enter_scipy(program.name, inputs)
    if "halide" in modules:
        contenders += peers.enter_halide(modules["halide"], program.name, first_input, first_output, threads)

    def find_fault(result: Any) -> str:
        pairs = zip(result if isinstance(result, tuple) else [result], expected.values(), strict=True)
        return "".join(arrays.find_fault(actual, values, where) for actual, values in pairs)

    f32_flops, copy_bytes = limits
    floors = {"copy": sum(array.nbytes for array in (inputs | constants | outputs).values()) / copy_bytes}
    if program.name in VECTOR_WORK:
        operations, indices = VECTOR_WORK[program.name]
        floors["peak"] = operations * math.prod(program.sizes[name] for name in indices) / (f32_flops / 2)
    out = tuple(outputs.values()) if len(outputs) > 1 else first_output
    settings = {"sizes": program.sizes, "constants": constants}
    return Row(
        group=program.name,
        name=program.label,
        enter_kirsch=lambda name, options: compile_entry(
            name, program.source, list(inputs.values()), out, **settings, **options
        ),
        peers=contenders,
        find_fault=find_fault,
        outputs=list(outputs.values()),
        floors=floors,
    )


def choose_programs(suite: Suite) -> list[Program]:
    names = [
        "adam",
        "attention",
        "blur",
        "conv_relu_pool",
        "dense",
        "distances",
        "layernorm",
        "min_plus",
        "softmax",
    ]
    listed = [Program("examples", name) for name in names]
    listed.append(Program("examples", "attention", {"H": 2, "S": 8192}))
    listed = suite.select(listed, lambda program: [program.name])
    extra = [parse_shape("examples", text) for text in suite.options.shape]
    generator = np.random.default_rng(suite.options.seed)
    for _ in range(suite.options.random):
        extra.append(listed[generator.integers(len(listed))].resized(generator))
    return extra or listed


def main() -> None:
    suite = Suite("programs", __doc__, "such as 'dense M=64 K=512'; may be repeated", can_schedule=True)
    programs = choose_programs(suite)
    modules = suite.load_peers("onnxruntime", "torch", "scipy", "halide")
    if HELD_TO_AVX2:
        suite.write("# onnxruntime cannot be held to AVX2, and is left out")
    limits = suite.measure_limits()
    for program in programs:
        suite.race(make_row(program, modules, suite.threads, limits))
    suite.finish()


if __name__ == "__main__":
    main()
