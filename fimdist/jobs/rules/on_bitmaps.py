"""The stage that searches for rules by branch and bound, a share of the consequents to a task."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fimdist.core.coded import CodedRules, Lists
from fimdist.core.jit.arrays import Int64s
from fimdist.engines.database.rows import is_dense
from fimdist.jobs.encode.count import batch_items
from fimdist.jobs.encode.encoded import EncodedTransactions, Totals, codes_among
from fimdist.jobs.rules.request import BestRules, Request, keep
from fimdist.options import reaches
from fimdist.rules.branch_and_bound import MASKS, MASKS_IN_USE, Consequent, Rank
from fimdist.rules.item_bitmaps import ItemBitmaps
from fimdist.rules.rule_search import RuleSearch
from fimdist.rules.selection import Selection
from fimdist.rules.subrules import RULE_BYTES
from fimdist.runtime.cancel import check_cancelled
from fimdist.runtime.parallelism import LEAST_SEARCH_SECONDS
from fimdist.runtime.run import Run, Task
from fimdist.sources.batch import Batch
from fimdist.store.parts import WrittenPart

# On sparse data, most of a bitmap is wasted. It still pays if trying every pair of items takes at
# most so many words, a tenth of a second; and if the rows are few, or top-k keeps the search short.
_MOST_PAIR_WORDS, _FEW_ROWS = 3e8, 20_000
# Top-k may reach a count at which a few long rows share most of their items. Mining those can take
# minutes, so then the pairs may take a second or two.
_LONG_ROW, _MOST_PAIR_WORDS_IF_LONG = 300, 1e10
# Each task builds all the bitmaps, so there are several for each worker only where that is quick.
_TASKS_PER_WORKER, _QUICK_CELLS = 4, 5_000_000
_WEIGHT_BITS = 31
# Past a second or so, a search with no bound is left to the miner, which counts before it writes.
_UNBOUNDED_ITEMSETS = 1_000_000
_ROWS_PER_RULE = 32_000  # Testing one rule costs as much as counting so many rows.
_CELLS_PER_SECOND = 1e8  # read


class Floor(NamedTuple):
    """What a rule must be able to reach for a search to go on."""

    min_count: int
    leverage: float = -math.inf
    rank: Rank = Rank()
    is_trial: bool = False  # whether the limit is ours, for a quick attempt, and not the user's


def suits_bitmaps(request: Request, totals: Totals) -> bool:
    """Whether the options let branch and bound prune, and the bitmaps fit and pay."""
    selection, counts = request.selection, request.item_counts
    bits = _bits(totals)
    if not (selection.named or _is_bounded(selection)) or selection.max_consequent != 1:
        return False
    if (len(counts) + MASKS_IN_USE) * bits // 8 > request.task_bytes // 3:
        return False
    may_meet_long_rows = selection.top_k and totals.longest >= _LONG_ROW
    most_words = _MOST_PAIR_WORDS_IF_LONG if may_meet_long_rows else _MOST_PAIR_WORDS
    is_cheap = len(_consequents(request)) * len(counts) * bits / 64 <= most_words
    is_short = bits <= _FEW_ROWS or bool(selection.top_k)
    return (is_cheap and is_short) or bool(is_dense(totals.weight, len(counts), counts.sum()))


def search_bitmaps(
    request: Request, encoded: EncodedTransactions, floor: Floor, run: Run
) -> list[WrittenPart]:
    if not _is_bounded(request.selection):
        request = request._replace(max_itemsets=min(request.max_itemsets, _UNBOUNDED_ITEMSETS))
    if floor.is_trial:  # Each rule takes longer on more rows, and large data may take longer.
        scale = 1 + request.item_counts.sum() / _CELLS_PER_SECOND
        scale /= 1 + _bits(encoded.totals) / _ROWS_PER_RULE
        request = request._replace(max_itemsets=math.ceil(request.max_itemsets * scale))
    consequents, n = _consequents(request), encoded.totals.transactions
    counts = request.item_counts[consequents].astype(float)
    # Those of middling support can have the most leverage, so they raise the bound most.
    order = np.argsort(np.abs(counts - n / 2), kind="stable")
    consequents = consequents[order[(counts * (n - counts) / n**2)[order] >= floor.leverage]]
    per_worker = _TASKS_PER_WORKER if request.item_counts.sum() <= _QUICK_CELLS else 1
    seconds = max(request.item_counts.sum() / _CELLS_PER_SECOND, LEAST_SEARCH_SECONDS)
    paying = run.parallelism.tasks(seconds, per_worker)
    n_tasks = run.remember("shares", lambda: min(paying, len(consequents)))
    tasks = (
        Task(f"{at:05}", _search, (request, encoded, floor, f"{at:05}", consequents[at::n_tasks]))
        for at in range(n_tasks)
    )
    examined: list[int] = []

    def add_up(_: str, result: tuple[WrittenPart, int]) -> list[Task]:
        examined.append(result[1])
        request.check_examined(sum(examined))
        return []

    return [written for written, _ in run.stage("rules", tasks, add_up).values()]


def _bits(totals: Totals) -> int:
    return min(totals.weight, totals.rows * totals.weight.bit_length())


def _is_bounded(selection: Selection) -> bool:
    """Whether something other than the threshold keeps the rules from exploding."""
    return bool(selection.must_improve or selection.top_k or selection.antecedent_from)


def _consequents(request: Request) -> Int64s:
    highest_lift = request.criteria.transactions / request.item_counts
    possible = reaches(highest_lift, request.selection.min_lift)
    return np.flatnonzero(possible if request.consequent is None else possible & request.consequent)


def _search(
    request: Request, encoded: EncodedTransactions, floor: Floor, name: str, consequents: Int64s
) -> tuple[WrittenPart, int]:
    """The rules for these consequents, and how many it has examined."""
    counts, n = request.item_counts, request.criteria.transactions
    bitmaps, nodes = _bitmaps(request, encoded), request.task_bytes // 3 // RULE_BYTES
    among = request.by_frequency()
    if request.antecedent_from is not None:
        among = among[request.antecedent_from[among]]
    viable = None
    for items in [request.antecedent, *request.include]:
        if items is not None:
            held = bitmaps.of_any(np.flatnonzero(items))
            viable = held if viable is None else viable & held
    search = RuleSearch(bitmaps, request.selection, request.criteria, nodes, viable)
    best, search.bound = BestRules(request), floor.rank

    def batches() -> Iterator[CodedRules]:
        for item, y in zip(consequents.tolist(), counts[consequents].tolist(), strict=True):
            # A rule's leverage is at most its support times the share that lacks its consequent.
            least = max(floor.min_count, int(max(floor.leverage, 0) * n * n / max(n - y, 1)))
            target = Consequent(item, y, least, floor.leverage)
            for rules in search.rules(target, among[counts[among] >= least]):
                yield rules
                check_cancelled()
                search.bound = max(floor.rank, best.bound)
                request.check_examined(search.candidates)

    return keep(request, f"rules-{name}", batches(), best), search.candidates


def _bitmaps(request: Request, encoded: EncodedTransactions) -> ItemBitmaps:
    labels, totals = request.form.catalog.labels, encoded.totals

    def batches() -> Iterator[Batch]:
        for partition in encoded.partitions(request.storage):
            yield from partition.batches(batch_items(request.task_bytes))

    def rows() -> Iterator[tuple[Lists, np.ndarray]]:
        for batch in batches():
            check_cancelled()
            codes = codes_among(batch.labels, labels).take(batch.items.codes)
            yield Lists(batch.offsets, codes), batch.weights

    planes = np.array([totals.rows])
    if totals.weight > totals.rows:
        bits = range(_WEIGHT_BITS)
        planes = np.sum([[(b.weights >> bit & 1).sum() for bit in bits] for b in batches()], axis=0)
    return ItemBitmaps.build(len(labels), MASKS, planes, rows())
