"""The paper's way to mine a COFI-tree: add each branch's weight to every one of its subsets.

The candidate list is a hash table. A candidate's key has a byte for each of its items: slot + 1.
"""

from fimdist.core.jit.arrays import ConstUInt32s, Int64s, signed, unsigned
from fimdist.core.jit.compiler import inline, step
from fimdist.core.jit.hashing import GOLDEN
from fimdist.engines.database.rows import row_end, row_items, row_length, row_weight
from fimdist.engines.search.node import has_output_room, report
from fimdist.engines.search.state import DEEPEST, Search

_LONGEST_BRANCH, _MOST_ITEMS = 7, 255  # what a key holds
_MOST_SUBSETS = 256  # the list then takes 8 KB, and stays in the L1 cache
_KEY, _SUPPORT, _ENTRY = range(3)
_SUBSET_WORK = 10  # cycles


@step
def mine_if_cheap(search: Search, depth: int, end: int) -> bool:
    """Report all that is frequent below the node and return True, unless that would cost much.

    Its branches are the rows in cells[node.top:end].
    """
    node, progress = search.frames[depth], search.progress[0]
    branches, room = search.cells[node.top : end], search.words[end // 2 + 1 :]
    subsets = _count_subsets(branches) + node.n_items
    size = 2 * subsets * _ENTRY  # half empty
    if (
        subsets > _MOST_SUBSETS
        or node.n_items > _MOST_ITEMS
        or depth + _LONGEST_BRANCH >= DEEPEST
        or size + (1 << _LONGEST_BRANCH) > len(room)
        or not has_output_room(search, subsets, len(search.head))
    ):
        return False
    progress.work += _SUBSET_WORK * subsets
    candidates = room[:size]
    candidates[:] = 0
    _add_subsets(candidates, branches, room[size:])
    for slot in range(node.n_items):  # paths of one item are not in the tree
        candidates[_find(candidates, slot + 1) + _SUPPORT] = search.columns[
            node.columns + slot
        ].count
    for at in range(0, size, _ENTRY):
        if candidates[at + _SUPPORT] >= search.goal.min_count:
            _report(search, depth, candidates[at + _KEY], candidates[at + _SUPPORT])
    return True


@inline
def _count_subsets(rows: ConstUInt32s) -> int:
    subsets = at = 0
    while at < len(rows) and subsets <= _MOST_SUBSETS:
        length = row_length(rows, at)
        subsets += 1 << length if length <= _LONGEST_BRANCH else _MOST_SUBSETS + 1
        at = row_end(rows, at)
    return subsets


@inline
def _add_subsets(candidates: Int64s, rows: ConstUInt32s, keys: Int64s) -> None:
    at = 0
    while at < len(rows):
        keys[0], n = 0, 1
        for slot in row_items(rows, at):
            for shorter in range(n):
                keys[n + shorter] = key = keys[shorter] << 8 | slot + 1
                candidates[_find(candidates, key) + _SUPPORT] += row_weight(rows, at)
            n *= 2
        at = row_end(rows, at)


@step
def _find(candidates: Int64s, key: int) -> int:
    """The candidate's entry, which is made if it is new."""
    at = (
        signed(unsigned(key) * GOLDEN >> unsigned(32)) * (len(candidates) // _ENTRY) >> 32
    ) * _ENTRY
    while candidates[at + _KEY] not in (0, key):
        at = (at + _ENTRY) % len(candidates)
    candidates[at + _KEY] = key
    return at


@inline
def _report(search: Search, depth: int, key: int, count: int) -> None:
    node, length = search.frames[depth], 0
    while key:
        search.head[node.n_head + length] = search.columns[node.columns + (key & 255) - 1].item
        key, length = key >> 8, length + 1
    found = search.frames[depth + length]
    found.count, found.n_head, found.n_optional = count, node.n_head + length, node.n_optional
    report(search, depth + length)
