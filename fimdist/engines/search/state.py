"""What a search keeps between calls: a stack of frames, an arena for their data, and its output.

Frame d stands for one node of the search tree: an itemset and its conditional database. Its
columns are the items that are frequent there, each known to the database by its slot:

    slot   0 ...... stop ...... next ...... n_tail ...... n_items
           the tail, most frequent first   | witnesses

Branch k adds the item in slot k and may go on to add those before it. Branches run from the rarest
down, which is AFOPT's ascending frequency order; [stop, next) are still to do. A witness is an item
that an earlier branch added. It is never added again, but shows a set not to be closed or maximal.
"""

from typing import Annotated, Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from fimdist.core.jit.arrays import Int32s, Int64s, UInt32s
from fimdist.engines.database.baskets import Baskets

ALL, CLOSED, MAXIMAL = range(3)
TARGETS = {"all": ALL, "closed": CLOSED, "maximal": MAXIMAL}

# How a frame holds its database. The horizontal ones build a new one for each branch; the
# vertical ones serve a whole subtree. LEAVES needs none, since no branch can be extended.
ARRAYS, PILES, TREE, FP_TREE, BUCKETS, BITMAPS, LEAVES, UNLOADED = range(8)
ADAPTIVE = -1

# Why a kernel returned, or (HORIZONTAL) why the shared search returned to its engine.
RUNNING, HORIZONTAL, DONE, PAUSED, BRANCH_TOO_LARGE, NODE_TOO_LARGE, STORE_FULL = range(7)

NO_LIMIT = 2**62
DEEPEST = 64  # a deeper node becomes a task of its own
SLOT_BITS = 24  # with the count and a witness bit, a slot fits a 63-bit sort key
COUNT_BITS = 38
PLANES = 32  # the bits of a row's weight


def _record(**fields: type) -> np.dtype:
    return np.dtype(list(fields.items()), align=True)


COLUMN = _record(
    count=np.int64,
    at=np.int64,  # where the representation keeps this item
    item=np.uint32,
    slot=np.uint32,  # in the parent frame
)
FRAME = _record(
    kind=np.int64,
    count=np.int64,
    n_head=np.int64,  # the node's itemset is head[:n_head] and the perfect extensions,
    n_optional=np.int64,  # optional[:n_optional]
    columns=np.int64,  # where its columns start
    n_items=np.int64,
    n_tail=np.int64,
    next=np.int64,
    stop=np.int64,
    data=np.int64,  # where its database starts; the representation says what lies there
    size=np.int64,  # the words of a bitmap, or the cells of a pile's chunk; 0 for buckets
    plain=np.int64,  # bitmaps: how many of their words need no shift
    prefix=np.int64,  # vertical: selects the rows that hold the head
    pairs=np.int64,  # where the counts of its pairs start, or 0
    top=np.int64,  # the first free cell of the arena
    entry=np.int64,  # its CFP-tree entry, or how much of the store its LMFI has seen
    focus=np.int64,  # its LMFI is focus[parent.focus:frame.focus]
    is_root=np.bool_,  # its branches are shards
    witnessed=np.bool_,  # a branch's earlier siblings are its witnesses
    stored=np.bool_,  # branches are checked against the sets found so far instead
    keyed=np.bool_,  # or by the merge, after the search
    whole_tail=np.bool_,  # every item that the branch could add is frequent
)
PROGRESS = _record(
    depth=np.int64,
    work=np.int64,  # in rough CPU cycles
    families=np.int64,
    store_depth=np.int64,  # the frame whose subtree the store holds
    store_end=np.int64,
    stamp=np.int64,
    draws=np.int64,
    fp_nodes=np.int64,  # the sizes of the largest FP-tree and COFI-tree
    cofi_nodes=np.int64,
    cofi_tree=np.int64,  # where the latest one starts
)

Record = Any
Columns = Annotated[NDArray[Any], numba.from_dtype(COLUMN)[::1]]
Frames = Annotated[NDArray[Any], numba.from_dtype(FRAME)[::1]]
Progress = Annotated[NDArray[Any], numba.from_dtype(PROGRESS)[::1]]


class Goal(NamedTuple):
    """What to find, and (for tests and benchmarks) a representation or check to force."""

    target: int
    min_count: int
    min_length: int = 1
    max_length: int = NO_LIMIT
    tally_only: bool = False
    chance: float = 1.0  # of searching below a node of two items or more; a forecast lowers it
    representation: int = ADAPTIVE
    always_store: bool = False


class Output(NamedTuple):
    """Room for `Families`, and tally[depth + DEEPEST * perfect extensions]: how many there were."""

    offsets: Int32s
    items: UInt32s
    optional: UInt32s
    counts: Int64s
    tally: Int64s


class Scratch(NamedTuple):
    """What opening one node needs, by slot of its parent."""

    counts: Int64s  # all zero between nodes
    codes: UInt32s  # all DROPPED between nodes
    found: Int64s  # the locally frequent items, as `node.counted` gives them
    keys: Int64s
    order: Int64s
    run: UInt32s
    recent: UInt32s
    planes: Int64s
    sizes: Int64s  # of the planes


class Store(NamedTuple):
    """The closed or maximal sets found so far in one subtree: see cfp_tree.py and lmfi.py."""

    sets: Int64s
    lookup: UInt32s
    marks: Int64s


class Search(NamedTuple):
    goal: Goal
    progress: Progress
    frames: Frames
    columns: Columns
    head: UInt32s
    optional: UInt32s
    cells: UInt32s  # the arena
    words: Int64s  # the same memory
    baskets: Baskets
    scratch: Scratch
    store: Store
    out: Output
