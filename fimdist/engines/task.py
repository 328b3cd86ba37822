"""A piece of the search that can be mined on its own, and how to cut one into smaller pieces."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fimdist.core.coded import runs
from fimdist.core.jit.arrays import Float64s, Int64s, UInt32s
from fimdist.engines.database.rows import HEADER


class Node(NamedTuple):
    """An itemset that has been reported, and the items frequent with it, as in a frame.

    The branches of a sharded node are mined without each other's items, so their closed and
    maximal sets are only candidates. The items that such branches added are the pivots, which the
    merge joins on.
    """

    head: tuple[int, ...]
    optional: tuple[int, ...]
    support: int
    items: UInt32s  # the tail, most frequent first, then the eliminated items
    counts: Int64s
    n_tail: int
    sharded: bool
    n_given: int  # head[:n_given] is in every row, and so left out of them
    n_pivots: int  # head[n_given:n_pivots] are pivots

    @classmethod
    def root(cls, counts: Int64s, given: tuple[int, ...], count: int) -> "Node":
        """The node whose branches are the shards: item i is the i-th most frequent."""
        items = np.arange(len(counts), dtype=np.uint32)
        return cls(given, (), count, items, counts, len(counts), True, len(given), len(given))

    @property
    def is_root(self) -> bool:
        return len(self.head) == self.n_given

    @property
    def pivots(self) -> range:
        """Where the pivots stand in each itemset that is found below this node."""
        return range(self.n_given, len(self.head) + 1 if self.sharded else self.n_pivots)

    def branch_cells(self) -> Float64s:
        """The cells that each branch's rows would take if items were independent."""
        tail = self.counts[: self.n_tail]
        return tail * (HEADER + 1 + np.cumsum(tail) / self.support)


class SearchTask(NamedTuple):
    """The branches start <= k < stop of a node; or, if there are none, the node itself."""

    node: Node
    start: int
    stop: int

    @classmethod
    def whole(cls, node: Node) -> "SearchTask":
        return cls(node, 0, node.n_tail)

    @property
    def shard(self) -> int:
        """The shard that owns its itemsets, which says in which projection their rows are."""
        return self.start if self.node.is_root else self.node.head[self.node.n_given]

    def largest_branch(self) -> float:
        return float(self.node.branch_cells()[self.start : self.stop].max(initial=0))

    def split(self, most_cells: float = np.inf) -> list["SearchTask"]:
        """At least two pieces where there are two branches, the rarest branches first."""
        cells = self.node.branch_cells()[self.start : self.stop]
        half = cells.sum() * 0.51  # a little more, so that equal branches make two pieces
        bounds = self.start + cut(cells, min(most_cells, half))
        return [SearchTask(self.node, start, stop) for start, stop in pairwise(bounds.tolist())][
            ::-1
        ]

    def shrink(self, most_cells: float) -> list["SearchTask"]:
        """Pieces that need less memory.

        A node of which nothing is mined yet is sharded, so that each piece may drop the items
        of the others' branches. That costs pruning, so it is not done for a task that is only slow.
        """
        is_merged = len(self.node.pivots) > 0  # the job has a merge only if its root is sharded
        untouched = (self.start, self.stop) == (0, len(self.node.items))
        node = self.node._replace(sharded=True) if untouched and is_merged else self.node
        return self._replace(node=node).split(most_cells)


def cut(sizes: np.ndarray, most: float) -> Int64s:
    """The bounds of the fewest contiguous runs that each have one element or sum to `most`."""
    return np.array([0, *(run.stop for run in runs(sizes, most))])
