"""Plans the buckets, has the lines shuffled until each bucket fits, and makes partitions."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from fimdist.core.labels.encoding import common_type
from fimdist.errors import RunError
from fimdist.runtime.memory.budget import LEAST_TASK_BYTES
from fimdist.runtime.run import Run
from fimdist.runtime.shuffle import MAX_BUCKETS, Bucket, ByHash, buckets_of, split_large
from fimdist.runtime.spill.spill_files import Spill
from fimdist.sources.batch import MAX_BASKET, too_long
from fimdist.sources.order_lines.grouping import Orders, name_order
from fimdist.sources.order_lines.shuffling import ShuffledLines, sample_line_bytes, shuffle_lines
from fimdist.sources.piece import Chain, pack
from fimdist.sources.staging import Pass, Staged

# The keys of so many lines stay in the processor's cache while they are grouped.
_LINES_PER_BUCKET = 1 << 20
_BUCKETS_FOR_UNKNOWN_SIZE = 64
# Of a task's memory. The rest is for the reader while shuffling, and for the job while grouping.
_SHUFFLE_SHARE, _GROUPING_SHARE = 1 / 3, 2 / 3
_ORDER_SHARE = 1 / 3  # for the lines of one order, which cannot be split
_MAX_SHUFFLE_BYTES = 128 << 20
# Buckets vary in size, and the sample is only the start of the input.
_BUCKET_FILL = 0.7
# Grouping holds a line, its strings as the interner grows, and its codes and place in the order.
_COPIES = 4
_WORK_BYTES_PER_LINE = 20


class LineColumns(NamedTuple):
    """What the lines hold beside their items, and what of it the transactions are to keep."""

    n_keys: int
    n_groups: int
    keep_keys: bool
    keep_values: bool


def group(
    first_pass: Pass, columns: LineColumns, lines: int, partition_size: Callable[[int], int]
) -> Staged:
    """`lines` is an estimate, or 0 if there is none."""
    run, (n_keys, n_groups, keep_keys, keep_values) = first_pass.run, columns
    plan = partial(_plan, first_pass, lines, partition_size(lines), keep_values)
    n_buckets, room = run.remember("buckets", plan)
    held = min(int(run.task_bytes * _SHUFFLE_SHARE), _MAX_SHUFFLE_BYTES)
    route = ByHash(n_keys, n_buckets)
    found: list[ShuffledLines] = first_pass.apply("group", shuffle_lines, route, held, keep_values)
    names = ["transaction keys"] * n_keys + ["group keys"] * n_groups + ["items"]
    samples = zip(*(lines for each in found for lines in each.types), strict=True)
    kinds = [
        common_type((a.type for a in arrays), name)
        for arrays, name in zip(samples, names, strict=False)
    ]

    def load(bucket: Bucket) -> float:
        return (_COPIES * bucket.nbytes + _WORK_BYTES_PER_LINE * bucket.rows) / room

    buckets = buckets_of([each.shuffled for each in found])
    split = partial(split_large, run, keys=n_keys, load=load, max_bytes=held)
    buckets, spills = _split_in_order(buckets, split, found, route, run)
    for bucket in buckets:
        if load(bucket) > 1:  # It is a single order.
            _check_order(bucket, n_keys, run)
    size = partition_size(sum(bucket.rows for bucket in buckets))
    orders: list[tuple[Orders, int]] = []
    # Small buckets are grouped together, until they fill the room or the cache.
    shares = (max(load(bucket), bucket.rows / min(size, _LINES_PER_BUCKET)) for bucket in buckets)
    for some in pack(zip(buckets, shares, strict=True), 1):
        own = [bucket.spill for bucket in some]
        together = Orders(run.storage, own, kinds[:n_keys], kinds[n_keys:-1], keep_keys, not orders)
        orders.append((together, sum(bucket.rows for bucket in some)))
    partitions = [Chain(parts, kinds[-1]) for parts in pack(orders, size)]
    return Staged("long", partitions, [each.shuffled.spill for each in found] + spills)


def _split_in_order(
    buckets: list[Bucket], split: Callable, found: list[ShuffledLines], route: ByHash, run: Run
) -> tuple[list[Bucket], list[Spill]]:
    """The buckets once split, that of the input's first line first; and the spill that it adds."""
    if not buckets:
        return [], []
    first = next(tuple(each.first_keys) for each in found if each.first_keys)
    number = route(first).buckets[0]
    leading, spills = split("group 0", [b for b in buckets if b.spill.keys[0] == number])
    others, more = split("group", [b for b in buckets if b.spill.keys[0] != number])

    def is_later(bucket: Bucket) -> bool:
        line = tuple(column[:1] for column in next(run.storage.read([bucket.spill])))
        return route.hashes(line)[0] != route.hashes(first)[0]

    return (sorted(leading, key=is_later) if leading[1:] else leading) + others, spills + more


def _check_order(order: Bucket, n_keys: int, run: Run) -> None:
    limit = int(max(run.task_bytes, LEAST_TASK_BYTES) * _ORDER_SHARE)
    if order.rows <= MAX_BASKET and order.nbytes <= limit:
        return
    name = name_order(list(next(run.storage.read([order.spill]))[:n_keys]), 0)
    if order.rows > MAX_BASKET:
        raise too_long(name)
    raise RunError(
        f"the lines of {name} take {order.nbytes // 10**6:,} MB, and a task has room for "
        f"{limit // 10**6:,} MB; give each worker more memory"
    )


def _plan(first_pass: Pass, lines: int, partition_lines: int, values: bool) -> tuple[int, int]:
    """How many buckets to shuffle into, and the bytes that a task has to group one."""
    room = int(first_pass.run.task_bytes * _GROUPING_SHARE)
    if not lines:
        return _BUCKETS_FOR_UNKNOWN_SIZE, room
    line_bytes = _WORK_BYTES_PER_LINE + _COPIES * sample_line_bytes(first_pass.inputs[0][0], values)
    fitting = math.ceil(room * _BUCKET_FILL / line_bytes)
    return min(lines // min(_LINES_PER_BUCKET, partition_lines, fitting) + 1, MAX_BUCKETS), room
