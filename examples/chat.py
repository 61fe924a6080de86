"""Chats with a Llama-style model from a GGUF file.

The network and its formats are in llama/, as .kir. It needs `pip install gguf jinja2 "tokenizers>=1"`.
"""

import argparse
import os
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
from llama.file import ModelFile, Refusal
from llama.network import Network
from llama.vocabulary import Vocabulary

import kirsch


def generate(network: Network, prompt: list[int], temperature: float) -> Iterator[int]:
    """Goes on from as much of the prompt as the network has seen already."""
    del network.tokens[len(os.path.commonprefix([network.tokens, prompt[:-1]])) :]
    pending, random = prompt[len(network.tokens) :], np.random.default_rng()
    while True:
        logits = network.feed(pending)[-1]
        if temperature:
            logits = logits + temperature * random.gumbel(size=len(logits))
        pending = [int(logits.argmax())]
        yield pending[0]


def read_prompts() -> Iterator[str]:
    while True:
        try:
            yield input("> " if sys.stdin.isatty() else "")
        except EOFError:
            return


def chat(options: argparse.Namespace) -> None:
    file = ModelFile(options.model)
    file.require("general.architecture", ["llama"])
    vocabulary, network = Vocabulary(file), Network(file, options.context)
    messages = []
    for prompt in read_prompts() if options.prompt is None else [options.prompt]:
        messages.append({"role": "user", "content": prompt})
        tokens = generate(network, vocabulary.encode_chat(messages), options.temperature)
        stream, answer = vocabulary.tokenizer.decode_stream(skip_special_tokens=True), ""
        try:
            for token in islice(tokens, options.tokens):
                if token in vocabulary.ends:
                    break
                answer += (text := stream.step(token) or "")
                print(text, end="", flush=True)
        finally:
            print()
        messages.append({"role": "assistant", "content": answer})


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a .gguf file")
    parser.add_argument("prompt", nargs="?", help="without it, each line of the input is one")
    parser.add_argument("--tokens", type=count, default=512, help="the longest answer (%(default)s)")
    parser.add_argument(
        "--context", type=count, default=4096, help="the longest chat, in tokens (%(default)s)"
    )
    parser.add_argument(
        "--temperature", type=float, default=0, help="0, the default, takes the likeliest token"
    )
    try:
        chat(parser.parse_args(arguments))
    except (Refusal, kirsch.Error) as error:
        sys.exit(f"chat.py: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
