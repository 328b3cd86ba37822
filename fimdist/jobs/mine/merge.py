"""The merge of closed or maximal candidates: an anti-join, in buckets that each fit a task."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from fimdist.core.coded import BATCH_CODES, Batcher, n_rows, to_block
from fimdist.engines.closure.anti_join import AntiJoin, Candidates
from fimdist.engines.families import Families
from fimdist.engines.miner import Found, Miner
from fimdist.engines.search.state import CLOSED
from fimdist.jobs.mine.job import Job
from fimdist.jobs.mine.shards import TaskOutput
from fimdist.runtime.records import recorded
from fimdist.runtime.run import Run, Task
from fimdist.runtime.shuffle import Routes, Shuffle
from fimdist.runtime.spill.batches import read_batches
from fimdist.runtime.spill.blocks import narrow
from fimdist.runtime.spill.spill_files import Spill
from fimdist.runtime.spill.storage import Storage

T = TypeVar("T")
KeepSurvivors = Callable[[str, Iterator[Families]], T]
Writer = Callable[[Job, str, Iterator[Families]], TaskOutput]

_TABLE_SHARE = 0.5
_LARGEST_TABLE_BYTES = 2**32  # its cells have 32-bit positions
_SMALLEST_TABLE_BYTES = 1 << 19
# With so few buckets, it is quicker for each to read all candidates than to shuffle them first.
_MOST_UNSHUFFLED = 4


@recorded
class SpilledCandidates(NamedTuple):
    """Some candidates, and what their keys add to the join's hash tables."""

    spill: Spill
    entries: int
    table_bytes: int


def keep_candidates(job: Job, name: str, miner: Miner, batches: Iterator[Found]) -> TaskOutput:
    candidates = (Candidates.of(families, len(pivots)) for families, pivots in batches)
    return TaskOutput(spill_candidates(job.storage, name, candidates), miner.by_length())


def spill_candidates(
    storage: Storage, name: str, batches: Iterable[Candidates]
) -> SpilledCandidates:
    table_size = np.zeros(2, np.int64)
    with storage.spill(f"candidates-{name}") as writer:
        for candidates in filter(n_rows, batches):
            table_size += candidates.table_size()
            *numbers, hashes = to_block(candidates)
            writer.add(0, *map(narrow, numbers), hashes)
    return SpilledCandidates(writer.spill, *table_size.tolist())


def merge(
    job: Job, found: list[TaskOutput], write: Writer, run: Run, stage: str
) -> list[TaskOutput]:
    """Write the candidates that are closed, or maximal, in the whole of the data."""
    join = AntiJoin(job.n_included, job.wanted.target == CLOSED, job.setup.all_items)
    candidates = [kept.data for kept in found]
    return run_anti_join(candidates, join, partial(_write_short_enough, job, write), run, stage)


def run_anti_join(
    candidates: list[SpilledCandidates],
    join: AntiJoin,
    write: KeepSurvivors[T],
    run: Run,
    stage: str,
) -> list[T]:
    """For each bucket, what `write` makes of its name and its survivors."""
    if not candidates:
        return []
    spills, entries, sizes = map(list, zip(*candidates, strict=True))
    n = run.remember(stage, lambda: _count_buckets(sum(sizes), run))
    join = join._replace(n_buckets=n)
    if is_shuffled := n > _MOST_UNSHUFFLED:
        given, spills = spills, [_shuffle(spills, join, run, f"{stage} 1 shuffle")]
        run.storage.delete(given)

    def task(bucket: int) -> Task:
        own = [spills[0].select(range(bucket, bucket + 1))] if is_shuffled else spills
        # With many buckets, room for the keys of all may be too much even to reserve.
        size = None if is_shuffled else (sum(entries) // n, sum(sizes))
        args = (run.storage, own, join._replace(bucket=bucket), size, write)
        return Task(f"{bucket:05}", _join_bucket, args)

    joined = run.stage(stage, map(task, range(n)))
    run.storage.delete(spills)
    return list(joined.values())


def _count_buckets(size: int, run: Run) -> int:
    needed = math.ceil(size / min(run.task_bytes * _TABLE_SHARE, _LARGEST_TABLE_BYTES))
    even = math.ceil(needed / run.workers) * run.workers
    return max(1, min(even, size // _SMALLEST_TABLE_BYTES))


def _join_bucket(
    storage: Storage,
    spills: list[Spill],
    join: AntiJoin,
    size: tuple[int, int] | None,
    write: KeepSurvivors[T],
) -> T:
    return write(
        f"{join.bucket:05}",
        join.survivors(partial(read_batches, storage, Candidates, spills), size),
    )


def _write_short_enough(
    job: Job, write: Writer, name: str, survivors: Iterator[Families]
) -> TaskOutput:
    wanted = (each.take(each.items.lengths() <= job.wanted.max_length) for each in survivors)
    return write(job, name, wanted)


def _shuffle(spills: list[Spill], join: AntiJoin, run: Run, stage: str) -> Spill:
    n_tasks = run.remember(stage, lambda: 2 * run.workers)
    args = join, run.storage, run.task_bytes // 4
    tasks = [
        Task(f"{first:05}", _shuffle_candidates, (spills[first::n_tasks], *args))
        for first in range(min(n_tasks, len(spills)))
    ]
    return Spill.join(list(run.stage(stage, tasks).values()))


def _shuffle_candidates(
    spills: list[Spill], join: AntiJoin, storage: Storage, memory: int
) -> Spill:
    def route(candidates: Candidates) -> Routes:
        return Routes(*join.routes(candidates))

    with (
        storage.spill("buckets") as writer,
        Shuffle(writer, route, memory, narrowed=True) as shuffle,
        Batcher(shuffle.add, BATCH_CODES) as batcher,
    ):
        for candidates in read_batches(storage, Candidates, spills):
            batcher.add(candidates)
    return writer.spill
