"""The merge of closed or maximal candidates: an anti-join, in buckets that each fit a task."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from fimdist.engines.closure.anti_join import Bucket, Candidates, KeyTable, Rule
from fimdist.engines.families import Families, joined
from fimdist.engines.miner import Found, Miner
from fimdist.engines.search.state import CLOSED
from fimdist.jobs.mine.job import Job
from fimdist.jobs.mine.shards import Kept
from fimdist.runtime.run import Run, Task
from fimdist.runtime.spill.blocks import narrow
from fimdist.runtime.spill.spill_files import Spill
from fimdist.runtime.spill.storage import SpillWriter

Writer = Callable[[Job, str, Iterator[Families]], Kept]

_TYPES = (np.int32, np.uint32, np.int64, np.uint32, np.uint64)  # of the fields of Candidates
_TABLE_SHARE = 0.5
_LARGEST_TABLE_BYTES = 2**32  # its cells have 32-bit positions
_SMALLEST_TABLE_BYTES = 1 << 19
# With so few buckets, it is quicker for each to read all candidates than to sort them first.
_MOST_UNSORTED = 4


def keep_candidates(job: Job, name: str, miner: Miner, batches: Iterator[Found]) -> Kept:
    keys = key_bytes = 0
    with job.storage.spill(f"candidates-{name}") as writer:
        for families, pivots in filter(lambda found: len(found.families.counts), batches):
            candidates = Candidates.of(families, len(pivots))
            keys += len(pivots) * len(candidates.counts)
            key_bytes += candidates.key_bytes()
            _add(writer, 0, candidates)
    return Kept((writer.spill, keys, key_bytes), miner.by_length())


def merge(job: Job, found: list[Kept], write: Writer, run: Run, stage: str) -> list[Kept]:
    """Write the candidates that are closed, or maximal, in the whole of the data."""
    if not found:
        return []
    spills, keys, sizes = map(list, zip(*(kept.where for kept in found), strict=True))
    size = sum(sizes)
    n = run.remember(stage, lambda: _count_buckets(size, run))
    if n > _MOST_UNSORTED:
        unsorted, spills = spills, _sort_into_buckets(job, spills, n, run, f"{stage} 1 sort")
        run.storage.delete(unsorted)

    def task(number: int) -> Task:
        own = (
            [s.select(range(number, number + 1)) for s in spills] if n > _MOST_UNSORTED else spills
        )
        args = (job, own, Bucket(number, n), sum(keys) // n, size, write)
        return Task(f"{number:05}", _merge_bucket, args)

    merged = run.stage(stage, map(task, range(n)))
    run.storage.delete(spills)
    return list(merged.values())


def _count_buckets(size: int, run: Run) -> int:
    needed = math.ceil(size / min(run.task_bytes * _TABLE_SHARE, _LARGEST_TABLE_BYTES))
    even = math.ceil(needed / run.workers) * run.workers
    return max(1, min(even, size // _SMALLEST_TABLE_BYTES))


def _merge_bucket(
    job: Job, spills: list[Spill], bucket: Bucket, n_keys: int, most_bytes: int, write: Writer
) -> Kept:
    if bucket.of > _MOST_UNSORTED:  # Room for all buckets' keys may be too much even to reserve.
        most_bytes = sum(candidates.key_bytes() for candidates in _read(job, spills))
    table = KeyTable(_rule(job), bucket, n_keys, most_bytes, job.setup.all_items)
    for take_in in (table.expect, table.add_keys):
        for candidates in _read(job, spills):
            take_in(candidates)

    def survivors() -> Iterator[Families]:
        for candidates in _read(job, spills):
            rows = table.survivors(candidates)
            rows = rows[np.diff(candidates.offsets)[rows] <= job.wanted.max_length]
            yield candidates.families().take(rows)

    return write(job, f"{bucket.number:05}", survivors())


def _sort_into_buckets(job: Job, spills: list[Spill], n: int, run: Run, stage: str) -> list[Spill]:
    n_tasks = run.remember(stage, lambda: 2 * run.workers)
    tasks = [
        Task(f"{first:05}", _sort_candidates, (job, spills[first::n_tasks], n))
        for first in range(min(n_tasks, len(spills)))
    ]
    return [Spill.join(list(run.stage(stage, tasks).values()))]


def _sort_candidates(job: Job, spills: list[Spill], n_buckets: int) -> Spill:
    with job.storage.spill("buckets") as writer:
        # Large batches, so that each bucket's share of one is worth a block.
        size = min(job.setup.memory // 16, 1 << 27)
        for candidates in joined(_read(job, spills), Candidates.key_bytes, size):
            for bucket, own in candidates.by_bucket(_rule(job), n_buckets):
                _add(writer, bucket, own)
    return writer.spill


def _rule(job: Job) -> Rule:
    return Rule(job.n_included, job.wanted.target == CLOSED)


def _add(writer: SpillWriter, key: int, candidates: Candidates) -> None:
    offsets, items, counts, pivots, sums = candidates
    writer.add(key, narrow(offsets), narrow(items), narrow(counts), narrow(pivots), sums)


def _read(job: Job, spills: list[Spill]) -> Iterator[Candidates]:
    for block in job.storage.read(spills):
        yield Candidates._make(map(np.asarray, block, _TYPES))
