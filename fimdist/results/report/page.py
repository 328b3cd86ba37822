"""Puts the page together. It holds all its scripts and data, so that it works offline."""

import base64
import hashlib
from importlib import resources
from typing import Any

import jinja2
import numpy as np
import pyarrow as pa

from fimdist.core.arrow import from_numpy
from fimdist.core.wording import counted
from fimdist.results.about import statements
from fimdist.results.about.glossary import format_number
from fimdist.results.report import findings, payload
from fimdist.results.report.best_rows import LEADERS, lists_of
from fimdist.results.report.gathering import Gathered
from fimdist.results.report.section import Section
from fimdist.store.contents import Contents

_SCRIPTS = (
    "vendor/dataTables.min.js",
    "vendor/chart.umd.min.js",
    "vendor/tom-select.popular.min.js",
    "assets/page.js",
)
_STYLES = ("vendor/tom-select.min.css", "assets/page.css")
_ROWS_WITHOUT_SCRIPTS = 100
_BARS = 10


def render(sections: list[Section], group_by: list[str], whole: Contents | None = None) -> bytes:
    """The page for a result, or for its groups, whose totals are then in `whole`.

    The same rows always give the same bytes.
    """
    contents = whole or sections[0].contents
    gathered = Gathered(sections, group_by)
    table, stored = payload.fit(gathered)
    total = sum(sum(section.contents.by_length.values()) for section in sections)
    noun = "rule" if "antecedent" in table.column_names else "combination"
    sentences = findings.sentences(table.column_names)
    found = _spelled(table, findings.choose(table), gathered)
    scripts = list(map(_read, _SCRIPTS))
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"number": format_number, "counted": counted}
    page = environment.from_string(_read("assets/page.html")).render(
        name_of=gathered.name_of,
        noun=noun,
        total=total,
        held=len(table),
        depth=gathered.best_rows.depth,
        leaders=LEADERS,
        grouped=bool(group_by),
        compared="p" in table.column_names,
        origin=statements.origin(contents),
        conditions=statements.conditions(contents, group_by),
        why_empty=statements.why_empty(contents),
        sentences=sentences,
        findings=[(row, findings.caution(row, total)) for row in found],
        top_items=_top_items(gathered),
        counted_within=contents.catalog.counted_within,
        columns={column.name: column for column in gathered.columns},
        first_rows=_spelled(table, range(min(len(table), _ROWS_WITHOUT_SCRIPTS)), gathered),
        data=stored
        | {
            "noun": noun,
            "total": total,
            "columns": [column._asdict() for column in gathered.columns],
            "sentences": sentences,
        },
        styles=list(map(_read, _STYLES)),
        scripts=scripts,
        digests=[base64.b64encode(hashlib.sha256(s.encode()).digest()).decode() for s in scripts],
    )
    return page.encode()


def _spelled(table: pa.RecordBatch, places: Any, gathered: Gathered) -> list[dict[str, Any]]:
    """A few rows, with a label and a name in place of each code."""
    few = table.take(from_numpy(np.array(places, np.int64)))
    codes = np.unique(np.concatenate([codes for _, codes in lists_of(few)]))
    labels = dict(zip(codes.tolist(), gathered.labels(codes), strict=True))
    return [
        {
            name: [labels[code] for code in value] if isinstance(value, list) else value
            for name, value in row.items()
        }
        | {"place": place}
        for place, row in zip(places, few.to_pylist(), strict=True)
    ]


def _top_items(gathered: Gathered) -> list[tuple[Any, int]]:
    """The most common items of the rows, or else the largest groups, with their counts."""
    counts = gathered.transactions_with()
    counts = counts * (gathered.best_rows.rows_with > 0)
    top = np.sort(np.argsort(-counts, kind="stable")[: min(_BARS, np.count_nonzero(counts))])
    bars = zip(gathered.labels(top), counts[top].tolist(), strict=True)
    return sorted(bars, key=lambda bar: -bar[1])


def _read(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text(encoding="utf-8")
