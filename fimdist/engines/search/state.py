"""What a search keeps between calls: a stack of frames, an arena for their data, and its output.

Frame d stands for one node of the search tree: an itemset and its conditional database. Its
columns are the items that are frequent there, each known to the database by its slot:

    slot   0 ...... stop ...... next ...... n_tail ...... n_items
           the tail, most frequent first   | eliminated items

Branch k adds the item in slot k and may go on to add those before it. Branches run from the rarest
down, which is AFOPT's ascending frequency order; [stop, next) are still to do. An item is
eliminated once its own branch is done. It is never added again, but an itemset that it extends is
not maximal, nor closed if the count stays the same.
"""

from typing import Annotated, Any, NamedTuple

import numba
import numpy as np
from numpy.typing import DTypeLike, NDArray

from fimdist.core.coded import ListsBuffer
from fimdist.core.jit.arrays import Int64s, UInt32s
from fimdist.engines.database.flat_rows import FlatRows

ALL, CLOSED, MAXIMAL = range(3)
TARGETS = {"all": ALL, "closed": CLOSED, "maximal": MAXIMAL}

# How a frame holds its database. Horizontal representations build a new one for each branch:
ARRAYS, ROW_QUEUES, AFOPT_TREE, FP_TREE = range(4)
# Vertical ones serve a whole subtree. LEAVES needs no data, since no branch can be extended.
BUCKETS, BITMAPS, LEAVES = range(4, 7)
UNLOADED = 7  # the database did not fit
ADAPTIVE = -1  # as `Search.forced`: the cost model chooses

# How a frame's branches learn that an earlier branch has found a superset of theirs.
NO_CHECK = 0  # all itemsets are wanted
BY_ELIMINATED = 1  # the eliminated items stay in the database, and are counted too
BY_STORE = 2  # the engine looks among the sets that it has found
BY_MERGE = 3  # not within the task: its sets are candidates, for closure/anti_join.py

# Why a kernel returned, or (HORIZONTAL) why the shared search returned to its engine.
RUNNING, HORIZONTAL, DONE, PAUSED, BRANCH_TOO_LARGE, NODE_TOO_LARGE = range(6)

NO_LIMIT = 2**62
DEEPEST = 64  # a deeper node becomes a task of its own
SLOT_BITS = 24  # with the count and a bit for being eliminated, a slot fits a 63-bit sort key
COUNT_BITS = 38
PLANES = 32  # the bits of a row's weight


def record(**fields: DTypeLike) -> np.dtype:
    return np.dtype(list(fields.items()), align=True)


COLUMN = record(
    count=np.int64,
    at=np.int64,  # where the frame's representation keeps this item
    item=np.uint32,
    slot=np.uint32,  # in the parent frame
)
FRAME = record(
    representation=np.int64,
    check=np.int64,
    count=np.int64,
    n_head=np.int64,  # the node's itemset is head[:n_head] and the perfect extensions,
    n_optional=np.int64,  # optional[:n_optional]
    columns=np.int64,  # where its columns start
    n_items=np.int64,
    n_tail=np.int64,
    next=np.int64,
    stop=np.int64,
    top=np.int64,  # the first free cell of the arena
    prefix=np.int64,  # in a vertical representation, selects the rows that hold the head
    pairs=np.int64,  # where the counts of its pairs start, or 0
    # Each representation's own fields. Its module draws the layout.
    bitmaps=record(shifts=np.int64, size=np.int64, unshifted=np.int64),
    buckets=record(counters=np.int64),
    arrays=record(queue_ends=np.int64),
    row_queues=record(chunk_capacity=np.int64, per_cell=np.int64),
    afopt_tree=record(roots=np.int64),
    fp_tree=record(chain_ends=np.int64),
    is_root=np.bool_,  # its branches are shards
    whole_tail=np.bool_,  # every item that the branch could add is frequent
)
PROGRESS = record(
    depth=np.int64,
    work=np.int64,  # in rough CPU cycles
    families=np.int64,  # how many are in the output
    draws=np.int64,  # how many random numbers a forecast has used
)

Record = Any
FrameColumns = Annotated[NDArray[Any], numba.from_dtype(COLUMN)[::1]]
Frames = Annotated[NDArray[Any], numba.from_dtype(FRAME)[::1]]
SearchProgress = Annotated[NDArray[Any], numba.from_dtype(PROGRESS)[::1]]


class Goal(NamedTuple):
    """What to find."""

    target: int
    min_count: int
    min_length: int = 1
    max_length: int = NO_LIMIT
    tally_only: bool = False
    chance: float = 1.0  # of searching below a node of two items or more; a forecast lowers it


class Output(NamedTuple):
    """Room for `Families`, and tally[depth + DEEPEST * perfect extensions]: how many there were."""

    items: ListsBuffer
    optional: UInt32s
    counts: Int64s
    tally: Int64s


class Scratch(NamedTuple):
    """What opening one node needs. Most are indexed by a slot of its parent."""

    counts: Int64s  # all zero between nodes
    codes: UInt32s  # all DROPPED between nodes
    found: Int64s  # the locally frequent items, as `node.counted` gives them
    keys: Int64s  # to sort those by
    sorted_keys: Int64s
    run: UInt32s  # the items of one row or itemset
    recent: UInt32s  # the hash table that finds equal rows
    plane_sizes: Int64s  # the rows in each plane of some bitmaps
    plane_ends: Int64s  # the bit that each plane's next row gets


class Search(NamedTuple):
    goal: Goal
    forced: int  # a representation to use wherever it fits, for tests and benchmarks
    progress: SearchProgress
    frames: Frames
    columns: FrameColumns
    head: UInt32s
    optional: UInt32s
    cells: UInt32s  # the arena
    words: Int64s  # the same memory
    gathered: FlatRows  # the rows of the branch that is being opened
    scratch: Scratch
    out: Output
