"""Estimating the size of a search by doing part of it exactly, and scaling up.

Mining a sample of the rows would overcount badly at low thresholds. So all rows are used, but only
some shards, and below those only some branches: each with a known chance, as Knuth (1975) did.
"""

import time
from bisect import bisect, bisect_left
from collections import Counter
from collections.abc import Iterator
from functools import cache, partial
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np

from fimdist.core.jit.arrays import Float64s
from fimdist.engines.database.rows import is_dense
from fimdist.engines.families import Families
from fimdist.engines.miner import Found, Miner
from fimdist.engines.search.state import ALL, MAXIMAL, NO_LIMIT, Goal
from fimdist.engines.tally import TooManyToCount, tally
from fimdist.engines.task import SearchTask, cut
from fimdist.jobs.forecast.compiling import with_compile_seconds
from fimdist.jobs.mine.job import Job
from fimdist.jobs.mine.merge import keep_candidates, merge
from fimdist.jobs.mine.project import Shards
from fimdist.jobs.mine.shards import TaskOutput, mine_shards
from fimdist.runtime.run import Run

_STRATA = 8  # each is one more pass over the rows
_PROBE_CELLS = 25e6  # a quarter of a second of building conditional databases
_FEW_ITEMS, _FEW_ITEMS_CELLS = 256, 1e9  # few shards differ too much to sample; their rows merge
_PROBE_WORK = 300_000_000  # for each stratum, beside the work on its rows
_TRIAL_WORK = _PROBE_WORK // 8
_ROUGH_ENOUGH = 1e11  # itemsets: nobody would mine so many, so a closer estimate is of no use
# After a step of such growth, from at least a few itemsets, the next is seldom searched to its end.
# So it starts with short trials.
_EXPLOSIVE_GROWTH, _FEW_ITEMSETS = 300, 1000
_WORK_PER_CELL = 20  # a few times what gathering takes
_CHANCES = (1, 0.8, 0.65, 0.5, 0.4, 0.3, 0.22, 0.15)  # each cuts a deep search tenfold or more
# Thresholds share a search where reading the rows takes a few milliseconds, and most of the time.
_FEW_CELLS, _CELLS_PER_ITEMSET, _FEW_MORE = 1e6, 10, 1.2
_SIZING_WORK = 200  # to add a family to its thresholds' sizes
_NODE_SECONDS = 3e-8  # measured, in bitmaps of a few vectors


class Estimate(NamedTuple):
    itemsets: float
    items: float  # in all of them
    seconds: float  # of search, on one core
    kind: str


class Prober:
    """Climbs down a ladder of thresholds, and samples more thinly as the search grows."""

    def __init__(self, job: Job, shards: Shards, run: Run) -> None:
        self._job, self._shards, self._run = job, shards, run
        self._chances: list[float] = list(_CHANCES)
        self._survivors = 1.0  # of the closed or maximal candidates, at the last exact threshold
        self._stages = 0

    def estimates(self, ladder: list[int]) -> Iterator[Estimate]:
        """One for each threshold, from the highest down."""
        # Which sets are maximal depends on the threshold, so those share no search.
        most = 1 if self._job.wanted.target == MAXIMAL else len(ladder)
        last, has_exploded = Estimate(0, 0, 0, "exact"), False
        while ladder:
            thresholds = self._worth_one_search(ladder[: 1 if has_exploded else most], last)
            found = None
            if not has_exploded:
                found = self._estimate(thresholds, self._chances[0], _PROBE_WORK)
            if found is None and len(thresholds) > 1:
                most = len(thresholds) // 2
                continue
            if found is None:
                most = 1  # Only the miner's own tally is scaled up by the chance.
                found = self._sample_more_thinly(thresholds, self._chances[not has_exploded :])
            yield from _timed_between(last, found)
            above = [last, *found][-2].itemsets
            last, ladder = found[-1], ladder[len(thresholds) :]
            has_exploded = last.itemsets > _EXPLOSIVE_GROWTH * max(above, _FEW_ITEMSETS)

    def _sample_more_thinly(self, threshold: list[int], lower: list[float]) -> list[Estimate]:
        """Find by short trials the largest chance at which the search ends, and keep it."""
        trials = cache(lambda chance: self._estimate(threshold, chance, _TRIAL_WORK))
        at = bisect_left(lower, True, hi=len(lower) - 1, key=lambda chance: bool(trials(chance)))
        found, self._chances = trials(lower[at]), lower[at:]
        assert found, "a search at the lowest chance is never abandoned"
        if at and found[0].kind == "estimate" and found[0].itemsets < _ROUGH_ENOUGH:
            # With all of the work, one step more may end.
            return self._estimate(threshold, lower[at - 1], _PROBE_WORK) or found
        return found

    def _worth_one_search(self, ladder: list[int], last: Estimate) -> list[int]:
        """The first threshold; and where reading rows takes most time, those that need few more."""
        root, first = self._shards.root, self._cells(ladder[0])
        is_small = first.sum() < max(_FEW_CELLS, _CELLS_PER_ITEMSET * last.itemsets)
        if is_small or is_dense(root.support, len(first), root.counts[: len(first)].sum()):
            return ladder[:1]
        most = first.sum() * _FEW_MORE  # more would sample shards that the first does not have
        if first.sum() <= _PROBE_CELLS:  # an exact threshold shares no search with a sampled one
            most = min(most, _PROBE_CELLS)
        return ladder[: bisect(ladder, most, key=lambda min_count: self._cells(min_count).sum())]

    def _estimate(self, thresholds: list[int], chance: float, work: int) -> list[Estimate] | None:
        """Estimates for all these thresholds from one search at the last, whose time they share.

        None if it takes more work, and a lower chance is left to try.
        """
        strata = self._sample_shards(thresholds[-1])
        try:
            probes, compiling = with_compile_seconds(
                lambda: self._probe(thresholds, strata, chance, work)
            )
        except _CutShort:
            return None
        sizes = np.sum([probe.sizes * weight for probe, weight in probes], axis=0)
        seconds = sum(max(probe.seconds - compiling, 0) * weight for probe, weight in probes)
        kind = "estimate"
        if any(probe.cut_short for probe, _ in probes):
            kind = "lower bound"
        elif chance == 1 and all(weight == 1 for weight in strata.values()):
            kind = "exact"
        if kind != "exact":
            sizes = np.rint(sizes * self._survivors)
        elif self._job.wanted.target != ALL:
            candidates, sizes = sizes[-1, 0], self._count_exactly(thresholds, list(strata))
            self._survivors = sizes[-1, 0] / max(1, candidates)
        return [
            Estimate(n, items, seconds, "estimate" if kind == "exact" and n >= 2**53 else kind)
            for n, items in sizes.tolist()
        ]

    def _cells(self, min_count: int) -> Float64s:
        root = self._shards.root
        return root.branch_cells()[root.counts >= min_count]

    def _sample_shards(self, min_count: int) -> dict[tuple[int, int], float]:
        """The middle range of each stratum of shards, and the factor that scales it up to that."""
        root, cells = self._shards.root, self._cells(min_count)
        share = (_FEW_ITEMS_CELLS if len(cells) <= _FEW_ITEMS else _PROBE_CELLS) / cells.sum()
        strata = {}
        for start, stop in pairwise(cut(cells, cells.sum() / _STRATA * 1.01).tolist()):
            margin = int((stop - start - 1) * max(0, 1 - share) / 2)
            sampled = root.counts[start + margin : stop - margin].sum()
            strata[start + margin, stop - margin] = root.counts[start:stop].sum() / sampled
        return strata

    def _probe(
        self, thresholds: list[int], strata: dict[tuple[int, int], float], chance: float, work: int
    ) -> list[tuple["_Probe", float]]:
        job = self._at(thresholds[-1], chance=chance, tally_only=len(thresholds) == 1)
        job = job._replace(setup=job.setup._replace(work=NO_LIMIT // 2))
        cells = self._shards.root.branch_cells()
        most = max(cells[start:stop].sum() for start, stop in strata)
        keep = partial(_keep_probe, thresholds, work + int(_WORK_PER_CELL * most))
        strata = dict(reversed(strata.items()))  # The rarest items have the most below them.
        tasks = [SearchTask(self._shards.root, *bounds) for bounds in strata]
        check = _abandon_if_cut_short if chance > _CHANCES[-1] else None
        stage = self._stage("forecast")
        found = mine_shards(job, self._shards, tasks, keep, self._run, stage, check)
        weighted = zip(found, strata.values(), strict=True)
        return [(kept.data, weight) for results, weight in weighted for kept in results]

    def _count_exactly(self, thresholds: list[int], ranges: list[tuple[int, int]]) -> Float64s:
        job, run = self._at(thresholds[-1]), self._run
        tasks = [SearchTask(self._shards.root, *bounds) for bounds in ranges]
        found = mine_shards(job, self._shards, tasks, keep_candidates, run, self._stage("forecast"))
        keep = partial(_keep_sizes, thresholds)
        parts = merge(job, [*chain(*found)], keep, run, self._stage("forecast"))
        return np.sum([part.tally for part in parts], axis=0)

    def _at(self, min_count: int, **changes: Any) -> Job:
        job = self._job
        setup = job.setup._replace(goal=job.setup.goal._replace(min_count=min_count, **changes))
        return job._replace(setup=setup, wanted=job.wanted._replace(min_count=min_count))

    def _stage(self, title: str) -> str:
        self._stages += 1
        return f"{title} {self._stages}"


def _timed_between(above: Estimate, estimates: list[Estimate]) -> list[Estimate]:
    """Only the last threshold was timed; the others' times follow from their itemsets."""
    *skipped, last = estimates
    sizes, times = (above.itemsets, last.itemsets), (above.seconds, last.seconds)
    return [*(e._replace(seconds=np.interp(e.itemsets, sizes, times)) for e in skipped), last]


class _Probe(NamedTuple):
    sizes: Float64s  # for each threshold, its itemsets and the items in all of them
    seconds: float
    cut_short: bool


class _CutShort(Exception):
    """One stratum has used up its work, so the others need not be searched."""


def _abandon_if_cut_short(tasks: Counter[int]) -> None:
    if tasks[True]:
        raise _CutShort


def _keep_probe(
    thresholds: list[int],
    most_work: int,
    job: Job,
    name: str,
    miner: Miner,
    batches: Iterator[Found],
) -> TaskOutput:
    """The probe; and a tally of one task, by whether it was cut short."""
    started = time.thread_time()
    miner.work_per_call = most_work // 4

    def affordable() -> Iterator[Families]:
        for families, _ in batches:
            miner.work += _SIZING_WORK * len(families.counts) * (len(thresholds) > 1)
            if miner.work > most_work:
                return
            yield families

    try:
        sizes = [*_sizes(miner.goal, thresholds[:-1], affordable()), _size(miner.by_length())]
        cut_short = miner.work > most_work
    except TooManyToCount:
        sizes, cut_short = [(NO_LIMIT, NO_LIMIT)] * len(thresholds), True
    if cut_short:
        miner.handed_back.clear()
    seen, in_all = miner.nodes()
    seconds = time.thread_time() - started + (in_all - seen) * _NODE_SECONDS
    return TaskOutput(_Probe(np.array(sizes, float), seconds, cut_short), {cut_short: 1})


def _keep_sizes(
    thresholds: list[int], job: Job, name: str, batches: Iterator[Families]
) -> TaskOutput:
    return TaskOutput(None, np.array(_sizes(job.wanted, thresholds, batches), float))


def _sizes(goal: Goal, thresholds: list[int], batches: Iterator[Families]) -> list[tuple[int, int]]:
    tallies: dict[int, Counter[int]] = {min_count: Counter() for min_count in thresholds}
    for families in batches:
        for min_count in reversed(thresholds):
            families = families.take(np.flatnonzero(families.counts >= min_count))
            tallies[min_count] += tally(goal, families)
    return [_size(by_length) for by_length in tallies.values()]


def _size(by_length: Counter[int]) -> tuple[int, int]:
    return by_length.total(), sum(length * n for length, n in by_length.items())
