"""Runs the benchmark: every suite, or one. `run.py SUITE --help` lists a suite's options.

Each Python suite runs in a process of its own for each thread count, since most peers read their thread
count and instruction set from the environment, once.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).resolve().parent
NATIVE_SUITES = ["matmul", "conv"]
PYTHON_SUITES = [
    "elementwise",
    "einsum",
    "programs",
    "networks",
    "winograd",
    "threads",
    "exports",
    "torch_compile",
    "services",
    "quantised",
    "images",
    "science",
    "jit",
    "workloads",
    "causes",
    "sizes",
    "cliffs",
    "compile_time",
    "growth",
]
# Suites with two element types. A full run takes both.
TYPED_SUITES = ["matmul", "elementwise"]

HELD_TO_AVX2 = {
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "BLIS_ARCH_TYPE": "haswell",
    "OPENBLAS_CORETYPE": "Haswell",
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "",
    "OPENCV_CPU_DISABLE": "AVX512-SKX",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}


def environment(build: Path, threads: str) -> dict[str, str]:
    # Some machines set OPENBLAS_CORETYPE and OPENBLAS_L2_SIZE for old builds, and they slow a current one.
    variables = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
    for library in ("KIRSCH", "OMP", "MKL", "OPENBLAS", "NUMEXPR", "TBLIS", "HL", "NUMBA"):
        variables[f"{library}_NUM_THREADS"] = threads
    variables |= {
        "PYTHONPATH": str(build / "python"),
        "PYTHONFAULTHANDLER": "1",  # Or a crash would end a suite without a word.
        "KIRSCH_BUILD": str(build),
        "KIRSCH_CACHE": "off",
        "KMP_BLOCKTIME": "2",  # OpenMP's workers spin for 2 ms instead of 200.
        "ORT_DISABLE_TELEMETRY": "1",
        # Freed memory stays in the process, so a peer that allocates its results pays for no page faults.
        "MALLOC_MMAP_MAX_": "0",
        "MALLOC_TRIM_THRESHOLD_": str(1 << 34),
    }
    return variables | (HELD_TO_AVX2 if os.environ.get("KIRSCH_ISA") == "avx2" else {})


def run_suite(suite: str, build: Path, threads: str, arguments: list[str]) -> int:
    if suite in NATIVE_SUITES:
        command = [str(build / "kirsch_bench"), suite, "--threads", threads, *arguments]
        return subprocess.run(command, check=False).returncode
    command = [sys.executable, str(FOLDER / f"{suite}.py"), *arguments]
    counts = threads.split(",")[: 1 if "--help" in arguments else None]
    return max(
        abs(subprocess.run(command, env=environment(build, n), check=False).returncode) for n in counts
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, add_help=False, allow_abbrev=False)
    parser.add_argument("--build", type=Path, default=FOLDER.parent / "build/release")
    parser.add_argument("--threads", help="a list such as 1,2; by default 1 for one suite, and 1,2 for all")
    options, arguments = parser.parse_known_args()
    build = options.build.resolve()
    suites = NATIVE_SUITES + PYTHON_SUITES
    if arguments and not arguments[0].startswith("-"):
        suite = arguments.pop(0)
        if suite not in suites:
            parser.error(f"there is no suite '{suite}'; choose from {', '.join(suites)}")
        return run_suite(suite, build, options.threads or "1", arguments)
    if "--help" in arguments or "-h" in arguments:
        print(parser.format_help(), "Suites: " + ", ".join(suites), sep="\n")
        return 0

    if "--output" not in arguments:
        results = build / "results.jsonl"
        results.unlink(missing_ok=True)
        arguments += ["--output", str(results)]
    statuses = []
    for suite in suites:
        print(f"\n## {suite}", file=sys.stderr, flush=True)
        types = ["--dtype", "f32,f64"] if suite in TYPED_SUITES and "--dtype" not in arguments else []
        statuses.append(run_suite(suite, build, options.threads or "1,2", arguments + types))
    return 1 if any(statuses) else 0


if __name__ == "__main__":
    sys.exit(main())
