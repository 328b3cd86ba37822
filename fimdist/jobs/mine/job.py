"""What the stages after scan 1 share."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fimdist.core.arrow import to_numpy
from fimdist.engines.families import Decoder
from fimdist.engines.miner import Setup
from fimdist.engines.search.state import ALL, NO_LIMIT, TARGETS, Goal
from fimdist.engines.task import Node
from fimdist.errors import TooLarge
from fimdist.jobs.encode.encoded import Totals
from fimdist.jobs.encode.vocabulary import Frequent, as_text, bytes_taken_by
from fimdist.jobs.mine.plan import skips_projection
from fimdist.options import Query
from fimdist.runtime.memory.budget import AMPLE_TASK_BYTES
from fimdist.runtime.run import Run
from fimdist.runtime.spill.storage import Storage
from fimdist.store.parts import Catalog

_CANDIDATES, _FEW_CANDIDATES = 4, 2 * 10**6  # at most 2.7 were measured for each maximal itemset
_TASK_WORK = 1_500_000_000  # about half a second of search
_USEFUL_BYTES_PER_ITEM = 200  # of the data: room for all of it in any representation, many times


class Job(NamedTuple):
    """Travels to every mining and merging task."""

    wanted: Goal  # the result; the search's own goal, in `setup`, is that of the candidates
    setup: Setup
    catalog: Catalog
    storage: Storage
    max_itemsets: int | None
    n_included: int

    def counting_only(self) -> "Job":
        setup = self.setup._replace(goal=self.setup.goal._replace(tally_only=True))
        return self._replace(wanted=self.wanted._replace(tally_only=True), setup=setup)

    def check_candidates(self, by_length: Counter[int]) -> None:
        """The merge would come too late for a search that has exploded."""
        n = by_length.total()
        if self.max_itemsets and n > max(_CANDIDATES * self.max_itemsets, _FEW_CANDIDATES):
            raise TooLarge(
                f"the search has found {n:,} candidates, far more than max_itemsets; "
                "raise the threshold, set max_length, or raise max_itemsets"
            )

    def check_size(self, by_length: Counter[int]) -> None:
        if self.max_itemsets and by_length.total() > self.max_itemsets:
            fewer = ', use target="closed" or "maximal"' if self.wanted.target == ALL else ""
            raise TooLarge(
                f"there are more than {self.max_itemsets:,} itemsets at count "
                f"{self.wanted.min_count:,}; raise the threshold, set max_length{fewer}, "
                "or raise max_itemsets"
            )


def make_job(
    query: Query, goal: Goal, frequent: Frequent, totals: Totals, run: Run
) -> tuple[Job, Node]:
    """The job and the root of its search. Included items get the numbers after the frequent."""
    n = len(frequent.counts)
    included = query.include if totals.weight >= goal.min_count else ()
    labels, counts = frequent.labels, frequent.counts
    if included:
        given = as_text(included).cast(labels.type)
        labels = pa.concat_arrays([labels, given])
        counts = np.append(counts, [totals.weight] * len(given))
    catalog = catalog_of(labels, counts, totals.transactions, goal.min_length, goal.max_length)
    root = Node.root(frequent.counts, tuple(range(n, len(labels))), totals.weight)
    setup = Setup(
        goal=_candidate_goal(goal, query),
        algorithm=query.algorithm,
        all_items=len(labels),
        longest=min(totals.longest, n) + len(included),
        memory=min(run.task_bytes - bytes_taken_by(frequent.labels), _useful_bytes(frequent)),
        work=_TASK_WORK,
        bitmaps_first=query.algorithm == "afopt" and skips_projection(root, totals, goal.min_count),
        top_k=bool(query.top_k),
    )
    return Job(goal, setup, catalog, run.storage, query.max_itemsets, len(included)), root


def catalog_of(
    labels: pa.Array,
    counts: np.ndarray,
    transactions: int,
    min_length: int = 1,
    max_length: int = NO_LIMIT,
) -> Catalog:
    """For a search whose item i is labels[i]."""
    by_code = pc.array_sort_indices(labels)
    codes = np.empty(len(labels), np.uint32)
    codes[to_numpy(by_code)] = np.arange(len(labels))
    decoder = Decoder(codes, min_length, max_length)
    return Catalog(labels.take(by_code), counts[to_numpy(by_code)], transactions, decoder)


def goal_of(query: Query, min_count: int, tally_only: bool) -> Goal:
    longest = min(query.max_length or NO_LIMIT, NO_LIMIT)
    return Goal(TARGETS[query.target], min_count, query.min_length, longest, tally_only)


def _useful_bytes(frequent: Frequent) -> int:
    """A search reserves all of its memory at once, so small data is not given a large budget's."""
    return 2 * AMPLE_TASK_BYTES + _USEFUL_BYTES_PER_ITEM * int(frequent.counts.sum(dtype=float))


def _candidate_goal(goal: Goal, query: Query) -> Goal:
    """Closed and maximal sets are judged by supersets one item longer, which must be kept."""
    if goal.target == ALL:
        return goal._replace(tally_only=goal.tally_only and not query.top_k)
    return goal._replace(max_length=min(goal.max_length + 1, NO_LIMIT), tally_only=False)
