"""Runs the manual's examples as they are written, and follows its links."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import kirsch

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCED_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def run_commands(block):
    """Runs the lines that call `kirsch`, and returns what they print."""
    printed = ""
    for line in block.splitlines():
        if line.startswith("kirsch "):
            command = [sys.executable, "-m", *shlex.split(line, comments=True)]
            result = subprocess.run(command, capture_output=True, encoding="utf-8")
            assert (result.returncode, result.stderr) == (0, ""), line
            printed += result.stdout
    return printed


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/numpy.md",
        "docs/tutorial.md",
        "docs/scheduling.md",
        "docs/python.md",
        "docs/sizes.md",
    ],
)
def test_examples_run(page, tmp_path, monkeypatch):
    """A page's Python blocks share their variables. A `text` block is output of the commands before it."""
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.setenv("PYTHONPATH", str(Path(kirsch.__file__).absolute().parents[1]))
    monkeypatch.chdir(tmp_path)
    text = (ROOT / page).read_text(encoding="utf-8")
    variables = {}
    printed = ""
    for match in FENCED_BLOCK.finditer(text):
        language, block = match.groups()
        if language == "python":
            # The blank lines give a traceback the page's line numbers.
            exec(compile("\n" * text.count("\n", 0, match.start(2)) + block, ROOT / page, "exec"), variables)
        elif language == "sh":
            printed += run_commands(block)
        elif language == "text":
            assert block in printed
    assert "kirsch" in variables


def prose_of(page):
    return FENCED_BLOCK.sub("", page.read_text(encoding="utf-8"))


def links_of(page):
    without_code = re.sub(r"`[^`\n]*`|^    .*", "", prose_of(page), flags=re.MULTILINE)
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", without_code) if "://" not in link]


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors_of(target))


def test_links_resolve():
    assert not resolves(PAGES[0], "docs/tutorial.md#no-such-heading")
    assert [(page.name, link) for page in PAGES for link in links_of(page) if not resolves(page, link)] == []


def test_readme_links_to_every_page():
    assert {f"docs/{page.name}" for page in PAGES[1:]} <= set(links_of(PAGES[0]))
