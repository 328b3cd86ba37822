"""Bucket counting: a counter for every combination of a few items.

The counters start at word frame.data. Slot s is bit s of a counter's index, and so is a prefix.
"""

from fimdist.core.jit.arrays import ConstUInt32s, Int64s
from fimdist.core.jit.compiler import inline, step
from fimdist.engines.database.rows import row_end, row_items, row_weight
from fimdist.engines.search.node import columns_of
from fimdist.engines.search.state import BUCKETS, Record, Search

MOST_ITEMS = 16  # 512 KB of counters


@step
def fit(search: Search, frame: Record) -> bool:
    return frame.n_items <= MOST_ITEMS and frame.top + 1 + (2 << frame.n_items) <= len(search.cells)


@inline
def build(search: Search, frame: Record, rows: ConstUInt32s) -> None:
    frame.kind, frame.size, frame.prefix = BUCKETS, 0, 0
    frame.data = (frame.top + 1) // 2
    frame.top = 2 * (frame.data + (1 << frame.n_items))
    for slot, column in enumerate(columns_of(search, frame)):
        column.at = 1 << slot
    _count_combinations(search.words[frame.data : frame.top // 2], rows)


@step
def _count_combinations(counters: Int64s, rows: ConstUInt32s) -> None:
    """Count each row in its own bucket, then add every bucket to its subsets, a bit at a time."""
    counters[:] = 0
    at = 0
    while at < len(rows):
        bucket = 0
        for slot in row_items(rows, at):
            bucket |= 1 << slot
        counters[bucket] += row_weight(rows, at)
        at = row_end(rows, at)
    bit = 1
    while bit < len(counters):
        for start in range(0, len(counters), 2 * bit):
            without, with_it = counters[start : start + bit], counters[start + bit :]
            for bucket in range(bit):
                without[bucket] += with_it[bucket]
        bit *= 2
