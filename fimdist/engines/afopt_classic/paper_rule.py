"""The paper's choice of representations (section 3.2), which mixes them within one database:

    slot   0 ... bucket_size ......... + tree_alphabet_size ......... n_tail
           buckets         | AFOPT-tree                    | arrays, or the tree if dense

Branches run from the right. The paper pushes each row on into the next structure; here that
structure is built when the branches reach it, from the same rows, which gives the same result.
"""

from typing import Annotated, Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from fimdist.core.jit.compiler import inline, step
from fimdist.engines.afopt_classic import tree
from fimdist.engines.representations import buckets, row_arrays
from fimdist.engines.search.node import columns_of
from fimdist.engines.search.state import (
    AFOPT_TREE,
    ARRAYS,
    BUCKETS,
    BY_ELIMINATED,
    LEAVES,
    UNLOADED,
    Record,
    Search,
    record,
)

DATABASE = record(
    start=np.int64,  # its sorted rows are cells[start:end]
    end=np.int64,
    n_buckets=np.int64,  # the slots before this one are for buckets,
    n_tree=np.int64,  # and the others before this one for the tree
)
Databases = Annotated[NDArray[Any], numba.from_dtype(DATABASE)[::1]]


class Parameters(NamedTuple):
    """The paper's names, and the values of its experiments."""

    bucket_size: int = 8
    tree_alphabet_size: int = 20
    tree_min_sup: float = 0.05
    tree_avg_sup: float = 0.10


@step
def divide(search: Search, frame: Record, database: Record, rule: Parameters) -> None:
    """Share the frame's slots out among the three representations."""
    total = 0.0
    for column in columns_of(search, frame):
        total += column.count
    is_dense = (
        search.goal.min_count > rule.tree_min_sup * frame.count
        or total >= rule.tree_avg_sup * frame.count * frame.n_items
    )
    database.n_buckets = rule.bucket_size
    database.n_tree = frame.n_tail if is_dense else rule.bucket_size + rule.tree_alphabet_size
    if frame.check == BY_ELIMINATED:  # only arrays keep the items that push-right has passed
        database.n_buckets = database.n_tree = 0


@step
def represent(search: Search, frame: Record, database: Record) -> None:
    """Build the representation of the frame's next branch. If that cannot fit, keep the last."""
    wanted, start, end = _representation_of(database, frame.next - 1), database.start, database.end
    if frame.representation in (wanted, LEAVES):
        return
    if wanted == BUCKETS and buckets.fit(search, end, frame.next):
        buckets.build(search, frame, start, end, frame.next)
    elif wanted == AFOPT_TREE and tree.fits(search, frame, start, end):
        tree.build(search, frame, start, end)
    elif frame.representation == UNLOADED:
        row_arrays.build(search, frame, start, end)


@inline
def _representation_of(database: Record, slot: int) -> int:
    if slot < database.n_buckets:
        return BUCKETS
    return AFOPT_TREE if slot < database.n_tree else ARRAYS
