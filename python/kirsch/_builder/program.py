"""Prints the statements that tensors need as one `.kir` program, and puts its errors in the user's terms."""

import re
import sys
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from .._compile import compile as compile_kir
from .._core import Error
from . import formula as f
from .sizes import Symbols
from .tensor import Origin, Statement, Tensor
from .text import Printer
from .types import Array, Shape, frozen, held_type, stored_type

_PLACE = re.compile(r"<source>:(\d+)(?::\d+)?: (.*)")
# A tensor with one of these names would hide a literal.
_LITERALS = ("inf", "nan", "true", "false")


class Names:
    """Gives out names that differ in lower case too, since constants become files."""

    def __init__(self) -> None:
        self._counts = dict.fromkeys(_LITERALS, 1)

    def for_tensor(self, wanted: str) -> str:
        stem = re.sub(r"[^A-Za-z0-9]+", "_", wanted).strip("_")[-60:].lstrip("_")
        name = stem = stem if stem[:1].isalpha() else f"t{stem}"
        while name.lower() in self._counts:
            self._counts[stem.lower()] += 1
            name = f"{stem}_{self._counts[stem.lower()]}"
        self._counts[name.lower()] = 1
        return name

    def for_size(self, wanted: str) -> str:
        """An index may not have a size's name, and the builder's are a letter, perhaps with digits."""
        is_like_an_index = re.fullmatch(r"\W*(.|[a-z]?\d+|allowed)?\W*", re.sub("[^A-Za-z0-9]", " ", wanted))
        return self.for_tensor(f"{wanted}_size" if is_like_an_index else wanted)


def _key(tensor: Tensor) -> Hashable:
    return tensor.statement or tensor.identity or tensor


class _Writer:
    def __init__(self, names: Names, layouts: Mapping[str, str]) -> None:
        self._names, self._layouts = names, layouts
        self._printer = Printer(self._name_of)
        self._pending: list[Tensor] = []
        self._reader = Origin()
        self.named: dict[Hashable, str] = {}
        self.tensors: dict[str, Tensor] = {}

    def _name_of(self, tensor: Tensor) -> str:
        if (name := self.named.get(_key(tensor))) is None:
            assert tensor.statement or tensor.is_constant, f"'{tensor.name}' is not among the arguments"
            name = self.add(tensor, self._names.for_tensor(tensor.name or f"{self._reader.label}_constant"))
            if tensor.statement:
                self._pending.append(tensor)
        return name

    def add(self, tensor: Tensor, name: str) -> str:
        self.named[_key(tensor)], self.tensors[name] = name, tensor
        return name

    def line(self, keyword: str, name: str, statement: Statement) -> str:
        self._reader = statement.origin
        bounds = self._printer.bounds(statement.indices)
        layout = f": {self._layouts[name]}" if name in self._layouts else ""
        return f"{keyword} {name}[{bounds}]{layout} = {self._printer.text(statement.value)}"

    def lets(self) -> list[tuple[Statement, str]]:
        """All that the lines so far need."""
        lines = []
        while self._pending:
            tensor = self._pending.pop()
            assert tensor.statement is not None
            lines.append((tensor.statement, self.line("let", self.named[tensor.statement], tensor.statement)))
        return lines


def _is_stored_as_held(tensor: Tensor) -> bool:
    return held_type(tensor.dtype) == stored_type(tensor.dtype)


def _output_statement(tensor: Tensor) -> Statement:
    at = f.indices("i", tensor.shape)
    value = tensor[at]
    read = value.parts[0].statement
    value = value if _is_stored_as_held(tensor) else f.call(tensor.dtype, value)
    return Statement(read.origin if read else Origin(), at, value, sys.maxsize)


def _size_lines(symbols: Symbols, names: Names) -> list[str]:
    lines = [
        f"{'dynamic' if symbols.are_open or number in symbols.varying else 'size'} {name} = {value}"
        for number, (name, value) in enumerate(zip(symbols.names, symbols.values, strict=True))
        if number not in symbols.definitions
    ]
    lines += [f"size {symbols.names[number]} = {value}" for number, value in symbols.definitions.items()]
    # No extent may be negative, so a program that stands alone refuses other sizes.
    for guard in symbols.guards if symbols.are_open else ():
        lines.append(f"let {names.for_tensor('guard')}[allowed < {guard}] = 0")
    return lines


class Program:
    def __init__(
        self,
        arguments: Mapping[str, Tensor],
        results: Mapping[str, Tensor],
        symbols: Symbols,
        names: Names,
        *,
        copies_results: bool = True,
        strides: Mapping[str, Shape] | None = None,
        bound: Collection[str] = (),
    ) -> None:
        """The keys, and the symbols' names, are from `names`. A result that is not copied from a `let` gives
        the compiler less to fuse, but also no choice of layout for its other readers. Arguments and results
        are row-major unless `strides` has them. Arguments that are `bound` are the first constants."""
        layouts = {name: f"strides({', '.join(map(str, own))})" for name, own in (strides or {}).items()}
        writer = _Writer(names, layouts)
        for name, tensor in arguments.items():
            writer.add(tensor, name)
        statements = {}
        for name, tensor in results.items():
            is_own = not copies_results and _key(tensor) not in writer.named and _is_stored_as_held(tensor)
            statements[name] = tensor.statement if is_own and tensor.statement else _output_statement(tensor)
            if statements[name] is tensor.statement:
                writer.add(tensor, name)
        outputs = [
            (statement, writer.line("output", name, statement)) for name, statement in statements.items()
        ]
        body = sorted(writer.lets() + outputs, key=lambda line: line[0].serial)
        self.constants = {name: t for name, t in reversed(writer.tensors.items()) if t.is_constant}
        head = _size_lines(symbols, names)
        for name, t in arguments.items():
            declared = f"{name}: {stored_type(t.dtype)}{list(t.shape)} {layouts.get(name, '')}".rstrip()
            head.append(f"{'const' if name in bound else 'input'} {declared}")
        head += [f"const {name}: {t.dtype}{list(t.shape)}" for name, t in self.constants.items()]
        self.source = "".join(f"{line}\n" for line in head + [line for _, line in body])
        self._lines = {number: statement.origin for number, (statement, _) in enumerate(body, len(head) + 1)}
        self._users_names = {name: tensor.name for name, tensor in writer.tensors.items()}
        self.result_names = sorted(
            results, key=lambda name: statements[name].serial
        )  # In the kernel's order.
        # By the statements' names.
        self.origins = {name: t.statement.origin for name, t in writer.tensors.items() if t.statement}
        self.origins |= {name: statement.origin for name, statement in statements.items()}

    def origin_of(self, error: Error) -> Origin:
        place = _PLACE.match(str(error))
        return self._lines.get(int(place[1]), Origin()) if place else Origin()

    def explained(self, error: Error) -> Error:
        """An error of compiling or running the program, at the user's node and not at a line of this text."""
        place = _PLACE.match(str(error))
        if not place:
            return error
        cause = re.sub(r"'(\w+)'", lambda name: f"'{self._users_names.get(name[1]) or name[1]}'", place[2])
        description = self.origin_of(error).description
        return Error(f"{description}: {cause}" if description else cause)


def evaluate(tensors: Sequence[Tensor]) -> list[Array]:
    """Compiles and runs tensors that depend on constants alone. An f16 comes as the f32 that holds it."""
    names = Names()
    results = {names.for_tensor("result"): replace(t, dtype=held_type(t.dtype)) for t in tensors}
    program = Program({}, results, Symbols(), names)
    constants = {name: frozen(tensor.array) for name, tensor in program.constants.items()}
    try:
        arrays = compile_kir(program.source, constants=constants, threads=1)()
    except Error as error:
        raise Error(str(error).partition(": ")[2].partition("\n")[0] or str(error)) from None
    return [np.asarray(array) for array in (arrays if len(tensors) > 1 else [arrays])]
