"""Cuts a batch of families, which may stand for billions of itemsets, into pieces of bounded size.

Pieces expand independently, so that all cores can work on one batch, and even on one family.
"""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from fimdist.core.coded import Lists, rows_in, runs
from fimdist.engines.families import Decoder, Families, count_members

# Any size above a piece's will do for a huge family, and this one cannot overflow a sum.
_HUGE = 1 << 32


def cut(families: Families, decoder: Decoder, max_codes: int) -> Iterator[tuple[Families, int]]:
    """Pieces that expand to at most `max_codes` codes (or to one itemset), with their sizes."""
    sizes = _sizes(families, decoder)
    for run in runs(sizes, max_codes):
        piece = rows_in(families, run)
        if (size := int(sizes[run].sum())) > max_codes:
            yield from _halve(piece, decoder, max_codes)
        elif size:
            yield piece, size


def _halve(family: Families, decoder: Decoder, max_codes: int) -> Iterator[tuple[Families, int]]:
    """Split a family on its first perfect extension, in or out, until the halves are small."""
    stack = [(family.items.codes, int(family.optional[0]))]
    while stack:
        items, optional = stack.pop()
        core = len(items) - optional
        size = _size(core, optional, decoder.min_length, decoder.max_length)
        if size > max_codes and optional:
            stack += [(items, optional - 1), (np.delete(items, core), optional - 1)]
        elif size:
            lists = Lists(np.array([0, len(items)], np.int32), items)
            yield Families(lists, np.array([optional], np.uint32), family.counts), size


def _sizes(families: Families, decoder: Decoder) -> np.ndarray:
    """The number of codes that each family expands to, worked out once for each shape."""
    width = int(families.optional.max(initial=0)) + 1
    shapes = (families.items.lengths() - families.optional) * width + families.optional
    sizes = np.bincount(shapes)
    for shape in np.flatnonzero(sizes).tolist():
        sizes[shape] = _size(*divmod(shape, width), decoder.min_length, decoder.max_length)
    return sizes[shapes]


@lru_cache(maxsize=1 << 12)
def _size(core: int, optional: int, min_length: int, max_length: int) -> int:
    size = 0
    for length, n in count_members(core, optional, min_length, max_length):
        size += length * n
        if size > _HUGE:
            return _HUGE
    return size
