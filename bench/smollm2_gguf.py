"""Writes SmolLM2 as a GGUF file."""

import ctypes
import json
import tempfile
from pathlib import Path
from typing import Any

import gguf
import llama_cpp
import numpy as np
from safetensors.torch import load_file

from network_models import SMOLLM2, download


def read_json(name: str) -> Any:
    return json.loads(download(SMOLLM2, name).read_text())


def read_weights() -> dict[str, np.ndarray]:
    return {name: t.float().numpy() for name, t in load_file(download(SMOLLM2, "model.safetensors")).items()}


def add_vocabulary(writer: gguf.GGUFWriter) -> None:
    tokenizer, config = read_json("tokenizer.json"), read_json("config.json")
    numbers, added = tokenizer["model"]["vocab"], {token["id"] for token in tokenizer["added_tokens"]}
    kinds = [gguf.TokenType.CONTROL if n in added else gguf.TokenType.NORMAL for n in range(len(numbers))]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(numbers, key=numbers.get))
    writer.add_token_types(kinds)
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(read_json("tokenizer_config.json")["chat_template"])


def write_f32_gguf(path: Path) -> None:
    config, writer = read_json("config.json"), gguf.GGUFWriter(path, "llama")
    depth = config["hidden_size"] // config["num_attention_heads"]
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(depth)
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    add_vocabulary(writer)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, weights in read_weights().items():
        if "q_proj" in name or "k_proj" in name:  # llama.cpp turns neighbours, and not a head's halves.
            weights = (
                weights.reshape(-1, 2, depth // 2, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
            )
        writer.add_tensor(names.get_name(name, [".weight"]), weights)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_gguf(kind: str, path: Path) -> None:
    """Quantised by llama.cpp, which also chooses each tensor's type."""
    settings = llama_cpp.llama_model_quantize_default_params()
    settings.ftype = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{kind.upper()}")
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        write_f32_gguf(original := Path(folder, "f32.gguf"))
        if llama_cpp.llama_model_quantize(bytes(original), bytes(path), ctypes.byref(settings)):
            raise RuntimeError(f"llama.cpp could not make {path}")
