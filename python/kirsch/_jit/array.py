"""What stands in for an array, or for a scalar that the kernel computes, while a function is traced."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from enum import Enum
from typing import Any

import numpy as np

from .._builder import Shape, Tensor, let
from .._builder import formula as f
from .._builder.sizes import is_empty, key_of, known
from .._builder.types import NUMPY_TYPES
from . import table
from .algebra.scope import Unrollable
from .buffers import Buffer, Elements, Part, Selection, View
from .numbers import StandIn, counted
from .trace import Untraceable, current

_METHODS = """all any argmax argmin clip conj conjugate cumprod cumsum diagonal dot max mean min
    nonzero prod ravel repeat round squeeze std sum swapaxes take trace var"""

TEXT_MARK = "\ufdd0"  # Unicode keeps it for a program's own use.


class Kind(Enum):
    ARRAY = "an array"
    READ_ONLY = "a read-only array"
    SCALAR = "a NumPy scalar"
    WEAK = "a Python number"  # It takes its neighbour's type.


def _operator(ufunc: Any) -> tuple[Callable[..., Any], Callable[..., Any], Callable[..., Any]]:
    def plain(a: Array, b: Any) -> Any:
        return table.call(table.operate, ufunc, a, b)

    def in_place(a: Array, b: Any) -> Any:
        return plain(a, b) if a.is_scalar else table.call(ufunc, a, b, out=a)

    return plain, lambda b, a: table.call(table.operate, ufunc, a, b), in_place


def _unary(ufunc: Any) -> Callable[..., Any]:
    return lambda a: table.call(table.operate, ufunc, a)


class Array(StandIn):
    __slots__ = ("buffer", "kind", "views")

    def __init__(self, buffer: Buffer, views: tuple[View, ...] = (), kind: Kind = Kind.ARRAY) -> None:
        self.buffer, self.views, self.kind = buffer, views, kind

    @staticmethod
    def of(tensor: Tensor, kind: Kind = Kind.ARRAY) -> Array:
        return Array(Buffer(tensor), (), kind)

    @staticmethod
    def result(tensor: Tensor) -> Array:
        """As most of NumPy's functions give one: a scalar if it has no dimensions."""
        return Array.of(tensor, Kind.ARRAY if tensor.rank else Kind.SCALAR)

    @property
    def is_in_kernel(self) -> bool:
        return True

    @property
    def is_scalar(self) -> bool:
        return self.kind in (Kind.SCALAR, Kind.WEAK)

    @property
    def extents(self) -> Shape:
        return self.views[-1].shape if self.views else self.buffer.tensor.shape

    @property
    def type_name(self) -> str:
        name = self.buffer.tensor.dtype
        is_part = any(isinstance(view, Part) for view in self.views)
        return {"c64": "f32", "c128": "f64"}[name] if is_part else name

    @property
    def tensor(self) -> Tensor:
        """Its value just now."""
        tensor = self.buffer.read()
        for view in self.views:
            tensor = view.read(tensor)
        return tensor

    def elements(self) -> Elements:
        """As `tensor`, but it reads a plain view in place, and broadcasts."""
        last = self.views[-1] if self.views else None
        viewed = Array(self.buffer, self.views[:-1]).tensor if isinstance(last, Selection) else self.tensor
        extents = self.extents

        def element(at: f.Subscripts) -> f.Value:
            own = at[len(at) - len(extents) :]
            own = [0 if known(extent) == 1 else i for extent, i in zip(extents, own, strict=True)]
            return viewed[last.subscripts(own) if isinstance(last, Selection) else own]

        return element

    def viewed(self, view: View, *, is_read_only: bool = False) -> Array:
        if self.is_scalar:
            return Array.of(self.tensor).viewed(view, is_read_only=is_read_only)
        views = self.views
        if views and isinstance(last := views[-1], Selection) and isinstance(view, Selection):
            views, view = views[:-1], last.then(view)
        return Array(self.buffer, (*views, view), Kind.READ_ONLY if is_read_only else self.kind)

    def store(self, new: Elements) -> None:
        """Overwrites all its elements with values of its own type."""
        if self.kind != Kind.ARRAY:
            raise (TypeError if self.is_scalar else ValueError)(f"{self.kind.value} cannot be assigned to")
        if is_empty(self.extents):
            return
        viewed = [self.buffer.read()]
        for view in self.views[:-1]:
            viewed.append(view.read(viewed[-1]))
        views = self.views or (Selection.whole(self.extents),)
        for view, tensor in zip(reversed(views), reversed(viewed), strict=True):
            written = view.written(tensor, new)
            new = written.__getitem__
        first = views[0]
        if isinstance(first, Selection) and first.reads_data:
            for journal in current().journals[-1:]:
                journal.picked.add(self.buffer)
        self.buffer.write(written, [first.box() if isinstance(first, Selection) else (None,) * written.rank])

    def take_in(self, value: Any) -> bool:
        """Assigns to all of it, if there is a shorter way than `store`."""
        return type(value) is Array and value.is_same_view(self) and self.kind == Kind.ARRAY

    def is_same_view(self, other: Array) -> bool:
        def key(array: Array) -> list[object]:
            views = array.views or (Selection.whole(array.extents),)
            return [view.key if isinstance(view, Selection) else id(view) for view in views]

        return self is other or (self.buffer is other.buffer and key(self) == key(other))

    def typical_strides(self) -> list[int]:
        strides = self.buffer.strides()
        for view in self.views:
            strides = view.strides(strides)
        return strides

    # The rest is NumPy's.

    @property
    def shape(self) -> tuple[Any, ...]:
        return tuple(map(counted, self.extents))

    @shape.setter
    def shape(self, shape: Any) -> None:
        raise Untraceable("kirsch.jit cannot set an array's shape; use its `reshape`")

    @property
    def ndim(self) -> int:
        return len(self.extents)

    @property
    def size(self) -> Any:
        return counted(math.prod(self.extents))

    @property
    def dtype(self) -> np.dtype[Any]:
        return NUMPY_TYPES[self.type_name]

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> Any:
        return self.size * self.itemsize

    T = property(lambda self: np.transpose(self))
    mT = property(lambda self: np.swapaxes(self, -1, -2))
    real = property(lambda self: np.real(self), lambda self, new: np.copyto(np.real(self), new, "unsafe"))
    imag = property(lambda self: np.imag(self), lambda self, new: np.copyto(np.imag(self), new, "unsafe"))

    def __getattr__(self, name: str) -> Any:
        if name in _METHODS.split():
            return lambda *args, **kwargs: table.call(getattr(np, name), self, *args, **kwargs)
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"'numpy.ndarray' object has no attribute '{name}'")
        if getattr(np.ndarray, name) not in table.FUNCTIONS and not callable(getattr(np.ndarray, name)):
            raise table.lacking(f"an array's `{name}`")
        return lambda *args, **kwargs: table.call(getattr(np.ndarray, name), self, *args, **kwargs)

    __add__, __radd__, __iadd__ = _operator(np.add)
    __sub__, __rsub__, __isub__ = _operator(np.subtract)
    __mul__, __rmul__, __imul__ = _operator(np.multiply)
    __truediv__, __rtruediv__, __itruediv__ = _operator(np.true_divide)
    __floordiv__, __rfloordiv__, __ifloordiv__ = _operator(np.floor_divide)
    __mod__, __rmod__, __imod__ = _operator(np.remainder)
    __pow__, __rpow__, __ipow__ = _operator(np.power)
    __matmul__, __rmatmul__, __imatmul__ = _operator(np.matmul)
    __lshift__, __rlshift__, __ilshift__ = _operator(np.left_shift)
    __rshift__, __rrshift__, __irshift__ = _operator(np.right_shift)
    __and__, __rand__, __iand__ = _operator(np.bitwise_and)
    __or__, __ror__, __ior__ = _operator(np.bitwise_or)
    __xor__, __rxor__, __ixor__ = _operator(np.bitwise_xor)
    __lt__, __le__, __gt__ = (_operator(ufunc)[0] for ufunc in (np.less, np.less_equal, np.greater))
    __ge__, __eq__, __ne__ = (_operator(ufunc)[0] for ufunc in (np.greater_equal, np.equal, np.not_equal))
    __neg__, __pos__, __abs__, __invert__ = map(_unary, (np.negative, np.positive, np.absolute, np.invert))
    __hash__ = None  # type: ignore[assignment]

    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> Any:
        return other // self, other % self

    def __round__(self, digits: int | None = None) -> Any:
        return table.call(int, np.rint(self)) if digits is None else np.round(self, digits)

    def __getitem__(self, key: Any) -> Any:
        return table.call(np.ndarray.__getitem__, self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        table.call(np.ndarray.__setitem__, self, key, value)

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("len() of unsized object")
        return int(self.extents[0])

    def __iter__(self) -> Iterator[Any]:
        iterator: Iterator[Any] = table.FUNCTIONS[table.iterate](self)
        return iterator

    def __copy__(self) -> Any:
        return self if self.is_scalar else np.copy(self)

    def __deepcopy__(self, memo: object) -> Any:
        return self.__copy__()

    def __repr__(self) -> str:
        return f"<traced {self.dtype}{list(self.extents)}>"

    def _value(self, need: str, way_out: str) -> Any:
        value = table.FUNCTIONS[table.fixed_value](self)
        if value is None:
            raise Untraceable(f"{need} an array's value, which is not known until the kernel runs; {way_out}")
        return value

    def __bool__(self) -> bool:
        if choose := current().choose:
            return choose(self)
        if key_of(self.extents).count(1) < self.ndim and math.prod(self.extents) != 1:
            raise ValueError("the truth value of an array is ambiguous; to choose by element, use np.where")
        way_out = "choose with np.where(condition, a, b), or return the condition and branch in the caller"
        return bool(self._value("this branches on", way_out))

    def _plain(self) -> Any:
        return self._value(
            "Python needs", "use NumPy's functions on it, or do this outside the jitted function"
        )

    def __index__(self) -> int:
        return int(self._plain().__index__())

    def __int__(self) -> int:
        return int(self._plain())

    def __float__(self) -> float:
        return float(self._plain())

    def __complex__(self) -> complex:
        return complex(self._plain())

    def __format__(self, spec: str) -> str:
        """A mark, which the host replaces in any text that is printed, returned or stored."""
        trace = current()
        if trace.scope.loops:
            raise Unrollable(trace.scope.loops[-1], "it formats a value")
        trace.texts.append((self.__copy__(), spec))
        return f"{TEXT_MARK}{len(trace.texts) - 1}{TEXT_MARK}"

    def __str__(self) -> str:
        return self.__format__("")

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        # A write to it would be lost.
        plain = np.array(self._plain(), dtype)
        plain.flags.writeable = bool(copy)
        return plain


def in_order(extents: Shape, dtype: str, body: Elements, order: Sequence[int]) -> Array:
    """A new array, whose axes lie in memory in this order, from the outermost."""
    order = list(order)
    if order == sorted(order):
        return Array.result(let(extents, dtype, body))
    stored = let(
        [extents[d] for d in order], dtype, lambda at: body([at[order.index(d)] for d in range(len(at))])
    )
    whole = Selection.whole(extents)
    return Array(Buffer(stored), (Selection(extents, tuple(whole.picks[d] for d in order)),))


def laid_out(tensor: Tensor, order: Sequence[int]) -> Array:
    is_plain = list(order) == sorted(order)
    return (
        Array.result(tensor) if is_plain else in_order(tensor.shape, tensor.dtype, tensor.__getitem__, order)
    )


def memory_order(extents: Shape, arrays: Sequence[Array]) -> list[int]:
    """NumPy's order "K": that of the operands where they agree, and otherwise row-major."""
    rank = len(extents)
    order = list(range(rank))
    if rank < 2 or not any(array.views for array in arrays):
        return order
    strides = []
    for array in arrays:
        own = [abs(s) * (known(n) != 1) for s, n in zip(array.typical_strides(), array.extents, strict=True)]
        strides.append([0] * (rank - len(own)) + own)
    # An insertion sort from the innermost axis, which passes over those that no operand compares.
    for n in reversed(range(rank - 1)):
        place = n
        for later in range(n + 1, rank):
            pairs = [(own[order[n]], own[order[later]]) for own in strides]
            votes = [a < b for a, b in pairs if a and b]
            if votes and not all(votes):
                break
            place = later if votes else place
        order.insert(place, order.pop(n))
    return order
