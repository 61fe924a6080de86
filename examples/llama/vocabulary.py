"""Text to tokens and back, by a GGUF file's own vocabulary and chat template."""

from typing import NoReturn

import gguf
import jinja2.sandbox
from tokenizers import Regex, Tokenizer, models, pre_tokenizers

from .file import ModelFile, Refusal

WORDS = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
LLAMA3_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
# The file only names the way in which text is cut up before its bytes are merged.
SPLITS = {"gpt-2": [WORDS], "smollm": [r"\p{N}", WORDS], "llama-bpe": [LLAMA3_WORDS]}
# A model without a template continues the text.
PLAIN_TEMPLATE = "{{ bos_token }}{% for message in messages %}{{ message.content }}{% endfor %}"


def refuse(reason: str) -> NoReturn:
    raise jinja2.TemplateError(reason)


class Vocabulary:
    def __init__(self, file: ModelFile) -> None:
        file.require("tokenizer.ggml.model", ["gpt2"])
        split = file.require("tokenizer.ggml.pre", list(SPLITS))
        tokens, kinds = file.setting("tokenizer.ggml.tokens"), file.setting("tokenizer.ggml.token_type")
        merges = [tuple(merge.split(" ")) for merge in file.setting("tokenizer.ggml.merges")]
        numbers = {token: number for number, token in enumerate(tokens)}
        tokenizer = Tokenizer(
            models.BPE(numbers, merges, ignore_merges=split == "llama-bpe", byte_level=True)
        )
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
            [pre_tokenizers.Split(Regex(p)) for p in SPLITS[split]]
        )
        tokenizer.add_special_tokens(
            [t for t, kind in zip(tokens, kinds, strict=True) if kind == gguf.TokenType.CONTROL]
        )
        self.tokenizer = tokenizer.compile()

        end = file.setting("tokenizer.ggml.eos_token_id")
        self.ends = {end, file.setting("tokenizer.ggml.eot_token_id", end)}
        start = file.setting("tokenizer.ggml.bos_token_id", end)
        self._marks = {"bos_token": tokens[start], "eos_token": tokens[end]}
        self._template = file.setting("tokenizer.chat_template", PLAIN_TEMPLATE)

    def encode_chat(self, messages: list[dict[str, str]]) -> list[int]:
        """The tokens up to where the assistant's answer starts."""
        jinja = jinja2.sandbox.ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True)
        try:
            template = jinja.from_string(self._template, self._marks | {"raise_exception": refuse})
            text = template.render(messages=messages, add_generation_prompt=True)
        except jinja2.TemplateError as error:
            raise Refusal(f"the file's chat template failed: {error}") from None
        return list(self.tokenizer.encode(text).ids)
