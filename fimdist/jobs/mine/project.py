"""Scan 2: recode the encoded copy to ranks, and spill the prefixes that each group needs."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fimdist.core.arrow import from_numpy
from fimdist.core.jit.arrays import Int64s, UInt32s
from fimdist.engines.database.projection import BLOCK_CELLS, Projector, to_blocks
from fimdist.engines.task import Node, SearchTask
from fimdist.jobs.encode.encoded import CodesAmong, EncodedTransactions
from fimdist.jobs.mine.job import Job
from fimdist.jobs.mine.plan import Plan, buffer_cells, make_plan
from fimdist.runtime.run import Run, Task
from fimdist.runtime.spill.blocks import narrow
from fimdist.runtime.spill.spill_files import Spill
from fimdist.runtime.spill.storage import Storage
from fimdist.sources.batch import Batch


class Shards(NamedTuple):
    """One wave's projections: blocks of packed rows, keyed by their group's first shard."""

    root: Node
    plan: Plan
    spills: list[Spill]

    def tasks(self) -> list[SearchTask]:
        """The rarest shards first, since their search is the deepest; then any included items."""
        bounds = self.plan.tasks.tolist()
        if self.root.head and bounds[0] == 0:
            bounds.insert(0, 0)
        return [SearchTask(self.root, start, stop) for start, stop in pairwise(bounds)][::-1]

    def spills_of(self, task: SearchTask) -> list[Spill]:
        groups = self.plan.groups
        if len(groups) <= 2:
            return self.spills
        key = int(groups[np.searchsorted(groups, task.shard, "right") - 1])
        return [spill.select(range(key, key + 1)) for spill in self.spills]


def project_in_waves(
    job: Job,
    root: Node,
    encoded: EncodedTransactions,
    run: Run,
    name: str = "0",
    last_use: bool = False,
) -> Iterator[Shards]:
    """Plan, and project as much at a time as the disk holds. A wave's spill lasts until the next.

    `name` tells the run's projections apart. After its `last_use`, the encoded copy is deleted.
    """
    if not root.n_tail:
        yield Shards(root, Plan(*[np.zeros(1, np.int64)] * 3), [])
        return
    planned = run.remember(f"plan {name}", lambda: make_plan(root, encoded.totals, job.setup, run))
    if not root.sharded:  # Each task needs whole rows, which only a single group has.
        planned = planned._replace(groups=planned.tasks[[0, -1]], waves=planned.tasks[[0, -1]])
    waves = planned.in_waves()
    labels = job.catalog.labels.take(from_numpy(job.catalog.decoder.codes[: root.n_tail]))
    for number, plan in enumerate(waves, 1):
        spills = project(encoded, labels[: plan.groups[-1]], plan, run, f"project {name} {number}")
        if last_use and number == len(waves):
            run.storage.delete(encoded.blocks)
        yield Shards(root, plan, spills)
        run.storage.delete(spills)


def project(
    encoded: EncodedTransactions, labels: pa.Array, plan: Plan, run: Run, stage: str
) -> list[Spill]:
    longest = min(encoded.totals.longest, len(labels))
    args = (labels, plan.groups, longest, run.storage, run.task_bytes)
    pieces = (partition.spill for partition in encoded.partitions(run.storage))
    tasks = [Task(f"{number:05}", _project, (piece, *args)) for number, piece in enumerate(pieces)]
    return [Spill.join(list(run.stage(stage, tasks).values()))]


def _project(
    encoded: Spill, labels: pa.Array, groups: Int64s, longest: int, storage: Storage, memory: int
) -> Spill:
    # Their numbers stay narrow, since `to_blocks` copies them.
    batches: Iterator[Any] = (
        Batch.from_block(block, widen=False) for block in storage.read([encoded])
    )
    ranks_of = CodesAmong(labels)
    blocks = (
        block
        for (offsets, items), weights, own_labels, *_ in batches
        for block in to_blocks(offsets, weights, items, ranks_of(own_labels))
    )
    with storage.spill("projected") as writer:
        if groups.tolist() == [0, len(labels)]:
            for block in blocks:
                writer.add(0, narrow(block))
        else:
            for group, block in _by_group(blocks, groups, longest, memory):
                writer.add(int(groups[group]), narrow(block))
    return writer.spill


def _by_group(
    blocks: Iterator[UInt32s], groups: Int64s, longest: int, memory: int
) -> Iterator[tuple[int, UInt32s]]:
    capacity = min(buffer_cells(memory) // (len(groups) - 1), BLOCK_CELLS)
    projector = Projector(groups, longest, capacity + 1)
    for block in blocks:
        yield from projector.project(block)
    yield from projector.finish()
