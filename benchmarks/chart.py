"""Draw docs/speed.png from the tables in docs/benchmarks.md: python -m benchmarks.chart"""

import re
from collections.abc import Iterator
from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
PANELS = {
    "All itemsets": "Count all, against pyfim (C)",
    "Closed itemsets": "Count closed, against pyfim (C)",
    "Maximal itemsets": "Count maximal, against pyfim (C)",
    "Table in hand": "Mine to a table, against rusket (Rust)",
    "Rules from data": "Rules from data, against pyfim (C)",
}


def speed_ups(page: str, heading: str) -> Iterator[tuple[str, float]]:
    """The cases and speed-ups in the first table under a heading."""
    section = page.split(f"# {heading}\n")[1]
    table = section[section.index("\n|") :].strip().split("\n\n")[0]
    names, _, *rows = (line.strip("| ").split(" | ") for line in table.splitlines())
    for row in rows:
        if row[0] != "geometric mean":
            ratio = row[names.index("speed-up")].removeprefix("over ").removesuffix("x")
            yield re.sub(" (all|closed|maximal)$", "", row[0]), float(ratio)


def main() -> None:
    page = (DOCS / "benchmarks.md").read_text()
    figure = Figure(figsize=(12, 4.6), layout="constrained")
    *panels, spare = figure.subplots(2, 3).flat
    for axes, (heading, title) in zip(panels, PANELS.items(), strict=True):
        cases, ratios = zip(*speed_ups(page, heading), strict=True)
        axes.bar_label(axes.barh(cases, ratios, color="#3b75af"), fmt="%.1fx", padding=3)
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set(xticks=[], xlim=(0, max(ratios) * 1.2))
        axes.set_title(title, loc="left", fontsize=10)
        axes.invert_yaxis()
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    spare.axis("off")
    spare.text(0, 0.5, "Times as fast, on 2 cores.\nThe line marks the peer.")
    spare.text(0, 0.3, "A stopped peer gives\na lower bound.")
    figure.savefig(DOCS / "speed.png", dpi=90)


if __name__ == "__main__":
    main()
