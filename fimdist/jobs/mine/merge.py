"""The merge of closed or maximal candidates: an anti-join, in buckets that each fit a task."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from fimdist.core.coded import BATCH_CODES, Batcher, from_block, to_block
from fimdist.engines.closure.anti_join import AntiJoin, Candidates
from fimdist.engines.families import Families
from fimdist.engines.miner import Found, Miner
from fimdist.engines.search.state import CLOSED
from fimdist.jobs.mine.job import Job
from fimdist.jobs.mine.shards import Kept
from fimdist.runtime.run import Run, Task
from fimdist.runtime.shuffle import Routes, Shuffle
from fimdist.runtime.spill.blocks import narrow
from fimdist.runtime.spill.spill_files import Spill

Writer = Callable[[Job, str, Iterator[Families]], Kept]

_TABLE_SHARE = 0.5
_LARGEST_TABLE_BYTES = 2**32  # its cells have 32-bit positions
_SMALLEST_TABLE_BYTES = 1 << 19
# With so few buckets, it is quicker for each to read all candidates than to shuffle them first.
_MOST_UNSHUFFLED = 4


def keep_candidates(job: Job, name: str, miner: Miner, batches: Iterator[Found]) -> Kept:
    table_size = np.zeros(2, np.int64)
    with job.storage.spill(f"candidates-{name}") as writer:
        for families, pivots in filter(lambda found: len(found.families.counts), batches):
            candidates = Candidates.of(families, len(pivots))
            table_size += candidates.table_size()
            *numbers, hashes = to_block(candidates)
            writer.add(0, *map(narrow, numbers), hashes)
    return Kept((writer.spill, *table_size.tolist()), miner.by_length())


def merge(job: Job, found: list[Kept], write: Writer, run: Run, stage: str) -> list[Kept]:
    """Write the candidates that are closed, or maximal, in the whole of the data."""
    if not found:
        return []
    spills, entries, sizes = map(list, zip(*(kept.where for kept in found), strict=True))
    n = run.remember(stage, lambda: _count_buckets(sum(sizes), run))
    join = AntiJoin(job.n_included, job.wanted.target == CLOSED, job.setup.all_items, 0, n)
    if is_shuffled := n > _MOST_UNSHUFFLED:
        given, spills = spills, [_shuffle(job, spills, join, run, f"{stage} 1 shuffle")]
        run.storage.delete(given)

    def task(bucket: int) -> Task:
        own = [spills[0].select(range(bucket, bucket + 1))] if is_shuffled else spills
        # With many buckets, room for the keys of all may be too much even to reserve.
        size = None if is_shuffled else (sum(entries) // n, sum(sizes))
        args = (job, own, join._replace(bucket=bucket), size, write)
        return Task(f"{bucket:05}", _merge_bucket, args)

    merged = run.stage(stage, map(task, range(n)))
    run.storage.delete(spills)
    return list(merged.values())


def _count_buckets(size: int, run: Run) -> int:
    needed = math.ceil(size / min(run.task_bytes * _TABLE_SHARE, _LARGEST_TABLE_BYTES))
    even = math.ceil(needed / run.workers) * run.workers
    return max(1, min(even, size // _SMALLEST_TABLE_BYTES))


def _merge_bucket(
    job: Job, spills: list[Spill], join: AntiJoin, size: tuple[int, int] | None, write: Writer
) -> Kept:
    survivors = join.survivors(partial(_read, job, spills), size)
    wanted = (each.take(each.items.lengths() <= job.wanted.max_length) for each in survivors)
    return write(job, f"{join.bucket:05}", wanted)


def _shuffle(job: Job, spills: list[Spill], join: AntiJoin, run: Run, stage: str) -> Spill:
    n_tasks = run.remember(stage, lambda: 2 * run.workers)
    tasks = [
        Task(f"{first:05}", _shuffle_candidates, (job, spills[first::n_tasks], join))
        for first in range(min(n_tasks, len(spills)))
    ]
    return Spill.join(list(run.stage(stage, tasks).values()))


def _shuffle_candidates(job: Job, spills: list[Spill], join: AntiJoin) -> Spill:
    def route(candidates: Candidates) -> Routes:
        return Routes(*join.routes(candidates))

    with (
        job.storage.spill("buckets") as writer,
        Shuffle(writer, route, job.setup.memory // 4, narrowed=True) as shuffle,
        Batcher(shuffle.add, BATCH_CODES) as batcher,
    ):
        for candidates in _read(job, spills):
            batcher.add(candidates)
    return writer.spill


def _read(job: Job, spills: list[Spill]) -> Iterator[Candidates]:
    return (from_block(Candidates, block) for block in job.storage.read(spills))
