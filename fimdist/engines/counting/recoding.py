"""Rows with other codes for their items, in ascending order."""

import numpy as np

from fimdist.core.coded import Lists, ListsBuffer
from fimdist.core.jit.arrays import ConstUInt32s, UInt32s, signed, unsigned
from fimdist.core.jit.compiler import kernel
from fimdist.core.jit.runs import sort_run
from fimdist.core.jit.vectors import SLACK
from fimdist.engines.database.rows import DROPPED


def recode(rows: Lists, slots: UInt32s) -> Lists:
    """Rename each row's distinct items by `slots`, less those that are DROPPED, and sort them."""
    n = len(rows.offsets) - 1
    out = ListsBuffer.allocate(n, len(rows.codes))
    _recode(rows, slots, out, np.empty(rows.lengths().max(initial=0) + SLACK, np.uint32))
    return out.filled(n)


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
