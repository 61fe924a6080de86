"""examples/chat.py, on tiny random models, against NumPy."""

import io
import sys
from pathlib import Path

import numpy as np
import pytest

gguf = pytest.importorskip("gguf")
pytest.importorskip("jinja2")
pytest.importorskip("tokenizers", minversion="1")
sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "examples"))

import chat  # noqa: E402
from llama import network, program  # noqa: E402
from llama.file import ModelFile, Refusal  # noqa: E402
from llama.vocabulary import Vocabulary  # noqa: E402

LAYERS, WIDTH, HIDDEN, HEADS, GROUPS, DEPTH = 2, 256, 512, 4, 2, 64
TOKENS = [*gguf.vocab.bytes_to_unicode().values(), "hi", "Ġhi", "12", "<s>", "</s>"]
SETTINGS = {
    "llama.block_count": LAYERS,
    "llama.context_length": 48,
    "llama.embedding_length": WIDTH,
    "llama.attention.head_count": HEADS,
    "llama.attention.head_count_kv": GROUPS,
    "llama.attention.layer_norm_rms_epsilon": 1e-5,
    "llama.rope.freq_base": 500.0,
    "tokenizer.ggml.model": "gpt2",
    "tokenizer.ggml.pre": "smollm",
    "tokenizer.ggml.tokens": TOKENS,
    "tokenizer.ggml.token_type": [1] * (len(TOKENS) - 2) + [3, 3],
    "tokenizer.ggml.merges": ["h i", "Ġ hi", "1 2"],
    "tokenizer.ggml.bos_token_id": len(TOKENS) - 2,
    "tokenizer.ggml.eos_token_id": len(TOKENS) - 1,
    "tokenizer.chat_template": "{% for m in messages %}{{ bos_token + m.content + eos_token }}{% endfor %}",
}
MATRICES = {
    "attn_q": (WIDTH, WIDTH),
    "attn_k": (GROUPS * DEPTH, WIDTH),
    "attn_v": (GROUPS * DEPTH, WIDTH),
    "attn_output": (WIDTH, WIDTH),
    "ffn_gate": (HIDDEN, WIDTH),
    "ffn_up": (HIDDEN, WIDTH),
    "ffn_down": (WIDTH, HIDDEN),
}
# The package cannot quantise to these. For each: where a block's f16 scales are, and their size.
RANDOM_BLOCKS = {"Q4_K": ([0, 1], [2e-4, 15e-4]), "Q6_K": ([-1], [4e-5])}


def random_matrix(random, shape, kind):
    if kind not in RANDOM_BLOCKS:
        values = random.normal(0, 0.05, shape).astype(np.float32)
        return gguf.quantize(values, gguf.GGMLQuantizationType[kind])
    size, block_bytes = gguf.GGML_QUANT_SIZES[gguf.GGMLQuantizationType[kind]]
    blocks = random.integers(256, size=(shape[0], shape[1] // size, block_bytes), dtype=np.uint8)
    places, scales = RANDOM_BLOCKS[kind]
    blocks.view(np.float16)[..., places] = scales * random.uniform(0.5, 1.5, (*blocks.shape[:2], 1))
    return blocks.reshape(shape[0], -1)


def write_model(
    path, kinds=("Q4_0",), seed=0, architecture="llama", settings=None, vectors=None, is_tied=True
):
    """The matrices take the `kinds` in turn. None, in `settings` or `vectors`, leaves one out."""
    random, writer = np.random.default_rng(seed), gguf.GGUFWriter(path, architecture)
    for key, value in (SETTINGS | (settings or {})).items():
        if value is not None:
            writer.add_key_value(key, value, gguf.GGUFValueType.get_type(value))
    shapes = {f"blk.{n}.{name}": shape for n in range(LAYERS) for name, shape in MATRICES.items()}
    shapes |= dict.fromkeys(["token_embd"] if is_tied else ["token_embd", "output"], (len(TOKENS), WIDTH))
    for n, (name, shape) in enumerate(shapes.items()):
        kind = kinds[n % len(kinds)]
        matrix = random_matrix(random, shape, kind)
        writer.add_tensor(f"{name}.weight", matrix, raw_dtype=gguf.GGMLQuantizationType[kind])
    norms = ["output_norm", *(f"blk.{n}.{part}_norm" for n in range(LAYERS) for part in ("attn", "ffn"))]
    gains = {f"{name}.weight": random.uniform(0.5, 1.5, WIDTH) for name in norms}
    for name, values in (gains | (vectors or {})).items():
        if values is not None:
            writer.add_tensor(name, values.astype(np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def forward(path, tokens):
    """Every position's logits, with activations that are never rounded."""
    tensors = gguf.GGUFReader(path).tensors
    w = {
        t.name.removesuffix(".weight"): gguf.dequantize(t.data, t.tensor_type).astype(float) for t in tensors
    }
    angles = np.outer(range(len(tokens)), 500.0 ** -(np.arange(0, DEPTH, 2) / DEPTH) / w.get("rope_freqs", 1))

    def norm(x, name):
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * w[name]

    def heads(x):
        x = x.reshape(len(tokens), -1, DEPTH).swapaxes(0, 1)
        return x.repeat(HEADS // len(x), 0)

    def turn(x):
        return (np.ascontiguousarray(x).view(complex) * np.exp(1j * angles)).view(float)

    x = w["token_embd"][tokens]
    for layer in (f"blk.{n}." for n in range(LAYERS)):
        q, k, v = (heads(norm(x, layer + "attn_norm") @ w[f"{layer}attn_{part}"].T) for part in "qkv")
        shares = np.tril(np.exp(turn(q) @ turn(k).swapaxes(1, 2) / np.sqrt(DEPTH)))
        x = x + np.hstack(shares / shares.sum(-1, keepdims=True) @ v) @ w[layer + "attn_output"].T
        gate, up = (norm(x, layer + "ffn_norm") @ w[f"{layer}ffn_{part}"].T for part in ("gate", "up"))
        x = x + gate / (1 + np.exp(-gate)) * up @ w[layer + "ffn_down"].T
    return norm(x, "output_norm") @ w.get("output", w["token_embd"]).T


def distance(actual, expected):
    assert actual.shape == expected.shape
    return (np.linalg.norm(actual - expected, axis=1) / np.linalg.norm(expected, axis=1)).max()


@pytest.mark.parametrize("kind", program.FORMATS)
def test_each_format_gives_numpys_logits(kind, tmp_path, seeds):
    for seed in seeds(1):
        path = write_model(tmp_path / f"{seed}.gguf", [kind], seed)
        tokens = np.random.default_rng(seed).integers(len(TOKENS), size=9).tolist()
        model = network.Network(ModelFile(path), 64)
        logits = np.concatenate([model.feed(tokens[:7]), model.feed(tokens[7:8]), model.feed(tokens[8:])])
        # Rounding the activations to 8 bits moves logits by about 0.03, and the cache's f16 by 0.001.
        assert distance(logits, forward(path, tokens)[6:]) < (0.003 if kind[0] == "F" else 0.06), seed


def test_mixed_formats_at_every_position_in_several_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(network, "BATCH", 8)
    vectors = {"rope_freqs.weight": np.linspace(1, 8, DEPTH // 2)}
    path = write_model(tmp_path / "m.gguf", ["Q4_K", "F16", "Q5_0", "Q6_K"], vectors=vectors, is_tied=False)
    tokens = list(range(40, 60))
    logits = network.Network(ModelFile(path), 64, every_position=True).feed(tokens)
    assert distance(logits, forward(path, tokens)) < 0.06


def test_generation_goes_back_to_where_a_prompt_differs(tmp_path):
    path = write_model(tmp_path / "m.gguf", ["F32"])
    model = network.Network(ModelFile(path), 64)
    for prompt in ([1, 2, 3, 4], [1, 2, 3, 4], [1, 2, 9, 4, 5]):
        tokens = chat.generate(model, prompt, temperature=0)
        answer = [next(tokens) for _ in range(3)]
        assert answer == forward(path, prompt + answer[:-1])[-3:].argmax(1).tolist()


@pytest.mark.parametrize("split, digits", [("smollm", ["1", "2"]), ("gpt-2", ["12"]), ("llama-bpe", ["12"])])
def test_the_files_vocabulary_and_template_give_the_tokens(split, digits, tmp_path):
    path = write_model(tmp_path / "m.gguf", settings={"tokenizer.ggml.pre": split})
    vocabulary = Vocabulary(ModelFile(path))
    tokens = vocabulary.encode_chat([{"role": "user", "content": "hi hi12é"}])
    assert [TOKENS[token] for token in tokens] == ["<s>", "hi", "Ġhi", *digits, "Ã", "©", "</s>"]
    assert vocabulary.tokenizer.decode(tokens) == "hi hi12é"


def test_it_answers_a_prompt_or_each_line_of_its_input(tmp_path, monkeypatch, capsys):
    answers = iter([["hi", "Ġhi", "</s>", "hi"], ["Ã", "©", "12", "12"], ["hi", "</s>"]])
    prompts = []

    def generate(network, prompt, temperature):
        prompts.append("".join(TOKENS[token] for token in prompt))
        return map(TOKENS.index, next(answers))

    monkeypatch.setattr(chat, "generate", generate)
    monkeypatch.setattr(chat, "Network", lambda file, context: None)
    monkeypatch.setattr(sys, "stdin", io.StringIO("a\nb\n"))
    path = str(write_model(tmp_path / "m.gguf"))
    chat.main([path, "--tokens", "3"])
    chat.main([path, "c"])
    assert capsys.readouterr().out == "hi hi\né12\nhi\n"
    assert prompts == ["<s>a</s>", "<s>a</s><s>hiĠhi</s><s>b</s>", "<s>c</s>"]


@pytest.mark.parametrize(
    "changes, message",
    [
        ({"architecture": "gpt2"}, "general.architecture is gpt2, and this example takes only llama"),
        ({"settings": {"tokenizer.ggml.model": "llama"}}, "tokenizer.ggml.model is llama, .* only gpt2"),
        ({"settings": {"tokenizer.ggml.pre": "qwen2"}}, "tokenizer.ggml.pre is qwen2, .* smollm"),
        ({"settings": {"llama.rope.scaling.type": "yarn"}}, "llama.rope.scaling.type is yarn"),
        ({"settings": {"llama.block_count": None}}, "the file has no setting llama.block_count"),
        ({"settings": {"tokenizer.chat_template": "{{ raise_exception('no') }}"}}, "template failed: no"),
        ({"settings": {"tokenizer.chat_template": "{# #}"}}, "the prompt is empty"),
        ({"kinds": ["Q4_1"]}, "blk.0.attn_q.weight is of type Q4_1, .* Q4_0, Q4_K, Q5_0, Q6_K, Q8_0"),
        ({"vectors": {"output_norm.weight": None}}, "the file has no tensor output_norm.weight"),
        ({"vectors": {"blk.0.attn_q.bias": np.ones(WIDTH)}}, "blk.0.attn_q.bias, which .* does not use"),
        ({"settings": {"llama.context_length": 2}}, "the context is full: 3 tokens do not fit in 2"),
    ],
)
def test_a_model_that_it_cannot_run_is_refused(changes, message, tmp_path):
    with pytest.raises(SystemExit, match=message):
        chat.main([str(write_model(tmp_path / "m.gguf", **changes)), "hi"])


def test_a_missing_or_broken_file_is_refused(tmp_path):
    path = tmp_path / "m.gguf"
    with pytest.raises(SystemExit, match="cannot read .*m.gguf: No such file"):
        chat.main([str(path), "hi"])
    whole = write_model(path).read_bytes()
    for content in (b"", b"some other file", whole[:500], whole[:-500]):
        path.write_bytes(content)
        with pytest.raises(SystemExit, match="m.gguf is not a whole, little-endian GGUF file"):
            chat.main([str(path), "hi"])


def test_a_full_context_leaves_the_cache_as_it_was(tmp_path):
    model = network.Network(ModelFile(write_model(tmp_path / "m.gguf")), context=4)
    model.feed([1, 2, 3])
    with pytest.raises(Refusal, match="5 tokens do not fit in 4"):
        model.feed([4, 5])
    assert np.isfinite(model.feed([4])).all() and model.tokens == [1, 2, 3, 4]
