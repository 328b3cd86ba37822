"""The CFP-tree of the closed sets found so far, and the two-layer hash in front of it.

Entries lie in preorder, which is the order the search finds them in. Each holds the items that its
node added; a path from the root spells a closed set.
"""

from fimdist.core.jit.arrays import UInt32s, signed, unsigned
from fimdist.core.jit.compiler import inline, step
from fimdist.core.jit.hashing import GOLDEN
from fimdist.engines.closure import found_sets
from fimdist.engines.search.state import Record, Search, Store

# SIGNATURE covers the path and the subtree. MATCHED and PASSED are scratch for one search.
_PARENT, _END, _COUNT, _SIGNATURE, _MATCHED, _PASSED, _LENGTH, _HEADER = range(8)
_ROOT = 0
_HASH_ENTRIES = 1 << 16


@inline
def insert_if_closed(search: Search, depth: int) -> bool:
    """Lemma 1: the node is closed unless a set found earlier contains it with the same count."""
    store, progress, run = search.store, search.progress[0], search.scratch.run
    node = search.frames[depth]
    if progress.store_end == 0:
        found_sets.append(store, progress, _HEADER, run[:0])
        store.sets[_ROOT + _END] = _HEADER
    items = run[: found_sets.spell(search, depth, progress.store_depth, 0)]
    signature = found_sets.mark(store, progress, items)
    if _hash_admits(store.lookup, items, node.count) and _search_superset(
        store, progress, signature, len(items), node.count
    ):
        return False
    for item in items:
        at = _hash(store.lookup, item, node.count)
        store.lookup[at] = max(store.lookup[at], len(items))
    node.entry = found_sets.append(
        store, progress, _HEADER, run[: found_sets.spell(search, depth, depth - 1, 0)]
    )
    node.focus = 0
    _link(store, progress, node, search.frames[depth - 1].entry, signature)
    return True


@inline
def _hash(longest: UInt32s, item: int, count: int) -> int:
    """The two layers, item and count, in one table of the longest set that has both."""
    layer = signed(unsigned(item) * GOLDEN >> unsigned(32))
    return (layer + count) % min(len(longest), _HASH_ENTRIES)


@step
def _hash_admits(longest: UInt32s, items: UInt32s, count: int) -> bool:
    """False if no superset can exist. Entries left by earlier subtrees only say True more often."""
    admits = True
    for item in items:
        admits &= longest[_hash(longest, item, count)] > len(items)
    return admits


@step
def _search_superset(store: Store, progress: Record, signature: int, n: int, count: int) -> bool:
    """Algorithm 3, without recursion: is there a set with all n marked items and this count?"""
    tree = store.sets
    tree[_ROOT + _MATCHED], tree[_ROOT + _PASSED] = 0, False
    entry = _ROOT + _HEADER
    while entry < progress.store_end:
        parent, items = tree[entry + _PARENT], found_sets.items_of(store, entry, _HEADER)
        if tree[parent + _PASSED]:
            entry = tree[parent + _END]
            continue
        # Left containment: no later sibling holds the item that this entry branched on.
        tree[parent + _PASSED] = found_sets.count_marked(store, progress, items[:1])
        if tree[entry + _COUNT] < count or signature & ~tree[entry + _SIGNATURE]:
            entry = tree[entry + _END]
            continue
        matched = tree[parent + _MATCHED] + found_sets.count_marked(store, progress, items)
        if matched == n:
            return True
        tree[entry + _MATCHED], tree[entry + _PASSED] = matched, False
        entry += _HEADER + len(items)
    return False


@step
def _link(store: Store, progress: Record, node: Record, parent: int, signature: int) -> None:
    tree, entry = store.sets, node.entry
    tree[entry + _PARENT], tree[entry + _COUNT], tree[entry + _SIGNATURE] = parent, node.count, 0
    while entry != _ROOT:
        tree[entry + _SIGNATURE] |= signature
        tree[entry + _END] = progress.store_end
        entry = tree[entry + _PARENT]
    tree[_ROOT + _END] = progress.store_end
