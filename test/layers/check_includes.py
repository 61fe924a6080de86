"""Checks that src/ includes one way, that heavy libraries stay in their folders, and that types differ."""

import graphlib
import re
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# A folder may include those of lower layers, and those of its own layer as long as no cycle forms.
LAYERS = [
    ["base"],
    ["graph", "target", "runtime"],
    ["graph/passes", "math", "front", "interpret", "ir", "arrays"],
    ["arrange", "narrow", "sweep", "winograd", "spec", "emit"],
    ["impl"],
    ["steps", "cost", "search", "lower"],
    ["cpu/cost", "cpu/space", "toy"],
    ["schedule", "code", "store"],
    ["tune", "report"],
    ["fit", "driver"],
    ["call"],
    ["api"],
    ["cli"],
]
LAYER_OF = {folder: number for number, layer in enumerate(LAYERS) for folder in layer}
CONFINED = {
    "xbyak/xbyak.h": "src/emit/x86/",
    "xbyak/xbyak_util.h": "src/target/",
    "hwloc.h": "src/target/",
    "Zydis/": "src/emit/x86/",
    "sqlite3.h": "src/store/",
    "CLI/": "src/cli/",
}


def includes(text):
    return re.findall(r'^\s*#\s*include\s*["<]([^">]+)[">]', text, re.MULTILINE)


def folder_of(path):
    """The longest of a path's folders that has a layer, or else its first."""
    parts = path.split("/")[:-1]
    return "/".join(parts[:2]) if "/".join(parts[:2]) in LAYER_OF else next(iter(parts), None)


def violations(files):
    """Takes {path from the root: text}."""
    found = []
    uses = {}
    for path, text in files.items():
        top, _, below = path.partition("/")
        folder = folder_of(below)
        if top == "src" and folder not in LAYER_OF:
            found.append(f"{path}: src/{folder} has no layer in {Path(__file__).name}")
            continue
        for header in includes(text):
            other = folder_of(header)
            if any(header.startswith(name) and not path.startswith(home) for name, home in CONFINED.items()):
                found.append(f"{path} includes {header}, which belongs to another folder")
            elif other == "..":
                found.append(f"{path} includes {header} by a relative path")
            elif top == "include" and other not in (None, "kirsch"):
                found.append(f"{path} is public, but includes {header}")
            elif top == "src" and other in LAYER_OF and other != folder:
                if LAYER_OF[other] > LAYER_OF[folder]:
                    found.append(f"{path} includes {header}, from a higher layer")
                else:
                    uses.setdefault(folder, set()).add(other)
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as error:
        found.append("these folders include each other: " + ", ".join(sorted(set(error.args[1]))))
    return found


def twice_defined_types(files):
    """Two types of one name compile and link as long as no file sees both, and then share inline code."""
    homes = {}
    for path, text in files.items():
        visible = re.sub(r"^namespace \{$.*?^\}  // namespace$", "", text, flags=re.MULTILINE | re.DOTALL)
        namespace = None
        for match in re.finditer(
            r"^namespace (\S+) \{|^(?:struct|class|enum class) (\w+)(?: final| : .*)? \{",
            visible,
            re.MULTILINE,
        ):
            namespace = match[1] or namespace
            if match[2]:
                homes.setdefault(f"{namespace}::{match[2]}", []).append(path)
    return {name: paths for name, paths in homes.items() if len(paths) > 1}


def sources():
    paths = [p for top in ("src", "include") for p in (ROOT / top).rglob("*")]
    return {str(p.relative_to(ROOT)): p.read_text() for p in paths if p.suffix in (".h", ".hpp", ".cc")}


class Layers(unittest.TestCase):
    maxDiff = None

    def test_no_type_is_defined_twice(self):
        files = sources()
        self.assertEqual(twice_defined_types(files), {})
        files["src/tune/a.h"] = "namespace kirsch::core {\nstruct Stage {\n};\n}"
        self.assertEqual(list(twice_defined_types(files)), ["kirsch::core::Stage"])

    def test_the_sources_include_one_way(self):
        files = sources()
        self.assertIn("src/base/error.h", files)
        self.assertEqual(violations(files), [])

    def test_each_kind_of_violation_is_found(self):
        for files, words in [
            ({"src/spec/a.h": '#include "search/b.h"'}, "from a higher layer"),
            ({"src/graph/a.h": '#include "graph/passes/b.h"'}, "from a higher layer"),
            ({"src/ir/a.h": '#include "math/b.h"', "src/math/b.cc": '#include "ir/a.h"'}, "other: ir, math"),
            ({"src/lower/a.cc": "#include <xbyak/xbyak.h>"}, "belongs to another folder"),
            ({"include/kirsch/a.hpp": '#include "base/error.h"'}, "is public"),
            ({"src/spec/a.h": '#include "../cli/b.h"'}, "relative path"),
            ({"src/misc/a.h": ""}, "has no layer"),
        ]:
            self.assertIn(words, "".join(violations(files)))


if __name__ == "__main__":
    unittest.main()
