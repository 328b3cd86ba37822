"""Matches by elimination, for few items and transactions that hold many of the itemsets.

Here a bitmap has a bit for each itemset. A transaction holds those that lack every item that it
lacks. So its matches come out together and in order, with nothing left to sort.
"""

from typing import NamedTuple

import numpy as np

from fimdist.core.coded import Lists, ListsBuffer, list_at
from fimdist.core.jit.arrays import ConstInt64s, Int64s, signed, unsigned
from fimdist.core.jit.compiler import kernel
from fimdist.core.jit.vectors import BITS, WORD_LANES, load, store, trailing_zeros
from fimdist.engines.counting.itemset_trie import ItemsetTrie

# Sorting a match by transaction takes about as long as so many ANDs of a vector.
_VECTORS_PER_MATCH = 4


class Elimination(NamedTuple):
    lacking: ConstInt64s  # for each slot, the itemsets without it; and then all itemsets
    held: Int64s  # the itemsets that the transaction at hand may hold
    in_row: Int64s  # by slot: whether it has that item

    @staticmethod
    def pays(trie: ItemsetTrie, matches_per_row: float, max_bytes: int) -> bool:
        cells = (trie.n_slots + 1) * max(len(trie.node_of), len(trie.nodes.depth), BITS)
        return cells <= min(max_bytes, matches_per_row * _VECTORS_PER_MATCH * BITS)

    @classmethod
    def of(cls, trie: ItemsetTrie) -> "Elimination":
        """An item is in the itemsets of its nodes' subtrees, which are ranges of nodes."""
        nodes, branches, n = trie.nodes, trie.branches, len(trie.node_of)
        firsts = np.repeat(branches.column_starts[:-1], np.diff(branches.node_starts))
        slots = branches.columns[firsts + nodes.column]
        steps = np.zeros((trie.n_slots + 1, len(slots) + 1), np.int8)
        steps[slots, nodes.after] = -1
        steps[slots, np.arange(len(slots))] += 1
        lacks = np.zeros((len(steps), n + -n % BITS), bool)
        lacks[:, :n] = steps.cumsum(axis=1, dtype=np.int8).take(trie.node_of, axis=1) == 0
        words = np.packbits(lacks, axis=1, bitorder="little").view("<i8")
        return cls(words.ravel(), np.empty_like(words[0]), np.zeros(trie.n_slots, np.int64))

    def matches(self, rows: Lists, max_pairs: int) -> Lists:
        """The matches of as many leading rows as fit `max_pairs`, and of one row at least."""
        out = ListsBuffer.allocate(len(rows.offsets) - 1, max_pairs + 64 * len(self.held))
        return out.filled(_eliminate(rows, self, max_pairs, out))


@kernel
def _eliminate(rows: Lists, work: Elimination, max_pairs: int, out: ListsBuffer) -> int:
    lacking, held, in_row = work
    width, end = len(held), unsigned(0)
    for row in range(len(rows.offsets) - 1):
        for slot in list_at(rows, row):
            in_row[slot] = 1
        for at in range(0, width, WORD_LANES):
            store(held, at, load(lacking, len(in_row) * width + at))
        for slot in range(len(in_row)):
            if not in_row[slot]:
                for at in range(0, width, WORD_LANES):
                    store(held, at, load(held, at) & load(lacking, slot * width + at))
            in_row[slot] = 0
        for word, bits in enumerate(held):
            while bits:
                out.codes[end], bits = 64 * word + trailing_zeros(bits), bits & (bits - 1)
                end += unsigned(1)
        out.offsets[row + 1] = end
        if signed(end) > max_pairs:
            return max(row, 1)
    return len(rows.offsets) - 1
