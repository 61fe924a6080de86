"""Opens a model without reading its weights, which stay in their files until they are compiled."""

import math
import os
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial, reduce
from pathlib import Path
from typing import TypeAlias

import numpy as np
from google.protobuf.message import DecodeError  # type: ignore[import-untyped, unused-ignore]

from .._builder import Array, Tensor, require
from .._builder.packing import unpack
from .._builder.types import NUMPY_TYPES, PACKED_BITS, allocate
from .._core import Error
from ._protobuf import messages
from ._types import KIR_TYPES

# The way from a ModelProto down to its weights' bytes, in Protocol Buffers' field numbers.
_GRAPH, _INITIALIZER, _RAW_DATA = 7, 5, 9
_TO_SUBGRAPH = (1, 5, 6)  # From a graph to a node, to its attribute, and to that one's graph.
# Protocol Buffers reads messages up to 100 deep, and each subgraph is three.
_MOST_NESTED_SUBGRAPHS = 24

ModelSource: TypeAlias = "str | os.PathLike[str] | bytes | messages.ModelProto"

# A process may have only about a thousand files open, and a model may have one for each tensor.
_MOST_OPEN_FILES = 16


def refuse_nesting_past(depth: int, model: str) -> None:
    require(
        depth <= _MOST_NESTED_SUBGRAPHS,
        f"{model} has subgraphs nested more than {_MOST_NESTED_SUBGRAPHS} deep, which is Kirsch's limit",
    )


class _File:
    """Refuses to be read once it has changed. If it stays open, the model outlives its path."""

    def __init__(self, path: Path, *, stays_open: bool = True) -> None:
        self.path = path
        descriptor = self._open()
        self._stamp = self._read_stamp(descriptor)
        self.size = self._stamp[0]
        self._descriptor = descriptor if stays_open else -1
        if stays_open:
            weakref.finalize(self, os.close, descriptor)
        else:
            os.close(descriptor)

    def _open(self) -> int:
        try:
            require(self.path.is_file(), f"{self.path}: there is no such file")
            return os.open(self.path, os.O_RDONLY)
        except OSError as error:
            raise Error(f"{self.path}: {error.strerror}") from None

    @staticmethod
    def _read_stamp(descriptor: int) -> tuple[int, int, int]:
        status = os.fstat(descriptor)
        return status.st_size, status.st_mtime_ns, status.st_ino

    def peek(self, start: int, count: int) -> bytes:
        return os.pread(self._descriptor, count, start)

    def read(self, span: range) -> Array:
        data = allocate((len(span),), "u8")
        descriptor = self._open() if self._descriptor < 0 else self._descriptor
        try:
            done = 0
            while done < len(span) and (
                count := os.preadv(descriptor, [data[done:].data], span.start + done)
            ):
                done += count
            is_same = self._read_stamp(descriptor) == self._stamp
        finally:
            if self._descriptor < 0:
                os.close(descriptor)
        require(is_same, f"{self.path} has changed since it was loaded; load it again")
        return data


def _read_varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for count, byte in enumerate(data[at : at + 10]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, at + count + 1
    raise DecodeError


def _fields(peek: Callable[[int, int], bytes], message: range) -> Iterator[tuple[int | None, range, range]]:
    """For each field: its number if it holds bytes or a message, the whole of it, and its content."""
    start = message.start
    while start < message.stop:
        head = peek(start, 20)
        tag, at = _read_varint(head, 0)
        kind = tag & 7
        value, after_value = _read_varint(head, at) if kind in (0, 2) else (0, at)
        length = {0: 0, 1: 8, 2: value, 5: 4}.get(kind)
        if length is None or tag < 8 or (stop := start + after_value + length) > message.stop:
            raise DecodeError
        yield tag >> 3 if kind == 2 else None, range(start, stop), range(start + after_value, stop)
        start = stop


def _split(file: _File, message: range, number: int) -> tuple[bytes, list[range]]:
    """A message without its fields of this number, and where those are."""
    kept, taken = [], []
    start = message.start
    for field, whole, content in _fields(file.peek, message):
        if field == number:
            kept.append(file.peek(start, whole.start - start))
            taken.append(content)
            start = whole.stop
    return b"".join([*kept, file.peek(start, message.stop - start)]), taken


def _nesting_of(peek: Callable[[int, int], bytes], size: int) -> int:
    """Of the subgraphs in a model that Protocol Buffers would not read, up to one past the limit."""

    def inner(messages_: list[range], number: int) -> list[range]:
        return [content for each in messages_ for field, _, content in _fields(peek, each) if field == number]

    depth = -1
    with suppress(DecodeError):
        graphs = inner([range(size)], _GRAPH)
        while graphs and depth <= _MOST_NESTED_SUBGRAPHS:
            depth, graphs = depth + 1, reduce(inner, _TO_SUBGRAPH, graphs)
    return depth


def _values_in(proto: messages.TensorProto, dtype: str) -> Array:
    """As onnx.proto places them: in bytes, or in their type's list, where a 16-bit float is its bits.

    Packed types give their bytes either way.
    """
    if proto.HasField("raw_data"):
        return np.frombuffer(proto.raw_data, np.uint8)
    lists = {"f32": "float", "f64": "double", "i64": "int64", "u32": "uint64", "u64": "uint64"}
    field = lists.get(dtype, "int32")
    values = np.array(getattr(proto, f"{field}_data"), np.float32 if field == "float" else field)
    if dtype in PACKED_BITS:
        return values.astype(np.uint8)
    return values.astype(np.uint16 if dtype in ("f16", "bf16") else NUMPY_TYPES[dtype])


class ModelFile:
    """A ModelProto, and the values of its tensors."""

    def __init__(self, source: ModelSource, detached: Mapping[str, bytes] | None = None) -> None:
        """`detached` is what `read_detached` gave, for the `proto` that is now the source."""
        self._files: dict[Path, _File] = {}
        self._raw_data: dict[str, range] = {}
        self._file: _File | None = None
        self._unpickled = detached or {}
        self._detached: dict[str, Callable[[], Array]] = {}
        self.name = "the model"
        self.proto = messages.ModelProto()
        try:
            if isinstance(source, messages.ModelProto):
                self.proto.CopyFrom(source)
            elif isinstance(source, bytes | bytearray | memoryview):
                self.proto.ParseFromString(bytes(source))
            else:
                require(
                    isinstance(source, str | os.PathLike),
                    f"a model is a path, bytes or a ModelProto, not {type(source).__name__}",
                )
                self.name = os.fspath(source)
                self._file = _File(Path(source))
                self.proto = self._parse(self._file)
        except DecodeError:
            if self._file:
                refuse_nesting_past(_nesting_of(self._file.peek, self._file.size), self.name)
            elif isinstance(source, bytes | bytearray | memoryview):
                data = bytes(source)
                refuse_nesting_past(_nesting_of(lambda at, n: data[at : at + n], len(data)), self.name)
            raise Error(f"{self.name} is damaged, cut short, or not an ONNX model") from None
        require(
            self.proto.graph.output and self.proto.opset_import,
            f"{self.name} is damaged, or not an ONNX model: it has no outputs or no opset",
        )

    def _parse(self, file: _File) -> messages.ModelProto:
        rest, graphs = _split(file, range(file.size), _GRAPH)
        model: messages.ModelProto = messages.ModelProto.FromString(rest)
        for graph in graphs:
            rest, initializers = _split(file, graph, _INITIALIZER)
            model.graph.MergeFromString(rest)
            for initializer in initializers:
                rest, raw_data = _split(file, initializer, _RAW_DATA)
                tensor = model.graph.initializer.add()
                tensor.MergeFromString(rest)
                if raw_data:
                    self._raw_data[tensor.name] = raw_data[-1]
        return model

    def read_detached(self) -> dict[str, bytes]:
        """The values that have been asked for and are not in `proto`."""
        return {key: read().tobytes() for key, read in self._detached.items()}

    def initializer(self, proto: messages.TensorProto) -> Tensor:
        return self._tensor(proto, f"initializer {proto.name}", self._raw_data.get(proto.name))

    def attribute(self, proto: messages.TensorProto) -> Tensor:
        return self._tensor(proto, "", None)

    def _tensor(self, proto: messages.TensorProto, key: str, span: range | None) -> Tensor:
        """`span` is its place in the model's own file. Pickles hold the keys, so their form stays."""
        shape, dtype = tuple(proto.dims), KIR_TYPES[proto.data_type]
        damaged = f"{self.name} is damaged: the data of '{proto.name}' is not that of {dtype}{list(shape)}"
        require(all(extent >= 0 for extent in shape), damaged)
        count, bits = math.prod(shape), PACKED_BITS.get(dtype, 8 * NUMPY_TYPES[dtype].itemsize)
        size = -(-count * bits // 8)
        is_external = proto.data_location == messages.TensorProto.EXTERNAL
        if is_external:
            key = "\0".join(["external", str(size), *(f"{e.key}={e.value}" for e in proto.external_data)])
        read: Callable[[], Array] | None = None
        if key in self._unpickled:
            read = self._detached[key] = partial(np.frombuffer, self._unpickled[key], np.uint8)
        elif is_external or span is not None:
            file, span = self._find_external(proto, size) if is_external else (self._file, span)
            assert file is not None and span is not None
            require(len(span) == size, damaged)
            read = self._detached[key] = partial(file.read, span)

        def load() -> Array:
            try:
                data = read() if read else _values_in(proto, dtype)
                require(data.nbytes == size, damaged)
                values = unpack(data, bits)[:count] if dtype in PACKED_BITS else data
                return values.view(NUMPY_TYPES[dtype]).reshape(shape)
            except Error:
                raise
            except (ValueError, OverflowError):
                raise Error(damaged) from None

        return Tensor(shape, dtype, str(proto.name), load=load, identity=object())

    def _find_external(self, proto: messages.TensorProto, size: int) -> tuple[_File, range]:
        entries = {entry.key: str(entry.value) for entry in proto.external_data}
        location = entries.get("location", "")
        where = f"{self.name}: the data of '{proto.name}' is in {location!r}"
        if self._file is None:
            raise Error(f"{where}, and a model in memory has no folder; load the model by its path")
        require("\0" not in location, f"{where}, which is not a file's name")
        # In a download cache, the model and its data are both links into one other folder.
        folders = [self._file.path.parent.resolve(), self._file.path.resolve().parent]
        path = Path(os.path.realpath(folders[0] / location))
        is_written_inside = not Path(location).is_absolute() and ".." not in Path(location).parts
        require(
            is_written_inside and any(map(path.is_relative_to, folders)),
            f"{where}, which is outside the model's folder",
        )
        if path not in self._files:
            self._files[path] = _File(path, stays_open=len(self._files) < _MOST_OPEN_FILES)
        file = self._files[path]
        offset, length = entries.get("offset", "0"), entries.get("length", str(size))
        require(
            offset.isdecimal() and length.isdecimal(), f"{where}, at an offset or length that is no number"
        )
        span = range(int(offset), int(offset) + int(length))
        require(span.stop <= file.size, f"{where}, up to byte {span.stop}, but that file has {file.size}")
        return file, span
