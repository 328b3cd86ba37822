"""From transactions to the rules at one threshold, by the route that suits data and options."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from fimdist.core.arrow import from_numpy
from fimdist.core.coded import take
from fimdist.engines.search.state import NO_LIMIT
from fimdist.errors import TooLarge
from fimdist.jobs.encode.encoded import EncodedTransactions
from fimdist.jobs.encode.vocabulary import find_frequent
from fimdist.jobs.mine.driver import mine_encoded
from fimdist.jobs.mine.job import catalog_of
from fimdist.jobs.rules.anchored import choose_anchors, join_anchored
from fimdist.jobs.rules.from_itemsets import rules_of
from fimdist.jobs.rules.join import StoredItemsets, spills_among
from fimdist.jobs.rules.on_bitmaps import Floor, search_bitmaps, suits_bitmaps
from fimdist.jobs.rules.request import Request
from fimdist.options import Query
from fimdist.rules.selection import RuleQuery
from fimdist.runtime.run import Run
from fimdist.store.catalog import LabelIndex
from fimdist.store.parts import WrittenPart


class FoundRules(NamedTuple):
    request: Request
    written: list[WrittenPart]
    floor: Floor
    histogram: Counter[int]  # how many items have each count


def search(
    encoded: EncodedTransactions, query: RuleQuery, floor: Floor, limit: int | None, run: Run
) -> FoundRules:
    """The wanted rules that reach the floor, and maybe others."""
    selection, totals, exclude = query.selection, encoded.totals, query.itemsets.exclude
    labels, counts, histogram = find_frequent(
        encoded.label_counts, floor.min_count, run, "count 3", exclude
    )
    searched = catalog = catalog_of(labels, counts, totals.transactions)
    if selection.antecedent_from and selection.consequent and selection.max_consequent == 1:
        needed = LabelIndex(labels).mask(selection.antecedent_from + selection.consequent)
        exclude += tuple(labels.filter(from_numpy(~needed)).to_pylist())
        searched = catalog_of(*take((labels, counts), needed), totals.transactions)
    request = Request.of(selection, searched, histogram.total(), limit or NO_LIMIT, run)
    request = request._replace(result_catalog=catalog)
    itemsets = replace(
        query.itemsets,
        min_support=None,
        min_count=floor.min_count,
        max_length=selection.max_length,
        max_itemsets=limit,
        exclude=exclude,
    )
    written = (
        _by_best_route(request, encoded, itemsets, floor, run) if request.is_possible() else []
    )
    return FoundRules(request, written, floor, histogram)


def _by_best_route(
    request: Request, encoded: EncodedTransactions, query: Query, floor: Floor, run: Run
) -> list[WrittenPart]:
    if run.remember("route", lambda: suits_bitmaps(request, encoded.totals)):
        try:
            return search_bitmaps(request, encoded, floor, run.scoped("bitmaps"))
        except TooLarge:  # The other routes need less memory, but have no use for a rising bound.
            if request.selection.top_k:
                raise
    if (anchors := choose_anchors(request)) is not None:
        return join_anchored(request, anchors, encoded, query, run)
    # With max_length, closed itemsets would not do: short itemsets may lie in long closed ones.
    closed = request.selection.needs_only_generators and query.max_length is None
    mined = mine_encoded(encoded, replace(query, target="closed" if closed else "all"), run)
    written = rules_of(request, StoredItemsets.of(mined, run), closed, run)
    run.storage.delete(spills_among(mined.parts))
    return written
