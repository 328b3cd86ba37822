"""The baskets that users want recommendations for, as lists of a result's codes."""

from collections.abc import Iterable, Iterator, Sequence, Set
from numbers import Number
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from fimdist.core.coded import BATCH_CODES, Lists, distinct
from fimdist.errors import OptionError
from fimdist.options import Resources
from fimdist.runtime.run import Task, open_run
from fimdist.runtime.spill.spill_files import Spill
from fimdist.runtime.spill.storage import Storage
from fimdist.store.catalog import positions

if TYPE_CHECKING:
    from fimdist.sources.batch import Partition


def one_basket(baskets: Any) -> tuple | None:
    """The labels, if `baskets` is a flat sequence of them."""
    if isinstance(baskets, pa.Array | pa.ChunkedArray):
        return None if pa.types.is_nested(baskets.type) else tuple(baskets.to_pylist())
    if isinstance(baskets, str | bytes | Number | PathLike):
        raise OptionError('give one basket as a list, such as ["milk"], and a file as read(path)')
    if isinstance(baskets, Sequence | Set) or len(getattr(baskets, "shape", ())) == 1:
        nested = (isinstance(x, Iterable) and not isinstance(x, str | bytes) for x in baskets)
        return None if any(nested) else tuple(baskets)
    return None


def read_baskets(baskets: Any, labels: pa.Array, resources: Resources) -> Iterator[Lists]:
    """Read all baskets into a spill now, and give them back in batches, in their order."""
    from fimdist.sources.read import read

    transactions = read(baskets)
    if transactions.layout == "long":
        raise OptionError(
            "recommend numbers baskets by their rows, which order lines lack; "
            "group the items into a list for each order first"
        )
    with open_run(resources) as run:
        tasks = [
            Task(f"read-{n}", _encode, (partition, labels, run.storage))
            for n, partition in enumerate(transactions.partitions(run))
        ]
        spills = run.stage("read", tasks).values()
        transactions.release(run)
    return (Lists(*block) for block in run.storage.read(spills))


def _encode(partition: "Partition", labels: pa.Array, storage: Storage) -> Spill:
    """Spill the baskets with their known items only, each once."""
    with storage.spill("baskets") as writer:
        for batch in partition.batches(BATCH_CODES):
            codes = positions(batch.labels, labels)[batch.items.codes]
            rows = np.repeat(np.arange(len(batch.weights)), np.diff(batch.offsets))
            pairs = distinct((rows << 32 | codes)[codes >= 0])
            offsets = np.searchsorted(pairs, np.arange(len(batch.offsets)) << 32)
            writer.add(0, offsets.astype(np.int32), pairs.astype(np.uint32))
    return writer.spill
