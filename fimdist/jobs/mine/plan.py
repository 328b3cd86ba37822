"""The plan: which shards form a task, which tasks share one projection, and in what waves.

Shard i owns the itemsets whose rarest item is i. Sizes are estimates; a task that turns out too
large splits itself. The tasks of a *group* read the same projected rows. A *wave* is as many groups
as the disk holds at once.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fimdist.core.jit.arrays import Float64s, Int64s
from fimdist.engines.database.rows import is_dense
from fimdist.engines.engine import engine_for
from fimdist.engines.miner import Setup
from fimdist.engines.task import Node, cut
from fimdist.jobs.encode.encoded import Totals
from fimdist.jobs.mine.sizes import ShardSizes
from fimdist.runtime.disk import free_bytes
from fimdist.runtime.parallelism import LEAST_SEARCH_SECONDS
from fimdist.runtime.records import recorded
from fimdist.runtime.run import Run

_SMALLEST_TASK_CELLS = 2000  # less work than it takes to start a task
_ONE_TASK_CELLS = 1_000_000  # for a single worker, dividing so few costs more than it saves
_SECONDS_PER_CELL = 5e-9  # of a shard, to mine it where rows are what costs
_TASK_BYTES_PER_CELL = 14  # the rows of a task get about a third of its memory
_BUFFER_BYTES_PER_CELL = 7  # the blocks being filled get over half of it, and a batch the rest
# Smaller blocks cost more in Python than another pass over the encoded copy, up to some passes.
_SMALLEST_BLOCK_CELLS, _MOST_PASSES = 48_000, 6
# Costs for a cell, where 1 is reading it into row queues (0.6 ns):
_WIDENING_COST = 2  # to read it into any other representation
_WRITE_COST = 15  # to copy it to its group and spill it
_DIVIDING_COST = 5  # to find its groups, which is not needed where there is only one
_MOST_GROUPS = 512  # choosing them takes the square of their number
_QUEUES_FILLED = 0.85  # of their room; part of the rest is in chunks that are not full
_SPILL_BYTES_PER_CELL = 4
_DISK_SHARE = 0.5  # sizes are estimates, and the result needs room too
_MANY_ROWS = 100_000  # fewer are projected in no time
_STEPS = 1000  # of the logarithmic scale in `skips_projection`
_ROWS_PER_CELL = 500  # searching an itemset over so many rows costs as much as projecting a cell
# Partitions pay once a shard outgrows the cache. At a fifth of this they took a quarter longer.
_LARGEST_SHARD_CELLS, _FEWEST_PARTITIONS = 15e6, 4
# A small partition is read by fewer tasks; with large ones, there are fewer itemsets to add up.
_PARTITION_CELLS, _TASK_BYTES_PER_PARTITION_CELL = (48e6, 120e6), 10
_LEAST_PARTITION_COUNT = 120  # Below it, chance makes most of a partition's itemsets.


@recorded
class Plan(NamedTuple):
    """Bounds between shards. A wave is a range of groups, and a group a range of tasks."""

    tasks: Int64s
    groups: Int64s
    waves: Int64s

    def in_waves(self) -> list["Plan"]:
        """A plan for each wave, the rarest shards first."""
        return [
            Plan(*(bounds[(bounds >= start) & (bounds <= stop)] for bounds in self))
            for start, stop in pairwise(self.waves)
        ][::-1]


def make_plan(root: Node, totals: Totals, setup: Setup, run: Run) -> Plan:
    sizes = ShardSizes(root, totals)
    cells = sizes.cells.sum()
    if setup.bitmaps_first:  # Each task builds bitmaps of nearly all rows, so there are few.
        tasks = cut(sizes.cells, cells / run.workers + sizes.cells.max())
        return Plan(tasks, tasks[[0, -1]], tasks[[0, -1]])
    if run.workers == 1 and cells < min(_ONE_TASK_CELLS, run.task_bytes / _TASK_BYTES_PER_CELL):
        return Plan(*[np.array([0, root.n_tail])] * 3)
    n_tasks = run.parallelism.tasks(max(cells * _SECONDS_PER_CELL, LEAST_SEARCH_SECONDS))
    tasks, reading = _cut_tasks(root, sizes, setup, max(cells / n_tasks, _SMALLEST_TASK_CELLS))
    buffers = max(1, buffer_cells(run.task_bytes) // max(_SMALLEST_BLOCK_CELLS, 2 * totals.longest))
    room = 1 + free_bytes(run.storage.folder) * _DISK_SHARE + run.storage.shared_bytes
    groups = _cheapest_groups(sizes, tasks, reading, buffers * _MOST_PASSES, room)
    spill = sizes.projection(groups[:-1], groups[1:]) * _SPILL_BYTES_PER_CELL
    # Each group takes a share of a wave's disk, and one of its buffers.
    return Plan(tasks, groups, groups[cut(np.maximum(spill / room, 1 / buffers), 1)])


def count_partitions(root: Node, totals: Totals, min_count: int, run: Run) -> int:
    """In how many partitions to mine the transactions; 1 where projecting them all is quicker."""
    sizes = ShardSizes(root, totals)
    if sizes.cells.max() < _LARGEST_SHARD_CELLS:
        return 1
    size = np.clip(run.task_bytes / _TASK_BYTES_PER_PARTITION_CELL, *_PARTITION_CELLS)
    paying = run.parallelism.tasks(sizes.cells.sum() * _SECONDS_PER_CELL, per_worker=1)
    wanted = max(math.ceil(sizes.projection(0, root.n_tail) / size), paying)
    n = run.parallelism.in_whole_rounds(min(wanted, min_count // _LEAST_PARTITION_COUNT))
    # With far fewer partitions than tasks that would pay, projecting keeps more workers busy.
    return n if n >= max(_FEWEST_PARTITIONS, paying / 2) else 1


def skips_projection(root: Node, totals: Totals, min_count: int) -> bool:
    """Whether searching bitmaps of all rows costs less than projecting the shards would.

    That is so for many dense rows and few itemsets, whose number is estimated by a knapsack count
    of the sets whose items' shares multiply to the threshold or more.
    """
    if totals.rows < _MANY_ROWS or not root.n_tail or min_count >= totals.weight:
        return False
    if not is_dense(totals.weight, root.n_tail, root.counts.sum()):
        return False
    steps = np.log(root.counts / totals.weight) / math.log(min_count / totals.weight) * _STEPS
    itemsets = np.zeros(_STEPS + 1)
    itemsets[0] = 1
    for step in steps.astype(int):
        itemsets[step:] = (itemsets[step:] + itemsets[: len(itemsets) - step]).clip(max=1e18)
    return bool(itemsets.sum() * totals.weight / _ROWS_PER_CELL < root.branch_cells().sum())


def buffer_cells(task_bytes: int) -> int:
    """The room that a task of scan 2 has for the blocks that it is filling."""
    return task_bytes // _BUFFER_BYTES_PER_CELL


def _cut_tasks(root: Node, sizes: ShardSizes, setup: Setup, even: float) -> tuple[Int64s, Float64s]:
    """The bounds between tasks, and what it costs each to read a cell of its group.

    From the rarest shard down, a task takes `even` cells of shards, or as many as fit. Row queues
    hold a row once, however many of the task's shards it touches, so far more shards fit those.
    """

    def first_queued(stop: int, largest_shard: float) -> int:
        cells = engine.queue_room(setup.memory, largest_shard, root.n_tail)
        return sizes.first_by_rows(stop, cells * _QUEUES_FILLED)

    engine, bounds, reading = engine_for(setup.algorithm), [root.n_tail], []
    while stop := bounds[-1]:
        start = sizes.first_by_sum(stop, room := setup.memory / _TASK_BYTES_PER_CELL)
        if queued := root.sharded and engine.has_row_queues(sizes.prefix_length[stop], stop):
            largest = sizes.cells[first_queued(stop, 0) : stop].max() * root.support / sizes.rows
            start = min(start, first_queued(stop, largest))
        elif sizes.distinct_rows(stop) <= room:
            start = 0
        bounds.append(max(start, sizes.first_by_sum(stop, even)))
        reading.append(1 if queued else _WIDENING_COST)
    return np.array(bounds[::-1]), np.array(reading[::-1], float)


def _cheapest_groups(
    sizes: ShardSizes, tasks: Int64s, reading: Float64s, most: int, room: float
) -> Int64s:
    """More groups mean more to write, since a row goes to each; fewer, more for a task to read.

    This is the cheapest path through up to `most` of the tasks' bounds. It passes over a bound only
    if the group's spill still fits in `room` bytes.
    """
    steps = min(len(reading), most, _MOST_GROUPS)
    firsts = np.linspace(0, len(reading), steps + 1).round().astype(int)
    bounds, read_before = tasks[firsts], np.append(0, np.cumsum(reading))[firsts]
    cells = sizes.projection(bounds[:, None], bounds)  # [a, b] is the group from bound a to bound b
    costs = cells * (_WRITE_COST + read_before - read_before[:, None])
    costs[np.triu(cells * _SPILL_BYTES_PER_CELL > room, 2)] = np.inf
    costs[0, -1] -= cells[0, -1] * _DIVIDING_COST
    least, paths = np.zeros(len(bounds)), [[0]]  # for the shards before each bound
    for stop in range(1, len(bounds)):
        start = int(np.argmin(least[:stop] + costs[:stop, stop]))
        least[stop] = least[start] + costs[start, stop]
        paths.append([*paths[start], stop])
    return bounds[paths[-1]]
