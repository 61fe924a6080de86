"""What the Python suites share: their options, their peers, and the printing of results."""

import argparse
import csv
import importlib
import json
import os
import statistics
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from importlib import metadata
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

import kirsch
import timing
from timing import Contender

ROOT = Path(__file__).resolve().parent.parent
RESULT_FORMAT_VERSION = 1
HELD_TO_AVX2 = os.environ.get("KIRSCH_ISA") == "avx2"
# The packages whose names are not their modules'.
DISTRIBUTIONS = {"cv2": "opencv-python-headless", "llama_cpp": "llama-cpp-python"}


@dataclass
class Entry:
    """One of Kirsch's kernels for a row."""

    contender: Contender
    compile_ms: float
    kernel: Any = None
    from_c: Contender | None = None

    @property
    def fault(self) -> str:
        return self.contender.fault or (self.from_c.fault if self.from_c else "")

    def speedup_over(self, peer: Contender) -> float:
        return timing.speedup(self.from_c if self.from_c and peer.takes_pointers else self.contender, peer)


@dataclass
class Row:
    group: str
    name: str
    # Makes the contender of that name from options for kirsch.compile. It may raise kirsch.Error.
    enter_kirsch: Callable[[str, dict[str, Any]], Entry]
    peers: list[Contender]
    find_fault: Callable[[Any], str]
    outputs: Sequence[np.ndarray]  # The contenders' shared outputs, which are spoilt before a check.
    dtype: str = "f32"
    # The least time that each of the machine's limits allows, in seconds, by the name of its share.
    floors: dict[str, float] = field(default_factory=dict)
    # Contenders that do other work than the row's. Each gets a ratio of its own, and is never "fastest peer".
    references: list[Contender] = field(default_factory=list)
    tokens: int = 0  # How many a call takes or makes, in a row whose times are shown as tokens a second.
    subset: str = ""  # The rows of a subset get a mean of their own too.

    def show(self, seconds: float) -> str:
        return f"{self.tokens / seconds:.1f}tok/s" if self.tokens else short_time(seconds)


def read_shapes(name: str) -> list[dict[str, str]]:
    lines = (ROOT / f"bench/shapes/{name}.tsv").read_text().splitlines()
    return list(csv.DictReader((line for line in lines if not line.startswith("#")), delimiter="\t"))


def compile_entry(name: str, source: str, inputs: Sequence[np.ndarray], out: Any, **options: Any) -> Entry:
    kernel, seconds = timing.timed(lambda: kirsch.compile(source, **options))
    return Entry(Contender(name, lambda: kernel(*inputs, out=out), is_peer=False), seconds * 1e3, kernel)


def short_time(seconds: float) -> str:
    return f"{seconds * 1e6:.1f}us" if seconds < 1e-3 else f"{seconds * 1e3:.2f}ms"


def parse_options(name: str, description: str, shape_help: str, can_schedule: bool) -> argparse.Namespace:
    parser = argparse.ArgumentParser(f"bench/run.py {name}", description=description)
    words: dict[str, Any] = {"action": "extend", "type": lambda text: text.split(","), "default": []}
    parser.add_argument("--group", **words, help="groups of the suite's list, or names of rows")
    parser.add_argument("--peers", **words, help="all by default")
    parser.add_argument("--dtype", **words, help="f32 by default")
    parser.add_argument("--quick", action="store_true", help="fewer and shorter rounds")
    parser.add_argument("--seconds", type=float, help="how long a row's rounds go on")
    parser.add_argument("--json", action="store_true", help="print JSON lines instead of text")
    parser.add_argument("--output", type=Path, help="append JSON lines to this file as well")
    parser.set_defaults(schedule=[], tuned=None, show=False)
    if shape_help:
        parser.add_argument("--shape", action="append", default=[], help=shape_help)
        parser.add_argument("--random", type=int, default=0, help="draw this many new shapes")
        parser.add_argument("--seed", type=int, default=1, help="the seed of --random")
    if can_schedule:
        parser.add_argument("--schedule", action="append", help="race this chain too; may be repeated")
        parser.add_argument("--tuned", type=float, help="race a kernel tuned for this many seconds too")
        parser.add_argument("--show", action="store_true", help="print each row's schedule")
    return parser.parse_args()


class Suite:
    def __init__(
        self,
        name: str,
        description: str,
        shape_help: str = "",
        can_schedule: bool = False,
        dtypes: Sequence[str] = ("f32",),
    ) -> None:
        self.name = name
        self.options = parse_options(name, description, shape_help, can_schedule)
        self.dtypes = self.options.dtype or dtypes[:1]
        if not set(self.dtypes) <= set(dtypes):
            sys.exit(f"{name} runs in {' and '.join(dtypes)} only")
        self.threads = int(os.environ["KIRSCH_NUM_THREADS"])
        self.pace = timing.QUICK if self.options.quick else timing.FULL
        self.pace = replace(self.pace, row_seconds=self.options.seconds or self.pace.row_seconds)
        self._scores: dict[str, list[tuple[float, str]]] = defaultdict(list)
        self._compile_ms: list[float] = []
        self._failures = 0

    def write(self, text: str, record: dict[str, Any] | None = None) -> None:
        line = json.dumps(record) if record else ""
        if shown := line if self.options.json else text:
            print(shown, flush=True)
        if line and self.options.output:
            with self.options.output.open("a") as file:
                print(line, file=file)

    def measure_limits(self) -> tuple[float, float]:
        """The FMA peak in f32 FLOP/s, and the copy bandwidth in bytes a second."""
        program = Path(os.environ["KIRSCH_BUILD"]) / "kirsch_bench"
        command = [str(program), "limits", "--json", "--threads", str(self.threads)]
        record = json.loads(subprocess.check_output(command))
        flops, copy = record["f32_flops"], record["copy_bytes"]
        self.write(
            f"# {self.threads} thread(s): FMA peak {flops / 1e9:.1f} GFLOP/s, copy {copy / 1e9:.1f} GB/s",
            record,
        )
        return flops, copy

    def load_peers(self, *names: str, builtin: dict[str, str | None] | None = None) -> dict[str, ModuleType]:
        """Imports the wanted peers, and says which are missing. `builtin` gives other peers' versions."""
        known = [*names, *(builtin or {}), "none"]
        if unknown := set(self.options.peers) - set(known):
            sys.exit(f"{self.name} has no peer {', '.join(unknown)}; choose from {', '.join(known)}")
        modules = {}
        versions = {name: version for name, version in (builtin or {}).items() if self.wants(name)}
        for name in filter(self.wants, names):
            try:
                modules[name] = importlib.import_module(name)
                versions[name] = metadata.version(DISTRIBUTIONS.get(name, name))
            except ImportError:
                versions[name] = None
        text = "".join(f" {name} {version or 'MISSING'};" for name, version in versions.items())
        record = {"kind": "peers", "format": RESULT_FORMAT_VERSION, "suite": self.name, "versions": versions}
        self.write("# peers:" + text, record)
        return modules

    def wants(self, peer: str) -> bool:
        return not self.options.peers or peer in self.options.peers

    def select(self, items: Iterable[Any], labels: Callable[[Any], Iterable[str]]) -> list[Any]:
        """The items with a label that --group names; all of them without it."""
        items = list(items)
        known = dict.fromkeys(label for item in items for label in labels(item))
        if unknown := set(self.options.group) - set(known):
            sys.exit(f"{self.name} has no group {', '.join(unknown)}; choose from {', '.join(known)}")
        return [i for i in items if not self.options.group or set(labels(i)) & set(self.options.group)]

    def record_measure(self, name: str, value: float, unit: str, note: str = "") -> None:
        record = {"kind": "measure", "suite": self.name, "name": name, "threads": self.threads}
        self.write(
            f"{name:<52} {value:9.3f} {unit} {note}", record | {"value": value, "unit": unit, "note": note}
        )

    def record_failure(self, name: str, error: str, record: dict[str, Any] | None = None) -> None:
        self._failures += 1
        record = record or {"kind": "measure", "suite": self.name, "name": name, "threads": self.threads}
        self.write(f"{name} FAILED: {error}", record | {"error": error})

    def race(self, row: Row) -> None:
        variants: dict[str, dict[str, Any]] = {"search": {}}
        variants |= {f"#{n}": {"schedule": chain} for n, chain in enumerate(self.options.schedule, 1)}
        variants |= {"tuned": {"tune": self.options.tuned}} if self.options.tuned else {}
        entries, errors = {}, {}
        for variant, options in variants.items():
            try:
                entries[variant] = row.enter_kirsch(variant, options)
            except (kirsch.Error, RuntimeError, MemoryError) as error:
                errors[variant] = str(error)

        def spoil_outputs() -> None:
            for output in row.outputs:
                output.fill(85 if output.dtype.kind in "iu" else np.nan)

        ours = [entry.contender for entry in entries.values()]
        ours += [entry.from_c for entry in entries.values() if entry.from_c]
        references = [replace(reference, is_peer=False) for reference in row.references]
        row = replace(row, references=references)
        timing.race(ours + row.peers + references, row.find_fault, self.pace, spoil_outputs)
        for variant in variants:
            label = f"{row.name:<28} {row.dtype} t{self.threads}" + (f" {variant:<6}" * (len(variants) > 1))
            record = {"kind": "row", "suite": self.name, "group": row.group, "name": row.name}
            record |= {"dtype": row.dtype, "threads": self.threads, "isa": "avx2" if HELD_TO_AVX2 else "host"}
            record |= {
                "variant": variant,
                "peer_seconds": {p.name: None if p.fault else p.seconds for p in row.peers + references},
            }
            if problem := errors.get(variant) or entries[variant].fault:
                self.record_failure(label, problem + self._peer_times(row), record)
            else:
                self._record_row(label, record, row, entries[variant], entries.get("search"))

    @staticmethod
    def _peer_times(row: Row) -> str:
        others = row.peers + row.references
        times = [f"{p.name}={f'WRONG({p.fault})' if p.fault else row.show(p.seconds)}" for p in others]
        return " | " + " ".join(times) if times else ""

    def _record_row(
        self, text: str, record: dict[str, Any], row: Row, entry: Entry, untuned: Entry | None
    ) -> None:
        ours = entry.contender
        ratios = {peer.name: entry.speedup_over(peer) for peer in row.peers if not peer.fault}
        if ratios:
            fastest = min((peer.name for peer in row.peers if peer.rounds), key=ratios.__getitem__)
            record |= {"ratio": ratios[fastest], "fastest_peer": fastest, "ratios": ratios}
            text += f" {ratios[fastest]:5.2f}x"
            ratios = {"fastest peer": ratios[fastest], **ratios}
        record |= {"seconds": ours.seconds, "compile_ms": entry.compile_ms}
        text += f" {row.show(ours.seconds):>8}"
        if entry.from_c:
            record["seconds_from_c"] = entry.from_c.seconds
            text += f" from C {row.show(entry.from_c.seconds):>8}"
        if beside := {other.name: timing.speedup(ours, other) for other in row.references if not other.fault}:
            record["reference_ratios"] = beside
            text += "".join(f" {name} {ratio:.2f}x" for name, ratio in beside.items())
        for other, ratio in (ratios | beside).items():
            self._scores[f"{ours.name} / {other}"].append((ratio, row.name))
        if row.subset and "ratio" in record:
            record["subset"] = row.subset
            self._scores[f"{ours.name} / fastest peer, {row.subset}"].append((record["ratio"], row.name))
        for limit, floor in row.floors.items():
            record[f"{limit}_share"] = floor / ours.seconds
            text += f" {limit} {floor / ours.seconds:4.0%}"
        text += f" compile {entry.compile_ms:5.1f}ms"
        if entry.kernel is not None:
            record["scratch_bytes"] = entry.kernel.scratch_bytes
            text += f" scratch {-(-entry.kernel.scratch_bytes // 1024)}K"
        if ours.name == "search":
            self._compile_ms.append(entry.compile_ms)
            text += self._peer_times(row)
        if ours.name == "tuned" and untuned and not untuned.contender.fault:
            record["untuned_ratio"] = timing.speedup(untuned.contender, ours)
            text += f" untuned/tuned {record['untuned_ratio']:.2f}"
            self._scores["untuned / tuned"].append((record["untuned_ratio"], row.name))
        self.write(text + (f"\n{entry.kernel.schedule}" if self.options.show else ""), record)

    def summarize(self) -> None:
        """Prints the geometric means and the worst of the rows since the last summary."""
        for what, scores in self._scores.items():
            if len(scores) > 1:
                mean = statistics.geometric_mean(ratio for ratio, _ in scores)
                worst, where = min(scores)
                self.write(
                    f"# {what}: geometric mean {mean:.3f} of {len(scores)}, worst {worst:.2f} at {where}"
                )
        if len(times := self._compile_ms) > 1:
            self.write(f"# compile: median {statistics.median(times):.1f} ms, worst {max(times):.1f} ms")
        self._scores.clear()
        self._compile_ms.clear()

    def run_groups(self, groups: dict[str, Callable[["Suite"], None]]) -> None:
        """Runs a suite of single measurements, and exits."""
        for name in self.select(groups, lambda name: [name]):
            try:
                groups[name](self)
            except kirsch.Error as error:
                self.record_failure(name, str(error))
        self.finish()

    def finish(self) -> None:
        self.summarize()
        if self._failures:
            self.write(f"# {self._failures} row(s) FAILED, and are in no mean")
        sys.exit(1 if self._failures else 0)
