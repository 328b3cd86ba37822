"""The baskets that users want recommendations for, as lists of a result's codes."""

from collections.abc import Iterable, Iterator, Sequence, Set
from numbers import Number
from os import PathLike
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from fimdist.core.coded import BATCH_CODES, Lists, distinct
from fimdist.errors import OptionError
from fimdist.options import Resources
from fimdist.runtime.run import open_run
from fimdist.store.contents import Contents

if TYPE_CHECKING:
    from fimdist.jobs.evaluate.naming import TransactionNames


class BasketBatch(NamedTuple):
    items: Lists  # those that the rules know
    sizes: np.ndarray  # how many distinct items each basket has, unknown ones too
    weights: np.ndarray
    numbers: np.ndarray
    keys: tuple[pa.Array, ...] = ()

    @classmethod
    def of_one(cls, codes: np.ndarray) -> "BasketBatch":
        items = Lists(np.array([0, len(codes)], np.int32), codes)
        return cls(items, items.lengths(), np.ones(1, np.int64), np.zeros(1, np.int64))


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


def read_baskets(
    rules: Contents, source: Any, resources: Resources, for_score: bool = False
) -> tuple[Iterator[BasketBatch], "TransactionNames"]:
    """Read all baskets into a spill now, and give them back in order, in one batch or more."""
    from fimdist.jobs.encode.count import encode
    from fimdist.jobs.encode.encoded import recoded
    from fimdist.jobs.evaluate.known_items import count_known_items, read_like
    from fimdist.jobs.evaluate.naming import TransactionNames

    transactions, labels = read_like(source, rules.summary), rules.catalog.labels
    with open_run(resources) as run:
        encoded = encode(transactions, run, keys=not for_score, spelled_like=labels)
        if for_score:
            count_known_items(labels, encoded, run)
        naming = (
            TransactionNames()
            if for_score
            else TransactionNames.of(transactions, encoded, run.storage)
        )

    def batches() -> Iterator[BasketBatch]:
        first = 0
        for partition in encoded.partitions(run.storage):
            for batch in partition.batches(BATCH_CODES):
                items = recoded(batch, labels).items
                if batch.labels.type != labels.type:
                    items = _without_repeats(items)
                numbers = np.arange(first, first := first + len(batch.weights))
                yield BasketBatch(items, batch.items.lengths(), batch.weights, numbers, batch.keys)
        if not first:
            none = np.zeros(0, np.int64)
            yield BasketBatch(Lists.allocate(none), none, none, none, naming.no_keys)

    return batches(), naming


def _without_repeats(items: Lists) -> Lists:
    """Two spellings of a date, say, are two labels of the input and one item of the result."""
    rows = np.arange(len(items.offsets)) << 32
    pairs = distinct(np.repeat(rows[:-1], items.lengths()) | items.codes)
    return Lists(np.searchsorted(pairs, rows).astype(np.int32), pairs.astype(np.uint32))
