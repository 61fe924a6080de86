"""The programs of examples/, as each peer writes them. Each function gives its contenders for one program."""

from collections.abc import Callable
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from onnx_graphs import Graph, Tensors, enter_graph
from suite import HELD_TO_AVX2
from timing import Contender


def enter_torch(torch: ModuleType, program: str, arrays: dict[str, np.ndarray]) -> list[Contender]:
    torch.set_grad_enabled(False)
    nn = torch.nn.functional
    t = SimpleNamespace(**{name: torch.from_numpy(array) for name, array in arrays.items()})
    calls: dict[str, Callable[[], Any]] = {}
    match program:
        case "adam":

            def adam() -> Any:
                m2, v2 = torch.lerp(t.m, t.g, 0.1), torch.mul(t.v, 0.999).addcmul_(t.g, t.g, value=0.001)
                return m2, v2, torch.addcdiv(t.p, m2, v2.sqrt().add_(1e-8), value=-t.rate.item())

            calls["torch"] = adam
        case "attention":
            calls["torch-sdpa"] = lambda: nn.scaled_dot_product_attention(t.q[None], t.k[None], t.v[None])[0]
        case "conv_relu_pool":
            image = t.image.permute(0, 3, 1, 2)
            filters = t.filters.permute(3, 2, 0, 1).contiguous(memory_format=torch.channels_last)
            calls["torch"] = lambda: nn.max_pool2d(
                nn.conv2d(image, filters, t.bias, padding=1).relu_(), 2
            ).permute(0, 2, 3, 1)
        case "dense":
            calls["torch"] = lambda: nn.gelu(torch.addmm(t.b, t.x, t.w))
        case "distances":
            calls["torch"] = lambda: torch.cdist(t.a, t.b, p=1)
        case "layernorm":
            calls["torch"] = lambda: nn.layer_norm(t.x + t.skip, t.gain.shape, t.gain, t.bias, 1e-5)
        case "softmax":
            calls["torch"] = lambda: torch.softmax(t.x, 1)
    return [Contender(name, call) for name, call in calls.items()]


def enter_scipy(program: str, arrays: dict[str, np.ndarray]) -> list[Contender]:
    from scipy.spatial.distance import cdist

    if program != "distances":
        return []
    a, b = (arrays[name].astype(np.float64) for name in "ab")  # cdist has f64 only.
    out = np.empty((len(a), len(b)))
    return [Contender("scipy", lambda: cdist(a, b, "cityblock", out=out))]


# Graphs in ONNX's text form. Inputs and constants have their names in the .kir file.
ONNX_GRAPHS = {
    "adam": {
        "onnxruntime": """
            b1 = Constant<value = float {0.9}>()  c1 = Constant<value = float {0.1}>()
            b2 = Constant<value = float {0.999}>()  c2 = Constant<value = float {0.001}>()
            epsilon = Constant<value = float {0.00000001}>()
            m0 = Mul(m, b1)  m1 = Mul(g, c1)  m2 = Add(m0, m1)
            v0 = Mul(v, b2)  gg = Mul(g, g)  v1 = Mul(gg, c2)  v2 = Add(v0, v1)
            root = Sqrt(v2)  below = Add(root, epsilon)  above = Mul(m2, rate)
            step = Div(above, below)  p2 = Sub(p, step)"""
    },
    "attention": {
        "onnxruntime": """
            zero = Constant<value = int64[1] {0}>()
            q4 = Unsqueeze(q, zero)  k4 = Unsqueeze(k, zero)  v4 = Unsqueeze(v, zero)
            y4 = Attention(q4, k4, v4)  y = Squeeze(y4, zero)"""
    },
    "conv_relu_pool": {
        "onnxruntime": """
            x = Transpose<perm = [0, 3, 1, 2]>(image)  w = Transpose<perm = [3, 2, 0, 1]>(filters)
            c = Conv<pads = [1, 1, 1, 1]>(x, w, bias)  r = Relu(c)
            p = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(r)  y = Transpose<perm = [0, 2, 3, 1]>(p)"""
    },
    "dense": {"onnxruntime": "t = MatMul(x, w)  u = Add(t, b)  y = Gelu(u)"},
    "layernorm": {
        "onnxruntime": "t = Add(x, skip)  y = LayerNormalization(t, gain, bias)",
        "onnxruntime-skip": "y = com.microsoft.SkipLayerNormalization<epsilon = 1e-5>(x, skip, gain, bias)",
    },
    "softmax": {"onnxruntime": "y = Softmax(x)"},
}


def enter_onnxruntime(
    program: str, inputs: Tensors, constants: Tensors, outputs: Tensors, threads: int
) -> list[Contender]:
    graphs = ONNX_GRAPHS.get(program, {})
    return [
        enter_graph(name, Graph(body, inputs, constants, outputs), threads) for name, body in graphs.items()
    ]


def define_in_halide(hl: ModuleType, program: str, source: Any, shape: tuple[int, ...]) -> Any:
    x, y, result = hl.Var("x"), hl.Var("y"), hl.Func("result")
    if program == "blur":
        rows = hl.Func("rows")
        rows[x, y] = (source[x, y] + source[x + 1, y] + source[x + 2, y]) / 3
        result[x, y] = (rows[x, y] + rows[x, y + 1] + rows[x, y + 2]) / 3
    else:
        k, least = hl.RDom([(0, shape[0])]), hl.Func("least")
        least[x, y] = hl.f32(np.finfo(np.float32).max.item())
        least[x, y] = hl.min(least[x, y], source[k.x, y] + source[x, k.x])
        result[x, y] = least[x, y]
    return result


def enter_halide(
    hl: ModuleType, program: str, array: np.ndarray, out: np.ndarray, threads: int
) -> list[Contender]:
    if program not in ("blur", "min_plus"):
        return []
    target = hl.Target("x86-64-linux-sse41-avx-avx2-fma-f16c") if HELD_TO_AVX2 else hl.get_host_target()

    def enter(autoscheduler: str) -> Contender:
        hl.load_plugin(
            str(next(Path(hl.__file__).parent.glob(f"lib*/libautoschedule_{autoscheduler.lower()}.so")))
        )
        source = hl.ImageParam(hl.Float(32), 2, "source")
        source.set_estimates([(0, extent) for extent in reversed(array.shape)])
        result = define_in_halide(hl, program, source, array.shape)
        result.set_estimates([(0, extent) for extent in reversed(out.shape)])
        pipeline = hl.Pipeline(result)
        pipeline.apply_autoscheduler(
            target, hl.AutoschedulerParams(autoscheduler, {"parallelism": str(threads)})
        )
        call, buffers = pipeline.compile_to_callable([source], target), (hl.Buffer(array), hl.Buffer(out))
        return Contender(f"halide-{autoscheduler.lower()}", lambda: call(*buffers), lambda: out)

    return [enter("Adams2019"), enter("Mullapudi2016")]
