"""From grouped transactions to a result for each group."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow.compute as pc

from fimdist.core.arrow import from_numpy, to_numpy
from fimdist.core.coded import concatenate
from fimdist.jobs.encode.count import encode, encode_partitions
from fimdist.jobs.encode.encoded import EncodedTransactions, codes_among
from fimdist.jobs.encode.vocabulary import find_histogram
from fimdist.jobs.groups.each import plan_bundles, run_each, run_for_group
from fimdist.jobs.groups.split import (
    ShuffledBatches,
    find_groups,
    partitions_of,
    split,
    with_used_labels,
)
from fimdist.jobs.groups.together import UndividedRun
from fimdist.runtime.run import Run
from fimdist.runtime.shuffle import by_bucket
from fimdist.runtime.spill.spill_files import Spill
from fimdist.sources.batch import Batch, HeldBatch, Partition
from fimdist.sources.transactions import Transactions
from fimdist.store.catalog import Catalog
from fimdist.store.contents import Contents
from fimdist.store.grouped_contents import GroupedContents, GroupKeys, check_group_columns

EncodedJob = Callable[[EncodedTransactions, Run], Contents]

_PARTITIONS_PER_WORKER = 2
_SMALLEST_PARTITION_BYTES, _LARGEST_PARTITION_BYTES = 1 << 20, 64 << 20


def for_each_group(
    transactions: Transactions,
    job: EncodedJob,
    run: Run,
    *,
    include: tuple = (),
    named: tuple = (),
    threshold: Callable[[int], int] | None = None,
    max_rows: int | None = None,
    shortcut: Callable | None = None,
) -> GroupedContents:
    """Read the input once, and give `job` each group's encoded transactions, to use up.

    `job` must pickle, and should make no remark. `include`, `named` and `threshold` are those of
    `encode`. A `shortcut` does the job's work for many small groups at once.
    """
    encoded = encode(transactions, run, named=include + named, groups=True, threshold=threshold)
    names, partitions = transactions.group_names(), encoded.partitions(run.storage)
    check_group_columns(names)
    distinct_items = find_histogram(encoded.label_counts, run, "count 2").total()
    sizes = find_groups(partitions, run)
    keys = GroupKeys(names, sizes.keys)
    if run.storage.durable:
        keys.folders()  # A key that no folder can name is refused before the mining.
    bundles = run.remember("bundles", lambda: plan_bundles(sizes.nbytes, run))
    buckets = split(partitions, sizes.keys, bundles.bounds, run, "split 1")
    encoded.delete(run.storage)
    width = run.remember("group readers", lambda: _PARTITIONS_PER_WORKER * run.workers)
    new_run = partial(run_for_group, run.storage, run.task_bytes, UndividedRun)
    together = shortcut and partial(shortcut, about=encoded.about, new_run=new_run)
    inputs: list[Callable] = [
        partial(_one_group, ShuffledBatches(run.storage, spill), groups.start, width)
        if large
        else partial(_small_groups, ShuffledBatches(run.storage, spill), groups, together)
        for spill, large, groups in zip(buckets, bundles.large, bundles.ranges(), strict=True)
    ]
    own_job = partial(_encode_and_run, job, encoded.about, include)
    members = run_each(own_job, keys, bundles, inputs, run, max_rows)
    run.storage.delete([Spill.join(buckets)])
    transactions.check_unchanged()
    catalog, members = _all_items(members, encoded, run)
    summary = members[0].summary._replace(
        transactions=encoded.totals.transactions,
        distinct_items=distinct_items,
        frequent_items=len(catalog.labels),
        dropped_items=encoded.totals.dropped,
        repeated_items=encoded.totals.repeated,
    )
    return GroupedContents.of(keys, members, summary, catalog)


def _all_items(
    members: list[Contents], encoded: EncodedTransactions, run: Run
) -> tuple[Catalog, list[Contents]]:
    """The items that are frequent in some group; and the groups, with any names of their items."""
    catalogs = [member.catalog for member in members]
    every, counts = concatenate([(each.labels, each.item_counts) for each in catalogs])
    labels = pc.unique(every).sort()
    codes = codes_among(every, labels)
    counts = np.bincount(codes, counts).astype(np.int64)
    catalog = Catalog.of(labels, counts, encoded.totals.transactions)
    catalog = encoded.named(catalog, run.storage)
    if catalog.names is not None:
        own = np.split(codes, np.cumsum([len(each.labels) for each in catalogs]))
        members = [
            member._replace(
                catalog=member.catalog._replace(names=catalog.names.take(from_numpy(c)))
            )
            for member, c in zip(members, own, strict=False)
        ]
    return catalog, members


def _encode_and_run(
    job: EncodedJob, about: dict[str, Any], include: tuple, partitions: list[Partition], run: Run
) -> Contents:
    contents = job(encoded := encode_partitions(partitions, about, run, include), run)
    encoded.delete(run.storage)
    return contents


def _small_groups(
    bucket: ShuffledBatches,
    groups: range,
    shortcut: Callable[[Batch], Iterator[tuple[int, Contents]]] | None,
) -> Iterator[tuple[int, Any]]:
    batch, done = bucket.whole(), set()
    for group, contents in shortcut(batch) if shortcut else ():
        done.add(group)
        yield group, contents
    numbers, batch = to_numpy(batch.groups[0]), batch._replace(groups=())
    for group, rows in by_bucket(numbers, groups.stop):
        if group not in done:
            yield group, [HeldBatch(with_used_labels(batch.take(rows)))]


def _one_group(bucket: ShuffledBatches, group: int, n_partitions: int) -> Iterator[tuple[int, Any]]:
    share = bucket.spill.sizes.sum() / n_partitions
    size = min(max(share, _SMALLEST_PARTITION_BYTES), _LARGEST_PARTITION_BYTES)
    yield group, partitions_of(bucket.spill, bucket.storage, size)
