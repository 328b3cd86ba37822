"""A smaller encoded copy, of the transactions that hold some of a few items."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from fimdist.core.coded import Lists
from fimdist.core.jit.arrays import Bytes, ConstBytes, Int32s, unsigned
from fimdist.core.jit.compiler import kernel
from fimdist.jobs.encode.count import encode_partitions
from fimdist.jobs.encode.encoded import EncodedTransactions, codes_among
from fimdist.jobs.groups.split import with_used_labels
from fimdist.runtime.run import Run
from fimdist.sources.batch import Batch, Partition


class _Holding(NamedTuple):
    partition: Partition
    labels: pa.Array
    least: int

    def batches(self, max_items: int) -> Iterator[Batch]:
        for batch in self.partition.batches(max_items):
            wanted = codes_among(batch.labels, self.labels) < len(self.labels)
            before = np.empty(len(batch.items.codes) + 1, np.int32)
            chosen = np.empty(len(batch.weights), np.uint8)
            _choose_rows(batch.items, wanted.view(np.uint8), self.least, before, chosen)
            yield with_used_labels(batch.take(chosen.view(bool)))


def holding_some(
    encoded: EncodedTransactions, labels: pa.Array, least: int, run: Run
) -> EncodedTransactions:
    """The transactions that hold at `least` so many of these items."""
    partitions = [_Holding(each, labels, least) for each in encoded.partitions(run.storage)]
    return encode_partitions(partitions, encoded.about, run)


@kernel
def _choose_rows(rows: Lists, wanted: ConstBytes, least: int, before: Int32s, out: Bytes) -> None:
    """One loop over all codes, since the end of each row's own would be mispredicted."""
    total = before[0] = 0
    for at, code in enumerate(rows.codes):
        total += wanted[code]
        before[unsigned(at + 1)] = total
    for row in range(len(out)):
        start, end = unsigned(rows.offsets[row]), unsigned(rows.offsets[unsigned(row + 1)])
        out[row] = before[end] - before[start] >= least
