"""The first pass: frames become columns of order lines, which are shuffled by their key."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from fimdist.core.arrow import from_numpy, string_offsets, to_mask, to_numpy
from fimdist.core.labels.encoding import encode, filled_mask, is_text, label_type, plain
from fimdist.errors import InputError
from fimdist.runtime.records import recorded
from fimdist.runtime.shuffle import ByHash, Shuffle, Shuffled
from fimdist.runtime.spill.storage import Storage
from fimdist.sources.piece import Piece
from fimdist.sources.prepare.frame import Frame
from fimdist.sources.prepare.quantities import to_weights

OrderLines = list[pa.Array]
"""The key columns, the group columns and the items; then any weights, and any values."""

_ITEMS_PER_FRAME = 1 << 19
_SAMPLE_ITEMS = 1 << 14
# A column that needs a wider type ends the block of spill, so integers start at two bytes.
_LEAST_INTEGER_BYTES = 2
# Strings up to this wide may be spelled out, which takes at most 17 times the bytes of their codes.
_WIDEST_PLAIN = 64
_TOTAL = "(?i)^((grand |sub)?totals?|sum|[-\u2013\u2014]+):?$"  # A dash starts a row of units.


@recorded
class ShuffledLines(NamedTuple):
    shuffled: Shuffled
    types: list[OrderLines]  # empty columns, for each combination of types that was read
    first_keys: OrderLines  # of its first line, if it has one


def sample_line_bytes(piece: Piece, values: bool) -> int:
    """What one of the piece's first lines takes in spill. It may be one that `where` leaves out."""
    frame = next(piece.frames(_SAMPLE_ITEMS), None)
    if frame is None:
        return 0
    keys = (key.storage if isinstance(key, pa.ExtensionArray) else key for key in frame.keys)
    sample = next(_narrowed([[*keys, *frame.groups, *frame.items]]))
    numbers = 4 * (frame.weights is not None) + 8 * values  # an int32 and a float64
    stored = (column.indices if _has_wide_labels(column) else plain(column) for column in sample)
    return sum(column.nbytes for column in stored) // frame.rows + numbers


def shuffle_lines(
    pieces: list[Piece], storage: Storage, name: str, route: ByHash, max_bytes: int, values: bool
) -> ShuffledLines:
    types: dict[tuple, OrderLines] = {}
    first_keys: OrderLines = []

    def read() -> Iterator[OrderLines]:
        for frame in chain.from_iterable(piece.frames(_ITEMS_PER_FRAME) for piece in pieces):
            lines = _lines_of(frame, values)
            kinds = tuple(label_type(c.type) if c.null_count < len(c) else pa.null() for c in lines)
            types[kinds] = [pa.nulls(0, kind) for kind in kinds]
            yield lines

    with storage.spill(name) as writer, Shuffle(writer, route, max_bytes) as shuffle:
        for lines in _narrowed(read()):
            if not first_keys and len(lines[0]):
                first_keys = [plain(key[:1]) for key in lines[: route.keys]]
            shuffle.add(tuple(_plain_if_smaller(column, route.buckets) for column in lines))
    return ShuffledLines(shuffle.result(), list(types.values()), first_keys)


def _lines_of(frame: Frame, values: bool) -> OrderLines:
    # Keys are only compared, so a UUID can stay the bytes that it is stored as.
    stored = (key.storage if isinstance(key, pa.ExtensionArray) else key for key in frame.keys)
    keys = [_still_coded(key) if _has_wide_labels(key) else plain(key) for key in stored]
    for key in keys:
        if (filled := filled_mask(key)) is not None:
            raise InputError(
                f"{frame.locate(int(filled.argmin()))}: the transaction key is empty, "
                "so the line belongs to no order; fill it in, or remove the line"
            )
    groups = (g if _has_wide_labels(g) else plain(g) for g in frame.groups)
    lines = [*keys, *groups, *map(_still_coded, frame.items)]
    _refuse_total(frame, lines[0], lines[-1])
    if frame.weights is not None:
        lines.append(from_numpy(to_weights(frame.weights, frame.locate).astype(np.int32)))
    if values and frame.values is not None:
        lines.append(from_numpy(frame.values))
    return lines


def _still_coded(column: pa.Array) -> pa.Array:
    """Text that comes with a dictionary keeps one, with empty text as null. All else is plain."""
    if not (pa.types.is_dictionary(column.type) and is_text(column.type.value_type)):
        return plain(column)
    codes, labels, filled = encode(column)
    present = None if filled is None else from_numpy(filled).buffers()[1]
    indices = pa.Array.from_buffers(pa.int32(), len(codes), [present, pa.py_buffer(codes)])
    return pa.DictionaryArray.from_arrays(indices, labels, safe=False)


def _has_wide_labels(column: pa.Array) -> bool:
    """Whether it has a dictionary of text, and could take far more memory without it."""
    if not (pa.types.is_dictionary(column.type) and is_text(column.type.value_type)):
        return False
    labels = plain(column.dictionary)
    return bool(len(labels)) and np.diff(string_offsets(labels)).max() > _WIDEST_PLAIN


def _plain_if_smaller(column: pa.Array, buckets: int) -> pa.Array:
    """Each bucket's block gets a dictionary of its own, so that has to save much."""
    if not pa.types.is_dictionary(column.type) or _has_wide_labels(column):
        return column
    labels = column.dictionary
    coded = buckets * labels.nbytes + column.indices.nbytes
    return column if 2 * coded * len(labels) < len(column) * labels.nbytes else plain(column)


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
                "totals or units, not an order; remove it"
            )


def _narrowed(runs: Iterable[OrderLines]) -> Iterator[OrderLines]:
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
