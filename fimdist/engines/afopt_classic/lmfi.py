"""Superset pruning by progressive focusing: each node lists the maximal sets that hold its head.

That list, its LMFI, is a run of store.lookup that follows its parent's.
"""

from fimdist.core.jit.compiler import inline, step
from fimdist.engines.afopt_classic import found_sets
from fimdist.engines.afopt_classic.found_sets import LENGTH, Store, items_since
from fimdist.engines.search.state import Record, Search

_SIGNATURE, _HEADER = LENGTH + 1, LENGTH + 2


@step
def has_superset(search: Search, store: Store, depth: int) -> bool:
    """Lemma 4: whether a set found earlier contains the node and all its frequent extensions."""
    _catch_up(store, store.levels[depth - 1])
    _focus(search, store, depth)
    wanted = items_since(search, depth, depth - 1, search.frames[depth].n_tail)
    signature = found_sets.mark(store, wanted)
    for entry in store.lookup[store.levels[depth - 1].lmfi_end : store.levels[depth].lmfi_end]:
        if _contains(search, store, entry, signature, len(wanted)):
            return True
    return False


@step
def add(search: Search, store: Store, depth: int) -> None:
    items = items_since(search, depth, store.state[0].root, 0)
    entry = found_sets.append(store, _HEADER, items)
    store.sets[entry + _SIGNATURE] = found_sets.mark(store, items)


@inline
def _catch_up(store: Store, level: Record) -> None:
    """Add to a frame's LMFI the sets that its branches have found since it last looked."""
    while level.lmfi_seen < store.state[0].end:
        store.lookup[level.lmfi_end] = level.lmfi_seen
        level.lmfi_end += 1
        level.lmfi_seen += _HEADER + store.sets[level.lmfi_seen + LENGTH]


@inline
def _focus(search: Search, store: Store, depth: int) -> None:
    """Give the node those of its parent's sets that hold the item it branched on."""
    parent, node, n_head = store.levels[depth - 1], store.levels[depth], search.frames[depth].n_head
    start = store.levels[depth - 2].lmfi_end if depth - 1 > store.state[0].root else 0
    signature = found_sets.mark(store, search.head[n_head - 1 : n_head])
    node.lmfi_seen, node.lmfi_end = parent.lmfi_seen, parent.lmfi_end
    for entry in store.lookup[start : parent.lmfi_end]:
        store.lookup[node.lmfi_end] = entry
        node.lmfi_end += _contains(search, store, entry, signature, 1)


@inline
def _contains(search: Search, store: Store, entry: int, signature: int, n: int) -> bool:
    """Whether the entry has all the n marked items."""
    if signature & ~store.sets[entry + _SIGNATURE]:
        return False
    return found_sets.count_marked(search, store, found_sets.items_of(store, entry, _HEADER)) == n
