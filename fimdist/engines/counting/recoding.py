"""Rows as the counter takes them: only the items that it needs, in ascending order."""

import numpy as np

from fimdist.core.coded import Lists, ListsBuffer
from fimdist.core.jit.arrays import ConstFloat64s, ConstUInt32s, Float64s, UInt32s, signed, unsigned
from fimdist.core.jit.compiler import kernel
from fimdist.core.jit.runs import count_below, sort_run
from fimdist.core.jit.vectors import SLACK
from fimdist.engines.database.rows import DROPPED


def recode(rows: Lists, slots: UInt32s) -> Lists:
    """Rename each row's distinct items by `slots`, less those that are DROPPED, and sort them."""
    n = len(rows.offsets) - 1
    out = ListsBuffer.allocate(n, len(rows.codes))
    _recode(rows, slots, out, np.empty(rows.lengths().max(initial=0) + SLACK, np.uint32))
    return out.filled(n)


def recode_values(rows: Lists, slots: UInt32s, recoded: Lists, values: Float64s) -> Float64s:
    """The values of the items of `rows`, in the places that `recode` gave those items."""
    moved = np.empty(len(recoded.codes))
    _move_values(rows, slots, with_slack(recoded), values, moved)
    return moved


def with_slack(rows: Lists) -> Lists:
    """A copy in which whole vectors can be loaded from every row."""
    return Lists(rows.offsets, np.pad(rows.codes, (0, SLACK)))


@kernel
def _recode(rows: Lists, slots: ConstUInt32s, out: ListsBuffer, scratch: UInt32s) -> None:
    (offsets, codes), end = out, 0
    for row in range(unsigned(len(offsets) - 1)):
        kept = unsigned(0)
        for at in range(unsigned(rows.offsets[row]), unsigned(rows.offsets[row + unsigned(1)])):
            scratch[kept] = slot = slots[rows.codes[at]]
            kept += unsigned(slot != DROPPED)
        sort_run(scratch, 0, signed(kept), codes, end)
        end += signed(kept)
        offsets[row + unsigned(1)] = end


@kernel
def _move_values(
    rows: Lists, slots: ConstUInt32s, recoded: Lists, values: ConstFloat64s, moved: Float64s
) -> None:
    for row in range(len(rows.offsets) - 1):
        start = signed(recoded.offsets[row])
        length = recoded.offsets[row + 1] - start
        for at in range(rows.offsets[row], rows.offsets[row + 1]):
            slot = slots[rows.codes[at]]
            if slot != DROPPED:
                moved[start + count_below(recoded.codes, start, length, slot)] = values[at]
