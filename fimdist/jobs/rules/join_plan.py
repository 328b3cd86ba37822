"""How many buckets the join of rules to counts needs, and how rules reach them."""

import math
from typing import NamedTuple

from fimdist.errors import TooLarge
from fimdist.rules.counts import CountTable
from fimdist.runtime.disk import free_bytes
from fimdist.runtime.records import recorded
from fimdist.runtime.run import Run

# A table's positions are 32 bits wide.
_LARGEST_TABLE = 4 << 30
# A table below this size is not worth sharing out among workers.
_SMALLEST_TABLE = 1 << 20
# Reading and skipping a parent costs about half as much as sending a copy of it, and a parent
# sends up to one copy for each of its items.
_READS_PER_COPY = 2
_SECONDS_PER_BYTE = 1e-8  # of the tables, to find and write the rules of their itemsets


@recorded
class JoinPlan(NamedTuple):
    depth: int  # the longest consequent
    longest: int  # the longest itemset
    buckets: int
    broadcast: bool  # whether every bucket reads all parents, or each is sent its own
    readers: int  # how many tasks read the itemsets
    shuffle_bytes: int


def plan_join(by_length: dict[int, int], max_consequent: int | None, run: Run) -> JoinPlan:
    longest = max(by_length)
    depth = min(max_consequent or longest, longest - 1)
    _require_disk(by_length, run)
    table_bytes = sum(n * CountTable.bytes_for(length) for length, n in by_length.items())
    buckets = math.ceil(table_bytes / min(run.task_bytes // 2, _LARGEST_TABLE))
    if table_bytes > _SMALLEST_TABLE:
        buckets += -buckets % run.parallelism.tasks(table_bytes * _SECONDS_PER_BYTE, per_worker=1)
    mean_length = sum(length * n for length, n in by_length.items()) / sum(by_length.values())
    broadcast = buckets <= _READS_PER_COPY * mean_length
    return JoinPlan(
        depth, longest, buckets, broadcast, 2 * run.workers, shuffle_bytes(run.task_bytes)
    )


def shuffle_bytes(task_bytes: int) -> int:
    """What each of a task's shuffles may hold. It has up to three, beside its table of counts."""
    return task_bytes // 20


def _require_disk(by_length: dict[int, int], run: Run) -> None:
    """Refuse now what cannot fit even at a byte for each code and count."""
    least = sum(n * (length + 1) for length, n in by_length.items()) - run.storage.shared_bytes
    if least > (free := free_bytes(run.storage.folder)):
        raise TooLarge(
            f"rules from these itemsets need over {least / 1e9:,.0f} GB of disk, and "
            f"{free / 1e9:,.0f} GB are free; mine fewer, or put work_dir on a larger disk"
        )
