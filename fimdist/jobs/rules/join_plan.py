"""How many buckets the join of rules to counts needs, and how rules reach them."""

import math
from typing import NamedTuple

from fimdist.core.coded import BATCH_CODES
from fimdist.errors import OptionError, RunError
from fimdist.rules.counts import CountTable
from fimdist.runtime.records import recorded
from fimdist.runtime.run import Run

# A table's positions are 32 bits wide.
_LARGEST_TABLE = 4 << 30
# A table below this size is not worth sharing out among workers.
_SMALLEST_TABLE = 1 << 20
# Reading and skipping a parent costs about half as much as sending a copy of it, and a parent
# sends up to one copy for each of its items.
_READS_PER_COPY = 2
# While it is routed a batch takes up to 40 bytes a code, and a task routes three kinds of row.
_TASK_BYTES_PER_ROUTED_CODE = 200
_MOST_CLOSED_SUBSETS = 10**9


@recorded
class Plan(NamedTuple):
    depth: int  # the longest consequent
    longest: int  # the longest itemset
    buckets: int
    broadcast: bool  # whether every bucket reads all parents, or each is sent its own
    readers: int  # how many tasks read the itemsets
    routed_codes: int


def plan_join(
    by_length: dict[int, int], max_consequent: int | None, closed: bool, run: Run
) -> Plan:
    longest = max(by_length)
    depth = min(max_consequent or longest, longest - 1)
    listed = _with_subsets(by_length, depth) if closed and depth > 1 else by_length
    _require_disk(listed, run)
    table_bytes = sum(n * CountTable.bytes_for(length) for length, n in listed.items())
    buckets = math.ceil(table_bytes / min(run.task_bytes // 2, _LARGEST_TABLE))
    if table_bytes > _SMALLEST_TABLE:
        buckets += -buckets % run.workers
    mean_length = sum(length * n for length, n in by_length.items()) / sum(by_length.values())
    broadcast = buckets <= _READS_PER_COPY * mean_length
    routed_codes = min(run.task_bytes // _TASK_BYTES_PER_ROUTED_CODE, BATCH_CODES * buckets)
    return Plan(depth, longest, buckets, broadcast, 2 * run.workers, routed_codes)


def _require_disk(listed: dict[int, int], run: Run) -> None:
    """Refuse now what cannot fit even at a byte for each code and count."""
    least = sum(n * (length + 1) for length, n in listed.items()) - run.storage.shared_bytes
    if (free := run.storage.free_bytes()) is not None and least > free:
        raise RunError(
            f"rules from these itemsets need over {least / 1e9:,.0f} GB of disk, and "
            f"{free / 1e9:,.0f} GB are free; mine fewer, or put work_dir on a larger disk"
        )


def _with_subsets(by_length: dict[int, int], depth: int) -> dict[int, int]:
    """The closed itemsets and both sides of all their rules, each as if it were as long."""
    listed = {}
    for length, n in by_length.items():
        sizes = range(1, min(depth, length - 1) + 1)
        listed[length] = n * (1 + 2 * sum(math.comb(length, size) for size in sizes))
    if sum(listed.values()) > _MOST_CLOSED_SUBSETS:
        raise OptionError(
            f"with consequents of up to {depth} items, these closed itemsets need the counts of "
            f"over {_MOST_CLOSED_SUBSETS:,} subsets; lower max_consequent"
        )
    return listed
