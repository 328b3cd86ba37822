"""What the CFP-tree and the LMFI lists share: the set that is being looked for, and their room.

The store holds the sets found below one node, without that node's items, which they all have.
"""

import numpy as np

from fimdist.core.jit.arrays import signed, unsigned
from fimdist.core.jit.compiler import inline, view
from fimdist.core.jit.hashing import GOLDEN
from fimdist.engines.search.state import Record, Search, Store

LONGEST_HEADER = 8  # fields before the items of a CFP-tree entry or a maximal set


@inline
def start(search: Search, depth: int) -> None:
    """Check the subtree of this node, which has no witnesses, against an empty store."""
    node, progress = search.frames[depth], search.progress[0]
    node.stored, node.witnessed = True, False
    node.entry, node.focus = 0, 0
    progress.store_depth, progress.store_end = depth, 0


@inline
def has_room(search: Search, frame: Record) -> bool:
    """Whether one more set fits, and the LMFI of the frame and of a child."""
    end = search.progress[0].store_end
    fits = end + 2 * LONGEST_HEADER + len(search.head) <= len(search.store.sets)
    return fits and frame.focus + end <= len(search.store.lookup)


@inline
def spell(search: Search, depth: int, since: int, n_tail: int) -> int:
    """Put the items that the node gained since frame `since`, and n_tail more, in scratch.run."""
    node, base, run = search.frames[depth], search.frames[since], search.scratch.run
    n = 0
    for item in search.head[base.n_head : node.n_head]:
        run[n], n = item, n + 1
    for item in search.optional[base.n_optional : node.n_optional]:
        run[n], n = item, n + 1
    for column in search.columns[node.columns : node.columns + n_tail]:
        run[n], n = column.item, n + 1
    return n


@inline
def mark(store: Store, progress: Record, items: np.ndarray) -> int:
    """Make these the items that `count_marked` counts, and return their signature."""
    progress.stamp += 1
    signature = 0
    for item in items:
        store.marks[item] = progress.stamp
        signature |= signature_bit(item)
    return signature


@inline
def count_marked(store: Store, progress: Record, items: np.ndarray) -> int:
    marked = 0
    for item in items:
        marked += store.marks[item] == progress.stamp
    progress.work += len(items)
    return marked


@inline
def signature_bit(item: int) -> int:
    """An item's bit in the hash-bitmap of a set."""
    return 1 << signed(unsigned(item) * GOLDEN >> unsigned(58))


@inline
def append(store: Store, progress: Record, header: int, items: np.ndarray) -> int:
    """Add a set: `header` fields, of which the last is its length, then its items."""
    entry = progress.store_end
    store.sets[entry + header - 1] = len(items)
    for at, item in enumerate(items):
        store.sets[entry + header + at] = item
    progress.store_end += header + len(items)
    return entry


@view
def items_of(store: Store, entry: int, header: int) -> np.ndarray:
    return store.sets[entry + header : entry + header + store.sets[entry + header - 1]]
