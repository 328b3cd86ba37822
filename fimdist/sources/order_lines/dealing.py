"""The tasks that deal order lines into buckets of spill."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from fimdist.core.arrow import from_numpy, to_mask, to_numpy
from fimdist.core.jit.arrays import ConstUInt32s, Int64s, UInt32s
from fimdist.core.jit.compiler import kernel
from fimdist.core.jit.hashing import bucket_of
from fimdist.core.labels.encoding import encode, filled_mask, is_text, label_type, plain
from fimdist.core.labels.row_hashes import hash_rows
from fimdist.errors import InputError
from fimdist.runtime.cancel import check_cancelled
from fimdist.runtime.records import recorded
from fimdist.runtime.spill.spill_files import Spill
from fimdist.runtime.spill.storage import SpillWriter, Storage
from fimdist.sources.piece import Piece
from fimdist.sources.prepare.frame import Frame
from fimdist.sources.prepare.quantities import to_weights

Lines = list[pa.Array]  # the key columns, the items, and the weights if there are any

_ITEMS_PER_FRAME = 1 << 19
_SAMPLE_ITEMS = 1 << 14
# Each widening ends a block of spill early, so one byte is not worth trying.
_LEAST_INTEGER_BYTES = 2
_TOTAL = r"(?i)^((grand |sub)?totals?|sum):?$"


class Rule(NamedTuple):
    """How lines are dealt."""

    keys: int  # how many of the columns
    buckets: int
    salt: int
    buffer_bytes: int


@recorded
class Dealt(NamedTuple):
    spill: Spill  # keyed by bucket
    lines: Int64s  # in each bucket
    one_key: bool  # known only when a bucket is dealt again
    types: list[Lines]  # empty columns, for each combination of types that was read


def sample_line_bytes(piece: Piece) -> int:
    """What one of the piece's first lines takes in spill."""
    sample = next(_narrowed(map(_lines_of, piece.frames(_SAMPLE_ITEMS))), None)
    return sum(plain(column).nbytes for column in sample) // len(sample[0]) if sample else 0


def deal_pieces(pieces: list[Piece], storage: Storage, name: str, rule: Rule) -> Dealt:
    types: dict[tuple, Lines] = {}

    def runs() -> Iterator[Lines]:
        for frame in chain.from_iterable(piece.frames(_ITEMS_PER_FRAME) for piece in pieces):
            lines = _lines_of(frame)
            kinds = tuple(label_type(c.type) if c.null_count < len(c) else pa.null() for c in lines)
            types[kinds] = [pa.nulls(0, kind) for kind in kinds]
            yield lines

    return _deal(_narrowed(runs()), storage, name, rule)._replace(types=list(types.values()))


def deal_again(spills: list[Spill], storage: Storage, name: str, rule: Rule) -> Dealt:
    return _deal(map(list, storage.read(spills)), storage, name, rule)


def _lines_of(frame: Frame) -> Lines:
    # Keys are only compared, so a UUID can stay the bytes that it is stored as.
    keys = (key.storage if isinstance(key, pa.ExtensionArray) else key for key in frame.keys)
    lines = [*map(plain, keys), *map(_still_coded, frame.items)]
    for key in lines[:-1]:
        if (filled := filled_mask(key)) is not None:
            raise InputError(
                f"{frame.locate(int(filled.argmin()))}: the transaction key is empty, "
                "so the line belongs to no order; fill it in, or remove the line"
            )
    _refuse_total(frame, lines[0], lines[-1])
    if frame.weights is not None:
        lines.append(from_numpy(to_weights(frame.weights, frame.locate).astype(np.int32)))
    return lines


def _still_coded(items: pa.Array) -> pa.Array:
    """Names that come with a dictionary keep it, if none is missing. All else is made plain."""
    if pa.types.is_dictionary(items.type) and is_text(items.type.value_type):
        codes, labels, filled = encode(items)
        if filled is None:
            return pa.DictionaryArray.from_arrays(from_numpy(codes.view(np.int32)), labels)
    return plain(items)


def _plain_if_smaller(column: pa.Array, buckets: int) -> pa.Array:
    """Each bucket's block gets the whole of a dictionary, so that has to save much."""
    if not pa.types.is_dictionary(column.type):
        return column
    labels = column.dictionary
    coded = buckets * labels.nbytes + column.indices.nbytes
    return column if 2 * coded < len(column) * labels.nbytes / len(labels) else plain(column)


def _refuse_total(frame: Frame, keys: pa.Array, items: pa.Array) -> None:
    """A spreadsheet's row of totals would count as one more order, and lower every support."""
    if is_text(keys.type) and (filled := filled_mask(items)) is not None:
        import pyarrow.compute as pc

        itemless = np.flatnonzero(~filled)
        totals = to_mask(pc.match_substring_regex(keys.take(from_numpy(itemless)), _TOTAL))
        if totals.any():
            row = int(itemless[totals.argmax()])
            raise InputError(
                f"{frame.locate(row)}: {keys[row].as_py()!r} with no item looks like a row of "
                "totals, not an order; remove it"
            )


def _narrowed(runs: Iterable[Lines]) -> Iterator[Lines]:
    """Integers in the narrowest signed type that has held their column so far."""
    widths: dict[int, int] = defaultdict(lambda: _LEAST_INTEGER_BYTES)
    for lines in runs:
        for at, column in enumerate(lines):
            if pa.types.is_integer(column.type) and not column.null_count:
                numbers = to_numpy(column)
                largest = max(int(numbers.max()), ~int(numbers.min()))
                while largest >> (8 * widths[at] - 1):
                    widths[at] *= 2
                if widths[at] < numbers.itemsize:
                    lines[at] = from_numpy(numbers.astype(f"i{widths[at]}"))
        yield lines


def _deal(runs: Iterable[Lines], storage: Storage, name: str, rule: Rule) -> Dealt:
    counts = np.zeros(rule.buckets, np.int64)
    extremes: set[int] = set()
    held: list[tuple[pa.RecordBatch, list[int]]] = []
    held_bytes = 0
    with storage.spill(name) as writer:
        for lines in runs:
            check_cancelled()
            hashes = hash_rows(lines[: rule.keys], rule.salt)
            if rule.salt:
                extremes |= {int(hashes.min()), int(hashes.max())}
            places = bucket_of(hashes, rule.buckets)
            offsets, order = sorted_by(places.astype(np.uint32), rule.buckets)
            names = list(map(str, range(len(lines))))
            columns = [_plain_if_smaller(column, rule.buckets) for column in lines]
            batch = pa.RecordBatch.from_arrays(columns, names).take(from_numpy(order))
            if held and (held_bytes > rule.buffer_bytes or batch.schema != held[0][0].schema):
                _flush(held, writer)
                held, held_bytes = [], 0
            held.append((batch, offsets.tolist()))
            held_bytes += batch.get_total_buffer_size()
            counts += np.diff(offsets)
        _flush(held, writer)
    return Dealt(writer.spill, counts, len(extremes) == 1, [])


def _flush(held: list[tuple[pa.RecordBatch, list[int]]], writer: SpillWriter) -> None:
    """Write a block for each bucket, from batches that are sorted by bucket."""
    for bucket in range(len(held[0][1]) - 1 if held else 0):
        slices = [batch[offsets[bucket] : offsets[bucket + 1]] for batch, offsets in held]
        if len(block := pa.concat_batches(slices)):
            writer.add(bucket, *block.columns)


def sorted_by(codes: ConstUInt32s, distinct: int) -> tuple[Int64s, UInt32s]:
    """The places of code c are order[offsets[c]:offsets[c + 1]], ascending."""
    offsets, order = np.zeros(distinct + 2, np.int64), np.empty(len(codes), np.uint32)
    _counting_sort(codes, offsets, order)
    return offsets[:-1], order


@kernel
def _counting_sort(codes: ConstUInt32s, offsets: Int64s, order: UInt32s) -> None:
    counts, cursors = offsets[2:], offsets[1:]
    for code in codes:
        counts[code] += 1
    for at in range(1, len(offsets)):
        offsets[at] += offsets[at - 1]
    for place, code in enumerate(codes):
        order[np.uint64(cursors[code])] = place
        cursors[code] += 1
