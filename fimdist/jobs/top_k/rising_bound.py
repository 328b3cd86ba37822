"""Top-k: search with a bound that rises as itemsets are found, then keep the k best of them."""

import math
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, count
from typing import NamedTuple

import numpy as np

from fimdist.core.jit.arrays import Int64s
from fimdist.engines.families import Families
from fimdist.engines.miner import Found, Miner
from fimdist.engines.search.state import ALL, Goal
from fimdist.engines.tally import distinct_values, members
from fimdist.engines.task import Node, SearchTask
from fimdist.jobs.encode.encoded import EncodedTransactions
from fimdist.jobs.encode.vocabulary import Frequent, find_frequent, find_histogram
from fimdist.jobs.mine.job import Job, make_job
from fimdist.jobs.mine.merge import keep_candidates, merge
from fimdist.jobs.mine.project import Shards, project_in_waves
from fimdist.jobs.mine.shards import TaskOutput, mine_shards
from fimdist.jobs.top_k.ties import write_best
from fimdist.options import Query
from fimdist.runtime.records import recorded
from fimdist.runtime.run import Run
from fimdist.runtime.spill.batches import spill_batches

_FEWEST_ITEMS = 256  # where single items do not count, guess that so many make the k itemsets
_CANDIDATES_PER_CLOSED = 1.5  # 1.0 to 1.3 on the benchmark data
_RETRY_FACTOR = 4  # so that the failed attempts cost less than the last
_FIRST_WORK = 2_000_000  # a task's first batches are small, so that its bound rises early
_SHARE_MARGIN, _AIM_MARGIN = 1.3, 0.7  # aiming a little low costs less than running a task again
_PILOT_SHARE = 1 / 8  # a quarter measured slower on sparse data


@recorded
class Histogram(NamedTuple):
    """itemsets[i] of those found have the count counts[i]; the counts descend."""

    counts: Int64s = np.zeros(0, np.int64)
    itemsets: Int64s = np.zeros(0, np.int64)

    def plus(self, counts: Int64s, itemsets: Int64s, k: int) -> "Histogram":
        """With these added, and cut off after the k-th itemset."""
        distinct, where = distinct_values(np.append(self.counts, counts))
        sums = np.bincount(where, np.append(self.itemsets, itemsets)).clip(max=k)[::-1]
        end = np.searchsorted(np.cumsum(sums), k) + 1
        return Histogram(distinct[::-1][:end], sums[:end].astype(np.int64))

    def bound(self, k: int, floor: int) -> int:
        """The count of the k-th itemset, or `floor` if that is more or there are fewer."""
        at = np.searchsorted(np.cumsum(self.itemsets), k)
        return max(floor, int(self.counts[at])) if at < len(self.counts) else floor


class _Aim(NamedTuple):
    """A task raises its bound, from `floor`, to the count that `quota` itemsets reach."""

    k: int
    quota: int
    floor: int
    known: Histogram  # of earlier tasks


@recorded
class _FoundCounts(NamedTuple):
    """What a task found: everything from the count `bound` up."""

    histogram: Histogram
    bound: int


def mine_top_k(
    encoded: EncodedTransactions, query: Query, goal: Goal, run: Run
) -> tuple[Job, Frequent, list[TaskOutput]]:
    k = sought = query.top_k or 0
    n_items = k if goal.min_length == 1 else max(k, _FEWEST_ITEMS)
    if goal.target != ALL:
        sought = math.ceil(k * _CANDIDATES_PER_CLOSED)
    named = query.include + query.exclude
    histogram = find_histogram(encoded.label_counts, run, "count 2", named)
    items = Histogram._make(np.array([*histogram.items(), (0, 0)]).T)
    for attempt in count():
        floor = max(
            _floor(_total([items], n_items), n_items, encoded.totals.weight), goal.min_count
        )
        frequent = find_frequent(encoded.label_counts, floor, run, f"count 3 {attempt}", named)
        job, root = make_job(query, goal._replace(min_count=floor), frequent, encoded.totals, run)
        found, bound = _search(job, root, encoded, sought, run, str(attempt))
        if goal.target != ALL:
            keep = partial(_keep_closed, k)
            found = merge(job, found, keep, run, f"merge {attempt}")
        best = _total((kept.tally.histogram for kept in found), k)
        spills = [kept.data for kept in found]
        if best.itemsets[best.counts >= bound].sum() >= k or bound == goal.min_count:
            break
        run.storage.delete(spills)
        n_items *= _RETRY_FACTOR
        sought *= _RETRY_FACTOR if bound > floor else 1
    least = best.bound(k, goal.min_count)
    job = job._replace(wanted=job.wanted._replace(min_count=least))
    parts = write_best(job, spills, k - int(best.itemsets[best.counts > least].sum()), run)
    run.storage.delete(spills)
    return job, frequent, parts


def _floor(items: Histogram, k: int, weight: int) -> int:
    """A count that k itemsets reach. Where not all itemsets are wanted, it is only a guess.

    The first k items do. So do all sets of the first log k, in the rows that lack none of those.
    """
    first = np.repeat(items.counts, items.itemsets.clip(max=k.bit_length()))[: k.bit_length()]
    together = weight - int((weight - first).sum()) if len(first) == k.bit_length() else 1
    return items.bound(k, max(together, 1))


def _search(
    job: Job, root: Node, encoded: EncodedTransactions, k: int, run: Run, name: str
) -> tuple[list[TaskOutput], int]:
    """All itemsets, or candidates, down to a count that k of them reach; and that count."""
    search = _Rounds(job, k, run.remember(f"round {name}", lambda: run.workers), run)
    for wave, shards in enumerate(project_in_waves(job, root, encoded, run, name)):
        search.mine_wave(shards, f"mine {name} {wave}")
    return [kept for _, results in search.done for kept in results], search.bound


class _Rounds:
    """Mines the shards in rounds of `width` tasks.

    The k-th count among the first shards alone is far too low a bound. So a round seeks only the
    share of k that is due by then, and the tasks that thereby aimed too high run again at the end.
    """

    def __init__(self, job: Job, k: int, width: int, run: Run) -> None:
        self.done: list[tuple[SearchTask, list[TaskOutput]]] = []
        self.bound = job.wanted.min_count  # no more than the k-th count
        self._job, self._k, self._width, self._run = job, k, width, run
        self._known = Histogram()

    def mine_wave(self, shards: Shards, stage: str) -> None:
        root = shards.root
        cells, begun, aim = root.branch_cells(), np.zeros(root.n_tail, bool), self.bound
        for number, batch in enumerate(self._rounds(shards.tasks())):
            for task in batch:
                begun[task.start : task.stop] = True
            alive = root.counts >= aim
            share = (1 + cells[alive & begun].sum()) / (1 + cells[alive].sum())
            quota = min(self._k, math.ceil(self._k * share * _SHARE_MARGIN))
            self._mine(shards, batch, quota, int(aim * _AIM_MARGIN), f"{stage} {number}")
            aim = self._known.bound(quota, self.bound)
        again = [pair for pair in self.done if max(k.tally.bound for k in pair[1]) > self.bound]
        self.done = [pair for pair in self.done if not any(pair is other for other in again)]
        stale = [kept.data for _, results in again for kept in results]
        is_all = self._job.wanted.target == ALL
        self._run.storage.delete(stale if is_all else [spill for spill, *_ in stale])
        self._known = _total((k.tally.histogram for _, kept in self.done for k in kept), self._k)
        self._mine(shards, [task for task, _ in again], self._k, self.bound, f"{stage} again")

    def _rounds(self, tasks: list[SearchTask]) -> list[list[SearchTask]]:
        """The first round has no bound to start from, so it gets only slices of its tasks."""
        # Steps of the golden ratio make any first few tasks a fair sample of all.
        order = np.argsort(np.arange(1, len(tasks) + 1) * 0.618 % 1)
        tasks, pilots = [tasks[-1 - at] for at in order], []
        for at, (node, start, stop) in enumerate(tasks[: 0 if self.done else self._width]):
            if stop - start > 1:
                middle = start + math.ceil((stop - start) * _PILOT_SHARE)
                pilots.append(SearchTask(node, start, middle))
                tasks[at] = SearchTask(node, middle, stop)
        rest = (tasks[first : first + self._width] for first in range(0, len(tasks), self._width))
        return [pilots, *rest] if pilots else [*rest]

    def _mine(
        self, shards: Shards, tasks: list[SearchTask], quota: int, floor: int, stage: str
    ) -> None:
        alive = int(np.count_nonzero(shards.root.counts >= self.bound))
        tasks = [
            t._replace(stop=min(t.stop, alive)) for t in tasks if t.start < alive or not t.stop
        ]
        keep = partial(_keep_best, _Aim(self._k, quota, max(floor, self.bound), self._known))
        results = mine_shards(self._job, shards, tasks, keep, self._run, stage)
        self.done += zip(tasks, results, strict=True)
        histograms = [kept.tally.histogram for kept in chain(*results)]
        self._known = _total([self._known, *histograms], self._k)
        self.bound = self._known.bound(self._k, self.bound)


def _total(histograms: Iterable[Histogram], k: int) -> Histogram:
    total = Histogram()
    for histogram in histograms:
        total = total.plus(*histogram, k)
    return total


def _keep_best(
    aim: _Aim, job: Job, name: str, miner: Miner, batches: Iterator[Found]
) -> TaskOutput:
    own = Histogram()

    def tighten() -> int:
        bound = aim.known.plus(*own, aim.k).bound(aim.quota, max(aim.floor, miner.goal.min_count))
        miner.goal = miner.goal._replace(min_count=bound)
        return bound

    def rising() -> Iterator[Found]:
        nonlocal own
        for families, pivots in batches:
            own = own.plus(families.counts, members(job.wanted, families, aim.k), aim.k)
            yield Found(families.take(np.flatnonzero(families.counts >= tighten())), pivots)

    tighten()
    miner.work_per_call = _FIRST_WORK
    if job.wanted.target == ALL:
        data = spill_batches(job.storage, f"best-{name}", (found.families for found in rising()))
    else:
        data = keep_candidates(job, name, miner, rising()).data
    return TaskOutput(data, _FoundCounts(own, miner.goal.min_count))


def _keep_closed(k: int, job: Job, name: str, batches: Iterator[Families]) -> TaskOutput:
    own = Histogram()

    def counted() -> Iterator[Families]:
        nonlocal own
        for families in batches:
            own = own.plus(families.counts, np.ones_like(families.counts), k)
            yield families

    spill = spill_batches(job.storage, f"best-{name}", counted())
    return TaskOutput(spill, _FoundCounts(own, job.wanted.min_count))
