"""Mining the shards: a task for each range of them, and more for what those hand back."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fimdist.engines.families import Families
from fimdist.engines.miner import Found, Miner
from fimdist.engines.search.workspace import Workspace
from fimdist.engines.tally import tally
from fimdist.engines.task import Node, SearchTask
from fimdist.jobs.mine.job import Job
from fimdist.jobs.mine.project import Shards
from fimdist.runtime.cancel import check_cancelled
from fimdist.runtime.memory.reuse import reused
from fimdist.runtime.records import recorded
from fimdist.runtime.run import Run, Task
from fimdist.runtime.spill.spill_files import Spill
from fimdist.store.parts import ItemsetWriter

recorded(Node)

OUTPUT_WORK = 400  # to write a family as Parquet, if it has few members
_WORK_PER_BYTE = 20  # a task that is handed back reads its group again, so that must be worth it


@recorded
class TaskOutput(NamedTuple):
    """What a mining task returns. `data` is a part of the result, or spill for a later stage."""

    data: Any
    tally: Any  # how many there were: by length, unless the stage counts in another way


Keeper = Callable[[Job, str, Miner, Iterator[Found]], TaskOutput]
BranchRange = tuple[Node | None, int, int]  # a task; None stands for the root, which is large


def mine_shards(
    job: Job,
    shards: Shards,
    tasks: list[SearchTask],
    keep: Keeper,
    run: Run,
    stage: str,
    check: Callable[[Counter[int]], None] | None = None,
) -> list[list[TaskOutput]]:
    """For each task, its output and those of the tasks that it handed back.

    `check` sees the running total of their tallies, and may raise to stop the stage.
    """
    found: Counter[int] = Counter()

    def submit(name: str, task: SearchTask) -> Task:
        return Task(name, _mine, (job, name, task, shards.spills_of(task), keep))

    def follow(name: str, result: tuple[TaskOutput, list[BranchRange]]) -> list[Task]:
        kept, ranges = result
        if check:
            found.update(kept.tally)
            check(found)
        return [
            submit(f"{name}-{n}", task_of(branches, shards)) for n, branches in enumerate(ranges)
        ]

    given = [submit(f"{number:05}", task) for number, task in enumerate(tasks)]
    results = run.stage(stage, given, follow)
    by_task: dict[str, list[TaskOutput]] = {}
    for name, (kept, _) in results.items():
        by_task.setdefault(name.partition("-")[0], []).append(kept)
    return list(by_task.values())


def _mine(
    job: Job, name: str, task: SearchTask, spills: list[Spill], keep: Keeper
) -> tuple[TaskOutput, list[BranchRange]]:
    size = sum(int(spill.sizes.sum()) for spill in spills)
    setup = job.setup._replace(work=job.setup.work + _WORK_PER_BYTE * size)
    with reused(Workspace, setup.memory, setup.longest) as workspace:
        miner = Miner(setup, partial(_read, job, spills), workspace)
        kept = keep(job._replace(setup=setup), name, miner, _unless_cancelled(miner.mine(task)))
    return kept, take_handed_back(miner)


def total_of(found: list[TaskOutput]) -> Counter[int]:
    return sum((Counter(kept.tally) for kept in found), Counter())


def task_of(branches: BranchRange, shards: Shards) -> SearchTask:
    node, start, stop = branches
    return SearchTask(node or shards.root, start, stop)


def take_handed_back(miner: Miner) -> list[BranchRange]:
    tasks, miner.handed_back = miner.handed_back, []
    return [(None if node.is_root else node, start, stop) for node, start, stop in tasks]


def _read(job: Job, spills: list[Spill]) -> Iterator[np.ndarray]:
    return (block for (block,) in job.storage.read(spills))


def _unless_cancelled(batches: Iterator[Found]) -> Iterator[Found]:
    for found in batches:
        check_cancelled()
        yield found


def keep_itemsets(job: Job, name: str, miner: Miner, batches: Iterator[Found]) -> TaskOutput:
    """Make the itemsets a part of the result."""
    if job.wanted.tally_only:
        for _ in batches:
            pass
        return TaskOutput(None, miner.by_length())

    def charged() -> Iterator[Families]:
        for families, _ in batches:
            miner.work += OUTPUT_WORK * len(families.counts) * job.storage.durable
            yield families

    return write_families(job, name, charged())


def write_families(
    job: Job,
    name: str,
    batches: Iterator[Families],
    should_stop: Callable[[Families, int], bool] | None = None,
) -> TaskOutput:
    """Write batches until `should_stop(batch, its itemsets)`. That batch is not written."""
    by_length: Counter[int] = Counter()
    with ItemsetWriter(job.storage, name, job.catalog) as writer:
        for families in batches:
            found = tally(job.wanted, families)
            if should_stop and should_stop(families, found.total()):
                break
            by_length += found
            job.check_size(by_length)
            if not job.wanted.tally_only:
                writer.add(families)
    return TaskOutput(writer.part, by_length)
