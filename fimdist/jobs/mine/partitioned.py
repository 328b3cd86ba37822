"""Mining very many transactions a partition at a time (Savasere, Omiecinski and Navathe, 1995).

Projecting all of them spills several times the input, and each shard outgrows the cache. But a
frequent itemset is frequent in some partition. So each task mines one partition whole, a little
below its share of the threshold, and the partitions' counts are added up:

- An itemset that every partition found has its exact count. Nearly all frequent ones are such.
- Where a partition did not find it, it has fewer than that partition's threshold. If it could
  still be frequent, the counter counts it in one more scan.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from fimdist.core.coded import (
    CodedItemsets,
    Lists,
    concatenate,
    from_block,
    take,
    to_block,
)
from fimdist.core.jit.arrays import ConstInt64s
from fimdist.engines.database.rows import DROPPED
from fimdist.engines.tally import TooManyToCount
from fimdist.errors import TooLarge
from fimdist.jobs.encode.count import encode_partitions
from fimdist.jobs.encode.encoded import EncodedTransactions, codes_among
from fimdist.jobs.evaluate.recount import recount
from fimdist.jobs.mine.job import Job
from fimdist.jobs.mine.shards import TaskOutput
from fimdist.options import Query
from fimdist.rules.candidate_rules import hash_buckets, whole
from fimdist.rules.counts import CountTable
from fimdist.runtime.executors.in_task import run_in_task
from fimdist.runtime.memory import reuse
from fimdist.runtime.run import Run, Task
from fimdist.runtime.shuffle import MAX_BUCKETS, Routes, Shuffle
from fimdist.runtime.spill.spill_files import Spill
from fimdist.runtime.spill.storage import Storage
from fimdist.sources.batch import SpilledBatches
from fimdist.store.parts import Mined, PartReader, rows_by_length, write_counted
from fimdist.store.rows.forms import ItemsetForm

# A partition's threshold lies so many standard deviations below its share of the whole one. If the
# rows are in random order, it then misses one in three million of the itemsets that are just
# frequent, and most runs need no further scan. At 4, a hundred million baskets needed one.
_DEVIATIONS = 5
# Adding up an itemset costs about as much as mining five items of the input, so a partition may
# have only one itemset for so many items.
_ITEMS_PER_ITEMSET, _SECONDS_PER_ITEMSET = 6, 1.5e-7
# A task that adds up a bucket holds its itemsets widened, their table, and a few numbers for each.
_MEMORY_PER_SPILLED_BYTE, _USUAL_SPILLED_BYTES = 12, 16
# Of a task's memory, for its partition's job, which fills all of its buffers. With the whole of it,
# a first run on a hundred million baskets just passed a budget of 512MB.
_JOB_SHARE = 0.8


class _Partitioning(NamedTuple):
    job: Job
    query: Query
    mine: Callable[..., Mined]  # `mine_encoded`
    encoded: EncodedTransactions  # less its spills
    most_itemsets: int  # of one partition
    buckets: int
    memory: int


class _LocalItemsets(NamedTuple):
    """A partition's itemsets. A margin is a count less the highest that is infrequent there."""

    items: Lists
    counts: ConstInt64s
    margins: ConstInt64s


def mine_in_partitions(
    n: int, job: Job, encoded: EncodedTransactions, query: Query, mine: Callable, run: Run
) -> list[TaskOutput] | None:
    """The parts of the result, or None if a partition has too many itemsets for this to pay."""
    totals, blocks = encoded.totals, Spill.join(encoded.blocks)
    n = min(n, len(blocks.keys))
    items = job.catalog.item_counts.sum() * (totals.rows / totals.weight)
    most = math.ceil(items / n / _ITEMS_PER_ITEMSET)
    usual = n * most // 3
    first, buckets = run.remember("adding up", lambda: (run.workers, _count_buckets(usual, run)))
    about = EncodedTransactions(totals, [], [], encoded.about)
    shared = _Partitioning(job, query, mine, about, most, buckets, run.task_bytes)
    # Every n-th block goes to a partition, so that they are alike if the data changes over time.
    owns = (Spill(blocks.names, *(array[k::n] for array in blocks[1:])) for k in range(n))
    tasks = [Task(f"{k:05}", _mine_partition, (shared, own)) for k, own in enumerate(owns)]
    spills, missed = [], 0
    for stage, some in (("mine 0 first", tasks[:first]), ("mine 0 others", tasks[first:])):
        results = list(run.stage(stage, some).values())
        spills += [spill for spill, _ in filter(None, results)]
        if not all(results):
            run.storage.delete(spills)
            return None
        missed += sum(threshold - 1 for _, threshold in results)
    found = Spill.join(spills)
    tasks = [
        Task(f"{k:05}", _add_up, (job, f"sum-{k:05}", found.select(range(k, k + 1)), n, missed))
        for k in range(buckets)
    ]
    parts, unsure = zip(*run.stage("add up", tasks).values(), strict=True)
    run.storage.delete(spills)
    return [*parts, *_count_again(job, Spill.join(unsure), encoded, run)]


def _count_buckets(itemsets: int, run: Run) -> int:
    needed = itemsets * _USUAL_SPILLED_BYTES * _MEMORY_PER_SPILLED_BYTE / run.task_bytes
    paying = run.parallelism.tasks(itemsets * _SECONDS_PER_ITEMSET, per_worker=1)
    return min(max(math.ceil(needed), paying), MAX_BUCKETS)


def _mine_partition(shared: _Partitioning, blocks: Spill) -> tuple[Spill, int] | None:
    """Its itemsets in hash buckets, and its threshold. None if they are too many."""
    job, storage = shared.job, shared.job.storage

    def route(found: _LocalItemsets) -> Routes:
        return Routes(hash_buckets(whole(found.items), shared.buckets))

    with run_in_task(storage, int(shared.memory * _JOB_SHARE)) as run:
        own = encode_partitions([SpilledBatches(storage, blocks)], shared.encoded.about, run)
        share = job.wanted.min_count * own.totals.weight / shared.encoded.totals.weight
        threshold = max(1, int(share - _DEVIATIONS * math.sqrt(share)))
        query = replace(
            shared.query, min_support=None, min_count=threshold, max_itemsets=shared.most_itemsets
        )
        try:
            _, catalog, parts = shared.mine(own, query, run, last_use=True)
        except (TooLarge, TooManyToCount):
            return None
        reuse.release()  # The miner's buffers make way for the shuffle's.
        reader = PartReader(ItemsetForm(catalog), run.storage)
        codes = codes_among(catalog.labels, job.catalog.labels)  # Both ascend, so rows still do.
        with (
            storage.spill("partition") as writer,
            Shuffle(writer, route, shared.memory // 4, narrowed=True) as shuffle,
        ):
            for items, counts, _ in chain.from_iterable(map(reader.read, parts)):
                recoded = Lists(items.offsets, codes[items.codes])
                found = _LocalItemsets(recoded, counts, counts - (threshold - 1))
                shuffle.add(take(found, ~items.hold_any(codes == DROPPED)))
    return writer.spill, threshold


def _add_up(job: Job, name: str, bucket: Spill, n: int, missed: int) -> tuple[TaskOutput, Spill]:
    """Write the itemsets that all n partitions found, and spill the others that may be frequent.

    `missed` is the most that an itemset can have if no partition found it.
    """
    passes = math.ceil(bucket.sizes.sum() * _MEMORY_PER_SPILLED_BYTE / job.setup.memory)

    def read(number: int) -> Iterator[_LocalItemsets]:
        for found in (from_block(_LocalItemsets, block) for block in job.storage.read([bucket])):
            yield (
                found if passes == 1 else take(found, whole(found.items).hashes % passes == number)
            )

    with job.storage.spill("unsure") as unsure:

        def certain() -> Iterator[CodedItemsets]:
            for number in range(passes):
                sums, times = _sums(concatenate([*read(number)]))
                rows = CodedItemsets(sums.items, sums.counts)
                may_be_frequent = (times < n) & (sums.margins + missed >= job.wanted.min_count)
                if may_be_frequent.any():
                    unsure.add(0, *to_block(take(rows, may_be_frequent)))
                yield take(rows, times == n)

        kept = _keep_frequent(job, job.storage, name, certain())
    return kept, unsure.spill


def _sums(found: _LocalItemsets) -> tuple[_LocalItemsets, np.ndarray]:
    """Each distinct itemset with the sums of its numbers, and how many times it was given."""
    numbered = CodedItemsets(found.items, np.arange(len(found.counts)))
    table = CountTable.build([numbered], sum(array.nbytes for array in to_block(numbered)))
    last = table.look_up(found.items, whole(found.items))  # of the rows that equal each
    rows = np.flatnonzero(last == numbered.counts)
    counts, margins = (np.bincount(last, n)[rows].astype(np.int64) for n in found[1:])
    return _LocalItemsets(found.items.take(rows), counts, margins), np.bincount(last)[rows]


def _count_again(
    job: Job, unsure: Spill, encoded: EncodedTransactions, run: Run
) -> list[TaskOutput]:
    if not len(unsure.keys):
        return []
    read, keep = (
        PartReader(ItemsetForm(job.catalog), run.storage).read,
        partial(_keep_frequent, job),
    )
    parts = recount([unsure], read, job.catalog.labels, encoded, keep, run, "unsure")
    run.storage.delete([unsure])
    return parts


def _keep_frequent(
    job: Job, storage: Storage, name: str, batches: Iterable[CodedItemsets]
) -> TaskOutput:
    frequent = (take(rows, rows.counts >= job.wanted.min_count) for rows in batches)
    if job.wanted.tally_only:
        return TaskOutput(None, sum(map(rows_by_length, frequent), Counter()))
    return TaskOutput(*write_counted(ItemsetForm(job.catalog), storage, name, frequent))
