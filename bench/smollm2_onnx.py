"""Writes SmolLM2 in ONNX, with MatMulNBits in blocks of 32, and logits for the last position only."""

from pathlib import Path

import numpy as np
import onnx
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

from onnx_graphs import parse_model
from smollm2_gguf import read_json, read_weights

# As ONNX Runtime's own model builder writes a layer, with its fused operators. x{n} is x{n}a + x{n}b.
FUSED_LAYER = """
n{n}, "", "", x{n} = com.microsoft.SkipSimplifiedLayerNormalization<epsilon = {rms_norm_eps}>
    (x{n}a, x{n}b, input_layernorm{n})
qkv{n} = MatMul(n{n}, qkv_proj{n})
a{n}, new_key{n}, new_value{n} = com.microsoft.GroupQueryAttention
    <num_heads = {num_attention_heads}, kv_num_heads = {num_key_value_heads}, do_rotary = 1>
    (qkv{n}, "", "", key{n}, value{n}, last, length, cosine, sine)
o{n} = MatMul(a{n}, o_proj{n})
m{n}, "", "", x{next}a = com.microsoft.SkipSimplifiedLayerNormalization<epsilon = {rms_norm_eps}>
    (x{n}, o{n}, post_attention_layernorm{n})
g{n} = MatMul(m{n}, gate_proj{n})  u{n} = MatMul(m{n}, up_proj{n})
s{n} = Sigmoid(g{n})  silu{n} = Mul(g{n}, s{n})  h{n} = Mul(silu{n}, u{n})
x{next}b = MatMul(h{n}, down_proj{n})
"""
FUSED_NETWORK = """
x0a = Gather(embeddings, ids)  x0b = Sub(x0a, x0a)
{layers}
normed = com.microsoft.SkipSimplifiedLayerNormalization<epsilon = {rms_norm_eps}>(x{n}a, x{n}b, norm)
logits = MatMul(normed, head)
"""


def keep_last_position(model: onnx.ModelProto) -> None:
    graph = model.graph
    place, head = next((n, node) for n, node in enumerate(graph.node) if node.output[0] == "logits")
    bounds = {"last_start": -1, "last_end": np.iinfo(np.int64).max, "last_axis": 1}
    graph.initializer.extend(onnx.numpy_helper.from_array(np.array([v]), name) for name, v in bounds.items())
    graph.node.insert(place, onnx.helper.make_node("Slice", [head.input[0], *bounds], ["last_position"]))
    head.input[0] = "last_position"
    graph.output[0].type.tensor_type.shape.dim[1].dim_value = 1


def write_quantised(model: onnx.ModelProto, path: Path) -> None:
    keep_last_position(model)
    quantiser = MatMulNBitsQuantizer(model, bits=4, block_size=32, is_symmetric=True, accuracy_level=4)
    quantiser.process()
    onnx.save(quantiser.model.model, path)


def fused_model() -> onnx.ModelProto:
    config, weights = read_json("config.json"), read_weights()
    layers, depth = config["num_hidden_layers"], config["hidden_size"] // config["num_attention_heads"]
    frequency = config["rope_theta"] ** -(np.arange(0, depth, 2) / depth)
    angles = np.outer(np.arange(config["max_position_embeddings"]), frequency)
    embeddings = weights["model.embed_tokens.weight"]
    constants = {"embeddings": embeddings, "head": embeddings.T, "norm": weights["model.norm.weight"]}
    constants |= {"cosine": np.cos(angles).astype(np.float32), "sine": np.sin(angles).astype(np.float32)}
    for n in range(layers):
        own = {name.split(".")[-2]: w.T for name, w in weights.items() if f".layers.{n}." in name}
        own["qkv_proj"] = np.hstack([own.pop(f"{part}_proj") for part in "qkv"])
        constants |= {f"{name}{n}": w for name, w in own.items()}

    body = "".join(FUSED_LAYER.format(n=n, next=n + 1, **config) for n in range(layers))
    cache_type = f"float[1, {config['num_key_value_heads']}, room, {depth}]"
    caches = [f"{part}{n}" for n in range(layers) for part in ("key", "value")]
    inputs = ["int64[1, count] ids, int32[1] last, int32 length", *(f"{cache_type} {c}" for c in caches)]
    outputs = [f"float[1, count, {len(embeddings)}] logits", *(f"{cache_type} new_{c}" for c in caches)]
    network = FUSED_NETWORK.format(layers=body, n=layers, **config)
    return parse_model(", ".join(inputs), ", ".join(outputs), network, constants)
