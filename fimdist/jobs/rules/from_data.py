"""The job that finds rules in transactions, and searches only what can give a wanted one."""

import math
import warnings
from bisect import bisect_right
from collections import Counter
from dataclasses import replace
from functools import partial
from itertools import count
from typing import NamedTuple

import numpy as np

from fimdist.core.arrow import from_numpy
from fimdist.core.coded import n_rows, take
from fimdist.engines.search.state import NO_LIMIT
from fimdist.errors import FimdistWarning, TooLarge
from fimdist.jobs.encode.count import encode
from fimdist.jobs.encode.encoded import EncodedTransactions
from fimdist.jobs.encode.vocabulary import find_frequent, find_histogram
from fimdist.jobs.mine.driver import mine_encoded, prepare_engine, summarize
from fimdist.jobs.mine.job import catalog_of
from fimdist.jobs.rules.anchored import choose_anchors, join_anchored
from fimdist.jobs.rules.from_itemsets import rules_of
from fimdist.jobs.rules.join import StoredItemsets, spills_among
from fimdist.jobs.rules.on_bitmaps import Floor, search_bitmaps, suits_bitmaps
from fimdist.jobs.rules.request import Request, Written, best_of, parts_of
from fimdist.options import Query
from fimdist.rules.branch_and_bound import Rank
from fimdist.rules.measures import MEASURES, Counts
from fimdist.rules.selection import RuleQuery
from fimdist.runtime.run import Run
from fimdist.sources.transactions import Transactions
from fimdist.store.catalog import Codebook
from fimdist.store.contents import Contents

# A round of top-k lowers the threshold by at most this factor. In dense data the number of rules
# grows far faster as it falls, and a tenth of the transactions is a high threshold only there.
_STEP, _DENSE_STEP, _DENSE_SUPPORT = 0.25, 0.75, 0.05
# A round of more itemsets than this takes more than a few seconds, so the user is told first.
_QUICK_ITEMSETS = 3_000_000


class _Found(NamedTuple):
    request: Request
    written: list[Written]
    floor: Floor
    histogram: Counter[int]


def mine_rules(transactions: Transactions, query: RuleQuery, run: Run) -> Contents:
    prepare_engine(query.itemsets.algorithm, run)
    named = query.itemsets.exclude + query.selection.named
    encoded = encode(transactions, run, named=named, threshold=query.itemsets.threshold)
    contents = find_rules(encoded, query, run)
    transactions.check_unchanged()
    if not run.storage.durable:  # A resumed run would read it again.
        encoded.delete(run.storage)
    return contents


def find_rules(encoded: EncodedTransactions, query: RuleQuery, run: Run) -> Contents:
    selection, options, n = query.selection, query.as_record(), encoded.totals.transactions
    min_count, best = query.itemsets.threshold(n), None
    if selection.top_k and selection.by == "leverage":
        found = _descend(encoded, query, min_count, run)
    else:
        found = _search(encoded, query, Floor(min_count), query.itemsets.max_itemsets, run)
    if selection.top_k:
        best = best_of(found.request, found.written).rules()
        sure = MEASURES["leverage"](Counts.of(best, n)) >= found.floor.leverage
        if found.floor.leverage > 0 and sure.sum() < selection.top_k:  # The descent gave up.
            best, options["min_leverage"] = take(best, sure), found.floor.leverage
        min_count = int(best.counts.min()) if n_rows(best) else found.floor.count
    parts, by_length = parts_of(found.request, found.written, run, best)
    summary = summarize(encoded, query.itemsets, min_count, found.histogram, [])
    catalog = encoded.named(found.request.form.catalog, run.storage)
    return Contents("rules", options, summary, catalog, by_length, parts, extras=selection.extras)


def _descend(encoded: EncodedTransactions, query: RuleQuery, lowest: int, run: Run) -> _Found:
    """Lower the threshold until no rarer rule can have the leverage of the k-th best.

    Where top-k was only the default, give up before a long search. The rules that reach the floor's
    leverage are then the best of all.
    """
    n, limit = encoded.totals.transactions, query.itemsets.max_itemsets or NO_LIMIT
    histogram = find_histogram(encoded.label_counts, run, "count 2", query.itemsets.exclude)
    min_count = _first_count(histogram, query.selection.top_k or 1, n)
    found, rank, allowed, rounds = None, Rank(), min(_QUICK_ITEMSETS, limit), count()
    while True:
        min_count = max(min_count, lowest)
        leverage = _most_leverage_below(n, min_count) if min_count > lowest else -math.inf
        floor, scope = Floor(min_count, leverage, rank), run.scoped(f"round {next(rounds)}")
        try:
            found = _search(encoded, query, floor, allowed, scope)
        except TooLarge:
            if found and query.is_default:
                return found
            if allowed == limit:
                raise
            advice = f"min_count={found.floor.count}" if found else "max_length=3"
            warnings.warn(
                f"The best rules may have a count as low as {min_count:,}, and that search may "
                f"take long. To shorten it, lower top_k or give a limit such as {advice}.",
                FimdistWarning,
                stacklevel=2,
            )
            allowed = limit
            continue
        rank = max(rank, best_of(found.request, found.written).bound)
        if rank.score >= leverage:
            return found
        enough = bisect_right(range(min_count), rank.score, key=partial(_most_leverage_below, n))
        step = _DENSE_STEP if min_count > _DENSE_SUPPORT * n else _STEP
        min_count = max(enough - 1, int(min_count * step))


def _most_leverage_below(transactions: int, min_count: int) -> float:
    """A rule of support s has a leverage of at most s (1 - s)."""
    n, xy = float(max(transactions, 1)), float(min(min_count - 1, transactions // 2))
    return (n * xy - xy * xy) / (n * n)


def _first_count(histogram: Counter[int], k: int, transactions: int) -> int:
    """A guess: the count that the pairs for k rules would reach if items were independent."""
    counts = sorted(histogram, reverse=True)
    top = np.repeat(counts, [min(histogram[c], 1000) for c in counts])[:1000].astype(float)
    pairs = np.sort(np.outer(top, top)[np.triu_indices(len(top), 1)])[::-1][: k // 2 + 1]
    return int(min(pairs[-1] / transactions, transactions / 4)) if len(pairs) else 1


def _search(
    encoded: EncodedTransactions, query: RuleQuery, floor: Floor, limit: int | None, run: Run
) -> _Found:
    """The wanted rules that reach the floor, and maybe others."""
    selection, totals, exclude = query.selection, encoded.totals, query.itemsets.exclude
    labels, counts, histogram = find_frequent(
        encoded.label_counts, floor.count, run, "count 3", exclude
    )
    if selection.antecedent_from and selection.consequent and selection.max_consequent == 1:
        needed = Codebook(labels).mask(selection.antecedent_from + selection.consequent)
        exclude += tuple(labels.filter(from_numpy(~needed)).to_pylist())
        labels, counts = take((labels, counts), needed)
    catalog = catalog_of(labels, counts, totals.transactions)
    request = Request.of(selection, catalog, histogram.total(), limit or NO_LIMIT, run)
    if not request.is_possible():
        written = []
    elif run.remember("route", lambda: suits_bitmaps(request, totals)):
        written = search_bitmaps(request, encoded, floor, run)
    else:
        itemsets = replace(
            query.itemsets,
            min_support=None,
            min_count=floor.count,
            max_length=selection.max_length,
            max_itemsets=limit,
            exclude=exclude,
        )
        written = _mine_and_derive(request, encoded, itemsets, run)
    return _Found(request, written, floor, histogram)


def _mine_and_derive(
    request: Request, encoded: EncodedTransactions, query: Query, run: Run
) -> list[Written]:
    if (anchors := choose_anchors(request)) is not None:
        return join_anchored(request, anchors, encoded, query, run)
    # With max_length, closed itemsets would not do: short itemsets may lie in long closed ones.
    closed = request.selection.needs_only_generators and query.max_length is None
    mined = mine_encoded(encoded, replace(query, target="closed" if closed else "all"), run)
    written = rules_of(request, StoredItemsets.of(mined, run), closed, run)
    run.storage.delete(spills_among(mined.parts))
    return written
