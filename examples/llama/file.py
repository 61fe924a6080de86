"""A GGUF file's settings and tensors."""

from pathlib import Path
from typing import Any

import gguf
import numpy as np


class Refusal(Exception):
    """Says why the example cannot do what it was asked."""


class Reader(gguf.GGUFReader):
    """The package slices an np.memmap for each field of each token, which takes seconds. This does not."""

    def _get(self, offset: int, dtype: Any, count: int = 1, override_order: Any = None) -> np.ndarray:
        return np.frombuffer(self.data, dtype, int(count), int(offset))


class ModelFile:
    def __init__(self, path: Path) -> None:
        try:
            self._reader = Reader(path)
        except OSError as error:
            raise Refusal(f"cannot read {path}: {error.strerror}") from None
        except (ValueError, KeyError, OverflowError) as error:
            raise Refusal(f"{path} is not a whole, little-endian GGUF file ({error})") from None
        self.tensors = {tensor.name: tensor for tensor in self._reader.tensors}

    def setting(self, key: str, default: Any = None) -> Any:
        if field := self._reader.get_field(key):
            return field.contents()
        if default is None:
            raise Refusal(f"the file has no setting {key}")
        return default

    def require(self, key: str, supported: list[Any], default: Any = None) -> Any:
        if (value := self.setting(key, default)) not in supported:
            raise Refusal(f"{key} is {value}, and this example takes only {', '.join(map(str, supported))}")
        return value

    def tensor(self, name: str) -> gguf.ReaderTensor:
        if name not in self.tensors:
            raise Refusal(f"the file has no tensor {name}")
        return self.tensors[name]
