"""Runs the branch-and-bound search a batch at a time, and gives it the memory that it needs."""

from collections.abc import Iterator

from fimdist.core.coded import BATCH_CODES, CodedRules
from fimdist.core.jit.arrays import Int64s, UInt32s
from fimdist.rules.branch_and_bound import (
    NODES_PER_CALL,
    Consequent,
    Rank,
    RuleSearchState,
    RuleStack,
    SearchMode,
    search_on,
)
from fimdist.rules.item_bitmaps import ItemBitmaps
from fimdist.rules.rule_buffer import RuleBuffer
from fimdist.rules.selection import Selection
from fimdist.rules.subrules import Criteria, RuleTrie, too_many_subrules

_BATCH_RULES = BATCH_CODES // 16


class RuleSearch:
    """Searches one consequent after another. `bound` may be raised between batches."""

    _kept: RuleTrie
    _stack: RuleStack

    def __init__(
        self,
        bitmaps: ItemBitmaps,
        selection: Selection,
        criteria: Criteria,
        nodes: int,
        viable: Int64s | None,
    ) -> None:
        """The trie has room for `nodes`. Only the rows set in `viable` can hold a wanted rule."""
        self.bound = Rank()
        self.candidates = 0  # how many rules it has examined
        self._bitmaps, self._selection, self._criteria = bitmaps, selection, criteria
        self._nodes, self._viable = nodes, -1 if viable is None else viable
        self._mode = SearchMode.of(selection, viable is not None)
        self._out = RuleBuffer.allocate(_BATCH_RULES + bitmaps.items)
        self._clear_trie()

    def rules(self, target: Consequent, among: UInt32s) -> Iterator[CodedRules]:
        """Batches, maybe empty, of the rules whose antecedents lie `among` some items.

        Those should come with the most frequent first.
        """
        if self._kept.trie.used[0] > min(NODES_PER_CALL, self._nodes // 8):
            self._clear_trie()
        bitmaps, stack, n = self._bitmaps, self._stack, 0
        stack.begin(bitmaps, target.item, among[among != target.item], self._viable)
        while not stack.is_done():
            kept = self._kept = self._kept.with_slots_for(NODES_PER_CALL + bitmaps.items + 2)
            fixed = bitmaps, target, self._mode, self._criteria
            # Early batches of top-k are small, so that its bound rises soon.
            enough = min(max(self._selection.top_k or _BATCH_RULES, n), _BATCH_RULES)
            found = search_on(RuleSearchState(*fixed, self.bound, kept, stack, self._out), enough)
            if found < 0:
                raise too_many_subrules()
            n, self.candidates = n + found, self.candidates + stack.take_candidates()
            yield self._out.copy_out(found, target.item, target.y, self._selection)

    def _clear_trie(self) -> None:
        self._kept = RuleTrie.empty(self._nodes, self._bitmaps.items)
        self._stack = RuleStack.allocate(self._bitmaps.items, self._kept)
