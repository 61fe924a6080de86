"""Turns result files into the tables and charts of docs/performance.md.

The page keeps its own text. Whatever stands between its two marker lines is replaced, and the charts go into
charts/ beside it. Where files hold the same row twice, the later one counts.
"""

import argparse
import json
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

BEGIN, END = "<!-- results: written by bench/publish.py -->", "<!-- end of results -->"
IDENTITY = ("kind", "suite", "name", "dtype", "threads", "isa", "variant")
# A row this near the FMA peak is as fast as it can be, whatever its ratio.
NEAR_PEAK = 0.9

Record = dict[str, Any]


def read_records(paths: Iterable[Path]) -> list[Record]:
    latest = {}
    for path in paths:
        for record in map(json.loads, path.read_text().splitlines()):
            if record.get("format", 1) != 1:
                raise SystemExit(f"{path} has results of format {record['format']}, and this reads format 1")
            latest[tuple(record.get(key) for key in IDENTITY)] = record
    return list(latest.values())


def group_by(records: Iterable[Record], key: Callable[[Record], Any]) -> dict[Any, list[Record]]:
    groups = defaultdict(list)
    for record in records:
        groups[key(record)].append(record)
    return groups


def setting(record: Record) -> str:
    threads = f"{record['threads']} thread" + "s" * (record["threads"] > 1)
    return ", ".join(filter(None, [record.get("dtype"), threads, record.get("isa") == "avx2" and "AVX2"]))


def title(row: Record) -> str:
    # These suites' groups have different peers, so a mean over them says nothing.
    if row["suite"] == "winograd" and not row["group"].endswith("layers"):
        return "winograd, networks"
    if row["suite"] in ("quantised", "winograd", "workloads"):
        return f"{row['suite']}, {row['group'].replace('_', ' ')}"
    return row["suite"] + ", new shapes" * (row["group"] == "random")


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(
        "| " + " | ".join(str(cell).replace("|", "\\|") for cell in line) + " |" for line in lines
    )


def mean_and_worst(rows: list[Record], key: str) -> list[str]:
    rated = [row for row in rows if key in row]
    if not rated:
        return ["", ""]
    worst = min(rated, key=lambda row: row[key])
    return [
        f"{statistics.geometric_mean(row[key] for row in rated):.2f}",
        f"{worst[key]:.2f} (`{worst['name']}`)",
    ]


def summary_table(rows: list[Record]) -> str:
    lines = []
    for (name, where), group in group_by(rows, lambda row: (title(row), setting(row))).items():
        failed = sum("error" in row for row in group)
        times = [row["compile_ms"] for row in group if "compile_ms" in row]
        lines.append(
            [
                name,
                where,
                f"{len(group)}" + f", {failed} failed" * (failed > 0),
                *mean_and_worst(group, "ratio"),
            ]
            + [mean_and_worst([row for row in group if row.get("peak_share", 0) < NEAR_PEAK], "ratio")[0]]
            + [f"{statistics.median(times):.1f} / {max(times):.0f}" if times else ""]
        )
    header = ["Suite", "Setting", "Rows", "Geometric mean", "Worst", "Mean of rows under 90% of peak"]
    return table([*header, "Compile, median / worst (ms)"], lines)


def cell(row: Record | None) -> str:
    if row is None or "error" in row:
        return "" if row is None else "failed"
    limit = max(("peak", "copy"), key=lambda name: row.get(f"{name}_share") or 0)
    share = f"{row[f'{limit}_share']:.0%} of {limit}" if row.get(f"{limit}_share") else ""
    beside = [f"{ratio:.2f} {name}" for name, ratio in row.get("reference_ratios", {}).items()]
    ratio = f"{row['ratio']:.2f} {row['fastest_peer']}" if "ratio" in row else "no peer" * (not beside)
    return ", ".join(filter(None, [f"**{ratio}**" if row.get("ratio", 1) < 1 else ratio, share, *beside]))


def pivot(records: list[Record], label: Callable[[str], str], show: Callable[[Record | None], str]) -> str:
    """A line for each name, and a column for each setting."""
    columns = list(group_by(records, setting))
    by_name = {
        name: {setting(r): r for r in group} for name, group in group_by(records, lambda r: r["name"]).items()
    }
    return table(
        ["", *columns], ([label(name), *(show(row.get(c)) for c in columns)] for name, row in by_name.items())
    )


def measure_cell(record: Record | None) -> str:
    if record is None or "error" in record:
        return "" if record is None else "failed"
    digits = 0 if record["value"] >= 100 else 2
    return f"{record['value']:.{digits}f} {record['unit']} {record['note']}".strip()


def per_peer_table(rows: list[Record]) -> str:
    rows = [row | {"ratios": row.get("ratios", {}) | row.get("reference_ratios", {})} for row in rows]
    peers = list(dict.fromkeys(peer for row in rows for peer in row["ratios"]))
    lines = []
    for where, group in group_by(rows, setting).items():
        ratios = [[row["ratios"][peer] for row in group if peer in row["ratios"]] for peer in peers]
        lines.append([where, *(f"{statistics.geometric_mean(r):.2f}" if r else "" for r in ratios)])
    return table(["Geometric mean against", *peers], lines) if peers else ""


def draw_chart(name: str, rows: list[Record], path: Path) -> None:
    names = list(dict.fromkeys(row["name"] for row in rows))
    figure = Figure(figsize=(8, 1.4 + 0.2 * len(names)), layout="constrained")
    axes = figure.subplots()
    for (where, group), marker in zip(group_by(rows, setting).items(), "os^Dv<>P" * 4, strict=False):
        ratios, places = [row["ratio"] for row in group], [names.index(row["name"]) for row in group]
        axes.scatter(ratios, places, s=22, marker=marker, label=where, alpha=0.85, zorder=3)
    axes.axvline(1, color="black", linewidth=1)
    axes.set_xscale("log")
    low, high = (
        min(0.67, *(row["ratio"] / 1.1 for row in rows)),
        max(1.5, *(row["ratio"] * 1.1 for row in rows)),
    )
    ticks = [tick for tick in (0.1, 0.2, 0.3, 0.5, 0.7, 1, 1.5, 2, 3, 5, 10, 20, 50) if low <= tick <= high]
    axes.set_xticks(ticks, [f"{tick:g}×" for tick in ticks])
    axes.minorticks_off()
    axes.set_yticks(range(len(names)), names, fontsize=8)
    axes.set(
        xlim=(low, high),
        ylim=(len(names) - 0.5, -0.5),
        xlabel=f"{name}: Kirsch's speed over the fastest peer's",
    )
    axes.grid(color="0.92")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=4, frameon=False, fontsize=8)
    path.parent.mkdir(exist_ok=True)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "kirsch"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def machine_sections(records: list[Record]) -> list[str]:
    kinds = group_by(records, lambda record: record["kind"])
    limits = [
        [
            r["processor"],
            setting(r),
            f"{r['f32_flops'] / 1e9:.0f} GFLOP/s",
            f"{r['copy_bytes'] / 1e9:.1f} GB/s",
        ]
        for r in kinds["limits"]
    ]
    versions = {
        peer: version or "(missing)"
        for r in kinds["peers"]
        for peer, version in r.get("versions", {}).items()
    }
    peers = "Peers: " + ", ".join(f"{peer} {version}" for peer, version in versions.items()) + "."
    return [
        "### Machine",
        table(["Processor", "Setting", "f32 FMA peak", "Copy, read + written"], limits),
        peers,
    ]


def make_sections(records: list[Record], folder: Path) -> list[str]:
    variants = group_by((r for r in records if r["kind"] == "row"), lambda row: row["variant"])
    sections = ["### Summary", summary_table(variants["search"]), *machine_sections(records)]
    for name, rows in group_by(variants["search"], title).items():
        sections.append(f"### {name.capitalize()}")
        if rated := [row for row in rows if "ratio" in row]:
            chart = f"charts/{name.replace(', ', '-').replace(' ', '-')}.svg"
            draw_chart(name, rated, folder / chart)
            sections.append(f"![Kirsch's speed over the fastest peer's, for each row of {name}]({chart})")
        details = pivot(rows, lambda text: f"`{text}`", cell)
        sections.append(per_peer_table(rows) if rows[0]["suite"] != "programs" else "")
        sections.append(
            f"<details><summary>Every row; losses are in bold</summary>\n\n{details}\n\n</details>"
        )
    if tuned := group_by(variants["tuned"], lambda row: (title(row), setting(row))):
        lines = [[*key, len(rows), *mean_and_worst(rows, "untuned_ratio")] for key, rows in tuned.items()]
        sections += [
            "### Untuned speed over tuned",
            table(["Suite", "Setting", "Rows", "Geometric mean", "Worst"], lines),
        ]
    for name, measures in group_by(
        (r for r in records if r["kind"] == "measure"), lambda r: r["suite"]
    ).items():
        heading = f"### {name.replace('_', ' ').capitalize()}" + ": error" * (name == "winograd")
        sections += [heading + ": other measures" * (heading in sections), pivot(measures, str, measure_cell)]
    return [section for section in sections if section]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, nargs="+", help="files written by the benchmark's --output")
    parser.add_argument(
        "--page", type=Path, default=Path(__file__).resolve().parent.parent / "docs/performance.md"
    )
    options = parser.parse_args()
    page = options.page.read_text() if options.page.exists() else "# Performance\n"
    before, _, rest = page.partition(BEGIN)
    if rest and END not in rest:
        raise SystemExit(f"{options.page} has the line '{BEGIN}' but not '{END}'")
    sections = make_sections(read_records(options.results), options.page.parent)
    options.page.write_text(
        "\n\n".join([before.rstrip(), BEGIN, *sections, END]) + (rest.partition(END)[2] or "\n")
    )


if __name__ == "__main__":
    main()
