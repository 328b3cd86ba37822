"""Baskets: weighted transactions on their way to being counted, recoded and packed as rows.

They keep all items in one flat array, so counting and recoding them takes no branch per row.
"""

from typing import NamedTuple

import numpy as np

from fimdist.core.jit.arrays import ConstUInt32s, Int64s, UInt32s, signed, unsigned
from fimdist.core.jit.compiler import inline, step
from fimdist.core.jit.runs import copy_run, sort_run
from fimdist.core.jit.vectors import SLACK
from fimdist.engines.database.rows import DROPPED, HEADER, Packing, close_row

_BATCH = 1024  # baskets recoded at a time, so that their scratch stays in the cache
_SCRATCH_ITEMS = 1 << 16
_LENGTHS, _FEWEST_ORDERED = 64, 128  # ordering fewer baskets costs more than its counters


class Baskets(NamedTuple):
    """Room for transactions: basket b is items[offsets[b]:offsets[b + 1]], in any order."""

    offsets: UInt32s
    weights: UInt32s
    items: UInt32s
    chosen: UInt32s  # the baskets that `recode` leaves to `pack`
    scratch: UInt32s

    @classmethod
    def allocate(cls, baskets: int, items: int, longest: int) -> "Baskets":
        scratch = max(min(items, _SCRATCH_ITEMS), longest) + 1
        sizes = (baskets + 1, baskets, items + SLACK, baskets, scratch)
        room = cls(*(np.empty(size, np.uint32) for size in sizes))
        room.offsets[0] = 0
        return room


@inline
def has_room(baskets: Baskets, n: int, length: int) -> bool:
    """Whether a basket of this length fits after the first n."""
    end = baskets.offsets[unsigned(n)] + length + SLACK
    return n < len(baskets.weights) and end <= len(baskets.items)


@inline
def add_basket(
    baskets: Baskets, n: int, items: ConstUInt32s, start: int, length: int, weight: int
) -> None:
    """Make items[start:start + length] basket n."""
    to = signed(baskets.offsets[unsigned(n)])
    copy_run(items, start, length, baskets.items, to)
    baskets.weights[unsigned(n)] = weight
    baskets.offsets[unsigned(n + 1)] = to + length


@step
def count_items(baskets: Baskets, n: int, counts: Int64s) -> None:
    """Most baskets weigh 1, so one flat pass does nearly all."""
    offsets, items = baskets.offsets, baskets.items
    for item in items[: offsets[n]]:
        counts[item] += 1
    for basket, weight in enumerate(baskets.weights[:n]):
        if weight != 1:
            for item in items[offsets[basket] : offsets[basket + 1]]:
                counts[item] += weight - 1


@step
def recode(baskets: Baskets, n: int, codes: ConstUInt32s) -> int:
    """Rename the items in place, less those coded DROPPED, and return how many baskets to pack.

    The counts of single items are known by now, so only baskets that still hold a pair matter.
    """
    offsets, kept_before = baskets.offsets, baskets.scratch
    first = done = kept = chosen = 0
    while first < n:
        stop = min(first + _BATCH, n)
        while offsets[stop] - done >= len(kept_before):
            stop = (first + stop + 1) // 2
        begun, done, chosen_before = done, signed(offsets[stop]), chosen
        _keep_coded(baskets.items[begun:done], codes, baskets.items, kept, kept_before)
        for basket in range(first, stop):
            end = signed(kept_before[unsigned(offsets[unsigned(basket + 1)] - begun)])
            offsets[unsigned(basket + 1)], baskets.chosen[unsigned(chosen)] = end, basket
            chosen, kept = chosen + (end - kept >= 2), end
        if chosen - chosen_before >= _FEWEST_ORDERED:
            _order_by_length(offsets, baskets.chosen[chosen_before:chosen], baskets.scratch)
        first = stop
    return chosen


@step
def _keep_coded(
    items: UInt32s, codes: ConstUInt32s, target: UInt32s, start: int, kept_before: UInt32s
) -> None:
    """Write the items' codes from target[start] on, and for each item where that had got to."""
    kept = unsigned(start)
    for at in range(unsigned(len(items))):
        code = codes[items[at]]
        kept_before[at], target[kept] = kept, code
        kept += unsigned(code != DROPPED)
    kept_before[len(items)] = kept


@step
def _order_by_length(offsets: UInt32s, chosen: UInt32s, room: UInt32s) -> None:
    """A counting sort. Each later loop over a row's items then ends where the CPU expects."""
    starts, ordered, end = room[:_LENGTHS], room[_LENGTHS:], 0
    starts[:] = 0
    for basket in chosen:
        starts[_length_class(offsets, basket)] += 1
    for length, n in enumerate(starts):
        starts[length], end = end, end + n
    for basket in chosen:
        length = _length_class(offsets, basket)
        ordered[starts[length]] = basket
        starts[length] += 1
    for at in range(len(chosen)):
        chosen[at] = ordered[at]


@inline
def _length_class(offsets: UInt32s, basket: int) -> int:
    return unsigned(min(signed(offsets[unsigned(basket + 1)] - offsets[basket]), _LENGTHS - 1))


@inline
def pack(baskets: Baskets, chosen: int, into: Packing, end: int) -> int:
    """Append the chosen baskets to into.cells[:end] as rows; return the new end, or -1 if full."""
    cells, recent, sort = into
    for basket in baskets.chosen[:chosen]:
        start = signed(baskets.offsets[basket])
        length = baskets.offsets[basket + 1] - start
        if end + HEADER + length + SLACK > len(cells):
            return -1
        if sort:
            sort_run(baskets.items, start, length, cells, end + HEADER)
        else:
            copy_run(baskets.items, start, length, cells, end + HEADER)
        end = close_row(cells, end, length, baskets.weights[basket], recent)
    return end
