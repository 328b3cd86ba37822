"""The plan: which shards form a task, which tasks share one projection, and in what waves.

Shard i owns the itemsets whose rarest item is i. Sizes are estimated as if items were independent;
a task that turns out too large splits itself. The tasks of a *group* read the same projected rows.
A *wave* is as many groups as the disk holds at once.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fimdist.core.jit.arrays import Int64s
from fimdist.engines.database.rows import HEADER, is_dense
from fimdist.engines.task import Node, cut
from fimdist.jobs.encode.encoded import Totals
from fimdist.runtime.records import recorded
from fimdist.runtime.run import Run

_SMALLEST_TASK_CELLS = 2000  # less work than it takes to start a task
_ONE_TASK_CELLS = 1_000_000  # for a single worker, dividing so few costs more than it saves
_SECONDS_PER_CELL = 5e-9  # of a shard, to mine it where rows are what costs
_LEAST_SECONDS = 2  # Few rows may hide a long search, which only the search itself shows.
_TASK_BYTES_PER_CELL = 14  # the rows of a task get about a third of its memory
_BUFFER_BYTES_PER_CELL = 7  # the blocks being filled get over half of it, and a batch the rest
# Smaller blocks cost more in Python than another pass over the encoded copy, up to some passes.
_SMALLEST_BLOCK_CELLS, _MOST_PASSES = 48_000, 6
# Copying a cell to its group and spilling it, against one task's reading it. At 4, a hundred
# million baskets took a quarter longer.
_WRITE_COST = 10
_SPILL_BYTES_PER_CELL = 4
_DISK_SHARE = 0.5  # sizes are estimates, and the result needs room too
_MANY_ROWS = 100_000  # fewer are projected in no time
_STEPS = 1000  # of the logarithmic scale in `suits_bitmaps`
_ROWS_PER_CELL = 500  # searching an itemset over so many rows costs as much as projecting a cell
# Partitions pay once a shard outgrows the cache. At a fifth of this they took a quarter longer.
_LARGEST_SHARD_CELLS, _FEWEST_PARTITIONS = 15e6, 4
# A small partition is read by fewer tasks; with large ones, there are fewer itemsets to add up.
_PARTITION_CELLS, _TASK_BYTES_PER_PARTITION_CELL = (24e6, 60e6), 20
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


def make_plan(root: Node, totals: Totals, bitmaps_first: bool, run: Run) -> Plan:
    cells = root.branch_cells() * (totals.rows / totals.weight)
    if bitmaps_first:  # Each task builds bitmaps of nearly all rows, so there are few.
        tasks = cut(cells, cells.sum() / run.workers + cells.max())
        return Plan(tasks, tasks[[0, -1]], tasks[[0, -1]])
    if run.workers == 1 and cells.sum() < min(
        _ONE_TASK_CELLS, run.task_bytes / _TASK_BYTES_PER_CELL
    ):
        return Plan(*[np.array([0, root.n_tail])] * 3)
    n_tasks = run.parallelism.tasks(max(cells.sum() * _SECONDS_PER_CELL, _LEAST_SECONDS))
    even = max(cells.sum() / n_tasks, _SMALLEST_TASK_CELLS)
    tasks = cut(cells, min(even, run.task_bytes / _TASK_BYTES_PER_CELL))
    buffers = max(1, buffer_cells(run.task_bytes) // max(_SMALLEST_BLOCK_CELLS, 2 * totals.longest))
    room = 1 + run.storage.free_bytes() * _DISK_SHARE + run.storage.shared_bytes
    groups = _cheapest_groups(root, totals, tasks, buffers * _MOST_PASSES, room)
    spill = _group_cells(root, totals, groups) * _SPILL_BYTES_PER_CELL
    # Each group takes a share of a wave's disk, and one of its buffers.
    return Plan(tasks, groups, groups[cut(np.maximum(spill / room, 1 / buffers), 1)])


def count_partitions(root: Node, totals: Totals, min_count: int, run: Run) -> int:
    """In how many partitions to mine the transactions; 1 where projecting them all is quicker."""
    cells = _group_cells(root, totals, np.array([0, root.n_tail]))[0]
    size = np.clip(run.task_bytes / _TASK_BYTES_PER_PARTITION_CELL, *_PARTITION_CELLS)
    shards = root.branch_cells() * (totals.rows / totals.weight)
    paying = run.parallelism.tasks(shards.sum() * _SECONDS_PER_CELL, per_worker=1)
    wanted = max(math.ceil(cells / size), paying)
    n = run.parallelism.in_whole_rounds(min(wanted, min_count // _LEAST_PARTITION_COUNT))
    # With far fewer partitions than tasks that would pay, projecting keeps more workers busy.
    is_enough = n >= max(_FEWEST_PARTITIONS, paying / 2)
    return n if is_enough and shards.max() >= _LARGEST_SHARD_CELLS else 1


def suits_bitmaps(root: Node, totals: Totals, min_count: int) -> bool:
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


def _cheapest_groups(root: Node, totals: Totals, tasks: Int64s, most: int, room: float) -> Int64s:
    """More groups mean more to write, since a row goes to each; fewer, more for a task to read.

    Prefer groups whose spill fits in `room` bytes; among those, take the cheapest.
    """
    n_tasks = len(tasks) - 1

    def cost(firsts: Int64s) -> tuple[float, float]:
        cells = _group_cells(root, totals, tasks[firsts])
        largest = cells.max() * _SPILL_BYTES_PER_CELL
        return max(largest, room), cells @ (_WRITE_COST + np.diff(firsts))

    numbers = sorted(set(np.geomspace(1, max(1, min(n_tasks, most)), 12).round()))
    choices = (np.linspace(0, n_tasks, int(n) + 1).round().astype(int) for n in numbers)
    return tasks[min(choices, key=cost)]


def _group_cells(root: Node, totals: Totals, bounds: Int64s) -> np.ndarray:
    shares = root.counts / totals.weight
    absent = np.add.reduceat(np.log1p(-shares.clip(max=0.999)), bounds[:-1])
    lengths = np.cumsum(shares)[bounds[1:] - 1] + 1
    return totals.rows * -np.expm1(absent) * (HEADER + lengths)
