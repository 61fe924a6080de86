"""numpy.einsum's forms and keywords."""

import operator
import string
from typing import Any, Literal

import numpy as np
import numpy.typing as npt

from . import _core
from ._core import Error

Casting = Literal["no", "equiv", "safe", "same_kind", "unsafe"]

_LETTERS = string.ascii_uppercase + string.ascii_lowercase
_ORDERS = ("K", "C", "F", "A")
_CASTINGS = ("no", "equiv", "safe", "same_kind", "unsafe")


def einsum(
    *operands: Any,
    out: Any = None,
    dtype: npt.DTypeLike | None = None,
    order: str | None = "K",
    casting: Casting = "safe",
    optimize: object = False,
) -> Any:
    """As numpy.einsum, but always a new array or `out`, never a view or a scalar.

    `optimize` changes nothing: Kirsch always picks the order of the contractions itself.
    """
    if operands and isinstance(operands[0], str):
        subscripts, arrays = operands[0], operands[1:]
    else:
        subscripts, arrays = _from_sublists(operands)
    if order not in _ORDERS:
        order = "K" if order is None else str(order).upper()
        if order not in _ORDERS:
            raise Error(f"`order` is {order!r}; it must be 'C', 'F', 'A' or 'K'")
    assert order is not None
    if dtype is None and casting == "safe" and (out is None or _share_a_type(arrays, out)):
        return _core.einsum(subscripts, arrays, out, None, order)

    computed = _checked_type(arrays, out, dtype, casting)
    if not isinstance(out, np.ndarray) or computed is None or out.dtype == computed:
        return _core.einsum(subscripts, arrays, out, computed, order)
    result = _core.einsum(subscripts, arrays, None, computed, order)
    if out.shape != result.shape:
        raise Error(
            f"output 'output' must have the shape {[*result.shape]}, but the array has {[*out.shape]}"
        )
    if not out.flags.writeable:
        raise Error("output 'output' is read-only")
    np.copyto(out, result, casting=casting)
    return out


def _share_a_type(arrays: tuple[Any, ...], out: Any) -> bool:
    wanted = getattr(out, "dtype", None)
    for array in arrays:  # noqa: SIM110 - a generator would cost as much as the whole call.
        if getattr(array, "dtype", None) is not wanted:
            return False
    return True


def _checked_type(arrays: tuple[Any, ...], out: Any, dtype: Any, casting: Casting) -> np.dtype[Any] | None:
    """The type that NumPy would compute in, or None to leave it to the operands."""
    if casting not in _CASTINGS:
        raise Error(f"`casting` is {casting!r}; it must be one of {', '.join(_CASTINGS)}")
    try:
        # Another library's tensor may have a type that NumPy lacks.
        known = [
            np.asarray(a).dtype for a in arrays if isinstance(a, np.ndarray) or not hasattr(a, "__dlpack__")
        ]
        written = [out.dtype] if isinstance(out, np.ndarray) else []
        if dtype is None and (len(known) < len(arrays) or not known):
            return None
        computed = (np.result_type(*known, *written) if dtype is None else np.dtype(dtype)).newbyteorder("=")
    except (TypeError, ValueError) as error:
        raise Error(f"einsum: {error}") from error
    for source, destination in [(given, computed) for given in known] + [
        (computed, given) for given in written
    ]:
        if not np.can_cast(source, destination, casting):
            raise Error(f"einsum: casting={casting!r} does not allow {source} to become {destination}")
    return computed


def _from_sublists(operands: tuple[Any, ...]) -> tuple[str, tuple[Any, ...]]:
    """einsum(a, [0, 1], b, [1, 2], [0, 2]), as subscripts and arrays."""
    if len(operands) < 2:
        raise Error(
            "einsum takes subscripts and then arrays, or arrays each followed by a list of its indices"
        )

    def letters(sublist: Any) -> str:
        try:
            indices = [index if index is ... else operator.index(index) for index in sublist]
        except TypeError as error:
            raise Error(f"einsum: a list of indices holds integers and ..., unlike {sublist!r}") from error
        if any(index is not ... and not 0 <= index < len(_LETTERS) for index in indices):
            raise Error(f"einsum: each index in {sublist!r} must be from 0 to {len(_LETTERS) - 1}")
        return "".join("..." if index is ... else _LETTERS[index] for index in indices)

    paired = len(operands) // 2 * 2
    subscripts = ",".join(letters(sublist) for sublist in operands[1:paired:2])
    if paired < len(operands):
        subscripts += "->" + letters(operands[-1])
    return subscripts, operands[0:paired:2]
