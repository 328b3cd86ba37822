"""Plans the buckets, has the lines dealt until each bucket fits, and makes partitions of them."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from fimdist.core.labels.encoding import common_type
from fimdist.runtime.run import Run, Task
from fimdist.runtime.spill.spill_files import Spill
from fimdist.sources.batch import MAX_BASKET, too_long
from fimdist.sources.order_lines.dealing import (
    Dealt,
    Rule,
    deal_again,
    deal_pieces,
    sample_line_bytes,
)
from fimdist.sources.order_lines.grouping import Orders, name_order
from fimdist.sources.piece import Chain, pack
from fimdist.sources.staging import Pass, Staged

# The keys of so many lines stay in the processor's cache while they are grouped.
_LINES_PER_BUCKET = 1 << 20
# With more buckets, their blocks of spill become too small to be worth a read each.
_MAX_BUCKETS = 512
_BUCKETS_FOR_UNKNOWN_SIZE = 64
# Of a task's memory. The rest is for the reader while dealing, and for the job while grouping.
_DEALING_SHARE, _GROUPING_SHARE = 1 / 3, 2 / 3
_MAX_BUFFER_BYTES = 128 << 20
# Buckets vary in size, and the sample is only the start of the input.
_BUCKET_FILL = 0.7
# Grouping holds a line, its strings as the interner grows, and its codes and place in the order.
_COPIES = 4
_WORK_BYTES_PER_LINE = 20


class _Bucket(NamedTuple):
    spill: Spill
    lines: int

    @property
    def work_bytes(self) -> int:
        return _COPIES * int(self.spill.sizes.sum()) + _WORK_BYTES_PER_LINE * self.lines


def group(first_pass: Pass, keys: int, lines: int, partition_size: Callable[[int], int]) -> Staged:
    """`lines` is an estimate, or 0 if there is none."""
    run = first_pass.run
    plan = partial(_plan, first_pass, lines, partition_size(lines))
    buckets, room = run.remember("buckets", plan)
    rule = Rule(keys, buckets, 0, min(int(run.task_bytes * _DEALING_SHARE), _MAX_BUFFER_BYTES))
    dealt: list[Dealt] = first_pass.apply("group", deal_pieces, rule)
    samples = [columns for part in dealt for columns in part.types]
    kinds = [
        common_type((array.type for array in column), "transaction keys" if at < keys else "items")
        for at, column in enumerate(zip(*samples, strict=True))
    ]
    spills = [part.spill for part in dealt]
    fitting = _deal_until_fit(run, _buckets(dealt), rule, room, spills)
    size = partition_size(sum(bucket.lines for bucket in fitting))
    orders = []
    # Small buckets are grouped together, until they fill the room or the cache.
    shares = (max(b.work_bytes / room, b.lines / min(size, _LINES_PER_BUCKET)) for b in fitting)
    for some in pack(zip(fitting, shares, strict=True), 1):
        together = Orders(run.storage, [bucket.spill for bucket in some], keys)
        orders.append((together, sum(bucket.lines for bucket in some)))
    return Staged("long", [Chain(parts, kinds[keys]) for parts in pack(orders, size)], spills)


def _plan(first_pass: Pass, lines: int, partition_lines: int) -> tuple[int, int]:
    """How many buckets to deal into, and the bytes that a task has to group one."""
    room = int(first_pass.run.task_bytes * _GROUPING_SHARE)
    if not lines:
        return _BUCKETS_FOR_UNKNOWN_SIZE, room
    line_bytes = _WORK_BYTES_PER_LINE + _COPIES * sample_line_bytes(first_pass.inputs[0][0])
    fitting = math.ceil(room * _BUCKET_FILL / line_bytes)
    return min(lines // min(_LINES_PER_BUCKET, partition_lines, fitting) + 1, _MAX_BUCKETS), room


def _buckets(dealt: list[Dealt]) -> list[_Bucket]:
    lines = np.sum([part.lines for part in dealt], axis=0)
    spill = Spill.join([part.spill for part in dealt])
    return [_Bucket(spill.select(range(k, k + 1)), int(lines[k])) for k in np.flatnonzero(lines)]


def _deal_until_fit(
    run: Run, buckets: list[_Bucket], rule: Rule, room: int, spills: list[Spill]
) -> list[_Bucket]:
    """Buckets that each fit `room` or hold one order. New spill is added to `spills`."""
    fitting: list[_Bucket] = []
    while True:
        fitting += [bucket for bucket in buckets if bucket.work_bytes <= room]
        if not (large := [bucket for bucket in buckets if bucket.work_bytes > room]):
            return fitting
        rule, tasks = rule._replace(salt=rule.salt + 1), []
        for at, bucket in enumerate(large):
            finer = rule._replace(buckets=min(2 * bucket.work_bytes // room + 1, _MAX_BUCKETS))
            name = f"group-{rule.salt}-{at}"
            tasks.append(Task(name, deal_again, ([bucket.spill], run.storage, name, finer)))
        buckets = []
        for part in run.stage(f"group {rule.salt}", tasks).values():
            spills.append(part.spill)
            if part.one_key and part.lines.sum() > MAX_BASKET:
                lines = next(run.storage.read([part.spill]))
                raise too_long(name_order(list(lines[: rule.keys]), 0))
            (fitting if part.one_key else buckets).extend(_buckets([part]))
