"""A `.kir` file as a benchmark's row: its sizes, and arrays for what it declares.

The declarations are read here, so that the peers run even where Kirsch refuses the program.
"""

import re
import sys
from dataclasses import dataclass, field, replace

import numpy as np

import arrays
from suite import ROOT


@dataclass
class Program:
    folder: str  # From the project's root.
    name: str
    overrides: dict[str, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        path = ROOT / self.folder / f"{self.name}.kir"
        if not path.exists():
            sys.exit(f"{self.folder} has no program '{self.name}'")
        self.source = path.read_text()
        lines = " ".join(re.findall(r"^size (.*)", self.source, re.MULTILINE))
        self.sizes = {name: int(value) for name, value in re.findall(r"(\w+) = (\d+)", lines)}
        if unknown := set(self.overrides) - set(self.sizes):
            sys.exit(f"{self.name} has no size {', '.join(unknown)}; choose from {', '.join(self.sizes)}")
        self.sizes |= self.overrides

    @property
    def label(self) -> str:
        return " ".join([self.name, *(f"{name}={size}" for name, size in self.overrides.items())])

    @property
    def counts(self) -> list[int]:
        """The sizes that no input's shape gives, such as a number of steps."""
        shapes = " ".join(re.findall(r"^input .*\[(.*)\]", self.source, re.MULTILINE))
        return [size for name, size in self.sizes.items() if name not in re.findall(r"\w+", shapes)]

    def make_tensors(self, role: str) -> dict[str, np.ndarray]:
        tensors = {}
        for found in re.finditer(rf"^{role} (\w+): (\w+)(\[.*\])", self.source, re.MULTILINE):
            name, dtype, shape = found.groups()
            fill = arrays.random_bytes if dtype[0] in "iu" else arrays.random
            tensors[name] = fill(eval(shape, dict(self.sizes)), found.start(), dtype)
        return tensors

    def resized(self, generator: np.random.Generator) -> "Program":
        sizes = {name: round(size * 2 ** generator.uniform(-1.5, 0.5)) for name, size in self.sizes.items()}
        return replace(self, overrides=sizes)


def parse_shape(folder: str, text: str) -> Program:
    """From a text such as `dense M=64 K=512`."""
    name, *settings = text.split()
    return Program(folder, name, {size: int(value) for size, value in (s.split("=") for s in settings)})
