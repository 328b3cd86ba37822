"""Reads a source the way the job does, and gives its transactions as plain Python."""

from collections import Counter
from itertools import pairwise

from fimdist.options import Resources
from fimdist.runtime.run import open_run
from fimdist.sources.read import read


def bag(baskets):
    """Transactions without their order, or that of their items."""
    return Counter(frozenset(basket) for basket in baskets)


def batches(source, *, client=None, max_items=1 << 16, task_bytes=None, **options):
    transactions = read(source, **options)
    with open_run(Resources(client=client, workers=None if client else 2)) as run:
        run.task_bytes = task_bytes or run.task_bytes
        partitions = transactions.partitions(run)
        found = [batch for partition in partitions for batch in partition.batches(max_items)]
        transactions.release(run)
    assert len({batch.labels.type for batch in found}) <= 1
    return found


def baskets(source, **options):
    found = Counter()
    for batch in batches(source, **options):
        labels = batch.labels.to_pylist()
        assert len(set(labels)) == len(labels) and None not in labels
        assert batch.offsets[0] == 0 and batch.offsets[-1] == len(batch.items.codes)
        rows = pairwise(batch.offsets.tolist())
        for (start, end), weight in zip(rows, batch.weights.tolist(), strict=True):
            assert weight > 0
            found[frozenset(labels[item] for item in batch.items.codes[start:end].tolist())] += (
                weight
            )
    return found


def dropped(source, **options):
    return sum(batch.dropped for batch in batches(source, **options))
