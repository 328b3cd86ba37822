"""How a table names a transaction: by its key, or else by its number from 0."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from fimdist.core.arrow import from_numpy
from fimdist.core.coded import BATCH_CODES
from fimdist.jobs.encode.encoded import EncodedTransactions
from fimdist.runtime.spill.storage import Storage
from fimdist.sources.transactions import Transactions


class TransactionNames(NamedTuple):
    names: tuple[str, ...] = ()  # of the key's columns
    no_keys: tuple[pa.Array, ...] = ()  # those columns, empty

    @classmethod
    def of(
        cls, transactions: Transactions, encoded: EncodedTransactions, storage: Storage
    ) -> "TransactionNames":
        if not (names := transactions.key_names):
            return cls()
        batches = (b for part in encoded.partitions(storage) for b in part.batches(BATCH_CODES))
        keys = next((batch.keys for batch in batches), [pa.nulls(0)] * len(names))
        return cls(names, tuple(pa.nulls(0, key.type) for key in keys))

    def column(self, numbers: np.ndarray, keys: tuple, chosen: np.ndarray) -> pa.Array:
        """The names of the `chosen` transactions. A key of several columns is a struct."""
        if not keys:
            return from_numpy(numbers[chosen])
        columns = [key.take(from_numpy(chosen)) for key in keys]
        return columns[0] if len(keys) == 1 else pa.StructArray.from_arrays(columns, self.names)
