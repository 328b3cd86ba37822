"""Top-k by leverage, which needs no threshold: a rare rule cannot have much leverage."""

import math
import warnings
from bisect import bisect_right
from collections import Counter
from dataclasses import replace
from functools import partial
from itertools import count

import numpy as np

from fimdist.engines.search.state import NO_LIMIT
from fimdist.errors import FimdistWarning, TooLarge
from fimdist.jobs.encode.count import encode_partitions
from fimdist.jobs.encode.encoded import EncodedTransactions
from fimdist.jobs.encode.vocabulary import find_histogram
from fimdist.jobs.rules.on_bitmaps import Floor
from fimdist.jobs.rules.request import best_of
from fimdist.jobs.rules.routes import FoundRules, search
from fimdist.rules.branch_and_bound import Rank
from fimdist.rules.selection import RuleQuery
from fimdist.rules.subrules import Criteria
from fimdist.runtime.run import Run

# A round lowers the threshold by at most this factor. Where it is above a twentieth of the
# transactions the data is dense, and the rules grow far faster as it falls.
_STEP, _DENSE_STEP, _DENSE_SUPPORT = 0.25, 0.75, 0.05
# A round of more itemsets than this takes more than a few seconds, so the user is told first.
_QUICK_ITEMSETS = 3_000_000
_GUESSED_FROM_ITEMS = 1000
# Each round reads all the data, so many rows are worth a trial on a sample of their blocks.
_SAMPLED_FROM_ROWS, _SAMPLE_ROWS = 1_000_000, 100_000
_LOWEST_SAMPLE_COUNT = 50  # A rarer rule says little about the whole.
_SAMPLE_MARGIN = 0.8  # Starting a little low costs less than another round.


def descend(encoded: EncodedTransactions, query: RuleQuery, lowest: int, run: Run) -> FoundRules:
    """Lower the threshold, in rounds, until no rarer rule can have the leverage of the k-th best.

    Where top-k was only the default, give up before a long search. The rules that reach the floor's
    leverage are then the best of all.
    """
    n, limit = encoded.totals.transactions, query.itemsets.max_itemsets or NO_LIMIT
    min_count, least = run.remember("first count", lambda: _first_counts(encoded, query, run))
    found, rank, allowed, rounds = None, Rank(), min(_QUICK_ITEMSETS, limit), count()
    lowest, too_low = max(lowest, least), 0
    while True:
        min_count = max(min_count, lowest)
        if found and min_count <= too_low:
            return found
        leverage = _most_leverage_below(n, min_count) if min_count > lowest else -math.inf
        floor = Floor(min_count, leverage, rank, is_trial=allowed < limit)
        try:
            found = search(encoded, query, floor, allowed, run.scoped(f"round {next(rounds)}"))
        except TooLarge:
            if query.is_default and not found and min_count >= n // 2:
                raise TooLarge(
                    "the rules are too many to search quickly; give max_length=3 for short rules, "
                    f"a high min_support, or top_k={query.selection.top_k} to search on"
                ) from None
            if query.is_default:
                too_low = min_count
                min_count = min_count if found else min(2 * min_count, n // 2)
                continue
            if allowed == limit:
                raise
            advice = f"min_count={found.floor.min_count}" if found else "max_length=3"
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
        step = _DENSE_STEP if min_count > _DENSE_SUPPORT * n else _STEP
        min_count = max(_least_count_for(n, rank.score), int(min_count * step))


def _most_leverage_below(transactions: int, min_count: int) -> float:
    """A rule of support s has a leverage of at most s (1 - s)."""
    n, xy = float(max(transactions, 1)), float(min(min_count - 1, transactions // 2))
    return (n * xy - xy * xy) / (n * n)


def _least_count_for(transactions: int, leverage: float) -> int:
    """The highest threshold below which no rule has more than this leverage."""
    counts = range(transactions // 2 + 1)
    return bisect_right(counts, leverage, key=partial(_most_leverage_below, transactions)) - 1


def _first_counts(encoded: EncodedTransactions, query: RuleQuery, run: Run) -> tuple[int, int]:
    """A guess at the last round's threshold, and the least count of a significant rule.

    A wrong guess only costs time.
    """
    n, k = encoded.totals.transactions, query.selection.top_k or 1
    histogram = find_histogram(encoded.label_counts, run, "count 2", query.itemsets.exclude)
    least = Criteria.of(query.selection, n, histogram.total()).least_count()
    leverage = _leverage_in_sample(encoded, query, run.scoped("sample"))
    if leverage > 0:
        return _least_count_for(n, leverage * _SAMPLE_MARGIN), least
    return min(int(_pair_support(histogram, k, n) * n), n // 4), least


def _leverage_in_sample(encoded: EncodedTransactions, query: RuleQuery, run: Run) -> float:
    """The leverage of the k-th best rule in a sample of blocks; 0 if the data is small."""
    blocks = encoded.partitions(run.storage, max_bytes=1)
    stride = min(encoded.totals.rows // _SAMPLE_ROWS, len(blocks))
    if encoded.totals.rows < _SAMPLED_FROM_ROWS or stride < 2:
        return 0
    sample = encode_partitions(blocks[stride // 2 :: stride], encoded.about, run)
    quick = RuleQuery(replace(query.itemsets, max_itemsets=_QUICK_ITEMSETS), query.selection, True)
    try:
        found = descend(sample, quick, _LOWEST_SAMPLE_COUNT, run)
    except TooLarge:
        return 0
    return best_of(found.request, found.written).bound.score


def _pair_support(histogram: Counter[int], k: int, transactions: int) -> float:
    """The support that enough pairs for k rules would reach, if the items were independent."""
    counts = sorted(histogram, reverse=True)[:_GUESSED_FROM_ITEMS]
    times = [min(histogram[each], _GUESSED_FROM_ITEMS) for each in counts]
    shares = np.repeat(counts, times)[: min(k + 1, _GUESSED_FROM_ITEMS)] / max(transactions, 1)
    pairs = np.sort(np.outer(shares, shares)[np.triu_indices(len(shares), 1)])[::-1][: k // 2 + 1]
    return float(pairs[-1]) if len(pairs) else 0
