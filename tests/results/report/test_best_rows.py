"""Which rows a page holds when it cannot hold all."""

from collections import Counter, defaultdict
from unittest.mock import patch

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from fimdist.results.report import best_rows

SIDES = ("antecedent", "consequent")
CODES = pa.list_(pa.int32())
SCHEMA = pa.schema(
    dict.fromkeys(SIDES, CODES) | dict.fromkeys(["id", "score", "count"], pa.float64())
)
side = st.lists(st.integers(0, 5), min_size=1, max_size=3, unique=True)
number = st.integers(-3, 20)
rule = st.fixed_dictionaries(dict.fromkeys(SIDES, side) | {"score": number, "count": number})


@given(st.lists(rule, max_size=120), st.integers(1, 30), st.integers(4, 40), st.integers(24, 150))
def test_each_items_best_rows_and_the_leaders_are_held(rows, batch_size, most_rows, most_codes):
    rows = [row | {"id": place} for place, row in enumerate(rows)]
    with patch.multiple(best_rows, MOST_ROWS=most_rows, MOST_CODES=most_codes, LEADERS=2):
        best = best_rows.BestRows(SCHEMA, 6, ["count"])
        for start in range(0, len(rows) + 1, batch_size):
            best.add(pa.RecordBatch.from_pylist(rows[start : start + batch_size], SCHEMA))
        held = best.take().to_pylist()

    assert len(held) <= most_rows
    assert sum(len(row[side]) for row in held for side in SIDES) <= most_codes
    assert (best.depth is None) == (len(held) == len(rows))
    assert held == sorted(held, key=lambda row: (-row["score"], row["id"]))
    assert sorted(row["count"] for row in held)[-2:] == sorted(row["count"] for row in rows)[-2:]
    by_item = defaultdict(list)
    for row in sorted(rows, key=lambda row: -row["score"]):
        for side in SIDES:
            for code in row[side]:
                by_item[side, code].append(row)
    assert all(row in held for ranked in by_item.values() for row in ranked[: best.depth])
    tally = Counter(code for row in rows for side in SIDES for code in row[side])
    assert best.rows_with.tolist() == [tally[code] for code in range(6)]
