"""Times contenders in alternating rounds, by the method of docs/benchmark.md (as native/race.cc does)."""

import gc
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from pathlib import Path
from typing import Any

# Beside a call this long, cold caches and sleeping threads do not count, so it gets no warm-up.
LONG_CALL_SECONDS = 0.02


@dataclass(frozen=True)
class Pace:
    turn_seconds: float  # A contender's share of a round, unless one call takes longer.
    row_seconds: float  # Rounds go on for this long,
    least_rounds: int  # and are at least this many.
    drop_factor: float  # A peer this much slower than the best one in the trial runs no rounds.


FULL = Pace(turn_seconds=0.01, row_seconds=1.0, least_rounds=7, drop_factor=10)
QUICK = Pace(turn_seconds=0.003, row_seconds=0.15, least_rounds=3, drop_factor=1.25)


@dataclass
class Contender:
    name: str
    call: Callable[[], Any]
    # Gives the outputs of the last call, where `call` does not return them.
    result: Callable[[], Any] | None = None
    is_peer: bool = True
    runs_rounds: bool = True  # Otherwise it is too slow for them, and its time is the trial's.
    # Checks the result in the place of the race's check, where this contender's arithmetic is another.
    find_fault: Callable[[Any], str] | None = None
    takes_pointers: bool = False  # It checks no arguments, so it is compared with Kirsch's call from C.

    fault: str = ""  # Why the result was wrong; such a contender is not timed.
    trial_seconds: float = 0.0
    rounds: list[float] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        return statistics.median(self.rounds) if self.rounds else self.trial_seconds


def timed(call: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    result = call()
    return result, time.perf_counter() - start


def seconds_per_call(call: Callable[[], Any], calls: int) -> float:
    start = time.perf_counter()
    for _ in repeat(None, calls):
        call()
    return (time.perf_counter() - start) / calls


def is_running(thread: Path) -> bool:
    try:
        return ") R " in (thread / "stat").read_text()
    except OSError:  # The thread has just ended.
        return False


def wait_for_idle_pools() -> None:
    """Returns once the last contender's pool has stopped spinning. It polls, so this core stays awake."""
    deadline = time.perf_counter() + 5
    while sum(map(is_running, Path("/proc/self/task").iterdir())) > 1:
        if time.perf_counter() > deadline:
            raise RuntimeError("a thread pool never went idle")


def take_turn(contender: Contender, pace: Pace) -> float:
    calls = max(1, int(pace.turn_seconds / contender.trial_seconds))
    wait_for_idle_pools()
    if contender.trial_seconds < LONG_CALL_SECONDS:
        seconds_per_call(contender.call, 1 + calls // 4)
    return seconds_per_call(contender.call, calls)


def hold_trial(contender: Contender, find_fault: Callable[[Any], str], pace: Pace) -> None:
    wait_for_idle_pools()
    result, contender.trial_seconds = timed(contender.call)
    contender.fault = (contender.find_fault or find_fault)(contender.result() if contender.result else result)
    del result
    # A first call may load a library or generate code, so only a very long one stands for the others.
    if contender.trial_seconds > 1:
        return
    for _ in range(3):
        contender.trial_seconds = min(contender.trial_seconds, take_turn(contender, pace))
        if contender.trial_seconds > LONG_CALL_SECONDS:
            break


def race(
    contenders: Sequence[Contender],
    find_fault: Callable[[Any], str],
    pace: Pace,
    spoil_outputs: Callable[[], None] = lambda: None,
) -> None:
    """Checks each contender's result, then times them. `spoil_outputs` runs before each check."""
    for contender in contenders:
        spoil_outputs()
        hold_trial(contender, find_fault, pace)
    sound = [c for c in contenders if not c.fault and c.runs_rounds]
    best_peer = min((c.trial_seconds for c in sound if c.is_peer), default=0)
    racing = [c for c in sound if not c.is_peer or c.trial_seconds <= pace.drop_factor * best_peer]
    gc.disable()
    deadline = time.perf_counter() + pace.row_seconds
    while racing and (len(racing[0].rounds) < pace.least_rounds or time.perf_counter() < deadline):
        for contender in racing:
            contender.rounds.append(take_turn(contender, pace))
        racing.reverse()
    gc.enable()


def speedup(subject: Contender, other: Contender) -> float:
    """The median, over the rounds, of how many times faster `subject` was than `other`."""
    if not other.rounds:
        return other.trial_seconds / subject.seconds
    return statistics.median(theirs / ours for ours, theirs in zip(subject.rounds, other.rounds, strict=True))
