"""How offers rank. An *offer* is a rule with one item of its consequent.

A *shortlist* holds the best offers for a basket, best first, and at most one for each item.
"""

from typing import NamedTuple

import numpy as np

from fimdist.core.coded import CodedRules, Lists, list_at
from fimdist.core.jit.arrays import ConstFloat64s, Int32s
from fimdist.core.jit.compiler import inline, step

NO_OFFER = -1


class Offers(NamedTuple):
    """Offer o is the item rules.consequents.codes[o]."""

    rules: CodedRules
    rule: Int32s  # by offer
    first_scores: ConstFloat64s  # rules rank by these, then by count, then as `Rules.head` has it
    second_scores: ConstFloat64s


@inline
def scores_of(offers: Offers, offer: int) -> tuple[float, float, int]:
    rule = offers.rule[offer]
    return offers.first_scores[rule], offers.second_scores[rule], offers.rules.counts[rule]


@step
def shortlist(offers: Offers, offer: int, best: Int32s) -> None:
    """Put the offer in its place, if it beats its rival."""
    at = rival_place(offers, offers.rules.consequents.codes[offer], best)
    if outranks(offers, offer, best[at]):
        while at and outranks(offers, offer, best[at - 1]):
            best[at] = best[at - 1]
            at -= 1
        best[at] = offer


@inline
def rival_place(offers: Offers, item: int, best: Int32s) -> int:
    """Where the shortlist offers this item; or else its first free place, or its last."""
    at = 0
    while at + 1 < len(best) and best[at] != NO_OFFER:
        if offers.rules.consequents.codes[best[at]] == item:
            break
        at += 1
    return at


@inline
def outranks(offers: Offers, offer: int, other: int) -> bool:
    if other == NO_OFFER:
        return True
    a, b = offers.rule[offer], offers.rule[other]
    if offers.first_scores[a] != offers.first_scores[b]:
        return offers.first_scores[a] > offers.first_scores[b]
    return (_break_tie(offers, a, b) or offer - other) < 0


@step
def _break_tie(offers: Offers, a: int, b: int) -> int:
    """Negative if rule a goes first, positive if rule b does."""
    rules = offers.rules
    if offers.second_scores[a] != offers.second_scores[b]:
        return -1 if offers.second_scores[a] > offers.second_scores[b] else 1
    return (
        rules.counts[b] - rules.counts[a]
        or _compare(rules.antecedents, a, b)
        or _compare(rules.consequents, a, b)
    )


@inline
def _compare(lists: Lists, a: int, b: int) -> int:
    """Negative if list a is shorter than list b, or as long and smaller; 0 if they are equal."""
    ours, theirs = list_at(lists, a), list_at(lists, b)
    difference = len(ours) - len(theirs)
    for at in range(len(ours)):
        if difference:
            break
        difference = int(np.int64(ours[at]) - np.int64(theirs[at]))
    return difference
