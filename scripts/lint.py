"""Runs the linters: clang-format, clang-tidy, ruff and mypy.

clang-tidy reads the units of a unity build, one a folder, so `--build` must be configured as one.
"""

import argparse
import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

Check = tuple[str, list[str]]


def tracked_files(*patterns: str) -> list[str]:
    command = ["git", "ls-files", "--cached", "--others", "--exclude-standard", "--", *patterns]
    names = subprocess.check_output(command, cwd=ROOT, text=True).splitlines()
    return [name for name in names if (ROOT / name).exists()]


def cpp_files() -> list[str]:
    return tracked_files("*.cc", "*.h", "*.hpp", "*.c", ":!*/golden/*")


def python_tool(*arguments: str) -> list[str]:
    return [sys.executable, "-m", *arguments]


def tidy_checks(build: Path) -> list[Check]:
    checks = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        unit = Path(entry["file"])
        # A generated unit includes its folder's sources; any other unit is a source itself.
        generated = build in unit.parents and unit.suffix == ".cxx"
        source = Path(unit.read_text().split('#include "')[1].split('"')[0]) if generated else unit
        if ROOT in source.parents and ROOT / "build" not in source.parents:
            name = (source.parent if generated else source).relative_to(ROOT)
            options = ["--quiet", "-p", str(build), f"--config-file={ROOT / '.clang-tidy'}"]
            checks.append((f"clang-tidy {name}", ["clang-tidy-19", *options, str(unit)]))
    return checks


def all_checks(build: Path) -> list[Check]:
    return [
        ("clang-format", ["clang-format-19", "--dry-run", "--Werror", *cpp_files()]),
        ("ruff check", python_tool("ruff", "check", "--output-format=concise")),
        ("ruff format", python_tool("ruff", "format", "--check")),
        ("mypy", python_tool("mypy")),
        *tidy_checks(build),
    ]


def passes(check: Check) -> bool:
    name, command = check
    start = time.monotonic()
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    report = f"{name}: {'FAILED' if result.returncode else 'ok'} ({time.monotonic() - start:.0f} s)\n"
    print(report + (result.stdout + result.stderr if result.returncode else ""), end="", flush=True)
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="run the checks whose names hold one of these: ruff, src/ir")
    parser.add_argument("--build", type=Path, default=ROOT / "build/release")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--fix", action="store_true", help="reformat the sources instead")
    options = parser.parse_args()
    if options.fix:
        checks = [
            ("clang-format", ["clang-format-19", "-i", *cpp_files()]),
            ("ruff check", python_tool("ruff", "check", "--fix-only")),
            ("ruff format", python_tool("ruff", "format")),
        ]
    else:
        checks = all_checks(options.build.resolve())
    checks = [check for check in checks if any(word in check[0] for word in options.only or [""])]
    if not checks:
        parser.error(f"no check has {' or '.join(options.only)} in its name")
    with ThreadPoolExecutor(options.jobs) as pool:
        results = list(pool.map(passes, checks))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
