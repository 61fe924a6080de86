"""Tensors: arguments, constants, and statements that compute one from others."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from .._core import Error
from . import formula as f
from .checks import require
from .packing import byte_of, field_of, pack
from .sizes import Extent, Size, is_one, known, must_equal, value_of
from .types import (
    NUMPY_TYPES,
    PACKED_BITS,
    Array,
    Shape,
    compute_type,
    held_type,
    lowest,
    promoted,
    stored_type,
    type_of,
)

if TYPE_CHECKING:
    from .encoding import Encoding

_T = TypeVar("_T")
Body = Callable[[list[f.Expr]], f.Value]

# A narrow constant up to this size is widened while compiling: it saves less memory than a statement costs.
_MOST_WIDENED_ELEMENTS = 1024


class Origin(NamedTuple):
    """The user's node or line that a statement comes from."""

    label: str = "t"  # For its tensors' names.
    name: str = ""  # In a profile.
    description: str = ""  # In an error.


_origin: ContextVar[Callable[[], Origin]] = ContextVar("origin", default=Origin)
_serials = itertools.count()


@contextmanager
def made_by(origin: Origin | Callable[[], Origin]) -> Iterator[None]:
    """A function is asked for each statement's."""
    token = _origin.set(origin if callable(origin) else lambda: origin)
    try:
        yield
    finally:
        _origin.reset(token)


def current_label() -> str:
    return _origin.get()().label


@dataclass(eq=False, slots=True)
class Statement:
    origin: Origin
    indices: list[f.Expr]
    value: f.Value = None
    serial: int = 0  # Statements are printed in this order.


@dataclass(eq=False, slots=True)
class Tensor:
    """It never changes. With no statement, value or encoding, it is an argument."""

    shape: Shape
    dtype: str
    name: str = ""
    statement: Statement | None = None
    # A constant's value. Weights are read from their file at each call, so that no copy lingers.
    load: Callable[[], Array] | None = None
    # Equal for constants with the same value in every program of a user's, so that its kernels share them.
    identity: Hashable = None
    # Set for a constant whose array holds objects: integers, and sizes.
    has_sizes: bool = False
    # Set for a tensor that is known by a narrower one. It has no statement until it is read.
    encoding: Encoding | None = None
    _made: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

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

    def derived(self, shape: Shape, load: Callable[[], Array], *how: Hashable) -> Tensor:
        """A constant that is made from this one when it is read, in a way that `how` tells from any other."""
        return replace(
            self, shape=shape, load=load, identity=self.identity and (self.identity, *how), encoding=None
        )

    def once(self, key: Hashable, make: Callable[[], _T]) -> _T:
        """What `make` gave when it was first asked of this tensor by this key."""
        if key not in self._made:
            self._made[key] = make()
        made: _T = self._made[key]
        return made

    def __getitem__(self, at: f.Value) -> f.Expr:
        """One element. A subscript that is read from a tensor may count from the end, and is checked."""
        at = at if isinstance(at, list | tuple) else [at]
        require(len(at) == self.rank, f"it needs {len(at)} dimensions, not shape {list(self.shape)}")
        stored = self
        if self.is_computed_when_read:
            stored = self.once("computed", lambda: let(self.shape, self.dtype, self.inlined, label=self.name))
        elif self.is_constant and self.dtype in PACKED_BITS:
            stored = self.once("bytes", self._in_bytes)
        return f.Expr("read", (stored, *at))

    def inlined(self, at: f.Subscripts) -> f.Value:
        """As `self[at]`, but what is computed when it is read is so here, in no statement of its own."""
        if self.encoding and self.is_computed_when_read:
            value = self.encoding.read(at)
            return f.call("bf16", value) if self.dtype == "bf16" else value
        if (axis := self.packed_axis) is None:
            return self[at]
        bits, least = PACKED_BITS[self.dtype], lowest(self.dtype)
        byte = self.once("bytes", self._in_bytes)[(*at[:axis], byte_of(at[axis], bits), *at[axis + 1 :])]
        return field_of(byte, at[axis], bits) - -least if least else field_of(byte, at[axis], bits)

    def broadcast(self, at: f.Subscripts) -> f.Value:
        """As `inlined`, for the element `at` of a larger shape. A constant of one value is a literal."""
        # Weights are not read just to find that they vary.
        is_at_hand = self.is_constant and (self.identity is None or math.prod(self.shape) == 1)
        if is_at_hand and not self.is_computed_when_read and 0 not in self.shape:
            array = self.array
            if all(n == 1 or stride == 0 for n, stride in zip(array.shape, array.strides, strict=True)):
                return f.literal(array.flat[0], self.dtype)
        # Decoded in a statement of their own, the values might be stored in the place of their codes.
        return self.inlined(broadcast_subscripts(self.shape, at))

    def only(self) -> f.Value:
        """The element of a tensor that must have just one."""
        require(all(must_equal(n, 1) for n in self.shape), f"it needs one value, not {list(self.shape)}")
        return self.broadcast([0] * self.rank)

    def _in_bytes(self) -> Tensor:
        """Of a packed type. Where values share bytes, they are counted from the type's lowest."""
        axis, dtype = self.packed_axis, stored_type(self.dtype)
        if axis is None:
            apart = self.derived(self.shape, lambda: self.array.astype(NUMPY_TYPES[dtype]), "bytes")
            return replace(apart, dtype=dtype)
        bits = PACKED_BITS[self.dtype]

        def load() -> Array:
            fields = self.array.astype(np.int8) - np.int8(lowest(self.dtype))
            return pack(fields.view(np.uint8), bits, axis)

        shape = tuple(extent * bits // 8 if d == axis else extent for d, extent in enumerate(self.shape))
        return replace(self.derived(shape, load, "packed"), dtype="u8")


def argument(shape: Sequence[Extent], dtype: str, name: str) -> Tensor:
    return Tensor(tuple(shape), dtype, name)


def constant(value: Any, name: str = "") -> Tensor:
    array = np.asarray(value)
    return Tensor(array.shape, type_of(array), name, load=lambda: array, has_sizes=array.dtype == object)


def declare(
    shape: Sequence[Extent], dtype: str, *, label: str = "", index_names: Sequence[str] = ()
) -> Tensor:
    """A tensor of a recurrence, which may be read before `define` gives it a formula."""
    if not all(extent >= 0 for extent in shape):
        raise Error(f"the result would have shape {list(shape)}")
    extents = tuple(e if isinstance(e, Size) else int(e) for e in shape)
    at = list(map(f.index, index_names, extents)) or f.indices("i", extents)
    origin = _origin.get()()
    return Tensor(extents, dtype, label or origin.label, Statement(origin, at))


def define(tensor: Tensor, body: Body) -> Tensor:
    statement = tensor.statement
    assert statement is not None and statement.value is None
    value = body(list(statement.indices))
    is_typed = tensor.dtype == "f32" and not f.is_index(value)
    statement.value = value if is_typed else f.call(held_type(tensor.dtype), value)
    statement.serial = next(_serials)
    return tensor


def let(
    shape: Sequence[Extent], dtype: str, body: Body, *, label: str = "", index_names: Sequence[str] = ()
) -> Tensor:
    """A new tensor, whose element `at` is `body(at)`. An f32's body must be one; any other is converted."""
    return define(declare(shape, dtype, label=label, index_names=index_names), body)


def _broadcast_extent(a: Extent, b: Extent) -> Extent | None:
    if known(a) == 1 or known(b) == 1:
        return b if known(a) == 1 else a
    if value_of(a) != value_of(b) and 1 in (value_of(a), value_of(b)):
        return b if is_one(a) else a if is_one(b) else None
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
                    listed = " and ".join(str(list(s)) for s in shapes)
                    raise Error(f"shapes {listed} cannot be broadcast together")
                result[d] = both
    return tuple(result)


def broadcast_subscripts(shape: Shape, at: f.Subscripts) -> list[f.Value]:
    """The subscripts of an operand with this shape, for the result's element `at`."""
    return [0 if known(n) == 1 else i for n, i in zip(shape, at[len(at) - len(shape) :], strict=True)]


def elementwise(function: Callable[..., f.Value], *operands: Tensor, dtype: str = "") -> Tensor:
    """A function of the operands' elements, with broadcasting. Its type is by default their promoted one."""
    return let(
        broadcast_shape(t.shape for t in operands),
        dtype or promoted(*(t.dtype for t in operands)),
        lambda at: function(*(t.broadcast(at) for t in operands)),
    )


def astype(x: Tensor, dtype: str) -> Tensor:
    """A result of type f16 is not rounded to that: see `held_type`."""
    if x.dtype == dtype:
        return x
    return elementwise(f.f32 if dtype == "f32" else lambda value: value, x, dtype=dtype)


def widened(x: Tensor) -> Tensor:
    return astype(x, compute_type(x.dtype))
