"""numpy.einsum's forms and keywords."""

import operator
import string
from typing import Any, Literal

import numpy as np
import numpy.typing as npt

from . import _core
from ._core import Error, WrongTypeError

Casting = Literal["no", "equiv", "safe", "same_kind", "unsafe"]

_LETTERS = string.ascii_uppercase + string.ascii_lowercase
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
    elif operands and isinstance(operands[0], bytes):
        subscripts, arrays = operands[0].decode("latin-1"), operands[1:]
    else:
        subscripts, arrays = _from_sublists(operands)
    if dtype is None and casting == "safe" and (out is None or _share_a_type(arrays, out)):
        return _core.einsum(subscripts, arrays, out, None, order)

    computed = _checked_type(arrays, out, dtype, casting)
    if dtype is not None:
        # Kirsch has no objects or long doubles, but the caller has asked for another type.
        arrays = tuple(
            a.astype(computed) if isinstance(a, np.ndarray) and a.dtype.char in "OgG" else a for a in arrays
        )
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


def _numpy_type(array: Any) -> np.dtype[Any] | None:
    """None for another library's bf16, which NumPy lacks."""
    if isinstance(array, np.ndarray):
        dtype: np.dtype[Any] = array.dtype
        return dtype
    name = _core.element_type(array)
    if name == "bf16":
        return None
    return np.result_type(name if name == "bool" else f"{name[0]}{int(name[1:]) // 8}")


def _checked_type(arrays: tuple[Any, ...], out: Any, dtype: Any, casting: Casting) -> np.dtype[Any] | None:
    """The type that NumPy would compute in, or None to leave it to the operands."""
    if casting not in _CASTINGS:
        raise Error(f"`casting` is {casting!r}; it must be one of {', '.join(_CASTINGS)}")
    types = [_numpy_type(array) for array in arrays]
    known = [given for given in types if given is not None]
    written = [out.dtype] if isinstance(out, np.ndarray) else []
    if dtype is None and (len(known) < len(arrays) or not known):
        return None
    try:
        computed = (np.result_type(*known, *written) if dtype is None else np.dtype(dtype)).newbyteorder("=")
    except (TypeError, ValueError) as error:
        raise WrongTypeError(f"einsum: {error}") from error
    if len(known) < len(arrays) and computed.name != "bfloat16":
        known.append(np.dtype(np.float32))
    for source, destination in [(given, computed) for given in known] + [
        (computed, given) for given in written
    ]:
        if not np.can_cast(source, destination, casting):
            raise WrongTypeError(
                f"einsum: casting={casting!r} does not allow {source} to become {destination}"
            )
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
            raise WrongTypeError(
                f"einsum: a list of indices holds integers and ..., unlike {sublist!r}"
            ) from error
        if any(index is not ... and not 0 <= index < len(_LETTERS) for index in indices):
            raise Error(f"einsum: each index in {sublist!r} must be from 0 to {len(_LETTERS) - 1}")
        return "".join("..." if index is ... else _LETTERS[index] for index in indices)

    paired = len(operands) // 2 * 2
    subscripts = ",".join(letters(sublist) for sublist in operands[1:paired:2])
    if paired < len(operands):
        subscripts += "->" + letters(operands[-1])
    return subscripts, operands[0:paired:2]
