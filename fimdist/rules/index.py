"""Recommendations: for each basket, the best items of the rules whose antecedents it holds.

An offer's path in a trie starts with its antecedent's rarest item, which keeps a basket away from
most offers. The next step opens a branch:

- A common item has one of its own, which is skipped if the basket has the item, as is usual on
  dense data. Its offers lie in a list, best first, which is scanned for the first that applies.
- Other items are too many for a branch each, and share one. There the path goes on with the rest of
  the antecedent, so a basket visits only antecedents that it holds.

Each node knows the best offer below it, so whatever cannot improve the shortlist is left out.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fimdist.core.coded import CodedRules, Lists, list_at, n_rows
from fimdist.core.jit.arrays import (
    ConstInt64s,
    ConstUInt32s,
    Int32s,
    Int64s,
    UInt32s,
    signed,
    unsigned,
)
from fimdist.core.jit.compiler import inline, kernel, step
from fimdist.rules.offers import NO_OFFER, Offers, outranks, rival_place, scores_of, shortlist
from fimdist.rules.trie import NODE_BYTES, Trie, Walk, child, descend, mark, push_children

# At worst each code adds a node, and every second one a rule with its offer and scores.
INDEX_BYTES_PER_CODE = NODE_BYTES + 16 + 64
_COMMON = 0.1  # the support from which an item has branches of its own


class Picks(NamedTuple):
    """Basket baskets[p] is offered item items[p] because of rule rules[p]; its best comes first."""

    baskets: Int64s
    items: UInt32s
    rules: Int32s


class _Ranked(NamedTuple):
    """The lists of the common items' branches: that of a node runs up to the next node's start."""

    starts: Int64s
    offers: Int32s
    signatures: Int64s  # of their antecedents

    @classmethod
    def of(cls, offers: Offers, branches: Int32s, signatures: Int64s, nodes: int) -> "_Ranked":
        listed = np.flatnonzero(branches).astype(np.int32)
        rules = offers.rule[listed]
        scores = offers.rules.counts, offers.second_scores, offers.first_scores
        order = listed[np.lexsort([*(-score[rules] for score in scores), branches[listed]])]
        starts = np.bincount(branches[listed] + 1, minlength=nodes + 1).cumsum()
        return cls(starts, order, signatures[order])


class RuleIndex(NamedTuple):
    offers: Offers
    trie: Trie
    best_offer: Int32s  # by node: the best at it or below it
    first_offer: Int32s  # by node: one with this antecedent
    next_offer: Int32s  # by offer: another at the same node
    ranked: _Ranked
    items: int  # how many there are; also the code of the shared branch

    @classmethod
    def build(
        cls, rules: CodedRules, scores: Sequence[np.ndarray], item_counts: Int64s, transactions: int
    ) -> "RuleIndex":
        rule = np.repeat(np.arange(len(rules.counts), dtype=np.int32), rules.consequents.lengths())
        offers = Offers(rules, rule, scores[0], scores[1])
        branches, signatures = np.zeros_like(rule), np.empty(len(rule), np.int64)
        nodes, unranked = len(rule) + 1, _Ranked.of(offers, branches[:0], signatures, 0)
        while True:  # Offers share most of their paths, so twice this is nearly always enough.
            nodes *= 2
            best, first = np.full((2, nodes), NO_OFFER, np.int32)
            trie = Trie.empty(nodes).with_slots_for(nodes)
            index = cls(offers, trie, best, first, np.empty_like(rule), unranked, len(item_counts))
            if _insert_offers(index, item_counts, _COMMON * transactions, branches, signatures):
                return index._replace(ranked=_Ranked.of(offers, branches, signatures, trie.used[0]))

    @property
    def rules(self) -> CodedRules:
        return self.offers.rules

    def recommend(self, baskets: Lists, n: int) -> Picks:
        """Up to `n` items for each basket. A basket may be in any order but repeats no item."""
        shortlists = np.full(n_rows((baskets,)) * n, NO_OFFER, np.int32)
        _recommend(self, baskets, Walk.over(self.trie, self.items), n, shortlists)
        return self._picks(shortlists, n)

    def recommend_hiding_each(self, baskets: Lists, n: int) -> Picks:
        """For each item of each basket in turn, the picks for the rest of that basket."""
        return self._picks(self._hide_each(baskets, n, hits_only=False), n)

    def hits(self, baskets: Lists, n: int) -> np.ndarray:
        """For each item of each basket, whether it is among the `n` picks for the rest."""
        last = self._hide_each(baskets, n, hits_only=True)[n - 1 :: n]
        hits = last != NO_OFFER
        hits[hits] = self.rules.consequents.codes[last[hits]] == baskets.codes[hits]
        return hits

    def _hide_each(self, baskets: Lists, n: int, hits_only: bool) -> Int32s:
        shortlists = np.full(len(baskets.codes) * n, NO_OFFER, np.int32)
        walk, rest = Walk.over(self.trie, self.items), np.empty_like(baskets.codes)
        _recommend_hiding_each(self, baskets, walk, rest, n, hits_only, shortlists)
        return shortlists

    def _picks(self, shortlists: Int32s, n: int) -> Picks:
        filled = np.flatnonzero(shortlists != NO_OFFER)
        picked = shortlists[filled]
        return Picks(filled // n, self.rules.consequents.codes[picked], self.offers.rule[picked])


@kernel
def _insert_offers(
    index: RuleIndex, item_counts: ConstInt64s, common: float, branches: Int32s, signatures: Int64s
) -> bool:
    """Gives each offer of a common item its branch and signature. False if the trie is full."""
    trie, offers = index.trie, index.offers
    for offer, item in enumerate(offers.rules.consequents.codes):
        antecedent = list_at(offers.rules.antecedents, offers.rule[offer])
        if trie.used[0] + len(antecedent) + 1 > len(trie.item):
            return False
        rarest = antecedent[0]
        for code in antecedent:
            rarest = code if item_counts[code] < item_counts[rarest] else rarest
        node = descend(trie, 0, rarest)
        if item_counts[item] >= common:
            node = descend(trie, node, item)
            branches[offer], signatures[offer] = node, _signature(antecedent)
        else:
            node = descend(trie, node, index.items)
            for code in antecedent:
                if code != rarest:
                    node = descend(trie, node, code)
            index.next_offer[offer], index.first_offer[node] = index.first_offer[node], offer
        while node and outranks(offers, offer, index.best_offer[node]):
            index.best_offer[node] = offer
            node = int(trie.parent[node])
    return True


@kernel
def _recommend(index: RuleIndex, baskets: Lists, walk: Walk, n: int, out: Int32s) -> None:
    for row in range(len(baskets.offsets) - 1):
        basket = list_at(baskets, row)
        mark(walk, basket, True)
        held = _signature(basket)
        for item in basket:
            _search_branches(index, item, basket, held, walk, out[row * n : row * n + n])
        mark(walk, basket, False)


@kernel
def _recommend_hiding_each(
    index: RuleIndex,
    baskets: Lists,
    walk: Walk,
    room: UInt32s,
    n: int,
    hits_only: bool,
    out: Int32s,
) -> None:
    """With `hits_only`, a shortlist starts full of the hidden item's best offer. So only better
    offers are searched for, and only until they have pushed it off."""
    trial = 0
    for row in range(len(baskets.offsets) - 1):
        basket = list_at(baskets, row)
        rest = room[: max(len(basket) - 1, 0)]
        for at in range(len(rest)):
            rest[at] = basket[at + 1]
        mark(walk, basket, True)
        for at, hidden in enumerate(basket):
            if at:
                rest[at - 1] = basket[at - 1]
            best, trial = out[trial * n : trial * n + n], trial + 1
            walk.member[hidden], held = False, _signature(rest)
            if hits_only:
                _search_item(index, hidden, rest, held, walk, best[:1])
                best[:] = best[0]
            own = best[0]
            for item in rest:
                if hits_only and (own == NO_OFFER or best[n - 1] != own):
                    break
                _search_branches(index, item, rest, held, walk, best)
            walk.member[hidden] = True
        mark(walk, basket, False)


@inline
def _search_branches(
    index: RuleIndex, item: int, basket: ConstUInt32s, held: int, walk: Walk, best: Int32s
) -> None:
    """Search the offers whose antecedent's rarest item is this one. `held` is a signature."""
    trie = index.trie
    node = child(trie, 0, item)
    branch = signed(trie.first_child[node]) if node else 0
    while branch:
        if trie.item[branch] == index.items:
            _walk_shared(index, branch, signed(NO_OFFER), basket, walk, best)
        elif not walk.member[trie.item[branch]]:
            _scan(index, branch, held, walk, best)
        branch = signed(trie.next_sibling[branch])


@inline
def _search_item(
    index: RuleIndex, wanted: int, basket: ConstUInt32s, held: int, walk: Walk, best: Int32s
) -> None:
    """Search the offers of one item."""
    for item in basket:
        node = child(index.trie, 0, item)
        if node:
            own, shared = child(index.trie, node, wanted), child(index.trie, node, index.items)
            if own:
                _scan(index, signed(own), held, walk, best)
            elif shared:
                _walk_shared(index, signed(shared), signed(wanted), basket, walk, best)


@step
def _scan(index: RuleIndex, branch: int, held: int, walk: Walk, best: Int32s) -> None:
    """Shortlist the first offer of a list that applies, or the best of those that tie with it."""
    offers, ranked, found = index.offers, index.ranked, NO_OFFER
    rival = best[rival_place(offers, index.trie.item[branch], best)]
    if not outranks(offers, index.best_offer[branch], rival):
        return
    for at in range(unsigned(ranked.starts[branch]), unsigned(ranked.starts[branch + 1])):
        if not ranked.signatures[at] & ~held:
            offer = signed(ranked.offers[at])
            if found != NO_OFFER and scores_of(offers, offer) != scores_of(offers, found):
                return
            if _applies(offers, offer, walk):
                shortlist(offers, offer, best)
                found = offer


@step
def _walk_shared(
    index: RuleIndex, branch: int, only: int, basket: ConstUInt32s, walk: Walk, best: Int32s
) -> None:
    """Shortlist the offers whose antecedents the basket holds: for one item, or all if NO_OFFER."""
    offers = index.offers
    walk.stack[0], top = branch, 1
    while top:
        top -= 1
        node = int(walk.stack[top])
        if outranks(offers, index.best_offer[node], best[-1]):
            offer = index.first_offer[node]
            while offer != NO_OFFER:
                item = offers.rules.consequents.codes[offer]
                if not walk.member[item] and (only < 0 or only == item):
                    shortlist(offers, offer, best)
                offer = index.next_offer[offer]
            top = push_children(index.trie, node, basket, walk, top)


@inline
def _signature(items: ConstUInt32s) -> int:
    """A bit for each item, modulo 64: a set lies within another only if its signature does."""
    bits = 0
    for item in items:
        bits |= 1 << (signed(item) & 63)
    return bits


@inline
def _applies(offers: Offers, offer: int, walk: Walk) -> bool:
    held = 1
    for item in list_at(offers.rules.antecedents, offers.rule[offer]):
        held &= walk.member[item]
    return held != 0
