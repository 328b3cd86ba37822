"""The most frequent items: what tops up a short list, and what rules have to beat."""

import numpy as np

from fimdist.core.coded import CodedRules, Lists, ListsBuffer, list_at, n_rows
from fimdist.core.jit.arrays import Bytes, ConstUInt32s
from fimdist.core.jit.compiler import kernel
from fimdist.engines.counting.recoding import recode
from fimdist.engines.database.rows import DROPPED
from fimdist.store.rows.forms import Form


class Popular:
    """The items of a result that occur at all, by count, and then by label."""

    def __init__(self, form: Form[CodedRules]) -> None:
        self._form, counts = form, form.catalog.item_counts
        order = np.argsort(-counts, kind="stable")
        self._order = order[: np.count_nonzero(counts)].astype(np.uint32)
        self._ranks = np.full(len(counts), DROPPED)
        self._ranks[self._order] = np.arange(len(self._order))

    def top_up(self, baskets: Lists, picked: Lists, n: int) -> Lists:
        """For each basket, the items that it lacks and that bring its picks up to `n`."""
        rows = n_rows((baskets,))
        out = ListsBuffer.allocate(rows, rows * n)
        _top_up(baskets, picked, self._order, n, np.zeros(len(self._ranks), np.uint8), out)
        return out.filled(rows)

    def as_rules(self, items: np.ndarray) -> CodedRules:
        """The rule {} => item for each, whose confidence is the item's support."""
        catalog, n = self._form.catalog, len(items)
        counts, everyone = catalog.item_counts[items], np.full(n, catalog.transactions)
        nothing = Lists.allocate(np.zeros(n, np.int32))
        each = Lists(np.arange(n + 1, dtype=np.int32), items)
        extras = tuple(np.full(n, np.nan) for _ in self._form.extras)
        return CodedRules(nothing, each, counts, everyone, counts, extras)

    def hits(self, baskets: Lists, n: int) -> np.ndarray:
        """For each basket, how many of its items are among the first `n` that the rest lacks."""
        ranks = recode(baskets, self._ranks)
        held_before = np.arange(len(ranks.codes)) - np.repeat(ranks.offsets[:-1], ranks.lengths())
        return ranks.keep(ranks.codes - held_before < n).lengths()


@kernel
def _top_up(
    baskets: Lists, picked: Lists, popular: ConstUInt32s, n: int, taken: Bytes, out: ListsBuffer
) -> None:
    end = 0
    for row in range(len(baskets.offsets) - 1):
        own = (list_at(baskets, row), list_at(picked, row))
        for items in own:
            for item in items:
                taken[item] = True
        stop = end + n - len(own[1])
        for item in popular:
            if end == stop:
                break
            out.codes[end] = item
            end += not taken[item]
        out.offsets[row + 1] = end
        for items in own:
            for item in items:
                taken[item] = False
