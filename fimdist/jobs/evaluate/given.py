"""The rows to count, spilled in numbered batches, and the grid of tasks that counts them.

Each task counts as many batches as fit its memory in one partition of the transactions. So neither
all rows nor all transactions have to fit, and the rows stay in their order.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, product, starmap
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fimdist.core.coded import (
    BATCH_CODES,
    Batcher,
    concatenate,
    n_rows,
    rows_in,
    runs,
    to_block,
)
from fimdist.core.jit.arrays import Float64s, Int64s
from fimdist.engines.counting.counter import CELL_BYTES, NO_VALUES, TransactionBlock
from fimdist.engines.counting.itemset_trie import (
    NODE_BYTES,
    ItemsetTrie,
    build_tries,
    building_bytes,
)
from fimdist.jobs.encode.encoded import CodesAmong, EncodedTransactions
from fimdist.jobs.evaluate.row_counts import Recounting, Sides, sides_from_block, sides_of
from fimdist.jobs.warmup import compile_package_apart
from fimdist.runtime.memory.budget import AMPLE_TASK_BYTES
from fimdist.runtime.run import Run, Task
from fimdist.runtime.shuffle import blocks_in
from fimdist.runtime.spill.blocks import narrow
from fimdist.runtime.spill.spill_files import Spill
from fimdist.runtime.spill.storage import Storage
from fimdist.sources.batch import Batch, SpilledBatches
from fimdist.store.contents import Contents
from fimdist.store.parts import Part, PartReader

# Shares of a task's memory. Building the trie takes the first, and counting with it the others.
# With 0.8 for the first, a run that also compiled came within 2% of a budget of 512MB.
_BUILDING_SHARE, _NODES_SHARE, _CHUNK_SHARE = 0.62, 0.45, 0.25
_MOST_CODES = 1 << 25  # A larger trie saves no time.
_TASKS_PER_WORKER = 3
_SLACK = 1.05  # Blocks never fill a partition exactly, and a small last one would cost a task.
# Another pass over an encoded byte costs about a fifth of putting a code into another trie.
_BYTES_PER_TRIE_CODE = 5
_SECONDS_PER_BYTE = 1e-8
# In encoded bytes. Less is not worth a task; more is too much to redo after a fault.
_SMALLEST_PARTITION, _LARGEST_PARTITION = 1 << 19, 1 << 28


class GivenRows(NamedTuple):
    spill: Spill  # keyed by the batch's number
    rows: Int64s  # by batch
    codes: Int64s  # by batch: the total length of the itemsets that must be counted for it
    itemsets: Int64s  # by batch: their number
    labels: pa.Array
    recounting: Recounting

    def select(self, batches: range) -> "GivenRows":
        return self._replace(spill=self.spill.select(batches))

    def batches(self, storage: Storage) -> Iterator[Sides]:
        return map(sides_from_block, storage.read([self.spill]))

    def runs(self, max_codes: float) -> list[range]:
        return [range(run.start, run.stop) for run in runs(self.codes, max_codes)]


def prepare_counter(run: Run) -> None:
    """Where memory is short, compile now, before the data takes its share."""
    if run.local and run.task_bytes < AMPLE_TASK_BYTES:
        compile_package_apart("fimdist.engines.counting")


def collect(
    parts: Sequence[Any],
    read: Callable[[Any], Iterable[tuple]],
    labels: pa.Array,
    recounting: Recounting,
    run: Run,
) -> GivenRows:
    """`read(part)` gives batches of itemsets or of rules, whose codes index `labels`."""
    tasks = [
        Task(f"{number:05}", _collect, (part, read, recounting, run.storage))
        for number, part in enumerate(parts)
    ]
    results = run.stage("collect", tasks).values()
    spill = Spill.join([spill for spill, _ in results])
    sizes = np.array([size for _, own in results for size in own], np.int64).reshape(-1, 3)
    rows, codes, itemsets = sizes.T
    numbered = spill._replace(keys=np.arange(len(rows)))
    return GivenRows(numbered, rows, codes, itemsets, labels, recounting)


def collect_result(
    result: Contents, reader: PartReader, recounting: Recounting, run: Run
) -> GivenRows:
    """Adjacent parts share a task where they are small."""
    reader, parts = reader.share(result.parts, run)
    step = max(1, len(parts) * BATCH_CODES // (result.items() + 1))
    shared = [parts[start : start + step] for start in range(0, len(parts), step)]
    return collect(shared, partial(_read_all, reader), result.catalog.labels, recounting, run)


def _read_all(reader: PartReader, parts: list[Part]) -> Iterator[tuple]:
    return chain.from_iterable(map(reader.read, parts))


def _collect(
    part: Any, read: Callable[[Any], Iterable[tuple]], recounting: Recounting, storage: Storage
) -> tuple[Spill, list[list[int]]]:
    sizes: list[list[int]] = []

    def spill(sides: Sides) -> None:
        codes = recounting.codes(sides)
        for run in runs(codes, BATCH_CODES):
            writer.add(0, *map(narrow, to_block(batch := rows_in(sides, run))))
            sizes.append([n_rows(batch), int(codes[run].sum()), recounting.n_itemsets(batch)])

    with storage.spill("given") as writer, Batcher(spill, BATCH_CODES) as batcher:
        for rows in read(part):
            batcher.add(sides_of(rows))
    return writer.spill, sizes


class GridCell(NamedTuple):
    """One task's share of the rows and of the transactions."""

    given: GivenRows
    partition: SpilledBatches
    number: int  # of the partition
    supports: Float64s  # by code
    memory: int

    @property
    def storage(self) -> Storage:
        return self.partition.storage

    @property
    def chunk_cells(self) -> int:
        return int(min(self.memory * _CHUNK_SHARE // CELL_BYTES, _MOST_CODES))

    def tries(self) -> tuple[Iterator[ItemsetTrie], list[int]]:
        """Tries of the itemsets that the batches need, and how many of them each batch needs."""
        itemsets_of = self.given.recounting.itemsets
        batches = [(itemsets_of(sides),) for sides in self.given.batches(self.storage)]
        max_nodes = int(self.memory * _NODES_SHARE // NODE_BYTES)
        tries = build_tries(concatenate(batches)[0], self.supports, max_nodes)
        return tries, list(map(n_rows, batches))

    def blocks(self) -> Iterator[tuple[TransactionBlock, tuple[pa.Array, ...]]]:
        """The transactions, a block at a time, with their keys."""
        codes_of = CodesAmong(self.given.labels)
        for block in self.storage.read([self.partition.spill]):
            batch = Batch.from_block(block, widen=False)
            codes = codes_of(batch.labels).view(np.int32)  # DROPPED is -1 then.
            values = NO_VALUES if batch.values is None else batch.values
            yield TransactionBlock(batch.items, codes, batch.weights, values), batch.keys


def grid(
    given: GivenRows, encoded: EncodedTransactions, item_counts: Int64s, run: Run
) -> list[GridCell]:
    """By run of rows, and within that by partition."""
    bounds, max_bytes = run.remember("grid", lambda: _cut(given, encoded, run))
    data = Spill.join(encoded.blocks)  # Each partition builds the tries, so they span input files.
    partitions = [
        SpilledBatches(run.storage, each) for each in blocks_in(data, max_bytes) or [data]
    ]
    supports = item_counts / max(encoded.totals.transactions, 1)
    return [
        GridCell(given.select(batches), partition, number, supports, run.task_bytes)
        for batches, (number, partition) in product(starmap(range, bounds), enumerate(partitions))
    ]


def _cut(given: GivenRows, encoded: EncodedTransactions, run: Run) -> tuple[list, int]:
    """The start and the stop of each run of batches, and the size of a partition.

    Each run of rows reads all the data, and each partition builds all tries: balance the two.
    """
    codes = int(given.codes.sum()) + 1
    data = sum(int(spill.sizes.sum()) for spill in encoded.blocks) + 1
    seconds = (data + _BYTES_PER_TRIE_CODE * codes) * _SECONDS_PER_BYTE
    tasks = run.parallelism.tasks(seconds, _TASKS_PER_WORKER) if run.workers > 1 else 1
    balanced = min(math.sqrt(tasks * _BYTES_PER_TRIE_CODE * codes / data), tasks)
    if given.recounting.whole_rows:  # One run of rows gives matches in the transactions' order.
        balanced = 1
    loads = [
        given.codes / min(codes / max(round(balanced), 1), _MOST_CODES),
        building_bytes(given.codes, given.itemsets) / (run.task_bytes * _BUILDING_SHARE),
    ]
    bounds = [(some.start, some.stop) for some in runs(np.max(loads, axis=0), 1)]
    partitions = run.parallelism.in_whole_rounds(math.ceil(tasks / max(len(bounds), 1)))
    share = _SLACK * data / partitions
    return bounds, int(np.clip(share, _SMALLEST_PARTITION, _LARGEST_PARTITION))
