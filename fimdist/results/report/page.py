"""A result as one HTML page that holds all its scripts and data, so that it works offline."""

import math
import os
from collections.abc import Iterator
from fractions import Fraction
from importlib import resources
from typing import Any, NamedTuple

import jinja2
import numpy as np
import pyarrow as pa
from plotly.offline import get_plotlyjs

from fimdist.errors import OptionError
from fimdist.results.report import charts
from fimdist.runtime.locations import locate

# A browser draws and sorts this many at once; a chart of more is no easier to read.
TABLE_ROWS = 5000
SCATTER_RULES = 3000
GRAPH_RULES = 20
TOP_ITEMS = 15


class Chart(NamedTuple):
    title: str
    note: str
    html: str


def write_report(table: Any, out: str | os.PathLike) -> None:
    """Write the page for `table`, an `Itemsets` or `Rules`."""
    target = locate(out)
    if not target.name.lower().endswith((".html", ".htm")):
        raise OptionError(f"a report is an .html file, which {target} is not")
    is_rules = "antecedent" in table.schema.names
    noun, order = ("rules", "highest lift") if is_rules else ("itemsets", "highest count")
    best = table.head(TABLE_ROWS)
    table_note = _share(len(best), len(table), noun, f"those with the {order}")
    template = (
        resources.files("fimdist.results.report").joinpath("page.html").read_text(encoding="utf-8")
    )
    page = jinja2.Template(template, autoescape=True).render(
        title="Association rules" if is_rules else "Frequent itemsets",
        facts=_facts(table, noun),
        charts=[*_itemset_charts(table), *(_rule_charts(table, best) if is_rules else ())],
        table_note=table_note if is_rules else f"{table_note} A report on rules adds their charts.",
        columns={field.name: pa.types.is_list(field.type) for field in table.schema},
        rows=[[_cell(value) for value in row.values()] for row in best.to_pylist()],
        plotly=get_plotlyjs(),
    )
    target.parent.make_folder()
    target.write_bytes(page.encode())


def _facts(table: Any, noun: str) -> dict[str, str]:
    summary, confidence = table.summary, table.options.get("min_confidence")
    facts = {
        "transactions": summary.transactions,
        "distinct items": summary.distinct_items,
        "frequent items": summary.frequent_items,
        "least count": summary.min_count,
        "target": summary.target,
        "itemsets": sum(summary.by_length.values()),
        noun: len(table),
        "least confidence": confidence and f"{float(Fraction(confidence) * 100):g}%",
        "empty items dropped": summary.dropped_items or None,
        "repeats merged": summary.repeated_items or None,
    }
    return {
        name: f"{value:,}" if isinstance(value, int) else str(value)
        for name, value in facts.items()
        if value is not None
    }


def _itemset_charts(table: Any) -> Iterator[Chart]:
    if not (lengths := table.summary.by_length):
        return
    labels, counts = table.catalog.labels, table.catalog.item_counts
    top = np.argsort(-counts, kind="stable")[:TOP_ITEMS]
    note = _share(len(top), len(labels), "frequent items", "the most frequent")
    if within := table.catalog.counted_within:
        note += f" Counted only in the transactions that hold {' and '.join(within)}."
    yield _chart("Top items", note, charts.top_items(labels.take(top).to_pylist(), counts[top]))
    note = f"All {sum(lengths.values()):,} itemsets."
    yield _chart("Itemsets by length", note, charts.by_length(lengths))


def _rule_charts(table: Any, best: pa.Table) -> Iterator[Chart]:
    if not len(table):
        return
    sample = _even_sample(table)
    note = _share(len(sample), len(table), "rules", "an even sample")
    yield _chart("Support and confidence", note, charts.support_and_confidence(sample))
    strongest = best.slice(0, GRAPH_RULES).to_pylist()
    note = _share(len(strongest), len(table), "rules", "those with the highest lift")
    yield _chart("The strongest rules", note, charts.rule_graph(strongest))


def _even_sample(table: Any) -> list[dict]:
    stride = math.ceil(len(table) / SCATTER_RULES)
    sample, passed = [], 0
    for batch in table.batches():
        sample += batch.take(np.arange(-passed % stride, len(batch), stride)).to_pylist()
        passed += len(batch)
    return sample


def _chart(title: str, note: str, figure: Any) -> Chart:
    config = {"displayModeBar": False, "responsive": True}
    html = figure.to_html(config, include_plotlyjs=False, full_html=False, default_height="380px")
    return Chart(title, note, html)


def _share(shown: int, total: int, noun: str, which: str) -> str:
    return (
        f"All {total:,} {noun}." if shown == total else f"{shown:,} of {total:,} {noun}: {which}."
    )


def _cell(value: Any) -> Any:
    return ", ".join(map(str, value)) if isinstance(value, list) else value
