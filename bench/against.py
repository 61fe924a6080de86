"""Races this build of Kirsch against another, such as a release's, on the rows of the suites.

Each build runs in a process of its own, and the two take turns, so the machine's drift falls on both.
"""

import argparse
import importlib
import json
import os
import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from run import FOLDER, environment

SUITES = ["matmul", "conv", "elementwise", "einsum", "programs", "networks"]
ROUNDS = 15
NETWORKS = "minilm_sentence,minilm_128,resnet50,mobilenet_v2"


def matmul_source(shape: dict[str, str]) -> str:
    return (
        "input a: f32[{M}, {K}]\ninput b: f32[{K}, {N}]\noutput y[m, n] = sum[k](a[m, k] * b[k, n])"
    ).format(**shape)


def conv_source(shape: dict[str, str]) -> str:
    results = (int(shape["size"]) + 2 * int(shape["pad"]) - int(shape["kernel"])) // int(shape["stride"]) + 1
    read = "pad(x[{stride} * h + r - {pad}, {stride} * v + s - {pad}, c], 0)"
    if shape["groups"] == "1":
        filters, body = ", {filters}", f"f] = sum[r, s, c]({read} * w[r, s, c, f])"
    else:
        filters, body = "", f"c] = sum[r, s]({read} * w[r, s, c])"
    lines = [
        "input x: f32[{size}, {size}, {channels}]",
        "const w: f32[{kernel}, {kernel}, {channels}" + filters + "]",
        "output y[h < {n}, v < {n}, " + body,
    ]
    return "\n".join(lines).format(n=results, **shape)


def serve(name: str) -> None:
    """Runs a suite in this process, one turn for each line of standard input."""
    import arrays
    import suite
    import timing

    replies, sys.stdout = sys.stdout, open(os.devnull, "w")  # noqa: SIM115

    def reply(value: object) -> str:
        print(json.dumps(value), file=replies, flush=True)
        return sys.stdin.readline().strip()

    def take_turns(_: object, row: suite.Row) -> None:
        entry = row.enter_kirsch("search", {})
        timing.hold_trial(entry.contender, row.find_fault, timing.FULL)
        order = reply({"name": row.name, "compile_ms": entry.compile_ms, "fault": entry.contender.fault})
        while order == "turn":
            seconds = timing.take_turn(entry.contender, timing.FULL)
            timing.wait_for_idle_pools()
            order = reply(seconds)

    def shape_row(shape: dict[str, str]) -> suite.Row:
        sizes = {key: int(text) for key, text in shape.items() if key != "group"}
        options: dict[str, Any] = {}
        if name == "conv":
            filters = [sizes["filters"]] if sizes["groups"] == 1 else []
            options["constants"] = {
                "w": arrays.random([sizes["kernel"]] * 2 + [sizes["channels"], *filters], 2)
            }
        source = conv_source(shape) if name == "conv" else matmul_source(shape)
        declared = suite.kirsch.spec(source)
        inputs = [arrays.random(tensor.shape, 1) for tensor in declared.inputs]
        out = arrays.empty(declared.outputs[0].shape)
        return suite.Row(
            shape["group"],
            "x".join(map(str, sizes.values())),
            lambda variant, _: suite.compile_entry(variant, source, inputs, out, **options),
            peers=[],
            find_fault=lambda _: "",  # kirsch_bench checks these two suites.
            outputs=[],
        )

    sys.stdin.readline()
    if name in ("matmul", "conv"):
        for shape in suite.read_shapes(name):
            take_turns(None, shape_row(shape))
    else:
        # Only the reports use the limits.
        suite.Suite.measure_limits = lambda _: (1.0, 1.0)  # type: ignore[method-assign]
        suite.Suite.race = take_turns  # type: ignore[method-assign]
        sys.argv[1:] = ["--peers", "none", *(["--group", NETWORKS] if name == "networks" else [])]
        importlib.import_module(name).main()


def ask(worker: subprocess.Popen[str], order: str) -> Any:
    """None once the suite has ended."""
    assert worker.stdin and worker.stdout
    print(order, file=worker.stdin, flush=True)
    return json.loads(worker.stdout.readline() or "null")


def race_rows(name: str, builds: list[Path], threads: str) -> Iterator[tuple[float, float]]:
    """For each row, the first build's speed and compile time over the second's."""
    command = [sys.executable, __file__, "--serve", name]
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    # Both find the downloaded networks in the first build.
    ours, theirs = workers = [
        subprocess.Popen(command, env=environment(build, threads) | {"KIRSCH_BUILD": str(builds[0])}, **pipes)
        for build in builds
    ]
    while all((rows := {worker: ask(worker, "next") for worker in workers}).values()):
        if fault := rows[ours]["fault"]:
            sys.exit(f"{name} {rows[ours]['name']}: {fault}")
        ratios = []
        for _ in range(ROUNDS):
            seconds = {worker: ask(worker, "turn") for worker in workers}
            ratios.append(seconds[theirs] / seconds[ours])
            workers.reverse()
        speed, compile_time = statistics.median(ratios), rows[ours]["compile_ms"] / rows[theirs]["compile_ms"]
        print(
            f"{name} {rows[ours]['name']:<36} t{threads} {speed:5.2f}x  compile {compile_time:5.2f}",
            flush=True,
        )
        # An einsum's compile time is a difference, which noise can take below zero.
        yield speed, compile_time if compile_time > 0 else 1
    for worker in workers:
        worker.communicate()
        if worker.returncode != 0:
            sys.exit(f"{name} failed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="the other build's folder, with its Python module built")
    parser.add_argument("--suites", default=",".join(SUITES))
    parser.add_argument("--threads", default="1,2")
    parser.add_argument("--build", type=Path, default=FOLDER.parent / "build/release")
    options = parser.parse_args()
    for name in options.suites.split(","):
        for threads in options.threads.split(","):
            builds = [options.build.resolve(), options.other.resolve()]
            speeds, compile_times = zip(*race_rows(name, builds, threads), strict=True)
            print(
                f"# {name} t{threads}, {len(speeds)} rows: speed {statistics.geometric_mean(speeds):.3f} "
                f"(worst {min(speeds):.2f}), compile time {statistics.median(compile_times):.2f}",
                flush=True,
            )


if __name__ == "__main__":
    serve(sys.argv[2]) if sys.argv[1:2] == ["--serve"] else main()
