"""Which rows a page holds when it cannot hold all."""

from collections import Counter, defaultdict
from random import Random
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


def random_rule(random):
    """Item 0 is common and item 5 rare, and many scores tie."""
    sides = {side: list({*random.choices(range(6), [40, 20, 9, 9, 2, 1], k=3)}) for side in SIDES}
    return sides | {"score": random.randint(-9, 60), "count": random.randint(0, 99)}


@given(st.integers(0, 400), st.integers(1, 50), st.integers(4, 90), st.integers(24, 400))
def test_each_items_best_rows_and_the_leaders_are_held(n, batch_size, most_rows, most_codes):
    random = Random(n)
    rows = [random_rule(random) | {"id": place} for place in range(n)]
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
