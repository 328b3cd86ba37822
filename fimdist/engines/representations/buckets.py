"""Bucket counting: a counter for every combination of a few items.

The counters start at word frame.buckets.counters. Slot s is bit s of a counter's index, so a prefix
is the bits of the head's slots. Only the slots before `n_slots` have a bit.
"""

from fimdist.core.jit.arrays import ConstUInt32s, Int64s
from fimdist.core.jit.compiler import inline, step
from fimdist.engines.database.rows import row_end, row_items, row_weight
from fimdist.engines.search.node import columns_of
from fimdist.engines.search.state import BUCKETS, Record, Search

MOST_ITEMS = 16  # 512 KB of counters


@step
def fit(search: Search, end: int, n_slots: int) -> bool:
    return n_slots <= MOST_ITEMS and end + 1 + (2 << n_slots) <= len(search.cells)


@inline
def build(search: Search, frame: Record, start: int, end: int, n_slots: int) -> None:
    """Count the rows in cells[start:end], into buckets after them."""
    frame.representation, frame.prefix = BUCKETS, 0
    frame.buckets.counters = counters = (end + 1) // 2
    frame.top = 2 * (counters + (1 << n_slots))
    for slot, column in enumerate(columns_of(search, frame)[:n_slots]):
        column.at = 1 << slot
    _count_combinations(search.words[counters : frame.top // 2], search.cells[start:end])


@step
def _count_combinations(counters: Int64s, rows: ConstUInt32s) -> None:
    """Count each row in its own bucket, then add every bucket to its subsets, a bit at a time."""
    counters[:] = 0
    at = 0
    while at < len(rows):
        bucket = 0
        for slot in row_items(rows, at):
            bucket |= 1 << min(slot, MOST_ITEMS)
        counters[bucket & (len(counters) - 1)] += row_weight(rows, at)
        at = row_end(rows, at)
    bit = 1
    while bit < len(counters):
        for start in range(0, len(counters), 2 * bit):
            without, with_it = counters[start : start + bit], counters[start + bit :]
            for bucket in range(bit):
                without[bucket] += with_it[bucket]
        bit *= 2
