"""The options that every way to start a kernel or a schedule takes."""

import numbers
import os
from collections.abc import Mapping

from . import _core
from ._core import Error

Path = str | os.PathLike[str]


def _text(path: Path) -> str:
    return os.fspath(path) if isinstance(path, os.PathLike) else path


def make_options(
    chain: str = "",
    /,
    *,
    target: Path = "host",
    threads: int | None = None,
    math: str = "default",
    cache: Path | None = None,
    tune: float | None = None,
    tile_sizes: str = "pow2",
) -> _core.Options:
    """The keywords are public: the scheduling constructors pass their users' on."""
    if isinstance(tune, bool) or not isinstance(tune, numbers.Real | None):
        raise Error(f"`tune` must be a number of seconds, not {tune!r}")
    store = "" if cache is None else _text(cache)
    return _core.Options(_text(target), threads, chain, store, float(tune or 0), tile_sizes, math)


def size_values(sizes: Mapping[str, int] | None) -> dict[str, int]:
    if not isinstance(sizes, Mapping | None):
        raise Error(f"`sizes` must be a mapping from names to integers, not {type(sizes).__name__}")
    return dict(sizes or {})
