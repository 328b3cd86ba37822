"""Groups buckets of order lines into transactions, in memory."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from fimdist.core.arrow import from_numpy, to_numpy
from fimdist.core.labels.encoding import Encoded, common_type, encode
from fimdist.errors import InputError
from fimdist.runtime.spill.spill_files import Spill
from fimdist.runtime.spill.storage import Storage
from fimdist.sources.batch import Batch, check_lengths, from_rows, weigh
from fimdist.sources.order_lines.dealing import Lines, sorted_by
from fimdist.sources.piece import cast_labels

_USUAL_LINES_PER_ORDER = 8


class Orders(NamedTuple):
    """Buckets that are grouped together."""

    storage: Storage
    spills: list[Spill]
    keys: int

    def batches(self, max_items: int) -> Iterator[Batch]:
        yield _group(_joined(self.storage.read(self.spills)), self.keys)


def _joined(blocks: Iterable[tuple]) -> Lines:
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
    is_coded = pa.types.is_dictionary(names.type)
    return names if is_coded else cast_labels(names, pa.string()).dictionary_encode()


def _group(lines: Lines, keys: int) -> Batch:
    expected = len(lines[0]) // _USUAL_LINES_PER_ORDER
    orders = encode(lines[0], expected)
    for column in lines[1:keys]:
        more = encode(column)
        pairs = orders.codes * np.int64(len(more.labels)) + more.codes
        orders = encode(from_numpy(pairs), expected)
    offsets, order = sorted_by(orders.codes, len(orders.labels))
    offsets = offsets[np.diff(offsets, prepend=-1) > 0]  # Some codes may be unused.
    name = partial(name_order, lines[:keys])
    check_lengths(offsets, lambda row: name(order[offsets[row]]))
    items = encode(lines[keys])
    filled = None if items.filled is None else items.filled.take(order)
    batch = from_rows(offsets, Encoded(items.codes.take(order), items.labels, filled))
    if len(lines) == keys + 1:
        return batch
    line_weights = to_numpy(lines[-1]).take(order)
    weights = line_weights[offsets[:-1]]
    if (differs := line_weights != np.repeat(weights, np.diff(offsets))).any():
        raise InputError(
            f"{name(order[differs.argmax()])} has lines of different weights; weight=... says "
            "how many times a whole transaction counts, and is not for quantities"
        )
    return weigh(batch, weights.astype(np.int64))


def name_order(keys: list[pa.Array], line: int) -> str:
    return f"the transaction {', '.join(repr(str(key[int(line)])) for key in keys)}"
