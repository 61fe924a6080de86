"""Compiling `.kir` programs, and loading pickled kernels."""

import functools
import os
from collections.abc import Mapping

from . import _core
from ._core import Impl, Kernel
from ._options import Path, make_options, size_values

_CACHED_KERNELS = 64
# A longer program, or a pickle with large constants, is not worth the memory that keeping it would take.
_MAX_CACHED_BYTES = 1 << 18
_NAMED_TARGETS = ("host", "toy", "avx512", "avx2", "neon", "generic", "avx512+dot", "avx2+dot", "neon+dot")


def machine() -> tuple[int, str | None]:
    """What decides a kernel besides its arguments."""
    return _core.num_threads(), os.environ.get("KIRSCH_ISA")


@functools.lru_cache(_CACHED_KERNELS)
def _compile_cached(
    source: str,
    sizes: tuple[tuple[str, int], ...],
    chain: str,
    target: str,
    threads: int | None,
    math: str,
    machine: object,
) -> Kernel:
    options = make_options(chain, target=target, threads=threads, math=math)
    return _core.compile(source, dict(sizes), options, None)


def compile(
    source: str,
    sizes: Mapping[str, int] | None = None,
    constants: Mapping[str, object] | None = None,
    *,
    schedule: str | Impl | None = None,
    target: Path = "host",
    threads: int | None = None,
    math: str = "default",
    cache: Path | None = None,
    tune: float | None = None,
) -> Kernel:
    """Compiles a `.kir` program.

    A size that is not in `sizes` follows the shapes of the constants and of each call's inputs. `constants`
    has an array for each `const`; a writable one is copied, and a read-only one must not change. `schedule`
    is a chain of steps to use in place of the search. `tune` is the seconds to spend timing the search's
    best schedules, and `cache` the path of a schedule database, or "off". `math="fast"` allows
    Winograd's convolution, and assumes no NaN, and no infinity in a convolution. With `math="strict"`, no
    multiply-add is fused outside a sum.
    """
    values = size_values(sizes)
    chain = schedule.chain if isinstance(schedule, Impl) else "" if schedule is None else schedule
    options = make_options(chain, target=target, threads=threads, math=math, cache=cache, tune=tune)
    is_plain = constants is None and cache is None and tune is None and target in _NAMED_TARGETS
    is_small = isinstance(source, str) and len(source) <= _MAX_CACHED_BYTES
    if is_plain and is_small and all(type(value) is int for value in values.values()):
        return _compile_cached(source, tuple(values.items()), chain, str(target), threads, math, machine())
    return _core.compile(source, values, options, constants)


@functools.lru_cache(_CACHED_KERNELS)
def _load_cached(saved: bytes, machine: object) -> Kernel:
    return _core.load_kernel(saved)


def _load_kernel(saved: bytes) -> Kernel:
    """Pickles name this function as kirsch._load_kernel, so that name stays."""
    if len(saved) <= _MAX_CACHED_BYTES:
        return _load_cached(saved, machine())
    return _core.load_kernel(saved)


_load_kernel.__module__ = "kirsch"
