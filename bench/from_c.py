"""A kernel through Kirsch's C interface, as the rival of a peer that is handed ready pointers."""

import ctypes
import os
from collections.abc import Sequence
from ctypes import byref, c_void_p
from functools import cache
from pathlib import Path

import numpy as np

from formula_peers import compile_loops
from timing import Contender

# It takes one argument, as the peers' functions do, so ctypes costs both the same.
CALLER = """
extern "C" void call(void** block) { ((int (*)(void*, void**, void*))block[0])(block[1], block + 2, 0); }
"""


@cache
def libraries() -> tuple[ctypes.CDLL, ctypes.CDLL]:
    return ctypes.CDLL(str(Path(os.environ["KIRSCH_BUILD"], "libkirsch.so"))), compile_loops(CALLER)


def enter(source: str, chain: str, arguments: Sequence[np.ndarray]) -> Contender:
    """The last argument is the output."""
    library, caller = libraries()
    options, kernel = c_void_p(), c_void_p()
    if (
        library.kirsch_options_create(byref(options))
        or library.kirsch_options_set_schedule(options, chain.encode())
        or library.kirsch_compile(source.encode(), options, byref(kernel))
    ):
        raise RuntimeError("the C interface refused the kernel")
    library.kirsch_options_destroy(options)
    addresses = [
        ctypes.cast(library.kirsch_kernel_run, c_void_p),
        kernel,
        *(a.ctypes.data for a in arguments),
    ]
    block, call = (c_void_p * len(addresses))(*addresses), caller.call
    return Contender("from C", lambda: call(block), lambda: arguments[-1], is_peer=False)
