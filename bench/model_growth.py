"""How the time to load and compile an ONNX model grows with its nodes."""

from collections.abc import Callable
from functools import partial

import numpy as np

import arrays
import kirsch.onnx
import timing
from network_runtimes import open_session
from onnx_graphs import parse_model
from suite import Suite

NODE_COUNTS = [300, 3000, 30_000]
WIDTH = 32
# Each makes x{m} from x{n}, with weights of its own.
LAYERS = {
    "elementwise": "a{n} = Mul(x{n}, b{n})  s{n} = Sin(a{n})  x{m} = Add(s{n}, x{n})",
    "dense": "p{n} = MatMul(x{n}, w{n})  a{n} = Add(p{n}, x{n})  x{m} = LayerNormalization(a{n}, ones)",
    "convolutions": "c{n} = Conv<pads = [1, 1]>(x{n}, k{n})  r{n} = Tanh(c{n})  x{m} = Add(r{n}, x{n})",
    "recurrences": "c{n} = CumSum(x{n}, axis)  s{n} = Softmax(c{n})  x{m} = Add(s{n}, b{n})",
    "cuts": "v{n}, i{n} = TopK(x{n}, width)  s{n} = Sin(v{n})  x{m} = Add(s{n}, b{n})",
}
SHARED = {"axis": np.array(1), "width": np.array([WIDTH]), "ones": np.ones(WIDTH, np.float32)}
WEIGHTS = {"b": [WIDTH], "w": [WIDTH, WIDTH], "k": [WIDTH, WIDTH, 3]}


def model_of(layer: str, count: int) -> bytes:
    rng = np.random.default_rng(1)
    body = " ".join(layer.format(n=n, m=n + 1) for n in range(count))
    constants = {name: array for name, array in SHARED.items() if name in layer}
    for name, shape in WEIGHTS.items():
        for n in range(count if f", {name}{{n}}" in layer else 0):
            constants[f"{name}{n}"] = (rng.standard_normal(shape) / count).astype(np.float32)
    return parse_model(
        f"float[1, {WIDTH}, {WIDTH}] x0", f"float[] x{count}", body, constants
    ).SerializeToString()


def measure(name: str, suite: Suite) -> None:
    inputs = {"x0": np.random.default_rng(2).standard_normal([1, WIDTH, WIDTH], np.float32)}
    for nodes in NODE_COUNTS:
        model = model_of(LAYERS[name], nodes // 3)
        (result,), seconds = timing.timed(lambda: kirsch.onnx.load(model, suite.threads).run(inputs))  # noqa: B023
        expected = open_session(model, 1).run(None, inputs)[0]
        if fault := arrays.find_fault(result, expected):
            suite.record_failure(f"{name}, {nodes} nodes", fault)
        else:
            suite.record_measure(f"{name}, {nodes} nodes: load and first run", seconds, "s")


GROUPS: dict[str, Callable[[Suite], None]] = {f"onnx_{name}": partial(measure, name) for name in LAYERS}
