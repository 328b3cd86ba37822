"""The store of the closed or maximal sets found so far, under the CFP-tree and the LMFI lists.

It holds the sets found below one node, its root, without that node's items, which they all have.
An entry is a run of `sets`: its length, the other fields of its header, and then its items.
"""

from typing import Annotated, Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from fimdist.core.jit.arrays import Int64s, UInt32s, signed, unsigned
from fimdist.core.jit.compiler import inline, view
from fimdist.core.jit.hashing import GOLDEN
from fimdist.engines.search.state import BY_STORE, DEEPEST, Search, record
from fimdist.engines.search.workspace import MOST_CELLS

LENGTH = 0
_LONGEST_HEADER = 8
_BYTES_PER_FIELD = 12  # 8 in `sets`, and 4 in `lookup`

_STATE = record(
    root=np.int64,  # the depth of the frame whose subtree is stored
    end=np.int64,  # of the entries
    stamp=np.int64,  # of the marked items
)
_LEVEL = record(
    cfp_entry=np.int64,
    lmfi_end=np.int64,  # the frame's LMFI is lookup[parent's lmfi_end : lmfi_end]
    lmfi_seen=np.int64,  # the entries before this one have been considered for it
)


class Store(NamedTuple):
    state: Annotated[NDArray[Any], numba.from_dtype(_STATE)[::1]]
    levels: Annotated[NDArray[Any], numba.from_dtype(_LEVEL)[::1]]  # one for each frame
    sets: Int64s
    lookup: UInt32s  # the CFP-tree's hash table, or the LMFI lists
    marks: Int64s  # by item

    @classmethod
    def allocate(cls, memory: int, longest: int, all_items: int) -> "Store":
        size = min(memory // _BYTES_PER_FIELD, MOST_CELLS) + 2 * longest
        return cls(
            np.zeros(1, _STATE),
            np.zeros(DEEPEST, _LEVEL),
            np.empty(size, np.int64),
            np.zeros(size, np.uint32),
            np.zeros(all_items, np.int64),
        )


@inline
def start(search: Search, store: Store, depth: int) -> None:
    """Check the subtree of this node, which has no eliminated items, against an empty store."""
    state, level, search.frames[depth].check = store.state[0], store.levels[depth], BY_STORE
    state.root, state.end = depth, 0
    level.cfp_entry = level.lmfi_end = level.lmfi_seen = 0


@inline
def has_room(search: Search, store: Store, depth: int) -> bool:
    """Whether one more set fits, and the LMFI of the frame and of a child."""
    end = store.state[0].end
    fits = end + 2 * _LONGEST_HEADER + len(search.head) <= len(store.sets)
    return fits and store.levels[depth].lmfi_end + end <= len(store.lookup)


@view
def items_since(search: Search, depth: int, since: int, n_tail: int) -> UInt32s:
    """The items that the node gained since frame `since`, and n_tail of its tail, in scratch."""
    node, base, run = search.frames[depth], search.frames[since], search.scratch.run
    n = 0
    for item in search.head[base.n_head : node.n_head]:
        run[n], n = item, n + 1
    for item in search.optional[base.n_optional : node.n_optional]:
        run[n], n = item, n + 1
    for column in search.columns[node.columns : node.columns + n_tail]:
        run[n], n = column.item, n + 1
    return run[:n]


@inline
def mark(store: Store, items: np.ndarray) -> int:
    """Make these the items that `count_marked` counts, and return the paper's hash-bitmap."""
    store.state[0].stamp += 1
    signature = 0
    for item in items:
        store.marks[item] = store.state[0].stamp
        signature |= 1 << signed(unsigned(item) * GOLDEN >> unsigned(58))
    return signature


@inline
def count_marked(search: Search, store: Store, items: np.ndarray) -> int:
    marked, stamp = 0, store.state[0].stamp
    for item in items:
        marked += store.marks[item] == stamp
    search.progress[0].work += len(items)
    return marked


@inline
def append(store: Store, header: int, items: np.ndarray) -> int:
    """Add an entry with so many fields in its header, and return where it starts."""
    entry = store.state[0].end
    store.sets[entry + LENGTH] = len(items)
    for at, item in enumerate(items):
        store.sets[entry + header + at] = item
    store.state[0].end += header + len(items)
    return entry


@view
def items_of(store: Store, entry: int, header: int) -> np.ndarray:
    return store.sets[entry + header : entry + header + store.sets[entry + LENGTH]]
