"""Translates an ONNX model to DIR/model.kir, with each constant in DIR/NAME.npy."""

import argparse
import os
import sys
import tempfile
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from .._builder import Array, Program, Symbols, constant, require
from .._core import Error
from .._scheduling import spec
from ._cuts import Cutter
from ._feeds import check_shape, check_symbols, check_type
from ._graph import Graph, ModelGraph, deciding_values
from ._model_file import ModelFile
from ._progress import progress
from ._read import read_graph
from ._rewrite import rewrite
from ._translate import Given, Symbol, translate
from ._types import ValueType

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


def _read_value(name: str, path: str, declared: ValueType) -> Array:
    try:
        with open(path, "rb") as file:
            array: Array = np.lib.format.read_array(file)
    except (ValueError, EOFError):
        raise Error(f"{path} is damaged, or not a .npy file of numbers") from None
    check_type(name, array, declared)
    return array


def _choose_shapes(
    types: Mapping[str, ValueType], given: dict[str, Shape], symbols: dict[str, Shape]
) -> dict[str, Given]:
    def names_in(entry: ValueType) -> list[str | None]:
        return [entry.symbol(axis) for axis in range(len(entry.shape or ()))]

    known = {symbol for entry in types.values() for symbol in names_in(entry) if symbol}
    for symbol, value in symbols.items():
        require(symbol in known, f"the model has no dimension '{symbol}'; it has {sorted(known) or 'none'}")
        require(len(value) == 1, f"-D{symbol} takes one number")
    unknown = [
        n for n, entry in types.items() if n not in given and (entry.shape is None or "" in names_in(entry))
    ]
    require(
        not unknown,
        f"the inputs' shapes are not all known; give {' '.join(f'--shape {name}=...' for name in unknown)}",
    )
    values = {symbol: value for symbol, (value,) in symbols.items()}
    for name, shape in given.items():
        check_shape(name, shape, types[name])
        for declared, extent in zip(names_in(types[name]), shape, strict=False):
            values.setdefault(declared or "", extent)
    typical: dict[str, int] = {}

    def dimension(axis: int, declared: int | str | None) -> int | Symbol:
        if not isinstance(declared, str):
            return declared or 0
        if declared in values:
            return values[declared]
        return Symbol(
            declared, declared, typical.setdefault(declared, _TYPICAL_EXTENT if axis else _TYPICAL_BATCH)
        )

    shapes = {
        name: given[name]
        if name in given
        else [dimension(axis, d) for axis, d in enumerate(entry.shape or ())]
        for name, entry in types.items()
    }
    numbers = {
        name: tuple(d.value if isinstance(d, Symbol) else d for d in shape) for name, shape in shapes.items()
    }
    check_symbols(numbers, types)
    return {name: Given(types[name].dtype, shape) for name, shape in shapes.items()}


def _as_one_piece(model: ModelGraph, fixed: Collection[str]) -> Graph:
    """The inputs that are `fixed` are among the model's constants."""
    graph = replace(model.graph, inputs=[name for name in model.inputs if name not in fixed])
    cutter = Cutter(model.constants)
    nodes = cutter.with_chosen_branches(rewrite(graph, model.constants).nodes)
    for node in nodes:
        require(
            not node.operator.is_on_host,
            f"{node.description} runs outside kernels, so the model is not one program",
        )
    deciding = deciding_values(nodes, set())
    for name in graph.inputs:
        require(not model.inputs[name].wrappers, f"input '{name}' is not a tensor")
        require(
            name not in deciding, f"the value of input '{name}' decides a shape; give --value {name}=FILE.npy"
        )
    return replace(graph, nodes=nodes)


def _write(program: Program, folder: Path) -> None:
    """All the files are written whole before any takes its place."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(
        prefix=".kirsch-", dir=folder if folder.is_dir() else folder.parent
    ) as name:
        draft = Path(name)
        for ours, tensor in program.constants.items():
            np.save(draft / f"{ours}.npy", np.ascontiguousarray(tensor.array).reshape(tensor.array.shape))
        (draft / "model.kir").write_text(program.source)
        folder.mkdir(exist_ok=True)
        for path in sorted(draft.iterdir(), key=lambda path: path.suffix == ".kir"):
            os.replace(path, folder / path.name)


def _convert(options: argparse.Namespace) -> None:
    model = read_graph(ModelFile(options.model))
    for name, _ in options.shape + options.value:
        require(name in model.inputs, f"the model has no input '{name}'; it has {list(model.inputs)}")
    values = {name: _read_value(name, path, model.inputs[name]) for name, path in options.value}
    model.constants |= {name: constant(value, name) for name, value in values.items()}
    graph = _as_one_piece(model, values)
    given = dict(options.shape) | {name: value.shape for name, value in values.items()}
    shapes = _choose_shapes(model.inputs, given, dict(options.D))
    with progress() as report:
        symbols = Symbols(are_open=True)
        inputs = {name: shapes[name] for name in graph.inputs}
        translation = translate(graph, model.constants, inputs, report, symbols, model.output_names)
        program = translation.program
        fixed = [
            f"-D{symbols.sources[n]}=..." for n, value in symbols.definitions.items() if not value.symbols
        ]
        require(
            not fixed,
            f"the model cannot be translated for every value of a dimension; give {' '.join(fixed)}",
        )
        try:
            spec(program.source)  # Refuses a program past the language's limits.
        except Error as error:
            raise program.explained(error) from None
        report("writing")
        _write(program, options.folder)
    print(f"{options.folder / 'model.kir'}, with {len(program.constants)} constants")
    print("inputs:", *translation.arguments.values())
    print("outputs:", *program.result_names)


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
