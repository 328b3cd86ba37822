"""Refusing a result that is too large, before much of it has been written.

Counting itemsets can be a hundred times as fast as writing them. So a task that finds itemsets far
faster than it can write them postpones the rest of its work. That rest is counted first, and is
mined only if the total fits `max_itemsets` and the disk. Other tasks search only once.
"""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

from fimdist.core.coded import to_block
from fimdist.engines.families import Families
from fimdist.engines.miner import Found, Miner
from fimdist.engines.tally import tally
from fimdist.engines.task import SearchTask
from fimdist.jobs.mine.job import Job
from fimdist.jobs.mine.project import Shards
from fimdist.jobs.mine.shards import (
    OUTPUT_WORK,
    BranchRange,
    Keeper,
    TaskOutput,
    keep_itemsets,
    mine_shards,
    take_handed_back,
    task_of,
    total_of,
    write_families,
)
from fimdist.runtime.disk import require_room
from fimdist.runtime.records import recorded
from fimdist.runtime.run import Run, Task
from fimdist.runtime.spill.batches import read_batches
from fimdist.runtime.spill.blocks import encode
from fimdist.runtime.spill.spill_files import Spill
from fimdist.store.part_files import parquet_bytes
from fimdist.store.room import require_disk
from fimdist.store.rows.forms import ItemsetForm

# A task may spend this share of its allowance on output, about a million itemsets, and beyond that
# this many times its search. So counting adds at most a quarter to a task that is postponed.
_FREE_OUTPUT_SHARE, _OUTPUT_PER_SEARCH = 1 / 3, 4
_SAMPLED_TASKS = 8


@recorded
class _Postponed(NamedTuple):
    part: object  # what the task wrote before it stopped, if anything
    families: Spill  # what it had found and not written
    ranges: list[BranchRange]  # what it had not searched


def mine_all(
    job: Job, shards: Shards, earlier: Counter[int], run: Run, wave: int
) -> list[TaskOutput]:
    """The parts of one wave's itemsets. `earlier` counts those of the waves before it."""

    def mine(stage: str, job: Job, tasks: list[SearchTask], keep: Keeper) -> list[TaskOutput]:
        def check(found: Counter[int]) -> None:
            job.check_size(earlier + found)

        return [*chain(*mine_shards(job, shards, tasks, keep, run, stage, check))]

    if job.wanted.tally_only:
        return mine(f"mine {wave}", job, shards.tasks(), keep_itemsets)
    kept = mine(f"mine {wave}", job, shards.tasks(), _keep_or_postpone)
    if not (postponed := [k.data for k in kept if isinstance(k.data, _Postponed)]):
        return kept
    earlier = earlier + total_of(kept)
    rest = [task_of(branches, shards) for task in postponed for branches in task.ranges]
    counted = mine(f"count ahead {wave}", job.counting_only(), rest, _keep_count)
    spills = [task.families for task in postponed]
    # The space is judged once, since a resumed run finds less of it but has less to write.
    run.remember(f"disk {wave}", lambda: _require_disk(job, spills, counted))
    parts = [k._replace(data=k.data.part) if isinstance(k.data, _Postponed) else k for k in kept]
    parts += mine(f"mine {wave} rest", job, rest, keep_itemsets)
    return parts + [TaskOutput(part, {}) for part in _as_parts(job, spills, run, f"write {wave}")]


def _keep_or_postpone(job: Job, name: str, miner: Miner, batches: Iterator[Found]) -> TaskOutput:
    unwritten = (families for families, _ in batches)
    too_much: list[Families] = []
    output = 0

    def is_too_much(families: Families, itemsets: int) -> bool:
        nonlocal output
        # Only Parquet spells out each family's members.
        output += OUTPUT_WORK * (itemsets if job.storage.durable else len(families.counts))
        if output > _FREE_OUTPUT_SHARE * job.setup.work + _OUTPUT_PER_SEARCH * miner.work:
            too_much.append(families)
        return bool(too_much)

    written = write_families(job, name, unwritten, is_too_much)
    if not too_much:
        return written
    with job.storage.spill(f"postponed-{name}") as writer:
        for families in chain(too_much, unwritten):
            job.check_size(miner.by_length())
            miner.work += job.setup.work  # so that it hands back all that it has not begun
            if len(families.counts):
                writer.add(0, *to_block(families))
    return TaskOutput(
        _Postponed(written.data, writer.spill, take_handed_back(miner)), miner.by_length()
    )


def _keep_count(job: Job, name: str, miner: Miner, batches: Iterator[Found]) -> TaskOutput:
    """`data` is the number of families."""
    for _ in batches:
        job.check_size(miner.by_length())
    return TaskOutput(miner.nodes()[0], miner.by_length())


def _as_parts(job: Job, spills: list[Spill], run: Run, stage: str) -> list:
    if not job.storage.durable:
        return spills
    tasks = [Task(f"{n:05}", _write, (job, f"{n:05}", spill)) for n, spill in enumerate(spills)]
    parts = [kept.data for kept in run.stage(stage, tasks).values()]
    run.storage.delete(spills)
    return parts


def _write(job: Job, name: str, spill: Spill) -> TaskOutput:
    return write_families(job, name, read_batches(job.storage, Families, [spill]))


def _require_disk(job: Job, spills: list[Spill], counted: list[TaskOutput]) -> None:
    """Scale the stored size of some postponed families up to all that has yet to be written."""
    sample = [
        next(read_batches(job.storage, Families, [spill])) for spill in spills[:_SAMPLED_TASKS]
    ]
    if folder := job.storage.parts:
        by_length = sum(
            (tally(job.wanted, f) for f in read_batches(job.storage, Families, spills)),
            total_of(counted),
        )
        items = sum(length * rows for length, rows in by_length.items())
        form = ItemsetForm(job.catalog)
        firsts = (
            load() for each in sample for load in islice(form.lazy_batches(to_block(each)), 1)
        )
        require_disk(folder, items, firsts, partial(parquet_bytes, form))
    else:
        stored = sum(len(encode(tuple(to_block(f)))) for f in sample)
        per_family = stored / sum(len(f.counts) for f in sample)
        needed = per_family * sum(kept.data for kept in counted)
        require_room(job.storage.folder, needed - job.storage.shared_bytes)
