"""The CFP-tree of the closed sets found so far, and the two-layer hash in front of it.

Entries lie in preorder, which is the order the search finds them in. Each holds the items that its
node added; a path from the root spells a closed set.
"""

from fimdist.core.jit.arrays import UInt32s, signed, unsigned
from fimdist.core.jit.compiler import inline, step
from fimdist.core.jit.hashing import GOLDEN
from fimdist.engines.afopt_classic import found_sets
from fimdist.engines.afopt_classic.found_sets import LENGTH, Store, count_marked, items_since
from fimdist.engines.search.state import Search

# END is that of the entry's subtree. SIGNATURE is the hash-bitmap of its path and its subtree.
# During one search, MATCHED is the number of wanted items on its path, and PASSED says that one of
# its children has branched on a wanted item.
_PARENT, _END, _COUNT, _SIGNATURE, _MATCHED, _PASSED, _HEADER = range(LENGTH + 1, LENGTH + 8)
_ROOT = 0
_HASH_ENTRIES = 1 << 16  # stays in the cache


@step
def insert_if_closed(search: Search, store: Store, depth: int) -> bool:
    """Lemma 1: the node is closed unless a set found earlier contains it with the same count."""
    count, items = search.frames[depth].count, items_since(search, depth, store.state[0].root, 0)
    if store.state[0].end == 0:
        found_sets.append(store, _HEADER, items[:0])
    signature = found_sets.mark(store, items)
    if _hash_admits(store.lookup, items, count) and _search_superset(
        search, store, signature, len(items), count
    ):
        return False
    for item in items:
        at = _hash(store.lookup, item, count)
        store.lookup[at] = max(store.lookup[at], len(items))
    entry = found_sets.append(store, _HEADER, items_since(search, depth, depth - 1, 0))
    store.levels[depth].cfp_entry, store.sets[entry + _COUNT] = entry, count
    _link(store, entry, store.levels[depth - 1].cfp_entry, signature)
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
def _search_superset(search: Search, store: Store, signature: int, n: int, count: int) -> bool:
    """Algorithm 3, without recursion: is there a set with all n marked items and this count?"""
    tree = store.sets
    tree[_ROOT + _MATCHED], tree[_ROOT + _PASSED] = 0, False
    entry = _ROOT + _HEADER
    while entry < store.state[0].end:
        parent, items = tree[entry + _PARENT], found_sets.items_of(store, entry, _HEADER)
        if tree[parent + _PASSED]:
            entry = tree[parent + _END]
            continue
        # Left containment: no later sibling holds the item that this entry branched on.
        tree[parent + _PASSED] = count_marked(search, store, items[:1])
        if tree[entry + _COUNT] < count or signature & ~tree[entry + _SIGNATURE]:
            entry = tree[entry + _END]
            continue
        matched = tree[parent + _MATCHED] + count_marked(search, store, items)
        if matched == n:
            return True
        tree[entry + _MATCHED], tree[entry + _PASSED] = matched, False
        entry += _HEADER + len(items)
    return False


@step
def _link(store: Store, entry: int, parent: int, signature: int) -> None:
    """Hang the newest entry under its parent, and extend the subtrees of all its ancestors."""
    tree, end = store.sets, store.state[0].end
    tree[entry + _PARENT], tree[entry + _SIGNATURE] = parent, 0
    while entry != _ROOT:
        tree[entry + _SIGNATURE] |= signature
        tree[entry + _END] = end
        entry = tree[entry + _PARENT]
    tree[_ROOT + _END] = end
