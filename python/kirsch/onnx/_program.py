"""Writes a `.kir` program, one tensor at a time."""

import math
import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from .._core import Error
from ._packing import byte_of, field_of, pack
from ._sizes import Extent, Size, key_of, known, must_equal, value_of
from ._types import (
    NUMPY_TYPES,
    PACKED_BITS,
    Array,
    Shape,
    allocate,
    held_type,
    literal,
    lowest,
    stored_type,
    type_of,
)

if TYPE_CHECKING:
    from ._encoding import Encoding

Subscripts = Sequence[str]
_T = TypeVar("_T")

# A narrow constant up to this size is widened while compiling: it saves less memory than a statement costs.
_MOST_WIDENED_ELEMENTS = 1024


def require(condition: object, message: str) -> None:
    if not condition:
        raise Error(message)


@dataclass(frozen=True, eq=False)
class Tensor:
    """An ONNX value: a tensor of the program, or a constant.

    The program's tensor may have its dimensions in another order than ONNX's, so that a transpose is free and
    images have their channels last: its dimension `d` is dimension `order[d]` of `shape`.
    """

    shape: Shape
    dtype: str
    order: tuple[int, ...]
    name: str = ""
    # A constant's value. Weights are read from their file at each call, so that no copy lingers.
    load: Callable[[], Array] | None = None
    # Of the program's dimensions. Those made from this one inherit them, so that schedules read well.
    index_names: tuple[str, ...] = ()
    # Equal for constants with the same value in every translation of a model, so that its kernels share them.
    origin: Hashable = None
    # Set for a constant whose array holds objects: integers, and sizes.
    has_sizes: bool = False
    # Set for a tensor that is known by a narrower one. It has no statement until it is read.
    encoding: "Encoding | None" = None

    @staticmethod
    def constant(value: Any, name: str = "") -> "Tensor":
        array = np.asarray(value)
        return Tensor(
            array.shape,
            type_of(array),
            tuple(range(array.ndim)),
            name,
            lambda: array,
            has_sizes=array.dtype == object,
        )

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def is_constant(self) -> bool:
        return self.load is not None

    @property
    def packed_axis(self) -> int | None:
        """The one along which the program holds a constant's values several to a byte, if it does."""
        if self.dtype not in PACKED_BITS or not self.is_constant or self._is_small:
            return None
        whole = [d for d, extent in enumerate(self.shape) if extent * PACKED_BITS[self.dtype] % 8 == 0]
        return max(whole, default=None)

    @property
    def is_computed_when_read(self) -> bool:
        if self.encoding:
            return not (self.is_constant and self._is_small)
        return self.packed_axis is not None

    @property
    def _is_small(self) -> bool:
        return math.prod(self.shape) <= _MOST_WIDENED_ELEMENTS

    @property
    def array(self) -> Array:
        assert self.load is not None
        return self.load()

    def axis(self, axis: int) -> int:
        """An axis that may count from the end, as one that does not."""
        require(-self.rank <= axis < self.rank, f"axis {axis} is out of range for shape {list(self.shape)}")
        return axis % self.rank

    def derived(self, shape: Shape, load: Callable[[], Array], *how: Hashable) -> "Tensor":
        """A constant that is made from this one when it is read, in a way that `how` tells from any other."""
        origin = self.origin and all(part is not None for part in how) and (self.origin, *how)
        order = tuple(range(len(shape)))
        return replace(self, shape=shape, order=order, load=load, origin=origin or None, encoding=None)

    def transposed(self, axes: Sequence[int]) -> "Tensor":
        if self.encoding:
            return self.encoding.moved(self.encoding.codes.transposed(axes), axes.index)
        shape = tuple(self.shape[d] for d in axes)
        if self.is_constant:
            return self.derived(shape, lambda: self.array.transpose(axes), "transposed", *axes)
        return replace(self, shape=shape, order=tuple(axes.index(d) for d in self.order))


def affine(*terms: tuple[Extent, str], offset: Extent = 0) -> str:
    """The text of a sum of multiples of indices."""
    parts = [
        index if known(scale) == 1 else f"{scale} * {index}"
        for scale, index in terms
        if known(scale) != 0 and index != "0"
    ]
    return " + ".join([*parts, str(offset)] if known(offset) != 0 or not parts else parts).replace(
        "+ -", "- "
    )


def reduction(name: str, extents: dict[str, Extent], term: str) -> str:
    bounds = ", ".join(f"{index} < {extent}" for index, extent in extents.items())
    return f"{name}[{bounds}]({term})" if extents else f"({term})"


def _broadcast_extent(a: Extent, b: Extent) -> Extent | None:
    if known(a) == 1 or known(b) == 1:
        return b if known(a) == 1 else a
    if value_of(a) != value_of(b) and 1 in (value_of(a), value_of(b)):
        return b if a == 1 else a if b == 1 else None
    return (a if known(b) is None else b) if must_equal(a, b) else None


def broadcast_shape(shapes: Iterable[Shape]) -> Shape:
    shapes = list(shapes)
    longest = max(shapes, key=len)
    result = list(longest)
    for shape in shapes:
        for d, extent in enumerate(shape, len(result) - len(shape)):
            if extent is not result[d]:
                both = _broadcast_extent(result[d], extent)
                if both is None:
                    raise Error(
                        f"shapes {' and '.join(str(list(s)) for s in shapes)} cannot be broadcast together"
                    )
                result[d] = both
    return tuple(result)


def broadcast_subscripts(shape: Shape, at: Subscripts) -> list[str]:
    """The subscripts of an operand with this shape, for the result's element `at`."""
    return [
        "0" if known(extent) == 1 else index
        for extent, index in zip(shape, at[len(at) - len(shape) :], strict=True)
    ]


def frozen(array: Array) -> Array:
    """Row-major and read-only: the compiler would make its own copy of any other."""
    if array.flags.c_contiguous:
        result = array.view()
    else:
        result = allocate(array.shape, type_of(array))
        # NumPy transposes twice as fast a line of each row at a time.
        is_transposed = array.size > 1 << 16 and array.strides[-1] > 64 and array.shape[-1] < array.size // 64
        step = 16 if is_transposed else array.shape[-1]
        for start in range(0, array.shape[-1], step):
            result[..., start : start + step] = array[..., start : start + step]
    result.flags.writeable = False
    return result


def _in_bytes(constant: Tensor) -> Tensor:
    """Of a packed type. Where values share bytes, they are counted from the type's lowest."""
    axis, dtype = constant.packed_axis, stored_type(constant.dtype)
    if axis is None:
        apart = constant.derived(constant.shape, lambda: constant.array.astype(NUMPY_TYPES[dtype]), "bytes")
        return replace(apart, dtype=dtype)
    bits = PACKED_BITS[constant.dtype]

    def load() -> Array:
        fields = constant.array.astype(np.int8) - np.int8(lowest(constant.dtype))
        return pack(fields.view(np.uint8), bits, axis)

    shape = tuple(extent * bits // 8 if d == axis else extent for d, extent in enumerate(constant.shape))
    return replace(constant.derived(shape, load, "packed"), dtype="u8")


@dataclass
class Program:
    # The node being translated: its operator's version, its inputs and outputs, and a name for its tensors.
    version: int = 0
    input_types: Sequence[str] = ()
    output_count: int = 1
    label: str = "t"

    constants: dict[str, Tensor] = field(default_factory=dict)
    _declarations: list[str] = field(default_factory=list)
    _statements: list[str] = field(default_factory=list)
    _constant_names: dict[Hashable, str] = field(default_factory=dict)
    _made: dict[Hashable, Any] = field(default_factory=dict)
    # In lower case, since constants become files. A tensor with one of the first names would hide a literal.
    _names: dict[str, int] = field(default_factory=lambda: dict.fromkeys(["inf", "nan", "true", "false"], 1))

    @property
    def source(self) -> str:
        return "".join(f"{line}\n" for line in self._declarations + self._statements)

    def new_name(self, wanted: str) -> str:
        stem = re.sub(r"[^A-Za-z0-9]+", "_", wanted).strip("_")[-60:].lstrip("_")
        name = stem = stem if stem[:1].isalpha() else f"t{stem}"
        while name.lower() in self._names:
            self._names[stem.lower()] += 1
            name = f"{stem}_{self._names[stem.lower()]}"
        self._names[name.lower()] = 1
        return name

    def new_size_name(self, wanted: str) -> str:
        """An index may not have a size's name, and the translations' are a letter, perhaps with digits."""
        return self.new_name(
            f"{wanted}_size"
            if re.fullmatch(r"\W*(.|[a-z]\d+|allowed)\W*", wanted.replace("_", " "))
            else wanted
        )

    def once(self, key: Hashable, make: Callable[[], _T]) -> _T:
        """What `make` gave when it was first asked for by this key."""
        if key not in self._made:
            self._made[key] = make()
        made: _T = self._made[key]
        return made

    def input(self, name: str, shape: Shape, dtype: str) -> Tensor:
        self._declarations.append(f"input {name}: {stored_type(dtype)}{list(shape)}")
        return Tensor(shape, dtype, tuple(range(len(shape))), name)

    def computed(self, sizes: Tensor) -> Tensor:
        """A constant that holds sizes, as a tensor of the program."""

        def body(at: list[str]) -> str:
            flat = affine(*((math.prod(sizes.shape[d + 1 :]), index) for d, index in enumerate(at)))
            *others, last = (literal(value, sizes.dtype) for value in sizes.array.flat)
            return (
                "".join(f"where({flat} == {n}, {text}, " for n, text in enumerate(others))
                + last
                + ")" * len(others)
            )

        return self.let(sizes.shape, sizes.dtype, body)

    def element(self, tensor: Tensor, at: Subscripts) -> str:
        """The text of a read. `at` is in ONNX's order."""
        assert len(at) == tensor.rank
        if tensor.is_computed_when_read:
            body = partial(self.formula, tensor)
            make = partial(self.let, tensor.shape, tensor.dtype, body, tensor, label=tensor.name)
            tensor = self.once(("computed", tensor), make)
        elif tensor.is_constant and tensor.dtype in PACKED_BITS:
            tensor = self.once(("bytes", tensor), partial(_in_bytes, tensor))
        name = self._constant_names.get(tensor.origin or tensor) if tensor.is_constant else tensor.name
        if name is None:
            name = self._constant_names[tensor.origin or tensor] = self.new_name(
                tensor.name or f"{self.label}_constant"
            )
            self.constants[name] = tensor
            self._declarations.append(f"const {name}: {tensor.dtype}{list(tensor.shape)}")
        return f"{name}[{', '.join(at[d] for d in tensor.order)}]"

    def formula(self, tensor: Tensor, at: Subscripts) -> str:
        """As `element`, but what is computed when it is read is so here, in no statement of its own."""
        if tensor.encoding and tensor.is_computed_when_read:
            text = tensor.encoding.read(self, at)
            return f"bf16({text})" if tensor.dtype == "bf16" else text
        if (axis := tensor.packed_axis) is None:
            return self.element(tensor, at)
        bits, least = PACKED_BITS[tensor.dtype], lowest(tensor.dtype)
        packed = self.once(("bytes", tensor), partial(_in_bytes, tensor))
        byte = self.element(packed, [*at[:axis], byte_of(at[axis], bits), *at[axis + 1 :]])
        return f"({field_of(byte, at[axis], bits)} - {-least})" if least else field_of(byte, at[axis], bits)

    def value(self, tensor: Tensor, at: Subscripts) -> str:
        """As `formula`, broadcasting to `at`; a constant that has one value becomes a literal."""
        # Weights are not read just to find that they vary.
        if (
            tensor.is_constant
            and not tensor.is_computed_when_read
            and 0 not in tensor.shape
            and (tensor.origin is None or math.prod(tensor.shape) == 1)
        ):
            array = tensor.array
            if all(
                extent == 1 or stride == 0 for extent, stride in zip(array.shape, array.strides, strict=True)
            ):
                return literal(array.flat[0], tensor.dtype)
        # Decoded in a statement of their own, the values might be stored in the place of their codes.
        return self.formula(tensor, broadcast_subscripts(tensor.shape, at))

    def let(
        self,
        shape: Sequence[Extent],
        dtype: str,
        body: Callable[[list[str]], str],
        like: Tensor | None = None,
        *,
        label: str = "",
    ) -> Tensor:
        """A new tensor, whose element `at` is `body(at)`, with its dimensions in the order of `like`'s."""
        require(all(extent >= 0 for extent in shape), f"the result would have shape {list(shape)}")
        tensor = Tensor(
            tuple(e if isinstance(e, Size) else int(e) for e in shape),
            dtype,
            tuple(range(len(shape))),
            self.new_name(label or self.label),
        )
        if like is not None and like.rank == len(shape):
            tensor = replace(tensor, order=like.order, index_names=like.index_names)
        self._define(
            "let", tensor, lambda at: body(at) if dtype == "f32" else f"{held_type(dtype)}({body(at)})"
        )
        return tensor

    def output(self, name: str, source: Tensor) -> None:
        tensor = Tensor(source.shape, source.dtype, tuple(range(source.rank)), name)
        form = "{}" if held_type(source.dtype) == stored_type(source.dtype) else source.dtype + "({})"
        self._define("output", tensor, lambda at: form.format(self.element(source, at)))

    def _define(self, keyword: str, tensor: Tensor, body: Callable[[list[str]], str]) -> None:
        names = tensor.index_names or [f"i{d}" for d in range(tensor.rank)]
        bounds = ", ".join(f"{name} < {tensor.shape[d]}" for name, d in zip(names, tensor.order, strict=True))
        at = [names[tensor.order.index(d)] for d in range(tensor.rank)]
        self._statements.append(f"{keyword} {tensor.name}[{bounds}] = {body(at)}")

    def map(self, formula: str, *operands: Tensor, dtype: str = "") -> Tensor:
        """An elementwise result, with broadcasting. In the formula, `{0}`, `{1}`, ... are the operands."""
        shape = broadcast_shape(operand.shape for operand in operands)
        varying = [operand for operand in operands if not operand.is_constant and operand.rank == len(shape)]
        like = max(
            varying,
            key=lambda t: (key_of(t.shape) == key_of(shape), t.order != tuple(range(t.rank))),
            default=None,
        )
        return self.let(
            shape,
            dtype or operands[0].dtype,
            lambda at: formula.format(*(self.value(t, at) for t in operands)),
            like,
        )
