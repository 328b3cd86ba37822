"""Groups buckets of order lines into transactions, in memory."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from fimdist.core.arrow import from_numpy, to_numpy
from fimdist.core.labels.encoding import Encoded, common_type, encode, plain
from fimdist.core.labels.keys import number_keys
from fimdist.errors import InputError
from fimdist.runtime.shuffle import sorted_by
from fimdist.runtime.spill.spill_files import Spill
from fimdist.runtime.spill.storage import Storage
from fimdist.sources.batch import Batch, check_lengths, from_rows, weigh
from fimdist.sources.order_lines.shuffling import OrderLines
from fimdist.sources.piece import cast_labels

_USUAL_LINES_PER_ORDER = 8


class Orders(NamedTuple):
    """Buckets that are grouped together."""

    storage: Storage
    spills: list[Spill]
    key_types: list[pa.DataType]
    group_types: list[pa.DataType]
    with_keys: bool  # whether batches are to name their transactions
    leads: bool  # whether the order of their first line is to come first

    def batches(self, max_items: int) -> Iterator[Batch]:
        yield self._group(_joined(self.storage.read(self.spills)))

    def _group(self, lines: OrderLines) -> Batch:
        """An order with lines in two groups is a transaction in each."""
        n_keys, n_named = len(self.key_types), len(self.key_types) + len(self.group_types)
        keys, groups, (item, *numbers) = lines[:n_keys], lines[n_keys:n_named], lines[n_named:]
        orders, bound = number_keys(keys + groups, len(item) // _USUAL_LINES_PER_ORDER)
        if self.leads and orders[0]:
            orders, bound = (orders + 1) * (orders != orders[0]), bound + 1
        offsets, order = sorted_by(orders, bound)
        offsets = offsets[np.diff(offsets, prepend=-1) > 0]  # Some codes may be unused.
        check_lengths(offsets, lambda row: name_order(keys, order[offsets[row]]))
        items = encode(item)
        filled = None if items.filled is None else items.filled.take(order)
        per_line = {column.type: to_numpy(column).take(order) for column in numbers}
        values = per_line.pop(pa.float64(), None)
        batch = from_rows(offsets, Encoded(items.codes.take(order), items.labels, filled), values)

        def per_order(columns: OrderLines, kinds: list[pa.DataType]) -> tuple:
            firsts = (plain(column.take(from_numpy(order[offsets[:-1]]))) for column in columns)
            return tuple(map(cast_labels, firsts, kinds))

        batch = batch._replace(
            keys=per_order(keys, self.key_types) if self.with_keys else (),
            groups=per_order(groups, self.group_types),
        )
        if not per_line:
            return batch
        (line_weights,) = per_line.values()
        weights = line_weights[offsets[:-1]]
        if (differs := line_weights != np.repeat(weights, np.diff(offsets))).any():
            raise InputError(
                f"{name_order(keys, order[differs.argmax()])} has lines of different weights; "
                "weight=... says how many times a whole transaction counts, and is not for "
                "quantities"
            )
        return weigh(batch, weights.astype(np.int64))


def _joined(blocks: Iterable[tuple]) -> OrderLines:
    columns = []
    for arrays in zip(*blocks, strict=True):
        if any(pa.types.is_dictionary(array.type) for array in arrays):
            # Made plain, those could take many times the memory that was planned for them.
            arrays = tuple(map(_with_dictionary, arrays))
        kinds = {array.type for array in arrays if array.null_count < len(array)}
        kind = kinds.pop() if len(kinds) == 1 else common_type(kinds)
        columns.append(pa.concat_arrays([cast_labels(array, kind) for array in arrays]))
    return columns


def _with_dictionary(names: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(names.type):
        return names.cast(pa.dictionary(pa.int32(), pa.string()))
    return cast_labels(names, pa.string()).dictionary_encode()


def name_order(keys: list[pa.Array], line: int) -> str:
    return f"the transaction {', '.join(repr(str(key[int(line)])) for key in keys)}"
