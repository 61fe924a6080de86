"""Shows, on a terminal, that a long compile is under way."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

QUIET_SECONDS = 1.0
_TICK_SECONDS = 0.2


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Gives a function that names the current step. One line shows it, and is wiped at the end."""
    stream = sys.stderr
    if stream is None or not stream.isatty():
        yield lambda step: None
        return
    current = ""
    start = time.monotonic()
    is_done = threading.Event()

    def report(step: str) -> None:
        nonlocal current
        current = step

    def show() -> None:
        if is_done.wait(QUIET_SECONDS):
            return
        while not is_done.is_set():
            print(
                f"\r\033[Kkirsch: {current} ({time.monotonic() - start:.0f} s)",
                end="",
                file=stream,
                flush=True,
            )
            is_done.wait(_TICK_SECONDS)
        print("\r\033[K", end="", file=stream, flush=True)

    thread = threading.Thread(target=show)
    thread.start()
    try:
        yield report
    finally:
        is_done.set()
        thread.join()
