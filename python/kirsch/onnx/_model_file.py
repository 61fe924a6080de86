"""Opens a model without reading its weights, which stay in their files until they are compiled."""

import math
import os
import weakref
from collections.abc import Iterator
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped, unused-ignore]
from onnx import TensorProto, numpy_helper

from .._core import Error
from ._program import Tensor, require
from ._types import KIR_TYPES, NUMPY_TYPES, Array, allocate

# The way from a ModelProto down to its weights' bytes, in Protocol Buffers' field numbers.
_GRAPH, _INITIALIZER, _RAW_DATA = 7, 5, 9


class _File:
    """Stays open, so that the model outlives its path, and refuses to be read once it has changed."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            require(path.is_file(), f"{path}: there is no such file")
            self._descriptor = os.open(path, os.O_RDONLY)
        except OSError as error:
            raise Error(f"{path}: {error.strerror}") from None
        weakref.finalize(self, os.close, self._descriptor)
        self._stamp = self._read_stamp()
        self.size = self._stamp[0]

    def _read_stamp(self) -> tuple[int, int]:
        status = os.fstat(self._descriptor)
        return status.st_size, status.st_mtime_ns

    def peek(self, start: int, count: int) -> bytes:
        return os.pread(self._descriptor, count, start)

    def read(self, span: range) -> Array:
        data = allocate((len(span),), "u8")
        done = 0
        while done < len(span) and (
            count := os.preadv(self._descriptor, [data[done:].data], span.start + done)
        ):
            done += count
        require(
            self._read_stamp() == self._stamp, f"{self.path} has changed since it was loaded; load it again"
        )
        return data


def _read_varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for count, byte in enumerate(data[at : at + 10]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, at + count + 1
    raise DecodeError


def _fields(file: _File, message: range) -> Iterator[tuple[int | None, range, range]]:
    """For each field: its number if it holds bytes or a message, the whole of it, and its content."""
    start = message.start
    while start < message.stop:
        head = file.peek(start, 20)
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
    for field, whole, content in _fields(file, message):
        if field == number:
            kept.append(file.peek(start, whole.start - start))
            taken.append(content)
            start = whole.stop
    return b"".join([*kept, file.peek(start, message.stop - start)]), taken


class ModelFile:
    """A ModelProto, and the values of its tensors."""

    def __init__(self, source: "str | os.PathLike[str] | onnx.ModelProto") -> None:
        self._files: dict[Path, _File] = {}
        self._raw_data: dict[str, range] = {}
        self._file: _File | None = None
        if isinstance(source, onnx.ModelProto):
            self.name = "the model"
            self.proto = onnx.ModelProto()
            self.proto.CopyFrom(source)
        else:
            require(
                isinstance(source, str | os.PathLike),
                f"a model is a path or a ModelProto, not {type(source).__name__}",
            )
            self.name = os.fspath(source)
            self._file = _File(Path(source))
            try:
                self.proto = self._parse(self._file)
            except DecodeError:
                raise Error(f"{self.name} is damaged, cut short, or not an ONNX model") from None
        require(
            self.proto.graph.output and self.proto.opset_import,
            f"{self.name} is damaged, or not an ONNX model: it has no outputs or no opset",
        )

    def _parse(self, file: _File) -> onnx.ModelProto:
        rest, graphs = _split(file, range(file.size), _GRAPH)
        model: onnx.ModelProto = onnx.ModelProto.FromString(rest)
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

    def initializer(self, proto: TensorProto) -> Tensor:
        span = self._raw_data.get(proto.name)
        return self._tensor(proto, (self._file, span) if self._file and span is not None else None)

    def attribute(self, proto: TensorProto) -> Tensor:
        return self._tensor(proto, None)

    def _tensor(self, proto: TensorProto, place: tuple[_File, range] | None) -> Tensor:
        shape, dtype = tuple(proto.dims), KIR_TYPES[proto.data_type]
        damaged = f"{self.name} is damaged: the data of '{proto.name}' is not that of {dtype}{list(shape)}"
        require(all(extent >= 0 for extent in shape), damaged)
        size = math.prod(shape) * NUMPY_TYPES[dtype].itemsize
        if proto.data_location == TensorProto.EXTERNAL:
            place = self._find_external(proto, size)

        def load() -> Array:
            try:
                if place is None:
                    return numpy_helper.to_array(proto)
                return place[0].read(place[1]).view(NUMPY_TYPES[dtype]).reshape(shape)
            except Error:
                raise
            except ValueError:
                raise Error(damaged) from None

        require(place is None or len(place[1]) == size, damaged)
        return Tensor(shape, dtype, tuple(range(len(shape))), str(proto.name), load)

    def _find_external(self, proto: TensorProto, size: int) -> tuple[_File, range]:
        entries = {entry.key: str(entry.value) for entry in proto.external_data}
        location = entries.get("location", "")
        where = f"{self.name}: the data of '{proto.name}' is in {location!r}"
        if self._file is None:
            raise Error(f"{where}, and a ModelProto has no folder; load the model by its path")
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
            self._files[path] = _File(path)
        file = self._files[path]
        offset, length = entries.get("offset", "0"), entries.get("length", str(size))
        require(
            offset.isdecimal() and length.isdecimal(), f"{where}, at an offset or length that is no number"
        )
        span = range(int(offset), int(offset) + int(length))
        require(span.stop <= file.size, f"{where}, up to byte {span.stop}, but that file has {file.size}")
        return file, span
