"""The miner's bitmaps for all rows at once, with room for the masks of a search for rules.

shifts | item 0 | item 1 | ... | mask 0 | mask 1 | ...
"""

from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

import numpy as np

from fimdist.core.coded import Lists, list_at
from fimdist.core.jit.arrays import ConstInt64s, Int64s, unsigned
from fimdist.core.jit.compiler import inline, kernel
from fimdist.core.jit.vectors import WORD_LANES, trailing_zeros
from fimdist.engines.representations import bitmaps


class ItemBitmaps(NamedTuple):
    """Bitmap i is that of item i, and from `items` on, a mask."""

    words: Int64s
    items: int
    size: int
    unshifted: int

    @classmethod
    def build(
        cls, items: int, masks: int, planes: Int64s, batches: Iterable[tuple[Lists, np.ndarray]]
    ) -> "ItemBitmaps":
        """Of rows and their weights, of which planes[b] have bit b set. Other codes are ignored."""
        size, widths = bitmaps.words_for(planes), -(-planes // 64)
        words = np.zeros((1 + items + masks) * size + WORD_LANES, np.int64)
        words = words[-words.ctypes.data // 8 % WORD_LANES :]  # so that a vector is a cache line
        words[: widths.sum()] = np.repeat(np.arange(len(planes)), widths)
        built = cls(words, items, size, max(widths[0] - 1, 0) // WORD_LANES * WORD_LANES)
        positions = 64 * (np.cumsum(widths) - widths)
        for rows, weights in batches:
            _set_bits(built, rows, weights, positions)
        return built

    def of(self, number: int) -> Int64s:
        return self.words[(1 + number) * self.size :][: self.size]

    def of_any(self, items: np.ndarray) -> Int64s:
        return reduce(np.bitwise_or, map(self.of, items))


@inline
def count_both(held: ItemBitmaps, one: int, other: int) -> int:
    """The weight of the rows that are in both bitmaps."""
    width = bitmaps.Width(0, held.size, held.unshifted)
    return bitmaps.count(held.words, width, (1 + one) * held.size, (1 + other) * held.size)


@inline
def store_both(held: ItemBitmaps, one: int, other: int, to: int) -> None:
    size = held.size
    bitmaps.narrow(held.words, size, (1 + one) * size, (1 + other) * size, (1 + to) * size)


@kernel
def _set_bits(held: ItemBitmaps, rows: Lists, weights: ConstInt64s, positions: Int64s) -> None:
    """A row takes the next position in the plane of each set bit of its weight."""
    for row, weight in enumerate(weights):
        while weight:
            plane, weight = trailing_zeros(weight), weight & (weight - 1)
            word, bit = positions[plane] >> 6, 1 << (positions[plane] & 63)
            positions[plane] += 1
            for item in list_at(rows, row):
                if item < held.items:
                    held.words[unsigned(word + (1 + item) * held.size)] |= bit
