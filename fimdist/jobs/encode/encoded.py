"""Encoded transactions: what scan 1 leaves, and what every job that reads data starts from."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fimdist.core.arrow import starts_with, to_numpy
from fimdist.core.coded import Lists
from fimdist.runtime.records import recorded
from fimdist.runtime.shuffle import blocks_in
from fimdist.runtime.spill.spill_files import Spill
from fimdist.runtime.spill.storage import Storage
from fimdist.sources.batch import Batch, SpilledBatches
from fimdist.store.catalog import Catalog, positions

_TASK_BYTES = 64 << 20  # of the encoded copy; a file that could not be split is shared out here
_SMALL_LABEL_BYTES = 1 << 20


@recorded
class Totals(NamedTuple):
    """`rows` are the transactions that hold every included item, and `weight` is theirs."""

    transactions: int = 0
    weight: int = 0
    rows: int = 0
    dropped: int = 0
    repeated: int = 0
    longest: int = 0

    def plus(self, other: "Totals") -> "Totals":
        sums = (mine + theirs for mine, theirs in zip(self, other, strict=True))
        return Totals(*sums)._replace(longest=max(self.longest, other.longest))


class EncodedTransactions(NamedTuple):
    """The transactions in the input's order, empty ones too, with no item twice in a row.

    It only says where things are, so it is cheap to send to a task.
    """

    totals: Totals
    blocks: list[Spill]  # for each partition, its batches under their numbers
    label_counts: list[Spill]  # blocks of labels and their counts in those batches
    about: dict[str, Any]  # the fields of a `Summary` that describe the input
    included: tuple = ()  # `blocks` has only the transactions that hold all these items
    whole_counts: list[Spill] | None = None  # if there are such, the label counts of all the data
    item_names: list[Spill] | None = None  # with `item_name`: codes, names and their counts

    @property
    def all_label_counts(self) -> list[Spill]:
        return self.whole_counts or self.label_counts

    def partitions(self, storage: Storage, max_bytes: int = _TASK_BYTES) -> list[SpilledBatches]:
        """The transactions in order, cut into runs of whole blocks for a task each."""
        return [
            SpilledBatches(storage, run) for s in self.blocks for run in blocks_in(s, max_bytes)
        ]

    def named(self, catalog: Catalog, storage: Storage) -> Catalog:
        """The catalog with the names of its items, if the input has such."""
        if self.item_names is None:
            return catalog
        from fimdist.sources.prepare.item_names import most_frequent_names

        blocks = storage.read(self.item_names)
        return catalog._replace(names=most_frequent_names(blocks, catalog.labels))

    def delete(self, storage: Storage) -> None:
        storage.delete([*self.blocks, *self.label_counts, *(self.whole_counts or ())])


def codes_among(labels: pa.Array, among: pa.Array) -> np.ndarray:
    """The position of each label among distinct ones, or the engines' `DROPPED`."""
    if labels.type != among.type or among.nbytes <= max(labels.nbytes, _SMALL_LABEL_BYTES):
        return positions(labels, among).astype(np.uint32)
    # The side that is searched gets copied into a hash table, so that is the smaller one.
    own = labels.dictionary_encode()
    codes = np.full(len(own.dictionary) + 1, -1).astype(np.uint32)
    codes[positions(among, own.dictionary)] = np.arange(len(among))
    return codes[to_numpy(own.indices)]


class CodesAmong:
    """`codes_among` for one batch after another, which looks up only the labels that are new."""

    def __init__(self, among: pa.Array) -> None:
        self._among, self._labels, self._codes = among, among[:0], np.zeros(0, np.uint32)

    def __call__(self, labels: pa.Array) -> np.ndarray:
        known = len(self._labels) if starts_with(labels, self._labels) else 0
        new = codes_among(labels[known:], self._among) if known < len(labels) else self._codes[:0]
        self._labels, self._codes = labels, np.concatenate([self._codes[:known], new])
        return self._codes


def recoded(batch: Batch, labels: pa.Array) -> Batch:
    """The batch with only those of its items that are among `labels`, as positions there."""
    codes = codes_among(batch.labels, labels).take(batch.items.codes)
    known = codes < len(labels)
    values = None if batch.values is None else batch.values[known]
    return batch._replace(
        items=Lists(batch.offsets, codes).keep(known), labels=labels, values=values
    )
