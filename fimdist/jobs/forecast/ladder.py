"""The forecast: what each threshold of a ladder would find, and what that would cost."""

import math
import time
from fractions import Fraction

import numpy as np
import pyarrow as pa

from fimdist.jobs.encode.count import encode
from fimdist.jobs.encode.encoded import EncodedTransactions
from fimdist.jobs.encode.vocabulary import find_frequent, find_histogram, most_frequent_items
from fimdist.jobs.forecast.compiling import with_compile_seconds
from fimdist.jobs.forecast.long_baskets import describe_long_baskets
from fimdist.jobs.forecast.probe import Estimate, Prober
from fimdist.jobs.mine.driver import prepare_engine
from fimdist.jobs.mine.job import goal_of, make_job
from fimdist.jobs.mine.plan import Plan
from fimdist.jobs.mine.project import Shards, project
from fimdist.options import DEFAULT_MAX_ITEMSETS, Query, Target
from fimdist.runtime.run import Run
from fimdist.sources.transactions import Transactions

SCHEMA = pa.schema(
    [
        ("min_support", pa.float64()),
        ("min_count", pa.int64()),
        ("items", pa.int64()),
        ("itemsets", pa.float64()),
        ("kind", pa.string()),
        ("output_bytes", pa.float64()),
        ("seconds", pa.float64()),
    ]
)

_LAST_COUNTS = (5, 4, 3, 2)
# Measured on one core, writing a Parquet folder.
_WRITE_SECONDS, _BYTES_PER_ITEMSET = 1.5e-7, 4


def forecast_ladder(
    transactions: Transactions, run: Run, *, target: Target, max_length: int | None
) -> pa.Table:
    query = Query(min_count=1, target=target, max_length=max_length, max_itemsets=None)
    prepare_engine(query.algorithm, run)
    started = time.perf_counter()
    (encoded, ladder, prober), compiling = with_compile_seconds(
        lambda: _scan(transactions, query, run)
    )
    scans, rows = time.perf_counter() - started - compiling, []
    for min_count, estimate in zip(
        ladder, prober.estimates([*ladder]) if prober else (), strict=True
    ):
        items, support = ladder[min_count], min_count / encoded.totals.transactions
        seconds = scans + (estimate.seconds + estimate.itemsets * _WRITE_SECONDS) / run.workers
        size = _output_bytes(estimate, items)
        rows.append((support, min_count, items, estimate.itemsets, estimate.kind, size, seconds))
        if estimate.kind == "lower bound" or estimate.itemsets > DEFAULT_MAX_ITEMSETS:
            break
    note = describe_long_baskets(encoded, target, run)
    table = [dict(zip(SCHEMA.names, row, strict=True)) for row in rows]
    return pa.Table.from_pylist(table, SCHEMA.with_metadata({"note": note} if note else {}))


def _scan(
    transactions: Transactions, query: Query, run: Run
) -> tuple[EncodedTransactions, dict[int, int], Prober | None]:
    """Both scans. The ladder maps each threshold to its number of frequent items."""
    encoded = encode(transactions, run, keys=True)  # to name the long orders by
    histogram = find_histogram(encoded.label_counts, run, "count 2")
    ladder = {
        count: items
        for count in _ladder(encoded.totals.transactions)
        if 0
        < (items := sum(n for c, n in histogram.items() if c >= count))
        <= most_frequent_items(run)
    }
    if not ladder:
        return encoded, ladder, None
    frequent = find_frequent(encoded.label_counts, min(ladder), run, "count 3")
    job, root = make_job(query, goal_of(query, min(ladder), True), frequent, encoded.totals, run)
    plan = Plan(*[np.array([0, root.n_tail])] * 3)
    shards = Shards(root, plan, project(encoded, frequent.labels, plan, run, "project"))
    return encoded, ladder, Prober(job, shards, run)


def _ladder(transactions: int) -> list[int]:
    """The counts for 90%, 80%, ... 10%, 5%, 2%, 1%, 0.5% and so on, and then the last few."""
    supports = [Fraction(tenths, 10) for tenths in range(9, 0, -1)]
    powers = range(2, len(str(transactions)))
    supports += [Fraction(digit, 10**power) for power in powers for digit in (5, 2, 1)]
    counts = {math.ceil(support * transactions) for support in supports}
    return sorted({*_LAST_COUNTS, *(n for n in counts if n > max(_LAST_COUNTS))}, reverse=True)


def _output_bytes(estimate: Estimate, items: int) -> float:
    """Parquet stores each item as an index into a dictionary of labels."""
    return estimate.items * (items.bit_length() + 1) / 8 + estimate.itemsets * _BYTES_PER_ITEMSET
