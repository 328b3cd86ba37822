"""Refusing a result that cannot fit its disk: a few MB in memory may be a billion rows."""

from collections.abc import Callable, Iterable

from fimdist.core.coded import Rows, size
from fimdist.runtime.disk import free_bytes, require_room
from fimdist.runtime.locations import Location

_SAMPLED_ITEMS = 1 << 20
# Far more than a long label and its share of a row's numbers take in any format.
_MOST_BYTES_PER_ITEM = 1000


def require_disk(
    place: Location,
    items: int,
    batches: Iterable[Rows],
    size_of: Callable[[list[Rows]], int],
) -> None:
    """Scale the size that the first of the `batches` take in their format up to so many items."""
    if items * _MOST_BYTES_PER_ITEM < free_bytes(place):
        return
    sample, sampled = [], 0
    for rows in batches:
        sample.append(rows)
        sampled += size(rows)
        if sampled >= _SAMPLED_ITEMS:
            break
    require_room(place, size_of(sample) * items / max(sampled, 1))
