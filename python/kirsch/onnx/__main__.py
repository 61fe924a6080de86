"""Translates an ONNX model to DIR/model.kir, with each constant in DIR/NAME.npy."""

import argparse
import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from .._core import Error
from .._scheduling import spec
from ._graph import Graph
from ._model import check_shapes, check_type, open_graph
from ._model_file import ModelFile
from ._program import require
from ._progress import progress
from ._sizes import Symbols
from ._translate import Dimensions, Translation, translate
from ._types import Array

Shape = tuple[int, ...]
# For a dimension that is left open: an input's first, which is taken for a batch, and any other.
_TYPICAL_BATCH, _TYPICAL_EXTENT = 2, 64


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"'{text}' has no '='")
    return name, value


def _named_extents(text: str) -> tuple[str, Shape]:
    name, value = _pair(text)
    extents = value.split(",") if value else []
    if not all(extent.isdecimal() for extent in extents):
        raise argparse.ArgumentTypeError(f"'{value}' must be whole numbers, with commas between them")
    return name, tuple(map(int, extents))


def _parse_arguments(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m kirsch.onnx", description=__doc__)
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("-o", dest="folder", metavar="DIR", type=Path, required=True)
    for flag, metavar, kind, text in (
        ("-D", "NAME=VALUE", _named_extents, "fixes a symbolic dimension, which is otherwise dynamic"),
        ("--shape", "INPUT=N,C,...", _named_extents, "sets an input's whole shape"),
        ("--value", "INPUT=FILE.npy", _pair, "fixes an input, as one that decides a shape must be"),
    ):
        parser.add_argument(flag, metavar=metavar, type=kind, action="append", default=[], help=text)
    return parser.parse_args(arguments)


def _read_value(graph: Graph, name: str, path: str) -> Array:
    try:
        with open(path, "rb") as file:
            array: Array = np.lib.format.read_array(file)
    except (ValueError, EOFError):
        raise Error(f"{path} is damaged, or not a .npy file of numbers") from None
    check_type(graph, name, array)
    return array


def _choose_shapes(graph: Graph, given: dict[str, Shape], symbols: dict[str, Shape]) -> dict[str, Dimensions]:
    known = {
        d for entry in graph.inputs.values() for d in entry.shape or () if isinstance(d, str) and d != "?"
    }
    for symbol, value in symbols.items():
        require(symbol in known, f"the model has no dimension '{symbol}'; it has {sorted(known) or 'none'}")
        require(len(value) == 1, f"-D{symbol} takes one number")
    unknown = [
        name
        for name, entry in graph.inputs.items()
        if name not in given and (entry.shape is None or "?" in entry.shape)
    ]
    require(
        not unknown,
        f"the inputs' shapes are not all known; give {' '.join(f'--shape {name}=...' for name in unknown)}",
    )
    values = {symbol: value for symbol, (value,) in symbols.items()}
    for name, shape in given.items():
        for d, extent in zip(graph.inputs[name].shape or (), shape, strict=False):
            if isinstance(d, str):
                values.setdefault(d, extent)
    typical: dict[str, int] = {}

    def dimension(axis: int, declared: int | str) -> int | tuple[str, int]:
        if isinstance(declared, int):
            return declared
        if declared in values:
            return values[declared]
        return declared, typical.setdefault(declared, _TYPICAL_EXTENT if axis else _TYPICAL_BATCH)

    shapes: dict[str, Dimensions] = dict(given)
    for name, entry in graph.inputs.items():
        shapes.setdefault(name, [dimension(axis, d) for axis, d in enumerate(entry.shape or ())])
    check_shapes(
        graph,
        {name: tuple(d if isinstance(d, int) else d[1] for d in shape) for name, shape in shapes.items()},
    )
    return shapes


def _write(translation: Translation, folder: Path) -> None:
    """All the files are written whole before any takes its place."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(
        prefix=".kirsch-", dir=folder if folder.is_dir() else folder.parent
    ) as name:
        draft = Path(name)
        for constant, tensor in translation.constants.items():
            np.save(draft / f"{constant}.npy", np.ascontiguousarray(tensor.array).reshape(tensor.array.shape))
        (draft / "model.kir").write_text(translation.source)
        folder.mkdir(exist_ok=True)
        for path in sorted(draft.iterdir(), key=lambda path: path.suffix == ".kir"):
            os.replace(path, folder / path.name)


def _convert(options: argparse.Namespace) -> None:
    graph = open_graph(ModelFile(options.model))
    for name, _ in options.shape + options.value:
        require(name in graph.inputs, f"the model has no input '{name}'; it has {list(graph.inputs)}")
    values = {name: _read_value(graph, name, path) for name, path in options.value}
    for name in graph.shape_deciding_inputs():
        require(name in values, f"the value of input '{name}' decides a shape; give --value {name}=FILE.npy")
    given = dict(options.shape) | {name: value.shape for name, value in values.items()}
    with progress() as report:
        symbols = Symbols(are_open=True)
        translation = translate(graph, _choose_shapes(graph, given, dict(options.D)), values, report, symbols)
        fixed = [
            f"-D{symbols.sources[n]}=..." for n, value in symbols.definitions.items() if not value.symbols
        ]
        require(
            not fixed,
            f"the model cannot be translated for every value of a dimension; give {' '.join(fixed)}",
        )
        spec(translation.source)  # Refuses a program past the language's limits.
        report("writing")
        _write(translation, options.folder)
    print(f"{options.folder / 'model.kir'}, with {len(translation.constants)} constants")
    print("inputs:", *translation.inputs.values())
    print("outputs:", *translation.outputs)


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parse_arguments(arguments)
    try:
        _convert(options)
    except (Error, OSError) as error:
        print(f"kirsch.onnx: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
