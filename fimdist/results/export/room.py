"""Refusing an export that cannot fit its disk: a few MB in memory may be a billion rows."""

from collections.abc import Callable, Iterable

from fimdist.core.coded import Rows, size
from fimdist.runtime.disk import free_bytes, require_room
from fimdist.runtime.locations import Location
from fimdist.store.contents import Contents

_SAMPLED_ITEMS = 1 << 20
# Far more than a long label and its share of a row's numbers take in any format.
_MOST_BYTES_PER_ITEM = 1000


def require_disk(
    place: Location,
    contents: Contents,
    batches: Iterable[Rows],
    size_of: Callable[[list[Rows]], int],
) -> None:
    """Scale the size that the first of the `batches` take in the copy's format up to all rows."""
    if contents.items() * _MOST_BYTES_PER_ITEM < free_bytes(place):
        return
    sample, items = [], 0
    for rows in batches:
        sample.append(rows)
        items += size(rows)
        if items >= _SAMPLED_ITEMS:
            break
    require_room(place, size_of(sample) * contents.items() / max(items, 1))
